"""What each tier should hold for a list of writes, beside what its stored rows say."""

import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from tests.simulation import history_oracle

# A state may be collected once a clock has shown this long past its expiry.
_GRACE = timedelta(hours=1)
_MARK = re.compile(r"zq\d+x", re.IGNORECASE)


@dataclass(frozen=True)
class Write(history_oracle.Write):
    recorded_at: datetime | None = field(default=None, compare=False)
    # How many times the clocks had been read when it was made.
    tick: int = field(default=0, compare=False)


def marks(text):
    """Each text that is written has a word of its own, by which it can be traced anywhere."""
    return {mark.lower() for mark in _MARK.findall(text)}


def records(writes):
    return [(id, text) for id, text, *_ in history_oracle.expected(writes)["records"]]


def windows(writes, ttl):
    """For each conversation: its last use, and its messages by id."""
    found = {}
    for write in writes:
        if write.kind == "delete":
            for _, messages in found.values():
                messages.pop(write.id, None)
        elif write.kind == "message":
            used, messages = _unless_expired(found.get(write.conversation), write, ttl, {})
            if messages.get(write.id) != write.text:
                found[write.conversation] = used, messages | {write.id: write.text}
    return {name: (used + ttl, list(messages.values())) for name, (used, messages) in found.items()}


def tasks(writes, ttl):
    """For each task: its last use, and its type followed by its steps."""
    found = {}
    for write in writes:
        if write.kind == "task":
            found[write.id] = write.recorded_at, [write.text]
        elif write.kind == "step":
            used, texts = _unless_expired(found.get(write.id), write, ttl, None)
            if texts:
                found[write.id] = used, [*texts, write.text]
    return {name: (used + ttl, texts) for name, (used, texts) in found.items()}


def _unless_expired(known, write, ttl, otherwise):
    if known and write.recorded_at < known[0] + ttl:
        return max(known[0], write.recorded_at), known[1]
    return write.recorded_at, otherwise


class Comparison:
    """Each tier's method yields pairs of what is stored and what is due, which must be equal.

    `states` are one space's rows, by kind and name. `shown` is all that the clocks have shown.
    Facts may still be to come unless the enrichers are `at_rest`.
    """

    def __init__(self, states, writes, *, ttl, shown, at_rest):
        self._states, self._writes = states, writes
        self._ttl, self._shown, self._at_rest = timedelta(seconds=ttl), shown, at_rest

    def long_term(self):
        stored = sorted(self._states["record"].values(), key=lambda record: record["position"])
        due = records(self._writes)
        yield [(record["id"], record["text"]) for record in stored], due
        for summary in self._states["summary"].values():
            sources = repr([text for id, text in due if id in summary["messages"]])
            yield marks(summary["text"]) - marks(sources), set()
        said = dict(due)
        annotations = self._states["annotation"]
        for shelved in self._states["statement"].values():
            yield (
                said.get(shelved["id"], "")[shelved["start"] :][: len(shelved["quote"])],
                shelved["quote"],
            )
        links = {link[0] for each in annotations.values() for link in each["changed_by"]}
        yield {*annotations, *links} - said.keys(), set()

    def keywords(self):
        stored = {id: marks(repr(each["terms"])) for id, each in self._states["document"].items()}
        yield stored, {id: marks(text) for id, text in records(self._writes)}

    def vectors(self):
        stored = {id: each["texts"] for id, each in self._states["passages"].items()}
        yield stored, {id: [text] for id, text in records(self._writes)}

    def semantic(self):
        due = history_oracle.expected(self._writes)
        nodes = self._states["entity"].values()
        yield {n["ref"][1]: n["declared"] for n in nodes if n["declared"]}, due["entities"]
        testimonies = self._states["testimony"].values()
        homes = {(claim["object"], t["item"]) for t in testimonies for claim in t["claims"]}
        stated = {(home, id) for home, (id,) in due["homes"]}
        yield homes, stated if self._at_rest else stated & homes
        latest = [home for home, (id,) in due["homes"] if (home, id) in homes][-1:]
        yield [edge["link"][2][1] for edge in self._states["relationship"].values()], latest

    def short_term(self):
        def window(conversation):
            slots = filter(None, map(self._states["message"].get, conversation["window"]))
            return [slot["held"]["message"]["content"] for slot in slots]

        yield self._expiring("conversation", window, windows(self._writes, self._ttl))

    def working(self):
        def texts(task):
            return [task["task_type"], *(step["skill"] for step in task["executed_skills"])]

        yield self._expiring("task", texts, tasks(self._writes, self._ttl))

    def _expiring(self, kind, content, due):
        stored = {
            name: (datetime.fromisoformat(state["expires_at"]), content(state))
            for name, state in self._states[kind].items()
        }
        ticks = {write.conversation or write.id: write.tick for write in self._writes}
        return stored, {
            name: (expiry, held)
            for name, (expiry, held) in due.items()
            if name in stored or expiry + _GRACE >= max(self._shown[ticks[name] :])
        }
