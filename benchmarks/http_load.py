"""64 clients save and search through `mnemolog serve` on loopback, for a minute.

    python -m benchmarks.http_load [--seconds 60] [--clients 64] [--embedder none]

It starts its own server on a temporary folder. Each client shows an API key with every
request, and in turn saves a note under an idempotency key and searches its space. Another asks
/health ten times a second. The server is then killed, and every acknowledged save is looked for.
The exit status is 1 if a request failed, a save was lost, or health was slower than a search.
"""

import argparse
import asyncio
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

import aiohttp

from mnemolog import Memory, MemoryConfig

PEOPLE = ["Ada", "Bruno", "Chen", "Dalia", "Emeka", "Freya", "Goran", "Hana"]
DEEDS = ["repaired", "borrowed", "painted", "sold", "ordered", "photographed", "lost", "found"]
THINGS = ["kayak", "violin", "telescope", "bicycle", "teapot", "ladder", "printer", "tent"]
PLACES = ["harbour", "market", "station", "library", "workshop", "orchard", "museum", "office"]


@dataclass
class Run:
    session: aiohttp.ClientSession
    ends: float = 0
    seconds: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    failures: Counter[str] = field(default_factory=Counter)
    # For each space, the text of each acknowledged id.
    saved: dict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))
    degraded: int = 0

    async def timed(self, name: str, method: str, path: str, **options: Any) -> Any:
        began = time.perf_counter()
        try:
            async with self.session.request(method, path, **options) as response:
                response.raise_for_status()
                answer = await response.json()
        except (aiohttp.ClientError, TimeoutError) as error:
            self.failures[f"{name}: {getattr(error, 'status', type(error).__name__)}"] += 1
            return None
        self.seconds[name].append(time.perf_counter() - began)
        return answer

    async def agent(self, number: int) -> None:
        space, pick, turn = f"user-{number}", random.Random(number).choice, 0
        while time.monotonic() < self.ends:
            turn += 1
            text = f"{pick(PEOPLE)} {pick(DEEDS)} {pick(THINGS)} {turn} at the {pick(PLACES)}."
            once = {"Idempotency-Key": str(turn)}
            path = f"/v1/records?space={space}"
            if saved := await self.timed("save", "POST", path, json={"text": text}, headers=once):
                self.saved[space][saved["id"]] = text
            query = {"query": f"Who {pick(DEEDS)} a {pick(THINGS)} at the {pick(PLACES)}?"}
            if found := await self.timed("search", "POST", f"/v1/search?space={space}", json=query):
                self.degraded += found["degraded"]

    async def watch(self) -> None:
        while time.monotonic() < self.ends:
            await self.timed("health", "GET", "/health")
            await asyncio.sleep(0.1)


async def load(url: str, key: str, clients: int, seconds: float) -> tuple[Run, float]:
    async with aiohttp.ClientSession(
        url,
        headers={"Authorization": f"Bearer {key}"},
        connector=aiohttp.TCPConnector(limit=0),
        timeout=aiohttp.ClientTimeout(total=120),
    ) as session:
        # The model loads at its first use, which is not what is measured.
        warm = Run(session)
        await warm.timed("save", "POST", "/v1/records?space=warm", json={"text": "A kayak."})
        await warm.timed("search", "POST", "/v1/search?space=warm", json={"query": "boat"})
        began = time.monotonic()
        run = Run(session, began + seconds, failures=warm.failures)
        await asyncio.gather(run.watch(), *map(run.agent, range(clients)))
        return run, time.monotonic() - began


def lost(folder: str, saved: dict[str, dict[str, str]]) -> int:
    with Memory(MemoryConfig(data=folder, embedder=None)) as memory:
        return sum(
            getattr(memory.space(space).get(id), "text", None) != text
            for space, notes in saved.items()
            for id, text in notes.items()
        )


def percentile(seconds: list[float], share: float) -> float:
    return 1000 * sorted(seconds)[int(share * (len(seconds) - 1))] if seconds else float("nan")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--embedder", help="A provider's name, or none. By default, the default.")
    options = parser.parse_args()
    environment = {k: v for k, v in os.environ.items() if not k.startswith("MNEMOLOG_")}
    if options.embedder:
        environment["MNEMOLOG_EMBEDDER"] = options.embedder

    with tempfile.TemporaryDirectory() as folder:

        def start(*arguments: str) -> "subprocess.Popen[bytes]":
            line = [sys.executable, "-m", "mnemolog", *arguments, "--data", folder, "--json"]
            return subprocess.Popen(line, stdout=subprocess.PIPE, env=environment)

        key = json.loads(start("keys", "create", "--all-spaces").communicate()[0])["key"]
        with start("serve", "--port", "0") as server:
            try:
                assert server.stdout is not None
                url = json.loads(server.stdout.readline())["url"]
                run, elapsed = asyncio.run(load(url, key, options.clients, options.seconds))
            finally:
                server.kill()
        missing = lost(folder, run.saved)

    print(f"{options.clients} clients, {elapsed:.0f} s, embedder: {options.embedder or 'default'}")
    print(f"{'':8}{'requests':>10}{'a second':>10}{'p50 ms':>10}{'p95 ms':>10}{'p99 ms':>10}")
    for name in ("save", "search", "health"):
        times = run.seconds[name]
        cuts = "".join(f"{percentile(times, share):10.1f}" for share in (0.5, 0.95, 0.99))
        print(f"{name:8}{len(times):10,}{len(times) / elapsed:10.1f}{cuts}")
    print(f"failed: {dict(run.failures) or 0}; lost: {missing}; degraded searches: {run.degraded}")
    quick = all(
        percentile(run.seconds["health"], share) < percentile(run.seconds["search"], share)
        for share in (0.5, 0.95, 0.99)
    )
    return int(bool(run.failures or missing or not quick))


if __name__ == "__main__":
    sys.exit(main())
