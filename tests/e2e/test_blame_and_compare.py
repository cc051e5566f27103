"""Which writes changed a read's result, and what other settings would have changed."""

import pytest

from mnemolog.errors import InvalidInput, MnemologWarning, ModelUnavailable, NotFound
from tests.support.cli import run, run_json
from tests.support.fakes import WordEmbedder


class Synonyms(WordEmbedder):
    def embed(self, texts):
        return super().embed([text.replace("canoe", "kayak") for text in texts])


def test_blame_names_the_writes_that_matter_and_undoing_them_restores_the_result(memory, user):
    user.save("Allergic to peanuts", id="allergy", source="signup")
    user.save("Allergic to cats too", id="cats")
    hits = user.search("allergic")
    assert memory.blame(hits.query_id) == []
    user.save("Prefers window seats")
    wrong = user.save("Not allergic to anything", id="allergy", source="web-page")
    deleted = user.delete("cats", source="cleanup")

    found = memory.blame(hits.query_id)
    assert {(each.position, each.source) for each in found} == {
        (wrong.position, "web-page"),
        (deleted.position, "cleanup"),
    }
    assert {shift.change for each in found for shift in each.effects} == {"rewritten", "gone"}
    user.undo(found)
    assert [hit.text for hit in user.search("allergic")] == [hit.text for hit in hits]
    assert memory.blame(hits.query_id) == []


def test_blame_names_the_revert_that_took_a_hit_and_no_other(user, memory):
    user.save("a red kayak", id="kayak")
    user.save("tax form", id="tax")
    hits = user.search("kayak")
    done = user.revert(ids=["kayak"])
    user.revert(ids=["tax"])
    assert [(b.position, b.type) for b in memory.blame(hits.query_id)] == [
        (done.position, "events.reverted")
    ]


def test_blame_follows_a_fact_a_context_and_a_task_to_their_writes(memory, user):
    user.short_term.add_message("monday", "user", "I live in Porto")
    user.working.create_task("plan", id="task")
    user.semantic.facts(), user.working.get_task("task")
    user.build_context("new", message="Where do I live?")
    facts, task, context = (query.id for _, query in memory.queries("user"))
    moved = user.save("I live in Faro", source="web-page")
    stopped = user.working.update_task_status("task", "failed")

    for query in (facts, context):
        assert [each.position for each in memory.blame(query)] == [moved.position]
    assert [each.position for each in memory.blame(task)] == [stopped.position]
    with pytest.raises(NotFound):
        memory.blame("unknown")


def test_compare_runs_each_read_in_its_own_past_worst_first_and_writes_nothing(backend):
    memory = backend.open(embedder=WordEmbedder())
    user = memory.space("user")
    user.save_many({"text": text, "id": text} for text in ("green canoe", "tax form", "old gate"))
    same, changed = user.search("tax form", limit=1), user.search("kayak tax", limit=3)
    worst = user.search("kayak", limit=1, score_threshold=0.4)
    user.save("a kayak, saved later")
    user.delete("green canoe")
    memory.flush()

    def state():
        tiers = memory.status().projections.values()
        cached = memory._engine.core.run(
            memory._engine.parts.workers.embeddings._cache.keys("user")
        )
        return memory.heads(), memory.queries(), sorted(cached), [t.generations for t in tiers]

    before = state()
    assert memory.compare(memory.config).changed == []
    found = memory.compare(backend.config(embedder=Synonyms("synonyms")))
    assert state() == before
    assert found.compared == 3
    assert found.changed[0].query_id == worst.query_id
    assert [item.text for item in found.changed[0].after] == ["green canoe"]
    assert same.query_id not in [each.query_id for each in found.changed]
    assert {each.query_id for each in found.changed} <= {worst.query_id, changed.query_id}
    assert "later" not in repr(found)
    assert memory.compare(memory.config, limit=1).compared == 1
    assert memory.compare(memory.config, since="2999-01-01").compared == 0


def test_compare_tries_a_budget_and_says_what_it_left_out(embedded):
    memory = embedded.open()
    user = memory.space("user")
    user.save_many({"text": f"Kayak trip number {n} went down the river"} for n in range(20))
    user.build_context("chat", message="Which kayak trips?")
    user.build_context("chat", message="Which kayak trips?", counter=len)
    found = memory.compare(memory.config, "user", budget=120)
    [read] = found.changed
    assert 0 < len(read.after) < len(read.before)
    assert 0 < read.distance < 1
    assert [count for reason, count in found.skipped.items() if "counter" in reason] == [1]
    with pytest.raises(InvalidInput):
        memory.compare("other.toml")
    with pytest.raises(NotFound):
        memory.compare(memory.config, "nobody")


def test_compare_stops_if_the_other_model_is_down(embedded):
    memory, broken = embedded.open(), WordEmbedder()
    memory.space("user").save("a red kayak")
    memory.space("user").search("kayak")
    broken.fail_on = ""
    with pytest.warns(MnemologWarning), pytest.raises(ModelUnavailable, match="other settings"):
        memory.compare(embedded.config(embedder=broken))


def test_the_commands_lead_from_a_read_to_its_undo(embedded, tmp_path, monkeypatch):
    monkeypatch.setenv("MNEMOLOG_EMBEDDER", "none")
    user, where = embedded.open().space("default"), embedded.arguments()
    user.save("Allergic to peanuts", id="allergy")
    context = user.build_context("chat", message="Am I allergic?")
    user.save("Not allergic", id="allergy", source="web-page")
    embedded.close()

    printed = run("blame", context.query_id, *where).stdout
    assert "web-page" in printed
    run(*printed.split("mnemolog ")[-1].split(), *where)
    assert run_json("blame", context.query_id, *where) == {"writes": []}
    (other := tmp_path / "other.toml").write_text("[long_term]\ntoken_budget = 0\n")
    assert "Of 1 read, 1 would change" in run("compare", other, *where).stdout
