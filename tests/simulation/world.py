"""Processes, their clocks, and the faults that strike them at each call of a port."""

import asyncio
import contextlib
import contextvars
import inspect
import sys
from collections import Counter
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from mnemolog.errors import StoreUnavailable

_START = datetime(2030, 1, 1, tzinfo=UTC)
_WRITES = {"append", "tombstone", "commit", "swap", "scrub", "drop", "put", "remove", "begin"}
_WRITES |= {"move_fence"}
# In seconds. The last outlasts a lease.
_STALLS = (*(0.1, 0.2, 0.3, 0.5, 1) * 4, 2, 9)
_SKEWS = (-400, -30, -0.5, 0.5, 30, 400)
_FREE = {"open", "close"}

_process = contextvars.ContextVar("process", default=None)


class Odds(NamedTuple):
    """The chances at one call. A crash strikes only at a write."""

    delay: float = 0
    stall: float = 0
    outage: float = 0
    crash: float = 0
    # That a process starts with a wrong clock.
    skew: float = 0


class World:
    def __init__(self, loop, rng, *, trace, crash_at):
        """`crash_at` names one moment to crash at: write n has 2n before it and 2n + 1 after."""
        self.loop, self.rng = loop, rng
        self.odds = Odds()
        self.counts = Counter()
        self.violation = None
        self.processes = []
        self.on_crash = None
        self.shift = timedelta()
        # Every time that any clock has shown.
        self.shown = []
        self.moments = 0
        self.stalled_until = 0
        self._crash_at = crash_at
        self._trace = trace
        loop.set_task_factory(_task)
        loop.set_exception_handler(lambda loop, context: None)

    def note(self, *words):
        if self._trace:
            who = _process.get()
            self._trace(f"{self.loop.now:8.3f} {who.name if who else '':10}", *words)

    def check(self, holds, invariant, *details):
        """The product would catch an exception, so this stops the loop instead."""
        if not holds and self.violation is None:
            self.violation = ": ".join(map(str, [invariant, *details]))
            self.note("VIOLATED", self.violation)
            self.loop.stop()

    def current(self):
        return _process.get()

    def calm(self):
        self.odds, self._crash_at = Odds(), None

    def crashes_now(self):
        self.moments += 1
        return self.moments - 1 == self._crash_at or self.rng.random() < self.odds.crash


class Process:
    """Once it is killed nothing of it has any effect, not even a `finally` block."""

    def __init__(self, world, role):
        self.world, self.role = world, role
        self.name = f"{role}-{len(world.processes)}"
        self.alive = True
        self.skew = timedelta()
        if world.rng.random() < world.odds.skew:
            world.counts["clocks skewed"] += 1
            self.skew = timedelta(seconds=world.rng.choice(_SKEWS))
        self._floors = []
        self.faults = 0
        self.tasks = {}
        self._context = contextvars.Context()
        self._context.run(_process.set, self)
        world.processes.append(self)

    def clock(self):
        now = _START + timedelta(seconds=self.world.loop.now) + self.world.shift + self.skew
        now = max([now, *self._floors])
        self.world.shown.append(now)
        return now

    @contextlib.contextmanager
    def clock_at_least(self, moment):
        self._floors.append(moment)
        try:
            yield
        finally:
            self._floors.remove(moment)

    def start(self, work):
        return self._context.run(self.world.loop.create_task, work)

    def kill(self):
        self.alive = False
        self.faults += 1
        for task in list(self.tasks):
            task.cancel()

    async def call(self, step, writes, method, arguments, options):
        """One call of a port: it may be late, fail or be the last, before or after its effect."""
        if pause := self._pause(writes):
            await asyncio.sleep(pause)
        self._strike(step, writes, "before")
        result = await method(*arguments, **options)
        if writes:
            self.world.note(step, "refused" if result is False else "")
            self._strike(step, writes, "after")
        if pause := self._pause(False):
            await asyncio.sleep(pause)
        return result

    def _pause(self, writes):
        world = self.world
        draw = world.rng.random()
        # A stall just before a write is what makes a worker stale.
        if draw < world.odds.stall * (10 if writes else 1):
            world.counts["stalls"] += 1
            stall = world.rng.choice(_STALLS)
            world.stalled_until = max(world.stalled_until, world.loop.now + stall)
            return stall
        return draw / 100 if draw < world.odds.delay else 0

    def _strike(self, step, writes, when):
        world = self.world
        if self.alive and writes:
            world.counts[f"write {step}"] += when == "before"
            if world.crashes_now():
                world.counts.update([f"crashes {when} a write", f"crash {when} {step}"])
                world.note("CRASH", when, step)
                self.kill()
                world.on_crash(self)
        if not self.alive:
            raise asyncio.CancelledError
        if world.rng.random() < world.odds.outage * (4 if writes else 1):
            world.counts["outages"] += 1
            world.note("OUTAGE", when, step)
            self.faults += 1
            raise StoreUnavailable("A simulated outage.")


class Port:
    """A store, log or cache as one process reaches it. A write is named after its caller."""

    def __init__(self, process, target):
        self._process, self._target = process, target

    def __getattr__(self, name):
        found = getattr(self._target, name)
        if name in _FREE or not inspect.iscoroutinefunction(found):
            if found:  # A log learns its identity when it is opened.
                setattr(self, name, found)
            return found
        process, writes = self._process, name in _WRITES

        def call(*arguments, **options):
            step = f"{name} in {sys._getframe(1).f_code.co_qualname}" if writes else name
            return process.call(step, writes, found, arguments, options)

        setattr(self, name, call)
        return call


def _task(loop, work, **options):
    task = asyncio.Task(work, loop=loop, **options)
    if process := _process.get():
        process.tasks[task] = None
        task.add_done_callback(process.tasks.pop)
    return task
