"""The drafts of notes, messages and decisions, however they arrive."""

import warnings
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, Protocol

from mnemolog.errors import InvalidInput, MnemologWarning
from mnemolog.events.derived import may_be_pinned
from mnemolog.events.saves import (
    DecisionStored,
    MemoryPinned,
    MemorySaved,
    MessageAdded,
    SavedUntil,
)
from mnemolog.events.values import MAX_TTL_SECONDS
from mnemolog.producers.drafts import Draft, moment


def note(
    text: str,
    *,
    id: str | None = None,
    at: datetime | str | None = None,
    metadata: Mapping[str, Any] | None = None,
    source: str | None = None,
    pinned: bool = False,
    expires_at: datetime | None = None,
) -> Draft:
    if isinstance(text, str) and not text.strip():
        raise InvalidInput("A note needs some text. Nothing was saved.")
    if not isinstance(pinned, bool):
        raise InvalidInput("pinned must be True or False. Nothing was saved.")
    if pinned and not may_be_pinned(source):
        warnings.warn(
            f"The note is saved, but not pinned: the source {source!r} marks a model's or a "
            "document's words. Save it under another source to vouch for it.",
            MnemologWarning,
            stacklevel=1,
        )
        pinned = False
    fields = {"text": text, "item": id, "at": at, "metadata": metadata, "source": source}
    if expires_at is not None:
        return Draft(SavedUntil, fields | {"pinned": pinned, "expires_at": expires_at})
    return Draft(MemoryPinned if pinned else MemorySaved, fields)


def note_at(
    now: datetime, /, *, ttl: object = None, expires_at: object = None, **fields: Any
) -> Draft:
    """A note as a caller gives it."""
    return note(expires_at=expiry(now, ttl, expires_at), **fields)


def expiry(now: datetime, ttl: object, expires_at: object) -> datetime | None:
    if ttl is None:
        return None if expires_at is None else moment("expires_at", expires_at)
    if expires_at is not None:
        raise InvalidInput("Give ttl or expires_at, not both. Nothing was saved.")
    ttl = ttl.total_seconds() if isinstance(ttl, timedelta) else ttl
    if isinstance(ttl, bool) or not isinstance(ttl, int | float) or not 0 < ttl <= MAX_TTL_SECONDS:
        raise InvalidInput(
            f"ttl must be a timedelta or seconds, over 0 and up to {MAX_TTL_SECONDS:,}. "
            "Nothing was saved."
        )
    return now + timedelta(seconds=ttl)


def decision(
    query: str,
    context: Mapping[str, Any] | None = None,
    skills_used: Sequence[str] | None = None,
    result: Any = None,
    *,
    decision_type: str | None = None,
    metrics: Sequence[str] | None = None,
    conversation: str | None = None,
    id: str | None = None,
    at: datetime | str | None = None,
    metadata: Mapping[str, Any] | None = None,
    source: str | None = None,
) -> Draft:
    fields = {
        "query": query,
        "context": context,
        "skills_used": skills_used,
        "result": result,
        "decision_type": decision_type,
        "metrics": metrics,
        "conversation": conversation,
        "item": id,
        "at": at,
        "metadata": metadata,
        "source": source,
    }
    return Draft(DecisionStored, fields)


class HotWindow(Protocol):
    """The settings of the short-term tier that each message carries."""

    @property
    def ttl(self) -> float: ...

    @property
    def max_messages(self) -> int: ...


def message_draft(
    window: HotWindow, conversation: str, message: Mapping[str, Any], **fields: Any
) -> Draft:
    given = {"conversation": conversation, "message": dict(message)}
    return Draft(
        MessageAdded, given | {"ttl": window.ttl, "max_messages": window.max_messages} | fields
    )
