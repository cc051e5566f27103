"""What an erasure is to take, from as little of the history as will do."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Self

from mnemolog.admin.traces import Traces
from mnemolog.admin.undo_choice import read_selected
from mnemolog.errors import FormatTooNew
from mnemolog.events.base import Control, Derived, Entry
from mnemolog.events.derived import FactRetracted, FactStated
from mnemolog.events.log import History, TooMany
from mnemolog.events.names import names_of
from mnemolog.events.queries import MemoryQuery
from mnemolog.events.saves import (
    DecisionStored,
    EntityCreated,
    Erased,
    FeedbackGiven,
    MemoryDeleted,
    MemorySaved,
    MessageAdded,
)
from mnemolog.events.values import new_id
from mnemolog.history.excerpt import Excerpt
from mnemolog.history.hints import Hint
from mnemolog.producers.drafts import Draft
from mnemolog.producers.selection import Selector, in_parts, removals, to_erase
from mnemolog.projections.base import Ties
from mnemolog.reads.views import is_small

# Past so many writes, finding what stood before each costs more than reading the whole history.
_FEW = 200
_PAGE = 200
# The most ids in a hint.
_HINTED = 500
# The events whose whole effect on the tiers a delete takes back.
_OF_NOTES = (MemorySaved, MemoryDeleted, DecisionStored, FeedbackGiven, FactStated, FactRetracted)


@dataclass
class Choice:
    """`history` is the space's events up to `last`: all of them, or those that bear on it."""

    space: str
    selector: Selector
    last: int
    history: list[Entry]
    is_whole: bool
    erased: list[Entry]
    # Phrases of the erased events that one which is left has too.
    _common: set[str] = field(default_factory=set)

    @classmethod
    async def of(cls, history: History, space: str, selector: Selector) -> Self:
        last = await history.last_position(space)
        try:
            if selector == Selector() or await is_small(history, space, last):
                raise TooMany
            entries, erased = await _in_part(history, space, last, selector)
            return cls(space, selector, last, entries, False, erased)
        except (TooMany, FormatTooNew):
            entries = await history.events(space, unreadable=True)
        last = entries[-1].position if entries else 0
        return cls(space, selector, last, entries, True, to_erase(entries, selector))

    @property
    def left(self) -> list[Entry]:
        gone = {event.id for _, event in self.erased}
        return [entry for entry in self.history if entry.event.id not in gone]

    def drafts(self) -> list[Draft]:
        parts = in_parts(removals(self.history, self.erased))
        return [Draft(Erased, {"id": new_id(), "removed": part}) for part in parts]

    def hints(self, drafts: Sequence[Draft]) -> list[Hint]:
        writes = [event for _, event in self.erased if not isinstance(event, Derived)]
        touched = {name for _, event in self.erased for name in names_of(event)}
        beside: dict[str, str] = {}
        for _, event in self.left:
            for name in touched.intersection(names_of(event)):
                if isinstance(event, MessageAdded) or name not in beside:
                    beside[name] = event.id
        notes = sorted({names_of(event)[0] for event in writes if isinstance(event, _OF_NOTES)})
        is_plain = len(drafts) == 1 and all(isinstance(event, _OF_NOTES) for event in writes)
        if len(beside) > _HINTED:
            return []
        plain = notes if is_plain and len(notes) <= _HINTED else None
        return [Hint(fields["id"], plain, sorted({*beside.values()})) for _, fields in drafts]

    async def holding(self, history: History, records: list[MemoryQuery]) -> list[MemoryQuery]:
        """The query records that may hold something of what is erased."""
        if self.selector == Selector() or not records:
            return records
        traces = Traces(self.space, self.erased, self.left, self.selector.conversation)
        shared = await asyncio.to_thread(traces.shared_with, records)
        telling = shared - self._common
        async with aclosing(self._pages_left(history)) as pages:
            while telling and (page := await anext(pages, None)) is not None:
                telling = await asyncio.to_thread(traces.absent_from, page, telling)
        self._common |= shared - telling
        return await asyncio.to_thread(traces.found_in, records, telling)

    async def _pages_left(self, history: History) -> AsyncGenerator[list[Entry], None]:
        if self.is_whole:
            yield self.left
            return
        gone, after = {event.id for _, event in self.erased}, 0
        while page := await history.events(self.space, after=after, upto=self.last, limit=_PAGE):
            yield [entry for entry in page if entry.event.id not in gone]
            after = page[-1].position


async def _in_part(
    history: History, space: str, last: int, selector: Selector
) -> tuple[list[Entry], list[Entry]]:
    excerpt = await Excerpt.of(history, space, last)
    named = await read_selected(excerpt, selector, Ties(several_origins=True))
    entities = (event for _, event in named if isinstance(event, EntityCreated))
    await excerpt.read(f"{entity.entity_type}:{entity.entity_id}" for entity in entities)
    erased = to_erase((await excerpt.journal()).entries, selector)
    writes = [at for at, event in erased if not isinstance(event, Derived | Control)]
    if len(writes) > _FEW:
        raise TooMany
    gone = {event.id for _, event in erased}
    for position in (*writes, last):
        await excerpt.read_back(position, gone)
    return (await excerpt.journal()).entries, erased
