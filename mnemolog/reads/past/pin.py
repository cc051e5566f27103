"""Using a live store as it is at a space's last event, for as long as that stays the last."""

import asyncio
from dataclasses import dataclass

from mnemolog.errors import (
    CorruptData,
    FormatTooNew,
    ProjectionBehind,
    SpaceParked,
    StoreUnavailable,
)
from mnemolog.events.log import TooMany
from mnemolog.projections.base import Scope
from mnemolog.runtime.parts import Parts
from mnemolog.workers.projector import Projector, is_settled

# The live stores are only a short cut, so they are not waited for long.
_PATIENCE = 2.0

# What leaves the whole history as the only way.
NO_SHORT_CUT = (
    TooMany,
    TimeoutError,
    ProjectionBehind,
    SpaceParked,
    StoreUnavailable,
    CorruptData,
    FormatTooNew,
)


@dataclass
class Pin:
    parts: Parts
    projector: Projector
    scope: Scope
    last: int
    _head: int

    @classmethod
    async def of(cls, parts: Parts, projector: Projector, space: str) -> "Pin":
        head = await parts.log.head_of(space)
        last = await parts.history.last_position(space)
        async with asyncio.timeout(_PATIENCE):
            cursor = await parts.workers.waiter.reach(projector, space, last)
        return cls(parts, projector, Scope(cursor.generation, space), last, head)

    async def holds(self) -> bool:
        """Ask after a query. If not, the store may have answered from a later state."""
        log, space = self.parts.log, self.scope.space
        if (head := await log.head_of(space)) != self._head:
            if await self.parts.history.last_position(space) != self.last:
                return False
            self._head = head
        cursor = await self.projector.ledger.cursor(log.partition_of(space))
        return (
            cursor.generation == self.scope.generation
            and is_settled(cursor, self.last, [space])
            and space not in cursor.checkpoint.parked
        )
