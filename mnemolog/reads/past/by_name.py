"""The past of a tier that expires. Today's store may have collected it, so it is folded afresh."""

from collections.abc import Awaitable, Callable, Collection

from mnemolog.errors import FormatTooNew
from mnemolog.events.log import History, TooMany
from mnemolog.events.names import conversation_name
from mnemolog.history.excerpt import Excerpt
from mnemolog.history.folding import Poisoned, Snapshot
from mnemolog.projections.base import Address, Key, Projection, State, Store


class ByName:
    """Stands for a store whose states are named after an item or a conversation.

    It folds only the strands of the names that it is asked for.
    """

    def __init__(
        self,
        history: History,
        projection: Projection,
        space: str,
        position: int,
        refolded: Callable[[], Awaitable[Store]],
    ) -> None:
        self._history, self._projection, self._refolded = history, projection, refolded
        self._space, self._position = space, position
        self._states: dict[Key, State | None] = {}

    async def load(self, generation: int, addresses: Collection[Address]) -> dict[Address, State]:
        if missing := [key for _, key in addresses if key not in self._states]:
            try:
                self._states |= dict.fromkeys(missing) | await self._folded(missing)
            except (TooMany, Poisoned, FormatTooNew):
                return await (await self._refolded()).load(generation, addresses)
        return {address: state for address in addresses if (state := self._states[address.key])}

    async def _folded(self, keys: Collection[Key]) -> dict[Key, State]:
        excerpt = await Excerpt.of(self._history, self._space, self._position)
        named = await excerpt.read(n for _, name in keys for n in (name, conversation_name(name)))
        positions = await excerpt.strands(named, self._projection.ties)
        events = (await excerpt.journal()).at(self._position).events(positions)
        return dict((await Snapshot({}).then(self._projection, events)).whole())
