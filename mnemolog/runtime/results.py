"""What reads have worked out, kept for the next that asks the same."""

from collections.abc import Awaitable, Callable, Hashable
from copy import deepcopy
from typing import Any, TypeVar

from mnemolog.caches import Cache
from mnemolog.projections.semantic.fact_index import FactIndex
from mnemolog.telemetry.metrics import CACHE

T = TypeVar("T")


class Results:
    def __init__(self, size: int) -> None:
        self._answers = Cache[Hashable, tuple[Any]](size)
        # The facts of the spaces that were read last.
        self.facts = Cache[str, FactIndex](size, space_of=str)

    async def get(self, key: Hashable, compute: Callable[[], Awaitable[T]]) -> T:
        """The key must hold the `version` of every store that the result came from."""
        known = self._answers.get(key)
        CACHE.count(known is not None)
        if known:
            result: T = deepcopy(known[0])
            return result
        result = await compute()
        if self._answers.size:
            self._answers.put(key, (deepcopy(result),))
        return result

    def clear(self) -> None:
        self._answers.clear()
        self.facts.clear()
