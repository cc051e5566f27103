"""A note, message or decision, as the long-term tier holds it and reads return it."""

from datetime import UTC, datetime
from typing import Any, ClassVar, NamedTuple

from pydantic import Field

from mnemolog.events.derived import DOCUMENT, author_of
from mnemolog.events.saves import Kind
from mnemolog.events.values import digest
from mnemolog.projections.base import State
from mnemolog.projections.message import Message
from mnemolog.recall.filters import Filter


class Record(State):
    """A note, message or decision. The fields of the other kinds are empty."""

    KIND: ClassVar[str] = "record"

    space: str
    id: str
    kind: Kind
    text: str
    metadata: dict[str, Any]
    at: datetime
    source: str | None
    conversation: str | None = None
    created_at: datetime
    updated_at: datetime
    # Where it was first saved, which orders lists and transcripts.
    position: int
    # The event that gave it its present content.
    event_id: str
    fingerprint: str
    pinned: bool = False
    expires_at: datetime | None = None

    # A message with "" for content that is a string, so that its text is stored once.
    envelope: dict[str, Any] | None = None

    context: dict[str, Any] = Field(default_factory=dict)
    skills_used: list[str] = Field(default_factory=list)
    result: Any = None
    decision_type: str | None = None
    metrics: list[str] = Field(default_factory=list)
    feedback: Any = None
    outcome: Any = None

    @property
    def query(self) -> str:
        """What a decision was asked: its text."""
        return self.text

    @property
    def role(self) -> str | None:
        return self.envelope["role"] if self.envelope else None

    @property
    def name(self) -> str | None:
        return self.envelope.get("name") if self.envelope else None

    @property
    def citation(self) -> str | None:
        """For a section of an imported document: its file, and its heading or page."""
        file, page = self.metadata.get("file"), self.metadata.get("page")
        if not isinstance(file, str) or author_of(self.source, self.metadata) != DOCUMENT:
            return None
        place = self.metadata.get("heading") or (page and f"page {page}")
        return f"{file}, {place}" if place else file

    @property
    def message(self) -> Message | None:
        if self.envelope is None:
            return None
        content = {"content": self.text} if self.envelope.get("content") == "" else {}
        return Message(self.envelope | content, id=self.id, at=self.at, metadata=self.metadata)


def passes(record: Record, only: Filter) -> bool:
    return only.passes(record.kind, record.at, record.conversation, record.metadata)


class Tally(NamedTuple):
    """Some messages of one conversation, with the timestamps of the earliest and the latest."""

    conversation: str
    messages: int
    first: float
    last: float
    # The id of the one that opens them, after a number that is less for a better opening.
    opener: tuple[int, str]

    def plus(self, other: "Tally") -> "Tally":
        return Tally(
            self.conversation,
            self.messages + other.messages,
            min(self.first, other.first),
            max(self.last, other.last),
            min(self.opener, other.opener),
        )


class Due(State):
    """When a note expires. These are in order of that time, by their names."""

    KIND: ClassVar[str] = "expiry"

    id: str
    at: datetime

    @property
    def name(self) -> str:
        return f"{_sortable(self.at)}/{digest(self.id)}"

    @staticmethod
    def past(now: datetime) -> str:
        """The names of those that have expired are less than this."""
        return f"{_sortable(now)}0"


def _sortable(time: datetime) -> str:
    return time.astimezone(UTC).isoformat(timespec="microseconds")
