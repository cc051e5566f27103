"""The models of one memory, and the external memory that it may consult."""

import asyncio
from copy import copy
from functools import partial
from typing import Any

from mnemolog.config.settings import MemoryConfig
from mnemolog.enrichers.spending import Metered
from mnemolog.models.chat import ChatSettings
from mnemolog.models.chat_openai import OpenAIChat
from mnemolog.models.embedder import Embedder
from mnemolog.models.meter import Meter
from mnemolog.models.reranker import Reranker
from mnemolog.models.settings import EmbedderSettings, RerankerSettings


class Models:
    """Making them loads nothing and connects to nothing."""

    def __init__(self, config: MemoryConfig, meter: Meter) -> None:
        chat, self._meter = config.chat, meter
        self.embedder, self.reranker = _embedder(config, meter), _reranker(config)
        self.chat = chat.build() if isinstance(chat, ChatSettings) else chat
        self._owns_chat = self.chat is not chat
        # The chat model as the enrichers use it, within the day's cap.
        self.metered: Metered | None = None
        if self.chat:
            count = partial(meter.count_chat, self.chat.name)
            self.metered = Metered(self.chat, cap=config.daily_token_cap, on_usage=count)
        self.external = config.external.build()
        # Searches of the external memory that are past their deadline.
        self.overdue: set[asyncio.Task[Any]] = set()

    def searching_with(self, config: MemoryConfig) -> "Models":
        """The same, but with the embedder and the reranker of other settings."""
        other = copy(self)
        other.embedder, other.reranker = _embedder(config, self._meter), _reranker(config)
        return other

    def close(self) -> None:
        if self._owns_chat and isinstance(self.chat, OpenAIChat):
            self.chat.close()


def _reranker(config: MemoryConfig) -> Reranker | None:
    given = config.reranker
    return given.build() if isinstance(given, RerankerSettings) else given


def _embedder(config: MemoryConfig, meter: Meter) -> Embedder | None:
    if not isinstance(config.embedder, EmbedderSettings):
        return config.embedder

    def count(tokens: int) -> None:
        assert made is not None
        meter.count_embedding(made.name, tokens)

    made = config.embedder.build(on_usage=count)
    return made
