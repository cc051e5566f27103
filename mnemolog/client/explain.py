"""Why a read gave what it gave: its record, its authors, and the same read then and now."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Literal

from pydantic_core import to_jsonable_python

from mnemolog.client.rerun import SEARCHES, NotRun, doubt_about, run_again
from mnemolog.context.recording import Reproduced
from mnemolog.context.result import Context
from mnemolog.errors import MnemologError, NotFound
from mnemolog.events.base import Entry
from mnemolog.events.queries import MemoryQuery, Returned
from mnemolog.events.saves import MessageAdded, RecordSaved
from mnemolog.reads.context.record import OPERATION as BUILD_CONTEXT
from mnemolog.reads.context.record import in_full, reproduce
from mnemolog.reads.views import Past, Present, View, views_behind
from mnemolog.runtime.engine import Engine
from mnemolog.runtime.parts import Parts

_COMPOSED = ("preferences", "task", "knowledge")

Place = tuple[str, str]


@dataclass(frozen=True)
class Item:
    """One item of an answer, with the write that gave it the content it had at that read."""

    rank: int
    space: str
    id: str
    score: float | None
    # What each signal added to the sum from which the score comes, the largest first.
    signals: dict[str, float]
    text: str | None = None
    source: str | None = None
    speaker: str | None = None
    conversation: str | None = None
    position: int | None = None
    recorded_at: datetime | None = None


@dataclass(frozen=True)
class NearMiss(Item):
    """A memory that a context nearly held. `rank` is its place among the near misses."""

    reason: str = ""


@dataclass(frozen=True)
class Rerun:
    """The read, run again. `result` is a context's messages, or what another read returned.

    A search has only `items`. If `ran` is false the read was not run, and `error` says why.
    """

    items: list[Item] = field(default_factory=list)
    result: Any = None
    degraded: bool = False
    error: str | None = None
    ran: bool = True


@dataclass(frozen=True)
class Shift:
    """How today's answer differs from the recorded one, for one item."""

    space: str
    id: str
    change: Literal["gone", "new", "rewritten", "moved"]
    rank_then: int | None
    rank_now: int | None
    text: str | None


@dataclass(frozen=True)
class Explanation:
    """`then` and `now` are None if an erasure has emptied the query's record."""

    query: MemoryQuery
    returned: list[Item]
    then: Rerun | None = None
    now: Rerun | None = None
    # Whether the read was run on the past state, and gave the recorded answer again.
    reproduced: bool = False
    difference: list[Shift] = field(default_factory=list)
    # For `build_context`, the prompt as it was built.
    prompt: Reproduced | None = None
    # And the best of what it left out.
    near_misses: list[NearMiss] = field(default_factory=list)


async def explain(engine: Engine, query_id: str) -> Explanation:
    await engine.parts.log.open()
    await engine.parts.recorder.flush()
    query = await engine.parts.backend.queries.get(query_id)
    if query is None:
        days = engine.parts.config.query_retention / 86400
        raise NotFound(
            f"No query has the id {query_id!r}. Records are kept for {days:g} days, and "
            "`mnemolog log --queries` lists them."
        )
    query = await recorded(engine.parts, query)
    prompt = await prompt_of(engine.parts, query)
    if query.erased:
        return Explanation(query, [], prompt=prompt)
    past = _past(engine.parts, query, query.positions)
    returned = await _items(query.returned, past)
    then, reproduced = await _then(engine, query, prompt, past)
    now, shifts = (then, []) if not then.ran else await _today(engine, query, returned)
    misses = await _near_misses(query, past)
    return Explanation(query, returned, then, now, reproduced, shifts, prompt, misses)


async def _near_misses(query: MemoryQuery, past: Mapping[str, Past]) -> list[NearMiss]:
    recorded = [dict(miss) for miss in query.details.get("near_misses", ())]
    reasons = [miss.pop("reason") for miss in recorded]
    items = await _items([Returned(**miss) for miss in recorded], past)
    return [NearMiss(**vars(i), reason=why) for i, why in zip(items, reasons, strict=True)]


async def prompt_of(parts: Parts, query: MemoryQuery) -> Reproduced | None:
    if query.operation != BUILD_CONTEXT or query.error:
        return None
    return await reproduce(parts, await recorded(parts, query))


async def today(engine: Engine, query: MemoryQuery) -> tuple[Rerun, list[Shift]]:
    """An explanation's `now` and `difference`, which seldom need a refold."""
    query = await recorded(engine.parts, query)
    past = _past(engine.parts, query, query.positions)
    if doubt_about(query):
        then, _ = await _then(engine, query, await prompt_of(engine.parts, query), past)
        if not then.ran:
            return then, []
    return await _today(engine, query, await _items(query.returned, past))


async def recorded(parts: Parts, query: MemoryQuery) -> MemoryQuery:
    """The record in full. A folder that a replay made ends before positions that it may name."""
    log = parts.log

    async def within(positions: Mapping[str, int]) -> dict[str, int]:
        return {s: min(p, await log.head(log.partition_of(s))) for s, p in positions.items()}

    details = query.details
    if "reached" in details:
        details = details | {"reached": await within(details["reached"])}
    update = {"positions": await within(query.positions), "details": details}
    return await in_full(parts, query.model_copy(update=update))


def _past(parts: Parts, query: MemoryQuery, positions: Mapping[str, int]) -> dict[str, Past]:
    return views_behind(parts, query, positions, Past)


async def _then(
    engine: Engine, query: MemoryQuery, prompt: Reproduced | None, past: Mapping[str, Past]
) -> tuple[Rerun, bool]:
    """The read on the state that it saw, and whether that gives what was recorded."""
    reached = query.details.get("reached", query.positions)

    async def is_unchanged() -> bool:
        for space in past:
            if await engine.parts.history.events(space, after=reached.get(space, 0), limit=1):
                return False
        return not query.details.get("out_of_order")

    def is_alike(then: Rerun) -> bool:
        if prompt and prompt.exact:
            return bool(then.result == to_jsonable_python(prompt.messages, fallback=str))
        places = [(item.space, item.id) for item in then.items]
        is_the_same = places == [(item.space, item.id) for item in query.returned]
        return then.ran and is_the_same and bool(then.error) == bool(query.error)

    then = None
    # A search needs no refold while nothing has been written since. Other states may expire.
    if query.operation in (*SEARCHES, BUILD_CONTEXT) and await is_unchanged():
        views = {space: Present(engine.parts, space, view.now()) for space, view in past.items()}
        then, _ = await rerun(engine, query, views)
        if not (await is_unchanged() and (is_alike(then) or not (prompt or then.error))):
            then = None
    # Its stores may have been at either end of what was written while it ran.
    if then is None and reached != query.positions:
        then, _ = await rerun(engine, query, _past(engine.parts, query, reached))
        then = then if is_alike(then) else None
    if then is None:
        then, _ = await rerun(engine, query, past)
    if then.ran and not is_alike(then) and (doubt := doubt_about(query)):
        return Rerun(error=str(NotRun(doubt)), ran=False), False
    return then, is_alike(then) and (prompt is None or prompt.exact)


async def _today(
    engine: Engine, query: MemoryQuery, returned: Sequence[Item]
) -> tuple[Rerun, list[Shift]]:
    views = {space: Present(engine.parts, space, engine.parts.clock()) for space in _spaces(query)}
    now, record = await rerun(engine, query, views)
    if record is None:
        return now, []
    before, after = _checksums(query), _checksums(record)
    reworded = {place for place in before.keys() & after.keys() if before[place] != after[place]}
    return now, difference(returned, now.items, reworded)


def _spaces(query: MemoryQuery) -> list[str]:
    return list(dict.fromkeys([query.space, *query.positions]))


async def rerun(
    engine: Engine, query: MemoryQuery, views: Mapping[str, Past]
) -> tuple[Rerun, MemoryQuery | None]:
    try:
        result, record = await run_again(engine, query, views)
        record = await in_full(engine.parts, record)
    except NotRun as reason:
        return Rerun(error=str(reason), ran=False), None
    except MnemologError as error:
        return Rerun(error=str(error)), None
    if isinstance(result, Context):
        result = result.messages
    result = None if query.operation in SEARCHES else to_jsonable_python(result, fallback=str)
    return Rerun(await _items(record.returned, views), result, record.degraded), record


def _checksums(query: MemoryQuery) -> dict[Place, str]:
    """Those of a context's items that many writes make together, such as preferences."""
    sources = query.details.get("prompt", {}).get("sources", ())
    return {(space, id): check for part, space, id, check, *_ in sources if part in _COMPOSED}


async def _items(returned: Sequence[Returned], views: Mapping[str, View]) -> list[Item]:
    writes: dict[str, dict[str, Entry]] = {}
    for space in {item.space for item in returned} & views.keys():
        ids = {item.id for item in returned if item.space == space}
        writes[space] = await views[space].writers(ids)
    items = []
    for rank, found in enumerate(returned, 1):
        signals = dict(sorted(found.signals.items(), key=lambda signal: -abs(signal[1])))
        item = Item(rank, found.space, found.id, found.score, signals)
        write = writes.get(found.space, {}).get(found.id)
        items.append(_with_author(item, write) if write else item)
    return items


def _with_author(item: Item, write: Entry) -> Item:
    position, event = write
    message = event.message if isinstance(event, MessageAdded) else {}
    return replace(
        item,
        text=event.words if isinstance(event, RecordSaved) else None,
        source=getattr(event, "source", None),
        speaker=message.get("name") or message.get("role"),
        conversation=getattr(event, "conversation", None),
        position=position,
        recorded_at=event.recorded_at,
    )


def difference(
    recorded: Sequence[Item], today: Sequence[Item], reworded: set[Place]
) -> list[Shift]:
    before = {(item.space, item.id): item for item in recorded}
    after = {(item.space, item.id): item for item in today}
    shifts = []
    for place, item in (before | after).items():
        old, new = before.get(place), after.get(place)
        change: Literal["gone", "new", "rewritten", "moved"]
        if old is None or new is None:
            change = "new" if old is None else "gone"
        elif old.position != new.position or place in reworded:
            change = "rewritten"
        elif old.rank != new.rank:
            change = "moved"
        else:
            continue
        ranks = (old.rank if old else None, new.rank if new else None)
        shifts.append(Shift(*place, change, *ranks, item.text))
    return shifts
