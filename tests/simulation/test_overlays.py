"""A past that is laid over today's stores answers every read as a whole refold does."""

import contextlib
import random
from datetime import UTC, datetime

import pytest

from mnemolog.errors import NotFound
from mnemolog.history import folding
from mnemolog.reads import views
from mnemolog.reads.past.overlay import Overlay
from tests.simulation.test_equivalence import CHATS, IDS, SETTINGS, act, reads
from tests.support.fakes import WordEmbedder

SAID = [
    *(f"I live in {town}" for town in ("Porto", "Faro", "Braga")),
    "I no longer live in Porto, I moved to Faro",
    "From now on, answer in French",
    "Scratch that",
    "I am allergic to kayak paint",
    "My sister Ana lives in Faro",
]


def more_reads(space):
    context = space.build_context("c1", message="Where do I live? Any red kayak?")
    return [
        reads(space),
        [(str(f), f.valid_to) for f in space.semantic.facts(superseded=True)],
        str(space.profile()),
        context.messages,
        [[r.id for r in space.long_term.transcript(chat)] for chat in CHATS],
        [r.id for r in space.list(limit=3)],
        [(hit.id, round(hit.score, 5)) for hit in space.search("where I live", limit=3)],
    ]


def check(backend, clock, monkeypatch, seed, rounds):
    memory = backend.open(clock=clock, embedder=WordEmbedder(), **SETTINGS)
    rng, space, laid = random.Random(seed), memory.space("a"), 0
    pick = rng.choice
    space.save_many({"text": f"red gate {n} " + "tax " * (n % 3)} for n in range(60))
    for _ in range(rounds):
        for _ in range(8):
            act(memory, clock, rng)
            space.short_term.add_message(
                pick(CHATS), "user", pick(SAID), id=pick([*IDS, *[None] * 24])
            )
        space.semantic.create_entity(
            "Place", pick(["Faro", "x"]), {"aliases": [pick(["Porto", "y"])]}
        )
        memory.flush()
        recent = space.history()[-30:]
        with contextlib.suppress(NotFound):
            pick([space.undo, lambda at: space.rollback(to=at), id])(pick(recent).position)
        memory.flush()
        point = pick(recent).position
        monkeypatch.setattr(views, "SMALL", 0)
        view = space.as_of(point)
        found = more_reads(view)
        space.save("I live in Lagos, by a red kayak")  # The view must not see it.
        again = more_reads(view)
        stores = view.aio._view._loaded.stores.values()
        laid += sum(isinstance(store, Overlay) and bool(store.last) for store in stores)
        monkeypatch.setattr(views, "SMALL", 10**6)
        assert found == again == more_reads(space.as_of(point))
    assert laid >= 3 * rounds
    assert memory.verify().drift == []


@pytest.mark.parametrize("seed", range(1, 5))
def test_every_read_of_a_recent_past_is_that_of_a_whole_refold(embedded, clock, monkeypatch, seed):
    check(embedded, clock, monkeypatch, seed, rounds=6)


@pytest.mark.cluster
def test_so_it_is_over_the_servers(tmp_path, clock, monkeypatch):
    from tests.support.cluster import ClusterTestBackend

    # Weaviate proposes by its own BM25, so here it must propose all that match.
    monkeypatch.setattr("mnemolog.projections.search.queries._DEPTH", 400)
    with contextlib.closing(ClusterTestBackend(tmp_path)) as backend:
        check(backend, clock, monkeypatch, seed=0, rounds=2)


def test_a_long_conversation_is_not_folded_for_a_recent_past_or_a_notes_undo(backend, monkeypatch):
    memory = backend.open(embedder=WordEmbedder())
    user = memory.space("user")
    turns = [{"role": "user", "content": f"Parcel {n} has come"} for n in range(700)]
    user.short_term.add_messages("chat", turns)
    user.save("I live in Porto", id="home")
    memory.flush()
    points = user.position(), datetime.now(UTC)
    user.short_term.add_message("chat", "user", "Parcel 9000 is late", id="late")
    moved = user.save("I live in Faro", id="moved")
    memory.flush()
    folded, fold_one = [], folding.fold_one

    def watched(projection, known, entry, **options):
        folded.append(entry.position)
        return fold_one(projection, known, entry, **options)

    monkeypatch.setattr(folding, "fold_one", watched)
    for point in points:
        then = user.as_of(point)
        assert "late" not in [hit.id for hit in then.search("late parcel")]
        assert [fact.object for fact in then.semantic.facts()] == ["Porto"]
    user.undo(user.undo(moved))
    memory.flush()
    user.erase(ids=["moved"])
    assert [fact.object for fact in user.semantic.facts()] == ["Porto"]
    assert 0 < len(set(folded)) < 20
