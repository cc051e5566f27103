"""Servers of this module's own, with TLS, SASL and passwords, which it stops and pauses."""

import json
import logging
import os
import shlex
import shutil
import subprocess
import sys
import time
import traceback
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect

from mnemolog.apps.http.app import create_app
from mnemolog.errors import CorruptData, SaveUncertain, StoreUnavailable, Unavailable
from mnemolog.events.kafka.witness import check_continuity
from tests.support.browsing import chromium, go, press, region, visiting
from tests.support.cli import run
from tests.support.cluster import ClusterTestBackend
from tests.support.serving import running
from tests.support.workers import WorkerProcess, status_of, until

pytestmark = [pytest.mark.cluster, pytest.mark.timeout(600), pytest.mark.xdist_group("outages")]

TIMEOUT = 2
PROGRAM = [sys.executable, Path(__file__).parents[2] / "infra" / "servers"]
READS = {
    "redis": lambda user: user.short_term.get_context("chat"),
    "postgres": lambda user: user.list(),
    "weaviate": lambda user: user.search("hello"),
    "neo4j": lambda user: user.semantic.find_related_entities("Person", "ada"),
}


class Servers:
    def __init__(self):
        up = subprocess.run(
            [*PROGRAM, "up", "--tls"], check=True, stdout=subprocess.PIPE, text=True
        )
        self.config = Path(shlex.split(up.stdout)[-1].partition("=")[2])
        state = json.loads(self.config.with_name("instance.json").read_text())
        self.passwords = list(state["passwords"].values())

    def act(self, *arguments):
        variables = os.environ | {"MNEMOLOG_CONFIG": str(self.config)}
        subprocess.run([*PROGRAM, *arguments], check=True, env=variables)

    @contextmanager
    def without(self, name, how):
        self.act(how, name)
        try:
            yield
        finally:
            self.act({"stop": "start", "pause": "resume"}[how], name)

    def assert_unquoted(self, *texts):
        assert not [secret for secret in self.passwords for text in texts if secret in text]


@pytest.fixture(scope="module")
def servers():
    servers = Servers()
    yield servers
    servers.act("down")


@pytest.fixture(scope="module")
def cluster(servers, tmp_path_factory):
    backend = ClusterTestBackend(tmp_path_factory.mktemp("outages"), servers_file=servers.config)
    run("init", "--config", backend.file())
    yield backend
    backend.close()


@pytest.fixture(scope="module")
def worker(servers, cluster):
    worker = WorkerProcess(cluster, "all", timeout=TIMEOUT + 3)
    try:
        yield worker
        assert worker.stop() == 0, worker.output
        servers.assert_unquoted(worker.output)
        assert "Traceback" not in worker.output
    finally:
        worker.kill()
        print(worker.output)


@pytest.fixture(scope="module")
def patient(cluster, worker):
    memory = cluster.open(workers=False, timeout=90)
    memory.space("user").short_term.add_message("chat", "user", "hello")
    memory.flush()
    return memory


def failure(servers, call, *, naming, kind=StoreUnavailable):
    began = time.monotonic()
    with pytest.raises(kind, match=f"(?i){naming} at 127.0.0.1") as failed:
        call()
    # Only a hang, or a driver's own far longer timeout, would break this bound.
    assert time.monotonic() - began < TIMEOUT + 8
    servers.assert_unquoted("".join(traceback.format_exception(failed.value)))
    return failed.value


def test_every_tier_works_over_tls_and_no_log_quotes_a_secret(servers, cluster, patient, caplog):
    caplog.set_level(logging.DEBUG)
    memory = cluster.open(workers=False, timeout=90)
    user = memory.space("user")
    user.save("hello again")
    assert [bool(read(user)) for read in READS.values()] == [True, True, True, False]
    assert memory.verify().ok
    run("init", "--config", cluster.file())
    servers.assert_unquoted(caplog.text, repr(memory.config))


@pytest.mark.parametrize(
    ("change", "reason"),
    [({"password": "wrong"}, "credentials"), ({"ca_file": None}, "certificate")],
)
def test_kafka_says_why_it_will_not_connect(servers, cluster, change, reason):
    changed = cluster.cluster | {"kafka": cluster.cluster["kafka"] | change}
    user = cluster.open(workers=False, cluster=changed, timeout=TIMEOUT + 3).space("user")
    assert reason in str(failure(servers, lambda: user.save("refused"), naming="Kafka"))


@pytest.mark.parametrize(
    ("name", "how"),
    [("redis", "stop"), ("postgres", "stop"), ("weaviate", "pause"), ("neo4j", "pause")],
)
def test_a_store_that_is_down_is_named_and_stops_no_other_tier(
    servers, cluster, patient, name, how
):
    hasty, user = cluster.open(workers=False, timeout=TIMEOUT).space("user"), patient.space("user")
    # Search keeps its checkpoints, and loads its hits, in Postgres.
    affected = {name, "weaviate"} if name == "postgres" else {name}
    with servers.without(name, how):
        saved = user.short_term.add_message("chat", "user", f"hello without {name}")
        failure(servers, lambda: READS[name](hasty), naming=name)
        for other in READS.keys() - affected:
            READS[other](user)
    until(lambda: succeeds(patient.flush))
    assert user.get(saved.id).text == f"hello without {name}"
    assert patient.verify().ok


@pytest.mark.browser
def test_the_inspector_shows_what_it_can_without_a_store_and_the_rest_once_that_is_back(
    servers, cluster, patient
):
    user = patient.space("visited")
    user.short_term.add_message("chat", "user", "I live in Porto", id="home")
    patient.flush()
    app = create_app(cluster.open(workers=False, timeout=TIMEOUT).aio)
    with chromium() as browser, running(app) as url, visiting(browser, url) as page:
        with servers.without("neo4j", "pause"):
            go(page, user, "tiers")
            expect(region(page, "Semantic")).to_contain_text("user lives in Porto")
            go(page, user, "memory", id="home")
            press(page, "Delete")
            expect(page.get_by_role("dialog")).to_contain_text("the facts cannot be read now")
            go(page, user, "memories")
            expect(region(page, "Profile")).to_contain_text("I live in Porto")
            expect(region(page, "Facts").get_by_role("alert")).to_contain_text("Neo4j")
        expect(region(page, "Facts")).to_contain_text("user lives in Porto")

        with servers.without("postgres", "stop"):
            go(page, user, "timeline")
            expect(page.get_by_role("alert")).to_contain_text("keeps trying")
        expect(page.locator(".row")).to_contain_text("I live in Porto")


# For each server: what a context lacks without it, and the words that only it can supply.
LOST = {
    "redis": (("short_term", "working"), "terse"),
    "neo4j": (("semantic",), "tier: gold"),
    "weaviate": (("keywords", "vectors"), "red kayak"),
}


@pytest.mark.parametrize(
    ("name", "how"),
    [
        ("redis", "stop"),
        ("weaviate", "pause"),
        *(
            pytest.param(*each, marks=pytest.mark.slow)
            for each in [
                ("redis", "pause"),
                ("weaviate", "stop"),
                ("neo4j", "stop"),
                ("neo4j", "pause"),
            ]
        ),
    ],
)
def test_a_context_goes_on_without_a_store_and_shows_nothing_undone(
    servers, cluster, patient, name, how
):
    # Were it to wait for its timeout, the test would run out of time first.
    settings = {"cluster": cluster.cluster | {"degrade_after": 3}, "timeout": 3000}
    memory = cluster.open(workers=False, **settings)
    user, (missing, words) = memory.space(f"{name}-{how}"), LOST[name]
    user.short_term.add_message("old", "user", "I am allergic to peanuts.")
    user.short_term.add_message("chat", "user", "Good morning")
    user.short_term.save_context("chat", {}, preferences={"style": "terse"})
    user.semantic.create_entity("Organization", "Acme", {"tier": "gold"})
    user.save("Acme sold the red kayak")
    wrong = user.save("I live in Atlantis, where Acme sells a kayak")
    patient.flush()

    def built():
        return user.build_context("chat", message="Which kayak did Acme sell, and where do I live?")

    def lacking(context):
        expected = ["peanuts", "Good morning", "Atlantis", *(w for _, w in LOST.values())]
        return [each for each in expected if each not in str(context.messages)]

    assert lacking(until(lambda: not (context := built()).degraded and context)) == []
    with servers.without(name, how):
        user.revert(ids=[wrong.id])
        user.short_term.add_message("chat", "user", "Said during the outage")
        context = until(lambda: set((c := built()).missing) <= set(missing) and c)
        # This memory has no embedder, and so no vectors to miss.
        assert context.degraded and context.missing == tuple(m for m in missing if m != "vectors")
        assert lacking(context) == ["Atlantis", words]
        assert "during the outage" in str(context.messages)
    assert lacking(until(lambda: not (c := built()).degraded and c)) == ["Atlantis"]
    assert memory.explain(context.query_id).prompt.messages == context.messages


@pytest.mark.parametrize("how", ["pause", pytest.param("stop", marks=pytest.mark.slow)])
def test_a_save_without_kafka_fails_in_time_and_is_safe_to_repeat(
    servers, cluster, patient, how, request
):
    user = cluster.open(workers=False, timeout=TIMEOUT).space(how)
    until(lambda: succeeds(lambda: user.save("before", id="before")))
    with servers.without("kafka", how):
        failure(servers, lambda: user.save("once", id="once"), naming="Kafka", kind=SaveUncertain)
        failure(servers, user.list, naming="Kafka")
        newcomer = cluster.open(workers=False, timeout=TIMEOUT).space(how)
        failure(servers, lambda: newcomer.save("never"), naming="Kafka")
        if how == "stop":
            early = WorkerProcess(cluster, "working", timeout=TIMEOUT + 3)
            request.addfinalizer(early.kill)
            until(lambda: "Starting will be retried: Kafka at" in early.output)

    if how == "stop":
        until(lambda: early.partitions("working") is not None)
        assert early.stop() == 0
    until(lambda: succeeds(lambda: user.save("once", id="once")))
    until(lambda: succeeds(lambda: newcomer.save("after", id="after")))
    patient.space(how).save("last", id="last")
    assert [record.id for record in patient.space(how).list()] == [
        "before",
        "once",
        "after",
        "last",
    ]
    assert patient.verify().ok


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.slow
def test_a_worker_outlasts_an_outage_as_it_joins_and_stops_at_an_older_copy_of_the_log(
    servers, tmp_path, request, caplog
):
    backend = ClusterTestBackend(tmp_path, servers_file=servers.config, partitions=1)
    request.addfinalizer(backend.close)
    memory = backend.open(timeout=90)
    history, user = memory._engine.parts.history, memory.space("user")
    kafka = json.loads(servers.config.with_name("servers.json").read_text())["kafka"]
    partition = Path(kafka["data"]) / f"{history.log.topics.saves}-0"

    user.save("kept")
    shutil.copytree(partition, tmp_path / "copy")
    user.save("lost")
    assert len(user.list()) == 2
    memory._engine.core.run(check_continuity(history.log, history.postgres, remember=True))
    assert status_of(memory).errors == []
    memory.close()
    joining = backend.open(workers=False, timeout=TIMEOUT + 3)
    until(lambda: succeeds(joining.heads))
    with servers.without("kafka", "stop"):
        running = joining._engine.core.submit(joining.aio.run_workers(["working"]))
        until(lambda: running.done() or "Starting will be retried" in caplog.text)
        assert not running.done()
        shutil.rmtree(partition)
        shutil.copytree(tmp_path / "copy", partition)
        (partition.parent / ".kafka_cleanshutdown").unlink()

    with pytest.raises(CorruptData, match="older copy"):
        running.result(90)

    memory = backend.open(workers=False, timeout=90)
    for texts in ([], ["new"] * 9):
        assert not texts or memory.space("user").save_many({"text": text} for text in texts)
        assert "older copy" in str(status_of(memory).errors)
    worker = WorkerProcess(backend, "working")
    request.addfinalizer(worker.kill)
    assert worker.process.wait(90) == 1 and "older copy" in worker.output

    backend.wipe("redis", "postgres", "neo4j")
    memory = backend.open(timeout=90)
    assert [record.text for record in memory.space("user").list()] == ["kept", *texts]
    assert status_of(memory).errors == [] and memory.verify().ok


def succeeds(call):
    try:
        call()
    except Unavailable:
        return False
    return True
