"""Asking the chat model: within the daily cap, and with every token counted."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from typing import Any, Generic, NamedTuple, TypeVar

from pydantic import BaseModel, Field, ValidationError

from mnemolog.errors import ModelUnavailable
from mnemolog.events.base import Value
from mnemolog.events.derived import Problem
from mnemolog.events.usage import UsageMetrics
from mnemolog.models.chat import ChatModel
from mnemolog.models.reply import TooSlow
from mnemolog.recall.reasoning import reply_span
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


@dataclass(frozen=True)
class Prompt(Generic[M]):
    """A task for the model. Its `instructions` spell out the shape, as some servers ignore that.

    Each example is an input and its answer.
    """

    instructions: str
    shape: type[M]
    examples: Sequence[tuple[str, M]] = ()
    # For a list in the reply, by its name, the most items. A small model may never stop otherwise.
    most: Mapping[str, int] = field(default_factory=dict)

    def messages(self, material: str) -> list[dict[str, str]]:
        turns = [("system", self.instructions)]
        for given, answer in self.examples:
            turns += [("user", given), ("assistant", answer.model_dump_json())]
        return [{"role": role, "content": text} for role, text in (*turns, ("user", material))]

    def schema(self) -> dict[str, Any]:
        """Strict structured output wants every object closed, and every property required."""
        schema = self.shape.model_json_schema()
        for part in (schema, *schema.get("$defs", {}).values()):
            part |= {"additionalProperties": False, "required": list(part["properties"])}
            for name, each in part["properties"].items():
                each.pop("default", None)
                each |= {"maxItems": self.most[name]} if name in self.most else {}
        return schema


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

    async def ask(self, prompt: Prompt[M], material: str) -> Answer[M]:
        if self._cap is not None and sum([await s() for s in self.spenders]) >= self._cap:
            raise ModelUnavailable(
                f"The daily cap of {self._cap:,} tokens is reached. Work resumes at midnight UTC, "
                "or when `daily_token_cap` is raised."
            )
        messages, shape = prompt.messages(material), prompt.shape
        try:
            with chatting(self.name) as span:
                reply = await asyncio.to_thread(
                    lambda: self._model.complete(messages, prompt.schema())
                )
                note_usage(span, reply.usage)
        except ModelUnavailable:
            raise
        except TimeoutError as error:
            raise TooSlow(f"The chat model {self.name} timed out.") from error
        except Exception as error:
            raise ModelUnavailable(
                f"The chat model {self.name} failed with {type(error).__name__}."
            ) from error
        self._on_usage(reply.usage)
        if reply.problem:
            return Answer(None, reply.usage, reply.problem)
        # Some models reason first, or wrap their JSON in words or a fence, whatever they are told.
        text = reply.text.strip()
        text = text if text.startswith("{") else text[slice(*reply_span(text))]
        try:
            bare = text[text.find("{") : text.rfind("}") + 1]
            return Answer(shape.model_validate_json(bare), reply.usage, None)
        except ValidationError:
            return Answer(None, reply.usage, "malformed")


def _day(at: datetime) -> date:
    return at.astimezone(UTC).date()
