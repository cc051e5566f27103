"""Adding up what a memory's model calls have cost."""

from mnemolog.events.usage import UsageMetrics
from mnemolog.process import forks
from mnemolog.telemetry.models import count_tokens


class Meter:
    """It may be used from any thread."""

    def __init__(self) -> None:
        self.usage = UsageMetrics()
        self._lock = forks.Lock()

    def add(self, usage: UsageMetrics) -> None:
        with self._lock:
            self.usage += usage

    def count_embedding(self, model: str, tokens: int) -> None:
        usage = UsageMetrics(total_tokens=tokens, prompt_tokens=tokens, successful_requests=1)
        self.add(usage)
        count_tokens("embeddings", model, usage)

    def count_chat(self, model: str, usage: UsageMetrics) -> None:
        self.add(usage)
        count_tokens("chat", model, usage)
