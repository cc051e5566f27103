"""The long-term tier's decisions and transcripts."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

from mnemolog.client.handle import MAX_PAGE, Handle, Saved, SavedBatch
from mnemolog.client.search import AsyncSimilarDecisions, SimilarDecisions
from mnemolog.events.saves import FeedbackGiven
from mnemolog.events.values import LAST_POSITION
from mnemolog.producers.drafts import Draft, check_count, check_name, each
from mnemolog.producers.writes import decision
from mnemolog.projections.base import load
from mnemolog.projections.long_term.queries import RecordStore
from mnemolog.projections.long_term.record import Record
from mnemolog.reads.pages import cursor_id, position_of
from mnemolog.reads.views import Opened
from mnemolog.runtime.loop import Blocking, blocking, on_core


class AsyncLongTerm(Handle, AsyncSimilarDecisions):
    @on_core
    async def store_decision(
        self,
        query: str,
        context: Mapping[str, Any] | None = None,
        skills_used: Sequence[str] | None = None,
        result: Any = None,
        *,
        decision_type: str | None = None,
        metrics: Sequence[str] | None = None,
        conversation: str | None = None,
        id: str | None = None,
        at: datetime | str | None = None,
        metadata: Mapping[str, Any] | None = None,
        source: str | None = None,
    ) -> Saved:
        """Store what was asked and decided. It waits for the log alone, never for a model.

        Its type, skills and metrics also join the graph, for `infer_decision_pattern`.
        """
        draft = decision(
            query,
            context,
            skills_used,
            result,
            decision_type=decision_type,
            metrics=metrics,
            conversation=conversation,
            id=id,
            at=at,
            metadata=metadata,
            source=source,
        )
        return await self._write("long_term", "long_term.store_decision", draft)

    @on_core
    async def store_decisions(self, decisions: Iterable[Mapping[str, Any]]) -> SavedBatch:
        """Store decisions in order, each a dict of `store_decision`'s arguments."""
        drafts = each("decisions", decisions, decision)
        return await self._write_many("long_term", "long_term.store_decisions", drafts)

    @on_core
    async def update_feedback(
        self,
        decision_id: str,
        feedback: Any = None,
        outcome: Any = None,
        *,
        id: str | None = None,
        source: str | None = None,
    ) -> Saved:
        """Set a decision's feedback, outcome or both. None leaves one as it is."""
        check_name("decision_id", decision_id)

        async def exists(opened: Opened[RecordStore]) -> bool:
            found = await load(opened.store, opened.scope, Record, [decision_id])
            return any(record.kind == "decision" for record in found.values())

        await self._expect("long_term", exists, f"No decision has the id {decision_id!r}.")
        fields = {"decision": decision_id, "feedback": feedback, "outcome": outcome}
        draft = Draft(FeedbackGiven, fields | {"item": id, "source": source})
        return await self._write("long_term", "long_term.update_feedback", draft)

    @on_core
    async def transcript(
        self, conversation: str, *, limit: int = MAX_PAGE, before: str | Record | None = None
    ) -> list[Record]:
        """A conversation's last messages, oldest first, even if it has expired or was cleared.

        For earlier ones, pass the first record, or its id, as `before`.
        """
        check_name("conversation", conversation)
        check_count("limit", limit, most=MAX_PAGE)
        asked = {
            "conversation": conversation,
            "limit": limit,
            "before": cursor_id("before", before),
        }
        async with self._reading("long_term.transcript", **asked) as reading:
            opened: Opened[RecordStore] = await reading.open(self._view, "long_term")
            end = (
                await position_of(self._parts.history, opened, before) if before else LAST_POSITION
            )
            found = await opened.store.transcript(
                opened.scope, conversation, after=0, limit=limit, before=end
            )
            reading.found(self._space, (record.id for record in found))
            return found


class LongTerm(SimilarDecisions, Blocking[AsyncLongTerm]):
    aio: AsyncLongTerm

    store_decision = blocking(AsyncLongTerm.store_decision)
    store_decisions = blocking(AsyncLongTerm.store_decisions)
    update_feedback = blocking(AsyncLongTerm.update_feedback)
    transcript = blocking(AsyncLongTerm.transcript)
