"""Event-sourced memory for AI agents."""

from mnemolog.client.config import MemoryConfig
from mnemolog.client.lifecycle import (
    MemoryQueryCompleted,
    MemoryQueryFailed,
    MemoryQueryStarted,
    MemorySaveCompleted,
    MemorySaveFailed,
    MemorySaveStarted,
)
from mnemolog.client.memory import AsyncMemory, Memory
from mnemolog.client.space import AsyncSpace, Space
from mnemolog.context import (
    Context,
    SlidingWindow,
    TokenAwareWindow,
    TokenLimitWindow,
    WholeWindow,
    Window,
    fit,
)
from mnemolog.errors import MnemologError
from mnemolog.events.usage import UsageMetrics

__all__ = [
    "AsyncMemory",
    "AsyncSpace",
    "Context",
    "Memory",
    "MemoryConfig",
    "MemoryQueryCompleted",
    "MemoryQueryFailed",
    "MemoryQueryStarted",
    "MemorySaveCompleted",
    "MemorySaveFailed",
    "MemorySaveStarted",
    "MnemologError",
    "SlidingWindow",
    "Space",
    "TokenAwareWindow",
    "TokenLimitWindow",
    "UsageMetrics",
    "WholeWindow",
    "Window",
    "fit",
]
