"""What the log holds. These are the events that a projection of your own is given."""

from mnemolog.events.derived import FactStated, RecordAnnotated
from mnemolog.events.saves import (
    ContextSaved,
    ConversationCleared,
    ConversationRead,
    DecisionStored,
    EntityCreated,
    ErrorRecorded,
    FeedbackGiven,
    MemoryDeleted,
    MemoryPinned,
    MemorySaved,
    MessageAdded,
    RecordSaved,
    RelationshipCreated,
    SkillExecuted,
    TaskCleared,
    TaskCreated,
    TaskStatusUpdated,
)

__all__ = [
    "ContextSaved",
    "ConversationCleared",
    "ConversationRead",
    "DecisionStored",
    "EntityCreated",
    "ErrorRecorded",
    "FactStated",
    "FeedbackGiven",
    "MemoryDeleted",
    "MemoryPinned",
    "MemorySaved",
    "MessageAdded",
    "RecordAnnotated",
    "RecordSaved",
    "RelationshipCreated",
    "SkillExecuted",
    "TaskCleared",
    "TaskCreated",
    "TaskStatusUpdated",
]
