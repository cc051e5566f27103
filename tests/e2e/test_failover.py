"""Stores whose name has moved to another node, or whose connections have stalled."""

import asyncio
import json
import os
import subprocess
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from mnemolog.drivers.redis import Redis
from mnemolog.errors import StoreUnavailable
from tests.e2e.test_server_outages import TIERS, changed, opened
from tests.support.relay import Relay, free_port
from tests.support.servers import destroy, new_cluster
from tests.support.stores import sample, write

pytestmark = pytest.mark.cluster


@pytest.fixture
async def cluster():
    yield (cluster := new_cluster())
    await destroy(cluster)


def url_of(cluster, server):
    url = getattr(cluster, server).url
    return url if isinstance(url, str) else url.get_secret_value()


@contextmanager
def another_redis(folder):
    servers = Path(os.environ["TEST_CLUSTER_CONFIG"]).with_name("servers.json")
    program = os.readlink(f"/proc/{json.loads(servers.read_text())['redis']['pid']}/exe")
    command = [program, "--bind", "127.0.0.1", "--port", str(port := free_port()), "--save", ""]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert any("Ready to accept" in line for line in process.stdout)
            yield port
        finally:
            process.kill()


@pytest.mark.parametrize("commands", [1, 2])
async def test_a_demoted_redis_is_left_for_the_new_primary(tmp_path, commands):
    with another_redis(tmp_path) as old, another_redis(tmp_path) as new:
        async with Relay(old) as relay:
            redis = Redis(f"redis://127.0.0.1:{relay.port}", ca_file=None, timeout=30)
            writes = [("EVAL", "return redis.call('INCR', 'n')", 0)] * commands
            await asyncio.gather(*(redis.calls(writes) for _ in range(4)))
            relay.target = new
            await redis.call("REPLICAOF", "127.0.0.1", new)
            with pytest.raises(StoreUnavailable, match="read only"):
                await redis.calls(writes)
            await asyncio.gather(*(redis.calls(writes) for _ in range(4)))
            assert int(await redis.call("GET", "n")) == 4 * commands
            await redis.close()


async def test_read_only_postgres_connections_are_replaced(cluster):
    async with opened(cluster) as (servers, stores):
        await write(stores["long_term"], sample("long_term", "before"))
        all_open = asyncio.Barrier(3)

        async def demote():
            async with servers.postgres.connection() as connection:
                await connection.execute("SET default_transaction_read_only = on")
                await all_open.wait()

        await asyncio.gather(*(demote() for _ in range(3)))
        with pytest.raises(StoreUnavailable, match="read-only"):
            await write(stores["long_term"], sample("long_term", "refused"))
        await asyncio.gather(
            *(
                write(stores["long_term"], sample("long_term", "after"), partition=n)
                for n in range(3)
            )
        )


@pytest.mark.slow
@pytest.mark.parametrize("server", TIERS)
async def test_stalled_connections_cost_one_timeout(cluster, server):
    port, tier = urlsplit(url := url_of(cluster, server)).port, TIERS[server]
    async with Relay(cluster.weaviate.grpc_port if server == "weaviate" else port) as relay:
        settings = {"url": url.replace(f":{port}", f":{relay.port}")}
        settings = {"grpc_port": relay.port} if server == "weaviate" else settings
        async with opened(changed(cluster, server, **settings), timeout=6) as (_, stores):

            async def write_some(text):
                await asyncio.gather(
                    *(write(stores[tier], sample(tier, text), partition=n) for n in range(3))
                )

            await write(stores[tier], sample(tier, "first"))
            await write_some("before")
            relay.stall()
            with pytest.raises(StoreUnavailable, match="did not answer"):
                await write(stores[tier], sample(tier, "lost"))
            await write_some("after")


async def test_weaviate_may_serve_grpc_on_another_host(cluster):
    async with Relay(cluster.weaviate.grpc_port, host="127.0.0.2") as relay:
        apart = changed(cluster, "weaviate", grpc_host=relay.host, grpc_port=relay.port)
        async with opened(apart) as (_, stores):
            await write(stores["vectors"], sample("vectors", "text"))
        assert relay.connections


@pytest.mark.slow
async def test_a_ping_finds_and_replaces_a_stalled_grpc_connection(cluster):
    async with Relay(cluster.weaviate.grpc_port) as relay:
        relayed = changed(cluster, "weaviate", grpc_port=relay.port)
        async with opened(relayed) as (servers, stores):
            await servers.weaviate.ping(60)
            relay.stall()
            with pytest.raises(StoreUnavailable, match="did not answer"):
                await servers.weaviate.ping(1)
            await servers.weaviate.ping(60)
            await write(stores["vectors"], sample("vectors", "text"))
