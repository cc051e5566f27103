"""The spaces that an enricher works on beside its batches, because an undo gave it much to do."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, NamedTuple

from mnemolog.errors import ProjectionBehind
from mnemolog.workers.aside import Aside

# How long the other spaces wait for one, before the enricher goes on without it.
_PATIENCE = 0.03

# Enriches a space's events after a position, or all of them, up to another.
Work = Callable[[str, int | None, int], Coroutine[Any, Any, None]]


class _Job(NamedTuple):
    task: asyncio.Task[None]
    start: int | None
    end: int


class Stragglers:
    def __init__(self, aside: Aside, work: Work) -> None:
        self._aside, self._work = aside, work
        self._jobs: dict[str, _Job] = {}

    async def bring(self, space: str, start: int | None, end: int, *, resume: bool) -> bool:
        """Return whether a space has got to `end`. With `resume`, go on from any earlier work."""
        job = self._jobs.get(space)
        if job and not resume:
            job.task.cancel()
        elif job:
            if not job.task.done():
                return False
            if (start := self._outcome(space, job)) is not None and start >= end:
                return True
        job = self._jobs[space] = _Job(self._aside.start(self._work(space, start, end)), start, end)
        await asyncio.wait([job.task], timeout=_PATIENCE)
        return job.task.done() and self._outcome(space, job) == end

    def _outcome(self, space: str, job: _Job) -> int | None:
        """The position that it got to. A tier that is still at the space is waited for again."""
        if job.task.cancelled() or isinstance(job.task.exception(), ProjectionBehind):
            return job.start
        self._jobs.pop(space, None)
        job.task.result()
        return job.end
