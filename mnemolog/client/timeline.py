"""A space's history: looking at it, and changing which of its events count."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from mnemolog.admin.erasure import Erasure, erase
from mnemolog.admin.undo import Undone, undo
from mnemolog.admin.undo_choice import Writes, read_selected
from mnemolog.client.handle import Handle, Saved
from mnemolog.client.transfer import Imported
from mnemolog.errors import InvalidInput, NotFound
from mnemolog.events.base import Control, Entry, MemorySave, Write
from mnemolog.events.log import TooMany
from mnemolog.events.saves import RecordSaved
from mnemolog.events.survival import leaving_out, surviving
from mnemolog.events.values import LAST_POSITION
from mnemolog.history.changes import Change, deltas
from mnemolog.history.excerpt import Excerpt
from mnemolog.producers.drafts import check_count
from mnemolog.producers.selection import (
    Selector,
    concerning,
)
from mnemolog.projections.base import Ties
from mnemolog.projections.long_term.record import Record
from mnemolog.reads.views import Live, Past, Point, check_point
from mnemolog.runtime.loop import Blocking, blocking, on_core


class AtPosition(Protocol):
    @property
    def position(self) -> int: ...


# A position, or what a write, `history`, `watch` or `blame` gave.
Undoable = int | AtPosition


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
    async def rollback(
        self, *, to: Point, dry_run: bool = False, if_at: int | None = None
    ) -> Undone:
        """Return the whole space, in every tier, to how it was at a position or a recorded time.

        The event at that position is kept, and position 0 is the empty space. Nothing is lost:
        `undo` takes it back. Raises NotFound for a position that is not the space's, and SpaceMoved
        if it was written to after `if_at`, the `position` of a dry run.
        """
        self._writable()
        point = check_point("to", to)
        if isinstance(point, datetime) and point > self._parts.clock():
            raise NotFound(f"{point.isoformat()} is in the future. Nothing was changed.")
        return await undo(self._parts, self._space, "rollback", point, dry_run, _checked(if_at))

    @on_core
    async def revert(
        self,
        *,
        ids: Sequence[str] | None = None,
        conversation: str | None = None,
        source: str | None = None,
        dry_run: bool = False,
        if_at: int | None = None,
    ) -> Undone:
        """Make chosen events stop counting, in every tier, and keep everything written since.

        `ids` takes all versions of a record with its deletes and feedback, a task with its steps,
        and an entity, which "Type:id" names apart from all others. `undo` takes it back.
        Raises NotFound if an id, or the selector, matches nothing. `if_at` is as in `rollback`.
        """
        self._writable()
        selector = Selector.of(ids, conversation, source)
        return await undo(self._parts, self._space, "revert", selector, dry_run, _checked(if_at))

    @on_core
    async def undo(
        self,
        position: Undoable | Sequence[Undoable],
        *,
        dry_run: bool = False,
        if_at: int | None = None,
    ) -> Undone:
        """Take back one write, revert, rollback or undo, and keep everything after it.

        Give its position or what its call returned, or a list of those, such as `blame` gives. A
        result's `.undo` is not that position, but a point for `rollback`. Raises NotFound if it is
        not a write of this space, or is already undone. `if_at` is as in `rollback`.
        """
        self._writable()
        writes = _writes(self._space, position)
        return await undo(self._parts, self._space, "undo", writes, dry_run, _checked(if_at))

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
        The space's forks lose their copies of those events too.
        """
        self._writable()
        selector = Selector.of(ids, conversation, source)
        return await erase(self._parts, self._core, self._space, selector, dry_run=dry_run)

    @on_core
    async def erase_all(self, *, dry_run: bool = False) -> Erasure:
        """Destroy all of the space's content, and the records of its queries. See `erase`."""
        self._writable()
        return await erase(self._parts, self._core, self._space, Selector(), dry_run=dry_run)

    @on_core
    async def diff(self, start: Point, end: Point | None = None) -> list[Change]:
        """What differs in each tier between two positions or times. By default, up to now."""
        parts, view = self._parts, self._view
        first = Past(parts, self._space, check_point("start", start))
        last = view if end is None else Past(parts, self._space, check_point("end", end))
        if isinstance(last, Live):
            await last.expire_if_quick()
        before, after = await first.standing(), await last.standing()
        found = await deltas(
            parts.workers.projections, before, after, then=first.now(), now=last.now()
        )
        return [delta.described() for delta in found]

    @on_core
    async def history(
        self, id: str | None = None, *, conversation: str | None = None, source: str | None = None
    ) -> list[Revision]:
        """Each version of a record or task, oldest first, with its source. Empty if there is none.

        It can show a conversation's or a source's events instead or, given nothing, the space's.
        """
        if sum(value is not None for value in (id, conversation, source)) > 1:
            raise InvalidInput("Give at most one of id, conversation and source.")
        selector = None
        if (id, conversation, source) != (None, None, None):
            selector = Selector.of(None if id is None else [id], conversation, source)
        history = await self._history_for(selector)
        if isinstance(self._view, Past):
            end, later = await self._view.target(), self._view.dated_later
            shown = [e for e in history if e.position <= end and e.event.id not in later]
            history = leaving_out(history, later)
        else:
            shown = history
        revisions = _revisions(shown, {position for position, _ in surviving(history)})
        if selector is None:
            return revisions
        wanted = {position for position, _ in concerning(shown, selector)}
        return [revision for revision in revisions if revision.position in wanted]

    async def _history_for(self, selector: Selector | None) -> list[Entry]:
        if selector is None or isinstance(self._view, Past):
            return await self._view.history()
        history, ties = self._parts.history, Ties(conversation=False, several_origins=True)
        await self._parts.log.open()
        try:
            excerpt = await Excerpt.of(
                history, self._space, await history.last_position(self._space)
            )
            await read_selected(excerpt, selector, ties)
            return deepcopy((await excerpt.journal()).entries)  # The workers may hold the same.
        except TooMany:
            return await self._view.history()


def _checked(if_at: object) -> int | None:
    return None if if_at is None else check_count("if_at", if_at, least=0, most=LAST_POSITION)


def _writes(space: str, given: object) -> Writes:
    items: dict[int, str | None] = {}
    for each in given if isinstance(given, list | tuple) else [given]:
        if isinstance(each, Undone) and each.dry_run:
            raise InvalidInput("A dry run wrote nothing, so there is nothing to undo.")
        if isinstance(each, Imported):
            raise InvalidInput(
                "An import is many writes. Give it a source, and revert that. Nothing was changed."
            )
        if isinstance(each, Record):
            raise InvalidInput(
                "A record may have several writes. Pass one from `history`, or revert its id. "
                "Nothing was changed."
            )
        if getattr(each, "space", space) != space:
            raise NotFound("That write is of another space. Nothing was changed.")
        position = check_count(
            "position", getattr(each, "position", each), least=0, most=LAST_POSITION
        )
        items[position] = each.id if isinstance(each, Saved) else None
    if not items:
        raise InvalidInput("The list of writes to undo is empty. Nothing was changed.")
    return Writes(items)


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
    undo = blocking(AsyncTimeline.undo)
    erase = blocking(AsyncTimeline.erase)
    erase_all = blocking(AsyncTimeline.erase_all)
    diff = blocking(AsyncTimeline.diff)
    history = blocking(AsyncTimeline.history)
