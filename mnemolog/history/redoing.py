"""Bringing shared states to another point, by taking some subjects out and folding them again."""

from collections.abc import Sequence
from dataclasses import replace

from mnemolog.events.base import Entry
from mnemolog.events.names import subjects_of
from mnemolog.history.excerpt import Excerpt
from mnemolog.history.folding import Changes, fold_onto
from mnemolog.history.journal import Standing
from mnemolog.projections.base import Projection, Scope, Shared, Store


async def subjects_events(
    excerpt: Excerpt, shared: Shared, changed: Sequence[Entry]
) -> list[Entry]:
    """All the events, whether or not they count, of the subjects that these are about."""

    def subjects(entry: Entry) -> list[str]:
        return [] if type(entry.event) in shared.ignored else subjects_of(entry.event)[:1]

    wanted = {subject for entry in changed for subject in subjects(entry)}
    return [entry for entry in await excerpt.read(wanted) if not wanted.isdisjoint(subjects(entry))]


async def redone(
    projection: Projection,
    store: Store,
    scope: Scope,
    events: Sequence[Entry],
    standing: Standing,
    known: Changes | None = None,
) -> Changes:
    """What turns the stored states into a standing's, if they differ in these subjects alone.

    `events` come from `subjects_events`. `known` is filled with the states that result.
    """
    assert projection.shared is not None
    known = {} if known is None else known
    one_each = {subjects_of(entry.event)[0]: entry for entry in events}
    taking_back = replace(projection, fold=projection.shared.take_back)
    unlogged = [entry for entry in standing.unlogged if subjects_of(entry.event)[0] in one_each]
    counting = [*standing.events(position for position, _ in events), *unlogged]
    changes = await fold_onto(taking_back, store, scope, known, list(one_each.values()))
    return changes | await fold_onto(projection, store, scope, known, counting)
