"""Copying a space, as it is or as it was, into a new one.

The copies stand between two marks, and count only from the second. So a fork that is cut short
leaves an empty space, and the workers fold a large one beside their other work.
"""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

from mnemolog.admin.erasure import erase
from mnemolog.admin.undo_choice import choose
from mnemolog.errors import InvalidInput, MnemologError, NotFound, StoreUnavailable
from mnemolog.events.base import Control, Entry
from mnemolog.events.copies import copy_of, fork_of
from mnemolog.events.log import History, all_erasures
from mnemolog.events.saves import ForkBegun, ForkFinished
from mnemolog.history.journal import Standing, read_journal
from mnemolog.history.points import point_at
from mnemolog.producers.drafts import Draft
from mnemolog.producers.selection import Selector, has_content
from mnemolog.projections.search.folds import VECTORS
from mnemolog.reads.past.readings import follow_rules
from mnemolog.runtime.loop import CoreLoop
from mnemolog.runtime.parts import Parts

_PAGE = 100
_TRIES = 3


async def fork(
    parts: Parts, core: CoreLoop, space: str, name: str, point: int | datetime | None
) -> None:
    history = parts.history
    await parts.log.open()
    if not (last := await history.last_position(space)):
        raise NotFound(f"There is no space called {space!r}. Nothing was changed.")
    if isinstance(point, datetime) and point > parts.clock():
        raise NotFound(f"{point.isoformat()} is in the future. Nothing was changed.")
    if point is not None:
        await choose(history, space, last, point, parts.clock())  # Refuses what a rollback would.
    await _check_unused(history, name, after=0)
    await _let_workers_finish(parts, space, last)
    last = await history.last_position(space)
    position, without = last if point is None else point, frozenset[str]()
    if isinstance(position, datetime):
        position, without = await point_at(history, space, position, parts.clock(), last)

    for _ in range(_TRIES):
        # First, so that an erase in the original either finds this fork or is seen by it.
        [begun] = await parts.writer.publish(name, "fork", [Draft(ForkBegun, {"origin": space})])
        erasures = await _erasures(history, space, name)
        standing = (await read_journal(history, space)).at(position, readings=True, without=without)
        try:
            if await _copy(parts, space, begun, standing, erasures):
                await _check_unused(history, name, after=begun.position, own=begun.event.id)
                finished = Draft(ForkFinished, {"fork": begun.event.id})
                await parts.writer.publish(name, "fork", [finished])
                return
        except InvalidInput:
            await _take_back(parts, core, begun)
            raise
        await _take_back(parts, core, begun)
    raise StoreUnavailable(
        f"Something in {space!r} was erased during each try to copy it. The new space is still "
        "empty. Fork it again."
    )


async def _copy(
    parts: Parts, space: str, begun: Entry, standing: Standing, erasures: Sequence[int]
) -> bool:
    """Return False if an erasure came meanwhile, which the copies may have outrun."""
    name, events = begun.event.space, [event for _, event in standing.counting.values()]
    for start in range(0, len(events), _PAGE):
        page = events[start : start + _PAGE]
        await parts.writer.append([copy_of(event, begun.event.id, name) for event in page])
        if await _erasures(parts.history, space, name) != erasures:
            return False
    if embeddings := parts.workers.embeddings:
        await embeddings.share(space, name, (await standing.fold(VECTORS)).states)
    return await _erasures(parts.history, space, name) == erasures


async def _take_back(parts: Parts, core: CoreLoop, begun: Entry) -> None:
    """Erase the copies, and nothing that anyone else has written there meanwhile."""
    written = await parts.history.events(begun.event.space, after=begun.position)
    copies = [event for _, event in written if fork_of(event) == begun.event.id]
    if any(map(has_content, copies)):
        selector = Selector(ids=frozenset(event.id for event in copies))
        await erase(parts, core, begun.event.space, selector, dry_run=False)


async def _check_unused(history: History, name: str, *, after: int, own: str | None = None) -> None:
    """It may have been erased, or hold a fork that never finished. After `own`, only its copies."""
    copied: set[str | None] = set()
    while page := await history.events(name, after=after, limit=10 * _PAGE):
        for _, event in page:
            copied.add(fork := fork_of(event))
            is_content = fork is None and not isinstance(event, Control)
            is_finished = isinstance(event, ForkFinished) and event.fork in copied
            if is_content or is_finished or (own and fork != own):
                raise InvalidInput(
                    f"The space {name!r} is in use. Fork to another name, or erase all of that "
                    "space first. What it holds is as it was."
                )
        after = page[-1].position


async def _let_workers_finish(parts: Parts, space: str, last: int) -> None:
    """What they make of the original, the fork gets without making it again."""
    for name in parts.workers.enrichers:
        await follow_rules(parts, name, space, last)
    if vectors := parts.workers.projectors.get(VECTORS.name):
        with suppress(MnemologError):
            await parts.workers.waiter.reach(vectors, space, last)


async def _erasures(history: History, *spaces: str) -> list[int]:
    return [len(await all_erasures(history, space)) for space in spaces]
