"""What an event or a query is called, and what it says, in a few words."""

import json

from mnemolog.events import derived, saves
from mnemolog.events.base import MemorySave
from mnemolog.events.queries import MemoryQuery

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
    "statements.found": "Statements",
    "change.found": "Change found",
    "space.rolled_back": "Rollback",
    "events.reverted": "Revert",
    "events.taken_back": "Undo",
    "fork.begun": "Fork begun",
    "fork.finished": "Fork finished",
    "events.erased": "Erasure",
}
_STAMP = {"type", "version", "id", "space", "recorded_at", "item", "at", "source", "ttl"}
# These have a place of their own in a row.
_STAMP |= {"conversation", "task", "decision"}


def in_words(fields: dict[str, object]) -> str:
    return ", ".join(
        f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in fields.items()
        if value not in (None, [], {})
    )


def described(name: str, properties: dict[str, object]) -> str:
    return f"{name} ({said})" if (said := in_words(properties)) else name


def label_of(type: str) -> str:
    return _LABELS.get(type) or type.rpartition(".")[2].replace("_", " ").capitalize()


def speaker_of(event: MemorySave) -> str | None:
    message = event.message if isinstance(event, saves.MessageAdded) else {}
    return message.get("name") or message.get("role")


def words_of(event: MemorySave) -> str:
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
            return "Rolled back" if event.to else "Rolled back to the start"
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


def question_of(query: MemoryQuery) -> str:
    if query.erased:
        return "(erased)"
    return str(query.asked.get("query") or query.asked.get("message") or in_words(query.asked))
