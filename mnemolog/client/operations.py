"""Looking after a memory as a whole: its log, its status, rebuilds and verification."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Literal, TypeVar

from mnemolog.client.engine import Engine
from mnemolog.client.figures import (
    ReadFigures,
    ShortTermFigures,
    WorkingFigures,
    read_figures,
    short_term_figures,
    working_figures,
)
from mnemolog.client.handle import MAX_PAGE
from mnemolog.client.loop import Blocking, CoreLoop, blocking, on_core
from mnemolog.client.wiring.parts import TIERS
from mnemolog.errors import EmbedderChanged, InvalidInput, MnemologError, NotFound
from mnemolog.events.base import Entry, Logged
from mnemolog.events.queries import MemoryQuery
from mnemolog.events.values import LAST_POSITION
from mnemolog.producers.drafts import check_count, check_name, check_names
from mnemolog.workers.enrichers.base import EnricherStatus
from mnemolog.workers.projector import Projector
from mnemolog.workers.rebuild import Progress, Rebuilt, rebuild, switch_back
from mnemolog.workers.status import (
    ParkedSpace,
    ProjectionStatus,
    projection_progress,
    projection_status,
)
from mnemolog.workers.verify import Drift, verify_space

if TYPE_CHECKING:  # It imports the cluster's drivers.
    from mnemolog.client.cluster import ClusterStatus

T = TypeVar("T")


@dataclass(frozen=True)
class Status:
    profile: Literal["embedded", "cluster"]
    # The last position in each partition of the log.
    heads: list[int]
    projections: dict[str, ProjectionStatus]
    enrichers: dict[str, EnricherStatus]
    cluster: "ClusterStatus | None" = None
    # Each is None if its tier is turned off, or its store cannot be read.
    short_term: ShortTermFigures | None = None
    working: WorkingFigures | None = None
    reads: ReadFigures | None = None


@dataclass(frozen=True)
class Verification:
    """`drift` is what differs now, and `repaired` what differed before a repair."""

    spaces: int
    projections: list[str]
    drift: list[Drift]
    repaired: list[Drift]
    # Projections that could not reach the log's end for want of their model, with the reason.
    behind: dict[str, str]

    @property
    def ok(self) -> bool:
        return not self.drift

    def __bool__(self) -> bool:
        return self.ok


class OnEngine:
    _engine: Engine

    @property
    def _core(self) -> CoreLoop:
        return self._engine.core


class AsyncOperations(OnEngine):
    @on_core
    async def flush(self, *, progress: Progress | None = None) -> None:
        """Wait until every earlier write is enriched and in every tier, and queries are recorded.

        Work that lacks its model is not waited for: one warning says so, and `status` shows it.
        """
        await self._engine.flush(progress)

    @on_core
    async def status(self) -> Status:
        """Each worker's lag, counts and errors, and the latest reads. It waits for no worker."""
        engine = self._engine
        heads = await engine.heads()
        failure, now = engine.runtime.failure, engine.clock()
        projectors, enrichers = engine.parts.projectors, engine.enrichers
        tiers, enriching, cluster, short_term, working, reads = await asyncio.gather(
            asyncio.gather(
                *(projection_status(p, heads, now, failure(n)) for n, p in projectors.items())
            ),
            asyncio.gather(*(e.status(heads, failure(name)) for name, e in enrichers.items())),
            self._cluster_status(),
            self._figures("short_term", short_term_figures),
            self._figures("working", working_figures),
            _or_none(read_figures(engine)),
        )
        return Status(
            profile="cluster" if cluster else "embedded",
            heads=heads,
            projections={status.name: status for status in tiers},
            enrichers={status.name: status for status in enriching},
            cluster=cluster,
            short_term=short_term,
            working=working,
            reads=reads,
        )

    @on_core
    async def heads(self) -> list[int]:
        """The last position in each partition of the log."""
        return await self._engine.heads()

    @on_core
    async def monitor(self, workers: Sequence[str] | None = None) -> None:
        """Report lag and sizes as gauges, through the process's OpenTelemetry meter provider.

        It lasts until this memory is closed or another is monitored. The stores are asked only
        when metrics are collected, and with `workers` only the stores of those workers.
        """
        from mnemolog.client.monitor import Monitor
        from mnemolog.telemetry.gauges import report

        named = None if workers is None else check_names("workers", workers)
        report(Monitor(self._engine, named).samples)

    @on_core
    async def rebuild(
        self, name: str | None = None, *, progress: Progress | None = None
    ) -> list[Rebuilt]:
        """Build a projection, or all of them, anew from the log, while the old one serves.

        It resumes after a crash. This is also how to change the embedder: rebuild "vectors".
        """
        return [await rebuild(projector, progress) for projector in self._chosen(name)]

    @on_core
    async def switch_back(self, name: str, *, progress: Progress | None = None) -> Rebuilt:
        """Serve the generation from before the last rebuild again, once it has caught up."""
        return await switch_back(self._engine.projector(name), progress)

    @on_core
    async def verify(
        self,
        name: str | None = None,
        *,
        spaces: Sequence[str] | None = None,
        repair: bool = False,
        progress: Progress | None = None,
    ) -> Verification:
        """Refold each space from the log and compare it with the stores. `repair` mends them."""
        engine, chosen = self._engine, self._chosen(name)
        heads = await engine.heads()
        named = None if spaces is None else check_names("spaces", spaces)
        damaged = await self._damaged_files(name, repair)
        drift, repaired = ([], damaged) if repair else (damaged, [])
        logged = await engine.history.spaces() if named is None else named
        behind: dict[str, str] = {}
        for projector in chosen:
            if reason := await engine.waiter.drain(projector, heads, progress):
                behind[projector.name] = str(reason)
                if isinstance(reason, EmbedderChanged):
                    continue
            generation = (await projector.ledger.cursor(0)).generation
            names = named or sorted({*logged, *await projector.store.spaces(generation)})
            for done, space in enumerate(names, 1):
                found = await verify_space(projector, space)
                if found and repair:
                    await projector.repair(space)
                    before, found = found, await verify_space(projector, space)
                    repaired += [fault for fault in before if fault not in found]
                drift += found
                if progress:
                    progress(f"verify {projector.name}", done, len(names))
        for space in sorted({*(named or ())} - {fault.space for fault in (*drift, *repaired)}):
            if not await engine.history.last_position(space):
                raise NotFound(f"There is no space called {space!r}.")
        return Verification(len(logged), [p.name for p in chosen], drift, repaired, behind)

    @on_core
    async def parked(self, *, retry: bool = False) -> list[ParkedSpace]:
        """The spaces that a projection has stopped. With `retry`, those that stay stopped."""
        if retry:
            for parked in await self.parked():
                await self._engine.projector(parked.projection).repair(parked.space)
            self._engine.runtime.notify()
        heads, now = await self._engine.heads(), self._engine.clock()
        statuses = await asyncio.gather(
            *(_or_none(projection_progress(p, heads, now)) for p in self._chosen(None))
        )
        return [parked for status in statuses if status for parked in status.parked]

    @on_core
    async def events(
        self, space: str | None = None, *, after: int = 0, limit: int = 100, partition: int = 0
    ) -> list[Entry]:
        """The MemorySave events after a position: a space's, or else a partition's."""
        engine = self._engine
        check_count("after", after, least=0, most=LAST_POSITION)
        check_count("limit", limit, most=MAX_PAGE)
        await engine.log.open()
        if space is not None:
            return await engine.history.events(check_name("space", space), after=after, limit=limit)
        if partition not in range(engine.log.partitions):
            raise InvalidInput(f"partition must be from 0 to {engine.log.partitions - 1}.")
        entries: list[Entry] = []
        while len(entries) < limit:
            batch = await engine.log.read(partition, after, limit - len(entries))
            if batch.end == after:
                break
            entries += (await engine.history.without_erased(batch)).entries
            after = batch.end
        return deepcopy(entries)  # The workers may hold the same events.

    @on_core
    async def queries(
        self, space: str | None = None, *, after: int = 0, limit: int = 100
    ) -> list[Logged[MemoryQuery]]:
        """The MemoryQuery events after a position in their own stream, oldest first."""
        check_count("after", after, least=0, most=LAST_POSITION)
        check_count("limit", limit, most=MAX_PAGE)
        spaces = None if space is None else [check_name("space", space)]
        await self._engine.recorder.flush()
        found = []
        async for logged in self._engine.parts.queries.scan(spaces, after=after):
            found.append(logged)
            if len(found) == limit:
                break
        return found

    @on_core
    async def query(self, query_id: str) -> MemoryQuery | None:
        """One MemoryQuery event, or None if there is none or it has expired."""
        await self._engine.log.open()
        await self._engine.recorder.flush()
        return await self._engine.parts.queries.get(check_name("query_id", query_id))

    async def _damaged_files(self, name: str | None, mend: bool) -> list[Drift]:
        """The log comes first, and raises: with a bad index, a repair would spoil the tiers."""
        chosen, damaged = {projector.name for projector in self._chosen(name)}, []
        with contextlib.suppress(MnemologError):
            await self._engine.recorder.flush()  # It replaces a file that it cannot write to.
        for held, file in self._engine.parts.files.items():
            if (held in chosen or held not in TIERS) and not await file.is_sound():
                damaged.append(Drift(held, "", "damaged"))
                if mend:
                    await file.mend()
                    self._engine.clear_cache()
        return damaged

    async def _figures(
        self, name: str, read: Callable[[Projector, datetime], Awaitable[T]]
    ) -> T | None:
        projector = self._engine.parts.projectors.get(name)
        return await _or_none(read(projector, self._engine.clock())) if projector else None

    async def _cluster_status(self) -> "ClusterStatus | None":
        if self._engine.config.cluster is None:
            return None
        from mnemolog.client.cluster import cluster_status

        return await cluster_status(self._engine)

    def _chosen(self, name: str | None) -> list[Projector]:
        if name in (None, "all"):
            return list(self._engine.parts.projectors.values())
        return [self._engine.projector(check_name("name", name))]


async def _or_none(figures: Awaitable[T]) -> T | None:
    try:
        return await figures
    except (MnemologError, TimeoutError):
        return None


class Operations(Blocking[AsyncOperations]):
    flush = blocking(AsyncOperations.flush)
    status = blocking(AsyncOperations.status)
    heads = blocking(AsyncOperations.heads)
    monitor = blocking(AsyncOperations.monitor)
    rebuild = blocking(AsyncOperations.rebuild)
    switch_back = blocking(AsyncOperations.switch_back)
    verify = blocking(AsyncOperations.verify)
    parked = blocking(AsyncOperations.parked)
    events = blocking(AsyncOperations.events)
    queries = blocking(AsyncOperations.queries)
    query = blocking(AsyncOperations.query)
