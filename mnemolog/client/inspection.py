"""The inspector's reads. None is recorded as a query, so looking leaves no mark on a timeline."""

import asyncio
import contextlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from mnemolog.admin.effects import standing_after
from mnemolog.admin.pages import provenance, tiers, timeline
from mnemolog.admin.pages.provenance import EventPage as EventPage
from mnemolog.admin.pages.rows import Filter as Filter
from mnemolog.admin.pages.rows import Row, save_row
from mnemolog.admin.pages.rows import Stream as Stream
from mnemolog.admin.pages.tiers import Difference as Difference
from mnemolog.admin.pages.tiers import Moment as Moment
from mnemolog.admin.pages.tiers import Stop as Stop
from mnemolog.admin.pages.tiers import Tier as Tier
from mnemolog.admin.pages.tiers import TierName as TierName
from mnemolog.admin.pages.timeline import TimelinePage as TimelinePage
from mnemolog.admin.undo_choice import Undo, undo_drafts
from mnemolog.caches import Cache
from mnemolog.client import explain
from mnemolog.client.handle import OnEngine
from mnemolog.client.memory import AsyncMemory
from mnemolog.context.recording import Reproduced
from mnemolog.errors import MnemologError, NotFound
from mnemolog.events.queries import MemoryQuery
from mnemolog.history.changes import deltas
from mnemolog.history.journal import Journal, Standing, read_journal
from mnemolog.producers.drafts import stamp
from mnemolog.projections.semantic.fact_index import Fact
from mnemolog.projections.semantic.fold import SEMANTIC
from mnemolog.projections.semantic.queries import Graph
from mnemolog.reads.hits import Hits
from mnemolog.reads.views import Live, Opened, Past, Present
from mnemolog.runtime.loop import on_core

# The id of a fact or a summary.
_MADE_ID = re.compile("[0-9a-f]{32}")
_SPACES_INDEXED = 16
_LIVE_SECONDS = 5.0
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
    # The same, by id, for the records that a context had no room for.
    left_out: dict[str, Row]


@dataclass(frozen=True)
class Today:
    """How the same read differs now, or why it cannot be made."""

    difference: list[explain.Shift]
    error: str | None


@dataclass(frozen=True)
class Knowledge:
    """`facts` are the latest about the graph's entities, with those that have ceased to hold."""

    graph: Graph
    facts: list[Fact]
    # What each of its decisions was asked, by id.
    decisions: dict[str, str]


class Inspection(OnEngine):
    """What the inspector shows of a memory. It changes with the inspector's page."""

    def __init__(self, memory: AsyncMemory) -> None:
        self._memory = memory
        self._engine = memory._engine
        # Only where each space's queries are: their content can expire.
        self._queries = Cache[str, list[int]](_SPACES_INDEXED, space_of=str)

    @on_core
    async def pulse(self, space: str) -> Pulse:
        journal, queries = await self._journal(space), await self._query_positions(space)
        return Pulse(len(journal.entries), journal.last, queries[-1] if queries else 0)

    @on_core
    async def page(
        self,
        space: str,
        *,
        wanted: Filter,
        visible: Callable[[MemoryQuery], bool],
        before: str | None,
    ) -> timeline.TimelinePage:
        parts, now = self._parts, None
        await parts.log.open()
        if before is None and wanted == Filter(streams=wanted.streams):
            now = await timeline.tail(parts.history, space, await parts.log.head_of(space), wanted)
        now = now or (await self._journal(space)).at()
        positions, log = await self._query_positions(space), parts.backend.queries
        return await timeline.read_page(
            now, positions, log, space, wanted=wanted, visible=visible, before=before
        )

    @on_core
    async def event(
        self, space: str, *, position: int | None, item: str | None
    ) -> provenance.EventPage:
        return provenance.event_page((await self._journal(space)).at(), position, item)

    @on_core
    async def query(self, query: MemoryQuery, *, derived: bool) -> QueryPage:
        """With `derived` it also traces facts and summaries, which may take a fold of the graph."""
        rows: dict[tuple[str, str], Row] = {}
        query = await explain.recorded(self._parts, query)
        for space in {found.space for found in query.returned}:
            journal, position = await self._journal(space), query.positions.get(space)
            ids = {found.id for found in query.returned if found.space == space}
            writes = journal.at(position).writers(ids)
            now = journal.at()
            rows |= {(space, id): save_row(now, entry) for id, entry in writes.items()}
            if derived and (rest := set(filter(_MADE_ID.fullmatch, ids - writes.keys()))):
                traced = await self._derivations(space, position, rest)
                rows |= {(space, id): row for id, row in traced.items()}
        returned = [rows.get((found.space, found.id)) for found in query.returned]
        return QueryPage(query, returned, await self._left_out(query))

    @on_core
    async def prompt(self, query: MemoryQuery) -> Reproduced:
        if prompt := await explain.prompt_of(self._parts, query):
            return prompt
        raise NotFound("That query built no context.")

    @on_core
    async def today(self, query: MemoryQuery) -> Today:
        if query.erased:
            return Today([], "Its record has been erased.")
        now, difference = await explain.today(self._engine, query)
        return Today(difference, now.error)

    @on_core
    async def stops(self, space: str) -> list[tiers.Stop]:
        return tiers.stops(await self._journal(space))

    @on_core
    async def moment(self, space: str, position: int | None) -> tiers.Moment:
        return tiers.moment_at((await self._journal(space)).at(), position)

    @on_core
    async def tier(self, space: str, name: str, position: int | None) -> tiers.Tier | None:
        """None if it is turned off."""
        if (projector := self._parts.workers.projectors.get(name)) is None:
            return None
        if position is None:
            await Live(self._parts, space).expire_if_quick()
        if projector.projection is SEMANTIC and position is None:
            # Folding the graph is slow, and is needed only if the tier is parked or behind.
            with contextlib.suppress(TimeoutError, MnemologError):
                async with asyncio.timeout(_LIVE_SECONDS):
                    view = Present(self._parts, space, self._parts.clock())
                    opened: Opened[Any] = await view.open(name, await view.target())
                return tiers.semantic(
                    await tiers.stored_graph(opened.store, opened.scope), view.now()
                )
        standing, time = await self._standing(
            space, position, facts=bool(projector.projection.enriched_by)
        )
        return await tiers.tier_of(standing, projector.projection, time)

    @on_core
    async def difference(self, space: str, start: int, end: int | None) -> tiers.Difference:
        (before, then), (after, now) = [await self._standing(space, at) for at in (start, end)]
        shown = self._parts.workers.projections
        return tiers.Difference.of(await deltas(shown, before, after, then=then, now=now))

    @on_core
    async def preview(self, space: str, undone: Undo) -> tiers.Difference:
        journal, now = await self._journal(space), self._parts.clock()
        after = standing_after(journal, stamp(undo_drafts(journal, space, undone, now), space, now))
        shown = self._parts.workers.projections
        return tiers.Difference.of(await deltas(shown, journal.at(), after, then=now, now=now))

    @on_core
    async def search(self, space: str, query: str) -> Hits:
        with self._parts.recorder.diverted():
            return await self._memory.space(space).search(query, limit=_HITS)

    @on_core
    async def knowledge(self, space: str, around: str | None, entity_type: str | None) -> Knowledge:
        semantic = self._memory.space(space).semantic
        with self._parts.recorder.diverted():
            graph = await semantic.graph(around, entity_type=entity_type, limit=_ENTITIES)
            facts = await semantic.facts(superseded=True)
        shown = {(entity.type, entity.id) for entity in graph.entities}
        about = [
            fact
            for fact in facts
            if fact.subject_ref in shown and (fact.object_ref in shown or fact.valid_to)
        ]
        decisions = {}
        if ids := {entity.id for entity in graph.entities if entity.type == "Decision"}:
            now = (await self._journal(space)).at()
            decisions = {id: save_row(now, entry).text for id, entry in now.writers(ids).items()}
        return Knowledge(graph, about[-_FACTS:], decisions)

    async def _derivations(self, space: str, position: int | None, ids: set[str]) -> dict[str, Row]:
        journal = await self._journal(space)
        now, rows = journal.at(), provenance.summaries(journal.at(), ids)
        if ids - rows.keys():
            with self._parts.recorder.diverted(), contextlib.suppress(MnemologError):
                facts = await self._memory.space(space).semantic.facts(superseded=True)
                rows |= provenance.statements(now, journal.at(position), facts, ids)
        if ids - rows.keys():
            then, _ = await self._standing(space, position)
            book = tiers.fact_index_of((await then.fold(SEMANTIC, then.sharing(SEMANTIC))).states)
            rows |= provenance.statements(now, then, book.facts, ids)
        return rows

    async def _left_out(self, query: MemoryQuery) -> dict[str, Row]:
        # The record does not say which of several spaces a recalled item was in.
        named = query.details.get("left_out", ())
        ids = {id for part, id, _ in named if part == "conversation" or len(query.spaces) == 1}
        if not (ids := ids - {None}):
            return {}
        journal = await self._journal(query.space)
        writes = journal.at(query.positions.get(query.space)).writers(ids)
        return {id: save_row(journal.at(), entry) for id, entry in writes.items()}

    async def _journal(self, space: str) -> Journal:
        await self._parts.log.open()
        return await read_journal(self._parts.history, space, keep=True)

    async def _standing(
        self, space: str, position: int | None, *, facts: bool = True
    ) -> tuple[Standing, datetime]:
        """The space as `as_of` has it, or with None as it is, and the time that TTLs go by."""
        journal = await self._journal(space)
        if position is None:
            return journal.at(), self._parts.clock()
        past = Past(self._parts, space, min(position, journal.last))
        return await past.standing(facts=facts), past.now()

    async def _query_positions(self, space: str) -> list[int]:
        await self._parts.recorder.flush()
        known = self._queries.get(space) or []
        new = self._parts.backend.queries.scan([space], after=known[-1] if known else 0)
        positions = known + [position async for position, _ in new]
        self._queries.put(space, positions)
        return positions
