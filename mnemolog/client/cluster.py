"""What only a cluster has: setting it up, its workers, and their part of the status."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta

from mnemolog.client.cluster_config import ClusterConfig
from mnemolog.client.config import MemoryConfig
from mnemolog.client.engine import Engine
from mnemolog.client.purging import redact_for_abandoned
from mnemolog.client.wiring.cluster import kafka_topics
from mnemolog.client.wiring.parts import TIERS
from mnemolog.client.wiring.servers import server_stores
from mnemolog.drivers.kafka import Fetched
from mnemolog.errors import ConfigError, MnemologError, Unavailable
from mnemolog.events import postgres
from mnemolog.events.kafka import queries, witness
from mnemolog.events.kafka.topics import Layout
from mnemolog.events.kafka.wire import Malformed, batch_of
from mnemolog.events.postgres import PostgresHistory
from mnemolog.models.settings import EmbedderSettings
from mnemolog.workers.folding import describe
from mnemolog.workers.history import HISTORY, HistoryWorker
from mnemolog.workers.runtime import Worker

logger = logging.getLogger("mnemolog")

_MALFORMED_SHOWN = 100
_TEND_EVERY = 2.0


@dataclass(frozen=True)
class ClusterStatus:
    """A part that could not be read is left empty, and `errors` says why."""

    # The processes in each worker's consumer group, history's included.
    workers: dict[str, int] = field(default_factory=dict)
    history_lag: int | None = None
    # How many records of the log are no events, and the latest of them.
    malformed_count: int = 0
    malformed: list[Malformed] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


async def init_cluster(config: MemoryConfig, cluster: ClusterConfig) -> Layout:
    """Make or migrate the topics and every store's schema. It is safe to repeat."""
    layout = await init_topics(config, cluster)
    embedder = config.embedder
    built = embedder.build() if isinstance(embedder, EmbedderSettings) else embedder
    servers = server_stores(cluster, built, config.timeout)
    try:
        await servers.init([name for name in TIERS if getattr(config, TIERS[name]).enabled])
        for tables in (postgres.TABLES, queries.TABLES, witness.TABLES):
            await servers.postgres.migrate(tables)
    finally:
        await servers.close()
    return layout


async def init_topics(config: MemoryConfig, cluster: ClusterConfig) -> Layout:
    topics, wanted = kafka_topics(cluster, config.timeout), cluster.kafka
    try:
        made = await topics.kafka.describe(topics.saves)
        asked = "partitions" in wanted.model_fields_set
        if made and asked and (await topics.recorded(made) or made.partitions) != wanted.partitions:
            raise ConfigError(
                f"cluster.kafka.partitions is {wanted.partitions}, but {made.name} was made with "
                "another count, and changing it would move spaces away from their events. Remove "
                "the setting, or `mnemolog backup` and restore into a new namespace."
            )
        return await topics.init(
            partitions=wanted.partitions,
            replication_factor=wanted.replication_factor,
            compaction_lag=wanted.compaction_lag,
            query_retention=config.query_retention,
        )
    finally:
        await topics.kafka.close()


def cluster_workers(engine: Engine) -> dict[str, Worker]:
    return {HISTORY: HistoryWorker(history_of(engine)), **engine.workers}


def choose_workers(engine: Engine, names: Sequence[str]) -> list[str]:
    known = list(cluster_workers(engine))
    for name in names:
        if name in TIERS:
            engine.projector(name)  # Says why, if it is turned off.
        elif name not in (*known, "all"):
            raise ConfigError(
                f"No worker is called {name!r}, or its settings turn it off. "
                f"Use: {', '.join(known)} or all."
            )
    # So a deployment that names its workers one by one has a profile, whatever release it is from.
    names = [*names, "profile"] if "long_term" in names else names
    return [name for name in known if name in names or "all" in names]


async def run_workers(engine: Engine, names: Sequence[str], stop: asyncio.Event) -> None:
    """Run workers on the engine's loop until `stop` is set. An outage is waited out.

    Raises WorkerStalled or CorruptData, once the other workers have left their groups.
    """
    cluster, log, known = engine.config.cluster, history_of(engine).log, cluster_workers(engine)
    assert cluster is not None
    if not await _answered(log.open, stop):
        return
    await log.topics.kafka.server.require("faust")
    from aiokafka.errors import KafkaConnectionError

    from mnemolog.workers.faust_runtime import FaustWorker, WorkerStalled

    async def run(worker: Worker) -> None:
        async def deliver(fetched: Fetched) -> None:
            if isinstance(worker, HistoryWorker):
                await worker.deliver_records(fetched)
            else:
                await worker.deliver(batch_of(fetched, log.partitions))

        try:
            while not stop.is_set():
                try:
                    await FaustWorker(worker, deliver, log, **cluster.worker.model_dump()).run(stop)
                except WorkerStalled as stalled:
                    # Faust gives up if Kafka is down just as it connects.
                    if not isinstance(stalled.__cause__, KafkaConnectionError):
                        raise
                    await _answered(lambda: log.head(0), stop)
        finally:
            stop.set()

    watching = asyncio.create_task(_watch_log(history_of(engine), always=HISTORY in names))
    watching.add_done_callback(lambda task: stop.set() if _failure(task) else None)
    tending = asyncio.create_task(_tend_queries(engine)) if HISTORY in names else None
    outcomes = await asyncio.gather(*(run(known[name]) for name in names), return_exceptions=True)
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


async def _tend_queries(engine: Engine) -> None:
    log, failing = engine.parts.queries, False
    assert isinstance(log, queries.KafkaQueryLog)
    while True:
        try:
            await log.expire(engine.clock() - timedelta(seconds=engine.config.query_retention))
            await log.tend()
            await redact_for_abandoned(engine)
            failing = False
        except Exception as error:
            if not failing:
                reason = error if isinstance(error, MnemologError) else describe(error)
                logger.warning("Indexing the queries will be retried: %s", reason)
            failing = True
        await asyncio.sleep(_TEND_EVERY)


async def cluster_status(engine: Engine) -> ClusterStatus:
    """Call it on the engine's loop. It waits for no worker, and an outage does not raise."""
    history = history_of(engine)

    async def index() -> ClusterStatus:
        try:
            await witness.check_continuity(history.log, history.postgres)
            positions = await history.positions()
            lag = sum(max(0, h - p) for h, p in zip(await engine.heads(), positions, strict=True))
            return ClusterStatus({}, lag, *await history.malformed(_MALFORMED_SHOWN))
        except MnemologError as error:
            return ClusterStatus(errors=[str(error)])

    async def groups() -> ClusterStatus:
        try:
            return ClusterStatus(await history.log.topics.workers([HISTORY, *engine.workers]))
        except MnemologError as error:
            return ClusterStatus(errors=[str(error)])

    indexed, joined = await asyncio.gather(index(), groups())
    errors = list(dict.fromkeys(indexed.errors + joined.errors))
    return replace(indexed, workers=joined.workers, errors=errors)


def history_of(engine: Engine) -> PostgresHistory:
    assert isinstance(engine.history, PostgresHistory), "the engine must be a cluster's"
    return engine.history
