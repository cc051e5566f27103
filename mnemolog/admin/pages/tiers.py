"""What each tier held at a point, and how two points differ, cut to what a page can show."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any, Literal, TypeVar

from mnemolog.admin.pages.points import latest_writes
from mnemolog.admin.pages.sought import shortened
from mnemolog.admin.pages.wording import described, in_words
from mnemolog.events.derived import SummaryMade
from mnemolog.events.names import conversation_name, is_item, items_of
from mnemolog.events.saves import MessageAdded, text_of
from mnemolog.events.survival import current_versions
from mnemolog.history.changes import Change, Delta
from mnemolog.history.excerpt import journal_naming
from mnemolog.history.journal import Standing
from mnemolog.history.strands import expiring
from mnemolog.projections.base import Key, Projection, Scope, State, load
from mnemolog.projections.semantic.fact_index import FactIndex
from mnemolog.projections.semantic.facts import RecordClaims
from mnemolog.projections.semantic.graph import Edge, Node
from mnemolog.projections.semantic.store import GraphStore
from mnemolog.projections.short_term.fold import Conversation, Slot
from mnemolog.projections.working.fold import Task
from mnemolog.reads.views import Opened, Past

S = TypeVar("S", bound=State)
States = Mapping[Key, State]
TierName = Literal["short_term", "working", "long_term", "semantic"]

_ITEMS = 30
_CHANGES = 100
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
    """`items` are the latest of them. With `more`, there may be more than the counts say."""

    counts: dict[str, int]
    items: list[Item]
    more: bool = False


@dataclass(frozen=True)
class Difference:
    """`totals` counts every change by tier. `changes` has the first of each tier."""

    totals: dict[str, int]
    changes: list[Change]
    # For a preview: the space's last position, to pass as `if_at`.
    position: int | None = None

    @classmethod
    def of(cls, deltas: Iterable[Delta], position: int | None = None) -> "Difference":
        totals: Counter[str] = Counter()
        shown = []
        for delta in deltas:
            totals[delta.tier] += 1
            if totals[delta.tier] <= _CHANGES:
                change = delta.described()
                shown.append(replace(change, summary=shortened(change.summary)))
        return cls(dict(totals), shown, position)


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


async def latest_of(view: Past, projection: Projection) -> Tier:
    """A large space's tier without its whole history: the graph, or what the last writes are in."""
    history, space, position = view.parts.history, view.space, await view.target()
    writes = [] if projection.name == "semantic" else await latest_writes(history, space, position)
    if projection.name == "long_term":  # From the log, as a store has only a recent past at hand.
        items = {item for _, event in writes for item in items_of(event)}
        journal = await journal_naming(history, space, items, position)
        return replace(_long_term(journal.at(position)), more=True)
    opened: Opened[Any] = await view.open(projection.name, position)
    store, scope, *_ = opened
    if projection.name == "semantic":
        return semantic(await _stored_graph(store, scope), view.now())
    names, states = expiring(writes, view.now()), dict[Key, State]()
    if projection.name == "working":
        tasks = await load(store, scope, Task, filter(is_item, names))
        states |= {Task.key(id): task for id, task in tasks.items()}
    else:
        ids = (name.removeprefix(conversation_name("")) for name in names if not is_item(name))
        chats = await load(store, scope, Conversation, ids)
        last = await load(store, scope, Slot, (c.window[-1] for c in chats.values() if c.window))
        states |= {Conversation.key(id): chat for id, chat in chats.items()}
        states |= {Slot.key(id): slot for id, slot in last.items()}
    return replace(_LISTINGS[projection.name](states, view.now()), more=True)


async def _stored_graph(store: GraphStore, scope: Scope) -> States:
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
