"""The History port: the saves topic, indexed by space in Postgres. workers/history.py feeds it."""

import asyncio
import contextlib
import time
from collections.abc import Collection, Sequence

from mnemolog.drivers.postgres import Postgres, Tables
from mnemolog.errors import ProjectionBehind, StoreUnavailable
from mnemolog.events.base import Entry, Logged, MemorySave
from mnemolog.events.codec import decode, decode_any
from mnemolog.events.kafka import wire
from mnemolog.events.kafka.erasures import Name, Tail, ids_of, is_erased
from mnemolog.events.kafka.log import KafkaLog
from mnemolog.events.log import Batch, Malformed
from mnemolog.events.values import LAST_POSITION

_PAGE = 500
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
_EVENTS = """
SELECT checkpoint.position, found.* FROM history_checkpoints checkpoint
LEFT JOIN LATERAL (
    SELECT position, event FROM history
    WHERE checkpoint.position >= $3 AND space = $4 AND position > $5 AND position <= $6
    ORDER BY position LIMIT $7
) found ON true
WHERE checkpoint.partition = $1 AND checkpoint.log = $2 ORDER BY 2
"""
_LATEST = """
SELECT position, (SELECT max(position) FROM history WHERE space = $3) FROM history_checkpoints
WHERE partition = $1 AND log = $2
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

    async def events(
        self,
        space: str,
        *,
        after: int = 0,
        upto: int | None = None,
        limit: int | None = None,
        unreadable: bool = False,
    ) -> list[Entry]:
        head = await self.log.head_of(space)
        partition, upto = (
            self.log.partition_of(space),
            LAST_POSITION if upto is None else min(upto, LAST_POSITION),
        )
        entries: list[Entry] = []
        waiting = _Waiting(self._timeout)
        while True:
            page = _PAGE if limit is None else min(_PAGE, limit - len(entries))
            rows = await self.postgres.fetch(
                TABLES, _EVENTS, partition, self.log.identity, head, space, after, upto, page
            )
            if (reached := rows[0][0] if rows else 0) < head:
                await waiting.pause(head, reached)
                continue
            read = decode_any if unreadable else decode
            entries += [Logged(at, read(data)) for _, at, data in rows if at is not None]
            if len(rows) < _PAGE:
                return entries
            after = entries[-1].position

    async def last_position(self, space: str) -> int:
        head, waiting = await self.log.head_of(space), _Waiting(self._timeout)
        partition = self.log.partition_of(space)
        while True:
            rows = await self.postgres.fetch(TABLES, _LATEST, partition, self.log.identity, space)
            reached, last = rows[0] if rows else (0, 0)
            if reached >= head:
                return last or 0
            await waiting.pause(head, reached)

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
            f"LIMIT {10 * _PAGE}",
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
