"""Recall and the budget, for a history that a framework owns.

An adapter describes its framework's messages as OpenAI chat messages, and learns which to send.
What is sent unchanged stays the framework's own object, so nothing is lost in translation.
"""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from mnemolog import Space
from mnemolog.context import Message, Window, count_tokens, fit_context
from mnemolog.context.messages import CONTEXT_OVERHEAD, INSTRUCTIONS, as_text, pair, text_of
from mnemolog.context.recalled import CLOSING, OPENING, is_recalled, quoted
from mnemolog.context.windows import whole_number
from mnemolog.errors import BudgetExceeded
from mnemolog.events.values import new_id
from mnemolog.integrations._spaces import OUTAGES, or_warn

# Stands for an image, a sound or a file, which has a flat cost.
ATTACHMENT = {"type": "file"}

_MOST_RECALLED = 2000
_QUERY_END = 500


class Sent(NamedTuple):
    """`origin` is the message's index in the history, or None if it was added."""

    origin: int | None
    message: Message
    changed: bool


@dataclass(frozen=True)
class Prompter:
    budget: int | None
    window: Window | None

    def __post_init__(self) -> None:
        if self.budget is not None:
            whole_number("budget", self.budget, 1)

    def build(
        self,
        space: Space | None,
        history: Sequence[Message],
        *,
        tools: Sequence[Mapping[str, Any]] = (),
        model: str | None = None,
    ) -> list[Sent]:
        """Fit the history, and put what bears on the user's last message just before it."""
        share = _MOST_RECALLED if self.budget is None else min(_MOST_RECALLED, self.budget // 4)
        sent, room = self._fit(history, tools, model, 0)
        lines = _recall(space, history, share, model) if space else []
        block = _block(lines, sent, share, model)
        if block and room is not None and room < _size(block, model):
            with suppress(BudgetExceeded):
                # The whole share, so that the cuts do not move with what is recalled.
                shorter, _ = self._fit(history, tools, model, share)
                if sent[_asked_at(sent)] in shorter:  # Memories never cost the user's message.
                    sent, room = shorter, share
            block = _block(lines, sent, room, model)
        if block:
            sent.insert(_asked_at(sent), Sent(None, block, True))
        return sent

    def resume(self, space: Space, conversation: str, new: Sequence[Message]) -> list[Message]:
        """What a stored conversation puts before the `new` messages, even if it has expired."""
        stored: list[Message] = []
        with or_warn("The conversation was not resumed", *OUTAGES):
            context = space.build_context(conversation, budget=self.budget, window=self.window)
            stored = [m for m in context.to_openai()["messages"] if not is_recalled(text_of(m))]
        # It may end with a call that the new messages do not answer.
        return [message for at, message in pair([*stored, *new]) if at < len(stored)]

    def _fit(
        self,
        history: Sequence[Message],
        tools: Sequence[Mapping[str, Any]],
        model: str | None,
        reserve: int,
    ) -> tuple[list[Sent], int | None]:
        """What to send, and the room that it leaves."""
        if self.budget is None and self.window is None:
            return [Sent(at, message, False) for at, message in enumerate(history)], None
        context = fit_context(
            history,
            budget=self.budget,
            window=self.window,
            tools=tools,
            model=model,
            reserve=reserve,
        )
        sent = []
        for entry in context.report:
            if entry.index is not None:
                origin = None if entry.ref is None else int(entry.ref)
                sent.append(Sent(origin, context.messages[entry.index], entry.action != "kept"))
        return sent, None if self.budget is None else self.budget - context.tokens


def tool_call(id: str, name: str, arguments: object) -> Message:
    function = {"name": name, "arguments": as_text(arguments)}
    return {"id": id, "type": "function", "function": function}


def arguments_of(call: Message) -> dict[str, Any]:
    """A call's arguments as an object, even if they were cut."""
    text = call["function"]["arguments"]
    try:
        parsed = json.loads(text or "{}")
    except ValueError:
        parsed = text
    return parsed if isinstance(parsed, dict) else {"input": parsed}


def _recall(space: Space, history: Sequence[Message], share: int, model: str | None) -> list[str]:
    asked = (text_of(message) for message in reversed(history) if message["role"] == "user")
    query = next((text for text in asked if text.strip() and not is_recalled(text)), "")
    if not query:
        return []
    if len(query) > 2 * _QUERY_END:
        query = f"{query[:_QUERY_END]}\n{query[-_QUERY_END:]}"
    query = query.encode(errors="replace").decode()
    # Twice the share, because some of it will turn out to be in the history already.
    budget = count_tokens([{"role": "user", "content": query}], model=model) + 2 * share
    with or_warn("The model was called without memories", *OUTAGES):
        context = space.build_context(new_id(), message=query, budget=budget, model=model)
        for text in filter(is_recalled, map(text_of, context.messages)):
            return text.removeprefix(OPENING).removesuffix(CLOSING).splitlines(keepends=True)
    return []


def _block(lines: list[str], sent: list[Sent], room: int, model: str | None) -> Message | None:
    """The lines that fit and that say something new, best first."""
    if not lines:
        return None
    shown = tuple(f": {quoted(text_of(each.message))}\n" for each in sent)
    block, kept = None, ""
    for line in lines:
        longer = {"role": "user", "content": OPENING + kept + line + CLOSING}
        if not line.endswith(shown) and _size(longer, model) <= room:
            block, kept = longer, kept + line
    return block


def _size(message: Message, model: str | None) -> int:
    return count_tokens([message], model=model) - CONTEXT_OVERHEAD


def _asked_at(sent: list[Sent]) -> int:
    """Where the user's last message is, or else where the system prompt ends."""
    roles = [each.message["role"] for each in sent]
    start = next((at for at, role in enumerate(roles) if role not in INSTRUCTIONS), len(roles) - 1)
    return max((at for at, role in enumerate(roles) if role == "user"), default=start)
