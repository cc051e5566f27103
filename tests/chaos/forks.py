"""`mnemolog worker`, forked from a process that has done the imports.

Importing the drivers takes seconds, and a run starts about sixty workers.
"""

import gc
import multiprocessing
import os
import sys

from mnemolog.apps.cli import main

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        "__main__",
        *("asyncpg", "kafka", "neo4j", "openai.resources.embeddings", "redis.asyncio", "weaviate"),
        *("mem0", "mem0.vector_stores.qdrant"),
        *("mnemolog.apps.cli.cluster", "mnemolog.backends.cluster.faust_worker"),
    ]
)


class ForkedWorker:
    """`settings` are nested, as in a settings file."""

    def __init__(self, name, config, settings, log):
        self.log = log
        log.touch()
        arguments = [name, "--config", str(config)]
        self.process = _FORKS.Process(
            target=_work, args=(arguments, dict(_variables(settings)), log), daemon=True
        )
        self.process.start()

    def has_joined(self):
        return " has partitions " in self.log.read_text()

    def kill(self):
        self.process.kill()
        self.process.join()


def _work(arguments, variables, log):
    with log.open("ab") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    for name in [name for name in os.environ if name.startswith("MNEMOLOG_")]:
        del os.environ[name]
    os.environ |= variables
    gc.freeze()  # The collector would otherwise copy every page of the imports.
    sys.argv = ["mnemolog", "worker", *arguments]
    main()


def _variables(settings, prefix="MNEMOLOG_"):
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from _variables(value, f"{prefix}{name.upper()}__")
        else:
            yield prefix + name.upper(), str(value)
