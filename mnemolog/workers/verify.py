"""Comparing what a store holds with what the log says that it should."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from mnemolog.events.log import foldable
from mnemolog.history.folding import Poisoned, describe, difference, refold
from mnemolog.projections.base import Key, Scope, State
from mnemolog.workers.projector import Projector


@dataclass(frozen=True)
class Drift:
    """One state that is not what the log gives, or a space that could not be compared.

    "damaged" is about a whole file, so it has no space.
    """

    projection: str
    space: str
    problem: Literal["missing", "unexpected", "different", "parked", "damaged"]
    kind: str = ""
    name: str = ""


async def verify_space(projector: Projector, space: str) -> list[Drift]:
    """Refold a space up to the store's checkpoint and compare. Writers need not stop."""
    found = await _compare(projector, space)
    if not found:
        return []
    # A scan can catch a state that came and went between two checkpoints. Drift stays.
    return [drift for drift in await _compare(projector, space) if drift in found]


async def _compare(projector: Projector, space: str) -> list[Drift]:
    ledger, history = projector.ledger, projector.history
    partition = projector.log.partition_of(space)
    while True:
        cursor = await ledger.cursor(partition)
        checkpoint = cursor.checkpoint
        if parked := checkpoint.parked.get(space):
            return [Drift(projector.name, space, "parked", name=parked.reason)]
        stored = await projector.store.scan(Scope(cursor.generation, space))
        after = await ledger.cursor(partition)
        reached = after.checkpoint.position
        rebuilt = after.generation != cursor.generation or reached < checkpoint.position
        if rebuilt or after.checkpoint.epoch != checkpoint.epoch:
            continue
        events = await foldable(history, space, reached)
        horizon = after.checkpoint.horizon
        try:
            # The scan ran between two checkpoints. What was written meanwhile is left out.
            early = [
                entry for entry in events if not checkpoint.position < entry.position <= reached
            ]
            wanted = _kept(await refold(projector.projection, early), horizon)
            changes = await difference(_kept(stored, horizon), wanted)
            if changes and len(early) < len(events):
                later = _kept(await refold(projector.projection, events), horizon)
                for key in await difference(wanted, later):
                    changes.pop(key, None)
        except Poisoned as error:
            return [Drift(projector.name, space, "parked", name=describe(error))]
        erasures = await history.erasures(space)
        if changes and erasures and erasures[-1].position > checkpoint.position:
            await projector.catch_up(partition, erasures[-1].position)
        elif changes and space in checkpoint.dirty | after.checkpoint.dirty:
            await projector.catch_up(partition, 0)
        else:
            return [
                Drift(projector.name, space, _problem(key in stored, key in wanted), *key)
                for key in sorted(changes)
            ]


def _kept(states: Mapping[Key, State], horizon: datetime | None) -> dict[Key, State]:
    return {key: state for key, state in states.items() if not horizon or state.is_live(horizon)}


def _problem(stored: bool, wanted: bool) -> Literal["missing", "unexpected", "different"]:
    if stored and wanted:
        return "different"
    return "unexpected" if stored else "missing"
