"""The reasons for which a record may answer a question. Each gives one value a candidate."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mnemolog.process.forks import cached_property
from mnemolog.recall import marks
from mnemolog.recall.candidates import REACH, Candidates, Scores, Statistics, rarity, saturation
from mnemolog.recall.question import Question

# A message of this many words borrows half as much from its neighbours as a bare "yes" does.
_SELF_CONTAINED_WORDS = 150
# A long text matches too much to be good evidence: one of this many words counts half.
_RAMBLING_WORDS = 350
# What is left of a turn's match after each further step away from it.
_FADE = 0.8
_CHUNK_WORDS = 100
# A date counts in full from this rarity up.
_TELLING_DATE = 0.25
# People misremember days, so a record that narrowly misses a date has this share of the signal.
_NEAR_MISS = 0.4


@dataclass
class Evidence:
    """What the signals read, and the work that they share."""

    question: Question
    statistics: Statistics
    candidates: Candidates
    # None when there are no vectors.
    similarities: Scores | None

    @cached_property
    def has_turns(self) -> bool:
        return bool(self.candidates.slots.any())

    @cached_property
    def rarities(self) -> Scores:
        """For each of `Question.wanted`, from near 0 up to 1 for a term in one record or none."""
        records, holders = self.statistics.records, self.statistics.holders
        rarest = rarity(records, np.ones(1, np.float32))
        relative: Scores = rarity(records, np.minimum(np.maximum(holders, 1), records)) / rarest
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
        return saturation(self._word_counts, self.candidates.lengths / self.statistics.mean_length)

    @cached_property
    def borrowed_matches(self) -> Scores:
        return self.borrowed(self.word_matches)

    def keyword_score(self, matches: Scores) -> Scores:
        """Weigh one row of matches a word. A word or two out of many is likely to be chance."""
        return _weighted(self.word_weights, matches) * self._coverage

    @property
    def _word_counts(self) -> Scores:
        return self.candidates.counts[: len(self.question.words)]

    @cached_property
    def _coverage(self) -> Scores:
        held = np.minimum(self._word_counts + (self.borrowed_matches if self.has_turns else 0), 1)
        total = max(float(self.word_weights.sum()), 1e-9)
        coverage: Scores = np.sqrt(_weighted(self.word_weights / total, held))
        return coverage

    def counts(self, terms: Iterable[str]) -> Scores:
        """One row for each of these terms of the question: its count in each candidate."""
        return self.candidates.counts[[self._rows[term] for term in terms]]

    def mark(self, term: str) -> Scores:
        counts: Scores = self.candidates.counts[self._rows[term]]
        return counts

    def previous(self, values: Scores) -> Scores:
        """For each candidate, the values of the turn before it."""
        places, shares = self._around
        lent: Scores = values[..., places[REACH - 1]] * shares[REACH - 1]
        return lent

    def borrowed(self, values: Scores) -> Scores:
        """What the best of the turns around each candidate has, and the candidate lacks."""
        places, shares = self._around
        best = (values[..., places] * shares).max(axis=-2)
        need = 1 / (1 + self.candidates.lengths / _SELF_CONTAINED_WORDS)
        gained: Scores = need * np.maximum(best - values, 0)
        return gained

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {term: row for row, term in enumerate(self.question.terms)}

    @cached_property
    def _around(self) -> tuple[NDArray[np.int64], Scores]:
        slots = self.candidates.slots
        steps = np.array([step for step in range(-REACH, REACH + 1) if step])[:, None]
        order = slots.argsort()
        places = order[np.minimum(slots[order].searchsorted(slots + steps), len(slots) - 1)]
        present = (slots[places] == slots + steps) & (slots > 0)
        trust = 1 / (1 + self.candidates.lengths[places] / _RAMBLING_WORDS)
        return places, (present * trust * _FADE ** (abs(steps) - 1)).astype(np.float32)


def meaning(evidence: Evidence) -> Scores | None:
    """The cosine between the question and the record's closest chunk."""
    return None if evidence.similarities is None else np.maximum(evidence.similarities, 0)


def keywords(evidence: Evidence) -> Scores:
    """BM25, in which rare words and whole identifiers count most."""
    return evidence.keyword_score(evidence.word_matches)


def nearby_meaning(evidence: Evidence) -> Scores | None:
    """A short reply is about whatever the turns around it are about."""
    own = meaning(evidence)
    return None if own is None else evidence.borrowed(own)


def nearby_keywords(evidence: Evidence) -> Scores:
    """The question's words that a message lacks, and that the turns around it supply."""
    return evidence.keyword_score(evidence.borrowed_matches)


def answer(evidence: Evidence) -> Scores:
    """The turn before it asked about the question's words."""
    asked = evidence.previous(evidence.counts(map(marks.asked_about, evidence.question.words)))
    return evidence.keyword_score(np.maximum(asked - evidence.word_matches, 0))


def speaker(evidence: Evidence) -> Scores | None:
    """The question names a speaker: for their turns, against the others, and nothing to notes."""
    words = evidence.question.words
    if not evidence.statistics.holders[len(words) : 2 * len(words)].any():
        return None
    named = evidence.counts(map(marks.spoken_by, words)).max(axis=0)
    sides: Scores = (2 * named - 1) * (evidence.candidates.slots > 0)
    return sides


def date(evidence: Evidence) -> Scores | None:
    """The record is from a date that the question names, or speaks of that date."""
    if not (dates := evidence.question.dates):
        return None
    # A date that every record has says nothing.
    telling = np.minimum(evidence.rarities[-len(dates) :] / _TELLING_DATE, 1)
    worth = dict(zip(dates, telling.tolist(), strict=True))
    best = np.zeros_like(evidence.candidates.lengths)
    for inside, near in evidence.question.periods:
        # One value for the whole period, so that none of its days is preferred.
        full = min(worth[term] for term in inside)
        values = [full] * len(inside) + [_NEAR_MISS * min(full, worth[term]) for term in near]
        held = evidence.counts([*inside, *near]) > 0
        best = np.maximum(best, (np.array(values, np.float32)[:, None] * held).max(axis=0))
    return best


def assistant(evidence: Evidence) -> Scores:
    """An assistant mostly restates what it was told. Asked what it said, it is the source."""
    said = evidence.mark(marks.ASSISTANT)
    return -said if evidence.question.asks_what_you_said else said


def asking(evidence: Evidence) -> Scores:
    """A turn that ends in a question resembles the query, but seldom holds its answer."""
    return evidence.mark(marks.ASKS)


def echo(evidence: Evidence) -> Scores:
    """A turn that adds few words to those before it, such as "Nice kayak!", tells little."""
    lack = np.log((1 + marks.MOST_NEWS) / (1 + evidence.mark(marks.NEWS)))
    turns: Scores = lack * (evidence.candidates.slots > 0)
    return turns


def length(evidence: Evidence) -> Scores:
    """A turn of several chunks touches on much in passing. A long note was saved on purpose."""
    chunks = np.clip(evidence.candidates.lengths / _CHUNK_WORDS, 1, 5)
    turns: Scores = np.log(chunks) * (evidence.candidates.slots > 0)
    return turns


def chance(evidence: Evidence) -> Scores:
    """What luck alone would score: more in a large space, and with many words that it knows.

    It is the same for every candidate, so it moves the threshold and not the order.
    """
    statistics, weights = evidence.statistics, evidence.word_weights
    known = weights[statistics.holders[: len(weights)] > 0].sum()
    return np.full_like(evidence.candidates.lengths, known + math.log(statistics.records) / 10)


def _weighted(weights: Scores, rows: Scores) -> Scores:
    total: Scores = (weights[:, None] * rows).sum(axis=0)
    return total


Signal = Callable[[Evidence], Scores | None]

# These give nothing to a note or a decision, and are not computed where there are no others.
OF_TURNS = frozenset([nearby_meaning, nearby_keywords, answer, speaker, asking, echo, length])

# In units of cosine.
WEIGHTS: dict[Signal, float] = {
    meaning: 1.0,
    keywords: 0.45,
    nearby_meaning: 0.85,
    nearby_keywords: 0.3,
    answer: 0.35,
    speaker: 0.12,
    date: 0.25,
    assistant: -0.2,
    asking: -0.05,
    echo: -0.05,
    length: -0.15,
    chance: -0.13,
}
