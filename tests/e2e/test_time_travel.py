"""`as_of` gives every read as it was, `diff` what changed, and `history` who changed it."""

from datetime import timedelta

import pytest

from mnemolog.errors import NotFound, ReadOnlyView
from tests.support.cli import run, run_json
from tests.support.fakes import WordEmbedder


def every_read(user):
    hits = user.search("kayak")
    return {
        "list": user.list(),
        "get": user.get("boat"),
        "search": [(hit.id, hit.text, round(hit.score, 3)) for hit in hits],
        "window": user.short_term.get_context("chat"),
        "transcript": user.long_term.transcript("chat"),
        "task": user.working.get_task("task"),
        "decisions": [d.feedback for d in user.long_term.retrieve_similar_decisions("rent")],
        "entity": user.semantic.get_entity("Person", "ann"),
        "related": user.semantic.find_related_entities("Person", "ann"),
        "facts": user.semantic.facts(),
        "patterns": user.semantic.infer_decision_pattern("trip"),
        "context": user.build_context("chat", message="red kayak", budget=2000).messages,
    }


def test_every_read_of_every_tier_is_as_it_was(backend, clock):
    user = backend.open(clock=clock, embedder=WordEmbedder()).space("u")
    user.save("red kayak", id="boat")
    user.short_term.add_message("chat", "user", "I live in Oslo", id="m")
    user.working.create_task("booking", id="task", conversation="chat")
    user.long_term.store_decision(
        "rent or buy", {}, ["compare"], id="d", decision_type="trip", metrics=["cost"]
    )
    user.semantic.create_entity("Person", "ann", {"age": 30})
    saved = user.semantic.create_relationship("Person", "ann", "MADE", "Decision", "d")
    then, moment = every_read(user), clock()

    clock.advance(days=2)
    user.save("blue kayak for two", id="boat")
    user.delete("m")
    user.delete("d")
    user.semantic.create_entity("Person", "ann", {"age": 31})
    now = every_read(user)
    assert [name for name in then if then[name] == now[name]] == []
    assert every_read(user.as_of(saved.position)) == then
    assert every_read(user.as_of(moment)) == then
    assert user.as_of(moment + timedelta(days=1)).short_term.get_context("chat") is None
    assert user.as_of(moment - timedelta(seconds=1)).list() == []


def test_the_past_has_the_facts_of_its_last_write_though_they_were_found_later(embedded):
    user = embedded.open().space("u")
    oslo, lima = user.save_many([{"text": f"I live in {city}"} for city in ("Oslo", "Lima")])
    assert [fact.object for fact in user.as_of(oslo.position).semantic.facts()] == ["Oslo"]
    changes = user.diff(oslo.position, lima.position)
    assert [c.summary for c in changes if c.kind == "facts"] == ["user lives_in Lima"]


def test_the_past_is_read_only_and_the_future_is_not_there(embedded):
    user = embedded.open().space("u")
    saved = user.save("one")
    with pytest.raises(ReadOnlyView):
        user.as_of(saved.position).save("two")
    with pytest.raises(NotFound, match="log ends"):
        user.as_of(saved.position + 100).list()


def test_a_view_that_is_held_open_forgets_what_is_erased_and_its_position_stays_valid(embedded):
    user = embedded.open().space("u")
    user.save("kept")
    secret = user.save("secret")
    user.save("later")
    user.rollback(to=secret.position)
    past = user.as_of(user.save("last").position)
    assert [hit.text for hit in past.search("secret")] == ["secret"]
    embedded.open().space("u").erase(ids=[secret.id])
    assert [record.text for record in past.list()] == ["kept", "last"]
    assert past.search("secret") == []
    user.rollback(to=secret.position)
    assert [record.text for record in user.list()] == ["kept"]


def test_diff_and_history_show_each_version_with_its_source(embedded):
    user, where = embedded.open().space("u"), [*embedded.arguments(), "--space", "u"]
    first = user.save("window", id="seat", source="form", metadata={"n": 1})
    user.save("vegan", id="meal")
    second = user.save("aisle", id="seat", source="bot")
    user.delete("meal")
    user.save("middle", id="seat", source="spam")
    user.revert(source="spam")

    [seat, meal] = user.diff(first.position, second.position)
    assert (seat.action, seat.before["text"], seat.after["text"]) == ("changed", "window", "aisle")
    assert (meal.action, meal.tier, meal.kind) == ("added", "long_term", "note")
    assert [(c.id, c.action) for c in user.diff(second.position)] == [("meal", "removed")]
    assert user.as_of(second.position).diff(first.position) == [seat, meal]
    versions = [("window", "form", True), ("aisle", "bot", True), ("middle", "spam", False)]
    assert [(r.text, r.source, r.counts) for r in user.history("seat")] == versions
    assert len(user.as_of(second.position).history("seat")) == 2
    assert user.history("absent") == []

    assert '"window" → "aisle"' in run("diff", first.position, *where).stdout
    assert [c["id"] for c in run_json("diff", "1h ago", *where)["changes"]] == ["seat"]
    assert "undone" in run("history", "seat", *where).stdout.splitlines()[-1]
    assert [r["event"]["text"] for r in run_json("history", "seat", *where)["history"]] == [
        text for text, _, _ in versions
    ]
    run("history", "absent", *where, exit_code=1)
    run("diff", 0, *embedded.arguments(), "--space", "typo", exit_code=1)
