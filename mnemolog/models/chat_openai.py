"""A chat model at OpenAI, or at any server that speaks its protocol."""

from __future__ import annotations

import contextlib
import re
import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, cast

from pydantic import SecretStr

from mnemolog.errors import ModelUnavailable
from mnemolog.events.usage import UsageMetrics
from mnemolog.models.openai_connection import Connection
from mnemolog.models.reply import Reply, TooSlow

if TYPE_CHECKING:
    from openai import APIStatusError
    from openai.types.chat import ChatCompletion

# Errors caused by the text that was sent. Any other would affect every request.
_TOO_LONG = re.compile(r"context[ _](?:length|size|window)|prompt is too long")
_REFUSED = re.compile(r"content_filter|content_policy|invalid_prompt")
# vLLM and others count the reply limit against the window, and then speak of the context length.
_LIMIT = re.compile(r"max_(?:completion_|new_)?tokens|in the completion|output tokens")
_UNKNOWN = re.compile(r"unsupported|not supported|not permitted|extra_forbidden|unrecogni|unknown")
_LEAST_LIMIT = 256
# What a request can do without, if a server refuses it.
_OPTIONAL = {"response_format": "response_format|json_schema", "temperature": "temperature"}
_PASSING, _TIMEOUTS = (409, 429, 500, 502, 503, 529), (408, 504)
_PAUSES, _LONGEST_PAUSE = (0.5, 1.0), 30.0


class Settings(Protocol):
    """What it takes of `ChatSettings`."""

    model: str | None
    base_url: str | None
    api_key: SecretStr | None
    timeout: float
    max_tokens: int


class _Form(NamedTuple):
    """The shape of request that a server takes."""

    limit_name: str
    limit: int
    without: frozenset[str] = frozenset()


class OpenAIChat:
    """Servers differ in what they accept. It learns that from their refusals, and remembers it."""

    def __init__(self, settings: Settings) -> None:
        self.name = settings.model or ""
        self._settings = settings
        # OpenAI's newer models refuse `max_tokens`, and Ollama ignores the other in silence.
        name = "max_tokens" if settings.base_url else "max_completion_tokens"
        self._form = _Form(name, settings.max_tokens)
        self._connection = Connection(
            f"The chat model {self.name}",
            base_url=settings.base_url,
            api_key=settings.api_key.get_secret_value() if settings.api_key else None,
            timeout=settings.timeout,
        )

    def complete(self, messages: Sequence[Mapping[str, str]], schema: Mapping[str, Any]) -> Reply:
        """A rate limit or a server's fault is retried twice. A timeout raises TooSlow at once."""
        import openai

        form, pauses, tried = self._form, list(_PAUSES), set()
        while True:
            tried.add(form)
            try:
                reply = self._request(messages, schema, form)
            except openai.APIStatusError as error:
                if error.status_code in _PASSING and pauses:
                    time.sleep(_pause(error, pauses.pop(0)))
                elif (other := _adapted(form, error)) and other not in tried:
                    form = other
                else:
                    return self._turned_away(error)
            except openai.APITimeoutError as error:
                raise self._too_slow() from error
            except openai.APIConnectionError as error:
                if not pauses:
                    raise self._connection.silent(error) from error
                time.sleep(pauses.pop(0))
            except (
                openai.OpenAIError,
                AttributeError,
                LookupError,
                TypeError,
                ValueError,
            ) as error:
                raise ModelUnavailable(
                    f"The answer of {self.name} is not a chat completion. Check `base_url`."
                ) from error
            else:
                # A limit that was lowered for one long text may be too low for the next.
                is_cut = reply.problem == "truncated"
                self._form = form._replace(limit=self._settings.max_tokens) if is_cut else form
                return reply

    def close(self) -> None:
        self._connection.close()

    def _request(
        self, messages: Sequence[Mapping[str, str]], schema: Mapping[str, Any], form: _Form
    ) -> Reply:
        options: dict[str, Any] = {
            form.limit_name: form.limit,
            "temperature": 0,
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "reply", "strict": True, "schema": dict(schema)},
            },
        }
        completion = self._connection.client().chat.completions.create(
            model=self.name,
            messages=cast(Any, messages),
            **{name: value for name, value in options.items() if name not in form.without},
        )
        return _reply(completion, sum(len(message["content"]) for message in messages))

    def _turned_away(self, error: APIStatusError) -> Reply:
        if error.status_code in _TIMEOUTS:
            raise self._too_slow() from error
        complaint = _complaint(error)
        if error.status_code == 413 or _TOO_LONG.search(complaint):
            return Reply("", problem="too_long")
        if _REFUSED.search(complaint):
            return Reply("", problem="refused")
        advice = "`api_key`, `model` and the account's limits"
        raise self._connection.failure(
            f"answered HTTP {error.status_code}. "
            f"Check {'`max_tokens`' if _LIMIT.search(complaint) else advice}"
        ) from error

    def _too_slow(self) -> TooSlow:
        return TooSlow(
            f"The chat model {self.name} timed out. Check `base_url`, or raise its `timeout`, "
            f"which is {self._settings.timeout:g} seconds."
        )


def _complaint(error: APIStatusError) -> str:
    return str(error.body).lower() if error.status_code in (400, 422) else ""


def _adapted(form: _Form, error: APIStatusError) -> _Form | None:
    """Another shape for the request, if it is the shape that was refused."""
    complaint = _complaint(error)
    if _REFUSED.search(complaint):
        return None
    if form.limit_name in complaint and _UNKNOWN.search(complaint):
        is_old = form.limit_name == "max_tokens"
        return form._replace(limit_name="max_completion_tokens" if is_old else "max_tokens")
    if _LIMIT.search(complaint):
        return form._replace(limit=min(form.limit, max(form.limit // 2, _LEAST_LIMIT)))
    refused = {name for name, sign in _OPTIONAL.items() if re.search(sign, complaint)}
    return form._replace(without=form.without | refused)


def _pause(error: APIStatusError, otherwise: float) -> float:
    for header, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with contextlib.suppress(KeyError, ValueError):
            return max(0.0, min(_LONGEST_PAUSE, unit * float(error.response.headers[header])))
    return otherwise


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
