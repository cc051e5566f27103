"""Doing a write once for each idempotency key, across restarts and server processes."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable

from mnemolog import MemoryConfig
from mnemolog.client.deployment import Deployment
from mnemolog.errors import MnemologError, Unavailable
from mnemolog.events.values import new_id

KEPT_SECONDS = 24 * 3600

# A claim is renewed while its write runs, so this is how long a dead server holds up a retry.
_LEASE = 5.0
_POLL = 0.05
_SWEEP_EVERY = 60.0
_DDL = """
CREATE TABLE IF NOT EXISTS receipts (
    name text PRIMARY KEY,
    request text NOT NULL,
    holder text NOT NULL,
    answer text,
    expires double precision NOT NULL
);
CREATE INDEX IF NOT EXISTS receipts_by_expiry ON receipts (expires)
"""
_CLAIM = """
INSERT INTO receipts VALUES ($1, $2, $3, NULL, $4)
ON CONFLICT (name) DO UPDATE SET request = $2, holder = $3, answer = NULL, expires = $4
WHERE receipts.expires < $5
RETURNING 1
"""


class KeyReused(MnemologError):
    """An idempotency key came again with another request. Use a new key."""


class StillRunning(Unavailable):
    """The first request with this idempotency key has not ended. Repeat the request."""


class Receipts:
    """A receipt holds digests of the key and the request, and the answer: ids and positions."""

    def __init__(self, config: MemoryConfig) -> None:
        self._table = Deployment(config).table("receipts", _DDL, durable=False)
        self._patience = max(config.timeout, 2 * _LEASE)
        self._swept = 0.0

    async def once(self, name: str, request: str, write: Callable[[], Awaitable[str]]) -> str:
        """Return the answer of `write`, or else that of the earlier call with this name.

        A failure leaves no receipt. After one, or after a crash, `write` runs again.
        """
        holder = new_id()
        if (answer := await self._claim(name, request, holder)) is not None:
            return answer
        renewing = asyncio.create_task(self._renew(name, holder))
        try:
            answer = await write()
            return answer
        finally:
            renewing.cancel()
            # The write's own outcome matters more to the caller, and a lost claim only expires.
            with contextlib.suppress(Unavailable):
                await self._settle(name, holder, answer)

    async def close(self) -> None:
        await self._table.close()

    async def _claim(self, name: str, request: str, holder: str) -> str | None:
        deadline = time.monotonic() + self._patience
        while time.monotonic() < deadline:
            now = time.time()
            if await self._table.write(_CLAIM, name, request, holder, now + _LEASE, now):
                return None
            sql = "SELECT request, answer FROM receipts WHERE name = $1"
            for first, answer in await self._table.read(sql, name):
                if first != request:
                    raise KeyReused(
                        "This Idempotency-Key was used for a different request, so nothing was "
                        "saved. Use a new key for each write."
                    )
                if answer is not None:
                    return str(answer)
            await asyncio.sleep(_POLL)
        raise StillRunning("A request with this Idempotency-Key is still running. Repeat it later.")

    async def _renew(self, name: str, holder: str) -> None:
        sql = "UPDATE receipts SET expires = $3 WHERE name = $1 AND holder = $2 AND answer IS NULL"
        while True:
            await asyncio.sleep(_LEASE / 4)
            with contextlib.suppress(Unavailable):
                await self._table.write(sql, name, holder, time.time() + _LEASE)

    async def _settle(self, name: str, holder: str, answer: str | None) -> None:
        now, mine = time.time(), "WHERE name = $1 AND holder = $2"
        if answer is None:
            await self._table.write(f"DELETE FROM receipts {mine}", name, holder)
        else:
            sql = f"UPDATE receipts SET answer = $3, expires = $4 {mine}"
            await self._table.write(sql, name, holder, answer, now + KEPT_SECONDS)
        if now - self._swept > _SWEEP_EVERY:
            self._swept = now
            await self._table.write("DELETE FROM receipts WHERE expires < $1", now)
