import json
from datetime import UTC, datetime

import pytest

from mnemolog.client.context import reproduce
from mnemolog.context import SlidingWindow, WholeWindow, count_tokens, is_recalled
from mnemolog.errors import BudgetExceeded, InvalidInput, NotFound
from tests.support.cli import run, run_json
from tests.support.fakes import WordEmbedder
from tests.unit.context.chats import assistant, shopping, small_talk, text
from tests.unit.context.chats import user as said


def furnish(memory):
    user, shared = memory.space("user"), memory.space("company")
    user.short_term.add_messages("chat", shopping(12)[1:])
    user.short_term.save_context("chat", preferences={"language": "Dutch"})
    user.save("The Acme refund went to the Lisbon account", id="note", at="2025-03-01T12:00Z")
    user.save("Prefers window seats")
    decision = user.long_term.store_decision("Acme refund request", result="approved")
    user.long_term.update_feedback(decision.id, outcome="customer stayed")
    task = user.working.create_task("refunds", conversation="chat")
    user.working.record_error(task.id, "gateway timeout")
    shared.save("An Acme refund takes five days")
    shared.semantic.create_entity("Company", "acme", {"name": "Acme"})
    shared.semantic.create_entity("Industry", "anvils")
    shared.semantic.create_relationship("Company", "acme", "BELONGS_TO", "Industry", "anvils")
    memory.space("stranger").save("My Acme refund is a secret")
    return user


def test_one_budget_covers_every_tier_and_the_prompt_is_reproduced_exactly(profile):
    memory = profile.open(embedder=WordEmbedder())
    user = furnish(memory)
    asked = {"message": "Acme refund", "system": "Be kind.", "shared": ["company"], "budget": 1400}
    context = user.build_context("chat", **asked)

    assert context.tokens == count_tokens(context.messages) <= 1400
    assert context.messages[0] == {"role": "system", "content": "Be kind."}
    assert context.messages[-1] == said("Acme refund")
    block = context.messages[-2]["content"]
    assert '2025-03-01 note: "The Acme refund went to the Lisbon account"' in block
    assert 'note in "company": "An Acme refund takes five days"' in block
    for words in ("Dutch", "gateway timeout", "customer stayed", "BELONGS_TO Industry anvils"):
        assert words in block
    assert "window seats" not in block
    assert "secret" not in block
    assert len(user.long_term.transcript("chat")) == 49

    cut = next(e for e in context.condensed if context.messages[e.index]["role"] == "tool")
    assert context.messages[cut.index]["content"].endswith(f"[cut; ref {cut.ref}]")
    assert len(json.loads(user.get(cut.ref).text)["items"]) == 8

    query = memory.explain(context.query_id).query
    for words in ("Lisbon", "Dutch", "gateway", "card_", "came late", "anvils"):
        assert words not in query.model_dump_json()
    before = datetime.now(UTC)
    user.save("The Acme refund was reversed", id="note")
    user.short_term.clear("chat")
    again = memory.explain(context.query_id).prompt
    assert again.exact
    assert again.messages == context.messages
    assert user.as_of(before).build_context("chat", **asked).messages == context.messages


def test_a_reproduced_prompt_says_what_has_been_erased(embedded):
    memory = embedded.open()
    user = furnish(memory)
    context = user.build_context("chat", message="Acme refund", budget=1400)
    query = memory.explain(context.query_id).query
    erasure = user.erase(ids=["note"])

    # As for a record that an erasure did not empty: it cannot bring the text back either.
    engine = memory.aio._engine
    partial = engine.core.run(reproduce(engine, query))
    assert partial.erased == ['"note" (memories, in the space "user") has been erased.']
    assert partial.messages == [*context.messages[:-2], said("[erased]"), said("Acme refund")]
    now = memory.explain(context.query_id).prompt
    assert f"erasure at position {erasure.position}" in now.erased[0]
    assert "Lisbon" not in repr(now)


def test_an_expired_conversation_resumes_and_a_cleared_one_does_not(embedded, clock):
    user = embedded.open(clock=clock).space("user")
    user.short_term.add_messages("chat", small_talk(2))
    for _ in range(3):
        clock.advance(minutes=20)
        user.build_context("chat")
    assert user.short_term.get_context("chat") is not None
    clock.advance(hours=2)
    assert user.short_term.get_context("chat") is None
    user.short_term.add_message("chat", "user", "Back again")
    assert user.build_context("chat").messages == [*small_talk(2), said("Back again")]
    user.short_term.clear("chat")
    assert user.build_context("chat").messages == []


def test_an_old_turn_that_bears_on_the_request_outlives_newer_ones(embedded):
    user = embedded.open(embedder=WordEmbedder(), summaries=False).space("user")
    allergy = [said("My daughter has a peanut allergy"), assistant("Noted, I will remember.")]
    user.short_term.add_messages("chat", [*small_talk(5), *allergy, *small_talk(60)])
    related = user.build_context("chat", message="Which allergy has my daughter?", budget=700)
    assert all(message in related.messages for message in allergy)
    assert text(related.messages).count("peanut") == 1
    assert "peanut" not in text(
        user.build_context("chat", message="Any news?", budget=700).messages
    )


def test_a_failing_embedder_degrades_the_context_and_does_not_stop_it(embedded):
    embedder = WordEmbedder()
    user = furnish(embedded.open(embedder=embedder))
    embedder.fail_on = "efund"
    with pytest.warns(UserWarning, match="keyword"):
        context = user.build_context("other", message="Acme refund")
    assert context.degraded
    assert "Lisbon" in text(context.messages)


def test_windows_work_on_a_stored_conversation_longer_than_the_hot_tier(embedded):
    user, chat = embedded.open().space("user"), small_talk(40)
    user.short_term.add_messages("chat", chat)
    assert user.build_context("chat", window=WholeWindow()).messages == chat
    window = SlidingWindow(max_round=3, retained_round=1)
    context = user.build_context("chat", message="Hi", window=window)
    assert context.messages == [*chat[:2], *chat[-2:], said("Hi")]
    with pytest.raises(BudgetExceeded):
        user.build_context("chat", window=WholeWindow(), budget=300)


def test_it_works_with_only_the_short_term_tier(embedded):
    memory = embedded.open(long_term=False, working=False, semantic=False)
    memory.space("user").short_term.add_messages("chat", shopping(9))
    context = memory.space("user").build_context("chat", message="Hi", budget=600)
    assert context.condensed
    assert memory.explain(context.query_id).prompt.messages == context.messages


def test_a_finished_task_is_shown_only_when_named_and_bad_options_are_refused(embedded):
    user = embedded.open().space("user")
    task = user.working.create_task("refunds", conversation="chat")
    user.working.update_task_status(task.id, "completed")
    assert user.build_context("chat").messages == []
    assert is_recalled(user.build_context("chat", task=task.id).messages[0]["content"])
    with pytest.raises(NotFound):
        user.build_context("chat", task="absent")
    for options in ({"shared": [7]}, {"message": 7}, {"budget": -1}, {"window": "whole"}):
        with pytest.raises(InvalidInput):
            user.build_context("chat", **options)


def test_the_command_shows_a_stored_conversation_or_a_file(embedded, tmp_path):
    with embedded.open() as memory:
        furnish(memory)
    stored = ("context", "chat", "--space", "user", *embedded.arguments())
    document = run_json(*stored, "-m", "Acme refund", "--budget", 900)
    assert sum(document["sections"].values()) == document["tokens"] <= 900
    assert {"conversation", "memories", "task"} < set(document["sections"])
    assert "no messages" in run("context", "typo", *stored[2:], exit_code=1).stderr

    file = tmp_path / "run.json"
    file.write_text(json.dumps(shopping(12)))
    assert "of 700 tokens" in run("context", file, "--budget", 700).stdout
    assert run_json("context", file, "--max-round", 1)["messages"] == shopping(12)[::49]
    assert "--space" in run("context", "chat", exit_code=2).stderr
