"""Rate limits by key and quotas by space, counted in one table for all server processes."""

import math
import time

from mnemolog import MemoryConfig
from mnemolog.client.deployment import Deployment
from mnemolog.errors import LimitExceeded, MnemologError
from mnemolog.events.values import digest

_MINUTE, _DAY = 60, 86400
_DDL = """
CREATE TABLE IF NOT EXISTS allowances (
    name text PRIMARY KEY, period bigint NOT NULL, used bigint NOT NULL
)
"""
# A server whose clock is behind counts towards the later period, and never starts one again.
_SPEND = """
INSERT INTO allowances VALUES ($1, $2, $3)
ON CONFLICT (name) DO UPDATE SET
    period = CASE WHEN allowances.period < $2 THEN $2 ELSE allowances.period END,
    used = CASE WHEN allowances.period < $2 THEN $3 ELSE allowances.used + $3 END
WHERE allowances.period < $2 OR allowances.used + $3 <= $4
RETURNING 1
"""


class TooManyRequests(MnemologError):
    """A rate limit or a quota is used up. Repeat the request after `retry_after` seconds."""

    def __init__(self, message: str, retry_after: int = 1) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Allowances:
    """With neither limit set, it touches nothing."""

    def __init__(self, config: MemoryConfig) -> None:
        self._limits = config.api
        self._table = Deployment(config).table("allowances", _DDL, durable=False)

    async def count_request(self, key: str) -> None:
        if most := self._limits.requests_per_minute:
            said = f"This key has made its {most:,} requests for this minute."
            await self._spend(digest("key", key), 1, most, _MINUTE, said)

    async def count_write(self, space: str, size: int) -> None:
        if not (size and (most := self._limits.space_bytes_per_day)):
            return
        if size > most:
            raise LimitExceeded(
                f"This write is over a space's daily quota of {most:,} bytes. Nothing was saved. "
                "Split it."
            )
        said = f"This write would pass the space's quota of {most:,} bytes for today, by UTC."
        await self._spend(digest("space", space), size, most, _DAY, said)

    async def aclose(self) -> None:
        await self._table.close()

    async def _spend(self, name: str, amount: int, most: int, seconds: int, said: str) -> None:
        period, gone = divmod(time.time(), seconds)
        if not await self._table.write(_SPEND, name, int(period), amount, most):
            wait = math.ceil(seconds - gone)
            raise TooManyRequests(f"{said} Nothing was done. Repeat it in {wait:,} s.", wait)
