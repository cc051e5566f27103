"""The histories of the spaces that are being looked at, kept in memory.

The log reads only forwards, and whether an event counts depends on all that follows it. So a
space is read once, and after that only its new events are.
"""

import asyncio
from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property

from mnemolog.apps.inspector.folds import Folds
from mnemolog.client.engine import Engine
from mnemolog.events.base import Control, Entry
from mnemolog.events.derived import is_by_rules
from mnemolog.events.saves import Erased
from mnemolog.events.survival import surviving

_SPACES_KEPT = 4
_IDLE_SECONDS = 300


class Journal:
    """One space's history at one moment. It never changes, so any thread may read it."""

    def __init__(self, entries: list[Entry], erasures: int, folds: Folds) -> None:
        self.entries = entries
        self.erasures = erasures
        self.folds = folds

    def count_upto(self, position: int) -> int:
        return bisect_right(self.entries, position, key=lambda entry: entry.position)

    def counts(self, entry: Entry) -> bool:
        return entry.position in self._counting or isinstance(entry.event, Control)

    def surviving_at(self, position: int | None) -> Sequence[Entry]:
        """The events that `as_of` folds, or with None those that count now."""
        end = len(self.entries) if position is None else self.count_upto(position)
        if end == len(self.entries):
            return self._surviving
        later = [
            e for e in self.entries[end:] if isinstance(e.event, Erased) or is_by_rules(e.event)
        ]
        return surviving(self.entries[:end] + later)

    @cached_property
    def _surviving(self) -> list[Entry]:
        return surviving(self.entries)

    @cached_property
    def _counting(self) -> set[int]:
        return {position for position, _ in self._surviving}


class Shelf:
    """What is kept of one space. Of its queries, only where they are: their content can expire."""

    def __init__(self, engine: Engine, space: str) -> None:
        self._engine = engine
        self._space = space
        self._journal = Journal([], 0, Folds(engine.parts))
        self._queries: list[int] = []
        self._loading = asyncio.Lock()

    async def journal(self) -> Journal:
        history = self._engine.history
        async with self._loading:
            await self._engine.log.open()
            while True:
                known = self._journal
                last = known.entries[-1].position if known.entries else 0
                new = await history.events(self._space, after=last)
                # Asked after the read, as an erasure may land during it.
                erasures = len(await history.erasures(self._space))
                if erasures != known.erasures:
                    self._journal = Journal([], erasures, Folds(self._engine.parts))
                    continue
                if new:
                    self._journal = Journal(known.entries + new, erasures, known.folds)
                return self._journal

    async def query_positions(self) -> list[int]:
        async with self._loading:
            await self._engine.recorder.flush()
            last = self._queries[-1] if self._queries else 0
            found = self._engine.parts.queries.scan([self._space], after=last)
            self._queries = self._queries + [position async for position, _ in found]
            return self._queries


class Shelves:
    """Keeps the last few spaces, each until it has gone unread for a while."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._kept: dict[str, tuple[Shelf, asyncio.TimerHandle]] = {}

    def __getitem__(self, space: str) -> Shelf:
        shelf = self._drop(space) if space in self._kept else Shelf(self._engine, space)
        timer = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._drop, space)
        self._kept[space] = shelf, timer
        if len(self._kept) > _SPACES_KEPT:
            self._drop(next(iter(self._kept)))
        return shelf

    def _drop(self, space: str) -> Shelf:
        shelf, timer = self._kept.pop(space)
        timer.cancel()
        return shelf
