"""Where a page of records begins."""

from mnemolog.errors import NotFound
from mnemolog.events.log import History
from mnemolog.events.saves import MemoryDeleted, RecordSaved
from mnemolog.events.survival import surviving
from mnemolog.producers.drafts import check_name
from mnemolog.projections.base import load
from mnemolog.projections.long_term.queries import RecordStore
from mnemolog.projections.long_term.record import Record
from mnemolog.reads.views import Opened


def cursor_id(name: str, cursor: str | Record | None) -> str | None:
    """A page begins at a record, which the caller gives whole or by its id."""
    if cursor is None:
        return None
    return check_name(name, cursor.id if isinstance(cursor, Record) else cursor)


async def position_of(history: History, opened: Opened[RecordStore], cursor: str | Record) -> int:
    """Where a record stands in lists and transcripts, or stood before it was deleted."""
    if isinstance(cursor, Record):
        return cursor.position
    if record := (await load(opened.store, opened.scope, Record, [cursor])).get(cursor):
        return record.position
    position, present = 0, False
    for place, event in surviving(await history.events(opened.scope.space, upto=opened.position)):
        if isinstance(event, RecordSaved | MemoryDeleted) and event.item == cursor:
            saved = isinstance(event, RecordSaved)
            position, present = place if saved and not present else position, saved
    if not position:
        raise NotFound(
            f"No record has the id {cursor!r} to page from. If it was erased or undone, pass the "
            "record itself."
        )
    return position
