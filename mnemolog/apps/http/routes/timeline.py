"""A space's past: reading it, and changing which of it counts."""

from datetime import datetime
from typing import Annotated

from fastapi import Query
from pydantic import Field

from mnemolog import Change, Erasure
from mnemolog.apps.http.access import AdminSpace, Caller, LiveSpace, ReadSpace, UndoSpace, point
from mnemolog.apps.http.routing import Ids, api_router
from mnemolog.apps.http.shapes import (
    After,
    Answer,
    Body,
    Items,
    Limit,
    LoggedEvent,
    Name,
    Page,
    Time,
    next_after,
)

router = api_router("timeline")

_POINT = "A position, or an ISO 8601 recorded time."

Position = Annotated[int, Field(ge=0)]


class Trial(Body):
    dry_run: bool = Field(default=False, description="Report what would change; change nothing.")


class Guarded(Trial):
    if_at: Position | None = Field(
        default=None, description="A dry run's position. 409 if the space has moved since."
    )


class Undo(Guarded):
    position: Position | list[Position] = Field(description="Of a write, a revert or a rollback.")


class Fork(Body):
    name: Name = Field(description="The new space. The key must be able to write to it.")
    at: Position | Time | None = Field(default=None, description=f"{_POINT} By default, now.")


class Forked(Answer):
    space: str
    position: int


class Rollback(Guarded):
    to: Position | Time = Field(description=_POINT)


class Selection(Trial):
    """Give one of `ids`, `conversation` and `source`."""

    ids: list[Name] | None = None
    conversation: Name | None = None
    source: Name | None = None


class Revert(Selection, Guarded):
    pass


class Undone(Answer):
    space: str
    position: int
    undo: int = Field(description="A point for /rollback. For /undo, pass `position` instead.")
    dry_run: bool
    changes: list[Change] | None = Field(description="Null in the repeat of an Idempotency-Key.")


class Revision(LoggedEvent):
    counts: bool = Field(description="False if the event is rolled back or reverted.")
    text: str | None
    source: str | None
    recorded_at: datetime


@router.get("/history")
async def history(
    space: ReadSpace,
    id: str | None = None,
    conversation: str | None = None,
    source: str | None = None,
    after: After = 0,
    limit: Limit = 100,
) -> Page[Revision]:
    """Each version of a record or task, or the events of a conversation, a source or the space."""
    revisions = await space.history(id, conversation=conversation, source=source)
    page = [revision for revision in revisions if revision.position > after][:limit]
    items = [Revision.model_validate(revision) for revision in page]
    return Page(items=items, next=next_after(page, limit))


@router.get("/diff")
async def diff(
    space: LiveSpace,
    start: Annotated[str, Query(description=_POINT, examples=["0"])],
    end: Annotated[str | None, Query(description="The same. By default, now.")] = None,
) -> Items[Change]:
    """What differs in each tier between two points."""
    return Items(items=await space.diff(point(start), None if end is None else point(end)))


@router.post("/rollback")
async def rollback(space: UndoSpace, body: Rollback) -> Undone:
    """Return the whole space to how it was at a point. /undo takes that back."""
    to = point(body.to) if isinstance(body.to, str) else body.to
    return Undone.model_validate(await space.rollback(**body.arguments(to=to)))


@router.post("/revert")
async def revert(space: UndoSpace, body: Revert) -> Undone:
    """Make chosen events stop counting, and keep everything written since."""
    return Undone.model_validate(await space.revert(**body.arguments()))


@router.post("/undo")
async def undo(space: UndoSpace, body: Undo) -> Undone:
    """Take back a write, a revert or a rollback, and keep everything after it."""
    return Undone.model_validate(await space.undo(**body.arguments()))


@router.post("/fork")
async def fork(space: LiveSpace, caller: Caller, _: Ids, body: Fork) -> Forked:
    """Make a new space that starts as a copy of this one."""
    caller.require("write", [body.name])
    made = await space.fork(body.name, point(body.at) if isinstance(body.at, str) else body.at)
    return Forked(space=made.name, position=await made.position())


@router.post("/erase")
async def erase(space: AdminSpace, body: Selection) -> Erasure:
    """Destroy chosen events and what came of them, for good. It needs an admin key."""
    return await space.erase(**body.arguments())


@router.post("/erase-all")
async def erase_all(space: AdminSpace, body: Trial) -> Erasure:
    """Destroy all of the space's content, for good. It needs an admin key."""
    return await space.erase_all(**body.arguments())
