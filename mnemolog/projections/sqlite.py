"""The Store port over a SQLite file. A projection's adapter adds its indexes and queries."""

import json
import sqlite3
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Collection, Sequence
from pathlib import Path
from typing import ClassVar

from mnemolog.drivers.sqlite import Database, Replaced
from mnemolog.process.turns import give_way
from mnemolog.projections import base
from mnemolog.projections.base import Address, Commit, Counts, Key, Projection, Scope, State, Swap

_PAGE, _FEW = 200, 20
_SPACES_A_PAGE = 20
# A sample is a run of rows from each of so many stretches of the table.
_STRETCHES, _RUN = 500, 8

_SCHEMA = """
CREATE TABLE IF NOT EXISTS registers (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS states (
    generation INTEGER NOT NULL, space TEXT NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL,
    expiry REAL, a, b, c, state TEXT NOT NULL,
    UNIQUE (generation, space, kind, name)
);
CREATE INDEX IF NOT EXISTS by_expiry ON states (generation, expiry) WHERE expiry IS NOT NULL;
"""

_LOAD = """
SELECT asked.key, kind, state FROM json_each(?) asked CROSS JOIN states
ON generation = ? AND space = json_extract(asked.value, '$[0]')
AND kind = json_extract(asked.value, '$[1][0]') AND name = json_extract(asked.value, '$[1][1]')
"""
_LOAD_KIND = """
SELECT name, state FROM json_each(?) asked CROSS JOIN states
ON generation = ? AND space = ? AND kind = ? AND name = asked.value
"""
# One index seek a space, where DISTINCT would visit every state.
_SPACES = """
WITH RECURSIVE found (name) AS (
    SELECT min(space) FROM states WHERE generation = ?1
    UNION ALL
    SELECT (SELECT min(space) FROM states WHERE generation = ?1 AND space > found.name)
    FROM found WHERE name IS NOT NULL
) SELECT name FROM found WHERE name IS NOT NULL
"""

_RUNS = """
SELECT start.value, states.rowid, generation, kind FROM json_each(?1) start CROSS JOIN states
WHERE states.rowid IN (
    SELECT rowid FROM states WHERE rowid >= start.value AND rowid < start.value + ?2
    ORDER BY rowid LIMIT ?3
) ORDER BY 1, 2
"""

Columns = tuple[object, object, object]


class SqliteStore:
    """With no path, the store lives in memory."""

    # Further tables, and indexes over the columns a, b and c, which `columns` fills.
    SCHEMA: ClassVar[str] = ""
    # Those that came after format 1, and that an existing file must gain.
    ADDED: ClassVar[str] = ""

    def __init__(self, projection: Projection, path: Path | None) -> None:
        self.projection = projection
        self.db = Database(path, _SCHEMA + self.SCHEMA, added=self.ADDED)

    def columns(self, state: State) -> Columns:
        """The values by which the adapter's queries find a state."""
        return None, None, None

    async def registers(self, names: Sequence[str]) -> list[str | None]:
        sql = f"SELECT name, value FROM registers WHERE name IN ({','.join('?' * len(names))})"
        try:
            found: dict[str, str] = dict(self.db.read(sql, names))
        except Replaced:
            found = {}
        return [found.get(name) for name in names]

    async def swap(self, swap: Swap) -> bool:
        return await self.db.write(lambda db: _swap(db, swap))

    async def load(self, generation: int, addresses: Collection[Address]) -> dict[Address, State]:
        spaces = {space for space, _ in addresses}
        if len(spaces) == 1 and len(addresses) > _FEW:
            return self._load_many(Scope(generation, spaces.pop()), addresses)
        # One statement, however many spaces a batch spans.
        asked = list(addresses)
        rows = self.db.read(_LOAD, (json.dumps(asked), generation))
        return {asked[place]: self.projection.decode(kind, data) for place, kind, data in rows}

    def _load_many(self, scope: Scope, addresses: Collection[Address]) -> dict[Address, State]:
        """A statement for each kind, which takes half the time of unpacking each address."""
        by_kind: dict[str, dict[str, Address]] = defaultdict(dict)
        for address in addresses:
            kind, name = address.key
            by_kind[kind][name] = address
        return {
            named[name]: self.projection.decode(kind, data)
            for kind, named in by_kind.items()
            for name, data in self.db.read(_LOAD_KIND, (json.dumps(list(named)), *scope, kind))
        }

    async def commit(self, commit: Commit) -> bool:
        return await self.db.write(lambda db: self.apply(db, commit))

    def apply(self, db: sqlite3.Connection, commit: Commit) -> bool:
        """The body of a commit's transaction."""
        if not _swap(db, commit.checkpoint):
            return False
        puts, deletes = [], []
        for (space, key), state in commit.changes.items():
            row = (commit.generation, space, *key)
            if state is None:
                deletes.append(row)
            else:
                expiry = state.expiry and state.expiry.timestamp()
                puts.append((*row, expiry, *self.columns(state), state.model_dump_json()))
        db.executemany(
            "DELETE FROM states WHERE generation = ? AND space = ? AND kind = ? AND name = ?",
            deletes,
        )
        db.executemany("INSERT OR REPLACE INTO states VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", puts)
        if commit.collect_before:
            db.execute(
                "DELETE FROM states WHERE generation = ? AND expiry < ?",
                (commit.generation, commit.collect_before.timestamp()),
            )
        return True

    async def scan(self, scope: Scope) -> dict[Key, State]:
        return {key: state async for key, state in self.stream(scope)}

    async def stream(self, scope: Scope) -> AsyncIterator[tuple[Key, State]]:
        last = ("", "")
        while rows := self.db.read(
            "SELECT kind, name, state FROM states WHERE generation = ? AND space = ? "
            "AND (kind, name) > (?, ?) ORDER BY kind, name LIMIT ?",
            (*scope, *last, _PAGE),
        ):
            for kind, name, data in rows:
                yield Key(kind, name), self.projection.decode(kind, data)
            last = rows[-1][:2]
            await give_way()

    async def spaces(self, generation: int) -> list[str]:
        return [space for (space,) in self.db.read(_SPACES, [generation])]

    async def counts(self, generation: int) -> dict[str, int]:
        # A few spaces at a time, because a read holds up the event loop.
        spaces, counts = await self.spaces(generation), Counter[str]()
        for start in range(0, len(spaces), _SPACES_A_PAGE):
            page = spaces[start : start + _SPACES_A_PAGE]
            for kind, count in self.db.read(
                "SELECT kind, count(*) FROM states WHERE generation = ? AND space BETWEEN ? AND ? "
                "GROUP BY space, kind",
                (generation, page[0], page[-1]),
            ):
                counts[kind] += count
            await give_way()
        return dict(counts)

    async def estimate(self, generation: int) -> Counts:
        if (sample := await self._sample(generation)) is None:
            return Counts(await self.counts(generation))
        weights: dict[str, float] = defaultdict(float)
        for _, kind, weight in sample:
            weights[kind] += weight
        return Counts({kind: round(weights[kind]) for kind in sorted(weights)}, is_exact=False)

    async def _sample(self, generation: int) -> list[tuple[int, str, float]] | None:
        """Rowids from all over a large store, each with its kind and how many it stands for."""
        if not self.db.read(
            "SELECT 1 FROM states WHERE generation = ? LIMIT 1 OFFSET ?", (generation, base.COUNTED)
        ):
            return None
        [(first, last)] = self.db.read(
            "SELECT (SELECT min(rowid) FROM states), (SELECT max(rowid) FROM states)"
        )
        width = (last - first) // _STRETCHES + 1
        # Off the beat, so that a pattern which repeats in the rows is not always met at one phase.
        starts = [first + n * width + n * 7919 % max(1, width - _RUN) for n in range(_STRETCHES)]
        runs: dict[int, list[tuple[int, int, str]]] = defaultdict(list)
        for page in range(0, _STRETCHES, _FEW):
            await give_way()
            some = json.dumps(starts[page : page + _FEW])
            for start, *row in self.db.read(_RUNS, (some, width, _RUN + 1)):
                runs[start].append((row[0], row[1], row[2]))
        return [
            # How far a run had to reach tells how dense the rowids are there.
            (rowid, kind, width / (run[-1][0] - start) if len(run) > _RUN else 1.0)
            for start, run in runs.items()
            for rowid, its_generation, kind in run[:_RUN]
            if its_generation == generation
        ]

    async def scrub(self, spaces: Collection[str]) -> None:
        await self.db.scrub()

    async def drop(self, generation: int) -> None:
        await self.db.write(
            lambda db: db.execute("DELETE FROM states WHERE generation = ?", [generation])
        )
        await self.db.scrub(shrink=True)

    async def close(self) -> None:
        self.db.close()


def _swap(db: sqlite3.Connection, swap: Swap) -> bool:
    found = db.execute("SELECT value FROM registers WHERE name = ?", [swap.register]).fetchone()
    if (found[0] if found else None) != swap.expected:
        return False
    if swap.value is None:
        db.execute("DELETE FROM registers WHERE name = ?", [swap.register])
    else:
        db.execute("INSERT OR REPLACE INTO registers VALUES (?, ?)", (swap.register, swap.value))
    return True
