"""One open memory: its parts, and what every handle shares."""

import asyncio
import time
import warnings
import weakref
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Hashable, Sequence
from copy import deepcopy
from datetime import datetime
from typing import Any, TypeVar

from mnemolog.client.config import MemoryConfig
from mnemolog.client.lifecycle import (
    Lifecycle,
    MemorySaveCompleted,
    MemorySaveFailed,
    MemorySaveStarted,
)
from mnemolog.client.loop import Async, CoreLoop
from mnemolog.client.machinery import Machinery
from mnemolog.client.purging import Unfinished, finish_abandoned, resume
from mnemolog.client.wiring.parts import TIERS
from mnemolog.errors import InvalidInput, MnemologWarning, ModelUnavailable, TierDisabled
from mnemolog.events.base import Entry, Logged, MemorySave, Write
from mnemolog.events.saves import RecordSaved
from mnemolog.events.values import new_id
from mnemolog.models.meter import Meter
from mnemolog.process import forks
from mnemolog.producers.drafts import Draft, stamp
from mnemolog.projections.semantic.book import Book
from mnemolog.telemetry.calls import capture_records, writing
from mnemolog.telemetry.messaging import sending
from mnemolog.telemetry.metrics import CACHE
from mnemolog.workers.projector import Projector
from mnemolog.workers.rebuild import Progress

T = TypeVar("T")


class Engine:
    """Except for making and closing it, an engine is used only on its own loop.

    Every handle holds it, and it closes itself when the last one is dropped. In the child of a
    fork it starts again at its first use.
    """

    def __init__(self, config: MemoryConfig, clock: Callable[[], datetime]) -> None:
        self.config = config
        self.clock = clock
        # Fixed now, as a daemon leaves its working folder after the fork.
        self.folder = config.data.expanduser().absolute()
        self.meter = Meter()
        self.lifecycle = Lifecycle()
        # The last position that this client wrote in each partition.
        self.written: dict[int, int] = {}
        self._warned: set[str] = set()
        self._starting = forks.Lock()
        self._start()

    @property
    def core(self) -> CoreLoop:
        if self._core.is_inherited:
            with self._starting:
                if self._core.is_inherited:
                    self._start()
        return self._core

    def wait_until_open(self) -> None:
        """Block, and raise what a first call would. The memory is then closed."""
        try:
            if self._opening:
                self._opening.result()
        except BaseException:
            self.close()
            raise

    def _start(self) -> None:
        self.unfinished = Unfinished()
        made = Machinery(
            self.config.model_copy(update={"data": self.folder}),
            self.clock,
            self.meter,
            {"erasures": _while_held(self, finish_abandoned)},
        )
        self.embedder, self.reranker, self.external = made.embedder, made.reranker, made.external
        self.parts, self.log, self.history = made.parts, made.parts.log, made.parts.history
        self.enrichers, self.workers, self.runtime = made.enrichers, made.workers, made.runtime
        self.waiter, self.enriching, self.recorder = made.waiter, made.enriching, made.recorder
        self.chat = made.chat
        self._cache: OrderedDict[Hashable, Any] = OrderedDict()
        # The facts of the spaces that were read last.
        self.books: dict[str, Book] = {}
        # When a read that can do without a worker should next wait for it, by the worker's name.
        self.not_before: dict[str, float] = {}
        # Searches of the external memory that are past their deadline.
        self.overdue: set[asyncio.Task[Any]] = set()

        core = CoreLoop(made.close, grace=self.config.timeout)
        weakref.finalize(self, core.close_soon).atexit = False
        opening = _while_held(self, Engine._open_folder)
        self._opening = None if self.config.cluster else core.open_with(opening)
        self._core = core

    def require(self, *tiers: str) -> None:
        """Raise unless at least one of the tiers is turned on."""
        if not any(getattr(self.config, tier).enabled for tier in tiers):
            raise TierDisabled(
                f"The {tiers[0]} tier is turned off. Set {tiers[0]}=True in MemoryConfig, or "
                f"enabled = true under [{tiers[0]}] in mnemolog.toml."
            )

    def projector(self, name: str) -> Projector:
        if name not in self.parts.projectors:
            if name not in TIERS:
                raise InvalidInput(f"No projection is called {name!r}. Use: {', '.join(TIERS)}.")
            self.require(TIERS[name])
            raise TierDisabled(f"There are no {name}, because the embedder is set to none.")
        return self.parts.projectors[name]

    async def publish(self, space: str, operation: str, drafts: Sequence[Draft]) -> list[Entry]:
        """Validate, stamp and append a caller's write, and tell the subscribers."""
        if not self.lifecycle:
            return await self._publish(space, operation, drafts)
        call, began = (
            {"call_id": new_id(), "operation": operation, "space": space},
            time.monotonic(),
        )
        await self.lifecycle.emit(MemorySaveStarted(**call))
        try:
            entries = await self._publish(space, operation, drafts)
        except Exception as error:
            await self.lifecycle.emit(MemorySaveFailed(error=error, duration_ms=ms(began), **call))
            raise
        await self.lifecycle.emit(
            MemorySaveCompleted(
                ids=tuple(e.item if isinstance(e, Write) else e.id for _, e in entries),
                position=entries[-1].position if entries else 0,
                duration_ms=ms(began),
                **call,
            )
        )
        return entries

    async def append(self, events: Sequence[MemorySave]) -> list[Entry]:
        if not events:
            return []
        await self.log.open()
        with sending(self.log, events):
            entries = list(map(Logged, await self.log.append(events), events))
        for position, event in entries:
            partition = self.log.partition_of(event.space)
            self.written[partition] = max(position, self.written.get(partition, 0))
        self.runtime.notify()
        return entries

    async def heads(self) -> list[int]:
        await self.log.open()
        return [await self.log.head(partition) for partition in range(self.log.partitions)]

    async def flush(self, progress: Progress | None = None) -> None:
        await self.log.open()
        await resume(self)
        heads = await self.heads()
        await self._drain(heads, progress)
        waiter = self.enriching
        done = [e for e in self.enrichers.values() if await waiter.drain(e, heads, progress)]
        if (later := await self.heads()) != heads:  # They have added events.
            await self._drain(later, None)
            for enricher in done:
                await waiter.drain(enricher, later)
        await self.recorder.flush()

    async def cached(self, key: Hashable, compute: Callable[[], Awaitable[T]]) -> T:
        """Remember a result. The key must hold the `version` of every store that it came from."""
        CACHE.count(hit := key in self._cache)
        if hit:
            self._cache.move_to_end(key)
            result: T = deepcopy(self._cache[key])
            return result
        result = await compute()
        if self.config.cache_size:
            self._cache[key] = deepcopy(result)
            if len(self._cache) > self.config.cache_size:
                self._cache.popitem(last=False)
        return result

    def clear_cache(self) -> None:
        self._cache.clear()
        self.books.clear()

    def warn_degraded(self, reason: Exception) -> None:
        """Say once why search is by keyword alone."""
        if "degraded" not in self._warned:
            self._warned.add("degraded")
            if isinstance(reason.__cause__, ModelUnavailable):
                reason = reason.__cause__
            warnings.warn(
                f"Search is by keyword alone for now, and nothing is lost. {reason}",
                MnemologWarning,
                stacklevel=1,
            )

    def close(self) -> None:
        self._core.close()

    async def _publish(self, space: str, operation: str, drafts: Sequence[Draft]) -> list[Entry]:
        with writing(operation, space, len(drafts)) as span:
            events = stamp(drafts, space, self.clock())
            if span.is_recording():
                records = (event for event in events if isinstance(event, RecordSaved))
                capture_records(span, ((record.item, record.words) for record in records))
            return await self.append(events)

    async def _open_folder(self) -> None:
        await self.log.open()
        for projector in self.parts.projectors.values():
            await projector.disown_if_ahead()
        for enricher in self.enrichers.values():
            await enricher.restart_if_ahead()
        await resume(self)

    async def _drain(self, heads: Sequence[int], progress: Progress | None) -> None:
        for projector in self.parts.projectors.values():
            if reason := await self.waiter.drain(projector, heads, progress):
                self.warn_degraded(reason)


def _while_held(
    engine: Engine, work: Callable[[Engine], Awaitable[object]]
) -> Callable[[], Async[bool]]:
    """A job that does not keep the engine from being dropped."""
    held = weakref.ref(engine)

    async def job() -> bool:
        if alive := held():
            await work(alive)
        return False

    return job


def ms(since: float) -> float:
    return (time.monotonic() - since) * 1000
