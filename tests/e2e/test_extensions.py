"""A user's own projection and enricher get all that a built-in tier has, on both backends."""

import asyncio
import random
import subprocess
import sys
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest

from examples import complaints
from examples.complaints import COMPLAINTS, FINDER, Complaints
from mnemolog import Enricher, Expiring, Memory, Projection, State
from mnemolog.errors import ConfigError, MnemologWarning, NotFound, SpaceParked
from mnemolog.events import MemorySaved
from tests.e2e.test_erase import SECRET, residue
from tests.support.cli import run, run_json
from tests.support.serving import api_of
from tests.support.workers import WorkerProcess

NAMED = {
    "projections": ["examples.complaints:COMPLAINTS"],
    "enrichers": ["examples.complaints:FINDER"],
}


class Word(State):
    KIND = "word"

    times: int


def count_words(states, entry):
    if isinstance(entry.event, MemorySaved):
        for word in entry.event.text.split():
            known = states.get(Word, word)
            states.put(word, Word(times=known.times + 1 if known else 1))


WORDS = Projection("words", [Word], fold=count_words)


def counts(space):
    return {about: each.count for about, each in space.states(Complaints).items()}


@pytest.fixture
def asked():
    return []


@pytest.fixture
def own(asked):
    def read(record):
        asked.append(record.words)
        return FINDER.read(record)

    return {"projections": [COMPLAINTS], "enrichers": [replace(FINDER, read=read)]}


def test_the_example_runs():
    printed = subprocess.check_output([sys.executable, complaints.__file__], text=True)
    assert printed.splitlines()[1] == "{'delivery': Complaints(count=1, latest='monday')}"


def test_they_go_through_rebuild_the_past_rollback_and_erase(backend, own, asked):
    memory = backend.open(own=own)
    user = memory.space("u")
    user.save("The delivery was late", id="first")
    user.save("Thanks for your help")
    memory.flush()
    before = user.save("Marker").position
    user.short_term.add_message("chat", "user", "The delivery is broken", id=SECRET, source="web")
    user.save("The invoice is wrong", id="invoice")
    memory.flush()
    both = {"delivery": 2, "invoice": 1}
    assert counts(user) == both and counts(memory.space("other")) == {}
    assert user.states(Complaints, ["login", "invoice"]) == {
        "invoice": Complaints(count=1, latest="invoice")
    }
    assert counts(user.as_of(before)) == {"delivery": 1}

    assert memory.rebuild("complaints")[0].counts == {"complaints": 2} and counts(user) == both
    undone = user.rollback(to=before)
    assert counts(user) == {"delivery": 1}
    own_changes = {(c.id, c.action) for c in undone.changes if c.tier == "complaints"}
    assert own_changes == {("delivery", "changed"), ("invoice", "removed")}
    user.rollback(to=undone.undo)
    assert counts(user) == both

    erased = user.erase(source="web")
    assert {"complaints", "complaint_finder"} <= set(erased.cleaned)
    assert erased.tiers["complaints"] == {"complaints": 1}
    assert user.states(Complaints)["delivery"] == Complaints(count=1, latest="first")
    memory.flush()
    status = memory.status()
    assert (status.projections["complaints"].lag, status.enrichers["complaint_finder"].lag) == (
        0,
        0,
    )
    assert memory.verify().ok
    if backend.name == "embedded":
        assert residue(backend) == []

    backend.wipe()
    memory = backend.open(own=own)
    memory.flush()
    assert counts(memory.space("u")) == {"delivery": 1, "invoice": 1}
    assert len(asked) == len(set(asked)) == 5, "each record was read once"


def test_an_annotation_counts_exactly_while_its_record_does(backend, own):
    memory, rng = backend.open(own=own), random.Random(7)
    user, texts = memory.space("u"), ["late delivery", "wrong invoice", "broken login", "fine"]
    positions = [user.save("fine", id="a").position]
    for _ in range(40):
        step, id = rng.random(), rng.choice("abc")
        if step < 0.6:
            positions.append(user.save(rng.choice(texts), id=id).position)
        elif step < 0.8 and user.get(id):
            user.delete(id)
        else:
            user.rollback(to=rng.choice(positions))
        if rng.random() < 0.6:
            memory.flush()
            said = [record.text.split()[-1] for record in user.list() if record.text != "fine"]
            assert counts(user) == {about: said.count(about) for about in said}
    assert memory.verify().ok
    replayed = {}
    for change in (
        c for step in memory.replay("u") for c in step.changes if c.tier == "complaints"
    ):
        replayed[change.id] = change.after["count"] if change.after else 0
    assert {about: count for about, count in replayed.items() if count} == counts(user)


def test_a_retry_is_not_folded_twice_and_a_new_version_is_built_from_the_log(backend):
    with backend.open(own={"projections": [WORDS]}) as memory:
        for _ in range(2):
            memory.space("u").save("red kayak red", id="n")
        assert memory.space("u").states("word") == {"kayak": Word(times=1), "red": Word(times=2)}
    nothing = replace(WORDS, fold=lambda *_: None, version=2)
    assert backend.open(own={"projections": [nothing]}).space("u").states(Word) == {}


def test_an_erase_from_a_process_that_does_not_know_it_removes_its_states(backend):
    with backend.open(own={"projections": [WORDS]}) as memory:
        memory.space("u").save(SECRET, id="n")
        memory.space("u").save("kayak")
        memory.space("other").save("canoe")
        memory.flush()
    with backend.open() as stranger:
        assert "words" in stranger.space("u").erase(ids=["n"]).cleaned
    if backend.name == "embedded":
        assert residue(backend) == []
    else:
        with backend.open(workers=False, own={"projections": [WORDS]}) as idle:
            assert idle.status().projections["words"].counts == {"word": 1}
    memory = backend.open(own={"projections": [WORDS]})
    assert list(memory.space("u").states(Word)) == ["kayak"] and memory.verify().ok


@pytest.mark.parametrize(("text", "cause"), [("x" * 600, "at most 512 bytes"), ("a\0b", "no NUL")])
def test_a_fold_that_fails_parks_only_its_own_space_and_says_why(backend, text, cause):
    memory = backend.open(own={"projections": [WORDS]})
    memory.space("u").save(text, id="n")
    memory.space("other").save("kayak")
    with pytest.raises(SpaceParked, match=cause):
        memory.space("u").states(Word)
    assert memory.space("u").get("n") and memory.space("other").states(Word)
    memory.space("u").revert(ids=["n"])
    assert memory.space("u").states(Word) == {}


@pytest.mark.parametrize(("answer", "cause"), [(ZeroDivisionError, "raised Zero"), ({1j}, "JSON")])
def test_an_enricher_that_fails_holds_up_no_read_and_is_tried_again(embedded, answer, cause):
    def read(record):
        if answer is ZeroDivisionError:
            raise answer
        return {"about": answer}

    with embedded.open(own={"enrichers": [replace(FINDER, read=read)]}) as memory:
        memory.space("u").save("late delivery")
        with pytest.warns(MnemologWarning, match=cause):
            memory.flush()
        assert memory.space("u").search("delivery")
    memory = embedded.open(**NAMED)
    memory.flush()
    assert counts(memory.space("u")) == {"delivery": 1}


def test_the_settings_name_them_for_workers_commands_and_the_api(backend, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    monkeypatch.setenv("MNEMOLOG_EMBEDDER", "none")
    for name, values in NAMED.items():
        monkeypatch.setenv(f"MNEMOLOG_{name.upper()}", ",".join(values))
    is_cluster = backend.name == "cluster"
    worker = is_cluster and WorkerProcess(backend, "all", **{k: v[0] for k, v in NAMED.items()})
    try:
        memory = backend.open(**NAMED, timeout=90, **{"workers": False} if is_cluster else {})
        memory.space("u").save("late delivery", id="n")
        memory.flush()
        expected = {"states": {"delivery": {"count": 1, "latest": "n"}}}
        with api_of(memory) as api:
            assert (
                api.get("/v1/states", params={"space": "u", "kind": "complaints"}).json()
                == expected
            )
    finally:
        if worker:
            worker.kill()
    assert run_json("states", "complaints", "-s", "u", *backend.arguments()) == expected
    assert "complaint_finder" in run("log", "-s", "u", *backend.arguments()).stdout
    assert memory.explain(memory.queries()[0].event.id).then.result == expected["states"]


class Nameless(State):
    pass


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (lambda: {"projections": WORDS}, "must be a list"),
        (lambda: {"projections": [FINDER]}, "not a mnemolog.Projection"),
        (lambda: {"projections": [replace(WORDS, name="long_term")]}, "is taken"),
        (lambda: {"projections": [replace(WORDS, name="../x")]}, "small letters"),
        (lambda: {"projections": [WORDS, replace(WORDS, name="more")]}, "KIND 'word'"),
        (lambda: {"projections": [replace(WORDS, states=[Nameless])]}, "Nameless needs"),
        (lambda: {"projections": [replace(WORDS, states=Word)]}, "list of subclasses"),
        (lambda: Projection("words", [Word], count_words), "fold="),
        (lambda: {"projections": [WORDS], "enrichers": [Enricher("words", len)]}, "is taken"),
        (lambda: {"projections": [replace(WORDS, fold=asyncio.sleep)]}, "plain function"),
        (lambda: Enricher("x", len, kinds=["notes"]), "kinds must be"),
    ],
)
def test_a_mistake_is_refused_with_its_fix_before_anything_is_made(embedded, given, cause):
    with pytest.raises(ConfigError, match=cause):
        Memory(embedded.config(), **given())
    assert not embedded.folder.exists()


def test_a_name_that_cannot_be_loaded_and_an_unknown_kind_are_clear_errors(embedded):
    with pytest.raises(ConfigError, match="PYTHONPATH"):
        embedded.open(projections=["no_such_package:THING"])
    with pytest.raises(NotFound, match="projections="):
        embedded.open().space("u").states(Word)


class Listed(Expiring):
    KIND = "listed"

    ids: list[str] = []
    ratio: float = 0


def careless(states, entry):
    """It catches everything, and changes a list in place."""
    event = entry.event
    try:
        known = states.get(Listed, "all")
    except Exception:
        known = None
    known = known or Listed(expires_at=event.recorded_at + timedelta(hours=2))
    known.ids.append(event.item)
    states.get(Listed, event.item)
    states.put("all", known.model_copy(update={"ratio": float(event.text)}))


def test_a_careless_fold_still_gives_what_a_rebuild_does(embedded, clock):
    memory = embedded.open(
        clock=clock, own={"projections": [Projection("ids", [Listed], fold=careless)]}
    )
    user = memory.space("u")
    for hours, id, expected in (0, "a", "a"), (0, "b", "ab"), (1, "c", "abc"), (1, "d", "d"):
        clock.advance(hours=hours)
        user.save("1", id=id)
        assert user.states(Listed)["all"].ids == list(expected)
    assert memory.verify().ok

    user.save("inf")
    with pytest.raises(SpaceParked, match="cannot be read back from its JSON"):
        user.states(Listed)
    assert memory.rebuild("ids")[0].parked == ["u"]
