"""The context window: what a model sees, within a budget. Nothing here reads a store."""

from mnemolog.context.fitting import fit, fit_context
from mnemolog.context.messages import Message, count_tokens
from mnemolog.context.noise import NOISE
from mnemolog.context.recalled import is_recalled
from mnemolog.context.result import Context, Entry
from mnemolog.context.tokens import estimate_tokens
from mnemolog.context.windows import (
    Change,
    History,
    SlidingWindow,
    TokenAwareWindow,
    TokenLimitWindow,
    WholeWindow,
    Window,
)

__all__ = [
    "NOISE",
    "Change",
    "Context",
    "Entry",
    "History",
    "Message",
    "SlidingWindow",
    "TokenAwareWindow",
    "TokenLimitWindow",
    "WholeWindow",
    "Window",
    "count_tokens",
    "estimate_tokens",
    "fit",
    "fit_context",
    "is_recalled",
]
