"""The queries that test many records. They run on an index in memory that follows the store.

So a filter has one meaning and one cost, whatever holds the records. For each commit a store notes
which records it changed, and any process can then bring its index up to date.
"""

from __future__ import annotations

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, cast

from mnemolog.caches import Cache
from mnemolog.process.turns import give_way
from mnemolog.projections.base import Scope, load
from mnemolog.projections.long_term.queries import RecordStore
from mnemolog.projections.long_term.record import Record, Tally, passes
from mnemolog.recall.filters import Filter

if TYPE_CHECKING:
    from mnemolog.projections.long_term.field_index import FieldIndex
    from mnemolog.recall.selection import Selection

# How many of a space's commits are noted. A process that is further behind loads it afresh.
NOTED = 2000

_PAGE = 250
# The spaces filtered least recently leave memory once the indexes take more than this.
_MEMORY_BYTES = 256 * 1024 * 1024


class Note(NamedTuple):
    """One commit's changes to a space. A scrub empties it, and gives it another random stamp."""

    seq: int
    stamp: str
    ids: Sequence[str]


@dataclass
class _Copy:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    index: FieldIndex | None = None
    # The last note that it has followed, if there was one.
    note: Note | None = None
    # While it is being loaded, the position reached. A read that is cancelled loses no work.
    loading: int | None = None


class Browsing(ABC):
    """The part of a `RecordStore` that all adapters share."""

    def __init__(self) -> None:
        self._copies = Cache[Scope, _Copy](_MEMORY_BYTES, space_of=lambda scope: scope.space)

    @abstractmethod
    async def notes(self, scope: Scope, start: int | None) -> list[Note]:
        """In order from the seq `start`, or else the last alone. That first one lacks its ids."""

    @abstractmethod
    async def at_positions(self, scope: Scope, positions: Sequence[int]) -> list[Record]:
        """The records that stand there, in any order."""

    async def select(self, scope: Scope, only: Filter) -> Selection:
        async with self._index(scope) as index:
            return await index.select(only)

    async def matching(
        self, scope: Scope, only: Filter, *, after: int, limit: int, newest_first: bool = False
    ) -> list[Record]:
        page: list[Record] = []
        while wanted := limit - len(page):
            async with self._index(scope) as index:
                due = index.first(await index.select(only), after, wanted, newest_first)
            records = await self.at_positions(scope, list(due))
            records.sort(key=lambda record: record.position, reverse=newest_first)
            # Some may have changed in between.
            page += (r for r in records if hash(r.event_id) == due[r.position] or passes(r, only))
            if len(due) < wanted:
                break
            after = next(reversed(due))
        return page

    async def tallies(self, scope: Scope, without: Collection[str] = ()) -> list[Tally]:
        async with self._index(scope) as index:
            return index.tallies(without)

    @asynccontextmanager
    async def _index(self, scope: Scope) -> AsyncIterator[FieldIndex]:
        """The space's index, with every commit that was made before the call."""
        if (copy := self._copies.get(scope)) is None:
            self._copies.put(scope, copy := _Copy())
        async with copy.lock:
            index = await self._followed(scope, copy) or await self._begun(scope, copy)
            while copy.loading is not None:
                page = await cast(RecordStore, self).page(
                    scope, kinds=None, after=copy.loading, limit=_PAGE
                )
                index.update({record.id: record for record in page})
                copy.loading = page[-1].position if len(page) == _PAGE else None
                await give_way()
            yield index
            if self._copies.get(scope) is copy:
                self._copies.put(scope, copy, index.nbytes)

    async def _begun(self, scope: Scope, copy: _Copy) -> FieldIndex:
        from mnemolog.projections.long_term.field_index import FieldIndex  # It loads numpy.

        copy.note = next(iter(await self.notes(scope, None)), None)
        copy.index, copy.loading = FieldIndex(), 0
        return copy.index

    async def _followed(self, scope: Scope, copy: _Copy) -> FieldIndex | None:
        """None if the notes do not say all that has changed."""
        if copy.index is None or copy.index.is_mostly_dead:
            return None
        notes = await self.notes(scope, copy.note and copy.note.seq)
        if next(iter(notes), None) != copy.note:
            return None
        ids = list(dict.fromkeys(id for note in notes for id in note.ids))
        for start in range(0, len(ids), _PAGE):
            if start:
                await give_way()
            page = ids[start : start + _PAGE]
            records = await load(cast(RecordStore, self), scope, Record, page)
            copy.index.update({id: records.get(id) for id in page})
        copy.note = notes[-1]._replace(ids=[]) if notes else None
        return copy.index
