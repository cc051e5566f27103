"""The History port: the saves topic, indexed by space in Postgres. The history worker feeds it."""

import asyncio
import contextlib
import time
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

from mnemolog.drivers.postgres import Postgres, Tables
from mnemolog.errors import ProjectionBehind, StoreUnavailable
from mnemolog.events.base import Entry, Logged, MemorySave
from mnemolog.events.codec import Unreadable, decode, decode_any
from mnemolog.events.kafka import wire
from mnemolog.events.kafka.erasures import Name, Tail, ids_of, is_erased
from mnemolog.events.kafka.log import KafkaLog
from mnemolog.events.log import UNINDEXED, Batch, Malformed, TooMany, having
from mnemolog.events.names import FORKS, key_of, keys_of
from mnemolog.events.saves import ForkBegun
from mnemolog.events.values import LAST_POSITION
from mnemolog.process.turns import give_way

_PAGE, _TOMBSTONES = 200, 5000
# A partition this short is quicker to read than to wait for Postgres, which may be down.
_SHORT_LOG = 1000

TABLES = Tables(
    "history",
    """
-- If one table is lost, the checkpoints no longer describe the rest.
DO $$ BEGIN
    IF to_regclass('history') IS NULL OR to_regclass('history_checkpoints') IS NULL
        OR to_regclass('history_erased') IS NULL OR to_regclass('history_malformed') IS NULL
        OR to_regclass('history_tombstones') IS NULL
    THEN
        DROP TABLE IF EXISTS
            history, history_checkpoints, history_erased, history_malformed, history_tombstones;
    END IF;
END $$;
CREATE TABLE IF NOT EXISTS history (
    space text COLLATE "C", position bigint, id text NOT NULL, is_erasure boolean NOT NULL,
    -- A JSON array of the ids of the events that this one was derived from.
    origins text, key bytea NOT NULL, event bytea NOT NULL,
    PRIMARY KEY (space, position)
);
CREATE INDEX IF NOT EXISTS history_erasures ON history (space, position) WHERE is_erasure;
-- The keys of an event's names, and its recorded time. An earlier release left them empty.
ALTER TABLE history ADD IF NOT EXISTS names bigint[], ADD IF NOT EXISTS recorded float8;
CREATE INDEX IF NOT EXISTS history_names ON history USING gin (names) WITH (fastupdate = off)
    WHERE names IS NOT NULL;
CREATE INDEX IF NOT EXISTS history_times ON history (space, recorded) WHERE names IS NOT NULL;
CREATE INDEX IF NOT EXISTS history_unnamed ON history (space, position) WHERE names IS NULL;
CREATE TABLE IF NOT EXISTS history_checkpoints (
    partition int PRIMARY KEY, log text NOT NULL, position bigint NOT NULL
);
CREATE TABLE IF NOT EXISTS history_erased (
    space text COLLATE "C", id text COLLATE "C", PRIMARY KEY (space, id)
);
CREATE TABLE IF NOT EXISTS history_malformed (
    partition int, position bigint, reason text NOT NULL, PRIMARY KEY (partition, position)
);
-- Tombstones that Kafka has yet to get. One without a key only closes the open segment.
CREATE TABLE IF NOT EXISTS history_tombstones (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, partition int NOT NULL, key bytea,
    due timestamptz NOT NULL DEFAULT now()
)
""",
)

# The checkpoint comes from the same snapshot as the rows, so a wipe cannot pass for an empty space.
_ONCE_REACHED = """
SELECT checkpoint.position, found.* FROM history_checkpoints checkpoint
LEFT JOIN LATERAL (SELECT * FROM ({}) rows WHERE checkpoint.position >= $3) found ON true
WHERE checkpoint.partition = $1 AND checkpoint.log = $2 ORDER BY 2
"""
_IN_RANGE = "FROM history WHERE space = $4 AND position > $5 AND position <= $6"
_EVENTS = f"SELECT position, event {_IN_RANGE} ORDER BY position LIMIT $7"
_LATEST = f"SELECT position, event {_IN_RANGE} ORDER BY position DESC LIMIT $7"
_COUNT = f"SELECT count(*) FROM (SELECT {_IN_RANGE} ORDER BY position LIMIT $7) counted"
_LAST = "SELECT max(position) FROM history WHERE space = $4"
_UNNAMED = f"""(
    SELECT position, event, false FROM history WHERE space = $4 AND names IS NULL
    ORDER BY position LIMIT {UNINDEXED + 1}
)"""
# Materialised, or a LIMIT tempts the planner to scan the table for matches that it expects early.
_NAMED = f"""
WITH found AS MATERIALIZED (SELECT space, position FROM history WHERE names && $5::bigint[])
SELECT position, (SELECT event FROM history WHERE (space, position) = ($4, few.position)), true
FROM (SELECT position FROM found WHERE space = $4 LIMIT $6) few UNION ALL {_UNNAMED}
"""
_RECORDED_AFTER = f"""(
    SELECT position, NULL::bytea, true FROM history
    WHERE space = $4 AND recorded > $5 AND names IS NOT NULL ORDER BY recorded LIMIT $6
) UNION ALL {_UNNAMED}
"""
_FORKS = """
SELECT position, event FROM history WHERE names && $1::bigint[] UNION ALL
SELECT position, event FROM history WHERE names IS NULL AND event LIKE '%"fork.begun"%'
"""
_TO_NAME = f"""
SELECT space, position, event FROM history WHERE names IS NULL AND (space, position) > ($1, $2)
ORDER BY space, position LIMIT {10 * _PAGE}
"""
_NAME = """
UPDATE history SET names = given.names::bigint[], recorded = given.recorded
FROM unnest($1::text[], $2::bigint[], $3::text[], $4::float8[])
    AS given (space, position, names, recorded)
WHERE (history.space, history.position) = (given.space, given.position)
"""
_ERASED = """
SELECT checkpoint.position, erased.space, erased.id FROM history_checkpoints checkpoint
LEFT JOIN history_erased erased ON erased.space = ANY ($3) AND erased.id = ANY ($4)
WHERE checkpoint.partition = $1 AND checkpoint.log = $2
"""
# One index seek a space, where DISTINCT would visit every event.
_SPACES = """
WITH RECURSIVE found (name) AS (
    SELECT min(space) FROM history
    UNION ALL
    SELECT (SELECT min(space) FROM history WHERE space > name) FROM found WHERE name IS NOT NULL
) SELECT name FROM found WHERE name IS NOT NULL
"""


class PostgresHistory:
    """A read waits for the index to reach the log's head, even if it asks for less.

    An index that is behind, or is being rebuilt, still holds events that a later erasure removes.
    """

    def __init__(self, log: KafkaLog, postgres: Postgres, *, timeout: float) -> None:
        self.log = log
        self.postgres = postgres
        self._timeout = timeout
        self._tail = Tail(log)
        # How far `index_more` has got. It passes over what this release cannot read.
        self._named_upto = ("", 0)

    async def events(
        self,
        space: str,
        *,
        after: int = 0,
        upto: int | None = None,
        limit: int | None = None,
        unreadable: bool = False,
    ) -> list[Entry]:
        head, read = await self.log.head_of(space), decode_any if unreadable else decode
        upto = LAST_POSITION if upto is None else min(upto, LAST_POSITION)
        entries: list[Entry] = []
        while True:
            page = _PAGE if limit is None else min(_PAGE, limit - len(entries))
            rows = await self._rows(_EVENTS, space, after, upto, page, head=head)
            entries += [Logged(at, read(data)) for at, data in rows]
            if len(rows) < _PAGE:
                return entries
            after = entries[-1].position

    async def latest(self, space: str, upto: int, limit: int) -> list[Entry]:
        rows = await self._rows(_LATEST, space, 0, upto, limit)
        return [Logged(at, decode_any(data)) for at, data in rows]

    async def count(self, space: str, *, after: int = 0, upto: int, most: int) -> int:
        rows = await self._rows(_COUNT, space, after, upto, most)
        return rows[0][0] if rows else 0

    async def named(self, space: str, names: Collection[str], *, most: int) -> list[Entry]:
        keys = [key_of(space, name) for name in names]
        rows = _within(most, await self._rows(_NAMED, space, keys, most + 1))
        wanted, entries = set(names), []
        for start in range(0, len(rows), _PAGE):
            if start:
                await give_way()
            page = rows[start : start + _PAGE]
            entries += having(wanted, (Logged(at, decode(data)) for at, data, _ in page))
        return entries

    async def recorded_after(self, space: str, moment: datetime, *, most: int) -> list[int]:
        rows = _within(most, await self._rows(_RECORDED_AFTER, space, moment.timestamp(), most + 1))
        return [at for at, data, is_found in rows if is_found or decode(data).recorded_at > moment]

    async def forks(self, space: str) -> list[Entry]:
        await self._catch_up()
        rows = await self.postgres.fetch(TABLES, _FORKS, [key_of(space, FORKS)])
        found = (Logged(at, decode_any(data)) for at, data in rows)
        return [e for e in found if isinstance(e.event, ForkBegun) and e.event.origin == space]

    async def index_more(self) -> bool:
        rows = await self.postgres.fetch(TABLES, _TO_NAME, *self._named_upto)
        events = ((space, at, decode_any(data)) for space, at, data in rows)
        if named := [(space, at, *its) for space, at, e in events if (its := indexed_by(e))[0]]:
            await self.postgres.fetch(TABLES, _NAME, *zip(*named, strict=True))
        self._named_upto = (rows[-1][0], rows[-1][1]) if rows else ("", 0)
        return bool(rows)

    async def last_position(self, space: str) -> int:
        rows = await self._rows(_LAST, space)
        return rows[0][0] if rows else 0

    async def erasures(self, space: str) -> list[Entry]:
        await self.log.open()
        rows = await self.postgres.fetch(
            TABLES,
            "SELECT position, event FROM history WHERE space = $1 AND is_erasure "
            "AND EXISTS (SELECT FROM history_checkpoints WHERE log = $2) ORDER BY position",
            space,
            self.log.identity,
        )
        return [Logged(position, decode(data)) for position, data in rows]

    async def spaces(self) -> list[str]:
        await self._catch_up()
        return [name for (name,) in await self.postgres.fetch(TABLES, _SPACES)]

    async def without_erased(self, batch: Batch) -> Batch:
        """It needs neither Postgres nor the history worker: they only shorten the search."""
        if not batch.entries:
            return batch
        head, reached = await self.log.head(batch.partition), 0
        indexed: set[Name] = set()
        if head > _SHORT_LOG:
            with contextlib.suppress(StoreUnavailable):
                events = [event for _, event in batch.entries]
                reached, indexed = await self.erased_among(batch.partition, events)
        recent = await self._tail.erased(batch.partition, reached, head)
        left = [
            entry
            for entry in batch.entries
            if not (is_erased(entry.event, indexed) or is_erased(entry.event, recent))
        ]
        return batch._replace(entries=left)

    async def erased_among(
        self, partition: int, events: Sequence[MemorySave]
    ) -> tuple[int, set[Name]]:
        """The index's position, and the erasures up to there that bear on these events."""
        spaces = list({event.space for event in events})
        rows = await self.postgres.fetch(
            TABLES, _ERASED, partition, self.log.identity, spaces, ids_of(events)
        )
        return rows[0][0] if rows else 0, {(row[1], row[2]) for row in rows if row[1] is not None}

    async def unscrubbed(self) -> list[Entry]:
        """None is left to a client: the workers finish erasures."""
        return []

    async def scrub(self, finished: Collection[int] = ()) -> None:
        await self._catch_up()
        for partition in range(self.log.partitions):
            await self.send_tombstones(partition)

    async def positions(self) -> list[int]:
        """How far the index has got in each partition."""
        await self.log.open()
        rows = await self.postgres.fetch(
            TABLES,
            "SELECT partition, position FROM history_checkpoints WHERE log = $1",
            self.log.identity,
        )
        reached = {row[0]: row[1] for row in rows}
        return [reached.get(partition, 0) for partition in range(self.log.partitions)]

    async def malformed(self, limit: int) -> tuple[int, list[Malformed]]:
        """How many records are no events, and the latest of them, as far as the index has got."""
        rows = await self.postgres.fetch(
            TABLES,
            "SELECT partition, position, reason, count(*) OVER () FROM history_malformed "
            "ORDER BY position DESC, partition LIMIT $1",
            limit,
        )
        return rows[0][3] if rows else 0, sorted(Malformed(*row[:3]) for row in rows)

    async def send_tombstones(self, partition: int) -> None:
        """Kafka first, then the table: a crash in between only sends them twice."""
        while rows := await self.postgres.fetch(
            TABLES,
            "SELECT number, key FROM history_tombstones WHERE partition = $1 AND due <= now() "
            f"LIMIT {_TOMBSTONES}",
            partition,
        ):
            keys = [key for _, key in rows if key is not None]
            await self.log.tombstone(partition, keys or wire.fresh_keys(1))
            # Kafka never compacts the open segment, and closes it only when a record arrives.
            delay = await self.log.topics.roll_delay(self.log.topics.saves) if keys else None
            await self.postgres.fetch(
                TABLES,
                "WITH sent AS (DELETE FROM history_tombstones WHERE number = ANY ($2)) "
                "INSERT INTO history_tombstones (partition, due) "
                "SELECT $1, now() + make_interval(secs => $3) WHERE $3 IS NOT NULL",
                partition,
                [number for number, _ in rows],
                delay,
            )

    async def _rows(
        self, query: str, space: str, *values: object, head: int | None = None
    ) -> list[tuple[Any, ...]]:
        """A query's rows by their first column, once the index has reached the log's head."""
        head = await self.log.head_of(space) if head is None else head
        sql, waiting = _ONCE_REACHED.format(query), _Waiting(self._timeout)
        given = (self.log.partition_of(space), self.log.identity, head, space, *values)
        while True:
            rows = await self.postgres.fetch(TABLES, sql, *given)
            if (reached := rows[0][0] if rows else 0) >= head:
                return [tuple(row)[1:] for row in rows if row[1] is not None]
            await waiting.pause(head, reached)

    async def _catch_up(self) -> None:
        await self.log.open()
        heads = await asyncio.gather(*map(self.log.head, range(self.log.partitions)))
        waiting = _Waiting(self._timeout)
        while behind := [
            (head, reached)
            for head, reached in zip(heads, await self.positions(), strict=True)
            if reached < head
        ]:
            await waiting.pause(*behind[0])


def indexed_by(event: MemorySave) -> tuple[str | None, float]:
    """The columns `names`, as an array's text, and `recorded`."""
    names = None if isinstance(event, Unreadable) else f"{{{str(keys_of(event))[1:-1]}}}"
    return names, event.recorded_at.timestamp()


def _within(most: int, rows: list[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
    """A row's last column says whether an index found it, or it is not indexed yet."""
    found = sum(row[-1] for row in rows)
    if found > most or len(rows) - found > UNINDEXED:
        raise TooMany
    return rows


class _Waiting:
    def __init__(self, timeout: float) -> None:
        self._began = time.monotonic()
        self._timeout = timeout

    async def pause(self, wanted: int, reached: int) -> None:
        waited = time.monotonic() - self._began
        if waited >= self._timeout:
            raise ProjectionBehind(
                f"The log is at position {wanted}, but history has only reached {reached}. The "
                "writes are safe, so do not save again. Repeat the call, or check the history "
                "worker with `mnemolog status`."
            )
        await asyncio.sleep(min(max(0.002, waited / 8), 0.2))
