"""The states that make up the graph."""

from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple

from mnemolog.events.values import digest
from mnemolog.projections.base import Key, State, States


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

    def parts(self) -> Iterator[Key]:
        yield from (Edge.key(self.name), Node.key(self.start.name), Node.key(self.end.name))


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


def node_of(states: States, ref: Ref) -> Node:
    return states.get(Node, ref.name) or Node(ref=ref)


def edge_of(states: States, link: Link) -> Edge:
    return states.get(Edge, link.name) or Edge(link=link)


def imply(states: States, part: Node | Edge, by: int) -> None:
    """Change how many things imply a part."""
    name = part.ref.name if isinstance(part, Node) else part.link.name
    if part.implied + by > 0 or part.declared is not None:
        states.put(name, part.model_copy(update={"implied": part.implied + by}))
    else:
        states.delete(type(part), name)
