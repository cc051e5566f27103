"""ShareGPT's turns, in which a tool's call and its result are speakers of their own."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from mnemolog.events.values import digest
from mnemolog.producers.importers.columns import plain
from mnemolog.producers.importers.items import Fault
from mnemolog.producers.importers.json_values import parse_json

_CALLS = {"functioncall", "toolcall", "toolcalls"}
_RESULTS = {"observation", "functionresponse", "functionresult", "toolresponse", "toolresult"}
_MODELS = {"bard", "bing", "gemini", "gpt4", "llm"}


def as_chat_messages(turns: list[Any]) -> Iterator[tuple[int, Any]]:
    """Each turn with its number. Those of tools become OpenAI's messages, and the rest stay."""
    waiting: list[str] = []
    for number, turn in enumerate(turns, 1):
        speaker, said = ("from", "value") if _has(turn, "from", "value") else ("role", "content")
        if not _has(turn, speaker, said) or turn.keys() & {"tool_calls", "tool_call_id"}:
            yield number, turn
            continue
        who, value = plain(str(turn[speaker])), turn[said]
        rest = {key: each for key, each in turn.items() if key not in (speaker, said)}
        if who in _CALLS:
            calls = _calls(value, number)
            waiting = [call["id"] for call in calls]
            content = {"tool_calls": calls} if calls else {"content": _spelled(value)}
            yield number, rest | {"role": "assistant", **content}
        elif who in _RESULTS or (waiting and who in ("tool", "function")):
            for result in _results(value, len(waiting)):
                answered = {"tool_call_id": waiting.pop(0)} if waiting else {}
                yield number, rest | {"role": "tool", "content": result, **answered}
        else:
            waiting = []
            is_a_model = who in _MODELS and speaker == "from"
            yield number, turn | {"from": "assistant"} if is_a_model else turn


def _has(turn: object, *keys: str) -> bool:
    return isinstance(turn, dict) and all(key in turn for key in keys)


def _calls(value: Any, turn: int) -> list[dict[str, Any]]:
    """None if the value is not one call, or a list of them, as JSON."""
    parsed = _parsed(value)
    calls = parsed if isinstance(parsed, list) else [parsed]
    if not all(_has(call, "name") and isinstance(call["name"], str) for call in calls):
        return []
    return [
        {
            "id": f"call_{digest(turn, number, call)[:24]}",
            "type": "function",
            "function": {"name": call["name"], "arguments": _spelled(call.get("arguments", {}))},
        }
        for number, call in enumerate(calls)
    ]


def _results(value: Any, calls: int) -> list[str]:
    """Calls that were made together may be answered in one list."""
    parsed = _parsed(value) if calls > 1 else None
    is_each = isinstance(parsed, list) and len(parsed) == calls
    return [_spelled(each) for each in (parsed if is_each and parsed else [value])]


def _parsed(value: Any) -> Any:
    with suppress(Fault):
        return parse_json(value) if isinstance(value, str) else value
    return None


def _spelled(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
