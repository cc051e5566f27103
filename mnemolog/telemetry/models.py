"""Calls of the embedder and the chat model. Their text is never recorded."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol

from opentelemetry.trace import Span, SpanKind

from mnemolog.telemetry import metrics
from mnemolog.telemetry.spans import NO_SPAN, Traced, is_tracing


class Usage(Protocol):
    @property
    def prompt_tokens(self) -> int: ...

    @property
    def cached_prompt_tokens(self) -> int: ...

    @property
    def completion_tokens(self) -> int: ...


@contextmanager
def embedding(model: str, texts: int) -> Iterator[None]:
    began = time.monotonic()
    with _span("embeddings", model) as span, _timed("embeddings", model):
        span.set_attribute("mnemolog.text.count", texts)
        yield
    metrics.note("embedding_ms", round((time.monotonic() - began) * 1000, 3))


@contextmanager
def chatting(model: str) -> Iterator[Span]:
    """Give the span to `note_usage` once the model has answered."""
    with _span("chat", model) as span, _timed("chat", model):
        yield span


def note_usage(span: Span, usage: Usage) -> None:
    span.set_attributes(
        {
            "gen_ai.usage.input_tokens": usage.prompt_tokens,
            "gen_ai.usage.cache_read.input_tokens": usage.cached_prompt_tokens,
            "gen_ai.usage.output_tokens": usage.completion_tokens,
        }
    )


def count_tokens(operation: str, model: str, usage: Usage) -> None:
    """The three types do not overlap, so that they can be summed."""
    for kind, tokens in (
        ("input", usage.prompt_tokens - usage.cached_prompt_tokens),
        ("cached_input", usage.cached_prompt_tokens),
        ("output", usage.completion_tokens),
    ):
        if tokens > 0:
            metrics.TOKENS.add(tokens, {"operation": operation, "model": model, "type": kind})


def _timed(operation: str, model: str) -> AbstractContextManager[None]:
    return metrics.timed(metrics.MODEL_CALLS, operation, model)


def _span(operation: str, model: str) -> AbstractContextManager[Span]:
    if not is_tracing():
        return NO_SPAN
    attributes = {"gen_ai.operation.name": operation, "gen_ai.request.model": model}
    provider, _, name = model.partition(":")
    if operation == "embeddings" and provider in ("openai", "local"):
        attributes |= {"gen_ai.provider.name": provider, "gen_ai.request.model": name}
    return Traced(f"{operation} {attributes['gen_ai.request.model']}", SpanKind.CLIENT, attributes)
