"""A store in memory that holds one projection of one space, as it was."""

import asyncio
from collections.abc import Mapping

from mnemolog.errors import ProjectionBehind
from mnemolog.history.folding import difference
from mnemolog.process.turns import give_way
from mnemolog.projections.base import Address, Commit, Key, Projection, State, Swap
from mnemolog.runtime.parts import Parts

GENERATION = 1
# A commit in memory holds up the event loop.
_PAGE = 128


class Scratch:
    def __init__(self, parts: Parts, projection: Projection, space: str) -> None:
        self.store = parts.workers.scratch(projection)
        self._projection, self._space = projection, space
        self._states: dict[Key, State] = {}

    async def become(self, states: Mapping[Key, State], timeout: float | None = None) -> None:
        """Write what differs. `timeout` is for a projection that may have to embed."""
        changes = list((await difference(self._states, states)).items())
        try:
            async with asyncio.timeout(timeout if self._projection.embeds else None):
                for start in range(0, len(changes), _PAGE):
                    await self._write(changes[start : start + _PAGE])
                    await give_way()
        except TimeoutError:
            raise ProjectionBehind(
                f"The {self._projection.name} of the past took too long."
            ) from None
        self._states = dict(states)

    async def _write(self, changes: list[tuple[Key, State | None]]) -> None:
        addressed = {Address(self._space, key): state for key, state in changes}
        await self.store.commit(Commit(GENERATION, 0, Swap("checkpoint", None, None), addressed))
        for key, state in changes:
            if state is None:
                del self._states[key]
            else:
                self._states[key] = state
