"""Cleaning every place after an erasure is logged, whatever has become of whoever asked for it."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING

from mnemolog.client.wiring import wire
from mnemolog.client.wiring.parts import TIERS
from mnemolog.context.fitting import forget_texts
from mnemolog.errors import MnemologError, ModelUnavailable, ProjectionBehind
from mnemolog.events.base import Entry
from mnemolog.events.queries import MemoryQuery, missed
from mnemolog.workers.projector import Projector

if TYPE_CHECKING:  # The engine calls `resume` as it opens a folder.
    from mnemolog.client.engine import Engine

logger = logging.getLogger("mnemolog")

# How long a worker is given to apply the erasure itself, which spares a second refold.
_PATIENCE = 2.0
# How long another process is given to finish its own erasure.
_ABANDONED = 15.0
_INDEX_EVERY = 0.2
# After a crash, the records of reads made this long before an erasure are taken to hold its text.
_UNCHECKED = timedelta(minutes=5)

# True within an erase, and so in the subscribers that it waits for.
_within = ContextVar("within", default=False)


@dataclass
class Unfinished:
    """What one process knows of a folder's erasures that are logged and not yet finished."""

    running: set[asyncio.Future[None]] = field(default_factory=set)
    # By position: when this process first saw each, and how often it has tried to finish it.
    seen: dict[int, float] = field(default_factory=dict)
    tries: dict[int, int] = field(default_factory=dict)
    timer: asyncio.TimerHandle | None = None


@contextlib.contextmanager
def under_way(engine: Engine) -> Iterator[None]:
    running, locks = engine.unfinished.running, engine.parts.erase_locks
    running.add(done := asyncio.get_running_loop().create_future())
    token = _within.set(True)
    try:
        with locks.holding() if locks else contextlib.nullcontext():
            yield
    finally:
        _within.reset(token)
        running.remove(done)
        done.set_result(None)


def _is_under_way(engine: Engine) -> bool:
    locks = engine.parts.erase_locks
    return bool(engine.unfinished.running or (locks and locks.is_any_held()))


async def resume(engine: Engine) -> None:
    """Wait for this process's erasures, and finish those of a folder that a crash cut short."""
    known = engine.unfinished
    if known.running and not _within.get():
        await asyncio.wait(known.running, timeout=engine.config.timeout)
    unfinished = await engine.history.unscrubbed()
    if any(position not in known.tries for position, _ in unfinished):
        await _take_over(engine)


async def finish_abandoned(engine: Engine) -> None:
    """A folder's chore. It waits twice as long after each failure, as an attempt holds up saves."""
    known, unfinished, now = engine.unfinished, await engine.history.unscrubbed(), time.monotonic()
    known.seen = {position: known.seen.get(position, now) for position, _ in unfinished}
    if known.timer:
        known.timer.cancel()
    if not unfinished:
        return
    known.timer = asyncio.get_running_loop().call_later(_ABANDONED, engine.runtime.notify)
    due = min(since + _ABANDONED * 2 ** known.tries.get(at, 0) for at, since in known.seen.items())
    if due <= now:
        await _take_over(engine)


async def redact_for_abandoned(engine: Engine) -> None:
    """On a cluster the workers clean the tiers and the log. This is the query records' part."""
    intents = engine.parts.intents
    assert intents is not None
    for intent in await intents.abandoned():
        await index(engine)
        erasures = await engine.history.erasures(intent.space)
        await _redact_unchecked(engine, [e for e in erasures if e.position > intent.position])
        await intents.settle(intent)


async def finish(
    engine: Engine, erasures: Sequence[Entry], redaction: Callable[[], Awaitable[None]]
) -> dict[str, str | None]:
    """Clean every place, whatever happens in the others. Return each one's fault, if any."""
    spaces = {erasure.space: position for position, erasure in erasures}
    positions = [position for position, _ in erasures]

    async def log() -> None:
        await index(engine)
        await engine.history.scrub(positions)

    async def queries() -> None:
        await redaction()
        await engine.parts.queries.scrub()

    outcomes = {"history": await _fault(index(engine)), "queries": await _fault(queries())}
    async with _every_projector(engine) as projectors:
        faults = await asyncio.gather(*(_fault(_purge(engine, p, spaces)) for p in projectors))
    outcomes |= {projector.name: fault for projector, fault in zip(projectors, faults, strict=True)}
    if "vectors" in outcomes:
        outcomes["embeddings"] = outcomes["vectors"]
    engine.clear_cache()
    forget_texts()
    outcomes["caches"] = None
    # Last, because a folder's scrubbed log is the sign that there is nothing to resume.
    if any(outcomes.values()) and not engine.config.cluster:
        later = "It is scrubbed with the rest, by this process or the next to open the folder."
        outcomes = {"log": later, **outcomes}
    else:
        outcomes = {"log": await _fault(log()), **outcomes}
    if outcomes["log"]:
        tries = engine.unfinished.tries
        tries |= {position: tries.get(position, 0) + 1 for position in positions}
    return outcomes


async def index(engine: Engine) -> None:
    """Bring a cluster's history index to the log's head from here, as its worker may be down."""
    heads = await engine.heads()
    if worker := engine.parts.indexer:
        for partition, head in enumerate(heads):
            while await worker.position(partition) < head and await worker.step(partition):
                pass


@contextlib.asynccontextmanager
async def indexing(engine: Engine) -> AsyncIterator[None]:
    """Keep it there for a while. Reading the history waits for it, and the log goes on growing."""

    async def follow() -> None:
        while True:
            await asyncio.sleep(_INDEX_EVERY)
            await _fault(index(engine))

    task = asyncio.create_task(follow()) if engine.parts.indexer else None
    try:
        yield
    finally:
        if task:
            task.cancel()


async def redact(engine: Engine, queries: Sequence[MemoryQuery]) -> None:
    if queries:
        await engine.parts.queries.append([query.redacted() for query in queries])


async def _take_over(engine: Engine) -> None:
    if _is_under_way(engine):
        return
    with under_way(engine):
        if not (erasures := await engine.history.unscrubbed()):  # Its owner has just ended.
            return
        outcomes = await finish(engine, erasures, partial(_redact_unchecked, engine, erasures))
    for place, reason in outcomes.items():
        if reason:
            logger.warning("An erasure is not finished in %s: %s", place, reason)


async def _redact_unchecked(engine: Engine, erasures: Sequence[Entry]) -> None:
    """No one knows the erased text any more, so this goes by time."""
    for position, erasure in erasures:
        since = min(erasure.recorded_at, engine.clock()) - _UNCHECKED
        late = [
            query
            async for _, query in engine.parts.queries.scan([erasure.space])
            if query.recorded_at >= since
            and not query.erased
            and missed(query, erasure.space, position)
        ]
        await redact(engine, late)


async def _purge(engine: Engine, projector: Projector, spaces: dict[str, int]) -> None:
    for space, position in spaces.items():
        if engine.parts.projectors.get(projector.name) is projector:
            with contextlib.suppress(MnemologError):
                await _leave_to_its_worker(engine, projector, space, position)
        await projector.purge(space, position)


async def _leave_to_its_worker(
    engine: Engine, projector: Projector, space: str, position: int
) -> None:
    """A large space takes a while. A worker that is seen to be at it, with no model, will end."""
    deadline = time.monotonic() + engine.config.timeout
    while True:
        try:
            await engine.waiter.reach(projector, space, position, _PATIENCE)
            return
        except ProjectionBehind:
            is_at_it = projector.model is None and engine.runtime.is_working(projector.name)
            if not is_at_it or time.monotonic() > deadline:
                raise


async def _fault(work: Awaitable[None]) -> str | None:
    try:
        await work
    except MnemologError as error:
        return str(error)
    return None


class _NoModel:
    """Stands where the embedder would, so that stored vectors can be reached without one."""

    name = "none"

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        raise ModelUnavailable("The embedder is set to none.")


@contextlib.asynccontextmanager
async def _every_projector(engine: Engine) -> AsyncIterator[list[Projector]]:
    """Those that are turned on, and those that are off now but may have been on before."""
    config, running = engine.config, engine.parts.projectors
    folder = engine.folder
    off = [
        name
        for name in TIERS
        if name not in running and (config.cluster or (folder / f"{name}.db").exists())
    ]
    if not off:
        yield list(running.values())
        return
    on = {
        tier: getattr(config, tier).model_copy(update={"enabled": True}) for tier in TIERS.values()
    }
    parts = wire(config.model_copy(update={**on, "data": folder}), _NoModel(), engine.clock)
    try:
        yield [
            *running.values(),
            *(
                Projector(p.projection, p.store, engine.log, engine.history, clock=engine.clock)
                for p in map(parts.projectors.__getitem__, off)
            ),
        ]
    finally:
        for projector in parts.projectors.values():
            await projector.store.close()
        for close in (parts.queries.close, parts.log.close, *parts.closers):
            await close()
