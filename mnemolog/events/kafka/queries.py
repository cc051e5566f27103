"""The QueryLog port: a Kafka topic keyed by query id, and its index in Postgres."""

import json
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from datetime import datetime

from mnemolog.drivers.kafka import Fetched, Topic, TopicGone, Trimmed
from mnemolog.drivers.kafka_publisher import Outgoing, Publisher
from mnemolog.drivers.postgres import Postgres, Tables
from mnemolog.errors import CorruptData, FormatTooNew
from mnemolog.events.base import Logged
from mnemolog.events.codec import decode_query, encode_query
from mnemolog.events.kafka import wire
from mnemolog.events.kafka.topics import Topics
from mnemolog.events.queries import MemoryQuery
from mnemolog.events.values import MAX_EVENT_BYTES

_PAGE = 500

TABLES = Tables(
    "queries",
    """
DO $$ BEGIN
    IF to_regclass('queries') IS NULL OR to_regclass('queries_checkpoint') IS NULL THEN
        DROP TABLE IF EXISTS queries, queries_checkpoint;
    END IF;
END $$;
CREATE TABLE IF NOT EXISTS queries (
    id text COLLATE "C" PRIMARY KEY, position bigint NOT NULL, spaces text[] NOT NULL,
    recorded_at timestamptz NOT NULL, event bytea NOT NULL
);
CREATE INDEX IF NOT EXISTS queries_by_position ON queries (position);
CREATE INDEX IF NOT EXISTS queries_by_time ON queries (recorded_at);
CREATE INDEX IF NOT EXISTS queries_by_space ON queries USING gin (spaces);
CREATE TABLE IF NOT EXISTS queries_checkpoint (
    one boolean PRIMARY KEY DEFAULT true, log text NOT NULL, position bigint NOT NULL,
    -- When each replaced record's segment is old enough to be closed, and so compacted.
    rolls timestamptz[] NOT NULL DEFAULT '{}'
)
""",
)

# One statement, so that a frozen process holds no lock.
_INDEX = """
WITH moved AS (
    UPDATE queries_checkpoint
    SET position = $3,
        rolls = CASE WHEN $10 THEN rolls || (now() + make_interval(secs => $11)) ELSE rolls END
    WHERE log = $1 AND position = $2 RETURNING 1
), expired AS (
    DELETE FROM queries WHERE id = ANY ($9::text[]) AND EXISTS (SELECT FROM moved)
)
INSERT INTO queries
SELECT id, position, ARRAY(SELECT json_array_elements_text(spaces::json)), recorded_at, event
FROM unnest($4::text[], $5::bigint[], $6::text[], $7::timestamptz[], $8::bytea[])
    AS new (id, position, spaces, recorded_at, event)
WHERE EXISTS (SELECT FROM moved)
ON CONFLICT (id) DO UPDATE SET event = excluded.event
"""

_START_AGAIN = """
WITH begun AS (
    INSERT INTO queries_checkpoint (log, position) VALUES ($1, 0)
    ON CONFLICT (one) DO UPDATE SET log = $1, position = 0 WHERE queries_checkpoint.log <> $1
    RETURNING 1
)
DELETE FROM queries WHERE EXISTS (SELECT FROM begun)
"""


class KafkaQueryLog:
    """Appending needs only Kafka. Whoever reads brings the index up to date first.

    The history worker calls `tend`, so that a reader seldom finds much to do.
    """

    def __init__(self, topics: Topics, postgres: Postgres) -> None:
        self._topics = topics
        self._kafka = topics.kafka
        self._postgres = postgres
        self._publisher = Publisher(topics.kafka, topics.queries)
        self._topic: Topic | None = None
        self._expire_before: datetime | None = None

    async def append(self, queries: Sequence[MemoryQuery]) -> None:
        await self._open()
        await self._publisher.publish([Outgoing(0, q.id.encode(), _encode(q)) for q in queries])

    async def get(self, query_id: str) -> MemoryQuery | None:
        await self._catch_up()
        rows = await self._postgres.fetch(
            TABLES, "SELECT event FROM queries WHERE id = $1", query_id
        )
        return decode_query(rows[0][0]) if rows else None

    async def scan(
        self, spaces: Collection[str] | None = None, *, after: int = 0
    ) -> AsyncIterator[Logged[MemoryQuery]]:
        await self._catch_up()
        concerned, names = ("", []) if spaces is None else ("AND spaces && $2", [list(spaces)])
        while rows := await self._postgres.fetch(
            TABLES,
            f"SELECT position, event FROM queries WHERE position > $1 {concerned} "
            f"ORDER BY position LIMIT {_PAGE}",
            after,
            *names,
        ):
            for position, data in rows:
                yield Logged(position, decode_query(data))
            after = rows[-1][0]

    async def latest(self, space: str, upto: int, limit: int) -> list[Logged[MemoryQuery]]:
        await self._catch_up()
        rows = await self._postgres.fetch(
            TABLES,
            "SELECT position, event FROM queries WHERE spaces && $1 AND position <= $2 "
            "ORDER BY position DESC LIMIT $3",
            [space],
            upto,
            limit,
        )
        return [Logged(position, decode_query(data)) for position, data in reversed(rows)]

    async def head(self) -> int:
        async with self._current_topic() as topic:
            return await self._kafka.head(topic, 0)

    async def expire(self, before: datetime) -> None:
        """It is done at the next reading, so that recording a query never waits for Postgres."""
        self._expire_before = max(before, self._expire_before or before)

    async def scrub(self) -> None:
        await self._catch_up()

    async def tend(self) -> None:
        """Catch up, and close the segments that hold replaced records when they are due."""
        await self._catch_up()
        due = "SELECT max(roll) FROM queries_checkpoint, unnest(rolls) roll WHERE roll <= now()"
        [(reached,)] = await self._postgres.fetch(TABLES, due)
        if reached is not None:
            # Kafka never compacts the open segment, and closes it only when a record arrives.
            await self._publisher.publish([Outgoing(0, wire.fresh_keys(1)[0], None)])
            await self._postgres.fetch(
                TABLES,
                "UPDATE queries_checkpoint "
                "SET rolls = ARRAY(SELECT roll FROM unnest(rolls) roll WHERE roll > $1)",
                reached,
            )

    async def close(self) -> None:
        await self._publisher.close()

    async def _open(self) -> Topic:
        if self._topic is None:
            self._topic = await self._topics.require(self._topics.queries)
        return self._topic

    async def _catch_up(self) -> None:
        await self._reach_head()
        while before := self._expire_before:
            old = f"SELECT id FROM queries WHERE recorded_at < $1 LIMIT {10 * _PAGE}"
            if rows := await self._postgres.fetch(TABLES, old, before):
                # The topic's retention goes by whole segments, which could keep a record after
                # the index, and so an erasure, has lost sight of it.
                await self._publisher.publish([Outgoing(0, id.encode(), None) for (id,) in rows])
                await self._reach_head()
            elif before == self._expire_before:
                self._expire_before = None

    @asynccontextmanager
    async def _current_topic(self) -> AsyncIterator[Topic]:
        self._topic = topic = await self._topics.require(self._topics.queries)
        try:
            yield topic
        except TopicGone:
            raise self._kafka.server.unavailable(f"{topic.name} was deleted") from None

    async def _reach_head(self) -> None:
        async with self._current_topic() as topic:
            head = await self._kafka.head(topic, 0)
            while (position := await self._position(topic)) < head:
                try:
                    fetched = await self._kafka.fetch(topic, 0, position, _PAGE)
                except Trimmed as trimmed:
                    fetched = Fetched(0, position, trimmed.start, [])
                await self._index(topic, fetched)

    async def _position(self, topic: Topic) -> int:
        # It names both tables, so that the loss of either is noticed.
        stored = (
            "SELECT position FROM queries_checkpoint "
            "WHERE log = $1 AND NOT EXISTS (SELECT FROM queries WHERE false)"
        )
        while not (rows := await self._postgres.fetch(TABLES, stored, topic.id.hex)):
            await self._postgres.fetch(TABLES, _START_AGAIN, topic.id.hex)
        return int(rows[0][0])

    async def _index(self, topic: Topic, fetched: Fetched) -> None:
        found: dict[str, tuple[int, MemoryQuery, bytes]] = {}
        expired: set[str] = set()
        for position, key, value, _ in fetched.records:
            name = (key or b"").decode(errors="replace").replace("\0", "")
            if value is None:
                found.pop(name, None)
                expired.add(name)
            elif (query := _decode(value)) and query.id == name:
                expired.discard(name)
                found[name] = (found[name][0] if name in found else position, query, value)
        rows = found.values()
        redacted = any(query.erased for _, query, _ in rows)
        await self._postgres.fetch(
            TABLES,
            _INDEX,
            topic.id.hex,
            fetched.start,
            fetched.end,
            list(found),
            [position for position, _, _ in rows],
            [json.dumps(sorted(query.spaces)) for _, query, _ in rows],
            [query.recorded_at for _, query, _ in rows],
            [value for _, _, value in rows],
            list(expired),
            redacted,
            await self._topics.roll_delay(topic.name) if redacted else 0,
        )


def _encode(query: MemoryQuery) -> bytes:
    data = encode_query(query).encode()
    if len(data) <= MAX_EVENT_BYTES:
        return data
    note = {"erased": False, "error": "The record was too large to keep.", "positions": {}}
    return query.redacted().model_copy(update=note).model_dump_json().encode()


def _decode(value: bytes) -> MemoryQuery | None:
    """No tier depends on this stream, so a record that cannot be read is passed over."""
    try:
        query = decode_query(value)
    except (CorruptData, FormatTooNew):
        return None
    return None if any("\0" in space for space in query.positions) else query
