"""The core runs on an event loop of its own. This is how callers, blocking or not, reach it.

So one memory serves any number of threads and loops, and never holds up a caller's loop.
"""

import asyncio
import atexit
import contextlib
import functools
import os
import sys
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import CancelledError, Future
from contextvars import Context
from typing import Any, Concatenate, Generic, ParamSpec, Protocol, TypeVar

from mnemolog.errors import InvalidInput, MemoryClosed
from mnemolog.process.threads import DaemonPool

P = ParamSpec("P")
R = TypeVar("R")
Async = Coroutine[Any, Any, R]


class CoreLoop:
    """`last` runs as it closes, once the calls under way have had `grace` seconds to finish."""

    def __init__(self, last: Callable[[], Async[None]], grace: float) -> None:
        self._loop = asyncio.new_event_loop()
        self._pool = DaemonPool()
        self._loop.set_default_executor(self._pool)
        self._pid = os.getpid()
        self._calls: set[Future[Any]] = set()
        self._gate = threading.Lock()
        self._closed = False
        self.stopping = asyncio.Event()
        self._failure: BaseException | None = None
        self._opening: Callable[[], Async[object]] | None = None
        self._opening_lock = asyncio.Lock()
        # The calls that wait for the opening. Later ones queue too, and so keep their order.
        self._queued: set[object] = set()
        self._thread = threading.Thread(
            target=self._serve, args=(last, grace), name="mnemolog", daemon=True
        )
        self._thread.start()
        atexit.register(self.close)

    @property
    def is_current(self) -> bool:
        return threading.current_thread() is self._thread

    @property
    def is_inherited(self) -> bool:
        """True in the child of a fork, which has none of its threads, unless it had been closed."""
        return self._pid != os.getpid() and not self._closed

    def open_with(self, opening: Callable[[], Async[object]]) -> Future[None]:
        """Start this now. Every call waits for it, and tries it again if it has failed."""
        self._opening = opening
        return self.submit(asyncio.sleep(0))

    def submit(self, call: Async[R]) -> Future[R]:
        with self._gate if self._pid == os.getpid() else contextlib.nullcontext():
            if self._closed:
                call.close()
                raise MemoryClosed("This memory is closed. Open a new one.")
            if self._opening or self._queued:
                self._queued.add(call)
                future = asyncio.run_coroutine_threadsafe(self._once_open(call), self._loop)
                future.add_done_callback(lambda _: self._queued.discard(call))
            else:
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

    async def see_through(self, work: Async[R]) -> R:
        """Await work that goes on if its caller is cancelled, and that `close` waits for."""
        done: Future[None] = Future()

        def finished(task: asyncio.Task[R]) -> None:
            if not task.cancelled():
                task.exception()  # Its caller may be gone.
            self._calls.discard(done)
            if not done.cancelled():
                done.set_result(None)

        self._calls.add(done)
        task = self._loop.create_task(work)
        task.add_done_callback(finished)
        return await asyncio.shield(task)

    def close(self) -> None:
        """Let the calls under way finish, run `last`, and end every thread."""
        if self._pid != os.getpid():
            self._closed = True
            return
        with self._gate:
            self.close_soon()
        if not sys.is_finalizing():
            self._thread.join()
        failure, self._failure = self._failure, None
        if failure:
            raise failure

    def close_soon(self) -> None:
        """`close` without waiting or taking a lock, so that the garbage collector may call it."""
        if not self._closed and self._pid == os.getpid():
            self._closed = True
            self._loop.call_soon_threadsafe(self.stopping.set, context=Context())

    async def _once_open(self, call: Async[R]) -> R:
        with contextlib.closing(call):
            async with self._opening_lock:
                if self._opening:
                    await self._opening()
                    self._opening = None
            self._queued.discard(call)
            return await call

    def _serve(self, last: Callable[[], Async[None]], grace: float) -> None:
        try:
            self._loop.run_until_complete(self._finish(last, grace))
        except BaseException as error:
            self._failure = error
        finally:
            self._closed = True
            self._loop.close()
            self._pool.shutdown()
            atexit.unregister(self.close)

    async def _finish(self, last: Callable[[], Async[None]], grace: float) -> None:
        await self.stopping.wait()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(grace):
                while calls := [call for call in self._calls.copy() if not call.done()]:
                    await asyncio.gather(*map(asyncio.wrap_future, calls), return_exceptions=True)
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
