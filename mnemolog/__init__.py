"""Event-sourced memory for AI agents."""

from mnemolog import moved as _moved  # noqa: F401
from mnemolog.admin.backup import Backup
from mnemolog.admin.erasure import Erasure
from mnemolog.admin.figures import Latency, ReadFigures, ShortTermFigures, WorkingFigures
from mnemolog.admin.replay import Step
from mnemolog.admin.status import Status
from mnemolog.admin.undo import Undone
from mnemolog.admin.verification import Verification
from mnemolog.backends.base import ClusterStatus
from mnemolog.client.blaming import Blamed
from mnemolog.client.comparing import ChangedRead, Comparison
from mnemolog.client.explain import Explanation, Item, NearMiss, Rerun, Shift
from mnemolog.client.handle import Saved, SavedBatch
from mnemolog.client.memory import AsyncMemory, Memory
from mnemolog.client.space import AsyncSpace, AsyncSpaces, Space, Spaces
from mnemolog.client.timeline import Revision
from mnemolog.client.transfer import Imported
from mnemolog.client.watching import AsyncWatch, Watch
from mnemolog.config.settings import MemoryConfig
from mnemolog.context import (
    Context,
    Entry,
    SlidingWindow,
    TokenAwareWindow,
    TokenLimitWindow,
    WholeWindow,
    Window,
    fit,
)
from mnemolog.context.recording import Reproduced
from mnemolog.enrichers.base import EnricherStatus
from mnemolog.enrichers.custom import Enricher
from mnemolog.enrichers.facts.reread import Reread
from mnemolog.errors import MnemologError
from mnemolog.events.base import Logged, MemorySave
from mnemolog.events.log import Malformed
from mnemolog.events.queries import MemoryQuery, Returned
from mnemolog.events.usage import UsageMetrics
from mnemolog.history.changes import Change
from mnemolog.producers.redaction.secrets import redact
from mnemolog.projections.base import Expiring, Projection, State, States
from mnemolog.projections.long_term.record import Record
from mnemolog.projections.message import Message
from mnemolog.projections.semantic.entities import Entity, Relationship
from mnemolog.projections.semantic.fact_index import Fact, FactSource
from mnemolog.projections.semantic.graph import Ref
from mnemolog.projections.semantic.queries import DecisionPattern, Graph, RelatedEntity
from mnemolog.projections.short_term.queries import ConversationContext
from mnemolog.projections.working.fold import SkillExecution, Task, TaskError
from mnemolog.reads.browsing import Conversation
from mnemolog.reads.hits import Hit, Hits
from mnemolog.reads.profile import Profile, ProfileEntry, ProfileSource
from mnemolog.runtime.lifecycle import (
    MemoryQueryCompleted,
    MemoryQueryFailed,
    MemoryQueryStarted,
    MemorySaveCompleted,
    MemorySaveFailed,
    MemorySaveStarted,
)
from mnemolog.workers.ledger import Generation
from mnemolog.workers.rebuild import Progress, Rebuilt
from mnemolog.workers.status import ParkedSpace, ProjectionStatus
from mnemolog.workers.verify import Drift

__all__ = [
    "AsyncMemory",
    "AsyncSpace",
    "AsyncSpaces",
    "AsyncWatch",
    "Backup",
    "Blamed",
    "Change",
    "ChangedRead",
    "ClusterStatus",
    "Comparison",
    "Context",
    "Conversation",
    "ConversationContext",
    "DecisionPattern",
    "Drift",
    "Enricher",
    "EnricherStatus",
    "Entity",
    "Entry",
    "Erasure",
    "Expiring",
    "Explanation",
    "Fact",
    "FactSource",
    "Generation",
    "Graph",
    "Hit",
    "Hits",
    "Imported",
    "Item",
    "Latency",
    "Logged",
    "Malformed",
    "Memory",
    "MemoryConfig",
    "MemoryQuery",
    "MemoryQueryCompleted",
    "MemoryQueryFailed",
    "MemoryQueryStarted",
    "MemorySave",
    "MemorySaveCompleted",
    "MemorySaveFailed",
    "MemorySaveStarted",
    "Message",
    "MnemologError",
    "NearMiss",
    "ParkedSpace",
    "Profile",
    "ProfileEntry",
    "ProfileSource",
    "Progress",
    "Projection",
    "ProjectionStatus",
    "ReadFigures",
    "Rebuilt",
    "Record",
    "Ref",
    "RelatedEntity",
    "Relationship",
    "Reproduced",
    "Reread",
    "Rerun",
    "Returned",
    "Revision",
    "Saved",
    "SavedBatch",
    "Shift",
    "ShortTermFigures",
    "SkillExecution",
    "SlidingWindow",
    "Space",
    "Spaces",
    "State",
    "States",
    "Status",
    "Step",
    "Task",
    "TaskError",
    "TokenAwareWindow",
    "TokenLimitWindow",
    "Undone",
    "UsageMetrics",
    "Verification",
    "Watch",
    "WholeWindow",
    "Window",
    "WorkingFigures",
    "fit",
    "redact",
]
