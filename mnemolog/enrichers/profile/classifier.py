"""How likely a few sentences are to last, to instruct or to tell of a change, by their wording.

Each judgement is a logistic regression over words, pairs of words and the cues. `weights.json` is
made by `python -m training.statements`, from fictional, model-labelled examples.
"""

import json
import math
import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from itertools import pairwise
from typing import NamedTuple, cast

from mnemolog.caches import memoized
from mnemolog.enrichers.profile import vocabulary
from mnemolog.enrichers.profile.lasting import asserted
from mnemolog.events.derived import Topic

TOPICS: tuple[Topic, ...] = ("health", "name", "home", "work", "people", "taste", "other")
BIAS = "<bias>"

_CLASSES = re.compile(
    "|".join(
        f"(?P<{name}>{getattr(vocabulary, name)})"
        for name in ("HEALTH", "BODY", "PEOPLE", "PETS", "WORK", "HOME", "VEHICLE", "LANGUAGE")
    )
    + rf"|(?P<DAYS>{vocabulary.WEEKDAY}s|weekends|weekdays|mornings|evenings|nights)"
    + rf"|(?P<DAY>{vocabulary.WEEKDAY})|(?P<NUMBER>\d.*)"
)
_ENDING = re.compile(r"\w{3,}?(ing|ed|ly|s|er|tion)")


class Odds(NamedTuple):
    """Each from 0 to 1."""

    lasting: float
    instruction: float
    withdrawal: float
    change: float
    topic: Topic


def features(sentences: Sequence[str], cues: Sequence[str]) -> set[str]:
    """`sentences` are in plain spelling, and `cues` name the rules that they meet."""
    found = {f"cue:{name}" for name in cues}
    longest = 0
    for sentence in sentences:
        words = sentence.split()
        kinds = list(map(_kind, words))
        found.update(words, filter(None, kinds), (word[:5] for word in words))
        found.update(map(" ".join, pairwise(["^", *words, "$"])))
        for pair in (*zip(words, kinds[1:], strict=False), *zip(kinds, words[1:], strict=False)):
            if all(pair):
                found.add(" ".join(pair))
        told = asserted(sentence).split()
        longest = max(longest, len(told))
        found.update(f"told:{word}" for word in told if word in ("i", "my", "we", "our", "you"))
    # How much of it asserts anything.
    return found | {f"told:{min(longest // 3, 3)}"}


def judge(found: set[str]) -> Odds:
    weights, scale = _weights(), strength(len(found))
    rows = [weights[feature] for feature in sorted(found & weights.keys())]
    sums = [bias + scale * sum(column) for bias, *column in zip(weights[BIAS], *rows, strict=True)]
    lasting, instruction, withdrawal, change = (1 / (1 + math.exp(-x / 100)) for x in sums[:4])
    best, topic = max(zip(sums[4:], TOPICS, strict=True))
    # With no topic likelier than not, it is not one of the things that a profile must hold.
    return Odds(lasting, instruction, withdrawal, change, topic if best > 0 else "other")


def strength(count: int) -> float:
    """What each of so many features counts for, so that length alone does not make it surer."""
    return min(1.0, math.sqrt(40 / max(count, 1)))


@memoized(20_000)
def _kind(word: str) -> str:
    if known := _CLASSES.fullmatch(word):
        return f"<{known.lastgroup}>"
    ending = _ENDING.fullmatch(word)
    return f"<{ending[1]}>" if ending else ""


@cache
def _weights() -> dict[str, list[int]]:
    """For each feature, its weights in hundredths: for the four odds, then for each topic."""
    return cast(
        dict[str, list[int]], json.loads((files(__package__) / "weights.json").read_bytes())
    )
