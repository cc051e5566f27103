"""The long-term tier's decisions and transcripts."""

from typing import Annotated, Any

from fastapi import Query, Response
from pydantic import Field

from mnemolog import Saved
from mnemolog.apps.http.access import ReadSpace, ReadSpaces, WriteSpace
from mnemolog.apps.http.routing import Ids, api_router
from mnemolog.apps.http.shapes import (
    Batch,
    Body,
    Count,
    Found,
    Items,
    Limit,
    Name,
    NameParam,
    Object,
    Record,
    Time,
    Where,
    pass_on_warnings,
)
from mnemolog.client.handle import MAX_PAGE

router = api_router("long_term")


class Decision(Body):
    query: str
    context: Object | None = None
    skills_used: list[Name] | None = None
    result: Any = None
    decision_type: Name | None = None
    metrics: list[Name] | None = None
    conversation: Name | None = None
    id: Name | None = None
    at: Time | None = None
    metadata: Object | None = None
    source: Name | None = None


class Decisions(Body):
    decisions: list[Decision]


class Feedback(Body):
    decision_id: Name
    feedback: Any = None
    outcome: Any = None
    id: Name | None = None
    source: Name | None = None


class DecisionSearch(Body):
    query: str
    limit: Count = 5
    score_threshold: float | None = Field(default=None, ge=0, le=1)
    where: Where = None


@router.post("/long-term/decisions")
async def store_decision(space: WriteSpace, body: Decision, ids: Ids) -> Saved:
    """Store what was asked and decided."""
    return await space.long_term.store_decision(**body.arguments(id=ids(body.id)))


@router.post("/long-term/decisions/batch")
async def store_decisions(space: WriteSpace, body: Decisions, ids: Ids) -> Batch:
    """Store decisions in order. One bad decision refuses them all."""
    decisions = (one.arguments(id=ids(one.id, index)) for index, one in enumerate(body.decisions))
    return Batch.of(await space.long_term.store_decisions(decisions))


@router.post("/long-term/decisions/feedback")
async def update_feedback(space: WriteSpace, body: Feedback, ids: Ids) -> Saved:
    """Set a decision's feedback, outcome or both. Null leaves one as it is."""
    return await space.long_term.update_feedback(**body.arguments(id=ids(body.id)))


@router.post("/long-term/decisions/search")
async def retrieve_similar_decisions(
    spaces: ReadSpaces, body: DecisionSearch, response: Response
) -> Found:
    """The decisions whose query and context are most like this query, with their feedback."""
    hits = await spaces.long_term.retrieve_similar_decisions(**body.arguments())
    pass_on_warnings(response, body.where)
    return Found.of(hits)


@router.get("/long-term/transcript")
async def transcript(
    space: ReadSpace,
    conversation: NameParam,
    limit: Limit = MAX_PAGE,
    before: Annotated[str | None, Query(description="The id of the last page's first.")] = None,
) -> Items[Record]:
    """A conversation's last messages, oldest first, even if it has expired or was cleared."""
    found = await space.long_term.transcript(conversation, limit=limit, before=before)
    return Items[Record].model_validate({"items": found})
