"""A million events over 10,000 spaces, against the first tenth of them.

    python -m benchmarks.scale FOLDER                                # embedded
    infra/servers run -- python -m benchmarks.scale FOLDER --cluster

It loads one memory in steps, and at each of the sizes it reads, rebuilds and erases. Each figure is
printed as it is taken, and kept in FOLDER/figures.jsonl. Run again, it goes on from there.
"""

import argparse
import asyncio
import json
import multiprocessing
import os
import random
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, nullcontext
from itertools import pairwise
from pathlib import Path
from statistics import median

from benchmarks import scale_workload as workload
from benchmarks.scale_meter import Meter, database_bytes, peak_mb
from mnemolog import Memory
from mnemolog.client.deployment import Deployment
from mnemolog.events.log import heads_of
from mnemolog.process.garbage import collect_less_often

STEP = 100_000
WRITERS = 250
READ_SPACES = 100
# Seconds for the workers to start and join their groups.
SETTLING = 30

_FIRST_SEARCH = """
import sys, time
from benchmarks import scale_workload as workload
from mnemolog import Memory
with Memory(workload.settings(*sys.argv[1:])) as memory:
    assert memory.space(workload.space_name(0)).search(workload.note(0))[0].id == "note-0-0"
print(time.process_time(), open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def spaces(events):
    return events // (workload.SESSIONS * workload.EVENTS)


def work(config, name, reports):
    """What `mnemolog worker NAME` does, with an embedder that no setting can name."""
    stop = threading.Event()
    with Memory(config) as memory:
        collect_less_often()
        signal.signal(signal.SIGTERM, lambda *_: stop.set())
        memory.run_workers([name], until=stop.is_set)
        reports.put({f"{name} worker": time.process_time(), f"{name} MB": peak_mb()})


class Run:
    def __init__(self, memory, meter, options):
        self.memory, self.meter, self.options = memory, meter, options
        self.file = options.folder / "figures.jsonl"
        self.file.touch()
        self.taken = {
            (figure["events"], figure["measure"]): figure["values"]
            for figure in map(json.loads, self.file.read_text().splitlines())
        }

    def all(self):
        sizes = self.options.sizes
        steps = sorted({*range(0, max(sizes), STEP), *sizes})
        for before, events in pairwise(steps):
            self.take(events, "write", self.write, before, events)
            if self.memory.config.cluster:
                self.take(events, "project", self.project)
            if events in sizes:
                self.look(events)

    def look(self, events):
        self.take(events, "stored", self.stored, events)
        # A read may renew its conversation, and later reads wait for that event.
        with self.served():
            self.take(events, "start-up", self.start_up)
            for name, read in READS.items():
                self.take(events, name, self.read, read, events)
            self.take(events, "status", self.repeat, self.memory.status, 3)
        self.take(events, "memory", lambda: {"client": peak_mb(), **self.meter.server_mb()})
        for name in self.options.rebuild:
            self.take(events, f"rebuild {name}", self.repeat, lambda n=name: self.memory.rebuild(n))
        self.take(events, "erase", self.erase)

    def take(self, events, measure, how, *arguments):
        if (events, measure) not in self.taken:
            values = {name: round(value, 6) for name, value in how(*arguments).items()}
            line = json.dumps({"events": events, "measure": measure, "values": values})
            with self.file.open("a") as file:
                print(line, file=file)
            print(line, flush=True)
            self.taken[events, measure] = values

    def write(self, before, events):
        """Embedded, this includes the projections, which run in the same process."""
        numbers = range(spaces(before), spaces(events))

        async def writer(pending, turn):
            for number in pending:
                await workload.session(self.memory.aio, number, turn)

        async def write_all():
            for turn in range(workload.SESSIONS):
                pending = iter(numbers)
                await asyncio.gather(*(writer(pending, turn) for _ in range(WRITERS)))

        if not self.memory.config.cluster:
            with self.meter.timing() as spent:
                asyncio.run(write_all())
                self.memory.flush()
            return spent | {"client MB": peak_mb()}
        # A change to a task asks its tier whether the task exists, so that worker keeps pace.
        with self.meter.timing() as spent, self.workers(["working"]) as reports:
            asyncio.run(write_all())
        return spent | reports | {"client MB": peak_mb()}

    def project(self):
        """The workers start behind, and are stopped when all have caught up."""
        with self.meter.timing() as spent, self.workers() as reports:
            while self.is_behind():
                time.sleep(3)
                if len(multiprocessing.active_children()) < len(self.names):
                    sys.exit("A worker has ended.")
        del spent["client"]
        return spent | reports

    def is_behind(self):
        """Not from `status`, whose counts would add to the servers' CPU time."""
        engine = self.memory._engine

        async def any_behind():
            heads = await heads_of(engine.parts.log)
            for worker in engine.parts.workers.all.values():
                for partition, head in enumerate(heads):
                    if await worker.position(partition) < head:
                        return True
            return heads != await heads_of(engine.parts.log)

        return engine.core.run(any_behind())

    @property
    def names(self):
        return list(self.memory._engine.parts.workers.all)

    @contextmanager
    def workers(self, names=None):
        """One process a name. Gives a dict, and at the end fills it with what they used."""
        # Forked from a process that has imported the drivers, so that imports are not counted.
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(
            [
                "mnemolog.backends.cluster.backend",
                "faust",
                "weaviate",
                "neo4j",
                "redis.asyncio",
                "asyncpg",
                "kafka",
            ]
        )
        queue, reports = context.SimpleQueue(), {}
        processes = [
            context.Process(target=work, args=(self.memory.config, name, queue))
            for name in names or self.names
        ]
        for process in processes:
            process.start()
        try:
            yield reports
        finally:
            for process in processes:
                process.terminate()
            for process in processes:
                process.join()
        while not queue.empty():
            reports |= queue.get()

    def stored(self, events):
        status = self.memory.status(exact=True)
        assert not any(
            tier.lag or tier.parked or tier.error for tier in status.projections.values()
        )
        records = status.projections["long_term"].counts["record"]
        # There are more if a later step was cut short.
        assert records >= spaces(events) * workload.SESSIONS * workload.RECORDS
        sizes = self.meter.server_bytes()
        for file in (self.options.folder / "memory").glob("*.db"):
            sizes[file.stem] = database_bytes(file)
        return sizes | {"log positions": sum(status.heads)}

    def start_up(self):
        """A new interpreter imports, opens the memory and makes one search."""
        servers = os.environ["MNEMOLOG_CONFIG"] if self.options.cluster else ""
        command = [sys.executable, "-c", _FIRST_SEARCH, self.options.folder, servers]
        runs = []
        for _ in range(3):
            began = time.perf_counter()
            seconds, peak = map(float, subprocess.check_output(command).split())
            runs.append({"wall": time.perf_counter() - began, "client": seconds, "MB": peak / 1024})
        return {name: median(run[name] for run in runs) for name in runs[0]}

    def read(self, read, events):
        """Each read is the first of its kind in its space, so no cache of results answers."""
        count = min(READ_SPACES, spaces(events) - 1)
        numbers = iter(random.Random(events).sample(range(spaces(events)), count + 1))

        def once():
            number = next(numbers)
            assert read(self.memory.space(workload.space_name(number)), workload.note(number))

        once()
        return self.repeat(once, count)

    def erase(self):
        user = self.memory.space(workload.space_name(1))
        saved = user.save("To be erased")
        with self.served():
            return self.repeat(lambda: user.erase(ids=[saved.id]))

    @contextmanager
    def served(self):
        """With every worker running, and at rest."""
        with self.workers() if self.memory.config.cluster else nullcontext():
            self.memory.flush()
            time.sleep(SETTLING if self.memory.config.cluster else 0)
            yield

    def repeat(self, call, times=1):
        """The mean CPU time of a call, and its median wall time."""
        walls = []
        with self.meter.timing() as spent:
            for _ in range(times):
                began = time.perf_counter()
                call()
                walls.append(time.perf_counter() - began)
        return {name: seconds / times for name, seconds in spent.items()} | {"wall": median(walls)}


def search(user, note, **options):
    hits = user.search(" ".join(note.split()[:6]), **options)
    return not hits.degraded and "note-0-0" in [hit.id for hit in hits]


READS = {
    "search": search,
    "search since": lambda user, note: search(user, note, since="2020-01-01"),
    "build_context": lambda user, note: user.build_context("chat-3", message=note).messages,
    "graph": lambda user, _: user.semantic.find_related_entities("Person", "person-0"),
    "history": lambda user, _: user.history("note-0-0"),
}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cluster", action="store_true", help="use the servers of MNEMOLOG_CONFIG")
    parser.add_argument("--sizes", type=int, nargs="+", default=[100_000, 1_000_000], metavar="N")
    parser.add_argument("--rebuild", nargs="*", default=["long_term"], metavar="PROJECTION")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    servers = Path(os.environ["MNEMOLOG_CONFIG"]) if options.cluster else None
    config = workload.settings(options.folder, servers)
    if config.cluster:
        Deployment(config).init()
    with Memory(config) as memory:
        Run(memory, Meter(servers), options).all()


if __name__ == "__main__":
    main()
