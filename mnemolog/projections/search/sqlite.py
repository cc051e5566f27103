"""The search stores over SQLite. Queries run on a table in memory that follows the file."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mnemolog.caches import Cache
from mnemolog.drivers.sqlite import Database
from mnemolog.events.values import new_id
from mnemolog.models.embedder import Vectors
from mnemolog.process.turns import give_way
from mnemolog.projections.base import Address, Commit, Damaged, Key, Projection, Scope, State
from mnemolog.projections.search.embeddings import Embeddings
from mnemolog.projections.search.folds import KEYWORDS, VECTORS, Indexed, Passages, Thread
from mnemolog.projections.search.ports import FENCE, CacheKey
from mnemolog.projections.search.table import Row, Table
from mnemolog.projections.sqlite import SqliteStore
from mnemolog.recall.candidates import Candidates, Scores, Statistics
from mnemolog.recall.filters import Filter
from mnemolog.recall.question import Question

_PAGE, _KEYS_A_PAGE = 250, 500
# The spaces searched least recently leave memory once a store's tables take more than this.
_MEMORY_BYTES = 256 * 1024 * 1024
_DELETED = (None,) * len(Row._fields)


@dataclass
class _Copy:
    """A table, and how much of its space's feed it has read."""

    epoch: str
    seq: int = 0
    table: Table = field(default_factory=Table)

    def is_worn(self, last: int) -> bool:
        """Whether to reload it. A repair may have changed the dimension of its vectors."""
        return self.table.is_mostly_dead or (self.table.has_misfits and self.seq < last)


class _FeedStore(SqliteStore):
    """Beside the states, keeps each record's latest change in order, for any process to follow.

    A deletion is a row with no keys. A scrub removes those and starts a new epoch, which tells
    every follower to load the space afresh.
    """

    SCHEMA = """
    CREATE TABLE IF NOT EXISTS heads (
        generation INTEGER NOT NULL, space TEXT NOT NULL, epoch TEXT NOT NULL,
        seq INTEGER NOT NULL, PRIMARY KEY (generation, space)
    ) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS feed (
        generation INTEGER NOT NULL, space TEXT NOT NULL, name TEXT NOT NULL, seq INTEGER NOT NULL,
        at REAL, slot INTEGER, length INTEGER, keys BLOB, counts BLOB, vectors BLOB,
        UNIQUE (generation, space, name), UNIQUE (generation, space, seq)
    );
    """

    def __init__(self, projection: Projection, path: Path | None) -> None:
        super().__init__(projection, path)
        self._copies = Cache[Scope, _Copy](_MEMORY_BYTES, space_of=lambda scope: scope.space)

    async def scrub(self, spaces: Collection[str]) -> None:
        def restart(db: sqlite3.Connection) -> None:
            where = "WHERE generation = ? AND space = ?"
            for scope, rows in deleted.items():
                db.executemany(f"DELETE FROM feed {where} AND seq = ? AND keys IS NULL", rows)
                db.execute(f"UPDATE heads SET epoch = ? {where}", (new_id(), *scope))
                if not db.execute(f"SELECT 1 FROM feed {where}", scope).fetchone():
                    db.execute(f"DELETE FROM heads {where}", scope)

        scopes = [Scope(generation, s) for generation in self._generations() for s in spaces]
        deleted = {scope: await self._deletions(scope) for scope in scopes}
        await self.db.write(restart)
        self._copies.discard(lambda scope: scope.space in spaces)
        await super().scrub(spaces)

    async def drop(self, generation: int) -> None:
        def forget(db: sqlite3.Connection) -> None:
            db.execute("DELETE FROM feed WHERE generation = ?", [generation])
            db.execute("DELETE FROM heads WHERE generation = ?", [generation])

        await self.db.write(forget)
        self._copies.discard(lambda scope: scope.generation == generation)
        await super().drop(generation)

    async def close(self) -> None:
        self._copies.clear()
        await super().close()

    async def _deletions(self, scope: Scope) -> list[tuple[int, str, int]]:
        """Found page by page, as a search of them within the write would hold up all others."""
        found, after = list[tuple[int, str, int]](), 0
        while page := self.db.read(
            "SELECT seq, keys IS NULL FROM feed WHERE generation = ? AND space = ? AND seq > ? "
            "ORDER BY seq LIMIT ?",
            (*scope, after, _KEYS_A_PAGE),
        ):
            found += ((*scope, seq) for seq, is_deleted in page if is_deleted)
            after = page[-1][0]
            await give_way()
        return found

    def _generations(self) -> list[int]:
        return [number for (number,) in self.db.read("SELECT DISTINCT generation FROM heads")]

    async def _write(self, commit: Commit, vectors: Mapping[Address, Vectors]) -> bool:
        def write(db: sqlite3.Connection) -> bool:
            if not self.apply(db, commit):
                return False
            for space, rows in spaces.items():
                scope = (commit.generation, space)
                head = db.execute(_HEAD, scope).fetchone()
                epoch, last = head or (new_id(), 0)
                db.executemany(
                    "INSERT OR REPLACE INTO feed VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    [
                        (*scope, name, seq, *(row or _DELETED))
                        for seq, (name, row) in enumerate(rows.items(), last + 1)
                    ],
                )
                db.execute(
                    "INSERT OR REPLACE INTO heads VALUES (?, ?, ?, ?)",
                    (*scope, epoch, last + len(rows)),
                )
            return True

        spaces: dict[str, dict[str, Row | None]] = defaultdict(dict)
        for address, state in commit.changes.items():
            if address.key.kind != Thread.KIND:
                row = Row.of(state, vectors.get(address)) if isinstance(state, Indexed) else None
                spaces[address.space][address.key.name] = row
        return await self.db.write(write)

    async def _table(self, scope: Scope) -> Table:
        """The space's table, with every commit that was made before the call."""
        copy, goal = self._copies.get(scope), 0
        while heads := self.db.read(_HEAD, scope):
            epoch, last = heads[0]
            if copy is None or copy.epoch != epoch or (not goal and copy.is_worn(last)):
                copy = _Copy(epoch)
            self._copies.put(scope, copy, copy.table.nbytes)
            if copy.seq >= last:
                return copy.table
            # No await between reading a page and applying it, so readers can share the work.
            page = self.db.read(
                "SELECT name, seq, at, slot, length, keys, counts, vectors FROM feed "
                "WHERE generation = ? AND space = ? AND seq > ? ORDER BY seq LIMIT ?",
                (*scope, copy.seq, _PAGE),
            )
            copy.table.update({row[0]: row[5] and Row._make(row[2:]) for row in page})
            goal, copy.seq = last, page[-1][1] if page else last
            if len(page) < _PAGE:
                copy.seq = max(copy.seq, last)
                self._copies.put(scope, copy, copy.table.nbytes)
                return copy.table
            await give_way()
        self._copies.pop(scope)
        return Table()


_HEAD = "SELECT epoch, seq FROM heads WHERE generation = ? AND space = ?"


class SqliteKeywords(_FeedStore):
    def __init__(self, path: Path | None) -> None:
        super().__init__(KEYWORDS, path)

    async def commit(self, commit: Commit) -> bool:
        return await self._write(commit, {})

    async def statistics(self, scope: Scope, terms: Sequence[str]) -> Statistics:
        return (await self._table(scope)).statistics(terms)

    async def best(
        self,
        scope: Scope,
        terms: Sequence[str],
        only: Filter,
        limit: int,
        statistics: Statistics | None = None,
    ) -> list[str]:
        return (await self._table(scope)).best(terms, only, limit, statistics)

    async def candidates(
        self, scope: Scope, question: Question, only: Filter, ids: Collection[str]
    ) -> Candidates:
        return (await self._table(scope)).candidates(question, only, ids)


class SqliteVectors(_FeedStore):
    """With no path it serves a view of the past, and leaves the embedding cache as it is."""

    def __init__(self, path: Path | None, embeddings: Embeddings) -> None:
        super().__init__(VECTORS, path)
        self._embeddings = embeddings
        self._lasting = path is not None

    async def commit(self, commit: Commit) -> bool:
        return await self._embeddings.commit(
            self, commit, lambda vectors: self._write(commit, vectors), remember=self._lasting
        )

    async def scrub(self, spaces: Collection[str]) -> None:
        for space in spaces if self._lasting else ():
            await self._embeddings.prune(self.stream, self._generations(), space)
        await super().scrub(spaces)

    async def scan(self, scope: Scope) -> dict[Key, State]:
        """A record whose vectors have another size than the rest is given as `Damaged`."""
        odd = self.db.read(
            "SELECT name FROM feed WHERE generation = ? AND space = ? "
            "AND length(vectors) != 4 * ? * length",
            (*scope, await self.width(scope.generation)),
        )
        return await super().scan(scope) | {Passages.key(name): Damaged() for (name,) in odd}

    async def width(self, generation: int) -> int | None:
        rows = self.db.read(
            "SELECT length(vectors) / length / 4 FROM feed WHERE generation = ? AND length > 0 "
            "ORDER BY space, seq LIMIT 1",
            [generation],
        )
        return rows[0][0] if rows else None

    async def nearest(self, scope: Scope, vector: Vectors, only: Filter, limit: int) -> list[str]:
        if self._lasting:
            await self._embeddings.note_width(self, len(vector))
        return (await self._table(scope)).nearest(vector, only, limit)

    async def similarities(self, scope: Scope, vector: Vectors, ids: Sequence[str]) -> Scores:
        return (await self._table(scope)).similarities(vector, ids)

    async def closest(
        self, scope: Scope, vector: Vectors, sizes: Mapping[str, int]
    ) -> dict[str, int]:
        return (await self._table(scope)).closest(vector, sizes)


class SqliteEmbeddingCache:
    def __init__(self, path: Path | None) -> None:
        self.db = Database(
            path,
            "CREATE TABLE IF NOT EXISTS embeddings (space TEXT NOT NULL, key TEXT NOT NULL, "
            "vector BLOB NOT NULL, UNIQUE (space, key))",
        )

    async def get(self, keys: Collection[CacheKey]) -> dict[CacheKey, bytes]:
        rows = self.db.read(
            "SELECT space, embeddings.key, vector FROM json_each(?) asked CROSS JOIN embeddings "
            "ON space = json_extract(asked.value, '$[0]') "
            "AND embeddings.key = json_extract(asked.value, '$[1]')",
            [json.dumps(list(keys))],
        )
        return {(space, key): vector for space, key, vector in rows}

    async def fence(self) -> bytes:
        return (await self.get([FENCE])).get(FENCE, b"")

    async def move_fence(self) -> None:
        await self.put({FENCE: new_id().encode()})

    async def put(self, vectors: Mapping[CacheKey, bytes], fence: bytes | None = None) -> bool:
        def insert(db: sqlite3.Connection) -> bool:
            held = "SELECT vector FROM embeddings WHERE space = ? AND key = ?"
            if fence is not None and (db.execute(held, FENCE).fetchone() or [b""])[0] != fence:
                return False
            db.executemany("INSERT OR REPLACE INTO embeddings VALUES (?, ?, ?)", rows)
            return True

        rows = [(*key, vector) for key, vector in vectors.items()]
        return await self.db.write(insert)

    async def keys(self, space: str) -> list[str]:
        keys: list[str] = []
        while rows := self.db.read(
            "SELECT key FROM embeddings WHERE space = ? AND key > ? ORDER BY key LIMIT ?",
            (space, keys[-1] if keys else "", _KEYS_A_PAGE),
        ):
            keys += (key for (key,) in rows)
            await give_way()
        return keys

    async def remove(self, space: str, keys: Collection[str]) -> None:
        values = (space, json.dumps(list(keys)))
        await self.db.write(lambda db: db.execute(f"DELETE FROM embeddings {_THESE_KEYS}", values))
        await self.db.scrub()

    async def close(self) -> None:
        self.db.close()


_THESE_KEYS = "WHERE space = ? AND key IN (SELECT value FROM json_each(?))"
