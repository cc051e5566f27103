"""The way of a caller's write into the log."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from weakref import WeakValueDictionary

from mnemolog.events.base import Entry, Logged, MemorySave, Write
from mnemolog.events.log import Log
from mnemolog.events.saves import RecordSaved
from mnemolog.events.values import new_id
from mnemolog.producers.drafts import Draft, stamp
from mnemolog.producers.redaction.redactor import Kinds, Redactor
from mnemolog.runtime.lifecycle import (
    Lifecycle,
    MemorySaveCompleted,
    MemorySaveFailed,
    MemorySaveStarted,
    ms,
)
from mnemolog.telemetry.calls import capture_records, writing
from mnemolog.telemetry.messaging import sending
from mnemolog.workers.runners import Runner


class Published(list[Entry]):
    def __init__(self, entries: Sequence[Entry], redacted: Sequence[Kinds]) -> None:
        super().__init__(entries)
        # For each entry, the kinds of secret that were taken out of it.
        self.redacted = redacted


class Writer:
    def __init__(
        self,
        log: Log,
        runner: Runner,
        lifecycle: Lifecycle,
        clock: Callable[[], datetime],
        redactor: Redactor,
    ) -> None:
        self._redactor = redactor
        self._turns = WeakValueDictionary[tuple[str, str], asyncio.Lock]()
        self._log, self._runner, self._lifecycle, self._clock = log, runner, lifecycle, clock
        # The last position that this client wrote in each partition.
        self.written: dict[int, int] = {}
        self._holds: set[asyncio.Future[None]] = set()

    def turn(self, space: str, work: str) -> asyncio.Lock:
        """A lock of this process, for one kind of work in one space."""
        return self._turns.setdefault((space, work), asyncio.Lock())

    @contextmanager
    def held_back(self) -> Iterator[None]:
        """No append begins until the block has ended."""
        self._holds.add(hold := asyncio.get_running_loop().create_future())
        try:
            yield
        finally:
            self._holds.remove(hold)
            hold.set_result(None)

    async def publish(self, space: str, operation: str, drafts: Sequence[Draft]) -> Published:
        """Validate, stamp, redact and append a caller's write, and tell the subscribers."""
        if not self._lifecycle:
            return await self._publish(space, operation, drafts)
        call, began = (
            {"call_id": new_id(), "operation": operation, "space": space},
            time.monotonic(),
        )
        await self._lifecycle.emit(MemorySaveStarted(**call))
        try:
            entries = await self._publish(space, operation, drafts)
        except Exception as error:
            await self._lifecycle.emit(MemorySaveFailed(error=error, duration_ms=ms(began), **call))
            raise
        await self._lifecycle.emit(
            MemorySaveCompleted(
                ids=tuple(e.item if isinstance(e, Write) else e.id for _, e in entries),
                position=entries[-1].position if entries else 0,
                duration_ms=ms(began),
                **call,
            )
        )
        return entries

    async def append(self, events: Sequence[MemorySave]) -> list[Entry]:
        if not events:
            return []
        if self._holds:
            await asyncio.wait(self._holds)
        await self._log.open()
        with sending(self._log, events):
            entries = list(map(Logged, await self._log.append(events), events))
        for position, event in entries:
            partition = self._log.partition_of(event.space)
            self.written[partition] = max(position, self.written.get(partition, 0))
        self._runner.notify()
        return entries

    async def count_as_written(self, space: str) -> None:
        """Have this client's reads wait for all that the space has now, as for its own writes."""
        partition, head = self._log.partition_of(space), await self._log.head_of(space)
        self.written[partition] = max(head, self.written.get(partition, 0))

    async def _publish(self, space: str, operation: str, drafts: Sequence[Draft]) -> Published:
        with writing(operation, space, len(drafts)) as span:
            events = stamp(drafts, space, self._clock())
            kinds: list[Kinds] = [()] * len(events)
            if self._redactor:
                # So that a space's writes keep the order of their calls.
                async with self.turn(space, "redaction"):
                    redacted = await asyncio.to_thread(self._redactor.events, events)
                events, kinds = [each[0] for each in redacted], [each[1] for each in redacted]
            if span.is_recording():
                records = (event for event in events if isinstance(event, RecordSaved))
                capture_records(span, ((record.item, record.words) for record in records))
            return Published(await self.append(events), kinds)
