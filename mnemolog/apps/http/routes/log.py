"""A space's two streams: what was saved, and what was asked."""

from typing import Annotated

from fastapi import Query, Request
from pydantic import Field

from mnemolog import Change, Explanation
from mnemolog.apps.http.access import Caller, LiveSpace, may_see, memory_of, point
from mnemolog.apps.http.routing import api_router
from mnemolog.apps.http.shapes import (
    After,
    Answer,
    Limit,
    LoggedEvent,
    NameParam,
    Page,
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
    memory = memory_of(request)
    # Checked before anything is run again, and with one answer for absent and forbidden.
    query = await memory.query(query_id)
    if query is None or not may_see(caller, query):
        raise NotFound("No query has that id, or its record has expired. /v1/queries lists them.")
    return await memory.explain(query_id)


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
