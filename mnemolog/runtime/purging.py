"""Cleaning every place after an erasure is logged, whatever has become of whoever asked for it."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from datetime import datetime, timedelta
from functools import partial

from mnemolog.backends.base import Backend
from mnemolog.caches import forget_spaces
from mnemolog.errors import MnemologError, ProjectionBehind
from mnemolog.events.base import Entry
from mnemolog.events.log import heads_of
from mnemolog.events.queries import MemoryQuery, missed
from mnemolog.history.hints import Hint, leave_hint
from mnemolog.projections.base import Store
from mnemolog.runtime.workers import Workers
from mnemolog.workers.projector import Projector

logger = logging.getLogger("mnemolog")


# How long a worker is given to apply the erasure itself, which spares a second refold.
_PATIENCE = 2.0
# How long another process is given to finish its own erasure.
_ABANDONED = 15.0
_INDEX_EVERY = 0.2
# After a crash, the records of reads made this long before an erasure are taken to hold its text.
_UNCHECKED = timedelta(minutes=5)
# True within an erase, and so in the subscribers that it waits for.
_within = ContextVar("within", default=False)


class Purger:
    def __init__(
        self, backend: Backend, workers: Workers, clock: Callable[[], datetime], timeout: float
    ) -> None:
        self._backend, self._workers, self._clock, self._timeout = backend, workers, clock, timeout
        self._running: set[asyncio.Future[None]] = set()
        # For each erasure that is logged and not finished, by its position: when this process
        # first saw it, and how often it has tried to finish it.
        self._seen: dict[int, float] = {}
        self._tries: dict[int, int] = {}
        self._timer: asyncio.TimerHandle | None = None
        workers.runner.add("erasures", self._finish_abandoned)

    @contextlib.contextmanager
    def under_way(self) -> Iterator[None]:
        self._running.add(done := asyncio.get_running_loop().create_future())
        token = _within.set(True)
        try:
            with self._backend.erasing():
                yield
        finally:
            _within.reset(token)
            self._running.remove(done)
            done.set_result(None)

    async def resume(self) -> None:
        """Wait for this process's erasures, and finish those that a crash cut short."""
        if self._running and not _within.get():
            await asyncio.wait(self._running, timeout=self._timeout)
        unfinished = await self._backend.history.unscrubbed()
        if any(position not in self._tries for position, _ in unfinished):
            await self._take_over()

    async def redact_for_abandoned(self) -> None:
        """Worker processes clean the tiers and the log. This is the query records' part."""
        for intent in await self._backend.abandoned_erases():
            await self.index()
            erasures = await self._backend.history.erasures(intent.space)
            await self._redact_unchecked([e for e in erasures if e.position > intent.position])
            await self._backend.settle_erase(intent)

    async def finish(
        self, erasures: Sequence[Entry], redaction: Callable[[], Awaitable[None]]
    ) -> dict[str, str | None]:
        """Clean every place, whatever happens in the others. Return each one's fault, if any."""
        backend = self._backend
        spaces = {erasure.space: position for position, erasure in erasures}
        positions = [position for position, _ in erasures]

        async def log() -> None:
            await self.index()
            await backend.history.scrub(positions)

        async def queries() -> None:
            await redaction()
            await backend.queries.scrub()

        outcomes = {"history": await _fault(self.index()), "queries": await _fault(queries())}
        outcomes |= await self._purge_stores(spaces)
        forget_spaces(spaces)
        outcomes["caches"] = None
        # Last, because with no worker processes a scrubbed log is the sign that all is done.
        if any(outcomes.values()) and not backend.has_worker_processes:
            later = "It is scrubbed with the rest, by this process or the next to open the folder."
            outcomes = {"log": later, **outcomes}
        else:
            outcomes = {"log": await _fault(log()), **outcomes}
        if outcomes["log"]:
            self._tries |= {position: self._tries.get(position, 0) + 1 for position in positions}
        return outcomes

    async def finish_again(self, erasures: Sequence[Entry]) -> dict[str, str | None]:
        """`finish`, for erasures whose text is no longer known. They may be finished already."""
        unscrubbed = {position for position, _ in await self._backend.history.unscrubbed()}
        cut_short = [entry for entry in erasures if entry.position in unscrubbed]
        with self.under_way():
            return await self.finish(erasures, partial(self._redact_unchecked, cut_short))

    async def index(self) -> None:
        """Bring the history index to the log's head from here, as its worker may be down."""
        heads = await heads_of(self._backend.log)
        if worker := self._backend.indexer:
            for partition, head in enumerate(heads):
                while await worker.position(partition) < head and await worker.step(partition):
                    pass

    @contextlib.contextmanager
    def indexing(self) -> Iterator[None]:
        """Keep it there for a while. Reading the history waits for it, and the log goes on."""

        async def follow() -> None:
            while True:
                await asyncio.sleep(_INDEX_EVERY)
                await _fault(self.index())

        task = asyncio.create_task(follow()) if self._backend.indexer else None
        try:
            yield
        finally:
            if task:
                task.cancel()

    async def hint(self, space: str, hints: Sequence[Hint]) -> None:
        """Leave them in each store that answers soon."""

        async def leave(store: Store) -> None:
            with contextlib.suppress(TimeoutError, MnemologError):
                async with asyncio.timeout(_PATIENCE):
                    for each in hints:
                        await leave_hint(store, space, each)

        await asyncio.gather(*map(leave, self._workers.stores))

    async def redact(self, queries: Sequence[MemoryQuery]) -> None:
        if queries:
            await self._backend.queries.append([query.redacted() for query in queries])

    async def _finish_abandoned(self) -> bool:
        """It waits twice as long after each failure, as an attempt holds up saves."""
        unfinished, now = await self._backend.history.unscrubbed(), time.monotonic()
        self._seen = {position: self._seen.get(position, now) for position, _ in unfinished}
        if self._timer:
            self._timer.cancel()
        if unfinished:
            notify = self._workers.runner.notify
            self._timer = asyncio.get_running_loop().call_later(_ABANDONED, notify)
            pauses = {at: _ABANDONED * 2 ** self._tries.get(at, 0) for at in self._seen}
            if any(since + pauses[at] <= now for at, since in self._seen.items()):
                await self._take_over()
        return False

    async def _take_over(self) -> None:
        if self._running or self._backend.is_erasing():
            return
        with self.under_way():
            if not (erasures := await self._backend.history.unscrubbed()):  # It has just ended.
                return
            outcomes = await self.finish(erasures, partial(self._redact_unchecked, erasures))
        for place, reason in outcomes.items():
            if reason:
                logger.warning("An erasure is not finished in %s: %s", place, reason)

    async def _redact_unchecked(self, erasures: Sequence[Entry]) -> None:
        """No one knows the erased text any more, so this goes by time."""
        for position, erasure in erasures:
            since = min(erasure.recorded_at, self._clock()) - _UNCHECKED
            late = [
                query
                async for _, query in self._backend.queries.scan([erasure.space])
                if query.recorded_at >= since
                and not query.erased
                and missed(query, erasure.space, position)
            ]
            await self.redact(late)

    async def _purge_stores(self, spaces: Mapping[str, int]) -> dict[str, str | None]:
        outcomes: dict[str, str | None] = {}
        async with contextlib.AsyncExitStack() as stack:
            projectors = list(self._workers.projectors.values())
            try:
                projectors += await stack.enter_async_context(self._workers.idle())
            except MnemologError as error:
                outcomes["projections"] = f"Those that are not used here cannot be listed. {error}"
            faults = await asyncio.gather(*(_fault(self._purge(p, spaces)) for p in projectors))
        for projector, fault in zip(projectors, faults, strict=True):
            outcomes[projector.name] = fault
            if projector.projection.embeds:
                outcomes["embeddings"] = fault
        return outcomes

    async def _purge(self, projector: Projector, spaces: Mapping[str, int]) -> None:
        for space, position in spaces.items():
            if self._workers.projectors.get(projector.name) is projector:
                with contextlib.suppress(MnemologError):
                    await self._leave_to_its_worker(projector, space, position)
            await projector.purge(space, position)

    async def _leave_to_its_worker(self, projector: Projector, space: str, position: int) -> None:
        """A large space takes a while. A worker that is at it, and needs no model, will end."""
        deadline, runner = time.monotonic() + self._timeout, self._workers.runner
        while True:
            try:
                await self._workers.waiter.reach(projector, space, position, _PATIENCE)
                return
            except ProjectionBehind:
                is_at_it = projector.is_mending(space) or runner.is_working(projector.name)
                is_at_it &= projector.model is None
                if not is_at_it or time.monotonic() > deadline:
                    raise


async def _fault(work: Awaitable[None]) -> str | None:
    try:
        await work
    except MnemologError as error:
        return str(error)
    return None
