"""A folder on a disk that is full, read-only or damaged."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from mnemolog.errors import CorruptData, StoreUnavailable
from tests.support.fakes import WordEmbedder

PAGE = 4096


def test_a_full_disk_or_a_read_only_folder_is_a_clear_error_and_loses_nothing():
    """The limits are real, so they are set in a process of their own."""
    child = subprocess.run(
        [sys.executable, "-m", "tests.support.disks"],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert child.stdout.split() == ["full_disk", "read_only_folder"], child.stderr


def filled(embedded):
    with embedded.open(embedder=WordEmbedder()) as memory:
        user = memory.space("u")
        user.save_many([{"text": f"kayak {n}. I like Boat{n}"} for n in range(30)])
        user.short_term.add_message("chat", "user", "Is the kayak red?")
        user.working.create_task("kayak", id="t")
        memory.flush()
        return reads(user)


def reads(user):
    return [
        user.list(),
        sorted(hit.id for hit in user.search("kayak", limit=100)),
        user.short_term.get_context("chat"),
        user.working.get_task("t"),
        user.semantic.facts(),
    ]


def repeated(call):
    """The call that finds damage past a file's header is told to repeat: once for each file."""
    for _ in range(8):
        try:
            return call()
        except StoreUnavailable as error:
            assert "being made again. Repeat the call" in str(error)
    return call()


def in_the_header(data):
    return b"\xff" * 100 + data[100:]


def in_the_middle(data):
    return data[: 2 * PAGE] + b"\xff" * (len(data) - 3 * PAGE) + data[-PAGE:]


def inside_the_rows(data):
    return data.replace(b"kayak", b"ka\xffak").replace(b"Boat", b"B\xffat")


def cut_short(data):
    return data[: len(data) // 2]


DAMAGE = [in_the_header, in_the_middle, inside_the_rows, cut_short]


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_tier_file_is_made_again_by_itself(embedded, damage):
    before = filled(embedded)
    for file in embedded.folder.iterdir():
        if file.name != "log.db":
            file.write_bytes(damage(file.read_bytes()))
    memory = embedded.open(embedder=WordEmbedder())
    assert repeated(lambda: reads(memory.space("u"))) == before
    assert repeated(memory.verify).ok


def test_a_damaged_log_is_refused_and_left_as_it_is_and_a_backup_restores_it(embedded, tmp_path):
    before, log = filled(embedded), embedded.folder / "log.db"
    with embedded.open() as memory:
        memory.backup(tmp_path / "backup")
    whole = log.read_bytes()
    for damage in DAMAGE:
        embedded.wipe()
        log.write_bytes(damage(whole))
        with pytest.raises(CorruptData, match=r"log\.db is damaged.*mnemolog restore") as raised:
            embedded.open().space("u").list()
        embedded.close()
        assert "ayak" not in str(raised.value) and "Boat" not in str(raised.value)
        assert log.read_bytes() == damage(whole)

    shutil.rmtree(embedded.folder)
    memory = embedded.open(embedder=WordEmbedder())
    memory.restore(tmp_path / "backup")
    assert reads(memory.space("u")) == before


def test_a_checkpoint_that_cannot_be_read_names_the_remedy(embedded):
    embedded.open().space("u").list()
    embedded.close()
    with closing(sqlite3.connect(embedded.folder / "long_term.db")) as db, db:
        db.execute("UPDATE registers SET value = '{'")
    with pytest.raises(CorruptData, match="delete that tier's file"):
        embedded.open()


def spoil_an_index(file, table):
    """Leave a row out of the table's indexes, with every page well formed."""
    with closing(sqlite3.connect(file, isolation_level=None)) as db:
        own = "FROM sqlite_schema WHERE type = 'index' AND sql NOT NULL AND tbl_name = ?"
        indexes = db.execute(f"SELECT * {own}", [table]).fetchall()
        rows = db.execute(f"SELECT * FROM {table}").fetchall()
        db.executescript(f"DELETE FROM {table}; PRAGMA writable_schema = ON")
        db.execute(f"DELETE {own}", [table])
        db.execute("PRAGMA writable_schema = RESET")
        db.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)
        db.execute("PRAGMA writable_schema = ON")
        db.executemany("INSERT INTO sqlite_schema VALUES (?, ?, ?, ?, ?)", indexes)


def test_verify_finds_a_damaged_index_and_repairs_it(embedded):
    before = filled(embedded)
    spoil_an_index(embedded.folder / "long_term.db", "states")
    memory = embedded.open(embedder=WordEmbedder())
    assert reads(memory.space("u")) != before
    assert ("long_term", "damaged") in [(d.projection, d.problem) for d in memory.verify().drift]
    assert memory.verify(repair=True).ok and memory.verify().ok
    assert reads(memory.space("u")) == before


def test_verify_refuses_a_log_with_a_damaged_index_and_repairs_nothing_from_it(embedded):
    before = filled(embedded)
    spoil_an_index(embedded.folder / "log.db", "events")
    memory = embedded.open(embedder=WordEmbedder())
    with pytest.raises(CorruptData, match=r"log\.db is damaged"):
        memory.verify(repair=True)
    assert memory.space("u").list() == before[0]
