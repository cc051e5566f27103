"""Refolding a dirty space while the projector goes on with the others.

The changes are worked out in a task, and committed a batch at a time between the projector's own.
Each of those commits starts a new epoch, so any other process's work on the space is then void.
"""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from mnemolog.events.base import Control
from mnemolog.events.log import TooMany, all_erasures
from mnemolog.events.values import new_id
from mnemolog.history.folding import Changes, Poisoned
from mnemolog.projections.base import Address, Commit, Scope
from mnemolog.workers.aside import Aside
from mnemolog.workers.folding import NOT_THE_EVENT, Folder, Run, has_effect
from mnemolog.workers.ledger import Checkpoint, Cursor, Parked

_SPACES_AT_ONCE = 4
# Changes that no one has come for are dropped: the partition has gone to another worker.
_KEPT_SECONDS = 60


@dataclass
class _Plan:
    """What is left to commit for a space to be as it was at a position, or to be parked."""

    position: int
    changes: Changes
    # How many erasures the space had when its history was read.
    erasures: int
    parked: Parked | None = None


@dataclass
class _Lane:
    """The work in one partition of one generation. It holds while the epoch is this one."""

    epoch: str
    plans: dict[str, asyncio.Task[_Plan]] = field(default_factory=dict)
    # For a space that this process made dirty, the position as of which its states are sound.
    sound: dict[str, int] = field(default_factory=dict)
    has_had_a_turn: bool = False

    def drop(self, space: str) -> None:
        self.sound.pop(space, None)
        plan = self.plans.pop(space, None)
        if plan and not plan.cancel() and not plan.cancelled() and not plan.exception():
            plan.result().changes.clear()  # They may hold what has been erased.


class Mender:
    def __init__(self, folder: Folder, aside: Aside) -> None:
        self._folder, self._aside, self._history = folder, aside, folder.history
        self._lanes: dict[tuple[int, int], _Lane] = {}

    def is_at(self, space: str) -> bool:
        return any(space in lane.plans for lane in self._lanes.values())

    def moved(self, cursor: Cursor, to: Checkpoint, sound: dict[str, int], void: set[str]) -> None:
        """The projector has committed a batch. The `void` spaces had an erasure in it."""
        lane = self._lane(cursor)
        for space in void:
            lane.drop(space)
        lane.epoch = to.epoch
        lane.sound |= sound

    async def step(self, cursor: Cursor, *, is_idle: bool) -> bool:
        """Return True if it has used the cursor. Unless the projector is idle, they take turns."""
        lane, checkpoint = self._lane(cursor), cursor.checkpoint
        for space in sorted(checkpoint.dirty - lane.plans.keys()):
            if len(lane.plans) < _SPACES_AT_ONCE:
                self._start(lane, space, self._plan(cursor, space, lane.sound.pop(space, None)))
        had_a_turn, lane.has_had_a_turn = lane.has_had_a_turn, False
        for space, task in lane.plans.items() if is_idle or not had_a_turn else ():
            if not task.done():
                continue
            if task.cancelled() or task.exception():
                if not is_idle:  # Its failure must not hold up the others.
                    continue
                lane.drop(space)
            lane.has_had_a_turn = True
            await self._carry_on(cursor, lane, space, task.result())
            return True
        return False

    def _lane(self, cursor: Cursor) -> _Lane:
        key, checkpoint = (cursor.generation, cursor.partition), cursor.checkpoint
        lane = self._lanes.setdefault(key, _Lane(checkpoint.epoch))
        for space in [*lane.plans, *lane.sound]:
            if lane.epoch != checkpoint.epoch or space not in checkpoint.dirty:
                lane.drop(space)
        lane.epoch = checkpoint.epoch
        return lane

    def _start(self, lane: _Lane, space: str, planning: Coroutine[Any, Any, _Plan]) -> None:
        def drop_if_left(epoch: str | None) -> None:
            if lane.plans.get(space) is not task:
                return
            if lane.epoch == epoch:
                lane.drop(space)
            else:
                asyncio.get_running_loop().call_later(_KEPT_SECONDS, drop_if_left, lane.epoch)

        task = lane.plans[space] = self._aside.start(planning)
        task.add_done_callback(lambda _: drop_if_left(None))

    async def _plan(self, cursor: Cursor, space: str, sound: int | None) -> _Plan:
        refolds, position = self._folder.refolds(Scope(cursor.generation, space)), cursor.position
        erasures = len(await all_erasures(self._history, space))
        try:
            if sound is not None:
                with suppress(TooMany):
                    return _Plan(position, await refolds.in_part(sound, position), erasures)
            return _Plan(position, await refolds.whole(position), erasures)
        except NOT_THE_EVENT:
            raise
        except Exception as error:
            return await self._parking(cursor, space, _Plan(position, {}, erasures), error)

    async def _parking(self, cursor: Cursor, space: str, plan: _Plan, error: Exception) -> _Plan:
        refolds = self._folder.refolds(Scope(cursor.generation, space))
        changes = await refolds.emptied() if space in cursor.checkpoint.unscrubbed else {}
        position = error.position if isinstance(error, Poisoned) else plan.position
        return replace(plan, changes=changes, parked=self._folder.parked(position, error))

    async def _carry_on(self, cursor: Cursor, lane: _Lane, space: str, plan: _Plan) -> None:
        if len(await all_erasures(self._history, space)) != plan.erasures:
            lane.drop(space)  # Its changes may hold what is erased.
            return
        try:
            changes, is_last = await self._next(cursor, space, plan)
            if await self._commit(cursor, lane, space, changes, is_last, plan.parked):
                for key in changes:
                    plan.changes.pop(key, None)
        except TooMany:
            self._start(
                lane, space, self._plan(cursor, space, None if plan.parked else plan.position)
            )
        except NOT_THE_EVENT:
            raise
        except Exception as error:
            if plan.parked:
                raise
            tried = plan if plan.changes else replace(plan, position=cursor.position)
            self._start(lane, space, self._parking(cursor, space, tried, error))

    async def _next(self, cursor: Cursor, space: str, plan: _Plan) -> tuple[Changes, bool]:
        """The next changes, and whether they are the last. TooMany calls for another plan."""
        size, start = self._folder.projection.batch_size, plan.position
        changes = dict(islice(plan.changes.items(), size))
        if len(plan.changes) > size or start == cursor.position:
            return changes, len(plan.changes) <= size
        since = await self._history.events(space, after=start, upto=cursor.position, limit=size + 1)
        if changes and since:
            return changes, False
        # The event that a parked space could not apply may have been undone.
        if len(since) > size or (plan.parked and any(isinstance(e, Control) for _, e in since)):
            raise TooMany
        if plan.parked or not since:
            return changes, True
        entries = list(filter(has_effect, since))
        run = Run(Scope(cursor.generation, space), start, cursor.position, entries)
        return await self._folder.changes(run, cursor.checkpoint, {}), True

    async def _commit(
        self,
        cursor: Cursor,
        lane: _Lane,
        space: str,
        changes: Changes,
        is_last: bool,
        parked: Parked | None,
    ) -> bool:
        old = cursor.checkpoint
        new = old.model_copy(update={"epoch": new_id()})
        if is_last:
            others = {each: why for each, why in old.parked.items() if each != space}
            ended = {
                "dirty": old.dirty - {space},
                "parked": others | ({space: parked} if parked else {}),
            }
            new = new.model_copy(update=ended)
        addressed = {Address(space, key): state for key, state in changes.items()}
        commit = Commit(cursor.generation, cursor.partition, cursor.move(new), addressed)
        if not await self._folder.store.commit(commit):
            return False
        if lane.epoch == old.epoch:
            lane.epoch = new.epoch
        if is_last:
            lane.drop(space)
        return True
