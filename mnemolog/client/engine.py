"""One open memory: its parts, and what every handle shares."""

import asyncio
import atexit
import sys
import threading
import time
import warnings
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Hashable, Sequence
from copy import deepcopy
from datetime import datetime, timedelta
from functools import partial
from typing import Any, TypeVar

from mnemolog.client.config import MemoryConfig
from mnemolog.client.enrichment import EnricherWaiter, enrichers
from mnemolog.client.erasure import resume
from mnemolog.client.lifecycle import (
    Lifecycle,
    MemorySaveCompleted,
    MemorySaveFailed,
    MemorySaveStarted,
)
from mnemolog.client.loop import CoreLoop
from mnemolog.client.waiting import Waiter
from mnemolog.client.wiring import wire
from mnemolog.client.wiring.parts import TIERS
from mnemolog.errors import InvalidInput, MnemologWarning, ModelUnavailable, TierDisabled
from mnemolog.events.base import Entry, Logged, MemorySave, Write
from mnemolog.events.saves import RecordSaved
from mnemolog.events.usage import UsageMetrics
from mnemolog.events.values import new_id
from mnemolog.models.chat import ChatSettings
from mnemolog.models.chat_openai import OpenAIChat
from mnemolog.models.settings import EmbedderSettings, RerankerSettings
from mnemolog.producers.drafts import Draft, stamp
from mnemolog.producers.recorder import QueryRecorder
from mnemolog.projections.semantic.book import Book
from mnemolog.telemetry.calls import capture_records, writing
from mnemolog.telemetry.messaging import sending
from mnemolog.telemetry.metrics import CACHE
from mnemolog.telemetry.models import count_tokens
from mnemolog.workers.enrichers.base import Host
from mnemolog.workers.enrichers.spending import Metered
from mnemolog.workers.projector import Projector
from mnemolog.workers.rebuild import Progress
from mnemolog.workers.runtime import Worker

T = TypeVar("T")


class Engine:
    """Except for making and closing it, an engine is used only on its own loop."""

    def __init__(self, config: MemoryConfig, clock: Callable[[], datetime]) -> None:
        self.config = config
        self.clock = clock
        self.usage = UsageMetrics()
        self._usage_lock = threading.Lock()
        embedder, reranker = config.embedder, config.reranker
        self.embedder = (
            embedder.build(on_usage=self._count_embedding)
            if isinstance(embedder, EmbedderSettings)
            else embedder
        )
        self.reranker = reranker.build() if isinstance(reranker, RerankerSettings) else reranker
        self.chat = config.chat.build() if isinstance(config.chat, ChatSettings) else config.chat
        self.external = config.external.build()

        self.parts = parts = wire(config, self.embedder, clock)
        self.log, self.history = parts.log, parts.history
        host = Host(self._append_derived, lambda *where: self.waiter.reach(*where), clock)
        cap = config.daily_token_cap
        chat = Metered(self.chat, cap=cap, on_usage=self._count_chat) if self.chat else None
        self.enrichers = enrichers(config, host, parts, chat, self.external)
        self.workers: dict[str, Worker] = {**parts.projectors, **self.enrichers}
        self.runtime = parts.runtime({n: partial(w.step, 0) for n, w in self.workers.items()})
        self.waiter = Waiter(self.runtime, config.timeout, in_process=config.cluster is None)
        self.enriching = EnricherWaiter(self.runtime, config.timeout)
        self.recorder = QueryRecorder(
            parts.queries, timedelta(seconds=config.query_retention), clock, parts.history
        )
        self.lifecycle = Lifecycle()
        # The last position that this client wrote in each partition.
        self.written: dict[int, int] = {}
        self._cache: OrderedDict[Hashable, Any] = OrderedDict()
        # The facts of the spaces that were read last.
        self.books: dict[str, Book] = {}
        # When a read that can do without a worker should next wait for it, by the worker's name.
        self.not_before: dict[str, float] = {}
        # Searches of the external memory that are past their deadline.
        self.overdue: set[asyncio.Task[Any]] = set()
        self._warned: set[str] = set()

        self.core = CoreLoop()
        atexit.register(self.close)
        if config.cluster is None:
            try:
                self.core.run(self._open_folder())
            except BaseException:
                self.close()
                raise

    def require(self, *tiers: str) -> None:
        """Raise unless at least one of the tiers is turned on."""
        if not any(getattr(self.config, tier).enabled for tier in tiers):
            raise TierDisabled(
                f"The {tiers[0]} tier is turned off. Set {tiers[0]}=True in MemoryConfig, or "
                f"enabled = true under [{tiers[0]}] in mnemolog.toml."
            )

    def projector(self, name: str) -> Projector:
        if name not in self.parts.projectors:
            if name not in TIERS:
                raise InvalidInput(f"No projection is called {name!r}. Use: {', '.join(TIERS)}.")
            self.require(TIERS[name])
            raise TierDisabled(f"There are no {name}, because the embedder is set to none.")
        return self.parts.projectors[name]

    async def publish(self, space: str, operation: str, drafts: Sequence[Draft]) -> list[Entry]:
        """Validate, stamp and append a caller's write, and tell the subscribers."""
        if not self.lifecycle:
            return await self._publish(space, operation, drafts)
        call, began = (
            {"call_id": new_id(), "operation": operation, "space": space},
            time.monotonic(),
        )
        await self.lifecycle.emit(MemorySaveStarted(**call))
        try:
            entries = await self._publish(space, operation, drafts)
        except Exception as error:
            await self.lifecycle.emit(MemorySaveFailed(error=error, duration_ms=ms(began), **call))
            raise
        await self.lifecycle.emit(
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
        await self.log.open()
        with sending(self.log, events):
            entries = list(map(Logged, await self.log.append(events), events))
        for position, event in entries:
            partition = self.log.partition_of(event.space)
            self.written[partition] = max(position, self.written.get(partition, 0))
        self.runtime.notify()
        return entries

    async def heads(self) -> list[int]:
        await self.log.open()
        return [await self.log.head(partition) for partition in range(self.log.partitions)]

    async def flush(self, progress: Progress | None = None) -> None:
        heads = await self.heads()
        await self._drain(heads, progress)
        waiter = self.enriching
        done = [e for e in self.enrichers.values() if await waiter.drain(e, heads, progress)]
        if (later := await self.heads()) != heads:  # They have added events.
            await self._drain(later, None)
            for enricher in done:
                await waiter.drain(enricher, later)
        await self.recorder.flush()

    async def cached(self, key: Hashable, compute: Callable[[], Awaitable[T]]) -> T:
        """Remember a result. The key must hold the `version` of every store that it came from."""
        CACHE.count(hit := key in self._cache)
        if hit:
            self._cache.move_to_end(key)
            result: T = deepcopy(self._cache[key])
            return result
        result = await compute()
        if self.config.cache_size:
            self._cache[key] = deepcopy(result)
            if len(self._cache) > self.config.cache_size:
                self._cache.popitem(last=False)
        return result

    def clear_cache(self) -> None:
        self._cache.clear()
        self.books.clear()

    def warn_degraded(self, reason: Exception) -> None:
        """Say once why search is by keyword alone."""
        if "degraded" not in self._warned:
            self._warned.add("degraded")
            if isinstance(reason.__cause__, ModelUnavailable):
                reason = reason.__cause__
            warnings.warn(
                f"Search is by keyword alone for now, and nothing is lost. {reason}",
                MnemologWarning,
                stacklevel=1,
            )

    def add_usage(self, usage: UsageMetrics) -> None:
        with self._usage_lock:
            self.usage += usage

    def close(self) -> None:
        atexit.unregister(self.close)
        if not sys.is_finalizing():
            self.core.close(self._close_parts, grace=self.config.timeout)

    async def _publish(self, space: str, operation: str, drafts: Sequence[Draft]) -> list[Entry]:
        with writing(operation, space, len(drafts)) as span:
            events = stamp(drafts, space, self.clock())
            if span.is_recording():
                records = (event for event in events if isinstance(event, RecordSaved))
                capture_records(span, ((record.item, record.words) for record in records))
            return await self.append(events)

    async def _open_folder(self) -> None:
        await self.log.open()
        for projector in self.parts.projectors.values():
            await projector.disown_if_ahead()
        for enricher in self.enrichers.values():
            await enricher.restart_if_ahead()
        await resume(self)

    async def _drain(self, heads: Sequence[int], progress: Progress | None) -> None:
        for projector in self.parts.projectors.values():
            if reason := await self.waiter.drain(projector, heads, progress):
                self.warn_degraded(reason)

    async def _append_derived(self, events: Sequence[MemorySave]) -> None:
        """These are not the client's own writes, so its reads need not wait for them."""
        if events:
            with sending(self.log, events):
                await self.log.append(events)
            self.runtime.notify()

    async def _close_parts(self) -> None:
        await self.runtime.close()
        await self.recorder.close()
        for projector in self.parts.projectors.values():
            await projector.store.close()
        await self.parts.queries.close()
        await self.log.close()
        for close in self.parts.closers:
            await close()
        if self.chat is not self.config.chat and isinstance(self.chat, OpenAIChat):
            self.chat.close()

    def _count_embedding(self, tokens: int) -> None:
        assert self.embedder is not None
        usage = UsageMetrics(total_tokens=tokens, prompt_tokens=tokens, successful_requests=1)
        self.add_usage(usage)
        count_tokens("embeddings", self.embedder.name, usage)

    def _count_chat(self, usage: UsageMetrics) -> None:
        assert self.chat is not None
        self.add_usage(usage)
        count_tokens("chat", self.chat.name, usage)


def ms(since: float) -> float:
    return (time.monotonic() - since) * 1000
