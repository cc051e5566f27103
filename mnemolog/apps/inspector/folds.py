"""A space's tiers at any point, folded from the nearest of some snapshots."""

import copy
import threading
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Self

from mnemolog.client.changes import Change, Folded
from mnemolog.client.wiring.parts import Parts
from mnemolog.events.base import Entry
from mnemolog.events.values import digest
from mnemolog.workers.folding import Changes

STRIDE = 5000
_SNAPSHOTS_KEPT = 32


class Snapshot(Folded):
    """It never changes. States are immutable, so snapshots share those that they have in common."""

    @property
    def tiers(self) -> dict[str, Changes]:
        return self._states

    def then(self, entries: Iterable[Entry]) -> Self:
        later = self._holding({tier: dict(states) for tier, states in self._states.items()})
        for entry in entries:
            for projection in self._projections:
                later._fold(projection, entry)
        return later

    def diff(self, later: "Snapshot", *, then: datetime, now: datetime) -> list[Change]:
        """`changes_to`, at a cost that follows the change."""
        return self._apart_from(later).changes_to(later._apart_from(self), then=then, now=now)

    def _apart_from(self, other: "Snapshot") -> Self:
        # A shared state may still expire between the two, and with a conversation go its slots.
        return self._holding(
            {
                tier: {
                    key: state
                    for key, state in states.items()
                    if state and (state is not other.tiers[tier].get(key) or state.expiry)
                }
                for tier, states in self._states.items()
            }
        )

    def _holding(self, states: dict[str, Changes]) -> Self:
        other = copy.copy(self)
        other._states = states
        return other


class Folds:
    """A snapshot is named by the events in it, so a rollback or a revert makes none wrong."""

    def __init__(self, parts: Parts) -> None:
        self._empty = Snapshot(parts)
        self._kept: dict[str, Snapshot] = {}
        self._lock = threading.Lock()

    def of(self, survivors: Sequence[Entry]) -> Snapshot:
        """Slow the first time, so call it in a thread."""
        runs = [survivors[start : start + STRIDE] for start in range(0, len(survivors), STRIDE)]
        names = [""]
        for run in runs:
            names.append(digest(names[-1], [position for position, _ in run]))
        with self._lock:
            done = max((n for n, name in enumerate(names) if name in self._kept), default=0)
            snapshot = self._kept.get(names[done], self._empty)
            for name, run in zip(names[done + 1 :], runs[done:], strict=True):
                snapshot = snapshot.then(run)
                if len(run) == STRIDE:
                    self._kept[name] = snapshot
                if len(self._kept) > _SNAPSHOTS_KEPT:
                    del self._kept[next(iter(self._kept))]
            return snapshot
