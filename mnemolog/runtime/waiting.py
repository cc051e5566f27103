"""Waiting for a worker to reach a position."""

import time
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from mnemolog.drivers.replaced import Replaced
from mnemolog.enrichers.base import EnricherWorker, Stored
from mnemolog.errors import (
    EmbedderChanged,
    MnemologError,
    MnemologWarning,
    ModelUnavailable,
    ProjectionBehind,
    SpaceParked,
    Unavailable,
)
from mnemolog.workers.follower import C, Checkpointed, Follower, Worker
from mnemolog.workers.ledger import Cursor
from mnemolog.workers.projector import Projector, is_settled
from mnemolog.workers.rebuild import Progress
from mnemolog.workers.runners import Runner

# What makes a search go on without its vectors.
NO_VECTORS = (ProjectionBehind, Unavailable, EmbedderChanged, SpaceParked)

# A projection that depends on a model counts as stalled after this many seconds without progress.
_PATIENCE = 10.0
# How long an enricher elsewhere has to retry, before its last error is taken to stand.
_RETRY_SECONDS = 10.0
# How long reads do without a worker, once one has waited for it in vain.
_RESPITE = 10.0


class _Wait(NamedTuple):
    """The times at which a wait began, the worker was last seen to move, and it was looked at."""

    began: float
    moved: float
    now: float


class Waiter:
    """Every wait is one loop. They differ in what they wait for, and in when they give up."""

    def __init__(self, runner: Runner, timeout: float) -> None:
        self._runner = runner
        self._timeout = timeout
        self._stalled: dict[str, Cursor] = {}
        self._not_before: dict[str, float] = {}
        self._warned: set[str] = set()

    async def reach(
        self, projector: Projector, space: str, position: int, timeout: float | None = None
    ) -> Cursor:
        """Return a checkpoint at or past `position`, from which the space can be read.

        In this process a tier is waited for as long as it keeps moving, since nothing else would
        finish its work. A projection that needs a model is not waited for twice at one place.
        """
        name, limit = projector.name, self._timeout if timeout is None else timeout

        def deadline(cursor: Cursor, wait: _Wait) -> float:
            if projector.model is None:
                moved = wait.now if projector.is_mending(space) else wait.moved
                return (moved if self._runner.is_local else wait.began) + limit
            patience = min(_PATIENCE, 0.05 if self._stalled.get(name) == cursor else limit)
            if wait.now >= wait.moved + _PATIENCE:
                self._stalled[name] = cursor
            return min(wait.began + limit, wait.moved + patience)

        cursor = await self._until(
            projector,
            projector.log.partition_of(space),
            position,
            lambda cursor: is_settled(cursor, position, [space]),
            deadline,
        )
        if parked := cursor.checkpoint.parked.get(space):
            raise SpaceParked(
                f"{name} stopped this space at position {parked.position} ({parked.reason}). "
                "Its writes are safe in the log. Run `mnemolog parked --retry`, or revert or "
                "erase that event."
            )
        return cursor

    async def drain(
        self, projector: Projector, heads: Sequence[int], progress: Progress | None = None
    ) -> MnemologError | None:
        """Wait for as long as a projection is getting on. If it lacks its model, return why."""
        try:
            report = await _reporter(projector, heads, progress)
            for partition, head in enumerate(heads):
                is_there = partial(is_settled, position=head)
                deadline = self._while_moving(projector.name, report)
                await self._until(projector, partition, head, is_there, deadline)
            report(None)
        except NO_VECTORS as error:
            if projector.model is None:
                raise
            return error
        return None

    async def follow(
        self,
        enricher: EnricherWorker,
        partition: int,
        position: int,
        report: Callable[[Checkpointed | None], None] = lambda _: None,
        *,
        space: str | None = None,
    ) -> None:
        """Wait for as long as an enricher is getting on, in one space or all. Raises its error."""
        failures: list[int] = []
        while_moving = self._while_moving(enricher.name, report)

        def deadline(seen: Stored, wait: _Wait) -> float:
            failures.append(seen.checkpoint.failures)
            has_retried = failures[-1] != failures[0] or wait.now - wait.moved > _RETRY_SECONDS
            if seen.checkpoint.error and has_retried:
                raise ModelUnavailable(seen.checkpoint.error)
            return while_moving(seen, wait)

        is_there = partial(Stored.has_reached, position=position, space=space)
        await self._until(enricher, partition, position, is_there, deadline)

    async def drain_enricher(
        self, enricher: EnricherWorker, heads: Sequence[int], progress: Progress | None = None
    ) -> bool:
        """`follow` in every partition. If it lacks its model, warn and return False."""
        try:
            report = await _reporter(enricher, heads, progress)
            for partition, head in enumerate(heads):
                await self.follow(enricher, partition, head, report)
            report(None)
        except (ModelUnavailable, ProjectionBehind) as reason:
            if not enricher.is_slow:
                raise
            name = enricher.name
            self._warn(name, f"The {name} worker will go on later; nothing is lost. {reason}")
            return False
        return True

    def give_up_on(self, name: str) -> None:
        """For a while, reads that can do without this worker should not wait for it."""
        self._not_before[name] = time.monotonic() + _RESPITE

    def is_waited_for(self, name: str) -> bool:
        return time.monotonic() >= self._not_before.get(name, 0)

    def warn_degraded(self, reason: Exception) -> None:
        cause = reason.__cause__ if isinstance(reason.__cause__, ModelUnavailable) else reason
        self._warn("", f"Search is by keyword alone for now, and nothing is lost. {cause}")

    async def _until(
        self,
        worker: Follower[C, Any],
        partition: int,
        position: int,
        is_there: Callable[[C], bool],
        deadline: Callable[[C, _Wait], float],
    ) -> C:
        began = moved = time.monotonic()
        last = None
        while not is_there(seen := await worker.checkpoint(partition)):
            signs, now = (seen, await worker.pulse(partition)), time.monotonic()
            if signs != last:
                last, moved = signs, now
            if (left := deadline(seen, _Wait(began, moved, now)) - now) <= 0:
                raise _behind(worker.name, position, seen, self._runner.failure(worker.name))
            try:
                await self._runner.nudge(worker.name, now - began, left)
            except Replaced:  # The worker starts again from nothing, and is waited for as before.
                pass
            except MnemologError as error:
                if not worker.is_delayed_by(error):
                    raise
                raise _behind(worker.name, position, seen, error) from error
        return seen

    def _while_moving(
        self, name: str, report: Callable[[Checkpointed], None]
    ) -> Callable[[Checkpointed, _Wait], float]:
        """A deadline that a worker puts off by moving, or by being in the middle of a batch."""
        busy = 0.0

        def deadline(seen: Checkpointed, wait: _Wait) -> float:
            nonlocal busy
            report(seen)
            busy = wait.now if self._runner.is_working(name) else busy
            return max(wait.moved, busy) + self._timeout

        return deadline

    def _warn(self, about: str, message: str) -> None:
        if about not in self._warned:
            self._warned.add(about)
            warnings.warn(message, MnemologWarning, stacklevel=1)


async def _reporter(
    worker: Worker, heads: Sequence[int], progress: Progress | None
) -> Callable[[Checkpointed | None], None]:
    """A function that is told each checkpoint on the way to the heads, and then None."""
    if progress is None:
        return lambda _: None
    start = sum([await worker.position(partition) for partition in range(len(heads))])
    total = sum(heads) - start

    def report(seen: Checkpointed | None) -> None:
        done = total if seen is None else sum(heads[: seen.partition]) + seen.position - start
        if total > 0:
            progress(worker.name, min(max(0, done), total), total)

    return report


def _behind(
    name: str, wanted: int, seen: Checkpointed, cause: Exception | None
) -> ProjectionBehind:
    advice = cause or (
        f"Repeat the call, or see in `mnemolog status` whether `mnemolog worker {name}` runs."
    )
    if seen.position >= wanted:
        return ProjectionBehind(
            f"{name} has yet to refold a space after an undo, an erase, a fork or a repair. "
            f"The writes are safe. {advice}"
        )
    return ProjectionBehind(
        f"The log is at position {wanted}, but {name} has only reached {seen.position}. "
        f"The writes are safe, so do not save again. {advice}"
    )
