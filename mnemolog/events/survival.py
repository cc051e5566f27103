"""Which of a space's events count."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from mnemolog.events.base import Control, Derived, Entry, Logged, MemorySave, Origin
from mnemolog.events.copies import fork_of
from mnemolog.events.saves import (
    Erased,
    ForkFinished,
    MemoryDeleted,
    RecordSaved,
    Reverted,
    RolledBack,
    TakenBack,
)

# How far apart the clocks of two sound machines may be.
_SKEW = timedelta(hours=1)


class _Walk(NamedTuple):
    """What walking a history backwards finds. A place is an index into the history."""

    reached: set[int]
    # Each id that is hidden, with the place up to which. A copy that comes after a revert counts.
    hidden: dict[str, int]
    # The place of each control that has its effect, with the place at which the walk goes on.
    controls: dict[int, int]


def surviving(history: Sequence[Entry]) -> list[Entry]:
    """The events to fold, in order, given one space's history from its start.

    Walk backwards and jump to each rollback's target: what is jumped over does not count, and
    that includes other rollbacks and reverts, so a rollback can undo them. An erasure counts
    wherever it stands. A derived event counts while its origins do, even in a range that was
    jumped over, so that no model is asked twice. A fork's copies count once it has finished.
    """
    reached, hidden, controls = _walk(history)
    effective = (history[place].event for place in controls)
    forks = {None, *(event.fork for event in effective if isinstance(event, ForkFinished))}
    kept = [
        entry
        for place, entry in enumerate(history)
        if (place in reached or isinstance(entry.event, Derived))
        and not isinstance(entry.event, Control)
        and place > hidden.get(entry.event.id, -1)
        and fork_of(entry.event) in forks
    ]
    if not any(isinstance(event, Derived) for _, event in kept):
        return kept
    current = current_versions(kept)
    return [entry for entry in kept if _is_founded(entry.event, current)]


def in_effect(history: Sequence[Entry]) -> dict[int, int]:
    """By position, the controls that have their effect, each with the position before its range.

    Only a rollback's range holds anything: the events that it jumps over.
    """
    return {
        history[place].position: history[onward].position if onward >= 0 else 0
        for place, onward in _walk(history).controls.items()
    }


def recorded_by(
    history: Sequence[Entry], moment: datetime, now: datetime | None = None
) -> list[Entry]:
    """The events that belong to a time. Where clocks agree, they are the history's first part.

    Each goes by its own recorded time, so a wrong clock misplaces no other. One from after `now`
    has a wrong date, and goes with the one before it. Derived events and erasures are never passed
    over, as they count by their origins, or wherever they stand.
    """
    end, later, is_early = 0, set(), True
    for place, (_, event) in enumerate(history):
        if isinstance(event, Derived | Erased):
            end += place == end and event.recorded_at <= moment
            continue
        if now is None or event.recorded_at <= now + _SKEW:
            is_early = event.recorded_at <= moment
        if is_early:
            end = place + 1
        else:
            later.add(place)
    return [entry for place, entry in enumerate(history[:end]) if place not in later]


def leaving_out(history: Sequence[Entry], ids: frozenset[str]) -> list[Entry]:
    """A history in which these events have no effect, though a rollback can still aim at them."""
    if not ids:
        return list(history)
    position, last = history[-1]

    def revert(events: list[str], id: str) -> Reverted:
        return Reverted(id=id, space=last.space, recorded_at=last.recorded_at, events=events)

    kept = [
        Logged(at, revert([], e.id) if isinstance(e, Control) and e.id in ids else e)
        for at, e in history
    ]
    return [*kept, Logged(position, revert([*ids], "left out"))]


def passed_over(history: Sequence[Entry], kept: Sequence[Entry]) -> frozenset[str]:
    """The ids of the events that stand among those that `recorded_by` kept, but are dated later."""
    if not kept or history[len(kept) - 1] is kept[-1]:
        return frozenset()
    among = {event.id for position, event in history if position < kept[-1].position}
    return frozenset(among - {event.id for _, event in kept})


def current_versions(survivors: Iterable[Entry]) -> dict[str, RecordSaved]:
    """For each record, the event that gave it its present content. A repeat is no new version."""
    current: dict[str, RecordSaved] = {}
    for _, event in survivors:
        if isinstance(event, MemoryDeleted):
            current.pop(event.item, None)
        elif isinstance(event, RecordSaved):
            known = current.get(event.item)
            if known is None or known.fingerprint() != event.fingerprint():
                current[event.item] = event
    return current


def _walk(history: Sequence[Entry]) -> _Walk:
    # Another producer's retry repeats an id, which then stands for its first copy.
    removals = {
        removal.event: removal.after
        for _, event in reversed(history)
        if isinstance(event, Erased)
        for removal in reversed(event.removed)
    }
    walk = _Walk(set(), dict.fromkeys(removals, len(history)), {})
    places = {event.id: place for place, (_, event) in reversed(list(enumerate(history)))}
    taken_back: set[str] = set()
    place = len(history) - 1
    while place >= 0:
        event, onward = history[place].event, place - 1
        walk.reached.add(place)
        if isinstance(event, Control) and event.id not in taken_back:
            if isinstance(event, Reverted):
                walk.hidden.update({id: place for id in event.events if id not in walk.hidden})
                taken_back.update(event.events if isinstance(event, TakenBack) else ())
            elif isinstance(event, RolledBack):
                onward = min(onward, _target(event, places, removals, otherwise=onward))
            walk.controls[place] = onward
        place = onward
    return walk


def _is_founded(event: MemorySave, current: dict[str, RecordSaved]) -> bool:
    def is_current(origin: Origin) -> bool:
        return origin.item in current and current[origin.item].id == origin.event

    return not isinstance(event, Derived) or all(map(is_current, event.origins))


def _target(
    rollback: RolledBack, places: dict[str, int], removals: dict[str, str | None], otherwise: int
) -> int:
    """The place of a rollback's target. A target that never existed makes it do nothing."""
    target, followed = rollback.to, set()
    while target is not None and target not in places:
        if target not in removals or target in followed:
            return otherwise
        followed.add(target)
        target = removals[target]
    return -1 if target is None else places[target]
