import json
import re
from datetime import UTC, datetime

import pytest

from mnemolog.context import SlidingWindow, TokenLimitWindow, WholeWindow, count_tokens, is_recalled
from mnemolog.errors import BudgetExceeded, InvalidInput, NotFound
from mnemolog.projections.base import Projection
from mnemolog.reads.context.record import reproduce
from tests.support.cli import run, run_json
from tests.support.fakes import WordEmbedder
from tests.unit.context.chats import assistant, call, exchange, shopping, small_talk, text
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


def test_one_budget_covers_every_tier_and_the_prompt_is_reproduced_exactly(backend):
    memory = backend.open(embedder=WordEmbedder())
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
    assert "window seats" not in text(
        user.build_context("new", **asked, score_threshold=0.6).messages[-2:]
    )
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
    partial = engine.core.run(reproduce(engine.parts, query))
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
    user = embedded.open(embedder=WordEmbedder(), summaries=False, profile=False).space("user")
    allergy = [said("My daughter has a peanut allergy"), assistant("Noted, I will remember.")]
    user.short_term.add_messages("chat", [*small_talk(5), *allergy, *small_talk(60)])
    related = user.build_context("chat", message="Which allergy has my daughter?", budget=700)
    assert all(message in related.messages for message in allergy)
    assert text(related.messages).count("peanut") == 1
    assert "peanut" not in text(
        user.build_context("chat", message="Any news?", budget=700, score_threshold=0.6).messages
    )


def test_a_failing_embedder_degrades_the_context_and_does_not_stop_it(embedded):
    embedder = WordEmbedder()
    user = furnish(embedded.open(embedder=embedder))
    embedder.fail_on = "efund"
    with pytest.warns(UserWarning, match="keyword"):
        context = user.build_context("other", message="Acme refund")
    assert context.degraded
    assert "Lisbon" in text(context.messages)


def test_every_window_works_on_stored_conversations_and_keeps_calls_with_results(memory, user):
    chat = small_talk(30)  # Longer than the hot tier.
    user.short_term.add_messages("chat", chat)
    assert user.build_context("chat", window=WholeWindow()).messages == chat
    with pytest.raises(BudgetExceeded):
        user.build_context("chat", window=WholeWindow(), budget=300)
    window = SlidingWindow(max_round=3, retained_round=1)
    context = user.build_context("chat", message="Hi", window=window)
    assert context.messages == [*chat[:2], *chat[-2:], said("Hi")]
    latest = user.build_context("chat", window=TokenLimitWindow(max_token_limit=100))
    assert latest.messages == chat[-4:] and latest.tokens <= 100
    with pytest.raises(BudgetExceeded):
        user.build_context("chat", window=TokenLimitWindow(max_token_limit=5))

    def lookup(city):
        calls = [call("weather", "a"), call("hotels", "b")]
        results = [{"role": "tool", "tool_call_id": id, "content": "Fine. " * 30} for id in "ba"]
        return [m | {"turn": city} for m in ({"role": "assistant", "tool_calls": calls}, *results)]

    user.short_term.add_messages("trip", [said("Plan it."), *lookup("Oslo"), *lookup("Lima")])
    seen = set()
    for budget in range(30, 400, 60):
        built = user.build_context("trip", message="Well?", budget=budget)
        assert count_tokens(built.messages) <= budget
        seen |= {sum(m.get("turn") == city for m in built.messages) for city in ("Oslo", "Lima")}
    assert seen == {0, 3}

    noisy = [said("Find it."), *exchange("search", "Search failed"), *exchange("dump", "a " * 900)]
    user.short_term.add_messages("noisy", [*noisy, assistant("Blue."), *small_talk(2)])
    built = user.build_context("noisy", system="Be kind.", budget=600, score_threshold=1)
    assert (built.messages[0]["content"], built.messages[-4:]) == ("Be kind.", small_talk(2))
    assert "Search failed" not in text(built.messages) and built.condensed

    # Two short hits are not crowded out by a long one that ranks first.
    hits = {"long": "tea " * 300, "cup": "tea " * 14 + "cup", "pot": "tea " * 14 + "pot"}
    other = memory.space("other")
    other.save_many({"id": id, "text": words} for id, words in hits.items())
    room = count_tokens([said("tea")]) + 80
    built = other.build_context("new", message="tea", budget=room)
    assert [entry.ref for entry in built.dropped] == ["long"]
    assert hits["cup"] in text(built.messages) and hits["pot"] in text(built.messages)
    assert count_tokens(built.messages) <= room


def test_knowledge_reads_the_entities_that_are_named_and_not_the_rest(embedded, monkeypatch):
    memory = embedded.open()
    user, decoded = memory.space("user"), []
    for n in range(50):
        user.semantic.create_entity("Company", f"firm{n}")
    memory.flush()
    decode = Projection.decode
    monkeypatch.setattr(
        Projection, "decode", lambda *given: decoded.append(given) or decode(*given)
    )
    assert "Company firm7" in text(user.build_context("new", message="Who is firm7?").messages)
    assert 0 < len(decoded) < 10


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
    strict = run_json(
        *stored, "-m", "Acme refund", "--score-threshold", 1, "--reserve", 500, "--budget", 900
    )
    assert "memories" not in strict["sections"] and strict["tokens"] <= 400
    assert run_json(*stored, "--task", "absent", exit_code=1)["error"] == "NotFound"
    run(*stored, "--conversation", "other", exit_code=2)
    shown = run(*stored, "-m", "Acme refund", "--budget", 900).stdout
    sizes = re.findall(r"^(?:user|assistant|system|tool) +(\d+) +[a-z]", shown, re.MULTILINE)
    assert 3 + sum(map(int, sizes)) == document["tokens"]
    assert "no messages" in run("context", "typo", *stored[2:], exit_code=1).stderr

    file = tmp_path / "run.json"
    file.write_text(json.dumps(shopping(12)))
    assert "of 700 tokens" in run("context", file, "--budget", 700).stdout
    assert run_json("context", file, "--max-round", 1)["messages"] == shopping(12)[::49]
    assert "--space" in run("context", "chat", exit_code=2).stderr
