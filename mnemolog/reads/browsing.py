"""Listing a space's records and its conversations."""

import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import get_args

from mnemolog.errors import NotFound
from mnemolog.events.saves import Kind
from mnemolog.events.values import LAST_POSITION
from mnemolog.process.turns import give_way
from mnemolog.producers.drafts import MAX_PAGE
from mnemolog.projections.base import load
from mnemolog.projections.long_term.fold import recallable
from mnemolog.projections.long_term.queries import RecordStore
from mnemolog.projections.long_term.record import Record, Tally
from mnemolog.reads.filtering import refuse_mistakes
from mnemolog.reads.hits import SearchOptions
from mnemolog.reads.pages import position_of
from mnemolog.reads.reading import Reading
from mnemolog.reads.views import Opened, View

_OPENING, _PAGE = 100, 250
_EPOCH, _TICK = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
_CURSOR = re.compile(r"(-?[0-9]{1,18}):(.+)", re.DOTALL)


@dataclass(frozen=True)
class Conversation:
    """A stored conversation: the times of its earliest and latest message, and how many it has."""

    id: str
    first_at: datetime
    last_at: datetime
    count: int
    # The start of the first thing that the user said, or else of the first message.
    opening: str

    @property
    def cursor(self) -> str:
        """For `after`. Unlike the id, it holds if the conversation goes on or is erased."""
        return f"{(self.last_at - _EPOCH) // _TICK}:{self.id}"


async def list_records(
    reading: Reading,
    view: View,
    options: SearchOptions,
    after: str | Record | None,
    newest_first: bool,
) -> list[Record]:
    only = (
        replace(options.filter, kinds=get_args(Kind)) if options.kinds is None else options.filter
    )
    await refuse_mistakes(reading, [view], only)
    opened: Opened[RecordStore] = await reading.open(view, "long_term")
    store, scope, limit = opened.store, opened.scope, options.limit
    start = LAST_POSITION if newest_first else 0
    if after:
        start = await position_of(view.parts.history, opened, after)
    if options.where or options.conversation or options.since or options.until:
        page = await store.matching(
            scope, only, after=start, limit=limit, newest_first=newest_first
        )
    else:
        page = await store.page(
            scope, kinds=options.kinds, after=start, limit=limit, newest_first=newest_first
        )
    reading.found(view.space, (record.id for record in page))
    return page


async def list_conversations(
    reading: Reading, view: View, after: str | None, limit: int | None
) -> list[Conversation]:
    opened: Opened[RecordStore] = await reading.open(view, "long_term")
    tallies = sorted(await opened.store.tallies(opened.scope), key=_order)
    if after is not None:
        last = _place_of(after, tallies)
        tallies = [each for each in tallies if _order(each) > last]
    tallies, found = tallies[:limit], list[Conversation]()
    for start in range(0, len(tallies), _PAGE):
        page = {each.opener[1]: each for each in tallies[start : start + _PAGE]}
        records = await load(opened.store, opened.scope, Record, page)
        found += (_conversation(each, records.get(id)) for id, each in page.items())
        await give_way()
    reading.found(view.space, (each.opener[1] for each in tallies[:MAX_PAGE]))
    return found


def _order(tally: Tally) -> tuple[float, str]:
    return -tally.last, tally.conversation


def _place_of(after: str, tallies: list[Tally]) -> tuple[float, str]:
    for each in tallies:
        if each.conversation == after:
            return _order(each)
    if cursor := _CURSOR.fullmatch(after):
        return -int(cursor[1]) / 1_000_000, cursor[2]
    raise NotFound(
        f"No conversation has the id {after[:100]!r} to page from. Pass the conversation itself, "
        "or its cursor."
    )


def _conversation(tally: Tally, opener: Record | None) -> Conversation:
    return Conversation(
        tally.conversation,
        _EPOCH + timedelta(seconds=tally.first),
        _EPOCH + timedelta(seconds=tally.last),
        tally.messages,
        opening_of(opener) if opener else "",
    )


def opening_of(message: Record) -> str:
    said = message.text[slice(*recallable(message))]
    words = " ".join(said.split(maxsplit=_OPENING)[:_OPENING])
    return words if len(words) <= _OPENING else words[: _OPENING - 1].rstrip() + "…"
