"""Fit the weights by which the profile tells what lasts.

    python -m training.statements

statements.txt holds fictional messages, written and labelled by a language model. A label is a
topic, `rule` for a standing instruction, `unrule` for its withdrawal, or `none`. A `+` after it
marks a change. Run this again after a change to the examples, the features or the cues.
"""

import json
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mnemolog.enrichers.profile import classifier
from mnemolog.enrichers.profile.classifier import BIAS, TOPICS
from mnemolog.enrichers.profile.reading import Reading

EXAMPLES = Path(__file__).with_suffix(".txt")
WEIGHTS = Path(classifier.__file__).with_name("weights.json")
# A feature needs this many examples, and this much weight, in hundredths, in some judgement.
SEEN, FELT = 3, 8
PENALTY, STEPS, RATE, MOMENTUM = 3.0, 300, 1.0, 0.9


class Sparse(NamedTuple):
    rows: NDArray[np.int64]
    columns: NDArray[np.int64]
    values: NDArray[np.float64]


def examples() -> list[tuple[str, set[str]]]:
    lines = (line.split(" ", 1) for line in EXAMPLES.read_text(encoding="utf-8").splitlines())
    return [(label, found) for label, text in lines if (found := Reading(text).features)]


def targets(label: str) -> list[float]:
    """For each judgement 1 or 0, or NaN where the example says nothing of it."""
    kind = label.rstrip("+")
    changes = label.endswith("+") or kind == "unrule"
    topics = [kind == topic if kind in TOPICS else np.nan for topic in TOPICS]
    return [kind != "none", kind == "rule", kind == "unrule", changes, *topics]


def fit(labelled: list[tuple[str, set[str]]]) -> dict[str, list[int]]:
    seen = Counter(feature for _, found in labelled for feature in found)
    names = [BIAS, *sorted(feature for feature, count in seen.items() if count >= SEEN)]
    columns = {name: column for column, name in enumerate(names)}
    cells = [
        (row, columns[name], 1.0 if name == BIAS else classifier.strength(len(found)))
        for row, (_, found) in enumerate(labelled)
        for name in (BIAS, *sorted(found))
        if name in columns
    ]
    inputs = Sparse(*map(np.array, zip(*cells, strict=True)))
    wanted = np.array([targets(label) for label, _ in labelled])
    fitted = np.array([descend(inputs, column) for column in wanted.T]).T
    rows = zip(names, (100 * fitted).round().astype(int).tolist(), strict=True)
    return {name: row for name, row in rows if max(map(abs, row)) >= FELT}


def descend(inputs: Sparse, wanted: NDArray[np.float64]) -> NDArray[np.float64]:
    """One logistic regression, by gradient descent with momentum."""
    width = inputs.columns.max() + 1
    used = ~np.isnan(wanted)[inputs.rows]
    rows, columns, values = (each[used] for each in inputs)
    weights, speed = np.zeros(width), np.zeros(width)
    for _ in range(STEPS):
        errors = (
            1 / (1 + np.exp(-np.bincount(rows, values * weights[columns], len(wanted)))) - wanted
        )
        slope = np.bincount(columns, values * errors[rows], width) + PENALTY * weights
        speed = MOMENTUM * speed + slope / len(wanted)
        weights -= RATE * speed
    return weights


if __name__ == "__main__":
    fitted = fit(examples())
    lines = (
        f"{json.dumps(name)}:{json.dumps(row, separators=(',', ':'))}"
        for name, row in fitted.items()
    )
    WEIGHTS.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
    print(f"Wrote {len(fitted):,} features to {WEIGHTS.name}.")
