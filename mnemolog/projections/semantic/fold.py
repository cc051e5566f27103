"""Entities and relationships, declared by a caller or implied by a stored decision."""

from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple

from mnemolog.events.base import Entry, MemorySave
from mnemolog.events.saves import (
    DecisionStored,
    EntityCreated,
    MemoryDeleted,
    RecordSaved,
    RelationshipCreated,
)
from mnemolog.events.values import digest
from mnemolog.projections.base import Key, Projection, State, States


class Ref(NamedTuple):
    """Names an entity within a space."""

    type: str
    id: str

    @property
    def name(self) -> str:
        return digest(*self)


class Link(NamedTuple):
    """Names a relationship within a space."""

    start: Ref
    type: str
    end: Ref

    @property
    def name(self) -> str:
        return digest(*self)


class Part(State):
    """A part of the graph. It exists while it is declared, or while something implies it."""

    declared: dict[str, Any] | None = None
    implied: int = 0


class Node(Part):
    KIND: ClassVar[str] = "entity"

    ref: Ref
    # A decision's context, if this is its node.
    context: dict[str, Any] = {}

    @property
    def properties(self) -> dict[str, Any]:
        return self.context | (self.declared or {})


class Edge(Part):
    """It is stored even while an end is missing. Reads hide it until both exist."""

    KIND: ClassVar[str] = "relationship"

    link: Link

    @property
    def properties(self) -> dict[str, Any]:
        return self.declared or {}


class Implied(State):
    """What a decision put in the graph, so that its deletion can take it out."""

    KIND: ClassVar[str] = "decision"

    links: list[Link]


def keys(event: MemorySave) -> Iterator[Key]:
    if isinstance(event, EntityCreated):
        yield Node.key(Ref(event.entity_type, event.entity_id).name)
    elif isinstance(event, RelationshipCreated):
        yield Edge.key(_link(event).name)
    elif isinstance(event, RecordSaved | MemoryDeleted):
        yield Implied.key(event.item)
        if isinstance(event, DecisionStored):
            yield from _part_keys(event.item, _decision_links(event))


def fold(states: States, entry: Entry) -> None:
    event = entry.event
    match event:
        case EntityCreated():
            ref = Ref(event.entity_type, event.entity_id)
            _declare(states, ref.name, _node(states, ref), event.properties)
        case RelationshipCreated():
            link = _link(event)
            _declare(states, link.name, _edge(states, link), event.properties)
        case RecordSaved() | MemoryDeleted():
            if old := states.get(Implied, event.item):
                _imply(states, event.item, old.links, {}, by=-1)
                states.delete(Implied, event.item)
            if isinstance(event, DecisionStored):
                links = _decision_links(event)
                _imply(states, event.item, links, event.context, by=1)
                states.put(event.item, Implied(links=links))


def _link(event: RelationshipCreated) -> Link:
    start, end = Ref(event.from_type, event.from_id), Ref(event.to_type, event.to_id)
    return Link(start, event.relationship_type, end)


def _decision_links(event: DecisionStored) -> list[Link]:
    decision = Ref("Decision", event.item)
    types = [event.decision_type] if event.decision_type else []
    links = [
        *(Link(decision, "HAS_TYPE", Ref("DecisionType", name)) for name in types),
        *(Link(decision, "USED_SKILL", Ref("Skill", name)) for name in event.skills_used),
        *(Link(decision, "IMPACTS", Ref("Metric", name)) for name in event.metrics),
    ]
    return list(dict.fromkeys(links))


def _part_keys(decision: str, links: list[Link]) -> Iterator[Key]:
    yield Node.key(Ref("Decision", decision).name)
    for link in links:
        yield Edge.key(link.name)
        yield Node.key(link.end.name)


def _node(states: States, ref: Ref) -> Node:
    return states.get(Node, ref.name) or Node(ref=ref)


def _edge(states: States, link: Link) -> Edge:
    return states.get(Edge, link.name) or Edge(link=link)


def _declare(states: States, name: str, part: Part, properties: dict[str, Any]) -> None:
    states.put(name, part.model_copy(update={"declared": (part.declared or {}) | properties}))


def _imply(
    states: States, decision: str, links: list[Link], context: dict[str, Any], *, by: int
) -> None:
    states.need(_part_keys(decision, links))
    ref = Ref("Decision", decision)
    _count(states, ref.name, _node(states, ref).model_copy(update={"context": context}), by)
    for link in links:
        _count(states, link.name, _edge(states, link), by)
        _count(states, link.end.name, _node(states, link.end), by)


def _count(states: States, name: str, part: Part, by: int) -> None:
    if part.implied + by > 0 or part.declared is not None:
        states.put(name, part.model_copy(update={"implied": part.implied + by}))
    else:
        states.delete(type(part), name)


SEMANTIC = Projection("semantic", (Node, Edge, Implied), keys, fold)
