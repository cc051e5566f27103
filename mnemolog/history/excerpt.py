"""The part of a space's history that a change concerns, read through the index by name.

The survival rule is right for any event of an excerpt that has every rollback with its target,
the reverts that name the event, and all the events of the records that the event was derived from.
"""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from functools import partial
from typing import Self

from mnemolog.events.base import Control, Derived, Entry, MemorySave
from mnemolog.events.derived import ChangeFound, SummaryMade, is_by_rules
from mnemolog.events.log import History, TooMany
from mnemolog.events.names import (
    SWEEPING,
    conversation_name,
    event_name,
    index_names,
    owners_of,
    revert_name,
)
from mnemolog.events.saves import Erased, ForkFinished, Reverted, RolledBack
from mnemolog.events.survival import in_effect
from mnemolog.history.journal import Journal, read_journal
from mnemolog.projections.base import Ties

# How many events a worker refolds while other spaces wait, and the most that an excerpt is for.
AT_ONCE, MOST = 600, 20_000
_MOST_CONTROLS, _CONTROLS_IN_A_RANGE = 100_000, 200
_PAGE = 20
# So many events are much of a space, unless it has this many times more.
_MANY, _SHARE = 200, 4


class Excerpt:
    """It grows as it is asked, up to the position `upto`. Past `most` events it raises TooMany."""

    def __init__(self, history: History, space: str, upto: int, most: int) -> None:
        self.space, self.upto = space, upto
        self.erasures: list[Entry] = []
        self._history, self._most = history, most
        self._entries: dict[int, Entry] = {}
        self._positions: dict[str, set[int]] = defaultdict(set)
        self._asked: set[str] = set()
        # The ids of the events whose reverts have not been looked for.
        self._unchecked: set[str] = set()

    @classmethod
    async def of(cls, history: History, space: str, upto: int, most: int | None = None) -> Self:
        made = cls(history, space, upto, _MOST_CONTROLS)
        controls = await made.read([SWEEPING])
        made.erasures = await history.erasures(space)
        made.add(entry for entry in made.erasures if entry.position <= upto)
        await made.read(map(event_name, made._targets(controls)))
        made._most = len(made._entries) + (MOST if most is None else most)
        return made

    def add(self, entries: Iterable[Entry]) -> None:
        """These may come after `upto`: they are then events that are about to be published."""
        for entry in entries:
            if entry.position not in self._entries:
                self._entries[entry.position] = entry
                if not isinstance(entry.event, Erased):
                    self._unchecked.add(entry.event.id)
                for name in index_names(entry.event):
                    self._positions[name].add(entry.position)
        if len(self._entries) > self._most:
            raise TooMany

    async def journal(self) -> Journal:
        """What has been read so far. An erasure that came meanwhile may have torn it."""
        await self._read_reverts()
        if len(await self._history.erasures(self.space)) != len(self.erasures):
            raise TooMany
        return Journal(self._at(self._entries), self.erasures)

    async def read(self, names: Iterable[str]) -> list[Entry]:
        """The events that have any of these names."""
        names = set(names)
        if new := names - self._asked:
            found = await self._history.named(self.space, new, most=self._most)
            self.add(entry for entry in found if entry.position <= self.upto)
            self._asked |= new
        return self._at({at for name in names for at in self._positions.get(name, ())})

    async def read_between(self, after: int, upto: int) -> list[Entry]:
        last = min(upto, self.upto)
        if after < last:
            self.add(
                await self._history.events(self.space, after=after, upto=last, limit=self._most + 1)
            )
        return self._at(at for at in self._entries if after < at <= upto)

    async def read_back(self, position: int, passing: Collection[str] = ()) -> None:
        """From a position back to an event that a rollback can aim at, other than these ids."""
        while page := await self._history.latest(self.space, position, _PAGE):
            for entry in reversed(page):
                self.add([entry])
                if not isinstance(entry.event, Derived) and entry.event.id not in passing:
                    copies = await self.read([event_name(entry.event.id)])
                    if copies[0].position == entry.position:
                        return
            position = page[0].position - 1

    async def differing(self, start: int, end: int, *, readings: bool = False) -> list[Entry]:
        """The events that may count at some point of a range and not at another.

        With `readings`, what the rules found counts from its source on, wherever it was logged.
        """
        own = await self.read_between(start, end)
        found = [entry for entry in own if not (readings and is_by_rules(entry.event))]
        if points := [position for position, event in own if isinstance(event, Control)]:
            found += await self._switched([start, *points])
        return self._at({at for at, event in found if not isinstance(event, Control)})

    async def strands(
        self, changed: Sequence[Entry], ties: Ties, *, links: bool = True
    ) -> set[int]:
        """The positions to fold, for every state that these events can affect to be whole.

        A record that is only linked to one of those comes without its own strand. Its states are
        then not whole, but they are the same whether or not these events count. Without `links`,
        it does not come at all.
        """

        def tied(event: MemorySave) -> list[str]:
            if isinstance(event, ChangeFound | SummaryMade) and not ties.several_origins:
                return []
            if isinstance(event, ChangeFound) and not links:
                return []
            conversation = vars(event).get("conversation") if ties.conversation else None
            return owners_of(event) + ([conversation_name(conversation)] if conversation else [])

        written = (event for _, event in changed if not isinstance(event, Derived))
        beside = await self.read(item for event in written for item in owners_of(event))
        derived = (entry for entry in beside if isinstance(entry.event, Derived))
        names, found = {n for _, event in (*changed, *derived) for n in tied(event)}, []
        reached: set[str] = set()
        while names != reached:
            found, reached = await self.read(names), set(names)
            names.update(n for _, e in found if not isinstance(e, Derived) for n in tied(e))
        changes = (event for _, event in found if isinstance(event, ChangeFound))
        linked = await self.read(name for event in changes for name in tied(event))
        return {position for position, _ in (*found, *linked)}

    async def _switched(self, points: Sequence[int]) -> list[Entry]:
        """The events that are hidden by a control which has its effect at only some points."""
        if len(points) > _CONTROLS_IN_A_RANGE:
            raise TooMany
        found, known = [], -1
        while known < len(controls := await self._controls()):  # What is hidden may hide more.
            found, known = await self._hidden_by(controls, points), len(controls)
        return found

    async def _controls(self) -> list[Entry]:
        await self._read_reverts()
        return [entry for entry in self._at(self._entries) if isinstance(entry.event, Control)]

    async def _read_reverts(self) -> None:
        while unchecked := set(self._unchecked):
            await self.read(map(revert_name, unchecked))
            self._unchecked -= unchecked

    async def _hidden_by(self, controls: Sequence[Entry], points: Sequence[int]) -> list[Entry]:
        targets = await self.read(map(event_name, self._targets(controls)))
        frame = Journal(self._at({at for at, _ in (*controls, *targets)}), self.erasures)
        effects = [
            in_effect(frame.entries[: frame.count_upto(at)] + frame.later(at, readings=False))
            for at in points
        ]
        ranges = {position: start for each in effects for position, start in each.items()}
        found, ids = [], []
        for position, event in controls:
            if position not in ranges or all(position in each for each in effects):
                continue
            if isinstance(event, ForkFinished):
                raise TooMany
            if isinstance(event, RolledBack):
                if await self._is_much_of_the_space(ranges[position], position):
                    raise TooMany
                found += await self.read_between(ranges[position], position)
            elif isinstance(event, Reverted):
                ids += event.events
        return found + await self.read(map(event_name, ids))

    async def _is_much_of_the_space(self, after: int, upto: int) -> bool:
        """The whole history is then quicker, as all tiers share one reading of it."""
        count, upto = partial(self._history.count, self.space), min(upto, self.upto)
        if (size := await count(after=after, upto=upto, most=self._most + 1)) < _MANY:
            return False
        return size > self._most or await count(upto=upto, most=_SHARE * size) < _SHARE * size

    def _targets(self, controls: Iterable[Entry]) -> set[str]:
        """The ids that rollbacks aim at. An erased event stands for the one before it."""
        erasures = (event for _, event in self.erasures if isinstance(event, Erased))
        pending = [event.to for _, event in controls if isinstance(event, RolledBack)]
        before: dict[str, list[str | None]] = defaultdict(list)
        for removal in (each for erasure in erasures if pending for each in erasure.removed):
            before[removal.event].append(removal.after)
        ids: set[str] = set()
        while pending:
            if (id := pending.pop()) and id not in ids:
                ids.add(id)
                pending += before.get(id, ())
        return ids

    def _at(self, positions: Iterable[int]) -> list[Entry]:
        return [self._entries[position] for position in sorted(positions)]


async def journal_with(
    history: History, space: str, upto: int, read: Callable[[Excerpt], Awaitable[object]]
) -> Journal:
    """An excerpt with what `read` asks for or, if that is too much, the whole history."""
    try:
        excerpt = await Excerpt.of(history, space, upto)
        await read(excerpt)
        return await excerpt.journal()
    except TooMany:
        return await read_journal(history, space, upto=upto)


async def journal_naming(
    history: History, space: str, names: Iterable[str], upto: int | None = None
) -> Journal:
    """`journal_with` the events that have these names, up to a position or else the last."""
    upto = await history.last_position(space) if upto is None else upto
    return await journal_with(history, space, upto, lambda excerpt: excerpt.read(names))


async def writers_at(
    history: History, space: str, position: int, ids: Collection[str]
) -> dict[str, Entry]:
    """For each id, the write that gave it the content that it had at a position."""
    return (await journal_naming(history, space, ids, position)).at(position).writers(ids)


async def with_ids(history: History, space: str, ids: Collection[str]) -> list[Entry]:
    """The events that have these ids, whether or not they count."""
    journal, wanted = await journal_naming(history, space, map(event_name, ids)), set(ids)
    return [entry for entry in journal.entries if entry.event.id in wanted]
