"""The log in SQLite. The table's index by space and a `SqliteIndex` are the history index."""

import json
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path

from mnemolog.caches import Cache
from mnemolog.drivers.sqlite import Database, Replaced, Row, Worth
from mnemolog.errors import CorruptData
from mnemolog.events.base import Derived, Entry, Logged, MemorySave
from mnemolog.events.codec import decode, encode
from mnemolog.events.log import UNINDEXED, Batch, TooMany, having
from mnemolog.events.names import FORKS, key_of
from mnemolog.events.saves import Erased, ForkBegun
from mnemolog.events.sqlite_index import SqliteIndex
from mnemolog.events.values import LAST_POSITION
from mnemolog.process.turns import give_way

# Decoding a page holds up the event loop.
_PAGE = 200
# How much of what was read last stays decoded, in characters as stored.
_RECENT_SIZE = 4_000_000

# An erase event is appended before the rows that it removes are deleted, and is never deleted
# itself, so SQLite never gives out a position twice.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS events (
    position INTEGER PRIMARY KEY, space TEXT NOT NULL, type TEXT NOT NULL, event TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS events_by_space ON events (space, position);
CREATE INDEX IF NOT EXISTS erasures ON events (space, position) WHERE type = 'events.erased';
CREATE TABLE IF NOT EXISTS erased (space TEXT, id TEXT, PRIMARY KEY (space, id)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS origins (
    space TEXT, id TEXT, position INTEGER, PRIMARY KEY (space, id, position)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value);
INSERT OR IGNORE INTO facts VALUES ('identity', lower(hex(randomblob(16))))
"""
_RANGE = "SELECT position FROM events WHERE space = ? AND position > ? AND position <= ?"


class SqliteLog:
    """The Log and History ports over one file, with one partition. No path means memory."""

    partitions = 1

    def __init__(self, path: Path | None) -> None:
        self.db = Database(path, _SCHEMA, worth=Worth.TRUTH)
        self.index = SqliteIndex(path and path.with_name("history.db"))
        self._unfinished = Path(f"{path}.restoring")
        # An erase event never changes and can be long, and reads ask for them often.
        self._erasures = Cache[int, Entry](64)
        # Each worker reads every event, and decoding it is dearer than most folds.
        self._recent = Cache[int, Entry](_RECENT_SIZE)
        self.identity = ""

    @contextmanager
    def restoring(self) -> Iterator[None]:
        """Unless this block ends well, the log is refused: it may lack a revert or an erasure."""
        self._unfinished.touch()
        yield
        self._unfinished.unlink()

    def check(self) -> None:
        """Refuse a log that plainly cannot be opened. It never waits."""
        if self._unfinished.exists():
            raise CorruptData(
                f"A restore into {self._unfinished.parent} has not finished. If it was cut "
                "short, delete that folder and run `mnemolog restore` again."
            )
        self.db.check_header()

    async def open(self) -> None:
        if not self.identity:
            self.check()
            self.identity = self.db.read("SELECT value FROM facts WHERE name = 'identity'")[0][0]

    def partition_of(self, space: str) -> int:
        return 0

    async def append(self, events: Sequence[MemorySave]) -> list[int]:
        def insert(db: sqlite3.Connection) -> list[int]:
            positions = [_insert(db, *pair) for pair in zip(events, encoded, strict=True)]
            for position, event in zip(positions, events, strict=True):
                if isinstance(event, Erased):
                    db.execute("INSERT INTO facts VALUES ('unscrubbed/' || ?1, ?1)", [position])
            return positions

        encoded = [encode(event).decode() for event in events]
        return await self.db.write(insert)

    async def load(self, entries: Sequence[Entry]) -> None:
        """Fill a new log with events at the positions that they have in another."""
        await self.db.write(
            lambda db: [_insert(db, event, encode(event).decode(), at) for at, event in entries]
        )

    async def read(
        self, partition: int, after: int, limit: int, *, unreadable: bool = False
    ) -> Batch:
        rows = self.db.read(
            "SELECT position, event FROM events WHERE position > ? ORDER BY position LIMIT ?",
            (after, limit),
        )
        entries = [self._shared(position, data) for position, data in rows]
        return Batch(partition, after, rows[-1][0] if rows else after, entries)

    async def head(self, partition: int) -> int:
        return self.db.read("SELECT max(position) FROM events")[0][0] or 0

    async def head_of(self, space: str) -> int:
        return self.db.read("SELECT max(position) FROM events WHERE space = ?", [space])[0][0] or 0

    async def events(
        self,
        space: str,
        *,
        after: int = 0,
        upto: int | None = None,
        limit: int | None = None,
        unreadable: bool = False,
    ) -> list[Entry]:
        entries: list[Entry] = []
        while True:
            page = _PAGE if limit is None else min(_PAGE, limit - len(entries))
            rows = self.db.read(
                "SELECT position, event FROM events WHERE space = ? AND position > ? "
                "AND position <= ? ORDER BY position LIMIT ?",
                (space, after, LAST_POSITION if upto is None else min(upto, LAST_POSITION), page),
            )
            entries += self._entries(rows)
            if len(rows) < _PAGE:
                return entries
            after = rows[-1][0]
            await give_way()

    async def latest(self, space: str, upto: int, limit: int) -> list[Entry]:
        rows = self.db.read(
            "SELECT position, event FROM events WHERE space = ? AND position <= ? "
            "ORDER BY position DESC LIMIT ?",
            (space, upto, limit),
        )
        return self._entries(reversed(rows))

    async def count(self, space: str, *, after: int = 0, upto: int, most: int) -> int:
        sql = f"SELECT count(*) FROM ({_RANGE} LIMIT ?)"
        return int(self.db.read(sql, (space, after, upto, most))[0][0])

    async def named(self, space: str, names: Collection[str], *, most: int) -> list[Entry]:
        keys = [key_of(space, name) for name in names]
        indexed, rest = self._look_up(space, most, partial(self.index.positions, keys))
        found = having(set(names), await self._at({*indexed, *rest}))
        return [entry for entry in found if entry.event.space == space]

    async def recorded_after(self, space: str, moment: datetime, *, most: int) -> list[int]:
        indexed, rest = self._look_up(
            space, most, lambda _, limit: self.index.recorded_after(space, moment, limit)
        )
        return indexed + [at for at, event in await self._at(rest) if event.recorded_at > moment]

    async def forks(self, space: str) -> list[Entry]:
        reached = self._indexed()
        try:
            indexed = self.index.positions([key_of(space, FORKS)], reached, LAST_POSITION)
        except Replaced:
            indexed, reached = [], 0
        sql = "SELECT position FROM events WHERE position BETWEEN ? AND ? AND type = 'fork.begun'"
        for start in range(reached + 1, await self.head(0) + 1, UNINDEXED):
            indexed += [at for (at,) in self.db.read(sql, (start, start + UNINDEXED - 1))]
            await give_way()
        found = await self._at(indexed)
        return [e for e in found if isinstance(e.event, ForkBegun) and e.event.origin == space]

    async def index_more(self) -> bool:
        known, reached = self.index.reached(), self._indexed()
        if entries := (await self.read(0, reached, _PAGE)).entries:
            await self.index.add(known, self.identity, entries, anew=known.position != reached)
        return bool(entries)

    async def last_position(self, space: str) -> int:
        return await self.head_of(space)

    async def erasures(self, space: str) -> list[Entry]:
        rows = self.db.read(
            "SELECT position FROM events INDEXED BY erasures "
            "WHERE space = ? AND type = 'events.erased' ORDER BY position",
            [space],
        )
        return [self._erasure(position) for (position,) in rows]

    async def spaces(self) -> list[str]:
        # One index seek a space, where DISTINCT would visit every event.
        rows = self.db.read(
            "WITH RECURSIVE found (name) AS (SELECT min(space) FROM events UNION ALL "
            "SELECT (SELECT min(space) FROM events WHERE space > name) FROM found "
            "WHERE name IS NOT NULL) SELECT name FROM found WHERE name IS NOT NULL"
        )
        return [name for (name,) in rows]

    async def without_erased(self, batch: Batch) -> Batch:
        rows = self.db.read(
            "SELECT position FROM events WHERE position > ? AND position <= ?",
            (batch.start, batch.end),
        )
        left = {position for (position,) in rows}
        return batch._replace(entries=[e for e in batch.entries if e.position in left])

    async def unscrubbed(self) -> list[Entry]:
        return self._entries(
            self.db.read(
                "SELECT position, event FROM events WHERE position IN "
                "(SELECT value FROM facts WHERE name GLOB 'unscrubbed/*') ORDER BY position"
            )
        )

    async def scrub(self, finished: Collection[int] = ()) -> None:
        self._recent.clear()
        if await self.unscrubbed():
            await self.db.scrub()
            sql = "DELETE FROM facts WHERE name = 'unscrubbed/' || ?"
            await self.db.write(lambda db: db.executemany(sql, zip(finished)))

    async def close(self) -> None:
        self._recent.clear()
        self.index.db.close()
        self.db.close()

    def _indexed(self) -> int:
        """How far the index can be trusted: not at all, if another log or a copy has come since."""
        log, position, id = self.index.reached()
        rows = self.db.read(
            "SELECT position, position = ?1 AND json_extract(event, '$.id') = ?2 FROM events "
            "WHERE position >= ?1 ORDER BY position LIMIT 1",
            (position, id),
        )
        # If that event has been erased, the erasure is after it.
        is_ours = log == self.identity and rows and (rows[0][1] or rows[0][0] > position)
        return position if is_ours else 0

    def _look_up(
        self, space: str, most: int, find: Callable[[int, int], list[int]]
    ) -> tuple[list[int], list[int]]:
        """The positions that the index gives, and those of the space that it has yet to get."""
        reached = self._indexed()
        try:
            indexed = find(reached, most + 1) if reached else []
        except Replaced:
            indexed, reached = [], 0
        rest = self.db.read(f"{_RANGE} LIMIT ?", (space, reached, LAST_POSITION, UNINDEXED + 1))
        if len(indexed) > most or len(rest) > UNINDEXED:
            raise TooMany
        return indexed, [position for (position,) in rest]

    async def _at(self, positions: Collection[int]) -> list[Entry]:
        wanted, entries = sorted(positions), []
        for start in range(0, len(wanted), _PAGE):
            if start:
                await give_way()
            rows = self.db.read(
                "SELECT position, event FROM events "
                "WHERE position IN (SELECT value FROM json_each(?)) ORDER BY position",
                [json.dumps(wanted[start : start + _PAGE])],
            )
            entries += [self._shared(position, data) for position, data in rows]
        return entries

    def _erasure(self, position: int) -> Entry:
        if (entry := self._erasures.get(position)) is None:
            self._erasures.put(position, entry := self._entry(position))
        return entry

    def _shared(self, position: int, data: str) -> Entry:
        if (entry := self._recent.get(position)) is None:
            (entry,) = self._entries([(position, data)])
            self._recent.put(position, entry, len(data))
        return entry

    def _entry(self, position: int) -> Entry:
        sql = "SELECT position, event FROM events WHERE position = ?"
        return self._entries(self.db.read(sql, [position]))[0]

    def _entries(self, rows: Iterable[Row]) -> list[Entry]:
        entries = []
        for position, data in rows:
            try:
                entries.append(Logged(position, decode(data)))
            except CorruptData as error:
                raise CorruptData(
                    f"{self.db.path} is damaged at position {position}. {error} Keep a copy of "
                    "it, then restore a backup into an empty folder with `mnemolog restore`."
                ) from error
        return entries


def _insert(db: sqlite3.Connection, event: MemorySave, data: str, at: int | None = None) -> int:
    if isinstance(event, Derived) and _has_erased_origin(db, event):
        # It arrived after the erasure that would have removed it.
        return int(db.execute("SELECT max(position) FROM events").fetchone()[0])
    position = db.execute(
        "INSERT INTO events VALUES (?, ?, ?, ?)", (at, event.space, event.type, data)
    ).lastrowid
    assert position is not None
    if isinstance(event, Derived):
        rows = [(event.space, origin.event, position) for origin in event.origins]
        db.executemany("INSERT OR IGNORE INTO origins VALUES (?, ?, ?)", rows)
    elif isinstance(event, Erased):
        _remove(db, event)
    return position


def _has_erased_origin(db: sqlite3.Connection, event: Derived) -> bool:
    found = db.execute(
        "SELECT 1 FROM erased WHERE space = ? AND id IN (SELECT value FROM json_each(?))",
        (event.space, json.dumps([origin.event for origin in event.origins])),
    )
    return found.fetchone() is not None


def _remove(db: sqlite3.Connection, erasure: Erased) -> None:
    named = {"space": erasure.space, "ids": json.dumps([r.event for r in erasure.removed])}
    ids = "(SELECT value FROM json_each(:ids))"
    db.execute("INSERT OR IGNORE INTO erased SELECT :space, value FROM json_each(:ids)", named)
    erased = f"DELETE FROM events WHERE +space = :space AND json_extract(event, '$.id') IN {ids}"
    positions = json.dumps([removal.position for removal in erasure.removed])
    found = db.execute(
        f"{erased} AND position IN (SELECT value FROM json_each(:at))", named | {"at": positions}
    )
    if found.rowcount < len(erasure.removed):  # A restore renumbers them, so search the space.
        db.execute(erased.replace("+space", "space"), named)
    db.execute(
        "DELETE FROM events "
        f"WHERE position IN (SELECT position FROM origins WHERE space = :space AND id IN {ids})",
        named,
    )
    db.execute(f"DELETE FROM origins WHERE space = :space AND id IN {ids}", named)
