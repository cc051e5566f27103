"""Sweeping a SQLite file leaves no byte of a deleted row, and loses none of any other."""

import asyncio
import random
import re
import sqlite3
import sys
import threading
from contextlib import closing

import pytest

from mnemolog.drivers import sqlite, sweeping
from mnemolog.drivers.sqlite import Database

SCHEMA = "CREATE TABLE IF NOT EXISTS notes (name TEXT UNIQUE, text TEXT)"


def churn(db, rng, numbers):
    """Rows come, grow and go in no order, so that pages are split and merged."""
    for number in numbers:
        name, size = f"n{rng.randrange(3000)}x", rng.choice([10, 60, 300, 900, 9000])
        db.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", (name, f"t{number}x" + "." * size))
        if number % 3 == 0:
            db.execute("DELETE FROM notes WHERE name = ?", [f"n{rng.randrange(3000)}x"])


def remains(path, rows):
    """The marks that are in the files, and in none of these rows."""
    held = b"".join(file.read_bytes() for file in path.parent.iterdir())
    return set(re.findall(rb"t\d+x\.", held)) - set(re.findall(rb"t\d+x\.", repr(rows).encode()))


@pytest.fixture
async def database(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "SMALL_FILE", 0)
    made = Database(tmp_path / "notes.db", SCHEMA)
    await made.write(lambda db: churn(db, random.Random(0), range(20_000)))
    await made._on_writer(lambda db: db.execute("PRAGMA wal_checkpoint(TRUNCATE)"))
    yield made
    made.close()


async def test_it_removes_what_secure_delete_leaves_and_what_another_program_left(database):
    rows = database.read("SELECT * FROM notes")
    assert remains(database.path, rows)
    with closing(sqlite3.connect(database.path, isolation_level=None)) as careless:
        careless.execute("PRAGMA secure_delete=OFF")
        careless.execute("DELETE FROM notes WHERE rowid % 2")
    rows, size = database.read("SELECT * FROM notes"), database.path.stat().st_size

    await database.scrub()
    assert remains(database.path, rows) == set()
    assert database.path.stat().st_size == size, "it was swept, and not written again"
    assert database.read("SELECT * FROM notes") == rows
    assert await database.is_sound()


async def test_pages_that_are_written_meanwhile_or_cached_bring_nothing_back(database, monkeypatch):
    gone = remains(database.path, database.read("SELECT * FROM notes"))
    step, rng = sweeping._step, random.Random(1)
    other = sqlite3.connect(database.path, isolation_level=None, check_same_thread=False)
    other.execute("PRAGMA secure_delete=ON")
    other.execute("PRAGMA cache_size=100000")

    def with_writes(child, name):
        if name == "sweep":
            other.execute("BEGIN")
            churn(other, rng, range(100_000, 100_500))
            other.execute("COMMIT")
        if name == "finish":
            other.execute("SELECT * FROM notes").fetchall()
        return step(child, name)

    monkeypatch.setattr(sweeping, "_step", with_writes)
    with closing(other):
        assert await sweeping.swept(database.path, database._thread)
        other.execute("UPDATE notes SET text = replace(text, '..', '.,')")
    assert gone and gone.isdisjoint(remains(database.path, []))
    assert await database.is_sound()


async def test_a_writer_in_another_connection_loses_nothing(database):
    stop, written = threading.Event(), []

    def write():
        with closing(sqlite3.connect(database.path, isolation_level=None, timeout=30)) as db:
            db.execute("PRAGMA wal_autocheckpoint=1")
            while not stop.wait(0.001):
                db.execute("INSERT INTO notes VALUES (?, 'new')", [f"w{len(written)}"])
                written.append(True)

    (writer := threading.Thread(target=write)).start()
    try:
        for _ in range(5):
            await database.scrub()
    finally:
        stop.set()
        writer.join()
    assert database.read("SELECT count(*) FROM notes WHERE text = 'new'") == [(len(written),)]
    assert await database.is_sound()


@pytest.mark.parametrize("python", ["", "/no/such/python"])
async def test_with_no_interpreter_to_run_it_the_file_is_written_again(
    database, monkeypatch, python
):
    monkeypatch.setattr(sys, "executable", python)
    await database.scrub()
    assert remains(database.path, database.read("SELECT * FROM notes")) == set()


async def test_two_clients_that_scrub_one_file_take_turns(database, monkeypatch):
    other, step, steps = Database(database.path, SCHEMA), sweeping._step, []
    monkeypatch.setattr(
        sweeping, "_step", lambda child, name: steps.append(name) or step(child, name)
    )
    with closing(other):
        await asyncio.gather(database.scrub(), other.scrub())
    assert steps == ["check", "freeze", "sweep", "finish"] * 2
