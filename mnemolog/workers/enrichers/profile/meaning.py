"""Comparing statements by meaning, since a change seldom repeats the words of what it changes."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from mnemolog.errors import Unavailable
from mnemolog.events.values import digest
from mnemolog.models.embedder import Vectors

if TYPE_CHECKING:  # It loads numpy.
    from mnemolog.projections.search.embeddings import Embeddings

# A read waits for the profile, so the profile does not wait long for the embedder, nor twice.
_PATIENCE, _RESPITE = 20.0, 30.0
_REMEMBERED = 2_000


class Meanings:
    """It embeds what the cache lacks, and does not wait for the vectors, which may lag."""

    def __init__(self, embeddings: "Embeddings") -> None:
        self._embeddings = embeddings
        self._vectors: OrderedDict[str, Vectors] = OrderedDict()
        self._not_before = 0.0

    async def cosines(self, space: str, text: str, others: Sequence[str]) -> list[float] | None:
        """Between a text and each of the others, or None while the embedder is unavailable."""
        if time.monotonic() < self._not_before:
            return None
        keys = {each: digest(space, each) for each in (text, *others)}
        known = {each: self._vectors[key] for each, key in keys.items() if key in self._vectors}
        try:
            async with asyncio.timeout(_PATIENCE):
                known |= await self._embeddings.look_up(space, [t for t in keys if t not in known])
        except (Unavailable, TimeoutError):
            self._not_before = time.monotonic() + _RESPITE
            return None
        if len({len(vector) for vector in known.values()}) > 1:  # The vectors' worker reports it.
            self._vectors.clear()
            return None
        for each, key in keys.items():
            self._vectors[key] = known[each]
            self._vectors.move_to_end(key)
        while len(self._vectors) > _REMEMBERED:
            self._vectors.popitem(last=False)
        return [float(known[text] @ known[other]) for other in others]
