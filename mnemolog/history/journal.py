"""A space's history in memory, shared by the reads and workers of a process that need it at once.

Whether an event counts depends on all that follows it, so whatever looks back needs the whole
history. A large one is therefore read once, and after that only its new events are.
"""

import asyncio
from bisect import bisect_right
from collections.abc import Collection, Iterable, Sequence
from contextvars import Context
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

from mnemolog.caches import Cache
from mnemolog.events.base import Derived, Entry, Logged, Write
from mnemolog.events.derived import (
    is_by_rules,
)
from mnemolog.events.log import History
from mnemolog.events.names import items_of, names_of
from mnemolog.events.saves import (
    MemoryDeleted,
    RecordSaved,
)
from mnemolog.events.survival import current_versions, leaving_out, surviving
from mnemolog.history.folding import Snapshot, Snapshots
from mnemolog.history.strands import Strands
from mnemolog.projections.base import Projection, Shared

# A smaller space is read again in less time than anyone would notice.
WORTH_KEEPING = 2000
_SPACES_KEPT, _POINTS_KEPT = 4, 4
_IDLE_SECONDS = 120

# The events that count, by position and in order.
Counting = dict[int, Entry]


@dataclass
class _Findings:
    """Cached results computed from a history. Only an erasure invalidates them."""

    strands: Strands = field(default_factory=Strands)
    snapshots: dict[str, Snapshots] = field(default_factory=dict)
    points: Cache[tuple[int, int, frozenset[str]], Counting] = field(
        default_factory=lambda: Cache(_POINTS_KEPT)
    )


@dataclass(frozen=True)
class Journal:
    """One space's events at one moment. They are shared, so no caller may be handed one."""

    entries: list[Entry]
    # Also those past the last entry: they place the removed events that a rollback may aim at.
    erasures: list[Entry]
    _findings: _Findings = field(default_factory=_Findings)

    @property
    def last(self) -> int:
        return self.entries[-1].position if self.entries else 0

    @property
    def strands(self) -> Strands:
        self._findings.strands.extend_to(self.entries)
        return self._findings.strands

    def snapshots(self, projection: Projection) -> Snapshots:
        known, space = self._findings.snapshots, self.entries[0].event.space if self.entries else ""
        return known.get(projection.name) or known.setdefault(
            projection.name, Snapshots(projection, space)
        )

    def count_upto(self, position: int) -> int:
        return bisect_right(self.entries, position, key=lambda entry: entry.position)

    def among(self, positions: Iterable[int]) -> list[Entry]:
        """The entries at those of these positions that have one, in order."""
        ends = ((self.count_upto(position), position) for position in sorted(positions))
        return [self.entries[n - 1] for n, at in ends if n and self.entries[n - 1].position == at]

    def last_write_before(self, position: int) -> int:
        """The position of the last event before one that is not derived, or 0."""
        earlier = (self.entries[n] for n in reversed(range(self.count_upto(position - 1))))
        return next((at for at, event in earlier if not isinstance(event, Derived)), 0)

    def later(self, position: int, *, readings: bool) -> list[Entry]:
        """What the survival rule needs from past a position.

        `readings` adds what the rules found by then, though it was appended later.
        """
        rest = self.entries[self.count_upto(position) :] if readings else []
        erasures = [entry for entry in self.erasures if entry.position > position]
        return erasures + [entry for entry in rest if is_by_rules(entry.event)]

    def at(
        self,
        position: int | None = None,
        *,
        readings: bool = False,
        without: frozenset[str] = frozenset(),
    ) -> "Standing":
        """`without` names events that are not to count, as they are dated later."""
        position = self.last if position is None else position
        end, points = self.count_upto(position), self._findings.points
        key = (end, len(self.entries) if readings else end, without)
        counting = points.get(key)
        if counting is None:
            later = self.later(position, readings=readings)
            counting = _counting(leaving_out(self.entries[:end] + later, without))
            points.put(key, counting)
        return Standing(self, counting)

    def after(self, controls: Sequence[Entry]) -> "Standing":
        """How the space would stand after these rollbacks, reverts or erasures."""
        return Standing(self, _counting([*self.entries, *controls]))


@dataclass(frozen=True)
class Standing:
    """A space at one point. `unlogged` is what the rules would find, but the log lacks."""

    journal: Journal
    counting: Counting
    unlogged: Sequence[Entry] = ()

    def sharing(self, projection: Projection) -> set[str]:
        """The items that all of a projection's shared states are folded from."""
        logged = self.journal.strands.sharing(projection.shared) if projection.shared else set()
        return logged.union(*(items_of(event) for _, event in self.unlogged))

    def events(self, positions: Iterable[int]) -> list[Entry]:
        """Those among them that count, in order."""
        return [self.counting[at] for at in sorted(self.counting.keys() & positions)]

    def apart_from(self, other: "Standing") -> set[str]:
        """The names on the events that count in only one of the two."""
        mine, theirs = self.counting, other.counting
        events = [mine.get(at) or theirs[at] for at in mine.keys() ^ theirs.keys()]
        return {name for _, event in events for name in names_of(event)}

    def writers(self, ids: Collection[str]) -> dict[str, Entry]:
        """For each id, the write that gave it the content that it has."""
        own = self.events(self.journal.strands.naming(ids))
        current = {event.id for event in current_versions(own).values()}
        return {
            event.item: Logged(position, event)
            for position, event in own
            if isinstance(event, Write)
            and event.item in ids
            and (event.id in current or not isinstance(event, RecordSaved | MemoryDeleted))
        }

    async def fold(self, projection: Projection, names: Iterable[str] | None = None) -> Snapshot:
        """A projection's states: all of them, or at least those of some items and conversations."""
        needed = None if names is None else self.journal.strands.needed(projection, names)
        return await self._fold(projection, needed)

    async def fold_beside(
        self, other: "Standing", projection: Projection, names: set[str]
    ) -> tuple[Snapshot, Snapshot]:
        """`fold` for both, over the same strands, though the history may grow meanwhile."""
        if projection.enriched_by and (self.unlogged or other.unlogged):
            names = names | self.sharing(projection) | other.sharing(projection)
        longer = max(self.journal, other.journal, key=lambda journal: journal.last)
        needed = longer.strands.needed(projection, names)
        if projection.shared and needed:
            await self._spare_a_fold(other, projection, projection.shared, needed)
        return await self._fold(projection, needed), await other._fold(projection, needed)

    async def _fold(self, projection: Projection, positions: set[int] | None) -> Snapshot:
        snapshots = self.journal.snapshots(projection)
        if positions is None:
            snapshot, rest = await snapshots.of(list(self.counting.values())), []
        elif projection.shared:
            # The shared part comes first and by itself, so that every fold finds its snapshots.
            part = self._shared_part(projection.shared, positions)
            rest = self.events(positions - part)
            snapshot = await snapshots.of(self.events(part))
        else:
            snapshot, rest = await snapshots.of(self.events(positions)), []
        if projection.enriched_by:
            rest += self.unlogged
        return await snapshot.then(projection, rest) if rest else snapshot

    def _shared_part(self, shared: Shared, positions: set[int]) -> set[int]:
        strands = self.journal.strands
        return positions & strands.naming(strands.sharing(shared))

    async def _spare_a_fold(
        self, later: "Standing", projection: Projection, shared: Shared, positions: set[int]
    ) -> None:
        """If `later` only lacks whole notes and messages, deleting those gives its states."""
        part = self._shared_part(shared, positions)
        mine, theirs = self.counting.keys() & part, later.counting.keys() & part
        lost = self.events(mine - theirs)
        said = [event for _, event in lost if type(event) not in shared.ignored]
        items = {item for event in said for item in items_of(event)}
        if (
            theirs < mine
            and len(lost) < len(theirs)
            and all(type(event) in shared.undone_by_a_delete for event in said)
            and not later.events(self.journal.strands.naming(items))
        ):
            position, last = lost[-1]
            stamp: dict[str, Any] = {"space": last.space, "recorded_at": last.recorded_at}
            deletes = [Logged(position, MemoryDeleted(item=item, **stamp)) for item in items]
            before = await self.journal.snapshots(projection).of(self.events(mine))
            after = await before.then(projection, deletes)
            later.journal.snapshots(projection).keep(tuple(sorted(theirs)), after)


@dataclass
class _Kept:
    journal: Journal = field(default_factory=lambda: Journal([], []))
    loading: asyncio.Lock = field(default_factory=asyncio.Lock)
    timer: asyncio.TimerHandle | None = None


class _Journals:
    """Of one history: those that are being read, and the few that stay in memory."""

    def __init__(self) -> None:
        self.in_use = WeakValueDictionary[str, _Kept]()
        self.kept = Cache[str, _Kept](_SPACES_KEPT, space_of=str)


_JOURNALS: WeakKeyDictionary[History, _Journals] = WeakKeyDictionary()


async def read_journal(
    history: History, space: str, *, upto: int | None = None, keep: bool = False
) -> Journal:
    """A space's events, at least as far as `upto` or the log's head, and none that is erased.

    With `keep` even a small one stays in memory for a while.
    """
    journals = _JOURNALS.get(history) or _JOURNALS.setdefault(history, _Journals())
    own = journals.in_use.get(space) or journals.in_use.setdefault(space, _Kept())
    async with own.loading:
        own.journal = await _read_on(history, space, own.journal, upto)
    if keep or own.timer or len(own.journal.entries) >= WORTH_KEEPING:
        if own.timer:
            own.timer.cancel()
        # The caller's context may refer to the memory, which would then outlive its closing.
        later = partial(asyncio.get_running_loop().call_later, context=Context())
        own.timer = later(_IDLE_SECONDS, journals.kept.pop, space)
        journals.kept.put(space, own)
    return own.journal


async def _read_on(history: History, space: str, known: Journal, upto: int | None) -> Journal:
    if not known.entries:
        known = Journal([], await history.erasures(space))
    while True:
        new = await history.events(space, after=known.last, upto=upto)
        # Asked after the read, as an erasure may land during it.
        erasures = await history.erasures(space)
        if len(erasures) == len(known.erasures):
            return Journal(known.entries + new, erasures, known._findings) if new else known
        known = Journal([], erasures)


def _counting(history: Sequence[Entry]) -> Counting:
    return {entry.position: entry for entry in surviving(history)}
