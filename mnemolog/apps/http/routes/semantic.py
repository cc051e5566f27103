"""The semantic tier: entities, relationships and facts."""

from typing import Annotated

from fastapi import Query

from mnemolog.apps.http.access import ReadSpace, WriteSpace
from mnemolog.apps.http.routing import api_router
from mnemolog.apps.http.shapes import Answer, Body, Items, Limit, Name, NameParam, Object, present
from mnemolog.client.handle import Saved
from mnemolog.client.semantic import MAX_DEPTH
from mnemolog.projections.semantic.queries import DecisionPattern, Direction

router = api_router("semantic")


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


class PatternSearch(Body):
    decision_type: Name
    context: Object | None = None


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
    relationship_types: Annotated[list[str] | None, Query()] = None,
    limit: Limit = 10,
    depth: Annotated[int, Query(ge=1, le=MAX_DEPTH)] = 1,
    direction: Direction = "out",
) -> Items[RelatedEntity]:
    """Entities within `depth` hops, nearest first, each with a shortest way to it."""
    found = await space.semantic.find_related_entities(
        entity_type, entity_id, relationship_types, limit=limit, depth=depth, direction=direction
    )
    return Items[RelatedEntity].model_validate({"items": found})


@router.post("/semantic/decision-patterns")
async def infer_decision_pattern(space: ReadSpace, body: PatternSearch) -> Items[DecisionPattern]:
    """The ten most frequent pairs of skill used and metric impacted, in one type's decisions."""
    return Items(items=await space.semantic.infer_decision_pattern(**body.arguments()))
