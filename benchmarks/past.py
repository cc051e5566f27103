"""What the past costs as a space grows, and what an erase and `status` cost as a memory does.

    python -m benchmarks.past space FOLDER [--cluster]     # spaces of 10,000 and 100,000 events
    python -m benchmarks.past memory FOLDER [--cluster]    # memories of 100,000 and 1,000,000

A cluster is that of MNEMOLOG_CONFIG, in namespaces of its own. What is filled is kept, and used
again by the next run. Every figure is wall time in a fresh process. To measure the first release,
run `memory --sizes 1000000` with that one installed. Today's can then measure the same folder.
"""

import argparse
import json
import multiprocessing
import random
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import count
from os import environ
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks import scale_workload as workload
from benchmarks.past_fill import fill_space, fill_spaces, served
from mnemolog import Memory, MemoryConfig, Space

Figures = dict[str, float]

ROUNDS, SAMPLES = 11, 300
_chance = random.Random()


def timed(call: Callable[..., object], *arguments: Any) -> float:
    """In milliseconds."""
    began = time.perf_counter()
    call(*arguments)
    return 1000 * (time.perf_counter() - began)


def words() -> str:
    """New each time, so that no cache of results answers."""
    return workload.text(_chance, 5)


def first_and_median(name: str, times: list[float]) -> Figures:
    return {f"{name}, first": times[0], name: median(times)}


def as_of(memory: Memory, user: Space) -> float:
    point = _ten_back(memory, user.name, user.position())
    return timed(lambda: user.as_of(point).search(words()))


@cache
def _ten_back(memory: Memory, space: str, last: int) -> int:
    span = 11
    while len(found := memory.events(space, after=max(0, last - span), limit=1000)) < 11:
        span *= 2
    return found[-11].position


def revert(memory: Memory, user: Space) -> float:
    return _taking_back(memory, user, lambda id, _: user.revert(ids=[id]))


def undo(memory: Memory, user: Space) -> float:
    return _taking_back(memory, user, lambda _, position: user.undo(position))


def _taking_back(memory: Memory, user: Space, call: Callable[[str, int], Any]) -> float:
    """Of an old note, until a search no longer finds it. It is then brought back."""
    id = f"note-{_chance.randrange(400)}-{_chance.randrange(3)}"
    [write] = [each for each in user.history(id) if each.text]
    done = []
    took = timed(lambda: (done.append(call(id, write.position)), user.search(write.text)))
    assert user.get(id) is None
    user.undo(done[0])
    assert user.search(write.text)[0].id == id
    return took


def erase(memory: Memory, user: Space) -> float:
    saved = user.save(words())
    user.search(words())
    return timed(lambda: user.erase(ids=[saved.id]))


def status(memory: Memory, user: Space) -> float:
    return timed(memory.status)


Call = Callable[[Memory, Space], float]


def alone(config: MemoryConfig, name: str, call: Call, rounds: int) -> Figures:
    """After a plain search, which loads the space's index whatever follows."""
    with Memory(config) as memory:
        user = memory.space(name)
        searches = [timed(user.search, words()) for _ in range(ROUNDS)]
        times = [call(memory, user) for _ in range(rounds)]
    return first_and_median("search", searches) | first_and_median(call.__name__, times)


def beside(config: MemoryConfig, name: str, call: Call, seconds: float) -> Figures:
    """The p99 of saves and searches in another space of the partition, through the same client."""
    with Memory(config) as memory:
        user, other = memory.space(name), _neighbour(memory, name)
        user.search(words())
        with _traffic(other) as resting:
            while len(resting["save"]) < SAMPLES:
                time.sleep(0.1)
        with _traffic(other) as during:
            until = time.monotonic() + seconds
            while time.monotonic() < until:
                call(memory, user)
        other.erase_all()
    figures = {}
    for kind in during:
        figures[f"{kind} p99 at rest"] = _p99(resting[kind])
        figures[f"{kind} p99 during {call.__name__}"] = _p99(during[kind])
    return figures


def _neighbour(memory: Memory, name: str) -> Space:
    if memory.config.cluster is None:
        return memory.space("other")
    partition = memory._engine.parts.log.partition_of
    memory.heads()
    return memory.space(next(n for n in map(str, count()) if partition(n) == partition(name)))


@contextmanager
def _traffic(space: Space) -> Iterator[dict[str, list[float]]]:
    """Each search follows a save, and so waits for the workers."""
    times: dict[str, list[float]] = {"save": [], "search": []}
    stop = threading.Event()

    def use() -> None:
        while not stop.wait(0.005):
            times["save"].append(timed(space.save, words()))
            times["search"].append(timed(space.search, words()))

    (thread := threading.Thread(target=use)).start()
    try:
        yield times
    finally:
        stop.set()
        thread.join()


def _p99(times: list[float]) -> float:
    return sorted(times)[len(times) * 99 // 100]


def watching(config: MemoryConfig) -> Figures:
    """From the start of a save in another process, to its arrival here and to a read there."""
    with Memory(config) as memory, fresh() as pool:
        feed, arrivals = memory.watch("watched", timeout=30), []
        saving = pool.submit(_save_stamps, config)
        for _, event in feed:
            if event.type == "memory.saved":
                arrivals.append(1000 * (time.time() - event.metadata["sent"]))
            if len(arrivals) == SAMPLES:
                break
        readable = saving.result()
    return {"save to watch": median(arrivals), "save to readable": median(readable)}


def _save_stamps(config: MemoryConfig) -> list[float]:
    with Memory(config) as memory:
        space, times = memory.space("watched"), []
        for _ in range(SAMPLES):
            time.sleep(_chance.uniform(0.01, 0.04))
            times.append(
                timed(lambda: space.get(space.save("a", metadata={"sent": time.time()}).id))
            )
    return times


def log_of_queries(config: MemoryConfig) -> Figures:
    """The whole command, with Python's start."""
    where = ["--data", str(config.data)]
    variables = dict(environ)
    if config.cluster:
        where, variables["MNEMOLOG_CLUSTER__NAMESPACE"] = [], config.cluster.namespace
    command = [sys.executable, "-m", "mnemolog", "log", "--queries", *where]

    def run() -> None:
        subprocess.run(command, check=True, capture_output=True, env=variables)

    return {"log --queries": median(timed(run) for _ in range(5))}


def fresh() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def report(size: int, measure: Callable[..., Figures], *arguments: Any) -> None:
    with fresh() as pool:
        figures = pool.submit(measure, *arguments).result()
    print(json.dumps({"events": size} | {k: round(v, 1) for k, v in figures.items()}), flush=True)


def settings(given: argparse.Namespace, name: str) -> MemoryConfig:
    config = workload.settings(given.folder / name, given.cluster and environ["MNEMOLOG_CONFIG"])
    if config.cluster:
        from mnemolog.client.deployment import Deployment

        # An enricher may wait for its tier as long as `timeout`, which must not count as a stall.
        worker = config.cluster.worker.model_copy(update={"stall_timeout": 2 * config.timeout})
        cluster = config.cluster.model_copy(update={"namespace": f"past_{name}", "worker": worker})
        config = config.model_copy(update={"cluster": cluster})
        Deployment(config).init()
    return config


def once(mark: Path, fill: Callable[..., None], config: MemoryConfig, *arguments: int) -> None:
    with Memory(config) as memory:
        if not mark.exists():
            fill(memory, *arguments)
        memory.flush()  # An earlier release may have filled it.
    mark.touch()


def spaces(given: argparse.Namespace) -> None:
    config, sizes = settings(given, "space"), given.sizes or [10_000, 100_000]
    with served(config):
        for size in sizes:
            once(given.folder / f"space-{size}", fill_space, config, size)
        for call in () if given.fill else (as_of, revert, undo, erase):
            for size in sizes:
                report(size, alone, config, workload.space_name(size), call, ROUNDS)
            report(sizes[-1], beside, config, workload.space_name(sizes[-1]), call, 10)
        if not given.fill:
            report(sum(sizes), watching, config)


def memories(given: argparse.Namespace) -> None:
    for size in given.sizes or [100_000, 1_000_000]:
        config, name = settings(given, f"of_{size}"), workload.space_name(1)
        with served(config):
            once(given.folder / f"memory-{size}", fill_spaces, config, size)
            if not given.fill:
                report(size, alone, config, name, status, 7)
                report(size, log_of_queries, config)
                report(size, alone, config, name, erase, 3)
                for call in (status, erase):
                    report(size, beside, config, name, call, 10)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("part", choices=["space", "memory"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cluster", action="store_true")
    parser.add_argument("--sizes", type=int, nargs="+", metavar="EVENTS")
    parser.add_argument("--fill", action="store_true", help="and measure nothing yet")
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    (spaces if given.part == "space" else memories)(given)


if __name__ == "__main__":
    main()
