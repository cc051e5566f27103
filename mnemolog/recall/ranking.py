"""Adds the signals up, and turns the sum into a score from 0 to 1."""

import math
from collections.abc import Mapping
from itertools import compress
from typing import NamedTuple

import numpy as np

from mnemolog.recall.signals import OF_TURNS, WEIGHTS, Evidence


class Scale(NamedTuple):
    """A logistic curve on which a sum of `related` scores 0.6, the customary threshold."""

    related: float
    spread: float

    def score(self, total: float) -> float:
        return round(1 / (1 + math.exp((self.related - total) / self.spread) / 1.5), 6)


WITH_VECTORS = Scale(related=0.35, spread=0.2)
KEYWORDS_ALONE = Scale(related=-0.03, spread=0.1)

# How far a reranker's verdict, from 0 to 1, moves the sum, in spreads.
_RERANKER_SPREADS = 1.0


class Ranked(NamedTuple):
    id: str
    at: float
    # The sum of `signals`, which holds each signal's weighted value unless it is 0.
    total: float
    signals: dict[str, float]
    scale: Scale
    score: float


def rank(
    evidence: Evidence, limit: int, favoured: Mapping[str, float] | None = None
) -> list[Ranked]:
    """The best candidates that pass the filter. Of two that are equal, the later comes first.

    What a record has in `favoured` helps it to be among them, and is no part of its score.
    """
    candidates = evidence.candidates
    if not candidates.ids:
        return []
    parts = {
        signal.__name__: weight * values
        for signal, weight in WEIGHTS.items()
        if (evidence.has_turns or signal not in OF_TURNS)
        and (values := signal(evidence)) is not None
    }
    table = np.array(list(parts.values()), np.float64).round(4)
    totals = table.sum(axis=0).round(4)
    places = candidates.allowed.nonzero()[0]
    if len(places) > limit:
        merits = totals + [favoured.get(id, 0) for id in candidates.ids] if favoured else totals
        places = places[merits[places] >= np.partition(merits[places], -limit)[-limit]]
    scale = KEYWORDS_ALONE if evidence.similarities is None else WITH_VECTORS
    rows = zip(
        places.tolist(),
        candidates.at[places].tolist(),
        totals[places].tolist(),
        table[:, places].T.tolist(),
        strict=True,
    )
    ranked = [
        Ranked(
            candidates.ids[place],
            at,
            total,
            dict(compress(zip(parts, column, strict=True), column)),
            scale,
            scale.score(total),
        )
        for place, at, total, column in rows
    ]
    return sorted(ranked, key=order)[:limit]


def rerank(ranked: Ranked, relevance: float) -> Ranked:
    """Add a reranker's verdict as one more signal. Alone, it would lose context and dates."""
    gain = round(_RERANKER_SPREADS * ranked.scale.spread * relevance, 4)
    total, signals = ranked.total + gain, ranked.signals | {"reranker": gain}
    return ranked._replace(total=total, signals=signals, score=ranked.scale.score(total))


def order(ranked: Ranked) -> tuple[float, float, str]:
    return -ranked.score, -ranked.at, ranked.id
