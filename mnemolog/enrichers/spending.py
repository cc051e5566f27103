"""Asking the chat model: within the daily cap, and with every token counted."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from datetime import UTC, date, datetime
from functools import cache
from typing import Any, Generic, NamedTuple, TypeVar

from pydantic import BaseModel, Field, ValidationError

from mnemolog.errors import ModelUnavailable
from mnemolog.events.base import Value
from mnemolog.events.derived import Problem
from mnemolog.events.usage import UsageMetrics
from mnemolog.models.chat import ChatModel
from mnemolog.telemetry.models import chatting, note_usage

M = TypeVar("M", bound=BaseModel)


class Spent(Value):
    """Tokens in all, and on the last day in UTC on which any were used."""

    usage: UsageMetrics = Field(default_factory=UsageMetrics)
    day: date = date.min
    that_day: int = 0

    def plus(self, usage: UsageMetrics, at: datetime) -> "Spent":
        day = max(self.day, _day(at))
        tokens = usage.total_tokens if day == _day(at) else 0
        before = self.that_day if day == self.day else 0
        return Spent(usage=self.usage + usage, day=day, that_day=before + tokens)

    def on(self, at: datetime) -> int:
        return self.that_day if self.day == _day(at) else 0

    @staticmethod
    def total(parts: Sequence["Spent"], at: datetime) -> "Spent":
        usage = sum((part.usage for part in parts), UsageMetrics())
        return Spent(usage=usage, day=_day(at), that_day=sum(part.on(at) for part in parts))

    @staticmethod
    def greater(one: "Spent", other: "Spent", at: datetime) -> "Spent":
        """The more complete of two totals for the same calls."""
        usage = max(one.usage, other.usage, key=lambda usage: usage.total_tokens)
        return Spent(usage=usage, day=_day(at), that_day=max(one.on(at), other.on(at)))


class Answer(NamedTuple, Generic[M]):
    """Either `value` or `problem` is set."""

    value: M | None
    usage: UsageMetrics
    problem: Problem | None


class Metered:
    """One chat model for all the enrichers. The call that crosses the cap is the day's last."""

    def __init__(
        self, model: ChatModel, *, cap: int | None, on_usage: Callable[[UsageMetrics], None]
    ) -> None:
        self.name = model.name
        # For each enricher, the way to learn what it has spent today in every process.
        self.spenders: list[Callable[[], Awaitable[int]]] = []
        self._model = model
        self._cap = cap
        self._on_usage = on_usage

    async def ask(self, instructions: str, material: str, shape: type[M]) -> Answer[M]:
        if self._cap is not None and sum([await s() for s in self.spenders]) >= self._cap:
            raise ModelUnavailable(
                f"The daily cap of {self._cap:,} tokens is reached. Work resumes at midnight UTC, "
                "or when `daily_token_cap` is raised."
            )
        messages = [
            {"role": "system", "content": instructions},
            {"role": "user", "content": material},
        ]
        try:
            with chatting(self.name) as span:
                reply = await asyncio.to_thread(
                    lambda: self._model.complete(messages, _schema(shape))
                )
                note_usage(span, reply.usage)
        except ModelUnavailable:
            raise
        except Exception as error:
            raise ModelUnavailable(
                f"The chat model {self.name} failed with {type(error).__name__}."
            ) from error
        self._on_usage(reply.usage)
        if reply.problem:
            return Answer(None, reply.usage, reply.problem)
        try:
            # Some models wrap their JSON in a code fence, whatever they are told.
            bare = reply.text.strip().removeprefix("```json").strip("`")
            return Answer(shape.model_validate_json(bare), reply.usage, None)
        except ValidationError:
            return Answer(None, reply.usage, "malformed")


@cache
def _schema(shape: type[BaseModel]) -> Mapping[str, Any]:
    """Strict structured output wants every object closed, and every property required."""
    schema = shape.model_json_schema()
    for part in (schema, *schema.get("$defs", {}).values()):
        part |= {"additionalProperties": False, "required": list(part["properties"])}
        for field in part["properties"].values():
            field.pop("default", None)
    return schema


def _day(at: datetime) -> date:
    return at.astimezone(UTC).date()
