"""Walks over the graph. A store supplies single hops, so every store gives the same answer."""

from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Collection, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal

from mnemolog.errors import NotFound
from mnemolog.events.values import canonical
from mnemolog.projections.base import Scope, load
from mnemolog.projections.semantic import drawing
from mnemolog.projections.semantic.entities import Entity, Relationship
from mnemolog.projections.semantic.graph import Edge, Node, Ref
from mnemolog.projections.semantic.names import (
    UNTYPED,
    fold_name,
    load_namings,
    resolve,
    scanned_names,
    written_names,
)
from mnemolog.projections.semantic.store import GraphStore

Direction = Literal["out", "in", "both"]

_PATTERNS = 10


@dataclass(frozen=True)
class RelatedEntity(Entity):
    """An entity, with a shortest way to it from where the walk began."""

    path: tuple[Relationship, ...]

    @property
    def relationship(self) -> Relationship:
        return self.path[-1]

    @property
    def depth(self) -> int:
        return len(self.path)


@dataclass(frozen=True)
class Graph:
    entities: list[Entity]
    relationships: list[Relationship]
    # Whether the limit left entities out.
    truncated: bool

    def to_mermaid(self) -> str:
        return drawing.mermaid(self)

    def to_graphml(self) -> str:
        return drawing.graphml(self)


@dataclass(frozen=True)
class DecisionPattern:
    skill: str
    metric: str
    count: int


async def nodes(store: GraphStore, scope: Scope, refs: Collection[Ref]) -> dict[Ref, Node]:
    found = await load(store, scope, Node, (ref.name for ref in refs))
    return {node.ref: node for node in found.values()}


async def related(
    store: GraphStore,
    scope: Scope,
    start: Ref,
    *,
    types: Collection[str] | None,
    direction: Direction,
    depth: int,
    limit: int,
) -> list[RelatedEntity]:
    """Breadth first: nearer entities come first, then by relationship type and name."""
    found = []
    async for entity in _walk(store, scope, start, types, direction, depth):
        found.append(entity)
        if len(found) == limit:
            break
    return found


async def path(
    store: GraphStore,
    scope: Scope,
    start: Ref,
    end: Ref,
    *,
    types: Collection[str] | None,
    direction: Direction,
    depth: int,
) -> list[Relationship] | None:
    if start == end:
        return [] if await nodes(store, scope, [start]) else None
    async for entity in _walk(store, scope, start, types, direction, depth):
        if (entity.type, entity.id) == end:
            return list(entity.path)
    return None


async def find(store: GraphStore, scope: Scope, ref: Ref) -> Node | None:
    """An entity by its id, or else by a name or alias in any case, if it has the right type."""
    if node := (await nodes(store, scope, [ref])).get(ref):
        return node
    named = (await resolve(store, scope, [ref.id])).get(ref.id)
    if named is None or named.type not in (ref.type, UNTYPED):
        return None
    return (await nodes(store, scope, [named])).get(named)


async def named(store: GraphStore, scope: Scope, name: str, entity_type: str | None) -> Ref:
    """The entity with an id, name or alias. Raises NotFound."""
    if entity_type is None:
        # What a decision implies has an id, but is never taken for a name in a text.
        types = ("Decision", "DecisionType", "Skill", "Metric")
        implied = await nodes(store, scope, [Ref(type, name) for type in types])
        ref = (await resolve(store, scope, [name])).get(name) or min(implied, default=None)
    else:
        node = await find(store, scope, Ref(entity_type, name))
        ref = node.ref if node else None
    if ref is None:
        raise NotFound("No entity in this space has that id, name or alias.")
    return ref


async def named_in(store: GraphStore, scope: Scope, text: str) -> list[Node]:
    """The entities that a text names, by id, name or alias, the longest name first."""
    written = scanned_names(text)
    namings = await load_namings(store, scope, set(written.values()))
    known = [span for span, folded in written.items() if folded in namings]
    spoken = await resolve(store, scope, [s for s in known if not namings[written[s]].declared])
    refs = {
        span: [ref for _, ref in namings[written[span]].declared] or [spoken[span]]
        for span in known
        if span in spoken or namings[written[span]].declared
    }
    loaded = await nodes(store, scope, {ref for each in refs.values() for ref in each})
    found: dict[Ref, Node] = {}
    for span in sorted(refs, key=lambda span: (-len(written[span]), span)):
        for node in (loaded[ref] for ref in refs[span] if ref in loaded):
            # A short name must match in case, or "IT" and "US" would be in every message.
            own = written_names(node.ref, node.declared or {})
            is_alias = written[span] not in map(fold_name, own) and not span.islower()
            if len(written[span]) > 3 or span in own or is_alias:
                found.setdefault(node.ref, node)
    return list(found.values())


async def subgraph(
    store: GraphStore,
    scope: Scope,
    around: Ref | None,
    *,
    types: Collection[str] | None,
    direction: Direction,
    depth: int,
    limit: int,
) -> Graph:
    """The entities nearest to one, or else any, with every relationship among them."""
    if around is None:
        every = [n for n in await store.of_kind(scope, Node.KIND) if isinstance(n, Node)]
        every.sort(key=lambda node: (node.ref.type == "Decision", node.ref))
    else:
        every = list((await nodes(store, scope, [around])).values())
    entities = list(map(Entity.of, every[: limit + 1]))
    if around is not None:
        walk = await related(
            store, scope, around, types=types, direction=direction, depth=depth, limit=limit
        )
        entities += [Entity(e.type, e.id, e.properties, declared=e.declared) for e in walk]
    refs = {Ref(entity.type, entity.id) for entity in entities[:limit]}
    edges = await store.edges(scope, refs, direction="out", types=types) if refs else []
    inner = sorted((edge for edge in edges if edge.link.end in refs), key=lambda edge: edge.link)
    relationships = [Relationship(*edge.link, edge.properties) for edge in inner]
    return Graph(entities[:limit], relationships, truncated=len(entities) > limit)


async def _walk(
    store: GraphStore,
    scope: Scope,
    start: Ref,
    types: Collection[str] | None,
    direction: Direction,
    depth: int,
) -> AsyncIterator[RelatedEntity]:
    paths: dict[Ref, tuple[Relationship, ...]] = {start: ()}
    frontier = list(await nodes(store, scope, [start]))
    for _ in range(depth):
        hops = await _hops(store, scope, frontier, types, direction) if frontier else []
        ends = await nodes(store, scope, {far for _, far, _ in hops if far not in paths})
        frontier = []
        for near, far, edge in hops:
            if far in ends and far not in paths:
                paths[far] = (*paths[near], Relationship(*edge.link, edge.properties))
                frontier.append(far)
                yield RelatedEntity(**vars(Entity.of(ends[far])), path=paths[far])


async def _hops(
    store: GraphStore,
    scope: Scope,
    refs: Collection[Ref],
    types: Collection[str] | None,
    direction: Direction,
) -> list[tuple[Ref, Ref, Edge]]:
    hops = []
    if direction != "in":
        edges = await store.edges(scope, refs, direction="out", types=types)
        hops += [(edge.link.start, edge.link.end, edge) for edge in edges]
    if direction != "out":
        edges = await store.edges(scope, refs, direction="in", types=types)
        hops += [(edge.link.end, edge.link.start, edge) for edge in edges]
    return sorted(hops, key=lambda hop: (hop[2].link.type, hop[1], hop[2].link))


async def decision_patterns(
    store: GraphStore, scope: Scope, decision_type: str, context: Mapping[str, Any]
) -> list[DecisionPattern]:
    kinds = await nodes(store, scope, [Ref("DecisionType", decision_type)])
    typed = await store.edges(scope, kinds, direction="in", types=["HAS_TYPE"])
    decisions = [
        ref
        for ref, node in (await nodes(store, scope, {edge.link.start for edge in typed})).items()
        if ref.type == "Decision" and _holds(node.properties, context)
    ]
    edges = await store.edges(scope, decisions, direction="out", types=["USED_SKILL", "IMPACTS"])
    ends = await nodes(store, scope, {edge.link.end for edge in edges})
    names: dict[tuple[Ref, str, str], list[str]] = defaultdict(list)
    for decision, relation, end in (edge.link for edge in edges):
        if end in ends:
            names[decision, relation, end.type].append(end.id)
    pairs = Counter(
        pair
        for decision in decisions
        for pair in product(
            names[decision, "USED_SKILL", "Skill"], names[decision, "IMPACTS", "Metric"]
        )
    )
    ranked = sorted(pairs.items(), key=lambda item: (-item[1], item[0]))
    return [DecisionPattern(*pair, count) for pair, count in ranked[:_PATTERNS]]


def _holds(properties: Mapping[str, Any], wanted: Mapping[str, Any]) -> bool:
    return all(
        key in properties and canonical(properties[key]) == canonical(value)
        for key, value in wanted.items()
    )
