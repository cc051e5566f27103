"""The long-term store's port, and the reads that are made of it."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Protocol

from mnemolog.events.saves import Kind
from mnemolog.events.values import LAST_POSITION
from mnemolog.projections.base import Scope, Store, load
from mnemolog.projections.long_term.fold import Cleared
from mnemolog.projections.long_term.record import Due, Record
from mnemolog.projections.long_term.statements import Shelved


class RecordStore(Store, Protocol):
    async def page(
        self, scope: Scope, *, kinds: Collection[Kind] | None, after: int, limit: int
    ) -> list[Record]:
        """The first records whose position is past `after`, oldest first."""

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

    async def shelved(self, scope: Scope, shelves: Sequence[str], limit: int) -> list[Shelved]:
        """The last `limit` statements by name of each shelf (topic), in any order."""

    async def due(self, scope: Scope, now: datetime, limit: int) -> list[Due]:
        """The first of the notes that have expired."""


async def resumable(
    store: RecordStore, scope: Scope, conversation: str, *, limit: int
) -> list[Record]:
    """A conversation's last messages since it was cleared, whether or not it has expired."""
    cleared = (await load(store, scope, Cleared, [conversation])).get(conversation)
    after = cleared.position if cleared else 0
    return await store.transcript(scope, conversation, after=after, limit=limit)
