"""From a memory to the event that wrote it, and from an event to those around it."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from mnemolog.apps.inspector.journal import Journal
from mnemolog.apps.inspector.rows import Row, items_of, save_row
from mnemolog.errors import NotFound
from mnemolog.events.base import Derived, Entry, Write
from mnemolog.events.saves import MemoryDeleted, RecordSaved, Reverted
from mnemolog.events.survival import current_versions
from mnemolog.projections.semantic.book import Book
from mnemolog.projections.semantic.facts import Testimony

_RELATED = 50


@dataclass(frozen=True)
class EventPage:
    """`related` is the latest of the events about the same item, or of those that it reverted."""

    row: Row
    event: dict[str, Any]
    text: str | None
    related: list[Row]


def writers(journal: Journal, ids: Collection[str], position: int | None) -> dict[str, Entry]:
    """For each id, the write that gave it the content that it had at a position."""
    own = [e for e in journal.surviving_at(position) if vars(e.event).get("item") in ids]
    current = {event.id for event in current_versions(own).values()}
    return {
        entry.event.item: entry
        for entry in own
        if isinstance(entry.event, Write)
        and (entry.event.id in current or not isinstance(entry.event, RecordSaved | MemoryDeleted))
    }


def derivations(journal: Journal, ids: Collection[str], position: int | None) -> dict[str, Row]:
    """For each fact among `ids`, the write that first stated it, and for a summary its event."""
    survivors = journal.surviving_at(position)
    rows = {e.event.id: save_row(journal, e) for e in survivors if e.event.id in ids}
    states = journal.folds.of(survivors).tiers.get("semantic", {}).values()
    book = Book(state for state in states if isinstance(state, Testimony) and state.claims)
    facts = [fact for fact in book.facts if fact.id in ids]
    writes = writers(journal, {fact.sources[0].id for fact in facts}, position)
    for fact in facts:
        if write := writes.get(fact.sources[0].id):
            rows[fact.id] = replace(save_row(journal, write), text=f"Fact: {fact}")
    return rows


def event_page(journal: Journal, position: int | None, item: str | None) -> EventPage:
    """The event at a position or, given an item, the one that had written it by then."""
    if item is None:
        end = journal.count_upto(position or 0)
        entry = journal.entries[end - 1] if end else None
        entry = entry if entry and entry.position == position else None
    else:
        entry = writers(journal, {item}, position).get(item) or _last_write(journal, item)
    if entry is None:
        raise NotFound("This space has no such event. It may have been erased.")
    event = entry.event
    items, hidden = set(items_of(event)), set(event.events if isinstance(event, Reverted) else ())
    related = [
        other
        for other in journal.entries
        if other is not entry
        and (other.event.id in hidden or not items.isdisjoint(items_of(other.event)))
    ]
    return EventPage(
        row=save_row(journal, entry),
        event=event.model_dump(mode="json"),
        text=event.words if isinstance(event, RecordSaved) else None,
        related=[save_row(journal, other) for other in related[: -_RELATED - 1 : -1]],
    )


def _last_write(journal: Journal, item: str) -> Entry | None:
    about = (e for e in reversed(journal.entries) if item in items_of(e.event))
    return next((entry for entry in about if not isinstance(entry.event, Derived)), None)
