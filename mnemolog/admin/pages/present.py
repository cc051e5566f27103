"""A space as its stores have it now, for a page that would rather be a little behind than wait."""

import asyncio
from dataclasses import dataclass

from mnemolog.errors import ModelUnavailable, ProjectionBehind
from mnemolog.projections.long_term.queries import RecordStore
from mnemolog.reads.facts import Known, open_facts
from mnemolog.reads.profile import Profile, read_profile
from mnemolog.reads.reading import Reading
from mnemolog.reads.views import Live, Opened
from mnemolog.runtime.parts import Parts

_PATIENCE = 3.0


@dataclass
class Stores:
    """Its reads are never recorded."""

    parts: Parts
    space: str
    # Whether anything was read from a tier that had not caught up.
    behind: bool = False

    async def records(self) -> Opened[RecordStore]:
        reading, view = await self._begin("long_term", "profile")
        return await reading.open(view, "long_term")

    async def profile(self) -> Profile:
        self.parts.workers.require("profile")
        reading, view = await self._begin("long_term", "profile")
        return await read_profile(reading, view, self.parts.config.profile.token_budget)

    async def facts(self) -> Known:
        return await open_facts(*await self._begin("semantic", "facts"))

    async def _begin(self, tier: str, enricher: str) -> tuple[Reading, Live]:
        parts, space = self.parts, self.space
        parts.workers.require(tier)
        await parts.log.open()
        view = Live(parts, space, floor=await parts.log.head_of(space))
        try:
            async with asyncio.timeout(_PATIENCE):
                await view.enriched(enricher, view.floor, patient=True)
                await view.open(tier, await parts.log.head_of(space))
        except (TimeoutError, ProjectionBehind, ModelUnavailable):
            view, self.behind = Live(parts, space, stale=True), True
        return Reading(parts, [view], "inspect", {}), view
