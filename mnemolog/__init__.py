"""Event-sourced memory for AI agents."""

from mnemolog.client.config import MemoryConfig
from mnemolog.client.handle import Saved, SavedBatch
from mnemolog.client.hits import Hit, Hits
from mnemolog.client.lifecycle import (
    MemoryQueryCompleted,
    MemoryQueryFailed,
    MemoryQueryStarted,
    MemorySaveCompleted,
    MemorySaveFailed,
    MemorySaveStarted,
)
from mnemolog.client.memory import AsyncMemory, Memory
from mnemolog.client.profile import Profile, ProfileEntry
from mnemolog.client.space import AsyncSpace, AsyncSpaces, Space, Spaces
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
from mnemolog.projections.long_term.fold import Record

__all__ = [
    "AsyncMemory",
    "AsyncSpace",
    "AsyncSpaces",
    "Context",
    "Hit",
    "Hits",
    "Memory",
    "MemoryConfig",
    "MemoryQueryCompleted",
    "MemoryQueryFailed",
    "MemoryQueryStarted",
    "MemorySaveCompleted",
    "MemorySaveFailed",
    "MemorySaveStarted",
    "MnemologError",
    "Profile",
    "ProfileEntry",
    "Record",
    "Saved",
    "SavedBatch",
    "SlidingWindow",
    "Space",
    "Spaces",
    "TokenAwareWindow",
    "TokenLimitWindow",
    "UsageMetrics",
    "WholeWindow",
    "Window",
    "fit",
]
