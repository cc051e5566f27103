"""`explain` traces an answer to its writes, and compares it with today's."""

import pytest

from mnemolog.context import SlidingWindow, TokenAwareWindow, TokenLimitWindow, WholeWindow
from mnemolog.errors import NotFound
from mnemolog.events.queries import MemoryQuery
from tests.e2e.test_external import Shelf
from tests.support.cli import run, run_json
from tests.support.fakes import WordEmbedder


def test_a_wrong_answer_is_traced_to_its_source_and_gone_after_a_revert(backend):
    memory = backend.open(embedder=WordEmbedder())
    user = memory.space("u")
    user.save("the gate code is on the fridge", id="good", source="form")
    bad = user.short_term.add_message("chat", "user", "gate code 1234", name="eve", source="web")
    hits = user.search("gate code")

    found = memory.explain(hits.query_id)
    assert found.query.asked["query"] == "gate code"
    assert [(i.id, i.score, i.signals) for i in found.returned] == [
        (hit.id, hit.score, hit.signals) for hit in hits
    ]
    [culprit] = [item for item in found.returned if item.id == bad.id]
    author = (culprit.source, culprit.speaker, culprit.conversation, culprit.position)
    assert author == ("web", "eve", "chat", bad.position)
    assert found.reproduced and found.difference == []

    user.revert(source=culprit.source)
    user.save("the gate code is in the drawer", id="good")
    user.save("a new gate", id="new")
    memory.flush()
    events, queries = user.history(), memory.queries()
    later = memory.explain(hits.query_id)
    assert later.reproduced and later.returned == found.returned
    changes = {shift.id: shift.change for shift in later.difference}
    assert changes == {bad.id: "gone", "good": "rewritten", "new": "new"}
    assert (user.history(), memory.queries()) == (events, queries)


def test_every_kind_of_read_is_reproduced_and_none_is_renewed(embedded, clock):
    memory = embedded.open(clock=clock)
    user = memory.space("u")
    memory.space("shared").save("red kayak rules")
    saved = user.short_term.add_message("chat", "user", "red kayak", id="m")
    user.working.create_task("booking", id="t")
    user.long_term.store_decision("kayak?", {}, ["compare"], decision_type="trip", metrics=["m"])
    user.semantic.create_entity("Person", "ann")
    user.get("m"), user.list(limit=1), user.long_term.transcript("chat")
    user.short_term.get_context("chat"), user.working.get_task("t")
    user.semantic.get_entity("Person", "ann"), user.semantic.infer_decision_pattern("trip")
    user.semantic.find_related_entities("Person", "ann", depth=2)
    user.long_term.retrieve_similar_decisions("kayak")
    user.as_of(saved.position).search("kayak", since="2020-01-01", kinds=["message"])
    memory.all_spaces().search("kayak")
    context = user.build_context("chat", message="red kayak", budget=500, shared=["shared"])

    clock.advance(minutes=20)
    user.working.update_task_status("t", "running")
    events = memory.events()
    found = {q.operation: memory.explain(q.id) for _, q in memory.queries()}
    assert len(memory.queries()) == 12 and memory.events() == events
    for _, query in memory.queries():
        explanation = memory.explain(query.id)
        assert explanation.reproduced and not explanation.now.error, query.operation
    task = found["working.get_task"]
    assert (task.then.result["status"], task.now.result["status"]) == ("pending", "running")
    assert found["build_context"].prompt.messages == context.messages
    for _, query in memory.queries():
        assert query.operation in run("explain", query.id, *embedded.arguments()).stdout


def test_a_record_that_cannot_be_encoded_holds_up_no_other(embedded, clock):
    memory = embedded.open(clock=clock)
    bad = MemoryQuery(space="u", recorded_at=clock(), operation="search", asked={"query": "\ud800"})

    async def record():
        memory._engine.parts.recorder.record(bad)

    memory._engine.core.run(record())
    assert memory.explain(memory.space("u").search("kayak").query_id).reproduced
    assert "could not be encoded" in memory.explain(bad.id).query.error


def test_another_embedder_is_reported_as_not_reproducing_the_answer(embedded):
    user = embedded.open(embedder=WordEmbedder()).space("u")
    user.save_many([{"text": "red kayak"}, {"text": "tax form"}])
    hits = user.search("kayak")
    embedded.close()
    found = embedded.open().explain(hits.query_id)
    assert (len(found.returned), len(found.then.items), found.reproduced) == (2, 1, False)


def test_the_command_explains_and_says_when_a_record_is_erased_or_unknown(embedded, monkeypatch):
    monkeypatch.setenv("MNEMOLOG_EMBEDDER", "none")
    where = embedded.arguments()
    run("save", "gate code 1234", "--space", "u", "--source", "web", *where)
    query_id = run_json("search", "gate", "--space", "u", *where)["query_id"]
    run("revert", "--source", "web", "--space", "u", *where)
    shown = run("explain", query_id, *where).stdout
    for part in ("gate code 1234", "why: keywords", "source web", "same again", "gone"):
        assert part in shown
    assert run_json("explain", query_id, *where)["returned"][0]["source"] == "web"
    run("erase", "--source", "web", "--yes", "--space", "u", *where)
    shown = run("explain", query_id, *where).stdout
    assert "emptied" in shown and "gate" not in shown
    with pytest.raises(NotFound, match="30 days"):
        embedded.open().explain("unknown")


def chat(user, turns=12):
    user.save("The red kayak is in the shed")
    user.save("The tax form is due in May")
    for turn in range(turns):
        user.short_term.add_message("chat", ("user", "assistant")[turn % 2], f"Turn number {turn}")
    user.short_term.save_context("chat", preferences={"units": "metric"})


@pytest.mark.parametrize(
    "options",
    [
        {"score_threshold": 0.6},
        {"window": SlidingWindow(max_round=2)},
        {"window": TokenLimitWindow(max_token_limit=30), "shared": ["team"]},
        {"window": TokenAwareWindow(keep_turns=0, noise=["number 1"]), "budget": 170},
        {"window": WholeWindow(), "system": "Be brief", "reserve": 10, "model": "gpt-4o"},
    ],
    ids=lambda options: type(options.get("window")).__name__,
)
def test_a_context_is_run_again_with_its_own_arguments(backend, options):
    memory = backend.open(embedder=WordEmbedder())
    user = memory.space("u")
    memory.space("team").save("Wash the red kayak")
    chat(user)
    context = user.build_context("chat", message="Where is the red kayak?", **options)
    found = memory.explain(context.query_id)
    assert found.reproduced and found.difference == []
    assert found.then.result == found.now.result == context.messages

    user.short_term.save_context("chat", preferences={"units": "feet"})
    memory.space("team").save("Nothing about boats")
    found = memory.explain(context.query_id)
    assert found.reproduced and found.then.result == context.messages
    today = user.build_context("chat", message="Where is the red kayak?", **options)
    assert found.now.result == today.messages != context.messages
    assert ("preferences", "rewritten") in [(s.id, s.change) for s in found.difference]


def test_a_context_that_another_embedder_would_build_otherwise_is_not_reproduced(embedded):
    user = embedded.open(embedder=WordEmbedder()).space("u")
    chat(user)
    context = user.build_context("chat", message="kayak", score_threshold=0.0)
    embedded.close()
    found = embedded.open().explain(context.query_id)
    assert found.prompt.messages == context.messages != found.then.result
    assert found.then.ran and not found.reproduced


class Last:
    def select(self, history):
        return history.messages[-1:]


@pytest.mark.parametrize("options", [{"window": Last()}, {"counter": len}], ids=list)
def test_a_context_that_cannot_be_run_again_says_so(embedded, options):
    memory = embedded.open()
    chat(memory.space("u"))
    context = memory.space("u").build_context("chat", message="kayak", **options)
    found = memory.explain(context.query_id)
    assert found.prompt.messages == context.messages
    assert not (found.reproduced or found.then.ran or found.now.ran or found.difference)
    shown = run("explain", context.query_id, *embedded.arguments()).stdout
    assert f"not run again: it had a {next(iter(options))}" in shown and "Today" not in shown


def test_a_history_that_the_caller_keeps_is_never_called_reproduced(embedded):
    memory = embedded.open()
    user = memory.space("u")
    chat(user)
    asked = {"role": "user", "content": "Where is the red kayak?"}
    for said, ran in ("Hello", True), ("The red kayak is in the shed", False):
        earlier = [{"role": "user", "content": said}, {"role": "assistant", "content": "Fine"}]
        earlier += [{"role": "user", "content": "Thanks"}, earlier[1]] * 10
        found = memory.explain(user.build_context("own", history=[*earlier, asked]).query_id)
        assert (found.reproduced, found.now.ran, found.difference) == (False, ran, [])


def test_a_context_is_run_again_with_what_the_external_memory_answered(embedded):
    memory = embedded.open(external=(shelf := Shelf()))
    memory.space("u").save("red kayak")
    memory.flush()
    context = memory.space("u").build_context("chat", message="kayak")
    assert "Noted: red kayak" in str(context.messages)
    shelf.kept.clear()
    assert memory.explain(context.query_id).reproduced


def test_a_failed_read_that_this_release_cannot_run_is_not_reproduced(embedded, clock):
    memory = embedded.open()
    query = MemoryQuery(space="u", recorded_at=clock(), operation="dream", error="NotFound")
    memory._engine.core.run(memory._engine.parts.backend.queries.append([query]))
    found = memory.explain(query.id)
    assert not found.reproduced and "not run again" in found.then.error
