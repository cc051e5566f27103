"""A summary without a model: the sentences that say the most, word for word and in order."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice

from mnemolog.workers.enrichers.sentences import sentences

SUMMARY_CHARACTERS = 1_000

_LONGEST_LINE = 240
_SENTENCES_A_MESSAGE = 8
_TERM = re.compile(r"[\u3040-\u9fff]|\w[\w-]{2,}|\d+")
# Goals, constraints and decisions.
_COMMITMENT = re.compile(
    r"\b(?:must|need|want|never|always|deadline|budget|decided?|agreed?|prefer|allergic|remember|"
    r"goal|plan|my)\b",
    re.IGNORECASE,
)


def summarise(earlier: str, messages: Sequence[tuple[str, str, str]]) -> str:
    """Choose among an earlier summary's lines and the sentences of (role, speaker, text)."""
    # What has been chosen once has shown its worth, and the first line is usually the task.
    lines = [(line, 1.2) for line in earlier.splitlines()]
    for role, speaker, text in messages:
        for sentence in islice(sentences(text[:4000]), _SENTENCES_A_MESSAGE):
            line = " ".join(f"{speaker[:40]}: {sentence}".split())
            line = line if len(line) <= _LONGEST_LINE else f"{line[: _LONGEST_LINE - 1]}…"
            lines.append((line, (1.0 if role == "user" else 0.5) * (0.6 if "?" in line else 1)))
    terms = [_terms(line.partition(": ")[2]) for line, _ in lines]
    holders = Counter(term for each in terms for term in each)
    rarity = {term: math.log(1 + len(lines) / count) for term, count in holders.items()}
    weights = [
        weight * (1.5 if _COMMITMENT.search(line) else 1) * (3 if at == 0 else 1)
        for at, (line, weight) in enumerate(lines)
    ]
    told: set[str] = set()

    def worth(at: int) -> float:
        news = sum(rarity[term] * size for term, size in terms[at].items() if term not in told)
        return weights[at] * news / math.sqrt(len(lines[at][0]) + 40)

    chosen, room = [], SUMMARY_CHARACTERS
    waiting = sorted(range(len(lines)), key=worth, reverse=True)[:100]
    while waiting := [at for at in waiting if len(lines[at][0]) < room and worth(at)]:
        chosen.append(best := max(waiting, key=worth))
        told.update(terms[best])
        room -= len(lines[best][0]) + 1
    return "\n".join(lines[at][0] for at in sorted(chosen))


def _terms(sentence: str) -> dict[str, int]:
    """Names and numbers count double."""
    return {
        found[0].lower(): 1 + (not found[0].islower() and found.start() > 0)
        for found in _TERM.finditer(sentence)
    }
