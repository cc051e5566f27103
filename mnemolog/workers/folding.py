"""Working out what some of one space's events change in a projection's store."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from mnemolog.errors import ConfigError, CorruptData, FormatTooNew, ProjectionBehind, Unavailable
from mnemolog.events.base import Control, Entry
from mnemolog.events.copies import fork_of
from mnemolog.events.log import History, TooMany
from mnemolog.events.saves import Erased, ForkBegun
from mnemolog.history import excerpt
from mnemolog.history.folding import Changes, describe, fold_onto
from mnemolog.history.undoing import Refolds
from mnemolog.projections.base import Projection, RefoldNeeded, Scope, Store
from mnemolog.workers.ledger import Checkpoint, Parked

logger = logging.getLogger("mnemolog")

# These say nothing against the event at hand, so the batch is tried again and nothing is parked.
NOT_THE_EVENT = (Unavailable, ProjectionBehind, FormatTooNew, CorruptData, ConfigError)
# An erasure refolds a space of so few events whole, which is as quick and mends any drift too.
TINY = 32


class Run(NamedTuple):
    """One space's events after the position `start`, up to `end`."""

    scope: Scope
    start: int
    end: int
    entries: Sequence[Entry]


class Folder:
    def __init__(self, projection: Projection, store: Store, history: History) -> None:
        self.projection, self.store, self.history = projection, store, history

    def refolds(self, scope: Scope) -> Refolds:
        return Refolds(self.projection, self.store, scope, self.history)

    async def changes(self, run: Run, checkpoint: Checkpoint, known: Changes) -> Changes:
        """Raises Poisoned, or TooMany if other spaces should not be kept waiting for it."""
        scope = run.scope
        is_sound = scope.space not in checkpoint.parked or scope.space in checkpoint.dirty
        if is_sound and not any(needs_refold(entry, checkpoint) for entry in run.entries):
            with suppress(RefoldNeeded):
                return await fold_onto(self.projection, self.store, scope, known, run.entries)
        refolds, most = self.refolds(scope), excerpt.AT_ONCE
        size = partial(self.history.count, scope.space, upto=run.end, most=max(most, TINY) + 1)
        is_erasure = any(isinstance(event, Erased) for _, event in run.entries)
        if is_sound and not (is_erasure and await size() <= TINY):
            with suppress(TooMany):
                return await refolds.in_part(run.start, run.end, most)
        if await size() > most:
            raise TooMany
        return await refolds.whole(run.end)

    def parked(self, position: int, error: BaseException) -> Parked:
        reason = describe(error)
        # A space's name is often a person's.
        message = "%s parked a space at position %d (%s). Run `mnemolog parked`."
        logger.error(message, self.projection.name, position, reason)
        logger.debug("The cause, which may quote memory text:", exc_info=error)
        return Parked(position=position, reason=reason)


def needs_refold(entry: Entry, checkpoint: Checkpoint) -> bool:
    if isinstance(entry.event, Control):
        return True
    # By its own clock the event may find alive a state that has been collected.
    late = checkpoint.horizon is not None and entry.event.recorded_at < checkpoint.horizon
    return late and entry.event.space not in checkpoint.parked.keys() - checkpoint.dirty


def has_effect(entry: Entry) -> bool:
    """A fork's events have none, until the one that finishes it."""
    return fork_of(entry.event) is None and not isinstance(entry.event, ForkBegun)
