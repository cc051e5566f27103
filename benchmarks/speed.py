"""Search, save and import speed, through the public API, beside the peers in the same run.

    python -m benchmarks.speed DATA [search] [scale] [neighbours] [save] [import]

Queries are LoCoMo's questions, each asked once, and embedded by the default model. Memories are
pairs of LoCoMo messages. To save minutes, their vectors are those of 500 real messages plus
noise, for every system alike; the import row alone embeds what it stores.
"""

import random
import sqlite3
import sys
import tempfile
import time
import zlib
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.peers import LangGraph, Mem0, Mnemolog, read
from mnemolog import MemoryConfig

QUERIES, ROUND = 200, 20


class Bench:
    def __init__(self, data):
        self.data = Path(data)
        files = sorted((self.data / "locomo").glob("*.jsonl"))
        rows = [row for file in files for row in read(file)]
        self.messages = [row["content"] for row in rows if "content" in row]
        questions = sorted({row["question"] for row in rows if "question" in row})
        self.questions = random.Random(0).sample(questions, QUERIES)
        self.model = MemoryConfig().embedder.build()
        self.name = self.model.name
        self.pool = self.model.embed(self.messages[:500])
        self.loading = False

    def embed(self, texts):
        if not self.loading:
            return self.model.embed(texts)
        near = self.pool[[zlib.crc32(text.encode()) % len(self.pool) for text in texts]]
        return near + np.random.default_rng(len(texts)).normal(0, 0.02, near.shape).astype("f4")

    def texts(self, count, seed=0):
        pick = random.Random(seed).choice
        return {f"m{n}": f"{pick(self.messages)} {pick(self.messages)}" for n in range(count)}

    @contextmanager
    def loaded(self, system, count, other_spaces=0):
        with tempfile.TemporaryDirectory() as folder, closing(system(folder, self)) as store:
            self.loading, store.folder = True, folder
            for other in range(other_spaces):
                store.load(f"other{other}", self.texts(count, seed=other + 1))
            store.load("u", self.texts(count))
            self.loading = False
            store.search("u", "warm up")
            yield store


def p50s(calls, inputs, between=lambda: None):
    """Median milliseconds of each call. They take turns, so that drift falls on all alike."""
    times = [[] for _ in calls]
    for start in range(0, len(inputs), ROUND):
        for call, taken in zip(calls, times, strict=True):
            for item in inputs[start : start + ROUND]:
                began = time.perf_counter()
                call(item)
                taken.append(1000 * (time.perf_counter() - began))
            between()
    return [median(taken) for taken in times]


def searches(*stores):
    return [lambda query, store=store: store.search("u", query) for store in stores]


def row(measure, ours, other, theirs, unit="ms"):
    print(f"| {measure} | {ours:.2f} {unit} | {other}: {theirs:.2f} {unit} | {ours / theirs:.2f} |")


def search(bench):
    with bench.loaded(Mnemolog, 1000) as ours, bench.loaded(Mem0, 1000) as mem0:
        calls = [*searches(ours, mem0), lambda query: bench.model.embed([query])]
        mine, theirs, embedding = p50s(calls, bench.questions)
    row("Search p50, 1,000 memories", mine, "embedding the query", embedding)
    row("Search p50, 1,000 memories", mine, "mem0", theirs)
    with bench.loaded(Mnemolog, 10_000) as ours, bench.loaded(LangGraph, 10_000) as peer:
        mine, theirs = p50s(searches(ours, peer), bench.questions)
    row("Search p50, 10,000 memories", mine, "SqliteStore", theirs)


def serve(folder, questions):
    """In a new process: the first search's seconds, the p50 of the rest, and the peak memory."""
    with closing(Mnemolog(folder, "local")) as store:
        began = time.perf_counter()
        store.search("u", "warm up")
        first = time.perf_counter() - began
        (p50,) = p50s(searches(store), questions)
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    return first, p50, peak / 1024


def scale(bench):
    found = []
    for count in (10_000, 100_000):
        spawned = ProcessPoolExecutor(1, get_context("spawn"))
        with bench.loaded(Mnemolog, count) as store, spawned:
            found.append(spawned.submit(serve, store.folder, bench.questions).result())
    (small_first, small, small_peak), (first, large, peak) = found
    row("Search p50, 100,000 memories", large, "at 10,000", small)
    row("Peak memory, 100,000 memories", peak, "at 10,000", small_peak, "MB")
    row("A process's first search, 100,000 memories", first, "at 10,000", small_first, "s")


def saves(*stores):
    return [lambda text, store=store: store.save("u", text) for store in stores]


def neighbours(bench):
    with bench.loaded(Mnemolog, 1000, 10) as crowded, bench.loaded(Mnemolog, 1000) as alone:
        among, without = p50s(searches(crowded, alone), bench.questions)
        row("Search p50, ten times more in other spaces", among, "alone", without)

        def settle():
            crowded.memory.flush()
            alone.memory.flush()

        among, without = p50s(saves(crowded, alone), bench.messages[:QUERIES], settle)
        row("Save p50, ten times more in other spaces", among, "alone", without)


def save(bench):
    with ExitStack() as stack:
        ours, mem0 = (stack.enter_context(bench.loaded(s, 100)) for s in (Mnemolog, Mem0))
        bare = sqlite3.connect(f"{ours.folder}/bare.db", isolation_level=None)
        stack.callback(bare.close)
        bare.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE t (a)")
        calls = [*saves(ours, mem0), lambda text: bare.execute("INSERT INTO t VALUES (?)", [text])]
        mine, theirs, insert = p50s(calls, bench.messages[:400], ours.memory.flush)
    row("Durable save p50", mine, "bare SQLite insert", insert)
    row("Durable save p50", mine, "mem0's add, which also indexes", theirs)


class Recording:
    def __init__(self, model):
        self.name, self.model, self.texts = model.name, model, []

    def embed(self, texts):
        self.texts += texts
        return self.model.embed(texts)


def import_(bench):
    for name, pattern in (("LoCoMo", "locomo/*"), ("one BEAM chat", "beam/chat-2")):
        recording = Recording(bench.model)
        with tempfile.TemporaryDirectory() as folder, closing(Mnemolog(folder, recording)) as ours:
            began = time.perf_counter()
            for file in sorted(bench.data.glob(f"{pattern}.messages.jsonl")):
                ours.memory.space(file.name).import_file(file)
            ours.memory.flush()
            whole = time.perf_counter() - began
        began = time.perf_counter()
        bench.model.embed(recording.texts)
        bare = time.perf_counter() - began
        count = len(recording.texts)
        row(f"Import until searchable, {name}", count / whole, "bare", count / bare, "chunks/s")


if __name__ == "__main__":
    parts = {f.__name__.strip("_"): f for f in (search, scale, neighbours, save, import_)}
    bench = Bench(sys.argv[1])
    print("| Measure | mnemolog | Beside | Ratio |\n|---|---|---|---|")
    for part in sys.argv[2:] or parts:
        parts[part](bench)
        sys.stdout.flush()
