"""Long work on the event loop, done so that short calls are not held up."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakKeyDictionary

# A turn of the loop that takes less than this has run nothing else.
_QUIET = 0.0002
_LONGEST = 0.01


# How many writes each loop is waiting for, in threads that need the interpreter between statements.
_writes: WeakKeyDictionary[asyncio.AbstractEventLoop, int] = WeakKeyDictionary()


@contextmanager
def writing() -> Iterator[None]:
    loop = asyncio.get_running_loop()
    _writes[loop] = _writes.get(loop, 0) + 1
    try:
        yield
    finally:
        _writes[loop] -= 1


async def give_way() -> None:
    """Call between pages of work. It returns once all else is quiet, or after 10 ms.

    A save or a search takes dozens of turns of the loop and of a writer's thread. If long work gave
    up only one turn after each page, such a call would wait for dozens of pages.
    """
    loop = asyncio.get_running_loop()
    began = now = time.monotonic()
    while now - began < _LONGEST:
        before = now
        await asyncio.sleep(_QUIET if _writes.get(loop) else 0)
        if (now := time.monotonic()) - before < _QUIET:
            return
