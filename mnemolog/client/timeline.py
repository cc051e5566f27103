"""A space's history: looking at it, and changing which of its events count."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from mnemolog.client.changes import Change, deltas
from mnemolog.client.erasure import Erasure, erase
from mnemolog.client.handle import Handle
from mnemolog.client.loop import Blocking, blocking, on_core
from mnemolog.client.views import Past, Point, check_point
from mnemolog.errors import InvalidInput, NotFound, ProjectionBehind, Unavailable
from mnemolog.events.base import Control, Derived, Entry, Logged, MemorySave, Write
from mnemolog.events.saves import EntityCreated, RecordSaved, Reverted, RolledBack
from mnemolog.events.survival import leaving_out, passed_over, recorded_by, surviving
from mnemolog.producers.drafts import Draft, stamp
from mnemolog.producers.selection import (
    Selector,
    concerning,
    in_parts,
    rollback_target,
    to_revert,
)
from mnemolog.workers.journal import Journal, Standing, read_journal
from mnemolog.workers.strands import conversation_name, names_of

# The point to roll back to, or what to revert.
Undo = int | datetime | Selector


@dataclass(frozen=True)
class Undone:
    """What a rollback or a revert changed. `rollback(to=undo)` undoes it in turn."""

    space: str
    # Of the rollback or revert event. In a dry run, of the space's last event.
    position: int
    undo: int
    dry_run: bool
    changes: list[Change]


@dataclass(frozen=True)
class Revision:
    """One event of a history, and whether it counts."""

    position: int
    event: MemorySave
    # False if it is rolled back or reverted, or was derived from what no longer counts.
    counts: bool
    # A record's text in this version.
    text: str | None
    source: str | None
    recorded_at: datetime


class AsyncTimeline(Handle):
    @on_core
    async def rollback(self, *, to: Point, dry_run: bool = False) -> Undone:
        """Return the whole space, in every tier, to how it was at a position or a recorded time.

        The event at that position is kept, and position 0 is the empty space. Nothing is lost:
        another rollback undoes this one. Raises NotFound for a position that is not the space's.
        """
        self._writable()
        point = check_point("to", to)
        if isinstance(point, datetime) and point > self._engine.clock():
            raise NotFound(f"{point.isoformat()} is in the future. Nothing was changed.")
        return await self._undo("rollback", point, dry_run)

    @on_core
    async def revert(
        self,
        *,
        ids: Sequence[str] | None = None,
        conversation: str | None = None,
        source: str | None = None,
        dry_run: bool = False,
    ) -> Undone:
        """Make chosen events stop counting, in every tier, and keep everything written since.

        `ids` takes all versions of a record with its deletes and feedback, a task with its steps,
        and an entity, which "Type:id" names apart from all others. A rollback undoes it.
        Raises NotFound if an id, or the selector, matches nothing.
        """
        self._writable()
        return await self._undo("revert", Selector.of(ids, conversation, source), dry_run)

    @on_core
    async def erase(
        self,
        *,
        ids: Sequence[str] | None = None,
        conversation: str | None = None,
        source: str | None = None,
        dry_run: bool = False,
    ) -> Erasure:
        """Destroy chosen events, and what came of them, in the log and every store. For good.

        The selectors are those of `revert`, but they reach what is rolled back too. It needs no
        worker and no model. The report's `pending` names each place that is not clean yet.
        """
        self._writable()
        selector = Selector.of(ids, conversation, source)
        return await erase(self._engine, self._space, selector, dry_run=dry_run)

    @on_core
    async def erase_all(self, *, dry_run: bool = False) -> Erasure:
        """Destroy all of the space's content, and the records of its queries. See `erase`."""
        self._writable()
        return await erase(self._engine, self._space, Selector(), dry_run=dry_run)

    @on_core
    async def diff(self, start: Point, end: Point | None = None) -> list[Change]:
        """What differs in each tier between two positions or times. By default, up to now."""
        engine, view = self._engine, self._view
        first = Past(engine, self._space, check_point("start", start))
        last = view if end is None else Past(engine, self._space, check_point("end", end))
        before, after = await first.standing(), await last.standing()
        found = await deltas(engine.parts, before, after, then=first.now(), now=last.now())
        return [delta.described() for delta in found]

    @on_core
    async def history(
        self, id: str | None = None, *, conversation: str | None = None, source: str | None = None
    ) -> list[Revision]:
        """Each version of a record or task, oldest first, with its source. Empty if there is none.

        It can show a conversation's or a source's events instead or, given nothing, the space's.
        """
        history = await self._view.history()
        if isinstance(self._view, Past):
            end, later = await self._view.target(), self._view.dated_later
            shown = [e for e in history if e.position <= end and e.event.id not in later]
            history = leaving_out(history, later)
        else:
            shown = history
        revisions = _revisions(shown, {position for position, _ in surviving(history)})
        if (id, conversation, source) == (None, None, None):
            return revisions
        if sum(value is not None for value in (id, conversation, source)) > 1:
            raise InvalidInput("Give at most one of id, conversation and source.")
        selector = Selector.of(None if id is None else [id], conversation, source)
        wanted = {position for position, _ in concerning(shown, selector)}
        return [revision for revision in revisions if revision.position in wanted]

    async def _undo(self, operation: str, undone: Undo, dry_run: bool) -> Undone:
        engine, space = self._engine, self._space
        await engine.log.open()
        journal = await read_journal(engine.history, space)
        drafts = undo_drafts(journal, space, undone, self._engine.clock())
        if dry_run:
            start = position = journal.last
            after = foreseen(journal, drafts, engine.clock())
        else:
            made = await engine.publish(space, operation, drafts)
            start, position = made[0].position - 1, made[-1].position
            # Writes that slipped in since the history was read belong in the report and the undo.
            with contextlib.suppress(Unavailable, ProjectionBehind):
                journal = await read_journal(engine.history, space, upto=position)
            after = journal.at(position) if journal.last >= position else _with(journal, made)
        now = engine.clock()
        found = await deltas(engine.parts, journal.at(start), after, then=now, now=now)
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
            or (type(event) is EntityCreated and selector.matches(event))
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


def _revisions(history: Sequence[Entry], counting: set[int]) -> list[Revision]:
    return [
        Revision(
            position=position,
            event=event,
            counts=position in counting or isinstance(event, Control),
            text=event.words if isinstance(event, RecordSaved) else None,
            source=event.source if isinstance(event, Write) else None,
            recorded_at=event.recorded_at,
        )
        for position, event in history
    ]


class Timeline(Blocking[AsyncTimeline]):
    rollback = blocking(AsyncTimeline.rollback)
    revert = blocking(AsyncTimeline.revert)
    erase = blocking(AsyncTimeline.erase)
    erase_all = blocking(AsyncTimeline.erase_all)
    diff = blocking(AsyncTimeline.diff)
    history = blocking(AsyncTimeline.history)
