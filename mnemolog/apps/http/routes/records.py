"""Saving, getting, listing and deleting records."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import Query, Response
from pydantic import Field
from pydantic_core import from_json

import mnemolog
from mnemolog import Saved
from mnemolog.apps.http.access import ReadSpace, WriteSpace
from mnemolog.apps.http.routing import Ids, api_router
from mnemolog.apps.http.shapes import (
    ABOUT_WHERE,
    Answer,
    Batch,
    Body,
    Limit,
    Name,
    NameParam,
    Object,
    Page,
    Record,
    Time,
    pass_on_warnings,
    present,
)
from mnemolog.errors import InvalidInput
from mnemolog.events.saves import Kind

router = api_router("records")

Cursor = Annotated[
    str | None, Query(pattern=r"^[0-9]{1,18}:[\s\S]+$", description="The last page's `next`.")
]
TimeParam = Annotated[Time | None, Query()]


class StoredConversation(Answer):
    id: str
    first_at: datetime
    last_at: datetime
    count: int
    opening: str


class _Expiry(Body):
    ttl: float | None = Field(default=None, gt=0, description="Seconds until the note expires.")
    expires_at: Time | None = None


class Update(_Expiry):
    id: Name
    text: str | None = None
    metadata: Object | None = Field(default=None, description="Replaces all of the record's own.")
    pinned: bool | None = None


class Note(_Expiry):
    text: str
    id: Name | None = None
    at: Time | None = None
    metadata: Object | None = None
    source: Name | None = None
    pinned: bool = Field(default=False, description="Keeps it in the profile of every context.")


class Notes(Body):
    notes: list[Note]


@router.post("/records")
async def save(space: WriteSpace, note: Note, ids: Ids) -> Saved:
    """Save a note, and answer once it is durable. A known `id` replaces that record."""
    return await space.save(**note.arguments(id=ids(note.id)))


@router.post("/records/batch")
async def save_many(space: WriteSpace, body: Notes, ids: Ids) -> Batch:
    """Save notes in order. One bad note refuses them all."""
    notes = (note.arguments(id=ids(note.id, index)) for index, note in enumerate(body.notes))
    return Batch.of(await space.save_many(notes))


@router.get("/records")
async def list_records(
    space: ReadSpace,
    response: Response,
    limit: Limit = 100,
    after: Cursor = None,
    kinds: Annotated[list[Kind] | None, Query()] = None,
    where: Annotated[str | None, Query(description=f"{ABOUT_WHERE} As JSON.")] = None,
    conversation: Annotated[Name | None, Query()] = None,
    since: TimeParam = None,
    until: TimeParam = None,
    newest_first: bool = False,
) -> Page[Record]:
    """Notes, messages and decisions, in the order of their first saves, or in reverse."""
    last = None
    if after is not None:
        # With its position, a cursor holds even if its record is erased or saved anew.
        position, _, id = after.partition(":")
        last = mnemolog.Record.model_construct(id=id, position=int(position))
    conditions = _filter(where)
    page = await space.list(
        limit=limit,
        after=last,
        kinds=kinds,
        where=conditions,
        conversation=conversation,
        since=since,
        until=until,
        newest_first=newest_first,
    )
    pass_on_warnings(response, conditions)
    cursor = f"{page[-1].position}:{page[-1].id}" if len(page) == limit else None
    return Page[Record].model_validate({"items": page, "next": cursor})


def _filter(where: str | None) -> Any:
    try:
        return None if where is None else from_json(where)
    except ValueError as error:
        raise InvalidInput(f"where is not JSON: {error}. {ABOUT_WHERE}") from error


@router.get("/conversations")
async def list_conversations(
    space: ReadSpace,
    limit: Limit = 100,
    after: Annotated[Name | None, Query(description="The last page's `next`.")] = None,
) -> Page[StoredConversation]:
    """The stored conversations, that with the latest message first."""
    page = await space.conversations(limit=limit, after=after)
    cursor = page[-1].cursor if len(page) == limit else None
    return Page[StoredConversation].model_validate({"items": page, "next": cursor})


@router.get("/record")
async def get_record(space: ReadSpace, id: NameParam) -> Record:
    """The note, message or decision with this id."""
    return Record.model_validate(present(await space.get(id), f"No record has the id {id!r}."))


@router.patch("/record")
async def update_record(space: WriteSpace, body: Update) -> Saved:
    """Change a record's text, metadata, pin or expiry. What is not given stays."""
    return await space.update(**body.arguments())


@router.delete("/record")
async def delete_record(space: WriteSpace, id: NameParam, source: str | None = None) -> Saved:
    """Delete a record from every tier. A rollback brings it back; to destroy it, erase it."""
    return await space.delete(id, source=source)
