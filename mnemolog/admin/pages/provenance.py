"""From a memory to the event that wrote it, and from an event to those around it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Any

from mnemolog.admin.pages.rows import Row, save_row
from mnemolog.errors import NotFound
from mnemolog.events.base import Derived, Entry
from mnemolog.events.derived import SummaryMade
from mnemolog.events.names import items_of
from mnemolog.events.saves import RecordSaved, Reverted
from mnemolog.history.journal import Journal, Standing
from mnemolog.projections.semantic.fact_index import Fact

_RELATED = 50


@dataclass(frozen=True)
class EventPage:
    """`related` is the latest of the events about the same item, or of those that it reverted."""

    row: Row
    event: dict[str, Any]
    text: str | None
    related: list[Row]
    # A rollback to here undoes the event.
    previous: int


def summaries(now: Standing, ids: Collection[str]) -> dict[str, Row]:
    made = (entry for entry in now.journal.entries if type(entry.event) is SummaryMade)
    return {entry.event.id: save_row(now, entry) for entry in made if entry.event.id in ids}


def statements(
    now: Standing, then: Standing, facts: Iterable[Fact], ids: Collection[str]
) -> dict[str, Row]:
    """For each fact among `ids`, the write that first stated it."""
    wanted = [fact for fact in facts if fact.id in ids]
    writes = then.writers({fact.sources[0].id for fact in wanted})
    return {
        fact.id: replace(save_row(now, write), text=f"Fact: {fact}")
        for fact in wanted
        if (write := writes.get(fact.sources[0].id))
    }


def event_page(now: Standing, position: int | None, item: str | None) -> EventPage:
    """The event at a position or, given an item, the one that it had its content from there."""
    journal = now.journal
    if item is not None:
        entry = journal.at(position).writers({item}).get(item) or _last_write(journal, item)
    else:
        entry = next(iter(journal.among([position or 0])), None)
    if entry is None:
        raise NotFound("This space has no such event. It may have been erased.")
    event = entry.event
    if isinstance(event, Reverted):
        hidden = set(event.events)
        related = [other for other in journal.entries if other.event.id in hidden]
    else:
        related = journal.among(journal.strands.naming(items_of(event)) - {entry.position})
    return EventPage(
        row=save_row(now, entry),
        event=event.model_dump(mode="json"),
        text=event.words if isinstance(event, RecordSaved) else None,
        related=[save_row(now, other) for other in related[: -_RELATED - 1 : -1]],
        previous=journal.last_write_before(entry.position),
    )


def _last_write(journal: Journal, item: str) -> Entry | None:
    about = reversed(journal.among(journal.strands.naming([item])))
    return next((entry for entry in about if not isinstance(entry.event, Derived)), None)
