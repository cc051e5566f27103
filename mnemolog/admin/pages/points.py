"""The points of a space's past that a page can go to."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from mnemolog.admin.pages.rows import Row, Rows, stream_of
from mnemolog.admin.undo import last_write
from mnemolog.events.base import Entry
from mnemolog.events.log import History
from mnemolog.events.values import LAST_POSITION
from mnemolog.history.excerpt import journal_naming
from mnemolog.process.turns import give_way

# Up to so many events, a page reads a space's whole history.
_SMALL = 2000
_LATEST, _STEPS = 200, 10
_SAMPLES = 200


class Stop(NamedTuple):
    position: int
    recorded_at: datetime
    is_undo: bool


@dataclass(frozen=True)
class Moment:
    """`event` is the last one by then. `previous` and `next` pass over what was derived."""

    event: Row | None
    previous: int
    next: int | None


async def is_large(history: History, space: str) -> bool:
    return await history.count(space, upto=LAST_POSITION, most=_SMALL) == _SMALL


async def latest_writes(history: History, space: str, upto: int) -> list[Entry]:
    """Some hundreds of the last events up to a position that are not derived, oldest first."""
    found: list[Entry] = []
    for _ in range(_STEPS):
        page = await history.latest(space, upto, _LATEST)
        found = _written(page) + found
        if len(page) < _LATEST or len(found) >= _LATEST:
            break
        upto = page[0].position - 1
        await give_way()
    return found


async def stops(history: History, space: str) -> list[Stop]:
    """Where the slider can stop: at every write of a small space.

    In a large one, at the latest writes, at each rollback and erasure, and at an even sample.
    """
    if not await is_large(history, space):
        chosen = _written(await history.events(space))
    else:
        last = await history.last_position(space)
        [(first, _)] = await history.events(space, limit=1)
        chosen = await latest_writes(history, space, last)
        sweeping = await journal_naming(history, space, [], last)
        chosen += (entry for entry in sweeping.entries if stream_of(entry.event) == "undo")
        for position in range(first, last, (last - first) // _SAMPLES + 1):
            chosen += await history.latest(space, position, 1)
    events = sorted(dict(chosen).items())
    return [Stop(at, event.recorded_at, stream_of(event) == "undo") for at, event in events]


async def moment_at(history: History, space: str, position: int | None) -> Moment:
    position = LAST_POSITION if position is None else position
    following = await _next_write(history, space, position)
    if not (last := await history.latest(space, position, 1)):
        return Moment(None, 0, following)
    row = (await Rows.about(history, space, last)).of(last[0])
    return Moment(row, await last_write(history, space, row.position - 1), following)


async def _next_write(history: History, space: str, after: int) -> int | None:
    while page := await history.events(space, after=after, limit=_LATEST):
        if writes := _written(page):
            return writes[0].position
        after = page[-1].position
    return None


def _written(entries: list[Entry]) -> list[Entry]:
    return [entry for entry in entries if stream_of(entry.event) != "derived"]
