"""What every embedder promises."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from mnemolog.models.embedder import Embedder, unit_vectors
from mnemolog.models.settings import EmbedderSettings
from tests.support.fakes import WordEmbedder
from tests.unit.models.openai_server import serving

TEXTS = ["red kayak", "my red kayak", "volcano", "a much longer sentence " * 20]


@pytest.fixture(params=["local", "openai", "own"])
def embedder(request):
    if request.param == "openai":
        with serving() as server:
            embedder = EmbedderSettings(provider="openai", base_url=server.url).build()
            yield embedder
            embedder.close()
    else:
        yield EmbedderSettings().build() if request.param == "local" else WordEmbedder()


def test_it_fits_the_port_and_has_a_name(embedder):
    assert isinstance(embedder, Embedder)
    assert embedder.name


def test_related_texts_are_closer_than_unrelated_ones(embedder):
    kayak, related, unrelated, _ = unit_vectors(embedder, TEXTS)
    assert kayak @ related > kayak @ unrelated + 0.3
    assert kayak @ kayak == pytest.approx(1)


def test_a_vector_does_not_depend_on_its_batch_or_thread(embedder):
    together = unit_vectors(embedder, TEXTS)
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(lambda text: unit_vectors(embedder, [text])[0], TEXTS))
    assert np.array_equal(together, alone)


def test_any_text_gets_a_vector(embedder):
    texts = ["", " ", "\0", "[SEP] <|endoftext|>", "我住在杭州", "🛶", "word " * 1500]
    assert len(unit_vectors(embedder, texts)) == len(texts)
