"""Which of a space's events belong to a time."""

from contextlib import suppress
from datetime import datetime

from mnemolog.events.base import Entry
from mnemolog.events.log import History, TooMany
from mnemolog.events.survival import passed_over, recorded_by
from mnemolog.history.excerpt import MOST
from mnemolog.history.journal import read_journal


async def point_at(
    history: History, space: str, moment: datetime, now: datetime, upto: int
) -> tuple[int, frozenset[str]]:
    """The last position that belongs to a time, and the ids before it that are dated later."""
    known = await _from_the_last_early(history, space, moment, upto)
    kept = recorded_by(known, moment, now)
    return kept[-1].position if kept else 0, passed_over(known, kept)


async def _from_the_last_early(
    history: History, space: str, moment: datetime, upto: int
) -> list[Entry]:
    """The end of the history. All that it leaves out was recorded by the moment."""
    with suppress(TooMany):
        late = await history.recorded_after(space, moment, most=MOST)
        start = min([upto, *(position - 1 for position in late)])
        if await history.count(space, after=start, upto=upto, most=MOST) < MOST:
            rest = await history.events(space, after=start, upto=upto)
            return await history.latest(space, start, 1) + rest
    journal = await read_journal(history, space, upto=upto)
    return journal.entries[: journal.count_upto(upto)]
