"""The MemorySave events that callers publish."""

import re
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, Field, StrictInt

from mnemolog.events.base import Control, Value, Write
from mnemolog.events.values import (
    MAX_INDEXED,
    Json,
    JsonObject,
    Metadata,
    Moment,
    Name,
    Names,
    Seconds,
    Text,
    check_json,
)

Kind = Literal["note", "message", "decision", "tool", "system", "noise"]
ROLES = ("system", "developer", "user", "assistant", "tool", "function")

_LOG_LINE = re.compile(r"\s*(?:\[(?:DEBUG|TRACE)\]|(?:DEBUG|TRACE):|Search failed\b)")


def text_of(message: dict[str, Any]) -> str:
    """The words of an OpenAI chat message, whether its content is a string or parts."""
    content = message.get("content")
    if isinstance(content, list):
        texts = (part.get("text") if isinstance(part, dict) else part for part in content)
        return "\n".join(text for text in texts if isinstance(text, str))
    return content if isinstance(content, str) else ""


def _chat_message(message: dict[str, Any]) -> dict[str, Any]:
    if message.get("role") not in ROLES:
        raise ValueError(f"needs a role, one of {', '.join(ROLES)}")
    if not isinstance(message.get("content"), str | list | None):
        raise ValueError("needs content that is a string, a list of parts or None")
    if not isinstance(message.get("name"), str | None):
        raise ValueError("needs a name that is a string")
    return message


def _entity_properties(properties: dict[str, Any]) -> dict[str, Any]:
    aliases = properties.get("aliases")
    if isinstance(aliases, list) and len(aliases) > MAX_INDEXED:
        raise ValueError(f"has aliases over the limit of {MAX_INDEXED:,}; keep fewer")
    return properties


class RecordSaved(Write):
    """A note, message or decision. It replaces any record with the same `item`."""

    metadata: Metadata = Field(default_factory=dict)

    @property
    def kind(self) -> Kind:
        raise NotImplementedError

    @property
    def words(self) -> str:
        """The record's text."""
        raise NotImplementedError


class MemorySaved(RecordSaved):
    type: Literal["memory.saved"] = "memory.saved"
    version: Literal[1] = 1
    text: Text

    @property
    def kind(self) -> Kind:
        return "note"

    @property
    def words(self) -> str:
        return self.text


class MemoryPinned(MemorySaved):
    """A note for the profile. As a type of its own, it leaves other notes' events as they were."""

    type: Literal["memory.pinned"] = "memory.pinned"  # type: ignore[assignment]


class SavedUntil(MemorySaved):
    """A note that expires. To save it again with only another `expires_at` renews it."""

    _NOT_CONTENT: ClassVar[set[str]] = MemorySaved._NOT_CONTENT | {"expires_at"}

    type: Literal["memory.saved_until"] = "memory.saved_until"  # type: ignore[assignment]
    expires_at: Moment
    pinned: bool = False


class MessageAdded(RecordSaved):
    type: Literal["message.added"] = "message.added"
    version: Literal[1] = 1
    conversation: Name
    message: Annotated[JsonObject, AfterValidator(_chat_message)]
    ttl: Seconds = 1800
    max_messages: int = Field(default=50, ge=1)

    @property
    def kind(self) -> Kind:
        role, words = self.message["role"], self.words
        if role in ("system", "developer"):
            return "system"
        if role in ("tool", "function") or (not words and self.message.get("tool_calls")):
            return "tool"
        if not words.strip() or (role == "assistant" and _LOG_LINE.match(words)):
            return "noise"
        return "message"

    @property
    def words(self) -> str:
        return text_of(self.message)


class MessageEdited(MessageAdded):
    """A new version of a message. It is no new turn, so it brings no conversation back to life."""

    type: Literal["message.edited"] = "message.edited"  # type: ignore[assignment]


def is_pinned(event: object) -> bool:
    return isinstance(event, MemoryPinned) or (isinstance(event, SavedUntil) and event.pinned)


class DecisionStored(RecordSaved):
    type: Literal["decision.stored"] = "decision.stored"
    version: Literal[1] = 1
    query: Text
    context: JsonObject = Field(default_factory=dict)
    skills_used: Names = Field(default_factory=list)
    result: Json = None
    decision_type: Name | None = None
    metrics: Names = Field(default_factory=list)
    conversation: Name | None = None

    @property
    def kind(self) -> Kind:
        return "decision"

    @property
    def words(self) -> str:
        return self.query


class FeedbackGiven(Write):
    type: Literal["decision.feedback_given"] = "decision.feedback_given"
    version: Literal[1] = 1
    decision: Name
    feedback: Json = None
    outcome: Json = None


class MemoryDeleted(Write):
    type: Literal["memory.deleted"] = "memory.deleted"
    version: Literal[1] = 1


class ContextSaved(Write):
    type: Literal["conversation.context_saved"] = "conversation.context_saved"
    version: Literal[1] = 1
    conversation: Name
    context: JsonObject = Field(default_factory=dict)
    preferences: JsonObject = Field(default_factory=dict)
    ttl: Seconds = 1800


class ConversationRead(Write):
    """Renews a conversation's TTL."""

    type: Literal["conversation.read"] = "conversation.read"
    version: Literal[1] = 1
    conversation: Name
    ttl: Seconds = 1800


class ConversationCleared(Write):
    type: Literal["conversation.cleared"] = "conversation.cleared"
    version: Literal[1] = 1
    conversation: Name


class TaskCreated(Write):
    type: Literal["task.created"] = "task.created"
    version: Literal[1] = 1
    task_type: Name
    conversation: Name | None = None
    ttl: Seconds = 3600


class TaskChanged(Write):
    task: Name
    ttl: Seconds = 3600


class TaskStatusUpdated(TaskChanged):
    type: Literal["task.status_updated"] = "task.status_updated"
    version: Literal[1] = 1
    status: Name
    current_step: Annotated[Text | StrictInt | None, AfterValidator(check_json)] = None
    intermediate_results: JsonObject = Field(default_factory=dict)


class SkillExecuted(TaskChanged):
    type: Literal["task.skill_executed"] = "task.skill_executed"
    version: Literal[1] = 1
    skill: Name
    result: Json = None


class ErrorRecorded(TaskChanged):
    type: Literal["task.error_recorded"] = "task.error_recorded"
    version: Literal[1] = 1
    error: Text


class TaskCleared(TaskChanged):
    type: Literal["task.cleared"] = "task.cleared"
    version: Literal[1] = 1


class EntityCreated(Write):
    type: Literal["entity.created"] = "entity.created"
    version: Literal[1] = 1
    entity_type: Name
    entity_id: Name
    properties: Annotated[JsonObject, AfterValidator(_entity_properties)] = Field(
        default_factory=dict
    )


class RelationshipCreated(Write):
    type: Literal["relationship.created"] = "relationship.created"
    version: Literal[1] = 1
    from_type: Name
    from_id: Name
    relationship_type: Name
    to_type: Name
    to_id: Name
    properties: JsonObject = Field(default_factory=dict)


class RolledBack(Control):
    """The space returns to how it was just after the event `to`, or to nothing."""

    type: Literal["space.rolled_back"] = "space.rolled_back"
    version: Literal[1] = 1
    to: Name | None


class Reverted(Control):
    type: Literal["events.reverted"] = "events.reverted"
    version: Literal[1] = 1
    events: list[Name]


class TakenBack(Reverted):
    """A revert that may name rollbacks and reverts, which then have no effect."""

    type: Literal["events.taken_back"] = "events.taken_back"  # type: ignore[assignment]


class Expired(Reverted):
    """A revert of the saves of notes whose time is up."""

    type: Literal["notes.expired"] = "notes.expired"  # type: ignore[assignment]


class ForkBegun(Control):
    """Copies of the events of the space `origin` follow. None counts yet."""

    type: Literal["fork.begun"] = "fork.begun"
    version: Literal[1] = 1
    origin: Name


class ForkFinished(Control):
    """The copies count from here on. `fork` is the id of the event that began them."""

    type: Literal["fork.finished"] = "fork.finished"
    version: Literal[1] = 1
    fork: Name


class Removal(Value):
    """An erased event's place: `after` is the nearest earlier event that was left."""

    event: Name
    position: int
    after: Name | None


class Erased(Control):
    type: Literal["events.erased"] = "events.erased"
    version: Literal[1] = 1
    removed: list[Removal]
