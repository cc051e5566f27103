"""The reranker port."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from mnemolog.errors import ModelUnavailable


@runtime_checkable
class Reranker(Protocol):
    """Judges a query and a text together. It may block, and is called from threads."""

    def score(self, query: str, texts: Sequence[str]) -> Sequence[float]:
        """Return each text's relevance to the query, from 0 to 1."""


def relevances(reranker: Reranker, query: str, texts: Sequence[str]) -> list[float]:
    """Score the texts and check the answer. Whatever goes wrong is a `ModelUnavailable`."""
    try:
        scores = [float(score) for score in reranker.score(query, texts)]
    except ModelUnavailable:
        raise
    except Exception as error:
        raise ModelUnavailable(f"The reranker failed with {type(error).__name__}.") from error
    if len(scores) != len(texts) or not all(0 <= score <= 1 for score in scores):
        raise ModelUnavailable("The reranker must return one score from 0 to 1 for each text.")
    return scores
