"""Rollback and revert reach every tier, report what they did, and can be undone."""

from datetime import timedelta

import pytest

from mnemolog.errors import InvalidInput, NotFound, ReadOnlyView
from tests.support.cli import run, run_json


def texts(space):
    return [record.text for record in space.list()]


def fill(user):
    user.short_term.add_message("chat", "user", "bad advice")
    user.short_term.save_context("chat", {"mood": "odd"})
    user.working.create_task("booking", id="task", conversation="chat")
    user.working.record_skill_execution("task", "search")
    user.long_term.store_decision("which?", id="d", conversation="chat", decision_type="trip")
    user.long_term.update_feedback("d", "fine")


def tiers(user):
    return [
        user.short_term.get_context("chat"),
        user.working.get_task("task"),
        user.get("d"),
        user.semantic.get_entity("DecisionType", "trip"),
        [hit.text for hit in user.search("advice") if "advice" in hit.text] or None,
    ]


def test_rollback_and_revert_cover_every_tier_and_another_rollback_undoes_each(memory, user):
    kept = user.save("kept")
    fill(user)
    fill(memory.space("other"))
    full = tiers(user)
    assert None not in full
    for undo in (
        lambda **options: user.rollback(to=kept.position, **options),
        lambda **options: user.revert(conversation="chat", **options),
    ):
        before = user.history()
        planned = undo(dry_run=True)
        assert user.history() == before
        done = undo()
        assert (done.changes, done.undo) == (planned.changes, planned.undo)
        assert {c.tier for c in done.changes} == {"short_term", "working", "long_term", "semantic"}
        assert {change.action for change in done.changes} == {"removed"}
        assert (tiers(user), texts(user)) == ([None] * 5, ["kept"])
        assert None not in tiers(memory.space("other"))
        user.rollback(to=done.undo)
        assert tiers(user) == full
    assert memory.verify().ok


def test_reverting_a_source_restores_what_it_replaced_or_deleted(embedded):
    user = embedded.open().space("u")
    user.save_many([{"text": "window", "id": "seat"}, {"text": "vegan", "id": "meal"}])
    user.save("aisle", id="seat", source="bot")
    user.delete("meal", source="bot")
    user.save("later")
    undone = user.revert(source="bot")
    assert texts(user) == ["window", "vegan", "later"]
    assert {(c.id, c.action) for c in undone.changes} == {("seat", "changed"), ("meal", "added")}
    user.revert(ids=["seat"])
    assert texts(user) == ["vegan", "later"]


def test_a_target_that_does_not_exist_is_an_error_and_changes_nothing(embedded, clock):
    memory = embedded.open(clock=clock)
    user = memory.space("u")
    user.save("one", id="one")
    foreign = memory.space("other").save("two", id="two", source="s")
    user.save("gone", id="gone")
    user.revert(ids=["gone"])
    before = memory.events()
    for call, why in [
        (lambda: user.rollback(to=foreign.position), "not one of this space's"),
        (lambda: user.rollback(to=999), "not one of this space's"),
        (lambda: user.rollback(to=clock() + timedelta(days=1)), "future"),
        (lambda: memory.space("typo").rollback(to=0), "no space"),
        (lambda: user.revert(ids=["one", "two"]), "Nothing in this space has the id 'two'"),
        (lambda: user.revert(ids=["gone"]), "already"),
        (lambda: user.revert(source="s"), "Nothing in this space has the source 's'"),
        (lambda: user.erase(ids=["one", "two"]), "'two'"),
        (lambda: user.erase(conversation="chat"), "'chat'"),
        (memory.space("typo").erase_all, "no space"),
    ]:
        with pytest.raises(NotFound, match=why):
            call()
    for selector in ({}, {"ids": []}, {"ids": ["one"], "source": "s"}, {"source": ""}):
        for method in (user.revert, user.erase):
            with pytest.raises(InvalidInput):
                method(**selector)
    for point in (-1, True, None, "soon", 1.0):
        with pytest.raises(InvalidInput):
            user.rollback(to=point)
    with pytest.raises(ReadOnlyView):
        user.as_of(1).erase_all()
    assert memory.events() == before


def test_the_undo_position_covers_a_write_that_races_the_rollback(embedded):
    from mnemolog import MemorySaveStarted

    memory = embedded.open()
    user, first = memory.space("u"), memory.space("u").save("first")
    other = embedded.open().space("u")
    stop = memory.subscribe(lambda _: other.save("raced"), to=MemorySaveStarted)
    undone = user.rollback(to=first.position)
    stop()
    assert [change.summary for change in undone.changes] == ["raced"]
    user.rollback(to=undone.undo)
    assert texts(user) == ["first", "raced"]


def test_the_commands_take_times_as_people_type_them(backend, clock, monkeypatch):
    monkeypatch.setenv("MNEMOLOG_EMBEDDER", "none")
    user, where = backend.open(clock=clock).space("u"), [*backend.arguments(), "--space", "u"]
    clock.advance(hours=-3)
    user.save("old", source="import")
    stamp = (clock() + timedelta(minutes=5)).astimezone().strftime("%Y-%m-%d %H:%M")
    clock.advance(hours=2)
    user.save("new")

    assert "Nothing was written" in run("rollback", "--to", "2h ago", "--dry-run", *where).stdout
    assert texts(user) == ["old", "new"]
    shown = run("rollback", "--to", stamp, *where).stdout
    assert "removed" in shown and "new" in shown and texts(user) == ["old"]
    run(*shown.split("To undo: mnemolog ")[1].split(), *backend.arguments())
    reverted = run_json("revert", "--source", "import", *where)
    assert [change["summary"] for change in reverted["changes"]] == ["old"]
    assert run_json("rollback", "--to", 999, *where, exit_code=1)["error"] == "NotFound"
    run("revert", *where, exit_code=2)
    assert texts(user) == ["new"]
