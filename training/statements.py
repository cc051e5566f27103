"""Fit the weights by which the profile tells what lasts.

    python -m training.statements

statements.txt holds fictional messages, written and labelled by a language model. A label is a
topic, `rule` for a standing instruction, `unrule` for its withdrawal, or `none`. A `+` after it
marks a change. Run this again after a change to the examples, the features or the cues.
"""

import json
from collections import Counter
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mnemolog.workers.enrichers.profile import classifier
from mnemolog.workers.enrichers.profile.classifier import BIAS, JUDGEMENTS, TOPICS
from mnemolog.workers.enrichers.profile.reading import Reading

EXAMPLES = Path(__file__).with_suffix(".txt")
WEIGHTS = Path(classifier.__file__).with_name("weights.json")
# A feature needs this many examples, and this much weight, in hundredths, in some judgement.
SEEN, FELT = 3, 8
PENALTY, STEPS, RATE, MOMENTUM = 3.0, 300, 1.0, 0.9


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
    inputs = np.zeros((len(labelled), len(names)), np.float32)
    for row, (_, found) in zip(inputs, labelled, strict=True):
        row[[columns[name] for name in found if name in columns]] = classifier.strength(len(found))
    inputs[:, 0] = 1
    fitted = descend(inputs, np.array([targets(label) for label, _ in labelled], np.float32))
    rows = zip(names, (100 * fitted).round().astype(int).tolist(), strict=True)
    return {name: row for name, row in rows if max(map(abs, row)) >= FELT}


def descend(inputs: NDArray[np.float32], wanted: NDArray[np.float32]) -> NDArray[np.float32]:
    weights = np.zeros((inputs.shape[1], len(JUDGEMENTS)), np.float32)
    speed = np.zeros_like(weights)
    for _ in range(STEPS):
        errors = np.nan_to_num(1 / (1 + np.exp(-inputs @ weights)) - wanted)
        speed = MOMENTUM * speed + (inputs.T @ errors + PENALTY * weights) / len(inputs)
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
