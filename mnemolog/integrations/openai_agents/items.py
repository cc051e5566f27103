"""Responses items, described as chat messages."""

from collections.abc import Mapping
from typing import Any

from mnemolog.context import Message
from mnemolog.context.messages import as_text
from mnemolog.integrations._prompt import ATTACHMENT, tool_call

Item = Mapping[str, Any]

TEXT_OUTPUTS = ("function_call_output", "custom_tool_call_output")

_ROLES = ("system", "developer", "user", "assistant")
_MEDIA = ("input_image", "input_file", "input_audio", "input_video", "computer_screenshot")
_UNREAD = ("id", "call_id", "type", "status", "encrypted_content", "provider_data")


def is_message(item: Item) -> bool:
    return item.get("role") in _ROLES and "content" in item


def answers(item: Item) -> str | None:
    """The id of the call to which this item is the result."""
    kind = item.get("type") or ""
    if kind == "mcp_approval_response":
        return item.get("approval_request_id")
    return link(item) if kind.endswith("_output") else None


def link(item: Item) -> str | None:
    """The id by which a result would name this item."""
    return item.get("call_id") or item.get("id")


def call(item: Item) -> Message:
    arguments = item.get("arguments", item.get("input"))
    name = item.get("name") or item.get("type") or "tool"
    return tool_call(link(item) or "", name, gist(item) if arguments is None else arguments)


def content(item: Item) -> list[Message]:
    """What a model reads of a message or a result."""
    body = item["content"] if is_message(item) else item.get("output", gist(item))
    parts: list[Message] = []
    for part in body if isinstance(body, list) else [body]:
        if isinstance(part, dict) and part.get("type") in _MEDIA:
            parts.append(ATTACHMENT)
        elif part is not None:
            text = part.get("text", part.get("refusal", part)) if isinstance(part, dict) else part
            parts.append({"type": "text", "text": as_text(text)})
    return parts


def gist(item: Item) -> str:
    """What a model reads of any other item, as far as that can be seen from here."""
    unread = (*_UNREAD, "result") if item.get("type") == "image_generation_call" else _UNREAD
    return as_text({key: value for key, value in item.items() if key not in unread})
