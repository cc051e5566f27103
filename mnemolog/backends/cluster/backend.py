"""The log on Kafka, its indexes in Postgres, and a server for each store."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

from mnemolog.backends.base import Backend, ClusterStatus, Dispensable, Intent, Table
from mnemolog.backends.cluster import serving
from mnemolog.backends.cluster.history import HistoryWorker
from mnemolog.backends.cluster.intents import Intents
from mnemolog.backends.cluster.servers import Servers, init_stores
from mnemolog.backends.cluster.tables import PostgresTable
from mnemolog.backends.cluster.topics import init_topics, kafka_topics
from mnemolog.config.settings import MemoryConfig
from mnemolog.drivers.postgres import Tables
from mnemolog.errors import MnemologError
from mnemolog.events import postgres
from mnemolog.events.kafka import witness
from mnemolog.events.kafka.log import KafkaLog
from mnemolog.events.kafka.queries import TABLES as QUERY_TABLES
from mnemolog.events.kafka.queries import KafkaQueryLog
from mnemolog.events.log import heads_of
from mnemolog.events.postgres import PostgresHistory
from mnemolog.projections.base import CUSTOM, Projection, Store
from mnemolog.projections.search.embeddings import Embeddings
from mnemolog.projections.search.postgres import PostgresEmbeddingCache
from mnemolog.workers.follower import Worker
from mnemolog.workers.status import lag

_MALFORMED_SHOWN = 100
# How long each round of chores spends on what an earlier release left unindexed.
_INDEXING_SECONDS = 2.0
_COMPACTED_LATER = "Never served again. Kafka drops the bytes when it compacts."
_STORED = "SELECT table_name FROM information_schema.tables WHERE table_schema = $1"


class ClusterBackend(Backend):
    has_worker_processes = True
    lingering = {"log": _COMPACTED_LATER, "queries": _COMPACTED_LATER}

    def __init__(self, config: MemoryConfig) -> None:
        assert config.cluster is not None
        self._config, self._cluster = config, config.cluster
        self.place = f"namespace {config.cluster.namespace}"
        self.stall_timeout = config.cluster.worker.stall_timeout
        self._topics = kafka_topics(config.cluster, config.timeout)
        self._servers = Servers(config.cluster, config.timeout)
        self._postgres = self._servers.postgres
        self._log = KafkaLog(self._topics)
        self._history = PostgresHistory(self._log, self._postgres, timeout=config.timeout)
        self._queries = KafkaQueryLog(self._topics, self._postgres)
        self._intents = Intents(self._postgres)
        self.indexer = HistoryWorker(self._history)

    @property
    def log(self) -> KafkaLog:
        return self._log

    @property
    def history(self) -> PostgresHistory:
        return self._history

    @property
    def queries(self) -> KafkaQueryLog:
        return self._queries

    def store(self, projection: Projection, embeddings: Embeddings | None) -> Store:
        return self._servers.store(projection, embeddings)

    def embedding_cache(self) -> PostgresEmbeddingCache:
        return PostgresEmbeddingCache(self._postgres)

    async def stored(self, built_in: Collection[str]) -> Collection[str]:
        rows = await self._postgres.fetch(postgres.TABLES, _STORED, self._cluster.namespace)
        custom = (name for (name,) in rows if name.startswith(CUSTOM) and name.endswith("_states"))
        return [*built_in, *sorted(name.removesuffix("_states") for name in custom)]

    def table(self, name: str, ddl: str, *, durable: bool) -> Table:
        return PostgresTable(self._postgres, Tables(name, ddl))

    async def close(self) -> None:
        await self._queries.close()
        await self._log.close()
        await self._servers.close()
        await self._topics.kafka.close()

    async def init(self, stores: Sequence[Store]) -> dict[str, Any]:
        topic, partitions = await init_topics(self._config, self._cluster)
        await init_stores(stores)
        for tables in (postgres.TABLES, QUERY_TABLES, witness.TABLES):
            await self._postgres.migrate(tables)
        return {"namespace": self._cluster.namespace, "topic": topic.name, "partitions": partitions}

    def dispensable(self) -> Sequence[Dispensable]:
        return self._servers.dispensable(min(self._cluster.degrade_after, self._config.timeout))

    async def note_erase(self, space: str, position: int) -> Intent:
        return await self._intents.note(space, position)

    async def settle_erase(self, intent: Intent) -> None:
        await self._intents.settle(intent)

    async def abandoned_erases(self) -> Sequence[Intent]:
        return await self._intents.abandoned()

    async def serve(
        self, workers: Sequence[Worker], chore: Callable[[], Awaitable[None]], stop: asyncio.Event
    ) -> None:
        async def tend() -> None:
            await chore()
            await self._queries.tend()
            until = time.monotonic() + _INDEXING_SECONDS
            while time.monotonic() < until and await self._history.index_more():
                pass

        await serving.serve(workers, self._history, self._cluster.worker, tend, stop)

    async def status(self, workers: Sequence[str]) -> ClusterStatus:
        """It waits for no worker, and an outage does not raise."""

        async def index() -> ClusterStatus:
            await witness.check_continuity(self._log, self._postgres)
            positions = await self._history.positions()
            behind = lag(await heads_of(self._log), positions)
            return ClusterStatus({}, behind, *await self._history.malformed(_MALFORMED_SHOWN))

        async def groups() -> ClusterStatus:
            return ClusterStatus(await self.processes(workers))

        indexed, joined = await asyncio.gather(_or_its_error(index()), _or_its_error(groups()))
        errors = list(dict.fromkeys(indexed.errors + joined.errors))
        return replace(indexed, workers=joined.workers, errors=errors)

    async def processes(self, workers: Sequence[str]) -> dict[str, int]:
        return await self._topics.workers(list(workers))

    async def index_progress(self) -> tuple[Sequence[int], int]:
        return await self._history.positions(), (await self._history.malformed(1))[0]


open_backend = ClusterBackend


async def _or_its_error(status: Awaitable[ClusterStatus]) -> ClusterStatus:
    try:
        return await status
    except MnemologError as error:
        return ClusterStatus(errors=[str(error)])
