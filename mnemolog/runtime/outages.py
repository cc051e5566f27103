"""Going on without a store's server that is down or hung, and noticing when it is back."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TypeVar

from mnemolog.backends.base import Backend, Dispensable
from mnemolog.errors import MnemologError, StoreUnavailable
from mnemolog.events.log import heads_of
from mnemolog.runtime.workers import Workers

logger = logging.getLogger("mnemolog")

T = TypeVar("T")

# Seconds between two looks at a server, while it is down or a read is slow.
_LOOK_EVERY = 0.5
# How long a server that is back is given to catch up, before reads wait for it again.
_CATCHING_UP = 15.0


class Outages:
    """Slowness alone proves nothing, as a read may be waiting for a worker. A failed ping does."""

    def __init__(self, backend: Backend, workers: Workers) -> None:
        self._log, self._workers = backend.log, workers
        self._servers = [
            server._replace(projections=used)
            for server in backend.dispensable()
            if (used := tuple(name for name in server.projections if name in workers.projectors))
        ]
        self._down: dict[Dispensable, asyncio.Task[None]] = {}
        self._looking: asyncio.Task[None] | None = None

    @property
    def missing(self) -> frozenset[str]:
        """The projections whose server is known to be down."""
        return frozenset(name for server in self._down for name in server.projections)

    async def despite(self, read: Callable[[frozenset[str]], Awaitable[T]]) -> T:
        """Run a read that is told what is missing, and run it again if more goes missing."""
        while self._servers:
            missing = self.missing
            try:
                async with self._watched(missing):
                    return await read(missing)
            except StoreUnavailable:
                await self._look()
                if self.missing <= missing:
                    raise
        return await read(frozenset())

    async def close(self) -> None:
        tasks = [task for task in (self._looking, *self._down.values()) if task]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    @contextlib.asynccontextmanager
    async def _watched(self, missing: frozenset[str]) -> AsyncIterator[None]:
        """The block is cut short, with no error, once more is missing."""

        async def watch() -> None:
            while self.missing <= missing:
                await asyncio.sleep(_LOOK_EVERY)
                await self._look()
            cut.reschedule(0)

        cut = asyncio.timeout(None)
        try:
            async with cut:
                watching = asyncio.create_task(watch())
                try:
                    yield
                finally:
                    watching.cancel()
        except TimeoutError:
            if not cut.expired():
                raise

    async def _look(self) -> None:
        """All reads that ask at the same time share one round of pings."""

        async def ping_all() -> None:
            await asyncio.gather(*(self._ping(s) for s in self._servers if s not in self._down))

        if self._looking is None or self._looking.done():
            self._looking = asyncio.create_task(ping_all())
        await asyncio.wait([self._looking])

    async def _ping(self, server: Dispensable) -> None:
        try:
            await server.ping()
        except StoreUnavailable as reason:
            logger.warning("Contexts go without %s. %s", " and ".join(server.projections), reason)
            self._down[server] = asyncio.create_task(self._wait_for(server))
        except MnemologError:  # Such as a missing driver, which the read itself reports.
            pass

    async def _wait_for(self, server: Dispensable) -> None:
        try:
            while not await self._is_back(server):
                await asyncio.sleep(_LOOK_EVERY)
            logger.info("Contexts have %s again.", " and ".join(server.projections))
        finally:
            del self._down[server]

    async def _is_back(self, server: Dispensable) -> bool:
        try:
            await server.ping()
        except MnemologError:
            return False
        # Whatever else is wrong, it answers.
        with contextlib.suppress(TimeoutError, MnemologError):
            async with asyncio.timeout(_CATCHING_UP):
                heads = await heads_of(self._log)
                for name in server.projections:
                    await self._workers.waiter.drain(self._workers.projectors[name], heads)
        return True
