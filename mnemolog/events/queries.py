"""The MemoryQuery stream: one event a read. No tier depends on it."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field

from mnemolog.events.base import Entry, Event, Value
from mnemolog.events.saves import MessageAdded


class Returned(Value):
    """One item of an answer. Its text stays in the log, where an erasure can reach it."""

    space: str
    id: str
    score: float | None = None
    signals: dict[str, float] = Field(default_factory=dict)


class MemoryQuery(Event):
    """What was asked, of which state, and what came back. Its `id` is the query id.

    A read over several spaces is filed under the first, and has them all in `positions`.
    """

    type: Literal["memory.queried"] = "memory.queried"
    version: Literal[1] = 1
    operation: str
    asked: dict[str, Any] = Field(default_factory=dict)
    positions: dict[str, int] = Field(default_factory=dict)
    returned: list[Returned] = Field(default_factory=list)
    details: dict[str, Any] = Field(default_factory=dict)
    degraded: bool = False
    duration_ms: float = 0
    error: str | None = None
    erased: bool = False

    @property
    def spaces(self) -> set[str]:
        return {self.space, *self.positions}

    @property
    def count(self) -> int:
        """How many items it returned, a context's messages included."""
        return len(self.returned) + int(self.details.get("prompt", {}).get("said", 0))

    def held(self, item: str, writes: Sequence[Entry]) -> bool:
        """Whether it returned an item, given the events that wrote that."""
        return any(found.id == item for found in self.returned) or self.showed(writes)

    def showed(self, writes: Sequence[Entry]) -> bool:
        """Whether a context's conversation had the record that these events wrote.

        Its record has runs of messages, in place of an entry in `returned` for each.
        """
        transcript, own = (
            self.details.get("transcript"),
            (self.space, self.asked.get("conversation")),
        )
        said = (event for _, event in writes if isinstance(event, MessageAdded))
        if not transcript or all((event.space, event.conversation) != own for event in said):
            return False
        return transcript["by"] != "position" or any(
            first <= position <= last
            for first, last in transcript["runs"]
            for position, _ in writes
        )

    def redacted(self) -> "MemoryQuery":
        """What an erasure leaves of the record: that a read happened, and when."""
        empty: dict[str, Any] = {"asked": {}, "returned": [], "details": {}, "error": None}
        return self.model_copy(update={**empty, "erased": True})


def missed(query: MemoryQuery, space: str, position: int) -> bool:
    """Whether a read may have been made without a space's event at a position."""
    return query.positions.get(space, 0) < position
