"""`log`."""

import contextlib
import json
import time
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from itertools import chain
from typing import Any

import click

from mnemolog import Memory
from mnemolog.apps.cli.options import Time, with_memory
from mnemolog.apps.cli.output import brief, local, print_json, say, table, wants_json
from mnemolog.apps.cli.reports import content
from mnemolog.client.handle import MAX_PAGE
from mnemolog.events.base import Entry, Event, Logged, MemorySave, Write
from mnemolog.events.codec import save_types
from mnemolog.events.queries import MemoryQuery

_POLL = 0.3
_Test = Callable[[Logged[Event]], bool]


@dataclass
class _Tail:
    """Reads a stream from where it last stopped."""

    memory: Memory
    space: str | None
    queries: bool
    after: int
    positions: dict[int, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        by_partition = self.space is None and not self.queries
        partitions = len(self.memory.heads()) if by_partition else 1
        self.positions = dict.fromkeys(range(partitions), self.after)

    def read(self, partition: int) -> Iterator[Logged[Event]]:
        while page := self._page(partition, self.positions[partition], MAX_PAGE):
            yield from page
            self.positions[partition] = page[-1].position

    def last(self, partition: int, most: int, matches: _Test) -> deque[Logged[Event]]:
        """Starts near the end, and further back each time that too few events match."""
        head, span = self._head(partition), most
        while True:
            start = self.positions[partition] = max(self.after, head - span)
            found = deque(filter(matches, self.read(partition)), maxlen=most)
            if len(found) == most or start == self.after:
                return found
            span *= 8

    def reached(self, heads: Sequence[int]) -> list[int]:
        """Where to go on from. `--after` is one number, and may be past a partition's end."""
        ends = heads if self.space is None else [self._head(0)]
        return [min(at, end) for at, end in zip(self.positions.values(), ends, strict=True)]

    def _head(self, partition: int) -> int:
        if self.queries:
            return bisect_left(range(2**48), True, key=lambda after: not self._page(0, after, 1))
        if self.space is None:
            return self.memory.heads()[partition]
        return self.memory.space(self.space).position()

    def _page(self, partition: int, after: int, limit: int) -> Sequence[Logged[Event]]:
        if self.queries:
            return self.memory.queries(self.space, after=after, limit=limit)
        return self.memory.events(self.space, after=after, limit=limit, partition=partition)


@click.command()
@click.option("--space", "-s", help="By default, every space.")
@click.option("--type", "types", multiple=True, help="Such as message.added, or just task.")
@click.option("--id", "item", help="The events about one record or task.")
@click.option("--conversation")
@click.option("--source")
@click.option("--since", type=Time(), help="By the time of recording.")
@click.option("--until", type=Time())
@click.option("--after", type=click.IntRange(0), default=0, help="A position.")
@click.option("--limit", "-n", type=click.IntRange(0), default=50, help="The last N (50); 0: all.")
@click.option("--queries", is_flag=True, help="Show reads instead of writes.")
@click.option("--follow", "-f", is_flag=True, help="Keep printing; with --json, one event a line.")
@with_memory()
def log(
    memory: Memory,
    space: str | None,
    types: tuple[str, ...],
    since: datetime | None,
    until: datetime | None,
    after: int,
    limit: int,
    queries: bool,
    follow: bool,
    **wanted: str | None,
) -> None:
    """Show the events in the log."""
    for name in types:
        if not queries and not any(_is_of(known, name) for known in save_types()):
            raise click.BadParameter(f"use one of {', '.join(save_types())}", param_hint="--type")

    @cache
    def writes(space: str, item: str) -> list[Entry]:
        return [Logged(each.position, each.event) for each in memory.space(space).history(item)]

    def has(event: Event, name: str, value: str) -> bool:
        if value in _values(event, name):
            return True
        if name == "item" and isinstance(event, MemoryQuery) and "transcript" in event.details:
            return event.showed(writes(event.space, value))
        return False

    def matches(logged: Logged[Event]) -> bool:
        event = logged.event
        kind = event.operation if isinstance(event, MemoryQuery) else event.type
        return (
            (not types or any(_is_of(kind, name) for name in types))
            and (since is None or event.recorded_at >= since)
            and (until is None or event.recorded_at < until)
            and all(has(event, name, value) for name, value in wanted.items() if value)
        )

    tail = _Tail(memory, space, queries, after)

    def read(most: int | None) -> list[Logged[Event]]:
        parts = [
            tail.last(p, most, matches) if most else filter(matches, tail.read(p))
            for p in tail.positions
        ]
        found = [logged for part in parts for logged in part]
        if len(parts) > 1:
            found.sort(key=lambda logged: logged.event.recorded_at)
        return found[-most:] if most else found

    def polled() -> Iterator[Logged[Event]]:
        while True:
            time.sleep(_POLL)
            yield from read(None)

    found = read(limit or None)
    if follow:
        with contextlib.suppress(KeyboardInterrupt):
            later = polled() if queries else memory.watch(space, tail.reached(memory.heads()))
            for logged in chain(found, filter(matches, later)):
                line = "  ".join(map(str, _row(logged)))
                say(json.dumps(_document(logged)) if wants_json() else line)
    elif wants_json():
        print_json({"events": [_document(logged) for logged in found]})
    elif found:
        table(["Position", "Recorded", "Space", "Event", "Id", "Content"], map(_row, found))
    else:
        say("No event matches.")


def _is_of(kind: str, name: str) -> bool:
    return kind == name or kind.startswith(f"{name}.")


def _values(event: Event, name: str) -> list[object]:
    if isinstance(event, MemoryQuery):
        returned = [event.id, *(item.id for item in event.returned)]
        return [*returned] if name == "item" else [event.asked.get(name)]
    fields = ("item", "task", "decision") if name == "item" else (name,)
    return [getattr(event, field, None) for field in fields]


def _document(logged: Logged[Event]) -> dict[str, Any]:
    return {"position": logged.position, **logged.event.model_dump(mode="json")}


def _row(logged: Logged[Event]) -> list[object]:
    position, event = logged
    stamp = [position, local(event.recorded_at), event.space]
    if isinstance(event, MemoryQuery):
        outcome = "erased" if event.erased else event.error or f"{event.count} returned"
        asked = json.dumps(event.asked, ensure_ascii=False)
        return [*stamp, event.operation, event.id, f"{brief(asked, 100)} → {outcome}"]
    assert isinstance(event, MemorySave)
    return [*stamp, event.type, event.item if isinstance(event, Write) else "", content(event)]
