"""The notes, messages and decisions that a context is offered, best first."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from mnemolog.client.context_sources import Miss, Turn, decision_item
from mnemolog.client.hits import SearchOptions
from mnemolog.client.search import retrieval_of
from mnemolog.client.superseding import later_statements
from mnemolog.context.recalled import Recalled, is_recalled, normal
from mnemolog.projections.long_term.fold import Record, recallable
from mnemolog.projections.long_term.statements import CHANGE, Annotation

if TYPE_CHECKING:
    from mnemolog.client.retrieval import Retrieval
    from mnemolog.recall.ranking import Ranked

Place = tuple[str, str]

# From this score up a memory bears on the message, and this many of those are recalled as such.
RELATED, MOST_RELATED = 0.6, 20
# What a context adds to a search's sum, in units of cosine.
WEIGHTS = {"lasting": 0.15, "change": 0.05, "alike": -0.01, "cost": -0.05, "thread": 0.15}
# A memory seldom takes fewer tokens, so this gives how many are worth ranking.
_TOKENS_EACH = 20
_MOST_DEPTH, _DEEPER = 5_000, 6
_OWN_MESSAGES = 60
_NEAR_MISSES = 10
# Only a text of over this many characters may be cut to a passage, and only so many are.
_LONG, _PASSAGES = 400, 40
# The characters that a line takes beside its text, and the usual length of a line.
_FRAMING, _USUAL = 40, 135
# What lasts for another speaker matters less to the user's assistant.
_OF_ANOTHER = 0.5
_UNREAD = Annotation()
_NUMBER = re.compile(r"\d+")


class _Found(NamedTuple):
    record: Record
    ranked: "Ranked"
    times: int = 1


async def find_memories(
    turn: Turn, threshold: float | None, room: int, spoken: int
) -> list[Recalled]:
    """With no threshold, enough for `room` tokens. `spoken` counts the conversation's messages."""
    wanted = MOST_RELATED + (_NEAR_MISSES if threshold is not None else room // _TOKENS_EACH)
    # The conversation's own messages are hits too, and must not crowd out the rest.
    depth = min(wanted + min(spoken, _OWN_MESSAGES), _MOST_DEPTH)
    also = turn.shelves.ids if turn.shelves and threshold is None else frozenset()
    retrieval = retrieval_of(turn.view.engine, turn.views, SearchOptions.check())
    while True:
        ranking = await _ranking(turn, retrieval, depth, also)
        found = await _folded(turn, ranking)
        # Repeats may have taken the places of everything else.
        distinct = len({_shape(each.record) for each in found})
        if 4 * distinct >= wanted or len(ranking) < depth or depth == _MOST_DEPTH:
            break
        depth = min(depth * _DEEPER, _MOST_DEPTH)

    related = _related(turn, found, RELATED if threshold is None else threshold)
    if threshold is None:
        found = _reranked(turn, found)[: wanted + min(spoken, _OWN_MESSAGES)]
    else:
        below = [each for each in found if _place(each) not in related][:_NEAR_MISSES]
        for each in below:
            low = each.ranked.score < threshold
            reason = "under the threshold" if low else f"not among the best {MOST_RELATED}"
            turn.misses.append(Miss(*_place(each), reason))
            _note(turn, each)
        found = [each for each in found if _place(each) in related]
    turn.related = related
    return await _items(turn, retrieval, found)


async def _ranking(
    turn: Turn, retrieval: "Retrieval", depth: int, also: frozenset[str]
) -> dict[Place, "Ranked"]:
    """A follow-up is searched for twice, in case it has changed the subject after all."""
    best: dict[Place, Ranked] = {}
    for query in dict.fromkeys([turn.query, turn.full_query]):
        for place, ranked in (await retrieval.rank(turn.reading, query, depth, also)).items():
            if place not in best or best[place].total < ranked.total:
                best[place] = ranked
    return dict(sorted(best.items(), key=lambda pair: -pair[1].score))


async def _folded(turn: Turn, ranking: Mapping[Place, "Ranked"]) -> list[_Found]:
    """Each thing that was said, once: in its best place, as it was said last."""
    for space, quoter in turn.quoters.items():
        await quoter.load(id for of, id in ranking if of == space)
    found: dict[object, _Found] = {}
    for (space, id), ranked in ranking.items():
        record = turn.quoters[space].records.get(id)
        if record is None or is_recalled(record.text):
            continue
        words = id if record.kind == "decision" else _said(record)
        key = (space, record.kind, record.role, record.name, words)
        if known := found.get(key):
            last = max(known.record, record, key=lambda each: (each.at, each.position))
            found[key] = _Found(last, known.ranked, known.times + 1)
        elif words:
            found[key] = _Found(record, ranked)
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
        related.add(_place(each))
    return related


def _reranked(turn: Turn, found: Sequence[_Found]) -> list[_Found]:
    """What lasts is worth more than what passed, and the tenth of a kind less than the first."""
    shapes: Counter[str] = Counter()
    # How far below the best of all each conversation's best is. A note is one by itself.
    threads: dict[tuple[str, str], float] = {}
    weighed = []
    for each in found:
        record = each.record
        known = turn.quoters[record.space].annotations.get(record.id, _UNREAD)
        shape, thread = _shape(record), (record.space, record.conversation or record.id)
        share = _OF_ANOTHER if known.voice == "other" else 1
        values = {
            "lasting": max((s.weight for s in known.statements), default=0) * share,
            "change": any(s.shelf == CHANGE for s in known.statements),
            "alike": shapes[shape],
            "cost": math.log((min(len(record.text), _LONG) + _FRAMING) / _USUAL),
            "thread": threads.setdefault(thread, each.ranked.total - found[0].ranked.total),
        }
        shapes[shape] += 1
        more = {name: round(WEIGHTS[name] * value, 4) for name, value in values.items() if value}
        if more:
            total, signals = each.ranked.total + sum(more.values()), each.ranked.signals | more
            each = each._replace(ranked=each.ranked._replace(total=total, signals=signals))
        weighed.append(each)
    return sorted(weighed, key=lambda each: -each.ranked.total)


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
        (space, id), score = _place(each), each.ranked.score
        quoter, related = turn.quoters[space], _place(each) in turn.related
        _note(turn, each)
        if each.record.kind == "decision":
            items.append(replace(decision_item(turn, each.record), score=score, related=related))
        elif (needs := quoter.needs(id)) is None:
            turn.misses.append(Miss(space, id, "changed many times since"))
        else:
            focus = focuses[space].get(id)
            items.append(
                quoter.quote(
                    id, score=score, related=related, needs=needs, focus=focus, times=each.times
                )
            )
    return items


def _note(turn: Turn, found: _Found) -> None:
    turn.ranked[_place(found)] = found.ranked


def _place(found: _Found) -> Place:
    return found.record.space, found.record.id


def _said(record: Record) -> str:
    text = record.text[slice(*recallable(record))]
    return normal(text) if len(text) <= _LONG else text


def _shape(record: Record) -> str:
    """Equal for texts that differ only in their numbers, as a job's reports do."""
    return _NUMBER.sub("0", record.text) if len(record.text) <= _LONG else record.id
