"""How much of a question's evidence search finds, and what the threshold of 0.6 lets through.

    python -m benchmarks.recall DATA_FOLDER [--ablation] [--keep FOLDER]

The folder holds locomo/ and beam/. In each, NAME.messages.jsonl is one user's history, and
NAME.questions.jsonl has a line a question, with `question` and the ids of its `evidence`.
Settings come from MNEMOLOG_CONFIG and MNEMOLOG_*, so the same command measures a cluster or a
reranker. The exit status is 1 if a target is missed.
"""

import argparse
import json
import math
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, stdev
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.notes import NOTES, UNRELATED
from mnemolog import Memory, MemoryConfig
from mnemolog.models.embedder import unit_vectors
from mnemolog.models.settings import EmbedderSettings
from mnemolog.recall import signals
from mnemolog.recall.words import query_terms, terms

LIMIT, THRESHOLD = 10, 0.6
TARGETS = {"locomo": 85, "beam": 62}
LEAD_OVER_BASELINES, SILENT, KEPT = 8, 90, 80


@dataclass
class History:
    space: str
    file: Path
    messages: list[dict[str, Any]]
    questions: list[str]
    evidence: list[set[str]]

    @property
    def texts(self) -> list[str]:
        """For the baselines, which have no other way to know who spoke."""
        return [": ".join(filter(None, (m.get("name"), m["content"]))) for m in self.messages]


# Gives the ids found for each of a history's questions.
Finder = Callable[[History], Sequence[Sequence[str]]]


def read(folder: Path) -> Iterator[History]:
    def lines(file: Path) -> list[dict[str, Any]]:
        return [json.loads(line) for line in file.read_bytes().splitlines()]

    for file in sorted(folder.glob("*.messages.jsonl")):
        name = file.name.removesuffix(".messages.jsonl")
        asked = lines(folder / f"{name}.questions.jsonl")
        yield History(
            f"recall-benchmark/{folder.name}/{name}",
            file,
            lines(file),
            [each["question"] for each in asked],
            [set(each["evidence"]) for each in asked],
        )


def search(
    memory: Memory, space: str, queries: Sequence[str], threshold: float | None = None
) -> list[list[str]]:
    results = memory.space(space).search_many(queries, limit=LIMIT, score_threshold=threshold)
    if any(hits.degraded for hits in results):
        sys.exit("A search was degraded, so these would not be the figures of these settings.")
    return [[hit.id for hit in hits] for hits in results]


def shares(histories: list[History], find: Finder) -> list[float]:
    """For each question, the percentage of its evidence that was found."""
    return [
        100 * len(evidence.intersection(found)) / len(evidence)
        for history in histories
        for evidence, found in zip(history.evidence, find(history), strict=True)
    ]


def best(history: History, scores: Any) -> list[str]:
    return [history.messages[place]["id"] for place in np.argsort(-scores, kind="stable")[:LIMIT]]


def dense_alone(history: History) -> list[list[str]]:
    """One vector a message, cut at the model's length, as vector stores do it."""
    embedder = EmbedderSettings().build()
    assert embedder is not None
    vectors = unit_vectors(embedder, history.texts)
    return [best(history, vectors @ query) for query in unit_vectors(embedder, history.questions)]


def bm25_alone(history: History) -> list[list[str]]:
    """Textbook BM25, with k1 = 1.2 and b = 0.75, over mnemolog's own stems."""
    documents = [Counter(terms(text)) for text in history.texts]
    lengths = np.array([document.total() for document in documents])
    damping = 1.2 * (0.25 + 0.75 * lengths / lengths.mean())

    def weights(term: str) -> Any:
        counts = np.array([document[term] for document in documents])
        holders = np.count_nonzero(counts)
        rarity = math.log1p((len(documents) - holders + 0.5) / (holders + 0.5))
        return rarity * counts / (counts + damping)

    return [best(history, sum(map(weights, query_terms(query)))) for query in history.questions]


def table(heading: Sequence[str], rows: dict[str, Sequence[float]]) -> None:
    print(f"\n| {' | '.join(heading)} |\n|{'---|' * len(heading)}")
    for name, values in rows.items():
        print(f"| {name} | {' | '.join(f'{value:.1f}' for value in values)} |", flush=True)


def measure(memory: Memory, sets: dict[str, list[History]], *, ablation: bool) -> list[str]:
    """Print the tables, and return the targets that were missed."""

    def ours(threshold: float | None = None) -> Finder:
        return lambda history: search(memory, history.space, history.questions, threshold)

    def recall(find: Finder) -> list[float]:
        return [mean(shares(histories, find)) for histories in sets.values()]

    def with_only(kept: Sequence[signals.Signal]) -> list[float]:
        with patch.dict(signals.WEIGHTS, {s: signals.WEIGHTS[s] for s in kept}, clear=True):
            return recall(ours())

    def silent(name: str) -> float:
        foreign = [q for other in sets.keys() - {name} for h in sets[other] for q in h.questions]
        found = (ids for h in sets[name] for ids in search(memory, h.space, foreign, THRESHOLD))
        return 100 * mean(not ids for ids in found)

    each = [shares(histories, ours()) for histories in sets.values()]
    found = [mean(values) for values in each]
    baselines = {
        "Dense alone, one vector a message": recall(dense_alone),
        "Dense alone, in chunks": with_only([signals.meaning]),
        "BM25 alone": recall(bm25_alone),
    }
    interval = [1.96 * stdev(values) / math.sqrt(len(values)) for values in each]
    table(["Recall@10", *sets], {"mnemolog": found, "95% interval, ±": interval, **baselines})

    kept = [100 * part / whole for part, whole in zip(recall(ours(THRESHOLD)), found, strict=True)]
    quiet = [silent(name) for name in sets]
    rows: dict[str, Sequence[float]] = {
        "The other set's questions that return nothing, %": quiet,
        "Recall@10 kept, %": kept,
    }
    table([f"At threshold {THRESHOLD}", *sets], rows)
    measure_notes(memory)

    if ablation:
        rows = {"All signals": found}
        for signal in [s for s in signals.WEIGHTS if s is not signals.chance]:
            others = [other for other in signals.WEIGHTS if other is not signal]
            rows[f"Without `{signal.__name__}`"] = with_only(others)
        rows["Only `meaning` and `keywords`"] = with_only([signals.meaning, signals.keywords])
        table(["Recall@10", *sets], rows)

    missed = []
    for place, name in enumerate(sets):
        lead = found[place] - max(values[place] for values in baselines.values())
        checks = {
            "recall": (found[place], TARGETS[name]),
            "lead over the baselines": (lead, LEAD_OVER_BASELINES),
            "unrelated questions that return nothing": (quiet[place], SILENT),
            "recall kept at the threshold": (kept[place], KEPT),
        }
        missed += [f"{name} {what}: {a:.2f} < {b}" for what, (a, b) in checks.items() if a < b]
    return missed


def measure_notes(memory: Memory) -> None:
    space = "recall-benchmark/notes"
    memory.space(space).save_many({"text": text, "id": text} for text in NOTES)
    memory.flush()
    queries = list(NOTES.values())
    found = zip(NOTES, search(memory, space, queries), strict=True)
    passed = zip(NOTES, search(memory, space, queries, THRESHOLD), strict=True)
    unrelated = search(memory, space, UNRELATED, THRESHOLD)
    rows: dict[str, Sequence[float]] = {
        "The right note comes first": [100 * mean(ids[:1] == [note] for note, ids in found)],
        f"It scores {THRESHOLD} or more": [100 * mean(note in ids for note, ids in passed)],
        "An unrelated query returns nothing": [100 * mean(not ids for ids in unrelated)],
    }
    table([f"{len(NOTES)} plain notes, model-labelled", "%"], rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds locomo/ and beam/")
    parser.add_argument("--ablation", action="store_true", help="leave out each signal in turn")
    parser.add_argument("--keep", type=Path, help="a data folder in which to keep the imports")
    arguments = parser.parse_args()
    sets = {name: list(read(arguments.data / name)) for name in TARGETS}
    if not all(sets.values()):
        parser.error(f"{arguments.data} needs locomo/ and beam/, with *.messages.jsonl in each")

    with tempfile.TemporaryDirectory() as scratch:
        # With no result cache, because the ablation asks the same questions under other weights.
        config = MemoryConfig.load(data=arguments.keep or scratch, cache_size=0)
        with Memory(config) as memory:
            for history in (history for histories in sets.values() for history in histories):
                print(f"Importing {history.file.name}", file=sys.stderr)
                memory.space(history.space).import_file(history.file)
                memory.flush()
            missed = measure(memory, sets, ablation=arguments.ablation)
    for target in missed:
        print(f"Missed: {target}")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
