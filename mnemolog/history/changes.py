"""What differs between two states of a space, tier by tier, in the terms that a user knows."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NamedTuple

from mnemolog.events.base import Entry
from mnemolog.events.survival import surviving
from mnemolog.history.folding import Changes, Poisoned, fold_one
from mnemolog.history.journal import Standing
from mnemolog.history.strands import expiring
from mnemolog.process.turns import give_way
from mnemolog.projections.base import Key, Projection, State, Wording

Document = dict[str, Any]

_YIELD_EVERY = 200


@dataclass(frozen=True)
class Change:
    """One item of one tier. `before` and `after` are its fields, and `summary` is for people."""

    tier: str
    kind: str
    id: str
    action: Literal["added", "removed", "changed"]
    summary: str = ""
    before: Document | None = None
    after: Document | None = None


class Delta(NamedTuple):
    """A change that is not put into words yet, which costs more than finding it."""

    tier: str
    wording: Wording
    key: Key
    was: State | None
    state: State | None

    def described(self) -> Change:
        tier, wording, key, was, state = self
        before, after = (wording.fields(each) if each else None for each in (was, state))
        latest = state or was
        assert latest is not None
        kind, name, summary = wording.label(key, latest)
        action: Literal["added", "removed", "changed"] = (
            "added" if was is None else "removed" if state is None else "changed"
        )
        return Change(tier, kind, name, action, summary, before, after)


async def deltas(
    projections: Iterable[Projection],
    before: Standing,
    after: Standing,
    *,
    then: datetime,
    now: datetime,
) -> list[Delta]:
    """Folds only the strands in which the two differ. Expiry is judged at `then`, and at `now`."""
    names = before.apart_from(after)
    lapsing = expiring(before.counting.values(), *sorted((then, now))) if then != now else []
    found: list[Delta] = []
    for projection in worded(projections):
        wanted = names.union(lapsing) if projection.expires else names
        old, new = await before.fold_beside(after, projection, wanted)
        found += compare(projection, old.states, then, new.states, now)
    return found


class Folded:
    """A space's tiers, folded in memory. It skips an event that would park the space."""

    def __init__(self, projections: Iterable[Projection]) -> None:
        self._projections = worded(projections)
        self._states: dict[str, Changes] = {p.name: {} for p in self._projections}

    @classmethod
    async def of(cls, projections: Iterable[Projection], history: Sequence[Entry]) -> "Folded":
        folded = cls(projections)
        for count, entry in enumerate(surviving(history), 1):
            for projection in folded._projections:
                made = folded._made(projection, entry, is_refold=True)
                folded._states[projection.name] |= made or {}
            if count % _YIELD_EVERY == 0:
                await give_way()
        return folded

    def step(self, entry: Entry) -> tuple[list[Change], list[str]]:
        """Fold one more event. Return what it changed, and the tiers that cannot apply it.

        If it raises RefoldNeeded, nothing has changed.
        """
        made = [(p, self._made(p, entry, is_refold=False)) for p in self._projections]
        changes: list[Change] = []
        now = entry.event.recorded_at
        for projection, after in made:
            known = self._states[projection.name]
            before = {key: known.get(key) for key in after or ()}
            known |= after or {}
            changes += map(Delta.described, compare(projection, before, now, after or {}, now))
        return changes, [projection.name for projection, after in made if after is None]

    def changes_to(self, later: "Folded", *, then: datetime, now: datetime) -> list[Change]:
        """Expiry is judged at `then` for this state, and at `now` for the later one."""
        return [
            delta.described()
            for p in self._projections
            for delta in compare(p, self._states[p.name], then, later._states[p.name], now)
        ]

    def _made(self, projection: Projection, entry: Entry, *, is_refold: bool) -> Changes | None:
        """The states that an event makes, or None if it cannot be applied."""
        known = self._states[projection.name]
        try:
            return fold_one(projection, known, entry, complete=True, is_refold=is_refold)
        except Poisoned:
            return None


def worded(projections: Iterable[Projection]) -> list[Projection]:
    ranked = [(p.wording.order, p) for p in projections if p.wording]
    return [projection for _, projection in sorted(ranked, key=lambda pair: pair[0])]


def compare(
    projection: Projection,
    old: Mapping[Key, State | None],
    then: datetime,
    new: Mapping[Key, State | None],
    now: datetime,
) -> Iterator[Delta]:
    wording = projection.wording
    assert wording is not None

    def shown(states: Mapping[Key, State | None], key: Key, at: datetime) -> State | None:
        state = states.get(key)
        return state if state and state.is_live(at) and wording.shows(state, states, at) else None

    for key in {**old, **new}:
        was, state = shown(old, key, then), shown(new, key, now)
        if was is not state and not (was and state and _look_alike(wording, was, state)):
            yield Delta(projection.name, wording, key, was, state)


def _look_alike(wording: Wording, one: State, other: State) -> bool:
    # JSON is compared, as `==` takes 1 for True.
    if one.model_dump_json() == other.model_dump_json():
        return True
    return json.dumps(wording.fields(one)) == json.dumps(wording.fields(other))
