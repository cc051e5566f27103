"""Long-term records in SQLite."""

import json
from collections.abc import Collection, Sequence
from datetime import datetime
from pathlib import Path

from mnemolog.events.saves import Kind
from mnemolog.events.values import LAST_POSITION
from mnemolog.projections.base import Scope, State, intact
from mnemolog.projections.long_term.fold import LONG_TERM
from mnemolog.projections.long_term.record import Due, Record
from mnemolog.projections.long_term.statements import Shelved
from mnemolog.projections.sqlite import Columns, SqliteStore


class SqliteRecordStore(SqliteStore):
    SCHEMA = """
    CREATE INDEX IF NOT EXISTS by_position ON states (generation, space, a, b) WHERE a IS NOT NULL;
    CREATE INDEX IF NOT EXISTS by_conversation ON states (generation, space, c, a)
    WHERE c IS NOT NULL
    """

    def __init__(self, path: Path | None) -> None:
        super().__init__(LONG_TERM, path)

    def columns(self, state: State) -> Columns:
        if not isinstance(state, Record):
            return super().columns(state)
        return state.position, state.kind, state.conversation if state.envelope else None

    async def page(
        self, scope: Scope, *, kinds: Collection[Kind] | None, after: int, limit: int
    ) -> list[Record]:
        rows = self.db.read(
            "SELECT state FROM states INDEXED BY by_position "
            "WHERE generation = ?1 AND space = ?2 AND a > ?3 "
            "AND (?4 IS NULL OR b IN (SELECT value FROM json_each(?4))) ORDER BY a LIMIT ?5",
            (*scope, after, None if kinds is None else json.dumps(list(kinds)), limit),
        )
        return [_record(data) for (data,) in rows]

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
