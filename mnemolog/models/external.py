"""The port of an external memory: a provider that is consulted beside the tiers."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, runtime_checkable


class ExternalHit(NamedTuple):
    """`key` is the one that the memory was saved under, or None if it did not come from here."""

    id: str
    text: str
    score: float | None = None
    key: str | None = None


@runtime_checkable
class ExternalMemory(Protocol):
    """Its methods may block, and are called from several threads."""

    def save(self, space: str, text: str, *, key: str) -> None:
        """Remember a note or a user's message. The same key may come again: keep one copy."""

    def search(self, space: str, query: str, *, limit: int) -> Sequence[ExternalHit]:
        """One space's memories, best first."""


@runtime_checkable
class Forgetful(Protocol):
    """A provider with this method takes part in erasure."""

    def forget(self, space: str, event: str) -> None:
        """Destroy what was saved under a key that begins with `event` and a colon, if anything."""


def key_of(event: str, record: str) -> str:
    """Names one version of a record."""
    return f"{event}:{record}"
