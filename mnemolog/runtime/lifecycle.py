"""What an application can subscribe to: each save and query as it starts, completes or fails."""

import asyncio
import inspect
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from mnemolog.errors import InvalidInput

logger = logging.getLogger("mnemolog")


@dataclass(frozen=True, kw_only=True)
class LifecycleEvent:
    """`call_id` is the same from a call's start to its end. For a query it is the query id."""

    call_id: str
    operation: str
    space: str


@dataclass(frozen=True, kw_only=True)
class MemorySaveStarted(LifecycleEvent):
    pass


@dataclass(frozen=True, kw_only=True)
class MemorySaveCompleted(LifecycleEvent):
    ids: tuple[str, ...]
    position: int
    duration_ms: float


@dataclass(frozen=True, kw_only=True)
class MemorySaveFailed(LifecycleEvent):
    error: Exception
    duration_ms: float


@dataclass(frozen=True, kw_only=True)
class MemoryQueryStarted(LifecycleEvent):
    asked: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class MemoryQueryCompleted(LifecycleEvent):
    ids: tuple[str, ...]
    degraded: bool
    duration_ms: float


@dataclass(frozen=True, kw_only=True)
class MemoryQueryFailed(LifecycleEvent):
    error: Exception
    duration_ms: float


class _Subscriber(NamedTuple):
    handler: Callable[[Any], object]
    to: type | tuple[type, ...]
    loop: asyncio.AbstractEventLoop | None


class Lifecycle:
    def __init__(self) -> None:
        self._subscribers: dict[object, _Subscriber] = {}

    def __bool__(self) -> bool:
        return bool(self._subscribers)

    def subscribe(
        self, handler: Callable[[Any], object], to: type | tuple[type, ...]
    ) -> Callable[[], None]:
        kinds = to if isinstance(to, tuple) else (to,)
        if not callable(handler) or not all(
            isinstance(kind, type) and issubclass(kind, LifecycleEvent) for kind in kinds
        ):
            raise InvalidInput("Subscribe as in subscribe(handler, to=MemorySaveCompleted).")
        token = object()
        self._subscribers[token] = _Subscriber(handler, to, running_loop())

        def unsubscribe() -> None:
            self._subscribers.pop(token, None)

        return unsubscribe

    async def emit(self, event: LifecycleEvent) -> None:
        for handler, to, loop in list(self._subscribers.values()):
            if not isinstance(event, to):
                continue
            try:
                result = await asyncio.to_thread(handler, event)
                if inspect.iscoroutine(result) and loop and loop.is_running():
                    # Not awaited: that loop may itself be waiting in a blocking call to us.
                    asyncio.run_coroutine_threadsafe(_guarded(result), loop)
                elif inspect.iscoroutine(result):
                    await asyncio.to_thread(asyncio.run, result)
            except Exception:
                logger.exception("A subscriber failed. The call goes on.")


async def _guarded(handling: Any) -> None:
    try:
        await handling
    except Exception:
        logger.exception("A subscriber failed.")


def running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


def ms(since: float) -> float:
    return (time.monotonic() - since) * 1000
