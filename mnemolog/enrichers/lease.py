"""A lock across processes and machines, kept in a store's register."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator

from mnemolog.errors import Unavailable
from mnemolog.events.values import new_id
from mnemolog.projections.base import Store, Swap

# A holder rewrites the register this often. One that has not for `_LAPSE` seconds is dead.
_BEAT = 1.0
_LAPSE = 8.0


@contextlib.asynccontextmanager
async def lease(store: Store, register: str) -> AsyncIterator[None]:
    """Wait for the lock and hold it.

    No two clocks are compared: a waiter measures how long the register stays unchanged.
    """
    held = await _acquire(store, register)
    done = asyncio.Event()
    keeper = asyncio.create_task(_keep(store, register, held, done))
    try:
        yield
    finally:
        done.set()
        await asyncio.shield(keeper)


async def _acquire(store: Store, register: str) -> str:
    seen, since = None, time.monotonic()
    while True:
        (holder,) = await store.registers([register])
        if holder != seen:
            seen, since = holder, time.monotonic()
        silence = time.monotonic() - since
        if holder is None or silence > _LAPSE:
            if await store.swap(Swap(register, holder, mine := new_id())):
                return mine
        else:
            await asyncio.sleep(min(0.005 + silence / 4, 0.25))


async def _keep(store: Store, register: str, held: str, done: asyncio.Event) -> None:
    released = False
    while not released:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(done.wait(), _BEAT)
        released = done.is_set()
        value = None if released else new_id()
        with contextlib.suppress(Unavailable):
            if await store.swap(Swap(register, held, value)):
                held = value or ""
