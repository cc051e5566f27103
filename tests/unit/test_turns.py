"""Long work lets short calls through, and still gets done."""

import asyncio
from types import SimpleNamespace

import pytest

from mnemolog.process import turns


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(turns, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


def turns_taken_in_one_pause(clock, wanted):
    taken = 0

    async def short_call():
        nonlocal taken
        for _ in range(wanted):
            taken += 1
            clock.now += 0.0011
            await asyncio.sleep(0)

    async def long_work():
        task = asyncio.create_task(short_call())
        await turns.give_way()
        task.cancel()
        return taken

    return asyncio.run(long_work())


def test_a_short_call_gets_all_its_turns_between_two_pages(clock):
    assert turns_taken_in_one_pause(clock, 6) == 6


def test_a_busy_loop_does_not_starve_long_work(clock):
    assert turns_taken_in_one_pause(clock, 1000) == 10
