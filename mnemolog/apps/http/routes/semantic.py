"""The semantic tier: entities, relationships and facts."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

from fastapi import Query
from pydantic import Field

from mnemolog import DecisionPattern, Reread, Saved
from mnemolog.apps.http.access import AdminSpace, ReadSpace, WriteSpace
from mnemolog.apps.http.routing import Ids, api_router
from mnemolog.apps.http.shapes import (
    Answer,
    Body,
    Count,
    Items,
    Limit,
    Name,
    NameParam,
    Object,
    Page,
    Time,
    present,
)
from mnemolog.client.semantic import MAX_DEPTH, MAX_GRAPH
from mnemolog.projections.semantic.queries import Direction

router = api_router("semantic")

Types = Annotated[list[str] | None, Query()]
Depth = Annotated[int, Query(ge=1, le=MAX_DEPTH)]
Offset = Annotated[int, Query(ge=0, description="The last page's `next`.")]


class _Element(Body):
    properties: Object | None = None
    id: Name | None = None
    source: Name | None = None


class NewEntity(_Element):
    entity_type: Name
    entity_id: Name


class NewRelationship(_Element):
    from_type: Name
    from_id: Name
    relationship_type: Name
    to_type: Name
    to_id: Name


class NewFact(Body):
    subject: Name
    predicate: Name
    object: Name
    id: Name | None = None
    at: Time | None = None
    source: Name | None = None


class Rereading(Body):
    since: Time | None = None
    dry_run: bool = False


class PatternSearch(Body):
    decision_type: Name
    context: Object | None = None


class RelatedSearch(Body):
    entities: list[Annotated[list[Name], Field(min_length=2, max_length=2)]] = Field(
        description="Pairs of type and id."
    )
    relationship_types: list[Name] | None = None
    limit: Count = 10
    depth: int = Field(default=1, ge=1, le=MAX_DEPTH)
    direction: Direction = "out"


class EntityName(Answer):
    type: str
    id: str


class Entity(EntityName):
    properties: Object


class Relationship(Answer):
    start: EntityName
    type: str
    end: EntityName
    properties: Object


class RelatedEntity(Entity):
    depth: int
    path: list[Relationship]


class Graph(Answer):
    entities: list[Entity]
    relationships: list[Relationship]
    truncated: bool


class FactSource(Answer):
    id: str
    at: datetime
    quote: str | None
    model: str | None


class Fact(Answer):
    id: str
    subject: str
    predicate: str
    object: str
    valid_from: datetime
    valid_to: datetime | None
    sources: list[FactSource]


@router.get("/semantic/facts")
async def list_facts(
    space: ReadSpace,
    subject: Annotated[str | None, Query(description='A name, an alias or "user".')] = None,
    predicate: str | None = None,
    valid_at: Annotated[Time | None, Query(description="By default, now.")] = None,
    superseded: Annotated[bool, Query(description="Also those that had ceased to hold.")] = False,
    after: Offset = 0,
    limit: Limit = 100,
) -> Page[Fact]:
    """The facts that hold now, or at `valid_at`, oldest first. `as_of` keeps the pages steady."""
    found = await space.semantic.facts(
        subject, valid_at, predicate=predicate, superseded=superseded
    )
    return Page[Fact].model_validate(_slice(found, after, limit))


@router.post("/semantic/facts")
async def state_fact(space: WriteSpace, body: NewFact, ids: Ids) -> Saved:
    """State a fact directly. It holds from `at`, by default now."""
    return await space.semantic.state_fact(**body.arguments(id=ids(body.id)))


@router.post("/semantic/reread")
async def reread(space: AdminSpace, body: Rereading) -> Reread:
    """Extract facts again, with today's model. It answers when that is done, so try `dry_run`."""
    return await space.semantic.reread(**body.arguments())


@router.get("/semantic/mentions")
async def list_mentions(
    space: ReadSpace, name: NameParam, after: Offset = 0, limit: Limit = 100
) -> Page[str]:
    """The ids of the notes and users' messages that name an entity, oldest first."""
    return Page[str].model_validate(_slice(await space.semantic.mentions(name), after, limit))


@router.post("/semantic/entities")
async def create_entity(space: WriteSpace, body: NewEntity) -> Saved:
    """Create an entity of any type. Creating it again merges its properties."""
    return await space.semantic.create_entity(**body.arguments())


@router.post("/semantic/relationships")
async def create_relationship(space: WriteSpace, body: NewRelationship) -> Saved:
    """Relate two entities. It shows once both exist. A repeat merges its properties."""
    return await space.semantic.create_relationship(**body.arguments())


@router.get("/semantic/entity")
async def get_entity(space: ReadSpace, entity_type: NameParam, entity_id: NameParam) -> Entity:
    """An entity, with its properties."""
    entity = await space.semantic.get_entity(entity_type, entity_id)
    return Entity.model_validate(present(entity, f"No {entity_type!r} has the id {entity_id!r}."))


@router.get("/semantic/related")
async def find_related_entities(
    space: ReadSpace,
    entity_type: NameParam,
    entity_id: NameParam,
    relationship_types: Types = None,
    limit: Limit = 10,
    depth: Depth = 1,
    direction: Direction = "out",
) -> Items[RelatedEntity]:
    """Entities within `depth` hops, nearest first, each with a shortest way to it."""
    found = await space.semantic.find_related_entities(
        entity_type, entity_id, relationship_types, limit=limit, depth=depth, direction=direction
    )
    return Items[RelatedEntity].model_validate({"items": found})


@router.post("/semantic/related/batch")
async def find_related_many(space: ReadSpace, body: RelatedSearch) -> Items[list[RelatedEntity]]:
    """The related entities of each of up to 1,000 entities, in one read."""
    found = await space.semantic.find_related_many(**body.arguments())
    return Items[list[RelatedEntity]].model_validate({"items": found})


@router.get("/semantic/path")
async def find_path(
    space: ReadSpace,
    from_type: NameParam,
    from_id: NameParam,
    to_type: NameParam,
    to_id: NameParam,
    relationship_types: Types = None,
    depth: Depth = 6,
    direction: Direction = "both",
) -> Items[Relationship]:
    """A shortest chain of relationships between two entities."""
    path = await space.semantic.find_path(
        from_type, from_id, to_type, to_id, relationship_types, depth=depth, direction=direction
    )
    found = present(path, f"No chain of at most {depth} relationships joins those entities.")
    return Items[Relationship].model_validate({"items": found})


@router.get("/semantic/graph")
async def get_graph(
    space: ReadSpace,
    around: Annotated[str | None, Query(description="An entity's id, name or alias.")] = None,
    entity_type: str | None = None,
    relationship_types: Types = None,
    limit: Annotated[int, Query(ge=1, le=MAX_GRAPH)] = 200,
    depth: Depth = 2,
    direction: Direction = "both",
) -> Graph:
    """The neighbourhood of one entity, or else the whole graph."""
    found = await space.semantic.graph(
        around,
        relationship_types,
        entity_type=entity_type,
        limit=limit,
        depth=depth,
        direction=direction,
    )
    return Graph.model_validate(found)


@router.post("/semantic/decision-patterns")
async def infer_decision_pattern(space: ReadSpace, body: PatternSearch) -> Items[DecisionPattern]:
    """The ten most frequent pairs of skill used and metric impacted, in one type's decisions."""
    return Items(items=await space.semantic.infer_decision_pattern(**body.arguments()))


def _slice(items: Sequence[object], after: int, limit: int) -> Object:
    end = after + limit
    return {"items": items[after:end], "next": str(end) if end < len(items) else None}
