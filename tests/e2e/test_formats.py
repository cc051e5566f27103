"""Every released format still opens, a newer one is refused, and a migration has a way back."""

import gzip
import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from mnemolog.apps.access.keys import Keys
from mnemolog.errors import FormatTooNew
from mnemolog.events.codec import save_types
from mnemolog.projections.catalog import BUILT_IN
from mnemolog.projections.working.fold import WORKING
from tests.formats.make import KEY, START, reads
from tests.support.cli import run
from tests.support.fakes import Clock

SAMPLES = sorted(path.parent for path in (Path(__file__).parents[1] / "formats").glob("*/log.db"))


def lines(sample):
    return gzip.decompress((sample / "backup.gz").read_bytes()).splitlines()


def sql(file, statement):
    with closing(sqlite3.connect(file)) as db, db:
        return db.execute(statement).fetchall()


def test_the_samples_hold_every_event_type_at_its_present_version():
    events = [json.loads(line) for sample in SAMPLES for line in lines(sample)[1:-1]]
    present = {(name, cls.model_fields["version"].default) for name, cls in save_types().items()}
    missing = present - {(event["type"], event["version"]) for event in events}
    assert not missing, "Add them to tests/formats/make.py, and make a new sample with it."


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)
def test_each_sample_opens_and_restores_to_the_reads_that_it_gave(sample, embedded, backend):
    expected = json.loads((sample / "reads.json").read_text(encoding="utf-8"))
    shutil.copytree(sample, embedded.folder)
    opened = embedded.open(clock=Clock(START))
    [search] = [query for _, query in opened.queries() if query.operation == "search"]
    assert opened.explain(search.id).returned[0].text == "Book the kayak"
    restored = backend.open(clock=Clock(START))
    restored.restore(sample / "backup.gz")
    for memory in (opened, restored):
        assert reads(memory) == expected and memory.verify().ok


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)
async def test_each_samples_key_still_opens_its_space(sample, embedded):
    shutil.copytree(sample, embedded.folder)
    async with Keys(embedded.config()) as keys:
        grant = await keys.find(KEY)
    assert (grant.role, grant.spaces) == ("write", ("user",))


@pytest.mark.parametrize("file", ["log.db", "long_term.db"])
def test_a_newer_file_is_refused_and_left_as_it_is(embedded, file):
    memory = embedded.open()
    memory.space("u").save("one")
    memory.flush()
    embedded.close()
    sql(embedded.folder / file, "PRAGMA user_version = 99")
    before = (embedded.folder / file).read_bytes()
    with pytest.raises(FormatTooNew, match=r"format 99.*Upgrade"):
        embedded.open()
    assert "Upgrade" in run("status", *embedded.arguments(), exit_code=1).stderr
    assert (embedded.folder / file).read_bytes() == before


def test_a_newer_event_stops_reads_and_backups_and_is_never_skipped(embedded, tmp_path):
    embedded.open().space("u").save("one")
    embedded.wipe()
    sql(embedded.folder / "log.db", "UPDATE events SET event = json_set(event, '$.version', 99)")
    memory = embedded.open()
    for call in (memory.space("u").list, lambda: memory.backup(tmp_path / "file")):
        with pytest.raises(FormatTooNew, match="version 99"):
            call()
    assert not (tmp_path / "file").exists()


@pytest.mark.parametrize("line", [0, -2], ids=["file", "last event"])
def test_a_newer_backup_is_refused_before_anything_is_written(embedded, tmp_path, line):
    changed = lines(SAMPLES[-1])
    changed[line] = json.dumps(json.loads(changed[line]) | {"version": 99}).encode()
    (tmp_path / "file").write_bytes(gzip.compress(b"\n".join([*changed, b""])))
    memory = embedded.open()
    with pytest.raises(FormatTooNew, match="Upgrade"):
        memory.restore(tmp_path / "file")
    assert memory.events() == []


def test_a_release_with_new_rules_keeps_the_generation_that_the_old_one_reads(backend, monkeypatch):
    def release(version):
        monkeypatch.setitem(BUILT_IN, "working", replace(WORKING, version=version))
        return backend.open()

    def use(version, task):
        with release(version) as memory:
            memory.space("u").working.create_task("job", id=task)
            assert memory.verify().ok
            status = memory.status().projections["working"]
            return status.generation, status.counts["task"]

    assert use(1, "before") == (1, 1)
    assert use(2, "upgraded") == (2, 2)
    assert use(1, "downgraded") == (1, 3)
    assert use(2, "again") == (2, 4)
    with release(2) as memory:
        memory.rebuild("working")

    memory = release(1)
    with pytest.raises(FormatTooNew, match="mnemolog rebuild working"):
        memory.space("u").working.get_task("again")
    memory.rebuild("working")
    assert memory.space("u").working.get_task("again")
