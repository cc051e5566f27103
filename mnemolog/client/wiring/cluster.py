"""The cluster profile: the log on Kafka, its indexes in Postgres, and a server for each store."""

from collections.abc import Callable
from datetime import datetime

from mnemolog.client.cluster_config import ClusterConfig
from mnemolog.client.config import MemoryConfig
from mnemolog.client.wiring.embedded import sqlite_stores
from mnemolog.client.wiring.parts import Parts, projectors
from mnemolog.client.wiring.servers import server_stores
from mnemolog.drivers.kafka import Access, Kafka
from mnemolog.events.kafka.intents import Intents
from mnemolog.events.kafka.log import KafkaLog
from mnemolog.events.kafka.queries import KafkaQueryLog
from mnemolog.events.kafka.topics import Topics
from mnemolog.events.postgres import PostgresHistory
from mnemolog.models.embedder import Embedder
from mnemolog.workers.history import HistoryWorker
from mnemolog.workers.runtime import RemoteRuntime


def wire_cluster(
    config: MemoryConfig,
    cluster: ClusterConfig,
    embedder: Embedder | None,
    clock: Callable[[], datetime],
) -> Parts:
    topics = kafka_topics(cluster, config.timeout)
    servers = server_stores(cluster, embedder, config.timeout)
    log = KafkaLog(topics)
    history = PostgresHistory(log, servers.postgres, timeout=config.timeout)
    makers = sqlite_stores(servers.embeddings)
    return Parts(
        log=log,
        history=history,
        queries=KafkaQueryLog(topics, servers.postgres),
        projectors=projectors(config, servers.stores, log, history, embedder, clock),
        runtime=lambda jobs: RemoteRuntime(),
        scratch=lambda name: makers[name][1](None),
        closers=[servers.close, topics.kafka.close],
        indexer=HistoryWorker(history),
        embeddings=servers.embeddings,
        intents=Intents(servers.postgres),
    )


def kafka_topics(cluster: ClusterConfig, timeout: float) -> Topics:
    settings = cluster.kafka
    access = Access(
        bootstrap_servers=settings.bootstrap_servers,
        security_protocol=settings.security_protocol,
        sasl_mechanism=settings.sasl_mechanism,
        username=settings.username,
        password=settings.password.get_secret_value() if settings.password else None,
        ca_file=settings.ca_file,
    )
    return Topics(Kafka(access, timeout=timeout), cluster.namespace)
