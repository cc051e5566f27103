"""An erasure, from the choice of its events to its report."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from mnemolog.admin.traces import Traces
from mnemolog.errors import NotFound, ProjectionBehind, Unavailable
from mnemolog.events.base import Entry, Logged, Write
from mnemolog.events.codec import Unreadable
from mnemolog.events.queries import MemoryQuery, missed
from mnemolog.events.saves import Erased
from mnemolog.history.changes import deltas
from mnemolog.history.journal import Journal
from mnemolog.models.external import Forgetful
from mnemolog.producers.drafts import Draft
from mnemolog.producers.selection import Selector, in_parts, removals, to_erase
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


@dataclass(frozen=True)
class _Choice:
    """What an erasure is to take, as its space stood before it."""

    selector: Selector
    erased: list[Entry]
    left: list[Entry]
    # The query records that hold something of it.
    holding: list[MemoryQuery]


async def erase(
    parts: Parts, core: CoreLoop, space: str, selector: Selector, *, dry_run: bool
) -> Erasure:
    await parts.purger.index()
    with parts.purger.indexing():
        history = await parts.history.events(space, unreadable=True)
    erased = to_erase(history, selector)
    gone = {event.id for _, event in erased}
    left = [entry for entry in history if entry.event.id not in gone]
    holding = await _holding(parts, space, selector, erased, left)
    if not history and not holding:
        raise NotFound(f"There is no space called {space!r}. Nothing was changed.")
    report = Erasure(
        space=space,
        position=history[-1].position if history else 0,
        dry_run=dry_run,
        **_tally(erased),
        tiers=await _losses(parts, history, erased),
        queries=len(holding),
    )
    if dry_run:
        return report

    async def carry_out() -> Erasure:
        with parts.purger.under_way(), parts.purger.indexing():
            choice = _Choice(selector, erased, left, holding)
            return await _carry_out(parts, history, choice, report)

    # An append cannot be called back, so from here on nothing depends on the caller.
    return await core.see_through(carry_out())


async def _carry_out(
    parts: Parts, history: list[Entry], choice: _Choice, report: Erasure
) -> Erasure:
    space, selector, erased = report.space, choice.selector, choice.erased
    # First, because after a crash no one would know the text to look for.
    await parts.purger.redact(choice.holding)
    intent = await parts.backend.note_erase(space, report.position)
    operation = "erase_all" if selector == Selector() else "erase"
    published = await parts.writer.publish(space, operation, _erase_events(history, erased))
    position = published[-1].position
    # What was written while the events were being chosen stands before the erasure, so it goes too.
    with contextlib.suppress(Unavailable, ProjectionBehind):
        await parts.purger.index()
        history = history + await parts.history.events(
            space, after=report.position, upto=position, unreadable=True
        )
        gone = {event.id for _, event in erased}
        if missed_out := [e for e in to_erase(history, selector) if e.event.id not in gone]:
            history = [entry for entry in history if entry.event.id not in gone]
            erased = erased + missed_out
            published += await parts.writer.publish(
                space, operation, _erase_events(history, missed_out)
            )
            report = replace(report, **_tally(erased))
    last, redacted = published[-1].position, {query.id for query in choice.holding}

    async def again() -> None:
        holding = await _holding(parts, space, selector, erased, choice.left)
        late = [query for query in holding if missed(query, space, last)]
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


def _erase_events(history: Sequence[Entry], erased: Sequence[Entry]) -> list[Draft]:
    return [Draft(Erased, {"removed": part}) for part in in_parts(removals(history, erased))]


def _tally(erased: Sequence[Entry]) -> dict[str, Any]:
    return {
        "ids": list(dict.fromkeys(e.item for _, e in erased if isinstance(e, Write))),
        "events": dict(Counter(event.type for _, event in erased)),
    }


async def _holding(
    parts: Parts, space: str, selector: Selector, erased: Sequence[Entry], left: Sequence[Entry]
) -> list[MemoryQuery]:
    """The query records that may hold something of what is erased."""
    await parts.recorder.flush()
    records = [query async for _, query in parts.backend.queries.scan([space]) if not query.erased]
    if selector == Selector():
        return records
    traces = Traces(space, erased, left, selector.conversation)
    return await asyncio.to_thread(traces.found_in, records)


async def _losses(
    parts: Parts, history: Sequence[Entry], erased: Sequence[Entry]
) -> dict[str, dict[str, int]]:
    now, tiers = parts.clock(), dict[str, Counter[str]]()
    if erased:
        space = erased[0].event.space
        erasure = Erased(space=space, recorded_at=now, removed=removals(history, erased))
        journal = Journal(list(history), [e for e in history if isinstance(e.event, Erased)])
        after = journal.after([Logged(journal.last + 1, erasure)])
        for delta in await deltas(
            parts.workers.projections, journal.at(), after, then=now, now=now
        ):
            change = delta.described()
            tiers.setdefault(change.tier, Counter())[change.kind] += 1
    return {tier: dict(counts) for tier, counts in tiers.items()}
