"""Where the workers run: as tasks of this process, or in processes of their own."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable
from contextvars import Context
from typing import NamedTuple, Protocol

from mnemolog.errors import MnemologError, StoreUnavailable
from mnemolog.history.folding import describe
from mnemolog.workers.aside import Signal

logger = logging.getLogger("mnemolog")

# Does one batch of work, and returns False if there was none.
Job = Callable[[], Awaitable[bool]]


class Runner(Protocol):
    """Names are those of projections and enrichers."""

    # True if nothing but this process is known to do the work.
    is_local: bool
    # Given at each `notify`.
    appended: Signal

    def add(self, name: str, job: Job) -> None: ...

    def notify(self) -> None:
        """Something was appended."""

    async def nudge(self, name: str, waited: float, timeout: float) -> None:
        """Return when it is worth reading the checkpoint again, at the latest after `timeout`.

        Raises the worker's own error if it is known to have failed just now.
        """

    def failure(self, name: str) -> MnemologError | None:
        """The error of the worker's last attempt, if it is known."""

    def is_working(self, name: str) -> bool:
        """True if the worker is known to be in the middle of a batch."""

    async def close(self) -> None: ...


class RemoteRunner:
    """The workers are other processes, so all that a client can do is look again."""

    is_local = False

    def __init__(self) -> None:
        self.appended = Signal()

    def add(self, name: str, job: Job) -> None:
        return

    def notify(self) -> None:
        self.appended.give()

    async def nudge(self, name: str, waited: float, timeout: float) -> None:
        await asyncio.sleep(min(max(0.002, waited / 8), 0.2, timeout))

    def failure(self, name: str) -> MnemologError | None:
        return None

    def is_working(self, name: str) -> bool:
        return False

    async def close(self) -> None:
        return


class _Attempt(NamedTuple):
    began: float
    error: MnemologError | None


class _Task:
    """Runs a job until it has no more to do, whenever it is woken. It retries with backoff."""

    def __init__(self, name: str, job: Job) -> None:
        self.last = _Attempt(0, None)
        self.working = False
        self._name = name
        self._job = job
        self._woken = asyncio.Event()
        self._attempted = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    def wake(self) -> None:
        if self._task is None:
            # The waker's context may refer to the memory, which could then never be dropped.
            self._task = asyncio.create_task(self._run(), context=Context())
        self._woken.set()

    async def attempt(self) -> None:
        """Wait for one more attempt. A failure counts only if that attempt began after now."""
        asked = time.monotonic()
        while True:
            self.wake()
            await self._attempted.wait()
            if self.last.error is None:
                return
            if self.last.began >= asked:
                raise self.last.error.with_traceback(None)

    async def close(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _run(self) -> None:
        backoff = 0.0
        while True:
            self._woken.clear()
            more = await self._attempt()
            backoff = min(max(0.5, 2 * backoff), 60) if self.last.error else 0
            if more:
                await asyncio.sleep(0)
                continue
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(backoff or None):
                    await self._woken.wait()

    async def _attempt(self) -> bool:
        began, error, more = time.monotonic(), None, False
        self.working = True
        try:
            more = await self._job()
        except MnemologError as known:
            error = known
        except Exception as unknown:
            logger.debug("%s failed", self._name, exc_info=True)
            error = StoreUnavailable(f"{self._name} failed with {describe(unknown)}.")
            error.__cause__ = unknown
        if error and not self.last.error:
            logger.info("%s will be retried: %s", self._name, error)
        self.working, self.last = False, _Attempt(began, error)
        self._attempted.set()
        self._attempted = asyncio.Event()
        return more


class LocalRunner:
    """Runs every worker as a task of this process. Nothing runs until a write or a read asks."""

    # A burst of saves is projected as one batch, and does not compete with the projectors.
    _LINGER = 0.1

    is_local = True

    def __init__(self) -> None:
        self.appended = Signal()
        self._workers: dict[str, _Task] = {}
        self._timer: asyncio.TimerHandle | None = None

    def add(self, name: str, job: Job) -> None:
        self._workers[name] = _Task(name, job)

    def notify(self) -> None:
        self.appended.give()
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(self._LINGER, self._wake_all)

    async def nudge(self, name: str, waited: float, timeout: float) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await self._workers[name].attempt()

    def failure(self, name: str) -> MnemologError | None:
        return self._workers[name].last.error

    def is_working(self, name: str) -> bool:
        return self._workers[name].working

    async def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        for worker in self._workers.values():
            await worker.close()

    def _wake_all(self) -> None:
        self._timer = None
        for worker in self._workers.values():
            if worker.last.error is None:  # A failing one keeps to its backoff.
                worker.wake()
