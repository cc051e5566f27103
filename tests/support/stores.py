"""The back ends of the store contracts. Each supplies its setup and nothing else."""

from contextlib import asynccontextmanager

import pytest

from mnemolog.backends.sqlite_stores import sqlite_store
from mnemolog.events.values import new_id
from mnemolog.projections.base import Address, Commit, Swap
from mnemolog.projections.catalog import BUILT_IN
from mnemolog.projections.search.embeddings import Embeddings
from mnemolog.projections.search.sqlite import SqliteEmbeddingCache
from tests.support.fakes import WordEmbedder
from tests.support.servers import TIMEOUT, new_cluster, server_stores, wipe
from tests.support.states import SAMPLES

BACK_ENDS = ["memory", "file", pytest.param("servers", marks=pytest.mark.cluster)]
HOSTS = {
    "short_term": ["redis"],
    "working": ["redis"],
    "long_term": ["postgres"],
    "semantic": ["neo4j"],
    "keywords": ["weaviate", "postgres"],
    "vectors": ["weaviate", "postgres"],
}


@asynccontextmanager
async def open_store(back_end, name, folder, embedder=None):
    """An empty store for the projection of that name."""
    embedder = embedder or WordEmbedder()
    if back_end == "servers":
        cluster = new_cluster()
        servers = server_stores(cluster, embedder, TIMEOUT)
        try:
            yield next(store for projection, store in servers.stores if projection.name == name)
        finally:
            await servers.close()
            await wipe(cluster, *HOSTS[name])
    else:
        embeddings = Embeddings(embedder, SqliteEmbeddingCache(None))
        path = folder / f"{name}.db" if back_end == "file" else None
        store = sqlite_store(BUILT_IN[name], path, embeddings)
        try:
            yield store
        finally:
            await store.close()
            await embeddings.close()


def at(space, name, cls):
    return Address(space, cls.key(name))


def sample(projection, text):
    """One change to a projection's store."""
    make = next(make for name, make in SAMPLES.values() if name == projection)
    name, state = make("name", text)
    return {at("user", name, type(state)): state}


async def planned(store, changes, *, generation=1, partition=0, collect_before=None):
    """A commit from the checkpoint as it is now."""
    register = f"checkpoint/{generation}/{partition}"
    (held,) = await store.registers([register])
    return Commit(generation, partition, Swap(register, held, new_id()), changes, collect_before)


async def write(store, changes, **options):
    assert await store.commit(await planned(store, changes, **options))


def dumped(states):
    """As JSON, since `==` takes 1 for True and ignores the order of keys."""
    return {where: state.model_dump_json() for where, state in states.items()}
