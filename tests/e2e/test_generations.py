"""A projection is rebuilt beside the one that serves, and drift is found and mended."""

import sqlite3
import threading
from contextlib import closing

import pytest

from mnemolog.errors import InvalidInput, ModelUnavailable, NotFound
from mnemolog.projections.base import Address, Commit, Swap
from mnemolog.projections.long_term.record import Record
from tests.support.fakes import WordEmbedder

pytestmark = pytest.mark.filterwarnings("ignore::mnemolog.errors.MnemologWarning")


def notes(count):
    return [{"text": f"note w{n}", "id": f"n{n}"} for n in range(count)]


def test_searches_and_saves_during_an_embedder_change_never_fail_and_lose_nothing(backend):
    old = backend.open(embedder=WordEmbedder())
    old.space("u").save_many(notes(200))
    old.flush()
    new = backend.open(embedder=WordEmbedder("wider", 96))
    assert new.space("u").search("w7").degraded
    saved, faults, stop = [], [], threading.Event()
    busy = [threading.Event(), threading.Event()]

    def use(memory, started):
        user = memory.space("u")
        try:
            while not stop.is_set():
                word = f"x{threading.get_ident()}y{len(saved)}"
                saved.append(id := user.save(word).id)
                hits = user.search(word)
                assert id in [hit.id for hit in hits]
                assert memory is new or not hits.degraded
                started.set()
        except Exception as fault:
            faults.append(fault)
            started.set()

    threads = [
        threading.Thread(target=use, args=pair) for pair in zip((old, new), busy, strict=True)
    ]
    steps = []
    try:
        for thread, started in zip(threads, busy, strict=True):
            thread.start()
            started.wait()
        before = len(saved)
        new.rebuild("vectors", progress=lambda name, done, total: steps.append(done / total))
        during = len(saved) - before
    finally:
        stop.set()
        for thread in threads:
            thread.join()
    assert faults == [] and during > 0
    assert steps[0] < steps[-1] == 1
    for memory, model in ((new, "wider"), (old, "words-64")):
        assert memory.verify().ok and not memory.space("u").search("w7").degraded
        status = memory.status().projections["vectors"]
        assert (status.model, status.counts) == (model, {"passages": 200 + len(saved)})


def test_a_rebuild_resumes_where_it_stopped_and_the_way_back_is_kept(embedded):
    first, second = WordEmbedder(), WordEmbedder("same-size")
    memory = embedded.open(embedder=first)
    memory.space("u").save_many(notes(200))
    memory.flush()
    embedded.close()

    second.fail_on = "w150"
    memory = embedded.open(embedder=second)
    with pytest.raises(ModelUnavailable):
        memory.rebuild("vectors")
    embedded.close()
    second.fail_on, done = None, []
    memory = embedded.open(embedder=second)
    [rebuilt] = memory.rebuild("vectors", progress=lambda _, at, __: done.append(at))
    assert done[0] > 100 and rebuilt.generation == 2
    assert sorted(second.seen) == sorted(first.seen)
    memory.space("u").save("later")
    with pytest.raises(NotFound, match="back to words-64"):
        memory.switch_back("vectors")
    embedded.close()

    first.seen.clear()
    back = embedded.open(embedder=first).switch_back("vectors")
    assert (back.generation, back.counts, first.seen) == (1, {"passages": 201}, ["later"])


def test_a_rebuild_with_cached_embeddings_calls_no_model_and_keeps_two_generations(embedded):
    embedder = WordEmbedder()
    memory = embedded.open(embedder=embedder)
    memory.space("u").save_many(notes(100))
    memory.flush()
    embedder.seen.clear()
    for _ in range(3):
        memory.rebuild()
    assert embedder.seen == []
    for status in memory.status().projections.values():
        assert [generation.number for generation in status.generations] == [4, 3]


def test_verify_finds_each_kind_of_drift_and_repair_mends_it(memory, user):
    user.save_many(notes(3))
    whole = user.list()
    changes = {
        Address("user", Record.key("n0")): None,
        Address("user", Record.key("n1")): whole[1].model_copy(update={"text": "tampered"}),
        Address("ghost", Record.key("n2")): whole[2].model_copy(update={"space": "ghost"}),
    }
    store = memory._engine.parts.workers.projector("long_term").store
    memory._engine.core.run(store.commit(Commit(1, 0, Swap("tamper", None, "done"), changes)))

    problems = {("n0", "missing"), ("n1", "different"), ("n2", "unexpected")}
    assert {(drift.name, drift.problem) for drift in memory.verify().drift} == problems
    mended = memory.verify(repair=True)
    assert mended.ok and len(mended.repaired) == 3
    assert user.list() == whole and memory.verify().ok


@pytest.mark.parametrize("remedy", ["repair", "erase"])
def test_a_state_that_cannot_be_parsed_stops_neither_a_repair_nor_an_erase(embedded, remedy):
    memory = embedded.open()
    user = memory.space("u")
    user.save_many(notes(3))
    memory.flush()
    with closing(sqlite3.connect(embedded.folder / "long_term.db")) as db, db:
        db.execute("UPDATE states SET state = '{' WHERE name = 'n1'")
    assert [drift.name for drift in memory.verify().drift] == ["n1"]
    memory.verify(repair=True) if remedy == "repair" else user.erase(ids=["n0"])
    assert user.get("n1").text == "note w1" and memory.verify().ok


def test_a_mistyped_name_does_not_pass_verification(memory, user):
    user.save("kayak")
    assert memory.verify(spaces=[user.name]).ok
    with pytest.raises(NotFound, match="typo"):
        memory.verify(spaces=[user.name, "typo"])
    with pytest.raises(InvalidInput, match="long_term"):
        memory.verify("longterm")
