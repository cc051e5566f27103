"""A memory among threads, processes, crashes and damaged files."""

import asyncio
import contextvars
import gc
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
import weakref
from contextlib import closing, nullcontext

import psutil
import pytest

from mnemolog import AsyncMemory, Memory
from mnemolog.errors import ConfigError, CorruptData, MemoryClosed, MnemologWarning
from mnemolog.history import journal
from tests.support.fakes import WordEmbedder
from tests.support.workers import until

WRITER = """
import itertools, sys
from mnemolog import Memory, MemoryConfig
where = {"data" if sys.argv[2] == "--data" else "file": sys.argv[3]}
user = Memory(MemoryConfig.load(**where, embedder=None)).space("u")
for n in itertools.count():
    saved = user.save(f"note {n}", id=f"{sys.argv[1]}-{n}")
    print(saved.id, flush=True)
    if n % 3 == 0:
        assert user.get(saved.id)
"""


def python(code, *arguments):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def test_every_acknowledged_save_survives_sigkill_once(backend, monkeypatch):
    monkeypatch.setenv("MNEMOLOG_EMBEDDER", "none")
    acknowledged, where = [], backend.arguments()
    for round in range(2 if backend.name == "embedded" else 1):
        writers = [python(WRITER, f"{name}{round}", *where) for name in "ab"]
        for writer in writers:
            acknowledged += [writer.stdout.readline() for _ in range(40 + round)]
            writer.kill()
            acknowledged += writer.communicate()[0].splitlines(keepends=True)
            assert writer.returncode == -signal.SIGKILL

    memory = backend.open()
    saved, last = [], None
    while page := memory.space("u").list(limit=1000, after=last):
        saved, last = saved + [record.id for record in page], page[-1]
    assert {line.strip() for line in acknowledged if line.endswith("\n")} <= set(saved)
    assert len(saved) == sum(memory.status().heads)
    assert memory.verify().drift == []


def test_a_read_sees_another_clients_write(backend):
    one, other = backend.open().space("u"), backend.open().space("u")
    for n in range(5):
        one.save(f"kayak {n}", id="n")
        assert [hit.text for hit in other.search("kayak")] == [f"kayak {n}"]


def fill(user):
    user.save_many([{"text": f"the {color} kayak"} for color in ("red", "blue", "old red")])
    user.short_term.add_message("chat", "user", "Is the kayak red?")
    user.working.create_task("paint", id="t")
    user.long_term.store_decision("Paint?", {}, ["brush"], decision_type="art", metrics=["joy"])


def everything(user):
    return [
        [(hit.id, hit.score) for hit in user.search("red kayak")],
        user.list(),
        user.short_term.get_context("chat"),
        user.working.get_task("t"),
        user.semantic.infer_decision_pattern("art"),
    ]


def test_every_tier_comes_back_from_the_log_alone(backend):
    user = backend.open(embedder=WordEmbedder()).space("u")
    fill(user)
    before = everything(user)
    assert all(before)

    backend.wipe()
    memory = backend.open(embedder=WordEmbedder())
    assert everything(memory.space("u")) == before
    assert memory.verify().drift == []


def test_damaged_tier_files_are_made_again_and_a_damaged_log_is_refused(embedded):
    with embedded.open(embedder=WordEmbedder()) as memory:
        fill(memory.space("u"))
        before = everything(memory.space("u"))
    for file in embedded.folder.iterdir():
        if file.name != "log.db":
            file.write_bytes(b"not a database" * 500)
    with embedded.open(embedder=WordEmbedder()) as memory:
        assert everything(memory.space("u")) == before

    for left in (b"not a database" * 500, b"", b"S"):
        (embedded.folder / "log.db").write_bytes(left)
        with pytest.raises(CorruptData, match="mnemolog restore"):
            embedded.open()
        assert (embedded.folder / "log.db").read_bytes() == left


@pytest.mark.parametrize("replacement", ["an older copy", "none"])
def test_tiers_never_outlive_their_log(embedded, tmp_path, replacement):
    log = embedded.folder / "log.db"
    with embedded.open() as memory:
        memory.space("u").save("old")
    shutil.copy(log, tmp_path / "copy")
    with embedded.open() as memory:
        memory.space("u").save("lost")
        memory.flush()
    log.unlink()
    if replacement == "an older copy":
        shutil.copy(tmp_path / "copy", log)

    with pytest.warns(MnemologWarning, match="is gone") if replacement == "none" else nullcontext():
        user = embedded.open().space("u")
    user.save("new")
    assert [r.text for r in user.list()] == (["new"] if replacement == "none" else ["old", "new"])


def test_opening_and_closing_leaks_no_thread_or_file(backend):
    def cycle():
        with backend.open(embedder=WordEmbedder()) as memory:
            memory.space("u").save("kayak", id="n")
            assert memory.space("u").search("kayak")
        return threading.active_count(), psutil.Process().num_fds()

    threads, files = cycle()
    # A cluster's client connects to five servers each time.
    times = 200 if backend.name == "embedded" or os.environ.get("FULL_LIMITS") else 5
    counts = [cycle() for _ in range(times)]
    assert counts[-1][0] <= threads
    assert counts[-1][1] <= files


async def test_a_blocking_embedder_holds_up_nothing_else(backend):
    entered, release = threading.Event(), threading.Event()

    class Stuck(WordEmbedder):
        def embed(self, texts):
            entered.set()
            release.wait()
            return super().embed(texts)

    memory = (await asyncio.to_thread(backend.open, embedder=Stuck())).aio
    user = memory.space("u")
    try:
        await user.save("red kayak")
        search = asyncio.create_task(user.search("kayak"))
        await asyncio.to_thread(entered.wait)
        assert (await user.get((await user.save("tax form")).id)).text == "tax form"
        assert (await memory.status()).projections["vectors"].lag > 0
    finally:
        release.set()
    assert (await search)[0].text == "red kayak"


async def test_a_closed_memory_says_so(embedded):
    async with AsyncMemory(embedded.config()) as memory:
        await memory.space("u").save("x")
    await memory.close()
    with pytest.raises(MemoryClosed):
        await memory.space("u").save("y")


def test_a_view_of_the_past_that_is_dropped_closes_its_stores(embedded):
    user = embedded.open().space("u")
    past = user.as_of(user.save("kayak").position)
    assert past.list()
    connection = past.aio._view._loaded.stores["long_term"].db._open()[1]
    del past
    user.list()  # The loop lets go of its last call.
    gc.collect()
    with pytest.raises(sqlite3.ProgrammingError, match="closed"):
        connection.execute("SELECT 1")


def test_a_closed_memory_is_freed_with_the_histories_that_it_kept(embedded, monkeypatch):
    monkeypatch.setattr(journal, "WORTH_KEEPING", 0)
    request = contextvars.ContextVar("request")

    def use():
        with Memory(embedded.config()) as memory:
            request.set(memory)
            user = memory.space("u")
            assert user.as_of(user.save("kayak").position).list()
            return weakref.ref(memory)

    closed = contextvars.Context().run(use)
    gc.collect()
    assert closed() is None


def test_a_program_that_never_closes_exits_with_its_reads_recorded(embedded):
    program = python(
        "import sys; from mnemolog import *\n"
        "Memory(MemoryConfig(data=sys.argv[1], embedder=None)).space('u').get('x')",
        embedded.folder,
    )
    program.communicate()
    assert program.returncode == 0
    assert [query.asked for _, query in embedded.open().queries()] == [{"id": "x"}]


def test_a_file_in_place_of_the_folder_is_a_clear_error(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ConfigError, match="it is a file"):
        Memory(tmp_path / "file")


HUNG = """
import sys, threading
from mnemolog import Memory, MemoryConfig
entered = threading.Event()
def hang(*_, **__):
    entered.set()
    threading.Event().wait()
class Hung:
    name = "hung"
    embed = complete = hang
memory = Memory(MemoryConfig(**{"data": sys.argv[1], "embedder": None, sys.argv[2]: Hung()}))
memory.space("u").short_term.add_message("chat", "user", "I live in Oslo")
entered.wait()
"""


@pytest.mark.parametrize(("model", "ending"), [("embedder", ""), ("chat", "memory.close()")])
def test_a_model_that_hangs_does_not_keep_the_process_from_exiting(embedded, model, ending):
    with python(HUNG + ending, embedded.folder, model) as program:
        try:
            assert program.wait(60) == 0
        finally:
            program.kill()
    assert len(embedded.open().space("u").list()) == 1


@pytest.mark.slow("cluster")
def test_a_memory_that_is_dropped_unclosed_leaks_no_thread_or_file(backend):
    config = backend.config(embedder=WordEmbedder())

    def handle(request):
        user = Memory(config).space("u")
        user.save("kayak", id=request)
        assert user.search("kayak")

    def used():
        gc.collect()
        return threading.active_count(), psutil.Process().num_fds()

    with Memory(config) as memory:
        memory.space("u").save("kayak")
        memory.space("u").search("kayak")
    threads, files = used()
    for request in "abcdefgh":
        handle(request)
    # A cluster's workers are in this process, and open more connections as they go.
    spare = 0 if backend.name == "embedded" else 7
    until(lambda: (now := used())[0] <= threads + spare and now[1] <= files + spare)
    assert len(backend.open().queries()) == 9, "each wrote its records as it closed"


async def test_opening_an_async_memory_does_not_hold_up_the_callers_loop(embedded):
    """Only this loop can release the lock that the opening waits for."""
    embedded.folder.mkdir()
    with closing(sqlite3.connect(embedded.folder / "long_term.db", isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        memory = AsyncMemory(embedded.config())
        saving = asyncio.create_task(memory.space("u").save("kayak"))
        await asyncio.sleep(0)
        other.rollback()
    async with memory:
        assert (await memory.space("u").get((await saving).id)).text == "kayak"
