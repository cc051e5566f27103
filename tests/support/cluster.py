"""The cluster backend, as the tests see a backend: a fresh namespace on the real servers.

Its workers are the real ones, stepping through the real log, but as tasks of this process.
tests/e2e/test_cluster_workers.py runs them as processes, on Faust.
"""

import asyncio
import contextlib
import json
import logging
import os
import secrets
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from mnemolog import Memory, MemoryConfig, MnemologError
from mnemolog.backends.cluster.topics import init_topics, kafka_topics
from mnemolog.events.log import heads_of
from tests.support import servers


class ClusterTestBackend:
    """One empty deployment, with the methods of `tests.support.embedded.EmbeddedTestBackend`."""

    name = "cluster"

    def __init__(self, folder, *, servers_file=None, **kafka):
        self.folder = folder
        text = Path(servers_file or os.environ["TEST_CLUSTER_CONFIG"]).read_text()
        self.cluster = tomllib.loads(text)["cluster"]
        self.cluster["namespace"] = f"test_{secrets.token_hex(6)}"
        # On a busy machine, a slow ping must not change what a test sees.
        self.cluster["degrade_after"] = 60
        self.cluster["weaviate"] |= {"shards": 2}
        self.cluster["kafka"] = self.cluster.get("kafka", {}) | {"partitions": 2} | kafka
        self._opened = []
        self._for_commands = None
        config = self.settings()
        run(init_topics(config, config.cluster))

    def settings(self, **settings):
        """The settings alone: no workers are started."""
        return MemoryConfig(**{"cluster": self.cluster, "embedder": None} | settings)

    def config(self, **settings):
        """Settings to open a client with. Workers are running for them."""
        return self.open(**settings).config

    def open(self, *, clock=None, own=None, workers=True, **settings):
        """A client, with workers running for its settings. By default it has no embedder."""
        memory = Memory(
            self.settings(**settings), **({"clock": clock} if clock else {}), **own or {}
        )
        self._opened.append(memory)
        if workers:
            start_workers(memory)
        return memory

    def file(self):
        """A mnemolog.toml for this deployment."""
        path = Path(self.folder) / "cluster.toml"
        path.write_text("".join(_toml("cluster", self.cluster)))
        return path

    def arguments(self):
        """What points the command line at this deployment. The workers share its MNEMOLOG_*."""
        config = MemoryConfig.load(self.file())
        if self._for_commands is None or self._for_commands.config != config:
            if self._for_commands is not None:
                self._for_commands.close()
            self._for_commands = Memory(config)
            self._opened.append(self._for_commands)
            start_workers(self._for_commands)
        return ["--config", str(self.file())]

    def wipe(self, *names):
        """Close every client, and destroy everything but the log."""
        self._close_clients()
        run(servers.wipe(self.settings().cluster, *(names or servers.SERVERS)))

    def close(self):
        self._close_clients()
        run(self._destroy())

    def _close_clients(self):
        self._for_commands = None
        while self._opened:
            self._opened.pop().close()

    async def _destroy(self):
        cluster = self.settings().cluster
        await asyncio.gather(delete_topics(cluster), servers.destroy(cluster))


async def delete_topics(cluster):
    topics = kafka_topics(cluster, 30)
    names = [topics.saves, topics.queries, topics.layout]
    try:
        await topics.kafka.administer(lambda a: a.delete_topics(names, raise_errors=False))
    finally:
        await topics.kafka.close()


def run(coroutine):
    """As asyncio.run, but also from inside an async test."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, coroutine).result()


def start_workers(memory):
    memory._engine.core.run(_Workers(memory._engine).start())


class _Workers:
    """Stands where Faust does: it tells the workers of a partition that it has grown."""

    def __init__(self, engine):
        self._engine = engine
        self._appended = asyncio.Event()
        self._lanes = {}
        self._tasks = []

    async def start(self):
        runtime = self._engine.parts.workers.runner
        runtime.notify, runtime.close = self._appended.set, self._stop
        self._tasks.append(asyncio.create_task(self._watch()))

    async def _stop(self):
        for task in self._tasks:
            task.cancel()
        await asyncio.wait(self._tasks)

    async def _watch(self):
        seen = {}
        while True:
            self._appended.clear()
            with contextlib.suppress(MnemologError):
                for partition, head in enumerate(await heads_of(self._engine.parts.log)):
                    if seen.get(partition, 0) != head:
                        seen[partition] = head
                        for woken in self._lanes_of(partition):
                            woken.set()
            await _until(self._appended, 0.04)

    def _lanes_of(self, partition):
        if partition not in self._lanes:
            self._lanes[partition] = []
            for worker in self._engine.parts.workers.all.values():
                self._lanes[partition].append(woken := asyncio.Event())
                self._tasks.append(asyncio.create_task(_work(worker, partition, woken)))
        return self._lanes[partition]


async def _work(worker, partition, woken):
    while True:
        woken.clear()
        try:
            if not await worker.step(partition):
                await _until(woken, 0.5)
        except Exception as error:
            level = logging.INFO if isinstance(error, MnemologError) else logging.ERROR
            logging.getLogger("tests").log(level, "%s failed", worker.name, exc_info=True)
            await _until(woken, 0.2)


async def _until(event, seconds):
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


def _toml(name, section):
    yield f"[{name}]\n"
    yield from (f"{k} = {json.dumps(v)}\n" for k, v in section.items() if not isinstance(v, dict))
    for key, value in section.items():
        if isinstance(value, dict):
            yield from _toml(f"{name}.{key}", value)
