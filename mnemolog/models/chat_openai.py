"""A chat model at OpenAI, or at any server that speaks its protocol."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, cast

from pydantic import SecretStr

from mnemolog.errors import ModelUnavailable
from mnemolog.events.derived import Problem
from mnemolog.events.usage import UsageMetrics
from mnemolog.models.openai_connection import Connection
from mnemolog.models.reply import Reply

if TYPE_CHECKING:
    from openai import APIStatusError
    from openai.types.chat import ChatCompletion

# Errors caused by the text that was sent. Any other would affect every request.
_ABOUT_THE_TEXT: dict[str, Problem] = {
    "context_length": "too_long",
    "context length": "too_long",
    "context_size": "too_long",
    "content_filter": "refused",
    "content_policy": "refused",
    "invalid_prompt": "refused",
}


class Settings(Protocol):
    """What it takes of `ChatSettings`."""

    model: str | None
    base_url: str | None
    api_key: SecretStr | None
    timeout: float
    max_tokens: int


class OpenAIChat:
    """The client itself retries a rate limit or an outage twice, and obeys Retry-After."""

    def __init__(self, settings: Settings) -> None:
        self.name = settings.model or ""
        self._settings = settings
        self._connection = Connection(
            f"The chat model {self.name}",
            base_url=settings.base_url,
            api_key=settings.api_key.get_secret_value() if settings.api_key else None,
            timeout=settings.timeout,
            retries=2,
        )

    def complete(self, messages: Sequence[Mapping[str, str]], schema: Mapping[str, Any]) -> Reply:
        import openai

        try:
            completion = self._connection.client().chat.completions.create(
                model=self.name,
                messages=cast(Any, messages),
                max_completion_tokens=self._settings.max_tokens,
                response_format={
                    "type": "json_schema",
                    "json_schema": {"name": "reply", "strict": True, "schema": dict(schema)},
                },
            )
            return _reply(completion, sum(len(message["content"]) for message in messages))
        except openai.APIStatusError as error:
            return self._turned_away(error)
        except openai.APIConnectionError as error:
            raise self._connection.silent(error) from error
        except (openai.OpenAIError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise ModelUnavailable(
                f"The answer of {self.name} is not a chat completion. Check `base_url`."
            ) from error

    def close(self) -> None:
        self._connection.close()

    def _turned_away(self, error: APIStatusError) -> Reply:
        if error.status_code == 413:
            return Reply("", problem="too_long")
        for sign, problem in _ABOUT_THE_TEXT.items():
            if error.status_code == 400 and sign in str(error.body).lower():
                return Reply("", problem=problem)
        raise self._connection.failure(
            f"answered HTTP {error.status_code}. Check `api_key`, `model`, the account's limits, "
            "and that it supports structured output"
        ) from error


def _reply(completion: ChatCompletion, sent: int) -> Reply:
    choice, counted = completion.choices[0], completion.usage
    text = choice.message.content if isinstance(choice.message.content, str) else ""
    # A server that reports no usage must not escape the daily cap.
    prompt = (counted and counted.prompt_tokens) or sent // 4
    written = (counted and counted.completion_tokens) or len(text) // 4
    details = counted and counted.prompt_tokens_details
    usage = UsageMetrics(
        total_tokens=prompt + written,
        prompt_tokens=prompt,
        cached_prompt_tokens=(details and details.cached_tokens) or 0,
        completion_tokens=written,
        successful_requests=1,
    )
    if choice.message.refusal or choice.finish_reason == "content_filter":
        return Reply("", usage, "refused")
    return Reply(text, usage, "truncated" if choice.finish_reason == "length" else None)
