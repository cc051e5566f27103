"""The cluster's stores, on Redis, Postgres, Neo4j and Weaviate. Nothing here connects."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import Any

from pydantic import SecretStr

from mnemolog.backends.base import Dispensable
from mnemolog.config.cluster import ClusterConfig
from mnemolog.drivers.neo4j import Neo4j
from mnemolog.drivers.postgres import Postgres
from mnemolog.drivers.redis import Redis
from mnemolog.drivers.weaviate import Weaviate
from mnemolog.projections.base import Projection, Store
from mnemolog.projections.hot.redis import RedisHotStore
from mnemolog.projections.long_term.fold import LONG_TERM
from mnemolog.projections.long_term.postgres import PostgresRecordStore
from mnemolog.projections.postgres import PostgresStore
from mnemolog.projections.search.embeddings import Embeddings
from mnemolog.projections.search.folds import KEYWORDS, VECTORS
from mnemolog.projections.search.weaviate import WeaviateKeywords, WeaviateVectors
from mnemolog.projections.semantic.fold import SEMANTIC
from mnemolog.projections.semantic.neo4j import Neo4jGraphStore
from mnemolog.projections.short_term.fold import SHORT_TERM
from mnemolog.projections.working.fold import WORKING


class Servers:
    """The connections that the stores share."""

    def __init__(self, cluster: ClusterConfig, timeout: float) -> None:
        self._namespace, self._shards = cluster.namespace, cluster.weaviate.shards
        self.redis = Redis(
            cluster.redis.url.get_secret_value(), ca_file=cluster.redis.ca_file, timeout=timeout
        )
        self.postgres = Postgres(
            cluster.postgres.url.get_secret_value(),
            schema=cluster.namespace,
            ca_file=cluster.postgres.ca_file,
            timeout=timeout,
        )
        self.neo4j = Neo4j(
            cluster.neo4j.url,
            user=cluster.neo4j.username,
            password=_revealed(cluster.neo4j.password),
            ca_file=cluster.neo4j.ca_file,
            timeout=timeout,
        )
        self.weaviate = Weaviate(
            cluster.weaviate.url,
            grpc_host=cluster.weaviate.grpc_host,
            grpc_port=cluster.weaviate.grpc_port,
            api_key=_revealed(cluster.weaviate.api_key),
            ca_file=cluster.weaviate.ca_file,
            timeout=timeout,
        )

    def store(self, projection: Projection, embeddings: Embeddings | None) -> Store:
        """One that needs no queries of its own takes a plain table in Postgres."""
        redis, postgres, namespace = self.redis, self.postgres, self._namespace
        placing: dict[str, Any] = {"namespace": namespace, "shards": self._shards}
        if projection.embeds:
            assert embeddings is not None
            return WeaviateVectors(self.weaviate, postgres, embeddings, **placing)
        hot = partial(RedisHotStore, projection, redis, namespace=namespace)
        own: dict[str, Callable[[], Store]] = {
            SHORT_TERM.name: partial(hot, prefix="stm"),
            WORKING.name: partial(hot, prefix="wm"),
            LONG_TERM.name: partial(PostgresRecordStore, postgres),
            SEMANTIC.name: partial(Neo4jGraphStore, self.neo4j, namespace=namespace),
            KEYWORDS.name: partial(WeaviateKeywords, self.weaviate, postgres, **placing),
        }
        return own.get(projection.stored_as, partial(PostgresStore, projection, postgres))()

    def dispensable(self, patience: float) -> list[Dispensable]:
        return [
            Dispensable((SHORT_TERM.name, WORKING.name), partial(self.redis.ping, patience)),
            Dispensable((SEMANTIC.name,), partial(self.neo4j.ping, patience)),
            Dispensable((KEYWORDS.name, VECTORS.name), partial(self.weaviate.ping, patience)),
        ]

    async def close(self) -> None:
        await _each(part.close for part in (self.redis, self.postgres, self.neo4j, self.weaviate))


async def init_stores(stores: Iterable[Any]) -> None:
    """Make or migrate their schemas. It can be repeated.

    Raises ConfigError for a server setting that would lose data, and FormatTooNew.
    """
    await _each(store.init for store in stores)


def _revealed(secret: SecretStr | None) -> str | None:
    return None if secret is None else secret.get_secret_value()


async def _each(steps: Iterable[Callable[[], Awaitable[None]]]) -> None:
    """Run all at once and to their end, then raise the first failure."""
    for outcome in await asyncio.gather(*(step() for step in steps), return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome
