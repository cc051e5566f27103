"""Finds the rows in a JSON value: one row, a conversation, a wrapper or a product's export."""

from collections.abc import Iterable, Iterator
from typing import Any

from mnemolog.events.values import MAX_INDEXED
from mnemolog.producers.importers.chats.others import refuse_by_keys
from mnemolog.producers.importers.chats.sharegpt import as_chat_messages
from mnemolog.producers.importers.chats.slack import Slack, is_slack
from mnemolog.producers.importers.chats.telegram import telegram_chats, telegram_rows
from mnemolog.producers.importers.columns import Columns, is_blank, plain
from mnemolog.producers.importers.exports import chatgpt_rows, claude_rows
from mnemolog.producers.importers.items import Fault, Row
from mnemolog.producers.importers.mcp_memory import McpMemory, is_mcp_memory
from mnemolog.producers.importers.own import OwnExport

_TRANSCRIPTS = {"messages", "conversation", "conversations", "history", "turns", "contents"}
_WRAPPERS = {"results", "memories", "notes", "data", "items", "records", "rows"}


class Documents:
    """Walks one file's values. Transcripts without a name are `name`, `name-2` and so on."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._unnamed = 0
        self._chatgpt_ids: set[str] = set()
        self._own, self._mcp = OwnExport(), McpMemory()
        self.slack = Slack()

    def rows(
        self, values: Iterable[tuple[str, Any] | Fault], inherited: dict[str, Any] | None = None
    ) -> Iterator[Row | Fault]:
        for value in values:
            if isinstance(value, Fault):
                yield value
            else:
                yield from self._rows(*value, inherited or {})
        self._own.check_ended()

    def _rows(self, where: str, value: Any, inherited: dict[str, Any]) -> Iterator[Row | Fault]:
        if isinstance(value, str):
            yield Row(where, {"text": value}, inherited)
        elif isinstance(value, list):
            yield from self._transcript(where, value, {})
        elif not isinstance(value, dict):
            yield Fault('it is not an object. Write it like {"text": "..."}.', where)
        elif self._own.takes(value):
            yield from self._own.rows(where, value)
        elif isinstance(value.get("mapping"), dict) and "text" not in value:
            yield from chatgpt_rows(where, value, self._chatgpt_ids)
        elif isinstance(value.get("chat_messages"), list):
            yield from claude_rows(where, value)
        elif is_slack(value):
            yield from self.slack.rows(where, value, inherited.get("conversation"))
        elif chats := telegram_chats(value):
            for number, chat in enumerate(chats, 1):
                yield from telegram_rows(
                    where if chat is value else f"{where}, chat {number}", chat
                )
        elif is_mcp_memory(value):
            yield from self._mcp.rows(where, value)
        elif value.keys() == {"entities", "relations"} and all(map(_is_list, value.values())):
            for number, element in enumerate(value["entities"] + value["relations"], 1):
                yield from self._rows(f"{where}, entry {number}", element, inherited)
        else:
            yield from self._plain_rows(where, value, inherited)

    def _plain_rows(
        self, where: str, value: dict[str, Any], inherited: dict[str, Any]
    ) -> Iterator[Row | Fault]:
        refuse_by_keys(value, where)
        if (key := _list_key(value)) is None:
            text = Columns(value).take("text")
            is_textless = text is None or isinstance(text, list | dict)
            # Microsoft's and Snapchat's exports hold their messages under names of no meaning.
            for held in value.values() if is_textless else ():
                first = held[0] if isinstance(held, list) and held else held
                if isinstance(first, dict):
                    refuse_by_keys(first, where)
            yield Row(where, value, inherited)
        elif plain(key) in _TRANSCRIPTS and not _holds_transcripts(value[key]):
            yield from self._transcript(where, value[key], {**value, key: None})
        else:
            for number, element in enumerate(value[key], 1):
                yield from self._rows(f"{where}, entry {number}", element, inherited)

    def _transcript(
        self, where: str, messages: list[Any], about: dict[str, Any]
    ) -> Iterator[Row | Fault]:
        columns = Columns(about)
        name = columns.take("conversation")
        if name is None:
            name = columns.take("id")
        if name is None:
            self._unnamed += 1
            name = self._name if self._unnamed == 1 else f"{self._name}-{self._unnamed}"
        inherited = {
            "conversation": name,
            "source": columns.take("source"),
            "at": columns.take_time(),
            "metadata": columns.take("metadata"),
            # Lists and objects, such as tool schemas, are too big to repeat on every message.
            "rest": {k: v for k, v in columns.rest.items() if not isinstance(v, dict | list)},
        }
        if any(isinstance(v, dict) and len(v) > MAX_INDEXED for v in inherited.values()):
            yield Fault(
                f"its metadata is over the limit of {MAX_INDEXED:,} keys. Use fewer.", where
            )
            return
        turns = list(as_chat_messages(messages))
        if all(map(is_slack, messages)):  # Its API gives the newest first.
            turns.sort(key=lambda turn: float(turn[1]["ts"]))
        for number, message in turns:
            yield from self._rows(f"{where}, message {number}", message, inherited)


def _is_list(value: object) -> bool:
    return isinstance(value, list)


def _list_key(value: dict[str, Any]) -> str | None:
    """The key of the list of rows in an object that is not a row itself."""
    keys = [k for k, v in value.items() if isinstance(v, list)]
    for key in keys:
        if plain(key) == "messages" and any(isinstance(m, dict) for m in value[key]):
            return key
    wrappers = {key for key in keys if plain(key) in _WRAPPERS}
    others = {k: v for k, v in value.items() if k not in wrappers}
    text = Columns(others).take("text")
    if not is_blank(text) or "role" in value:
        return None
    return next((key for key in keys if plain(key) in _TRANSCRIPTS | _WRAPPERS), None)


def _holds_transcripts(elements: list[Any]) -> bool:
    return any(
        isinstance(element, dict) and element.keys() & {"messages", "mapping", "chat_messages"}
        for element in elements
    )
