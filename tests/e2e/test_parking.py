"""An event that cannot be applied stops its own space in one projection, and nothing else."""

import pytest

from mnemolog.errors import ProjectionBehind, SpaceParked, StoreUnavailable
from mnemolog.projections.long_term import fold
from mnemolog.projections.long_term.sqlite import SqliteRecordStore
from mnemolog.projections.search import embeddings
from tests.support.cli import run, run_json
from tests.support.fakes import WordEmbedder


@pytest.fixture
def bug(monkeypatch):
    """Makes the long-term fold fail on one text, until it is undone."""
    particulars = fold._particulars

    def faulty(event):
        if "poison" in event.words:
            raise KeyError(event.words)
        return particulars(event)

    monkeypatch.setattr(fold, "_particulars", faulty)
    return monkeypatch


def poison(memory):
    user = memory.space("u")
    user.save("before")
    bad = user.short_term.add_message("chat", "user", "poison secret", id="bad")
    user.save("after")
    memory.space("other").save("fine")
    return user, bad


def texts(space):
    return [record.text for record in space.list()]


def test_a_parked_space_raises_while_others_go_on_and_a_retry_catches_up(memory, bug):
    user, bad = poison(memory)
    with pytest.raises(SpaceParked, match=f"position {bad.position} ") as raised:
        user.list()
    assert "secret" not in str(raised.value)
    assert texts(memory.space("other")) == ["fine"]
    assert len(user.short_term.get_context("chat").messages) == 1
    assert [(p.projection, p.space) for p in memory.parked(retry=True)] == [("long_term", "u")]
    assert [drift.problem for drift in memory.verify().drift] == ["parked"]

    bug.undo()
    assert memory.parked(retry=True) == []
    assert texts(user) == ["before", "poison secret", "after"]


def test_the_log_line_of_a_parking_names_neither_the_space_nor_its_text(embedded, bug, caplog):
    memory = embedded.open()
    saved = memory.space("Ada Lovelace").save("poison secret")
    with caplog.at_level("INFO", "mnemolog"):
        memory.flush()
    assert f"long_term parked a space at position {saved.position}" in caplog.text
    assert "Lovelace" not in caplog.text and "secret" not in caplog.text


@pytest.mark.parametrize("remedy", ["revert", "erase"])
def test_removing_the_event_frees_the_space(memory, bug, remedy):
    user, _ = poison(memory)
    memory.flush()
    getattr(user, remedy)(ids=["bad"])
    assert texts(user) == ["before", "after"]
    assert memory.parked() == []


def test_the_command_line_lists_and_retries_parked_spaces(embedded, bug):
    poison(memory := embedded.open())
    memory.flush()
    assert "KeyError" in run("parked", *embedded.arguments()).stdout
    assert "1 space parked" in run("status", *embedded.arguments()).stdout
    run("parked", "--retry", *embedded.arguments(), exit_code=1)
    bug.undo()
    assert run_json("parked", "--retry", *embedded.arguments()) == {"parked": []}


def failing_commits(monkeypatch, error):
    commit = SqliteRecordStore.commit

    async def faulty(store, change):
        if any("poison" in getattr(state, "text", "") for state in change.changes.values()):
            raise error
        return await commit(store, change)

    monkeypatch.setattr(SqliteRecordStore, "commit", faulty)


def test_a_state_that_the_store_refuses_parks_only_its_space(embedded, monkeypatch):
    failing_commits(monkeypatch, ValueError("refused"))
    memory = embedded.open()
    _, bad = poison(memory)
    assert texts(memory.space("other")) == ["fine"]
    assert [(p.space, p.position) for p in memory.parked()] == [("u", bad.position)]


def test_an_outage_is_retried_and_never_skipped(embedded, monkeypatch):
    failing_commits(monkeypatch, StoreUnavailable("The disk is full."))
    memory = embedded.open()
    user, _ = poison(memory)
    with pytest.raises(ProjectionBehind, match=r"writes are safe.*disk is full"):
        user.list()
    assert "after" not in texts(user.stale())
    assert memory.status().projections["long_term"].error == "The disk is full."

    monkeypatch.undo()
    assert texts(user) == ["before", "poison secret", "after"]
    assert memory.parked() == []


@pytest.mark.filterwarnings("ignore::mnemolog.errors.MnemologWarning")
@pytest.mark.parametrize(("fails_on", "parked"), [("poison", ["u"]), ("", [])])
def test_a_text_that_the_embedder_keeps_refusing_parks_but_an_outage_does_not(
    embedded, monkeypatch, fails_on, parked
):
    monkeypatch.setattr(embeddings, "_BLAME_AFTER", 0)
    embedder = WordEmbedder()
    embedder.fail_on = fails_on
    memory = embedded.open(embedder=embedder)
    user, _ = poison(memory)
    memory.flush()
    assert [one.space for one in memory.parked()] == parked
    assert memory.space("other").search("fine").degraded == (not parked)
    assert user.search("secret")[0].id == "bad"

    embedder.fail_on = None
    assert memory.parked(retry=True) == []
    assert not user.search("secret").degraded


@pytest.mark.filterwarnings("ignore::mnemolog.errors.MnemologWarning")
def test_an_outage_that_ends_between_two_calls_blames_no_text(embedded, monkeypatch):
    class Recovering(WordEmbedder):
        calls = 0

        def embed(self, texts):
            self.calls += 1
            self.fail_on = "" if self.calls <= 2 else None
            return super().embed(texts)

    monkeypatch.setattr(embeddings, "_BLAME_AFTER", 0)
    memory = embedded.open(embedder=Recovering())
    memory.space("u").save("red kayak")
    memory.flush()
    assert memory.parked() == []
    assert not memory.space("u").search("kayak").degraded
