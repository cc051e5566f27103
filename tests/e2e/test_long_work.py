"""No space waits for the refold or the scrub of another, and `status` need not count everything."""

import asyncio
import threading

import pytest

from mnemolog.history import excerpt
from mnemolog.history.undoing import Refolds
from mnemolog.projections import base, redis
from mnemolog.projections.semantic import neo4j
from mnemolog.workers.cleaning import Cleaner


@pytest.mark.parametrize(("owner", "step"), [(Refolds, "whole"), (Cleaner, "_scrub")])
async def test_other_spaces_are_served_while_one_is_refolded_or_scrubbed(
    new_backend, monkeypatch, owner, step
):
    monkeypatch.setattr(excerpt, "AT_ONCE", 0)
    memory = new_backend().open().aio
    log = memory._engine.parts.log
    await memory.heads()
    name = next(n for n in map(str, range(99)) if log.partition_of(n) == log.partition_of("big"))
    big, other = memory.space("big"), memory.space(name)
    await big.short_term.add_messages("chat", [{"role": "user", "content": "I live in Oslo"}])
    await big.save("kept")
    await memory.flush()
    real, begun, go_on = getattr(owner, step), threading.Event(), threading.Event()

    async def held(*arguments):
        begun.set()
        while not go_on.is_set():
            await asyncio.sleep(0.01)
        return await real(*arguments)

    monkeypatch.setattr(owner, step, held)
    erasing = asyncio.create_task(big.erase(conversation="chat"))
    try:
        assert await asyncio.to_thread(begun.wait, 20)
        await big.save("I live in Faro")
        await other.save("I live in Porto")
        assert [fact.object for fact in await other.semantic.facts()] == ["Porto"]
        assert not (await other.build_context("chat", message="Where do I live?")).degraded
    finally:
        go_on.set()
    await erasing
    assert [fact.object for fact in await big.semantic.facts()] == ["Faro"]
    assert (await memory.verify()).ok


def test_a_large_stores_counts_are_estimated_unless_they_are_asked_for_exactly(memory, monkeypatch):
    for number in range(60):
        turns = [{"role": "user", "content": f"Parcel {n}"} for n in range(10)]
        memory.space(f"user-{number}").short_term.add_messages("chat", turns)
    memory.flush()
    small = memory.status().projections
    assert not any(tier.estimated for tier in small.values())

    monkeypatch.setattr(base, "COUNTED", 400)
    monkeypatch.setattr(redis, "_SAMPLED", 100)
    monkeypatch.setattr(neo4j, "_FAIR_SAMPLE", 10)
    rough, exact = memory.status(), memory.status(exact=True).projections
    assert rough.projections["short_term"].estimated
    assert rough.projections["semantic"].estimated
    assert rough.short_term.conversations == pytest.approx(60, rel=0.5)
    for name, tier in small.items():
        assert (exact[name].counts, exact[name].estimated) == (tier.counts, False)
        assert rough.projections[name].counts == pytest.approx(tier.counts, rel=0.5)
