"""The one projector. Both backends, rebuilds and repairs all write to a store through it."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from datetime import datetime, timedelta

from mnemolog.errors import NotFound
from mnemolog.events.base import Control, Entry
from mnemolog.events.log import Batch, History, Log, TooMany
from mnemolog.events.saves import Erased, RecordSaved
from mnemolog.events.values import new_id
from mnemolog.history.folding import Changes, Poisoned
from mnemolog.projections.base import Address, Commit, Projection, Scope, State, Store
from mnemolog.telemetry.messaging import processing
from mnemolog.telemetry.spans import mark_failed
from mnemolog.telemetry.stores import storing
from mnemolog.workers.aside import Aside, Signal
from mnemolog.workers.cleaning import Cleaner
from mnemolog.workers.folding import NOT_THE_EVENT, Folder, Run, has_effect, needs_refold
from mnemolog.workers.follower import Follower
from mnemolog.workers.ledger import Checkpoint, Cursor, Generation, Ledger
from mnemolog.workers.mending import Mender

# How long an expired state is kept. Only a writer's clock that is further out costs a refold.
GRACE = timedelta(hours=1)
_WRONG_CLOCK = timedelta(days=1)
# The characters that a model is given between two checkpoints.
_MODEL_CHARACTERS = 40_000
# A batch with more undos than this is a backlog, for which one refold of each space is cheaper.
_FEW_CONTROLS = 8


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
        appended: Signal | None = None,
    ) -> None:
        self.name = projection.name
        self.projection = projection
        self.store = store
        self.log = log
        self.history = history
        self.model = model
        self.ledger = Ledger(projection, store, log, model)
        self.aside = Aside(appended or Signal())
        self._clock = clock
        self._folder = Folder(projection, store, history)
        self._mender = Mender(self._folder, self.aside)
        self._cleaner = Cleaner(self._folder, self.ledger, log, self.aside)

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
        while not await self._cleaner.mark(await self.ledger.cursor(partition), space, {}):
            pass
        await self.catch_up(partition, 0)

    async def purge(self, space: str, position: int) -> None:
        """Leave nothing of the erasure at a position in any generation, with no worker or model."""
        await self._cleaner.purge(space, position)

    def is_mending(self, space: str) -> bool:
        return self._mender.is_at(space)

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
        cursor, is_idle = checkpoint, batch.end == batch.start
        if cursor.stored is None:
            # No state is written from an absent checkpoint, as a wipe or a drop would match it.
            await self.store.swap(cursor.move(Checkpoint()))
            return
        self._cleaner.keep_up(cursor, is_idle=is_idle)
        if await self._mender.step(cursor, is_idle=is_idle):
            if cursor.checkpoint.unscrubbed:
                await self._start_scrub(cursor)
        elif is_idle:
            await self.aside.pause()
        else:
            await self._apply(cursor, batch)

    async def _apply(self, cursor: Cursor, batch: Batch) -> None:
        if self.model is not None:
            batch = _bounded(batch)
        wary_until = await self.ledger.wary_until(cursor)
        if self.model is not None or batch.start < wary_until or cursor.checkpoint.has_erasures:
            batch = await self.history.without_erased(batch)
        if batch.start >= wary_until:
            batch = _up_to_a_control(batch)
        try:
            with processing(self.name, self.log, batch.partition, [e for _, e in batch.entries]):
                commit, new = await self._plan(cursor, batch, wary_until)
                with storing(self.store, "commit", self.name):
                    committed = await self.store.commit(commit)
        except NOT_THE_EVENT:
            raise
        except Exception as error:
            await self._isolate(cursor, batch, error)
            return
        if not committed:
            return
        old, erased = cursor.checkpoint, _erased_in(batch)
        put_off = new.dirty - old.dirty - old.parked.keys()
        self._mender.moved(cursor, new, dict.fromkeys(put_off, batch.start), erased)
        if erased:
            await self._start_scrub(cursor)

    async def _start_scrub(self, before: Cursor) -> None:
        cursor = await self.ledger.cursor(before.partition, before.generation)
        self._cleaner.keep_up(cursor, is_idle=False)

    async def _plan(
        self, cursor: Cursor, batch: Batch, wary_until: int
    ) -> tuple[Commit, Checkpoint]:
        """A dirty space's events are left to the mender, as is any refold that would take long."""
        old, erased = cursor.checkpoint, _erased_in(batch)
        by_space = {
            space: entries
            for space, entries in _by_space(batch.entries).items()
            if space not in old.dirty
            and (space not in old.parked or any(needs_refold(entry, old) for entry in entries))
        }
        parked = {space: why for space, why in old.parked.items() if space not in by_space}
        dirty = set(old.dirty)

        known = await self._prefetch(cursor.generation, by_space)
        changes: dict[Address, State | None] = {}
        for space, entries in by_space.items():
            run = Run(Scope(cursor.generation, space), batch.start, batch.end, entries)
            try:
                made = await self._folder.changes(run, old, known[space])
            except TooMany:
                dirty.add(space)
                continue
            except Poisoned as error:
                mark_failed(error.__cause__ or error)
                parked[space] = self._folder.parked(error.position, error)
                made = await self._folder.refolds(run.scope).emptied() if space in erased else {}
            changes |= {Address(space, key): state for key, state in made.items()}

        # Collection follows the log's time and not the wall's, so a worker that was down for a
        # week still finds every state that its backlog needs. It goes by this batch and not by the
        # horizon, which a clock that jumped may have left far in the future. It waits while a space
        # is mended, or it would take some of an expired conversation's states and leave the rest.
        horizon, reached = old.horizon, None
        if batch.entries and self.projection.expires and not old.dirty:
            reached = min(self._clock(), *(e.recorded_at for _, e in batch.entries)) - GRACE
            horizon = max(reached, horizon or reached)
        new = Checkpoint(
            position=batch.end,
            parked=parked,
            dirty=frozenset(dirty),
            unscrubbed=old.unscrubbed | erased,
            wary_until=wary_until if wary_until > batch.end else 0,
            has_erasures=old.has_erasures or bool(erased),
            horizon=horizon,
            epoch=new_id() if dirty != old.dirty or dirty & erased else old.epoch,
        )
        return Commit(cursor.generation, cursor.partition, cursor.move(new), changes, reached), new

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
            await self._apply(cursor, _first(len(batch.entries) // 2, batch))
        elif culprits := {event.space for _, event in batch.entries} - old.dirty:
            erased = _erased_in(batch)
            parked = dict.fromkeys(culprits, self._folder.parked(batch.entries[0].position, error))
            changes = {
                Address(space, key): None
                for space in erased
                for key in await self._folder.refolds(Scope(cursor.generation, space)).emptied()
            }
            new = old.model_copy(
                update={
                    "position": batch.end,
                    "parked": old.parked | parked,
                    "unscrubbed": old.unscrubbed | erased,
                    "has_erasures": old.has_erasures or bool(erased),
                    "wary_until": await self.ledger.wary_until(cursor),
                }
            )
            await self.store.commit(
                Commit(cursor.generation, cursor.partition, cursor.move(new), changes)
            )
        else:
            raise error


def is_settled(cursor: Cursor, position: int, spaces: Collection[str] | None = None) -> bool:
    """Whether a partition, or just some spaces in it, can be read as of a position."""
    checkpoint = cursor.checkpoint
    if spaces is None:
        return checkpoint.position >= position and not (checkpoint.dirty or checkpoint.unscrubbed)
    return checkpoint.position >= position and checkpoint.dirty.isdisjoint(spaces)


def _erased_in(batch: Batch) -> set[str]:
    return {event.space for _, event in batch.entries if isinstance(event, Erased)}


def _up_to_a_control(batch: Batch) -> Batch:
    """An undo makes a batch of its own, so that the strands of no other event are refolded."""
    places = [n for n, (_, event) in enumerate(batch.entries) if isinstance(event, Control)]
    if len(batch.entries) == 1 or not 0 < len(places) <= _FEW_CONTROLS:
        return batch
    return _first(places[0] or 1, batch)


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


def _by_space(entries: Sequence[Entry]) -> dict[str, list[Entry]]:
    grouped: dict[str, list[Entry]] = defaultdict(list)
    for entry in filter(has_effect, entries):
        grouped[entry.event.space].append(entry)
    return grouped
