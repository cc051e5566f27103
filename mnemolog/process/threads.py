"""Threads for code that is not ours, and that may never return."""

import asyncio
import atexit
import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import partial
from queue import SimpleQueue
from typing import Any, ParamSpec, TypeVar

from mnemolog.process.forks import undisturbed

P = ParamSpec("P")
T = TypeVar("T")

_NAME = "mnemolog-call"
# The bound is high because a subscriber may call back into the memory and need another thread.
_MOST = 512
_EXIT_SECONDS = 3.0


class DaemonPool(ThreadPoolExecutor):
    """An event loop's default executor, whose threads do not keep the process from exiting.

    Python waits for those of its own executor without limit, even if they are daemons.
    """

    def __init__(self) -> None:
        super().__init__()
        self._jobs = SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None]()
        self._idle = threading.Semaphore(0)
        self._daemons: list[threading.Thread] = []

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        if not self._idle.acquire(blocking=False) and len(self._daemons) < _MOST:
            thread = threading.Thread(target=self._serve, name=_NAME, daemon=True)
            thread.start()
            self._daemons.append(thread)
        result: Future[T] = Future()
        self._jobs.put((result, partial(fn, *args, **kwargs)))
        return result

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Each thread ends after its call. `wait` gives them a second in all."""
        for _ in self._daemons:
            self._jobs.put(None)
        if wait:
            _join(self._daemons, 1)

    def _serve(self) -> None:
        while job := self._jobs.get():
            self._run(*job)
            del job  # It may refer to a memory that is about to be dropped.

    def _run(self, result: Future[Any], call: Callable[[], Any]) -> None:
        report = None
        if result.set_running_or_notify_cancel():
            try:
                report = partial(result.set_result, call())
            except BaseException as error:
                report = partial(result.set_exception, error)
        # First, so that the caller's next call finds this thread free.
        self._idle.release()
        if report:
            report()
        del result, report  # An error's traceback refers to this frame.


async def in_thread(work: Callable[[], T], executor: Executor | None = None) -> T:
    """Or in this one, for a memory that is closed at exit: Python ends its executors first."""
    try:
        done = asyncio.get_running_loop().run_in_executor(executor, work)
    except RuntimeError:
        return work()
    return await done


def _join(threads: list[threading.Thread], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    for thread in threads:
        if thread is not threading.current_thread():
            thread.join(max(0, deadline - time.monotonic()))


@atexit.register
def _leave() -> None:
    """Native code can abort the process if it returns while Python is taking itself apart."""
    left = [thread for thread in threading.enumerate() if thread.name == _NAME]
    _join(left, _EXIT_SECONDS)
    if left := [thread for thread in left if thread.is_alive()]:
        undisturbed.bar(left)
