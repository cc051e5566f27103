"""A space that keeps every past state, and knows nothing of the survival rule.

A state is the list of the writes in effect. A rollback copies an old list, a revert filters the
present one, and an erase filters them all. An undo plays the steps that led here again, less one.
"""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta


@dataclass(frozen=True)
class Write:
    kind: str
    id: str
    text: str = ""
    # Feedback and steps have those of the decision or task that they belong to.
    source: str | None = None
    conversation: str | None = None

    def is_chosen(self, ids=(), conversation=None, source=None):
        return (
            self.id in ids
            or (conversation is not None and self.conversation == conversation)
            or (source is not None and self.source == source)
        )


class Oracle:
    def __init__(self):
        self.now = []
        self.states = {0: []}
        # For each state, the positions of the steps that led to it, and what each step was.
        self._paths, self._steps = {0: []}, {}

    def write(self, position, write):
        self._keep(position, [*self.now, write], "write", write)

    def rollback(self, position, to):
        self._keep(position, self.states[to], "rollback", to)

    def become(self, position, state):
        self._keep(position, state, "become", state)

    def revert(self, position, selector):
        chosen = [write for write in self.now if write.is_chosen(**selector)]
        self._keep(position, _without(self.now, chosen), "revert", chosen)

    def undo(self, position, step):
        self._keep(position, None, "undo", step)
        self.now = self.states[position] = self._played()[0]

    def undoable(self):
        """The steps that have their effect now. A delete may be gone with what it deleted."""
        if any(kind == "become" for kind, _ in self._steps.values()):
            return []
        return [
            at
            for at in self._played()[1]
            if self._steps[at][0] in ("rollback", "revert", "undo")
            or (
                self._steps[at][0] == "write"
                and self._steps[at][1].kind != "delete"
                and not _without([self._steps[at][1]], self.now)
            )
        ]

    def erase(self, position, selector=None):
        self.remove(position, lambda write: selector is None or write.is_chosen(**selector))

    def remove(self, position, goes):
        def stays(write):
            return write.kind == "delete" or not goes(write)

        self.states = {at: list(filter(stays, state)) for at, state in self.states.items()}
        for at, (kind, what) in self._steps.items():
            if kind == "write" and not stays(what):
                self._steps[at] = "erased", None
        self._keep(position, list(filter(stays, self.now)), "erased", None)

    def renumber(self, positions):
        """After a restore, which knows only the events that are left."""
        self.states = {0: []} | {positions[p]: s for p, s in self.states.items() if p in positions}

    def ever(self):
        return list(dict.fromkeys(write for state in self.states.values() for write in state))

    def _keep(self, position, state, *step):
        self._paths[position] = [*self._paths[next(reversed(self._paths))], position]
        self._steps[position] = step
        self.now = self.states[position] = state

    def _played(self):
        """The writes in effect, and the steps that give them."""
        path, undone, steps = list(self._paths[next(reversed(self._paths))]), set(), []
        while path:
            kind, what = self._steps[at := path.pop()]
            if at not in undone:
                steps.insert(0, at)
                undone |= {what} if kind == "undo" else set()
                path = list(self._paths[what]) if kind == "rollback" else path
        state = []
        for kind, what in map(self._steps.get, steps):
            state = (
                [*state, what]
                if kind == "write"
                else _without(state, what if kind == "revert" else [])
            )
        return state, steps


def _without(writes, others):
    """By identity, as a write may be repeated."""
    return [write for write in writes if all(write is not other for other in others)]


def expected(state):
    """What the reads of each tier should give, in the shape of `observed`."""
    records, feedback, tasks, entities = {}, {}, {}, {}
    for write in state:
        if write.kind in ("note", "message", "decision"):
            if records.get(write.id) != write:
                feedback.pop(write.id, None)
            records[write.id] = write
        elif write.kind == "delete":
            records.pop(write.id, None)
        elif write.kind == "feedback" and write.id in records:
            feedback[write.id] = write.text
        elif write.kind == "task":
            tasks[write.id] = (write.text, [])
        elif write.kind == "step" and write.id in tasks:
            tasks[write.id][1].append(write.text)
        elif write.kind == "entity":
            entities.setdefault(write.id, {})[write.text] = True
    windows = {}
    for write in records.values():
        if write.kind == "message":
            windows.setdefault(write.conversation, []).append(write.text)
    return {
        "records": [(w.id, w.text, w.source, feedback.get(w.id)) for w in records.values()],
        "found": sorted(records),
        "windows": windows,
        "tasks": tasks,
        "entities": entities,
        **expected_derived(records),
    }


def expected_derived(records):
    """What enrichers should have made of the current records, which is all that they depend on."""
    said = [w for w in records.values() if w.kind in ("note", "message") and "live in" in w.text]
    homes = [(w.text.split()[-1], [w.id]) for w in sorted(said, key=lambda w: said_at(w.text))]
    return {"homes": homes, "edges": [home for home, _ in homes[-1:]]}


def said_at(text):
    """A time for each text, in an order that is not that of their arrival."""
    number = int(re.search(r"\d+", text)[0])
    return datetime(2020, 1, 1, tzinfo=UTC) + timedelta(days=number * 7 % 11, seconds=number)
