"""The query record of a built context, and reproducing the prompt from it."""

import asyncio
import collections
import contextlib
from collections.abc import AsyncGenerator, Awaitable, Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, TypeVar

from mnemolog.context import recording, runs
from mnemolog.context.assembly import Conversation
from mnemolog.context.memory_block import IN_THE_CONTEXT
from mnemolog.context.profile_block import PROFILE
from mnemolog.context.recalled import Quote, Recalled, quoted
from mnemolog.context.recording import Key, Reproduced
from mnemolog.context.result import SPOKEN, Context, Entry
from mnemolog.context.runs import Said
from mnemolog.errors import MnemologError, NotFound
from mnemolog.events.names import conversation_name
from mnemolog.events.queries import MemoryQuery, Returned
from mnemolog.projections import message as stored
from mnemolog.projections.base import load
from mnemolog.projections.long_term.record import Record
from mnemolog.reads.context.derived import SOURCES
from mnemolog.reads.context.sources import Turn, decision_item
from mnemolog.reads.reading import Reading
from mnemolog.reads.views import Past, Present, View
from mnemolog.runtime.parts import Parts

T = TypeVar("T")

OPERATION = "build_context"
ALL_MESSAGES = 1_000_000

# How many writes may land during a build before its reproduction stops looking among them.
_RACING_WRITES = 8
# How long a reproduction waits for the live tiers, before it falls back to the log.
_LIVE_SECONDS = 5.0
# How many of the items that did not fit a query record names. It counts them all.
_NAMED_DROPS, _NEAR_MISSES = 30, 10
_EXPIRING = ("task", "preferences")
_OF_RECORDS = ("memories", "decisions", PROFILE)


def _texts(
    turn: Turn,
    asked: Mapping[str, Any],
    transcript: Sequence[Said],
    recalled: Sequence[Recalled],
) -> dict[Key, str]:
    """Everything that a prompt may be made of."""
    space = turn.view.space
    texts = {Key("conversation", space, said.id): said.text for said in transcript}
    for section, role in (("system", "system"), ("message", "user")):
        if asked.get(section):
            given = {"role": role, "content": asked[section]}
            texts[Key(section, space, "")] = recording.of_message(given)
    return texts | {Key.of(item): recording.of_item(item) for item in recalled}


def _transcript(turn: Turn, history: Sequence[stored.Message]) -> list[Said]:
    return [
        Said(turn.positions.get(m.id, place), m.id, m.role, recording.of_message(m))
        for place, m in enumerate(history)
    ]


def record(
    turn: Turn,
    built: Context,
    asked: Mapping[str, Any],
    history: Sequence[stored.Message],
    offered: Sequence[Recalled],
    shown: Sequence[Recalled],
) -> None:
    """Fill in the query record. It names what the prompt was made of, and holds none of it."""
    reading, transcript = turn.reading, _transcript(turn, history)
    # A quotation says which part of its record it is. Any other excerpt is a patch over the whole.
    whole = [item for item in offered if not isinstance(item, Quote)]
    texts = _texts(turn, asked, transcript, [*shown, *whole])
    prompt = recording.record(built, turn.view.space, texts, shown)
    spoken = runs.used_by(prompt)
    recalled = [(item.space, item.id) for item in shown if item.section != PROFILE]
    # In prompt order, except that memories are best first, as in a search.
    ranks = {place: rank for rank, place in enumerate(turn.ranked)}
    recalled.sort(key=lambda place: ranks.get(place, len(ranks)))
    profiled = [(item.space, item.id) for item in shown if item.section == PROFILE]
    places = dict.fromkeys([*recalled, *profiled])
    reading.returned = [_returned(turn, space, id) for space, id in places if id]
    misses = _misses(turn, built, {*places, *((turn.view.space, id) for id in spoken)})

    marks = {said.id: said.mark for said in transcript}

    def name(entry: Entry) -> str | int | None:
        return marks.get(entry.ref or "", entry.ref) if entry.section in SPOKEN else entry.ref

    placed = [entry for entry in built.report if entry.index is not None]
    notable = [e for e in placed if e.section not in SPOKEN or e.action != "kept"]
    dropped = [e for e in built.dropped if e.ref and e.section in SPOKEN][-_NAMED_DROPS:]
    dropped += [e for e in built.dropped if e.section not in SPOKEN][:_NEAR_MISSES]
    stretches = runs.runs_of(transcript, spoken)
    used = runs.within(transcript, stretches)
    reading.details |= {
        "tokens": built.tokens,
        "sections": built.sections,
        "kept": sum(entry.action == "kept" for entry in placed),
        "report": [(e.section, name(e), e.action, e.reason, e.tokens) for e in notable],
        "dropped": collections.Counter(entry.reason for entry in built.dropped),
        "left_out": [(e.section, name(e), e.reason) for e in dropped],
        "near_misses": [
            _returned(turn, *place).model_dump(exclude_defaults=True) | {"reason": reason}
            for place, reason in misses[:_NEAR_MISSES]
        ],
        "now": turn.view.now(),
        "prompt": runs.folded(prompt, used),
        "transcript": {
            "by": "position" if turn.has("long_term") else "place",
            "runs": stretches,
            "check": runs.checksum(used),
        },
    }


async def in_full(parts: Parts, query: MemoryQuery) -> MemoryQuery:
    """A context's record with its messages named one by one, as format 1 stored it."""
    if "transcript" not in query.details:
        return query
    details = query.details.copy()
    named = details.pop("transcript")
    transcript: list[Said] = []
    used: list[Said] | None = None
    if named["runs"] or any(isinstance(row[1], int) for row in details["left_out"]):
        async with contextlib.aclosing(_states(parts, query, [])) as states:
            async for views in states:
                turn = _turn(query, views)
                transcript = await _unless_behind(views, _read_transcript(turn)) or []
                if runs.checksum(found := runs.within(transcript, named["runs"])) == named["check"]:
                    used = found
                    break
    ids = {said.mark: said.id for said in transcript}
    for rows in ("report", "left_out"):
        details[rows] = [
            [section, ids.get(ref) if isinstance(ref, int) else ref, *rest]
            for section, ref, *rest in details[rows]
        ]
    listed = {row[1] for row in details["report"]}
    details["report"] += [
        ["conversation", said.id, "kept", "", None] for said in used or () if said.id not in listed
    ]
    details["prompt"] = runs.unfolded(details["prompt"], query.space, used)
    returned = {(query.space, s.id): Returned(space=query.space, id=s.id) for s in used or ()}
    returned |= {(item.space, item.id): item for item in query.returned}
    return query.model_copy(update={"details": details, "returned": list(returned.values())})


async def _read_transcript(turn: Turn) -> list[Said]:
    return _transcript(turn, await turn.messages(ALL_MESSAGES))


def _misses(
    turn: Turn, built: Context, shown: Collection[tuple[str, str]]
) -> list[tuple[tuple[str, str], str]]:
    """The records that were left out, with the reasons: pins and instructions, then the best."""
    dropped = [e for e in built.dropped if e.section in _OF_RECORDS and e.reason != IN_THE_CONTEXT]
    reasons = {e.ref: e.reason for e in dropped} | {miss.id: miss.reason for miss in turn.misses}
    binding = [(turn.view.space, e.ref or "") for e in dropped if e.section == PROFILE]
    places = dict.fromkeys([*binding, *turn.ranked])
    return [(p, reasons[p[1]]) for p in places if p not in shown and p[1] in reasons]


def _returned(turn: Turn, space: str, id: str) -> Returned:
    if (space, id) not in turn.ranked:
        return Returned(space=space, id=id)
    ranked, gains = turn.ranked[space, id]
    signals = ranked.signals | {name: round(gain, 4) for name, gain in gains.items()}
    return Returned(space=space, id=id, score=ranked.score, signals=signals)


async def reproduce(parts: Parts, query: MemoryQuery) -> Reproduced:
    """The prompt that a `build_context` query built, exactly, less what has been erased since."""
    if query.erased:
        return Reproduced([], erased=await _erasures(parts, query))
    if "prompt" not in query.details:
        raise NotFound(f"The query {query.id} built no context.")
    query = await in_full(parts, query)
    prompt = query.details["prompt"]
    texts: dict[Key, str] = {}
    ids = [row[2] for row in prompt["sources"]]
    async with contextlib.aclosing(_states(parts, query, ids)) as states:
        async for views in states:
            wanted = recording.missing(prompt, texts)
            texts |= await _unless_behind(views, _sources(query, views, wanted)) or {}
            if not recording.missing(prompt, texts):
                break
    return replace(recording.restore(prompt, texts), tools=query.asked.get("tools", []))


async def _states(
    parts: Parts, query: MemoryQuery, ids: Sequence[str]
) -> AsyncGenerator[Sequence[View], None]:
    """Where to look for a past prompt's sources, cheapest first. Each source has a checksum."""
    now, points = datetime.fromisoformat(query.details["now"]), {query.space: 0} | query.positions
    about = [conversation_name(query.asked["conversation"]), *ids]

    def past(positions: Mapping[str, int]) -> list[View]:
        return [Past.behind(parts, query, s, at, now, about=about) for s, at in positions.items()]

    yield [Present(parts, space, now) for space in points]
    yield past(points)
    if reached := query.details.get("reached"):
        yield past(points | reached)
    # The stores may have applied a racing write by the time they were read.
    for space, position in points.items():
        for entry in await parts.history.events(space, after=position, limit=_RACING_WRITES):
            yield past(points | {space: entry.position})


async def _unless_behind(views: Sequence[View], read: Awaitable[T]) -> T | None:
    """The live tiers are only a short cut, so a reproduction does not wait long for them."""
    if not isinstance(views[0], Present):
        return await read
    with contextlib.suppress(TimeoutError, MnemologError):
        async with asyncio.timeout(_LIVE_SECONDS):
            return await read
    return None


def _turn(query: MemoryQuery, views: Sequence[View]) -> Turn:
    reading = Reading(views[0].parts, views, OPERATION, {})
    reading.details = query.details.copy()
    return Turn(reading, views, query.asked["conversation"], query.asked.get("task"))


async def _sources(
    query: MemoryQuery, views: Sequence[View], wanted: Sequence[Key]
) -> dict[Key, str]:
    """Those of a past prompt's sources that some views have, in whichever version."""
    turn = _turn(query, views)
    # These expire, so the present often lacks them alone. Their past needs no other tier's.
    is_enough = all(key.section in _EXPIRING for key in wanted)
    history = [] if is_enough else await turn.messages(ALL_MESSAGES)
    spoken = Conversation.of([(m.id, m) for m in history], message=query.asked.get("message"))
    turn.query = spoken.last_request
    recalled = []
    for source in SOURCES:
        if keys := [key for key in wanted if key.section == source.section]:
            recalled += await source.again(turn, keys)
    found = _texts(turn, query.asked, _transcript(turn, history), recalled)
    for view in views:
        keys = [key for key in wanted if key.space == view.space and key.section in _OF_RECORDS]
        if keys:
            store, scope, *_ = await turn.reading.open(view, "long_term")
            records = await load(store, scope, Record, {key.id for key in keys})
            found |= {key: _source(turn, key, records[key.id]) for key in keys if key.id in records}
    return {key: found[key] for key in wanted if key in found}


def _source(turn: Turn, key: Key, record: Record) -> str:
    if key.span:
        return recording.of_quotation(record.text[slice(*key.span)])
    if record.kind == "decision":
        return recording.of_item(decision_item(turn, record))
    # Without a span it was recorded in format 1, whose source was the whole line.
    who = quoted(record.name) if record.name else record.role
    label = turn.label(f"{who} said" if record.kind == "message" else record.kind, record.space)
    return recording.of_item(
        Recalled(key.section, "", key.space, key.id, label, record.text, record.at)
    )


async def _erasures(parts: Parts, query: MemoryQuery) -> list[str]:
    """What can still be said of a query whose own record was emptied."""
    since = [
        f"at position {position} in the space {quoted(space)}"
        for space in sorted(query.spaces)
        for position, _ in await parts.history.erasures(space)
        if position > query.positions.get(space, 0)
    ]
    where = f" (by an erasure {', or '.join(since)})" if since else ""
    return [f"Something that this prompt held has been erased{where}, and its record with it."]
