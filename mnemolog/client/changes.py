"""What differs between two states of a space, tier by tier, in the terms that a user knows."""

import asyncio
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NamedTuple

from mnemolog.client.wiring.parts import Parts
from mnemolog.events.base import Entry
from mnemolog.events.survival import surviving
from mnemolog.projections.base import Key, Projection, State
from mnemolog.projections.long_term.fold import Record
from mnemolog.projections.long_term.summaries import Summary
from mnemolog.projections.semantic.facts import Testimony
from mnemolog.projections.semantic.graph import Edge, Node
from mnemolog.projections.short_term.fold import Conversation, Slot
from mnemolog.projections.working.fold import Task
from mnemolog.workers.folding import Changes, Poisoned, fold_one
from mnemolog.workers.journal import Standing
from mnemolog.workers.strands import expiring

Document = dict[str, Any]

_TIERS = ("long_term", "short_term", "working", "semantic")
# The other kinds of state, and these fields, are the folds' own bookkeeping.
_ITEMS = {Record, Summary, Conversation, Slot, Task, Node, Edge, Testimony}
_BOOKKEEPING = {"space", "position", "event_id", "fingerprint", "began", "slots_expire_at"}
_BOOKKEEPING |= {"implied", "version", "links", "names"}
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
    key: Key
    was: State | None
    state: State | None

    def described(self) -> Change:
        tier, key, was, state = self
        before, after = (_fields(each) if each else None for each in (was, state))
        latest = state or was
        assert latest is not None
        kind, name, summary = _describe(key, latest)
        action: Literal["added", "removed", "changed"] = (
            "added" if was is None else "removed" if state is None else "changed"
        )
        return Change(tier, kind, name, action, summary, before, after)


async def deltas(
    parts: Parts, before: Standing, after: Standing, *, then: datetime, now: datetime
) -> list[Delta]:
    """Folds only the strands in which the two differ. Expiry is judged at `then`, and at `now`."""
    names = before.apart_from(after)
    lapsing = expiring(before.counting.values(), *sorted((then, now))) if then != now else []
    found: list[Delta] = []
    for projection in _tiers(parts):
        wanted = names.union(lapsing) if projection.name in ("short_term", "working") else names
        old, new = await before.fold_beside(after, projection, wanted)
        found += _compare(projection.name, old.states, then, new.states, now)
    return found


class Folded:
    """A space's tiers, folded in memory. It passes over an event that would park the space."""

    def __init__(self, parts: Parts) -> None:
        self._projections = _tiers(parts)
        self._states: dict[str, Changes] = {p.name: {} for p in self._projections}

    @classmethod
    async def of(cls, parts: Parts, history: Sequence[Entry]) -> "Folded":
        folded = cls(parts)
        for count, entry in enumerate(surviving(history), 1):
            for projection in folded._projections:
                folded._fold(projection, entry)
            if count % _YIELD_EVERY == 0:
                await asyncio.sleep(0)
        return folded

    def step(self, entry: Entry) -> tuple[list[Change], list[str]]:
        """Fold one more event. Return what it changed, and the tiers that cannot apply it."""
        changes: list[Change] = []
        failed, now = [], entry.event.recorded_at
        for projection in self._projections:
            before = self._fold(projection, entry)
            if before is None:
                failed.append(projection.name)
                continue
            after = {key: self._states[projection.name][key] for key in before}
            changes += map(Delta.described, _compare(projection.name, before, now, after, now))
        return changes, failed

    def changes_to(self, later: "Folded", *, then: datetime, now: datetime) -> list[Change]:
        """Expiry is judged at `then` for this state, and at `now` for the later one."""
        return [
            delta.described()
            for tier, states in self._states.items()
            for delta in _compare(tier, states, then, later._states[tier], now)
        ]

    def _fold(self, projection: Projection, entry: Entry) -> Changes | None:
        """Apply an event, and return the states that it replaced."""
        known = self._states[projection.name]
        try:
            made = fold_one(projection, known, entry, complete=True)
        except Poisoned:
            return None
        replaced = {key: known.get(key) for key in made}
        known |= made
        return replaced


def _tiers(parts: Parts) -> list[Projection]:
    return [parts.projectors[name].projection for name in _TIERS if name in parts.projectors]


def _compare(
    tier: str,
    old: Mapping[Key, State | None],
    then: datetime,
    new: Mapping[Key, State | None],
    now: datetime,
) -> Iterator[Delta]:
    for key in {**old, **new}:
        was, state = _shown(old, key, then), _shown(new, key, now)
        if was is not state and not (was and state and _look_alike(was, state)):
            yield Delta(tier, key, was, state)


def _look_alike(one: State, other: State) -> bool:
    # JSON is compared, as `==` takes 1 for True.
    if one.model_dump_json() == other.model_dump_json():
        return True
    return json.dumps(_fields(one)) == json.dumps(_fields(other))


def _shown(states: Mapping[Key, State | None], key: Key, at: datetime) -> State | None:
    state = states.get(key)
    if state is None or type(state) not in _ITEMS or not state.is_live(at):
        return None
    if isinstance(state, Testimony) and not state.claims:
        return None
    if isinstance(state, Slot):
        home = states.get(Conversation.key(state.conversation))
        if state.held is None or (home and not home.is_live(at)):
            return None
    return state


def _fields(state: State) -> Document:
    if isinstance(state, Slot) and state.held:
        return {"conversation": state.conversation, **_fields(state.held)}
    fields = state.model_dump(mode="json", exclude=_BOOKKEEPING)
    if fields.get("pinned") is False:
        del fields["pinned"]
    return {name: value for name, value in fields.items() if value not in (None, [], {})}


def _describe(key: Key, state: State) -> tuple[str, str, str]:
    """An item's kind, its id and a line about it."""
    match state:
        case Record():
            return state.kind, key.name, state.text
        case Slot(held=held) if held:
            return *key, f"in the window of {state.conversation}"
        case Conversation():
            return *key, f"{len(state.window)} in the window"
        case Task():
            return *key, f"{state.task_type}: {state.status}"
        case Testimony():
            said = map(str, state.claims)
            return "facts", state.item, "; ".join(said)
        case Node():
            return key.kind, ":".join(state.ref), json.dumps(state.properties, ensure_ascii=False)
        case Edge(link=link):
            name = f"{':'.join(link.start)} {link.type} {':'.join(link.end)}"
            return key.kind, name, json.dumps(state.properties, ensure_ascii=False)
    return *key, str(getattr(state, "text", ""))
