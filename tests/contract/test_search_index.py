"""What the keyword and vector indexes promise, on every store."""

from datetime import UTC, date, datetime

import pytest

from mnemolog.models.embedder import unit_vectors
from mnemolog.reads.views import Live
from mnemolog.recall.filters import Filter
from mnemolog.recall.question import Question
from tests.support.fakes import WordEmbedder

EMBEDDER = WordEmbedder(dimensions=256)
ANY = Filter()


class Indexes:
    """One space's two indexes, caught up, and called past the ranking."""

    def __init__(self, memory, space):
        self._core = memory._engine.core
        self._view = Live(memory._engine.parts, space)

    def _call(self, name, method, *arguments, **options):
        async def call():
            opened = await self._view.open(name, await self._view.target())
            return await getattr(opened.store, method)(opened.scope, *arguments, **options)

        return self._core.run(call())

    def statistics(self, *terms):
        found = self._call("keywords", "statistics", terms)
        return found.records, found.mean_length, found.holders.tolist()

    def candidates(self, text, only=ANY, limit=10, also=()):
        """For each candidate, whether it is allowed and how often it has the first word."""
        question = Question.parse(text, date(2024, 1, 1))
        best = self._call("keywords", "best", question.wanted, only, limit)
        found = self._call("keywords", "candidates", question, only, [*best, *also])
        rows = zip(found.ids, found.allowed, found.counts[0], strict=True)
        return {id: (allowed, count) for id, allowed, count in rows}

    def nearest(self, text, only=ANY, limit=10):
        return set(self._call("vectors", "nearest", unit_vectors(EMBEDDER, [text])[0], only, limit))

    def similarities(self, text, *ids):
        return self._call(
            "vectors", "similarities", unit_vectors(EMBEDDER, [text])[0], ids
        ).tolist()


@pytest.fixture
def memory(backend):
    return backend.open(embedder=EMBEDDER)


def test_an_index_follows_its_own_space_through_every_change(memory, user):
    index = Indexes(memory, "user")
    memory.space("other").save_many({"text": "kayak kayak", "id": id} for id in "abz")
    assert (index.statistics("kayak")[0], index.candidates("kayak")) == (0, {})
    assert (index.nearest("kayak"), index.similarities("kayak", "a")) == (set(), [0])

    long = "filler words go here. " * 100 + "\n\n" + "paddle " * 100
    texts = {"a": "kayak kayak", "b": "red kayak", "long": long}
    saved = user.save_many({"id": id, "text": text} for id, text in texts.items())
    assert index.statistics("kayak", "red", "absent") == (3, 168, [2, 1, 0])
    assert index.candidates("kayak") == {"a": (True, 2), "b": (True, 1)}
    assert index.candidates("kayak", limit=1, also=["long", "z"]).keys() == {"a", "long"}
    assert index.nearest("filler words kayak", limit=3) == {"a", "b", "long"}
    assert index.similarities("kayak", "b", "z", "a") == pytest.approx([0.707, 0, 1], abs=0.01)
    assert index.similarities("paddle", "long") == pytest.approx([1], abs=0.01)

    user.delete("a")
    user.save("tax form", id="long")
    assert index.statistics("kayak", "paddl") == (2, 2, [1, 0])
    assert index.candidates("kayak paddle", also=["a"]) == {"b": (True, 1)}
    assert index.nearest("kayak") == {"b", "long"}
    assert index.similarities("paddle kayak", "a", "long") == pytest.approx([0, 0], abs=0.01)

    user.rollback(to=saved.position)
    assert index.statistics("kayak", "paddl") == (3, 168, [2, 1])
    assert index.nearest("paddle", limit=1) == {"long"}


def test_filters_apply_before_the_limit_and_neighbours_come_as_context(memory, user):
    index, march = Indexes(memory, "user"), datetime(2024, 3, 1, tzinfo=UTC)
    user.save_many({"text": "kayak", "at": "2024-06-01T00:00Z"} for _ in range(20))
    for turn in range(9):
        text = "a kayak among many other words" if turn == 4 else "hello"
        details = {"at": march, "metadata": {"team": "b", "n": 1}} if turn == 4 else {}
        user.short_term.add_message("chat", "user", text, id=f"m{turn}", **details)
        user.short_term.add_message("elsewhere", "user", "hello")

    for only in (
        Filter.of(where={"team": "b", "n": 1.0}),
        Filter.of(conversation="chat"),
        Filter.of(kinds=["message", "tool"]),
        Filter.of(since=march, until=datetime(2024, 6, 1, tzinfo=UTC)),
    ):
        assert index.nearest("kayak", only, limit=1) == {"m4"}
        assert index.candidates("kayak", only, limit=1).keys() == {f"m{n}" for n in range(1, 8)}
    found = index.candidates("kayak", Filter.of(where={"team": "b"}))
    assert [id for id, (allowed, _) in found.items() if allowed] == ["m4"]

    for only in (
        Filter.of(where={"team": "b", "n": True}),
        Filter.of(until=march),
        Filter.of(kinds=[]),
    ):
        assert (index.nearest("kayak", only), index.candidates("kayak", only)) == (set(), {})
