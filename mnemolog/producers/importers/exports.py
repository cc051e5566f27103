"""The conversations in ChatGPT's and Claude's data exports.

What was said is kept. Reasoning and the products' own tool traffic are not: they are no valid
OpenAI tool exchange, and would be replayed to a model as if someone had said them.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from mnemolog.producers.importers.items import Fault, Row

_SPOKEN_CONTENT = {"text", "multimodal_text", "code"}
# What ChatGPT's page turns into a link, a card or a footnote, in its present and earlier spellings.
_WIDGET = re.compile("( ?)\ue200([^\ue200\ue201]*+)\ue201")
_CITATION = re.compile(
    r" ?【[^【】†]{0,40}†[^【】]{0,200}】"
    r"| ?(?:&#8203;)?:contentReference\[oaicite:\d+\]\{index=\d+\}"
    "|[\ue203\ue204\ue206]"
)


def chatgpt_rows(where: str, chat: dict[str, Any], seen: set[str]) -> Iterator[Row | Fault]:
    """The branch that the user last saw. `seen` holds the message ids of earlier conversations."""
    try:
        yield from list(_chatgpt_rows(where, chat, seen))
    except (KeyError, TypeError, AttributeError, ValueError):
        yield Fault("this ChatGPT conversation is damaged. Export it again, or remove it.", where)


def claude_rows(where: str, chat: dict[str, Any]) -> Iterator[Row | Fault]:
    """Each message, and the text of each attachment as a note."""
    try:
        yield from list(_claude_rows(where, chat))
    except (KeyError, TypeError, AttributeError):
        yield Fault("this Claude conversation is damaged. Export it again, or remove it.", where)


def _chatgpt_rows(where: str, chat: dict[str, Any], seen: set[str]) -> Iterator[Row]:
    conversation = chat.get("conversation_id") or chat.get("id") or chat.get("title")
    at = chat.get("create_time")
    for number, (node_id, message) in enumerate(_current_branch(chat), 1):
        at = message.get("create_time") or at
        details = message.get("metadata") or {}
        role = message["author"]["role"]
        text = _chatgpt_text(message.get("content") or {})
        if role == "assistant":
            text = _CITATION.sub("", _WIDGET.sub(_widget_text, text))
        if (
            not text.strip()
            or role == "tool"
            or message.get("recipient") not in {None, "all"}
            or details.get("is_visually_hidden_from_conversation")
        ):
            continue
        message_id = message.get("id") or node_id
        # A conversation branched into a new chat repeats its messages under the same ids.
        if message_id in seen:
            message_id = f"{conversation}:{message_id}"
        seen.add(message_id)
        values = {"id": message_id, "role": role, "content": text, "at": at}
        values |= {"title": chat.get("title"), "model": details.get("model_slug")}
        about = {"conversation": conversation, "source": "chatgpt"}
        yield Row(f"{where}, message {number}", values, about)


def _current_branch(chat: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    nodes = chat["mapping"]
    node_id: Any = chat.get("current_node")
    if node_id not in nodes:
        parents = {node.get("parent") for node in nodes.values()}
        leaves = [key for key in reversed(nodes) if key not in parents]
        if len(leaves) > 1 and parents == {None}:
            raise ValueError("the messages are not linked")
        node_id = max(
            leaves,
            key=lambda key: (nodes[key].get("message") or {}).get("create_time") or 0,
            default=None,
        )
    branch: dict[str, Any] = {}
    while node_id in nodes:
        if node_id in branch:
            raise ValueError("a message is its own ancestor")
        branch[node_id] = nodes[node_id].get("message")
        node_id = nodes[node_id].get("parent")
    return [(key, message) for key, message in reversed(branch.items()) if message]


def _chatgpt_text(content: dict[str, Any]) -> str:
    if content.get("content_type", "text") not in _SPOKEN_CONTENT:
        return ""
    parts = content.get("parts") or [content.get("text")]
    # A part that is an object is an image, a sound, or the transcript of a voice message.
    texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
    return "\n".join(text for text in texts if text)


def _widget_text(widget: re.Match[str]) -> str:
    """Some stand for words of the sentence: the name of a thing, or a link's label."""
    kind, label, *_ = f"{widget[2]}\ue202".split("\ue202")
    if kind not in ("entity", "product_entity", "url", "link_title", "video"):
        return ""
    with suppress(ValueError, IndexError, RecursionError):
        label = json.loads(label)[1] if label.startswith("[") else label
    return f"{widget[1]}{label}"


def _claude_rows(where: str, chat: dict[str, Any]) -> Iterator[Row]:
    about = {
        "conversation": chat.get("uuid") or chat.get("name") or None,
        "source": "claude",
        "at": chat.get("created_at"),
        "rest": {"title": chat.get("name")},
    }
    for number, message in enumerate(chat["chat_messages"], 1):
        place, message_id = f"{where}, message {number}", message.get("uuid")
        at = message.get("created_at")
        # `text` repeats the blocks, with reasoning and placeholders for tool calls mixed in.
        if blocks := message.get("content"):
            said = (b.get("text") for b in blocks if b["type"] in ("text", "voice_note"))
            text = "\n\n".join(filter(None, said))
        else:
            text = message.get("text") or ""
        if text.strip():
            values = {"id": message_id, "role": message["sender"], "content": text, "at": at}
            yield Row(place, values, about)
        for index, attachment in enumerate(message.get("attachments") or [], 1):
            if (content := attachment.get("extracted_content") or "").strip():
                values = {"kind": "note", "text": content, "at": at}
                values["id"] = message_id and f"{message_id}:attachment-{index}"
                values["file_name"] = attachment.get("file_name")
                yield Row(f"{place}, attachment {index}", values, about)
