"""A summary without a model: the sentences that say the most, word for word and in order."""

import heapq
import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain, islice

from mnemolog.enrichers.sentences import sentences

SUMMARY_CHARACTERS = 1_000

_LONGEST_LINE = 240
_SENTENCES_A_MESSAGE = 8
_CANDIDATES = 100
_TERM = re.compile(r"[\u3040-\u9fff]|\w[\w-]{2,}|\d+")
# Goals, constraints and decisions.
_COMMITMENT = re.compile(
    r"\b(?:must|need|want|never|always|deadline|budget|decided?|agreed?|prefer|allergic|remember|"
    r"goal|plan|my)\b"
)


def summarise(earlier: str, messages: Sequence[tuple[str, str, str]]) -> str:
    """Choose among an earlier summary's lines and the sentences of (role, speaker, text)."""
    # Favour lines that an earlier summary chose, and the first line, which is usually the task.
    lines = [(line, 1.2) for line in earlier.splitlines()]
    for role, speaker, text in messages:
        for sentence in islice(sentences(text[:4000]), _SENTENCES_A_MESSAGE):
            line = " ".join(f"{speaker[:40]}: {sentence}".split())
            line = line if len(line) <= _LONGEST_LINE else f"{line[: _LONGEST_LINE - 1]}…"
            lines.append((line, (1.0 if role == "user" else 0.5) * (0.6 if "?" in line else 1)))
    terms = [_terms(line.partition(": ")[2]) for line, _ in lines]
    holders = Counter(chain.from_iterable(terms))
    rarity = {term: math.log(1 + len(lines) / count) for term, count in holders.items()}
    weights = [
        weight * (1.5 if _COMMITMENT.search(line.lower()) else 1) * (3 if at == 0 else 1)
        for at, (line, weight) in enumerate(lines)
    ]
    told: set[str] = set()

    def worth(at: int) -> float:
        news = sum([rarity[term] * size for term, size in terms[at].items() if term not in told])
        return weights[at] * news / math.sqrt(len(lines[at][0]) + 40)

    chosen, room = [], SUMMARY_CHARACTERS
    # A line's worth only falls as others are chosen, so only the best is ever weighed again.
    waiting = heapq.nsmallest(_CANDIDATES, ((-worth(at), at) for at in range(len(lines))))
    while waiting:
        before, at = heapq.heappop(waiting)
        if len(lines[at][0]) >= room or not (now := worth(at)):
            continue
        if now < -before:
            heapq.heappush(waiting, (-now, at))
        else:
            chosen.append(at)
            told.update(terms[at])
            room -= len(lines[at][0]) + 1
    return "\n".join(lines[at][0] for at in sorted(chosen))


def _terms(sentence: str) -> dict[str, int]:
    """Names and numbers count double."""
    found = _TERM.findall(sentence)
    sizes = {term.lower(): 1 if term.islower() else 2 for term in found[1:]}
    # A capital that only opens the sentence makes no name.
    opening = 1 if not found or sentence.startswith(found[0]) or found[0].islower() else 2
    return {term.lower(): opening for term in found[:1]} | sizes
