"""A chat model at OpenAI, or at any server that speaks its protocol."""

from __future__ import annotations

import os
import threading
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

from mnemolog.errors import ModelUnavailable
from mnemolog.events.derived import Problem
from mnemolog.events.usage import UsageMetrics
from mnemolog.models.chat import ChatSettings, Reply

if TYPE_CHECKING:
    from openai import APIStatusError, OpenAI
    from openai.types.chat import ChatCompletion

# Errors that are about the text that was sent. Any other would meet every request alike.
_ABOUT_THE_TEXT: dict[str, Problem] = {
    "context_length": "too_long",
    "context length": "too_long",
    "context_size": "too_long",
    "content_filter": "refused",
    "content_policy": "refused",
    "invalid_prompt": "refused",
}


class OpenAIChat:
    """The client itself retries a rate limit or an outage twice, and obeys Retry-After."""

    def __init__(self, settings: ChatSettings) -> None:
        self.name = settings.model or ""
        self._settings = settings
        self._lock = threading.Lock()
        self._client: OpenAI | None = None

    def complete(self, messages: Sequence[Mapping[str, str]], schema: Mapping[str, Any]) -> Reply:
        import openai

        try:
            completion = self._connect().chat.completions.create(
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
            raise ModelUnavailable(
                f"The chat model {self.name} did not answer ({type(error).__name__}). "
                "Check `base_url` and the network."
            ) from error
        except (openai.OpenAIError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise ModelUnavailable(
                f"The answer of {self.name} is not a chat completion. Check `base_url`."
            ) from error

    def close(self) -> None:
        with self._lock:
            client, self._client = self._client, None
        if client is not None:
            client.close()

    def _connect(self) -> OpenAI:
        import openai

        settings = self._settings
        with self._lock:
            if self._client is None:
                # OpenAI's key is never sent to another server just because it is in the
                # environment. Local servers want no key, but the client insists on one.
                key = settings.api_key and settings.api_key.get_secret_value()
                key = key or ("none" if settings.base_url else os.getenv("OPENAI_API_KEY"))
                if not key:
                    raise ModelUnavailable(
                        f"The chat model {self.name} has no key. Set `api_key` or OPENAI_API_KEY."
                    )
                self._client = openai.OpenAI(
                    api_key=key, base_url=settings.base_url, timeout=settings.timeout
                )
            return self._client

    def _turned_away(self, error: APIStatusError) -> Reply:
        if error.status_code == 413:
            return Reply("", problem="too_long")
        for sign, problem in _ABOUT_THE_TEXT.items():
            if error.status_code == 400 and sign in str(error.body).lower():
                return Reply("", problem=problem)
        # Not the server's own words, which may quote the key or the text.
        raise ModelUnavailable(
            f"The chat model {self.name} answered HTTP {error.status_code}. Check `api_key`, "
            "`model`, the account's limits, and that it supports structured output."
        ) from error


def _reply(completion: ChatCompletion, sent: int) -> Reply:
    choice, counted = completion.choices[0], completion.usage
    text = choice.message.content if isinstance(choice.message.content, str) else ""
    # A server that counts nothing must not escape the daily cap.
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
