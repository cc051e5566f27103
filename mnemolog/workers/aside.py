"""Long work for one space, done beside a worker's batches so that the other spaces go on."""

import asyncio
from collections.abc import Coroutine, Iterable
from typing import Any, TypeVar

T = TypeVar("T")

# How soon a worker with nothing else to do looks for what other processes have appended.
_LOOK_EVERY = 0.02


class Signal:
    """Wakes whoever is waiting when it is given."""

    def __init__(self) -> None:
        self._next: asyncio.Future[None] | None = None

    def give(self) -> None:
        given, self._next = self._next, None
        if given:
            given.set_result(None)

    async def wait(self, timeout: float, tasks: Iterable[asyncio.Task[Any]] = ()) -> None:
        """Also ends with the first of `tasks`."""
        self._next = self._next or asyncio.get_running_loop().create_future()
        await asyncio.wait(
            [self._next, *tasks], timeout=timeout, return_when=asyncio.FIRST_COMPLETED
        )


class Aside:
    """One worker's tasks. Whoever starts one looks at its outcome, or cancels it."""

    def __init__(self, appended: Signal) -> None:
        self.appended = appended
        self._running: dict[asyncio.Task[Any], None] = {}

    @property
    def is_busy(self) -> bool:
        return bool(self._running)

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._running[task] = None
        task.add_done_callback(self._ended)
        return task

    async def pause(self) -> None:
        """Until a task has ended, or the log may have grown."""
        if self._running:
            await self.appended.wait(_LOOK_EVERY, self._running)

    async def close(self) -> None:
        for task in self._running:
            task.cancel()
        if self._running:
            await asyncio.wait(list(self._running))

    def _ended(self, task: asyncio.Task[Any]) -> None:
        del self._running[task]
        if not task.cancelled():
            task.exception()  # No one may be left to look.
