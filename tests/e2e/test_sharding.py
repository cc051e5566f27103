"""Spaces are spread over Weaviate's shards, and so over its nodes."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.cluster import ClusterTestBackend, run
from tests.support.fakes import WordEmbedder
from tests.support.relay import free_ports
from tests.support.servers import TIMEOUT, server_stores

pytestmark = pytest.mark.cluster

SPACES = [f"user-{n}" for n in range(8)]


@pytest.fixture
def backend(tmp_path):
    yield (backend := ClusterTestBackend(tmp_path))
    backend.close()


def opened(backend, shards):
    backend.cluster["weaviate"] |= {"shards": shards}
    return backend.open(embedder=WordEmbedder())


def on_servers(backend, work):
    async def call():
        servers = server_stores(backend.settings().cluster, None, TIMEOUT)
        try:
            async with servers.weaviate.client() as client:
                return await work(servers, client)
        finally:
            await servers.close()

    return run(call())


def tenants(backend):
    found = on_servers(backend, lambda _, c: c.collections.use("MnemologVectors").tenants.get())
    return sorted(name for name in found if name.startswith(backend.cluster["namespace"]))


def fill(memory, text):
    for name in SPACES:
        memory.space(name).save(f"{text} of {name}")


def assert_each_finds_its_own(memory, *texts):
    for name in SPACES:
        hits = memory.space(name).search("kayak")
        assert sorted(hit.text for hit in hits) == [f"{text} of {name}" for text in texts]
        assert not hits.degraded


def test_a_rebuild_moves_one_tenants_spaces_to_several_and_a_lost_one_is_made_again(backend):
    before = opened(backend, 1)
    fill(before, "a kayak")
    assert_each_finds_its_own(before, "a kayak")
    [only] = tenants(backend)

    async def listing(servers, _):
        async with servers.postgres.connection() as connection:
            sql = "SELECT value FROM registers WHERE store = 'vectors' AND name = 'tenants'"
            return json.loads(await connection.fetchval(sql))

    assert on_servers(backend, listing) == {"1": [only, True]}  # As the first release has it.
    before.close()

    memory = opened(backend, 3)
    with ThreadPoolExecutor(1) as pool:
        rebuilding = pool.submit(memory.rebuild, "vectors")
        fill(memory, "another kayak")
        assert_each_finds_its_own(memory, "a kayak", "another kayak")
        rebuilding.result()
    assert_each_finds_its_own(memory, "a kayak", "another kayak")
    spread = [name for name in tenants(backend) if name != only]
    assert len(spread) == 3

    on_servers(backend, lambda _, c: c.collections.use("MnemologVectors").tenants.remove(spread[1]))
    memory.flush()
    assert_each_finds_its_own(memory, "a kayak", "another kayak")
    assert memory.verify().ok


@pytest.fixture
def two_nodes(tmp_path):
    sys.path.insert(0, str(Path(__file__).parents[2] / "infra"))
    from serverlib.native import Weaviate

    sys.path.pop(0)

    class Node(Weaviate):
        def command(self):
            joined = {
                "CLUSTER_HOSTNAME": self.folder.name,
                "CLUSTER_JOIN": f"127.0.0.1:{nodes[0].ports['gossip']}",
                "RAFT_JOIN": ",".join(f"{n.folder.name}:{n.ports['raft']}" for n in nodes),
                "RAFT_BOOTSTRAP_EXPECT": "2",
            }
            if self is nodes[0]:
                del joined["CLUSTER_JOIN"]
            command = super().command()
            return replace(command, env=command.env | joined)

    ports = free_ports(12)  # On one host, a node finds another's RPC just above its Raft port.
    nodes = [
        Node(tmp_path / name, dict(zip(Node.port_names, ports[n:], strict=False)), "secret", None)
        for name, n in (("node1", 0), ("node2", 6))
    ]
    try:
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(Node.start, nodes))
        yield nodes
    finally:
        for node in nodes:
            node.discard()


@pytest.mark.slow
def test_two_nodes_share_the_spaces(two_nodes, backend):
    backend.cluster["weaviate"] = two_nodes[0].client_settings()
    memory = opened(backend, 64)
    for number in range(30):  # Weaviate chooses a tenant's node at random.
        memory.space(f"filler-{number}").save("a note")
    fill(memory, "a kayak")
    assert_each_finds_its_own(memory, "a kayak")
    nodes = on_servers(backend, lambda _, c: c.cluster.nodes("MnemologVectors", output="verbose"))
    assert [bool(node.shards) for node in nodes] == [True, True]
    for name in SPACES:
        memory.space(name).erase_all()
    assert_each_finds_its_own(memory)
    assert memory.verify().ok
