"""Running some of a cluster's workers in this process."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Sequence

from mnemolog.backends.cluster.history import HistoryWorker
from mnemolog.config.cluster import WorkerConfig
from mnemolog.drivers.kafka import Fetched
from mnemolog.errors import ConfigError, MnemologError, Unavailable
from mnemolog.events.kafka import witness
from mnemolog.events.kafka.wire import batch_of
from mnemolog.events.postgres import PostgresHistory
from mnemolog.history.folding import describe
from mnemolog.workers.follower import Worker

logger = logging.getLogger("mnemolog")

_TEND_EVERY = 2.0


async def serve(
    workers: Sequence[Worker],
    history: PostgresHistory,
    settings: WorkerConfig,
    chore: Callable[[], Awaitable[None]],
    stop: asyncio.Event,
) -> None:
    """Run workers until `stop` is set, and `chore` beside history's. An outage is waited out.

    Raises WorkerStalled or CorruptData, once the other workers have left their groups.
    """
    log, indexes = history.log, any(isinstance(worker, HistoryWorker) for worker in workers)
    if not await _answered(log.open, stop):
        return
    await log.topics.kafka.server.require("faust")
    from aiokafka.errors import KafkaConnectionError

    from mnemolog.backends.cluster.faust_worker import FaustWorker, WorkerStalled

    async def run(worker: Worker) -> None:
        async def deliver(fetched: Fetched) -> bool:
            is_raw = isinstance(worker, HistoryWorker)
            return await worker.deliver(fetched if is_raw else batch_of(fetched, log.partitions))

        try:
            while not stop.is_set():
                try:
                    await FaustWorker(worker, deliver, log, **settings.model_dump()).run(stop)
                except WorkerStalled as stalled:
                    # Faust gives up if Kafka is down just as it connects.
                    if not isinstance(stalled.__cause__, KafkaConnectionError):
                        raise
                    await _answered(lambda: log.head(0), stop)
        finally:
            stop.set()

    watching = asyncio.create_task(_watch_log(history, always=indexes))
    watching.add_done_callback(lambda task: stop.set() if _failure(task) else None)
    tending = asyncio.create_task(_repeat(chore)) if indexes else None
    outcomes = await asyncio.gather(*map(run, workers), return_exceptions=True)
    if tending:
        tending.cancel()
    watching.cancel()
    for outcome in (_failure(watching), *outcomes):
        if outcome is not None:
            raise outcome


def _failure(task: asyncio.Task[None]) -> BaseException | None:
    return task.exception() if task.done() and not task.cancelled() else None


async def _watch_log(history: PostgresHistory, *, always: bool) -> None:
    """Every worker checks the log as it starts, and the history worker goes on checking."""
    while True:
        with contextlib.suppress(Unavailable, ConfigError):  # The lanes report these.
            await witness.check_continuity(history.log, history.postgres, remember=always)
            if not always:
                return
        await asyncio.sleep(_TEND_EVERY)


async def _answered(request: Callable[[], Awaitable[object]], stop: asyncio.Event) -> bool:
    """Wait for Kafka, unless the worker is stopped first."""
    said = None
    while not stop.is_set():
        try:
            await request()
            return True
        except Unavailable as error:
            if said != (said := str(error)):
                logger.warning("Starting will be retried: %s", error)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(stop.wait(), _TEND_EVERY)
    return False


async def _repeat(chore: Callable[[], Awaitable[None]]) -> None:
    failing = False
    while True:
        try:
            await chore()
            failing = False
        except Exception as error:
            if not failing:
                reason = error if isinstance(error, MnemologError) else describe(error)
                logger.warning("Indexing the queries will be retried: %s", reason)
            failing = True
        await asyncio.sleep(_TEND_EVERY)
