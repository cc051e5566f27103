"""A `where` means the same in a search, a list and a context, on every store."""

import random
import warnings

import pytest

from mnemolog.errors import InvalidInput, MnemologWarning
from mnemolog.projections.long_term import columns
from mnemolog.projections.search import weaviate_selecting
from tests.support import filters
from tests.support.fakes import WordEmbedder

SEED = 20


@pytest.fixture
def memory(backend):
    return backend.open(embedder=WordEmbedder())


def ids(records):
    return [record.id for record in records]


def prompt(user, message, **options):
    return "\n".join(
        m["content"] for m in user.build_context("c", message=message, **options).messages
    )


def test_random_filters_agree_with_plain_python(memory, user, as_if_large, monkeypatch):
    monkeypatch.setattr(columns, "_PAGE", 7)
    monkeypatch.setattr(columns, "_LONG_RUN", 10)
    rng, held, sizes = random.Random(SEED), {}, set()

    def check(view, held):
        where = filters.where(rng)
        wanted = [id for id in held if filters.matches(where, held[id])]
        sizes.add(len(wanted))
        assert ids(view.list(where=where)) == wanted, where
        assert ids(view.list(where=where, limit=3, newest_first=True)) == wanted[::-1][:3], where
        # The keyword index has the first word, and only the vectors can answer the second.
        hits = view.search(rng.choice(["kayak", "absent"]), where=where, limit=100)
        assert sorted(ids(hits)) == sorted(wanted), where

    memory.space("other").save_many(
        {"text": "kayak", "metadata": filters.metadata(rng)} for _ in range(9)
    )
    pasts = []
    for round in range(5):
        notes = {f"n{rng.randrange(70)}": filters.metadata(rng) for _ in range(8 if round else 90)}
        user.save_many({"id": id, "text": f"kayak {id}", "metadata": notes[id]} for id in notes)
        held |= notes
        del held[(gone := user.delete(rng.choice(list(held)))).id]
        pasts.append((gone.position, dict(held)))
        if round == 3:
            user.rollback(to=pasts[1][0])
            held = dict(pasts[1][1])
        for _ in range(24):
            check(user, held)
    for position, then in pasts[2:4]:
        view = user.as_of(position)
        for _ in range(6):
            check(view, then)
    assert len(sizes) > 20


@pytest.mark.parametrize("ids_a_result", [0, 10_000], ids=["asking for more", "naming all"])
def test_a_filter_applies_before_the_limit(user, monkeypatch, ids_a_result):
    monkeypatch.setattr(weaviate_selecting, "_IDS_A_RESULT", ids_a_result)
    texts = ["kayak"] * 200 + ["a kayak among many other words"] * 100
    user.save_many({"text": text, "metadata": {"n": n}} for n, text in enumerate(texts))
    hits = user.search("kayak", where={"n": {"$gte": 200}}, limit=7)
    assert [hit.metadata["n"] >= 200 for hit in hits] == [True] * 7
    assert "many other words" in prompt(user, "kayak?", where={"n": {"$gt": 298}}, budget=200)


def test_a_filter_follows_another_client_a_rebuild_and_an_erasure(backend, memory, user):
    other, where = backend.open(embedder=WordEmbedder()), {"n": {"$gt": 0}}
    writer = other.space("user")
    writer.short_term.add_message("secret", "user", "hi", id="a", metadata={"n": 1})
    assert ids(user.list(where=where)) == ["a"]
    writer.save("b", id="b", metadata={"n": 2})
    writer.erase(ids=["a"])
    assert (ids(user.list(where=where)), user.conversations()) == (["b"], [])
    other.rebuild("long_term")
    writer.save("c", id="c", metadata={"n": 3})
    writer.update("b", metadata={"n": 0})
    assert ids(user.list(where=where)) == ids(user.search("c", where=where)) == ["c"]


def test_a_context_leaves_out_what_the_filter_rules_out(memory, user):
    user.save("The launch is in May", metadata={"project": "a"})
    user.save("The launch budget is secret", metadata={"project": "b"})
    user.save("The launch party has no label")
    user.save("Signs as Dr Reis", pinned=True, metadata={"project": "b"})
    user.short_term.add_message("old", "user", "I am allergic to peanuts.")
    user.short_term.add_message("old", "user", "I live in Oslo.", metadata={"project": "b"})
    asked, where = "When is the launch, and where do I live?", {"project": {"$in": ["a"]}}
    words = ["May", "Dr Reis", "peanuts", "secret", "no label", "Oslo"]
    assert all(word in prompt(user, asked) for word in words)
    built = user.build_context("c", message=asked, where=where)
    assert [word for word in words if word in str(built.messages)] == words[:3]
    assert "Oslo" in prompt(user, asked)
    explained = memory.explain(built.query_id)
    assert explained.query.asked["where"] == where
    assert memory.blame(built.query_id) == []


def test_a_context_shows_no_outdated_memory_when_its_correction_is_ruled_out(user):
    user.short_term.add_message("old", "user", "I live in Oslo.", at="2024-01-01T00:00Z")
    user.short_term.add_message("new", "user", "I moved to Lisbon.", metadata={"private": True})
    assert "Lisbon" in prompt(user, "Where do I live?")
    shown = prompt(user, "Where do I live?", where={"private": {"$ne": True}})
    assert "Lisbon" not in shown and "Oslo" not in shown


def test_other_work_neither_ends_nor_crowds_out_what_binds_this_one(embedded):
    user, b = embedded.open().space("u"), {"project": "b"}
    say = user.short_term.add_message
    user.save("Always answer in French.", pinned=True)
    say("old", "user", "Never mention prices.", metadata={"channel": "web"})
    say("b", "user", "From now on always answer in German.", metadata=b)
    for n in range(45):
        say("b", "user", f"Always use the template number {n} for form {n}.", metadata=b)
    user.semantic.create_entity("Organization", "Acme", {"tier": "gold"})
    say("b", "user", "I work at Acme.", metadata=b)
    assert "WORKS_AT" in prompt(user, "Tell me about Acme")
    shown = prompt(user, "Tell me about Acme", where={"project": "a", "channel": "web"})
    words = ["French", "prices", "gold", "German", "template", "WORKS_AT", "work"]
    assert [word for word in words if word in shown] == words[:3]


def test_a_secret_under_an_operator_is_redacted(embedded):
    memory = embedded.open(redact=True)
    user, secret = memory.space("u"), "hunter2abc!"
    user.save("kayak", id="n", metadata={"login": {"password": secret}})
    for test in ({"$eq": secret}, {"$in": [secret]}, {"$not": {"$ne": secret}}):
        where = {"$or": [{"login.password": test}]}
        assert ids(user.list(where=where)) == ids(user.search("kayak", where=where)) == ["n"]
        assert "kayak" in prompt(user, "Which boat, a kayak?", where=where)
    assert secret not in repr(memory.queries())


@pytest.mark.parametrize(
    "metadata",
    [
        {"link": {"$ref": "x"}},
        {"price": {"in": 5, "out": 9}},
        {"query": {"$gt": 1, "note": "stored"}},
        {"$or": "a label"},
        {"$price": 5},
        {"a.b": {}},
    ],
    ids=str,
)
def test_what_matched_in_the_first_release_still_does(embedded, metadata):
    user = embedded.open().space("u")
    user.save("kayak", id="n", metadata=metadata)
    user.save("kayak")
    escaped = {key: {"$eq": value} for key, value in metadata.items()}
    with warnings.catch_warnings():
        warnings.simplefilter("error", MnemologWarning)
        for where in (metadata, escaped):
            assert ids(user.search("kayak", where=where)) == ids(user.list(where=where)) == ["n"]


@pytest.mark.parametrize(
    "where",
    [
        {"n": {"$gtee": 1}},
        {"n": {"gte": 1, "lt": 3}},
        {"n": {">": 1}},
        {"OR": [{"n": 2}]},
        {"$gt": 1},
    ],
    ids=str,
)
def test_what_looks_like_an_operator_is_matched_as_it_is_with_a_warning(embedded, where):
    user = embedded.open().space("u")
    user.save("kayak", id="n", metadata=where)
    user.save("kayak", metadata={"n": 2})
    with pytest.warns(MnemologWarning, match=r"\$gte, \$lt"):
        assert ids(user.search("kayak", where=where)) == ["n"]


@pytest.mark.parametrize(
    ("where", "reason"),
    [
        ({"n": {"$in": 3}}, "a list"),
        ({"n": {"$nin": "ab"}}, "a list"),
        ({"n": {"$gt": None}}, "a number or a string"),
        ({"n": {"$lte": True}}, "a number or a string"),
        ({"n": {"$exists": "yes"}}, "true or false"),
        ({"n": {"$not": 3}}, "a dict"),
        ({"n": {"$gte": 1, "$ltee": 5}}, "not an operator"),
        ({"$or": {"n": 1}}, "a list"),
        ({"$or": "n"}, "a list"),
        ({"$and": []}, "one or more"),
        ({"$not": [{"n": 1}]}, "a dict"),
        ({"$or": [{"$and": 1}]}, "a list"),
    ],
    ids=str,
)
def test_an_operator_with_a_wrong_argument_is_refused(embedded, where, reason):
    user = embedded.open().space("u")
    user.save("kayak", metadata={"n": 2})
    for read in (
        lambda: user.search("kayak", where=where),
        lambda: user.list(where=where),
        lambda: user.build_context("c", message="Hello", where=where),
    ):
        with pytest.raises(InvalidInput, match=reason):
            read()
