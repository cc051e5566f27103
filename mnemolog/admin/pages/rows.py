"""A save or a query as one line of the timeline, and which lines a filter lets through."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from mnemolog.events import derived, saves
from mnemolog.events.base import Control, Derived, Entry, Logged, MemorySave
from mnemolog.events.names import items_of
from mnemolog.events.queries import MemoryQuery
from mnemolog.history.journal import Standing

Stream = Literal["save", "query", "derived", "undo"]

_SHOWN = 400
_LABELS = {
    "memory.saved": "Note",
    "memory.pinned": "Pinned note",
    "memory.saved_until": "Expiring note",
    "message.edited": "Message edited",
    "notes.expired": "Expiry",
    "memory.deleted": "Delete",
    "message.added": "Message",
    "decision.stored": "Decision",
    "decision.feedback_given": "Feedback",
    "conversation.context_saved": "Context saved",
    "conversation.read": "Renewal",
    "conversation.cleared": "Chat cleared",
    "conversation.summarised": "Summary",
    "record.annotated": "Annotation",
    "task.created": "Task",
    "task.status_updated": "Task status",
    "task.skill_executed": "Skill run",
    "task.error_recorded": "Task error",
    "task.cleared": "Task cleared",
    "entity.created": "Entity",
    "relationship.created": "Relationship",
    "fact.stated": "Fact",
    "fact.retracted": "Fact retracted",
    "facts.extracted": "Facts found",
    "statements.found": "Statements found",
    "change.found": "Change found",
    "space.rolled_back": "Rollback",
    "events.reverted": "Revert",
    "events.erased": "Erasure",
}
_STAMP = {"type", "version", "id", "space", "recorded_at", "item", "at", "source", "ttl"}
# These have a place of their own in a row.
_STAMP |= {"conversation", "task", "decision"}


@dataclass(frozen=True, kw_only=True)
class Row:
    stream: Stream
    position: int
    # The event's id, and that of the record or task which it is about.
    id: str
    item: str | None = None
    type: str
    label: str
    text: str
    recorded_at: datetime
    source: str | None = None
    conversation: str | None = None
    speaker: str | None = None
    counts: bool = True
    returned: int | None = None
    duration_ms: float | None = None
    error: str | None = None


@dataclass(frozen=True, kw_only=True)
class Filter:
    streams: frozenset[Stream]
    # Part of the text, the type or its label, in any case.
    text: str | None = None
    item: str | None = None
    source: str | None = None
    conversation: str | None = None

    def takes_save(self, event: MemorySave) -> bool:
        return (
            stream_of(event) in self.streams
            and self.source in (None, getattr(event, "source", None))
            and self.conversation in (None, getattr(event, "conversation", None))
            and (self.item is None or self.item in items_of(event))
            and (self.text is None or self._has_text(event.type, _words(event)))
        )

    def takes_query(self, query: MemoryQuery, writes: Sequence[Entry]) -> bool:
        """`writes` are those of the item, if one is wanted."""
        return (
            self.conversation in (None, query.asked.get("conversation"))
            and (self.item is None or query.held(self.item, writes))
            and self._has_text(query.operation, _question(query))
        )

    def _has_text(self, type: str, text: str) -> bool:
        return (self.text or "").casefold() in f"{type} {_label(type)} {text}".casefold()


def stream_of(event: MemorySave) -> Stream:
    # By class, as `isinstance` on a model is several times slower, and this runs over a history.
    bases = type(event).__mro__
    return "derived" if Derived in bases else "undo" if Control in bases else "save"


def save_row(now: Standing, entry: Entry) -> Row:
    position, event = entry
    message = event.message if isinstance(event, saves.MessageAdded) else {}
    text = _words(event)
    if isinstance(event, saves.RolledBack) and event.to:
        targets = (p for p, earlier in reversed(now.journal.entries) if earlier.id == event.to)
        text = next((f"Rolled back to position {p}" for p in targets), text)
    return Row(
        stream=stream_of(event),
        position=position,
        id=event.id,
        item=next(iter(items_of(event)), None),
        type=event.type,
        label=_label(event.type),
        text=shortened(text),
        recorded_at=event.recorded_at,
        source=getattr(event, "source", None),
        conversation=getattr(event, "conversation", None),
        speaker=message.get("name") or message.get("role"),
        counts=position in now.counting or isinstance(event, Control),
    )


def query_row(logged: Logged[MemoryQuery]) -> Row:
    position, query = logged
    return Row(
        stream="query",
        position=position,
        id=query.id,
        type=query.operation,
        label=_label(query.operation),
        text=shortened(_question(query)),
        recorded_at=query.recorded_at,
        conversation=query.asked.get("conversation"),
        returned=query.count,
        duration_ms=query.duration_ms,
        error=query.error,
    )


def shortened(text: str) -> str:
    return text if len(text) <= _SHOWN else f"{text[:_SHOWN]}…"


def in_words(fields: dict[str, object]) -> str:
    return ", ".join(
        f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in fields.items()
        if value not in (None, [], {})
    )


def described(name: str, properties: dict[str, object]) -> str:
    return f"{name} ({said})" if (said := in_words(properties)) else name


def _label(type: str) -> str:
    return _LABELS.get(type) or type.rpartition(".")[2].replace("_", " ").capitalize()


def _words(event: MemorySave) -> str:
    match event:
        case saves.RecordSaved():
            return event.words
        case derived.FactsExtracted():
            return "; ".join(map(_claim, event.claims + event.doubtful)) or _mentions(
                event.mentions
            )
        case derived.FactRetracted():
            return f"Retracted a fact of {event.record}"
        case derived.FactStated():
            return _claim(event.claim)
        case derived.StatementsFound() | derived.ChangeFound() | derived.RecordAnnotated():
            return str(event)
        case derived.SummaryMade():
            return event.text
        case saves.TaskCreated():
            return event.task_type
        case saves.TaskStatusUpdated(current_step=step):
            return event.status if step is None else f"{event.status}: {step}"
        case saves.SkillExecuted():
            return in_words({event.skill: event.result}) or event.skill
        case saves.ErrorRecorded():
            return event.error
        case saves.ContextSaved():
            return in_words(event.context | event.preferences)
        case saves.EntityCreated():
            return described(event.entity_id, {"type": event.entity_type} | event.properties)
        case saves.RelationshipCreated():
            said = f"{event.from_id} {event.relationship_type} {event.to_id}"
            return described(said, event.properties)
        case saves.MemoryDeleted():
            return f"Deleted {event.item}"
        case saves.RolledBack():
            return "Rolled back to an erased event" if event.to else "Rolled back to the start"
        case saves.Reverted():
            return f"Reverted {_events(len(event.events))}"
        case saves.ForkBegun():
            return "Began as a copy of another space"
        case saves.ForkFinished():
            return "Finished copying"
        case saves.Erased():
            return f"Erased {_events(len(event.removed))}"
    return in_words(event.model_dump(mode="json", exclude=_STAMP))


def _mentions(names: list[str]) -> str:
    return f"Mentions {', '.join(names)}" if names else "None"


def _events(count: int) -> str:
    return f"{count:,} event{'s' * (count != 1)}"


def _claim(claim: derived.Claim) -> str:
    return str(claim.model_copy(update={"predicate": claim.predicate.replace("_", " ")}))


def _question(query: MemoryQuery) -> str:
    if query.erased:
        return "(erased)"
    return str(query.asked.get("query") or query.asked.get("message") or in_words(query.asked))
