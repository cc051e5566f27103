"""What a model may do with one space. The docstrings are what it reads."""

from datetime import datetime
from typing import Annotated, Any

from mcp.server.mcpserver import Context
from pydantic import BaseModel, Field
from pydantic_core import to_json

from mnemolog import AsyncSpace
from mnemolog.apps.http.guard import count_write, grant_of
from mnemolog.errors import InvalidInput, NotFound, TierDisabled
from mnemolog.events.base import Derived
from mnemolog.recall.where import parse

# Marks the model's writes, so that an operator can revert them all at once.
SOURCE = "mcp"

# Results go into a model's context, so a list holds excerpts, and `get` gives the whole.
_EXCERPT_CHARACTERS = 2_000
_SOURCES = 5

Id = Annotated[str, Field(description="A memory's id, as `save` or `search` gave it.")]
Limit = Annotated[int, Field(ge=1, le=100, description="The most to return.")]


class Saved(BaseModel):
    id: str
    position: int


class Memory(BaseModel):
    id: str
    kind: str
    text: str
    at: datetime
    metadata: dict[str, Any]


class Hit(Memory):
    score: float


class Found(BaseModel):
    hits: list[Hit]
    query_id: str
    degraded: bool = Field(description="True if only keywords were matched, and not meaning.")


class Fact(BaseModel):
    id: str = Field(description="`delete` takes it, to retract this fact and keep its memories.")
    subject: str
    predicate: str
    object: str
    valid_from: datetime
    valid_to: datetime | None
    sources: list[str] = Field(description="The ids of the latest memories that state it.")


class Facts(BaseModel):
    facts: list[Fact]
    total: int


class Version(BaseModel):
    position: int
    change: str
    text: str | None
    source: str | None
    recorded_at: datetime
    counts: bool = Field(description="False if this change was undone.")


class History(BaseModel):
    versions: list[Version]


class Tools:
    def __init__(self, space: AsyncSpace) -> None:
        self._space = space

    async def save(
        self,
        ctx: Context,
        text: Annotated[str, Field(description="One statement that makes sense on its own.")],
        id: Annotated[
            str | None, Field(description="To correct a memory, its id. Otherwise leave it out.")
        ] = None,
        at: Annotated[
            str | None, Field(description="When it happened, in ISO 8601, if that was not now.")
        ] = None,
        metadata: Annotated[
            dict[str, Any] | None, Field(description="Labels that `search` can filter by.")
        ] = None,
    ) -> Saved:
        """Remember something for later conversations: a preference, a decision or a lasting fact.

        Save one thing a call, and name people and dates, since it will be read without this
        conversation. Do not save secrets.
        """
        self._may_write(ctx)
        if (request := ctx.request_context.request) is not None:
            await count_write(request, self._space.name, len(to_json([text, id, metadata])))
        saved = await self._space.save(text, id=id, at=at, metadata=metadata, source=SOURCE)
        return Saved(id=saved.id, position=saved.position)

    async def search(
        self,
        query: Annotated[str, Field(description="A question or a few keywords.")],
        limit: Limit = 5,
        where: Annotated[
            dict[str, Any] | None,
            Field(description='Only memories with this metadata, such as {"n": {"$gte": 3}}.'),
        ] = None,
    ) -> Found:
        """Find memories by meaning and by keyword, best first.

        A score runs from 0 to 1, and from 0.6 up a memory is likely to be related. `at` says when
        each happened: where two disagree, the later one is usually current.
        """
        hits = await self._space.search(query, limit=limit, where=where)
        if not hits and (warnings := parse(where or {}).warnings):  # A model sees no log.
            raise InvalidInput(f"Nothing matches. {warnings[0]}")
        found = [
            Hit.model_validate(
                vars(hit) | {"text": _excerpt(hit.text), "score": round(hit.score, 3)}
            )
            for hit in hits
        ]
        return Found(hits=found, query_id=hits.query_id, degraded=hits.degraded)

    async def get(self, id: Id) -> Memory:
        """Read one memory in full."""
        if (record := await self._space.get(id)) is None:
            raise _unknown(id)
        return Memory.model_validate(vars(record))

    async def delete(self, ctx: Context, id: Id) -> Saved:
        """Remove a memory that is wrong or unwanted from every later search.

        Its history stays, and the operator can bring it back. Only the operator can erase it.
        """
        self._may_write(ctx)
        # A fact is no record, but it is deleted by its id too.
        if await self._space.get(id) is None and not await self._states_a_fact(id):
            raise _unknown(id)
        saved = await self._space.delete(id, source=SOURCE)
        return Saved(id=saved.id, position=saved.position)

    async def facts(
        self,
        subject: Annotated[
            str | None, Field(description='A name, or "user" for whoever said "I". None for all.')
        ] = None,
        valid_at: Annotated[
            str | None, Field(description="What held at this ISO 8601 time, instead of now.")
        ] = None,
        limit: Limit = 50,
    ) -> Facts:
        """List the latest facts that hold about people, places and things, such as who lives where.

        They are drawn from the memories, and a newer fact takes the place of an outdated one.
        Not every memory yields a fact, so use `search` if nothing here answers the question.
        """
        found = await self._space.semantic.facts(subject, valid_at)
        latest = [
            Fact.model_validate(vars(fact) | {"sources": [s.id for s in fact.sources[-_SOURCES:]]})
            for fact in found[-limit:]
        ]
        return Facts(facts=latest, total=len(found))

    async def history(self, id: Id, limit: Limit = 20) -> History:
        """See how one memory changed: its latest versions and deletes, oldest first."""
        revisions = [r for r in await self._space.history(id) if not isinstance(r.event, Derived)]
        if not revisions:
            raise _unknown(id)
        versions = [
            Version(
                position=revision.position,
                change=revision.event.type,
                text=revision.text and _excerpt(revision.text),
                source=revision.source,
                recorded_at=revision.recorded_at,
                counts=revision.counts,
            )
            for revision in revisions[-limit:]
        ]
        return History(versions=versions)

    async def _states_a_fact(self, id: str) -> bool:
        try:
            facts = await self._space.semantic.facts(superseded=True)
        except TierDisabled:
            return False
        return any(id in (fact.id, source.id) for fact in facts for source in fact.sources)

    def _may_write(self, ctx: Context) -> None:
        # Over stdio there is no request: whoever started the process owns the memory.
        if (request := ctx.request_context.request) is not None:
            grant_of(request).require("write", [self._space.name])


def _excerpt(text: str) -> str:
    if len(text) <= _EXCERPT_CHARACTERS:
        return text
    return f"{text[:_EXCERPT_CHARACTERS]}… [cut from {len(text):,} characters]"


def _unknown(id: str) -> NotFound:
    return NotFound(f"No memory has the id {id!r}. Use `search` to find ids.")
