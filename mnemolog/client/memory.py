"""The way in: Memory, and AsyncMemory, from which it is derived."""

import asyncio
import os
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, Self

from mnemolog.client.archive import Archive, AsyncArchive
from mnemolog.client.operations import AsyncOperations, Operations
from mnemolog.client.space import AsyncSpace, AsyncSpaces, Space, Spaces
from mnemolog.config.settings import MemoryConfig, in_folder
from mnemolog.enrichers.custom import Enricher
from mnemolog.errors import ConfigError
from mnemolog.events.usage import UsageMetrics
from mnemolog.producers.drafts import check_name, check_names
from mnemolog.projections.base import Projection
from mnemolog.reads.views import Live
from mnemolog.runtime.engine import Engine
from mnemolog.runtime.extensions import Extensions
from mnemolog.runtime.lifecycle import LifecycleEvent, running_loop

Where = MemoryConfig | str | os.PathLike[str] | None


def _now() -> datetime:
    # In the local zone, which says what day "today" is, in a memory and in a query.
    return datetime.now().astimezone()


class _Shared:
    """What is the same, blocking or awaited."""

    _engine: Engine

    @property
    def config(self) -> MemoryConfig:
        return self._engine.config

    @property
    def usage(self) -> UsageMetrics:
        """The model calls made through this memory since it was opened."""
        return self._engine.meter.usage

    def now(self) -> datetime:
        """The time by this memory's clock, which stamps its events and decides what has expired."""
        return self._engine.parts.clock()

    def record_usage(self, usage: UsageMetrics) -> None:
        """Add the cost of a model call of your own to `usage`."""
        self._engine.meter.add(usage)

    def subscribe(
        self, handler: Callable[[Any], object], *, to: type | tuple[type, ...] = LifecycleEvent
    ) -> Callable[[], None]:
        """Call `handler` with each lifecycle event of the given classes. Returns the way to stop.

        The save or query waits for a plain handler, which runs in a thread and may use the memory.
        An async one is started on the loop that subscribed it. Their errors are only logged.
        """
        return self._engine.lifecycle.subscribe(handler, to)


class AsyncMemory(_Shared, AsyncOperations, AsyncArchive):
    """`Memory`, awaited. It may be used from any event loop, and never blocks one.

    Made inside a running loop, it opens in the background: `async with` and every call wait for
    that, and raise if it fails.
    """

    def __init__(
        self,
        config: Where = None,
        *,
        clock: Callable[[], datetime] = _now,
        projections: Sequence[Projection] = (),
        enrichers: Sequence[Enricher] = (),
    ) -> None:
        if config is None:
            config = MemoryConfig.load()
        elif isinstance(config, str | os.PathLike):
            config = MemoryConfig.load(**in_folder(config))
        elif not isinstance(config, MemoryConfig):
            raise ConfigError("Memory takes a folder, a MemoryConfig, or nothing.")
        self._engine = Engine(config, Extensions.of(config, projections, enrichers), clock)
        if running_loop() is None:
            self._engine.wait_until_open()

    def space(self, name: str) -> AsyncSpace:
        """A space by any name. It exists from its first write."""
        return AsyncSpace(self._engine, Live(self._parts, check_name("A space's name", name)))

    def spaces(self, names: Sequence[str]) -> AsyncSpaces:
        return AsyncSpaces(self._engine, check_names("names", names))

    def all_spaces(self) -> AsyncSpaces:
        return AsyncSpaces(self._engine, None)

    async def close(self) -> None:
        await asyncio.to_thread(self._engine.close)

    async def __aenter__(self) -> Self:
        try:
            await self._core.wait(asyncio.sleep(0))
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


class Memory(_Shared, Operations, Archive):
    """A memory, in a folder or on a cluster. It is safe across threads and `os.fork`.

    Give it a folder, a MemoryConfig, or nothing. With a folder or nothing, the settings come from
    mnemolog.toml and MNEMOLOG_* variables; a folder always means the embedded backend.
    `projections` and `enrichers` add your own to those that the settings name.
    `clock` gives the recorded time, for tests of expiry. `aio` is the same memory, awaited.
    """

    aio: AsyncMemory

    def __init__(
        self,
        config: Where = None,
        *,
        clock: Callable[[], datetime] = _now,
        projections: Sequence[Projection] = (),
        enrichers: Sequence[Enricher] = (),
    ) -> None:
        self.aio = AsyncMemory(config, clock=clock, projections=projections, enrichers=enrichers)
        self._engine = self.aio._engine
        self._engine.wait_until_open()

    def space(self, name: str) -> Space:
        """A space by any name. It exists from its first write."""
        return Space(self.aio.space(name))

    def spaces(self, names: Sequence[str]) -> Spaces:
        return Spaces(self.aio.spaces(names))

    def all_spaces(self) -> Spaces:
        return Spaces(self.aio.all_spaces())

    def close(self) -> None:
        """Release files, connections and threads. Unprojected writes wait safely in the log.

        A memory that is dropped, with all its spaces, closes itself in the background.
        """
        self._engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
