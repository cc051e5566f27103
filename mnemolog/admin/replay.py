"""Stepping through the log, in memory or into a new folder. Nothing here touches a live store."""

import contextlib
import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from mnemolog.admin.backup import for_another_log
from mnemolog.errors import InvalidInput, NotFound
from mnemolog.events.base import Control, Entry, Logged, MemorySave
from mnemolog.events.log import History, Log
from mnemolog.events.saves import Erased
from mnemolog.events.survival import recorded_by
from mnemolog.history.changes import Change, Folded
from mnemolog.process.turns import give_way
from mnemolog.producers.selection import Selector, concerning
from mnemolog.projections.base import Projection, RefoldNeeded
from mnemolog.runtime.parts import Parts

_YIELD_EVERY = 200


@dataclass(frozen=True)
class Step:
    """One event, and what it changed. `failed` names the tiers that cannot apply it."""

    position: int
    event: MemorySave
    changes: list[Change]
    failed: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Range:
    """The part of the log to step through: after one point, up to and including another."""

    space: str | None
    conversation: str | None
    partition: int | None
    after: int | datetime
    upto: int | datetime | None


async def replay(parts: Parts, wanted: Range, limit: int | None, into: Path | None) -> list[Step]:
    if into is not None:
        _check_fresh(into)
    now, log = parts.clock(), parts.log
    histories, ends = await _histories(log, parts.history, wanted, now)
    shown = {}
    for space, history in histories.items():
        before = _belonging_to(history, wanted.after, now)
        events = _of_conversation(history, wanted.conversation)
        within = _belonging_to(history, wanted.upto or ends[space], now) - before
        shown[space] = [entry for entry in events if entry.position in within]
    chosen = _merged(log, shown)[:limit]

    positions = defaultdict(set)
    for position, event in chosen:
        positions[event.space].add(position)
    steps = {
        (space, step.position): step
        for space in positions
        for step in await _steps(parts.workers.projections, histories[space], positions[space])
    }
    if into is not None:
        await _copy(parts, {s: histories[s] for s in histories if shown[s]}, ends, into)
    return [steps[event.space, position] for position, event in chosen]


async def _histories(
    log: Log, history: History, wanted: Range, now: datetime
) -> tuple[dict[str, list[Entry]], dict[str, int]]:
    """The whole history of each space that may have an event in the range, and where that ends."""
    await log.open()
    if wanted.partition is not None and wanted.partition not in range(log.partitions):
        raise InvalidInput(f"partition must be from 0 to {log.partitions - 1}.")
    histories = {}
    for space in await history.spaces() if wanted.space is None else [wanted.space]:
        if wanted.partition not in (None, log.partition_of(space)):
            continue
        if wanted.space is None and isinstance(wanted.after, int):
            upto = wanted.upto if isinstance(wanted.upto, int) else None
            first = await history.events(space, after=wanted.after, limit=1)
            if not first or (upto is not None and first[0].position > upto):
                continue
        histories[space] = await history.events(space)
        if not histories[space]:
            raise NotFound(f"There is no space called {space!r}.")
    ends = {
        space: events[-1].position if wanted.upto is None else _position(events, wanted.upto, now)
        for space, events in histories.items()
    }
    return histories, ends


def _belonging_to(history: Sequence[Entry], point: int | datetime, now: datetime) -> set[int]:
    """The positions of the events that a point holds."""
    if isinstance(point, int):
        return {position for position, _ in history if position <= point}
    return {position for position, _ in recorded_by(history, point, now)}


def _position(history: Sequence[Entry], point: int | datetime, now: datetime) -> int:
    if isinstance(point, int):
        return point
    return max(_belonging_to(history, point, now), default=0)


def _of_conversation(history: Sequence[Entry], conversation: str | None) -> Sequence[Entry]:
    """A conversation's events, and what can change it from outside: deletes and control events."""
    if conversation is None:
        return history
    own = concerning(history, Selector(conversation=conversation))
    if not own:
        raise NotFound(f"This space has no conversation {conversation!r}.")
    items = frozenset(getattr(event, "item", event.id) for _, event in own)
    positions = {position for position, _ in concerning(history, Selector(ids=items))}
    return [
        entry
        for entry in history
        if entry.position >= own[0].position
        and (entry.position in positions or isinstance(entry.event, Control))
    ]


def _merged(log: Log, spaces: Mapping[str, Sequence[Entry]]) -> list[Entry]:
    """In the log's order within a partition, and by recorded time between partitions."""
    partitions: dict[int, list[Entry]] = defaultdict(list)
    for space, entries in spaces.items():
        partitions[log.partition_of(space)] += entries
    ordered = (sorted(entries, key=lambda e: e.position) for entries in partitions.values())
    return list(heapq.merge(*ordered, key=lambda entry: entry.event.recorded_at))


def _foldable(history: Iterable[Entry], upto: int) -> list[Entry]:
    return [e for e in history if e.position <= upto or isinstance(e.event, Erased)]


async def _steps(
    projections: Sequence[Projection], history: Sequence[Entry], positions: set[int]
) -> list[Step]:
    first, last = min(positions), max(positions)
    folded = await Folded.of(projections, _foldable(history, first - 1))
    steps = []
    for count, entry in enumerate(e for e in history if first <= e.position <= last):
        position, event = entry
        made = None
        if not isinstance(event, Control):
            with contextlib.suppress(RefoldNeeded):
                made = folded.step(entry)
        if made is None:
            before, folded = folded, await Folded.of(projections, _foldable(history, position))
            made = before.changes_to(folded, then=event.recorded_at, now=event.recorded_at), []
        if position in positions:
            steps.append(Step(position, event, *made))
        if count % _YIELD_EVERY == 0:
            await give_way()
    return steps


def _check_fresh(folder: Path) -> None:
    try:
        if folder.exists() and any(folder.iterdir()):
            raise InvalidInput(f"{folder} is not empty. A replay writes only into a new folder.")
    except OSError as error:
        raise InvalidInput(f"Cannot replay into {folder}: {error.strerror}.") from error


async def _copy(
    parts: Parts, spaces: Mapping[str, Sequence[Entry]], ends: Mapping[str, int], folder: Path
) -> None:
    """Write a log. From one partition it keeps the positions, and so can take the queries too."""
    from mnemolog.events.sqlite import SqliteLog
    from mnemolog.events.sqlite_queries import SqliteQueryLog

    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InvalidInput(f"Cannot replay into {folder}: {error.strerror}.") from error
    entries = _merged(parts.log, {s: _foldable(history, ends[s]) for s, history in spaces.items()})
    same_positions = len(set(map(parts.log.partition_of, spaces))) == 1
    if not same_positions:
        entries = [Logged(n, for_another_log(e.event)) for n, e in enumerate(entries, 1)]
    log, queries = SqliteLog(folder / "log.db"), SqliteQueryLog(folder / "log.db.queries")
    try:
        await log.load(entries)
        await log.scrub()
        if same_positions:
            await parts.recorder.flush()
            # A read can be run again in the copy if it saw none of the events that are left out.
            left_out = {
                space: min((p for p, _ in history if p > ends[space]), default=math.inf)
                for space, history in spaces.items()
            }
            await queries.append(
                [
                    query
                    async for _, query in parts.backend.queries.scan(spaces)
                    if all(query.positions.get(s, 0) < left_out.get(s, 0) for s in query.spaces)
                ]
            )
    finally:
        await log.close()
        await queries.close()
