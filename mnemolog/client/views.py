"""Where a read finds a space's states: in the live stores, or in a refold of its past."""

import asyncio
import contextlib
from collections.abc import Hashable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Generic, NamedTuple, TypeVar

from mnemolog.client.engine import Engine
from mnemolog.client.enrichment import with_stand_ins
from mnemolog.errors import MnemologError, NotFound, SpaceParked
from mnemolog.events.base import Entry
from mnemolog.events.derived import is_by_rules
from mnemolog.events.survival import recorded_by
from mnemolog.producers.drafts import check_count, moment
from mnemolog.projections.base import Address, Commit, Scope, Store, Swap
from mnemolog.workers.folding import Poisoned, describe, refold

S_co = TypeVar("S_co", bound=Store, covariant=True)

# How long a view of the past waits for the facts that the rules find in its last writes.
_PATIENCE = 5.0

# A position, or a recorded time.
Point = int | datetime | str


def check_point(name: str, point: object) -> int | datetime:
    if isinstance(point, int):
        return check_count(name, point, least=0, most=2**63 - 1)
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
    engine: Engine
    space: str
    stale: bool = False
    # A position handed over by another client.
    floor: int = 0

    def now(self) -> datetime:
        return self.engine.clock()

    async def target(self) -> int:
        """The position that a read which starts now must see."""
        log, reads = self.engine.log, self.engine.config.reads
        await log.open()
        if self._sees_latest:
            return max(self.floor, await log.head_of(self.space))
        self.engine.runtime.notify()
        if self.stale or reads == "stale":
            return self.floor
        return max(self.floor, self.engine.written.get(log.partition_of(self.space), 0))

    async def open(self, name: str, target: int, timeout: float | None = None) -> Opened[Store]:
        projector = self.engine.projector(name)
        cursor = await self.engine.waiter.reach(projector, self.space, target, timeout)
        scope, checkpoint = Scope(cursor.generation, self.space), cursor.checkpoint
        applied = target if self._sees_latest else checkpoint.position
        version = (name, scope, checkpoint.epoch, applied)
        return Opened(projector.store, scope, checkpoint.position, version)

    async def history(self) -> list[Entry]:
        await self.engine.log.open()
        return await self.engine.history.events(self.space)

    @property
    def _sees_latest(self) -> bool:
        return not self.stale and self.engine.config.reads == "latest"


@dataclass
class _Snapshot:
    position: int
    erasures: int
    recorded_at: datetime
    history: list[Entry]
    # What the rules found in that history, though it was appended later. Loaded when needed.
    readings: list[Entry] | None = None
    stores: dict[str, Store] = field(default_factory=dict)


class Past:
    """A space as it was. Each tier is refolded into memory when it is first read.

    TTLs are judged at `now` if it is given, and otherwise at the moment asked for.
    """

    def __init__(
        self, engine: Engine, space: str, point: int | datetime, now: datetime | None = None
    ) -> None:
        self.engine = engine
        self.space = space
        self.point = point
        self._now = now or (point if isinstance(point, datetime) else None)
        self._snapshot: _Snapshot | None = None
        self._lock = asyncio.Lock()

    def now(self) -> datetime:
        return self._now or (self._snapshot.recorded_at if self._snapshot else self.engine.clock())

    async def target(self) -> int:
        """Load the history, and load it again if something has been erased since."""
        log, history = self.engine.log, self.engine.history
        async with self._lock:
            await log.open()
            head = await log.head(log.partition_of(self.space))
            await history.events(self.space, after=head, upto=head)  # Lets the index catch up.
            # This looks again after loading, as an erasure may land in between.
            while True:
                erasures = await history.erasures(self.space)
                if self._snapshot and self._snapshot.erasures == len(erasures):
                    return self._snapshot.position
                if isinstance(self.point, datetime):
                    events = recorded_by(await history.events(self.space, upto=head), self.point)
                    position = events[-1].position if events else 0
                elif self.point > head:
                    raise NotFound(f"There is no position {self.point}: the log ends at {head}.")
                else:
                    position = self.point
                    events = await history.events(self.space, upto=position)
                recorded_at = events[-1].event.recorded_at if events else self.engine.clock()
                events += [entry for entry in erasures if entry.position > position]
                self._snapshot = _Snapshot(position, len(erasures), recorded_at, events)

    async def history(self) -> list[Entry]:
        """The events up to the point, and the later erase events, as the survival rule needs."""
        await self.target()
        async with self._lock:
            assert self._snapshot is not None
            return await self._with_readings(self._snapshot)

    async def open(self, name: str, target: int, timeout: float | None = None) -> Opened[Store]:
        projection = self.engine.projector(name).projection
        async with self._lock:
            snapshot = self._snapshot
            assert snapshot is not None, "target() comes first"
            if name not in snapshot.stores:
                history = snapshot.history
                if name == "semantic":
                    history = await self._with_readings(snapshot)
                    history = await with_stand_ins(self.engine.enrichers, history)
                try:
                    states = await refold(projection, history)
                except Poisoned as error:
                    raise SpaceParked(f"{error} It failed with {describe(error)}.") from error
                store = self.engine.parts.scratch(name)
                changes = {Address(self.space, key): state for key, state in states.items()}
                await store.commit(Commit(1, 0, Swap("checkpoint", None, "past"), changes))
                snapshot.stores[name] = store
        readings = len(snapshot.readings or ()) if name == "semantic" else 0
        version = (name, self.space, "past", snapshot.position, snapshot.erasures, readings)
        return Opened(snapshot.stores[name], Scope(1, self.space), snapshot.position, version)

    async def _with_readings(self, snapshot: _Snapshot) -> list[Entry]:
        """A live read waits for the rules, so the past counts their facts from the source on."""
        engine, position = self.engine, snapshot.position
        if snapshot.readings is None:
            if (rules := engine.enrichers.get("facts")) and not rules.is_slow:
                with contextlib.suppress(TimeoutError, MnemologError):
                    async with asyncio.timeout(_PATIENCE):
                        partition = engine.log.partition_of(self.space)
                        await engine.enriching.follow(rules, partition, position)
            later = await engine.history.events(self.space, after=position)
            snapshot.readings = [entry for entry in later if is_by_rules(entry.event)]
        return snapshot.history + snapshot.readings


View = Live | Past
