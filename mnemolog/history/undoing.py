"""What a worker must do over when a rollback, revert or erasure changes which events count."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from mnemolog.errors import FormatTooNew
from mnemolog.events.base import Control, Entry, Logged
from mnemolog.events.log import History, TooMany
from mnemolog.events.names import event_name, owners_of
from mnemolog.events.saves import Erased, MemoryDeleted
from mnemolog.history.excerpt import Excerpt
from mnemolog.history.folding import Changes, Poisoned, Snapshot, difference, fold_onto
from mnemolog.history.hints import find_hint
from mnemolog.history.journal import read_journal
from mnemolog.history.redoing import redone, subjects_events
from mnemolog.projections.base import Address, Projection, Scope, Store

Revisit = Callable[[], Awaitable[list[Entry]]]


class Refolds:
    """The ways to bring one space's stored states to a position. Each may raise Poisoned."""

    def __init__(
        self, projection: Projection, store: Store, scope: Scope, history: History
    ) -> None:
        self._projection, self._store = projection, store
        self._scope, self._space, self._history = scope, scope.space, history

    async def whole(self, position: int) -> Changes:
        journal = await read_journal(self._history, self._space, upto=position)
        wanted = (await journal.at(position).fold(self._projection)).whole()
        return await difference(await self._store.scan(self._scope), wanted)

    async def in_part(self, start: int, end: int, most: int | None = None) -> Changes:
        """For states that are sound as of `start`. Raises TooMany if that is of no help."""
        projection = self._projection
        if not (projection.by_item or projection.shared):
            raise TooMany
        excerpt = await Excerpt.of(self._history, self._space, end, most=most)
        own = await excerpt.read_between(start, end)
        # A worker may have acted on one undo before a crash, which a second would hide.
        if sum(isinstance(event, Control) for _, event in own) > 1:
            raise TooMany
        if len(own) == 1 and isinstance(own[0].event, Erased):
            return await self._without_notes(excerpt, own[0])
        # The states may hold what an erased event did, which can no longer be told.
        if any(position > start for position, _ in excerpt.erasures):
            raise TooMany
        changed = await excerpt.differing(start, end)
        if projection.shared:
            events = await subjects_events(excerpt, projection.shared, changed)
            after = (await excerpt.journal()).at(end)
            return await redone(projection, self._store, self._scope, events, after)

        positions = await excerpt.strands(changed, projection.ties)
        journal = await excerpt.journal()
        held = (await Snapshot({}).then(projection, journal.at(start).events(positions))).states
        wanted = (await Snapshot({}).then(projection, journal.at(end).events(positions))).whole()
        keys = set(await difference(held, wanted))
        keys.update(key for _, event in own for key in projection.keys(event))
        # Expired states may have been collected, and an event from a slow clock can revive them.
        keys.update(key for key, state in wanted.items() if state.expiry)
        addresses = [Address(self._space, key) for key in keys]
        found = await self._store.load(self._scope.generation, addresses) if addresses else {}
        stored = {address.key: state for address, state in found.items()}
        return await difference(stored, {k: s for k, s in wanted.items() if k in keys})

    async def tainted(self, position: int) -> Changes | None:
        """Delete each state that the history, less what is erased, does not give at a position.

        The rest stay, and with them their embeddings. None if the history cannot be folded.
        """
        try:
            journal = await read_journal(self._history, self._space, upto=position)
            wanted = (await journal.at(position).fold(self._projection)).whole()
        except (Poisoned, FormatTooNew):
            return None
        stored = await self._store.scan(self._scope)
        return dict.fromkeys((await difference(stored, wanted)).keys() & stored.keys())

    async def emptied(self) -> Changes:
        return dict.fromkeys(await self._store.scan(self._scope))

    async def _without_notes(self, excerpt: Excerpt, erasure: Entry) -> Changes:
        position, event = erasure
        hint = await find_hint(self._store, self._space, event.id)
        if not (self._projection.forgets_notes and hint and hint.notes is not None):
            raise TooMany
        if await excerpt.read(hint.notes):  # One was written to again, just before.
            raise TooMany
        deletes = [
            Logged(
                position, MemoryDeleted(item=id, space=event.space, recorded_at=event.recorded_at)
            )
            for id in hint.notes
        ]
        return await fold_onto(self._projection, self._store, self._scope, {}, deletes)


async def to_revisit(
    history: History, store: Store, space: str, start: int | None, end: int
) -> list[Entry]:
    """The history of each item that the events in a range may have changed, or else of all."""
    if start is not None:
        with suppress(TooMany):
            excerpt = await Excerpt.of(history, space, await history.last_position(space))
            changed = await excerpt.differing(start, end)
            for position, erasure in excerpt.erasures:
                if start < position <= end:
                    if (hint := await find_hint(store, space, erasure.id)) is None:
                        raise TooMany
                    changed += await excerpt.read(map(event_name, hint.beside))
            return await excerpt.read(item for _, event in changed for item in owners_of(event))
    return (await read_journal(history, space)).entries
