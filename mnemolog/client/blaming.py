"""Which writes have changed a read's result since it was made."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from mnemolog.client.explain import Explanation, Shift, explain
from mnemolog.errors import InvalidInput, MnemologError, NotFound
from mnemolog.events.base import Control, Derived, Entry, Logged, MemorySave
from mnemolog.events.copies import fork_of
from mnemolog.events.derived import FactStated
from mnemolog.events.names import conversation_name, index_names, is_item, items_of
from mnemolog.events.queries import MemoryQuery
from mnemolog.events.saves import ConversationRead, RecordSaved, Reverted, RolledBack
from mnemolog.events.survival import in_effect, surviving
from mnemolog.history.excerpt import journal_naming
from mnemolog.history.journal import Journal
from mnemolog.projections.semantic.fact_index import Fact
from mnemolog.reads.facts import open_facts
from mnemolog.reads.reading import Reading
from mnemolog.reads.views import Past, Present, View, views_behind
from mnemolog.runtime.engine import Engine
from mnemolog.runtime.parts import Parts

# The arguments by which a read names what it is about.
_ABOUT = ("id", "task", "task_id", "entity_id")


@dataclass(frozen=True)
class Blamed:
    """One write, revert or rollback. `space.undo` takes it, or its `position`."""

    space: str
    position: int
    type: str
    # The id of its item, for `revert`. A revert or a rollback has none.
    id: str | None
    text: str | None
    source: str | None
    conversation: str | None
    recorded_at: datetime
    # What it did to the result's items.
    effects: list[Shift]


async def blame(engine: Engine, query_id: str) -> list[Blamed]:
    found, parts = await explain(engine, query_id), engine.parts
    query, then, now = found.query, found.then, found.now
    if then is None or now is None:
        raise NotFound(
            f"The record of {query_id} was emptied by an erasure, so nothing can be told."
        )
    if not then.ran or not now.ran:
        raise InvalidInput(f"Nothing can be blamed for {query_id}. {then.error or now.error}")
    if not found.difference and (then.result, then.error) == (now.result, now.error):
        return []
    blamed = []
    past = views_behind(parts, query, query.positions, Past)
    for space, view in past.items():
        names = await _names(parts, found, [view, Present(parts, space, parts.clock())])
        start, last = await view.target(), await parts.history.last_position(space)
        journal = await journal_naming(parts.history, space, names, last)
        causes: dict[int, list[Shift]] = defaultdict(list)
        for position, named in _causes(journal, start, names):
            causes[position] += (
                s for name in named for s in names[name] if s not in causes[position]
            )
        blamed += [_blamed(entry, causes[entry.position]) for entry in journal.among(causes)]
    return sorted(blamed, key=_weight)


async def _names(parts: Parts, found: Explanation, views: Sequence[View]) -> dict[str, list[Shift]]:
    """The names on the events that may have made the difference, with the shifts of each."""
    space, query = views[0].space, found.query
    assert found.then and found.now
    names: dict[str, list[Shift]] = defaultdict(list)
    shifts = [shift for shift in found.difference if shift.space == space]
    if found.then.result != found.now.result:  # An item may have changed in part, as by feedback.
        names |= {
            item.id: [] for item in (*found.returned, *found.now.items) if item.space == space
        }
        names |= {name: [] for name in _asked_about(query) if space == query.space}
    for shift in shifts:
        names[shift.id].append(shift)
    if any(item.position is None for item in (*found.returned, *found.now.items)):
        facts = [fact for view in views for fact in await _facts(parts, view)]
        for id, source in _sources(facts, set(names)):
            names[source] += names[id]
    return names


def _asked_about(query: MemoryQuery) -> Iterator[str]:
    yield from (value for key in _ABOUT if isinstance(value := query.asked.get(key), str))
    if isinstance(conversation := query.asked.get("conversation"), str):
        yield conversation_name(conversation)


async def _facts(parts: Parts, view: View) -> list[Fact]:
    try:
        return (await open_facts(Reading(parts, [view], "blame", {}), view)).book.facts
    except MnemologError:  # The tier is off or behind. The writes of records are still found.
        return []


def _sources(facts: Iterable[Fact], ids: Collection[str]) -> Iterator[tuple[str, str]]:
    """For each of these ids that is a fact's, the records that state it or that ended it."""
    facts = list(facts)
    for fact in (fact for fact in facts if fact.id in ids):
        ending = (
            f for f in facts if (f.subject_ref, f.valid_from) == (fact.subject_ref, fact.valid_to)
        )
        yield from ((fact.id, source.id) for each in (fact, *ending) for source in each.sources)


def _causes(journal: Journal, start: int, names: Collection[str]) -> Iterator[tuple[int, set[str]]]:
    """For each write that counts on one side only, its own position or that of what switched it."""
    then, now = journal.at(start).counting, journal.at().counting
    earlier = in_effect(
        journal.entries[: journal.count_upto(start)] + journal.later(start, readings=False)
    )
    later = [e for e in journal.among(in_effect(journal.entries)) if e.position not in earlier]
    for position in sorted(then.keys() ^ now.keys()):
        event = (then.get(position) or now[position]).event
        named = index_names(event).intersection(names)
        if not named or isinstance(event, Derived | ConversationRead):
            continue
        if position > start and not fork_of(event):
            yield position, named
        else:
            yield from ((at, named) for at in _switches(journal, position, later))


def _switches(journal: Journal, position: int, controls: Sequence[Entry]) -> list[int]:
    """The controls without which an event would be as it was, or else the last that bears on it."""
    bearing = [entry for entry in journal.entries if isinstance(entry.event, Control)]
    targets = {e.to for _, e in bearing if isinstance(e, RolledBack)}
    frame = [
        e
        for e in journal.entries
        if isinstance(e.event, Control) or e.event.id in targets or e.position == position
    ]

    def counts(without: int) -> bool:
        kept = [Logged(at, _no_effect(e)) if at == without else Logged(at, e) for at, e in frame]
        return any(at == position for at, _ in surviving(kept))

    undos = [at for at, event in controls if isinstance(event, RolledBack | Reverted)]
    return [at for at in undos if counts(at) != counts(0)] or undos[-1:]


def _no_effect(event: MemorySave) -> Reverted:
    return Reverted(id=event.id, space=event.space, recorded_at=event.recorded_at, events=[])


def _blamed(entry: Entry, effects: list[Shift]) -> Blamed:
    position, event = entry
    text = event.words if isinstance(event, RecordSaved) else None
    return Blamed(
        space=event.space,
        position=position,
        type=event.type,
        id=next(filter(is_item, items_of(event)), None),
        text=str(event.claim) if isinstance(event, FactStated) else text,
        source=vars(event).get("source"),
        conversation=vars(event).get("conversation"),
        recorded_at=event.recorded_at,
        effects=effects,
    )


def _weight(blamed: Blamed) -> tuple[float, int]:
    """The write that touched the highest place comes first, and of two such the later."""
    ranks = (rank for s in blamed.effects for rank in (s.rank_then, s.rank_now) if rank)
    return min(ranks, default=float("inf")), -blamed.position
