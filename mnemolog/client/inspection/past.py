"""A space's log: its timeline and events, its tiers at a point, and what an undo would change."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from mnemolog.admin.effects import foreseen_effect, recent_effect
from mnemolog.admin.pages import points, provenance, tiers, timeline
from mnemolog.admin.pages.listing import Listing
from mnemolog.admin.pages.rows import Row
from mnemolog.admin.undo_choice import Writes, choose
from mnemolog.client.handle import OnEngine
from mnemolog.errors import MnemologError
from mnemolog.events.copies import fork_of
from mnemolog.events.log import History
from mnemolog.events.queries import MemoryQuery
from mnemolog.events.saves import ForkBegun
from mnemolog.events.values import LAST_POSITION
from mnemolog.history.changes import deltas
from mnemolog.history.excerpt import journal_naming
from mnemolog.history.journal import Standing, read_journal
from mnemolog.producers.drafts import stamp
from mnemolog.producers.selection import Selector
from mnemolog.reads.views import Live, Past, Present
from mnemolog.runtime.loop import on_core

_LIVE_SECONDS = 5.0
_COUNTED = 10_000


@dataclass(frozen=True)
class Pulse:
    """It changes whenever the timeline may have. With `more`, there are more events than that."""

    events: int
    more: bool
    last_save: int
    last_query: int


@dataclass(frozen=True)
class Fork:
    space: str
    origin: str
    made_at: datetime


@dataclass(frozen=True)
class Family:
    """How a space came of another, if it did, and the forks that were made of it."""

    own: Fork | None
    forks: list[Fork]


class ThePast(OnEngine):
    @on_core
    async def pulse(self, space: str) -> Pulse:
        history = await self._history()
        await self._parts.recorder.flush()
        asked = await self._parts.backend.queries.latest(space, LAST_POSITION, 1)
        events = await history.count(space, upto=LAST_POSITION, most=_COUNTED + 1)
        last = await history.last_position(space)
        return Pulse(min(events, _COUNTED), events > _COUNTED, last, asked[0][0] if asked else 0)

    @on_core
    async def page(
        self,
        space: str,
        *,
        wanted: timeline.Filter,
        visible: Callable[[MemoryQuery], bool],
        before: str | None,
    ) -> Listing[Row]:
        history, queries = await self._history(), self._parts.backend.queries
        await self._parts.recorder.flush()
        return await timeline.read_page(
            history, queries, space, wanted=wanted, visible=visible, before=before
        )

    @on_core
    async def event(
        self, space: str, *, position: int | None, item: str | None
    ) -> provenance.EventPage:
        return await provenance.event_page(await self._history(), space, position, item)

    @on_core
    async def stops(self, space: str) -> list[points.Stop]:
        return await points.stops(await self._history(), space)

    @on_core
    async def moment(self, space: str, position: int | None) -> points.Moment:
        return await points.moment_at(await self._history(), space, position)

    @on_core
    async def tier(
        self, space: str, name: str, position: int | None, *, whole: bool
    ) -> tiers.Tier | None:
        """None if it is turned off. A large space's is counted only if it is wanted `whole`."""
        parts, history = self._parts, await self._history()
        if (projector := parts.workers.projectors.get(name)) is None:
            return None
        projection = projector.projection
        if position is None:
            await Live(parts, space).expire_if_quick()
        is_quicker = position is None and projection.shared is not None
        if is_quicker or (not whole and await points.is_large(history, space)):
            # If its store is down, parked or behind, the log has the answer.
            with suppress(TimeoutError, MnemologError):
                async with asyncio.timeout(_LIVE_SECONDS if position is None else None):
                    return await tiers.latest_of(await self._view(space, position), projection)
        standing, time = await self._standing(space, position, facts=bool(projection.enriched_by))
        return await tiers.tier_of(standing, projection, time)

    @on_core
    async def difference(self, space: str, start: int, end: int | None) -> tiers.Difference:
        """In a large space's recent past, it leaves out what merely expired in between."""
        history = await self._history()
        last = await history.last_position(space)
        upto = last if end is None else min(end, last)
        if start <= upto and await points.is_large(history, space):
            found = await recent_effect(self._parts, space, start, upto)
            if found is not None:
                return tiers.Difference.of(found)
        (before, then), (after, now) = [await self._standing(space, at) for at in (start, end)]
        shown = self._parts.workers.projections
        return tiers.Difference.of(await deltas(shown, before, after, then=then, now=now))

    @on_core
    async def preview(self, space: str, undone: int | Selector | list[int]) -> tiers.Difference:
        """Of a rollback to a position, a revert, or an undo of the writes at some positions."""
        history, now = await self._history(), self._parts.clock()
        last = await history.last_position(space)
        chosen = Writes(dict.fromkeys(undone)) if isinstance(undone, list) else undone
        drafts = await choose(history, space, last, chosen, now)
        _, found = await foreseen_effect(self._parts, space, stamp(drafts, space, now))
        return tiers.Difference.of(found, last)

    @on_core
    async def family(self, space: str, *, with_forks: bool) -> Family:
        history = await self._history()
        begun = await history.forks(space) if with_forks else []
        names = dict.fromkeys(event.space for _, event in begun)
        forks = [await _fork_of(history, name) for name in names]
        own = await _fork_of(history, space)
        return Family(own, [fork for fork in forks if fork and fork.origin == space])

    async def _history(self) -> History:
        await self._parts.log.open()
        return self._parts.history

    async def _view(self, space: str, position: int | None) -> Past:
        """The space as `as_of` has it or, with None, as it is."""
        if position is None:
            return Present(self._parts, space, self._parts.clock())
        last = await self._parts.history.last_position(space)
        return Past(self._parts, space, min(position, last))

    async def _standing(
        self, space: str, position: int | None, *, facts: bool = True
    ) -> tuple[Standing, datetime]:
        """From the whole history, with the time that TTLs go by."""
        await read_journal(self._parts.history, space, keep=True)  # For the slider's next move.
        view = await self._view(space, position)
        return await view.standing(facts=facts), view.now()


async def _fork_of(history: History, space: str) -> Fork | None:
    """None unless it is a fork that still has some of its copies."""
    marks = await journal_naming(history, space, [])
    for position, event in reversed(marks.entries):
        if isinstance(event, ForkBegun):
            following = await history.events(space, after=position, limit=1)
            if any(fork_of(copy) == event.id for _, copy in following):
                return Fork(space, event.origin, event.recorded_at)
    return None
