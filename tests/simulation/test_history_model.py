"""Random histories agree with an oracle that keeps every past state."""

import random
from itertools import count

import pytest

from mnemolog.enrichers.rules import extract
from mnemolog.events.base import Origin
from mnemolog.events.derived import FactsExtracted, SummaryMade
from tests.simulation.history_oracle import Oracle, Write, expected, said_at
from tests.support.fakes import WordEmbedder

SPACES = ("a", "ab")
SOURCES = ("web", "mail", None)
CONVERSATIONS = ("c0", "c1")
TASKS, ENTITIES = ("t0", "t1"), ("e0", "e1")


def observed(space):
    contexts = {name: space.short_term.get_context(name) for name in CONVERSATIONS}
    tasks = filter(None, map(space.working.get_task, TASKS))
    entities = filter(None, (space.semantic.get_entity("Thing", id) for id in ENTITIES))
    hits = space.search("text", limit=100)
    assert not hits.degraded
    return {
        "records": [(r.id, r.text, r.source, r.feedback) for r in space.list()],
        "found": sorted(hit.id for hit in hits),
        "windows": {
            name: [message["content"] for message in context.messages]
            for name, context in contexts.items()
            if context and context.messages
        },
        "tasks": {t.id: (t.task_type, [run.skill for run in t.executed_skills]) for t in tasks},
        "entities": {entity.id: entity.properties for entity in entities},
        **observed_derived(space),
    }


def observed_derived(space):
    """The reads that `history_oracle.expected_derived` predicts."""
    facts = space.semantic.facts(superseded=True)
    return {
        "homes": [(fact.object, [source.id for source in fact.sources]) for fact in facts],
        "edges": [entity.id for entity in space.semantic.find_related_entities("Person", "user")],
    }


class Run:
    """Each `do_` method is one kind of step. One that does not apply just now returns False."""

    WRITES = {"note": 5, "message": 4, "decision": 2, "feedback": 2, "delete": 3}
    WRITES |= {"task": 1, "step": 2, "entity": 1}
    UNDOING = {"rollback": 4, "revert": 3, "erase": 2, "erase_all": 0.2}
    UNDOING |= {"rebuild": 1, "restore": 0.3, "late": 1}

    def __init__(self, new_backend, clock, folder, seed):
        self.random = random.Random(seed)
        self.new_backend, self.clock, self.folder = new_backend, clock, folder
        self.oracles = {name: Oracle() for name in SPACES}
        self.numbers = count()
        self.memory = self.open()

    def open(self):
        return self.new_backend().open(clock=self.clock, embedder=WordEmbedder())

    def step(self, kind):
        name = self.random.choice([*SPACES, SPACES[0]])
        self.space, self.oracle = self.memory.space(name), self.oracles[name]
        print(name, kind)
        if getattr(self, f"do_{kind}")() is False:
            return False
        if kind in self.UNDOING:
            assert observed(self.space) == expected(self.oracle.now)
            position = self.random.choice(list(self.oracle.states))
            assert observed(self.space.as_of(position)) == expected(self.oracle.states[position])
        return True

    def text(self):
        return f"text w{next(self.numbers)}"

    def statement(self):
        text = self.text()
        return f"{text}. I live in Town{text[6:]}" if self.random.random() < 0.6 else text

    def owned(self, kind, id, text):
        """Anything about one decision or task has one source and one conversation."""
        return Write(kind, id, text, SOURCES[int(id[1])], CONVERSATIONS[int(id[1])])

    def wrote(self, saved, write):
        self.oracle.write(saved.position, write)

    def do_note(self):
        id, source = f"n{self.random.randrange(5)}", self.random.choice(SOURCES)
        write = Write("note", id, self.statement(), source)
        if self.random.random() < 0.2:
            write = next((w for w in reversed(self.oracle.now) if w.kind == "note"), write)
        self.wrote(
            self.space.save(write.text, id=write.id, source=write.source, at=said_at(write.text)),
            write,
        )

    def do_message(self):
        conversation, source = self.random.choice(CONVERSATIONS), self.random.choice(SOURCES)
        id, text = f"{conversation}-{self.random.randrange(4)}", self.statement()
        saved = self.space.short_term.add_message(
            conversation, "user", text, id=id, source=source, at=said_at(text)
        )
        self.wrote(saved, Write("message", id, text, source, conversation))

    def do_decision(self):
        write = self.owned("decision", f"d{self.random.randrange(2)}", self.text())
        owner = {"source": write.source, "conversation": write.conversation}
        self.wrote(self.space.long_term.store_decision(write.text, id=write.id, **owner), write)

    def do_feedback(self):
        ids = [id for id in expected(self.oracle.now)["found"] if id.startswith("d")]
        if not ids:
            return False
        write = self.owned("feedback", self.random.choice(ids), self.text())
        return self.wrote(self.space.long_term.update_feedback(write.id, write.text), write)

    def do_delete(self):
        if not (ids := expected(self.oracle.now)["found"]):
            return False
        write = Write("delete", self.random.choice(ids), source=self.random.choice(SOURCES))
        return self.wrote(self.space.delete(write.id, source=write.source), write)

    def do_task(self):
        write = self.owned("task", self.random.choice(TASKS), self.text())
        owner = {"source": write.source, "conversation": write.conversation}
        self.wrote(self.space.working.create_task(write.text, id=write.id, **owner), write)

    def do_step(self):
        if not (ids := list(expected(self.oracle.now)["tasks"])):
            return False
        write = self.owned("step", self.random.choice(ids), self.text())
        return self.wrote(self.space.working.record_skill_execution(write.id, write.text), write)

    def do_entity(self):
        id, text, source = self.random.choice(ENTITIES), self.text(), self.random.choice(SOURCES)
        saved = self.space.semantic.create_entity("Thing", id, {text: True}, source=source)
        self.wrote(saved, Write("entity", id, text, source))

    def do_rollback(self):
        if len(positions := list(self.oracle.states)) == 1:
            return False
        to = self.random.choice(positions[-12:] if self.random.random() < 0.8 else positions)
        undone = self.space.rollback(to=to)
        assert expected(self.oracle.states[undone.undo]) == expected(self.oracle.now)
        return self.oracle.rollback(undone.position, to)

    def do_late(self):
        """A model's answers arrive after their source was rolled back. An undo may revive them."""
        self.do_note()
        before, text = max(self.oracle.states), self.text()
        write = Write("message", "c0-0", f"{text}. I live in Late{text[6:]}", None, "c0")
        said = {"id": write.id, "at": said_at(text)}
        saved = self.space.short_term.add_message("c0", "user", write.text, **said)
        self.wrote(saved, write)
        origin = Origin(item=write.id, event=self.space.get(write.id).event_id)
        self.oracle.rollback(self.space.rollback(to=before).position, before)

        late = {"space": self.space.name, "recorded_at": self.clock(), "origins": [origin]}
        facts = FactsExtracted(claims=extract(write.text), model="slow", **late)
        summary = SummaryMade(conversation="c0", text=write.text, model="slow", **late)
        engine = self.memory._engine
        engine.core.run(engine.parts.writer.append([facts, summary]))
        assert observed(self.space) == expected(self.oracle.now)
        assert self.memory.verify("long_term", spaces=[self.space.name]).drift == []
        if self.random.random() < 0.5:
            self.oracle.rollback(self.space.rollback(to=saved.position).position, saved.position)
            assert [r.counts for r in self.space.history() if r.event.id == facts.id] == [True]

    def selector(self, writes):
        if not (writes := [write for write in writes if write.kind != "delete"]):
            return None
        write = self.random.choice(writes)
        ways = {"ids": [write.id], "conversation": write.conversation, "source": write.source}
        return dict([self.random.choice([way for way in ways.items() if way[1]])])

    def do_revert(self):
        if not (selector := self.selector(self.oracle.now)):
            return False
        return self.oracle.revert(self.space.revert(**selector).position, selector)

    def do_erase(self):
        if not (selector := self.selector(self.oracle.ever())):
            return False
        return self.oracle.erase(self.space.erase(**selector).position, selector)

    def do_erase_all(self):
        if len(self.oracle.states) == 1:
            return False
        return self.oracle.erase(self.space.erase_all().position)

    def do_rebuild(self):
        name = self.random.choice(list(self.memory.status().projections))
        self.memory.rebuild(name)
        if self.random.random() < 0.5:
            self.memory.switch_back(name)

    def do_restore(self):
        old, file = self.memory, self.folder / f"{next(self.numbers)}.backup"
        old.backup(file)
        self.memory = self.open()
        self.memory.restore(file)
        for name, oracle in self.oracles.items():
            moved = {r.event.id: r.position for r in self.memory.space(name).history()}
            history = old.space(name).history()
            oracle.renumber({r.position: moved[r.event.id] for r in history if r.event.id in moved})
        old.close()
        self.space = self.memory.space(self.space.name)


def play(run, steps):
    weights = run.WRITES | run.UNDOING
    kinds = run.random.choices(list(weights), list(weights.values()), k=steps)
    # However the dice fall, each kind of step is taken in the thick of the history.
    kinds[steps // 2 : steps // 2] = ["erase", "late", "rebuild", "restore"]
    for kind in kinds:
        run.step(kind)
    for name, oracle in run.oracles.items():
        space = run.memory.space(name)
        assert observed(space) == expected(oracle.now)
        for position, state in oracle.states.items():
            records = [(r.id, r.text, r.source, r.feedback) for r in space.as_of(position).list()]
            assert records == expected(state)["records"], f"{name} at {position}"
    assert run.memory.verify().drift == []


@pytest.mark.slow("cluster")
def test_every_state_agrees_with_the_oracle_on_both_backends(new_backend, clock, tmp_path):
    play(Run(new_backend, clock, tmp_path, seed=0), steps=70)


@pytest.mark.parametrize("new_backend", ["embedded"], indirect=True)
@pytest.mark.parametrize("seed", [1, 2])
def test_longer_histories_agree_with_the_oracle(new_backend, clock, tmp_path, seed):
    play(Run(new_backend, clock, tmp_path, seed), steps=100)
