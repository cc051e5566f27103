"""The HotStore port over Redis."""

import random
from collections.abc import Sequence
from typing import Any

from mnemolog.drivers.redis import Command
from mnemolog.projections.hot.store import Sample
from mnemolog.projections.redis import RedisStore

_KEYS_A_CALL = 200


class RedisHotStore(RedisStore):
    async def sample(self, generation: int, kind: str, limit: int) -> Sample:
        keys, weight = await self._keys(generation, f"{kind}:")
        sizes = await self._for_each([("HLEN", key) for key in keys])
        # Each state has the same chance, whether its space holds one or a million.
        total, shares = sum(sizes), dict.fromkeys(keys, 0)
        for key in random.sample(keys, min(limit, total), counts=sizes) if total else ():
            shares[key] += 1
        picks = [("HRANDFIELD", key, share, "WITHVALUES") for key, share in shares.items() if share]
        found = [data for pairs in await self._for_each(picks) for data in _values(pairs)]
        return Sample([self.projection.decode(kind, data) for data in found], round(total * weight))

    async def size(self, generation: int) -> int:
        """The server's own estimate for the generation's states."""
        keys, weight = await self._keys(generation)
        sizes = await self._for_each([("MEMORY", "USAGE", key) for key in keys])
        return round(weight * sum(filter(None, sizes)))

    async def _keys(self, generation: int, beginning: str = "") -> tuple[list[str], float]:
        names, weight = await self._some_hashes(generation)
        return [f"{self._root}:{generation}:{n}" for n in names if n.startswith(beginning)], weight

    async def _for_each(self, commands: Sequence[Command]) -> list[Any]:
        return [
            reply
            for start in range(0, len(commands), _KEYS_A_CALL)
            for reply in await self._redis.calls(commands[start : start + _KEYS_A_CALL])
        ]


def _values(pairs: list[Any]) -> list[bytes]:
    """RESP3 gives pairs, and RESP2 one flat list."""
    return [value for _, value in pairs] if pairs and isinstance(pairs[0], list) else pairs[1::2]
