"""Telegram Desktop's export as JSON, of one chat or of a whole account."""

from collections.abc import Iterator
from typing import Any

from mnemolog.producers.importers.chats.slack import linked
from mnemolog.producers.importers.items import Fault, Row

_KINDS = ("_chat", "_group", "_supergroup", "_channel", "saved_messages", "replies")


def telegram_chats(value: dict[str, Any]) -> list[dict[str, Any]]:
    """The chats in an export, or none if this is something else."""
    lists = (value.get(key) for key in ("chats", "left_chats"))
    found = [value]
    for each in lists:
        found += (
            each["list"] if isinstance(each, dict) and isinstance(each.get("list"), list) else ()
        )
    return [
        chat
        for chat in found
        if isinstance(chat, dict)
        and isinstance(messages := chat.get("messages"), list)
        and str(chat.get("type")).endswith(_KINDS)
        and all(isinstance(m, dict) and "date" in m and "role" not in m for m in messages[:1])
    ]


def telegram_rows(where: str, chat: dict[str, Any]) -> Iterator[Row | Fault]:
    # Two chats may have one name.
    name = f"{chat.get('name') or 'telegram'}-{chat.get('id')}"
    for number, message in enumerate(chat["messages"], 1):
        place = f"{where}, message {number}"
        try:
            if values := _values(chat, message):
                yield Row(place, values, {"conversation": name, "source": "telegram"})
        except (KeyError, TypeError, AttributeError):
            yield Fault("this Telegram message is damaged. Export it again, or remove it.", place)


def _values(chat: dict[str, Any], message: dict[str, Any]) -> dict[str, Any] | None:
    pieces = message.get("text") or ""
    text = pieces if isinstance(pieces, str) else "".join(map(_spelled, pieces))
    if message.get("type") == "service" or not text.strip():
        return None
    sender = message.get("from") or message.get("from_id") or chat.get("name") or "Deleted account"
    is_forwarded = "forwarded_from" in message
    return {
        # A message's number is unique only within its chat.
        "id": f"telegram-{chat.get('id', chat.get('name'))}-{message['id']}",
        "role": "user",
        "name": (message["forwarded_from"] or "Deleted account") if is_forwarded else sender,
        "content": text,
        "at": message.get("date_unixtime") or message["date"],
        "forwarded_by": sender if is_forwarded else None,
    }


def _spelled(piece: Any) -> str:
    if isinstance(piece, str):
        return piece
    return linked(piece["text"], piece["href"]) if piece.get("href") else str(piece["text"])
