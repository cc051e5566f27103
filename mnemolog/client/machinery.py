"""What runs behind one memory in one process: its models, stores and workers."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from functools import partial

from mnemolog.client.config import MemoryConfig
from mnemolog.client.enrichment import EnricherWaiter, enrichers
from mnemolog.client.waiting import Waiter
from mnemolog.client.wiring import wire
from mnemolog.events.base import MemorySave
from mnemolog.models.chat import ChatSettings
from mnemolog.models.chat_openai import OpenAIChat
from mnemolog.models.embedder import Embedder
from mnemolog.models.meter import Meter
from mnemolog.models.settings import EmbedderSettings, RerankerSettings
from mnemolog.producers.recorder import QueryRecorder
from mnemolog.telemetry.messaging import sending
from mnemolog.workers.enrichers.base import Host
from mnemolog.workers.enrichers.spending import Metered
from mnemolog.workers.runtime import Job, Worker


class Machinery:
    """Nothing in here may refer to the engine, or a memory that is dropped would never close.

    `chores` run beside the workers, wherever those run in this process.
    """

    def __init__(
        self,
        config: MemoryConfig,
        clock: Callable[[], datetime],
        meter: Meter,
        chores: Mapping[str, Job],
    ) -> None:
        self.config = config
        self.embedder = _embedder(config, meter)
        reranker, chat = config.reranker, config.chat
        self.reranker = reranker.build() if isinstance(reranker, RerankerSettings) else reranker
        self.chat = chat.build() if isinstance(chat, ChatSettings) else chat
        self.external = config.external.build()

        self.parts = parts = wire(config, self.embedder, clock)
        host = Host(self._append_derived, lambda *where: self.waiter.reach(*where), clock)
        metered = None
        if self.chat:
            count = partial(meter.count_chat, self.chat.name)
            metered = Metered(self.chat, cap=config.daily_token_cap, on_usage=count)
        self.enrichers = enrichers(config, host, parts, metered, self.external)
        self.workers: dict[str, Worker] = {**parts.projectors, **self.enrichers}
        jobs = {name: partial(worker.step, 0) for name, worker in self.workers.items()}
        self.runtime = parts.runtime({**jobs, **chores})
        self.waiter = Waiter(self.runtime, config.timeout, in_process=config.cluster is None)
        self.enriching = EnricherWaiter(self.runtime, config.timeout)
        self.recorder = QueryRecorder(
            parts.queries, timedelta(seconds=config.query_retention), clock, parts.history
        )

    async def close(self) -> None:
        await self.runtime.close()
        await self.recorder.close()
        for projector in self.parts.projectors.values():
            await projector.store.close()
        await self.parts.queries.close()
        await self.parts.log.close()
        for close in self.parts.closers:
            await close()
        if self.chat is not self.config.chat and isinstance(self.chat, OpenAIChat):
            self.chat.close()

    async def _append_derived(self, events: Sequence[MemorySave]) -> None:
        """These are not the client's own writes, so its reads need not wait for them."""
        if events:
            with sending(self.parts.log, events):
                await self.parts.log.append(events)
            self.runtime.notify()


def _embedder(config: MemoryConfig, meter: Meter) -> Embedder | None:
    if not isinstance(config.embedder, EmbedderSettings):
        return config.embedder

    def count(tokens: int) -> None:
        assert made is not None
        meter.count_embedding(made.name, tokens)

    made = config.embedder.build(on_usage=count)
    return made
