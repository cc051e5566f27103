"""The semantic tier: facts, typed entities and the relationships between them."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple, get_args

from mnemolog.client.handle import MAX_PAGE, Handle, Saved
from mnemolog.enrichers.facts.by_model import ModelReader
from mnemolog.enrichers.facts.by_rules import RuleReader
from mnemolog.enrichers.facts.reread import Reread, reread
from mnemolog.enrichers.predicates import is_single_valued, predicate_of
from mnemolog.errors import InvalidInput, LimitExceeded
from mnemolog.events.derived import USER, FactStated
from mnemolog.events.saves import EntityCreated, RelationshipCreated
from mnemolog.events.values import digest
from mnemolog.producers.drafts import (
    Draft,
    check_count,
    check_name,
    check_names,
    check_object,
    moment,
)
from mnemolog.projections.semantic import queries
from mnemolog.projections.semantic.entities import Entity, Relationship
from mnemolog.projections.semantic.fact_index import Fact
from mnemolog.projections.semantic.graph import Ref
from mnemolog.projections.semantic.names import resolve
from mnemolog.projections.semantic.queries import DecisionPattern, Direction, Graph, RelatedEntity
from mnemolog.reads.facts import open_facts, open_graph
from mnemolog.reads.reading import Reading
from mnemolog.runtime.loop import Blocking, blocking, on_core

MAX_DEPTH = 10
MAX_GRAPH = 100_000


class _Walk(NamedTuple):
    types: list[str] | None
    direction: Direction
    depth: int

    @classmethod
    def of(cls, types: Sequence[str] | None, direction: Direction, depth: int) -> "_Walk":
        if direction not in get_args(Direction):
            raise InvalidInput('direction must be "out", "in" or "both".')
        named = check_names("relationship_types", types or []) or None
        return cls(named, direction, check_count("depth", depth, most=MAX_DEPTH))

    @property
    def asked(self) -> dict[str, Any]:
        return {"relationship_types": self.types, "direction": self.direction, "depth": self.depth}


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

        `id` names this one write for `revert` and `erase`. The entity's id names them all.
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
    async def state_fact(
        self,
        subject: str,
        predicate: str,
        object: str,
        *,
        id: str | None = None,
        at: datetime | str | None = None,
        source: str | None = None,
    ) -> Saved:
        """State a fact directly. It holds from `at`, by default now.

        `delete`, `revert` and `erase` take its id, and stating another under that id replaces it.
        """
        predicate = predicate_of(check_name("predicate", predicate))
        claim = {
            "subject": subject,
            "predicate": predicate,
            "object": object,
            "subject_type": "Person" if subject == USER else None,
            "single": is_single_valued(predicate, self._parts.config.facts.single_valued),
        }
        fields = {"claim": claim, "item": id, "at": at, "source": source}
        return await self._write("semantic", "semantic.state_fact", Draft(FactStated, fields))

    @on_core
    async def facts(
        self,
        subject: str | None = None,
        valid_at: datetime | str | None = None,
        *,
        predicate: str | None = None,
        superseded: bool = False,
    ) -> list[Fact]:
        """The facts that hold now, or at `valid_at`, oldest first.

        `subject` is a name or an alias in any case; who speaks without a name is "user". With
        `superseded`, those that had ceased to hold come too. The rules are waited for, and a chat
        model is not: call `flush` for that.
        """
        subject = None if subject is None else check_name("subject", subject)
        subject, _ = await self._parts.redacted(subject)
        when = None if valid_at is None else moment("valid_at", valid_at)
        wanted = None if predicate is None else predicate_of(check_name("predicate", predicate))
        async with self._reading(
            "semantic.facts",
            subject=subject,
            valid_at=when,
            predicate=wanted,
            superseded=superseded or None,
        ) as reading:
            (store, scope, *_), book, now = await open_facts(reading, self._view, patient=True)
            found, when = book.facts, when or now
            if subject is not None:
                ref = (await resolve(store, scope, [subject])).get(subject)
                found = [f for f in book.about.get(ref, ()) if f.subject_ref == ref] if ref else []
            found = [
                fact
                for fact in found
                if wanted in (None, fact.predicate)
                and (fact.valid_from <= when if superseded else fact.holds_at(when))
            ]
            reading.found(self._space, dict.fromkeys(fact.sources[0].id for fact in found))
            return found

    @on_core
    async def reread(self, since: datetime | str | None = None, dry_run: bool = False) -> Reread:
        """Extract facts again, with today's rules, model and prompt, and return when that is done.

        It reads the notes and users' messages whose `at` is not before `since`. A retracted fact
        stays so. `revert(ids=[result.id])` takes the new reading back. Raises ModelUnavailable.
        """
        self._writable("semantic")
        self._parts.workers.require("facts")
        start = None if since is None else moment("since", since)
        reader = self._parts.workers.enrichers["facts"]
        assert isinstance(reader, RuleReader | ModelReader)
        result = await reread(reader, self._space, start, dry_run=dry_run)
        if result.id:
            await self._parts.writer.count_as_written(self._space)
        return result

    @on_core
    async def mentions(self, name: str) -> list[str]:
        """The ids of the notes and users' messages that name an entity, oldest first."""
        name, _ = await self._parts.redacted(check_name("name", name))
        async with self._reading("semantic.mentions", name=name) as reading:
            (store, scope, *_), book, _ = await open_facts(reading, self._view, patient=True)
            refs = await resolve(store, scope, {name, *(n for _, ns in book.names for n in ns)})
            aliases = {other for other, ref in refs.items() if ref == refs.get(name)}
            ids = [id for id, names in book.names if not aliases.isdisjoint(names)]
            reading.found(self._space, ids)
            return ids

    @on_core
    async def get_entity(self, entity_type: str, entity_id: str) -> Entity | None:
        """An entity by its id, or else by its name or an alias, in any case."""
        ref = _ref(entity_type, entity_id)
        reading = self._reading("semantic.get_entity", entity_type=entity_type, entity_id=entity_id)
        async with reading:
            opened = await open_graph(reading, self._view, patient=True)
            node = await queries.find(opened.store, opened.scope, ref)
            entity = Entity.of(node) if node else None
            reading.found(self._space, [entity.handle] if entity else [])
            return entity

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
        ref, walk = _ref(entity_type, entity_id), _Walk.of(relationship_types, direction, depth)
        check_count("limit", limit, most=MAX_PAGE)
        async with self._reading(
            "semantic.find_related_entities",
            entity_type=entity_type,
            entity_id=entity_id,
            limit=limit,
            **walk.asked,
        ) as reading:
            return (await self._related(reading, [ref], walk, limit))[0]

    @on_core
    async def find_related_many(
        self,
        entities: Sequence[tuple[str, str]],
        relationship_types: Sequence[str] | None = None,
        *,
        limit: int = 10,
        depth: int = 1,
        direction: Direction = "out",
    ) -> list[list[RelatedEntity]]:
        """`find_related_entities` for each of up to 1,000 pairs of type and id, in one read."""
        refs, walk = _refs(entities), _Walk.of(relationship_types, direction, depth)
        check_count("limit", limit, most=MAX_PAGE)
        operation = "semantic.find_related_many"
        async with self._reading(operation, entities=refs, limit=limit, **walk.asked) as reading:
            return await self._related(reading, refs, walk, limit)

    @on_core
    async def find_path(
        self,
        from_type: str,
        from_id: str,
        to_type: str,
        to_id: str,
        relationship_types: Sequence[str] | None = None,
        *,
        depth: int = 6,
        direction: Direction = "both",
    ) -> list[Relationship] | None:
        """A shortest chain of relationships between two entities, or None within `depth` hops."""
        ends = _ref(from_type, from_id), _ref(to_type, to_id)
        walk = _Walk.of(relationship_types, direction, depth)
        asked = {"from_type": from_type, "from_id": from_id, "to_type": to_type, "to_id": to_id}
        async with self._reading("semantic.find_path", **asked, **walk.asked) as reading:
            store, scope, _, version = await open_graph(reading, self._view, patient=True)

            async def compute() -> list[Relationship] | None:
                start, end = [await queries.find(store, scope, ref) for ref in ends]
                if start is None or end is None:
                    return None
                return await queries.path(store, scope, start.ref, end.ref, **walk._asdict())

            found = await self._parts.results.get((version, digest("path", ends, walk)), compute)
            reading.found(self._space, (step.end.name for step in found or ()))
            return found

    @on_core
    async def graph(
        self,
        around: str | None = None,
        relationship_types: Sequence[str] | None = None,
        *,
        entity_type: str | None = None,
        limit: int = 200,
        depth: int = 2,
        direction: Direction = "both",
    ) -> Graph:
        """The neighbourhood of the entity with this id, name or alias, or else the whole graph.

        `entity_type` chooses among entities that share a name. Raises NotFound if there is none.
        """
        walk = _Walk.of(relationship_types, direction, depth)
        check_count("limit", limit, most=MAX_GRAPH)
        asked: dict[str, Any] = {
            "around": None if around is None else check_name("around", around),
            "entity_type": None if entity_type is None else check_name("entity_type", entity_type),
            "limit": limit,
        }
        async with self._reading("semantic.graph", **asked, **walk.asked) as reading:
            store, scope, _, version = await open_graph(reading, self._view, patient=True)

            async def compute() -> Graph:
                centre = (
                    None
                    if around is None
                    else await queries.named(store, scope, around, entity_type)
                )
                return await queries.subgraph(store, scope, centre, limit=limit, **walk._asdict())

            found = await self._parts.results.get((version, digest("graph", asked, walk)), compute)
            reading.found(self._space, (entity.handle for entity in found.entities[:MAX_PAGE]))
            return found

    @on_core
    async def infer_decision_pattern(
        self, decision_type: str, context: Mapping[str, Any] | None = None
    ) -> list[DecisionPattern]:
        """The ten most frequent pairs of skill used and metric impacted, in one type's decisions.

        `context` narrows the count to the decisions whose context has those values.
        """
        check_name("decision_type", decision_type)
        given = check_object("context", {} if context is None else context)
        wanted, _ = await self._parts.redacted(given)
        async with self._reading(
            "semantic.infer_decision_pattern", decision_type=decision_type, context=wanted
        ) as reading:
            opened = await reading.open(self._view, "semantic")
            return await self._parts.results.get(
                (opened.version, digest("patterns", decision_type, wanted)),
                lambda: queries.decision_patterns(
                    opened.store, opened.scope, decision_type, wanted
                ),
            )

    async def _related(
        self, reading: Reading, refs: Sequence[Ref], walk: _Walk, limit: int
    ) -> list[list[RelatedEntity]]:
        store, scope, _, version = await open_graph(reading, self._view, patient=True)

        async def compute(ref: Ref) -> list[RelatedEntity]:
            node = await queries.find(store, scope, ref)
            if node is None:
                return []
            return await queries.related(store, scope, node.ref, limit=limit, **walk._asdict())

        found = [
            await self._parts.results.get(
                (version, digest("related", ref, walk, limit)), partial(compute, ref)
            )
            for ref in refs
        ]
        reading.found(self._space, (entity.handle for each in found for entity in each))
        return found


def _refs(entities: object) -> list[Ref]:
    if isinstance(entities, list | tuple) and len(entities) > MAX_PAGE:
        raise LimitExceeded(f"A batch holds at most {MAX_PAGE:,} entities. Split it.")
    if not isinstance(entities, list | tuple) or not all(
        isinstance(pair, list | tuple) and len(pair) == 2 for pair in entities
    ):
        raise InvalidInput('entities must be a list of pairs, such as [("Company", "acme")].')
    return [_ref(*pair) for pair in entities]


def _ref(entity_type: str, entity_id: str) -> Ref:
    return Ref(check_name("entity_type", entity_type), check_name("entity_id", entity_id))


class Semantic(Blocking[AsyncSemantic]):
    create_entity = blocking(AsyncSemantic.create_entity)
    create_relationship = blocking(AsyncSemantic.create_relationship)
    state_fact = blocking(AsyncSemantic.state_fact)
    facts = blocking(AsyncSemantic.facts)
    reread = blocking(AsyncSemantic.reread)
    mentions = blocking(AsyncSemantic.mentions)
    find_related_many = blocking(AsyncSemantic.find_related_many)
    find_path = blocking(AsyncSemantic.find_path)
    graph = blocking(AsyncSemantic.graph)
    get_entity = blocking(AsyncSemantic.get_entity)
    find_related_entities = blocking(AsyncSemantic.find_related_entities)
    infer_decision_pattern = blocking(AsyncSemantic.infer_decision_pattern)
