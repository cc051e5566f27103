"""The log's three ports, on SQLite or on Kafka and Postgres, for their contract suites."""

import asyncio
import os
import secrets
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from typing import NamedTuple

import pytest

from mnemolog import MemoryConfig
from mnemolog.events.base import Logged
from mnemolog.events.saves import Erased, MemorySaved, Removal
from mnemolog.events.sqlite import SqliteLog
from mnemolog.events.sqlite_queries import SqliteQueryLog

NOW = datetime(2026, 3, 1, tzinfo=UTC)
BACKENDS = ["sqlite", pytest.param("kafka", marks=pytest.mark.cluster)]


def note(text="a note", space="user", **fields):
    return MemorySaved(space=space, text=text, recorded_at=NOW, **fields)


def erasure(*events):
    removed = [Removal(event=event.id, position=0, after=None) for event in events]
    return Erased(space=events[0].space, removed=removed, recorded_at=NOW)


async def append(log, *events):
    return list(map(Logged, await log.append(events), events))


async def read_all(log, partition, limit=100):
    entries, after = [], 0
    while (batch := await log.read(partition, after, limit)).end > after:
        entries += batch.entries
        after = batch.end
    return entries


class Ports(NamedTuple):
    log: object
    history: object
    queries: object


class SqliteBackend:
    def __init__(self, folder):
        self._folder = folder
        self._closers = []

    async def open(self):
        log, queries = SqliteLog(self._folder / "log.db"), SqliteQueryLog(self._folder / "queries")
        self._closers += [log.close, queries.close]
        await log.open()
        return Ports(log, log, queries)

    async def close(self):
        for close in self._closers:
            await close()


class KafkaBackend:
    def __init__(self, **kafka):
        config = MemoryConfig.load(os.environ["TEST_CLUSTER_CONFIG"])
        settings = config.cluster.kafka.model_copy(update={"partitions": 3} | kafka)
        namespace = f"test_{secrets.token_hex(6)}"
        self.cluster = config.cluster.model_copy(update={"namespace": namespace, "kafka": settings})
        self._config = config
        self._closers = []
        self._feeders = []

    async def init(self):
        from mnemolog.backends.cluster.topics import init_topics

        return await init_topics(self._config, self.cluster)

    async def open(self, *, indexing=True, timeout=20):
        from mnemolog.backends.cluster.topics import kafka_topics
        from mnemolog.events.kafka.log import KafkaLog
        from mnemolog.events.kafka.queries import KafkaQueryLog
        from mnemolog.events.postgres import PostgresHistory

        topics, postgres = kafka_topics(self.cluster, 20), self.postgres()
        log, queries = KafkaLog(topics), KafkaQueryLog(topics, postgres)
        history = PostgresHistory(log, postgres, timeout=timeout)
        self._closers += [log.close, queries.close, topics.kafka.close]
        await log.open()
        if indexing and not self._feeders:
            self._feeders.append(asyncio.create_task(_feed(history)))
        return Ports(log, history, queries)

    def postgres(self):
        from mnemolog.drivers.postgres import Postgres

        url, ca_file = self.cluster.postgres.url.get_secret_value(), self.cluster.postgres.ca_file
        postgres = Postgres(url, schema=self.cluster.namespace, ca_file=ca_file, timeout=20)
        self._closers.append(postgres.close)
        return postgres

    async def sql(self, statement):
        async with self.postgres().connection() as connection:
            return await connection.fetch(statement)

    async def wipe(self):
        await self.sql(f"DROP SCHEMA IF EXISTS {self.cluster.namespace} CASCADE")

    async def close(self):
        from tests.support.cluster import delete_topics

        for feeder in self._feeders:
            feeder.cancel()
            await asyncio.wait([feeder])
        await asyncio.gather(self.wipe(), delete_topics(self.cluster))
        for close in self._closers:
            await close()
        assert all(feeder.cancelled() or feeder.result() for feeder in self._feeders)


async def index(history, partition):
    from mnemolog.backends.cluster.history import HistoryWorker

    while await HistoryWorker(history).step(partition):
        pass


async def _feed(history):
    while True:
        for partition in range(history.log.partitions):
            await index(history, partition)
        await asyncio.sleep(0.02)


@asynccontextmanager
async def backend_of(name, folder=None, **kafka):
    backend = SqliteBackend(folder) if name == "sqlite" else KafkaBackend(**kafka)
    try:
        if name == "kafka":
            await backend.init()
        yield backend
    finally:
        await backend.close()
