"""The events that a fork copies. They keep their types, and are known by their ids."""

from mnemolog.events.base import Derived, MemorySave, Origin
from mnemolog.events.derived import Enriched
from mnemolog.events.usage import UsageMetrics
from mnemolog.events.values import digest

_PREFIX = "copy."
_LONGEST_ID = 64


def copy_id(fork: str, id: str) -> str:
    """`fork` is the id of the event that began the fork. A copy of a copy is no longer."""
    original = id.split(".", 2)[-1] if id.startswith(_PREFIX) else id
    return f"{_PREFIX}{fork}.{original if len(original) <= _LONGEST_ID else digest(original)}"


def fork_of(event: MemorySave) -> str | None:
    """The fork that made this event, if it is a copy."""
    return event.id.split(".", 2)[1] if event.id.startswith(_PREFIX) else None


def copy_of(event: MemorySave, fork: str, space: str) -> MemorySave:
    changes: dict[str, object] = {"id": copy_id(fork, event.id), "space": space}
    if isinstance(event, Derived):
        changes["origins"] = [
            Origin(item=origin.item, event=copy_id(fork, origin.event)) for origin in event.origins
        ]
    if isinstance(event, Enriched):
        changes["usage"] = UsageMetrics()  # It was paid for once.
    return event.model_copy(update=changes)
