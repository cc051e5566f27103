"""The query record of a built context, and reproducing the prompt from it."""

import asyncio
import collections
import contextlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from mnemolog.client.context_derived import SOURCES
from mnemolog.client.context_sources import Turn, decision_item
from mnemolog.client.engine import Engine
from mnemolog.client.reading import Reading
from mnemolog.client.views import Past, Present, View
from mnemolog.context import recording
from mnemolog.context.assembly import Conversation
from mnemolog.context.memory_block import IN_THE_CONTEXT
from mnemolog.context.profile_block import PROFILE
from mnemolog.context.recalled import Recalled, quoted
from mnemolog.context.recording import Key, Reproduced
from mnemolog.context.result import SPOKEN, Context
from mnemolog.errors import MnemologError, NotFound
from mnemolog.events.queries import MemoryQuery, Returned
from mnemolog.projections import message as stored
from mnemolog.projections.base import load
from mnemolog.projections.long_term.fold import Record
from mnemolog.workers.strands import conversation_name

OPERATION = "build_context"
ALL_MESSAGES = 1_000_000

# How many writes may land during a build before its reproduction stops looking among them.
_RACING_WRITES = 8
# How long a reproduction waits for the live tiers, before it makes do with the log.
_LIVE_SECONDS = 5.0
# How many of the items that did not fit a query record names. It counts them all.
_NAMED_DROPS, _NEAR_MISSES = 30, 10
_OF_RECORDS = ("memories", "decisions", PROFILE)


def _texts(
    turn: Turn,
    asked: Mapping[str, Any],
    history: Sequence[stored.Message],
    recalled: Sequence[Recalled],
) -> dict[Key, str]:
    """Everything that a prompt may be made of."""
    space = turn.view.space
    texts = {Key("conversation", space, m.id): recording.of_message(m) for m in history}
    for section, role in (("system", "system"), ("message", "user")):
        if asked.get(section):
            given = {"role": role, "content": asked[section]}
            texts[Key(section, space, "")] = recording.of_message(given)
    return texts | {Key.of(item): recording.of_item(item) for item in recalled}


def record(
    turn: Turn,
    built: Context,
    asked: Mapping[str, Any],
    history: Sequence[stored.Message],
    shown: Sequence[Recalled],
) -> None:
    """Fill in the query record. It names what the prompt was made of, and holds none of it."""
    reading = turn.reading
    prompt = recording.record(built, turn.view.space, _texts(turn, asked, history, shown), shown)
    spoken = [(space, id) for section, space, id, *_ in prompt["sources"] if section in SPOKEN]
    recalled = [(item.space, item.id) for item in shown if item.section != PROFILE]
    # In the order of the prompt, but that the memories are best first, as a search's are.
    ranks = {place: rank for rank, place in enumerate(turn.ranked)}
    recalled.sort(key=lambda place: ranks.get(place, len(ranks)))
    profiled = [(item.space, item.id) for item in shown if item.section == PROFILE]
    places = dict.fromkeys([*spoken, *recalled, *profiled])
    reading.returned = [_returned(turn, space, id) for space, id in places if id]
    dropped = [e for e in built.dropped if e.ref and e.section in SPOKEN][-_NAMED_DROPS:]
    dropped += [e for e in built.dropped if e.section not in SPOKEN][:_NEAR_MISSES]
    reading.details |= {
        "tokens": built.tokens,
        "sections": built.sections,
        "report": [
            (e.section, e.ref, e.action, e.reason, e.tokens)
            for e in built.report
            if e.index is not None
        ],
        "dropped": collections.Counter(entry.reason for entry in built.dropped),
        "left_out": [(e.section, e.ref, e.reason) for e in dropped],
        "near_misses": [
            _returned(turn, *place).model_dump(exclude_defaults=True) | {"reason": reason}
            for place, reason in _misses(turn, built, places)[:_NEAR_MISSES]
        ],
        "now": turn.view.now(),
        "prompt": prompt,
    }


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


async def reproduce(engine: Engine, query: MemoryQuery) -> Reproduced:
    """The prompt that a `build_context` query built, exactly, less what has been erased since."""
    if query.erased:
        return Reproduced([], erased=await _erasures(engine, query))
    if "prompt" not in query.details:
        raise NotFound(f"The query {query.id} built no context.")
    prompt, now = query.details["prompt"], datetime.fromisoformat(query.details["now"])
    points = {query.space: 0} | query.positions
    # The stores may have applied a racing write by the time they were read.
    later = [
        {space: entry.position}
        for space, position in points.items()
        for entry in await engine.history.events(space, after=position, limit=_RACING_WRITES)
    ]
    about = [conversation_name(query.asked["conversation"]), *(row[2] for row in prompt["sources"])]
    texts: dict[Key, str] = {}
    # Each source has a checksum, so what is still the same is taken from the live tiers.
    with contextlib.suppress(TimeoutError, MnemologError):
        async with asyncio.timeout(_LIVE_SECONDS):
            present = [Present(engine, space, now) for space in points]
            texts = await _sources(query, present, recording.missing(prompt, texts))
    for moved in ({}, *later):
        if not (wanted := recording.missing(prompt, texts)):
            break
        views = [Past(engine, s, at, now, about=about) for s, at in (points | moved).items()]
        texts |= await _sources(query, views, wanted)
    return replace(recording.restore(prompt, texts), tools=query.asked.get("tools", []))


async def _sources(
    query: MemoryQuery, views: Sequence[View], wanted: Sequence[Key]
) -> dict[Key, str]:
    """Those of a past prompt's sources that some views have, in whichever version."""
    reading = Reading(views[0].engine, views, OPERATION, {})
    reading.details = query.details.copy()
    turn = Turn(reading, views, query.asked["conversation"], query.asked.get("task"))
    history = await turn.messages(ALL_MESSAGES)
    spoken = Conversation.of([(m.id, m) for m in history], message=query.asked.get("message"))
    turn.query = spoken.last_request
    recalled = []
    for source in SOURCES:
        if keys := [key for key in wanted if key.section == source.section]:
            recalled += await source.again(turn, keys)
    found = _texts(turn, query.asked, history, recalled)
    for view in views:
        keys = [key for key in wanted if key.space == view.space and key.section in _OF_RECORDS]
        if keys:
            store, scope, *_ = await reading.open(view, "long_term")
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


async def _erasures(engine: Engine, query: MemoryQuery) -> list[str]:
    """What can still be said of a query whose own record was emptied."""
    since = [
        f"at position {position} in the space {quoted(space)}"
        for space in sorted(query.spaces)
        for position, _ in await engine.history.erasures(space)
        if position > query.positions.get(space, 0)
    ]
    where = f" (by an erasure {', or '.join(since)})" if since else ""
    return [f"Something that this prompt held has been erased{where}, and its record with it."]
