"""From a memory to the event that wrote it, and from an event to those around it."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from mnemolog.admin.pages.rows import Row, Rows
from mnemolog.admin.pages.timeline import events_of
from mnemolog.errors import NotFound
from mnemolog.events.base import Derived, Entry
from mnemolog.events.derived import SummaryMade
from mnemolog.events.log import History
from mnemolog.events.names import items_of
from mnemolog.events.saves import RecordSaved, Reverted
from mnemolog.history.excerpt import with_ids, writers_at
from mnemolog.projections.semantic.fact_index import Fact

_RELATED = 50


@dataclass(frozen=True)
class EventPage:
    """`related` is the latest of the events about the same item, or of those that it reverted."""

    row: Row
    event: dict[str, Any]
    text: str | None
    related: list[Row]
    # What an undo must take for the event to have no effect: itself, and its repeats.
    writes: list[int]


async def writers(
    history: History, space: str, position: int | None, ids: Collection[str]
) -> dict[str, Row]:
    """For each id, the write that it had its content from at a position, or has it from now."""
    position = await history.last_position(space) if position is None else position
    return await _rows(history, space, await writers_at(history, space, position, ids))


async def summaries(history: History, space: str, ids: Collection[str]) -> dict[str, Row]:
    found = await with_ids(history, space, ids)
    return await _rows(
        history, space, {e.event.id: e for e in found if type(e.event) is SummaryMade}
    )


async def statements(
    history: History, space: str, position: int | None, facts: Iterable[Fact]
) -> dict[str, Row]:
    """For each fact, the write that first stated it."""
    firsts = {fact.id: (fact, fact.sources[0].id) for fact in facts}
    rows = await writers(history, space, position, {first for _, first in firsts.values()})
    return {
        id: replace(rows[first], text=f"Fact: {fact}")
        for id, (fact, first) in firsts.items()
        if first in rows
    }


async def event_page(
    history: History, space: str, position: int | None, item: str | None
) -> EventPage:
    """The event at a position or, given an item, the one that it had its content from there."""
    entry = await _find(history, space, position, item)
    if entry is None:
        raise NotFound("This space has no such event. It may have been erased.")
    event = entry.event
    if isinstance(event, Reverted):
        beside = await with_ids(history, space, event.events[-_RELATED:])
    else:
        beside = await events_of(history, space, items_of(event))
    related = [other for other in reversed(beside) if other.position != entry.position][:_RELATED]
    rows = await Rows.about(history, space, [entry, *related])
    return EventPage(
        row=rows.of(entry),
        event=event.model_dump(mode="json"),
        text=event.words if isinstance(event, RecordSaved) else None,
        related=[rows.of(other) for other in related],
        writes=rows.repeats(entry),
    )


async def _find(
    history: History, space: str, position: int | None, item: str | None
) -> Entry | None:
    if item is None:
        found = await history.latest(space, position or 0, 1)
        return next((entry for entry in found if entry.position == position), None)
    last = await history.last_position(space)
    then = await writers_at(history, space, min(position or last, last), [item])
    about = reversed(await events_of(history, space, [item]))
    return then.get(item) or next((e for e in about if not isinstance(e.event, Derived)), None)


async def _rows(history: History, space: str, found: Mapping[str, Entry]) -> dict[str, Row]:
    rows = await Rows.about(history, space, list(found.values()))
    return {id: rows.of(entry) for id, entry in found.items()}
