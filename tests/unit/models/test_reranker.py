import pytest

from mnemolog.errors import MnemologWarning, ModelUnavailable
from mnemolog.models.settings import DEFAULT_EMBEDDER, RerankerSettings
from tests.unit.models.bert_to_onnx import export

QUERY = "How many people live in Berlin?"
ANSWER = "Berlin has a population of 3.5 million."
DECOY = "Many people ask how to live in Berlin."


@pytest.fixture(scope="module")
def cross_encoder(tmp_path_factory):
    folder = export("cross-encoder/ms-marco-MiniLM-L6-v2", tmp_path_factory.mktemp("reranker"))
    return RerankerSettings(provider="local", path=folder)


def test_the_cross_encoder_tells_an_answer_from_an_unrelated_text(cross_encoder):
    answer, unrelated = cross_encoder.build().score(QUERY, [ANSWER, "tax form " * 500])
    assert 0 <= unrelated < 0.1 < 0.9 < answer <= 1


def test_a_reranker_lifts_the_answer_and_shows_its_part(embedded, cross_encoder):
    user = embedded.open(embedder="local", reranker=cross_encoder).space("user")
    user.save_many([{"text": ANSWER}, {"text": DECOY}])
    answer, decoy = sorted(user.search(QUERY), key=lambda hit: hit.text != ANSWER)
    assert answer.signals["reranker"] > decoy.signals["reranker"]


def test_an_own_reranker_can_lift_a_hit_from_below_the_limit(embedded):
    class Own:
        def score(self, query, texts):
            return [float("blue" in text) for text in texts]

    user = embedded.open(reranker=Own()).space("user")
    user.save_many({"text": f"{colour} kayak"} for colour in ("blue", "red", "green"))
    assert [hit.text for hit in user.search("kayak", limit=1)] == ["blue kayak"]


def test_search_goes_on_without_a_reranker_that_is_missing(embedded, tmp_path):
    user = embedded.open(reranker={"provider": "local", "path": tmp_path}).space("user")
    user.save("red kayak")
    with pytest.warns(MnemologWarning, match="without its reranker"):
        hits = user.search("kayak")
    assert (len(hits), hits.degraded) == (1, True)


def test_an_embedder_is_not_taken_for_a_cross_encoder():
    with pytest.raises(ModelUnavailable, match="not a cross-encoder"):
        RerankerSettings(provider="local", model=DEFAULT_EMBEDDER).build().score("a", ["b"])
