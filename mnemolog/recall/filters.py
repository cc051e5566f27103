"""Which records a search may return. Every index applies this before its limit."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime

from mnemolog.events.values import canonical, digest

DEFAULT_KINDS = ("note", "message", "decision")


def tags(conversation: str | None, metadata: Mapping[str, object]) -> tuple[str, ...]:
    """Plain tokens for what can be matched by equality, so that no index compares JSON."""
    found = [digest(key, canonical(value)) for key, value in metadata.items()]
    if conversation is not None:
        found.append(digest(conversation))
    return tuple(sorted(found))


@dataclass(frozen=True)
class Filter:
    """A record passes if it is of one of `kinds`, has all `tags`, and since <= at < until."""

    kinds: tuple[str, ...] = DEFAULT_KINDS
    tags: tuple[str, ...] = ()
    # Seconds since the epoch.
    since: float | None = None
    until: float | None = None

    @classmethod
    def of(
        cls,
        *,
        kinds: Iterable[str] | None = None,
        where: Mapping[str, object] | None = None,
        conversation: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> "Filter":
        return cls(
            DEFAULT_KINDS if kinds is None else tuple(sorted(set(kinds))),
            tags(conversation, where or {}),
            since.timestamp() if since else None,
            until.timestamp() if until else None,
        )

    def passes(
        self, kind: str, at: datetime, conversation: str | None, metadata: Mapping[str, object]
    ) -> bool:
        return (
            kind in self.kinds
            and (self.since is None or at.timestamp() >= self.since)
            and (self.until is None or at.timestamp() < self.until)
            and (not self.tags or set(self.tags) <= set(tags(conversation, metadata)))
        )
