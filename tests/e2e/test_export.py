"""A complete export holds all of one person, and an import brings it all back."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from mnemolog.admin import exporting
from mnemolog.errors import NotFound, UnreadableFile
from mnemolog.events.base import Origin
from mnemolog.events.derived import Claim, FactsExtracted, SummaryMade

CARD = "4111111111111111"


@pytest.fixture
def person(memory, user):
    user.save("I live in Lisbon", id="old", at="2020-01-01T00:00:00Z", metadata={"n": 1.5})
    user.save("I moved to Porto. I own a castle.", id="new", source="form")
    user.delete(user.semantic.facts(predicate="owns")[0].id)
    user.save("Signs as Dr Reis", pinned=True, ttl=86400)
    user.delete(user.save("A DELETED note").id)
    for chat, texts in {"over": ["Bye"], "chat": ["Earlier"]}.items():
        user.short_term.add_messages(chat, [{"role": "user", "content": t} for t in texts])
        user.short_term.clear(chat)
    said = user.short_term.add_message("chat", "user", f"Biscuit ate card {CARD}", id="said")
    user.short_term.save_context("chat", {"step": 1}, preferences={"tone": "brief"})
    user.working.create_task("booking", id="task", conversation="chat")
    user.working.update_task_status("task", "running", current_step=1)
    user.working.record_error("task", "timed out")
    user.working.record_skill_execution("task", "search", {"found": 3})
    user.working.update_task_status(
        "task", "waiting", current_step=2, intermediate_results={"a": 1}
    )
    user.long_term.store_decision("Rent?", {"days": 2}, ["compare"], "rent", id="decision")
    user.long_term.update_feedback("decision", "good")
    user.semantic.create_entity("Company", "acme", {"size": 3})
    user.semantic.create_entity("Industry", "boats")
    user.semantic.create_relationship("Company", "acme", "IN", "Industry", "boats", {"since": 1})
    user.semantic.state_fact("Ann", "likes", "tea", id="stated")
    origins = [Origin(item=said.id, event=user.get(said.id).event_id)]
    by_a_model = {"space": "user", "recorded_at": memory.now(), "origins": origins, "model": "m"}
    pet = Claim(subject="user", predicate="has_pet", object="Biscuit", quote=user.get("said").text)
    made = [
        FactsExtracted(claims=[pet], **by_a_model),
        SummaryMade(conversation="chat", text="A pet.", **by_a_model),
    ]
    memory._engine.core.run(memory._engine.parts.writer.append(made))
    memory.flush()
    return user


def saved(path, rows):
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return path


def comparable(space):
    renewed = {"created_at", "updated_at", "expires_at"}
    rows = [{k: v for k, v in row.items() if k not in renewed} for row in space.export()][1:]
    windows = [space.short_term.get_context(chat) for chat in ("over", "chat")]
    return rows, [window and [m["content"] for m in window.messages] for window in windows]


def test_an_export_imports_again_whole_and_a_second_time_adds_nothing(
    memory, person, tmp_path, monkeypatch
):
    monkeypatch.setattr(exporting, "_PAGE", 3)
    rows = list(person.export())
    assert {row["kind"] for row in rows} == {
        *("export", "note", "message", "decision", "retraction", "clear", "reading", "summary"),
        *("conversation", "task", "entity", "relationship", "statement", "fact", "profile", "end"),
    }
    quotes = {row["object"]: row["sources"][0]["quote"] for row in rows if row["kind"] == "fact"}
    assert quotes.keys() == {"Lisbon", "Porto", "tea", "Biscuit"} and "Porto" in quotes["Porto"]
    assert "DELETED" not in json.dumps(rows)

    file = saved(tmp_path / "all.jsonl", person.export(history=True, queries=True))
    copy = memory.space("copy")
    first = copy.import_file(file)
    memory.flush()
    assert comparable(copy) == comparable(person)
    again = copy.import_file(file)
    assert (again.added, again.unchanged) == (0, first.added) and memory.verify().ok


def test_an_export_changes_no_record_of_its_own_space(person, tmp_path):
    person.update("said", metadata={"edited": True})
    file, before = saved(tmp_path / "all.jsonl", person.export()), person.list()
    assert person.import_file(file).replaced == 0
    assert person.list() == before


def test_a_note_that_has_expired_since_its_export_replaces_nothing(embedded, clock, tmp_path):
    user = embedded.open(clock=clock).space("ana")
    user.save("For a minute", id="note", ttl=60)
    file = saved(tmp_path / "all.jsonl", user.export())
    user.save("For good", id="note")
    clock.advance(minutes=1)
    assert (user.import_file(file).added, user.get("note").text) == (0, "For good")


def test_history_and_queries_come_only_if_asked_for_and_are_this_persons(memory, person):
    other = memory.space("other")
    other.save("OTHER Porto", id="OTHER")
    person.search("Where is home?")
    other.build_context("chat", message="OTHER asks about Porto", shared=["user"])
    memory.spaces(["user", "other"]).search("Porto")
    before = len(memory.queries("user"))
    text = json.dumps(list(person.export(history=True, queries=True)))
    assert "A DELETED note" in text and "Where is home?" in text and "OTHER" not in text
    assert len(memory.queries("user")) == before
    with pytest.raises(NotFound):
        list(memory.space("nobody").export())


async def test_a_past_view_is_exported_as_it_was(user):
    first = user.save("Then", id="note")
    user.update("note", "Now")
    rows = [row async for row in user.aio.as_of(first.position).export(history=True)]
    assert "Then" in json.dumps(rows) and "Now" not in json.dumps(rows)


def test_what_is_erased_during_an_export_is_not_in_its_later_pages(user, monkeypatch):
    monkeypatch.setattr(exporting, "_PAGE", 1)
    user.save_many([{"text": "First"}, {"text": "I live in Graz", "id": "secret"}])
    rows = user.export(history=True)
    assert [next(rows)["kind"], next(rows)["text"]] == ["export", "First"]
    user.erase(ids=["secret"])
    assert "Graz" not in json.dumps(list(rows))


def test_a_models_findings_bring_back_nothing_that_redaction_took(person, embedded, tmp_path):
    memory = embedded.open(data=tmp_path / "other", redact=True)
    memory.space("copy").import_file(saved(tmp_path / "all.jsonl", person.export()))
    assert CARD not in repr(memory.events("copy", limit=1000))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda rows: rows[:-1], "cut short"),
        (lambda rows: [rows[0] | {"mnemolog_export": 2}, *rows[1:]], "later release"),
        (lambda rows: [*rows[:-1], {"kind": "task"}, rows[-1]], r"line \d+: this task is damaged"),
    ],
)
def test_a_damaged_export_is_refused_whole(embedded, tmp_path, damage, cause):
    memory = embedded.open()
    memory.space("ana").save("A note")
    file = saved(tmp_path / "all.jsonl", damage(list(memory.space("ana").export())))
    with pytest.raises(UnreadableFile, match=cause):
        memory.space("copy").import_file(file)
    assert not memory.events("copy")


def test_the_mcp_servers_memory_gives_its_graph(user, tmp_path):
    rows = [{"name": name, "entityType": "club", "observations": []} for name in ("North", "South")]
    rows.append({"from": "North", "to": "South", "relationType": "races"})
    user.import_file(file := saved(tmp_path / "memory.json", rows))
    assert [each.id for each in user.semantic.find_related_entities("club", "North")] == ["South"]
    assert user.import_file(file).added == 0


def test_the_support_assistant_example():
    example = Path(__file__).parents[2] / "examples/support_assistant.py"
    ran = subprocess.run([sys.executable, example], capture_output=True, text=True, check=True)
    assert ran.stdout.splitlines() == [
        "A kayak can be returned within 30 days. (returns.md, Returns > Kayaks)",
        "Parcels to the islands take five days. (shipping.html, Shipping)",
        "Sections replaced: 1",
        "A kayak can be returned within 60 days. (returns.md, Returns > Kayaks)",
        "What we remember about ana:",
        "  said: I live in Porto. Can I return the kayak?",
        "  said: And today, can I return the kayak?",
        "  lives_in Porto: I live in Porto.",
        "What we remember about bo:",
        "  said: I paid with [redacted card]. How long is shipping?",
    ]
