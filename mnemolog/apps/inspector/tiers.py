"""What each tier held at a point, and how two points differ, cut to what a page can show."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import TypeVar

from mnemolog.apps.inspector.journal import Journal
from mnemolog.apps.inspector.rows import Row, in_words, save_row, shortened, stream_of
from mnemolog.client.changes import Change
from mnemolog.events.saves import text_of
from mnemolog.projections.base import State
from mnemolog.projections.long_term.fold import Record
from mnemolog.projections.long_term.summaries import Summary
from mnemolog.projections.semantic.book import Book
from mnemolog.projections.semantic.facts import Testimony
from mnemolog.projections.semantic.graph import Edge, Node
from mnemolog.projections.short_term.fold import Conversation, Slot
from mnemolog.projections.working.fold import Task
from mnemolog.workers.folding import Changes

S = TypeVar("S", bound=State)

_ITEMS = 30
_CHANGES = 100
_STOPS = 1000
# As in a read of the facts: one that was just saved by a clock that is ahead already holds.
_SKEW = timedelta(minutes=1)


@dataclass(frozen=True)
class Item:
    label: str
    text: str
    # The record or task, or else the conversation, that it leads to.
    item: str | None = None
    conversation: str | None = None


@dataclass(frozen=True)
class Tier:
    """`items` are the latest of them."""

    counts: dict[str, int]
    items: list[Item]


@dataclass(frozen=True)
class Moment:
    """`event` is the last one by then. `previous` and `next` pass over what was derived."""

    event: Row | None
    previous: int
    next: int | None
    tiers: dict[str, Tier]


@dataclass(frozen=True)
class Difference:
    """`totals` counts every change by tier. `changes` has the first of each tier."""

    totals: dict[str, int]
    changes: list[Change]

    @classmethod
    def of(cls, changes: list[Change]) -> "Difference":
        totals: Counter[str] = Counter()
        shown = []
        for change in changes:
            totals[change.tier] += 1
            if totals[change.tier] <= _CHANGES:
                shown.append(replace(change, summary=shortened(change.summary)))
        return cls(dict(totals), shown)


def stops(journal: Journal) -> list[tuple[int, datetime]]:
    """Where the slider can stop: at every write, or at an even sample of very many."""
    writes = [entry for entry in journal.entries if stream_of(entry.event) != "derived"]
    step = len(writes) // _STOPS + 1
    return [(position, event.recorded_at) for position, event in writes[::-step][::-1]]


def moment_at(journal: Journal, position: int | None, now: datetime) -> Moment:
    entries, end = journal.entries, _end(journal, position)
    snapshot, then = journal.folds.of(journal.surviving_at(position)), _time(journal, position, now)

    def writes(places: range) -> Iterator[int]:
        return (entries[n].position for n in places if stream_of(entries[n].event) != "derived")

    return Moment(
        event=save_row(journal, entries[end - 1]) if end else None,
        previous=next(writes(range(end - 2, -1, -1)), 0),
        next=next(writes(range(end, len(entries))), None),
        tiers={name: _LISTINGS[name](states, then) for name, states in snapshot.tiers.items()},
    )


def difference(journal: Journal, start: int, end: int | None, now: datetime) -> Difference:
    times = _time(journal, start, now), _time(journal, end, now)
    before, after = (journal.folds.of(journal.surviving_at(point)) for point in (start, end))
    return Difference.of(before.diff(after, then=times[0], now=times[1]))


def _end(journal: Journal, position: int | None) -> int:
    return len(journal.entries) if position is None else journal.count_upto(position)


def _time(journal: Journal, position: int | None, now: datetime) -> datetime:
    end = _end(journal, position)
    return journal.entries[end - 1].event.recorded_at if end and position is not None else now


def _live(states: Changes, cls: type[S], now: datetime) -> list[S]:
    found = (state for key, state in states.items() if key.kind == cls.KIND)
    return [state for state in found if isinstance(state, cls) and state.is_live(now)]


def _short_term(states: Changes, now: datetime) -> Tier:
    chats = sorted(_live(states, Conversation, now), key=lambda chat: chat.last_accessed_at)
    items = []
    for chat in chats[: -_ITEMS - 1 : -1]:
        slot = states.get(Slot.key(chat.window[-1])) if chat.window else None
        last = text_of(slot.held.message) if isinstance(slot, Slot) and slot.held else ""
        text = last or in_words(chat.context | chat.preferences)
        label = f"{chat.id} · {len(chat.window)} in the window"
        items.append(Item(label, shortened(text), conversation=chat.id))
    return Tier({"conversation": len(chats), "message": sum(len(c.window) for c in chats)}, items)


def _working(states: Changes, now: datetime) -> Tier:
    tasks = sorted(_live(states, Task, now), key=lambda task: task.updated_at)
    items = []
    for task in tasks[: -_ITEMS - 1 : -1]:
        progress = in_words(
            {
                "step": task.current_step,
                "skills": ", ".join(step.skill for step in task.executed_skills) or None,
                "error": task.errors[-1].error if task.errors else None,
            }
        )
        items.append(Item(f"{task.task_type} · {task.status}", shortened(progress), task.id))
    return Tier({"task": len(tasks)}, items)


def _long_term(states: Changes, now: datetime) -> Tier:
    records = sorted(_live(states, Record, now), key=lambda r: (r.updated_at, r.position))
    items = [
        Item(record.name or record.role or record.kind, shortened(record.text), record.id)
        for record in records[: -_ITEMS - 1 : -1]
    ]
    return Tier({"record": len(records), "summary": len(_live(states, Summary, now))}, items)


def _semantic(states: Changes, now: datetime) -> Tier:
    book = Book(said for said in _live(states, Testimony, now) if said.claims)
    facts = [fact for fact in book.facts if fact.holds_at(now + _SKEW)]
    nodes = _live(states, Node, now)
    items = [Item("fact", str(fact), fact.sources[0].id) for fact in facts[: -_ITEMS - 1 : -1]]
    for edge in _live(states, Edge, now)[::-1]:
        if edge.declared is not None and len(items) < _ITEMS:
            start, name, end = edge.link
            items.append(Item("relationship", f"{start.id} {name} {end.id}"))
    for node in nodes[::-1]:
        if node.declared is not None and len(items) < _ITEMS:
            text = f"{node.ref.id} {in_words(node.properties)}"
            items.append(Item(node.ref.type, shortened(text.strip())))
    return Tier({"fact": len(facts), "entity": len(nodes)}, items)


_LISTINGS: dict[str, Callable[[Changes, datetime], Tier]] = {
    "short_term": _short_term,
    "working": _working,
    "long_term": _long_term,
    "semantic": _semantic,
}
