"""One chat completion: what is sent, and what is recorded of it."""

from collections.abc import Mapping
from typing import Any

from openai import BaseModel, NotGiven, Omit
from openai.types import CompletionUsage
from openai.types.chat import ChatCompletion, ChatCompletionChunk

from mnemolog import MnemologError, Space, UsageMetrics
from mnemolog.context import Message
from mnemolog.context.messages import INSTRUCTIONS, copies, text_of
from mnemolog.context.recalled import is_recalled
from mnemolog.errors import InvalidInput
from mnemolog.events.values import new_id
from mnemolog.integrations._prompt import Prompter, tool_call
from mnemolog.integrations._spaces import or_warn

SOURCE = "openai"


class Turn:
    """`request`, `record` and `finish` block. Of several choices, the first is recorded."""

    def __init__(self, space: Space, conversation: str, arguments: Mapping[str, Any]) -> None:
        self._space, self._conversation = space, conversation
        self._arguments = {k: v for k, v in arguments.items() if not isinstance(v, Omit | NotGiven)}
        self._history = copies(self._arguments.get("messages", ()))
        for message in self._history:
            if "role" not in message:
                raise InvalidInput("Each message needs a role.")
            if calls := message.get("tool_calls"):
                message["tool_calls"] = list(map(_plain_call, calls))
        roles = [message["role"] for message in self._history]
        # What comes before the last reply was recorded with it.
        self._new = max((at + 1 for at, role in enumerate(roles) if role == "assistant"), default=0)
        self._start = next((at for at, r in enumerate(roles) if r not in INSTRUCTIONS), len(roles))
        self._hide_usage = False
        self._reply: Message = {"role": "assistant", "content": None}
        self._calls: dict[int, Message] = {}
        self._reply_id = new_id()
        self._recorded = False
        self._model = ""
        self.query_id: str | None = None
        self._usage: CompletionUsage | None = None

    def request(self, prompter: Prompter, *, resuming: bool) -> dict[str, Any]:
        """The caller's arguments, with memories among the messages."""
        arguments, history = dict(self._arguments), list(self._history)
        if resuming and not self._new:
            stored = prompter.resume(self._space, self._conversation, history)
            history[self._start : self._start] = stored
        if arguments.get("tools"):
            arguments["tools"] = list(arguments["tools"])
        tools, model = arguments.get("tools") or (), arguments.get("model")
        sent, self.query_id = prompter.build(
            self._space, history, tools=tools, model=model, conversation=self._conversation
        )
        if "messages" in arguments:
            arguments["messages"] = [each.message for each in sent]
        if arguments.get("stream") and "stream_options" not in arguments:
            arguments["stream_options"] = {"include_usage": True}
            self._hide_usage = True
        return arguments

    def read(self, completion: ChatCompletion) -> None:
        self._model, self._usage = completion.model, completion.usage
        for choice in (completion.choices or ())[:1]:
            self._reply["content"] = choice.message.content
            if choice.message.refusal:
                self._reply["refusal"] = choice.message.refusal
            for at, call in enumerate(choice.message.tool_calls or ()):
                self._calls[at] = _plain_call(call)

    def read_chunk(self, chunk: ChatCompletionChunk) -> bool:
        """Whether this chunk ends the reply."""
        self._model, self._usage = chunk.model or self._model, chunk.usage or self._usage
        ended = False
        for choice in chunk.choices or ():
            if choice.index:
                continue
            ended = bool(choice.finish_reason)
            for field in ("content", "refusal"):
                if text := getattr(choice.delta, field, None):
                    self._reply[field] = (self._reply.get(field) or "") + text
            for delta in getattr(choice.delta, "tool_calls", None) or ():
                call = self._calls.setdefault(delta.index, tool_call("", "", ""))
                call["id"] = delta.id or call["id"]
                for field in ("name", "arguments"):
                    call["function"][field] += getattr(delta.function, field, None) or ""
        return ended

    def shows(self, chunk: ChatCompletionChunk) -> bool:
        """A caller who did not ask for usage does not expect a chunk without choices."""
        return not (self._hide_usage and chunk.usage and not chunk.choices)

    def record(self) -> None:
        """Save the new messages and the reply. A second time, it adds the usage to the reply."""
        new = [] if self._recorded else self._history[self._new :]
        said = [_stored(m) for m in new if m["role"] not in INSTRUCTIONS]
        said = [message for message in said if not is_recalled(text_of(message))]
        calls = {"tool_calls": list(self._calls.values())} if self._calls else {}
        usage = {"usage": _metrics(self._usage).model_dump()} if self._usage else {}
        with or_warn("The completion was not recorded", MnemologError):
            if said:
                self._space.short_term.add_messages(self._conversation, said, source=SOURCE)
            self._recorded = True
            self._space.short_term.add_messages(
                self._conversation,
                [self._reply | calls],
                ids=[self._reply_id],
                metadata={"model": self._model} | usage,
                source=SOURCE,
            )

    def finish(self) -> None:
        self._space.record_usage(_metrics(self._usage))
        self.record()


def _stored(message: Message) -> Message:
    """Attachments are left out: they are large, and a search cannot find them."""
    kept = {key: message[key] for key in ("role", "name", "tool_call_id") if message.get(key)}
    return kept | {"content": text_of(message)}


def _plain_call(call: Any) -> Any:
    """Callers often put the SDK's own objects into their messages."""
    if not isinstance(call, BaseModel):
        return call
    return call.model_dump(exclude_none=True, exclude={"function": {"parsed_arguments"}})


def _metrics(usage: CompletionUsage | None) -> UsageMetrics:
    if usage is None:
        return UsageMetrics(successful_requests=1)
    return UsageMetrics(
        total_tokens=usage.total_tokens or 0,
        prompt_tokens=usage.prompt_tokens or 0,
        cached_prompt_tokens=getattr(usage.prompt_tokens_details, "cached_tokens", None) or 0,
        completion_tokens=usage.completion_tokens or 0,
        successful_requests=1,
    )
