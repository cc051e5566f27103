"""Long-term records in Postgres, with the views `records` and `decisions` for people's own SQL."""

from collections.abc import Collection, Sequence
from datetime import datetime

from mnemolog.drivers.postgres import Postgres
from mnemolog.events.saves import Kind
from mnemolog.events.values import LAST_POSITION
from mnemolog.projections.base import Scope, State, intact
from mnemolog.projections.long_term.fold import LONG_TERM
from mnemolog.projections.long_term.record import Due, Record
from mnemolog.projections.long_term.statements import Shelved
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


class PostgresRecordStore(PostgresStore):
    COLUMNS = {
        "record_kind": "text",
        "position": "bigint",
        "transcript": "text",
        "at": "timestamptz",
        "created_at": "timestamptz",
        "updated_at": "timestamptz",
    }
    SCHEMA = _SCHEMA

    def __init__(self, postgres: Postgres) -> None:
        super().__init__(LONG_TERM, postgres)

    def columns(self, state: State) -> Sequence[object]:
        if not isinstance(state, Record):
            return super().columns(state)
        transcript = state.conversation if state.envelope else None
        return state.kind, state.position, transcript, state.at, state.created_at, state.updated_at

    async def page(
        self, scope: Scope, *, kinds: Collection[Kind] | None, after: int, limit: int
    ) -> list[Record]:
        # Spelled out, so that a few decisions among many messages are found by their own index.
        rare = "AND record_kind <> 'message'" if kinds and "message" not in kinds else ""
        of_kinds = "$5::text[] IS NULL" if kinds is None else f"record_kind = ANY($5) {rare}"
        rows = await self.fetch(
            "SELECT state FROM long_term_states WHERE generation = $1 AND space = $2 "
            f"AND position > $3 AND {of_kinds} ORDER BY position LIMIT $4",
            *scope,
            after,
            limit,
            None if kinds is None else list(kinds),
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
        rows = await self.fetch(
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

    async def shelved(self, scope: Scope, shelves: Sequence[str], limit: int) -> list[Shelved]:
        rows = await self.fetch(
            "SELECT state FROM unnest($4::text[]) shelf, LATERAL (SELECT state FROM "
            "long_term_states WHERE generation = $1 AND space = $2 AND kind = $3 "
            "AND name > shelf AND name < shelf || '~' ORDER BY name DESC LIMIT $5) found",
            *scope,
            Shelved.KIND,
            list(shelves),
            limit,
        )
        return [intact(Shelved, LONG_TERM.decode(Shelved.KIND, data)) for (data,) in rows]

    async def due(self, scope: Scope, now: datetime, limit: int) -> list[Due]:
        rows = await self.fetch(
            "SELECT state FROM long_term_states WHERE generation = $1 AND space = $2 "
            "AND kind = $3 AND name < $4 ORDER BY name LIMIT $5",
            *scope,
            Due.KIND,
            Due.past(now),
            limit,
        )
        return [intact(Due, LONG_TERM.decode(Due.KIND, data)) for (data,) in rows]


def _record(data: str) -> Record:
    return intact(Record, LONG_TERM.decode(Record.KIND, data))
