"""Faults of the kinds that the simulation finds, each pinned without a seed."""

from datetime import timedelta

import pytest

from mnemolog.events.base import Logged
from mnemolog.events.log import Batch
from mnemolog.events.saves import MemorySaved
from mnemolog.events.survival import recorded_by
from mnemolog.projections.long_term.sqlite import SqliteRecordStore
from mnemolog.runtime import purging
from tests.e2e.test_erase import SECRET, residue, texts
from tests.e2e.test_external import Shelf


def run(memory, work):
    return memory._engine.core.run(work)


def window(user, conversation):
    return [message["content"] for message in user.short_term.get_context(conversation).messages]


def test_conversations_work_again_once_a_clock_that_jumped_forward_is_put_right(embedded, clock):
    memory = embedded.open(clock=clock)
    clock.advance(days=365)
    memory.space("u").short_term.add_message("future", "user", "early")
    memory.flush()
    clock.advance(days=-365)
    memory.space("u").short_term.add_message("chat", "user", "hello")
    assert window(memory.space("u"), "chat") == ["hello"]

    memory.close()
    memory = embedded.open(clock=clock)
    assert window(memory.space("u"), "chat") == ["hello"]
    cursor = run(memory, memory._engine.parts.workers.projector("short_term").ledger.cursor(0))
    assert cursor.checkpoint.horizon < clock(), "or every write would cost a refold"


def test_an_event_dated_in_the_future_hides_no_later_one_from_a_view_by_time(clock):
    def note(position, **delta):
        recorded_at = clock() + timedelta(**delta)
        return Logged(position, MemorySaved(space="u", text="x", recorded_at=recorded_at))

    history = [note(1, hours=-3), note(2, days=900), note(3, hours=-2), note(4, hours=-1)]
    assert recorded_by(history, clock() - timedelta(minutes=90), clock()) == history[:3]


def test_a_retry_that_arrives_after_a_revert_counts_alike_live_and_refolded(embedded):
    memory = embedded.open()
    user = memory.space("u")
    user.save("again", id="n")
    [(_, event)] = memory.events("u")
    user.revert(ids=["n"])
    assert texts(user) == []
    run(memory, memory._engine.parts.writer.append([event]))
    assert texts(user) == ["again"] and memory.verify().ok


def test_a_retry_of_an_erased_event_is_dropped_whatever_its_date(embedded, clock):
    memory = embedded.open(clock=clock)
    user = memory.space("u")
    user.save(SECRET, id="n")
    [(_, event)] = memory.events("u")
    clock.advance(days=-1)
    position = user.erase(ids=["n"]).position
    memory.flush()
    retry = Batch(0, position, position + 1, [Logged(position + 1, event)])
    run(memory, memory._engine.parts.workers.projector("long_term").deliver(retry))
    assert texts(user) == []


def test_an_erase_does_not_mark_another_that_was_cut_short_as_finished(embedded, monkeypatch):
    async def crash(purger, erasures, redaction):
        raise OSError("killed")

    with embedded.open() as memory:
        memory.space("u").working.create_task(SECRET)
        memory.flush()
    with embedded.open(working=False) as memory:
        with monkeypatch.context() as patch, pytest.raises(OSError, match="killed"):
            patch.setattr(purging.Purger, "finish", crash)
            memory.space("u").erase_all()
        memory.space("other").save("small")
        memory.space("other").erase_all()
    assert residue(embedded) == ["working.db"]
    embedded.open(working=False)
    assert residue(embedded) == []


def test_a_worker_that_stalled_before_its_first_commit_cannot_fill_a_dropped_generation(embedded):
    memory = embedded.open()
    projector = memory._engine.parts.workers.projector("long_term")
    stale = run(memory, projector.ledger.cursor(0))
    memory.space("u").save(SECRET)
    batch = run(memory, projector.log.read(0, 0, 10))
    memory.rebuild("long_term")
    memory.rebuild("long_term")
    run(memory, projector.apply(stale, batch))
    assert run(memory, projector.store.counts(stale.generation)) == {}


def test_a_bad_event_parks_no_other_space_that_awaits_a_refold(embedded, monkeypatch):
    commit = SqliteRecordStore.commit

    async def refusing(self, change):
        if any(state and "poison" in state.text for state in change.changes.values()):
            raise ValueError
        return await commit(self, change)

    memory = embedded.open()
    memory.flush()
    memory.rebuild("long_term")
    for name in ("poison", "sound"):
        memory.space(name).save(name, id="n")
        memory.space(name).save("erased", id="n", source="web")
    memory.flush()
    memory.switch_back("long_term")
    for name in ("poison", "sound"):
        memory.space(name).erase(source="web")
    monkeypatch.setattr(SqliteRecordStore, "commit", refusing)
    memory.switch_back("long_term")
    assert [parked.space for parked in memory.parked()] == ["poison"]


def test_a_version_that_is_undone_and_brought_back_reaches_the_external_memory(embedded):
    with embedded.open() as memory:
        user = memory.space("u")
        saved = user.save("kayak")
        user.rollback(to=0)
    shelf = Shelf()
    with embedded.open(external=shelf) as memory:
        first = run(memory, memory._engine.parts.log.read(0, 0, 1))
        run(memory, memory._engine.parts.workers.enrichers["external"].deliver(first))
    with embedded.open() as memory:
        memory.space("u").rollback(to=saved.position)
    embedded.open(external=shelf).flush()
    assert list(shelf.kept.values()) == ["Noted: kayak"]


def test_a_copy_that_lands_after_its_erasure_is_taken_back(embedded):
    shelf, eraser = Shelf(), embedded.open()
    eraser.space("u").save(SECRET, id="n")
    shelf.before = lambda: eraser.space("u").erase(ids=["n"])
    memory = embedded.open(external=shelf)
    run(memory, memory._engine.parts.workers.enrichers["external"].step(0))
    assert shelf.kept == {} and texts(memory.space("u")) == []


def test_a_version_that_an_erasure_brings_back_reaches_the_external_memory(embedded):
    with embedded.open() as memory:
        memory.space("u").save("kayak", id="n", source="form")
        memory.space("u").save("canoe", id="n", source="web")
    memory = embedded.open(external=(shelf := Shelf()))
    memory.flush()
    memory.space("u").erase(source="web")
    memory.flush()
    assert list(shelf.kept.values()) == ["Noted: kayak"]
