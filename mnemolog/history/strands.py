"""Which of a space's events can affect one another, so that a fold may leave out the rest.

A state belongs to an item or a conversation, and a fold reads only the states of those that its
event names. So the events that are tied together by such names, a *strand*, fold to the same
states by themselves as among all the others. That holds for a projection that says
`by_item`. One with `shared` states, as the graph, needs every item that writes to those.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from mnemolog.events.base import Entry
from mnemolog.events.names import conversation_name, is_item, items_of, names_of
from mnemolog.projections.base import Projection, Shared


class Strands:
    """An index of a history, which only grows. It has the events that do not count too."""

    def __init__(self) -> None:
        self._events: dict[str, list[Entry]] = defaultdict(list)
        self._history: Sequence[Entry] = ()
        # For each description of shared states: how much of the history it has seen, and the items.
        self._sharing: dict[Shared, tuple[int, set[str]]] = {}

    def extend_to(self, history: Sequence[Entry]) -> None:
        if len(history) > len(self._history):
            for entry in history[len(self._history) :]:
                for name in names_of(entry.event):
                    self._events[name].append(entry)
            self._history = history

    def sharing(self, shared: Shared) -> set[str]:
        """The items that write to shared states."""
        seen, items = self._sharing.get(shared) or (0, set())
        for _, event in self._history[seen:]:
            if type(event) in shared.made_by:
                items.update(items_of(event))
        self._sharing[shared] = len(self._history), items
        return items

    def naming(self, names: Iterable[str]) -> set[int]:
        """The positions of the events that have one of these names."""
        return {position for name in names for position, _ in self._events.get(name, ())}

    def needed(self, projection: Projection, names: Iterable[str]) -> set[int] | None:
        """The positions that give a projection's states for these names, or None for all."""
        if projection.shared:
            items, sharing = set(filter(is_item, names)), self.sharing(projection.shared)
            return self.naming(items if items.isdisjoint(sharing) else items | sharing)
        return self.tied_to(names) if projection.by_item else None

    def tied_to(self, names: Iterable[str]) -> set[int]:
        """The positions of the strands that these names are in."""
        positions: set[int] = set()
        reached = set(names)
        pending = list(reached)
        while pending:
            for position, event in self._events.get(pending.pop(), ()):
                if position not in positions:
                    positions.add(position)
                    tied = [name for name in names_of(event) if name not in reached]
                    reached.update(tied)
                    pending += tied
        return positions


def expiring(events: Iterable[Entry], after: datetime, upto: datetime | None = None) -> list[str]:
    """The conversations and tasks that may expire in a period, the last written to first."""
    renewals: dict[str, tuple[list[datetime], set[float]]] = {}
    for _, event in events:
        fields = vars(event)
        if "ttl" in fields:
            is_task = event.type.startswith("task.")
            name = items_of(event)[0] if is_task else conversation_name(fields["conversation"])
            times, ttls = renewals[name] = renewals.pop(name, ([], set()))
            times.append(event.recorded_at)
            ttls.add(fields["ttl"])
    return [
        name
        for name, (times, ttls) in reversed(renewals.items())
        if max(times) + timedelta(seconds=max(ttls)) > after
        and (upto is None or min(times) + timedelta(seconds=min(ttls)) <= upto)
    ]
