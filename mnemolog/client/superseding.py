"""Keeping a statement that no longer holds from outranking the one that replaced it."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from datetime import datetime

from mnemolog.client.facts import RESPITE, open_facts
from mnemolog.client.reading import Reading
from mnemolog.client.views import Live, View
from mnemolog.errors import ProjectionBehind, SpaceParked, Unavailable
from mnemolog.projections.long_term.fold import Record
from mnemolog.projections.semantic.book import Book, Fact
from mnemolog.recall.words import query_terms
from mnemolog.workers.enrichers.rules import may_go_stale

_SECONDS = 6.0
# Other words by which a question asks for a predicate.
_ASKED_BY = {
    "lives_in": "live home city town country address based located move reside",
    "works_at": "work job employer employed company workplace",
    "works_as": "work job occupation profession role",
}


async def successors(
    reading: Reading, view: View, query: str, records: Sequence[Record]
) -> dict[str, str]:
    """For each record that was found for a superseded fact, the one that states the current fact.

    Search must work without the semantic tier, so an outage there gives nothing.
    """
    engine = view.engine
    if "facts" not in engine.enrichers:
        return {}
    spoken = (record for record in records if record.kind == "note" or record.role == "user")
    by_rules = engine.chat is None and not engine.config.facts.single_valued
    if not any(not by_rules or may_go_stale(record.text) for record in spoken):
        return {}
    if isinstance(view, Live) and time.monotonic() < engine.not_before.get("semantic", 0):
        return {}
    try:
        async with asyncio.timeout(_SECONDS if isinstance(view, Live) else None):
            _, book, now = await open_facts(reading, view)
    except SpaceParked:
        return {}
    except (TimeoutError, ProjectionBehind, Unavailable):
        engine.not_before["semantic"] = time.monotonic() + RESPITE
        return {}
    return dict(_replaced(book, set(query_terms(query)), records, now))


def _replaced(
    book: Book, asked: set[str], records: Sequence[Record], moment: datetime
) -> Iterator[tuple[str, str]]:
    for record in records:
        for fact in book.by_source.get(record.id, ()):
            current = book.successor(fact, moment)
            if current and _was_found_for(fact, record, asked):
                stating = [s.id for s in current.sources if s.quote and s.at <= moment]
                if stating and record.id not in stating:
                    yield record.id, stating[-1]
                    break


def _was_found_for(fact: Fact, record: Record, asked: set[str]) -> bool:
    """Not if the query names the old value, or is after something else in a long text."""
    if not asked.isdisjoint(query_terms(fact.object)):
        return False
    quote = next(source.quote or "" for source in fact.sources if source.id == record.id)
    topic = _ASKED_BY.get(fact.predicate, fact.predicate.replace("_", " "))
    if not asked.isdisjoint(query_terms(topic)):
        return True
    return 2 * len(quote) >= len(record.text) and asked.isdisjoint(
        set(query_terms(record.text)) - set(query_terms(f"{fact.subject} {topic}"))
    )
