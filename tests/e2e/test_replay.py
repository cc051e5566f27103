"""A replay shows what each event changed, and leaves the live stores alone."""

import pytest

from mnemolog import Memory, MemoryConfig
from mnemolog.errors import InvalidInput, NotFound
from mnemolog.projections.long_term import fold
from tests.support.cli import run, run_json
from tests.support.fakes import WordEmbedder


def outline(steps):
    return [(s.event.type, sorted((c.tier, c.id, c.action) for c in s.changes)) for s in steps]


def test_a_replay_shows_each_change_and_can_fill_a_folder_that_explains_a_query(backend, tmp_path):
    embedder = WordEmbedder()
    memory = backend.open(embedder=embedder)
    user = memory.space("u")
    first = user.save("red kayak", id="n")
    memory.space("other").save("private")
    user.short_term.add_message("chat", "user", "hello", id="m")
    user.save("red kayak", id="n")
    hits = user.search("kayak", limit=1)
    last = user.delete("m")
    user.rollback(to=0)
    memory.flush()
    before, embedder.seen = memory.status(), []

    message = [("long_term", "m", "added"), ("short_term", "chat", "added")]
    steps = memory.replay("u")
    assert outline(steps)[:3] == [
        ("memory.saved", [("long_term", "n", "added")]),
        ("message.added", [*message, ("short_term", "m", "added")]),
        ("memory.saved", []),
    ]
    assert ("long_term", "n", "removed") in outline(steps)[-1][1]
    assert memory.replay("u", conversation="chat") == [steps[1], *steps[3:]]
    assert memory.replay("u", after=first.position, upto=last.position) == steps[1:4]
    assert memory.replay("u", limit=2) == steps[:2]
    everything = memory.replay()
    assert [step.event.space for step in everything] == ["u", "other", "u", "u", "u", "u"]
    parts = [memory.replay(partition=p) for p in range(len(before.heads))]
    assert sum(map(len, parts)) == len(everything)

    memory.replay("u", upto=last.position, into=tmp_path / "copy")
    memory.replay(into=tmp_path / "all")
    assert (memory.status(), embedder.seen) == (before, [])
    with Memory(MemoryConfig(data=tmp_path / "copy", embedder=WordEmbedder())) as copy:
        assert copy.all_spaces().names() == ["u"]
        assert copy.space("u").list() == user.as_of(last.position).list()
        assert copy.explain(hits.query_id).reproduced
    with Memory(MemoryConfig(data=tmp_path / "all", embedder=None)) as copy:
        assert outline(copy.replay()) == outline(everything)


def test_a_replay_refuses_a_used_folder_and_what_does_not_exist(embedded):
    memory = embedded.open()
    memory.space("u").save("one")
    for folder in (embedded.folder, embedded.folder / "log.db"):
        with pytest.raises(InvalidInput):
            memory.replay(into=folder)
    for wrong in ({"conversation": "chat"}, {"partition": 1}, {"limit": -1}, {"after": "soon"}):
        with pytest.raises(InvalidInput):
            memory.replay(**wrong)
    for space, conversation in (("typo", None), ("u", "typo")):
        with pytest.raises(NotFound):
            memory.replay(space, conversation=conversation)


def test_a_replay_points_at_the_event_that_a_tier_cannot_apply(embedded, monkeypatch):
    monkeypatch.setattr(fold, "_particulars", lambda event: {} if event.item != "bad" else 1 / 0)
    memory = embedded.open()
    memory.space("u").save_many([{"text": "x", "id": id} for id in ("a", "bad", "b")])
    assert [step.failed for step in memory.replay("u")] == [[], ["long_term"], []]
    assert "! long_term cannot apply" in run("replay", *embedded.arguments()).stdout


def test_the_command_shows_text_as_text(embedded, tmp_path):
    user = embedded.open().space("u")
    user.save("plain", id="n")
    user.save("\x1b[31m[bold]red", id="n", source="bot")
    shown = run("replay", "--space", "u", "--step", *embedded.arguments()).stdout
    assert "+ long_term note n  plain" in shown and "from bot" in shown
    assert "[bold]red" in shown and "\x1b" not in shown
    found = run_json("replay", "--after", 1, "--into", tmp_path / "copy", *embedded.arguments())
    assert [step["event"]["source"] for step in found["steps"]] == ["bot"]
    assert len(run_json("history", "--space", "u", "--data", tmp_path / "copy")["history"]) == 2
