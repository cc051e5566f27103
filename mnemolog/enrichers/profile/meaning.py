"""Comparing statements by meaning, since a change seldom repeats the words of what it changes."""

import asyncio
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from mnemolog.caches import Cache
from mnemolog.errors import Unavailable
from mnemolog.models.embedder import Vectors

if TYPE_CHECKING:  # It loads numpy.
    from mnemolog.projections.search.embeddings import Embeddings

# In seconds. Reads wait for the profile, so it waits only briefly for the embedder, and does not
# try again at once after a failure.
_TIMEOUT, _RETRY_DELAY = 20.0, 30.0
_REMEMBERED = 2_000


class Meanings:
    """It embeds what the cache lacks, and does not wait for the vectors, which may lag."""

    def __init__(self, embeddings: "Embeddings") -> None:
        self._embeddings = embeddings
        self._vectors = Cache[tuple[str, str], Vectors](_REMEMBERED, space_of=lambda key: key[0])
        self._not_before = 0.0

    async def cosines(self, space: str, text: str, others: Sequence[str]) -> list[float] | None:
        """Between a text and each of the others, or None while the embedder is unavailable."""
        if time.monotonic() < self._not_before:
            return None
        kept = {each: self._vectors.get((space, each)) for each in (text, *others)}
        known = {each: vector for each, vector in kept.items() if vector is not None}
        try:
            async with asyncio.timeout(_TIMEOUT):
                known |= await self._embeddings.look_up(space, [t for t in kept if t not in known])
        except (Unavailable, TimeoutError):
            self._not_before = time.monotonic() + _RETRY_DELAY
            return None
        if len({len(vector) for vector in known.values()}) > 1:  # The vectors' worker reports it.
            self._vectors.clear()
            return None
        for each, vector in known.items():
            self._vectors.put((space, each), vector)
        return [float(known[text] @ known[other]) for other in others]
