"""What model calls have cost."""

from pydantic import NonNegativeInt

from mnemolog.events.base import Value


class UsageMetrics(Value):
    """Immutable. Adding two gives a new one."""

    total_tokens: NonNegativeInt = 0
    prompt_tokens: NonNegativeInt = 0
    cached_prompt_tokens: NonNegativeInt = 0
    completion_tokens: NonNegativeInt = 0
    successful_requests: NonNegativeInt = 0

    def __add__(self, other: "UsageMetrics") -> "UsageMetrics":
        if not isinstance(other, UsageMetrics):
            return NotImplemented
        return UsageMetrics(**{name: count + getattr(other, name) for name, count in self})
