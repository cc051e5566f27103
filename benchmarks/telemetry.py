"""What instrumentation adds to a search while no exporter is set.

    python -m benchmarks.telemetry [ROUNDS]

Each round runs the same searches with the instrumentation and with it patched out, in alternating
order, and takes the process's CPU time. "library" has no provider. "serve" has the SDK set up for
/metrics, and calls the ASGI app with no socket, which would add the same to both sides.
"""

import asyncio
import json
import random
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, nullcontext
from multiprocessing import get_context
from statistics import median, quantiles
from types import SimpleNamespace
from unittest.mock import patch

from benchmarks.notes import NOTES
from mnemolog import Memory, MemoryConfig
from mnemolog.models import embedder
from mnemolog.reads import reading

MEMORIES, SEARCHES = 1000, 10
CASES = {
    "default embedder": {"cache_size": 0},
    "keywords alone": {"cache_size": 0, "embedder": None},
    "from the cache": {"embedder": None},
}


def bare():
    """Every hook on a search's path. What is left is four calls that do nothing."""
    stack, nothing, idle = ExitStack(), lambda *_: None, nullcontext()
    for target, name, value in [
        (reading, "is_tracing", nothing),
        (reading.metrics, "measured", SimpleNamespace(set=nothing, get=nothing, reset=nothing)),
        (reading.Reading, "_report", nothing),
        (reading.metrics.CACHE, "count", nothing),
        (embedder, "embedding", lambda *_: idle),
    ]:
        stack.enter_context(patch.object(target, name, value))
    return stack


def in_library(memory):
    space = memory.space("u")

    def search(queries):
        for query in queries:
            space.search(query)

    return search, search


def in_serve(memory):
    from mnemolog.apps.http.app import create_app
    from mnemolog.apps.http.observing import Observed

    observed, plain, loop = create_app(memory.aio), create_app(memory.aio), asyncio.new_event_loop()
    plain.user_middleware = [m for m in plain.user_middleware if m.cls is not Observed]
    memory.monitor()

    def through(app):
        async def search(queries):
            for query in queries:
                await post(app, json.dumps({"query": query}).encode())

        return lambda queries: loop.run_until_complete(search(queries))

    return through(observed), through(plain)


async def post(app, body):
    async def receive():
        return {"type": "http.request", "body": body}

    async def send(message):
        assert message.get("status", 200) == 200

    headers = [(b"host", b"127.0.0.1"), (b"content-type", b"application/json")]
    scope = {"type": "http", "method": "POST", "path": "/v1/search", "query_string": b"space=u"}
    await app(scope | {"headers": headers}, receive, send)


def measure(where, settings, rounds):
    """Microseconds a search without instrumentation, and what it added in each round."""
    from mnemolog.telemetry.export import exporting

    pick = random.Random(0)
    notes = [{"text": " ".join(pick.sample(list(NOTES), 2))} for _ in range(MEMORIES)]
    with (
        exporting("benchmark", scraped=where == "serve"),
        tempfile.TemporaryDirectory() as folder,
        Memory(MemoryConfig(data=folder, **settings)) as memory,
    ):
        memory.space("u").save_many(notes)
        memory.flush()
        instrumented, plain = (in_serve if where == "serve" else in_library)(memory)

        def timed(search, queries):
            began = time.process_time()
            search(queries)
            memory.query("none")  # Writes the searches' records, which are part of their cost.
            return (time.process_time() - began) / len(queries) * 1e6

        for search in (instrumented, plain):
            timed(search, list(NOTES.values()))
        base, added = [], []
        for number in range(rounds):
            queries, took = pick.sample(list(NOTES.values()), SEARCHES), {}
            for is_on in (True, False) if number % 2 else (False, True):
                with nullcontext() if is_on else bare():
                    took[is_on] = timed(instrumented if is_on else plain, queries)
            base.append(took[False])
            added.append(took[True] - took[False])
    return median(base), added


def main(rounds=300):
    print("| Where | Search | CPU without | Added (95% interval) | Share |\n|---|---|---|---|---|")
    for where in ("library", "serve"):
        for case, settings in CASES.items():
            # A process can be given its meter provider only once.
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                base, added = pool.submit(measure, where, settings, rounds).result()
            medians = [median(random.Random(n).choices(added, k=rounds)) for n in range(1000)]
            low, *_, high = quantiles(medians, n=40)
            cost = f"{median(added):.0f} µs ({low:.0f} to {high:.0f})"
            share = median(added) / base
            print(f"| {where} | {case} | {base:,.0f} µs | {cost} | {share:.1%} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
