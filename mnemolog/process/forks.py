"""Getting through `os.fork`, which copies every lock and open file, and only one thread."""

import contextlib
import functools
import os
import sys
import threading
import time
import traceback
from collections import Counter
from typing import TYPE_CHECKING
from weakref import WeakSet

_IMPORT_SECONDS = 10.0


class Forkable:
    """Something that holds what a child process must not share with its parent."""

    def __init__(self) -> None:
        with undisturbed:
            _forkables.add(self)

    def before_fork(self) -> None:
        """Called in the parent, while no other thread is `undisturbed`."""

    def in_child(self) -> None:
        """Called in the child, before any of its own code runs."""


class _Gate:
    """A block in native code that has locks of its own. A fork waits for its end.

    Any number of threads may be in one at once, and blocks may nest.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._depths = Counter[int]()
        self._holder: int | None = None
        self._barred: set[int | None] = set()

    def __enter__(self) -> None:
        me = threading.get_ident()
        with self._changed:
            while me not in self._depths and (self._holder not in (None, me) or me in self._barred):
                self._changed.wait()
            self._depths[me] += 1

    def __exit__(self, *_: object) -> None:
        me = threading.get_ident()
        with self._changed:
            self._depths[me] -= 1
            if not self._depths[me]:
                del self._depths[me]
                if self._holder is not None:
                    self._changed.notify_all()

    def shut(self) -> None:
        """Keep every other thread out, and wait for those that are in."""
        me = threading.get_ident()
        with self._changed:
            self._changed.wait_for(lambda: self._holder is None)
            self._holder = me
            self._changed.wait_for(lambda: self._depths.keys() <= {me})

    def open(self) -> None:
        with self._changed:
            self._holder = None
            self._changed.notify_all()

    def bar(self, threads: list[threading.Thread]) -> None:
        """Wait for these threads to come out, and never let them in again."""
        with self._changed:
            self._barred.update(thread.ident for thread in threads)
        self.shut()
        self.open()

    def in_child(self) -> None:
        self._changed, self._holder = threading.Condition(), None


undisturbed = _Gate()
_forkables = WeakSet[Forkable]()


class Lock(Forkable):
    """A lock that a child finds free, whichever of its parent's threads held it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        super().__init__()

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def in_child(self) -> None:
        self._lock = threading.Lock()


if TYPE_CHECKING:
    from functools import cached_property as cached_property  # noqa: TID251
else:

    class cached_property(functools.cached_property):  # noqa: TID251
        """Without the lock that Python 3.11 gives it, which a child could inherit held."""

        def __init__(self, function):
            super().__init__(function)
            self.lock = contextlib.nullcontext()


def _before_fork() -> None:
    undisturbed.shut()
    # A module that is half imported stays so in the child, which would wait for it for ever.
    deadline = time.monotonic() + _IMPORT_SECONDS
    while _are_importing() and time.monotonic() < deadline:
        time.sleep(0.01)
    for forkable in list(_forkables):
        forkable.before_fork()


def _in_child() -> None:
    undisturbed.in_child()
    for forkable in list(_forkables):
        forkable.in_child()


def _are_importing() -> bool:
    """Whether another of our threads is in the middle of an import."""
    frames, me = sys._current_frames(), threading.current_thread()
    return any(
        frame.f_code.co_filename == "<frozen importlib._bootstrap>"
        for thread in threading.enumerate()
        if thread.name.startswith("mnemolog") and thread is not me and thread.ident in frames
        for frame, _ in traceback.walk_stack(frames[thread.ident])
    )


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=undisturbed.open, after_in_child=_in_child
    )
