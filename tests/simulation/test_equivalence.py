"""Live = rebuilt = refolded, over random operations on every tier, with time passing."""

import contextlib
import random

import pytest

from mnemolog.errors import NotFound
from tests.support.fakes import Clock, WordEmbedder

SPACES, CHATS, TASKS, NODES = ["a", "b"], ["c1", "c2"], ["t1", "t2"], ["x", "y", "z"]
IDS = [f"r{n}" for n in range(8)]
WORDS = ["red", "kayak", "tax", "form", "杭州", "gate"]
SETTINGS = {"short_term": {"ttl": 600, "max_messages": 3}, "working": {"ttl": 900}}


def act(memory, clock, rng):
    pick = rng.choice
    space = memory.space(pick(SPACES))
    text, value = " ".join(rng.sample(WORDS, 2)), {pick("pq"): pick([1, 1.0, True, None, [{}]])}
    short, working, long, graph = space.short_term, space.working, space.long_term, space.semantic
    actions = [
        lambda: space.save(text, id=pick(IDS), metadata=value),
        lambda: space.save(text, id=pick(IDS), ttl=pick([100, 700, 9000])),
        lambda: space.update(pick(IDS), **pick([{"text": text}, {"metadata": value}])),
        lambda: space.get(pick(IDS)),
        lambda: space.delete(pick(IDS)),
        *[lambda: short.add_message(pick(CHATS), pick(["user", "tool"]), text, id=pick(IDS))] * 4,
        lambda: short.save_context(pick(CHATS), value),
        lambda: short.get_context(pick(CHATS)),
        lambda: short.clear(pick(CHATS)),
        lambda: working.create_task(pick("mn"), id=pick(TASKS), conversation=pick(CHATS)),
        lambda: working.update_task_status(pick(TASKS), text, intermediate_results=value),
        lambda: working.record_skill_execution(pick(TASKS), text, value, id=pick("ij")),
        lambda: working.record_error(pick(TASKS), text),
        lambda: working.clear(pick(TASKS)),
        lambda: long.store_decision(
            text, value, rng.sample(NODES, 2), decision_type="d", metrics=["m"], id=pick(IDS)
        ),
        lambda: long.update_feedback(pick(IDS), value),
        lambda: graph.create_entity("Skill", pick(NODES), value),
        lambda: graph.create_relationship("Skill", pick(NODES), "R", "Skill", pick(NODES), value),
        *[lambda: clock.advance(seconds=pick([1, 200, 200, 599, 600, 5000, -30]))] * 3,
        memory.flush,
    ]
    with contextlib.suppress(NotFound):
        pick(actions)()


def reads(space):
    return repr(
        [
            space.list(),
            [(hit.id, round(hit.score, 5)) for hit in space.search("red kayak 杭州", limit=10)],
            [space.short_term.get_context(chat) for chat in CHATS],
            [space.working.get_task(task) for task in TASKS],
            [space.semantic.find_related_entities("Skill", n, direction="both") for n in NODES],
            space.semantic.infer_decision_pattern("d"),
        ]
    )


def check(backend, seed):
    rng, clock = random.Random(seed), Clock()
    memory = backend.open(clock=clock, embedder=WordEmbedder(), **SETTINGS)
    for _ in range(150):
        act(memory, clock, rng)
    clock.advance(seconds=200)
    for name in SPACES:
        reads(memory.space(name))  # Reading renews TTLs once. After that the log stands still.
    live = [reads(memory.space(name)) for name in SPACES]

    assert memory.verify().drift == []
    assert [reads(memory.space(name).as_of(clock.now)) for name in SPACES] == live
    memory.rebuild()
    assert memory.verify().drift == []
    backend.wipe()
    rebuilt = backend.open(clock=clock, embedder=WordEmbedder())
    assert [reads(rebuilt.space(name)) for name in SPACES] == live


@pytest.mark.parametrize("seed", range(1, 16))
def test_live_equals_rebuilt_equals_refolded(embedded, seed):
    check(embedded, seed)


def test_live_equals_rebuilt_equals_refolded_on_each_backend(backend):
    check(backend, seed=0)
