"""The chaos run's checks pass on a sound memory, and catch each thing that they are there for."""

import sqlite3
from collections import Counter

import pytest

from mnemolog.client.handle import Saved
from mnemolog.errors import SaveUncertain
from tests.chaos.audit import audit
from tests.chaos.faults import KINDS, ServerTarget, schedule
from tests.chaos.load import SETTINGS, Findings, Writer, check_read
from tests.support.fakes import WordEmbedder


class Run:
    def __init__(self, embedded):
        self.folder = embedded.folder
        self.memory, self.findings = embedded.open(**SETTINGS, embedder=WordEmbedder()), Findings()
        self.writers = [Writer(self.memory, n, self.findings, seed=1) for n in range(2)]
        self.writer = self.writers[0]
        for writer in self.writers:
            writer.begin()
            writer.step("note")

    def spoil_one_save(self, spoiled):
        space = self.writer._space

        def once(*arguments, **options):
            del space.save
            return spoiled(lambda: space.save(*arguments, **options))

        space.save = once
        self.writer.step("note")

    def audit(self):
        audit(self.memory, self.writers, self.findings, patience=0)
        return {kind for kind, _ in self.findings.faults}


@pytest.fixture
def run(embedded):
    return Run(embedded)


def lands_unconfirmed(save):
    save()
    raise SaveUncertain("The write was not confirmed.")


def leaks(save):
    raise ConnectionResetError


def test_a_sound_memory_passes_and_an_uncertain_write_may_land_twice(run):
    run.spoil_one_save(lands_unconfirmed)
    for kind in [*["message"] * 14, "step", "thing", "undo", "erase", "delete", "undo", "note"]:
        run.writer.step(kind)
    assert run.audit() == set()
    assert run.findings.counts["retries that landed twice"] == 1


@pytest.mark.parametrize(
    ("spoiled", "caught"),
    [
        (lambda save: Saved("acknowledged but never sent", 999), {"lost", "stale"}),
        (lambda save: save() and save(), {"doubled"}),
        (leaks, {"error"}),
    ],
)
def test_a_lost_or_doubled_write_and_a_foreign_error_are_caught(run, spoiled, caught):
    run.spoil_one_save(spoiled)
    assert run.audit() == caught


def test_a_read_of_the_past_or_of_another_space_is_caught(run):
    class Reader:
        def __init__(self, space):
            self.space = lambda name: space

    before = run.memory.space("a").as_of(run.writer.writes[-1].position)
    run.writer.step("message")
    for space, caught in ((before, "stale"), (run.memory.space("ab"), "crossed")):
        check_read(Reader(space), run.writer, "long_term", findings := Findings())
        assert caught in dict(findings.faults)


def test_an_erasure_that_did_nothing_is_caught(run):
    run.writer._space.erase = lambda ids: Saved("", 1)
    run.writer.step("erase")
    assert {"unerased", "stale"} <= run.audit()


def test_a_store_that_has_drifted_is_caught(run):
    run.memory.flush()
    with sqlite3.connect(run.folder / "working.db") as store:
        store.execute("DELETE FROM states")
    store.close()
    assert run.audit() == {"drift"}


def test_the_schedule_is_seeded_and_gives_every_target_every_kind():
    targets = dict.fromkeys(["kafka", "history"], ServerTarget)
    planned = schedule(targets, 13, seed=3)
    assert planned == schedule(targets, 13, seed=3)
    hits = Counter((fault.target, fault.kind) for fault in planned)
    assert len(hits) == 2 * len(KINDS) and set(hits.values()) == {2, 3}


def test_a_search_that_has_only_its_keywords_is_caught(run, embedded):
    run.memory = embedded.open(**SETTINGS)
    assert run.audit() == {"lost"}
