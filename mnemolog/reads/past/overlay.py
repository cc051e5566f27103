"""One tier of a recent past: today's store, with the strands that have changed laid over it."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

from mnemolog.events.base import Control, Entry
from mnemolog.events.log import TooMany
from mnemolog.events.saves import Erased, MemoryDeleted, MessageAdded, RecordSaved
from mnemolog.history.excerpt import Excerpt
from mnemolog.history.folding import Changes, Poisoned, Snapshot, difference
from mnemolog.history.journal import Standing
from mnemolog.history.redoing import redone, subjects_events
from mnemolog.process.turns import give_way
from mnemolog.projections.base import Store
from mnemolog.reads.past.pin import NO_SHORT_CUT, Pin
from mnemolog.reads.past.readings import follow_rules, with_unlogged
from mnemolog.reads.past.scratch import Scratch
from mnemolog.runtime.parts import Parts
from mnemolog.workers.projector import Projector

# How often in a row the space may move under a query, before its past is refolded instead.
_TRIES = 8
# Weaviate returns at most 10,000 results, and a query asks for the hidden ones as well.
_MOST_CHANGES = 8_000


class Since:
    """What a space has logged since a position. The tiers of one view share it."""

    def __init__(self, parts: Parts, space: str, position: int) -> None:
        self.parts, self.space, self.position = parts, space, position
        self._read: tuple[Excerpt, list[Entry]] | None = None

    async def upto(self, last: int) -> tuple[Excerpt, list[Entry]]:
        """An excerpt, and the events in it that may count at only one of its ends."""
        if self._read is None or self._read[0].upto != last:
            excerpt = await Excerpt.of(self.parts.history, self.space, last)
            self._read = excerpt, await excerpt.differing(self.position, last, readings=True)
        return self._read


class Overlay:
    """Stands for a store. It follows the live one, and turns to `refolded` if that cannot serve."""

    def __init__(
        self,
        since: Since,
        projector: Projector,
        refolded: Callable[[], Awaitable[Store]],
        timeout: float | None,
    ) -> None:
        self._since, self._parts, self._projector = since, since.parts, projector
        self._projection, self._refolded, self._timeout = projector.projection, refolded, timeout
        self._enricher = projector.projection.enriched_by
        # Whether the layers have the states of whole conversations, as few reads need.
        self._is_deep = False
        self._laid: tuple[Pin, Any] | None = None
        self._has_given_up = False
        self._lock = asyncio.Lock()

    @property
    def last(self) -> int | None:
        """The space's last position, when the layers were made."""
        return self._laid[0].last if self._laid else None

    def read_by(self, enricher: str) -> None:
        """From now on, count all that an enricher's rules find up to the point."""
        if enricher != self._enricher:
            self._enricher, self._laid = enricher, None

    async def lay(self) -> tuple[Pin, Any] | None:
        async with self._lock:
            if self._laid is None and not self._has_given_up:
                try:
                    self._laid = await self._layers()
                except (*NO_SHORT_CUT, Poisoned):
                    self._has_given_up = True
            return self._laid

    def __getattr__(self, query: str) -> Callable[..., Awaitable[Any]]:
        if query.startswith("_"):
            raise AttributeError(query)

        async def ask(*arguments: Any, **options: Any) -> Any:
            kinds = self._projection.ties.conversation_kinds or ()
            if query == "scan" or (
                query == "load" and any(a.key.kind in kinds for a in arguments[1])
            ):
                self._laid, self._is_deep = self._laid if self._is_deep else None, True
            for _ in range(_TRIES):
                if not (laid := await self.lay()):
                    break
                await give_way()
                with suppress(*NO_SHORT_CUT):
                    answer = await getattr(laid[1], query)(*arguments, **options)
                    if await laid[0].holds():
                        return answer
                self._laid = None
            self._has_given_up = True
            return await getattr(await self._refolded(), query)(*arguments, **options)

        return ask

    async def _layers(self) -> tuple[Pin, Any]:
        from mnemolog.reads.past.layers import LAYERS, Layers  # It loads numpy.

        parts, space, position = self._parts, self._since.space, self._since.position
        reached = self._enricher and await follow_rules(parts, self._enricher, space, position)
        if isinstance(reached, int) and reached < position:
            raise TooMany  # What they have yet to read is not in the excerpt.
        await give_way()
        pin = await Pin.of(parts, self._projector, space)
        changes = await self._changes(pin, reached or None)
        if len(changes) > _MOST_CHANGES:
            raise TooMany
        own = Scratch(parts, self._projection, space)
        await own.become({key: state for key, state in changes.items() if state}, self._timeout)
        layers = LAYERS.get(self._projection.stored_as, Layers)
        return pin, layers(self._projector.store, pin.scope, own.store, changes)

    async def _changes(self, pin: Pin, reached: int | None) -> Changes:
        projection, ties = self._projection, self._projection.ties
        excerpt, changed = await self._since.upto(pin.last)
        if projection.shared:
            events = await subjects_events(excerpt, projection.shared, changed)
            then = await self._then(excerpt, reached)
            return await redone(projection, self._projector.store, pin.scope, events, then)

        positions = None if self._is_deep else await self._near(excerpt, changed)
        is_deep = self._is_deep = positions is None
        if positions is None:
            positions = await excerpt.strands(changed, ties)
        then = await self._then(excerpt, reached)
        unlogged = [entry for entry in then.unlogged if entry.position in positions]
        held = (await Snapshot({}).then(projection, then.journal.at().events(positions))).whole()
        wanted = (await Snapshot({}).then(projection, then.events(positions) + unlogged)).whole()
        if is_deep and ties.conversation and not ties.several_origins:
            return {**dict.fromkeys(held), **wanted}  # So that no conversation is parted.
        partial = () if is_deep else ties.conversation_kinds or ()
        changes = await difference(held, wanted)
        return {key: state for key, state in changes.items() if key.kind not in partial}

    async def _near(self, excerpt: Excerpt, changed: Sequence[Entry]) -> set[int] | None:
        """The strands without their conversations, if those have only had turns added since."""
        ties = self._projection.ties
        since = await excerpt.read_between(self._since.position, excerpt.upto)
        is_undone = any(isinstance(e, Control) and not isinstance(e, Erased) for _, e in since)
        if ties.conversation_kinds is None or is_undone:
            return None
        positions = await excerpt.strands(changed, ties._replace(conversation=False))
        events = [event for _, event in (await excerpt.journal()).among(positions)]
        versions = Counter(e.item for e in events if isinstance(e, RecordSaved | MemoryDeleted))
        is_edited = any(versions[e.item] > 1 for e in events if isinstance(e, MessageAdded))
        return None if is_edited else positions

    async def _then(self, excerpt: Excerpt, reached: int | None) -> Standing:
        position = self._since.position
        standing = (await excerpt.journal()).at(position, readings=True)
        if self._enricher is None:
            return standing
        return await with_unlogged(self._parts, self._enricher, standing, position, reached)
