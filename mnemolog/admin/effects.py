"""What a rollback, a revert or an erase changes in each tier, worked out from its own strands."""

from collections.abc import Sequence
from contextlib import suppress

from mnemolog.events.base import Control, Entry, Logged, MemorySave
from mnemolog.events.log import TooMany
from mnemolog.history.changes import Delta, compare, deltas, worded
from mnemolog.history.excerpt import Excerpt
from mnemolog.history.folding import Poisoned, Snapshot
from mnemolog.history.journal import Journal, Standing, read_journal
from mnemolog.history.redoing import redone, subjects_events
from mnemolog.process.turns import give_way
from mnemolog.projections.base import Address, Projection
from mnemolog.reads.past.pin import NO_SHORT_CUT, Pin
from mnemolog.reads.views import is_small
from mnemolog.runtime.parts import Parts

_TRIES = 3


class _Moved(Exception):
    """The space was written to while a live store was being read."""


async def foreseen_effect(
    parts: Parts, space: str, events: Sequence[MemorySave], erased: Sequence[Entry] = ()
) -> tuple[int, list[Delta]]:
    """The space's last position, and what publishing these events after it would change."""
    for _ in range(_TRIES):
        last = await parts.history.last_position(space)
        planned = [Logged(position, event) for position, event in enumerate(events, last + 1)]
        try:
            return last, await _in_part(parts, space, last, planned[-1].position, planned, erased)
        except _Moved:
            continue
        except (*NO_SHORT_CUT, Poisoned):
            break
    journal, now = await read_journal(parts.history, space), parts.clock()
    before, after = journal.at(), standing_after(journal, events)
    return journal.last, await deltas(parts.workers.projections, before, after, then=now, now=now)


async def effect(parts: Parts, space: str, start: int, end: int) -> list[Delta]:
    """What the events after one position, up to another, have changed."""
    if (found := await recent_effect(parts, space, start, end)) is not None:
        return found
    journal, now = await read_journal(parts.history, space, upto=end), parts.clock()
    before, after = journal.at(start), journal.at(end)
    return await deltas(parts.workers.projections, before, after, then=now, now=now)


async def recent_effect(parts: Parts, space: str, start: int, end: int) -> list[Delta] | None:
    """`effect`, or None if it would take the whole history."""
    for _ in range(_TRIES):
        with suppress(_Moved):
            try:
                return await _in_part(parts, space, start, end, (), ())
            except (*NO_SHORT_CUT, Poisoned):
                break
    return None


def standing_after(journal: Journal, events: Sequence[MemorySave]) -> Standing:
    """How the space would stand if the events were published."""
    made = [Logged(position, event) for position, event in enumerate(events, journal.last + 1)]
    if all(isinstance(event, Control) for event in events):
        return journal.after(made)
    return Journal([*journal.entries, *made], journal.erasures).at()


async def _in_part(
    parts: Parts,
    space: str,
    start: int,
    end: int,
    planned: Sequence[Entry],
    erased: Sequence[Entry],
) -> list[Delta]:
    last, now = start if planned else await parts.history.last_position(space), parts.clock()
    if await is_small(parts.history, space, last):
        raise TooMany
    excerpt = await Excerpt.of(parts.history, space, last)
    excerpt.add([*planned, *erased])
    changed = [*await excerpt.differing(start, max(end, last)), *erased]
    found: list[Delta] = []
    for projection in worded(parts.workers.projections):
        await give_way()
        if projection.shared:
            found += await _in_shared(parts, projection, excerpt, changed, start, end)
            continue
        if projection.by_item:
            links = projection.wording is None or projection.wording.shows_links
            positions = await excerpt.strands(changed, projection.ties, links=links)
            journal = await excerpt.journal()
            sides = [journal.at(position).events(positions) for position in (start, end)]
            old, new = [await Snapshot({}).then(projection, events) for events in sides]
        else:
            whole = await read_journal(parts.history, space, upto=last)
            kept = whole.entries[: whole.count_upto(last)]
            journal = Journal([*kept, *planned], whole.erasures)
            old, new = [await journal.at(position).fold(projection) for position in (start, end)]
        found += compare(projection, old.states, now, new.states, now)
    return found


async def _in_shared(
    parts: Parts,
    projection: Projection,
    excerpt: Excerpt,
    changed: Sequence[Entry],
    start: int,
    end: int,
) -> list[Delta]:
    assert projection.shared is not None
    events = await subjects_events(excerpt, projection.shared, changed)
    if not any(type(event) in projection.shared.made_by for _, event in events):
        return []
    journal, projector = await excerpt.journal(), parts.workers.projector(projection.name)
    pin, store, now = await Pin.of(parts, projector, excerpt.space), projector.store, parts.clock()
    if pin.last != excerpt.upto:
        raise _Moved
    old, new = [
        {} if at == pin.last else await redone(projection, store, pin.scope, events, journal.at(at))
        for at in (start, end)
    ]
    addresses = [Address(excerpt.space, key) for key in {**old, **new}]
    stored = {a.key: s for a, s in (await store.load(pin.scope.generation, addresses)).items()}
    if not await pin.holds():
        raise _Moved
    return list(compare(projection, {**stored, **old}, now, {**stored, **new}, now))
