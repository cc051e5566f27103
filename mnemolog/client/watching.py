"""Following the log's changes as they come, from any client."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Self

from mnemolog.client.handle import OnEngine
from mnemolog.errors import InvalidInput
from mnemolog.events.base import Entry
from mnemolog.events.values import LAST_POSITION, MAX_TTL_SECONDS
from mnemolog.producers.drafts import check_count, check_name
from mnemolog.reads.feed import Feed
from mnemolog.reads.hits import check_number
from mnemolog.runtime.engine import Engine

# A position or, for all the spaces of a cluster, one for each partition.
After = int | Sequence[int] | None


class AsyncWatch(OnEngine):
    """The events that `watch` gives, in the order of each space, for one reader at a time."""

    def __init__(self, engine: Engine, space: object, after: object, timeout: object) -> None:
        self._engine = engine
        self._timeout = check_number("timeout", timeout, most=MAX_TTL_SECONDS)
        name = None if space is None else check_name("space", space)
        core, self._feed = self._core, Feed(name, _checked(after))
        self._begun: Future[None] = core.submit(self._feed.begin(self._parts))

    @property
    def positions(self) -> list[int]:
        """Pass this as `after` to go on from here. Read it once an entry has come."""
        return self._feed.positions

    async def started(self) -> Self:
        """Wait until the starting point is fixed, and raise if it was refused."""
        await asyncio.shield(asyncio.wrap_future(self._begun))
        return self

    def close(self) -> None:
        """End the iteration, from any thread."""
        self._feed.close()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Entry:
        if (entry := await self._core.wait(self._next())) is None:
            raise StopAsyncIteration
        self._feed.advance()
        return entry

    async def _next(self) -> Entry | None:
        await self.started()
        return await self._feed.next(self._parts, self._timeout, self._core.stopping)


class Watch:
    """`AsyncWatch`, blocking."""

    def __init__(self, aio: AsyncWatch) -> None:
        self.aio = aio
        aio._core.run(aio.started())

    @property
    def positions(self) -> list[int]:
        """Pass this as `after` to go on from here."""
        return self.aio.positions

    def close(self) -> None:
        """End the iteration, from any thread."""
        self.aio.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Entry:
        if (entry := self.aio._core.run(self.aio._next())) is None:
            raise StopIteration
        self.aio._feed.advance()
        return entry


def _checked(after: object) -> list[int] | None:
    if after is None:
        return None
    if not isinstance(after, int | list | tuple):
        raise InvalidInput("after must be a position, or the `positions` of an earlier watch.")
    given = [after] if isinstance(after, int) else after
    return [check_count("after", each, least=0, most=LAST_POSITION) for each in given]
