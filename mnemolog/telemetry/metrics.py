"""What this process counts and times. A label's value is never the caller's."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from opentelemetry.metrics import CallbackOptions, Observation, get_meter

from mnemolog.errors import InvalidInput, NotFound, ReadOnlyView, TierDisabled
from mnemolog.process import forks

meter = get_meter("mnemolog")

# What the read under way has measured. It is kept in its query record, from which `status`
# learns of the reads of every process.
measured: ContextVar[dict[str, float] | None] = ContextVar("measured", default=None)

SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
_CALLERS_FAULT = (InvalidInput, NotFound, ReadOnlyView, TierDisabled)


class Duration:
    """A histogram of seconds. `record` takes a value for each of its labels, in their order."""

    def __init__(self, name: str, description: str, *labels: str) -> None:
        self.name, self.description, self.labels = name, description, labels
        self.record: Callable[[float, tuple[str | int, ...]], None] = self._through_api
        self._histogram = meter.create_histogram(
            name, "s", description, explicit_bucket_boundaries_advisory=SECONDS
        )

    def _through_api(self, seconds: float, values: tuple[str | int, ...]) -> None:
        self._histogram.record(seconds, dict(zip(self.labels, values, strict=True)))


DURATIONS = READS, WRITES, BATCHES, MODEL_CALLS, REQUESTS = (
    Duration("mnemolog.read.duration", "Reads, with any wait.", "tier", "operation", "outcome"),
    Duration("mnemolog.write.duration", "Writes, until they are durable.", "operation", "outcome"),
    Duration("mnemolog.batch.duration", "A worker's attempts at a batch.", "worker", "outcome"),
    Duration("mnemolog.model.duration", "Calls of a model.", "operation", "model", "outcome"),
    Duration(
        "http.server.request.duration",
        "HTTP requests.",
        "http.request.method",
        "http.route",
        "http.response.status_code",
    ),
)
EVENTS = meter.create_counter("mnemolog.batch.events", "{event}", "Events that workers took.")
TOKENS = meter.create_counter("mnemolog.model.tokens", "{token}", "Tokens that models charged.")


class Lookups:
    """Hits and misses. They are plain numbers until they are collected, which is far cheaper."""

    def __init__(self, name: str, description: str) -> None:
        self._notes = {True: f"{name}_hits", False: f"{name}_misses"}
        self._counts = Counter[bool]()
        self._lock = forks.Lock()
        meter.create_observable_counter(
            f"mnemolog.{name}.lookups", [self._observe], "{lookup}", description
        )

    def count(self, hit: bool) -> None:
        with self._lock:
            self._counts[hit] += 1
        note(self._notes[hit], 1)

    def _observe(self, _: CallbackOptions) -> Iterator[Observation]:
        yield Observation(self._counts[True], {"result": "hit"})
        yield Observation(self._counts[False], {"result": "miss"})


CACHE = Lookups("cache", "Searches and graph queries that were, or were not, in the cache.")
SHORT_TERM = Lookups("short_term", "Reads that found, or did not find, a live conversation.")


def note(name: str, amount: float) -> None:
    """Add to a figure of the read under way, if there is one."""
    if (figures := measured.get()) is not None:
        figures[name] = figures.get(name, 0) + amount


def outcome(error: BaseException | None) -> str:
    if error is None:
        return "ok"
    if isinstance(error, _CALLERS_FAULT):
        return "refused"
    return "failed" if isinstance(error, Exception) else "cancelled"


@contextmanager
def timed(duration: Duration, *values: str) -> Iterator[None]:
    """`values` are those of every label but the last, which is the outcome."""
    began, failure = time.monotonic(), None
    try:
        yield
    except BaseException as error:
        failure = error
        raise
    finally:
        duration.record(time.monotonic() - began, (*values, outcome(failure)))
