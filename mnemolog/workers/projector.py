"""The one projector. Both backends, rebuilds and repairs all write to a store through it."""

import contextlib
import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from datetime import datetime, timedelta

from mnemolog.caches import forget_spaces
from mnemolog.errors import (
    ConfigError,
    CorruptData,
    FormatTooNew,
    NotFound,
    ProjectionBehind,
    Unavailable,
)
from mnemolog.events.base import Control, Entry
from mnemolog.events.log import Batch, History, Log
from mnemolog.events.saves import Erased, RecordSaved
from mnemolog.events.values import new_id
from mnemolog.history.folding import Changes, Poisoned, describe, fold_onto
from mnemolog.history.undoing import refolded_changes, tainted
from mnemolog.projections.base import Address, Commit, Projection, RefoldNeeded, Scope, State, Store
from mnemolog.telemetry.messaging import processing
from mnemolog.telemetry.spans import mark_failed
from mnemolog.telemetry.stores import storing
from mnemolog.workers.follower import Follower
from mnemolog.workers.ledger import Checkpoint, Cursor, Generation, Ledger, Parked

logger = logging.getLogger("mnemolog")

# These say nothing against the event at hand, so the batch is tried again and nothing is parked.
NOT_THE_EVENT = (Unavailable, ProjectionBehind, FormatTooNew, CorruptData, ConfigError)

# How long an expired state is kept. Only a writer's clock that is further out costs a refold.
GRACE = timedelta(hours=1)
_WRONG_CLOCK = timedelta(days=1)
# The characters that a model is given between two checkpoints.
_MODEL_CHARACTERS = 40_000


class Projector(Follower[Cursor, Batch]):
    """Applies the log to one projection's store."""

    def __init__(
        self,
        projection: Projection,
        store: Store,
        log: Log,
        history: History,
        *,
        clock: Callable[[], datetime],
        model: str | None = None,
    ) -> None:
        self.name = projection.name
        self.projection = projection
        self.store = store
        self.log = log
        self.history = history
        self.model = model
        self.ledger = Ledger(projection, store, log, model)
        self._clock = clock

    async def checkpoint(self, partition: int) -> Cursor:
        return await self.ledger.cursor(partition)

    async def read(self, partition: int, after: int) -> Batch:
        return await self.log.read(partition, after, self.projection.batch_size)

    async def catch_up(self, partition: int, position: int) -> None:
        while not is_settled(await self.ledger.cursor(partition), position):
            if not await self.step(partition):
                return

    async def repair(self, space: str) -> None:
        """Refold a space up to the checkpoint. This mends drift, and retries a parked space."""
        partition = self.log.partition_of(space)
        while not await self._mark(await self.ledger.cursor(partition), space, {}):
            pass
        await self.catch_up(partition, 0)

    async def purge(self, space: str, position: int) -> None:
        """Leave nothing of the erasure at a position in any generation, with no worker or model."""
        catalog = await self.ledger.catalog()
        applied = [await self._remove_if_behind(known, space, position) for known in catalog]
        if not (catalog and all(applied)):
            await self.store.scrub([space])

    async def disown_if_ahead(self) -> None:
        """Set aside a generation that is ahead of the log, which an older copy has replaced.

        So too one that is far ahead of the clock, for which every write would cost a refold.
        """
        for generation in await self.ledger.catalog():
            with contextlib.suppress(NotFound):  # Another process has just dropped it.
                if generation.log == self.log.identity and await self._is_ahead(generation):
                    await self.ledger.disown(generation.number)

    async def _is_ahead(self, generation: Generation) -> bool:
        for partition in range(self.log.partitions):
            checkpoint = (await self.ledger.cursor(partition, generation.number)).checkpoint
            if checkpoint.position > await self.log.head(partition) or (
                checkpoint.horizon and checkpoint.horizon > self._clock() + _WRONG_CLOCK
            ):
                return True
        return False

    async def apply(self, checkpoint: Cursor, batch: Batch) -> None:
        """Try once. A refused commit means that another projector got there first."""
        cursor = checkpoint
        if cursor.checkpoint.unscrubbed:
            await self._scrub(cursor)
            return
        if cursor.stored is None:
            # No state is written from an absent checkpoint, as a wipe or a drop would match it.
            await self.store.swap(cursor.move(Checkpoint()))
            return
        if cursor.checkpoint.dirty:
            batch = Batch(batch.partition, batch.start, batch.start, [])
        if self.model is not None:
            batch = _bounded(batch)
        wary_until = await self._wary_until(cursor)
        if self.model is not None or batch.start < wary_until or cursor.checkpoint.has_erasures:
            batch = await self.history.without_erased(batch)
        try:
            with processing(self.name, self.log, batch.partition, [e for _, e in batch.entries]):
                commit = await self._plan(cursor, batch, wary_until)
                with storing(self.store, "commit", self.name):
                    committed = await self.store.commit(commit)
        except NOT_THE_EVENT:
            raise
        except Exception as error:
            await self._isolate(cursor, batch, error)
            return
        if committed and any(isinstance(event, Erased) for _, event in batch.entries):
            await self._scrub(await self.ledger.cursor(cursor.partition, cursor.generation))

    async def _plan(self, cursor: Cursor, batch: Batch, wary_until: int) -> Commit:
        old = cursor.checkpoint
        by_space = _by_space(batch.entries)
        refolded = _next_dirty(old) | {
            space
            for space, entries in by_space.items()
            if any(_needs_refold(entry, old) for entry in entries)
        }
        parked = {space: why for space, why in old.parked.items() if space not in refolded}
        folded = {s: e for s, e in by_space.items() if s not in refolded and s not in parked}
        erased = {event.space for _, event in batch.entries if isinstance(event, Erased)}

        known = await self._prefetch(cursor.generation, folded)
        changes: dict[Address, State | None] = {}
        for space in (*folded, *sorted(refolded)):
            scope = Scope(cursor.generation, space)
            try:
                made = None
                if space in folded:
                    with contextlib.suppress(RefoldNeeded):
                        made = await fold_onto(
                            self.projection, self.store, scope, known[space], folded[space]
                        )
                if made is None:
                    sound = space not in old.dirty and space not in old.parked
                    made = await refolded_changes(
                        self.projection, self.store, scope, self.history, batch, sound=sound
                    )
            except Poisoned as error:
                mark_failed(error.__cause__ or error)
                parked[space] = self._parked(error.position, error)
                made = await self._emptied(scope) if space in erased else {}
            changes |= {Address(space, key): state for key, state in made.items()}

        # Collection follows the log's time and not the wall's, so a worker that was down for a
        # week still finds every state that its backlog needs. It goes by this batch and not by the
        # horizon, which a clock that jumped may have left far in the future.
        horizon, reached = old.horizon, None
        if batch.entries and self.projection.expires:
            reached = min(self._clock(), *(e.recorded_at for _, e in batch.entries)) - GRACE
            horizon = max(reached, horizon or reached)
        new = Checkpoint(
            position=batch.end,
            parked=parked,
            dirty=old.dirty - refolded,
            unscrubbed=frozenset(erased),
            wary_until=wary_until if wary_until > batch.end else 0,
            has_erasures=old.has_erasures or bool(erased),
            horizon=horizon,
            epoch=new_id() if old.dirty else old.epoch,
        )
        return Commit(cursor.generation, cursor.partition, cursor.move(new), changes, reached)

    async def _prefetch(
        self, generation: int, by_space: dict[str, list[Entry]]
    ) -> dict[str, Changes]:
        addresses = {
            Address(space, key)
            for space, entries in by_space.items()
            for _, event in entries
            for key in self.projection.keys(event)
        }
        found = await self.store.load(generation, addresses) if addresses else {}
        known: dict[str, Changes] = defaultdict(dict)
        for address in addresses:
            known[address.space][address.key] = found.get(address)
        return known

    async def _isolate(self, cursor: Cursor, batch: Batch, error: Exception) -> None:
        """The store refused a batch. Halve it until one event is to blame, and park its space."""
        old = cursor.checkpoint
        if len(batch.entries) > 1:
            await self.apply(cursor, _first(len(batch.entries) // 2, batch))
        elif culprits := _next_dirty(old) | {event.space for _, event in batch.entries}:
            position = batch.entries[0].position if batch.entries else old.position
            erased = frozenset(e.space for _, e in batch.entries if isinstance(e, Erased))
            parked = dict.fromkeys(culprits, self._parked(position, error))
            changes = {
                Address(space, key): None
                for space in erased
                for key in await self._emptied(Scope(cursor.generation, space))
            }
            new = old.model_copy(
                update={
                    "position": batch.end,
                    "parked": old.parked | parked,
                    "dirty": old.dirty - culprits,
                    "unscrubbed": erased,
                    "has_erasures": old.has_erasures or bool(erased),
                    "wary_until": await self._wary_until(cursor),
                }
            )
            await self.store.commit(
                Commit(cursor.generation, cursor.partition, cursor.move(new), changes)
            )
        else:
            raise error

    async def _scrub(self, cursor: Cursor) -> None:
        """Finish an erasure: in the generations that no one is projecting, then in the files."""
        spaces = cursor.checkpoint.unscrubbed
        if not spaces:
            return
        catalog = await self.ledger.catalog()
        for other in (g for g in catalog if g.number != cursor.generation):
            for space in spaces:
                erasures = await self.history.erasures(space)
                position = erasures[-1].position if erasures else cursor.checkpoint.position
                await self._remove_if_behind(other, space, position)
        await self.store.scrub(spaces)
        forget_spaces(spaces)
        done = cursor.checkpoint.model_copy(update={"unscrubbed": frozenset()})
        await self.store.swap(cursor.move(done))

    async def _remove_if_behind(self, generation: Generation, space: str, position: int) -> bool:
        """Return True if the generation has applied the erasure, and scrubbed after it."""
        # Writing states could need a model that is gone. Its own projector does that, if ever.
        scope, partition = Scope(generation.number, space), self.log.partition_of(space)
        while True:
            try:
                cursor = await self.ledger.cursor(partition, generation.number)
            except NotFound:  # It has been dropped meanwhile.
                return False
            if generation.log == self.log.identity and cursor.checkpoint.position >= position:
                return not cursor.checkpoint.unscrubbed
            changes = None
            if generation.log == self.log.identity:
                reached = cursor.checkpoint.position
                changes = await tainted(self.projection, self.store, scope, self.history, reached)
            if changes is None:
                changes = await self._emptied(scope)
            if await self._mark(cursor, space, changes, position):
                return False

    async def _mark(self, cursor: Cursor, space: str, changes: Changes, erasure: int = 0) -> bool:
        old, wary_until = cursor.checkpoint, await self._wary_until(cursor)
        dirty = old.model_copy(
            update={"dirty": old.dirty | {space}, "wary_until": max(wary_until, erasure)}
        )
        addressed = {Address(space, key): state for key, state in changes.items()}
        return await self.store.commit(
            Commit(cursor.generation, cursor.partition, cursor.move(dirty), addressed)
        )

    async def _wary_until(self, cursor: Cursor) -> int:
        """A new generation distrusts all that the log held when it began."""
        if cursor.checkpoint.position == 0:
            return await self.log.head(cursor.partition)
        return cursor.checkpoint.wary_until

    async def _emptied(self, scope: Scope) -> Changes:
        return dict.fromkeys(await self.store.scan(scope))

    def _parked(self, position: int, error: Exception) -> Parked:
        reason = describe(error)
        # A space's name is often a person's.
        message = "%s parked a space at position %d (%s). Run `mnemolog parked`."
        logger.error(message, self.name, position, reason)
        logger.debug("The cause, which may quote memory text:", exc_info=error)
        return Parked(position=position, reason=reason)


def is_settled(cursor: Cursor, position: int, spaces: Collection[str] | None = None) -> bool:
    """Whether a partition, or just some spaces in it, can be read as of a position."""
    checkpoint = cursor.checkpoint
    if spaces is None:
        return checkpoint.position >= position and not (checkpoint.dirty or checkpoint.unscrubbed)
    return checkpoint.position >= position and checkpoint.dirty.isdisjoint(spaces)


def _next_dirty(checkpoint: Checkpoint) -> frozenset[str]:
    """They are refolded one at a time, and before any event, so that a fault names its space."""
    return frozenset(sorted(checkpoint.dirty)[:1])


def _bounded(batch: Batch) -> Batch:
    """A search waits for a model's projection only while its checkpoint moves."""
    size = 0
    for count, (_, event) in enumerate(batch.entries):
        size += len(event.words) if isinstance(event, RecordSaved) else 0
        if count and size > _MODEL_CHARACTERS:
            return _first(count, batch)
    return batch


def _first(count: int, batch: Batch) -> Batch:
    return batch._replace(end=batch.entries[count - 1].position, entries=batch.entries[:count])


def _needs_refold(entry: Entry, checkpoint: Checkpoint) -> bool:
    if isinstance(entry.event, Control):
        return True
    # By its own clock the event may find alive a state that has been collected.
    late = checkpoint.horizon is not None and entry.event.recorded_at < checkpoint.horizon
    return late and entry.event.space not in checkpoint.parked


def _by_space(entries: Sequence[Entry]) -> dict[str, list[Entry]]:
    grouped: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        grouped[entry.event.space].append(entry)
    return grouped
