"""Where the limits and versions of servers, and of their drivers, meet ours."""

import socket
import subprocess
import sys

import pytest

from mnemolog.drivers import weaviate
from mnemolog.errors import StoreUnavailable
from mnemolog.events.values import MAX_TTL_SECONDS
from tests.support import servers
from tests.support.cluster import ClusterTestBackend
from tests.support.servers import server_stores

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    backend = ClusterTestBackend(tmp_path_factory.mktemp("limits"), partitions=1)
    yield backend
    backend.close()


def test_the_longest_timeout_fits_every_server(cluster):
    with cluster.open(timeout=MAX_TTL_SECONDS) as memory:
        memory.space("user").save("red kayak")
        assert memory.status().cluster.errors == []
        assert memory.verify().ok


def test_a_memory_that_is_left_open_is_closed_quietly_at_exit(cluster):
    program = (
        "import sys; from mnemolog import Memory, MemoryConfig\n"
        "space = Memory(MemoryConfig.load(sys.argv[1], embedder=None)).space('left open')\n"
        "space.save('red kayak'); space.stale().get('absent')"
    )
    done = subprocess.run([sys.executable, "-c", program, cluster.file()], capture_output=True)
    assert (done.returncode, done.stderr.decode()) == (0, "")


async def test_whatever_asyncpg_raises_on_a_connection_that_was_cut_is_an_outage():
    stores = server_stores(servers.new_cluster(), None, servers.TIMEOUT)
    try:
        with pytest.raises(StoreUnavailable):
            async with stores.postgres.connection() as connection:
                inner = connection._con
                connection.terminate()
                # The step after preparing a statement, which raises AttributeError.
                inner._stmts_to_close.add("a statement")
                await inner._cleanup_stmts()
        async with stores.postgres.connection() as connection:
            assert await connection.fetchval("SELECT 1") == 1
    finally:
        await stores.close()


async def test_a_weaviate_that_has_gone_prints_nothing_on_standard_output(capsys):
    stores = server_stores(servers.new_cluster(), None, servers.TIMEOUT)
    try:
        assert not await stores.weaviate.has_tenant("Absent", "absent")
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            async with stores.weaviate.client() as client:
                client._connection.url = f"http://127.0.0.1:{closed.getsockname()[1]}"
            with pytest.raises(StoreUnavailable):
                await stores.weaviate.has_tenant("Absent", "absent")
    finally:
        await stores.close()
    assert capsys.readouterr().out == ""


async def test_a_weaviate_that_is_too_old_is_refused_by_its_version(monkeypatch):
    monkeypatch.setattr(weaviate, "_OLDEST", (1, 999))
    with pytest.raises(StoreUnavailable, match=r"is version 1\.\d+.*1\.999 is needed"):
        await servers.wipe(servers.new_cluster(), "weaviate")
