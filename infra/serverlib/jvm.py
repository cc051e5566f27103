"""Kafka and Neo4j, set up to start quickly and share a small machine."""

import base64
import hashlib
import secrets
import shutil
from pathlib import Path

from .processes import Command
from .server import HOST, Server, write_settings
from .tls import Certificates


def _java(home: Path, *arguments: str | Path) -> Command:
    light = ["-Xms64m", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
    # Without the last flag the ports show as IPv6 sockets on a mapped address.
    other = ["-XX:-UsePerfData", "-XX:+ExitOnOutOfMemoryError", "-Djava.net.preferIPv4Stack=true"]
    return Command(["java", *light, *other, "-cp", home / "lib" / "*", *arguments])


def new_cluster_id() -> str:
    # Kafka's tools read an id that starts with a dash as an option.
    return base64.urlsafe_b64encode(b"m" + secrets.token_bytes(15)).decode().rstrip("=")


class Kafka(Server):
    name = "kafka"
    port_names = ("client", "controller")
    mechanism = "SCRAM-SHA-512"

    def settings(self) -> dict[str, object]:
        client, controller = (f"{HOST}:{self.ports[name]}" for name in self.port_names)
        protocol = "SASL_SSL" if self.tls else "PLAINTEXT"
        return {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{controller}",
            "listeners": f"CLIENT://{client},CONTROLLER://{controller}",
            "advertised.listeners": f"CLIENT://{client}",
            "listener.security.protocol.map": f"CLIENT:{protocol},CONTROLLER:PLAINTEXT",
            "controller.listener.names": "CONTROLLER",
            "inter.broker.listener.name": "CLIENT",
            "log.dirs": self.data,
            "auto.create.topics.enable": "false",
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "share.coordinator.state.topic.replication.factor": 1,
            "share.coordinator.state.topic.min.isr": 1,
            # Short waits, so that tests can watch rebalances, restarts and compaction.
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 500,
            "broker.heartbeat.interval.ms": 500,
            "log.cleaner.backoff.ms": 500,
            "log.cleaner.dedupe.buffer.size": 16 * 2**20,
            "log.initial.task.delay.ms": 500,
            "log.retention.check.interval.ms": 1000,
            "log.segment.delete.delay.ms": 500,
            **(self._security(self.tls) if self.tls else {}),
        }

    def cluster_id(self) -> str:
        return new_cluster_id()

    def prepare(self) -> None:
        write_settings(self.folder / "server.properties", self.settings())
        arguments = ["format", "-t", self.cluster_id(), "-c", "server.properties"]
        if self.tls:
            user = f"{self.mechanism}=[name=mnemolog,password={self.password}]"
            arguments += ["--add-scram", user]
        _java(self.home, "kafka.tools.StorageTool", *arguments).run(cwd=self.folder, log=self.log)

    def _security(self, tls: Certificates) -> dict[str, object]:
        keystore = self.folder / "keystore.pem"
        keystore.write_text(tls.key.read_text() + tls.certificate.read_text())
        return {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": keystore,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": tls.ca,
            "sasl.enabled.mechanisms": self.mechanism,
            "sasl.mechanism.inter.broker.protocol": self.mechanism,
            f"listener.name.client.{self.mechanism.lower()}.sasl.jaas.config": (
                "org.apache.kafka.common.security.scram.ScramLoginModule required "
                f'username="mnemolog" password="{self.password}";'
            ),
        }

    def command(self) -> Command:
        return _java(self.home, "kafka.Kafka", "server.properties")

    def ready(self, output: str) -> bool:
        return "Kafka Server started" in output

    def client_settings(self) -> dict[str, str | int]:
        settings: dict[str, str | int] = {"bootstrap_servers": f"{HOST}:{self.ports['client']}"}
        if self.tls:
            settings |= {
                "security_protocol": "SASL_SSL",
                "sasl_mechanism": self.mechanism,
                "username": "mnemolog",
                "password": self.password,
            }
        return settings


class Neo4j(Server):
    name = "neo4j"
    port_names = ("bolt",)

    def prepare(self) -> None:
        settings = {
            "server.default_listen_address": HOST,
            "server.bolt.enabled": "true",
            "server.bolt.listen_address": f"{HOST}:{self.ports['bolt']}",
            "server.bolt.advertised_address": f"{HOST}:{self.ports['bolt']}",
            "server.http.enabled": "false",
            "server.https.enabled": "false",
            "server.bolt.telemetry.enabled": "false",
            "dbms.usage_report.enabled": "false",
            "dbms.security.auth_enabled": "true",
            "server.memory.pagecache.size": "128m",
            "db.tx_log.preallocate": "false",
        }
        if self.tls:
            policy = self.folder / "certificates" / "bolt"
            policy.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(self.tls.key, policy / "private.key")
            shutil.copyfile(self.tls.certificate, policy / "public.crt")
            settings |= {
                "server.bolt.tls_level": "REQUIRED",
                "dbms.ssl.policy.bolt.enabled": "true",
                "dbms.ssl.policy.bolt.base_directory": str(policy),
                "dbms.ssl.policy.bolt.client_auth": "NONE",
            }
        write_settings(self.folder / "neo4j.conf", settings)
        self._set_initial_password()

    def _set_initial_password(self) -> None:
        """Write what `neo4j-admin dbms set-initial-password` would, and save starting a JVM."""
        salt, rounds = secrets.token_bytes(32), 1024
        digest = salt + self.password.encode()
        for _ in range(rounds):
            digest = hashlib.sha256(digest).digest()
        (self.data / "dbms").mkdir()
        entry = f"neo4j:SHA-256,{digest.hex()},{salt.hex()},{rounds}:\n"
        (self.data / "dbms" / "auth.ini").write_text(entry)

    def command(self) -> Command:
        packages = ("java.nio", "java.io", "sun.nio.ch")
        return _java(
            self.home,
            *(f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in packages),
            "org.neo4j.server.CommunityEntryPoint",
            f"--home-dir={self.folder}",
            f"--config-dir={self.folder}",
            "--console-mode",
        )

    def ready(self, output: str) -> bool:
        return " Started." in output

    def client_settings(self) -> dict[str, str | int]:
        url = f"{'bolt+s' if self.tls else 'bolt'}://{HOST}:{self.ports['bolt']}"
        return {"url": url, "username": "neo4j", "password": self.password}
