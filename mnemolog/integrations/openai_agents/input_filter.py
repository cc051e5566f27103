"""Responses items, within a budget."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Unpack

from agents import FunctionTool
from agents.run_config import CallModelData, ModelInputData

from mnemolog.context import Message, Window
from mnemolog.context.messages import RESULTS, text_of
from mnemolog.integrations._prompt import Options, Prompter, Sent
from mnemolog.integrations._spaces import AnySpace, blocking_face
from mnemolog.integrations.openai_agents.items import (
    TEXT_OUTPUTS,
    Item,
    answers,
    call,
    content,
    gist,
    is_message,
    link,
)


class InputFilter:
    """A `call_model_input_filter` that keeps each model call within `budget` tokens.

    The instructions and the agent's function tools count against it. With a `space`, or a function
    from the run's context to one, it also recalls as `build_context` does, with its `options`.
    """

    def __init__(
        self,
        space: AnySpace | Callable[[Any], AnySpace] | None = None,
        *,
        budget: int | None = None,
        window: Window | None = None,
        **options: Unpack[Options],
    ) -> None:
        self._space = space if space is None or callable(space) else blocking_face(space)
        self._prompter = Prompter(budget, window, options)

    async def __call__(self, data: CallModelData[Any]) -> ModelInputData:
        space = blocking_face(self._space(data.context)) if callable(self._space) else self._space
        instructions = data.model_data.instructions
        groups, history = _describe(data.model_data.input)
        if instructions:
            groups.insert(0, [])
            history.insert(0, {"role": "system", "content": instructions})
        tools = [
            {"name": t.name, "description": t.description, "parameters": t.params_json_schema}
            for t in data.agent.tools
            if isinstance(t, FunctionTool)
        ]
        model = data.agent.model if isinstance(data.agent.model, str) else None
        sent, _ = await asyncio.to_thread(
            self._prompter.build, space, history, tools=tools, model=model
        )
        items: list[Any] = [item for unit in _units(sent) for item in _native(unit, groups)]
        return ModelInputData(input=items, instructions=instructions)


def _describe(items: Sequence[Item]) -> tuple[list[list[Item]], list[Message]]:
    """Group the items into chat messages.

    All that a model put out in one step is one message, because the API refuses reasoning that is
    parted from the item that followed it.
    """
    calls, results = _pairs(items)
    groups: list[list[Item]] = []
    history: list[Message] = []
    for at, item in enumerate(items):
        message: Message
        if at in results:
            message = {"role": "tool", "tool_call_id": answers(item), "content": content(item)}
        elif item.get("type") in TEXT_OUTPUTS:  # Its call is in a history that the server keeps.
            message = {"role": "function", "name": "tool", "content": content(item)}
        elif is_message(item) and item["role"] != "assistant":
            message = {"role": item["role"], "content": content(item)}
        elif item.get("type") == "compaction":  # It stands for all that came before, so it stays.
            message = {"role": "system", "content": ""}
        else:
            if not history or history[-1]["role"] != "assistant":
                groups.append([])
                history.append(
                    {"role": "assistant", "content": [], "tool_calls": [], "reasoning": ""}
                )
            groups[-1].append(item)
            if at in calls:
                history[-1]["tool_calls"].append(call(item))
            elif is_message(item):
                history[-1]["content"] += content(item)
            else:
                history[-1]["reasoning"] += gist(item)
            continue
        groups.append([item])
        history.append(message)
    return groups, history


def _pairs(items: Sequence[Item]) -> tuple[set[int], set[int]]:
    """Where the calls that have a result are, and where those results are."""
    waiting: dict[str | None, int] = {}
    calls, results = set(), set()
    for at, item in enumerate(items):
        if (call_id := answers(item)) is None:
            if link(item) and not is_message(item):
                waiting[link(item)] = at
        elif call_id in waiting:
            calls.add(waiting.pop(call_id))
            results.add(at)
    return calls, results


def _units(sent: list[Sent]) -> Iterator[list[Sent]]:
    """Each message with its results."""
    starts = [at for at, each in enumerate(sent) if at == 0 or each.message["role"] != "tool"]
    return (sent[start:end] for start, end in zip(starts, [*starts[1:], None], strict=False))


def _native(unit: list[Sent], groups: list[list[Item]]) -> Iterator[Item]:
    def can_stay(each: Sent) -> bool:
        if each.origin is None:
            return False
        return not each.changed or groups[each.origin][0].get("type") in TEXT_OUTPUTS

    if not all(map(can_stay, unit)):
        for each in unit:
            yield from _plain(each.message)
        return
    for origin, message, changed in unit:
        for item in () if origin is None else groups[origin]:
            yield {**item, "output": text_of(message)} if changed else item


def _plain(message: Message) -> Iterator[Item]:
    """A step that was cut, as text and function calls. With no ids, it needs no reasoning."""
    text = text_of(message)
    if message["role"] in RESULTS:
        yield {"type": "function_call_output", "call_id": message["tool_call_id"], "output": text}
    elif text:
        yield {"role": message["role"], "content": text}
    for each in message.get("tool_calls") or ():
        yield {"type": "function_call", "call_id": each["id"], **each["function"]}
