"""The semantic tier: typed entities and the relationships between them."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args

from mnemolog.client.handle import MAX_PAGE, Handle, Saved
from mnemolog.client.loop import Blocking, blocking, on_core
from mnemolog.errors import InvalidInput
from mnemolog.events.saves import EntityCreated, RelationshipCreated
from mnemolog.events.values import digest
from mnemolog.producers.drafts import Draft, check_count, check_name, check_names, check_object
from mnemolog.projections.semantic import queries
from mnemolog.projections.semantic.fold import Ref
from mnemolog.projections.semantic.queries import DecisionPattern, Direction, Entity, RelatedEntity

MAX_DEPTH = 10


class AsyncSemantic(Handle):
    @on_core
    async def create_entity(
        self,
        entity_type: str,
        entity_id: str,
        properties: Mapping[str, Any] | None = None,
        *,
        id: str | None = None,
        source: str | None = None,
    ) -> Saved:
        """Create an entity of any type. Creating it again merges its properties.

        `id` names this write for `revert` and `erase`, and is the entity's id by default.
        """
        fields = {
            "entity_type": entity_type,
            "entity_id": check_name("entity_id", entity_id),
            "properties": properties,
            "item": entity_id if id is None else id,
            "source": source,
        }
        return await self._write("semantic", "semantic.create_entity", Draft(EntityCreated, fields))

    @on_core
    async def create_relationship(
        self,
        from_type: str,
        from_id: str,
        relationship_type: str,
        to_type: str,
        to_id: str,
        properties: Mapping[str, Any] | None = None,
        *,
        id: str | None = None,
        source: str | None = None,
    ) -> Saved:
        """Relate two entities. It shows once both exist. A repeat merges its properties."""
        link = {
            "from_type": from_type,
            "from_id": from_id,
            "relationship_type": relationship_type,
            "to_type": to_type,
            "to_id": to_id,
        }
        item = digest(link) if id is None else id
        fields = {**link, "properties": properties, "item": item, "source": source}
        draft = Draft(RelationshipCreated, fields)
        return await self._write("semantic", "semantic.create_relationship", draft)

    @on_core
    async def get_entity(self, entity_type: str, entity_id: str) -> Entity | None:
        ref = _ref(entity_type, entity_id)
        reading = self._reading("semantic.get_entity", entity_type=entity_type, entity_id=entity_id)
        async with reading:
            opened = await reading.open(self._view, "semantic")
            node = (await queries.nodes(opened.store, opened.scope, [ref])).get(ref)
            reading.found(self._space, [entity_id] if node else [])
            return Entity(*ref, node.properties) if node else None

    @on_core
    async def find_related_entities(
        self,
        entity_type: str,
        entity_id: str,
        relationship_types: Sequence[str] | None = None,
        *,
        limit: int = 10,
        depth: int = 1,
        direction: Direction = "out",
    ) -> list[RelatedEntity]:
        """Entities within `depth` hops, nearest first, over the given relationship types or any."""
        ref = _ref(entity_type, entity_id)
        types = check_names("relationship_types", relationship_types or []) or None
        check_count("limit", limit, most=MAX_PAGE)
        check_count("depth", depth, most=MAX_DEPTH)
        if direction not in get_args(Direction):
            raise InvalidInput('direction must be "out", "in" or "both".')
        walk: dict[str, Any] = {"limit": limit, "depth": depth, "direction": direction}
        async with self._reading(
            "semantic.find_related_entities",
            entity_type=entity_type,
            entity_id=entity_id,
            relationship_types=types,
            **walk,
        ) as reading:
            opened = await reading.open(self._view, "semantic")
            found = await self._engine.cached(
                (opened.version, digest("related", ref, types, walk)),
                lambda: queries.related(opened.store, opened.scope, ref, types=types, **walk),
            )
            reading.found(self._space, (entity.id for entity in found))
            return found

    @on_core
    async def infer_decision_pattern(
        self, decision_type: str, context: Mapping[str, Any] | None = None
    ) -> list[DecisionPattern]:
        """The ten most frequent pairs of skill used and metric impacted, in one type's decisions.

        `context` narrows the count to the decisions whose context has those values.
        """
        check_name("decision_type", decision_type)
        wanted = check_object("context", {} if context is None else context)
        async with self._reading(
            "semantic.infer_decision_pattern", decision_type=decision_type, context=wanted
        ) as reading:
            opened = await reading.open(self._view, "semantic")
            return await self._engine.cached(
                (opened.version, digest("patterns", decision_type, wanted)),
                lambda: queries.decision_patterns(
                    opened.store, opened.scope, decision_type, wanted
                ),
            )


def _ref(entity_type: str, entity_id: str) -> Ref:
    return Ref(check_name("entity_type", entity_type), check_name("entity_id", entity_id))


class Semantic(Blocking[AsyncSemantic]):
    create_entity = blocking(AsyncSemantic.create_entity)
    create_relationship = blocking(AsyncSemantic.create_relationship)
    get_entity = blocking(AsyncSemantic.get_entity)
    find_related_entities = blocking(AsyncSemantic.find_related_entities)
    infer_decision_pattern = blocking(AsyncSemantic.infer_decision_pattern)
