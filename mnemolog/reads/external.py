"""Consulting the external memory, within a deadline."""

import asyncio
import math
from itertools import islice

from mnemolog.models.external import ExternalHit, ExternalMemory, key_of
from mnemolog.projections.base import load
from mnemolog.projections.long_term.record import Record
from mnemolog.reads.reading import Reading
from mnemolog.reads.views import View

_HITS = 10
_LONGEST_HIT = 4_000
# With this many searches past their deadline, the provider is left alone until one returns.
_MOST_OVERDUE = 4


class Consultation:
    """Begins at once, so that the provider works while the tiers are read."""

    def __init__(self, provider: ExternalMemory, view: View, query: str) -> None:
        self._view = view
        self._overdue = view.parts.models.overdue
        self._deadline = asyncio.get_running_loop().time() + view.parts.config.external.timeout
        self._search = None
        if len(self._overdue) < _MOST_OVERDUE:
            self._search = asyncio.create_task(_search(provider, view.space, query))

    async def hits(self, reading: Reading) -> list[ExternalHit]:
        """Nothing if the provider is late or fails: the read is then marked degraded."""
        outcome: list[ExternalHit] | str = "earlier searches have not returned"
        if search := self._search:
            left = self._deadline - asyncio.get_running_loop().time()
            await asyncio.wait([search], timeout=max(0, left))
            outcome = search.result() if search.done() else "it did not answer in time"
            if not search.done():
                self._overdue.add(search)
                search.add_done_callback(self._overdue.discard)
        if isinstance(outcome, str):
            reading.degraded, reading.details["external_error"] = True, outcome
            return []
        return await self._current(reading, outcome)

    async def _current(self, reading: Reading, hits: list[ExternalHit]) -> list[ExternalHit]:
        """Leave out the copies of what has since been replaced, deleted, undone or erased."""
        if not any(hit.key for hit in hits) or not self._view.parts.config.long_term.enabled:
            return [hit for hit in hits if not hit.key]
        store, scope, *_ = await reading.open(self._view, "long_term")
        records = await load(store, scope, Record, {record_of(hit) for hit in hits} - {""})
        current = {key_of(record.event_id, record.id) for record in records.values()}
        return [hit for hit in hits if not hit.key or hit.key in current]


def record_of(hit: ExternalHit) -> str:
    """The id of the record that a hit is a copy of, if it is one."""
    return (hit.key or "").partition(":")[2]


async def _search(provider: ExternalMemory, space: str, query: str) -> list[ExternalHit] | str:
    def search() -> list[ExternalHit]:
        found = islice(provider.search(space, query, limit=_HITS), _HITS)
        return list({hit.id: hit for hit in map(_cleaned, found) if hit.text}.values())

    try:
        return await asyncio.to_thread(search)
    except Exception as error:
        return f"it failed with {type(error).__name__}"


def _cleaned(hit: ExternalHit) -> ExternalHit:
    """Whatever a provider gives must fit in a query record."""

    def text(value: object, length: int) -> str:
        return str(value)[:length].replace("\0", " ").encode(errors="replace").decode()

    score = float(hit.score) if hit.score is not None and math.isfinite(hit.score) else None
    key = text(hit.key, 1100) if hit.key else None
    return ExternalHit(text(hit.id, 200), text(hit.text or "", _LONGEST_HIT).strip(), score, key)
