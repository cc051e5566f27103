"""Where a read finds a space's states: in the live stores, or as they were."""

import asyncio
from collections.abc import Collection, Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from typing import Any, Generic, NamedTuple, Self, TypeVar, cast

from mnemolog.errors import MnemologError, NotFound, ProjectionBehind, SpaceParked
from mnemolog.events.base import Entry
from mnemolog.events.log import History, TooMany, all_erasures
from mnemolog.events.names import EXPIRING
from mnemolog.events.queries import MemoryQuery
from mnemolog.events.values import LAST_POSITION
from mnemolog.history import excerpt
from mnemolog.history.folding import Poisoned, describe
from mnemolog.history.journal import Journal, Standing, read_journal
from mnemolog.history.points import point_at
from mnemolog.producers.drafts import check_count, moment
from mnemolog.projections.base import Projection, Scope, Store
from mnemolog.projections.long_term.fold import LONG_TERM
from mnemolog.projections.long_term.queries import RecordStore
from mnemolog.reads import expiry
from mnemolog.reads.past.by_name import ByName
from mnemolog.reads.past.overlay import Overlay, Since
from mnemolog.reads.past.readings import follow_rules, with_unlogged
from mnemolog.reads.past.scratch import GENERATION, Scratch
from mnemolog.runtime.parts import Parts
from mnemolog.workers.ledger import Cursor
from mnemolog.workers.projector import Projector

S_co = TypeVar("S_co", bound=Store, covariant=True)

# A past of fewer events than this is refolded whole, which needs no live store.
SMALL = 200
_ALL = 2**31
_EXPIRY, _PATIENCE = "expiry", 2.0
# How long a search or a context waits for the rules.
_RULES_PATIENCE = 5.0

# A position, or a recorded time.
Point = int | datetime | str


def check_point(name: str, point: object) -> int | datetime:
    if isinstance(point, int):
        return check_count(name, point, least=0, most=LAST_POSITION)
    return moment(f"{name}, if it is not a position (an int),", point)


async def is_small(history: History, space: str, upto: int) -> bool:
    return await history.count(space, upto=upto, most=SMALL) < SMALL


class Opened(NamedTuple, Generic[S_co]):
    """One projection of one space, ready to be queried."""

    store: S_co
    scope: Scope
    # The space's events up to this position have been applied.
    position: int
    # Equal for two openings only if they give the same answers. It belongs in every cache key.
    version: Hashable


@dataclass(frozen=True)
class Live:
    parts: Parts
    space: str
    stale: bool = False
    # A position handed over by another client.
    floor: int = 0

    def now(self) -> datetime:
        return self.parts.clock()

    async def target(self) -> int:
        """The position that a read which starts now must see."""
        log, reads = self.parts.log, self.parts.config.reads
        await log.open()
        partition = log.partition_of(self.space)
        if self.sees_latest:
            known = await log.head_of(self.space)
        else:
            self.parts.workers.runner.notify()
            known = (
                0 if self.stale or reads == "stale" else self.parts.writer.written.get(partition, 0)
            )
        # Such a read would only time out, and then wrongly report a write as safe.
        if self.floor > known and self.floor > await log.head(partition):
            raise NotFound(f"The log has no position {self.floor}. Pass one that a write returned.")
        return max(self.floor, known)

    async def open(self, name: str, target: int, timeout: float | None = None) -> Opened[Store]:
        projector = self.parts.workers.projector(name)
        cursor = await self.parts.workers.waiter.reach(projector, self.space, target, timeout)
        return self.opened(name, cursor, target)

    def opened(self, name: str, cursor: Cursor, target: int) -> Opened[Store]:
        projector = self.parts.workers.projectors[name]
        scope, checkpoint = Scope(cursor.generation, self.space), cursor.checkpoint
        applied = target if self.sees_latest else checkpoint.position
        version = (name, scope, checkpoint.epoch, applied)
        return Opened(projector.store, scope, checkpoint.position, version)

    async def at_head(self, name: str, timeout: float | None = None) -> Opened[Any] | None:
        """With all of the space's acknowledged events, whatever the settings, if it has any."""
        await self.parts.log.open()
        head = await self.parts.log.head_of(self.space)
        return await Live(self.parts, self.space).open(name, head, timeout) if head else None

    async def expire(self, opened: Opened[Any], now: datetime | None = None) -> int:
        """Given the long-term tier: see that no note is overdue, and return the position to see."""
        now, floor = now or self.now(), 0
        while due := await opened.store.due(opened.scope, now, expiry.AT_ONCE):
            reached = await expiry.expire(self.parts, self.space, [each.id for each in due], now)
            if reached <= floor:  # The tier disagrees with the log, which `verify` would report.
                break
            opened = await self.open(LONG_TERM.name, floor := reached)
        return floor

    async def expire_if_quick(self) -> int | None:
        """`expire`, for what could be read without that tier. None if it cannot be done soon."""
        workers = self.parts.workers
        if LONG_TERM.name not in workers.projectors:
            return 0
        if workers.waiter.is_waited_for(_EXPIRY):
            try:
                async with asyncio.timeout(_PATIENCE):
                    return await self.expire(await self.open(LONG_TERM.name, await self.target()))
            except TimeoutError:
                workers.waiter.give_up_on(_EXPIRY)
            except MnemologError:
                pass
        return None

    async def enriched(self, name: str, target: int, *, patient: bool = False) -> None:
        """Wait for what an enricher makes of the writes up to a position, unless it takes a model.

        Unless it is `patient`, a read goes on without an enricher that is far behind.
        """
        workers, partition = self.parts.workers, self.parts.log.partition_of(self.space)
        if (enricher := workers.awaited(name)) is None:
            return
        if patient:
            await workers.waiter.follow(enricher, partition, target, space=self.space)
        elif workers.waiter.is_waited_for(name):
            try:
                async with asyncio.timeout(_RULES_PATIENCE):
                    await workers.waiter.follow(enricher, partition, target, space=self.space)
            except (TimeoutError, ProjectionBehind):
                workers.waiter.give_up_on(name)

    async def beside(self, space: str) -> "Live":
        """Another space, at the same moment."""
        return Live(self.parts, space, self.stale)

    def on(self, parts: Parts) -> "Live":
        return replace(self, parts=parts)

    async def history(self) -> list[Entry]:
        await self.parts.log.open()
        return await self.parts.history.events(self.space)

    async def standing(self, *, facts: bool = True) -> Standing:
        await self.parts.log.open()
        return (await read_journal(self.parts.history, self.space)).at()

    async def writers(self, ids: Collection[str]) -> dict[str, Entry]:
        await self.parts.log.open()
        last = await self.parts.history.last_position(self.space)
        return await excerpt.writers_at(self.parts.history, self.space, last, ids)

    @property
    def sees_latest(self) -> bool:
        return not self.stale and self.parts.config.reads == "latest"


@dataclass
class Loaded:
    """What a view of the past has worked out. It holds until the space's next erasure."""

    since: Since
    recorded_at: datetime
    erasures: int
    # The events before the position that are dated after the time asked for.
    dated_later: frozenset[str]
    # The saves of the notes that had expired by then, though the log did not say so yet.
    expired: frozenset[str] = frozenset()
    # How many events there are up to the position, and since. Neither is counted far.
    sizes: tuple[int, int] | None = None
    journal: Journal | None = None
    # With what an enricher's rules found by then, though it was appended later.
    read_by: dict[str, Standing] = field(default_factory=dict)
    wants_statements: bool = False
    stores: dict[str, Store] = field(default_factory=dict)
    # The tiers that are refolded whole, each with whether it has the statements.
    refolded: dict[str, tuple[Scratch, bool]] = field(default_factory=dict)

    @property
    def position(self) -> int:
        return self.since.position

    @property
    def without(self) -> frozenset[str]:
        return self.dated_later | self.expired


class Past:
    """A space as it was. Each tier is worked out when it is first read.

    A recent past of a large space is today's state with the strands that have changed laid over it.
    Any other is refolded into memory.

    TTLs are judged at `now` if it is given, and otherwise at the moment asked for. Given `about`,
    it has the graph and at least those strands, so it is of no use for a search. Given `upto`, a
    time is resolved as it was when the log ended there.
    """

    def __init__(
        self,
        parts: Parts,
        space: str,
        point: int | datetime,
        now: datetime | None = None,
        *,
        about: Collection[str] | None = None,
        upto: int | None = None,
    ) -> None:
        self.parts = parts
        self.space = space
        self.point = point
        self._now = now or (point if isinstance(point, datetime) else None)
        self._about = None if about is None else frozenset(about)
        self._upto = upto
        # For a read that is run again: its other spaces, and what the external memory answered.
        self.others: dict[str, Past] = {}
        self.external_hits: list[dict[str, Any]] = []
        self._loaded: Loaded | None = None
        self._lock, self._refolding = asyncio.Lock(), asyncio.Lock()

    @classmethod
    def behind(
        cls,
        parts: Parts,
        query: MemoryQuery,
        space: str,
        position: int | None,
        now: datetime,
        *,
        about: Collection[str] | None = None,
    ) -> Self:
        """The view that a recorded read had of a space, in which it had got to a position."""
        if position is None or space in query.details.get("out_of_order", ()):
            return cls(parts, space, now, about=about, upto=position)
        return cls(parts, space, position, now, about=about)

    def now(self) -> datetime:
        return self._now or (self._loaded.recorded_at if self._loaded else self.parts.clock())

    async def target(self) -> int:
        """Find the position, and start afresh if something has been erased since."""
        return (await self._load()).position

    async def beside(self, space: str) -> "Past":
        """Another space, at the same moment."""
        if space in self.others:
            return self.others[space]
        await self.target()
        # A position means the same moment in another space only within one partition.
        partition = self.parts.log.partition_of
        point = self.point if partition(space) == partition(self.space) else self.now()
        return Past(self.parts, space, point, self.now())

    def on(self, parts: Parts) -> "Past":
        """The same view with nothing loaded, for the child of a fork."""
        return Past(parts, self.space, self.point, self._now, about=self._about, upto=self._upto)

    async def history(self) -> list[Entry]:
        """The events up to the point, and the later ones that the survival rule needs."""
        loaded = await self._load()
        standing = await self._as_read_by("facts", loaded)
        # The journal's own are shared, and these may reach the caller.
        own = await self.parts.history.events(self.space, upto=loaded.position)
        return own + standing.journal.later(loaded.position, readings=True)

    @property
    def dated_later(self) -> frozenset[str]:
        """The ids of the events in its `history` that are after its time."""
        return self._loaded.dated_later if self._loaded else frozenset()

    async def standing(self, *, facts: bool = True) -> Standing:
        """Without `facts` it may lack what the rules found, and does not wait for them."""
        loaded = await self._load()
        return await (self._as_read_by("facts", loaded) if facts else self._standing(loaded))

    async def writers(self, ids: Collection[str]) -> dict[str, Entry]:
        """For each id, the write that gave it the content that it had."""
        loaded = await self._load()
        if loaded.journal or loaded.without:
            return (await self._standing(loaded)).writers(ids)
        return await excerpt.writers_at(self.parts.history, self.space, loaded.position, ids)

    async def open(self, name: str, target: int, timeout: float | None = None) -> Opened[Store]:
        projector, loaded = self.parts.workers.projector(name), self._loaded
        assert loaded is not None, "target() comes first"
        if name not in loaded.stores:
            loaded.stores.setdefault(name, await self._store(projector, loaded, timeout))
        store = loaded.stores[name]
        # Facts found later make the same point another state of the graph.
        facts: object = None
        if enricher := projector.projection.enriched_by:
            found = loaded.read_by.get(enricher)
            facts = (found and len(found.counting), isinstance(store, Overlay) and store.last)
        state = (loaded.position, loaded.erasures, facts, self._about, loaded.without)
        scope = Scope(GENERATION, self.space)
        return Opened(store, scope, loaded.position, (name, self.space, "past", state))

    async def add_statements(self) -> None:
        """Bring the long-term tier's profile up to the point, as a live read would wait for it."""
        loaded = await self._load()
        loaded.wants_statements = True
        store: object = (await self.open(LONG_TERM.name, loaded.position)).store
        if isinstance(store, Overlay):
            store.read_by("profile")
        else:
            await self._refolded(LONG_TERM, loaded, None)

    async def _store(self, projector: Projector, loaded: Loaded, timeout: float | None) -> Store:
        projection, history = projector.projection, self.parts.history
        if projector.model is not None:
            # Raises if the embedder has changed: the cache would then have none of the vectors.
            await projector.ledger.cursor(self.parts.log.partition_of(self.space))
        refolded = partial(self._refolded, projection, loaded, timeout)
        before, since = await self._sizes(loaded)
        if before < SMALL or loaded.without or not (projection.by_item or projection.shared):
            return await refolded()
        if projection.expires and projection.tier:
            return cast(Store, ByName(history, projection, self.space, loaded.position, refolded))
        if projection.expires or since >= excerpt.MOST or (SMALL and before < 2 * since):
            return await refolded()
        overlay = Overlay(loaded.since, projector, refolded, timeout)
        if loaded.wants_statements and projection.name == LONG_TERM.name:
            overlay.read_by("profile")
        return cast(Store, overlay) if await overlay.lay() else await refolded()

    async def _sizes(self, loaded: Loaded) -> tuple[int, int]:
        if loaded.sizes is None:
            count = partial(self.parts.history.count, self.space)
            since = await count(after=loaded.position, upto=LAST_POSITION, most=excerpt.MOST)
            loaded.sizes = await count(upto=loaded.position, most=max(SMALL, 2 * since)), since
        return loaded.sizes

    async def _refolded(
        self, projection: Projection, loaded: Loaded, timeout: float | None
    ) -> Store:
        with_statements = loaded.wants_statements and projection.name == LONG_TERM.name
        async with self._refolding:
            scratch, has_statements = loaded.refolded.get(projection.name, (None, None))
            if scratch and has_statements == with_statements:
                return scratch.store
            if projection.enriched_by:
                standing = await self._as_read_by(projection.enriched_by, loaded)
                folded = await standing.fold(projection, standing.sharing(projection))
            else:
                folded = await (await self._standing(loaded)).fold(projection, self._about)
            if with_statements:
                read = await self._as_read_by("profile", loaded)
                later = [entry for at, entry in read.counting.items() if at > loaded.position]
                folded = await folded.then(projection, [*later, *read.unlogged])
            try:
                states = folded.whole()
            except Poisoned as error:
                raise SpaceParked(f"{error} It failed with {describe(error)}.") from error
            scratch = scratch or self._scratch(projection)
            await scratch.become(states, timeout)
            loaded.refolded[projection.name] = scratch, with_statements
            return scratch.store

    def _scratch(self, projection: Projection) -> Scratch:
        return Scratch(self.parts, projection, self.space)

    async def _load(self) -> Loaded:
        log, history, point = self.parts.log, self.parts.history, self.point
        async with self._lock:
            await log.open()
            head = await log.head(log.partition_of(self.space))
            erasures = len(await all_erasures(history, self.space))
            if self._loaded and self._loaded.erasures == erasures:
                return self._loaded
            without = frozenset[str]()
            if isinstance(point, datetime):
                upto = head if self._upto is None else self._upto
                point, without = await point_at(
                    history, self.space, point, self.parts.clock(), upto
                )
            elif point > head:
                raise NotFound(f"There is no position {point}: the log ends at {head}.")
            last = await history.latest(self.space, point, 1)
            recorded_at = last[0].event.recorded_at if last else self.parts.clock()
            since = Since(self.parts, self.space, point)
            loaded = Loaded(since, recorded_at, erasures, without)
            if expired := await self._expired(loaded):
                loaded = Loaded(since, recorded_at, erasures, without, expired)
            self._loaded = loaded
            return loaded

    async def _expired(self, loaded: Loaded) -> frozenset[str]:
        history, projector = self.parts.history, self.parts.workers.projectors.get(LONG_TERM.name)
        with suppress(TooMany):
            if not await history.named(self.space, [EXPIRING], most=1):
                return frozenset()
        if projector is None:
            return frozenset()
        store = loaded.stores[LONG_TERM.name] = await self._store(projector, loaded, None)
        scope, now = Scope(GENERATION, self.space), self._now or loaded.recorded_at
        if not (due := await cast(RecordStore, store).due(scope, now, _ALL)):
            return frozenset()
        ids = [each.id for each in due]
        return frozenset(await expiry.overdue(history, self.space, loaded.position, ids, now))

    async def _standing(self, loaded: Loaded) -> Standing:
        if loaded.journal is None:
            loaded.journal = await read_journal(
                self.parts.history, self.space, upto=loaded.position
            )
        return loaded.journal.at(loaded.position, without=loaded.without)

    async def _as_read_by(self, enricher: str, loaded: Loaded) -> Standing:
        if enricher not in loaded.read_by:
            position = loaded.position
            reached = await follow_rules(self.parts, enricher, self.space, position)
            journal = await read_journal(self.parts.history, self.space)
            standing = journal.at(position, readings=True, without=loaded.without)
            found = await with_unlogged(self.parts, enricher, standing, position, reached)
            loaded.read_by.setdefault(enricher, found)
        return loaded.read_by[enricher]


class Present(Past):
    """The live stores, read as the past is: no conversation is renewed, and no provider asked."""

    def __init__(self, parts: Parts, space: str, now: datetime) -> None:
        super().__init__(parts, space, now)
        self._live = Live(parts, space)

    async def target(self) -> int:
        await self.parts.log.open()
        return await self.parts.log.head_of(self.space)

    async def standing(self, *, facts: bool = True) -> Standing:
        return await self._live.standing()

    async def writers(self, ids: Collection[str]) -> dict[str, Entry]:
        return await self._live.writers(ids)

    async def add_statements(self) -> None:
        await follow_rules(self.parts, "profile", self.space, await self.target())

    async def open(self, name: str, target: int, timeout: float | None = None) -> Opened[Store]:
        if enricher := self.parts.workers.projector(name).projection.enriched_by:
            await follow_rules(self.parts, enricher, self.space, target)
        target = await self.target()  # What an enricher made comes after its sources.
        return await self._live.open(name, target, timeout)


P = TypeVar("P", bound=Past)


def views_behind(
    parts: Parts, query: MemoryQuery, positions: Mapping[str, int], cls: type[P]
) -> dict[str, P]:
    """Each space of a recorded read, as the read saw it."""
    moment = query.recorded_at
    if "as_of" in query.details:
        moment = datetime.fromisoformat(query.details["as_of"])
    spaces = dict.fromkeys([query.space, *query.positions])
    return {
        space: cls.behind(parts, query, space, positions.get(space), moment) for space in spaces
    }


View = Live | Past
