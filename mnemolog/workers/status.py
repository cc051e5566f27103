"""How far a projection has got, and what stands in its way."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from mnemolog.errors import CorruptData, FormatTooNew, MnemologError
from mnemolog.events.log import Log
from mnemolog.projections.base import Counts, known
from mnemolog.workers.ledger import Generation
from mnemolog.workers.projector import Projector


@dataclass(frozen=True)
class ParkedSpace:
    projection: str
    space: str
    position: int
    reason: str


@dataclass(frozen=True)
class ProjectionStatus:
    """`lag` is in log positions, and is None if the store cannot be read; `error` says why."""

    name: str
    lag: int | None = None
    # The age in seconds of the oldest event that it has yet to apply.
    delay: float | None = None
    generation: int | None = None
    model: str | None = None
    generations: tuple[Generation, ...] = ()
    # The lag of a generation that is being rebuilt.
    rebuild_lag: int | None = None
    counts: dict[str, int] = field(default_factory=dict)
    parked: list[ParkedSpace] = field(default_factory=list)
    error: str | None = None
    # Whether `counts` come from a sample, as those of a large store do by default.
    estimated: bool = False


async def projection_status(
    projector: Projector,
    heads: Sequence[int],
    now: datetime,
    failure: MnemologError | None,
    exact: bool = False,
) -> ProjectionStatus:
    """Counting a large store may time out, and what was read before that is kept."""
    found = ProjectionStatus(projector.name, model=projector.model)
    try:
        found = await projection_progress(projector, heads, now)
        assert found.generation is not None
        store, number = projector.store, found.generation
        counts, is_exact = (
            Counts(await store.counts(number)) if exact else await store.estimate(number)
        )
    except MnemologError as error:
        return replace(found, error=str(error))
    return replace(
        found, counts=known(counts), estimated=not is_exact, error=str(failure) if failure else None
    )


async def projection_progress(
    projector: Projector, heads: Sequence[int], now: datetime
) -> ProjectionStatus:
    """All but the counts, and so at a cost that does not grow with the store."""
    ledger, name = projector.ledger, projector.name
    cursors = [await ledger.cursor(partition) for partition in range(len(heads))]
    positions = [cursor.checkpoint.position for cursor in cursors]
    catalog = await ledger.catalog()
    rebuild_lag = None
    for generation in (g for g in catalog if not g.ready):
        building = [await ledger.cursor(p, generation.number) for p in range(len(heads))]
        rebuild_lag = lag(heads, [cursor.checkpoint.position for cursor in building])
    return ProjectionStatus(
        name=name,
        lag=lag(heads, positions),
        delay=await delay(projector.log, heads, positions, now),
        generation=cursors[0].generation,
        model=projector.model,
        generations=catalog,
        rebuild_lag=rebuild_lag,
        parked=[
            ParkedSpace(name, space, parked.position, parked.reason)
            for cursor in cursors
            for space, parked in sorted(cursor.checkpoint.parked.items())
        ],
    )


def lag(heads: Sequence[int], positions: Sequence[int]) -> int:
    return sum(max(0, head - position) for head, position in zip(heads, positions, strict=True))


async def delay(
    log: Log, heads: Sequence[int], positions: Sequence[int], now: datetime
) -> float | None:
    """The age in seconds of the oldest event after the positions, if it can be read."""
    oldest = now
    try:
        for partition, (head, position) in enumerate(zip(heads, positions, strict=True)):
            if position < head:
                for _, event in (await log.read(partition, position, 1)).entries:
                    oldest = min(oldest, event.recorded_at)
    except (CorruptData, FormatTooNew):  # That event is what holds the worker up.
        return None
    return (now - oldest).total_seconds()
