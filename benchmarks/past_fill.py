"""Filling the memories that benchmarks/past.py measures. It needs only the first release."""

import asyncio
import multiprocessing
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from benchmarks import scale_workload as workload
from mnemolog import Memory, MemoryConfig

_WRITERS = 250


def write(memory: Memory, sessions: Sequence[tuple[int, int]]) -> None:
    """Each session is a space's number and a turn, as `scale_workload.session` takes them."""
    pending = iter(sessions)

    async def writer() -> None:
        for number, turn in pending:
            await workload.session(memory.aio, number, turn)

    async def write_all() -> None:
        await asyncio.gather(*(writer() for _ in range(_WRITERS)))

    asyncio.run(write_all())
    memory.flush()


def fill_space(memory: Memory, events: int) -> None:
    """One space, whose number is its size. Its last session is written by itself."""
    sessions = [(events, turn) for turn in range(events // workload.EVENTS)]
    write(memory, sessions[:-1])
    write(memory, sessions[-1:])


def fill_spaces(memory: Memory, events: int) -> None:
    """Spaces of 100 events, a thousand at a time. It goes on where an earlier run stopped."""
    spaces, last_turn = events // (workload.SESSIONS * workload.EVENTS), workload.SESSIONS - 1
    for first in range(0, spaces, 1000):
        numbers = range(first, min(first + 1000, spaces))
        if not memory.space(workload.space_name(numbers[-1])).get(f"note-{last_turn}-0"):
            write(memory, [(n, turn) for turn in range(workload.SESSIONS) for n in numbers])


@contextmanager
def served(config: MemoryConfig) -> Iterator[None]:
    """With a cluster's workers running, in one process of their own."""
    if config.cluster is None:
        yield
        return
    process = multiprocessing.get_context("spawn").Process(target=_work, args=(config,))
    process.start()
    try:
        yield
    finally:
        process.terminate()
        process.join()


def _work(config: MemoryConfig) -> None:
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    with Memory(config) as memory:
        memory.run_workers(until=stop.is_set)
