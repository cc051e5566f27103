"""A page of a space's saves and queries together, the newest first."""

import heapq
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeVar

from mnemolog.admin.pages.listing import Listing
from mnemolog.admin.pages.rows import Row, Rows, Stream, query_row, stream_of
from mnemolog.admin.pages.sought import ANYTHING, Sought
from mnemolog.admin.pages.wording import label_of, question_of, speaker_of, words_of
from mnemolog.events.base import Entry, Event, Logged, MemorySave
from mnemolog.events.log import History, QueryLog, TooMany
from mnemolog.events.names import conversation_name, items_of, source_name
from mnemolog.events.queries import MemoryQuery
from mnemolog.events.values import LAST_POSITION
from mnemolog.history.excerpt import journal_naming
from mnemolog.process.turns import give_way

E = TypeVar("E", bound=Event)

PAGE = 50
# One request reads so many events of each stream at a time, so many times at most.
_STEP, _STEPS = 100, 25


@dataclass(frozen=True, kw_only=True)
class Filter:
    streams: frozenset[Stream]
    # In what a row shows: its label, speaker and text.
    text: Sought = ANYTHING
    item: str | None = None
    source: str | None = None
    conversation: str | None = None

    @property
    def name(self) -> str | None:
        """One by which the history index finds all of its saves."""
        if self.conversation and not self.item:
            return conversation_name(self.conversation)
        return self.item or (self.source and source_name(self.source))

    def takes_save(self, event: MemorySave) -> bool:
        return (
            stream_of(event) in self.streams
            and self.source in (None, getattr(event, "source", None))
            and self.conversation in (None, getattr(event, "conversation", None))
            and (self.item is None or self.item in items_of(event))
            and (
                not self.text
                or self.text.is_in(label_of(event.type), speaker_of(event), words_of(event))
            )
        )

    def takes_query(self, query: MemoryQuery, writes: Sequence[Entry]) -> bool:
        """`writes` are those of the item, if one is wanted."""
        return (
            self.conversation in (None, query.asked.get("conversation"))
            and (self.item is None or query.held(self.item, writes))
            and self.text.is_in(label_of(query.operation), question_of(query))
        )


class _Seen(NamedTuple):
    position: int
    event: Event
    # Otherwise it only marks how far back its stream has been looked through.
    is_taken: bool = True


async def read_page(
    history: History,
    log: QueryLog,
    space: str,
    *,
    wanted: Filter,
    visible: Callable[[MemoryQuery], bool],
    before: str | None,
) -> Listing[Row]:
    """Each stream has positions of its own, so a cursor is "SAVE:QUERY"."""
    ends = before.split(":") if before else [LAST_POSITION] * 2
    save, query = (min(int(end), LAST_POSITION) for end in ends)
    saves = await _saves(history, space, wanted, save) if wanted.streams - {"query"} else []
    queries = []
    if "query" in wanted.streams and wanted.source is None:
        writes = await events_of(history, space, [wanted.item] if wanted.item else [])
        queries = await _look_back(
            partial(log.latest, space),
            lambda q: visible(q) and wanted.takes_query(q, writes),
            query,
        )

    taken: list[_Seen] = []
    has_more = unfinished = False
    for seen in heapq.merge(queries, saves, key=lambda each: each.event.recorded_at, reverse=True):
        if has_more := len(taken) == PAGE:
            break
        is_query = isinstance(seen.event, MemoryQuery)
        save, query = (save, seen.position) if is_query else (seen.position, query)
        if unfinished := not seen.is_taken:
            break
        taken.append(seen)
    rows = await _rows(history, space, taken, wanted.text)
    return Listing(rows, f"{save}:{query}" if has_more or unfinished else None, unfinished)


async def events_of(history: History, space: str, items: Sequence[str]) -> list[Entry]:
    """All that is about these records or tasks, whether or not it counts."""
    if not items:
        return []
    journal = await journal_naming(history, space, items)
    return journal.among(journal.strands.naming(items))


async def _rows(history: History, space: str, taken: list[_Seen], sought: Sought) -> list[Row]:
    saves = [Logged(at, event) for at, event, _ in taken if isinstance(event, MemorySave)]
    rows = await Rows.about(history, space, saves)
    made = (rows.of(entry, sought) for entry in saves)
    return [
        query_row(at, event, sought) if isinstance(event, MemoryQuery) else next(made)
        for at, event, _ in taken
    ]


async def _saves(history: History, space: str, wanted: Filter, before: int) -> list[_Seen]:
    if wanted.name:
        with suppress(TooMany):
            named = reversed(await history.named(space, [wanted.name], most=_STEP * _STEPS))
            return [_Seen(at, e) for at, e in named if at < before and wanted.takes_save(e)]
    return await _look_back(partial(history.latest, space), wanted.takes_save, before)


async def _look_back(
    latest: Callable[[int, int], Awaitable[list[Logged[E]]]],
    takes: Callable[[E], bool],
    before: int,
) -> list[_Seen]:
    found: list[_Seen] = []
    for _ in range(_STEPS):
        page = await latest(before - 1, _STEP)
        found += (_Seen(at, event) for at, event in reversed(page) if takes(event))
        if len(page) < _STEP or len(found) > PAGE:
            return found
        before = page[0].position
        await give_way()
    return [*found, _Seen(*page[0], is_taken=False)]
