"""After an erase nothing of the content is served, replayed, sent to a model or left in a file."""

import asyncio
import json
import os
import threading
import time
from pathlib import Path

import pytest

from mnemolog import MemorySaveCompleted, MemorySaveStarted
from mnemolog.backends.cluster import intents
from mnemolog.errors import NotFound, StoreUnavailable
from mnemolog.events.values import digest
from mnemolog.projections.long_term.sqlite import SqliteRecordStore
from mnemolog.runtime import purging
from tests.support.cli import run, run_json
from tests.support.fakes import WordEmbedder
from tests.support.workers import WorkerProcess, until

SECRET = "zq7secret"


def holders(files, word=SECRET):
    found = []
    for file in files:
        try:
            if word.encode() in file.read_bytes().lower():
                found.append(file.name)
        except FileNotFoundError:  # A segment that compaction has just replaced.
            found.append(file.name)
    return found


def residue(embedded, word=SECRET):
    return holders(embedded.folder.iterdir(), word)


def texts(space):
    return [record.text for record in space.list()]


def spread(user):
    """Put the secret in every tier, in a replaced version, a rolled-back write and queries."""
    kept = user.save("a plain kayak")
    user.short_term.add_message("chat", "user", f"rolled back {SECRET}")
    user.rollback(to=kept.position)
    user.short_term.add_message("chat", "user", f"first {SECRET}", id=f"{SECRET}-id")
    user.short_term.add_message("chat", "user", f"I live in {SECRET.title()}", id=f"{SECRET}-id")
    user.short_term.save_context("chat", {"code": SECRET})
    user.working.create_task("booking", id="task", conversation="chat")
    user.working.record_error("task", SECRET)
    user.long_term.store_decision(SECRET, {"k": SECRET}, [SECRET], id="d", conversation="chat")
    user.long_term.update_feedback("d", SECRET)
    user.delete(f"{SECRET}-id")
    user.search(f"what about {SECRET}?", score_threshold=1)
    user.build_context("chat", message="go on", budget=1000)
    return user.search("plain kayak", limit=1)


def test_an_erase_reaches_every_tier_generation_past_view_and_query_record(backend):
    embedder = WordEmbedder()
    memory = backend.open(embedder=embedder)
    user, other = memory.space("u"), memory.space("other")
    other.short_term.add_message("chat", "user", "not mine")
    innocent = spread(user)
    memory.flush()
    memory.rebuild()
    positions = [revision.position for revision in user.history()]

    planned = user.erase(conversation="chat", dry_run=True)
    assert len(user.history()) >= len(positions)
    report = user.erase(conversation="chat")
    assert (report.events, report.tiers, report.queries) == (planned.events, planned.tiers, 2)
    assert set(report.tiers) == {"short_term", "working", "long_term", "semantic"}
    assert set(report.pending) == ({"log", "queries"} if backend.name == "cluster" else set())
    assert {"history", "keywords", "vectors", "embeddings", "caches"} <= set(report.cleaned)
    if backend.name == "embedded":
        assert residue(backend) == []
        assert residue(backend, digest(embedder.name, f"{SECRET}\nk: {SECRET}")) == []

    embedder.seen.clear()
    for name in memory.status().projections:
        memory.switch_back(name)
    memory.rebuild()
    served = [memory.events("u"), memory.queries(), memory.replay(), user.search("first live")]
    served += [user.as_of(position).list() for position in positions]
    served += [user.rollback(to=positions[-2]), user.working.get_task("task"), embedder.seen]
    assert SECRET not in repr(served).lower()
    assert (texts(user), texts(other)) == (["a plain kayak"], ["not mine"])
    assert memory.explain(innocent.query_id).returned[0].text == "a plain kayak"
    assert memory.verify().ok


@pytest.mark.parametrize(
    "settings",
    [
        {"embedder": None},
        {"embedder": WordEmbedder("another", 32)},
        {"short_term": False, "working": False, "semantic": False, "long_term": False},
    ],
    ids=["no embedder", "another embedder", "tiers off"],
)
def test_an_erase_cleans_the_files_that_the_present_settings_do_not_use(embedded, settings):
    memory = embedded.open(embedder=WordEmbedder())
    spread(memory.space("u"))
    memory.flush()
    memory.close()
    assert {"vectors.db", "working.db", "log.db.queries"} <= set(residue(embedded))
    cached = digest("words-64", f"{SECRET}\nk: {SECRET}")
    assert residue(embedded, cached) == ["embeddings.db"]

    assert embedded.open(**settings).space("u").erase(conversation="chat").pending == {}
    assert residue(embedded) == residue(embedded, cached) == []
    embedded.close()
    hits = embedded.open(embedder=WordEmbedder()).space("u").search("kayak")
    assert ([hit.text for hit in hits], hits.degraded) == (["a plain kayak"], False)


def test_an_erase_of_250_notes_does_not_wait_for_a_stalled_worker(embedded, monkeypatch):
    monkeypatch.setattr("mnemolog.producers.selection._LIST_BYTES", 10_000)
    embedder = WordEmbedder()
    memory = embedded.open(embedder=embedder)
    user = memory.space("u")
    ids = user.save_many([{"text": f"{SECRET} {n} {'filler ' * n}"} for n in range(250)]).ids
    memory.space("other").save("whole")
    memory.flush()
    embedder.fail_on = "stall"
    user.save_many([{"text": f"stall {n}"} for n in range(40)])
    assert user.erase(ids=ids).pending == {}
    assert sum(r.event.type == "events.erased" for r in user.history()) > 1
    assert residue(embedded) == []

    embedder.fail_on = None
    embedder.seen.clear()
    memory.rebuild()
    assert (len(user.list()), texts(memory.space("other"))) == (40, ["whole"])
    assert residue(embedded) == [] and SECRET not in repr(embedder.seen)


def test_an_erase_cut_short_by_a_crash_is_finished_at_the_next_opening(embedded, monkeypatch):
    async def crash(purger, spaces, redaction):
        raise OSError("killed")

    memory = embedded.open(embedder=WordEmbedder())
    spread(memory.space("u"))
    memory.flush()
    memory.close()
    memory = embedded.open(working=False)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="killed"):
        patch.setattr(purging.Purger, "finish", crash)
        memory.space("u").erase_all()
    memory.close()
    assert residue(embedded)
    embedded.open(working=False)
    assert residue(embedded) == []


def test_a_store_that_cannot_be_cleaned_is_reported_and_cleaned_later(embedded, monkeypatch):
    async def refuse(self, commit):
        raise StoreUnavailable("The disk is full.")

    user = embedded.open().space("u")
    saved = user.save(SECRET)
    user.list()
    with monkeypatch.context() as patch:
        patch.setattr(SqliteRecordStore, "commit", refuse)
        report = user.erase(ids=[saved.id])
        embedded.close()
    assert report.pending["long_term"] == "The disk is full."
    assert "long_term" not in report.cleaned and "long_term.db" in residue(embedded)
    embedded.open()
    assert residue(embedded) == []


def test_a_query_record_that_another_client_still_holds_is_emptied(embedded, monkeypatch):
    monkeypatch.setattr("mnemolog.producers.recorder._LINGER", 600)
    reader, user = embedded.open(), embedded.open().space("u")
    user.save(SECRET, id="s")
    held = reader.space("u").search(SECRET)
    user.erase(ids=["s"])
    fresh = reader.space("u").search("something else")
    assert reader.explain(held.query_id).query.erased
    assert not reader.explain(fresh.query_id).query.erased
    assert residue(embedded) == []


def test_erasing_a_source_never_brings_back_what_it_deleted_or_cleared(embedded):
    user = embedded.open().space("u")
    user.save("deleted", id="n")
    user.delete("n", source="bot")
    with pytest.raises(NotFound, match="Only deletes"):
        user.erase(source="bot")
    user.short_term.add_message("chat", "user", "cleared")
    user.short_term.add_message("chat", "user", SECRET, source="bot")
    user.short_term.clear("chat")
    user.erase(source="bot")
    assert (texts(user), user.short_term.get_context("chat")) == (["cleared"], None)


def test_an_entity_takes_its_relationships_and_erase_all_takes_every_query(embedded):
    memory = embedded.open()
    user = memory.space("u")
    user.semantic.create_entity("Person", SECRET)
    user.semantic.create_entity("Company", "acme")
    user.semantic.create_relationship("Company", "acme", "EMPLOYS", "Person", SECRET)
    user.semantic.get_entity("Person", SECRET)
    user.erase(ids=[SECRET])
    assert residue(embedded) == [] and user.semantic.get_entity("Company", "acme")

    memory.space("only asked").search(SECRET)
    assert memory.space("only asked").erase_all().queries == 1
    assert user.erase_all().events == {"entity.created": 1}
    assert user.erase_all().events == {}
    assert residue(embedded) == residue(embedded, "acme") == []


@pytest.mark.parametrize("undo", ["revert", "erase"])
@pytest.mark.parametrize("name", ["42", "Customer:42"])
def test_an_entity_goes_with_all_its_writes_and_its_type_spares_the_others(embedded, undo, name):
    user = embedded.open().space("u")
    user.semantic.create_entity("Customer", "42", {"city": "Oslo"})
    user.semantic.create_entity("Customer", "42", {"code": SECRET}, id="retry-1")
    user.semantic.create_entity("Order", "42")
    assert len(user.history(name)) == (3 if name == "42" else 2)

    getattr(user, undo)(ids=[name])
    assert user.semantic.get_entity("Customer", "42") is None
    assert (user.semantic.get_entity("Order", "42") is None) == (name == "42")
    assert (residue(embedded) == []) == (undo == "erase")


def test_the_command_asks_first_and_reports_without_the_content(backend, monkeypatch):
    monkeypatch.setenv("MNEMOLOG_EMBEDDER", "none")
    user, where = backend.open().space("u"), [*backend.arguments(), "--space", "u"]
    user.save_many([{"text": SECRET, "id": "s"}, {"text": "other"}])
    for answer in ("n\n", ""):
        assert (
            "Nothing was erased" in run("erase", "--all", *where, input=answer, exit_code=1).output
        )
    assert "would erase 1 event" in run("erase", "--id", "s", "--dry-run", *where).stdout
    run("erase", *where, exit_code=2)
    assert texts(user) == [SECRET, "other"]
    shown = run("erase", "--id", "s", *where, input="y\n").output
    assert "Erased 1 event" in shown and "long_term" in shown and SECRET not in shown
    assert run_json("erase", "--all", "--yes", *where)["tiers"] == {"long_term": {"note": 1}}
    assert texts(user) == []


@pytest.mark.cluster
def test_kafkas_segments_lose_the_bytes_even_if_no_worker_ran_during_the_erase(tmp_path):
    from tests.support.cluster import ClusterTestBackend

    servers = Path(os.environ["TEST_CLUSTER_CONFIG"]).with_name("servers.json")
    data = Path(json.loads(servers.read_text())["kafka"]["data"])
    backend = ClusterTestBackend(tmp_path, compaction_lag=1)

    def segments():
        return holders(data.glob(f"**/{backend.cluster['namespace']}*/*.log"))

    try:
        memory = backend.open(embedder=WordEmbedder())
        spread(memory.space("u"))
        memory.flush()
        memory.close()
        paused = backend.open(workers=False)
        user = paused.space("u")
        user.short_term.add_messages("chat", [{"role": "user", "content": SECRET}] * 250)
        assert len(segments()) >= 2
        assert set(user.erase(conversation="chat").pending) == {"log", "queries"}
        for name, status in paused.status().projections.items():
            assert sum(status.counts.values()) <= 1 and not status.error, name  # The kayak.

        embedder = WordEmbedder()
        memory = backend.open(embedder=embedder)
        assert [hit.text for hit in memory.space("u").search("kayak")] == ["a plain kayak"]
        deadline = time.monotonic() + 90
        while segments():
            assert time.monotonic() < deadline, segments()
            time.sleep(0.25)
        memory.rebuild()
        assert texts(memory.space("u")) == ["a plain kayak"] and memory.verify().ok
        assert SECRET not in repr(embedder.seen).lower()
    finally:
        backend.close()


def test_a_write_that_lands_while_an_erase_is_choosing_its_events_goes_too(embedded):
    memory = embedded.open()
    user, other = memory.space("u"), embedded.open().space("u")
    user.save("first secret")
    slipped = []

    def slip_in(_):
        if not slipped:
            slipped.append(other.save("second secret"))

    memory.subscribe(slip_in, to=MemorySaveStarted)
    report = user.erase_all()
    assert slipped[0].position < report.position
    assert slipped[0].id in report.ids
    assert user.list() == user.as_of(slipped[0].position).list() == []


async def test_an_erase_whose_caller_is_cancelled_once_it_is_logged_finishes(backend):
    memory = (await asyncio.to_thread(backend.open, embedder=WordEmbedder())).aio
    user, caller = memory.space("u"), asyncio.get_running_loop()
    await user.save(SECRET, id="n")
    await user.search(SECRET)
    erasing = asyncio.create_task(user.erase(ids=["n"]))
    memory.subscribe(lambda _: caller.call_soon_threadsafe(erasing.cancel), to=MemorySaveCompleted)
    with pytest.raises(asyncio.CancelledError):
        await erasing
    await memory.flush()
    assert [query.erased for _, query in await memory.queries()] == [True]
    if backend.name == "embedded":
        assert residue(backend) == []


@pytest.mark.slow("cluster")
def test_an_erase_whose_process_dies_is_finished_by_one_that_is_running(backend, monkeypatch):
    async def crash(*_):
        raise OSError("killed")

    async def nothing(*_):
        pass

    monkeypatch.setattr(purging, "_ABANDONED", 0.1)
    monkeypatch.setattr(intents, "_ABANDONED_SECONDS", 0)
    other, dying = backend.open(), backend.open()
    other.space("u").save(SECRET, id="n")
    other.space("u").search(SECRET)
    other.flush()
    with monkeypatch.context() as patch, pytest.raises(OSError, match="killed"):
        patch.setattr(
            purging.Purger, "redact", nothing
        )  # As if the read had been recorded just after.
        patch.setattr(purging.Purger, "finish", crash)
        dying.space("u").erase(ids=["n"])
    dying.close()

    if backend.name == "embedded":
        other.space("u").save("anything")
        until(lambda: residue(backend) == [])
    else:
        worker = WorkerProcess(backend, "history")
        try:
            until(lambda: other.queries()[0].event.erased)
        finally:
            worker.kill()


def test_an_erase_embeds_nothing_however_slow_the_worker_is(backend, monkeypatch):
    """A large space takes its worker longer than the erase waits for it."""
    monkeypatch.setattr(purging, "_PATIENCE", 0, raising=False)
    embedder = WordEmbedder()
    memory = backend.open(embedder=embedder)
    user = memory.space("u")
    user.save_many([{"text": f"crate {number}"} for number in range(300)])
    user.save(SECRET, id="n")
    memory.flush()
    embedder.seen.clear()
    user.erase(ids=["n"])
    memory.flush()
    assert embedder.seen == [] and memory.verify().ok
    assert user.search("crate 7")[0].text == "crate 7"


def test_an_embedding_that_is_made_during_its_texts_erasure_is_never_stored(backend, monkeypatch):
    entered, erased, stored = threading.Event(), threading.Event(), []

    class Slow(WordEmbedder):
        def embed(self, texts):
            entered.set()
            erased.wait(60)
            return super().embed(texts)

    memory = backend.open(embedder=Slow())
    cache = memory._engine.parts.workers.projector("vectors").store._embeddings._cache
    put = cache.put

    async def watched(vectors, *fence):
        if (made := await put(vectors, *fence)) is not False:
            stored.extend(key for space, key in vectors if space)
        return made

    monkeypatch.setattr(cache, "put", watched)
    memory.space("u").save(SECRET, id="n")
    assert entered.wait(60)
    memory.space("u").erase(ids=["n"])
    erased.set()
    memory.space("u").save("kayak")
    memory.flush()
    assert stored == [digest("words-64", "kayak")]


def test_a_flush_during_an_erase_neither_hangs_nor_takes_it_over(backend):
    memory, other = backend.open(), backend.open()
    user = memory.space("u")
    user.save_many([{"text": SECRET, "id": "n"}, {"text": "parrots"}])
    unrelated = user.search("parrots").query_id
    memory.subscribe(lambda _: (memory.flush(), other.flush()), to=MemorySaveCompleted)
    assert "long_term" in user.erase(ids=["n"]).cleaned
    assert not memory.query(unrelated).erased
