"""The inspector's reads. None is recorded as a query, so looking leaves no mark on a timeline."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from mnemolog.apps.inspector import provenance, tiers, timeline
from mnemolog.apps.inspector.journal import Shelves
from mnemolog.apps.inspector.preview import preview
from mnemolog.apps.inspector.rows import Filter, Row, save_row
from mnemolog.client.hits import Hits
from mnemolog.client.loop import on_core
from mnemolog.client.memory import AsyncMemory
from mnemolog.client.operations import OnEngine
from mnemolog.events.queries import MemoryQuery
from mnemolog.producers.selection import Selector
from mnemolog.projections.semantic.book import Fact
from mnemolog.projections.semantic.queries import Graph

_HITS = 20
_ENTITIES = 80
_FACTS = 200


@dataclass(frozen=True)
class Pulse:
    """It changes whenever the timeline may have."""

    events: int
    last_save: int
    last_query: int


@dataclass(frozen=True)
class QueryPage:
    """`writes` has, for each item returned, the event that wrote it, if that is still there."""

    query: MemoryQuery
    writes: list[Row | None]


@dataclass(frozen=True)
class Knowledge:
    """`facts` are the latest about the graph's entities, with those that have ceased to hold."""

    graph: Graph
    facts: list[Fact]


class Reader(OnEngine):
    def __init__(self, memory: AsyncMemory) -> None:
        self._memory = memory
        self._engine = memory._engine
        self._shelves = Shelves(self._engine)

    @on_core
    async def pulse(self, space: str) -> Pulse:
        shelf = self._shelves[space]
        entries, queries = (await shelf.journal()).entries, await shelf.query_positions()
        return Pulse(
            len(entries), entries[-1].position if entries else 0, queries[-1] if queries else 0
        )

    @on_core
    async def page(
        self,
        space: str,
        *,
        wanted: Filter,
        visible: Callable[[MemoryQuery], bool],
        before: str | None,
    ) -> timeline.TimelinePage:
        shelf, log = self._shelves[space], self._engine.parts.queries
        return await timeline.read_page(
            shelf, log, space, wanted=wanted, visible=visible, before=before
        )

    @on_core
    async def event(
        self, space: str, *, position: int | None, item: str | None
    ) -> provenance.EventPage:
        journal = await self._shelves[space].journal()
        return await asyncio.to_thread(provenance.event_page, journal, position, item)

    @on_core
    async def query(self, query: MemoryQuery, *, derived: bool) -> QueryPage:
        """With `derived` it also traces facts and summaries, for which it must fold the space."""
        rows: dict[tuple[str, str], Row] = {}
        for space in {found.space for found in query.returned}:
            journal = await self._shelves[space].journal()
            ids = {found.id for found in query.returned if found.space == space}
            position = query.positions.get(space)
            writes = await asyncio.to_thread(provenance.writers, journal, ids, position)
            rows |= {(space, id): save_row(journal, entry) for id, entry in writes.items()}
            if derived and (rest := ids - writes.keys()):
                traced = await asyncio.to_thread(provenance.derivations, journal, rest, position)
                rows |= {(space, id): row for id, row in traced.items()}
        return QueryPage(query, [rows.get((found.space, found.id)) for found in query.returned])

    @on_core
    async def stops(self, space: str) -> list[tuple[int, datetime]]:
        return await asyncio.to_thread(tiers.stops, await self._shelves[space].journal())

    @on_core
    async def moment(self, space: str, position: int | None) -> tiers.Moment:
        journal = await self._shelves[space].journal()
        return await asyncio.to_thread(tiers.moment_at, journal, position, self._engine.clock())

    @on_core
    async def difference(self, space: str, start: int, end: int | None) -> tiers.Difference:
        journal = await self._shelves[space].journal()
        return await asyncio.to_thread(tiers.difference, journal, start, end, self._engine.clock())

    @on_core
    async def preview(self, space: str, undone: int | Selector) -> tiers.Difference:
        journal = await self._shelves[space].journal()
        return await asyncio.to_thread(preview, journal, undone, self._engine.clock())

    @on_core
    async def search(self, space: str, query: str) -> Hits:
        with self._engine.recorder.diverted():
            return await self._memory.space(space).search(query, limit=_HITS)

    @on_core
    async def knowledge(self, space: str, around: str | None, entity_type: str | None) -> Knowledge:
        semantic = self._memory.space(space).semantic
        with self._engine.recorder.diverted():
            graph = await semantic.graph(around, entity_type=entity_type, limit=_ENTITIES)
            facts = await semantic.facts(superseded=True)
        shown = {(entity.type, entity.id) for entity in graph.entities}
        about = [
            fact
            for fact in facts
            if fact.subject_ref in shown and (fact.object_ref in shown or fact.valid_to)
        ]
        return Knowledge(graph, about[-_FACTS:])
