"""As much of a graph as a picture has room for: one entity, and a page of the nearest to it."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from mnemolog.admin.pages.facts import FactRow, fact_row, person_among, ranked
from mnemolog.admin.pages.provenance import writers
from mnemolog.events.derived import USER
from mnemolog.events.log import History
from mnemolog.projections.semantic import queries
from mnemolog.projections.semantic.entities import Relationship
from mnemolog.projections.semantic.fact_index import Fact
from mnemolog.projections.semantic.graph import Edge, Link, Node, Ref
from mnemolog.projections.semantic.names import resolve
from mnemolog.reads.facts import Known

# Beside the one at the centre.
_PAGE = 79


@dataclass(frozen=True)
class ShownEntity:
    ref: Ref
    name: str
    properties: dict[str, Any]
    # Only facts that do not hold now are about it.
    past: bool


@dataclass(frozen=True)
class GraphPage:
    """The first entity is the centre. `relationships` are those that no fact accounts for."""

    entities: list[ShownEntity]
    facts: list[FactRow]
    relationships: list[Relationship]
    # Where the page before and the page after begin.
    previous: int | None = None
    next: int | None = None


async def graph_page(
    known: Known, history: History, *, around: Ref | None, start: int, past: bool
) -> GraphPage:
    """Without `around`, the centre is the person, and the pages go on to the whole graph.

    Without `past`, it leaves out the facts that have ended or are yet to hold.
    """
    (store, scope, *_), book, now = known
    if (centre := around or await _person(known)) is None:
        return GraphPage([], [], [])
    # Of the facts that say the same, one stands for all.
    facts: dict[Link, Fact] = {}
    for fact in ranked(book.facts, scope.space, now):
        if past or fact.holds_at(now):
            facts.setdefault(fact.link, fact)
    nearest = await _nearest(known, centre, list(facts), start + _PAGE + 1, whole=around is None)
    refs = [centre, *nearest[start : start + _PAGE]]
    nodes = await queries.nodes(store, scope, refs)
    decisions = {ref.id for ref in nodes if ref.type == "Decision"}
    asked = await writers(history, scope.space, None, decisions) if decisions else {}
    entities = {}
    for ref in refs:
        entity = _entity(known, ref, nodes.get(ref), {id: row.text for id, row in asked.items()})
        if past or not entity.past or ref == centre:
            entities[ref] = entity
    of_facts = {fact.link for ref in entities for fact in book.about.get(ref, ())}
    holding = {link for link, fact in facts.items() if fact.holds_at(now)}
    edges = await store.edges(scope, nodes, direction="out", types=None) if nodes else []
    return GraphPage(
        entities=list(entities.values()),
        facts=[
            fact_row(known, fact)
            for link, fact in facts.items()
            if link.start in entities and link.end in entities
        ],
        relationships=[
            Relationship(*edge.link, edge.properties)
            for edge in sorted(edges, key=lambda edge: edge.link)
            if edge.link.start in entities and edge.link.end in entities.keys() & nodes.keys()
            if edge.link not in (of_facts if edge.declared is None else holding)
        ],
        previous=max(0, start - _PAGE) if start else None,
        next=start + _PAGE if len(nearest) > start + _PAGE else None,
    )


async def _person(known: Known) -> Ref | None:
    (store, scope, *_), book, _ = known
    named = await resolve(store, scope, [USER, scope.space])
    weights = Counter(fact.subject_ref for fact in book.facts)
    if named:
        return max(named.values(), key=lambda ref: weights[ref])
    if not weights:
        weights.update(await _every_entity(known))
        edges = (e for e in await store.of_kind(scope, Edge.KIND) if isinstance(e, Edge))
        weights.update(end for e in edges for end in (e.link.start, e.link.end) if end in weights)
    return person_among(weights, scope.space)


async def _nearest(
    known: Known, centre: Ref, links: list[Link], wanted: int, *, whole: bool
) -> list[Ref]:
    """The other entities in order, as far as `wanted` or further. `links` are the facts'."""
    store, scope, *_ = known.opened
    ends = [(link.start, link.end) for link in links]
    found = dict.fromkeys([centre, *(ref for both in ends if centre in both for ref in both)])
    if len(found) <= wanted:
        walk = await queries.related(
            store, scope, centre, types=None, direction="both", depth=2, limit=wanted
        )
        found |= dict.fromkeys(Ref(entity.type, entity.id) for entity in walk)
    if whole and len(found) <= wanted:
        found |= dict.fromkeys(
            [*(ref for both in ends for ref in both), *await _every_entity(known)]
        )
    return list(found)[1:]


async def _every_entity(known: Known) -> list[Ref]:
    store, scope, *_ = known.opened
    refs = (node.ref for node in await store.of_kind(scope, Node.KIND) if isinstance(node, Node))
    return sorted(refs, key=lambda ref: (ref.type == "Decision", ref))


def _entity(known: Known, ref: Ref, node: Node | None, asked: dict[str, str]) -> ShownEntity:
    properties, facts = node.properties if node else {}, known.book.about.get(ref, [])
    name = asked.get(ref.id) if ref.type == "Decision" else properties.get("name")
    is_declared = node is not None and node.declared is not None
    return ShownEntity(
        ref=ref,
        name=name if isinstance(name, str) and name.strip() else ref.id,
        properties=properties,
        past=bool(facts) and not is_declared and not any(f.holds_at(known.now) for f in facts),
    )
