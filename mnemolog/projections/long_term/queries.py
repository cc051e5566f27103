"""The long-term store's port, and the reads that are made of it."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Protocol

from mnemolog.events.saves import Kind
from mnemolog.events.values import LAST_POSITION
from mnemolog.projections.base import Address, Scope, Store, intact, load
from mnemolog.projections.long_term.fold import Cleared
from mnemolog.projections.long_term.record import Due, Record, Tally
from mnemolog.projections.long_term.statements import Annotation, Shelved
from mnemolog.recall.filters import Filter

if TYPE_CHECKING:
    from mnemolog.recall.selection import Selection


# By id, with an entry for each that was looked for.
Annotated = dict[str, tuple[Record | None, Annotation | None]]


class RecordStore(Store, Protocol):
    async def page(
        self,
        scope: Scope,
        *,
        kinds: Collection[Kind] | None,
        after: int,
        limit: int,
        newest_first: bool = False,
    ) -> list[Record]:
        """The records that come next after a position, going up or, for `newest_first`, down."""

    async def matching(
        self, scope: Scope, only: Filter, *, after: int, limit: int, newest_first: bool = False
    ) -> list[Record]:
        """`page`, of those that pass a filter."""

    async def select(self, scope: Scope, only: Filter) -> Selection:
        """All that pass a filter."""

    async def tallies(self, scope: Scope, without: Collection[str] = ()) -> list[Tally]:
        """One for each conversation, in any order. The messages with these ids are left out."""

    async def last_said(self, scope: Scope, *, after: str, limit: int) -> dict[str, datetime]:
        """The conversations that follow one by name, in order, with each last message's time.

        Unlike `tallies`, it reads one message of each, and loads no index.
        """

    async def transcript(
        self,
        scope: Scope,
        conversation: str,
        *,
        after: int,
        limit: int,
        before: int = LAST_POSITION,
        oldest: bool = False,
    ) -> list[Record]:
        """The last, or the `oldest`, of a conversation's messages in a range, in order."""

    async def annotated(self, scope: Scope, ids: Collection[str]) -> Annotated:
        """These records and their annotations. A server adds those that they link to, and so on."""

    async def shelved(self, scope: Scope, shelves: Sequence[str], limit: int) -> list[Shelved]:
        """The last `limit` statements by name of each shelf (topic), in any order."""

    async def due(self, scope: Scope, now: datetime, limit: int) -> list[Due]:
        """The first of the notes that have expired."""


async def load_annotated(store: Store, scope: Scope, ids: Collection[str]) -> Annotated:
    keys = (cls.key(id) for cls in (Record, Annotation) for id in ids)
    # A named tuple's own constructor takes twice as long.
    addresses = [tuple.__new__(Address, (scope.space, key)) for key in keys]
    found = (await store.load(scope.generation, addresses)).items()
    records = {id: intact(Record, s) for (_, (kind, id)), s in found if kind == Record.KIND}
    noted = {id: intact(Annotation, s) for (_, (kind, id)), s in found if kind != Record.KIND}
    return {id: (records.get(id), noted.get(id)) for id in ids}


async def resumable(
    store: RecordStore, scope: Scope, conversation: str, *, limit: int
) -> list[Record]:
    """A conversation's last messages since it was cleared, whether or not it has expired."""
    cleared = (await load(store, scope, Cleared, [conversation])).get(conversation)
    after = cleared.position if cleared else 0
    return await store.transcript(scope, conversation, after=after, limit=limit)
