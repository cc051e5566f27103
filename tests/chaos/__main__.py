"""Kill, pause and restart every worker and server under load, then check that nothing was lost.

It starts servers of its own, and ends them: three Kafka brokers, Redis and Postgres with a replica
each, Weaviate and Neo4j. The seed fixes the writes and the order of the faults, though not their
timing. It exits with 1 if anything was wrong.
"""

import argparse
import contextlib
import logging
import os
import random
import signal
import sys
import tempfile
import threading
import time
import warnings
from pathlib import Path

from infra.serverlib.install import install
from infra.serverlib.instance import Instance
from mnemolog import MnemologError
from mnemolog.client.deployment import Deployment
from mnemolog.errors import MnemologWarning
from mnemolog.events.log import heads_of
from tests.chaos.audit import audit, check_copies
from tests.chaos.faults import PATIENCE, ServerTarget, WorkerTarget, inflict, schedule
from tests.chaos.load import SETTINGS, SPACES, Findings, Load
from tests.chaos.replicas import (
    BrokerTarget,
    PostgresPair,
    RedisPair,
    active_controller,
    start_brokers,
)
from tests.support.cluster import ClusterTestBackend
from tests.support.workers import EmbeddingServer

logger = logging.getLogger("chaos")

# Seconds. The timeouts are short, so that many faults outlast them.
TIMEOUT, SESSION_TIMEOUT = 10, 6


class Cluster:
    """The servers, a process for each worker, and the clients."""

    def __init__(self, stack, folder, findings):
        install()
        instance = Instance.create(tls=False)
        stack.callback(instance.down)
        del instance.servers["kafka"]
        brokers = start_brokers(stack, folder)
        instance.up()
        for name, server in instance.servers.items():
            stack.callback(_keep, server.log, folder / f"{name}.log")
        embedding = stack.enter_context(contextlib.closing(EmbeddingServer()))
        addresses = [each.client_settings()["bootstrap_servers"] for each in brokers.values()]
        backend = ClusterTestBackend(
            folder, servers_file=instance.config, bootstrap_servers=addresses
        )
        self.servers = {name: ServerTarget(server) for name, server in instance.servers.items()}
        for name, pair in (("redis", RedisPair), ("postgres", PostgresPair)):
            self.servers[name] = pair(stack, instance.servers[name])
            backend.cluster[name] = self.servers[name].settings
        self.servers["kafka leader"] = BrokerTarget(brokers, self._leader)
        self.servers["kafka controller"] = BrokerTarget(brokers, lambda: active_controller(brokers))
        backend.cluster["worker"] = {"session_timeout": SESSION_TIMEOUT}
        config = backend.settings(embedder=embedding.settings)
        Deployment(config).init()

        def client(**settings):
            settings = SETTINGS | {"embedder": embedding.settings, "timeout": TIMEOUT} | settings
            return stack.enter_context(backend.open(workers=False, **settings))

        external = {"provider": "mem0", "infer": False, "options": _mem0(folder, embedding)}
        self.writer, self.reader, self.auditor = client(), client(), client(timeout=120)
        self.observer = client(external=external)
        self._progress = self.observer._engine.parts.workers.all
        settings = {**SETTINGS, "embedder": embedding.settings, "timeout": TIMEOUT}
        self.workers, file = {}, backend.file()
        for name in self._progress:
            # mem0's local store takes one process at a time.
            alone = name == "external"
            own = settings | ({"external": external} if alone else {})
            self.workers[name] = WorkerTarget(name, file, own, findings, shared=not alone)
            stack.callback(self.workers[name].end)
        ended = threading.Event()
        stack.callback(ended.set)
        threading.Thread(target=self._supervise, args=(ended,), daemon=True).start()

    def recovered(self, target=None):
        """Wait until a worker, or after a server's fault all of them, has done what the log has."""
        engine, heads = self.observer._engine, None
        joining = [self.workers[target]] if target in self.workers else self.workers.values()
        behind = [target] if target in self._progress else list(self._progress)
        deadline = time.monotonic() + PATIENCE

        async def is_behind(name):
            return any([await self._progress[name].position(p) < h for p, h in enumerate(heads)])

        while time.monotonic() < deadline:
            with contextlib.suppress(MnemologError):
                if target in self.servers or all(worker.has_joined() for worker in joining):
                    heads = heads or engine.core.run(heads_of(engine.parts.log))
                    behind = [name for name in behind if engine.core.run(is_behind(name))]
                    if not behind:
                        return True
            time.sleep(2)
        logger.error("Still behind: %s", behind)
        return False

    def _leader(self):
        """The broker that leads the partition of one of the writers' spaces."""
        engine = self.observer._engine
        log, topics = engine.parts.log, engine.parts.log.topics
        with contextlib.suppress(MnemologError):
            engine.core.run(topics.kafka.describe(topics.saves))
            return max(
                0, topics.kafka._leaders[topics.saves, log.partition_of(random.choice(SPACES))]
            )

    def _supervise(self, ended):
        while not ended.wait(2):
            for worker in self.workers.values():
                worker.supervise()


def chaos(folder, findings, *, faults, seed, pace):
    with contextlib.ExitStack() as stack:
        deployment = Cluster(stack, folder, findings)
        if not deployment.recovered():
            raise TimeoutError("The workers did not start.")
        load = Load(deployment.writer, deployment.reader, findings, seed=seed, pace=pace)
        load.start()
        deployment.recovered()
        targets = deployment.servers | deployment.workers
        planned = schedule(targets, faults, seed)
        # Up to five faults are under way at once: one of a broker, and two each of the others.
        servers, workers = list(deployment.servers), list(deployment.workers)
        lanes = [
            threading.Thread(
                target=inflict,
                args=([f for f in planned if f.target in group], targets, deployment, findings),
                daemon=True,
            )
            for group in (servers[:2], servers[2:4], servers[4:], workers[::2], workers[1::2])
        ]
        for lane in lanes:
            lane.start()
        for lane in lanes:
            lane.join()
        if findings.counts["faults"] < faults:
            findings.fault("stuck", "some faults were not inflicted, or not recovered from")
        logger.info("Auditing.")
        load.finish(PATIENCE)
        audit(deployment.auditor, load.writers, findings, patience=PATIENCE)
        deployment.recovered("external")
        deployment.workers["external"].end()
        check_copies(deployment.observer._engine.parts.models.external, load.writers, findings)


def _mem0(folder, embedding):
    """The real mem0, with its local Qdrant."""
    os.environ |= {"MEM0_TELEMETRY": "False", "MEM0_DIR": str(folder / "mem0")}
    url = embedding.settings["base_url"]
    model = {"provider": "openai", "config": {"api_key": "none", "openai_base_url": url}}
    store = {"path": folder / "qdrant", "embedding_model_dims": 32, "on_disk": True}
    return {
        "llm": model,
        "embedder": model,
        "vector_store": {"provider": "qdrant", "config": store},
        "history_db_path": folder / "mem0.db",
    }


def _keep(log, copy):
    copy.write_bytes(log.read_bytes())


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("--faults", type=int, default=100, help="50 try every kind on every target")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--pace", type=float, default=4.0, help="mean seconds between two writes")
    arguments = parser.parse_args()

    folder = Path(tempfile.mkdtemp(prefix="mnemolog-chaos-"))
    screen, file = logging.StreamHandler(), logging.FileHandler(folder / "chaos.log")
    screen.setLevel(logging.INFO)
    screen.addFilter(logging.Filter(logger.name))
    logging.basicConfig(format="%(asctime)s %(message)s", handlers=[screen, file])
    logger.setLevel(logging.DEBUG)
    logging.getLogger("kafka").setLevel(logging.CRITICAL)
    warnings.simplefilter("ignore", MnemologWarning)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    logger.info("Seed %d. The logs are in %s.", arguments.seed, folder)

    findings, began = Findings(), time.monotonic()
    chaos(folder, findings, **vars(arguments))
    for name, number in sorted(findings.counts.items()):
        print(f"{number:>7,}  {name}")
    print(f"{findings.longest_call:>7.0f}  seconds for the longest call")
    print(f"{(time.monotonic() - began) / 60:>7.0f}  minutes in all")
    print(f"FAILED: {len(findings.faults)} things were wrong." if findings.faults else "Passed.")
    return bool(findings.faults)


if __name__ == "__main__":
    sys.exit(main())
