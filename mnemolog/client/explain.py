"""Why a read gave what it gave: its record, its authors, and the same read then and now."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Literal

from pydantic_core import to_jsonable_python

from mnemolog.client.context_record import OPERATION as BUILD_CONTEXT
from mnemolog.client.context_record import reproduce
from mnemolog.client.engine import Engine
from mnemolog.client.search import AsyncSearch, AsyncSimilarDecisions
from mnemolog.client.space import AsyncSpace
from mnemolog.client.views import Past, Present, View
from mnemolog.context.recording import Reproduced
from mnemolog.errors import MnemologError, NotFound
from mnemolog.events.base import Entry
from mnemolog.events.queries import MemoryQuery, Returned
from mnemolog.events.saves import MessageAdded, RecordSaved

_SEARCHES = ("search", "long_term.retrieve_similar_decisions")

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
    """The read, run again. `result` is what a read other than a search or a context returned."""

    items: list[Item] = field(default_factory=list)
    result: Any = None
    degraded: bool = False
    error: str | None = None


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
    # Whether the past state gives the recorded answer again. Another model may not.
    reproduced: bool = False
    difference: list[Shift] = field(default_factory=list)
    # For `build_context`, the prompt as it was built.
    prompt: Reproduced | None = None
    # And the best of what it left out.
    near_misses: list[NearMiss] = field(default_factory=list)


async def explain(engine: Engine, query_id: str) -> Explanation:
    await engine.log.open()
    await engine.recorder.flush()
    query = await engine.parts.queries.get(query_id)
    if query is None:
        days = engine.config.query_retention / 86400
        raise NotFound(
            f"No query has the id {query_id!r}. Records are kept for {days:g} days, and "
            "`mnemolog log --queries` lists them."
        )
    query = await _within_the_log(engine, query)
    prompt = await prompt_of(engine, query)
    if query.erased:
        return Explanation(query, [], prompt=prompt)
    past = _past(engine, query)
    returned = await _items(query.returned, past)
    if prompt:
        then, reproduced = Rerun(returned, degraded=query.degraded), prompt.exact
    else:
        then = await _rerun_then(engine, query, past)
        reproduced = _ranks(then.items) == _ranks(returned) and bool(then.error) == bool(
            query.error
        )
    now, difference = await _today(engine, query, returned)
    misses = await _near_misses(query, past)
    return Explanation(query, returned, then, now, reproduced, difference, prompt, misses)


async def _near_misses(query: MemoryQuery, past: Mapping[str, Past]) -> list[NearMiss]:
    recorded = [dict(miss) for miss in query.details.get("near_misses", ())]
    reasons = [miss.pop("reason") for miss in recorded]
    items = await _items([Returned(**miss) for miss in recorded], past)
    return [NearMiss(**vars(i), reason=why) for i, why in zip(items, reasons, strict=True)]


async def prompt_of(engine: Engine, query: MemoryQuery) -> Reproduced | None:
    if query.operation != BUILD_CONTEXT or query.error:
        return None
    return await reproduce(engine, await _within_the_log(engine, query))


async def today(engine: Engine, query: MemoryQuery) -> tuple[Rerun, list[Shift]]:
    """An explanation's `now` and `difference`, which need no refold."""
    query = await _within_the_log(engine, query)
    return await _today(engine, query, await _items(query.returned, _past(engine, query)))


async def _within_the_log(engine: Engine, query: MemoryQuery) -> MemoryQuery:
    """A folder that a replay made ends before the positions that other spaces took."""
    log = engine.log
    positions = {s: min(p, await log.head(log.partition_of(s))) for s, p in query.positions.items()}
    return query.model_copy(update={"positions": positions})


def _past(engine: Engine, query: MemoryQuery) -> dict[str, Past]:
    moment = query.recorded_at
    if "as_of" in query.details:
        moment = datetime.fromisoformat(query.details["as_of"])
    return {s: Past(engine, s, query.positions.get(s, moment), moment) for s in _spaces(query)}


async def _rerun_then(engine: Engine, query: MemoryQuery, past: Mapping[str, Past]) -> Rerun:
    """A search needs no refold while nothing has been written since. Other states may expire."""

    async def is_unchanged() -> bool:
        for space in past:
            if await engine.history.events(space, after=query.positions.get(space, 0), limit=1):
                return False
        return True

    if query.operation in _SEARCHES and await is_unchanged():
        views = {space: Present(engine, space, view.now()) for space, view in past.items()}
        then = await _rerun(engine, query, views)
        if not then.error and await is_unchanged():
            return then
    return await _rerun(engine, query, past)


async def _today(
    engine: Engine, query: MemoryQuery, returned: Sequence[Item]
) -> tuple[Rerun, list[Shift]]:
    views = {space: Present(engine, space, engine.clock()) for space in _spaces(query)}
    now = await _rerun(engine, query, views)
    return now, [] if now.error else _difference(returned, now.items)


class _Searches(AsyncSearch, AsyncSimilarDecisions):
    def __init__(self, engine: Engine, views: Sequence[View]) -> None:
        self._engine = engine
        self._over = views

    async def _views(self) -> Sequence[View]:
        return self._over


def _spaces(query: MemoryQuery) -> list[str]:
    return list(dict.fromkeys([query.space, *query.positions]))


async def _rerun(engine: Engine, query: MemoryQuery, views: Mapping[str, View]) -> Rerun:
    path = query.operation.split(".")
    if query.operation in _SEARCHES:
        read: Any = getattr(_Searches(engine, list(views.values())), path[-1])
    else:
        read = AsyncSpace(views[query.space])
        for name in path:
            read = getattr(read, name, None)
    try:
        inspect.signature(read).bind(**query.asked)
    except TypeError:
        return Rerun(error=f"This release cannot run {query.operation} again from its record.")
    try:
        with engine.recorder.diverted() as records:
            result = await read(**query.asked)
    except MnemologError as error:
        return Rerun(error=str(error))
    plain = query.operation not in (*_SEARCHES, BUILD_CONTEXT)
    return Rerun(
        await _items(records[-1].returned, views),
        to_jsonable_python(result, fallback=str) if plain else None,
        records[-1].degraded,
    )


async def _items(returned: Sequence[Returned], views: Mapping[str, View]) -> list[Item]:
    writes: dict[str, dict[str, Entry]] = {}
    for space in {item.space for item in returned} & views.keys():
        ids = {item.id for item in returned if item.space == space}
        writes[space] = (await views[space].standing(facts=False)).writers(ids)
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


def _ranks(items: Sequence[Item]) -> dict[Place, int]:
    return {(item.space, item.id): item.rank for item in items}


def _difference(recorded: Sequence[Item], today: Sequence[Item]) -> list[Shift]:
    before = {(item.space, item.id): item for item in recorded}
    after = {(item.space, item.id): item for item in today}
    shifts = []
    for place, item in (before | after).items():
        old, new = before.get(place), after.get(place)
        change: Literal["gone", "new", "rewritten", "moved"]
        if old is None or new is None:
            change = "new" if old is None else "gone"
        elif old.position != new.position:
            change = "rewritten"
        elif old.rank != new.rank:
            change = "moved"
        else:
            continue
        ranks = (old.rank if old else None, new.rank if new else None)
        shifts.append(Shift(*place, change, *ranks, item.text))
    return shifts
