"""An erasure, from the choice of its events to the last store."""

from __future__ import annotations

import asyncio
import contextlib
import logging
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from mnemolog.client.changes import deltas
from mnemolog.client.traces import Traces
from mnemolog.client.wiring import wire
from mnemolog.client.wiring.parts import TIERS
from mnemolog.context.fitting import forget_texts
from mnemolog.errors import MnemologError, ModelUnavailable, NotFound, ProjectionBehind, Unavailable
from mnemolog.events.base import Entry, Logged, Write
from mnemolog.events.queries import MemoryQuery, missed
from mnemolog.events.saves import Erased
from mnemolog.models.external import Forgetful
from mnemolog.producers.drafts import Draft
from mnemolog.producers.selection import Selector, in_parts, removals, to_erase
from mnemolog.workers.journal import Journal
from mnemolog.workers.projector import Projector

if TYPE_CHECKING:  # The engine calls `resume` as it opens a folder.
    from mnemolog.client.engine import Engine

logger = logging.getLogger("mnemolog")

# How long a worker is given to apply the erasure itself, which spares the rest of the space.
_PATIENCE = 2.0
# After a crash, the records of reads made this long before an erasure are taken to hold its text.
_UNCHECKED = timedelta(minutes=5)


@dataclass(frozen=True)
class Erasure:
    """What an erase removed, and from where. It holds ids and counts, and no content."""

    space: str
    # Of the erase event. In a dry run, of the space's last event.
    position: int
    dry_run: bool
    ids: list[str]
    # How many events of each type left the log.
    events: dict[str, int]
    # For each tier, how many items of each kind were removed or changed.
    tiers: dict[str, dict[str, int]]
    # How many query records were emptied.
    queries: int
    # The places that hold nothing of it any more.
    cleaned: list[str] = field(default_factory=list)
    # The places that still may, each with the reason.
    pending: dict[str, str] = field(default_factory=dict)


async def erase(engine: Engine, space: str, selector: Selector, *, dry_run: bool) -> Erasure:
    await _index(engine)
    history = await engine.history.events(space)
    erased = to_erase(history, selector)
    gone = {event.id for _, event in erased}
    left = [entry for entry in history if entry.event.id not in gone]
    drafts = _erase_events(history, erased)
    everything = selector == Selector()
    traces = None if everything else Traces(space, erased, left, selector.conversation)

    holding = await _holding(engine, space, traces)
    if not history and not holding:
        raise NotFound(f"There is no space called {space!r}. Nothing was changed.")
    report = Erasure(
        space=space,
        position=history[-1].position if history else 0,
        dry_run=dry_run,
        **_tally(erased),
        tiers=await _losses(engine, history, erased),
        queries=len(holding),
    )
    if dry_run:
        return report

    # First, because after a crash no one would know the text to look for.
    await _redact(engine, holding)
    operation = "erase_all" if everything else "erase"
    published = await engine.publish(space, operation, drafts)
    position = published[-1].position
    # What was written while the events were being chosen stands before the erasure, so it goes too.
    with contextlib.suppress(Unavailable, ProjectionBehind):
        await _index(engine)
        history += await engine.history.events(space, after=report.position, upto=position)
        if missed_out := [e for e in to_erase(history, selector) if e.event.id not in gone]:
            history = [entry for entry in history if entry.event.id not in gone]
            traces = traces and Traces(space, erased + missed_out, left, selector.conversation)
            drafts = _erase_events(history, missed_out)
            published += await engine.publish(space, operation, drafts)
            report = replace(report, **_tally(erased + missed_out))
    last, redacted = published[-1].position, {query.id for query in holding}

    async def again() -> None:
        late = [q for q in await _holding(engine, space, traces) if missed(q, space, last)]
        await _redact(engine, late)
        redacted.update(query.id for query in late)

    outcomes = await _finish(engine, published, again())
    pending = {place: reason for place, reason in outcomes.items() if reason}
    if engine.config.cluster:
        for place in ("log", "queries"):
            pending.setdefault(place, "Never served again. Kafka drops the bytes when it compacts.")
    if engine.external is not None:
        pending["external"] = (
            "The worker called external is asking the provider to forget its copies."
            if isinstance(engine.external, Forgetful)
            else "The provider has no `forget` method. Remove its copies yourself."
        )
    cleaned = [place for place in outcomes if place not in pending]
    return replace(
        report, position=position, queries=len(redacted), cleaned=cleaned, pending=pending
    )


def _erase_events(history: Sequence[Entry], erased: Sequence[Entry]) -> list[Draft]:
    return [Draft(Erased, {"removed": part}) for part in in_parts(removals(history, erased))]


def _tally(erased: Sequence[Entry]) -> dict[str, Any]:
    return {
        "ids": list(dict.fromkeys(e.item for _, e in erased if isinstance(e, Write))),
        "events": dict(Counter(event.type for _, event in erased)),
    }


async def resume(engine: Engine) -> None:
    """Finish the erasures of a folder that a crash cut short. On a cluster the workers do."""
    queries = engine.parts.queries
    if not (unfinished := await engine.history.unscrubbed()):
        return

    async def redact() -> None:
        for position, erasure in unfinished:
            since = erasure.recorded_at - _UNCHECKED
            late = [
                query
                async for _, query in queries.scan([erasure.space])
                if query.recorded_at >= since and missed(query, erasure.space, position)
            ]
            await _redact(engine, late)

    for place, reason in (await _finish(engine, unfinished, redact())).items():
        if reason:
            logger.warning("An erasure is not finished in %s: %s", place, reason)


async def _finish(
    engine: Engine, erasures: Sequence[Entry], redaction: Awaitable[None]
) -> dict[str, str | None]:
    """Clean every place, whatever happens in the others. Return each one's fault, if any."""
    spaces = {erasure.space: position for position, erasure in erasures}

    async def log() -> None:
        await _index(engine)
        await engine.history.scrub([position for position, _ in erasures])

    async def queries() -> None:
        await redaction
        await engine.parts.queries.scrub()

    outcomes = {"history": await _fault(_index(engine)), "queries": await _fault(queries())}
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
        return {"log": "It is scrubbed with the rest when the folder is next opened.", **outcomes}
    return {"log": await _fault(log()), **outcomes}


async def _index(engine: Engine) -> None:
    """Bring a cluster's history index to the log's head from here, as its worker may be down."""
    heads = await engine.heads()
    if worker := engine.parts.indexer:
        for partition, head in enumerate(heads):
            while await worker.position(partition) < head and await worker.step(partition):
                pass


async def _purge(engine: Engine, projector: Projector, spaces: dict[str, int]) -> None:
    for space, position in spaces.items():
        if engine.parts.projectors.get(projector.name) is projector:
            with contextlib.suppress(MnemologError):
                await engine.waiter.reach(projector, space, position, _PATIENCE)
        await projector.purge(space, position)


async def _fault(work: Awaitable[None]) -> str | None:
    try:
        await work
    except MnemologError as error:
        return str(error)
    return None


async def _holding(engine: Engine, space: str, traces: Traces | None) -> list[MemoryQuery]:
    """The query records that may hold something of what is erased."""
    await engine.recorder.flush()
    records = [query async for _, query in engine.parts.queries.scan([space]) if not query.erased]
    return records if traces is None else await asyncio.to_thread(traces.found_in, records)


async def _redact(engine: Engine, queries: Sequence[MemoryQuery]) -> None:
    if queries:
        await engine.parts.queries.append([query.redacted() for query in queries])


async def _losses(
    engine: Engine, history: Sequence[Entry], erased: Sequence[Entry]
) -> dict[str, dict[str, int]]:
    now, tiers = engine.clock(), dict[str, Counter[str]]()
    if erased:
        space = erased[0].event.space
        erasure = Erased(space=space, recorded_at=now, removed=removals(history, erased))
        journal = Journal(list(history), [e for e in history if isinstance(e.event, Erased)])
        after = journal.after([Logged(journal.last + 1, erasure)])
        for delta in await deltas(engine.parts, journal.at(), after, then=now, now=now):
            change = delta.described()
            tiers.setdefault(change.tier, Counter())[change.kind] += 1
    return {tier: dict(counts) for tier, counts in tiers.items()}


class _NoModel:
    """Stands where the embedder would, so that stored vectors can be reached without one."""

    name = "none"

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        raise ModelUnavailable("The embedder is set to none.")


@contextlib.asynccontextmanager
async def _every_projector(engine: Engine) -> AsyncIterator[list[Projector]]:
    """Those that are turned on, and those that are off now but may have been on before."""
    config, running = engine.config, engine.parts.projectors
    folder = config.data.expanduser()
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
    parts = wire(config.model_copy(update=on), _NoModel(), engine.clock)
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
