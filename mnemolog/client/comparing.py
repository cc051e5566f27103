"""Trying other settings on the reads that were recorded, each at its own point in the past."""

from collections import Counter
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from mnemolog.client.explain import Item, Rerun, Shift, difference, recorded, rerun
from mnemolog.client.rerun import SEARCHES, NotRun
from mnemolog.config.settings import MemoryConfig
from mnemolog.errors import ModelUnavailable, NotFound
from mnemolog.events.queries import MemoryQuery
from mnemolog.reads.context.record import OPERATION as BUILD_CONTEXT
from mnemolog.reads.trial import Trial
from mnemolog.runtime.engine import Engine
from mnemolog.workers.rebuild import Progress

# The reads that an embedder, a reranker or a budget can change.
_AFFECTED = (*SEARCHES, BUILD_CONTEXT, "profile")


@dataclass(frozen=True)
class ChangedRead:
    """One read, with its answer under the present settings and under the others."""

    query_id: str
    space: str
    operation: str
    asked: dict[str, Any]
    recorded_at: datetime
    # From 0 to 1, where the two answers share nothing. The first places count most.
    distance: float
    before: list[Item]
    after: list[Item]
    difference: list[Shift]
    # Why it fails under the other settings, if it does.
    error: str | None = None


@dataclass(frozen=True)
class Comparison:
    # How many reads were run again.
    compared: int
    # Those whose answer changes, worst first.
    changed: list[ChangedRead]
    # How many could not be run again, by the reason.
    skipped: dict[str, int] = field(default_factory=dict)


async def compare(
    engine: Engine,
    other: MemoryConfig,
    space: str | None,
    since: datetime | None,
    budget: int | None,
    limit: int | None,
    progress: Progress | None,
) -> Comparison:
    parts = engine.parts
    await parts.log.open()
    if space is not None and not await parts.history.last_position(space):
        raise NotFound(f"There is no space called {space!r}.")
    await parts.recorder.flush()
    ids = [
        (query.space, query.id)
        async for _, query in parts.backend.queries.scan(None if space is None else [space])
        if query.operation in _AFFECTED and (since is None or query.recorded_at >= since)
    ][-limit if limit else 0 :]
    changed, skipped = [], Counter[str]()
    present, tried = Trial(parts, parts.config), Trial(parts, other)
    try:
        # A space at a time, as each side keeps one past in memory and moves it along.
        for done, (_, id) in enumerate(sorted(ids, key=lambda pair: pair[0]), 1):
            try:
                # Read anew, as an erasure may have emptied it meanwhile.
                query = await parts.backend.queries.get(id)
                if found := await _compared(engine, query, present, tried, budget):
                    changed.append(found)
            except NotRun as reason:
                skipped[str(reason)] += 1
            if progress:
                progress("compare", done, len(ids))
    finally:
        await tried.close()
    kept = [
        each
        for each in sorted(changed, key=lambda each: -each.distance)
        if (query := await parts.backend.queries.get(each.query_id)) and not query.erased
    ]
    return Comparison(len(ids) - skipped.total(), kept, dict(skipped))


async def _compared(
    engine: Engine, query: MemoryQuery | None, present: Trial, tried: Trial, budget: int | None
) -> ChangedRead | None:
    if query is None or query.erased:
        raise NotRun("its record has expired, or was emptied by an erasure.")
    if query.error:
        raise NotRun("it failed when it was made.")
    query = await recorded(engine.parts, query)
    other = query
    if budget is not None and query.operation == BUILD_CONTEXT:
        other = query.model_copy(update={"asked": query.asked | {"budget": budget}})
    before, after = await _run(engine, query, present), await _run(engine, other, tried)
    if before.error:
        raise NotRun("it fails under the present settings too.")
    shifts = difference(before.items, after.items, set())
    if not (shifts or after.error or before.result != after.result):
        return None
    return ChangedRead(
        query_id=query.id,
        space=query.space,
        operation=query.operation,
        asked=query.asked,
        recorded_at=query.recorded_at,
        distance=1.0 if after.error else _distance(before.items, after.items),
        before=before.items,
        after=after.items,
        difference=shifts,
        error=after.error,
    )


async def _run(engine: Engine, query: MemoryQuery, trial: Trial) -> Rerun:
    stand_in = copy(engine)
    stand_in.parts = trial.parts
    found, _ = await rerun(stand_in, query, trial.views(query))
    if not found.ran:
        raise NotRun((found.error or "").partition(": ")[2])
    if found.degraded:
        raise ModelUnavailable(
            f"A model of the {'present' if trial.is_present else 'other'} settings is unavailable, "
            "so the comparison would mislead. A warning has said why. Nothing was changed."
        )
    return found


def _distance(before: Sequence[Item], after: Sequence[Item]) -> float:
    """One less the overlap of the two rankings, where the item at rank n weighs 1/n."""
    old, new = _weights(before), _weights(after)
    places = old.keys() | new.keys()
    shared = sum(min(old.get(place, 0), new.get(place, 0)) for place in places)
    either = sum(max(old.get(place, 0), new.get(place, 0)) for place in places)
    return round(1 - shared / either, 4) if either else 0.0


def _weights(items: Sequence[Item]) -> Mapping[tuple[str, str], float]:
    """A context lists its conversation first, which is not ranked."""
    ranked = sorted(items, key=lambda item: item.score is None)
    return {(item.space, item.id): 1 / rank for rank, item in enumerate(ranked, 1)}
