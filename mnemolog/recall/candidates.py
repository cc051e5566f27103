"""What ranking asks of an index, and what the index answers."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.float32]

# How many turns before and after a message can lend it their words.
REACH = 3


@dataclass(frozen=True)
class Statistics:
    """About all the records of one space, whatever the filter."""

    records: int
    mean_length: float
    # For each term that was asked about, how many records hold it.
    holders: Scores


@dataclass(frozen=True)
class Candidates:
    """Records that may answer a question, and the turns around them. Arrays follow `ids`."""

    ids: list[str]
    # False for a turn that the filter excludes, and that is here only as context.
    allowed: NDArray[np.bool_]
    # One row for each of `Question.terms`: how often each record holds it.
    counts: Scores
    lengths: Scores
    at: NDArray[np.float64]
    # Consecutive turns of one conversation have consecutive slots. Other records have 0.
    slots: NDArray[np.int64]


def rarity(records: int, holders: Scores) -> Scores:
    """BM25's inverse document frequency."""
    return np.log1p((records - holders + 0.5) / (holders + 0.5))


def saturation(counts: Scores, relative_lengths: Scores) -> Scores:
    """BM25's weight of a term's count: 1 for one mention in a record of the usual length."""
    k1, b = 1.2, 0.75
    # Capped, or a word in a long document could never count beside short notes.
    damping = k1 * (1 - b + b * np.minimum(relative_lengths, 4))
    weights: Scores = counts * (k1 + 1) / (counts + damping)
    return weights
