"""An inverted index in arrays: for each hashed term, the records that hold it."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mnemolog.caches import memoized
from mnemolog.recall.candidates import Scores

Places = NDArray[np.int64]

# Merging a longer one would hold up the event loop.
_LONG_RUN = 100_000


@memoized(50_000)
def key_of(term: str) -> bytes:
    return hashlib.blake2b(term.encode(), digest_size=8).digest()


def keys_of(terms: Iterable[str]) -> Places:
    return np.frombuffer(b"".join(map(key_of, terms)), dtype="<i8")


class Run(NamedTuple):
    """Postings, sorted by key."""

    keys: Places
    places: NDArray[np.int32]
    counts: NDArray[np.uint8]

    def joined(self, other: Run) -> Run:
        return Run(
            np.concatenate([self.keys, other.keys]),
            np.concatenate([self.places, other.places]),
            np.concatenate([self.counts, other.counts]),
        )

    def sorted(self) -> Run:
        order = np.argsort(self.keys, kind="stable")
        return Run(self.keys[order], self.places[order], self.counts[order])

    def find(self, keys: Places) -> tuple[Places, Places, Scores]:
        starts = self.keys.searchsorted(keys)
        sizes = self.keys.searchsorted(keys, side="right") - starts
        found = _ranges(starts, sizes)
        which = np.arange(len(keys)).repeat(sizes)
        return which, self.places[found].astype(np.int64), self.counts[found].astype(np.float32)


_EMPTY = Run(np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0, np.uint8))


class Postings:
    """Sorted runs. A new one is merged with those of about its size, so adding stays cheap."""

    def __init__(self) -> None:
        self._runs: list[Run] = []
        self.size = 0

    def add(self, run: Run) -> None:
        self.size += len(run.keys)
        run = run.sorted()
        while self._runs and len(self._runs[-1].keys) <= min(2 * len(run.keys), _LONG_RUN):
            run = self._runs.pop().joined(run).sorted()
        self._runs.append(run)

    def find(self, keys: Places) -> tuple[Places, Places, Scores]:
        """For each posting of the keys: which key it has, its record's place, and its count."""
        found = [run.find(keys) for run in self._runs or [_EMPTY]]
        if len(found) == 1:
            return found[0]
        which, places, counts = map(np.concatenate, zip(*found, strict=True))
        return which, places, counts


def _ranges(starts: Places, sizes: Places) -> Places:
    """The ranges start..start+size, joined."""
    offsets: Places = (starts - sizes.cumsum() + sizes).repeat(sizes)
    return offsets + np.arange(len(offsets))
