"""A space, and a read-only view over several."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import cast

from mnemolog.admin.forking import fork
from mnemolog.client.context import AsyncContexts, AsyncProfiles, Contexts, Profiles
from mnemolog.client.long_term import AsyncLongTerm, LongTerm
from mnemolog.client.records import AsyncRecords, BlockingRecords
from mnemolog.client.search import (
    AsyncSearch,
    AsyncSimilarDecisions,
    Search,
    Searchable,
    SimilarDecisions,
)
from mnemolog.client.semantic import AsyncSemantic, Semantic
from mnemolog.client.short_term import AsyncShortTerm, ShortTerm
from mnemolog.client.timeline import AsyncTimeline, Timeline
from mnemolog.client.transfer import AsyncTransfer, Transfer
from mnemolog.client.working import AsyncWorking, Working
from mnemolog.errors import InvalidInput
from mnemolog.events.usage import UsageMetrics
from mnemolog.events.values import LAST_POSITION
from mnemolog.producers.drafts import check_count, check_name, check_names, moment
from mnemolog.projections.base import S
from mnemolog.reads.states import find_kind, read_states
from mnemolog.reads.views import Live, Past, Point, View, check_point
from mnemolog.runtime.engine import Engine
from mnemolog.runtime.loop import blocking, on_core


class AsyncSpace(
    AsyncRecords, AsyncTransfer, AsyncContexts, AsyncProfiles, AsyncTimeline, AsyncSearch
):
    """One user's, agent's or team's memory. No read in it sees another space."""

    def __init__(self, engine: Engine, view: View) -> None:
        super().__init__(engine, view)
        self.name = view.space
        self.short_term = AsyncShortTerm(engine, view)
        self.working = AsyncWorking(engine, view)
        self.long_term = AsyncLongTerm(engine, view)
        self.semantic = AsyncSemantic(engine, view)

    def as_of(self, point: int | datetime | str) -> "AsyncSpace":
        """A read-only view of the space at a position or a recorded time, less what is erased."""
        if isinstance(point, int):
            when: int | datetime = check_count("position", point, least=0, most=LAST_POSITION)
        else:
            when = moment("A point in time", point)
        return AsyncSpace(self._engine, Past(self._parts, self.name, when))

    def after(self, position: int) -> "AsyncSpace":
        """The same space, whose reads wait for a position that another client was given."""
        floor = check_count("position", position, least=0, most=LAST_POSITION)
        return AsyncSpace(self._engine, replace(self._writable(), floor=floor))

    def stale(self) -> "AsyncSpace":
        """The same space, whose reads answer from what the tiers hold now, without waiting."""
        return AsyncSpace(self._engine, replace(self._writable(), stale=True))

    @on_core
    async def fork(self, name: str, at: Point | None = None) -> "AsyncSpace":
        """Make a new space that starts as a copy of this one, as it is or as it was at a point.

        It embeds nothing again and calls no model. The two are then independent, except that an
        erase here also takes the fork's copies. Raises InvalidInput if that name is in use.
        """
        name, view = check_name("A space's name", name), self._view
        if isinstance(view, Past) and at is not None:
            raise InvalidInput("Give the point to as_of or to fork, not to both.")
        point = None if at is None else check_point("at", at)
        if isinstance(view, Past):
            point = view.point
        await fork(self._parts, self._core, self.name, name, point)
        return AsyncSpace(self._engine, Live(self._parts, name))

    @on_core
    async def position(self) -> int:
        """The position of the space's last event, or 0. Any write, rollback or erase raises it.

        While a cluster's history index is out of reach, it may be a later position.
        """
        return await self._last_position()

    @on_core
    async def states(self, kind: type[S] | str, names: Sequence[str] | None = None) -> dict[str, S]:
        """What a projection of your own holds: its states of one class, or KIND, by name.

        With `names`, only those of them that exist. Like any read, it sees every earlier write.
        """
        wanted = None if names is None else check_names("names", names)
        projection, cls = find_kind(self._parts.workers.projections, kind)
        async with self._reading("states", kind=cls.KIND, names=wanted) as reading:
            found = await read_states(reading, self._view, projection, cls, wanted)
            return cast(dict[str, S], found)

    def record_usage(self, usage: UsageMetrics) -> None:
        """See `Memory.record_usage`."""
        self._engine.meter.add(usage)

    def __repr__(self) -> str:
        return f"AsyncSpace({self.name!r})"


class Space(BlockingRecords, Transfer, Contexts, Profiles, Timeline, Search):
    """One user's, agent's or team's memory. No read in it sees another space."""

    aio: AsyncSpace

    def __init__(self, aio: AsyncSpace) -> None:
        self.aio = aio
        self.name = aio.name
        self.short_term = ShortTerm(aio.short_term)
        self.working = Working(aio.working)
        self.long_term = LongTerm(aio.long_term)
        self.semantic = Semantic(aio.semantic)

    def as_of(self, point: int | datetime | str) -> "Space":
        """See `AsyncSpace.as_of`."""
        return Space(self.aio.as_of(point))

    def after(self, position: int) -> "Space":
        """See `AsyncSpace.after`."""
        return Space(self.aio.after(position))

    def stale(self) -> "Space":
        """See `AsyncSpace.stale`."""
        return Space(self.aio.stale())

    def fork(self, name: str, at: Point | None = None) -> "Space":
        """See `AsyncSpace.fork`."""
        return Space(self.aio._core.run(self.aio.fork(name, at)))

    position = blocking(AsyncSpace.position)

    def states(self, kind: type[S] | str, names: Sequence[str] | None = None) -> dict[str, S]:
        """See `AsyncSpace.states`."""
        return self.aio._core.run(self.aio.states(kind, names))

    def record_usage(self, usage: UsageMetrics) -> None:
        """See `Memory.record_usage`."""
        self.aio.record_usage(usage)

    def __repr__(self) -> str:
        return f"Space({self.name!r})"


class _Several(Searchable):
    def __init__(self, engine: Engine, names: Sequence[str] | None) -> None:
        self._engine = engine
        self._names = names

    async def _views(self) -> Sequence[View]:
        await self._parts.log.open()
        names = await self._parts.history.spaces() if self._names is None else self._names
        return [Live(self._parts, name) for name in dict.fromkeys(names)]


class _SeveralLongTerm(_Several, AsyncSimilarDecisions):
    pass


class AsyncSpaces(_Several, AsyncSearch):
    """A read-only view over several spaces. Each hit is scored within its own space."""

    def __init__(self, engine: Engine, names: Sequence[str] | None) -> None:
        super().__init__(engine, names)
        self.long_term: AsyncSimilarDecisions = _SeveralLongTerm(engine, names)

    @on_core
    async def names(self) -> list[str]:
        return [view.space for view in await self._views()]


class Spaces(Search):
    """A read-only view over several spaces. Each hit is scored within its own space."""

    aio: AsyncSpaces

    def __init__(self, aio: AsyncSpaces) -> None:
        self.aio = aio
        self.long_term = SimilarDecisions(aio.long_term)

    names = blocking(AsyncSpaces.names)
