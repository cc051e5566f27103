"""Which records a read may return. Every index applies this before its limit."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from mnemolog.errors import MnemologWarning
from mnemolog.events.values import canonical, digest
from mnemolog.recall.conditions import AllOf, Condition, equals_any, verdict
from mnemolog.recall.where import MAX_CONDITIONS as MAX_CONDITIONS
from mnemolog.recall.where import Doubt, parse

if TYPE_CHECKING:
    from mnemolog.recall.selection import Selection

DEFAULT_KINDS = ("note", "message", "decision")


def tags(conversation: str | None, metadata: Mapping[str, object]) -> tuple[str, ...]:
    """Plain tokens for what can be matched by equality, so that no index compares JSON."""
    found = [digest(key, canonical(value)) for key, value in metadata.items()]
    if conversation is not None:
        found.append(digest(conversation))
    return tuple(sorted(found))


@dataclass(frozen=True)
class Filter:
    """A record passes if it is of one of `kinds`, has all `tags`, and since <= at < until.

    It must meet the `conditions` too. A search index cannot test those, and is given the
    `selection` of the records that do.
    """

    kinds: tuple[str, ...] = DEFAULT_KINDS
    tags: tuple[str, ...] = ()
    # Seconds since the epoch.
    since: float | None = None
    until: float | None = None
    # What the tags stand for.
    conversation: str | None = None
    equalities: tuple[Condition, ...] = ()
    conditions: tuple[Condition, ...] = ()
    doubts: tuple[Doubt, ...] = ()
    selection: Selection | None = None

    @classmethod
    def of(
        cls,
        *,
        kinds: Iterable[str] | None = None,
        where: Mapping[str, object] | None = None,
        conversation: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> Filter:
        equalities, others, doubts, mistakes = parse(where or {})
        for message in mistakes:
            warnings.warn(message, MnemologWarning, stacklevel=1)
        return cls(
            DEFAULT_KINDS if kinds is None else tuple(sorted(set(kinds))),
            tags(conversation, equalities),
            since.timestamp() if since else None,
            until.timestamp() if until else None,
            conversation,
            tuple(equals_any(key, [value]) for key, value in equalities.items()),
            tuple(others),
            tuple(doubts),
        )

    @property
    def where(self) -> tuple[Condition, ...]:
        return *self.equalities, *self.conditions

    def passes(
        self, kind: str, at: datetime, conversation: str | None, metadata: Mapping[str, object]
    ) -> bool:
        return (
            self.admits(kind, at.timestamp(), self.tags)
            and self.conversation in (None, conversation)
            and all(each.holds(metadata) for each in self.where)
        )

    def admits(self, kind: str, at: float, held: Iterable[str]) -> bool:
        """What an index can test by itself, of a record with this timestamp and these tags."""
        return (
            kind in self.kinds
            and (self.since is None or at >= self.since)
            and (self.until is None or at < self.until)
            and (not self.tags or set(self.tags) <= set(held))
        )

    def selects(self, id: str) -> bool:
        return self.selection is None or id in self.selection

    def rules_out(self, metadata: Mapping[str, object]) -> bool:
        """Whether it fails the `where` by what it has, and not just by what it lacks."""
        whole = AllOf(self.where)
        return not whole.holds(metadata) and verdict(whole, metadata) is False
