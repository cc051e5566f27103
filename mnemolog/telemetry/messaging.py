"""Carries a trace from an append to each worker, by the messaging conventions.

On Kafka the context travels in a record's headers. Embedded, it stays in this process's memory.
Either way a worker looks it up here by the event, so that no event holds it.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Protocol

from opentelemetry.context import Context
from opentelemetry.trace import (
    Link,
    NonRecordingSpan,
    Span,
    SpanContext,
    SpanKind,
    get_current_span,
    set_span_in_context,
)
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from opentelemetry.util.types import AttributeValue

from mnemolog.caches import Cache
from mnemolog.telemetry import metrics
from mnemolog.telemetry.spans import NO_SPAN, Attributes, Traced, is_tracing
from mnemolog.telemetry.stores import followers


class Event(Protocol):
    @property
    def space(self) -> str: ...

    @property
    def id(self) -> str: ...


Headers = tuple[tuple[str, str], ...]

# Of the traces in one batch, so many get spans of their own, and so many a link.
MAX_FOLLOWED = 32
_MAX_LINKED = 128
_REMEMBERED = 20_000

# Not the host's propagator: its baggage would stay in the log for ever.
_W3C = TraceContextTextMapPropagator()
_origins = Cache[tuple[str, str], Headers](_REMEMBERED, space_of=lambda key: key[0])


def trace_headers() -> dict[str, str]:
    """`traceparent` and `tracestate` for the current span, if there is one."""
    headers: dict[str, str] = {}
    _W3C.inject(headers)
    return headers


def remember(events: Iterable[Event], headers: Headers) -> None:
    """Note which span sent these events."""
    for event in events:
        _origins.put((event.space, event.id), headers)


def sending(log: object, events: Sequence[Event]) -> AbstractContextManager[object]:
    return _sending(log, events) if is_tracing() else NO_SPAN


@contextmanager
def processing(worker: str, log: object, partition: int, events: Sequence[Event]) -> Iterator[None]:
    """One attempt of a worker at a batch.

    A span has one parent. So it continues a trace only if that is the batch's one sampled trace.
    With several, it starts a trace that links to them, and each gets a copy that links back.
    """
    traced = _processing(worker, log, partition, events) if is_tracing() else NO_SPAN
    # A worker's task may have been started by a read, and so share its context.
    token = metrics.measured.set(None)
    try:
        with traced, metrics.timed(metrics.BATCHES, worker):
            yield
    finally:
        metrics.measured.reset(token)
    metrics.EVENTS.add(len(events), {"worker": worker})


@contextmanager
def _sending(log: object, events: Sequence[Event]) -> Iterator[None]:
    name, attributes = _described("send", log, events)
    with Traced(name, SpanKind.PRODUCER, attributes):
        remember(events, tuple(trace_headers().items()))
        yield


@contextmanager
def _processing(
    worker: str, log: object, partition: int, events: Sequence[Event]
) -> Iterator[None]:
    name, attributes = _described("process", log, events, worker)
    attributes["messaging.destination.partition.id"] = str(partition)
    senders = _senders(events)
    sampled = [sender for sender in senders if sender.trace_flags.sampled]
    if len({sender.trace_id for sender in sampled}) > 1:
        parent, followed = Context(), sampled[:MAX_FOLLOWED]
    else:  # Under a sender that was not sampled, the batch is not sampled either.
        parent, followed = _under(*(sampled or senders)[:1]), []
    links = [Link(sender) for sender in sampled[:_MAX_LINKED]]
    batch = Traced(name, SpanKind.CONSUMER, attributes, parent=parent, links=links)
    with ExitStack() as stack:
        copies = [stack.enter_context(_copy(name, attributes, s, batch.span)) for s in followed]
        stack.callback(followers.reset, followers.set(copies))
        with batch:
            yield


def _copy(name: str, attributes: Attributes, sender: SpanContext, batch: Span) -> Traced:
    links = [Link(batch.get_span_context())] if batch.is_recording() else []
    return Traced(name, SpanKind.CONSUMER, attributes, parent=_under(sender), links=links)


def _under(sender: SpanContext | None = None) -> Context:
    return set_span_in_context(NonRecordingSpan(sender), Context()) if sender else Context()


def _senders(events: Sequence[Event]) -> list[SpanContext]:
    carried = dict.fromkeys(_origins.get((event.space, event.id)) for event in events)
    spans = (get_current_span(_W3C.extract(dict(headers))) for headers in carried if headers)
    return [context for span in spans if (context := span.get_span_context()).is_valid]


def _described(
    operation: str, log: object, events: Sequence[Event], worker: str | None = None
) -> tuple[str, dict[str, AttributeValue]]:
    topics = getattr(log, "topics", None)
    destination = topics.saves if topics else "log"
    attributes: dict[str, AttributeValue] = {
        "messaging.system": "kafka" if topics else "sqlite",
        "messaging.destination.name": destination,
        "messaging.operation.name": operation,
        "messaging.operation.type": operation,
    }
    if len(events) == 1:
        attributes["messaging.message.id"] = events[0].id
    else:
        attributes["messaging.batch.message_count"] = len(events)
    if worker:
        attributes["messaging.consumer.group.name"] = topics.group(worker) if topics else worker
        attributes["mnemolog.worker"] = worker
    return f"{operation} {destination}", attributes
