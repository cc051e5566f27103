"""The core runs on an event loop of its own. This is how callers, blocking or not, reach it.

So one memory serves any number of threads and loops, and never holds up a caller's loop.
"""

import asyncio
import functools
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import Any, Concatenate, Generic, ParamSpec, Protocol, TypeVar

from mnemolog.errors import InvalidInput, MemoryClosed

P = ParamSpec("P")
R = TypeVar("R")
Async = Coroutine[Any, Any, R]


class CoreLoop:
    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        # Threads start on demand. The bound is high because a subscriber, which runs in one of
        # them, may call back into the memory and need another.
        self._pool = ThreadPoolExecutor(512, thread_name_prefix="mnemolog-call")
        self._loop.set_default_executor(self._pool)
        self._thread = threading.Thread(target=self._loop.run_forever, name="mnemolog", daemon=True)
        self._thread.start()
        self._pid = os.getpid()
        self._calls: set[Future[Any]] = set()
        self._gate = threading.Lock()
        self._closed = False

    @property
    def is_current(self) -> bool:
        return threading.current_thread() is self._thread

    def submit(self, call: Async[R]) -> Future[R]:
        if self._pid != os.getpid():
            call.close()
            raise MemoryClosed("This memory was opened before a fork. Open one in each process.")
        with self._gate:
            if self._closed:
                call.close()
                raise MemoryClosed("This memory is closed. Open a new one.")
            future = asyncio.run_coroutine_threadsafe(call, self._loop)
            self._calls.add(future)
        future.add_done_callback(self._calls.discard)
        return future

    def run(self, call: Async[R]) -> R:
        if self.is_current:
            call.close()
            raise InvalidInput("A blocking call cannot be made from mnemolog's own event loop.")
        future = self.submit(call)
        try:
            return future.result()
        except CancelledError:
            raise _cut_short() from None
        except KeyboardInterrupt:
            future.cancel()
            raise

    async def wait(self, call: Async[R]) -> R:
        if self.is_current:
            return await call
        try:
            return await asyncio.wrap_future(self.submit(call))
        except asyncio.CancelledError:
            task = asyncio.current_task()
            if self._closed and task and not task.cancelling():
                raise _cut_short() from None
            raise

    def close(self, last: Callable[[], Async[None]], grace: float) -> None:
        """Let the calls under way finish, run `last`, and end every thread."""
        with self._gate:
            if self._closed or self._pid != os.getpid():
                return
            self._closed = True
        try:
            asyncio.run_coroutine_threadsafe(self._finish(last, grace), self._loop).result()
        finally:
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()
            # A model that hangs keeps its thread, but must not keep the caller.
            joiner = threading.Thread(target=self._pool.shutdown, daemon=True)
            joiner.start()
            joiner.join(1)

    async def _finish(self, last: Callable[[], Async[None]], grace: float) -> None:
        if calls := [asyncio.wrap_future(call) for call in self._calls.copy()]:
            outcomes = asyncio.gather(*calls, return_exceptions=True)
            await asyncio.wait([outcomes], timeout=grace)
            outcomes.cancel()
        try:
            await last()
        finally:
            others = asyncio.all_tasks() - {asyncio.current_task()}
            for task in others:
                task.cancel()
            await asyncio.gather(*others, return_exceptions=True)
            await self._loop.shutdown_asyncgens()


def _cut_short() -> MemoryClosed:
    return MemoryClosed("The memory was closed during this call. A write may have been saved.")


class OnCore(Protocol):
    @property
    def _core(self) -> CoreLoop: ...


H = TypeVar("H", bound=OnCore)
H_co = TypeVar("H_co", bound=OnCore, covariant=True)


def on_core(
    method: Callable[Concatenate[H, P], Async[R]],
) -> Callable[Concatenate[H, P], Async[R]]:
    """Run an async method on the core's loop, from whichever loop awaits it."""

    @functools.wraps(method)
    async def hop(self: H, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return await self._core.wait(method(self, *args, **kwargs))

    return hop


class Blocking(Generic[H_co]):
    """The blocking face of an async handle, which stays available as `aio`."""

    def __init__(self, aio: H_co) -> None:
        self.aio = aio


class Faces(Protocol[H_co]):
    """A class with several `Blocking` bases counts as the face of whatever its `aio` is."""

    @property
    def aio(self) -> H_co: ...


def blocking(
    method: Callable[Concatenate[H, P], Async[R]],
) -> Callable[Concatenate[Faces[H], P], R]:
    """Derive a blocking method, with the same signature and docstring, from an async one."""

    @functools.wraps(method)
    def call(self: Faces[H], /, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.aio._core.run(method(self.aio, *args, **kwargs))

    return call
