"""How far a projection has got, and what stands in its way."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from mnemolog.errors import MnemologError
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
    generation: int | None = None
    model: str | None = None
    generations: tuple[Generation, ...] = ()
    # The lag of a generation that is being rebuilt.
    rebuild_lag: int | None = None
    counts: dict[str, int] = field(default_factory=dict)
    parked: list[ParkedSpace] = field(default_factory=list)
    error: str | None = None


async def projection_status(
    projector: Projector, heads: Sequence[int], failure: MnemologError | None
) -> ProjectionStatus:
    ledger, name = projector.ledger, projector.name
    try:
        cursors = [await ledger.cursor(partition) for partition in range(len(heads))]
        catalog = await ledger.catalog()
        rebuild_lag = None
        for generation in (g for g in catalog if not g.ready):
            building = [await ledger.cursor(p, generation.number) for p in range(len(heads))]
            rebuild_lag = _lag(heads, [cursor.checkpoint.position for cursor in building])
        return ProjectionStatus(
            name=name,
            lag=_lag(heads, [cursor.checkpoint.position for cursor in cursors]),
            generation=cursors[0].generation,
            model=projector.model,
            generations=catalog,
            rebuild_lag=rebuild_lag,
            counts=await projector.store.counts(cursors[0].generation),
            parked=[
                ParkedSpace(name, space, parked.position, parked.reason)
                for cursor in cursors
                for space, parked in sorted(cursor.checkpoint.parked.items())
            ],
            error=str(failure) if failure else None,
        )
    except MnemologError as error:
        return ProjectionStatus(name, model=projector.model, error=str(error))


def _lag(heads: Sequence[int], positions: Sequence[int]) -> int:
    return sum(max(0, head - position) for head, position in zip(heads, positions, strict=True))
