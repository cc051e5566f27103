"""The embedder behind its cache, for every store of the `vectors` projection."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from mnemolog.errors import InvalidInput, ModelUnavailable
from mnemolog.events.values import digest
from mnemolog.models.embedder import Embedder, Vectors, unit_vectors
from mnemolog.models.openai_embedder import OpenAIEmbedder
from mnemolog.projections.base import Address, Commit, Scope, State, Store
from mnemolog.projections.search.folds import Passages
from mnemolog.projections.search.ports import MIXED_SIZES, EmbeddingCache

T = TypeVar("T")

_TEXTS_A_CALL = 256
# Seconds for which one space's text may hold up the vectors of the others.
_BLAME_AFTER = 120.0
# How often in a row the model must refuse a text, and then answer another, to blame the text.
_REFUSALS = 3


class Embeddings:
    """One for each Memory. Whoever makes it closes it; the stores that share it do not."""

    def __init__(self, embedder: Embedder, cache: EmbeddingCache) -> None:
        self.embedder = embedder
        self._cache = cache
        self._failing_since: dict[str, float] = {}

    async def commit(
        self,
        store: Store,
        commit: Commit,
        write: Callable[[Mapping[Address, Vectors]], Awaitable[bool]],
        *,
        remember: bool = True,
    ) -> bool:
        """Embed a commit's passages, then `write` it with one row of vectors for each text.

        A view of the past passes `remember=False`: it reads the cache and adds nothing to it.
        """
        texts = _texts(commit.changes)
        keys = {a: [(a.space, self._key(text)) for text in each] for a, each in texts.items()}
        wanted = {key: text for a in texts for key, text in zip(keys[a], texts[a], strict=True)}
        known = await self._cache.get(wanted) if wanted else {}
        missing = [key for key in wanted if key not in known]
        for start in range(0, len(missing), _TEXTS_A_CALL):
            batch = missing[start : start + _TEXTS_A_CALL]
            made = await asyncio.to_thread(self._embed, [wanted[key] for key in batch])
            for key, vector in zip(batch, made, strict=True):
                known[key] = vector.astype("<f4").tobytes()
        if len({len(vector) for vector in known.values()}) > 1:
            raise ModelUnavailable(MIXED_SIZES)

        fresh = {key: known[key] for key in missing if remember}
        if fresh:
            await self._cache.put(fresh)
        vectors = {
            address: np.array([np.frombuffer(known[key], "<f4") for key in each])
            for address, each in keys.items()
        }
        if await write(vectors):
            return True
        # Another worker got there first, and may have erased these texts and pruned already.
        current = self._keys(await store.load(commit.generation, list(texts)))
        for space in {space for space, _ in fresh}:
            await self._forget(space, {key for of, key in fresh if of == space} - current)
        return False

    async def look_up(self, space: str, texts: Sequence[str]) -> dict[str, Vectors]:
        """Each text's vector, from the cache or else from the model. The cache gains nothing."""
        keys = {(space, self._key(text)): text for text in texts}
        cached = await self._cache.get(keys) if keys else {}
        found: dict[str, Vectors] = {keys[k]: np.frombuffer(v, "<f4") for k, v in cached.items()}
        if missing := [text for text in keys.values() if text not in found]:
            made = await asyncio.to_thread(unit_vectors, self.embedder, missing)
            found |= zip(missing, made, strict=True)
        return found

    async def prune(self, store: Store, generations: Iterable[int], space: str) -> None:
        """After an erasure, keep only the cached vectors of what the store still holds."""
        stale = set(await self._cache.keys(space))
        for generation in generations:
            stale -= self._keys(await store.scan(Scope(generation, space)))
        await self._forget(space, stale)

    async def close(self) -> None:
        if isinstance(self.embedder, OpenAIEmbedder):
            self.embedder.close()
        await self._cache.close()

    def _embed(self, texts: list[str]) -> Vectors:
        """Any failure is an outage at first. If it lasts, find out whether a text is to blame."""
        try:
            vectors = unit_vectors(self.embedder, texts)
        except ModelUnavailable:
            now = time.monotonic()
            since = [self._failing_since.setdefault(self._key(text), now) for text in texts]
            if now - min(since) < _BLAME_AFTER:
                raise
            vectors = np.concatenate([self._embed_or_blame(text) for text in texts])
        for text in texts if self._failing_since else ():
            self._failing_since.pop(self._key(text), None)
        return vectors

    def _embed_or_blame(self, text: str) -> Vectors:
        for _ in range(_REFUSALS):
            try:
                return unit_vectors(self.embedder, [text])
            except ModelUnavailable as error:
                refusal = error
                unit_vectors(self.embedder, ["Is the model there?"])
        # Not an outage, so the projector narrows the batch down and parks one space.
        raise InvalidInput(f"{refusal} It does answer for other texts.") from refusal

    async def _forget(self, space: str, keys: Collection[str]) -> None:
        if keys:
            await self._cache.remove(space, keys)

    def _key(self, text: str) -> str:
        return digest(self.embedder.name, text)

    def _keys(self, states: Mapping[Any, State]) -> set[str]:
        return {self._key(text) for texts in _texts(states).values() for text in texts}


def _texts(states: Mapping[T, State | None]) -> dict[T, tuple[str, ...]]:
    return {
        where: state.texts
        for where, state in states.items()
        if isinstance(state, Passages) and state.texts
    }
