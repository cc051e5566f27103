"""Opening a space's facts inside a read."""

import asyncio
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from mnemolog.errors import ProjectionBehind
from mnemolog.projections.semantic.fact_index import FactIndex, read_fact_index
from mnemolog.projections.semantic.store import GraphStore
from mnemolog.reads.reading import Reading
from mnemolog.reads.views import Live, Opened, View

# A fact that was just saved by a process whose clock is a little ahead is not in the future.
_SKEW = timedelta(minutes=1)
# How long a search or a context waits for the rules.
_PATIENCE = 5.0


class Known(NamedTuple):
    opened: Opened[GraphStore]
    book: FactIndex
    now: datetime


async def enriched(view: View, name: str, *, patient: bool = False) -> View:
    """The view, with what an enricher makes of earlier writes, unless that takes a model.

    Unless it is `patient`, a read goes on without an enricher that is far behind.
    """
    parts = view.parts
    enricher = parts.workers.enrichers.get(name)
    if enricher is None or enricher.is_slow or not isinstance(view, Live):
        return view
    target = await view.target()
    if not target:
        return view
    partition = parts.log.partition_of(view.space)
    if patient:
        await parts.workers.waiter.follow(enricher, partition, target)
    elif parts.workers.waiter.is_waited_for(name):
        try:
            async with asyncio.timeout(_PATIENCE):
                await parts.workers.waiter.follow(enricher, partition, target)
        except (TimeoutError, ProjectionBehind):
            parts.workers.waiter.give_up_on(name)
    # What it made comes after its sources in the log.
    return replace(view, floor=max(target, await parts.log.head_of(view.space)))


async def open_graph(reading: Reading, view: View, *, patient: bool = False) -> Opened[GraphStore]:
    view.parts.workers.require("semantic")
    return await reading.open(await enriched(view, "facts", patient=patient), "semantic")


async def open_facts(reading: Reading, view: View, *, patient: bool = False) -> Known:
    opened, kept = await open_graph(reading, view, patient=patient), view.parts.results.facts
    book = await read_fact_index(opened.store, opened.scope, kept.get(view.space))
    if isinstance(view, Live):
        kept.put(view.space, book)
    return Known(opened, book, view.now() + _SKEW)
