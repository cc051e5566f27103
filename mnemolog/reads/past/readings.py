"""Live reads wait for the rules, so a past view counts what they find from its source on."""

import asyncio
import contextlib
from dataclasses import replace

from mnemolog.errors import MnemologError
from mnemolog.events.base import Entry
from mnemolog.events.derived import FactsExtracted, is_by_rules
from mnemolog.events.names import is_item
from mnemolog.events.survival import current_versions
from mnemolog.history.journal import Standing
from mnemolog.runtime.parts import Parts

# How long a view of the past waits for the facts that the rules find in its last writes.
_PATIENCE = 5.0


async def follow_rules(parts: Parts, enricher: str, space: str, position: int) -> int | None:
    """Wait briefly for the rules to reach a position. Return theirs, if they are in use."""
    rules, partition = parts.workers.awaited(enricher), parts.log.partition_of(space)
    if rules is None:
        return None
    with contextlib.suppress(TimeoutError, MnemologError):
        async with asyncio.timeout(_PATIENCE):
            await parts.workers.waiter.follow(rules, partition, position, space=space)
    with contextlib.suppress(MnemologError):
        seen = await rules.checkpoint(partition)
        return seen.position if seen.has_reached(0, space) else 0
    return 0


async def with_unlogged(
    parts: Parts, enricher: str, standing: Standing, position: int, reached: int | None
) -> Standing:
    """Add what the rules would have found by a position. `reached` is from `follow_rules`."""
    rules = parts.workers.awaited(enricher)
    if reached is None or rules is None:
        return standing
    if not (unread := _maybe_unread(standing, position, reached)):
        return standing
    return replace(standing, unlogged=await asyncio.to_thread(rules.unlogged, unread))


def _maybe_unread(standing: Standing, position: int, reached: int) -> list[Entry]:
    """The versions that the rules may have passed over, with the readings known by then.

    They read what is current when they get to it, so they missed none that has stayed current.
    """
    journal = standing.journal
    changed = journal.at().apart_from(standing) | journal.at(reached).apart_from(standing)
    positions = journal.strands.naming(filter(is_item, changed))
    current = {event.id for event in current_versions(standing.events(positions)).values()}
    return [
        entry
        for entry in journal.among(positions)
        if entry.event.id in current
        or is_by_rules(entry.event)
        or (isinstance(entry.event, FactsExtracted) and entry.position <= position)
    ]
