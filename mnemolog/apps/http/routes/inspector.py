"""What the inspector's page asks for. These routes change with it, so /openapi.json omits them."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal, get_args

from fastapi import APIRouter, Depends, Query, Request
from pydantic import Field

from mnemolog import Reproduced
from mnemolog.apps.access.keys import Role
from mnemolog.apps.http.access import Caller, LiveSpace, may_see, memory_of
from mnemolog.apps.http.guard import count_write
from mnemolog.apps.http.routing import ApiRoute
from mnemolog.apps.http.shapes import Body, Found, Limit, Name, NameParam
from mnemolog.client import inspection
from mnemolog.client.inspection import Inspection, Listing, Sought
from mnemolog.errors import NotFound
from mnemolog.events.queries import MemoryQuery
from mnemolog.events.values import LAST_POSITION
from mnemolog.producers.drafts import check_name
from mnemolog.producers.selection import Selector

router = APIRouter(prefix="/v1/inspector", route_class=ApiRoute, include_in_schema=False)


_LONGEST_SEARCH = 1000


@dataclass(frozen=True)
class Rights:
    """What the page may offer."""

    # In the space, and over all spaces.
    role: Role | None
    whole: Role | None
    may_fork: bool


class Tried(Body):
    message: str
    conversation: Name | None = None
    system: str | None = None
    budget: int | None = None


class Confirmed(Body):
    version: str
    text: str | None = None


async def _reader(request: Request) -> Inspection:
    return Inspection(memory_of(request))


async def _sought(q: Annotated[str, Query(max_length=_LONGEST_SEARCH)] = "") -> Sought:
    return Sought(q.split())


async def _mend(
    space: LiveSpace,
    caller: Caller,
    action: inspection.Action,
    kind: inspection.Target,
    id: NameParam,
) -> inspection.Mend:
    caller.require("admin" if action == "erase" else "write", [space.name])
    return inspection.Mend(space.name, action, kind, check_name("id", id))


async def _query(request: Request, caller: Caller, id: NameParam) -> MemoryQuery:
    found = await memory_of(request).query(id)
    if found is None or not may_see(caller, found):
        raise NotFound("No query has that id, or its record has expired.")
    return found


Reads = Annotated[Inspection, Depends(_reader)]
Asked = Annotated[MemoryQuery, Depends(_query)]
Words = Annotated[Sought, Depends(_sought)]
Asking = Annotated[inspection.Mend, Depends(_mend)]
Position = Annotated[int | None, Query(ge=0, le=LAST_POSITION)]
Start = Annotated[int, Query(ge=0, le=LAST_POSITION)]


@router.get("/rights")
async def rights(caller: Caller, space: str | None = None) -> Rights:
    whole = caller.role if caller.spaces is None else None
    if not space:
        return Rights(None, whole, False)
    caller.require("read", [space])
    return Rights(caller.role_in(space), whole, caller.may_write_beside(space))


@router.get("/profile")
async def profile(
    reader: Reads, space: LiveSpace, sought: Words, source: str | None = None
) -> Listing[inspection.EntryRow]:
    return await reader.profile(space.name, sought=sought, source=source)


@router.get("/facts")
async def facts(
    reader: Reads,
    space: LiveSpace,
    sought: Words,
    source: str | None = None,
    start: Start = 0,
    limit: Limit = 50,
) -> Listing[inspection.FactRow]:
    return await reader.facts(space.name, sought=sought, source=source, start=start, limit=limit)


@router.get("/records")
async def records(
    reader: Reads,
    space: LiveSpace,
    sought: Words,
    of: Literal["notes", "messages"] = "notes",
    start: Position = None,
    limit: Limit = 50,
) -> Listing[inspection.RecordRow]:
    return await reader.records(
        space.name, messages=of == "messages", sought=sought, before=start, limit=limit
    )


@router.get("/conversations")
async def conversations(
    reader: Reads, space: LiveSpace, start: Start = 0, limit: Limit = 50
) -> Listing[inspection.ConversationRow]:
    return await reader.conversations(space.name, start=start, limit=limit)


@router.get("/transcript")
async def transcript(
    reader: Reads,
    space: LiveSpace,
    id: NameParam,
    start: Position = None,
    around: str | None = None,
) -> inspection.Transcript:
    around = around and check_name("around", around)
    return await reader.transcript(space.name, check_name("id", id), start=start, around=around)


@router.get("/subject")
async def subject(
    reader: Reads, space: LiveSpace, kind: inspection.SubjectKind, id: NameParam
) -> inspection.SubjectPage:
    return await reader.subject(space.name, kind, check_name("id", id))


@router.get("/plan")
async def plan(reader: Reads, asked: Asking, text: str | None = None) -> inspection.Plan:
    return await reader.plan(asked, text)


@router.post("/mend")
async def mend(
    reader: Reads, asked: Asking, request: Request, body: Confirmed
) -> inspection.Mended:
    await count_write(request, asked.space, len((body.text or "").encode(errors="replace")))
    return await reader.mend(asked, body.version, body.text)


@router.get("/pulse")
async def pulse(reader: Reads, space: LiveSpace) -> inspection.Pulse:
    return await reader.pulse(space.name)


@router.get("/timeline")
async def timeline(
    reader: Reads,
    space: LiveSpace,
    caller: Caller,
    show: inspection.Stream | None = None,
    text: Annotated[str, Query(max_length=_LONGEST_SEARCH)] = "",
    item: str | None = None,
    source: str | None = None,
    conversation: str | None = None,
    before: Annotated[str | None, Query(pattern=r"^[0-9]{1,19}:[0-9]{1,19}$")] = None,
) -> Listing[inspection.Row]:
    # An import is followed by as many derived events, which would hide it.
    streams = frozenset([show] if show else set(get_args(inspection.Stream)) - {"derived"})
    wanted = inspection.Filter(
        streams=streams, text=Sought([text]), item=item, source=source, conversation=conversation
    )
    visible = partial(may_see, caller)
    return await reader.page(space.name, wanted=wanted, visible=visible, before=before)


@router.get("/event")
async def event(
    reader: Reads, space: LiveSpace, at: Position = None, item: str | None = None
) -> inspection.EventPage:
    return await reader.event(space.name, position=at, item=item)


@router.get("/query")
async def query(reader: Reads, asked: Asked, derived: bool = False) -> inspection.QueryPage:
    return await reader.query(asked, derived=derived)


@router.get("/prompt")
async def prompt(reader: Reads, asked: Asked) -> Reproduced:
    return await reader.prompt(asked)


@router.get("/today")
async def today(reader: Reads, asked: Asked) -> inspection.Today:
    return await reader.today(asked)


@router.post("/trial")
async def trial(reader: Reads, space: LiveSpace, body: Tried) -> inspection.Trial:
    return await reader.trial(space.name, **body.arguments())


@router.get("/stops")
async def stops(reader: Reads, space: LiveSpace) -> list[inspection.Stop]:
    return await reader.stops(space.name)


@router.get("/tier")
async def tier(
    reader: Reads,
    space: LiveSpace,
    name: inspection.TierName,
    at: Position = None,
    whole: bool = False,
) -> inspection.Tier | None:
    return await reader.tier(space.name, name, at, whole=whole)


@router.get("/moment")
async def moment(reader: Reads, space: LiveSpace, at: Position = None) -> inspection.Moment:
    return await reader.moment(space.name, at)


@router.get("/diff")
async def diff(
    reader: Reads, space: LiveSpace, start: Start, end: Position = None
) -> inspection.Difference:
    return await reader.difference(space.name, start, end)


@router.get("/preview")
async def preview(
    reader: Reads,
    space: LiveSpace,
    caller: Caller,
    to: Position = None,
    position: Annotated[list[Annotated[int, Field(ge=0, le=LAST_POSITION)]] | None, Query()] = None,
    ids: Annotated[list[str] | None, Query()] = None,
    conversation: str | None = None,
    source: str | None = None,
) -> inspection.Difference:
    caller.require("write", [space.name])
    undone = position or (Selector.of(ids, conversation, source) if to is None else to)
    return await reader.preview(space.name, undone)


@router.get("/search")
async def search(reader: Reads, space: LiveSpace, query: str) -> Found:
    return Found.of(await reader.search(space.name, query))


@router.get("/graph")
async def graph(
    reader: Reads,
    space: LiveSpace,
    around: str | None = None,
    type: str | None = None,
    start: Start = 0,
    past: bool = True,
) -> inspection.GraphPage:
    return await reader.graph(space.name, around=around, entity_type=type, start=start, past=past)


@router.get("/family")
async def family(
    reader: Reads, space: LiveSpace, caller: Caller, forks: bool = False
) -> inspection.Family:
    """Only the spaces that the key covers are named."""
    found = await reader.family(space.name, with_forks=forks)
    own = found.own if found.own and caller.covers([found.own.origin]) else None
    return inspection.Family(own, [fork for fork in found.forks if caller.covers([fork.space])])
