"""How a route gets at the memory. Each way checks the caller's key first."""

import re
from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Depends, Query, Request

from mnemolog import AsyncMemory, AsyncSpace, AsyncSpaces
from mnemolog.apps.access.keys import Grant, Role
from mnemolog.apps.http.guard import count_write, grant_of
from mnemolog.apps.http.routing import Ids
from mnemolog.errors import InvalidInput
from mnemolog.events.queries import MemoryQuery

SpaceName = Annotated[str, Query(min_length=1, description="The user, agent or team.")]
AsOf = Annotated[
    str | None, Query(description="Read the past: a position, or an ISO 8601 recorded time.")
]
MinPosition = Annotated[
    int | None, Query(ge=0, description="Wait until the tier has applied this position.")
]
Stale = Annotated[bool, Query(description="Answer from what the tier holds now, without waiting.")]


def memory_of(request: Request) -> AsyncMemory:
    """The memory, unchecked. The route must limit what it returns to the caller's grant."""
    memory: AsyncMemory = request.app.state.memory
    return memory


def space_for(request: Request, role: Role, name: str) -> AsyncSpace:
    grant_of(request).require(role, [name])
    return memory_of(request).space(name)


async def readable_spaces(request: Request) -> list[str]:
    grant = grant_of(request)
    return [name for name in await memory_of(request).all_spaces().names() if grant.covers([name])]


def may_see(grant: Grant, query: MemoryQuery) -> bool:
    """A read of several spaces is shown only to a key that covers them all."""
    return grant.covers([*query.spaces, *query.asked.get("shared", ())])


def point(text: str) -> int | str:
    """A position or a time, as a query string gives it."""
    return int(text) if re.fullmatch(r"-?[0-9]{1,30}", text) else text


async def _caller(request: Request) -> Grant:
    return grant_of(request)


async def _live(request: Request, space: SpaceName) -> AsyncSpace:
    return space_for(request, "read", space)


async def _view(
    request: Request,
    space: SpaceName,
    as_of: AsOf = None,
    min_position: MinPosition = None,
    stale: Stale = False,
) -> AsyncSpace:
    view = space_for(request, "read", space)
    if as_of is not None:
        if stale or min_position is not None:
            raise InvalidInput("as_of reads the past, so it takes neither stale nor min_position.")
        return view.as_of(point(as_of))
    if min_position is not None:
        view = view.after(min_position)
    return view.stale() if stale else view


async def _views(
    request: Request,
    space: Annotated[list[str] | None, Query(description="Repeat it to read several.")] = None,
    all_spaces: Annotated[bool, Query(description="Every space that the key covers.")] = False,
    as_of: AsOf = None,
    min_position: MinPosition = None,
    stale: Stale = False,
) -> AsyncSpace | AsyncSpaces:
    if bool(space) == all_spaces:
        raise InvalidInput("Give either ?space=NAME, once or more, or ?all_spaces=true.")
    if space and len(space) == 1:
        return await _view(request, space[0], as_of, min_position, stale)
    names = space or await readable_spaces(request)
    grant_of(request).require("read", names)
    if stale or as_of is not None or min_position is not None:
        raise InvalidInput("as_of, min_position and stale work on one space at a time.")
    return memory_of(request).spaces(names)


def _changing(role: Role, *, adds: bool = False) -> Callable[..., Awaitable[AsyncSpace]]:
    async def dependency(request: Request, space: SpaceName, _: Ids) -> AsyncSpace:
        allowed = space_for(request, role, space)
        await count_write(request, space, len(await request.body()) if adds else 0)
        return allowed

    return dependency


def _whole(role: Role) -> Callable[..., Awaitable[AsyncMemory]]:
    async def dependency(request: Request) -> AsyncMemory:
        grant_of(request).require(role, None)
        return memory_of(request)

    return dependency


Caller = Annotated[Grant, Depends(_caller)]
# One space as it is now; the same, or its past; that, or several spaces.
LiveSpace = Annotated[AsyncSpace, Depends(_live)]
ReadSpace = Annotated[AsyncSpace, Depends(_view)]
ReadSpaces = Annotated[AsyncSpace | AsyncSpaces, Depends(_views)]
# These three also make a route honour Idempotency-Key. The first counts towards a quota.
WriteSpace = Annotated[AsyncSpace, Depends(_changing("write", adds=True))]
UndoSpace = Annotated[AsyncSpace, Depends(_changing("write"))]
AdminSpace = Annotated[AsyncSpace, Depends(_changing("admin"))]
# These two need a key for all spaces.
ReadMemory = Annotated[AsyncMemory, Depends(_whole("read"))]
AdminMemory = Annotated[AsyncMemory, Depends(_whole("admin"))]
