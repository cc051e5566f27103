"""Long work on the event loop, done so that short calls are not held up."""

import asyncio
import time

# A turn of the loop that takes less than this has run nothing else.
_QUIET = 0.0002
_LONGEST = 0.01


async def give_way() -> None:
    """Call between pages of work. It returns once the loop is quiet, or after 10 ms.

    A save or a search takes dozens of turns of the loop. If long work gave up only one turn after
    each page, such a call would wait for dozens of pages.
    """
    began = now = time.monotonic()
    while now - began < _LONGEST:
        before = now
        await asyncio.sleep(0)
        if (now := time.monotonic()) - before < _QUIET:
            return
