"""A context's query record is small whatever the conversation's length, and gives its prompt."""

import random
import sqlite3
from contextlib import closing

import pytest

from mnemolog.events.codec import encode_query
from tests.support.cli import run_json

WORDS = [
    "kayak",
    "river",
    "budget",
    "invoice",
    "meeting",
    "deadline",
    "server",
    "recipe",
    "garden",
    "flight",
    "hotel",
]


def talk(user, messages, seed=0):
    rng = random.Random(seed)

    def sentence():
        return f"{' '.join(rng.choices(WORDS, k=rng.randint(6, 14)))} {rng.randrange(9999)}."

    def message(number):
        text = " ".join(sentence() for _ in range(rng.randint(2, 12) if number % 2 else 2))
        return {"role": ("user", "assistant")[number % 2], "content": text}

    return user.short_term.add_messages("chat", [message(n) for n in range(messages)])


def stored(backend, memory, context):
    memory.flush()
    if backend.name == "cluster":
        return len(encode_query(memory.queries()[-1].event).encode())
    with closing(sqlite3.connect(backend.folder / "log.db.queries")) as db:
        sql = "SELECT length(CAST(event AS BLOB)) FROM queries WHERE id = ?"
        return db.execute(sql, [context.query_id]).fetchone()[0]


@pytest.mark.slow("cluster")
def test_it_is_small_at_any_length_and_budget_and_gives_the_prompt_exactly(backend):
    memory = backend.open()
    user, contexts = memory.space("u"), []
    for more in (300, 900):
        talk(user, more, seed=more)
        memory.flush()
        for budget in (None, 2000, 16_000, 200_000):
            context = user.build_context("chat", message="And the kayak invoice?", budget=budget)
            recalled = len(memory.queries()[-1].event.returned)
            assert stored(backend, memory, context) < 5000 + 100 * recalled
            contexts.append(context)
    assert any(e.section == "summaries" for context in contexts for e in context.condensed)
    user.short_term.clear("chat")
    for context in contexts:
        assert memory.explain(context.query_id).prompt.messages == context.messages


@pytest.mark.parametrize("long_term", [True, False])
def test_each_message_of_a_run_is_still_explained_and_found(embedded, long_term):
    memory = embedded.open(long_term=long_term)
    user = memory.space("u")
    first, gone, last = talk(user, 3)
    user.delete(gone.id) if long_term else None
    context = user.build_context("chat")
    user.short_term.add_message("chat", "user", "later")
    found = memory.explain(context.query_id)
    held = [first, last] if long_term else [first, gone, last]
    assert [(item.id, item.position) for item in found.returned] == [
        (m.id, m.position) for m in held
    ]
    assert found.prompt.messages == context.messages
    listed = run_json("log", "--queries", "--id", last.id, *embedded.arguments())["events"]
    assert [query["id"] for query in listed] == [context.query_id]


def test_an_erasure_empties_it_only_if_a_run_held_the_message(backend):
    memory = backend.open(summaries=False)
    user = memory.space("u")
    saved = talk(user, 60)
    context = user.build_context("chat", message="Hello", budget=600)
    # A note on what was cut may quote a message that is itself left out.
    held = {item.id for item in memory.explain(context.query_id).returned}

    user.erase(ids=[next(each.id for each in saved if each.id not in held)])
    assert memory.explain(context.query_id).prompt.messages == context.messages
    user.erase(ids=[saved[-2].id])
    found = memory.explain(context.query_id)
    assert found.query.erased and found.prompt.messages == []


def test_a_recalled_item_that_was_cut_comes_back_as_it_was_shown(embedded):
    memory = embedded.open()
    user = memory.space("u")
    user.working.create_task("paddling", id="t", conversation="chat")
    for number in range(200):
        user.working.record_error("t", f"Gate {number} of the river is shut.")
    context = user.build_context("chat", message="Go on", budget=400)
    assert [entry.section for entry in context.condensed] == ["task"]
    found = memory.explain(context.query_id)
    assert found.prompt.messages == context.messages and found.reproduced
