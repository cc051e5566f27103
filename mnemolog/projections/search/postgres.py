"""What search keeps in Postgres: the keyword index's states, and the embedding cache."""

from collections.abc import Collection, Mapping, Sequence

from mnemolog.drivers.postgres import Postgres, Tables
from mnemolog.events.values import new_id
from mnemolog.projections.base import Scope, State, intact
from mnemolog.projections.postgres import PostgresStore
from mnemolog.projections.search.folds import KEYWORDS, Document
from mnemolog.projections.search.ports import FENCE, CacheKey

_AROUND = f"""
WITH asked AS (
    SELECT found.* FROM unnest($3::text[]) id, LATERAL (
        SELECT name, state, slot FROM keywords_states
        WHERE generation = $1 AND space = $2 AND kind = '{Document.KIND}' AND name = id LIMIT 1
    ) found
), slots AS (
    SELECT slot + step AS slot FROM asked, generate_series(-$4::int, $4) step WHERE slot > 0
    EXCEPT SELECT slot FROM asked
)
SELECT name, state FROM asked
UNION ALL
SELECT found.* FROM slots, LATERAL (
    SELECT name, state FROM keywords_states
    WHERE generation = $1 AND space = $2 AND slot = slots.slot LIMIT 1
) found
"""

_CACHE = Tables(
    "embeddings",
    'CREATE TABLE IF NOT EXISTS embeddings (space text COLLATE "C", key text COLLATE "C", '
    "vector bytea NOT NULL, PRIMARY KEY (space, key))",
)

# In order, so that two workers with the same texts cannot deadlock.
_PUT = """
WITH allowed AS (
    SELECT WHERE $6::bytea IS NULL OR EXISTS (
        SELECT FROM embeddings WHERE space = $4 AND key = $5 AND vector = $6 FOR SHARE
    )
), put AS (
    INSERT INTO embeddings SELECT * FROM unnest($1::text[], $2::text[], $3::bytea[])
    WHERE EXISTS (SELECT FROM allowed)
    ORDER BY 1, 2 ON CONFLICT (space, key) DO UPDATE SET vector = excluded.vector
)
SELECT FROM allowed
"""


class PostgresDocuments(PostgresStore):
    COLUMNS = {"slot": "bigint", "length": "int"}
    SCHEMA = """
    CREATE INDEX IF NOT EXISTS keywords_by_slot ON keywords_states (generation, space, slot)
    INCLUDE (length) WHERE slot IS NOT NULL;
    """

    def __init__(self, postgres: Postgres) -> None:
        super().__init__(KEYWORDS, postgres)

    def columns(self, state: State) -> Sequence[object]:
        return (state.slot, state.length) if isinstance(state, Document) else super().columns(state)

    async def totals(self, scope: Scope) -> tuple[int, int]:
        """How many documents a space has, and how many words."""
        ((records, length),) = await self.fetch(
            "SELECT count(*), coalesce(sum(length), 0) FROM keywords_states "
            "WHERE generation = $1 AND space = $2 AND slot IS NOT NULL",
            *scope,
        )
        return records, length

    async def around(self, scope: Scope, ids: Collection[str], reach: int) -> dict[str, Document]:
        """These documents, and the turns within `reach` slots of them, by id."""
        rows = await self.fetch(_AROUND, *scope, sorted(ids), reach)
        return {id: intact(Document, KEYWORDS.decode(Document.KIND, data)) for id, data in rows}


class PostgresEmbeddingCache:
    """The caller owns the connection pool and closes it."""

    def __init__(self, postgres: Postgres) -> None:
        self._postgres = postgres

    async def get(self, keys: Collection[CacheKey]) -> dict[CacheKey, bytes]:
        rows = await self._postgres.fetch(
            _CACHE,
            "SELECT * FROM unnest($1::text[], $2::text[]) asked (space, key), LATERAL (SELECT "
            "vector FROM embeddings WHERE (space, key) = (asked.space, asked.key) LIMIT 1) found",
            [space for space, _ in keys],
            [key for _, key in keys],
        )
        return {(space, key): vector for space, key, vector in rows}

    async def fence(self) -> bytes:
        while (held := (await self.get([FENCE])).get(FENCE)) is None:
            await self.move_fence()  # Only a row that exists can be locked.
        return held

    async def move_fence(self) -> None:
        await self.put({FENCE: new_id().encode()})

    async def put(self, vectors: Mapping[CacheKey, bytes], fence: bytes | None = None) -> bool:
        rows = await self._postgres.fetch(
            _CACHE,
            _PUT,
            [space for space, _ in vectors],
            [key for _, key in vectors],
            list(vectors.values()),
            *FENCE,
            fence,
        )
        return bool(rows)

    async def keys(self, space: str) -> list[str]:
        sql = "SELECT key FROM embeddings WHERE space = $1"
        return [key for (key,) in await self._postgres.fetch(_CACHE, sql, space)]

    async def remove(self, space: str, keys: Collection[str]) -> None:
        sql = "DELETE FROM embeddings WHERE space = $1 AND key = ANY($2)"
        await self._postgres.fetch(_CACHE, sql, space, list(keys))

    async def close(self) -> None:
        pass
