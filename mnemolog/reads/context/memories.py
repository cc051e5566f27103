"""The notes, messages and decisions that a context is offered, best first."""

import asyncio
import math
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import TYPE_CHECKING

from mnemolog.context.recalled import Recalled, is_recalled, normal
from mnemolog.projections.long_term.fold import recallable
from mnemolog.projections.long_term.record import Record, passes
from mnemolog.projections.long_term.statements import CHANGE
from mnemolog.reads.context.sources import Miss, Turn, decision_item
from mnemolog.reads.hits import SearchOptions
from mnemolog.reads.searching import retrieval_of
from mnemolog.reads.superseding import later_statements
from mnemolog.recall.requests import is_greeting

if TYPE_CHECKING:
    from mnemolog.reads.retrieval import Retrieval
    from mnemolog.recall.ranking import Ranked

Place = tuple[str, str]

# The score from which a memory is relevant to the message, and how many are recalled as such.
RELATED, MOST_RELATED = 0.6, 20
# What a context adds to a search's sum, in units of cosine.
WEIGHTS = {"lasting": 0.15, "change": 0.05, "alike": -0.01, "cost": -0.05, "thread": 0.15}
# These give how many memories are worth ranking at first, and how many surely fill the room.
_TOKENS_EACH, _CHARACTERS_A_TOKEN = 32, 5
_LABEL_TOKENS, _DATE_TOKENS = 4, 7
_MOST_DEPTH, _DEEPER = 5_000, 6
_OWN_MESSAGES = 60
_NEAR_MISSES = 10
# Only a text of over this many characters may be cut to a passage, and only so many are.
_LONG, _PASSAGES = 400, 40
# The characters that a line takes beside its text, and the usual length of a line.
_FRAMING, _USUAL = 40, 135
# What lasts for another speaker matters less to the user's assistant.
_OF_ANOTHER = 0.5
# An assistant's "Noted." or "Will do!" is no use unless it is asked for.
_ACKNOWLEDGEMENT = re.compile(r"\D{0,14}")
_NUMBER = re.compile(r"\d+")


@dataclass(slots=True)
class _Found:
    record: Record
    ranked: "Ranked"
    # Equal for texts that differ only in their numbers, as a job's reports do.
    shape: str
    times: int = 1
    # What a context adds to the search's signals.
    gains: dict[str, float] = field(default_factory=dict)

    @property
    def place(self) -> Place:
        return self.record.space, self.record.id


async def find_memories(
    turn: Turn, threshold: float | None, room: int, spoken: int
) -> list[Recalled]:
    """With no threshold, enough for `room` tokens. `spoken` counts the conversation's messages."""
    retrieval = retrieval_of(turn.view.parts, turn.views, SearchOptions.check(), turn.only)
    # The graph is read while the embedder works.
    graph = asyncio.create_task(turn.read_ahead())
    try:
        found = await _search(turn, retrieval, room, min(spoken, _OWN_MESSAGES))
        await graph
    finally:
        graph.cancel()
        await asyncio.gather(graph, return_exceptions=True)
    return await _chosen(turn, retrieval, found, threshold, room, min(spoken, _OWN_MESSAGES))


async def _search(turn: Turn, retrieval: "Retrieval", room: int, own: int) -> list[_Found]:
    # The conversation's own messages are hits too, and must not crowd out the rest.
    depth = min(MOST_RELATED + max(_NEAR_MISSES, room // _TOKENS_EACH) + own, _MOST_DEPTH)
    weights = turn.shelves.weights if turn.shelves and turn.fills else {}
    favoured = {id: WEIGHTS["lasting"] * weight for id, weight in weights.items()}
    while True:
        ranking = await _ranking(turn, retrieval, depth, favoured)
        found = await _folded(turn, ranking)
        # Repeats may have taken the places of everything else, or the memories may be very short.
        distinct = {each.shape: each for each in found}.values()
        size = sum(_sizes(distinct))
        is_enough = len(distinct) >= _NEAR_MISSES and size >= room
        if is_enough or 2 * len(ranking) < depth or depth == _MOST_DEPTH:
            return found
        depth = min(depth * (2 if 2 * len(distinct) > depth else _DEEPER), _MOST_DEPTH)


async def _chosen(
    turn: Turn,
    retrieval: "Retrieval",
    found: list[_Found],
    threshold: float | None,
    room: int,
    own: int,
) -> list[Recalled]:
    turn.related = _related(turn, found, RELATED if threshold is None else threshold)
    if threshold is None:
        found = [e for e in found if e.place in turn.related or not _says_nothing(e.record)]
        found = _enough(_reranked(turn, found), room, own, turn.related)
        return await _items(turn, retrieval, found)
    items = await _items(turn, retrieval, [each for each in found if each.place in turn.related])
    for each in [each for each in found if each.place not in turn.related][:_NEAR_MISSES]:
        low = each.ranked.score < threshold
        reason = "under the threshold" if low else f"not among the best {MOST_RELATED}"
        turn.misses.append(Miss(*each.place, reason))
        turn.ranked[each.place] = each.ranked, each.gains
    return items


async def _ranking(
    turn: Turn, retrieval: "Retrieval", depth: int, favoured: Mapping[str, float]
) -> dict[Place, "Ranked"]:
    """A follow-up is searched for twice, in case it has changed the subject after all."""
    best: dict[Place, Ranked] = {}
    for query in dict.fromkeys([turn.query, turn.full_query]):
        for place, ranked in (await retrieval.rank(turn.reading, query, depth, favoured)).items():
            if place not in best or best[place].total < ranked.total:
                best[place] = ranked
    return dict(sorted(best.items(), key=lambda pair: -pair[1].score))


async def _folded(turn: Turn, ranking: Mapping[Place, "Ranked"]) -> list[_Found]:
    """Deduplicate: each text appears once, at its best rank, in its latest version."""
    for space, quoter in turn.quoters.items():
        await quoter.load(id for of, id in ranking if of == space)
    found: dict[object, _Found] = {}
    for (space, id), ranked in ranking.items():
        record = turn.quoters[space].records.get(id)
        if record is None or is_recalled(record.text):
            continue
        if turn.only.where and not passes(record, turn.only):  # The index only proposed it.
            continue
        said = record.text[slice(*recallable(record))]
        is_short = len(said) <= _LONG and record.kind != "decision"
        words = normal(said) if is_short else id if record.kind == "decision" else said
        key = (space, record.kind, record.role, record.name, words)
        if known := found.get(key):
            known.record = max(known.record, record, key=lambda each: (each.at, each.position))
            known.times += 1
        elif words:
            found[key] = _Found(record, ranked, _NUMBER.sub("0", words) if is_short else id)
    return list(found.values())


def _related(turn: Turn, found: Sequence[_Found], threshold: float) -> set[Place]:
    related, others = set(), 0
    for each in found:
        others += (each.record.space, each.record.conversation) != (
            turn.view.space,
            turn.conversation,
        )
        if each.ranked.score < threshold or others > MOST_RELATED:
            break
        related.add(each.place)
    return related


def _reranked(turn: Turn, found: Sequence[_Found]) -> list[_Found]:
    """Favour lasting statements, and discount each further memory of the same kind."""
    shapes: Counter[str] = Counter()
    # How far below the best of all each conversation's best is. A note is one by itself.
    threads: dict[tuple[str, str], float] = {}
    best = found[0].ranked.total if found else 0
    for each in found:
        record, ranked = each.record, each.ranked
        thread = record.space, record.conversation or record.id
        values = {
            "cost": math.log((min(len(record.text), _LONG) + _FRAMING) / _USUAL),
            "thread": threads.setdefault(thread, ranked.total - best),
            "alike": shapes[each.shape],
        }
        shapes[each.shape] += 1
        if known := turn.quoters[record.space].annotations.get(record.id):
            share = _OF_ANOTHER if known.voice == "other" else 1
            share *= all(link.effect != "replaces" for link in known.changed_by)
            values["lasting"] = share * max((s.weight for s in known.statements), default=0)
            values["change"] = any(s.shelf == CHANGE for s in known.statements)
        each.gains = {name: WEIGHTS[name] * value for name, value in values.items() if value}
    return sorted(found, key=lambda each: -each.ranked.total - sum(each.gains.values()))


def _says_nothing(record: Record) -> bool:
    if (
        record.role == "assistant"
        and record.text.isascii()
        and _ACKNOWLEDGEMENT.fullmatch(record.text)
    ):
        return True
    return record.kind == "message" and is_greeting(record.text)


def _enough(found: list[_Found], room: int, own: int, related: set[Place]) -> list[_Found]:
    """The best that surely fill the room, the near misses after them, and all that are related."""
    count = bisect_left(list(accumulate(_sizes(found))), room) + own + _NEAR_MISSES
    return found[:count] + [each for each in found[count:] if each.place in related]


def _sizes(found: Iterable[_Found]) -> Iterator[float]:
    """The tokens of each one's line, on the low side."""
    groups = set()
    for each in found:
        group = each.record.conversation, each.record.at.date()
        framing = _LABEL_TOKENS + _DATE_TOKENS * (group not in groups)
        groups.add(group)
        yield min(len(each.record.text), _LONG) / _CHARACTERS_A_TOKEN + framing


async def _items(turn: Turn, retrieval: "Retrieval", found: Sequence[_Found]) -> list[Recalled]:
    focuses = {}
    for view in turn.views:
        quoter = turn.quoters[view.space]
        records = [each.record for each in found if each.record.space == view.space]
        known = await turn.facts(view)
        for id, link in later_statements(known, records) if known else ():
            quoter.add_change(id, link)
        await quoter.load_changes(record.id for record in records)
        long = [r for r in records if len(r.text) > _LONG and r.kind != "decision"][:_PASSAGES]
        focuses[view.space] = await retrieval.matching_passages(view.space, long)
    items: list[Recalled] = []
    for each in found:
        (space, id), score = each.place, each.ranked.score
        quoter, related = turn.quoters[space], each.place in turn.related
        turn.ranked[each.place] = each.ranked, each.gains
        if each.record.kind == "decision":
            items.append(replace(decision_item(turn, each.record), score=score, related=related))
        elif (needs := quoter.needs(id)) is None:
            turn.misses.append(
                Miss(space, id, "changed since" if turn.only.where else "changed many times since")
            )
        else:
            focus = focuses[space].get(id)
            items.append(
                quoter.quote(
                    id, score=score, related=related, needs=needs, focus=focus, times=each.times
                )
            )
    return items
