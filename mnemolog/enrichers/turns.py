"""The turns of a conversation that came before a message."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple, cast

from mnemolog.enrichers import plays
from mnemolog.enrichers.base import Host
from mnemolog.projections.base import Scope, load_across
from mnemolog.projections.long_term.fold import Cleared
from mnemolog.projections.long_term.queries import RecordStore
from mnemolog.projections.long_term.record import Record
from mnemolog.workers.projector import Projector

# Messages that are further apart in the log than this are looked up separately.
_NEAR = 1_000


class Place(NamedTuple):
    space: str
    conversation: str
    position: int
    # The message's id, if this version is an edit, which stands where the first one did.
    edited: str | None = None


async def turns_before(
    host: Host, records: Projector, places: Iterable[Place]
) -> dict[int, list[Record]]:
    """By position, as many earlier turns as a role-play can span, but none from before a clear."""
    if not (places := list(places)):
        return {}
    store = cast(RecordStore, records.store)
    generation = await host.catch_up(records, dict.fromkeys(each.space for each in places))
    edits = {(each.space, each.edited) for each in places if each.edited}
    edited = await load_across(store, generation, Record, edits)
    runs: dict[tuple[str, str, int], list[int]] = defaultdict(list)
    stands: dict[int, int] = {}
    for space, conversation, position, id in places:
        first_said = edited.get((space, id or ""))
        stands[position] = place = first_said.position if first_said else position
        runs[space, conversation, place // _NEAR].append(place)
    cleared = await load_across(store, generation, Cleared, {run[:2] for run in runs})
    found = {}
    for (space, conversation, _), positions in runs.items():
        scope, first, last = Scope(generation, space), min(positions), max(positions)
        turns = await store.transcript(
            scope, conversation, after=0, before=first, limit=plays.LONGEST
        )
        if first < last:
            turns += await store.transcript(
                scope, conversation, after=first - 1, before=last, limit=_NEAR
            )
        order, clear = [turn.position for turn in turns], cleared.get((space, conversation))
        for position in positions:
            end = bisect_left(order, position)
            start = bisect_left(order, clear.position) if clear and clear.position < position else 0
            found[position] = turns[max(start, end - plays.LONGEST) : end]
    return {position: found[place] for position, place in stands.items()}
