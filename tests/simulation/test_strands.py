"""Folding only the strands that differ, from snapshots, gives what folding everything gives."""

import contextlib
import random
from datetime import UTC, datetime

import pytest

from mnemolog.client.explain import prompt_of
from mnemolog.errors import NotFound
from mnemolog.events.base import Logged
from mnemolog.events.saves import MemoryDeleted, RecordSaved
from mnemolog.events.survival import leaving_out, surviving
from mnemolog.history import folding, journal
from mnemolog.history.changes import Folded
from mnemolog.reads import views
from tests.simulation.test_equivalence import CHATS, IDS, SETTINGS, TASKS, act
from tests.support.fakes import WordEmbedder

FOR_EVER = datetime.max.replace(tzinfo=UTC)


@pytest.fixture(autouse=True)
def with_snapshots(monkeypatch):
    monkeypatch.setattr(folding, "STRIDE", 2)
    monkeypatch.setattr(journal, "WORTH_KEEPING", 0)


def ordered(changes):
    return sorted(changes, key=lambda change: (change.tier, change.kind, change.id))


def less_the_expired(history, time):
    saves = {}
    for _, event in surviving(history):
        if isinstance(event, RecordSaved | MemoryDeleted):
            earlier = saves.get(event.item, [])
            saves[event.item] = [*earlier, event] if isinstance(event, RecordSaved) else []
    over = (s for s in saves.values() if s and getattr(s[-1], "expires_at", FOR_EVER) <= time)
    return leaving_out(history, frozenset(event.id for each in over for event in each))


def by_folding_everything(memory, start, end, *, then, now, as_read=False):
    engine = memory.aio._engine
    history = [Logged(each.position, each.event) for each in memory.space("a").history()]
    sides = [[e for e in history if e.position <= point] for point in (start, end)]
    before, after = (
        engine.core.run(Folded.of(engine.parts.workers.projections, side))
        for side in (map(less_the_expired, sides, (then, now)) if as_read else sides)
    )
    return ordered(before.changes_to(after, then=then, now=now))


@pytest.mark.parametrize(("seed", "small"), [(0, 10**6), (1, 0), (2, 0), (3, 0)])
def test_an_undo_reports_and_writes_what_a_whole_refold_would(
    embedded, clock, monkeypatch, seed, small
):
    monkeypatch.setattr(views, "SMALL", small)
    memory = embedded.open(clock=clock, embedder=WordEmbedder(), **SETTINGS)
    rng, space = random.Random(seed), memory.space("a")
    pick = rng.choice
    for _ in range(10):
        for _ in range(25):
            act(memory, clock, rng)
        said = f"I live in {pick(['Porto', 'Faro'])}"
        space.short_term.add_message(pick([*CHATS, "c3"]), "user", said, id=pick([*IDS, None]))
        space.save(said, id=pick([*IDS, None]))
        memory.flush()
        history = space.history()
        some = pick(history[-40:])
        undo, arguments = pick(
            [
                (space.rollback, {"to": some.position}),
                (space.revert, {"ids": [some.event.id]}),
                *[(space.undo, {"position": some.position})] * 2,
                (space.revert, {"ids": [pick(IDS + TASKS)]}),
                (space.revert, {"conversation": pick(CHATS)}),
            ]
        )
        with contextlib.suppress(NotFound):
            planned, done = undo(**arguments, dry_run=True), undo(**arguments)
            start, now = history[-1].position, clock.now
            whole = by_folding_everything(memory, start, done.position, then=now, now=now)
            assert ordered(planned.changes) == ordered(done.changes) == whole
        act(memory, clock, rng)
        assert memory.verify().drift == []

        first, last = pick(history), pick(history)
        times = {"then": first.recorded_at, "now": last.recorded_at}
        whole = by_folding_everything(memory, first.position, last.position, **times, as_read=True)
        found = ordered(space.diff(first.position, last.position))
        # A diff also counts the facts that were found later.
        assert [c for c in found if c.tier != "semantic"] == [
            c for c in whole if c.tier != "semantic"
        ]


def test_reverting_early_statements_leaves_the_graph_that_a_refold_gives(embedded):
    memory = embedded.open()
    user = memory.space("user")
    said = ["My name is Ann Lee", "I live in Porto", "I love Porto", "I live in Faro"]
    said += ["I work at Acme", "I live in Porto", "My sister lives in Faro", "I love FARO"]
    user.save_many({"text": text, "id": f"n{n}"} for n, text in enumerate(said))
    for n in (0, 3, 1):
        memory.flush()
        assert any(change.tier == "semantic" for change in user.revert(ids=[f"n{n}"]).changes)
        assert memory.verify().drift == []


def test_a_revert_or_a_past_prompt_folds_only_what_it_concerns(embedded, monkeypatch):
    memory = embedded.open()
    user = memory.space("user")
    user.save_many({"text": f"Parcel {n}", "id": f"parcel-{n}"} for n in range(50))
    user.short_term.add_message("chat", "user", "Hello there", id="hello")
    built = user.build_context("chat", message="Any news?")
    user.delete("hello")
    memory.flush()
    folded, fold_one = set(), folding.fold_one

    def watched(projection, known, entry, **options):
        folded.add(entry.event.item)
        return fold_one(projection, known, entry, **options)

    monkeypatch.setattr(folding, "fold_one", watched)
    assert [change.id for change in user.revert(ids=["parcel-7"]).changes] == ["parcel-7"]
    [(_, query)] = memory.queries()
    assert (
        memory._engine.core.run(prompt_of(memory._engine.parts, query)).messages == built.messages
    )
    memory.flush()
    assert folded == {"parcel-7", "hello"}
    assert user.get("parcel-7") is None


def test_a_history_that_is_kept_in_memory_serves_nothing_erased(embedded):
    memory, other = embedded.open(), embedded.open()
    user = memory.space("user")
    user.save_many({"text": f"I love Town{n}", "id": f"n{n}"} for n in range(6))
    last = user.save("I live in Zanzibar", id="home").position

    def past():
        then = user.as_of(last)
        return repr([then.list(), then.semantic.facts(), then.search("lives"), user.diff(0)])

    assert "Zanzibar" in past()
    other.space("user").erase(ids=["home"])
    assert "Zanzibar" not in past()
    assert "Town5" in past()
