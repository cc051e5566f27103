"""Saving, getting, listing and deleting a space's records."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, cast, get_args

from mnemolog.client.handle import MAX_PAGE, Handle, Saved, SavedBatch
from mnemolog.client.loop import Blocking, blocking, on_core
from mnemolog.client.views import Opened
from mnemolog.errors import InvalidInput, MnemologWarning, NotFound
from mnemolog.events.derived import may_be_pinned
from mnemolog.events.log import History
from mnemolog.events.saves import Kind, MemoryDeleted, MemoryPinned, MemorySaved, RecordSaved
from mnemolog.events.survival import surviving
from mnemolog.producers.drafts import Draft, check_count, check_name, check_names, each
from mnemolog.projections.base import load
from mnemolog.projections.long_term.fold import Record
from mnemolog.projections.long_term.queries import RecordStore

Records = list[Record]


def note(
    text: str,
    *,
    id: str | None = None,
    at: datetime | str | None = None,
    metadata: Mapping[str, Any] | None = None,
    source: str | None = None,
    pinned: bool = False,
) -> Draft:
    if isinstance(text, str) and not text.strip():
        raise InvalidInput("A note needs some text. Nothing was saved.")
    if not isinstance(pinned, bool):
        raise InvalidInput("pinned must be True or False. Nothing was saved.")
    if pinned and not may_be_pinned(source):
        warnings.warn(
            f"The note is saved, but not pinned: the source {source!r} marks a model's or a "
            "document's words. Save it under another source to vouch for it.",
            MnemologWarning,
            stacklevel=1,
        )
        pinned = False
    fields = {"text": text, "item": id, "at": at, "metadata": metadata, "source": source}
    return Draft(MemoryPinned if pinned else MemorySaved, fields)


def check_kinds(kinds: object) -> list[Kind] | None:
    if kinds is None:
        return None
    names = check_names("kinds", kinds)
    if not set(names) <= set(get_args(Kind)):
        raise InvalidInput(f"kinds must be among: {', '.join(get_args(Kind))}.")
    return cast(list[Kind], names)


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


class AsyncRecords(Handle):
    @on_core
    async def save(
        self,
        text: str,
        *,
        id: str | None = None,
        at: datetime | str | None = None,
        metadata: Mapping[str, Any] | None = None,
        source: str | None = None,
        pinned: bool = False,
    ) -> Saved:
        """Save a note, and return once it is durable.

        With an `id`, a retry changes nothing, and different content replaces the record.
        `at` is when it happened, by default now. A `pinned` note is in the profile, and so in every
        context, until it is deleted, reverted or saved again without the pin.
        """
        draft = note(text, id=id, at=at, metadata=metadata, source=source, pinned=pinned)
        return await self._write("long_term", "save", draft)

    @on_core
    async def save_many(self, notes: Iterable[Mapping[str, Any]]) -> SavedBatch:
        """Save notes in order, each a dict of `save`'s arguments. One bad note refuses them all."""
        return await self._write_many("long_term", "save_many", each("notes", notes, note))

    @on_core
    async def get(self, id: str) -> Record | None:
        """The note, message or decision with this id, or None."""
        async with self._reading("get", id=check_name("id", id)) as reading:
            opened = await reading.open(self._view, "long_term")
            found = await load(opened.store, opened.scope, Record, [id])
            reading.found(self._space, found)
            return found.get(id)

    @on_core
    async def list(
        self,
        *,
        limit: int = 100,
        after: str | Record | None = None,
        kinds: Sequence[str] | None = None,
    ) -> Records:
        """Records in the order in which they were first saved, up to 1,000 a page.

        For the next page, pass the last record, or its id, as `after`. It may have been deleted.
        """
        check_count("limit", limit, most=MAX_PAGE)
        wanted = check_kinds(kinds)
        last = cursor_id("after", after)
        async with self._reading("list", limit=limit, after=last, kinds=wanted) as reading:
            opened: Opened[RecordStore] = await reading.open(self._view, "long_term")
            position = await position_of(self._engine.history, opened, after) if after else 0
            page = await opened.store.page(opened.scope, kinds=wanted, after=position, limit=limit)
            reading.found(self._space, (record.id for record in page))
            return page

    @on_core
    async def delete(self, id: str, *, source: str | None = None) -> Saved:
        """Delete a record from every tier. A rollback brings it back; to destroy it, `erase`.

        Deleting what is absent changes nothing, so a retry is safe.
        """
        draft = Draft(MemoryDeleted, {"item": check_name("id", id), "source": source})
        return await self._write("long_term", "delete", draft)


class BlockingRecords(Blocking[AsyncRecords]):
    save = blocking(AsyncRecords.save)
    save_many = blocking(AsyncRecords.save_many)
    get = blocking(AsyncRecords.get)
    list = blocking(AsyncRecords.list)
    delete = blocking(AsyncRecords.delete)
