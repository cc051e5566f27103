"""The log's index by name and by time, in a file of its own so that no save waits for it."""

import contextlib
import json
import sqlite3
from collections.abc import Collection, Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from mnemolog.drivers.sqlite import Database, Replaced
from mnemolog.events.base import Entry
from mnemolog.events.names import event_name, key_of, keys_of
from mnemolog.events.saves import Erased

_SCHEMA = """
CREATE TABLE IF NOT EXISTS names (
    key INTEGER, position INTEGER, PRIMARY KEY (key, position)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS events (
    position INTEGER PRIMARY KEY, space INTEGER NOT NULL, recorded REAL NOT NULL, keys TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS by_time ON events (space, recorded);
CREATE TABLE IF NOT EXISTS reached (log TEXT NOT NULL, position INTEGER NOT NULL, id TEXT NOT NULL)
"""
_UNDER = "SELECT position FROM names WHERE key IN (SELECT value FROM json_each(?))"


class Reached(NamedTuple):
    """The last event that is indexed."""

    log: str = ""
    position: int = 0
    id: str = ""


class SqliteIndex:
    """It holds digests and positions, and no text. Any number of processes may add to it."""

    def __init__(self, path: Path | None) -> None:
        self.db = Database(path, _SCHEMA)

    def reached(self) -> Reached:
        with contextlib.suppress(Replaced):
            return _reached(self.db.read("SELECT * FROM reached"))
        return Reached()

    def positions(self, keys: Collection[int], upto: int, limit: int) -> list[int]:
        sql = f"SELECT DISTINCT position FROM ({_UNDER} AND position <= ?) LIMIT ?"
        return [position for (position,) in self.db.read(sql, (json.dumps([*keys]), upto, limit))]

    def recorded_after(self, space: str, moment: datetime, limit: int) -> list[int]:
        sql = "SELECT position FROM events WHERE space = ? AND recorded > ? LIMIT ?"
        rows = self.db.read(sql, (key_of(space, ""), moment.timestamp(), limit))
        return [position for (position,) in rows]

    async def add(self, known: Reached, log: str, entries: Sequence[Entry], *, anew: bool) -> None:
        """It does nothing if another process has moved the index from `known`."""

        def insert(db: sqlite3.Connection) -> None:
            if _reached(db.execute("SELECT * FROM reached").fetchall()) != known:
                return
            for table in ("reached", "names", "events") if anew else ("reached",):
                db.execute(f"DELETE FROM {table}")
            db.executemany("INSERT INTO events VALUES (?, ?, ?, ?)", rows)
            db.execute(
                "INSERT OR IGNORE INTO names SELECT value, position "
                "FROM events, json_each(keys) WHERE position >= ?",
                [entries[0].position],
            )
            if erased:
                _remove(db, erased)
            last = entries[-1]
            db.execute("INSERT INTO reached VALUES (?, ?, ?)", (log, last.position, last.event.id))

        rows = [
            (at, key_of(e.space, ""), e.recorded_at.timestamp(), str(keys_of(e)))
            for at, e in entries
        ]
        erased = [
            key_of(event.space, event_name(removal.event))
            for _, event in entries
            if isinstance(event, Erased)
            for removal in event.removed
        ]
        await self.db.write(insert)


def _reached(rows: Sequence[tuple[str, int, str]]) -> Reached:
    return Reached(*rows[0]) if rows else Reached()


def _remove(db: sqlite3.Connection, keys: list[int]) -> None:
    gone = db.execute(
        f"DELETE FROM events WHERE position IN ({_UNDER}) RETURNING position, keys",
        [json.dumps(keys)],
    ).fetchall()
    db.executemany(
        "DELETE FROM names WHERE key = ? AND position = ?",
        [(key, position) for position, its in gone for key in json.loads(its)],
    )
