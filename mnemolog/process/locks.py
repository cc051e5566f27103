"""Locks between the processes of one machine. A lock ends with its process."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

_LOOK_EVERY = 0.02


@contextlib.contextmanager
def attempt(path: Path) -> Iterator[bool]:
    """False if it is held. On a disk that has no locks, the work goes on without one."""
    from filelock import FileLock, Timeout

    lock, is_free = FileLock(path, blocking=False), True
    try:
        lock.acquire()
    except Timeout:
        is_free = False
    except (OSError, NotImplementedError):
        pass
    try:
        yield is_free
    finally:
        lock.release()


@contextlib.asynccontextmanager
async def held(path: Path) -> AsyncIterator[None]:
    """Wait for the lock, without holding up the event loop."""
    while True:
        with attempt(path) as is_free:
            if is_free:
                yield
                return
        await asyncio.sleep(_LOOK_EVERY)
