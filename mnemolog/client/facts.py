"""Opening a space's facts inside a read."""

import asyncio
import time
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from mnemolog.client.engine import Engine
from mnemolog.client.reading import Reading
from mnemolog.client.views import Live, Opened, View
from mnemolog.errors import ProjectionBehind
from mnemolog.projections.semantic.book import Book, read_book
from mnemolog.projections.semantic.store import GraphStore

# A fact that was just saved by a process whose clock is a little ahead is not in the future.
_SKEW = timedelta(minutes=1)
# How long a search or a context waits for the rules, and how long it then does without them.
_PATIENCE, RESPITE = 5.0, 10.0


class Known(NamedTuple):
    opened: Opened[GraphStore]
    book: Book
    now: datetime


async def enriched(view: View, name: str, *, patient: bool = False) -> View:
    """The view, with what an enricher makes of earlier writes, unless that takes a model.

    Unless it is `patient`, a read goes on without an enricher that is far behind.
    """
    engine = view.engine
    enricher = engine.enrichers.get(name)
    if enricher is None or enricher.is_slow or not isinstance(view, Live):
        return view
    target = await view.target()
    if not target:
        return view
    partition = engine.log.partition_of(view.space)
    if patient:
        await engine.enriching.follow(enricher, partition, target)
    elif is_waited_for(engine, name):
        try:
            async with asyncio.timeout(_PATIENCE):
                await engine.enriching.follow(enricher, partition, target)
        except (TimeoutError, ProjectionBehind):
            engine.not_before[name] = time.monotonic() + RESPITE
    # What it made comes after its sources in the log.
    return replace(view, floor=max(target, await engine.log.head_of(view.space)))


def is_waited_for(engine: Engine, name: str) -> bool:
    """False for a while after a read has gone on without the enricher."""
    return time.monotonic() >= engine.not_before.get(name, 0)


async def open_graph(reading: Reading, view: View, *, patient: bool = False) -> Opened[GraphStore]:
    view.engine.require("semantic")
    return await reading.open(await enriched(view, "facts", patient=patient), "semantic")


async def open_facts(reading: Reading, view: View, *, patient: bool = False) -> Known:
    opened, books = await open_graph(reading, view, patient=patient), view.engine.books
    book = await read_book(opened.store, opened.scope, books.get(view.space))
    if isinstance(view, Live):
        books.pop(view.space, None)
        books[view.space] = book
        if len(books) > view.engine.config.cache_size:
            del books[next(iter(books))]
    return Known(opened, book, view.now() + _SKEW)
