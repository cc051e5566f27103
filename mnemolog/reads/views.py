"""Where a read finds a space's states: in the live stores, or in a refold of its past."""

import asyncio
import contextlib
from collections.abc import Collection, Hashable
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Generic, NamedTuple, TypeVar

from mnemolog.errors import MnemologError, NotFound, ProjectionBehind, SpaceParked
from mnemolog.events.base import Entry
from mnemolog.events.derived import FactsExtracted, is_by_rules
from mnemolog.events.queries import MemoryQuery
from mnemolog.events.survival import current_versions, passed_over, recorded_by
from mnemolog.events.values import LAST_POSITION
from mnemolog.history.folding import Poisoned, describe, fold_onto
from mnemolog.history.journal import Journal, Standing, read_journal
from mnemolog.history.strands import is_item
from mnemolog.producers.drafts import check_count, moment
from mnemolog.projections.base import Address, Commit, Scope, Store, Swap
from mnemolog.runtime.parts import Parts

S_co = TypeVar("S_co", bound=Store, covariant=True)

# How long a view of the past waits for the facts that the rules find in its last writes.
_PATIENCE = 5.0

# A position, or a recorded time.
Point = int | datetime | str


def check_point(name: str, point: object) -> int | datetime:
    if isinstance(point, int):
        return check_count(name, point, least=0, most=LAST_POSITION)
    return moment(f"{name}, if it is not a position (an int),", point)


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
        if self._sees_latest:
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
        scope, checkpoint = Scope(cursor.generation, self.space), cursor.checkpoint
        applied = target if self._sees_latest else checkpoint.position
        version = (name, scope, checkpoint.epoch, applied)
        return Opened(projector.store, scope, checkpoint.position, version)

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

    @property
    def _sees_latest(self) -> bool:
        return not self.stale and self.parts.config.reads == "latest"


@dataclass
class _Loaded:
    position: int
    recorded_at: datetime
    journal: Journal
    # The events before the position that are dated after the time asked for.
    without: frozenset[str]
    # With what the rules found by then, though it was appended later. Loaded when needed.
    with_facts: Standing | None = None
    stores: dict[str, Store] = field(default_factory=dict)

    def standing(self) -> Standing:
        return self.journal.at(self.position, without=self.without)


class Past:
    """A space as it was. Each tier is refolded into memory when it is first read.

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
        self._loaded: _Loaded | None = None
        self._lock = asyncio.Lock()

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
    ) -> "Past":
        """The view that a recorded read had of a space, in which it had got to a position."""
        if position is None or space in query.details.get("out_of_order", ()):
            return cls(parts, space, now, about=about, upto=position)
        return cls(parts, space, position, now, about=about)

    def now(self) -> datetime:
        return self._now or (self._loaded.recorded_at if self._loaded else self.parts.clock())

    async def target(self) -> int:
        """Load the history, and load it again if something has been erased since."""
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
        standing = await self._with_facts(loaded)
        # The journal's own are shared, and these may reach the caller.
        own = await self.parts.history.events(self.space, upto=loaded.position)
        return own + standing.journal.later(loaded.position, readings=True)

    @property
    def dated_later(self) -> frozenset[str]:
        """The ids of the events in its `history` that are after its time."""
        return self._loaded.without if self._loaded else frozenset()

    async def standing(self, *, facts: bool = True) -> Standing:
        """Without `facts` it may lack what the rules found, and does not wait for them."""
        loaded = await self._load()
        return await self._with_facts(loaded) if facts else loaded.standing()

    async def open(self, name: str, target: int, timeout: float | None = None) -> Opened[Store]:
        projector, loaded = self.parts.workers.projector(name), self._loaded
        assert loaded is not None, "target() comes first"
        if projector.model is not None:
            # Raises if the embedder has changed: the cache would then have none of the vectors.
            await projector.ledger.cursor(self.parts.log.partition_of(self.space))
        # Facts found later make the same point another state of the graph.
        facts = await self._with_facts(loaded) if projector.projection.enriched_by else None
        async with self._lock:
            if name not in loaded.stores:
                standing = facts or loaded.standing()
                about = facts.sharing(projector.projection) if facts else self._about
                folded = await standing.fold(projector.projection, about)
                try:
                    states = folded.whole()
                except Poisoned as error:
                    raise SpaceParked(f"{error} It failed with {describe(error)}.") from error
                store = self.parts.workers.scratch(projector.projection)
                changes = {Address(self.space, key): state for key, state in states.items()}
                try:
                    async with asyncio.timeout(timeout if projector.model else None):
                        await store.commit(Commit(1, 0, Swap("checkpoint", None, "past"), changes))
                except TimeoutError:
                    raise ProjectionBehind(f"The {name} of the past took too long.") from None
                loaded.stores[name] = store
        state = (loaded.position, len(loaded.journal.erasures), facts and len(facts.counting))
        version = (name, self.space, "past", state, self._about, loaded.without)
        return Opened(loaded.stores[name], Scope(1, self.space), loaded.position, version)

    async def add_statements(self) -> None:
        """Bring the long-term tier's profile up to the point, as a live read would wait for it."""
        loaded = await self._load()
        store, scope, *_ = await self.open("long_term", loaded.position)
        async with self._lock:
            if (await store.registers(["statements"]))[0]:
                return
            standing = await self._as_read_by("profile", loaded)
            later = [entry for at, entry in standing.counting.items() if at > loaded.position]
            projection, entries = (
                self.parts.workers.projector("long_term").projection,
                [*later, *standing.unlogged],
            )
            made = await fold_onto(projection, store, scope, {}, entries)
            changes = {Address(self.space, key): state for key, state in made.items()}
            await store.commit(Commit(1, 0, Swap("statements", None, "past"), changes))

    async def _load(self) -> _Loaded:
        log, history, point = self.parts.log, self.parts.history, self.point
        async with self._lock:
            await log.open()
            head = await log.head(log.partition_of(self.space))
            await history.events(self.space, after=head, upto=head)  # Lets the index catch up.
            erasures = await history.erasures(self.space)
            if self._loaded and len(self._loaded.journal.erasures) == len(erasures):
                return self._loaded
            without = frozenset[str]()
            if isinstance(point, datetime):
                upto = head if self._upto is None else self._upto
                journal = await read_journal(history, self.space, upto=upto)
                known = journal.entries[: journal.count_upto(upto)]
                kept = recorded_by(known, point, self.parts.clock())
                point, without = kept[-1].position if kept else 0, passed_over(known, kept)
                end = journal.count_upto(point)
            elif point > head:
                raise NotFound(f"There is no position {point}: the log ends at {head}.")
            else:
                journal = await read_journal(history, self.space, upto=point)
                end = journal.count_upto(point)
            recorded_at = journal.entries[end - 1].event.recorded_at if end else self.parts.clock()
            self._loaded = _Loaded(point, recorded_at, journal, without)
            return self._loaded

    async def _with_facts(self, loaded: _Loaded) -> Standing:
        """Live reads wait for the rules, so a past view counts facts from their source on."""
        async with self._lock:
            if loaded.with_facts is None:
                loaded.with_facts = await self._as_read_by("facts", loaded)
            return loaded.with_facts

    async def _as_read_by(self, enricher: str, loaded: _Loaded) -> Standing:
        position = loaded.position
        reached = await _follow_rules(self.parts, enricher, self.space, position)
        journal = await read_journal(self.parts.history, self.space)
        standing = journal.at(position, readings=True, without=loaded.without)
        rules = self.parts.workers.awaited(enricher)
        if reached is None or rules is None:
            return standing
        unread = _maybe_unread(standing, position, reached)
        found = await asyncio.to_thread(rules.unlogged, unread)
        return replace(standing, unlogged=found)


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

    async def add_statements(self) -> None:
        await _follow_rules(self.parts, "profile", self.space, await self.target())

    async def open(self, name: str, target: int, timeout: float | None = None) -> Opened[Store]:
        if enricher := self.parts.workers.projector(name).projection.enriched_by:
            await _follow_rules(self.parts, enricher, self.space, target)
        target = await self.target()  # What an enricher made comes after its sources.
        return await self._live.open(name, target, timeout)


async def _follow_rules(parts: Parts, enricher: str, space: str, position: int) -> int | None:
    """Wait briefly for the rules to reach a position. Return theirs, if they are in use."""
    rules, partition = parts.workers.awaited(enricher), parts.log.partition_of(space)
    if rules is None:
        return None
    with contextlib.suppress(TimeoutError, MnemologError):
        async with asyncio.timeout(_PATIENCE):
            await parts.workers.waiter.follow(rules, partition, position)
    with contextlib.suppress(MnemologError):
        return await rules.position(partition)
    return 0


def _maybe_unread(standing: Standing, position: int, reached: int) -> list[Entry]:
    """The versions that the rules may have passed over, with the readings known by then.

    They read what is current when they get to it, so they missed none that has stayed current.
    """
    journal = standing.journal
    changed = journal.at().apart_from(standing) | journal.at(reached).apart_from(standing)
    positions = journal.strands.naming(filter(is_item, changed))
    current = {event.id for event in current_versions(standing.events(positions)).values()}
    return [
        entry
        for entry in journal.among(positions)
        if entry.event.id in current
        or is_by_rules(entry.event)
        or (isinstance(entry.event, FactsExtracted) and entry.position <= position)
    ]


View = Live | Past
