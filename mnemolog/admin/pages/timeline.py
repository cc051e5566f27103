"""A page of a space's saves and queries together, the newest first."""

import asyncio
import heapq
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

from mnemolog.admin.pages.rows import Filter, Row, query_row, save_row
from mnemolog.events.log import History, QueryLog
from mnemolog.events.names import items_of
from mnemolog.events.queries import MemoryQuery
from mnemolog.events.saves import RolledBack
from mnemolog.history.journal import Journal, Standing

PAGE = 50
_QUERIES_AT_ONCE = 200
_END = 2**63
# How far back from the log's end to look for a first page, before reading the whole space.
_TAILS = (250, 2500)


@dataclass(frozen=True)
class TimelinePage:
    items: list[Row]
    # Each stream has positions of its own, so a cursor is "SAVE:QUERY".
    next: str | None


async def tail(history: History, space: str, head: int, wanted: Filter) -> Standing | None:
    """The end of a space, if it fills a first page. Whether a write counts follows from there."""
    for size in () if "derived" in wanted.streams else _TAILS:
        entries = await history.events(space, after=max(0, head - size))
        ids = {event.id for _, event in entries}
        if any(isinstance(event, RolledBack) and event.to not in ids for _, event in entries):
            continue
        if sum(wanted.takes_save(event) for _, event in entries) > PAGE:
            return Journal(entries, []).at()
    return None


async def read_page(
    now: Standing,
    positions: list[int],
    log: QueryLog,
    space: str,
    *,
    wanted: Filter,
    visible: Callable[[MemoryQuery], bool],
    before: str | None,
) -> TimelinePage:
    """`positions` are those of the space's queries."""
    save, query = map(int, before.split(":")) if before else (_END, _END)
    saves = await asyncio.to_thread(_saves, now, wanted, save)
    queries: list[Row] = []
    if "query" in wanted.streams and wanted.source is None:
        end = bisect_left(positions, query)
        writes = [
            e for e in now.journal.entries if wanted.item and wanted.item in items_of(e.event)
        ]
        while end > 0 and len(queries) <= PAGE:
            start, found = max(0, end - _QUERIES_AT_ONCE), []
            async for logged in log.scan([space], after=positions[start] - 1):
                if logged.position > positions[end - 1]:
                    break
                if visible(logged.event) and wanted.takes_query(logged.event, writes):
                    found.append(query_row(logged))
            queries += reversed(found)
            end = start

    merged = list(heapq.merge(queries, saves, key=lambda row: row.recorded_at, reverse=True))
    for row in merged[:PAGE]:
        save, query = (save, row.position) if row.stream == "query" else (row.position, query)
    return TimelinePage(merged[:PAGE], f"{save}:{query}" if len(merged) > PAGE else None)


def _saves(now: Standing, wanted: Filter, before: int) -> list[Row]:
    earlier = reversed(now.journal.entries[: now.journal.count_upto(before - 1)])
    taken = (entry for entry in earlier if wanted.takes_save(entry.event))
    return [save_row(now, entry) for entry in islice(taken, PAGE + 1)]
