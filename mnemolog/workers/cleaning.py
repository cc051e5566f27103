"""Leaving nothing of an erasure in a projection's store, in any of its generations."""

import asyncio
from collections.abc import Collection

from mnemolog.caches import forget_spaces
from mnemolog.errors import NotFound
from mnemolog.events.log import Log, all_erasures
from mnemolog.events.values import new_id
from mnemolog.history.folding import Changes
from mnemolog.history.hints import forget_notes
from mnemolog.projections.base import Address, Commit, Scope
from mnemolog.workers.aside import Aside
from mnemolog.workers.folding import Folder
from mnemolog.workers.ledger import Cursor, Generation, Ledger


class Cleaner:
    def __init__(self, folder: Folder, ledger: Ledger, log: Log, aside: Aside) -> None:
        self._folder, self._store, self._history = folder, folder.store, folder.history
        self._ledger, self._log, self._aside = ledger, log, aside
        self._scrubs: dict[tuple[int, int], asyncio.Task[None]] = {}

    def keep_up(self, cursor: Cursor, *, is_idle: bool) -> None:
        """Start the scrub that a checkpoint calls for. If idle, raise what the last one did."""
        key, checkpoint = (cursor.generation, cursor.partition), cursor.checkpoint
        if last := self._scrubs.get(key):
            has_failed = last.done() and not last.cancelled() and last.exception()
            if not last.done() or (has_failed and not is_idle):
                return
            del self._scrubs[key]
            if has_failed:
                last.result()
        if spaces := checkpoint.unscrubbed - checkpoint.dirty:
            self._scrubs[key] = self._aside.start(self._finish(cursor, spaces))

    async def purge(self, space: str, position: int) -> None:
        """Leave nothing of the erasure at a position in any generation, with no worker or model."""
        if running := [task for task in self._scrubs.values() if not task.done()]:
            await asyncio.wait(running)
        catalog = await self._ledger.catalog()
        applied = [await self._remove_if_behind(known, space, position) for known in catalog]
        if not (catalog and all(applied)):
            await self._scrub([space])

    async def mark(self, cursor: Cursor, space: str, changes: Changes, erasure: int = 0) -> bool:
        """Make a space dirty, so that it is refolded."""
        old, wary_until = cursor.checkpoint, await self._ledger.wary_until(cursor)
        update = {"dirty": old.dirty | {space}, "wary_until": max(wary_until, erasure)}
        dirty = old.model_copy(update=update | {"epoch": new_id()})
        addressed = {Address(space, key): state for key, state in changes.items()}
        return await self._store.commit(
            Commit(cursor.generation, cursor.partition, cursor.move(dirty), addressed)
        )

    async def _finish(self, cursor: Cursor, spaces: frozenset[str]) -> None:
        """Finish an erasure: in the generations that no one is projecting, then in the files."""
        catalog = await self._ledger.catalog()
        for other in (g for g in catalog if g.number != cursor.generation):
            for space in sorted(spaces):
                erasures = await self._erasures(space)
                await self._remove_if_behind(other, space, max(erasures, default=cursor.position))
        await self._scrub(spaces)
        forget_spaces(spaces)
        while True:
            try:
                now = await self._ledger.cursor(cursor.partition, cursor.generation)
            except NotFound:
                return
            done = set(spaces & now.checkpoint.unscrubbed - now.checkpoint.dirty)
            for space in sorted(done) if now.position > cursor.position else ():
                if any(cursor.position < at <= now.position for at in await self._erasures(space)):
                    done.remove(space)
            left = now.checkpoint.model_copy(
                update={"unscrubbed": now.checkpoint.unscrubbed - done}
            )
            if not done or await self._store.swap(now.move(left)):
                return

    async def _scrub(self, spaces: Collection[str]) -> None:
        for space in sorted(spaces):
            await forget_notes(self._store, space)
        await self._store.scrub(spaces)

    async def _remove_if_behind(self, generation: Generation, space: str, position: int) -> bool:
        """Return True if the generation has applied the erasure, and scrubbed after it."""
        # Writing states could need a model that is gone. Its own projector does that, if ever.
        refolds = self._folder.refolds(Scope(generation.number, space))
        is_ours, partition = generation.log == self._log.identity, self._log.partition_of(space)
        changes, epoch = None, None
        while True:
            try:
                cursor = await self._ledger.cursor(partition, generation.number)
            except NotFound:  # It has been dropped meanwhile.
                return False
            checkpoint = cursor.checkpoint
            if is_ours and checkpoint.position >= position and space not in checkpoint.dirty:
                return space not in checkpoint.unscrubbed
            # Within an epoch a dirty space's states stay as they are, though the checkpoint moves.
            if changes is None or epoch != checkpoint.epoch:
                changes = await refolds.tainted(checkpoint.position) if is_ours else None
                changes = await refolds.emptied() if changes is None else changes
                epoch = checkpoint.epoch if space in checkpoint.dirty else None
            if await self.mark(cursor, space, changes, position):
                return False

    async def _erasures(self, space: str) -> list[int]:
        return [position for position, _ in await all_erasures(self._history, space)]
