"""An event loop whose time is made up, and the product's other sources of chance tied to a seed."""

import asyncio
import contextlib
import functools
import os
import random
import sys
import time
from types import SimpleNamespace

from mnemolog.events import codec

# Decoding is pure, and would be a third of a run.
_decode = functools.lru_cache(maxsize=512)(codec.decode)


class Stuck(Exception):
    """Every task waits for another."""


class Loop(asyncio.BaseEventLoop):
    """It has no thread and no socket. When nothing is ready, it jumps to the next timer."""

    def __init__(self, rng):
        super().__init__()
        self.now = 0.0
        self._rng = rng
        self._selector = self

    def time(self):
        return self.now

    def select(self, timeout):
        if timeout is None:
            raise Stuck
        self.now += timeout

    def run_in_executor(self, executor, call, *arguments):
        def run():
            if not result.cancelled():
                try:
                    result.set_result(call(*arguments))
                except Exception as error:
                    result.set_exception(error)

        result = self.create_future()
        self.call_later(self._rng.choice([0, 0.001, 0.05]), run)
        return result

    def _process_events(self, events):
        pass

    def _write_to_self(self):
        pass


@contextlib.contextmanager
def replaced(*changes):
    """Set each (owner, name, value), and put the old values back."""
    before = [(owner, name, getattr(owner, name)) for owner, name, _ in changes]
    try:
        for change in changes:
            setattr(*change)
        yield
    finally:
        for change in reversed(before):
            setattr(*change)


def seeded(loop, rng):
    """Have the product take its time, its ids and its threads from the loop and the seed."""
    stand_ins = {
        "time": SimpleNamespace(**vars(time) | {"monotonic": loop.time, "perf_counter": loop.time}),
        "os": SimpleNamespace(**vars(os) | {"urandom": random.Random(rng.random()).randbytes}),
        "random": random.Random(rng.random()),
        "decode": _decode,
    }
    return replaced(*((module, name, stand_ins[name]) for module, name in _uses()))


@functools.cache
def _uses():
    real = {"time": time, "os": os, "random": random, "decode": codec.decode}
    return [
        (module, name)
        for path, module in sys.modules.items()
        if path.startswith("mnemolog.")
        for name, value in real.items()
        if vars(module).get(name) is value
    ]
