"""Long-term records in SQLite."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from pathlib import Path

from mnemolog.events.saves import Kind
from mnemolog.events.values import LAST_POSITION, new_id
from mnemolog.projections.base import Commit, Scope, State, intact
from mnemolog.projections.long_term.browsing import NOTED, Browsing, Note
from mnemolog.projections.long_term.fold import LONG_TERM
from mnemolog.projections.long_term.queries import Annotated, load_annotated
from mnemolog.projections.long_term.record import Due, Record
from mnemolog.projections.long_term.statements import Shelved
from mnemolog.projections.sqlite import Columns, SqliteStore

_OF_THE_SPACE = "FROM changes WHERE generation = ?1 AND space = ?2"
_MESSAGES = "FROM states INDEXED BY by_conversation WHERE generation = ?1 AND space = ?2"
_LAST_SAID = f"""
WITH RECURSIVE found (chat) AS (
    SELECT min(c) {_MESSAGES} AND c > ?3
    UNION ALL SELECT (SELECT min(c) {_MESSAGES} AND c > chat) FROM found WHERE chat IS NOT NULL
    LIMIT ?4
) SELECT chat, (SELECT json_extract(state, '$.at') {_MESSAGES} AND c = chat ORDER BY a DESC LIMIT 1)
FROM found WHERE chat IS NOT NULL
"""


class SqliteRecordStore(SqliteStore, Browsing):
    SCHEMA = """
    CREATE INDEX IF NOT EXISTS by_position ON states (generation, space, a, b) WHERE a IS NOT NULL;
    CREATE INDEX IF NOT EXISTS by_conversation ON states (generation, space, c, a)
    WHERE c IS NOT NULL
    """
    ADDED = """
    CREATE TABLE IF NOT EXISTS changes (
        generation INTEGER NOT NULL, space TEXT NOT NULL, seq INTEGER NOT NULL,
        stamp TEXT NOT NULL, ids TEXT NOT NULL, UNIQUE (space, generation, seq)
    )
    """

    def __init__(self, path: Path | None) -> None:
        SqliteStore.__init__(self, LONG_TERM, path)
        Browsing.__init__(self)

    def columns(self, state: State) -> Columns:
        if not isinstance(state, Record):
            return super().columns(state)
        return state.position, state.kind, state.conversation if state.envelope else None

    def apply(self, db: sqlite3.Connection, commit: Commit) -> bool:
        if not super().apply(db, commit):
            return False
        changed: dict[str, list[str]] = defaultdict(list)
        for space, key in commit.changes:
            if key.kind == Record.KIND:
                changed[space].append(key.name)
        last = f"(SELECT coalesce(max(seq), 0) {_OF_THE_SPACE})"
        stamp = new_id()
        db.executemany(
            f"INSERT INTO changes VALUES (?1, ?2, {last} + 1, ?3, ?4)",
            [(commit.generation, space, stamp, json.dumps(ids)) for space, ids in changed.items()],
        )
        db.executemany(
            f"DELETE {_OF_THE_SPACE} AND seq <= {last} - ?3",
            [(commit.generation, space, NOTED) for space in changed],
        )
        return True

    async def notes(self, scope: Scope, start: int | None) -> list[Note]:
        rows = self.db.read(
            f"SELECT seq, stamp, CASE WHEN seq > ?3 THEN ids ELSE '[]' END {_OF_THE_SPACE} "
            f"AND seq >= coalesce(?3, (SELECT max(seq) {_OF_THE_SPACE})) ORDER BY seq",
            (*scope, start),
        )
        return [Note(seq, stamp, json.loads(ids)) for seq, stamp, ids in rows]

    async def at_positions(self, scope: Scope, positions: Sequence[int]) -> list[Record]:
        rows = self.db.read(
            "SELECT state FROM json_each(?) asked CROSS JOIN states INDEXED BY by_position "
            "ON generation = ? AND space = ? AND a = asked.value",
            (json.dumps(positions), *scope),
        )
        return [_record(data) for (data,) in rows]

    async def scrub(self, spaces: Collection[str]) -> None:
        sql = "UPDATE changes SET stamp = ?, ids = '[]' WHERE space = ?"
        await self.db.write(lambda db: db.executemany(sql, [(new_id(), s) for s in spaces]))
        await super().scrub(spaces)

    async def drop(self, generation: int) -> None:
        sql = "DELETE FROM changes WHERE generation = ?"
        await self.db.write(lambda db: db.execute(sql, [generation]))
        await super().drop(generation)

    async def close(self) -> None:
        self._copies.clear()
        await super().close()

    async def page(
        self,
        scope: Scope,
        *,
        kinds: Collection[Kind] | None,
        after: int,
        limit: int,
        newest_first: bool = False,
    ) -> list[Record]:
        past, order = ("<", "DESC") if newest_first else (">", "ASC")
        rows = self.db.read(
            "SELECT state FROM states INDEXED BY by_position "
            f"WHERE generation = ?1 AND space = ?2 AND a {past} ?3 "
            "AND (?4 IS NULL OR b IN (SELECT value FROM json_each(?4))) "
            f"ORDER BY a {order} LIMIT ?5",
            (*scope, after, None if kinds is None else json.dumps(list(kinds)), limit),
        )
        return [_record(data) for (data,) in rows]

    async def last_said(self, scope: Scope, *, after: str, limit: int) -> dict[str, datetime]:
        rows = self.db.read(_LAST_SAID, (*scope, after, limit))
        return {chat: datetime.fromisoformat(at) for chat, at in rows}

    async def transcript(
        self,
        scope: Scope,
        conversation: str,
        *,
        after: int,
        limit: int,
        before: int = LAST_POSITION,
        oldest: bool = False,
    ) -> list[Record]:
        rows = self.db.read(
            "SELECT state FROM states INDEXED BY by_conversation "
            "WHERE generation = ? AND space = ? AND c = ? AND a > ? AND a < ? "
            f"ORDER BY a {'ASC' if oldest else 'DESC'} LIMIT ?",
            (*scope, conversation, after, before, limit),
        )
        return [_record(data) for (data,) in (rows if oldest else reversed(rows))]

    async def annotated(self, scope: Scope, ids: Collection[str]) -> Annotated:
        return await load_annotated(self, scope, ids)

    async def shelved(self, scope: Scope, shelves: Sequence[str], limit: int) -> list[Shelved]:
        sql = (
            "SELECT state FROM states WHERE generation = ? AND space = ? AND kind = ? "
            "AND name > ? AND name < ? ORDER BY name DESC LIMIT ?"
        )
        return [
            intact(Shelved, LONG_TERM.decode(Shelved.KIND, data))
            for shelf in shelves
            for (data,) in self.db.read(sql, (*scope, Shelved.KIND, shelf, f"{shelf}~", limit))
        ]

    async def due(self, scope: Scope, now: datetime, limit: int) -> list[Due]:
        rows = self.db.read(
            "SELECT state FROM states WHERE generation = ? AND space = ? AND kind = ? "
            "AND name < ? ORDER BY name LIMIT ?",
            (*scope, Due.KIND, Due.past(now), limit),
        )
        return [intact(Due, LONG_TERM.decode(Due.KIND, data)) for (data,) in rows]


def _record(data: str) -> Record:
    return intact(Record, LONG_TERM.decode(Record.KIND, data))
