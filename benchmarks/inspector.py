"""How long the inspector's views take in Chromium, in a space of 10,000 events and one of 100,000.

    python -m benchmarks.inspector FOLDER [--cluster]

It prints a Markdown table. The spaces are made once and kept: in the folder or, with --cluster, in
a namespace of their own on the servers of MNEMOLOG_CONFIG. It needs the dev extra, and chromium.
"""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import urlencode

from playwright.sync_api import Page, sync_playwright

from benchmarks.past_fill import served
from mnemolog import Memory, MemoryConfig, Space
from mnemolog.client.deployment import Deployment
from mnemolog.errors import NotFound

# The first is visited only to warm the server up.
SIZES = (500, 10_000, 100_000)
TURNS, NOTES = 40, 10
QUESTION = "Who repaired the red kayak in Porto?"
# The recorded reads are weeks old, and must still be there.
RETENTION = "3650d"
FIRST = "Memories, the first view"
LOADED = "main .heading"
# Playwright's own waits look ever less often, which would round the times up.
SETTLED = """async (selector) => {
  const end = performance.now() + 60_000;
  while (!document.querySelector(selector) || document.querySelector(".loading, [aria-busy]")) {
    if (performance.now() > end) throw new Error(`${selector} never settled`);
    await new Promise(requestAnimationFrame);
  }
}"""
PEOPLE = ("Ann", "my brother", "the landlord", "our team", "the dentist", "a neighbour")
VERBS = ("booked", "cancelled", "recommended", "paid for", "asked about", "forgot", "repaired")
THINGS = ("the ferry", "a red kayak", "the tax form", "two tickets", "the gate", "a standing desk")
REASONS = ("it rained all week", "the price went up", "nobody answered", "the old one broke")
FACTS = ("I live in {}.", "I love {}.", "I work at {}.", "My sister lives in {}.")
NAMES = ("Porto", *(a + b for a in ("Bel", "Cor", "Dun", "Mar") for b in ("ham", "wick", "by")))


def converse(user: Space, number: int) -> int:
    """One conversation, with its notes and its task. Two of its turns state a fact."""
    chance, chat = random.Random(number), f"chat-{number}"
    pick = chance.choice

    def sentence() -> str:
        return f"Then {pick(PEOPLE)} {pick(VERBS)} {pick(THINGS)} because {pick(REASONS)}."

    def turn(n: int) -> dict[str, str]:
        fact = pick(FACTS).format(pick(NAMES)) if n % 20 == 0 else ""
        return {"role": ("user", "assistant")[n % 2], "content": f"{sentence()} {fact}"}

    user.short_term.add_messages(chat, [turn(n) for n in range(TURNS)])
    user.save_many({"text": sentence(), "id": f"note-{number}-{n}"} for n in range(NOTES))
    task = user.working.create_task("errand", conversation=chat)
    with suppress(NotFound):  # Redis goes by its own clock, and has dropped it.
        user.working.update_task_status(task.id, "running", current_step=sentence())
    return user.save(f"I live in {pick(NAMES)}.", id=f"home-{number}").position


def settings(folder: Path, cluster: bool) -> MemoryConfig:
    own = {"embedder": None, "query_retention": RETENTION, "timeout": 250}
    if not cluster:
        return MemoryConfig(data=folder / "memory", **own)
    servers = MemoryConfig.load(os.environ["MNEMOLOG_CONFIG"]).cluster
    config = MemoryConfig(cluster=servers.model_copy(update={"namespace": "inspector"}), **own)
    Deployment(config).init()
    return config


def build(config: MemoryConfig, events: int) -> dict[str, object]:
    """A conversation an hour. One context is built nine tenths of the way in."""
    now = datetime.now(UTC) - timedelta(hours=events / (TURNS + NOTES))
    with Memory(config, clock=lambda: now) as memory:
        user, number, query = memory.space(f"user-{events}"), 0, None
        first = position = user.save("I am allergic to peanuts.").position
        while position < first + events:
            now += timedelta(hours=1)
            position, number = converse(user, number), number + 1
            if number % 20 == 0:  # What is derived belongs among its sources, and counts too.
                memory.flush()
            if query is None and position >= first + 0.9 * events:
                query = user.build_context(f"chat-{number - 1}", message=QUESTION, budget=1000)
        memory.flush()
        return {"query": query.query_id, "first": first, "last": user.position()}


@contextmanager
def serving(config: MemoryConfig) -> Iterator[str]:
    variables = {"MNEMOLOG_EMBEDDER": "none", "MNEMOLOG_QUERY_RETENTION": RETENTION}
    where = [] if config.cluster else ["--data", str(config.data)]
    if config.cluster:
        variables["MNEMOLOG_CLUSTER__NAMESPACE"] = config.cluster.namespace
    line = [sys.executable, "-m", "mnemolog", "serve", *where, "--port", "0", "--json"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, env=os.environ | variables) as process:
        try:
            yield json.loads(process.stdout.readline())["url"]
        finally:
            process.terminate()


def visit(page: Page, url: str, size: int, made: dict) -> Iterator[tuple[str, float]]:
    """Each step, with the seconds until nothing in the page is loading. Nothing is changed."""
    last, span = made["last"], made["last"] - made["first"]

    def settled(selector: str) -> None:
        page.evaluate(SETTLED, selector)
        assert not page.locator(".alert").all_inner_texts()

    def view(name: str, shows: str = LOADED, **params: object) -> float:
        page.goto("about:blank")
        began = time.perf_counter()
        page.goto(f"{url}/#/{name}?{urlencode({'space': f'user-{size}'} | params)}")
        settled(shows)
        return time.perf_counter() - began

    def preview(button: str) -> float:
        began = time.perf_counter()
        page.get_by_role("button", name=button, exact=True).click()
        settled("dialog .changes")
        return time.perf_counter() - began

    yield FIRST, view("memories", ".entry")
    assert "peanuts" in page.locator(".entry").first.inner_text()
    yield "Memories, again", view("memories")
    yield "Memories, a search that finds much", view("memories", q="red kayak")
    yield "A conversation", view("conversation", id="chat-3")
    yield "A memory", view("memory", id="home-3")
    yield "The preview of its delete", preview("Delete")
    yield "Timeline", view("timeline", ".row")
    yield "An old event", view("event", item="note-3-0")
    yield "The preview of its revert", preview("Revert this memory")
    yield "Graph", view("graph", ".node")
    yield "Tiers", view("tiers")
    yield "Tiers, 1,000 events back", view("tiers", at=last - 1000)
    yield "Compare, across those", view("diff", ".change", start=last - 1000)
    yield "Search, the first", view("search", ".hit", q=QUESTION)
    yield "Try a message", view("try", ".messages", message=QUESTION)
    yield "An old context, with its prompt", view("query", ".messages", id=made["query"])
    yield "Memories, a search that finds nothing", view("memories", q="zeppelin")
    yield "Timeline, likewise", view("timeline", ".empty", text="zeppelin")
    yield "Tiers, half way back, with the graph", view("tiers", at=last - span // 2)


def measure(config: MemoryConfig, made: dict, rounds: int) -> dict[str, dict[int, list[float]]]:
    """Each visit has a new server. Later rounds take only the first view."""
    times: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-background-networking"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page()
        for round in range(rounds):
            for size in SIZES[1:]:
                with serving(config) as url:
                    next(visit(page, url, SIZES[0], made[str(SIZES[0])]))
                    for step, seconds in visit(page, url, size, made[str(size)]):
                        times[step][size].append(seconds)
                        print(f"{size:,}: {step}, {seconds:.2f}", file=sys.stderr)
                        if round:
                            break
                    page.goto("about:blank")
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cluster", action="store_true")
    parser.add_argument("--rounds", type=int, default=7)
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    config = settings(given.folder, given.cluster)
    mark = given.folder / ("cluster.json" if given.cluster else "embedded.json")
    with served(config):
        if not mark.exists():
            mark.write_text(json.dumps({size: build(config, size) for size in SIZES}))
        times = measure(config, json.loads(mark.read_text()), given.rounds)
    print(
        "| Seconds |", " | ".join(f"{size:,}" for size in SIZES[1:]), "| Ratio |\n|---|---|---|---|"
    )
    for step, by_size in times.items():
        small, large = map(statistics.median, by_size.values())
        print(f"| {step} | {small:.2f} | {large:.2f} | {large / small:.1f} |")


if __name__ == "__main__":
    main()
