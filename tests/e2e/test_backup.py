"""A backup is whole or refused, and moves a memory between the backends."""

import gzip
import threading

import pytest

from mnemolog import Memory
from mnemolog.errors import CorruptData, InvalidInput, UnreadableFile
from tests.support.cli import run, run_json

NAMES = ("a", "b", "c", "%")


def contents(memory):
    return {
        name: [record.model_dump(exclude={"position"}) for record in memory.space(name).list()]
        for name in memory.all_spaces().names()
    }


def test_a_memory_moves_to_either_profile_and_back(embedded, backend, tmp_path, clock, monkeypatch):
    monkeypatch.setenv("MNEMOLOG_EMBEDDER", "none")
    source = embedded.open(clock=clock)
    for round in range(3):
        for name in NAMES:
            clock.advance(seconds=1)
            source.space(name).save(f"杭州\n\0 {round}", id=f"n{round}", metadata={"x": 1.0})
    user = source.space("a")
    clock.advance(hours=-1)  # A space's order holds even against its recorded times.
    secret = user.save("zq7secret")
    user.save("rolled back")
    user.rollback(to=secret.position)
    user.erase(ids=[secret.id])
    made = source.backup(tmp_path / "there")
    assert (made.events, made.spaces) == (15, 4)
    assert b"zq7secret" not in gzip.decompress(made.path.read_bytes())

    assert run_json("restore", made.path, *backend.arguments())["sha256"] == made.sha256
    moved = backend.open()
    assert contents(moved) == contents(source) and moved.verify().ok
    with pytest.raises(InvalidInput, match="already has events"):
        moved.restore(made.path)

    assert "15 events" in run("backup", tmp_path / "back", *backend.arguments()).stdout
    run("restore", tmp_path / "back", "--data", tmp_path / "home")
    home = embedded.open(data=tmp_path / "home")
    assert contents(home) == contents(source)
    assert [event.space for _, event in home.events()][:8] == [*NAMES, *NAMES]


def test_a_backup_taken_under_writes_holds_every_write_acknowledged_before_it(embedded, tmp_path):
    memory, stop = embedded.open(), threading.Event()
    user = memory.space("u")
    ids = user.save_many([{"text": f"note {n}"} for n in range(1500)]).ids

    def write():
        while not stop.is_set():
            ids.append(user.save("more").id)

    writer = threading.Thread(target=write)
    writer.start()
    try:
        acknowledged = len(ids)
        made = memory.backup(tmp_path / "file")
    finally:
        stop.set()
        writer.join()
    copy = embedded.open(data=tmp_path / "copy")
    copy.restore(made.path)
    assert made.events >= acknowledged
    assert [revision.event.item for revision in copy.space("u").history()] == ids[: made.events]


def test_a_backup_that_an_erasure_overtakes_does_not_hold_the_erased_text(embedded, tmp_path):
    memory, eraser = embedded.open(), embedded.open().space("u")
    doomed = [eraser.save("zq7secret").id]
    eraser.save_many([{"text": "filler"}] * 600)
    made = memory.backup(
        tmp_path / "file", progress=lambda *_: doomed and eraser.erase(ids=[doomed.pop()])
    )
    assert not doomed and b"zq7secret" not in gzip.decompress(made.path.read_bytes())
    assert sorted(file.name for file in tmp_path.iterdir()) == ["file", "memory"]


def test_a_cut_or_damaged_file_is_refused_before_anything_is_written(embedded, tmp_path):
    memory, file = embedded.open(), tmp_path / "file"
    memory.space("u").save_many([{"text": f"note {n}"} for n in range(700)])
    whole = memory.backup(file).path.read_bytes()
    lines = gzip.decompress(whole).splitlines(keepends=True)
    damaged = [whole[:cut] for cut in (0, 1, 9, 100, len(whole) // 2, -9, -1)]
    damaged += [whole + whole, whole[:5000] + bytes(8) + whole[5008:], b"not a backup"]
    for changed in (
        lines[:-1],
        lines[:600] + lines[601:],
        [line.replace(b"note 699", b"note 0") for line in lines],
        [b"[]\n", *lines[1:]],
    ):
        damaged.append(gzip.compress(b"".join(changed)))
    empty = embedded.open(data=tmp_path / "empty")
    for data in damaged:
        file.write_bytes(data)
        with pytest.raises(UnreadableFile, match="Nothing was restored"):
            empty.restore(file)
    assert empty.status().heads == [0]
    for path in (file, tmp_path / "absent", tmp_path):
        run("restore", path, "--data", tmp_path / "new", exit_code=1)
    assert not (tmp_path / "new").exists()


def test_a_backup_overwrites_only_a_backup_and_only_when_asked(embedded, tmp_path):
    memory, file = embedded.open(), tmp_path / "file"
    memory.space("u").save("one")
    memory.backup(file)
    assert file.stat().st_mode & 0o077 == 0
    for path, overwrite in [
        (file, False),
        (tmp_path, True),
        (embedded.folder / "log.db", True),
        (tmp_path / "absent" / "file", False),
        (None, False),
    ]:
        with pytest.raises(InvalidInput):
            memory.backup(path, overwrite=overwrite)
    memory.space("u").save("two")
    run("backup", file, "--overwrite", *embedded.arguments())
    assert run_json("restore", file, "--dry-run")["events"] == 2


def test_a_folder_whose_restore_was_cut_short_is_refused(embedded, tmp_path):
    memory = embedded.open()
    memory.space("u").save("kayak")
    memory.backup(tmp_path / "backup")

    def interrupt(*_):
        raise RuntimeError("cut short")

    with Memory(tmp_path / "new") as new, pytest.raises(RuntimeError):
        new.restore(tmp_path / "backup", progress=interrupt)
    with pytest.raises(CorruptData, match="has not finished"):
        Memory(tmp_path / "new")


@pytest.mark.parametrize("command", [["backup"], ["export", "-s", "u"]], ids=["backup", "export"])
@pytest.mark.parametrize("name", ["log.db", "log.db-wal", "log.db.keys", "long_term.db"])
def test_no_file_of_the_memory_is_written_over(embedded, command, name):
    user = embedded.open().space("u")
    user.save("kept")
    arguments = [*command, embedded.folder / name, "--overwrite", *embedded.arguments()]
    assert "own files" in run(*arguments, exit_code=1).stderr
    assert [record.text for record in user.list()] == ["kept"]


def test_a_backup_replaces_no_other_archive_and_an_empty_one_no_backup(embedded, tmp_path):
    memory, archive, good = embedded.open(), tmp_path / "other.gz", tmp_path / "good"
    memory.space("u").save("kept")
    archive.write_bytes(gzip.compress(b"photos"))
    with pytest.raises(InvalidInput, match="is not a backup"):
        memory.backup(archive, overwrite=True)
    assert gzip.decompress(archive.read_bytes()) == b"photos"

    memory.backup(good)
    empty = embedded.open(data=tmp_path / "empty")
    with pytest.raises(InvalidInput, match="memory is empty"):
        empty.backup(good, overwrite=True)
    assert empty.restore(good).events == 1
