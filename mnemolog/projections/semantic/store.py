"""The port of the semantic store."""

from collections.abc import Collection
from typing import Literal, Protocol

from mnemolog.projections.base import Scope, State, Store
from mnemolog.projections.semantic.graph import Edge, Ref


class GraphStore(Store, Protocol):
    """Holds `Node` and `Edge` states as a graph, and states of any other kind by their key."""

    async def edges(
        self,
        scope: Scope,
        refs: Collection[Ref],
        *,
        direction: Literal["out", "in"],
        types: Collection[str] | None,
    ) -> list[Edge]:
        """The edges that leave, or enter, any of `refs`, in any order. An end may be missing."""

    async def of_kind(self, scope: Scope, kind: str, *, prefix: str = "") -> list[State]:
        """A space's states of one kind whose names start with an ASCII prefix, in any order."""
