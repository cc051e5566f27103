"""An erasure, from the choice of its events to its report."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from mnemolog.admin.effects import foreseen_effect, standing_after
from mnemolog.admin.erasure_choice import Choice
from mnemolog.errors import FormatTooNew, NotFound, ProjectionBehind, Unavailable
from mnemolog.events.base import Entry, Logged, Write
from mnemolog.events.codec import Unreadable
from mnemolog.events.copies import copy_id
from mnemolog.events.log import History, TooMany
from mnemolog.events.names import event_name
from mnemolog.events.queries import MemoryQuery, missed
from mnemolog.events.saves import Erased
from mnemolog.history.changes import Delta, deltas
from mnemolog.history.excerpt import MOST
from mnemolog.history.journal import Journal
from mnemolog.models.external import Forgetful
from mnemolog.producers.selection import Selector, has_content, removals, to_erase
from mnemolog.runtime.loop import CoreLoop
from mnemolog.runtime.parts import Parts


@dataclass(frozen=True)
class Erasure:
    """What an erase removed, and from where. It holds ids and counts, and no content."""

    space: str
    # Of the erase event. In a dry run, of the space's last event.
    position: int
    dry_run: bool
    ids: list[str]
    # How many events of each type left the log.
    events: dict[str, int]
    # For each tier, how many items of each kind were removed or changed.
    tiers: dict[str, dict[str, int]]
    # How many query records were emptied.
    queries: int
    # The places that hold nothing of it any more.
    cleaned: list[str] = field(default_factory=list)
    # The places that still may, each with the reason.
    pending: dict[str, str] = field(default_factory=dict)
    # The forks from which copies were erased too. The counts above leave those out.
    forks: list[str] = field(default_factory=list)


async def erase(
    parts: Parts,
    core: CoreLoop,
    space: str,
    selector: Selector,
    *,
    dry_run: bool,
    on_behalf_of: frozenset[str] = frozenset(),
) -> Erasure:
    """`on_behalf_of` are the spaces whose erase has led to this one, through their forks."""

    async def in_forks(erased: Sequence[Entry]) -> list[Erasure]:
        reached = on_behalf_of | {space}
        return [
            await erase(parts, core, fork, copies, dry_run=dry_run, on_behalf_of=reached)
            async for fork, copies in _copies(parts.history, space, erased)
            if fork not in reached
        ]

    await parts.purger.index()
    with parts.purger.indexing():
        choice = await Choice.of(parts.history, space, selector)
        holding = await choice.holding(parts.history, await _records(parts, space))
        if not choice.history and not holding:
            raise NotFound(f"There is no space called {space!r}. Nothing was changed.")
        report = Erasure(
            space=space,
            position=choice.last,
            dry_run=dry_run,
            **_tally(choice.erased),
            tiers=await _losses(parts, choice),
            queries=len(holding),
        )
        # First, because after a crash no one would know which copies to look for.
        unfinished = [] if dry_run else await _finish_in_forks(parts, report, choice.erased)
        forks = unfinished + await in_forks(choice.erased)
    if dry_run:
        return _with_forks(report, forks)

    async def carry_out() -> Erasure:
        with parts.purger.indexing():
            with parts.purger.under_way():
                done = await _carry_out(parts, choice, holding, report)
            try:  # A fork may have been made meanwhile.
                return _with_forks(done, forks + await in_forks(choice.erased))
            except (Unavailable, ProjectionBehind) as error:
                why = f"A fork that was made during this erase may have copies. {error}"
                return _with_forks(replace(done, pending=done.pending | {"forks": why}), forks)

    # An append cannot be called back, so from here on nothing depends on the caller.
    return await core.see_through(carry_out())


async def _carry_out(
    parts: Parts, choice: Choice, holding: Sequence[MemoryQuery], report: Erasure
) -> Erasure:
    space, selector, drafts = choice.space, choice.selector, choice.drafts()
    # First, because after a crash no one would know the text to look for.
    await parts.purger.redact(holding)
    intent = await parts.backend.note_erase(space, choice.last)
    await parts.purger.hint(space, choice.hints(drafts))
    operation = "erase_all" if selector == Selector() else "erase"
    published = await parts.writer.publish(space, operation, drafts)
    position = published[-1].position
    # What was written while the events were being chosen stands before the erasure, so it goes too.
    with contextlib.suppress(Unavailable, ProjectionBehind):
        await parts.purger.index()
        since = await parts.history.events(space, after=choice.last, upto=position, unreadable=True)
        gone = {event.id for _, event in choice.erased}
        chosen = to_erase(choice.history + since, selector)
        if missed_out := [entry for entry in chosen if entry.event.id not in gone]:
            rest = replace(choice, history=choice.left + since, erased=missed_out)
            choice.erased += missed_out
            published += await parts.writer.publish(space, operation, rest.drafts())
            report = replace(report, **_tally(choice.erased))
    last, redacted = published[-1].position, {query.id for query in holding}

    async def again() -> None:
        records = [query for query in await _records(parts, space) if missed(query, space, last)]
        late = await choice.holding(parts.history, records)
        await parts.purger.redact(late)
        redacted.update(query.id for query in late)
        if intent:
            await parts.backend.settle_erase(intent)

    outcomes = await parts.purger.finish(published, again)
    pending = _pending(parts, outcomes, choice.left)
    cleaned = [place for place in outcomes if place not in pending]
    return replace(
        report, position=position, queries=len(redacted), cleaned=cleaned, pending=pending
    )


async def _copies(
    history: History, space: str, erased: Sequence[Entry]
) -> AsyncIterator[tuple[str, Selector]]:
    """Each fork that has copies of these events, and what selects them."""
    for fork, ids in (await _copy_ids(history, space, erased)).items():
        try:
            found = await history.named(fork, [*map(event_name, ids)], most=MOST)
        except (TooMany, FormatTooNew):
            found = await history.events(fork, unreadable=True)
        copies = [event for _, event in found if event.id in ids]
        if any(map(has_content, copies)):
            yield fork, Selector(ids=frozenset(event.id for event in copies))


async def _copy_ids(history: History, space: str, events: Sequence[Entry]) -> dict[str, set[str]]:
    """For each fork of a space, the ids that its copies of these events would have."""
    ids: dict[str, set[str]] = defaultdict(set)
    for _, begun in await history.forks(space) if events else ():
        ids[begun.space].update(copy_id(begun.id, event.id) for _, event in events)
    return ids


async def _finish_in_forks(parts: Parts, report: Erasure, erased: Sequence[Entry]) -> list[Erasure]:
    """An earlier try may have logged the erasure of a fork's copies, and got no further."""
    reports, seen, spaces = [], {report.space}, [report.space]
    while spaces:
        for fork, ids in (await _copy_ids(parts.history, spaces.pop(), erased)).items():
            earlier = [
                Logged(at, event)
                for at, event in await parts.history.erasures(fork)
                if isinstance(event, Erased) and any(each.event in ids for each in event.removed)
            ]
            if earlier:
                pending = _pending(parts, await parts.purger.finish_again(earlier), [])
                reports.append(replace(report, space=fork, pending=pending))
            spaces += {fork} - seen
            seen.add(fork)
    return reports


def _with_forks(report: Erasure, forks: Sequence[Erasure]) -> Erasure:
    pending = {place: why for fork in forks for place, why in fork.pending.items()} | report.pending
    return replace(
        report,
        forks=sorted({name for fork in forks for name in (fork.space, *fork.forks)}),
        cleaned=[place for place in report.cleaned if place not in pending],
        pending=pending,
    )


def _pending(
    parts: Parts, outcomes: dict[str, str | None], left: Sequence[Entry]
) -> dict[str, str]:
    pending = {place: reason for place, reason in outcomes.items() if reason}
    pending |= {
        place: why for place, why in parts.backend.lingering.items() if place not in pending
    }
    if unread := [position for position, event in left if isinstance(event, Unreadable)]:
        pending["unreadable"] = (
            f"This release cannot read {len(unread):,} of the space's events, from position "
            f"{unread[0]} on, so they stay. Upgrade and erase again, or erase the whole space."
        )
    if parts.models.external is not None:
        pending["external"] = (
            "The worker called external is asking the provider to forget its copies."
            if isinstance(parts.models.external, Forgetful)
            else "The provider has no `forget` method. Remove its copies yourself."
        )
    return pending


def _tally(erased: Sequence[Entry]) -> dict[str, Any]:
    return {
        "ids": list(dict.fromkeys(e.item for _, e in erased if isinstance(e, Write))),
        "events": dict(Counter(event.type for _, event in erased)),
    }


async def _records(parts: Parts, space: str) -> list[MemoryQuery]:
    await parts.recorder.flush()
    return [query async for _, query in parts.backend.queries.scan([space]) if not query.erased]


async def _losses(parts: Parts, choice: Choice) -> dict[str, dict[str, int]]:
    if not choice.erased:
        return {}
    now, history, tiers = parts.clock(), choice.history, dict[str, Counter[str]]()
    erasure = Erased(space=choice.space, recorded_at=now, removed=removals(history, choice.erased))
    if choice.is_whole:
        journal = Journal(list(history), [e for e in history if isinstance(e.event, Erased)])
        after = standing_after(journal, [erasure])
        found = await deltas(parts.workers.projections, journal.at(), after, then=now, now=now)
    else:
        _, found = await foreseen_effect(parts, choice.space, [erasure], choice.erased)
    for change in map(Delta.described, found):
        tiers.setdefault(change.tier, Counter())[change.kind] += 1
    return {tier: dict(counts) for tier, counts in tiers.items()}
