"""A rollback or a revert, from the choice of its events to its report."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from mnemolog.errors import NotFound, ProjectionBehind, Unavailable
from mnemolog.events.base import Control, Derived, Entry, Logged, MemorySave, Write
from mnemolog.events.derived import FactRetracted, FactsExtracted
from mnemolog.events.saves import EntityCreated, Reverted, RolledBack
from mnemolog.events.survival import passed_over, recorded_by
from mnemolog.history.changes import Change, deltas
from mnemolog.history.journal import Journal, Standing, read_journal
from mnemolog.history.strands import conversation_name, names_of
from mnemolog.producers.drafts import Draft, stamp
from mnemolog.producers.selection import Selector, in_parts, rollback_target, to_revert
from mnemolog.runtime.parts import Parts

# The point to roll back to, or what to revert.
Undo = int | datetime | Selector
# These answer to an id that is not the name of their strand.
_NAMED_OTHERWISE = {EntityCreated, FactRetracted, FactsExtracted}


@dataclass(frozen=True)
class Undone:
    """What a rollback or a revert changed. `rollback(to=undo)` undoes it in turn."""

    space: str
    # Of the rollback or revert event. In a dry run, of the space's last event.
    position: int
    undo: int
    dry_run: bool
    changes: list[Change]


async def undo(parts: Parts, space: str, operation: str, undone: Undo, dry_run: bool) -> Undone:
    await parts.log.open()
    journal = await read_journal(parts.history, space)
    drafts = undo_drafts(journal, space, undone, parts.clock())
    if dry_run:
        start = position = journal.last
        after = foreseen(journal, drafts, parts.clock())
    else:
        made = await parts.writer.publish(space, operation, drafts)
        start, position = made[0].position - 1, made[-1].position
        # Writes that slipped in since the history was read belong in the report and the undo.
        with contextlib.suppress(Unavailable, ProjectionBehind):
            journal = await read_journal(parts.history, space, upto=position)
        after = journal.at(position) if journal.last >= position else _with(journal, made)
    now = parts.clock()
    found = await deltas(parts.workers.projections, journal.at(start), after, then=now, now=now)
    return Undone(
        space=space,
        position=position,
        undo=journal.last_write_before(start + 1),
        dry_run=dry_run,
        changes=[delta.described() for delta in found],
    )


def undo_drafts(journal: Journal, space: str, undone: Undo, now: datetime) -> list[Draft]:
    if not journal.entries:
        raise NotFound(f"There is no space called {space!r}. Nothing was changed.")
    if isinstance(undone, Selector):
        try:
            chosen = to_revert(_strands_of(journal, undone), undone)
        except NotFound:  # The whole history tells why.
            chosen = to_revert(journal.entries, undone)
        hidden = [event.id for _, event in chosen]
        return [Draft(Reverted, {"events": part}) for part in in_parts(hidden)]
    target = rollback_target(journal.entries, undone, now)
    if isinstance(undone, datetime) and target:
        kept = recorded_by(journal.entries, undone, now)
        if later := passed_over(journal.entries, kept):
            return _around(journal, target.position, later)
    return [Draft(RolledBack, {"to": target.event.id if target else None})]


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


def _strands_of(journal: Journal, selector: Selector) -> list[Entry]:
    """Of the events that count, a part that has all that a selector can take."""
    now, ids, source = journal.at(), selector.ids or frozenset(), selector.source
    names = {*ids, *map(conversation_name, filter(None, [selector.conversation]))}
    for _, event in now.counting.values():
        if (
            event.id in ids
            or (source and vars(event).get("source") == source)
            or (type(event) in _NAMED_OTHERWISE and selector.matches(event))
        ):
            names.update(names_of(event))
    return now.events(journal.strands.tied_to(names))


def foreseen(journal: Journal, drafts: Sequence[Draft], now: datetime) -> Standing:
    """How the space would stand if the drafts were published."""
    position, last = journal.entries[-1]
    made = [Logged(n, e) for n, e in enumerate(stamp(drafts, last.space, now), position + 1)]
    return _with(journal, made)


def _with(journal: Journal, made: Sequence[Entry]) -> Standing:
    if all(isinstance(event, Control) for _, event in made):
        return journal.after(made)
    return Journal([*journal.entries, *made], journal.erasures).at()
