"""A rollback, a revert or an undo, from its events to its report."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from mnemolog.admin.effects import effect, foreseen_effect
from mnemolog.admin.undo_choice import Undo, choose
from mnemolog.errors import NotFound, ProjectionBehind, SpaceMoved, Unavailable
from mnemolog.events.base import Derived, Entry
from mnemolog.events.log import History
from mnemolog.events.saves import TakenBack
from mnemolog.history.changes import Change
from mnemolog.producers.drafts import Draft, stamp
from mnemolog.producers.selection import in_parts
from mnemolog.runtime.parts import Parts

_PAGE = 20


@dataclass(frozen=True)
class Undone:
    """What a rollback, a revert or an undo changed. `space.undo` takes it, to take it back."""

    space: str
    # Of the event that it appended. In a dry run, of the space's last event: pass it as `if_at`.
    position: int
    # A point for `rollback`, which drops all later writes as well. It is not for `space.undo`.
    undo: int
    dry_run: bool
    changes: list[Change]


async def undo(
    parts: Parts, space: str, operation: str, undone: Undo, dry_run: bool, if_at: int | None = None
) -> Undone:
    history = parts.history
    await parts.log.open()
    if not (last := await history.last_position(space)):
        raise NotFound(f"There is no space called {space!r}. Nothing was changed.")
    if if_at is not None:
        await _check_unmoved(history, space, if_at, last)
    drafts = await choose(history, space, last, undone, parts.clock())
    last, found = await foreseen_effect(parts, space, stamp(drafts, space, parts.clock()))
    position, before = last, await last_write(history, space, last)
    if not dry_run:
        if if_at is not None:
            await _check_unmoved(history, space, if_at, await history.last_position(space))
        made = await parts.writer.publish(space, operation, drafts)
        start, position = made[0].position - 1, made[-1].position
        slipped_in = None
        # Writes that slipped in since the history was read belong in the report and the undo.
        with suppress(Unavailable, ProjectionBehind):
            if start > last and await history.count(space, after=last, upto=start, most=1):
                slipped_in = before = await last_write(history, space, start)
                if if_at is None or before <= if_at:
                    found = await effect(parts, space, start, position)
        if if_at is not None and slipped_in and slipped_in > if_at:
            await _withdraw(parts, operation, made)
            raise _moved(if_at, slipped_in, "It was taken back at once, so nothing has changed.")
    return Undone(space, position, before, dry_run, [delta.described() for delta in found])


async def _check_unmoved(history: History, space: str, if_at: int, last: int) -> None:
    """What enrichers append is no move: it counts only while its sources do."""
    if (written := await last_write(history, space, last)) > if_at:
        raise _moved(if_at, written, "Nothing was changed.")
    if if_at > last:
        raise NotFound(
            f"if_at is {if_at}, but the space ends at position {last}. Pass the `position` of a "
            "dry run. Nothing was changed."
        )


async def _withdraw(parts: Parts, operation: str, made: Sequence[Entry]) -> None:
    """No log can refuse an append by what came just before it, so it is made and taken back."""
    drafts = [Draft(TakenBack, {"events": part}) for part in in_parts([e.id for _, e in made])]
    await parts.writer.publish(made[0].event.space, operation, drafts)


def _moved(if_at: int, written: int, outcome: str) -> SpaceMoved:
    return SpaceMoved(
        f"The space was written to at position {written}, after {if_at}. {outcome} "
        "Look at a new dry run, and pass its position."
    )


async def last_write(history: History, space: str, upto: int) -> int:
    """The position of the last event up to one that is not derived, or 0."""
    while page := await history.latest(space, upto, _PAGE):
        for position, event in reversed(page):
            if not isinstance(event, Derived):
                return position
        upto = page[0].position - 1
    return 0
