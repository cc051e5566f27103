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
from mnemolog.context import fit
from mnemolog.errors import MnemologError
from mnemolog.events.usage import UsageMetrics

__all__ = [
    "AsyncMemory",
    "AsyncSpace",
    "Memory",
    "MemoryConfig",
    "MemoryQueryCompleted",
    "MemoryQueryFailed",
    "MemoryQueryStarted",
    "MemorySaveCompleted",
    "MemorySaveFailed",
    "MemorySaveStarted",
    "MnemologError",
    "Space",
    "UsageMetrics",
    "fit",
]
