"""The graph's entities and relationships, as reads return them."""

from dataclasses import dataclass, field
from typing import Any

from mnemolog.projections.semantic.graph import Node, Ref


@dataclass(frozen=True)
class Entity:
    type: str
    id: str
    properties: dict[str, Any]
    # False for one that only facts or decisions imply.
    declared: bool = field(default=True, kw_only=True, compare=False, repr=False)

    @classmethod
    def of(cls, node: Node) -> "Entity":
        return Entity(*node.ref, node.properties, declared=node.declared is not None)

    @property
    def handle(self) -> str:
        """What a query record calls it. An implied entity's id is a piece of some memory's text."""
        return self.id if self.declared or self.type == "Decision" else Ref(self.type, self.id).name


@dataclass(frozen=True)
class Relationship:
    start: Ref
    type: str
    end: Ref
    properties: dict[str, Any]
