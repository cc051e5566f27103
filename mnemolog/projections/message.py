"""A stored chat message, as reads return it."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from mnemolog.events.saves import text_of


class Message(dict[str, Any]):
    """The OpenAI chat message exactly as it was added, so it can be sent to a model as it is.

    What mnemolog knows about it besides is in attributes, and not among the keys.
    """

    def __init__(
        self,
        message: Mapping[str, Any],
        *,
        id: str = "",
        at: datetime | None = None,
        metadata: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(message)
        self.id = id
        self.at = at
        self.metadata = metadata or {}

    @property
    def role(self) -> str:
        return str(self["role"])

    @property
    def content(self) -> str | list[Any] | None:
        return self.get("content")

    @property
    def name(self) -> str | None:
        return self.get("name")

    @property
    def text(self) -> str:
        return text_of(self)
