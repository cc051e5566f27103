"""What each tier held at a point, and how two points differ, cut to what a page can show."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Literal, NamedTuple, TypeVar

from mnemolog.admin.pages.rows import Row, described, in_words, save_row, shortened, stream_of
from mnemolog.events.derived import SummaryMade
from mnemolog.events.names import is_item
from mnemolog.events.saves import MessageAdded, text_of
from mnemolog.events.survival import current_versions
from mnemolog.history.changes import Change, Delta
from mnemolog.history.journal import Journal, Standing
from mnemolog.history.strands import expiring
from mnemolog.projections.base import Key, Projection, Scope, State
from mnemolog.projections.semantic.fact_index import FactIndex
from mnemolog.projections.semantic.facts import RecordClaims
from mnemolog.projections.semantic.graph import Edge, Node
from mnemolog.projections.semantic.store import GraphStore
from mnemolog.projections.short_term.fold import Conversation, Slot
from mnemolog.projections.working.fold import Task

S = TypeVar("S", bound=State)
States = Mapping[Key, State]
TierName = Literal["short_term", "working", "long_term", "semantic"]

_ITEMS = 30
_CHANGES = 100
_STOPS = 1000
# As in a read of the facts: one that was just saved by a clock that is ahead already holds.
_SKEW = timedelta(minutes=1)


class Stop(NamedTuple):
    position: int
    recorded_at: datetime
    is_undo: bool


@dataclass(frozen=True)
class Item:
    label: str
    text: str
    # The record or task, or else the conversation, that it leads to.
    item: str | None = None
    conversation: str | None = None


@dataclass(frozen=True)
class Tier:
    """`items` are the latest of them. With `more`, there may be more than the counts say."""

    counts: dict[str, int]
    items: list[Item]
    more: bool = False


@dataclass(frozen=True)
class Moment:
    """`event` is the last one by then. `previous` and `next` pass over what was derived."""

    event: Row | None
    previous: int
    next: int | None


@dataclass(frozen=True)
class Difference:
    """`totals` counts every change by tier. `changes` has the first of each tier."""

    totals: dict[str, int]
    changes: list[Change]

    @classmethod
    def of(cls, deltas: Iterable[Delta]) -> "Difference":
        totals: Counter[str] = Counter()
        shown = []
        for delta in deltas:
            totals[delta.tier] += 1
            if totals[delta.tier] <= _CHANGES:
                change = delta.described()
                shown.append(replace(change, summary=shortened(change.summary)))
        return cls(dict(totals), shown)


def stops(journal: Journal) -> list[Stop]:
    """Where the slider can stop: at every write, or at an even sample of very many.

    The latest undos are among them in any case.
    """
    streams = [(stream_of(entry.event), entry) for entry in journal.entries]
    writes = [entry for stream, entry in streams if stream != "derived"]
    undos = dict([entry for stream, entry in streams if stream == "undo"][-_ITEMS:])
    chosen = dict(writes[:: -(len(writes) // _STOPS + 1)]) | undos
    return [Stop(at, chosen[at].recorded_at, at in undos) for at in sorted(chosen)]


def moment_at(now: Standing, position: int | None) -> Moment:
    journal = now.journal
    end = len(journal.entries) if position is None else journal.count_upto(position)
    later = (journal.entries[n] for n in range(end, len(journal.entries)))
    last = journal.entries[end - 1] if end else None
    return Moment(
        event=save_row(now, last) if last else None,
        previous=journal.last_write_before(last.position) if last else 0,
        next=next((at for at, event in later if stream_of(event) != "derived"), None),
    )


async def tier_of(standing: Standing, projection: Projection, now: datetime) -> Tier:
    """It folds no more than it shows, but for the graph, whose parts depend on one another."""
    if projection.name == "long_term":
        return _long_term(standing)
    if projection.name == "semantic":
        return semantic((await standing.fold(projection, standing.sharing(projection))).states, now)
    listing = _LISTINGS[projection.name]
    unexpired = expiring(standing.counting.values(), now)
    names = [name for name in unexpired if is_item(name) == (listing is _working)]
    # Some may have been cleared.
    taken = 2 * _ITEMS
    while True:
        tier = listing((await standing.fold(projection, names[:taken])).states, now)
        if taken >= len(names) or len(tier.items) == _ITEMS:
            return replace(tier, more=taken < len(names))
        taken *= 4


async def stored_graph(store: GraphStore, scope: Scope) -> States:
    """What `semantic` shows, from a store."""
    return {
        Key(cls.KIND, str(number)): state
        for cls in (RecordClaims, Node, Edge)
        for number, state in enumerate(await store.of_kind(scope, cls.KIND))
    }


def fact_index_of(states: States) -> FactIndex:
    return FactIndex(said for said in states.values() if type(said) is RecordClaims and said.claims)


def _live(states: States, cls: type[S], now: datetime) -> list[S]:
    return [state for state in states.values() if type(state) is cls and state.is_live(now)]


def _short_term(states: States, now: datetime) -> Tier:
    chats = sorted(_live(states, Conversation, now), key=lambda chat: chat.last_accessed_at)
    items = []
    for chat in chats[: -_ITEMS - 1 : -1]:
        slot = states.get(Slot.key(chat.window[-1])) if chat.window else None
        last = text_of(slot.held.message) if isinstance(slot, Slot) and slot.held else ""
        text = last or in_words(chat.context | chat.preferences)
        label = f"{chat.id} · {len(chat.window)} in the window"
        items.append(Item(label, shortened(text), conversation=chat.id))
    return Tier({"conversation": len(chats), "message": sum(len(c.window) for c in chats)}, items)


def _working(states: States, now: datetime) -> Tier:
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


def _long_term(standing: Standing) -> Tier:
    events = standing.counting.values()
    records = current_versions(events)
    current, items = {event.id for event in records.values()}, list[Item]()
    for _, event in reversed(events):
        if event.id in current and len(items) < _ITEMS:
            record = records[vars(event)["item"]]
            said = record.message if isinstance(record, MessageAdded) else {}
            label = said.get("name") or said.get("role") or record.kind
            items.append(Item(label, shortened(record.words), record.item))
            current.remove(event.id)
    summaries = sum(type(event) is SummaryMade for _, event in events)
    return Tier({"record": len(records), "summary": summaries}, items)


def semantic(states: States, now: datetime) -> Tier:
    book = fact_index_of(states)
    facts = [fact for fact in book.facts if fact.holds_at(now + _SKEW)]
    nodes = _live(states, Node, now)
    items = [Item("fact", str(fact), fact.sources[0].id) for fact in facts[: -_ITEMS - 1 : -1]]
    for edge in _live(states, Edge, now)[::-1]:
        if edge.declared is not None and len(items) < _ITEMS:
            start, name, end = edge.link
            items.append(Item("relationship", f"{start.id} {name} {end.id}"))
    for node in nodes[::-1]:
        if node.declared is not None and len(items) < _ITEMS:
            items.append(Item(node.ref.type, shortened(described(node.ref.id, node.properties))))
    return Tier({"fact": len(facts), "entity": len(nodes)}, items)


_LISTINGS: dict[str, Callable[[States, datetime], Tier]] = {
    "short_term": _short_term,
    "working": _working,
}
