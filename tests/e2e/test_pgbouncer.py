"""Postgres behind a real PgBouncer, which must be on the PATH."""

import os
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from tests.support.cluster import ClusterTestBackend
from tests.support.fakes import WordEmbedder
from tests.support.relay import free_port
from tests.support.servers import new_cluster
from tests.support.workers import until

pytestmark = [pytest.mark.cluster, pytest.mark.slow]

# Told to ignore the settings that name a schema, it would put every namespace in one.
IGNORING = "ignore_startup_parameters = search_path,idle_in_transaction_session_timeout"
SETTINGS = {
    "session": "pool_mode = session\ndefault_pool_size = 40",
    "transaction": "pool_mode = transaction\ndefault_pool_size = 3",
    "ignoring": f"pool_mode = transaction\ndefault_pool_size = 3\n{IGNORING}",
}


@pytest.fixture(params=SETTINGS)
def url(request, tmp_path):
    real, port = urlsplit(new_cluster().postgres.url.get_secret_value()), free_port()
    (tmp_path / "users").write_text(f'"{real.username}" "{real.password}"\n')
    (tmp_path / "pgbouncer.ini").write_text(
        f"[databases]\n* = host={real.hostname} port={real.port}\n[pgbouncer]\n"
        f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        f"auth_type = scram-sha-256\nauth_file = users\n{SETTINGS[request.param]}\n"
    )
    tmp_path.chmod(0o755)
    as_another = ["--user", "nobody"] if os.geteuid() == 0 else []

    def is_listening():
        assert process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(["pgbouncer", *as_another, "pgbouncer.ini"], cwd=tmp_path) as process:
        try:
            until(is_listening)
            yield real.geturl().replace(f":{real.port}", f":{port}")
        finally:
            process.kill()


def test_two_namespaces_work_through_one_pool_and_stay_apart(url, tmp_path):
    def use(name):
        backend = ClusterTestBackend(tmp_path)
        backend.cluster["postgres"] = {"url": url}
        try:
            memory = backend.open(embedder=WordEmbedder())
            user = memory.space("user")
            saved = user.save_many({"text": f"{name} kayak", "id": f"n{n}"} for n in range(20))
            user.short_term.add_message("chat", "user", f"I live in {name}")
            assert name in str(user.build_context("new", message="Where do I live?").messages)
            user.rollback(to=saved.position)
            user.erase(ids=["n0"])
            memory.rebuild("long_term")
            assert memory.verify().ok
            assert len(user.search("kayak", where={"n": {"$ne": 1}}, limit=50)) == 19
            return {record.text for record in user.list()}
        finally:
            backend.close()

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(use, ["Oslo", "Lima"])) == [{"Oslo kayak"}, {"Lima kayak"}]
