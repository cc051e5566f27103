"""Looking after a memory as a whole: its log, its status, rebuilds and verification."""

from collections.abc import Callable, Sequence
from copy import deepcopy

from mnemolog.admin.erasure import Erasure
from mnemolog.admin.retention import apply_retention
from mnemolog.admin.serving import run_workers
from mnemolog.admin.status import Status, parked_spaces, status
from mnemolog.admin.verification import Verification, verify
from mnemolog.client.handle import MAX_PAGE, OnEngine
from mnemolog.client.watching import After, AsyncWatch, Watch
from mnemolog.errors import InvalidInput
from mnemolog.events.base import Entry, Logged
from mnemolog.events.log import heads_of
from mnemolog.events.queries import MemoryQuery
from mnemolog.events.values import LAST_POSITION
from mnemolog.producers.drafts import check_count, check_name, check_names
from mnemolog.runtime.loop import Blocking, blocking, on_core
from mnemolog.workers.projector import Projector
from mnemolog.workers.rebuild import Progress, Rebuilt, rebuild, switch_back
from mnemolog.workers.status import (
    ParkedSpace,
)


class AsyncOperations(OnEngine):
    @on_core
    async def flush(self, *, progress: Progress | None = None) -> None:
        """Wait until every earlier write is enriched and in every tier, and queries are recorded.

        Work that lacks its model is not waited for: one warning says so, and `status` shows it.
        """
        await self._parts.flush(progress)

    @on_core
    async def status(self, *, exact: bool = False) -> Status:
        """Each worker's lag, counts and errors, and the latest reads. It waits for no worker.

        A large store's counts are `estimated`, unless `exact` asks for it to be read whole.
        """
        return await status(self._parts, exact)

    @on_core
    async def heads(self) -> list[int]:
        """The last position in each partition of the log."""
        return await heads_of(self._parts.log)

    @on_core
    async def monitor(self, workers: Sequence[str] | None = None) -> None:
        """Report lag and sizes as gauges, through the process's OpenTelemetry meter provider.

        It lasts until this memory is closed or another is monitored. The stores are asked only
        when metrics are collected, and with `workers` only the stores of those workers.
        """
        from mnemolog.admin.monitor import Monitor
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
        return await switch_back(self._parts.workers.projector(name), progress)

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
        named = None if spaces is None else check_names("spaces", spaces)
        return await verify(self._parts, self._chosen(name), named, repair, progress)

    @on_core
    async def apply_retention(
        self, *, spaces: Sequence[str] | None = None, dry_run: bool = False
    ) -> list[Erasure]:
        """Erase, for good, the records that are older than the `retention` setting allows.

        It returns a report for each space that had any. It is safe to run again after a failure.
        """
        named = None if spaces is None else check_names("spaces", spaces)
        return await apply_retention(self._parts, self._core, named, dry_run=dry_run)

    @on_core
    async def parked(self, *, retry: bool = False) -> list[ParkedSpace]:
        """The spaces that a projection has stopped. With `retry`, those that stay stopped."""
        if retry:
            for parked in await self.parked():
                await self._parts.workers.projector(parked.projection).repair(parked.space)
            self._parts.workers.runner.notify()
        return await parked_spaces(self._chosen(None), self._parts.log, self._parts.clock())

    @on_core
    async def events(
        self, space: str | None = None, *, after: int = 0, limit: int = 100, partition: int = 0
    ) -> list[Entry]:
        """The MemorySave events after a position: a space's, or else a partition's."""
        parts = self._parts
        check_count("after", after, least=0, most=LAST_POSITION)
        check_count("limit", limit, most=MAX_PAGE)
        await parts.log.open()
        if space is not None:
            return await parts.history.events(check_name("space", space), after=after, limit=limit)
        if partition not in range(parts.log.partitions):
            raise InvalidInput(f"partition must be from 0 to {parts.log.partitions - 1}.")
        entries: list[Entry] = []
        while len(entries) < limit:
            batch = await parts.log.read(partition, after, limit - len(entries))
            if batch.end == after:
                break
            entries += (await parts.history.without_erased(batch)).entries
            after = batch.end
        return deepcopy(entries)  # The workers may hold the same events.

    def watch(
        self, space: str | None = None, after: After = None, timeout: float | None = None
    ) -> AsyncWatch:
        """Iterate over the events of a space, or of all, as any client appends them.

        It starts from this call, or `after` a position. It ends once `timeout` seconds pass with
        no event, or when it or the memory is closed. It gives no event that has been erased.
        """
        return AsyncWatch(self._engine, space, after, timeout)

    @on_core
    async def queries(
        self, space: str | None = None, *, after: int = 0, limit: int = 100
    ) -> list[Logged[MemoryQuery]]:
        """The MemoryQuery events after a position in their own stream, oldest first."""
        check_count("after", after, least=0, most=LAST_POSITION)
        check_count("limit", limit, most=MAX_PAGE)
        spaces = None if space is None else [check_name("space", space)]
        await self._parts.recorder.flush()
        found = []
        async for logged in self._parts.backend.queries.scan(spaces, after=after):
            found.append(logged)
            if len(found) == limit:
                break
        return found

    @on_core
    async def query(self, query_id: str) -> MemoryQuery | None:
        """One MemoryQuery event, or None if there is none or it has expired."""
        await self._parts.log.open()
        await self._parts.recorder.flush()
        return await self._parts.backend.queries.get(check_name("query_id", query_id))

    def workers(self, names: Sequence[str] = ("all",)) -> list[str]:
        """The names of the workers that `run_workers` runs when it is given these."""
        return [worker.name for worker in self._parts.workers.chosen(check_names("names", names))]

    @on_core
    async def run_workers(
        self, names: Sequence[str] = ("all",), *, until: Callable[[], bool] = lambda: False
    ) -> None:
        """Run a cluster's workers in this process, as `mnemolog worker` does.

        `until` is asked several times a second, and must not block. Once it is true, the batches in
        hand are finished and this returns. An outage is waited out. A worker that stalls raises.
        """
        await run_workers(self._parts, check_names("names", names), until)

    def _chosen(self, name: str | None) -> list[Projector]:
        if name in (None, "all"):
            return list(self._parts.workers.projectors.values())
        return [self._parts.workers.projector(check_name("name", name))]


class Operations(Blocking[AsyncOperations]):
    flush = blocking(AsyncOperations.flush)
    status = blocking(AsyncOperations.status)
    heads = blocking(AsyncOperations.heads)
    monitor = blocking(AsyncOperations.monitor)
    rebuild = blocking(AsyncOperations.rebuild)
    switch_back = blocking(AsyncOperations.switch_back)
    verify = blocking(AsyncOperations.verify)
    apply_retention = blocking(AsyncOperations.apply_retention)
    parked = blocking(AsyncOperations.parked)
    events = blocking(AsyncOperations.events)
    queries = blocking(AsyncOperations.queries)
    query = blocking(AsyncOperations.query)
    run_workers = blocking(AsyncOperations.run_workers)

    def workers(self, names: Sequence[str] = ("all",)) -> list[str]:
        """See `AsyncMemory.workers`."""
        return self.aio.workers(names)

    def watch(
        self, space: str | None = None, after: After = None, timeout: float | None = None
    ) -> Watch:
        """See `AsyncMemory.watch`."""
        return Watch(self.aio.watch(space, after, timeout))
