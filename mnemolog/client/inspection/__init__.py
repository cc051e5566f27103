"""What the inspector's page reads and changes. It changes with that page.

No read here is recorded as a query, so looking leaves no mark on a timeline.
"""

from mnemolog.admin.pages.facts import FactRow
from mnemolog.admin.pages.graph import GraphPage
from mnemolog.admin.pages.listing import Listing
from mnemolog.admin.pages.memories import ConversationRow, EntryRow, RecordRow, Transcript
from mnemolog.admin.pages.points import Moment, Stop
from mnemolog.admin.pages.provenance import EventPage
from mnemolog.admin.pages.rows import Row, Stream
from mnemolog.admin.pages.sought import Sought
from mnemolog.admin.pages.subjects import SubjectKind, SubjectPage
from mnemolog.admin.pages.tiers import Difference, Tier, TierName
from mnemolog.admin.pages.timeline import Filter
from mnemolog.client.inspection.answers import Answers, QueryPage, Today, Trial
from mnemolog.client.inspection.holdings import Holdings
from mnemolog.client.inspection.mending import Action, Mend, Mended, Mending, Plan, Target
from mnemolog.client.inspection.past import Family, Pulse, ThePast
from mnemolog.client.memory import AsyncMemory

__all__ = [
    "Action",
    "ConversationRow",
    "Difference",
    "EntryRow",
    "EventPage",
    "FactRow",
    "Family",
    "Filter",
    "GraphPage",
    "Inspection",
    "Listing",
    "Mend",
    "Mended",
    "Moment",
    "Plan",
    "Pulse",
    "QueryPage",
    "RecordRow",
    "Row",
    "Sought",
    "Stop",
    "Stream",
    "SubjectKind",
    "SubjectPage",
    "Target",
    "Tier",
    "TierName",
    "Today",
    "Transcript",
    "Trial",
]


class Inspection(Holdings, ThePast, Answers, Mending):
    def __init__(self, memory: AsyncMemory) -> None:
        self._engine = memory._engine
