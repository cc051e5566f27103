"""What the inspector's page asks for. These routes change with it, so /openapi.json omits them."""

from functools import partial
from typing import Annotated, get_args

from fastapi import APIRouter, Depends, Query, Request
from pydantic_core import to_jsonable_python

from mnemolog import Reproduced
from mnemolog.apps.http.access import Caller, LiveSpace, may_see, memory_of
from mnemolog.apps.http.routing import ApiRoute
from mnemolog.apps.http.shapes import Found, NameParam, Object
from mnemolog.client.inspection import (
    Difference,
    EventPage,
    Filter,
    Inspection,
    Moment,
    Pulse,
    QueryPage,
    Stop,
    Stream,
    Tier,
    TierName,
    TimelinePage,
    Today,
)
from mnemolog.errors import NotFound
from mnemolog.events.queries import MemoryQuery
from mnemolog.producers.selection import Selector

router = APIRouter(prefix="/v1/inspector", route_class=ApiRoute, include_in_schema=False)


async def _reader(request: Request) -> Inspection:
    state = request.app.state
    if not hasattr(state, "inspector"):
        state.inspector = Inspection(memory_of(request))
    reader: Inspection = state.inspector
    return reader


async def _query(request: Request, caller: Caller, id: NameParam) -> MemoryQuery:
    found = await memory_of(request).query(id)
    if found is None or not may_see(caller, found):
        raise NotFound("No query has that id, or its record has expired.")
    return found


Reads = Annotated[Inspection, Depends(_reader)]
Asked = Annotated[MemoryQuery, Depends(_query)]
Position = Annotated[int | None, Query(ge=0)]


@router.get("/pulse")
async def pulse(reader: Reads, space: LiveSpace) -> Pulse:
    return await reader.pulse(space.name)


@router.get("/timeline")
async def timeline(
    reader: Reads,
    space: LiveSpace,
    caller: Caller,
    show: Stream | None = None,
    text: str | None = None,
    item: str | None = None,
    source: str | None = None,
    conversation: str | None = None,
    before: Annotated[str | None, Query(pattern=r"^[0-9]{1,19}:[0-9]{1,19}$")] = None,
) -> TimelinePage:
    # An import is followed by as many derived events, which would hide it.
    streams = frozenset([show] if show else set(get_args(Stream)) - {"derived"})
    wanted = Filter(streams=streams, text=text, item=item, source=source, conversation=conversation)
    visible = partial(may_see, caller)
    return await reader.page(space.name, wanted=wanted, visible=visible, before=before)


@router.get("/event")
async def event(
    reader: Reads, space: LiveSpace, at: Position = None, item: str | None = None
) -> EventPage:
    return await reader.event(space.name, position=at, item=item)


@router.get("/query")
async def query(reader: Reads, asked: Asked, derived: bool = False) -> QueryPage:
    return await reader.query(asked, derived=derived)


@router.get("/prompt")
async def prompt(reader: Reads, asked: Asked) -> Reproduced:
    return await reader.prompt(asked)


@router.get("/today")
async def today(reader: Reads, asked: Asked) -> Today:
    return await reader.today(asked)


@router.get("/stops")
async def stops(reader: Reads, space: LiveSpace) -> list[Stop]:
    return await reader.stops(space.name)


@router.get("/tier")
async def tier(reader: Reads, space: LiveSpace, name: TierName, at: Position = None) -> Tier | None:
    return await reader.tier(space.name, name, at)


@router.get("/moment")
async def moment(reader: Reads, space: LiveSpace, at: Position = None) -> Moment:
    return await reader.moment(space.name, at)


@router.get("/diff")
async def diff(
    reader: Reads, space: LiveSpace, start: Annotated[int, Query(ge=0)], end: Position = None
) -> Difference:
    return await reader.difference(space.name, start, end)


@router.get("/preview")
async def preview(
    reader: Reads,
    space: LiveSpace,
    caller: Caller,
    to: Position = None,
    ids: Annotated[list[str] | None, Query()] = None,
    conversation: str | None = None,
    source: str | None = None,
) -> Difference:
    caller.require("write", [space.name])
    undone = Selector.of(ids, conversation, source) if to is None else to
    return await reader.preview(space.name, undone)


@router.get("/search")
async def search(reader: Reads, space: LiveSpace, query: str) -> Found:
    return Found.of(await reader.search(space.name, query))


@router.get("/graph")
async def graph(
    reader: Reads, space: LiveSpace, around: str | None = None, type: str | None = None
) -> Object:
    known = await reader.knowledge(space.name, around, type)
    return {
        "entities": [
            {"ref": (e.type, e.id), "properties": e.properties} for e in known.graph.entities
        ],
        "relationships": to_jsonable_python(known.graph.relationships),
        "facts": to_jsonable_python(known.facts),
        "decisions": to_jsonable_python(known.decisions),
        "truncated": known.graph.truncated,
    }
