"""Search, through the public API."""

import asyncio
import random
import sqlite3
import threading
import uuid
from contextlib import closing
from datetime import UTC, datetime

import pytest

from benchmarks.notes import NOTES, UNRELATED
from mnemolog.errors import InvalidInput, LimitExceeded, MnemologWarning, TierDisabled
from mnemolog.models.embedder import unit_vectors
from mnemolog.projections.search import sqlite
from tests.support.fakes import Clock, WordEmbedder


def texts(hits):
    return [hit.text for hit in hits]


def scored(hits):
    return [(hit.id, hit.score) for hit in hits]


def lag(memory, name):
    return memory.status().projections[name].lag


@pytest.mark.parametrize("embedder", ["local", None])
def test_scores_descend_and_a_rising_threshold_drops_the_best_hit_last(backend, embedder):
    user = backend.open(embedder=embedder).space("user")
    user.save_many({"text": text} for text in ("red kayak", "tax form", "a red apple"))
    hits = user.search("red kayak")
    scores = [hit.score for hit in hits]
    assert (hits[0].text, hits.degraded) == ("red kayak", False)
    assert 1 >= scores[0] > scores[1] >= scores[-1] >= 0
    assert "tax form" not in texts(user.search("red kayak", score_threshold=0.6))
    assert texts(user.search("red kayak", score_threshold=scores[0])) == ["red kayak"]


def test_the_customary_threshold_parts_related_from_unrelated(embedded):
    user = embedded.open(embedder="local").space("user")
    user.save_many({"text": text} for text in NOTES)
    assert not any(user.search_many(UNRELATED, score_threshold=0.6))
    for query, word in [("any food allergies?", "peanuts"), ("what car do I have?", "Toyota")]:
        assert word in user.search(query, score_threshold=0.6)[0].text


@pytest.mark.parametrize("size", [1, 2, 3000])
def test_by_keyword_alone_the_threshold_holds_in_a_space_of_any_size(embedded, size):
    user = embedded.open().space("user")
    user.save_many([{"text": "red kayak"}, *({"text": f"form {n}"} for n in range(size - 1))])
    assert texts(user.search("kayaks", score_threshold=0.6)) == ["red kayak"]
    assert user.search("volcano", score_threshold=0.6) == []
    # A word that every record holds is still a match.
    assert len(user.search("form", score_threshold=0.6)) == min(5, size - 1)


def test_the_end_of_a_long_text_is_found_by_meaning_and_returned_once(embedded):
    user = embedded.open(embedder="local").space("user")
    report = "The quarterly budget was reviewed line by line. " * 200
    report += (
        "\n\nAt home, my puppy chewed the leash and barked all night. He howls at the postman, "
        "yaps at squirrels and whines in his crate. The vet says that terriers calm down with age."
    )
    user.save_many([{"text": report, "id": "report"}, *({"text": t} for t in UNRELATED)])
    ids = [hit.id for hit in user.search("a noisy young dog")]
    assert (ids[0], ids.count("report")) == ("report", 1)


def test_nothing_is_lost_while_the_embedder_fails(backend):
    embedder = WordEmbedder()
    embedder.fail_on = "second"
    memory = backend.open(embedder=embedder)
    user = memory.space("user")
    for word in ("first", "second", "third"):
        user.save(f"{word} kayak")
    with pytest.warns(MnemologWarning, match="keyword alone") as warned:
        results = [user.search("kayak", timeout=0.3) for _ in range(2)]
    assert [(len(hits), hits.degraded) for hits in results] == [(3, True)] * 2
    assert [each.category for each in warned].count(MnemologWarning) == 1
    assert lag(memory, "vectors") > 0

    embedder.fail_on = None
    memory.flush()
    hits = user.search("kayak")
    assert (len(hits), hits.degraded, lag(memory, "vectors")) == (3, False, 0)


def test_a_query_that_could_not_be_embedded_is_not_remembered_as_whole(embedded):
    embedder = WordEmbedder()
    user = embedded.open(embedder=embedder).space("user")
    user.save("red kayak")
    embedder.fail_on = "kayak?"
    with pytest.warns(MnemologWarning):
        assert [(len(h), h.degraded) for h in user.search_many(["kayak?", "red"])] == [
            (1, True),
            (1, False),
        ]
    embedder.fail_on = None
    assert "meaning" in user.search("kayak?")[0].signals


@pytest.mark.parametrize("dimensions", [64, 32])
def test_a_changed_embedder_is_noticed_by_name_and_a_rebuild_keeps_the_ids(backend, dimensions):
    with backend.open(embedder=WordEmbedder("old")) as memory:
        ids = memory.space("user").save_many([{"text": "red kayak"}, {"text": "tax form"}]).ids
        memory.flush()
    memory = backend.open(embedder=WordEmbedder("new", dimensions))
    with pytest.warns(MnemologWarning, match="made by old.*now new.*rebuild"):
        assert memory.space("user").search("kayak").degraded
    assert memory.rebuild("vectors")[0].counts == {"passages": 2}
    hits = memory.space("user").search("kayak")
    assert ([hit.id for hit in hits], hits.degraded) == (ids, False)


@pytest.mark.filterwarnings("ignore:Search is by keyword")
@pytest.mark.parametrize("remedy", ["put it right", "rebuild"])
def test_vectors_of_another_size_under_the_same_name_break_nothing(backend, remedy):
    with backend.open(embedder=WordEmbedder("same", 64)) as memory:
        memory.space("user").save("red kayak")
        memory.flush()
    with backend.open(embedder=WordEmbedder("same", 32), timeout=3) as memory:
        memory.space("user").save("green canoe")
        with pytest.warns(MnemologWarning):
            hits = memory.space("user").search("canoe")
        assert (texts(hits), hits.degraded) == (["green canoe"], True)
        if remedy == "rebuild":
            memory.rebuild("vectors")
    memory = backend.open(embedder=WordEmbedder("same", 32 if remedy == "rebuild" else 64))
    hits = memory.space("user").search("canoe")
    assert (texts(hits), hits.degraded) == (["green canoe", "red kayak"], False)
    assert memory.verify().ok


def test_a_query_vector_of_another_size_degrades_the_search_and_names_the_fix(backend):
    with backend.open(embedder=WordEmbedder("same", 64)) as memory:
        memory.space("user").save("red kayak")
        memory.flush()
    with pytest.warns(MnemologWarning, match="different size.*mnemolog rebuild vectors"):
        hits = backend.open(embedder=WordEmbedder("same", 32)).space("user").search("kayak")
    assert (texts(hits), hits.degraded) == (["red kayak"], True)


def test_other_scripts_and_relative_dates_are_found_with_vectors_off(backend):
    user = backend.open(clock=Clock(datetime(2031, 7, 9, tzinfo=UTC))).space("user")
    user.save_many([{"text": "我住在杭州西湖边"}, {"text": "Живу в Казани"}])
    user.save("Fixed the gate yesterday", at="2021-03-01T00:30:00+09:00")
    user.save("Fixed the roof yesterday", at="2021-02-11T12:00:00Z")
    for query, text in [
        ("杭州", "我住在杭州西湖边"),
        ("казани", "Живу в Казани"),
        ("28 February 2021", "Fixed the gate yesterday"),
        ("What happened on 2021-02-28?", "Fixed the gate yesterday"),
        ("What did I fix on Feb 10?", "Fixed the roof yesterday"),
    ]:
        assert user.search(query, score_threshold=0.6)[0].text == text


def test_special_characters_work_or_are_refused_as_text_and_as_query(backend):
    user = backend.open(embedder="local").space(str(uuid.uuid4()))
    awkward = ["C:\\tmp\\a-b", "'", '"', "NOT (", "<|endoftext|>", "[SEP]", "nul\0here", "%_*"]
    user.save_many({"text": text} for text in awkward)
    for text, hits in zip(awkward, user.search_many(awkward, limit=1), strict=True):
        assert (texts(hits), hits.degraded) == ([text], False)
    for call in (user.save, user.search):
        with pytest.raises(InvalidInput, match="surrogate"):
            call("lone \ud800")
    user.save("the next kayak")
    assert user.search("kayak")[0].text == "the next kayak"
    assert user.search(" ") == []


def test_a_space_is_scored_by_its_own_data_and_several_are_merged(backend):
    memory = backend.open(embedder=WordEmbedder())
    memory.space("a").save_many([{"text": "red kayak", "id": "1"}, {"text": "red form", "id": "2"}])
    alone = memory.space("a").search("red kayak")
    for name in ("ab", "a_b", "a:b", "%"):
        memory.space(name).save_many({"text": f"kayak {name}", "id": id} for id in "123")
    memory.space("a").save("red kayak", id="1")  # A repeat, so that the cache cannot answer.
    assert scored(memory.space("a").search("red kayak")) == scored(alone)

    hits = memory.spaces(["%", "a", "a", "empty"]).search("red kayak", limit=10)
    assert sorted(hit.space for hit in hits) == ["%", "%", "%", "a", "a"]
    assert scored(hit for hit in hits if hit.space == "a") == scored(alone)
    assert sorted(hits, key=lambda hit: -hit.score) == hits
    assert len(memory.all_spaces().search("kayak", limit=100)) == 14


def test_filters_apply_before_the_limit(embedded):
    user = embedded.open(embedder=WordEmbedder()).space("user")
    user.save_many({"text": "kayak", "metadata": {"team": "a"}} for _ in range(200))
    user.save("an old kayak note", id="old", at="2020-05-01T00:00Z", metadata={"team": "b"})
    user.short_term.add_message("chat", "user", "my kayak leaks", id="said")
    user.short_term.add_message("chat", "tool", "kayak: 3 in stock", id="tool")
    for options, ids in [
        ({"where": {"team": "b"}}, ["old"]),
        ({"where": {"team": "c"}}, []),
        ({"since": "2020-05-01T00:00Z", "until": "2021-01-01"}, ["old"]),
        ({"until": "2020-05-01T00:00Z"}, []),
        ({"conversation": "chat"}, ["said"]),
        ({"kinds": ["tool"]}, ["tool"]),
    ]:
        assert [hit.id for hit in user.search("kayak", limit=2, **options)] == ids
    assert len(user.search("kayak", limit=1000)) == 202


def test_decisions_are_found_by_query_and_context_with_their_latest_feedback(embedded):
    memory = embedded.open(embedder=WordEmbedder())
    tier = memory.space("user").long_term
    memory.space("user").save("Oslo is cold")
    oslo = tier.store_decision("Pick a supplier", {"office": {"city": "Oslo"}})
    tier.store_decision("Pick a supplier", {"office": {"city": "Lima"}})
    assert [hit.kind for hit in tier.retrieve_similar_decisions("Oslo")] == ["decision"] * 2
    tier.update_feedback(oslo.id, "good")
    (hit,) = memory.all_spaces().long_term.retrieve_similar_decisions("Oslo", 1)
    assert (hit.id, hit.query, hit.feedback) == (oslo.id, "Pick a supplier", "good")


def test_a_batch_embeds_once_and_gives_what_single_searches_give(backend):
    class Counting(WordEmbedder):
        calls = 0

        def embed(self, texts):
            self.calls += 1
            return super().embed(texts)

    embedder = Counting()
    memory = backend.open(embedder=embedder, cache_size=0)
    user, queries = memory.space("user"), ["kayak", "", "Ana's tax", "kayak"]
    user.short_term.add_message("chat", "user", "tax form", name="Ana")
    user.save("red kayak")
    memory.flush()
    embedder.calls = 0
    batch = user.search_many(queries)
    assert embedder.calls == 1
    assert batch == [user.search(query) for query in queries]
    assert len({hits.query_id for hits in batch}) == 4


def test_a_cached_result_is_never_stale_or_shared(backend):
    embedder = WordEmbedder()
    user = backend.open(embedder=embedder).space("user")
    user.save("red kayak", metadata={"tags": ["boat"]})
    first = user.search("kayak?")
    first[0].metadata["tags"].clear()
    first[0].signals.clear()
    (again,) = user.search("kayak?")
    assert again.metadata == {"tags": ["boat"]} and again.signals
    assert embedder.seen.count("kayak?") == 1
    backend.open(embedder=embedder).space("user").save("blue kayak")
    assert len(user.search("kayak?")) == 2


def test_rebuilds_and_the_past_reuse_embeddings_and_an_erasure_removes_them(embedded):
    embedder = WordEmbedder()
    memory = embedded.open(embedder=embedder)
    user = memory.space("user")
    saved = user.save_many({"text": text, "id": text} for text in ("secret zanzibar", "tax form"))
    memory.flush()
    memory.rebuild("vectors")
    assert len(user.as_of(saved.position).search("anything")) == 2
    assert embedder.seen == ["secret zanzibar", "tax form", "anything"]

    def traces():
        vector = unit_vectors(WordEmbedder(), ["secret zanzibar"]).tobytes()
        data = b"".join(file.read_bytes() for file in embedded.folder.iterdir())
        return vector in data, b"zanzibar" in data

    assert traces() == (True, True)
    user.erase(ids=["secret zanzibar"])
    memory.flush()
    assert traces() == (False, False)
    memory.rebuild("vectors")
    assert embedder.seen.count("tax form") == 1


@pytest.mark.parametrize("seed", range(2))
def test_an_index_that_followed_changes_scores_as_a_rebuilt_one(embedded, monkeypatch, seed):
    monkeypatch.setattr(sqlite, "_PAGE", 16)
    monkeypatch.setattr(sqlite, "_MEMORY_BYTES", 1 if seed else 10**9)
    rng, words = random.Random(seed), ["red", "kayak", "tax", "form", "lake?", "yesterday"]
    writer, reader = (embedded.open(embedder=WordEmbedder()) for _ in range(2))
    for step in range(240):
        user, id = writer.space(rng.choice("aaab")), str(rng.randrange(60))
        text = " ".join(rng.choices(words, k=rng.choice([1, 2, 3, 300])))
        if step % 7 == 0:
            user.delete(id)
        elif step % 2:
            user.short_term.add_message(rng.choice("xy"), "user", text, id=id)
        else:
            user.save(text, id=id)
        if step == 150:
            user.erase(ids=[id])
        if step % 20 == 0:
            reader.all_spaces().search("kayak")
    live = [scored(hits) for hits in reader.space("a").search_many(words, limit=20)]
    embedded.wipe()
    rebuilt = embedded.open(embedder=WordEmbedder()).space("a").search_many(words, limit=20)
    assert [scored(hits) for hits in rebuilt] == live


async def test_a_stuck_embedder_holds_up_neither_the_loop_nor_keyword_search(embedded):
    class Stuck(WordEmbedder):
        def embed(self, texts):
            entered.set()
            release.wait()
            return super().embed(texts)

    entered, release = threading.Event(), threading.Event()
    memory = embedded.open(embedder=Stuck()).aio
    user = memory.space("user")
    try:
        await user.save("red kayak")
        waiting = asyncio.create_task(user.search("kayak"))
        await asyncio.to_thread(entered.wait)
        assert (await memory.status()).projections
        with pytest.warns(MnemologWarning):
            hits = await user.search("kayak", timeout=0)
        assert (texts(hits), hits.degraded, waiting.done()) == (["red kayak"], True, False)
    finally:
        release.set()
    assert not (await waiting).degraded


@pytest.mark.parametrize(
    "options",
    [
        {"query": None},
        {"limit": 0},
        {"limit": 1001},
        {"score_threshold": 60},
        {"score_threshold": float("nan")},
        {"where": ["team"]},
        {"kinds": ["notes"]},
        {"conversation": ""},
        {"since": "last week"},
        {"since": "2025-01-01", "until": "2024-01-01"},
        {"timeout": -1},
    ],
    ids=str,
)
def test_a_bad_option_is_refused_by_name(embedded, options):
    with pytest.raises(InvalidInput, match=next(iter(options))):
        embedded.open().space("user").search(**{"query": "kayak"} | options)


def test_other_mistakes_are_clear_errors(embedded):
    user = embedded.open().space("user")
    with pytest.raises(LimitExceeded):
        user.search("x" * 500_001)
    with pytest.raises(InvalidInput, match="list of strings"):
        user.search_many("kayak")
    with pytest.raises(TierDisabled):
        embedded.open(long_term=False).space("user").search("kayak")


@pytest.mark.filterwarnings("ignore::mnemolog.errors.MnemologWarning")
def test_the_past_is_not_embedded_again_for_another_model(embedded):
    with embedded.open(embedder=WordEmbedder()) as memory:
        position = memory.space("u").save("red kayak").position
        memory.flush()
    other = WordEmbedder("another")
    hits = embedded.open(embedder=other).space("u").as_of(position).search("kayak")
    assert (texts(hits), hits.degraded, other.seen) == (["red kayak"], True, [])


@pytest.mark.filterwarnings("ignore::mnemolog.errors.MnemologWarning")
def test_a_search_of_the_past_does_not_outwait_its_timeout(embedded):
    class Stuck(WordEmbedder):
        def embed(self, texts):
            release.wait()
            return super().embed(texts)

    release = threading.Event()
    user = embedded.open(embedder=Stuck()).space("u")
    hits = user.as_of(user.save("red kayak").position).search("kayak", timeout=0.05)
    release.set()
    assert (texts(hits), hits.degraded) == (["red kayak"], True)


@pytest.mark.filterwarnings("ignore:Search is by keyword")
def test_a_repair_mends_vectors_of_mixed_sizes_that_format_1_stored(embedded):
    with embedded.open(embedder=WordEmbedder("same", 8)) as memory:
        for space, text in ("a", "tax"), ("user", "red kayak"), ("user", "green canoe"):
            memory.space(space).save(text, id=text)
            memory.flush()
    with closing(sqlite3.connect(embedded.folder / "vectors.db")) as db, db:
        db.execute("UPDATE feed SET vectors = zeroblob(64) WHERE name = 'red kayak'")
    memory = embedded.open(embedder=WordEmbedder("same", 8))
    assert memory.space("user").search("canoe").degraded
    assert memory.verify(repair=True).repaired
    assert not memory.space("user").search("kayak").degraded
