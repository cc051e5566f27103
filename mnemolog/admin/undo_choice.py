"""The events that carry out a rollback, a revert or an undo."""

from collections.abc import Mapping
from datetime import datetime
from functools import partial
from typing import NamedTuple

from mnemolog.errors import InvalidInput, NotFound
from mnemolog.events.base import Control, Derived, Entry, MemorySave, Write
from mnemolog.events.log import History
from mnemolog.events.names import conversation_name, event_name, source_name
from mnemolog.events.saves import Reverted, RolledBack, TakenBack
from mnemolog.events.survival import in_effect, passed_over, recorded_by
from mnemolog.events.values import new_id
from mnemolog.history.excerpt import Excerpt, journal_with
from mnemolog.history.journal import Journal, Standing, read_journal
from mnemolog.history.points import point_at
from mnemolog.producers.drafts import Draft
from mnemolog.producers.selection import Selector, in_parts, rollback_target, to_revert
from mnemolog.projections.base import Ties

_PART = "part."
# Up to so many positions are looked up one by one.
_FEW = 20


class Writes(NamedTuple):
    """Positions, each with the id that the write there must have, if that is known."""

    items: Mapping[int, str | None]


# The point to roll back to, what to revert, or the writes to take back.
Undo = int | datetime | Selector | Writes


async def choose(
    history: History, space: str, last: int, undone: Undo, now: datetime
) -> list[Draft]:
    """`undo_drafts`, from as little of the history as will do."""
    if isinstance(undone, datetime):
        position, later = await point_at(history, space, undone, now, last)
        if later:
            return undo_drafts(await read_journal(history, space), space, undone, now)
        undone = position

    async def read(excerpt: Excerpt) -> None:
        await excerpt.read_back(last)
        if isinstance(undone, Selector):
            await read_selected(excerpt, undone, Ties(conversation=False, several_origins=True))
        elif isinstance(undone, Writes):
            await _read_writes(excerpt, undone)
        else:
            await excerpt.read_back(undone)

    return undo_drafts(await journal_with(history, space, last, read), space, undone, now)


async def read_selected(excerpt: Excerpt, selector: Selector, ties: Ties) -> list[Entry]:
    """Read the events that a selector may name, and their strands. Return the former."""
    names = [name for id in selector.ids or () for name in (id, event_name(id))]
    names += [conversation_name(selector.conversation)] if selector.conversation else []
    names += [source_name(selector.source)] if selector.source else []
    named = await excerpt.read(names)
    await excerpt.strands(named, ties)
    return named


def undo_drafts(journal: Journal, space: str, undone: Undo, now: datetime) -> list[Draft]:
    if not journal.entries:
        raise NotFound(f"There is no space called {space!r}. Nothing was changed.")
    if isinstance(undone, Writes):
        return _as_one_call(_taking_back(journal, undone))
    if isinstance(undone, Selector):
        hidden = [event.id for _, event in to_revert(journal.entries, undone)]
        return _as_one_call([Draft(Reverted, {"events": part}) for part in in_parts(hidden)])
    target = rollback_target(journal.entries, undone, now)
    if isinstance(undone, datetime) and target:
        kept = recorded_by(journal.entries, undone, now)
        if later := passed_over(journal.entries, kept):
            return _as_one_call(_around(journal, target.position, later))
    return [Draft(RolledBack, {"to": target.event.id if target else None})]


def _as_one_call(drafts: list[Draft]) -> list[Draft]:
    """The ids of a call's several events lead to each other, so that an undo can take them all."""
    if len(drafts) == 1:
        return drafts
    name = partial(_part_id, new_id(), len(drafts))
    return [Draft(cls, {**fields, "id": name(n)}) for n, (cls, fields) in enumerate(drafts)]


def _part_id(call: str, parts: int, number: int) -> str:
    return f"{_PART}{call}.{parts}.{number}"


def _ids_of_its_call(event: MemorySave) -> list[str]:
    match event.id.removeprefix(_PART).split("."):
        case [call, parts, _] if event.id.startswith(_PART) and parts.isdecimal():
            return [_part_id(call, int(parts), n) for n in range(min(int(parts), 1_000_000))]
    return [event.id]


async def _read_writes(excerpt: Excerpt, writes: Writes) -> None:
    positions = sorted(writes.items)
    ranges = (
        [(positions[0], positions[-1])]
        if len(positions) > _FEW
        else zip(positions, positions, strict=True)
    )
    found = [e for first, last in ranges for e in await excerpt.read_between(first - 1, last)]
    ids = (id for at, event in found if at in writes.items for id in _ids_of_its_call(event))
    await excerpt.read(map(event_name, ids))


def _taking_back(journal: Journal, writes: Writes) -> list[Draft]:
    found = dict(journal.among(writes.items))
    for position, item in writes.items.items():
        event = found.get(position)
        if event is None or (item is not None and item not in (event.id, vars(event).get("item"))):
            raise NotFound(
                f"Position {position} is not {'that' if event else 'a'} write of this space, or it "
                "was erased. `mnemolog history` lists them. Nothing was changed."
            )
        if not isinstance(event, Write | RolledBack | Reverted):
            raise (NotFound if isinstance(event, Derived) else InvalidInput)(
                f"Position {position} is not a write, a revert or a rollback, but an event of the "
                f"type {event.type}. {_advice(event)} Nothing was changed."
            )
    ids = {id for event in found.values() for id in _ids_of_its_call(event)}
    counting = journal.at().counting.keys() | in_effect(journal.entries).keys()
    chosen = {e.id: e for at, e in journal.entries if e.id in ids and at in counting}
    if not chosen:
        raise NotFound(f"What position {max(found)} did is already undone. Nothing was changed.")
    cls = TakenBack if any(isinstance(event, Control) for event in chosen.values()) else Reverted
    return [Draft(cls, {"events": part}) for part in in_parts(list(chosen))]


def _advice(event: MemorySave) -> str:
    if isinstance(event, Derived):
        return "Undo the write that it was derived from, or delete a wrong fact by its id."
    return "An erase or a fork cannot be undone."


def _around(journal: Journal, position: int, later: frozenset[str]) -> list[Draft]:
    """A rollback to a position, less the events before it that are dated later.

    If one of those is itself a rollback or a revert, it goes back to before that one, and what was
    written since is written again.
    """

    def writes(standing: Standing) -> dict[int, Entry]:
        return {at: e for at, e in standing.counting.items() if not isinstance(e.event, Derived)}

    wanted = writes(journal.at(position, without=later))
    if not wanted.keys() <= writes(journal.at(position)).keys():
        undos = (at for at, e in journal.entries if isinstance(e, Control) and e.id in later)
        position = journal.last_write_before(next(undos))
    held, target = writes(journal.at(position)), rollback_target(journal.entries, position)
    unwanted = [event.id for at, event in held.values() if at not in wanted]
    return [
        Draft(RolledBack, {"to": target.event.id if target else None}),
        *(Draft(Reverted, {"events": part}) for part in in_parts(unwanted) if part),
        *(_again(event) for at, event in wanted.values() if at not in held),
    ]


def _again(event: MemorySave) -> Draft:
    fields = {name: value for name, value in event if name not in MemorySave.model_fields}
    return Draft(
        type(event), fields | ({"at": event.happened_at} if isinstance(event, Write) else {})
    )
