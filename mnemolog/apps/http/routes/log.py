"""A space's two streams: what was saved, and what was asked."""

from typing import Annotated, Literal

from fastapi import Query, Request
from pydantic import Field

from mnemolog import AsyncMemory, Blamed, Change, Comparison, Explanation
from mnemolog.apps.http.access import AdminMemory, Caller, LiveSpace, may_see, memory_of, point
from mnemolog.apps.http.routing import api_router
from mnemolog.apps.http.shapes import (
    After,
    Answer,
    Body,
    Items,
    Limit,
    LoggedEvent,
    Name,
    NameParam,
    Page,
    Time,
    next_after,
)
from mnemolog.errors import NotFound
from mnemolog.events.queries import MemoryQuery

router = api_router("log")


class Step(LoggedEvent):
    changes: list[Change]
    failed: list[str] = Field(description="The tiers that cannot apply the event.")


class LoggedQuery(Answer):
    position: int
    event: MemoryQuery


class Compare(Body):
    token_budgets: dict[
        Literal["short_term", "working", "long_term", "semantic", "profile", "summaries"],
        Annotated[int, Field(ge=0)],
    ] = {}
    budget: Annotated[int, Field(ge=1)] | None = Field(default=None, description="Of a context.")
    without: list[Literal["embedder", "reranker"]] = []
    space: Name | None = None
    since: Time | None = None
    limit: Annotated[int, Field(ge=1)] | None = Field(default=None, description="The latest reads.")


@router.get("/events")
async def list_events(
    request: Request, space: LiveSpace, after: After = 0, limit: Limit = 100
) -> Page[LoggedEvent]:
    """A space's changes, oldest first, those that were rolled back included."""
    found = await memory_of(request).events(space.name, after=after, limit=limit)
    items = [LoggedEvent.model_validate(entry) for entry in found]
    return Page(items=items, next=next_after(found, limit))


@router.get("/queries")
async def list_queries(
    request: Request, space: LiveSpace, caller: Caller, after: After = 0, limit: Limit = 100
) -> Page[LoggedQuery]:
    """A space's reads, oldest first, less those that also read a space the key does not cover."""
    found = await memory_of(request).queries(space.name, after=after, limit=limit)
    items = [LoggedQuery(position=at, event=query) for at, query in found if may_see(caller, query)]
    return Page(items=items, next=next_after(found, limit))


@router.get("/explain")
async def explain(request: Request, caller: Caller, query_id: NameParam) -> Explanation:
    """What a read asked and got, why, who wrote each hit, and what the same read gives today."""
    return await (await _having(request, caller, query_id)).explain(query_id)


@router.get("/blame")
async def blame(request: Request, caller: Caller, query_id: NameParam) -> Items[Blamed]:
    """The writes that have changed a read's result since, with the positions that /undo takes."""
    return Items(items=await (await _having(request, caller, query_id)).blame(query_id))


@router.post("/compare")
async def compare(memory: AdminMemory, body: Compare) -> Comparison:
    """Run the recorded reads again under other budgets, or without a model. It writes nothing.

    Another model can be named only in Python or on the command line, as that loads code or calls
    a server.
    """
    config = memory.config
    update: dict[str, object] = dict.fromkeys(body.without)
    for tier, budget in body.token_budgets.items():
        update[tier] = getattr(config, tier).model_copy(update={"token_budget": budget})
    return await memory.compare(
        config.model_copy(update=update),
        body.space,
        body.since,
        budget=body.budget,
        limit=body.limit,
    )


@router.get("/replay")
async def replay(
    request: Request,
    space: LiveSpace,
    conversation: str | None = None,
    after: After = 0,
    upto: Annotated[str | None, Query(description="A position, or a recorded time.")] = None,
    limit: Limit = 100,
) -> Page[Step]:
    """Each event of a space or a conversation, with what it changed in each tier."""
    end = None if upto is None else point(upto)
    steps = await memory_of(request).replay(
        space.name, conversation=conversation, after=after, upto=end, limit=limit
    )
    items = [Step.model_validate(step) for step in steps]
    return Page(items=items, next=next_after(steps, limit))


async def _having(request: Request, caller: Caller, query_id: str) -> AsyncMemory:
    """Checked before anything is run again, and with one answer for absent and forbidden."""
    memory = memory_of(request)
    query = await memory.query(query_id)
    if query is None or not may_see(caller, query):
        raise NotFound("No query has that id, or its record has expired. /v1/queries lists them.")
    return memory
