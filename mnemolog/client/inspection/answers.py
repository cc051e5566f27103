"""What reads gave, or would give: a recorded query, a search, and the prompt for a message."""

import re
from contextlib import suppress
from dataclasses import dataclass

from mnemolog.admin.pages import points, provenance
from mnemolog.admin.pages.present import Stores
from mnemolog.admin.pages.rows import Row
from mnemolog.client import explain
from mnemolog.client.handle import OnEngine
from mnemolog.client.space import AsyncSpace
from mnemolog.context.recording import Reproduced
from mnemolog.errors import MnemologError, NotFound
from mnemolog.events.queries import MemoryQuery
from mnemolog.events.values import new_id
from mnemolog.projections.semantic.fact_index import Fact
from mnemolog.reads.facts import open_facts
from mnemolog.reads.hits import Hits
from mnemolog.reads.reading import Reading
from mnemolog.reads.views import Live, Past
from mnemolog.runtime.loop import on_core

# The id of a fact or a summary.
_MADE_ID = re.compile("[0-9a-f]{32}")
_HITS = 20


@dataclass(frozen=True)
class QueryPage:
    """`writes` has, for each item returned, the event that wrote it, if that is still there."""

    query: MemoryQuery
    writes: list[Row | None]
    # The same for each of a context's near misses.
    near_misses: list[Row | None]
    # And, by id, for the records that it had no room for.
    left_out: dict[str, Row]
    # A blame may then have to fold much of the space, so it waits to be asked for.
    is_large: bool


@dataclass(frozen=True)
class Trial:
    page: QueryPage
    prompt: Reproduced


@dataclass(frozen=True)
class Today:
    """How the same read differs now, or why it cannot be made."""

    difference: list[explain.Shift]
    error: str | None


class Answers(OnEngine):
    @on_core
    async def query(self, query: MemoryQuery, *, derived: bool) -> QueryPage:
        """With `derived` it also traces facts and summaries, which may take a fold of the graph."""
        query = await explain.recorded(self._parts, query)
        returned = [(found.space, found.id) for found in query.returned]
        missed = [(miss["space"], miss["id"]) for miss in query.details.get("near_misses", ())]
        # The record does not say which of several spaces a recalled item was in.
        left_out = [
            (query.space, id)
            for part, id, _ in query.details.get("left_out", ())
            if id and (part == "conversation" or len(query.spaces) == 1)
        ]
        places, rows = {*returned, *missed, *left_out}, dict[tuple[str, str], Row]()
        for space in {space for space, _ in places}:
            ids, position = {id for its, id in places if its == space}, query.positions.get(space)
            found = await provenance.writers(self._parts.history, space, position, ids)
            made = {id for its, id in returned if its == space and _MADE_ID.fullmatch(id)}
            if derived and (rest := made - found.keys()):
                found |= await self._derivations(space, position, rest)
            rows |= {(space, id): row for id, row in found.items()}
        return QueryPage(
            query,
            list(map(rows.get, returned)),
            list(map(rows.get, missed)),
            {place[1]: rows[place] for place in left_out if place in rows},
            await points.is_large(self._parts.history, query.space),
        )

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
    async def search(self, space: str, query: str) -> Hits:
        with self._parts.recorder.diverted():
            return await self._space(space).search(query, limit=_HITS)

    @on_core
    async def trial(
        self,
        space: str,
        message: str,
        *,
        conversation: str | None,
        system: str | None,
        budget: int | None,
    ) -> Trial:
        """The context for a message, by default in a new conversation. Nothing is saved."""
        with self._parts.recorder.diverted() as records:
            built = await self._space(space).build_context(
                conversation or new_id(), message=message, system=system, budget=budget
            )
        return Trial(await self.query(records[-1], derived=True), Reproduced(built.messages))

    def _space(self, name: str) -> AsyncSpace:
        return AsyncSpace(self._engine, Live(self._parts, name))

    async def _derivations(self, space: str, position: int | None, ids: set[str]) -> dict[str, Row]:
        history = self._parts.history
        rows = await provenance.summaries(history, space, ids)

        async def trace(facts: list[Fact]) -> dict[str, Row]:
            wanted = (fact for fact in facts if fact.id in ids and fact.id not in rows)
            return await provenance.statements(history, space, position, wanted)

        with suppress(MnemologError):
            if ids - rows.keys():
                rows |= await trace((await Stores(self._parts, space).facts()).book.facts)
        with suppress(MnemologError):
            if ids - rows.keys() and position is not None:
                then = Past(self._parts, space, position)
                reading = Reading(self._parts, [then], "inspect", {})
                rows |= await trace((await open_facts(reading, then)).book.facts)
        return rows
