"""What a chat model answers."""

from typing import NamedTuple

from mnemolog.errors import ModelUnavailable
from mnemolog.events.derived import Problem
from mnemolog.events.usage import UsageMetrics


class Reply(NamedTuple):
    """`problem` says that asking the same again is unlikely to help."""

    text: str
    usage: UsageMetrics = UsageMetrics.model_construct()
    problem: Problem | None = None


class TooSlow(ModelUnavailable):
    """A request timed out. A smaller one may not."""
