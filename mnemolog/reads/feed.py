"""A reader's place in the log, from which it is given each later event once."""

import asyncio
import time
from collections import deque
from collections.abc import Sequence
from copy import deepcopy

from mnemolog.errors import InvalidInput, NotFound
from mnemolog.events.base import Entry
from mnemolog.events.log import Batch, Log
from mnemolog.runtime.parts import Parts

_PAGE = 200
# Further behind than this, one space is read through the history index.
_FAR = 2_000
# Seconds between looks for what other clients have appended: while events come, and after a lull.
_EAGER, _IDLE, _LULL = 0.002, 0.05, 10.0


class Feed:
    def __init__(self, space: str | None, after: list[int] | None) -> None:
        self._space, self._after = space, after
        # By partition: how far events have been given out, and how far they have been read.
        self._given: dict[int, int] = {}
        self._read: dict[int, int] = {}
        self._waiting: deque[Entry] = deque()
        # The partition of what is waiting, and its head when that was last checked for erasures.
        self._partition = self._checked = 0
        self._last_event = time.monotonic()
        self._is_behind = self._is_closed = False
        self._lock = asyncio.Lock()

    @property
    def positions(self) -> list[int]:
        return list(self._given.values())

    def close(self) -> None:
        self._is_closed = True

    async def begin(self, parts: Parts) -> None:
        log = parts.log
        with parts.writer.held_back():  # A save that follows the call must come after the start.
            await log.open()
            partitions = [log.partition_of(self._space)] if self._space else range(log.partitions)
            heads = await _heads(log, partitions)
        after = (
            [heads[partition] for partition in partitions] if self._after is None else self._after
        )
        if after == [0]:
            after = [0] * len(partitions)
        if len(after) != len(partitions):
            raise InvalidInput(
                f"This watch reads {len(partitions)} of the log's partitions, so after needs as "
                "many positions. Pass the `positions` of the earlier watch, or 0 for all."
            )
        for partition, position in zip(partitions, after, strict=True):
            if position > heads[partition]:
                raise NotFound(
                    f"There is no position {position}: the log ends at {heads[partition]}."
                )
        self._given = dict(zip(partitions, after, strict=True))
        self._read = dict(self._given)

    async def next(self, parts: Parts, timeout: float | None, stop: asyncio.Event) -> Entry | None:
        """The same entry until `advance`, so that a reader who is cancelled loses none.

        None if it is closed, if `stop` is set, or if nothing comes within the timeout.
        """
        async with self._lock:
            return await self._next(parts, timeout, stop)

    def advance(self) -> None:
        """The reader has got the entry. It may say so from its own thread."""
        self._given[self._partition] = self._waiting.popleft().position

    async def _next(self, parts: Parts, timeout: float | None, stop: asyncio.Event) -> Entry | None:
        began = time.monotonic()
        while not (self._is_closed or stop.is_set()):
            looked = time.monotonic()
            if self._waiting:
                await self._drop_erased(parts)
            if not self._waiting and await self._read_on(parts) and not self._waiting:
                await asyncio.sleep(0)
                if self._is_behind:
                    continue
            if self._waiting:
                self._last_event = time.monotonic()
                return deepcopy(self._waiting[0])  # The workers may hold the same event.
            self._given, now = dict(self._read), time.monotonic()
            left = float("inf") if timeout is None else began + timeout - now
            if left <= 0:
                break
            # Looking takes at most about a third of the time.
            pause = _IDLE if now - self._last_event > _LULL else max(_EAGER, 2 * (now - looked))
            await parts.workers.runner.appended.wait(min(pause, _IDLE, left))
        return None

    async def _read_on(self, parts: Parts) -> bool:
        """Read a page of the next partition that has one. Return whether any had."""
        order = sorted(self._read, key=lambda partition: partition <= self._partition)
        heads = await _heads(parts.log, order)
        behind = [partition for partition in order if self._read[partition] < heads[partition]]
        if not behind:
            return False
        partition, head = behind[0], heads[behind[0]]
        after = self._read[partition]
        if self._space and head - after > _FAR:
            entries = await parts.history.events(self._space, after=after, upto=head, limit=_PAGE)
            end = entries[-1].position if len(entries) == _PAGE else head
        else:
            batch = await parts.log.read(partition, after, _PAGE)
            own = [entry for entry in batch.entries if self._space in (None, entry.event.space)]
            batch = await parts.history.without_erased(batch._replace(entries=own))
            entries, end = list(batch.entries), batch.end
        self._waiting, self._read[partition] = deque(entries), end
        self._partition, self._checked = partition, head
        self._is_behind = end > after and (end < head or len(behind) > 1)
        return True

    async def _drop_erased(self, parts: Parts) -> None:
        """The reader may have kept these waiting for any length of time."""
        partition = self._partition
        if (head := await parts.log.head(partition)) != self._checked:
            start, end = self._given[partition], self._read[partition]
            left = await parts.history.without_erased(
                Batch(partition, start, end, [*self._waiting])
            )
            self._waiting, self._checked = deque(left.entries), head


async def _heads(log: Log, partitions: Sequence[int]) -> dict[int, int]:
    return dict(zip(partitions, await asyncio.gather(*map(log.head, partitions)), strict=True))
