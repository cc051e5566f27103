"""Which events a rollback aims at, and which a revert or an erase takes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from pydantic_core import to_json

from mnemolog.errors import InvalidInput, NotFound
from mnemolog.events.base import Control, Derived, Entry, MemorySave, Write
from mnemolog.events.copies import fork_of
from mnemolog.events.derived import FactRetracted, FactsExtracted, FactStated
from mnemolog.events.saves import (
    ContextSaved,
    ConversationCleared,
    EntityCreated,
    Erased,
    FeedbackGiven,
    MemoryDeleted,
    MessageAdded,
    RecordSaved,
    RelationshipCreated,
    Removal,
    Reverted,
    RolledBack,
    TaskChanged,
    TaskCleared,
    TaskCreated,
)
from mnemolog.events.survival import recorded_by, surviving
from mnemolog.producers.drafts import check_name, check_names

T = TypeVar("T")

# Well under the limit of an event, and under a broker's default limit too.
_LIST_BYTES = 512 * 1024


@dataclass(frozen=True)
class Selector:
    """With no field set, it selects everything."""

    ids: frozenset[str] | None = None
    conversation: str | None = None
    source: str | None = None

    @classmethod
    def of(cls, ids: object, conversation: object, source: object) -> "Selector":
        if sum(value is not None for value in (ids, conversation, source)) != 1:
            raise InvalidInput("Give one of ids, conversation and source. Nothing was changed.")
        if conversation is not None:
            return cls(conversation=check_name("conversation", conversation))
        if source is not None:
            return cls(source=check_name("source", source))
        if not (names := check_names("ids", ids)):
            raise InvalidInput("ids is empty. Nothing was changed.")
        return cls(ids=frozenset(names))

    def matches(self, event: MemorySave) -> bool:
        if self.ids is not None:
            return not self.ids.isdisjoint(_names(event))
        if self.conversation is not None:
            return getattr(event, "conversation", None) == self.conversation
        if self.source is not None:
            return isinstance(event, Write) and event.source == self.source
        return True

    def __str__(self) -> str:
        if self.ids is not None:
            shown = ", ".join(map(repr, sorted(self.ids)[:5]))
            more = f" and {len(self.ids) - 5:,} more" if len(self.ids) > 5 else ""
            return f"the id{'s' * (len(self.ids) > 1)} {shown}{more}"
        if self.conversation is not None:
            return f"the conversation {self.conversation!r}"
        return f"the source {self.source!r}"


def concerning(history: Sequence[Entry], selector: Selector) -> list[Entry]:
    """The events that a selector names, with the feedback and the steps that follow on them."""
    chosen: list[Entry] = []
    latest: set[tuple[str, str]] = set()
    superseded: set[tuple[str, str]] = set()
    for entry in history:
        event = entry.event
        if isinstance(event, RolledBack | Reverted):
            # An earlier version may be current again, and what follows may be about that one.
            latest |= superseded
            superseded.clear()
        if isinstance(event, Control):
            continue
        subject = _subject(event)
        follows = isinstance(event, FeedbackGiven | TaskChanged) and subject in latest
        matched = selector.matches(event)
        if matched or follows:
            chosen.append(entry)
        if subject and isinstance(event, RecordSaved | TaskCreated):
            if matched:
                latest.add(subject)
            elif subject in latest:
                latest.remove(subject)
                superseded.add(subject)
    return chosen


def to_revert(history: Sequence[Entry], selector: Selector) -> list[Entry]:
    """The selected events among those that count now. What was derived from them falls too."""
    chosen = concerning(surviving(history), selector)
    if missing := _unmatched(chosen, selector):
        if concerning(history, missing):
            raise NotFound(f"What has {missing} is already rolled back or reverted.")
        raise NotFound(f"Nothing in this space has {missing}. Nothing was changed.")
    return chosen


def to_erase(history: Sequence[Entry], selector: Selector) -> list[Entry]:
    """The selected events of the whole history, with what was derived from them.

    A delete or a clear goes only with the last of what it hides, so that nothing comes back. An
    entity that is erased by its id takes along the relationships that name it.
    """
    named = concerning(history, selector)
    if missing := _unmatched(named, selector):
        raise NotFound(f"Nothing in this space has {missing}. Nothing was changed.")
    ids = {event.id for _, event in named}
    touched = {thing for _, event in named for thing in _makes(event)}
    left = {thing for _, event in history if event.id not in ids for thing in _makes(event)}
    for _, event in history:
        if ended := _ends(event):
            if ended in left:
                ids.discard(event.id)
            elif ended in touched:
                ids.add(event.id)
        elif isinstance(event, RelationshipCreated) and selector.ids:
            ends = (_entity(event.from_type, event.from_id), _entity(event.to_type, event.to_id))
            if any(end in touched and end not in left for end in ends):
                ids.add(event.id)
    if named and not ids:
        raise NotFound(
            f"Only deletes have {selector}. They hold no content, and erasing them would bring "
            "back what they deleted. Nothing was changed."
        )
    return [
        entry
        for entry in history
        if entry.event.id in ids
        or (isinstance(entry.event, Derived) and any(o.event in ids for o in entry.event.origins))
    ]


def has_content(event: MemorySave) -> bool:
    """A delete, a clear or a retraction has none."""
    return _ends(event) is None


def removals(history: Sequence[Entry], erased: Sequence[Entry]) -> list[Removal]:
    """Where each erased event stood, so that a rollback aimed at it still resolves."""
    ids = {event.id for _, event in erased}
    found, after, seen = [], None, set()
    for position, event in history:
        if event.id in ids:
            found.append(Removal(event=event.id, position=position, after=after))
        elif not isinstance(event, Derived) and event.id not in seen:
            after = event.id
            seen.add(event.id)
    return found


def rollback_target(
    history: Sequence[Entry], point: int | datetime, now: datetime | None = None
) -> Entry | None:
    """The last event that a rollback to a point keeps, or None if it keeps nothing.

    It is never a derived event, which the log may drop along with its origins.
    """
    if isinstance(point, datetime):
        kept = recorded_by(history, point, now)
    else:
        known = {0, *(position for position, _ in history)}
        known.update(r.position for _, e in history if isinstance(e, Erased) for r in e.removed)
        if point not in known:
            raise NotFound(
                f"Position {point} is not one of this space's. `mnemolog history` lists them. "
                "Nothing was changed."
            )
        kept = [entry for entry in history if entry.position <= point]
    first_copies = {entry.event.id: entry for entry in reversed(kept)}.values()
    targets = (entry for entry in first_copies if not isinstance(entry.event, Derived))
    target = max(targets, key=lambda entry: entry.position, default=None)
    if target and fork_of(target.event):
        raise NotFound(
            "That point is among the events that a fork copied, which count as one step. Use the "
            "position of its `fork.finished` or a later one, or fork the original at that point. "
            "Nothing was changed."
        )
    return target


def in_parts(items: Sequence[T]) -> Iterator[list[T]]:
    """Split a list so that each part fits in one event. An empty list is one part."""
    part: list[T] = []
    size = 0
    for item in items:
        if size > _LIST_BYTES:
            yield part
            part, size = [], 0
        part.append(item)
        size += len(to_json(item)) + 1
    yield part


def _unmatched(chosen: Sequence[Entry], selector: Selector) -> Selector | None:
    if selector.ids is not None:
        missing = selector.ids - {name for _, event in chosen for name in _names(event)}
        return Selector(ids=missing) if missing else None
    return None if chosen or selector == Selector() else selector


def _names(event: MemorySave) -> Iterator[str]:
    yield event.id
    if isinstance(event, Write):
        yield event.item
    if subject := _subject(event):
        yield subject[1]
    if isinstance(event, FactsExtracted) and event.reread:
        yield event.reread
    if isinstance(event, EntityCreated):
        yield event.entity_id
        yield f"{event.entity_type}:{event.entity_id}"


def _subject(event: MemorySave) -> tuple[str, str] | None:
    match event:
        case RecordSaved() | FactStated() | MemoryDeleted():
            return "record", event.item
        case FeedbackGiven():
            return "record", event.decision
        case TaskCreated():
            return "task", event.item
        case TaskChanged():
            return "task", event.task
    return None


def _makes(event: MemorySave) -> Iterator[tuple[str, str]]:
    if isinstance(event, RecordSaved | FactStated | TaskCreated) and (subject := _subject(event)):
        yield subject
    if isinstance(event, MessageAdded | ContextSaved):
        yield "conversation", event.conversation
    if isinstance(event, EntityCreated):
        yield _entity(event.entity_type, event.entity_id)


def _entity(type: str, id: str) -> tuple[str, str]:
    return f"entity {type}", id


def _ends(event: MemorySave) -> tuple[str, str] | None:
    if isinstance(event, ConversationCleared):
        return "conversation", event.conversation
    if isinstance(event, FactRetracted):
        return "record", event.record
    return _subject(event) if isinstance(event, MemoryDeleted | TaskCleared) else None
