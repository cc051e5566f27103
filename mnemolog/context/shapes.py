"""A context as the arguments of a provider's request."""

import json
import re
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

from mnemolog.context.messages import INSTRUCTIONS, Message, call_of, text_of
from mnemolog.errors import InvalidInput

Block = dict[str, Any]

_OPENAI_FIELDS = frozenset(
    ("role", "content", "name", "tool_calls", "tool_call_id", "refusal", "audio", "function_call")
)
_DATA_URL = re.compile(r"data:([^;,]+)[^,]*;base64,(.*)", re.DOTALL)


def to_openai(messages: Sequence[Message], tools: Sequence[Block]) -> dict[str, Any]:
    """Fields that the API does not define are left out, because it refuses them."""
    sent = []
    for message in messages:
        kept = {k: deepcopy(v) for k, v in message.items() if k in _OPENAI_FIELDS and v is not None}
        if not kept.get("tool_calls"):
            kept.pop("tool_calls", None)
            kept.setdefault("content", "")
        else:
            kept.setdefault("content", None)
        sent.append(kept)
    return {"messages": sent, **({"tools": deepcopy(list(tools))} if tools else {})}


def to_anthropic(messages: Sequence[Message], tools: Sequence[Block]) -> dict[str, Any]:
    """Instructions go to `system`, roles alternate from the user's, and call ids are unique."""
    system = [text_of(message) for message in messages if message["role"] in INSTRUCTIONS]
    turns: list[Message] = []
    used: set[str] = set()
    renamed: dict[str, list[str]] = {}
    for message in messages:
        if message["role"] in INSTRUCTIONS:
            continue
        blocks = _blocks(message.get("content") or message.get("refusal"))
        if message["role"] == "tool":
            id_ = renamed[message["tool_call_id"]].pop(0)
            content = {"content": blocks} if blocks else {}
            blocks = [{"type": "tool_result", "tool_use_id": id_, **content}]
        for call in message.get("tool_calls") or ():
            name, arguments = call_of(call)
            id_ = _fresh_id(call["id"], used)
            renamed.setdefault(call["id"], []).append(id_)
            blocks.append({"type": "tool_use", "id": id_, "name": name, "input": _input(arguments)})
        role = "assistant" if message["role"] == "assistant" else "user"
        if turns and turns[-1]["role"] == role:
            turns[-1]["content"] += blocks
        elif blocks:
            turns.append({"role": role, "content": blocks})
    if turns and turns[0]["role"] != "user":
        turns.insert(0, {"role": "user", "content": _blocks("…")})
    request: dict[str, Any] = {"messages": turns}
    if any(system):
        request["system"] = "\n\n".join(filter(None, system))
    if tools:
        request["tools"] = list(map(_tool, tools))
    return request


def _fresh_id(given: str, used: set[str]) -> str:
    id_ = re.sub(r"[^A-Za-z0-9_-]", "_", given) or "call"
    while id_ in used:
        id_ = f"{id_}_{len(used)}"
    used.add(id_)
    return id_


def _input(arguments: str) -> Block:
    try:
        parsed = json.loads(arguments or "{}")
    except (ValueError, RecursionError):
        parsed = arguments
    return parsed if isinstance(parsed, dict) else {"input": parsed}


def _blocks(content: str | Sequence[Block] | None) -> list[Block]:
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else content or ()
    blocks = map(_block, parts)
    return [block for block in blocks if block.get("type") != "text" or block["text"].strip()]


def _block(part: Block) -> Block:
    kind = part.get("type")
    if isinstance(part.get("text"), str):
        cached = {"cache_control": part["cache_control"]} if "cache_control" in part else {}
        return {"type": "text", "text": part["text"], **cached}
    if kind == "refusal":
        return {"type": "text", "text": part.get("refusal") or ""}
    if kind == "image_url":
        image = part.get("image_url")
        url = image.get("url") if isinstance(image, dict) else image
        return {"type": "image", "source": _source(str(url))}
    if kind == "file" and (data := (part.get("file") or {}).get("file_data")):
        return {"type": "document", "source": _source(data)}
    if kind in ("file", "input_audio"):
        raise InvalidInput(f"Anthropic's API cannot take this {kind} part. Replace it with text.")
    return deepcopy(part)


def _source(url: str) -> Block:
    if data := _DATA_URL.fullmatch(url):
        return {"type": "base64", "media_type": data[1], "data": data[2]}
    return {"type": "url", "url": url}


def _tool(tool: Block) -> Block:
    function = tool.get("function")
    if not isinstance(function, dict):
        return deepcopy(tool)
    schema = deepcopy(function.get("parameters")) or {"type": "object", "properties": {}}
    described = {key: function[key] for key in ("name", "description") if key in function}
    return {**described, "input_schema": schema}
