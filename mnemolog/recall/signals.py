"""The reasons for which a record may answer a question. Each gives one value a candidate."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mnemolog.recall.candidates import REACH, Candidates, Scores, Statistics, rarity, saturation
from mnemolog.recall.question import Question

# A message of this many words borrows half as much from its neighbours as a bare "yes" does.
_SELF_CONTAINED_WORDS = 150
# What is left of a turn's match after each further step away from it.
_FADE = 0.8
_CHUNK_WORDS = 120


@dataclass
class Evidence:
    """What the signals read, and the work that they share."""

    question: Question
    statistics: Statistics
    candidates: Candidates
    # None when there are no vectors.
    similarities: Scores | None

    @cached_property
    def rarities(self) -> Scores:
        """For each of `Question.wanted`, from near 0 up to 1 for a term in one record or none."""
        records, holders = self.statistics.records, self.statistics.holders
        rarities = rarity(records, np.append(np.clip(holders, 1, records), np.float32(1)))
        relative: Scores = rarities[:-1] / rarities[-1]
        return relative

    @cached_property
    def word_weights(self) -> Scores:
        """Scaled so that holding every word gives 1 or more, and holding more words gives more."""
        rarities = self.rarities[: len(self.question.words)]
        total = max(float(rarities.sum()), 1e-9)
        weights: Scores = rarities / min(total, total**0.5)
        return weights

    @cached_property
    def word_matches(self) -> Scores:
        counts = self.candidates.counts[: len(self.question.words)]
        return saturation(counts, self.candidates.lengths / self.statistics.mean_length)

    def borrowed(self, values: Scores) -> Scores:
        """What the best of the turns around each candidate has, and the candidate lacks."""
        places, shares = self._around
        best = (values[..., places] * shares).max(axis=-2)
        need = 1 / (1 + self.candidates.lengths / _SELF_CONTAINED_WORDS)
        gained: Scores = need * np.maximum(best - values, 0)
        return gained

    @cached_property
    def _around(self) -> tuple[NDArray[np.int64], Scores]:
        slots = self.candidates.slots
        steps = np.array([step for step in range(-REACH, REACH + 1) if step])[:, None]
        order = slots.argsort()
        places = order[np.minimum(slots[order].searchsorted(slots + steps), len(slots) - 1)]
        present = (slots[places] == slots + steps) & (slots > 0)
        return places, (present * _FADE ** (abs(steps) - 1)).astype(np.float32)


def meaning(evidence: Evidence) -> Scores | None:
    """The cosine between the question and the record's closest chunk."""
    return None if evidence.similarities is None else np.maximum(evidence.similarities, 0)


def keywords(evidence: Evidence) -> Scores:
    """BM25, in which rare words and whole identifiers count most."""
    return _weighted(evidence.word_weights, evidence.word_matches)


def nearby_meaning(evidence: Evidence) -> Scores | None:
    """A short reply is about whatever the turns around it are about."""
    own = meaning(evidence)
    return None if own is None else evidence.borrowed(own)


def nearby_keywords(evidence: Evidence) -> Scores:
    """The question's words that a message lacks, and that the turns around it supply."""
    return _weighted(evidence.word_weights, evidence.borrowed(evidence.word_matches))


def speaker(evidence: Evidence) -> Scores:
    """The question names the one who said it."""
    words = len(evidence.question.words)
    named: Scores = evidence.candidates.counts[words : 2 * words].max(axis=0, initial=0)
    return named


def date(evidence: Evidence) -> Scores | None:
    """The record is from a date that the question names, or speaks of that date."""
    if not evidence.question.dates:
        return None
    rows = slice(2 * len(evidence.question.words), len(evidence.question.wanted))
    weights = evidence.rarities[rows] * (evidence.statistics.holders[rows] > 0)
    return _weighted(weights / max(float(weights.sum()), 1e-9), evidence.candidates.counts[rows])


def assistant(evidence: Evidence) -> Scores:
    """An assistant mostly restates what it was told. The user's own words are the source."""
    marks: Scores = evidence.candidates.counts[-1]
    return marks


def length(evidence: Evidence) -> Scores:
    """A text of several chunks has several chances to match by accident."""
    chunks: Scores = np.log(np.clip(evidence.candidates.lengths / _CHUNK_WORDS, 1, 5))
    return chunks


def _weighted(weights: Scores, rows: Scores) -> Scores:
    total: Scores = (weights[:, None] * rows).sum(axis=0)
    return total


Signal = Callable[[Evidence], Scores | None]

# In units of cosine.
WEIGHTS: dict[Signal, float] = {
    meaning: 1.0,
    keywords: 0.4,
    nearby_meaning: 0.6,
    nearby_keywords: 0.3,
    speaker: 0.28,
    date: 0.28,
    assistant: -0.15,
    length: -0.13,
}
