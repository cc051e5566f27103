"""A copy of a client, whose chat completions go through a space."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from functools import wraps
from typing import Any, TypeVar, Unpack, cast

from openai import AsyncOpenAI, AsyncStream, OpenAI, Stream
from openai._legacy_response import LegacyAPIResponse
from openai.types.chat import ChatCompletion, ChatCompletionChunk

from mnemolog import Space
from mnemolog.context import Window
from mnemolog.errors import InvalidInput
from mnemolog.events.values import new_id
from mnemolog.integrations._prompt import Options, Prompter
from mnemolog.integrations._spaces import AnySpace, blocking_face
from mnemolog.integrations.openai.turn import Turn
from mnemolog.producers.drafts import check_name

Client = TypeVar("Client", bound=OpenAI | AsyncOpenAI)
Method = Callable[..., Any]


def with_memory(
    client: Client,
    space: AnySpace,
    *,
    conversation: str | None = None,
    budget: int | None = None,
    window: Window | None = None,
    **options: Unpack[Options],
) -> Client:
    """A copy of `client` that recalls before each chat completion, and records it afterwards.

    It shares the client's connections, so one can be made for each user or request. The messages
    after the last assistant message are recorded with the reply, and the usage is added to
    `Memory.usage`. If `conversation` is named, a call with no assistant message continues it.
    `options` are `build_context`'s, and a completion or a stream has the context's `query_id`.
    """
    if not isinstance(client, OpenAI | AsyncOpenAI):
        raise InvalidInput(f"Pass an OpenAI or AsyncOpenAI client, not a {type(client).__name__}.")
    if conversation is not None:
        check_name("conversation", conversation)
    wrapper = _Wrapper(blocking_face(space), conversation, Prompter(budget, window, options))
    # The class's own `copy`, so that wrapping a wrapped client replaces its space.
    cls: Any = type(client)
    return cast(Client, wrapper.attach(cls.copy(client)))


class _Wrapper:
    def __init__(self, space: Space, conversation: str | None, prompter: Prompter) -> None:
        self._space, self._prompter = space, prompter
        self._conversation = conversation or new_id()
        self._resuming = conversation is not None

    def attach(self, client: Any) -> Any:
        """The SDK's `stream` and `with_raw_response` go through these two methods."""
        wrap = self._awaited if isinstance(client, AsyncOpenAI) else self._blocking
        completions, copy = client.chat.completions, client.copy
        completions.create, completions.parse = wrap(completions.create), wrap(completions.parse)
        client.copy = client.with_options = lambda **options: self.attach(copy(**options))
        return client

    def _blocking(self, method: Method) -> Method:
        @wraps(method)
        def call(**arguments: Any) -> Any:
            turn = Turn(self._space, self._conversation, arguments)
            response = method(**turn.request(self._prompter, resuming=self._resuming))
            if _follow(turn, response):
                turn.finish()
            return response

        return call

    def _awaited(self, method: Method) -> Method:
        @wraps(method)
        async def call(**arguments: Any) -> Any:
            turn = Turn(self._space, self._conversation, arguments)
            request = await asyncio.to_thread(turn.request, self._prompter, resuming=self._resuming)
            response = await method(**request)
            if _follow(turn, response):
                await asyncio.to_thread(turn.finish)
            return response

        return call


def _follow(turn: Turn, response: Any) -> bool:
    """Read a completion and return True, or arrange to read a stream as its caller does."""
    # A raw response keeps what it has parsed, so its caller gets this same object.
    parsed = response.parse() if isinstance(response, LegacyAPIResponse) else response
    if isinstance(parsed, ChatCompletion | Stream | AsyncStream):
        # Past pydantic, so that it is not one of the completion's fields.
        object.__setattr__(parsed, "query_id", turn.query_id)
    if isinstance(parsed, ChatCompletion):
        turn.read(parsed)
        return True
    # Replacing the iterator, and not the stream, keeps its type, `response` and `close`.
    if isinstance(parsed, Stream):
        parsed._iterator = _chunks(turn, parsed._iterator)
    elif isinstance(parsed, AsyncStream):
        parsed._iterator = _async_chunks(turn, parsed._iterator)
    return False


def _chunks(turn: Turn, chunks: Iterator[ChatCompletionChunk]) -> Iterator[ChatCompletionChunk]:
    for chunk in chunks:
        # Before the reply's last chunk is handed over, because many callers stop there.
        if turn.read_chunk(chunk):
            turn.record()
        if turn.shows(chunk):
            yield chunk
    turn.finish()


async def _async_chunks(
    turn: Turn, chunks: AsyncIterator[ChatCompletionChunk]
) -> AsyncIterator[ChatCompletionChunk]:
    async for chunk in chunks:
        if turn.read_chunk(chunk):
            await asyncio.to_thread(turn.record)
        if turn.shows(chunk):
            yield chunk
    await asyncio.to_thread(turn.finish)
