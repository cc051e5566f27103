"""Long-term records in Postgres, with the views `records` and `decisions` for people's own SQL."""

from collections.abc import Collection, Sequence
from datetime import datetime
from functools import partial

from mnemolog.caches import memoized_text
from mnemolog.drivers.postgres import Postgres
from mnemolog.events.saves import Kind
from mnemolog.events.values import LAST_POSITION, new_id
from mnemolog.projections.base import S, Scope, State, intact
from mnemolog.projections.long_term.browsing import NOTED, Browsing, Note
from mnemolog.projections.long_term.fold import LONG_TERM
from mnemolog.projections.long_term.queries import Annotated
from mnemolog.projections.long_term.record import Due, Record
from mnemolog.projections.long_term.statements import Annotation, Shelved
from mnemolog.projections.postgres import PostgresStore

# The views show the catalog's preferred generation. Postgres has no NUL, so in them it is U+FFFD;
# escaped backslashes are respelled first, so that the text `\u0000` is left as it is.
_SCHEMA = r"""
CREATE INDEX IF NOT EXISTS long_term_by_position ON long_term_states (generation, space, position)
WHERE position IS NOT NULL;
CREATE INDEX IF NOT EXISTS long_term_by_kind
ON long_term_states (generation, record_kind, space, position) WHERE record_kind <> 'message';
CREATE INDEX IF NOT EXISTS long_term_by_conversation
ON long_term_states (generation, space, transcript, position) WHERE transcript IS NOT NULL;

CREATE TABLE IF NOT EXISTS long_term_changes (
    generation int, space text COLLATE "C", seq bigint, stamp text NOT NULL, ids text[] NOT NULL,
    PRIMARY KEY (space, generation, seq)
);
DELETE FROM long_term_changes WHERE NOT EXISTS (SELECT FROM long_term_states);

CREATE OR REPLACE VIEW long_term_serving AS
SELECT space, name AS id, record_kind AS kind, position, at, created_at, updated_at,
    replace(replace(state, '\\', '\u005c'), '\u0000', '\ufffd')::jsonb AS state
FROM long_term_states
WHERE kind = 'record' AND generation = (
    SELECT (listed ->> 'number')::int
    FROM registers, jsonb_array_elements(value::jsonb) WITH ORDINALITY catalog (listed, place)
    WHERE store = 'long_term' AND name = 'catalog'
    AND (listed ->> 'ready')::boolean AND listed ->> 'log' <> ''
    ORDER BY place LIMIT 1
);

CREATE OR REPLACE VIEW records AS
SELECT space, id, kind, text, conversation, envelope ->> 'role' AS role, metadata, source,
    at, created_at, updated_at, position
FROM long_term_serving, jsonb_to_record(state) fields (
    text text, conversation text, envelope jsonb, metadata jsonb, source text
);

CREATE OR REPLACE VIEW decisions AS
SELECT space, id, text AS query, context, skills_used, result, feedback, outcome, decision_type,
    metrics, conversation, metadata, source, at, created_at, updated_at, position
FROM long_term_serving, jsonb_to_record(state) fields (
    text text, context jsonb, skills_used text[], result jsonb, feedback jsonb, outcome jsonb,
    decision_type text, metrics text[], conversation text, metadata jsonb, source text
)
WHERE kind = 'decision';
"""

_NOTE_CHANGES = f""", noted AS (
    INSERT INTO long_term_changes
    SELECT $5, space, 1 + coalesce((
        SELECT max(seq) FROM long_term_changes WHERE space = changed.space AND generation = $5
    ), 0), random()::text, array_agg(name)
    FROM (
        SELECT * FROM unnest($6::text[], $7::text[], $8::text[])
        UNION ALL SELECT * FROM unnest($9::text[], $10::text[], $11::text[])
    ) changed (space, kind, name)
    WHERE kind = '{Record.KIND}' AND EXISTS (SELECT FROM moved) GROUP BY space
    ON CONFLICT (space, generation, seq) DO UPDATE
    SET stamp = excluded.stamp, ids = long_term_changes.ids || excluded.ids
    RETURNING space, seq
), trimmed AS (
    DELETE FROM long_term_changes WHERE ctid = ANY(ARRAY(
        SELECT (
            SELECT ctid FROM long_term_changes
            WHERE (space, generation, seq) = (noted.space, $5, noted.seq - {NOTED})
        ) FROM noted WHERE seq > {NOTED}
    ))
)
"""
_OF_THE_SPACE = "FROM long_term_changes WHERE generation = $1 AND space = $2"
_MESSAGES = "FROM long_term_states WHERE generation = $1 AND space = $2"
_LAST_SAID = f"""
WITH RECURSIVE found (chat) AS (
    SELECT min(transcript) {_MESSAGES} AND transcript > $3
    UNION ALL SELECT (SELECT min(transcript) {_MESSAGES} AND transcript > chat)
    FROM found WHERE chat IS NOT NULL
) SELECT chat, (SELECT at {_MESSAGES} AND transcript = chat ORDER BY position DESC LIMIT 1)
FROM found WHERE chat IS NOT NULL LIMIT $4
"""

_MOST_LINKED, _KEPT_CHARACTERS = 200, 1_000_000
_STATE = (
    "(SELECT state FROM long_term_states "
    "WHERE (generation, space, kind, name) = ($1, $2, '{}', reached.id))"
)
# Links are found in the text, as Postgres cannot parse JSON that holds a NUL. One that is missed is
# asked for later. The ids that were given come first, so the limit never cuts them.
_ANNOTATED = rf"""
WITH RECURSIVE reached (id) AS (
    SELECT unnest($3::text[]) COLLATE "C" UNION
    SELECT link[1] FROM reached,
        regexp_matches({_STATE.format(Annotation.KIND)}, '\["([^"\\]+)",\d+,"', 'g') link
)
SELECT id, {_STATE.format(Record.KIND)}, {_STATE.format(Annotation.KIND)} FROM reached LIMIT $4
"""


class PostgresRecordStore(PostgresStore, Browsing):
    COLUMNS = {
        "record_kind": "text",
        "position": "bigint",
        "transcript": "text",
        "at": "timestamptz",
        "created_at": "timestamptz",
        "updated_at": "timestamptz",
    }
    SCHEMA = _SCHEMA
    WITH_EACH_COMMIT = _NOTE_CHANGES

    def __init__(self, postgres: Postgres) -> None:
        PostgresStore.__init__(self, LONG_TERM, postgres)
        Browsing.__init__(self)

    def columns(self, state: State) -> Sequence[object]:
        if not isinstance(state, Record):
            return super().columns(state)
        transcript = state.conversation if state.envelope else None
        return state.kind, state.position, transcript, state.at, state.created_at, state.updated_at

    async def notes(self, scope: Scope, start: int | None) -> list[Note]:
        rows = await self.fetch(
            f"SELECT seq, stamp, CASE WHEN seq > $3 THEN ids ELSE '{{}}' END {_OF_THE_SPACE} "
            f"AND seq >= coalesce($3, (SELECT max(seq) {_OF_THE_SPACE})) ORDER BY seq",
            *scope,
            start,
        )
        return [Note(*row) for row in rows]

    async def at_positions(self, scope: Scope, positions: Sequence[int]) -> list[Record]:
        rows = await self.fetch(
            "SELECT state FROM unnest($3::bigint[]) asked, LATERAL ("
            "SELECT state FROM long_term_states "
            "WHERE generation = $1 AND space = $2 AND position = asked LIMIT 1) found",
            *scope,
            positions,
        )
        return [_record(data) for (data,) in rows]

    async def scrub(self, spaces: Collection[str]) -> None:
        for space in spaces:
            sql = "UPDATE long_term_changes SET stamp = $1, ids = '{}' WHERE space = $2"
            await self.fetch(sql, new_id(), space)

    async def drop(self, generation: int) -> None:
        await super().drop(generation)
        await self.fetch("DELETE FROM long_term_changes WHERE generation = $1", generation)

    async def close(self) -> None:
        self._copies.clear()

    async def page(
        self,
        scope: Scope,
        *,
        kinds: Collection[Kind] | None,
        after: int,
        limit: int,
        newest_first: bool = False,
    ) -> list[Record]:
        # Spelled out, so that a few decisions among many messages are found by their own index.
        rare = "AND record_kind <> 'message'" if kinds and "message" not in kinds else ""
        of_kinds = "$5::text[] IS NULL" if kinds is None else f"record_kind = ANY($5) {rare}"
        past, order = ("<", "DESC") if newest_first else (">", "ASC")
        rows = await self.fetch(
            "SELECT state FROM long_term_states WHERE generation = $1 AND space = $2 "
            f"AND position {past} $3 AND {of_kinds} ORDER BY position {order} LIMIT $4",
            *scope,
            after,
            limit,
            None if kinds is None else list(kinds),
        )
        return [_record(data) for (data,) in rows]

    async def last_said(self, scope: Scope, *, after: str, limit: int) -> dict[str, datetime]:
        rows = await self.fetch(_LAST_SAID, *scope, after, limit)
        return {row[0]: row[1] for row in rows}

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
        rows = await self.read(
            "SELECT state FROM long_term_states WHERE generation = $1 AND space = $2 "
            "AND transcript = $3 AND position > $4 AND position < $6 "
            f"ORDER BY position {'ASC' if oldest else 'DESC'} LIMIT $5",
            *scope,
            conversation,
            after,
            limit,
            before,
        )
        return [_record(data) for (data,) in (rows if oldest else reversed(rows))]

    async def annotated(self, scope: Scope, ids: Collection[str]) -> Annotated:
        rows = await self.read(_ANNOTATED, *scope, list(ids), _MOST_LINKED + len(ids))
        return {
            id: (record and _record(record), noted and _annotation(noted))
            for id, record, noted in rows
        }

    async def shelved(self, scope: Scope, shelves: Sequence[str], limit: int) -> list[Shelved]:
        rows = await self.read(
            "SELECT state FROM unnest($4::text[]) shelf, LATERAL (SELECT state FROM "
            "long_term_states WHERE generation = $1 AND space = $2 AND kind = $3 "
            "AND name > shelf AND name < shelf || '~' ORDER BY name DESC LIMIT $5) found",
            *scope,
            Shelved.KIND,
            list(shelves),
            limit,
        )
        return [_shelved(data) for (data,) in rows]

    async def due(self, scope: Scope, now: datetime, limit: int) -> list[Due]:
        rows = await self.read(
            "SELECT state FROM long_term_states WHERE generation = $1 AND space = $2 "
            "AND kind = $3 AND name < $4 ORDER BY name LIMIT $5",
            *scope,
            Due.KIND,
            Due.past(now),
            limit,
        )
        return [_decoded(Due, data) for (data,) in rows]


def _decoded(cls: type[S], data: str) -> S:
    return intact(cls, LONG_TERM.decode(cls.KIND, data))


_record = partial(_decoded, Record)
# Each turn's context reads most of these again. Unlike a record, they never reach a caller.
_annotation = memoized_text(partial(_decoded, Annotation), _KEPT_CHARACTERS)
_shelved = memoized_text(partial(_decoded, Shelved), _KEPT_CHARACTERS)
