"""One seed: choose a deployment, play it under faults, let it heal, and check what is left."""

import asyncio
import contextlib
import random
import traceback
from collections import Counter
from typing import NamedTuple

from mnemolog.errors import ProjectionBehind
from mnemolog.events.log import heads_of
from tests.simulation.callers import actors
from tests.simulation.deployment import Deployment
from tests.simulation.scheduler import Loop, seeded
from tests.simulation.witness import Witness
from tests.simulation.world import Odds, World

# They fall in different partitions if there are two.
_SPACES = ("a", "ad")
_TIERS = ("long_term", "semantic", "semantic", "short_term", "working", "keywords", "vectors")
_PATIENCE = 600


class Plan(NamedTuple):
    """A seed has few tiers, so that it is cheap. Tiers share nothing but the log."""

    cluster: bool
    partitions: int
    tiers: list[str]
    # The processes that project, beside the first client.
    rivals: int
    chat: bool
    external: bool
    batch_size: int
    history_lag: float
    poison: float
    # The chance that a caller gives up on a call.
    impatience: float
    odds: Odds

    @classmethod
    def of(cls, rng):
        pick = rng.choice
        tiers = list(dict.fromkeys(rng.sample(_TIERS, pick([1, 1, 1, 1, 1, 2]))))
        if "long_term" in tiers and "keywords" not in tiers and pick([True, False]):
            tiers.append("keywords")  # With both, the profile's enricher runs.
        cluster = pick([True, False])
        return cls(
            cluster=cluster,
            # A SQLite store collects what has expired whatever its partition.
            partitions=1 if {"short_term", "working"} & set(tiers) else pick([1, 1, 1, 2]),
            tiers=tiers,
            rivals=pick([0, 1, 1]) + cluster,
            chat=pick([True, False]),
            external="long_term" in tiers and pick([True, False]),
            batch_size=pick([1, 3, 500, 500]),
            history_lag=pick([0, 0.02, 0.3]),
            poison=pick([0, 0, 0, 0.15]),
            impatience=pick([0, 0, 0.3]),
            odds=Odds(
                delay=pick([0.05, 0.15, 0.4]),
                stall=pick([0, 0.002, 0.008]),
                outage=pick([0, 0, 0.005]),
                crash=pick([0, 0.01, 0.04]),
                skew=pick([0, 0.7]),
            ),
        )


class Outcome(NamedTuple):
    violation: str | None
    counts: Counter
    # How many moments there were to crash at.
    moments: int


def simulate(seed, *, trace=None, crash_at=None):
    rng = random.Random(seed)
    plan, loop = Plan.of(rng), Loop(rng)
    world = World(loop, rng, trace=trace, crash_at=crash_at)
    witness = Witness(world, _SPACES)
    deployment = witness.deployment = Deployment(world, plan, witness)
    world.note(plan)
    with seeded(loop, rng), deployment.patches(), contextlib.closing(deployment):
        loop.call_later(_PATIENCE, world.check, False, "progress", "it never came to rest")
        try:
            loop.run_until_complete(_play(deployment))
        except Exception:
            world.violation = world.violation or f"an error: {traceback.format_exc()}"
        _end(world)
    return Outcome(world.violation, world.counts, world.moments)


async def _play(deployment):
    world, plan, pick = deployment.world, deployment.plan, deployment.world.rng.choice
    world.odds = plan.odds
    for role in ("client", *["worker" if plan.cluster else "client"] * plan.rivals):
        deployment.launch(role)
    (first, second), operator, luck = actors(deployment)
    opening = ["task", "step"] if "working" in plan.tiers else ["note", "message"]
    if plan.odds.skew and "working" not in plan.tiers:
        opening += ["note", "message", "rollback_by_time"]
    await asyncio.gather(
        first.play(8, [0, 0, 0.01, 0.12, 0.3], opening),
        second.play(pick([1, 4]), [0, 0.1, 0.5]),
        operator.play(pick([0, 1, 2]), [0.1, 0.4, 0.8]),
        luck.play(pick([0, 3, 6]), [0.02, 0.1, 0.5]),
    )
    await _heal(deployment)
    if plan.chat and "semantic" in plan.tiers and pick([True, False]):
        calls = world.counts["calls of the chat model for facts"]
        await deployment.wipe("semantic")
        await _heal(deployment)
        again = world.counts["calls of the chat model for facts"] - calls
        world.check(not again, "replay", f"it called the chat model {again} times")


async def _heal(deployment):
    world, witness, plan = deployment.world, deployment.witness, deployment.plan
    world.calm()
    witness.poisonous = False
    world.note("HEALING")
    # What is stalled goes on first: it may still do harm.
    while world.loop.now < world.stalled_until:
        await asyncio.sleep(world.stalled_until - world.loop.now + 0.1)
    process = deployment.launch("client")
    await process.opened
    await process.start(_settle(process.memory, deployment))
    await witness.check_nothing_erased_is_left()
    if plan.external:
        witness.check_every_record_is_copied()


async def _settle(memory, deployment):
    engine, witness, world = memory._engine, deployment.witness, deployment.world
    while not await _is_at_rest(engine):
        await asyncio.sleep(0.6)
    for tier, projector in engine.parts.workers.projectors.items():
        for space, story in witness.stories.items():
            generation = (await projector.ledger.cursor(0)).generation
            witness.compare(tier, generation, space, max(story.oracle.states), "at rest")
    drift = (await memory.verify()).drift
    world.check(not drift, "verify", drift)


async def _is_at_rest(engine):
    engine.parts.workers.runner.notify()
    rests, indexer = True, engine.parts.backend.indexer
    for partition, head in enumerate(await heads_of(engine.parts.log)):
        if indexer:
            rests &= await indexer.checkpoint(partition) == (partition, head, False)
        for projector in engine.parts.workers.projectors.values():
            checkpoint = (await projector.ledger.cursor(partition)).checkpoint
            rests &= checkpoint.position == head
            rests &= not (checkpoint.parked or checkpoint.dirty or checkpoint.unscrubbed)
            for space in checkpoint.parked if checkpoint.position == head else ():
                with contextlib.suppress(ProjectionBehind):
                    await projector.repair(space)
        for enricher in engine.parts.workers.enrichers.values():
            seen = await enricher.checkpoint(partition)
            rests &= seen.position == head and not seen.has_work
    return rests


def _end(world):
    world.on_crash = lambda process: None
    loop = world.loop
    for timer in loop._scheduled:
        timer.cancel()
    for process in world.processes:
        process.kill()
        process.memory._engine.core.opening = None  # Or the engine's finalizer keeps it all.
    while tasks := asyncio.all_tasks(loop):
        for task in tasks:
            task.cancel()
        loop.stop()
        loop.run_forever()
    loop.close()
