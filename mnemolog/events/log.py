"""The ports of the log: the MemorySave stream, its index by space, and the MemoryQuery stream."""

from collections.abc import AsyncIterator, Collection, Iterable, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from typing import NamedTuple, Protocol

from mnemolog.drivers.rounds import all_together
from mnemolog.events.base import Entry, Logged, MemorySave
from mnemolog.events.names import index_names
from mnemolog.events.queries import MemoryQuery

# A lookup by name reads all of a space's events that are not indexed yet, up to so many.
UNINDEXED = 2000


class Batch(NamedTuple):
    """Everything in a partition after the position `start`, up to and including `end`.

    Positions have gaps, so `end` can be past the last entry, and there may be no entry.
    """

    partition: int
    start: int
    end: int
    entries: Sequence[Entry]

    def since(self, position: int) -> "Batch":
        entries = [entry for entry in self.entries if entry.position > position]
        return Batch(self.partition, position, self.end, entries)


class Log(Protocol):
    """The MemorySave stream. All of a space's events are in one partition, in order."""

    @property
    def identity(self) -> str:
        """Differs for a log that was made anew, whose positions mean something else."""

    @property
    def partitions(self) -> int: ...

    async def open(self) -> None:
        """Connect, and learn the identity and partitions. It may be called again at no cost."""

    def partition_of(self, space: str) -> int: ...

    async def append(self, events: Sequence[MemorySave]) -> list[int]:
        """Return the events' positions once they are durable.

        One event that cannot be encoded refuses the batch before anything is written.
        """

    async def read(
        self, partition: int, after: int, limit: int, *, unreadable: bool = False
    ) -> Batch:
        """Return what is there now, without waiting for more.

        Readers may be handed the same events, so none may change them. With `unreadable`, a log
        that others can write to gives an `Unreadable` where it would raise FormatTooNew.
        """

    async def head(self, partition: int) -> int:
        """The position that a reader of the whole partition reaches, or 0."""

    async def head_of(self, space: str) -> int:
        """A position at or past every acknowledged event of the space, and not past the head."""

    def restoring(self) -> AbstractContextManager[None]:
        """Marks the log as unusable until a restore ends well, where it can be marked."""

    async def close(self) -> None: ...


class TooMany(Exception):
    """More events would have to be read than were asked for. The whole history serves instead."""


class History(Protocol):
    """The log by space, at a cost that follows the space. It never returns an erased event."""

    async def events(
        self,
        space: str,
        *,
        after: int = 0,
        upto: int | None = None,
        limit: int | None = None,
        unreadable: bool = False,
    ) -> list[Entry]:
        """A space's events, oldest first, once the index has reached `upto` or the log's head.

        Raises ProjectionBehind if the index does not get there in time. `unreadable` is as in
        `Log.read`.
        """

    async def latest(self, space: str, upto: int, limit: int) -> list[Entry]:
        """The last of a space's events up to a position, oldest first. Some may be `Unreadable`."""

    async def count(self, space: str, *, after: int = 0, upto: int, most: int) -> int:
        """How many of a space's events are in a range. It stops counting at `most`."""

    async def named(self, space: str, names: Collection[str], *, most: int) -> list[Entry]:
        """The events that have one of these `index_names`, oldest first.

        Raises TooMany past `most`, or if too much of the space has yet to be indexed.
        """

    async def recorded_after(self, space: str, moment: datetime, *, most: int) -> list[int]:
        """The positions of the events that were recorded after a time. It raises as `named`."""

    async def forks(self, space: str) -> list[Entry]:
        """Each event that began a fork of this space, in whichever space it is."""

    async def index_more(self) -> bool:
        """Index by name some of the events that are not yet. False if there was none."""

    async def last_position(self, space: str) -> int:
        """The position of the last of `events`, or 0. It waits and raises as that does."""

    async def erasures(self, space: str) -> list[Entry]:
        """The space's erase events, as far as the index has got."""

    async def spaces(self) -> list[str]:
        """The name of every space that has an event, sorted."""

    async def without_erased(self, batch: Batch) -> Batch:
        """Drop what has been erased from a batch, which the log may not have forgotten yet."""

    async def unscrubbed(self) -> list[Entry]:
        """The erase events that a client must still finish. None, where workers do that."""

    async def scrub(self, finished: Collection[int] = ()) -> None:
        """Remove erased bytes, as far as it can be hurried. `finished` leave `unscrubbed`."""


def having(names: Collection[str], entries: Iterable[Entry]) -> list[Entry]:
    """What `History.named` gives of some candidates."""
    return [entry for entry in entries if not index_names(entry.event).isdisjoint(names)]


async def all_erasures(history: History, space: str) -> list[Entry]:
    """A space's erase events, once the index has reached the log's head."""
    await history.last_position(space)
    return await history.erasures(space)


async def foldable(history: History, space: str, upto: int) -> list[Entry]:
    """A space's history up to a position, as the survival rule needs it.

    Later erase events come too: they place the removed events that a rollback may aim at.
    """
    events = await history.events(space, upto=upto)
    return events + [entry for entry in await history.erasures(space) if entry.position > upto]


class QueryLog(Protocol):
    """The MemoryQuery stream. It may lose its last moments in a crash."""

    async def append(self, queries: Sequence[MemoryQuery]) -> None:
        """Add records. One with a known id replaces the old record, whose bytes are removed."""

    async def head(self) -> int:
        """A position at or past the last record's, or 0."""

    async def get(self, query_id: str) -> MemoryQuery | None: ...

    def scan(
        self, spaces: Collection[str] | None = None, *, after: int = 0
    ) -> AsyncIterator[Logged[MemoryQuery]]:
        """The records that concern any of `spaces`, or all, in the order of their arrival."""

    async def latest(self, space: str, upto: int, limit: int) -> list[Logged[MemoryQuery]]:
        """The last of the records that concern a space, up to a position, oldest first."""

    async def expire(self, before: datetime) -> None:
        """Forget the records made before a time."""

    async def scrub(self) -> None:
        """Remove the bytes of replaced records, as far as it can be hurried."""

    async def close(self) -> None: ...


class Malformed(NamedTuple):
    """A record that is no event, and that every reader skips. The reason quotes no content."""

    partition: int
    position: int
    reason: str


async def heads_of(log: Log) -> list[int]:
    """The last position in each partition."""
    await log.open()
    return await all_together(map(log.head, range(log.partitions)))
