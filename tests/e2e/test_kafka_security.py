"""A broker of this module's own, with client certificates, OAUTHBEARER and ACLs."""

import base64
import json
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from mnemolog.backends.cluster.topics import init_topics, kafka_topics
from mnemolog.errors import ConfigError, MnemologWarning, Unavailable
from tests.support import servers
from tests.support.cluster import ClusterTestBackend, run
from tests.support.relay import free_port
from tests.support.workers import WorkerProcess, status_of, until

pytestmark = [
    pytest.mark.cluster,
    pytest.mark.slow,
    pytest.mark.timeout(600),
    pytest.mark.xdist_group("kafka security"),
]

ROOT = Path(__file__).parents[2]
_OAUTH = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule"


def documented_acls():
    """Each row of the manual's table: a role, a kind of resource and its operations."""
    text = (ROOT / "docs/managed-servers.md").read_text()
    for role, *cells in re.findall(
        r"^\| `(\w+)` \|[^|]*\|([^|]*)\|([^|]*)\|([^|]*)\|$", text, re.M
    ):
        for resource, cell in zip(("TOPIC", "GROUP", "CLUSTER"), cells, strict=True):
            yield from ((role, resource, operation) for operation in re.findall(r"\w+", cell))


class Broker:
    def __init__(self, folder):
        sys.path.insert(0, str(ROOT / "infra"))
        from serverlib.jvm import Kafka
        from serverlib.tls import Certificates

        sys.path.pop(0)
        self.folder, self.tls = folder, Certificates(folder / "tls")
        self.tls.create()
        subject = "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=client"
        files = ["-keyout", "client.key", "-out", "client.pem"]
        subprocess.run(["openssl", *subject.split(), *files], cwd=folder, check=True)
        (trusted := folder / "trusted.pem").write_text(
            self.tls.ca.read_text() + (folder / "client.pem").read_text()
        )
        self.ports = {name: free_port() for name in ("client", "controller", "certs", "tokens")}
        names = {name.upper(): f"{name.upper()}://127.0.0.1:{n}" for name, n in self.ports.items()}
        settings = {
            "listeners": ",".join(names.values()),
            "advertised.listeners": ",".join(names[n] for n in ("CLIENT", "CERTS", "TOKENS")),
            "listener.security.protocol.map": (
                "CLIENT:SASL_SSL,CONTROLLER:PLAINTEXT,CERTS:SSL,TOKENS:SASL_SSL"
            ),
            "ssl.truststore.location": trusted,
            "listener.name.certs.ssl.client.auth": "required",
            "ssl.principal.mapping.rules": "RULE:^CN=(.*)$/$1/",
            "listener.name.tokens.sasl.enabled.mechanisms": "OAUTHBEARER",
            "listener.name.tokens.oauthbearer.sasl.jaas.config": (
                f'{_OAUTH} required unsecuredLoginStringClaim_sub="broker";'
            ),
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:mnemolog;User:ANONYMOUS",
        }

        class Secured(Kafka):
            def _security(self, tls):
                return super()._security(tls) | settings

        self.server = Secured(folder / "kafka", self.ports, "secret", self.tls)

    def login(self, role):
        """The client has a certificate, and the other roles have tokens."""
        if role == "administrator":
            return self.server.client_settings() | {"ca_file": str(self.tls.ca)}
        port = self.ports["certs" if role == "client" else "tokens"]
        shared = {"bootstrap_servers": f"127.0.0.1:{port}", "ca_file": str(self.tls.ca)}
        if role == "client":
            files = {"cert_file": "client.pem", "key_file": "client.key"}
            files = {name: str(self.folder / file) for name, file in files.items()}
            return shared | files | {"security_protocol": "SSL"}
        parts = ({"alg": "none"}, {"sub": role, "iat": time.time() - 60, "exp": time.time() + 3600})
        encoded = [base64.urlsafe_b64encode(json.dumps(p).encode()).rstrip(b"=") for p in parts]
        (file := self.folder / f"{role}.token").write_bytes(b".".join([*encoded, b"\n"]))
        oauth = {"security_protocol": "SASL_SSL", "sasl_mechanism": "OAUTHBEARER"}
        return shared | oauth | {"token_file": str(file)}

    def administer(self, work):
        async def call():
            kafka = kafka_topics(self.cluster("administrator"), 60).kafka
            try:
                return await kafka.administer(work)
            finally:
                await kafka.close()

        return run(call())

    def cluster(self, role):
        cluster = servers.new_cluster()
        return type(cluster)(**cluster.model_dump() | {"kafka": self.login(role)})

    def grant_what_the_manual_says(self):
        from kafka import admin

        def acl(role, resource, operation):
            pattern = admin.ACLResourcePatternType
            name = (
                ("kafka-cluster", pattern.LITERAL)
                if resource == "CLUSTER"
                else ("test_", pattern.PREFIXED)
            )
            return admin.ACL(
                f"User:{role}",
                "*",
                admin.ACLOperation[re.sub(r"\B([A-Z])", r"_\1", operation).upper()],
                admin.ACLPermissionType.ALLOW,
                admin.ResourcePattern(admin.ResourceType[resource], *name),
            )

        acls = [acl(*each) for each in documented_acls()]
        assert len(self.administer(lambda a: a.create_acls(acls))["succeeded"]) == len(acls) > 8


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    broker = Broker(tmp_path_factory.mktemp("broker"))
    try:
        broker.server.start()
        broker.grant_what_the_manual_says()
        yield broker
    finally:
        broker.server.discard()


@contextmanager
def deployment(broker, folder):
    """A namespace whose topics do not exist yet, and a way to use it in some role."""
    backend = ClusterTestBackend(folder)
    own = backend.cluster["kafka"]

    def as_(role):
        backend.cluster["kafka"] = broker.login(role) | {"partitions": 2}
        return backend

    try:
        yield as_
    finally:
        backend.cluster["kafka"] = own
        backend.close()


def init(backend):
    config = backend.settings()
    return run(init_topics(config, config.cluster))


def test_each_role_works_with_the_documented_acls_and_a_stranger_does_not(broker, tmp_path):
    with deployment(broker, tmp_path) as as_:
        with pytest.raises((ConfigError, Unavailable)):
            init(as_("worker"))
        init(as_("init"))
        worker = WorkerProcess(as_("worker"), "all")
        try:
            memory = as_("client").open(workers=False, timeout=120)
            until(lambda: worker.partitions("long_term"))
            user = memory.space("user")
            user.save("I live in Oslo", id="home")
            assert user.semantic.facts()[0].object == "Oslo"
            assert memory.explain(user.search("Oslo").query_id).reproduced
            assert (user.erase(ids=["home"]).ids, user.list()) == (["home"], [])
            assert status_of(memory).workers["long_term"] == 1
            assert worker.stop() == 0 and "Authorization" not in worker.output, worker.output
        finally:
            worker.kill()
        with pytest.raises(Unavailable, match="ACLs"):
            as_("stranger").open(workers=False).space("user").save("Refused")


def test_init_takes_an_administrators_topics_and_says_what_it_may_not_change(broker, tmp_path):
    with deployment(broker, tmp_path) as as_:
        backend = as_("client")
        policies = {"saves": "compact", "layout": "compact", "queries": "compact"}
        topics = {
            f"{backend.cluster['namespace']}.{name}": {
                "num_partitions": 2 if name == "saves" else 1,
                "replication_factor": 1,
                "configs": {"cleanup.policy": policy},
            }
            for name, policy in policies.items()
        }
        broker.administer(lambda admin: admin.create_topics(topics))
        with pytest.warns(MnemologWarning), pytest.raises(ConfigError, match="compact,delete"):
            init(backend)
        queries = list(topics)[-1]
        topics[queries]["configs"]["cleanup.policy"] = "delete,compact"
        broker.administer(lambda admin: admin.delete_topics([queries]))
        broker.administer(lambda admin: admin.create_topics({queries: topics[queries]}))
        with pytest.warns(MnemologWarning) as caught:
            assert init(backend).partitions == 2
        said = " ".join(str(each.message) for each in caught)
        assert "max.compaction.lag.ms" in said and "compression.type" not in said
        user = backend.open().space("user")
        assert user.get(user.save("A note").id).text == "A note"


def test_a_topic_is_made_although_the_broker_refuses_one_setting(broker, tmp_path, monkeypatch):
    monkeypatch.setattr("mnemolog.events.kafka.topics.MAX_BATCH_BYTES", -1)
    with deployment(broker, tmp_path) as as_, pytest.warns(MnemologWarning) as caught:
        assert init(as_("init")).partitions == 2
    assert ["max.message.bytes" in str(each.message) for each in caught] == [True, True]
