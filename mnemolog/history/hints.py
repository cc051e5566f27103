"""What an erase tells the workers beforehand, as its events are gone when they get there.

A hint is kept in a register of each store. It only saves time: without one, the space is refolded.
"""

import json
from collections.abc import Callable
from typing import NamedTuple

from mnemolog.events.values import digest
from mnemolog.projections.base import Store, Swap

# How many of a space's erasures a worker may fall behind.
_KEPT = 32


class Hint(NamedTuple):
    # The id of the erase event.
    erasure: str
    # The ids of the notes that it takes with all their events, if it takes nothing else.
    notes: list[str] | None
    # The id of an event that is left, for each item and conversation that loses some.
    beside: list[str]


async def leave_hint(store: Store, space: str, hint: Hint) -> None:
    await _edit(store, space, lambda hints: [*hints, hint][-_KEPT:])


async def find_hint(store: Store, space: str, erasure: str) -> Hint | None:
    (stored,) = await store.registers([_register(space)])
    return next((hint for hint in _parsed(stored) if hint.erasure == erasure), None)


async def forget_notes(store: Store, space: str) -> None:
    """A note's id is its user's text, so it goes before the store is scrubbed."""
    await _edit(store, space, lambda hints: [hint._replace(notes=None) for hint in hints])


async def _edit(store: Store, space: str, change: Callable[[list[Hint]], list[Hint]]) -> None:
    while True:
        (stored,) = await store.registers([_register(space)])
        old = _parsed(stored)
        new = change(old)
        if new == old or await store.swap(Swap(_register(space), stored, json.dumps(new))):
            return


def _register(space: str) -> str:
    return f"erasing/{digest(space)}"


def _parsed(stored: str | None) -> list[Hint]:
    return [Hint(*hint) for hint in json.loads(stored or "[]")]
