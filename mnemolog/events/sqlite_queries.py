"""The MemoryQuery stream in SQLite."""

import json
import sqlite3
from collections.abc import AsyncIterator, Collection, Sequence
from datetime import datetime
from pathlib import Path

from mnemolog.drivers.sqlite import Database, Replaced
from mnemolog.events.base import Logged
from mnemolog.events.codec import decode_query, encode_query
from mnemolog.events.queries import MemoryQuery
from mnemolog.process.turns import give_way

_PAGE = 100

_SCHEMA = """
CREATE TABLE IF NOT EXISTS queries (
    position INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE,
    recorded_at REAL NOT NULL, event TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS queries_by_time ON queries (recorded_at);
CREATE TABLE IF NOT EXISTS concerns (
    space TEXT, position INTEGER, PRIMARY KEY (space, position)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS concerns_by_position ON concerns (position)
"""


class SqliteQueryLog:
    """The QueryLog port. It has a file of its own, so that a read never holds up a save."""

    def __init__(self, path: Path | None) -> None:
        self.db = Database(path, _SCHEMA)

    async def append(self, queries: Sequence[MemoryQuery]) -> None:
        def insert(db: sqlite3.Connection) -> None:
            for query in queries:
                [(position,)] = db.execute(
                    "INSERT INTO queries (id, recorded_at, event) VALUES (?, ?, ?) "
                    "ON CONFLICT (id) DO UPDATE SET event = excluded.event RETURNING position",
                    (query.id, query.recorded_at.timestamp(), encode_query(query)),
                )
                rows = [(space, position) for space in query.spaces]
                db.executemany("INSERT OR IGNORE INTO concerns VALUES (?, ?)", rows)

        try:
            await self.db.write(insert)
        except Replaced:
            await self.db.write(insert)

    async def get(self, query_id: str) -> MemoryQuery | None:
        rows = self.db.read("SELECT event FROM queries WHERE id = ?", [query_id])
        return decode_query(rows[0][0]) if rows else None

    async def scan(
        self, spaces: Collection[str] | None = None, *, after: int = 0
    ) -> AsyncIterator[Logged[MemoryQuery]]:
        page = "SELECT position FROM queries WHERE position > ?1 AND ?2 = 'null'"
        if spaces is not None and len(spaces) == 1:  # Its index is then already in order.
            page = (
                "SELECT position FROM concerns "
                "WHERE position > ?1 AND space = json_extract(?2, '$[0]')"
            )
        elif spaces is not None:
            page = (
                "SELECT DISTINCT position FROM concerns "
                "WHERE position > ?1 AND space IN (SELECT value FROM json_each(?2))"
            )
        while rows := self.db.read(
            "SELECT position, event FROM queries "
            f"WHERE position IN ({page} ORDER BY position LIMIT {_PAGE}) ORDER BY position",
            (after, json.dumps(None if spaces is None else list(spaces))),
        ):
            for position, data in rows:
                yield Logged(position, decode_query(data))
            after = rows[-1][0]
            await give_way()

    async def latest(self, space: str, upto: int, limit: int) -> list[Logged[MemoryQuery]]:
        rows = self.db.read(
            "SELECT position, event FROM concerns CROSS JOIN queries USING (position) "
            "WHERE space = ? AND position <= ? ORDER BY concerns.position DESC LIMIT ?",
            (space, upto, limit),
        )
        return [Logged(position, decode_query(data)) for position, data in reversed(rows)]

    async def head(self) -> int:
        return self.db.read("SELECT max(position) FROM queries")[0][0] or 0

    async def expire(self, before: datetime) -> None:
        def delete(db: sqlite3.Connection) -> None:
            old, cutoff = "FROM queries WHERE recorded_at < ?", [before.timestamp()]
            db.execute(f"DELETE FROM concerns WHERE position IN (SELECT position {old})", cutoff)
            db.execute(f"DELETE {old}", cutoff)

        await self.db.write(delete)

    async def scrub(self) -> None:
        await self.db.scrub()

    async def close(self) -> None:
        self.db.close()
