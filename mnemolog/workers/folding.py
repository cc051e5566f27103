"""Running a fold: over a batch against a store, or over a whole history from nothing."""

import asyncio
from collections.abc import Mapping, Sequence

from mnemolog.errors import MnemologError
from mnemolog.events.base import Entry
from mnemolog.events.survival import surviving
from mnemolog.projections.base import (
    Address,
    Key,
    NotLoaded,
    Projection,
    Scope,
    State,
    States,
    Store,
)

Changes = dict[Key, State | None]

_YIELD_EVERY = 200


class Poisoned(Exception):
    """A fold raised. The cause is chained, and is kept out of the message as it may hold text."""

    def __init__(self, position: int) -> None:
        super().__init__(f"The event at position {position} cannot be applied.")
        self.position = position


def describe(error: BaseException) -> str:
    """Name a fault without quoting a foreign error, which may hold memory text."""
    cause = error.__cause__ if isinstance(error, Poisoned) and error.__cause__ else error
    return str(cause) if isinstance(cause, MnemologError) else type(cause).__name__


async def fold_onto(
    projection: Projection, store: Store, scope: Scope, known: Changes, entries: Sequence[Entry]
) -> Changes:
    """Fold one space's entries onto its stored states. `known` has those loaded so far."""
    changes: Changes = {}
    for entry in entries:
        while True:
            try:
                made = fold_one(projection, known, entry, complete=False)
                known |= made
                changes |= made
                break
            except NotLoaded as missing:
                addresses = [Address(scope.space, key) for key in missing.keys]
                found = await store.load(scope.generation, addresses)
                known |= {address.key: found.get(address) for address in addresses}
    return changes


async def refold(projection: Projection, history: Sequence[Entry]) -> dict[Key, State]:
    """The states that a space's history gives, expired ones included."""
    known: Changes = {}
    for count, entry in enumerate(surviving(history), 1):
        known |= fold_one(projection, known, entry, complete=True)
        if count % _YIELD_EVERY == 0:
            await asyncio.sleep(0)
    return {key: state for key, state in known.items() if state is not None}


def difference(stored: Mapping[Key, State], wanted: Mapping[Key, State]) -> Changes:
    """What to write to turn one into the other. JSON is compared, as `==` takes 1 for True."""
    changes: Changes = {key: None for key in stored if key not in wanted}
    for key, state in wanted.items():
        if key not in stored or stored[key].model_dump_json() != state.model_dump_json():
            changes[key] = state
    return changes


def fold_one(projection: Projection, known: Changes, entry: Entry, *, complete: bool) -> Changes:
    """The changes that one event makes to the states in `known`, which is left as it is."""
    states = States(known, complete=complete)
    try:
        projection.fold(states, entry)
    except NotLoaded:
        raise
    except Exception as error:
        raise Poisoned(entry.position) from error
    return states.changes
