"""Notes whose time is up.

A fold has no clock, so an expiry is an event: the first read to find a note overdue logs a revert
of that note's saves. Every tier, and all that was derived, then follows as after any revert. As it
names events and not the note's id, it cannot take a version that is saved at the same moment.
"""

from collections.abc import Collection
from datetime import datetime

from mnemolog.events.base import MemorySave
from mnemolog.events.log import History
from mnemolog.events.saves import Expired, MemoryDeleted, RecordSaved, SavedUntil
from mnemolog.history.excerpt import journal_naming
from mnemolog.producers.drafts import Draft, stamp
from mnemolog.producers.selection import in_parts
from mnemolog.runtime.parts import Parts

# How many notes one event is for.
AT_ONCE = 200


async def overdue(
    history: History, space: str, upto: int, ids: Collection[str], now: datetime
) -> list[str]:
    """The saves to take back, of those among these notes that have expired by the log's account."""
    journal = await journal_naming(history, space, ids, upto)
    saves: dict[str, list[MemorySave]] = {id: [] for id in ids}
    for _, event in journal.at(upto).events(journal.strands.naming(ids)):
        if isinstance(event, MemoryDeleted):
            saves[event.item] = []
        elif isinstance(event, RecordSaved):
            saves[event.item].append(event)
    return [
        event.id
        for each in saves.values()
        if each and isinstance(last := each[-1], SavedUntil) and last.expires_at <= now
        for event in each
    ]


async def expire(parts: Parts, space: str, ids: Collection[str], now: datetime) -> int:
    """Log that these notes have expired, unless they were renewed. Return the position to see."""
    async with parts.writer.turn(space, "expiry"):
        last = await parts.history.last_position(space)
        if not (saves := await overdue(parts.history, space, last, ids, now)):
            return last
        drafts = [Draft(Expired, {"events": part}) for part in in_parts(saves)]
        return (await parts.writer.append(stamp(drafts, space, now)))[-1].position
