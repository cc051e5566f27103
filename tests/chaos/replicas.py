"""Servers with more than one node: three Kafka brokers, and Redis and Postgres with a replica."""

import asyncio
import contextlib
import json
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import redis

from infra.serverlib.jvm import Kafka, new_cluster_id
from infra.serverlib.native import Postgres, Redis
from tests.chaos.faults import KINDS, ServerTarget
from tests.support.relay import Relay
from tests.support.workers import until

# Below the ports that Linux gives to outgoing connections, which could take a stopped server's.
_PORTS = iter(range(32100, 32768))


def _low_port():
    for port in _PORTS:
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise OSError("No port is free.")


def start_brokers(stack, folder):
    """Each is a controller too."""
    cluster_id = new_cluster_id()

    class Broker(Kafka):
        def cluster_id(self):
            return cluster_id

        def settings(self):
            voters = (f"{n}@127.0.0.1:{each.ports['controller']}" for n, each in brokers.items())
            return super().settings() | {
                "node.id": self.folder.name[-1],
                "controller.quorum.voters": ",".join(voters),
                "offsets.topic.replication.factor": 3,
            }

    brokers = {
        n: Broker(folder / f"kafka{n}", {name: _low_port() for name in Kafka.port_names}, "", None)
        for n in (1, 2, 3)
    }
    for broker in brokers.values():
        stack.callback(broker.discard)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(Kafka.start, brokers.values()))
    return brokers


class BrokerTarget(ServerTarget):
    """Whichever broker has a role at the moment. `holder` gives its number."""

    def __init__(self, brokers, holder):
        self._brokers, self._holder = brokers, holder

    def hurt(self, kind):
        self._server = self._brokers[until(self._holder, 300)]
        super().hurt(kind)


def active_controller(brokers):
    files = (each.data / "__cluster_metadata-0/quorum-state" for each in brokers.values())
    latest = max((json.loads(file.read_text()) for file in files), key=lambda s: s["leaderEpoch"])
    return max(0, latest["leaderId"])


class _Pair(ServerTarget):
    """A primary and its replica, behind one address.

    In a failover they change roles at once, but the address follows only when it is mended. The
    connections that were made until then stay on the demoted node.
    """

    kinds = (*KINDS, "failover")

    def __init__(self, stack, primary):
        super().__init__(primary)
        folder = primary.folder.with_name(f"{primary.name}-replica")
        self._replica = self.NODE(folder, {"client": _low_port()}, primary.password, None)
        stack.callback(self._replica.discard)
        self._relay = stack.enter_context(_in_a_thread(Relay(primary.ports["client"])))
        url = primary.client_settings()["url"]
        self.settings = {"url": url.replace(f":{self._relay.target}/", f":{self._relay.port}/")}
        self._replicate()

    def hurt(self, kind):
        if kind != "failover":
            return super().hurt(kind)
        self._change_roles()
        self._server, self._replica = self._replica, self._server
        return None

    def mend(self, kind):
        if kind == "failover":
            self._relay.target = self._server.ports["client"]
        else:
            super().mend(kind)


class RedisPair(_Pair):
    NODE = Redis

    def _replicate(self):
        self._replica.start()
        self._ask(self._replica, "REPLICAOF", "127.0.0.1", self._server.ports["client"])

    def _change_roles(self):
        until(lambda: "online" in str(self._ask(self._server, "INFO", "replication")))
        self._ask(self._server, "FAILOVER")
        until(lambda: self._ask(self._replica, "INFO", "replication")["role"] == "master")

    def _ask(self, node, *command):
        with redis.Redis("127.0.0.1", node.ports["client"], password=node.password) as client:
            client.config_set("masterauth", node.password)
            return client.execute_command(*command)


class PostgresPair(_Pair):
    NODE = Postgres

    def _replicate(self):
        primary, replica = self._server, self._replica
        with (primary.data / "pg_hba.conf").open("a") as rules:
            rules.write("host replication all 127.0.0.1/32 scram-sha-256\n")
        self._ask(primary, "ALTER SYSTEM SET wal_keep_size = '1GB'", "SELECT pg_reload_conf()")
        replica.data.mkdir(mode=0o700, parents=True)
        replica._hand_over(replica.folder, replica.data)
        copy = ["--pgdata", str(replica.data), "--checkpoint=fast", "--dbname", self._url(primary)]
        replica._program("pg_basebackup", *copy).run(cwd=replica.folder, log=replica.log)
        self._follow(replica, primary)

    def _change_roles(self):
        streaming = "SELECT state FROM pg_stat_replication"
        until(lambda: "streaming" in self._ask(self._server, streaming))
        self._server.stop()  # It first sends its replica all that it has written.
        self._ask(self._replica, "SELECT pg_promote()")
        self._follow(self._server, self._replica)

    def _follow(self, node, primary):
        with (node.data / "postgresql.auto.conf").open("a") as settings:
            settings.write(f"port = {node.ports['client']}\n")
            settings.write(f"primary_conninfo = '{self._url(primary)}'\n")
        (signal := node.data / "standby.signal").touch()
        node._hand_over(signal)
        node.start()

    def _url(self, node):
        return node.client_settings()["url"]

    def _ask(self, node, *statements):
        command = [node.home / "env/bin/psql", self._url(node), *(f"-c{s}" for s in statements)]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@contextlib.contextmanager
def _in_a_thread(relay):
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        yield asyncio.run_coroutine_threadsafe(relay.__aenter__(), loop).result()
    finally:
        asyncio.run_coroutine_threadsafe(relay.__aexit__(), loop).result()
