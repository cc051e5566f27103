"""The port of a store whose states expire."""

from typing import NamedTuple, Protocol

from mnemolog.projections.base import State, Store


class Sample(NamedTuple):
    states: list[State]
    # How many there were to choose from.
    total: int


class HotStore(Store, Protocol):
    async def sample(self, generation: int, kind: str, limit: int) -> Sample:
        """States of one kind from any spaces, expired or not: all, or some picked by chance.

        There are at most `limit`. In a large store the total is an estimate.
        """

    async def size(self, generation: int) -> int:
        """The bytes that the store uses."""
