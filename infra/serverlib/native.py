"""Redis, Postgres and Weaviate."""

import http.client
import os
import shutil
import signal
import ssl
from pathlib import Path

from .install import postgres_user
from .processes import Command
from .server import HOST, Server, write_settings


class Redis(Server):
    name = "redis"
    port_names = ("client",)

    def prepare(self) -> None:
        settings = {
            "bind": HOST,
            "port": self.ports["client"],
            "requirepass": self.password,
            "dir": self.data,
            "maxmemory-policy": "noeviction",
            "appendonly": "yes",
            "save": "",
        }
        if self.tls:
            settings |= {
                "port": 0,
                "tls-port": self.ports["client"],
                "tls-cert-file": self.tls.certificate,
                "tls-key-file": self.tls.key,
                "tls-auth-clients": "no",
            }
        write_settings(self.folder / "redis.conf", settings, line='{} "{}"')

    def command(self) -> Command:
        return Command([self.home / "env/bin/redis-server", "redis.conf"], {})

    def ready(self, output: str) -> bool:
        return "Ready to accept connections" in output

    def client_settings(self) -> dict[str, str | int]:
        scheme = "rediss" if self.tls else "redis"
        return {"url": f"{scheme}://:{self.password}@{HOST}:{self.ports['client']}/0"}


class Postgres(Server):
    name = "postgres"
    port_names = ("client",)
    # SIGTERM waits for clients to leave, and SIGKILL leaks shared memory.
    stop_signal = signal.SIGINT
    discard_signal = signal.SIGQUIT

    def prepare(self) -> None:
        password, script = self.folder / "password", self.folder / "create.sql"
        password.write_text(self.password)
        script.write_text("CREATE DATABASE mnemolog\n")
        self._hand_over(self.folder, self.data, password)
        # Text sorts by language, as on most real servers, so that code cannot rely on byte order.
        locale = ["--encoding=UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en-US"]
        login = ["--username=mnemolog", f"--pwfile={password}", "--auth=scram-sha-256"]
        for step in (
            self._program("initdb", "--no-sync", *locale, *login),
            self._program("postgres", "--single", "-F", "postgres", stdin=script),
        ):
            step.run(cwd=self.folder, log=self.log)

        settings = {
            "listen_addresses": HOST,
            "port": self.ports["client"],
            "unix_socket_directories": "",
            "max_connections": 300,
            "ssl": "on" if self.tls else "off",
        }
        write_settings(self.data / "postgresql.auto.conf", settings, line="{} = '{}'")
        rule = f"{'hostssl' if self.tls else 'host'} all all {HOST}/32 scram-sha-256\n"
        (self.data / "pg_hba.conf").write_text(rule)
        if self.tls:
            certificate, key = self.data / "server.crt", self.data / "server.key"
            shutil.copyfile(self.tls.certificate, certificate)
            shutil.copyfile(self.tls.key, key)
            key.chmod(0o600)
            self._hand_over(certificate, key)

    def _hand_over(self, *paths: Path) -> None:
        if user := postgres_user():
            for path in paths:
                os.chown(path, user.pw_uid, user.pw_gid)

    def _program(self, name: str, *arguments: str, stdin: Path = Path(os.devnull)) -> Command:
        env = {"PGDATA": str(self.data), "LC_ALL": "C", "TZ": "UTC"}
        return Command([self.home / "env/bin" / name, *arguments], env, postgres_user(), stdin)

    def command(self) -> Command:
        return self._program("postgres")

    def ready(self, output: str) -> bool:
        is_standby = (self.data / "standby.signal").exists()
        return f"ready to accept {'read-only ' * is_standby}connections" in output

    def client_settings(self) -> dict[str, str | int]:
        address = f"{HOST}:{self.ports['client']}"
        return {"url": f"postgresql://mnemolog:{self.password}@{address}/mnemolog"}


class Weaviate(Server):
    name = "weaviate"
    port_names = ("http", "grpc", "gossip", "cluster", "raft", "raft_rpc")

    def prepare(self) -> None:
        """Its settings are all in its environment, and it fills its own data folder."""

    def command(self) -> Command:
        env = {
            "PERSISTENCE_DATA_PATH": self.data,
            "DISABLE_TELEMETRY": "true",
            "GO_PROFILING_DISABLE": "true",
            "DEFAULT_VECTORIZER_MODULE": "none",
            "API_BASED_MODULES_DISABLED": "true",
            "AUTOSCHEMA_ENABLED": "false",
            "AUTHENTICATION_ANONYMOUS_ACCESS_ENABLED": "false",
            "AUTHENTICATION_APIKEY_ENABLED": "true",
            "AUTHENTICATION_APIKEY_ALLOWED_KEYS": self.password,
            "AUTHENTICATION_APIKEY_USERS": "mnemolog",
            "CLUSTER_HOSTNAME": "node1",
            "CLUSTER_IN_LOCALHOST": "true",
            "CLUSTER_BIND_ADDR": HOST,
            "CLUSTER_ADVERTISE_ADDR": HOST,
            "CLUSTER_GOSSIP_BIND_PORT": self.ports["gossip"],
            "CLUSTER_DATA_BIND_PORT": self.ports["cluster"],
            "GRPC_PORT": self.ports["grpc"],
            "RAFT_PORT": self.ports["raft"],
            "RAFT_INTERNAL_RPC_PORT": self.ports["raft_rpc"],
            "RAFT_BOOTSTRAP_EXPECT": 1,
            "RAFT_TIMEOUTS_MULTIPLIER": 1,
            # By default it turns read-only on a disk that is 90% full, however large.
            "DISK_USE_READONLY_PERCENTAGE": 100,
        }
        port = self.ports["http"]
        if self.tls:
            env |= {"GRPC_CERT_FILE": self.tls.certificate, "GRPC_KEY_FILE": self.tls.key}
            listen = ["--scheme=https", f"--tls-host={HOST}", f"--tls-port={port}"]
            listen += [f"--tls-certificate={self.tls.certificate}", f"--tls-key={self.tls.key}"]
        else:
            listen = ["--scheme=http", f"--host={HOST}", f"--port={port}"]
        text = {name: str(value) for name, value in env.items()}
        return Command([self.home / "weaviate-server", *listen], text)

    def ready(self, output: str) -> bool:
        port = self.ports["http"]
        connection = http.client.HTTPConnection(HOST, port, timeout=2)
        if self.tls:
            context = ssl.create_default_context(cafile=self.tls.ca)
            connection = http.client.HTTPSConnection(HOST, port, timeout=2, context=context)
        try:
            connection.request("GET", "/v1/.well-known/ready")
            return connection.getresponse().status == http.client.OK
        except (OSError, http.client.HTTPException):
            return False
        finally:
            connection.close()

    def client_settings(self) -> dict[str, str | int]:
        url = f"{'https' if self.tls else 'http'}://{HOST}:{self.ports['http']}"
        return {"url": url, "grpc_port": self.ports["grpc"], "api_key": self.password}
