"""Slack's messages: a workspace's export, one day's file from it, or a reply of its API."""

import re
from collections.abc import Iterator
from typing import Any

from mnemolog.producers.importers.columns import plain
from mnemolog.producers.importers.items import Fault, Row

DAY_FILE = re.compile(r"(?:.*/)?([^/]+)/\d{4}-\d\d-\d\d\.json")

_STAMP = re.compile(r"\d{9,10}\.\d{6}")
# The other subtypes are Slack's own notices, such as that someone has joined.
_SAID = {None, "bot_message", "me_message", "thread_broadcast", "reply_broadcast", "file_share"}
_MARKUP = re.compile(r"<((?:[@#!]|\w++:)[^<>|]++)(?:\|([^<>]*+))?>")


def is_slack(value: object) -> bool:
    return (
        isinstance(value, dict)
        and plain(str(value.get("type"))) == "message"
        and "role" not in value
        and bool(_STAMP.fullmatch(str(value.get("ts"))))
    )


class Slack:
    """One workspace. It learns people's names from users.json and from the messages."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}

    def learn(self, user: object) -> None:
        if isinstance(user, dict) and isinstance(profile := user.get("profile") or {}, dict):
            known = user | {key: value for key, value in profile.items() if value}
            names = (known.get(key) for key in ("real_name", "display_name", "name"))
            if name := next((each for each in names if each and isinstance(each, str)), None):
                self._names.setdefault(str(user.get("id")), name)

    def rows(self, where: str, message: dict[str, Any], channel: object) -> Iterator[Row | Fault]:
        try:
            yield from list(self._rows(where, message, channel))
        except (KeyError, TypeError, AttributeError):
            yield Fault("this Slack message is damaged. Export it again, or remove it.", where)

    def _rows(self, where: str, message: dict[str, Any], channel: object) -> Iterator[Row]:
        if message.get("subtype") not in _SAID:
            return
        cards = (
            card.get("text") or card.get("fallback") for card in message.get("attachments", ())
        )
        text = message.get("text") or "\n".join(filter(None, cards))
        if not text.strip():
            return
        author = message.get("user") or message.get("bot_id") or message["username"]
        self.learn(
            {"id": author, "profile": message.get("user_profile") or message.get("bot_profile")}
        )
        values = {
            "id": f"slack-{author}-{message['ts']}",
            "role": "user",
            "name": message.get("username") or self._names.get(author, author),
            "content": _unescaped(_MARKUP.sub(self._spelled, text)),
            "at": message["ts"],
            "thread_ts": message.get("thread_ts"),
        }
        yield Row(where, values, {"conversation": channel, "source": "slack"})

    def _spelled(self, markup: re.Match[str]) -> str:
        target, label = markup.groups()
        if target[0] == "@":
            return "@" + self._names.get(target[1:], label or target[1:])
        if target[0] == "#":
            return "#" + (label or target[1:])
        if target[0] == "!":
            return label or "@" + target[1:]
        return label if label and target.endswith(label) else linked(label, target)


def linked(label: str | None, address: str) -> str:
    return f"{label} ({address})" if label and label != address else address


def _unescaped(text: str) -> str:
    """Slack escapes these three and no others."""
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
