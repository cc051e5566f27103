"""Running a fold: over a batch against a store, or over a history from nothing or a snapshot."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from mnemolog.caches import Cache
from mnemolog.errors import MnemologError
from mnemolog.events.base import Entry
from mnemolog.events.survival import surviving
from mnemolog.process.turns import give_way
from mnemolog.projections.base import (
    Address,
    Key,
    NotLoaded,
    Projection,
    RefoldNeeded,
    Scope,
    State,
    States,
    Store,
)

Changes = dict[Key, State | None]

STRIDE = 500
_SNAPSHOTS_KEPT = 40
_YIELD_EVERY = 50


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


class Snapshot(NamedTuple):
    """States, expired ones included. It skips an event that would park the space."""

    states: Mapping[Key, State]
    # The first event that was skipped.
    fault: Poisoned | None = None

    def whole(self) -> Mapping[Key, State]:
        if self.fault:
            raise self.fault
        return self.states

    async def then(self, projection: Projection, entries: Sequence[Entry]) -> "Snapshot":
        """A later one. States are immutable, so the two share those that did not change."""
        states, fault = dict(self.states), self.fault
        for count, entry in enumerate(entries, 1):
            try:
                for key, state in fold_one(
                    projection, states, entry, complete=True, is_refold=True
                ).items():
                    if state is None:
                        states.pop(key, None)
                    else:
                        states[key] = state
            except Poisoned as error:
                fault = fault or error
            if count % _YIELD_EVERY == 0:
                await give_way()
        return Snapshot(states, fault)


class Snapshots:
    """Of one projection of one space, by the positions in each. So no undo makes one wrong."""

    def __init__(self, projection: Projection, space: str) -> None:
        self._projection = projection
        self._stride = STRIDE * projection.snapshot_every
        self._kept = Cache[tuple[int, ...], Snapshot](_SNAPSHOTS_KEPT, space_of=lambda _: space)
        self._lock = asyncio.Lock()

    async def of(self, events: Sequence[Entry]) -> Snapshot:
        """Fold the events that follow the nearest snapshot, and leave more on the way."""
        if len(events) < STRIDE:
            return await Snapshot({}).then(self._projection, events)
        wanted = tuple(position for position, _ in events)
        async with self._lock:
            starts = (len(kept) for kept in self._kept if kept == wanted[: len(kept)])
            done = max(starts, default=0)
            nearest = self._kept.get(wanted[:done])
            snapshot, done = (nearest, done) if nearest else (Snapshot({}), 0)
            for start in range(done, len(events), self._stride):
                end = start + self._stride
                snapshot = await snapshot.then(self._projection, events[start:end])
                self.keep(wanted[:end], snapshot)
            self.keep(wanted, snapshot)
        return snapshot

    def keep(self, positions: tuple[int, ...], snapshot: Snapshot) -> None:
        if not snapshot.fault:  # A retry must try the event again.
            self._kept.put(positions, snapshot)


async def refold(projection: Projection, history: Sequence[Entry]) -> dict[Key, State]:
    """The states that a space's history gives, from nothing. Raises Poisoned."""
    return dict((await Snapshot({}).then(projection, surviving(history))).whole())


async def difference(stored: Mapping[Key, State], wanted: Mapping[Key, State]) -> Changes:
    """What to write to turn one into the other. JSON is compared, as `==` takes 1 for True."""
    changes: Changes = {key: None for key in stored if key not in wanted}
    others = ((key, state) for key, state in wanted.items() if stored.get(key) is not state)
    for count, (key, state) in enumerate(others, 1):
        if key not in stored or stored[key].model_dump_json() != state.model_dump_json():
            changes[key] = state
        if count % (4 * _YIELD_EVERY) == 0:
            await give_way()
    return changes


def fold_one(
    projection: Projection,
    known: Mapping[Key, State | None],
    entry: Entry,
    *,
    complete: bool,
    is_refold: bool = False,
) -> Changes:
    """The changes that one event makes to the states in `known`, which is left as it is."""
    states = States(known, complete=complete, is_refold=is_refold)
    try:
        projection.fold(states, entry)
    except (NotLoaded, RefoldNeeded):
        raise
    except Exception as error:
        raise Poisoned(entry.position) from error
    return states.changes
