"""The Log port on the saves topic. A position is an offset plus one."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TypeVar

from mnemolog.drivers.kafka import Fetched, Topic, TopicGone, Trimmed
from mnemolog.drivers.kafka_publisher import Outgoing, Publisher
from mnemolog.errors import CorruptData
from mnemolog.events.base import MemorySave
from mnemolog.events.codec import encode
from mnemolog.events.kafka import wire
from mnemolog.events.kafka.topics import Layout, Topics
from mnemolog.events.log import Batch
from mnemolog.telemetry.messaging import trace_headers

T = TypeVar("T")


class KafkaLog:
    """Its identity is the topic's id, and follows a topic that is made anew."""

    def __init__(self, topics: Topics) -> None:
        self.topics = topics
        self.identity = ""
        self.partitions = 0
        self._kafka = topics.kafka
        self._publisher = Publisher(topics.kafka, topics.saves)
        self._layout: Layout | None = None
        self._opening: asyncio.Task[Layout] | None = None
        self._heads: dict[int, int] = {}

    async def open(self) -> None:
        if self._layout is None:
            await self._open()

    def partition_of(self, space: str) -> int:
        return wire.partition_of(space, self.partitions)

    async def append(self, events: Sequence[MemorySave]) -> list[int]:
        values = [encode(event) for event in events]
        await self.open()
        partitions = [self.partition_of(event.space) for event in events]
        records = list(map(Outgoing, partitions, wire.fresh_keys(len(events)), values))
        return await self._publisher.publish(records, trace_headers())

    async def tombstone(self, partition: int, keys: Sequence[bytes]) -> None:
        """Have compaction remove the records with these keys."""
        await self._publisher.publish([Outgoing(partition, key, None) for key in keys])

    async def read(
        self, partition: int, after: int, limit: int, *, unreadable: bool = False
    ) -> Batch:
        fetched = await self.fetch(partition, after, limit)
        return wire.batch_of(fetched, self.partitions, unreadable=unreadable)

    async def fetch(self, partition: int, after: int, limit: int) -> Fetched:
        """As `read`, but the records as they are stored."""
        try:
            return await self._on_topic(lambda t: self._kafka.fetch(t, partition, after, limit))
        except Trimmed as trimmed:
            raise CorruptData(
                f"Partition {partition} of {self.topics.saves} has lost its records up to position "
                f"{trimmed.start}, to a retention setting or to a deletion. Restore a backup "
                "into a new namespace with `mnemolog restore`."
            ) from None

    async def head(self, partition: int) -> int:
        known = self._heads.get(partition, 0)
        head = await self._on_topic(lambda topic: self._kafka.head(topic, partition))
        if head < known:  # Only a topic that was made anew gets shorter.
            self._layout = None
            await self.open()
        self._heads[partition] = head
        return head

    async def head_of(self, space: str) -> int:
        await self.open()
        return await self.head(self.partition_of(space))

    def restoring(self) -> AbstractContextManager[None]:
        return nullcontext()

    async def close(self) -> None:
        await self._publisher.close()

    async def _open(self) -> Layout:
        # Callers share one attempt, so that in an outage each waits for one timeout at most.
        if self._opening is None or self._opening.done():
            self._opening = asyncio.create_task(self.topics.open())
            self._opening.add_done_callback(lambda task: task.cancelled() or task.exception())
        layout = self._layout = await asyncio.shield(self._opening)
        if self.identity != layout.topic.id.hex:
            self._heads.clear()
        self.identity, self.partitions = layout.topic.id.hex, layout.partitions
        return layout

    async def _on_topic(self, request: Callable[[Topic], Awaitable[T]]) -> T:
        layout = self._layout or await self._open()
        try:
            return await request(layout.topic)
        except TopicGone:
            self._layout = None
            await self.open()
            # The caller's positions are those of the old topic, so it must start again.
            raise self._kafka.server.unavailable(f"{self.topics.saves} was made anew") from None
