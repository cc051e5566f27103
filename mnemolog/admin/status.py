"""How a memory is doing: each worker's progress, and the figures beside it."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from mnemolog.admin.figures import (
    ReadFigures,
    ShortTermFigures,
    WorkingFigures,
    read_figures,
    short_term_figures,
    working_figures,
)
from mnemolog.backends.base import ClusterStatus
from mnemolog.config.settings import backend_name
from mnemolog.enrichers.base import EnricherStatus
from mnemolog.errors import MnemologError
from mnemolog.events.log import Log, heads_of
from mnemolog.projections.short_term.fold import SHORT_TERM
from mnemolog.projections.working.fold import WORKING
from mnemolog.runtime.parts import Parts
from mnemolog.workers.projector import Projector
from mnemolog.workers.status import (
    ParkedSpace,
    ProjectionStatus,
    projection_progress,
    projection_status,
)

T = TypeVar("T")


@dataclass(frozen=True)
class Status:
    # The backend's name, as `backend` is.
    profile: str
    # The last position in each partition of the log.
    heads: list[int]
    projections: dict[str, ProjectionStatus]
    enrichers: dict[str, EnricherStatus]
    cluster: ClusterStatus | None = None
    # Each is None if its tier is turned off, or its store cannot be read.
    short_term: ShortTermFigures | None = None
    working: WorkingFigures | None = None
    reads: ReadFigures | None = None
    # "embedded" or "cluster".
    backend: str = ""


async def status(parts: Parts, exact: bool) -> Status:
    workers, heads, now = parts.workers, await heads_of(parts.log), parts.clock()
    failure, projectors = workers.runner.failure, workers.projectors

    async def figures(name: str, read: Callable[[Projector, datetime], Awaitable[T]]) -> T | None:
        return await _or_none(read(projectors[name], now)) if name in projectors else None

    tiers, enriching, cluster, short_term, working, reads = await asyncio.gather(
        asyncio.gather(
            *(projection_status(p, heads, now, failure(n), exact) for n, p in projectors.items())
        ),
        asyncio.gather(*(e.status(heads, failure(n)) for n, e in workers.enrichers.items())),
        parts.backend.status(list(workers.all)),
        figures(SHORT_TERM.name, short_term_figures),
        figures(WORKING.name, working_figures),
        _or_none(read_figures(parts.backend.queries, parts.recorder)),
    )
    return Status(
        profile=backend_name(parts.config),
        backend=backend_name(parts.config),
        heads=heads,
        projections={each.name: each for each in tiers},
        enrichers={each.name: each for each in enriching},
        cluster=cluster,
        short_term=short_term,
        working=working,
        reads=reads,
    )


async def parked_spaces(
    projectors: Sequence[Projector], log: Log, now: datetime
) -> list[ParkedSpace]:
    heads = await heads_of(log)
    found = await asyncio.gather(
        *(_or_none(projection_progress(p, heads, now)) for p in projectors)
    )
    return [parked for each in found if each for parked in each.parked]


async def _or_none(figures: Awaitable[T]) -> T | None:
    try:
        return await figures
    except (MnemologError, TimeoutError):
        return None
