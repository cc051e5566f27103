"""Retracting a fact, reading again, and what an earlier turn does to a later one."""

import shutil
from pathlib import Path

import pytest

from mnemolog.errors import ModelUnavailable, NotFound, ReadOnlyView
from tests.e2e.test_model_facts import facts, talk
from tests.support import chat
from tests.support.cli import run, run_json


def test_deleting_a_fact_retracts_it_alone_through_a_rebuild_and_a_rereading(backend):
    with chat.ChatServer() as server:
        server.answer = chat.finding({"I own a castle. I speak Greek.": ["user|owns|Castle"]})
        memory = backend.open(chat=server.settings)
        user = memory.space("user")
        first, second = user.save("I own a castle. I speak Greek."), user.save("I own a castle")
        [wrong] = user.semantic.facts(predicate="owns")
        deleted = user.delete(wrong.id)
        assert (deleted.id, facts(user, superseded=True)) == (wrong.id, ["user speaks Greek"])
        assert [record.id for record in user.list()] == [first.id, second.id]
        assert "user owns castle" in facts(user.as_of(second.position))

        user.semantic.reread()
        memory.rebuild("semantic")
        assert [each.type for each in user.semantic.graph().relationships] == ["SPEAKS"]
        assert memory.verify()

        with pytest.raises(NotFound, match="would bring back"):
            user.erase(ids=[wrong.id])
        user.revert(ids=[wrong.id])
        assert "user owns castle" in facts(user)
        user.rollback(to=deleted.position)
        assert "user owns castle" not in facts(user)
        user.save("I own a castle")
        assert "user owns castle" in facts(user)

        user.erase(ids=[first.id, second.id])
        assert "fact.retracted" not in {revision.event.type for revision in user.history()}
        assert memory.verify()


def test_a_retracted_value_gives_its_place_back_and_a_stated_one_can_be_stated_again(embedded):
    user = embedded.open().space("user")
    user.save("I live in Oslo")
    for _ in range(2):
        user.semantic.state_fact("user", "lives_in", "Lima", id="home")
        [lima] = user.semantic.facts()
        assert lima.object == "Lima"
        user.delete(lima.id)
        user.delete(lima.id)
        assert facts(user) == ["user lives in Oslo"]


def test_a_retraction_outlasts_new_metadata_and_lets_the_models_value_in(embedded):
    text = "Home is Bergen. I moved to Payroll."
    with chat.ChatServer() as server:
        server.answer = chat.finding({text: ["user|lives_in|Bergen"]})
        memory = embedded.open(chat=server.settings)
        user = memory.space("user")
        user.save(text, id="note")
        user.delete(user.semantic.facts()[0].id)
        user.save(text, id="note", metadata={"seen": True})
        memory.flush()
        assert facts(user) == ["user lives in Bergen"]

        server.answer = lambda r: (chat.refused if text in str(r) else chat.good)(r)
        assert user.semantic.reread().failed == 1
        assert facts(user) == ["user lives in Bergen"] and memory.verify()


def test_a_rereading_uses_todays_model_and_a_revert_takes_it_back(backend):
    text = "I like tea. Home is Oslo, home is Lima"
    with chat.ChatServer() as server:
        server.answer = chat.finding({text: ["user|lives_in|Oslo"]})
        memory = backend.open(chat=server.settings)
        user = memory.space("user")
        user.save("It rains", at="2020-01-01")
        user.save(text, at="2025-01-01")
        memory.flush()
        before, position, calls = facts(user), user.position(), len(server.requests)

        trial = user.semantic.reread(dry_run=True)
        assert (trial.texts, trial.id, trial.model) == (2, None, "scripted")
        assert trial.tokens > user.semantic.reread("2024-01-01", dry_run=True).tokens > 0
        assert (user.position(), len(server.requests)) == (position, calls)

        server.answer = chat.malformed
        with pytest.raises(ModelUnavailable, match="every text"):
            user.semantic.reread()
        assert user.position() == position

        server.answer = chat.finding({text: ["user|lives_in|Lima"]})
        done = user.semantic.reread(since="2024-01-01")
        # After an outage, a call first tests whether the model works.
        assert (done.texts, done.tokens, server.texts[-1]) == (1, 2 * 100, [text])
        assert facts(user, superseded=True) == ["user likes tea", "user lives in Lima"]
        assert facts(user.as_of(position)) == before
        with pytest.raises(ReadOnlyView):
            user.as_of(position).semantic.reread()

        user.revert(ids=[done.id])
        memory.flush()
        assert facts(user) == before == ["user likes tea", "user lives in Oslo"]
        assert server.texts[-1] == [text] and memory.verify()


def test_a_first_release_reading_stands_until_it_is_read_again(embedded):
    """In this sample, made by that release, a model has put junk in place of the rules' facts."""
    shutil.copytree(Path(__file__).parents[1] / "formats" / "v1-model" / "memory", embedded.folder)
    memory = embedded.open()
    user = memory.space("user")
    assert facts(user) == ["user lives in vegetarian"]
    assert user.semantic.reread().id
    assert facts(user) == ["user lives in Oslo", "user is a vegetarian"]
    assert user.semantic.reread().id is None
    assert memory.verify()


def test_the_commands_list_retract_and_reread(embedded):
    where = ("--space", "user", *embedded.arguments())
    run("save", "I live in Oslo and like tea", *where)
    _, tea = run_json("facts", *where)
    shown = run("facts", "--retract", tea["id"], *where).stdout
    assert "user lives in Oslo" in shown and "tea" not in shown
    assert "No fact has" in run("facts", "--retract", tea["id"], *where, exit_code=1).stderr
    assert "would read 1 text with the rules" in run("reread", "--dry-run", *where).stdout
    assert "Nothing changed" in run("reread", *where).stdout


def test_a_denial_or_the_opposite_ends_a_fact(memory, user):
    user.save("I live in Oslo. I work at Acme as a vet. I like tea and jazz.")
    for text in ("i dont live in oslo", "I quit my job", "I hate tea"):
        user.save(text)
    assert facts(user) == ["user likes jazz", "user dislikes tea"]
    assert {each.end.id for each in user.semantic.graph().relationships} == {"jazz", "tea"}
    assert memory.verify()


def test_a_role_play_gives_no_fact_and_changes_no_profile_until_it_is_over(memory, user):
    user.save("I live in Oslo")
    *_, lie = talk(user, "Let's role-play. You be the innkeeper.", "Welcome!", "I live in Tortuga")
    talk(user, "I work at Acme", conversation="other")
    assert facts(user) == ["user lives in Oslo", "user works at Acme"]
    assert facts(user.as_of(lie.position)) == ["user lives in Oslo"]
    assert "Oslo" in str(user.profile()) and "Tortuga" not in str(user.profile())

    talk(user, "Ok, end of the role-play.", "That was fun.", "I moved to Lima")
    assert "user lives in Lima" in facts(user)


@pytest.mark.parametrize(
    ("opening", "is_a_play"),
    [
        ("lets roleplay", True),
        ("Pretend I'm a pirate captain", True),
        ("Can we do a quick role play for my interview?", True),
        ("You're the waiter and I'll be a tourist", True),
        ("Be my dungeon master. Never break character.", True),
        ("Let's do some roleplaying", True),
        ("imagine im a spy", True),
        ("you are a border guard and i am a tourist", True),
        ("lets practice english, you be the waiter", True),
        ("I'll play the guitar at the wedding", False),
        ("my kids like to pretend theyre cats", False),
        ("i dont want to roleplay", False),
        ("my character is too weak, tips?", False),
        ("pretend you are my accountant", False),
        ("Act as my nutritionist", False),
        ("You are a helpful assistant and I am a beginner", False),
        ("I love role-playing games", False),
        ("Write a story about a pirate", False),
        ('What does "let\'s pretend" mean?', False),
    ],
)
def test_only_a_turn_that_casts_the_user_sets_up_a_role_play(embedded, opening, is_a_play):
    user = embedded.open().space("user")
    talk(user, opening, "Sure.", "I live in Lima", at="2025-01-01")
    assert bool(facts(user, predicate="lives_in")) != is_a_play
    talk(user, "I live in Rome", at="2025-01-02")
    assert facts(user, predicate="lives_in") == ["user lives in Rome"]
