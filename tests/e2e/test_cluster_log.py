"""The topics on the real broker: their settings, other producers' records, and erased bytes."""

import gzip
import json
import os
import uuid
import zlib
from pathlib import Path

import pytest

from mnemolog.backends.cluster.topics import kafka_topics
from mnemolog.drivers.kafka import Kafka
from mnemolog.errors import ConfigError, StoreUnavailable
from mnemolog.events.kafka import wire
from tests.support.cli import run, run_json
from tests.support.cluster import ClusterTestBackend, delete_topics
from tests.support.cluster import run as wait_for
from tests.support.workers import WorkerProcess, status_of, until

pytestmark = pytest.mark.cluster


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    monkeypatch.setenv("MNEMOLOG_EMBEDDER", "none")
    backend = ClusterTestBackend(tmp_path, compaction_lag=2)
    yield backend
    backend.close()


@pytest.fixture
def topics(cluster):
    return kafka_topics(cluster.settings().cluster, 30)


@pytest.fixture
def admin(topics):
    from kafka import KafkaAdminClient

    with KafkaAdminClient(**topics.kafka.settings()) as admin:
        yield admin


@pytest.fixture
def start_worker(cluster):
    started = []
    yield lambda *names: started.append(WorkerProcess(cluster, *names)) or started[-1]
    for worker in started:
        worker.kill()


def setting(admin, topic, name):
    from kafka.admin import ConfigResource

    found = admin.describe_configs([ConfigResource("topic", topic)], config_filter="all")
    return found["topic"][topic][name]["value"]


def change(admin, topic, name, value):
    from kafka.admin import ConfigResource

    admin.alter_configs([ConfigResource("topic", topic, {name: value})])
    until(lambda: setting(admin, topic, name) == value)


def test_init_can_be_repeated_and_updates_what_is_safe_to(cluster, topics, admin, monkeypatch):
    wait_for(delete_topics(cluster.settings().cluster))
    until(lambda: topics.saves not in admin.list_topics())
    file = ["--config", cluster.file()]
    assert "Run `mnemolog init`" in run("save", "x", "-s", "u", *file, exit_code=1).output
    assert run_json("init", *file)["partitions"] == 2
    user = cluster.open().space("user")
    saved = user.save("kept")

    monkeypatch.setenv("MNEMOLOG_QUERY_RETENTION", "3600")
    change(admin, topics.saves, "max.message.bytes", "1000")
    assert "2 partitions" in run("init", *file).output
    until(lambda: setting(admin, topics.queries, "retention.ms") == "3600000")
    until(lambda: int(setting(admin, topics.saves, "max.message.bytes")) > 4 * 2**20)
    assert user.get(saved.id).text == "kept"

    monkeypatch.setenv("MNEMOLOG_CLUSTER__KAFKA__PARTITIONS", "5")
    assert "another count" in run("init", *file, exit_code=1).output


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("cleanup.policy", "delete"),
        ("cleanup.policy", "compact,delete"),
        ("unclean.leader.election.enable", "true"),
    ],
)
def test_a_topic_that_would_lose_events_is_refused(cluster, topics, admin, name, value):
    change(admin, topics.saves, name, value)
    for command in (["init"], ["worker", "all"]):
        assert f"{name}={value}" in run(*command, "--config", cluster.file(), exit_code=1).output
    with pytest.raises(ConfigError, match=name):
        cluster.open(workers=False).space("user").save("would be lost")


def test_added_partitions_move_no_space(cluster, topics, admin):
    names = [f"user-{number}" for number in range(8)]
    before = cluster.open(workers=False)
    for name in names:
        before.space(name).save("first", id="note")
    admin.create_partitions({topics.saves: 5})
    until(lambda: len(admin.describe_topics([topics.saves])[0]["partitions"]) == 5)

    assert "now has 5" in run("init", "--config", cluster.file(), exit_code=1).output
    after = cluster.open()
    assert [after.space(name).get("note").text for name in names] == ["first"] * 8


def test_a_topic_made_anew_is_not_taken_for_the_old_one(cluster, topics, admin):
    memory = cluster.open()
    user = memory.space("user")
    user.save_many([{"text": "old", "id": f"old-{number}"} for number in range(5)])
    assert len(memory.events("user")) == len(user.list()) == 5

    admin.delete_topics([topics.saves])
    until(lambda: topics.saves not in admin.list_topics())
    run("init", "--config", cluster.file())
    cluster.open(workers=False).space("user").save("new", id="new")

    def listed():
        try:
            return [record.id for record in user.list()]
        except StoreUnavailable:
            return None

    assert until(listed) == ["new"]
    assert [event.item for _, event in memory.events("user")] == ["new"]


def test_another_producer_can_publish_and_its_mistakes_stop_no_worker(
    cluster, topics, start_worker
):
    from kafka import KafkaProducer

    def event(item, **fields):
        own = {"type": "memory.saved", "version": 1, "id": uuid.uuid4().hex, "space": "user-42"}
        stamped = {"recorded_at": "2026-03-01T14:00:00Z", "item": item, "text": "private"}
        return json.dumps(own | stamped | fields).encode()

    worker = start_worker("history", "long_term")
    until(lambda: worker.partitions("history") and worker.partitions("long_term"))
    right = zlib.crc32(b"user-42") % 2
    mistakes = [
        {"value": b"\xff\x00private"},
        {"value": b""},
        {"value": b"[" * 100_000},
        {"value": event("unknown", type="memory.dreamt\0")},
        {"value": event("extra", **{"\0": "private"})},
        {"value": event("untimed", recorded_at="private")},
        {"value": event("misplaced"), "partition": 1 - right},
        {"value": event("keyed by its space"), "key": b"user-42"},
    ]
    with KafkaProducer(**topics.kafka.settings(), compression_type="gzip") as producer:
        for record in [{"value": event("first")}, *mistakes, {"value": event("last")}]:
            defaults = {"key": uuid.uuid4().bytes, "partition": right}
            producer.send(topics.saves, **defaults | record).get(30)

    memory = cluster.open(workers=False)
    assert [record.id for record in memory.space("user-42").list()] == ["first", "last"]
    assert [event.item for _, event in memory.events("user-42")] == ["first", "last"]
    assert memory.rebuild("long_term")[0].counts["record"] == 2
    assert memory.verify("long_term").ok
    assert worker.stop() == 0

    status = status_of(memory)
    assert (status.malformed_count, status.history_lag) == (len(mistakes), 0)
    assert (1 - right, 1, f"The event's space belongs in partition {right}.") in status.malformed
    assert worker.output.count("is no event") == len(mistakes)
    assert "private" not in worker.output + repr(status)


def test_compaction_removes_erased_bytes_even_if_nothing_more_is_written(
    cluster, topics, start_worker
):
    described = Path(os.environ["TEST_CLUSTER_CONFIG"]).with_name("servers.json")
    data = Path(json.loads(described.read_text())["kafka"]["data"])

    def holds(word):
        try:
            files = list(data.glob(f"{topics.namespace}.*/*.log*"))
            return {
                file.parent.name.split(".")[1][:-2] for file in files if word in file.read_bytes()
            }
        except FileNotFoundError:  # The cleaner has just replaced a segment.
            return holds(word)

    start_worker("all")
    memory = cluster.open(workers=False, timeout=90)
    user = memory.space("user")
    user.save("zanzibar", id="secret")
    user.save("lisbon", id="kept")
    assert user.search("zanzibar")[0].id == "secret"
    memory.flush()
    assert holds(b"zanzibar") == {"saves", "queries"}

    user.erase(ids=["secret"])
    until(lambda: not holds(b"zanzibar"))

    assert holds(b"lisbon") == {"saves"}
    assert memory.rebuild("long_term")[0].counts["record"] == 1
    cluster.wipe("postgres")
    memory = cluster.open(workers=False, timeout=90)
    assert [record.id for record in memory.space("user").list()] == ["kept"]
    assert memory.verify().ok


def test_a_wrong_worker_name_lists_the_right_ones(cluster, tmp_path):
    file = ["--config", cluster.file()]
    assert "history, short_term" in run("worker", "shortterm", *file, exit_code=1).output
    assert "embedder is set to none" in run("worker", "vectors", *file, exit_code=1).output
    assert "for a cluster" in run("worker", "all", "--data", tmp_path, exit_code=1).output


def test_a_producers_retry_neither_defeats_a_rollback_nor_undoes_an_erase(cluster):
    memory = cluster.open()
    user, engine = memory.space("u"), memory._engine
    saved = user.save("kayak", id="kayak")
    [(_, event)] = memory.events("u")

    def retry():
        engine.core.run(engine.parts.writer.append([event]))

    user.save("bad thing")
    retry()
    user.rollback(to=saved.position)
    assert [record.text for record in user.list()] == ["kayak"]

    user.erase(ids=["kayak"])
    memory.flush()
    retry()
    assert user.list() == []
    assert memory.verify().drift == []


@pytest.mark.parametrize("key", [b"mnemolog/from-another-producer", *wire.fresh_keys(1)], ids=len)
def test_no_record_that_we_cannot_use_blocks_a_backup_or_an_erase(cluster, topics, tmp_path, key):
    from kafka import KafkaProducer

    memory = cluster.open(timeout=5)
    memory.space("u").save("zanzibar", id="secret")
    memory.space("u").save("lisbon")
    memory.flush()
    known = {"version": 1, "id": "x", "space": "u", "recorded_at": "2026-03-01T14:00:00Z"}
    with KafkaProducer(**topics.kafka.settings()) as producer:
        for end, value in enumerate([{"type": "dreamt"} | known, {"type": "x", "version": 1}, 7]):
            place = {"key": b"%b%d" % (key, end), "partition": zlib.crc32(b"u") % 2}
            producer.send(topics.saves, value=json.dumps(value).encode(), **place).get(30)

    is_as_ours = len(key) > 30
    report = memory.space("u").erase(ids=["secret"])
    assert "long_term" in report.cleaned and ("unreadable" in report.pending) == is_as_ours
    backup = run_json("backup", tmp_path / "backup", "--config", cluster.file())
    assert backup["unreadable"] == is_as_ours
    held = gzip.decompress((tmp_path / "backup").read_bytes())
    assert b"lisbon" in held and b"zanzibar" not in held


@pytest.mark.parametrize("replies", [3, 10**9])
def test_a_fetch_that_comes_back_empty_skips_no_record(cluster, monkeypatch, replies):
    """The real broker's replies are emptied, as some others' are, and a throttled one's."""
    memory = cluster.open(workers=False, timeout=5)
    memory.space("u").save_many([{"text": "one"}, {"text": "two"}])
    send, left = Kafka._send, iter(range(replies))

    async def emptied(self, request, *node):
        response = await send(self, request, *node)
        if response and type(request).__name__ == "FetchRequest" and next(left, None) is not None:
            response.responses[0].partitions[0].records = b""
        return response

    monkeypatch.setattr(Kafka, "_send", emptied)
    log = memory._engine.parts.log
    read = log.read(log.partition_of("u"), 0, 10)
    if replies == 3:
        assert [event.text for _, event in memory._engine.core.run(read).entries] == ["one", "two"]
    else:
        with pytest.raises(StoreUnavailable):
            memory._engine.core.run(read)
