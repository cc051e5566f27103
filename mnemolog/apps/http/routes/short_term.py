"""The short-term tier: a conversation's latest messages, context and preferences."""

from datetime import datetime

from pydantic import Field

from mnemolog import Saved
from mnemolog.apps.http.access import ReadSpace, WriteSpace
from mnemolog.apps.http.routing import Ids, api_router
from mnemolog.apps.http.shapes import Answer, Batch, Body, Name, NameParam, Object, Time, present

router = api_router("short_term")


class Messages(Body):
    conversation: Name
    messages: list[Object] = Field(
        description="OpenAI chat messages. Each may have its own `id`, `at` and `metadata`.",
        examples=[[{"role": "user", "content": "Hello"}]],
    )
    ids: list[Name] | None = None
    at: Time | None = None
    metadata: Object | None = None
    source: Name | None = None


class ContextChange(Body):
    conversation: Name
    context: Object | None = None
    preferences: Object | None = None
    id: Name | None = None
    source: Name | None = None


class WindowMessage(Answer):
    id: str
    at: datetime
    metadata: Object
    message: Object


class Conversation(Answer):
    conversation: str
    messages: list[WindowMessage]
    context: Object
    preferences: Object
    created_at: datetime
    last_accessed_at: datetime
    expires_at: datetime


@router.post("/short-term/messages")
async def add_messages(space: WriteSpace, body: Messages, ids: Ids) -> Batch:
    """Add messages to a conversation, in order. Each is also a long-term record."""
    names = body.ids
    if names is None:
        found = [ids(message.get("id"), index) for index, message in enumerate(body.messages)]
        names = None if None in found else [name for name in found if name is not None]
    return Batch.of(await space.short_term.add_messages(**body.arguments(ids=names)))


@router.get("/short-term/conversation")
async def get_conversation(space: ReadSpace, conversation: NameParam) -> Conversation:
    """A conversation's window. Reading it renews its TTL."""
    found = present(
        await space.short_term.get_context(conversation),
        f"Conversation {conversation!r} is unknown, cleared or expired.",
    )
    messages = [vars(message) | {"message": message} for message in found.messages]
    return Conversation.model_validate(vars(found) | {"messages": messages})


@router.post("/short-term/context")
async def save_context(space: WriteSpace, body: ContextChange, ids: Ids) -> Saved:
    """Merge keys into a conversation's context, and into the user's preferences for it."""
    return await space.short_term.save_context(**body.arguments(id=ids(body.id)))


@router.delete("/short-term/conversation")
async def clear_conversation(
    space: WriteSpace,
    conversation: NameParam,
    ids: Ids,
    id: Name | None = None,
    source: Name | None = None,
) -> Saved:
    """End a conversation. Its transcript stays."""
    return await space.short_term.clear(conversation, id=ids(id), source=source)
