"""What history costs: a rebuild against the first ingest, and time travel as the log grows.

python -m benchmarks.history [--config CLUSTER.toml] prints a Markdown table. With a cluster, it
makes namespaces of its own and runs their workers in this process.
"""

import argparse
import random
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from mnemolog import Memory, MemoryConfig, Space

SPACE_EVENTS, REST, GROWTH, ROUNDS = 1_000, 2_000, 10, 7
PEOPLE = ("Ann", "my brother", "the landlord", "our team", "the dentist", "a neighbour")
VERBS = ("booked", "cancelled", "recommended", "paid for", "asked about", "forgot", "repaired")
THINGS = ("the ferry", "a red kayak", "the tax form", "two tickets", "the gate", "a standing desk")
REASONS = ("it rained all week", "the price went up", "nobody answered", "the old one broke")


class Counting:
    """The default embedder, counting the texts that it is given."""

    def __init__(self) -> None:
        self._model = MemoryConfig().embedder.build(on_usage=lambda tokens: None)
        self.name = self._model.name
        self.texts = 0

    def embed(self, texts: Sequence[str]) -> Any:
        self.texts += len(texts)
        return self._model.embed(texts)


def notes(count: int, seed: int, sentences: int = 1) -> list[dict[str, str]]:
    pick = random.Random(seed).choice

    def sentence() -> str:
        return f"Then {pick(PEOPLE)} {pick(VERBS)} {pick(THINGS)} because {pick(REASONS)}."

    return [
        {"text": " ".join([f"{n}:", *(sentence() for _ in range(sentences))])} for n in range(count)
    ]


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


@contextmanager
def empty_memory(cluster: Path | None, **settings: Any) -> Iterator[Memory]:
    with tempfile.TemporaryDirectory() as folder:
        if cluster is None:
            with Memory(MemoryConfig(data=folder, **settings)) as memory:
                yield memory
            return
        from tests.support.cluster import ClusterTestBackend

        backend = ClusterTestBackend(Path(folder), servers_file=cluster)
        try:
            yield backend.open(**settings)
        finally:
            backend.close()


def rebuild_rows(cluster: Path | None, count: int, sentences: int) -> Iterator[list[str]]:
    embedder = Counting()
    embedder.embed(["Loading the model is no part of either time."])
    batch = notes(count, 0, sentences)
    words = statistics.mean(len(note["text"].split()) for note in batch)
    with empty_memory(cluster, embedder=embedder) as memory:
        ingest = seconds(lambda: (memory.space("user").save_many(batch), memory.flush()))
        assert memory.status().projections["vectors"].counts == {"passages": count}
        for name, what in (("all", "every projection"), ("vectors", "the vectors")):
            embedder.texts = 0
            took = statistics.median(seconds(lambda n=name: memory.rebuild(n)) for _ in range(3))
            yield [
                f"Ingest {count:,} notes of {words:.0f} words, then rebuild {what}",
                f"{ingest:.2f} s",
                f"{took:.2f} s",
                f"{ingest / took:.1f}x faster, {embedder.texts} texts embedded",
            ]


def fill(memory: Memory, rest: int) -> int:
    """Interleave the measured space with the rest. Return a position half way through it."""
    positions = []
    for part in range(10):
        positions.append(memory.space("user").save_many(notes(SPACE_EVENTS // 10, part)).position)
        for other in range(10):
            memory.space(f"other-{other}").save_many(notes(rest // 100, other))
    memory.flush()
    return positions[4]


def travel_rows(cluster: Path | None) -> Iterator[list[str]]:
    def as_of(user: Space, middle: int, round: int) -> float:
        # Another position each round, so that no cache answers.
        return seconds(lambda: user.as_of(middle - round).search("red kayak"))

    def rollback(user: Space, middle: int, round: int) -> float:
        began = time.perf_counter()
        undone = user.rollback(to=middle)
        user.search("red kayak")
        took = time.perf_counter() - began
        user.rollback(to=undone.undo)
        return took

    with ExitStack() as stack:
        memories = [stack.enter_context(empty_memory(cluster, embedder=None)) for _ in range(2)]
        middles = [fill(memories[0], REST), fill(memories[1], REST * GROWTH)]
        for label, measure in (("`as_of`", as_of), ("`rollback`", rollback)):
            times: list[list[float]] = [[], []]
            # In turns, so that a change in the machine's load falls on both alike.
            for round in range(ROUNDS):
                for memory, middle, each in zip(memories, middles, times, strict=True):
                    each.append(measure(memory.space("user"), middle, round))
                    memory.flush()
            small, large = map(statistics.median, times)
            yield [
                f"{label} and a search in a space of {SPACE_EVENTS:,} events, beside "
                f"{REST:,} others and then {REST * GROWTH:,}",
                f"{1000 * small:.0f} ms",
                f"{1000 * large:.0f} ms",
                f"{large / small:.2f}x the time",
            ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", type=Path, help="a cluster's mnemolog.toml")
    cluster = parser.parse_args().config
    print("| Measure | First | Second | Result |\n|---|---|---|---|")
    for rows in (
        rebuild_rows(cluster, 1000, 1),
        rebuild_rows(cluster, 1000, 5),
        travel_rows(cluster),
    ):
        for row in rows:
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
