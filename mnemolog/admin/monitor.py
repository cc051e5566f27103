"""Reads a memory's gauges. Each store is asked apart, so that one outage hides nothing else."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Collection, Iterator, Sequence
from concurrent.futures import CancelledError
from functools import partial

from mnemolog.admin.figures import short_term_figures, working_figures
from mnemolog.errors import InvalidInput, MemoryClosed
from mnemolog.events.log import heads_of
from mnemolog.projections.short_term.fold import SHORT_TERM
from mnemolog.projections.working.fold import WORKING
from mnemolog.runtime.engine import Engine
from mnemolog.telemetry.gauges import PATIENCE, Probe, Sample
from mnemolog.workers.status import delay, lag, projection_progress

# Checkpoints cost the same at any size. Counting does not, so it gets 1% of a store's time.
_quick = partial(Probe, every=1, timeout=10)
_slow = partial(Probe, every=30, rest=100)


class Monitor:
    """With `workers`, it asks only the stores that those workers need anyway."""

    def __init__(self, engine: Engine, workers: Collection[str] | None) -> None:
        self._core, self._parts = engine.core, engine.parts
        self._probes = list(self._probes_for(workers))
        self._fresh_until = 0.0

    def samples(self) -> list[Sample]:
        """Call it from any thread but the engine's. It is called once a gauge in a collection."""
        if time.monotonic() >= self._fresh_until:
            try:
                with contextlib.suppress(TimeoutError):
                    self._core.submit(self._refresh()).result(PATIENCE + 1)
            except (MemoryClosed, CancelledError):
                self._probes = []
            self._fresh_until = time.monotonic() + 1
        return [sample for probe in self._probes for sample in probe.samples]

    async def _refresh(self) -> None:
        # Embedded, what another process wrote and left would stay behind until the next call.
        self._parts.workers.runner.notify()
        await asyncio.gather(*(probe.refresh() for probe in self._probes))

    def _probes_for(self, workers: Collection[str] | None) -> Iterator[Probe]:
        parts = self._parts
        yield _quick(self._log, on_failure=[Sample("log.readable", 0)])
        readers = dict.fromkeys(parts.workers.projectors, self._projector)
        readers |= dict.fromkeys(parts.workers.enrichers, self._enricher)
        if indexer := parts.backend.indexer:
            readers[indexer.name] = self._indexer
        if parts.backend.has_worker_processes:
            yield _quick(self._processes, every=5)
        if unknown := set(workers or ()) - set(readers):
            raise InvalidInput(f"No worker is called {min(unknown)!r}. Use: {', '.join(readers)}.")
        for name in readers if workers is None else dict.fromkeys(workers):
            unreadable = [Sample("worker.readable", 0, {"worker": name})]
            yield _quick(partial(readers[name], name), on_failure=unreadable)
            if name in parts.workers.projectors and parts.workers.projector(name).projection.gauges:
                yield _slow(partial(self._counts, name))
            if sizes := {SHORT_TERM.name: self._short_term, WORKING.name: self._working}.get(name):
                yield _slow(sizes)

    async def _log(self) -> AsyncIterator[Sample]:
        yield Sample("log.positions", sum(await heads_of(self._parts.log)))
        yield Sample("log.readable", 1)
        if (cap := self._parts.config.daily_token_cap) is not None:
            yield Sample("enricher.token_cap", cap)

    async def _projector(self, name: str) -> AsyncIterator[Sample]:
        parts, labels = self._parts, {"worker": name}
        found = await projection_progress(
            parts.workers.projector(name), await heads_of(parts.log), parts.clock()
        )
        for sample in self._progress(name, found.lag, found.delay):
            yield sample
        yield Sample("parked.spaces", len(found.parked), labels)
        if found.rebuild_lag is not None:
            yield Sample("rebuild.lag", found.rebuild_lag, labels)

    async def _enricher(self, name: str) -> AsyncIterator[Sample]:
        enricher, heads = self._parts.workers.enrichers[name], await heads_of(self._parts.log)
        positions = [await enricher.position(partition) for partition in range(len(heads))]
        status = await enricher.status(heads, None)
        for sample in await self._at(name, heads, positions, failing=bool(status.error)):
            yield sample
        if status.model:
            yield Sample("enricher.tokens_today", status.tokens_today, {"worker": name})

    async def _indexer(self, name: str) -> AsyncIterator[Sample]:
        heads = await heads_of(self._parts.log)
        positions, malformed = await self._parts.backend.index_progress()
        for sample in await self._at(name, heads, positions):
            yield sample
        yield Sample("log.malformed", malformed)

    async def _processes(self) -> AsyncIterator[Sample]:
        """Those of every worker, since one that has no process cannot say so itself."""
        counts = await self._parts.backend.processes(list(self._parts.workers.all))
        for name, count in counts.items():
            yield Sample("worker.processes", count, {"worker": name})

    async def _counts(self, name: str) -> AsyncIterator[Sample]:
        await self._parts.log.open()
        projector = self._parts.workers.projector(name)
        counts, _ = await projector.store.estimate((await projector.ledger.cursor(0)).generation)
        for kind, gauge in projector.projection.gauges.items():
            yield Sample(gauge, counts.get(kind, 0))

    async def _short_term(self) -> AsyncIterator[Sample]:
        await self._parts.log.open()
        found = await short_term_figures(
            self._parts.workers.projector("short_term"), self._parts.clock()
        )
        yield Sample("short_term.conversations", found.conversations)
        yield Sample("short_term.memory", found.bytes)
        for within, count in found.expiring.items():
            yield Sample("short_term.expiring", count, {"within": within})

    async def _working(self) -> AsyncIterator[Sample]:
        await self._parts.log.open()
        found = await working_figures(self._parts.workers.projector("working"), self._parts.clock())
        yield Sample("working.tasks", found.tasks)
        yield Sample("working.memory", found.bytes)
        if found.mean_seconds is not None:
            yield Sample("working.mean_duration", found.mean_seconds)

    async def _at(
        self, name: str, heads: Sequence[int], positions: Sequence[int], *, failing: bool = False
    ) -> list[Sample]:
        waited = await delay(self._parts.log, heads, positions, self._parts.clock())
        return self._progress(name, lag(heads, positions), waited, failing=failing)

    def _progress(
        self, name: str, lag: int | None, delay: float | None, *, failing: bool = False
    ) -> list[Sample]:
        failing = failing or self._parts.workers.runner.failure(name) is not None
        values = {"readable": 1, "lag": lag, "delay": delay, "failing": int(failing)}
        known = {what: value for what, value in values.items() if value is not None}
        return [Sample(f"worker.{what}", value, {"worker": name}) for what, value in known.items()]
