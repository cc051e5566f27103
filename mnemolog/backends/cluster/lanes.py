"""Drives one worker over the partitions that it has been given, each in a lane of its own.

The worker's checkpoint decides everything. Records that the broker pushes only save a lane from
reading them, so any may be dropped: a lane that is behind reads the log at its own pace, and a
backlog of any length costs no memory.
"""

import asyncio
import contextlib
import logging
import random
import time
from collections.abc import Awaitable, Callable, Collection

from mnemolog.drivers.kafka import Fetched
from mnemolog.errors import MnemologError
from mnemolog.history.folding import describe
from mnemolog.workers.follower import Worker

logger = logging.getLogger("mnemolog")

# It returns whether the worker has more to do.
Deliver = Callable[[Fetched], Awaitable[bool]]

# Seconds between looks for what no record announces: a wipe, a switch, an unfinished erasure.
_LOOK_EVERY = 2.0
_MAX_BACKOFF = 5.0
_MAX_PUSHED_RECORDS = 256
_MAX_PUSHED_BYTES = 1024 * 1024


class Lane:
    """One partition. What arrives while it works on a batch becomes the next batch."""

    def __init__(
        self, worker: Worker, deliver: Deliver, partition: int, slots: asyncio.Semaphore
    ) -> None:
        # The checkpoint as last seen, and the checks since it moved or an attempt ended in order.
        self.position: int | None = None
        self.stuck_for = 0
        self._has_worked = True
        self._worker = worker
        self._deliver = deliver
        self._partition = partition
        self._slots = slots
        self._pushed: Fetched | None = None
        self._look_at = 0.0
        self._failure: str | None = None
        self._busy = self._broken = self._stopping = False
        self._woken = asyncio.Event()
        self._noting: asyncio.Task[None] | None = None
        self._task = asyncio.create_task(self._run())

    def push(self, fetched: Fetched) -> None:
        waiting = self._pushed
        if waiting and waiting.end == fetched.start:
            fetched = waiting._replace(
                end=fetched.end, records=[*waiting.records, *fetched.records]
            )
        records = fetched.records
        if len(records) > _MAX_PUSHED_RECORDS or (
            sum(len(record.value or b"") for record in records) > _MAX_PUSHED_BYTES
        ):
            self.look()
        else:
            self._pushed = fetched
            self._woken.set()

    def look(self) -> None:
        """Have the lane read the log for itself."""
        self._pushed, self._look_at = None, 0.0
        self._woken.set()

    def check(self) -> None:
        """Have the checkpoint noted, and count one more check if the lane is getting nowhere."""
        if self._busy or self._broken:
            self.stuck_for += 1
        # A slow answer is left to come: cancelling it would cost the store a connection.
        if (self._has_worked or self.stuck_for > 1) and (not self._noting or self._noting.done()):
            self._noting = asyncio.create_task(self._note_position())

    async def stop(self, grace: float) -> None:
        """Let the batch in hand finish, if that takes no longer than `grace`."""
        self._stopping = True
        if self._busy:
            await asyncio.wait([self._task], timeout=grace)
        tasks = [task for task in (self._task, self._noting) if task]
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)

    async def _note_position(self) -> None:
        with contextlib.suppress(Exception):  # The lane meets the same error, and reports it.
            self._has_worked = False
            position = await self._worker.position(self._partition)
            if position != self.position:
                self.position, self.stuck_for = position, 0

    async def _run(self) -> None:
        backoff = 0.0
        while not self._stopping:
            self._woken.clear()
            if self._pushed is None and (pause := self._look_at - time.monotonic()) > 0:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(pause):
                        await self._woken.wait()
                continue
            async with self._slots:
                succeeded = await self._attempt()
            backoff = 0 if succeeded else min(max(0.1, 2 * backoff), _MAX_BACKOFF)
            await asyncio.sleep(0 if self._stopping else backoff)

    async def _attempt(self) -> bool:
        self._busy, failure = True, None
        try:
            await self._work()
            self._broken = False
        except Exception as error:
            # An outage is waited out for as long as it lasts. A fault of ours counts as a stall.
            self._broken = not isinstance(error, MnemologError)
            failure = describe(error) if self._broken else str(error)
            self.look()
        self._busy = False
        if not self._broken:
            self.stuck_for = 0
        where = f"{self._worker.name}, partition {self._partition}"
        if failure and self._failure is None:
            logger.warning("%s will be retried: %s", where, failure)
        elif self._failure and failure is None:
            logger.info("%s has recovered.", where)
        self._failure = failure
        return failure is None

    async def _work(self) -> None:
        pushed, self._pushed, now = self._pushed, None, time.monotonic()
        if pushed and now < self._look_at:
            if await self._deliver(pushed):
                self._look_at = 0.0
            self._has_worked = True
            return
        # Set first, so that a `look` during the step is not forgotten.
        self._look_at = now + _LOOK_EVERY * random.uniform(0.75, 1.25)
        if await self._worker.step(self._partition):
            self._has_worked = True
            self._look_at = 0.0


class Lanes:
    """At most `concurrency` of the lanes work at once, and they take turns a batch at a time."""

    def __init__(self, worker: Worker, deliver: Deliver, concurrency: int) -> None:
        self.lanes: dict[int, Lane] = {}
        self._worker = worker
        self._deliver = deliver
        self._slots = asyncio.Semaphore(concurrency)

    def open(self, partitions: Collection[int]) -> None:
        for partition in set(partitions) - set(self.lanes):
            self.lanes[partition] = Lane(self._worker, self._deliver, partition, self._slots)

    def push(self, fetched: Fetched) -> None:
        if lane := self.lanes.get(fetched.partition):
            lane.push(fetched)

    async def close(self, grace: float) -> None:
        lanes, self.lanes = self.lanes, {}
        await asyncio.gather(*(lane.stop(grace) for lane in lanes.values()))
