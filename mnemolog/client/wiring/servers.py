"""The cluster profile's stores, on Redis, Postgres, Neo4j and Weaviate. Nothing here connects."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

from pydantic import SecretStr

from mnemolog.client.cluster_config import ClusterConfig
from mnemolog.drivers.neo4j import Neo4j
from mnemolog.drivers.postgres import Postgres
from mnemolog.drivers.redis import Redis
from mnemolog.drivers.weaviate import Weaviate
from mnemolog.models.embedder import Embedder
from mnemolog.projections.base import Projection, Store
from mnemolog.projections.hot.redis import RedisHotStore
from mnemolog.projections.long_term.postgres import PostgresRecordStore
from mnemolog.projections.search.embeddings import Embeddings
from mnemolog.projections.search.postgres import PostgresEmbeddingCache
from mnemolog.projections.search.weaviate import WeaviateKeywords, WeaviateVectors
from mnemolog.projections.semantic.neo4j import Neo4jGraphStore
from mnemolog.projections.short_term.fold import SHORT_TERM
from mnemolog.projections.working.fold import WORKING

_ServerStore = (
    RedisHotStore | PostgresRecordStore | Neo4jGraphStore | WeaviateKeywords | WeaviateVectors
)


@dataclass(frozen=True)
class ServerStores:
    """The stores, and the connections that they share."""

    redis: Redis
    postgres: Postgres
    neo4j: Neo4j
    weaviate: Weaviate
    embeddings: Embeddings | None
    _stores: Sequence[_ServerStore]

    @property
    def stores(self) -> list[tuple[Projection, Store]]:
        return [(store.projection, store) for store in self._stores]

    async def init(self, names: Collection[str] | None = None) -> None:
        """Make or migrate the schemas of these projections, by default all. It can be repeated.

        Raises ConfigError for a server setting that would lose data, and FormatTooNew.
        """
        await _each(s.init for s in self._stores if names is None or s.projection.name in names)

    async def close(self) -> None:
        shared = (self.embeddings, self.redis, self.postgres, self.neo4j, self.weaviate)
        await _each(part.close for part in shared if part is not None)


def server_stores(
    cluster: ClusterConfig, embedder: Embedder | None, timeout: float
) -> ServerStores:
    namespace = cluster.namespace
    redis = Redis(
        cluster.redis.url.get_secret_value(), ca_file=cluster.redis.ca_file, timeout=timeout
    )
    postgres = Postgres(
        cluster.postgres.url.get_secret_value(),
        schema=namespace,
        ca_file=cluster.postgres.ca_file,
        timeout=timeout,
    )
    neo4j = Neo4j(
        cluster.neo4j.url,
        user=cluster.neo4j.username,
        password=_revealed(cluster.neo4j.password),
        ca_file=cluster.neo4j.ca_file,
        timeout=timeout,
    )
    weaviate = Weaviate(
        cluster.weaviate.url,
        grpc_port=cluster.weaviate.grpc_port,
        api_key=_revealed(cluster.weaviate.api_key),
        ca_file=cluster.weaviate.ca_file,
        timeout=timeout,
    )
    stores: list[_ServerStore] = [
        RedisHotStore(SHORT_TERM, redis, prefix="stm", namespace=namespace),
        RedisHotStore(WORKING, redis, prefix="wm", namespace=namespace),
        PostgresRecordStore(postgres),
        Neo4jGraphStore(neo4j, namespace=namespace),
        WeaviateKeywords(weaviate, postgres, namespace=namespace),
    ]
    embeddings = None
    if embedder is not None:
        embeddings = Embeddings(embedder, PostgresEmbeddingCache(postgres))
        stores.append(WeaviateVectors(weaviate, postgres, embeddings, namespace=namespace))
    return ServerStores(redis, postgres, neo4j, weaviate, embeddings, stores)


def _revealed(secret: SecretStr | None) -> str | None:
    return None if secret is None else secret.get_secret_value()


async def _each(steps: Iterable[Callable[[], Awaitable[None]]]) -> None:
    """Run all at once and to their end, then raise the first failure."""
    for outcome in await asyncio.gather(*(step() for step in steps), return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome
