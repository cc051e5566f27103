"""Building a new generation beside the one that serves, and switching between them."""

from collections.abc import Callable
from dataclasses import dataclass, field

from mnemolog.errors import NotFound
from mnemolog.projections.base import known
from mnemolog.workers.ledger import Catalog, Generation
from mnemolog.workers.projector import Projector, is_settled

# Called with the projection's name, the work done and the work in all.
Progress = Callable[[str, int, int], None]


@dataclass(frozen=True)
class Rebuilt:
    projection: str
    generation: int
    model: str | None
    counts: dict[str, int]
    # The spaces with an event that it could not apply. Reads of them raise SpaceParked.
    parked: list[str] = field(default_factory=list)


async def rebuild(projector: Projector, progress: Progress | None = None) -> Rebuilt:
    """Fold the whole log into a new generation, and serve it once it has caught up.

    An unfinished build is resumed. The generation that served before is kept, as the way back.
    """
    ledger = projector.ledger

    def unfinished(catalog: Catalog) -> Generation | None:
        return next((g for g in catalog if not g.ready and ledger.matches(g)), None)

    building = unfinished(
        await ledger.edit(lambda c: c if unfinished(c) else (*c, ledger.following(c, ready=False)))
    )
    assert building is not None
    rebuilt = await _serve(projector, building, progress)
    others = [g for g in await ledger.catalog() if g.number != building.number]
    previous = next((g for g in others if g.ready and g.log == building.log), None)
    for generation in others:
        if generation is not previous:
            await ledger.drop(generation.number)
    return rebuilt


async def switch_back(projector: Projector, progress: Progress | None = None) -> Rebuilt:
    """Catch the previous generation up, and serve it again."""
    ready = [g for g in await projector.ledger.catalog() if g.ready]
    previous = next((g for g in ready[1:] if projector.ledger.matches(g)), None)
    if previous is None:
        models = [g.model for g in ready[1:] if g.model not in (None, projector.model)]
        advice = f" Set the embedder back to {models[0]} first." if models else ""
        raise NotFound(f"{projector.name} has no earlier generation to switch back to.{advice}")
    return await _serve(projector, previous, progress)


async def _serve(
    projector: Projector, generation: Generation, progress: Progress | None
) -> Rebuilt:
    log, ledger, number = projector.log, projector.ledger, generation.number
    # The second pass takes what arrived during the first, so that readers find little to wait for.
    for _ in range(2):
        heads = [await log.head(partition) for partition in range(log.partitions)]
        for partition, head in enumerate(heads):
            while not is_settled(cursor := await ledger.cursor(partition, number), head):
                if progress:
                    done = sum(heads[:partition]) + cursor.checkpoint.position
                    progress(projector.name, done, sum(heads))
                if not await projector.step_from(cursor):
                    break
    if progress:
        progress(projector.name, sum(heads), sum(heads))
    served = generation.model_copy(update={"ready": True})
    await ledger.edit(lambda catalog: (served, *(g for g in catalog if g.number != number)))
    cursors = [await ledger.cursor(partition, number) for partition in range(log.partitions)]
    parked = sorted(space for cursor in cursors for space in cursor.checkpoint.parked)
    counts = known(await projector.store.counts(number))
    return Rebuilt(projector.name, number, served.model, counts, parked)
