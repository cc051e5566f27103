"""A fork of a space starts as its copy, costs no model call, and is reached by an erase."""

import pytest

from mnemolog.admin import forking
from mnemolog.errors import InvalidInput, NotFound, StoreUnavailable
from mnemolog.runtime.writer import Writer
from tests.e2e.test_erase import SECRET, residue, texts
from tests.support.chat import ChatServer
from tests.support.cli import run_json
from tests.support.fakes import WordEmbedder


def fill(user):
    user.save("A draft", id="home")
    user.save("I live in Porto", id="home", metadata={"n": 1})
    user.save("Signs as Dr Reis", pinned=True)
    user.undo(user.save("undone"))
    user.short_term.add_message("chat", "user", "From now on, answer in French")
    user.working.create_task("plan", id="task", conversation="chat")
    user.semantic.create_entity("Person", "ana", {"age": 3})


def seen(space):
    return [
        [(r.id, r.text, r.metadata, r.at, r.created_at) for r in space.list()],
        [str(fact) for fact in space.semantic.facts()],
        [(hit.id, round(hit.score, 5)) for hit in space.search("where I live")],
        space.build_context("chat", message="Where do I live?").messages,
        space.working.get_task("task").model_dump(exclude={"fingerprint"}),
        space.semantic.get_entity("Person", "ana").properties,
    ]


def test_a_fork_reads_as_its_original_with_no_model_call_and_then_goes_its_own_way(backend):
    embedder = WordEmbedder()
    with ChatServer() as server:
        memory = backend.open(embedder=embedder, chat={"model": "m", "base_url": server.url})
        user = memory.space("user")
        fill(user)
        memory.flush()
        before = (len(embedder.seen), len(server.requests), user.position())
        trial = user.fork("trial")
        memory.flush()
        assert (len(embedder.seen), len(server.requests), user.position()) == before
        assert seen(trial) == seen(user)

        trial.delete("home")
        user.save("only in the original")
        assert user.get("home")
        assert "only in the original" not in texts(trial)
        assert memory.verify().ok


@pytest.mark.slow("cluster")
def test_a_fork_at_a_point_outlasts_a_wipe_and_a_restore(backend, new_backend, clock, tmp_path):
    memory = backend.open(clock=clock)
    user = memory.space("user")
    first, moment = user.save("I live in Porto", id="home"), clock.now
    clock.advance(seconds=60)
    user.save("I live in Faro", id="home")
    user.fork("a", at=first.position), user.fork("b", at=moment), user.as_of(moment).fork("c")
    memory.backup(tmp_path / "backup")
    backend.wipe()
    restored = new_backend().open()
    restored.restore(tmp_path / "backup")
    for each in (backend.open(), restored):
        for name in "abc":
            assert [fact.object for fact in each.space(name).semantic.facts()] == ["Porto"]
    assert restored.space("user").erase(ids=["home"]).forks == ["a", "b", "c"]


def test_a_fork_onto_a_space_in_use_or_at_no_position_changes_nothing(memory, user):
    user.save("mine")
    memory.space("other").save("theirs")
    user.fork("trial")
    memory.flush()
    before = memory.heads()
    for name in ("user", "other", "trial"):
        with pytest.raises(InvalidInput, match="in use"):
            user.fork(name)
    with pytest.raises(NotFound):
        user.fork("new", at=10**6)
    with pytest.raises(NotFound):
        memory.space("nobody").fork("new")
    assert memory.heads() == before
    memory.space("trial").erase_all()
    assert texts(user.fork("trial")) == ["mine"]


def test_an_erase_reaches_forks_of_forks_and_spares_their_own_writes(backend, as_if_large):
    memory = backend.open(embedder=WordEmbedder())
    user = memory.space("user")
    user.save(f"I live in {SECRET.title()}", id=f"{SECRET}-id")
    user.short_term.add_message("chat", "user", f"about {SECRET}")
    user.save("kept")
    trial = user.fork("trial")
    trial.save("its own")
    second = trial.fork("second")
    assert second.search(SECRET)
    assert user.erase(conversation="chat", dry_run=True).forks == ["second", "trial"]
    assert len(texts(second)) == 4

    user.erase(conversation="chat")
    report = user.erase(ids=[f"{SECRET}-id"])
    assert report.forks == ["second", "trial"]
    assert texts(trial) == texts(second) == ["kept", "its own"]
    assert SECRET not in repr([second.history(), memory.queries(), second.semantic.facts()]).lower()
    if backend.name == "embedded":
        assert (report.pending, residue(backend)) == ({}, [])
    trial.erase_all()
    assert (texts(user), texts(second)) == (["kept"], [])


def test_a_fork_that_is_cut_short_is_empty_and_is_still_reached_by_an_erase(embedded, monkeypatch):
    user = embedded.open().space("user")
    user.save_many({"text": text, "id": text} for text in (SECRET, "kept"))
    append = Writer.append

    async def failing(self, events):
        if events[0].type == "fork.finished":
            raise StoreUnavailable("The disk is full.")
        return await append(self, events)

    with monkeypatch.context() as patch, pytest.raises(StoreUnavailable):
        patch.setattr(Writer, "append", failing)
        user.fork("trial")
    assert texts(embedded.open().space("trial")) == []
    user.erase(ids=[SECRET])
    assert residue(embedded) == []
    assert texts(user.fork("trial")) == ["kept"]


def test_what_is_erased_while_it_is_being_copied_is_not_in_the_fork(embedded, monkeypatch):
    memory, other = embedded.open(), embedded.open()
    user = memory.space("user")
    user.save_many({"text": text, "id": text} for text in (SECRET, "kept"))
    copy = forking._copy

    async def overtaken(*arguments):
        monkeypatch.setattr(forking, "_copy", copy)
        await other.aio.space("user").erase(ids=[SECRET])
        return await copy(*arguments)

    monkeypatch.setattr(forking, "_copy", overtaken)
    assert texts(user.fork("trial")) == ["kept"]
    assert residue(embedded) == []


def test_the_command_forks(embedded):
    run_json("save", "mine", "-s", "default", *embedded.arguments())
    assert run_json("fork", "trial", "-s", "default", *embedded.arguments())["space"] == "trial"
    assert texts(embedded.open().space("trial")) == ["mine"]


def test_a_point_among_the_copies_is_refused_and_a_later_one_is_not(embedded):
    user = embedded.open().space("user")
    user.save_many({"text": text} for text in ("one", "two"))
    trial = user.fork("trial")
    begun, first, *_, finished = trial.history()
    trial.save("its own")
    for call in (
        lambda: trial.rollback(to=first.position),
        lambda: trial.fork("x", first.position),
    ):
        with pytest.raises(NotFound, match="fork copied"):
            call()
    with pytest.raises(NotFound, match="future"):
        user.fork("x", at="2999-01-01")
    trial.rollback(to=finished.position)
    assert (begun.event.origin, texts(trial)) == ("user", ["one", "two"])


def test_a_space_that_is_written_to_during_the_copy_keeps_its_own_and_no_copy(
    embedded, monkeypatch
):
    memory = embedded.open()
    memory.space("user").save(SECRET)
    copy = forking._copy

    async def overtaken(*arguments):
        await memory.aio.space("busy").save("theirs")
        return await copy(*arguments)

    monkeypatch.setattr(forking, "_copy", overtaken)
    with pytest.raises(InvalidInput, match="in use"):
        memory.space("user").fork("busy")
    assert [each.text for each in memory.space("busy").history() if each.text] == ["theirs"]
