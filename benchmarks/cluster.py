"""The cluster's speed, beside the bare drivers on the same servers in the same run.

    infra/servers run -- python -m benchmarks.cluster [publish] [project] [latency] [scale] [memory]
        [outage]

Each part works in a namespace of its own, and removes it. Where two rates are compared, the sides
take turns, and each side's figure is its median round.
"""

import asyncio
import gc
import os
import random
import re
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from statistics import median, quantiles

import numpy as np
from kafka import KafkaConsumer, KafkaProducer, TopicPartition

from benchmarks import bare_stores
from mnemolog.backends.cluster.topics import kafka_topics
from mnemolog.events import saves
from mnemolog.events.codec import encode
from mnemolog.events.kafka.wire import fresh_keys, partition_of
from mnemolog.events.log import heads_of
from mnemolog.process.garbage import collect_less_often
from tests.support.cluster import ClusterTestBackend
from tests.support.workers import EmbeddingServer, WorkerProcess, status_of, until

ROUNDS = 3
BATCH = 500
RANDOM = random.Random(0)
WORDS = [
    "".join(RANDOM.choices("aeioubcdfghklmnprst", k=RANDOM.randint(3, 9))) for _ in range(5000)
]


def text():
    return " ".join(RANDOM.choices(WORDS, k=20))


def row(measure, ours, peer="", ratio=None, target=None, *, at_most=False):
    verdict = ""
    if target is not None:
        met = ratio <= target if at_most else ratio >= target
        verdict = f"{'≤' if at_most else '≥'} {target}: {'met' if met else '**missed**'}"
    print(
        f"| {measure} | {ours} | {peer} | {'' if ratio is None else f'{ratio:.2f}'} | {verdict} |"
    )
    sys.stdout.flush()


def compare(measure, ours, bare, peer, target=None):
    ours, bare = median(ours), median(bare)
    row(measure, f"{ours:,.0f}/s", f"{bare:,.0f}/s, {peer}", ratio=ours / bare, target=target)


def timed(call, *arguments):
    began = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - began


@contextmanager
def deployment(partitions):
    with tempfile.TemporaryDirectory() as folder:
        file = os.environ["MNEMOLOG_CONFIG"]
        with closing(
            ClusterTestBackend(Path(folder), servers_file=file, partitions=partitions)
        ) as made:
            yield made


@contextmanager
def worker(backend, name, **settings):
    process = WorkerProcess(backend, name, **settings)
    try:
        until(lambda: process.partitions(name))
        yield process
    finally:
        process.kill()


def bare_client(cls, backend, **settings):
    """With the settings that mnemolog gives its own producer, where they bear on speed."""
    topics = kafka_topics(backend.settings().cluster, 30)
    if cls is KafkaProducer:
        settings |= {"enable_idempotence": True, "acks": "all", "batch_size": 128 * 1024}
    return cls(**topics.kafka.settings(), metrics_enabled=False, **settings), topics.saves


def note(space, **fields):
    return saves.MemorySaved(space=space, text=text(), recorded_at=datetime.now(UTC), **fields)


def publish():
    """The bare producer is handed the encoded events. mnemolog also validates and encodes."""
    with deployment(1) as backend:
        user = backend.open(workers=False, pace_batches=False).space("user")
        producer, topic = bare_client(KafkaProducer, backend)
        events = [note("user") for _ in range(20_000)]
        items = [{"text": event.text} for event in events]
        records = list(zip(fresh_keys(len(events)), map(encode, events), strict=True))

        def ours(total, size):
            for start in range(0, total, size):
                if size == 1:
                    user.save(items[start]["text"])
                else:
                    user.save_many(items[start : start + size])

        def bare(total, size):
            for start in range(0, total, size):
                for key, value in records[start : start + size]:
                    sent = producer.send(topic, value, key, partition=0)
                sent.get()

        ours(2000, 1000), bare(2000, 1000)
        for label, total, size in (("`save_many`, 1,000 a call", 20_000, 1000), ("`save`", 500, 1)):
            rates = [[total / timed(f, total, size) for f in (ours, bare)] for _ in range(ROUNDS)]
            compare(f"Publish: {label}", *zip(*rates, strict=True), "kafka-python", 0.5)
        producer.close()


class InstantEmbedder:
    name = "instant"

    def embed(self, texts):
        return np.random.default_rng().normal(size=(len(texts), 384)).astype("f4")


def workload(name, total, numbers):
    """Events over 50 spaces, each of which makes the projection write something."""
    for number in (next(numbers) for _ in range(total)):
        common = {"space": f"user-{number % 50}", "recorded_at": datetime.now(UTC)}
        if name == "short_term":
            message = {"role": "user", "content": text()}
            yield saves.MessageAdded(
                conversation=f"chat-{number // 1000}", message=message, **common
            )
        elif name == "working" and number % 250 < 50:
            yield saves.TaskCreated(item=f"task-{number // 250}", task_type="plan", **common)
        elif name == "working":
            task = f"task-{number // 250}"
            yield saves.SkillExecuted(task=task, skill="search", result=text(), **common)
        elif name == "semantic":
            entity = {"entity_type": "Person", "entity_id": f"person-{number}"}
            yield saves.EntityCreated(**entity, properties={"about": text()}, **common)
        else:
            yield note(common["space"])


def project():
    """One partition, one batch at a time: from Kafka's bytes to the store's commit."""
    peers = {
        "short_term": (bare_stores.redis, 10_000),
        "working": (bare_stores.redis, 10_000),
        "long_term": (bare_stores.postgres, 10_000),
        "history": (bare_stores.postgres, 10_000),
        "semantic": (bare_stores.neo4j, 3000),
        "keywords": (bare_stores.weaviate_text, 2000),
        "vectors": (bare_stores.weaviate_vectors, 1000),
    }
    default = gc.get_threshold()
    collect_less_often()  # As in a worker. It holds for both sides.
    for name, (peer, total) in peers.items():
        with deployment(1) as backend:
            engine = backend.open(workers=False, embedder=InstantEmbedder())._engine
            rates = engine.core.run(_project(engine, name, peer, total))
        compare(f"Project: {name}", *rates, peer.__doc__, 0.4)
    gc.set_threshold(*default)


async def _project(engine, name, peer, total):
    workers, numbers, ours, bare = engine.parts.workers.all, count(), [], []

    async def drain(name):
        began = time.perf_counter()
        while await workers[name].step(0):
            pass
        return time.perf_counter() - began

    async with peer(engine.config.cluster) as write:
        for size in (1000, *[total] * ROUNDS):  # The first round only warms up.
            events = list(workload(name, size, numbers))
            await engine.parts.writer.append(events)
            if name == "vectors":  # It asks the index what is erased.
                await drain("history")
            ours.append(size / await drain(name))
            rows = [(uuid.uuid4().hex, encode(event).decode()) for event in events]
            began = time.perf_counter()
            for start in range(0, size, BATCH):
                await write(rows[start : start + BATCH])
            bare.append(size / (time.perf_counter() - began))
    return ours[1:], bare[1:]


def latency():
    """From the start of a save until a read returns it, with the worker in another process."""

    def spread(seconds):
        cuts = quantiles(seconds[50:], n=100)
        return f"p50 {cuts[49] * 1000:.1f} ms, p99 {cuts[98] * 1000:.1f} ms"

    with deployment(12) as backend, deployment(1) as other:
        user = backend.open(workers=False).space("user")
        producer, topic = bare_client(KafkaProducer, other)
        consumer, _ = bare_client(KafkaConsumer, other, auto_offset_reset="earliest")
        consumer.assign([TopicPartition(topic, 0)])

        def through_kafka():
            producer.send(topic, encode(note("user")), uuid.uuid4().bytes, partition=0)
            while not consumer.poll(1000):
                pass

        def long_term():
            assert user.get(user.save(text()).id)

        def short_term():
            user.short_term.add_message("chat", "user", content := text())
            assert user.short_term.get_context("chat").messages[-1]["content"] == content

        for turn in (long_term, short_term):
            with worker(backend, turn.__name__):
                times = [(timed(turn), timed(through_kafka)) for _ in range(550)]
            ours, bare = map(spread, zip(*times, strict=True))
            row(f"Save to readable: {turn.__name__}", ours, f"{bare}, producer to consumer alone")
        producer.close()
        consumer.close()


def spaces(partitions):
    """One in each partition."""
    return list({partition_of(f"user-{n}", partitions): f"user-{n}" for n in range(999)}.values())


def wait_for(memory, name):
    engine = memory._engine

    async def drain():
        for partition, head in enumerate(await heads_of(engine.parts.log)):
            while await engine.parts.workers.all[name].position(partition) < head:
                await asyncio.sleep(0.05)

    engine.core.run(asyncio.wait_for(drain(), 600))


def scale():
    """The embedder takes half a second a request. Each worker has two partitions in hand."""
    with deployment(8) as backend, closing(EmbeddingServer(0.5)) as embedder, ExitStack() as stack:
        memory = backend.open(workers=False, embedder=embedder.settings)
        settings = {"cluster__worker__concurrency": 2, **embedder.variables}
        stack.enter_context(worker(backend, "history"))

        def work(each):
            events = [note(space) for space in spaces(8) for _ in range(each)]
            began = time.perf_counter()
            memory._engine.core.run(memory._engine.parts.writer.append(events))
            wait_for(memory, "vectors")
            return len(events) / (time.perf_counter() - began)

        rates = []
        for workers in (1, 2):
            stack.enter_context(worker(backend, "vectors", **settings))
            until(lambda workers=workers: status_of(memory).workers["vectors"] == workers)
            work(1)
            rates.append(work(288))
    one, two = rates
    row("Two vectors workers", f"{two:,.0f}/s", f"{one:,.0f}/s, one worker", two / one, 1.8)


def memory():
    """The peak resident memory of a long_term worker that starts behind."""
    peaks = []
    for backlog in (10_000, 100_000):
        with deployment(4) as backend:
            client = backend.open(workers=False)
            for space in spaces(4) * (backlog // 2000):
                client.space(space).save_many([{"text": text()} for _ in range(500)])
            with worker(backend, "long_term") as running:
                wait_for(client, "long_term")
                status = Path(f"/proc/{running.process.pid}/status").read_text()
                peaks.append(int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024)
    short, long = peaks
    measure, peer = "Worker memory, 100,000 behind", f"{short:.0f} MB, 10,000 behind"
    row(measure, f"{long:.0f} MB", peer, long / short, 1.1, at_most=True)


def outage():
    """A turn's context, after the turn is saved, while one store is frozen and while none is."""

    def infra(*arguments):
        subprocess.run([sys.executable, "infra/servers", *arguments], check=True)

    with deployment(2) as backend, closing(EmbeddingServer()) as embedder, ExitStack() as stack:
        del backend.cluster["degrade_after"]
        client = backend.open(workers=False, embedder=embedder.settings)
        process = WorkerProcess(backend, "all", **embedder.variables)
        stack.callback(process.kill)
        user = client.space("user")
        user.save_many({"text": text()} for _ in range(1000))
        client.flush()

        def turn():
            user.short_term.add_message("chat", "user", text())
            return timed(user.build_context, "chat")

        for server in ("redis", "neo4j", "weaviate"):
            until(lambda: not user.build_context("chat", message=text()).degraded)
            healthy = median(turn() for _ in range(21))
            infra("pause", server)
            try:
                first, later = turn(), median(turn() for _ in range(21))
            finally:
                infra("resume", server)
            ours = f"{1000 * later:.0f} ms, after a first of {first:.1f} s"
            peer = f"{1000 * healthy:.0f} ms, healthy"
            row(f"A context with {server} frozen", ours, peer, later / healthy, 1.5, at_most=True)


PARTS = {part.__name__: part for part in (publish, project, latency, scale, memory, outage)}

if __name__ == "__main__":
    if "MNEMOLOG_CONFIG" not in os.environ or not PARTS.keys() >= set(sys.argv[1:]):
        sys.exit(__doc__)
    print("| Measure | mnemolog | Compared with | Ratio | Target |\n|---|---|---|---|---|")
    for chosen in sys.argv[1:] or PARTS:
        PARTS[chosen]()
