"""How long the inspector's views take on one large space.

python benchmarks/inspector.py [--events 100000] [--keep FOLDER] prints a Markdown table. It makes
the requests that the page makes, in the order of a visit, to a server in this process. So the CPU
time includes the work that they leave to the projectors.
"""

import argparse
import random
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from fastapi.testclient import TestClient

from mnemolog import Memory, MemoryConfig, Space
from mnemolog.apps.http.app import create_app

SPACE, TURNS, NOTES = "user", 40, 10
QUESTION = "Who repaired the red kayak in Porto?"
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
    user.working.update_task_status(task.id, "running", current_step=sentence())
    return user.save(f"I live in {pick(NAMES)}.", id=f"home-{number}").position


def settings(folder: Path) -> MemoryConfig:
    """The recorded reads are weeks old, and must still be there."""
    return MemoryConfig(data=folder, embedder=None, query_retention="3650d")


def build(folder: Path, events: int) -> None:
    """A conversation an hour. One search and one context are made nine tenths of the way in."""
    now = datetime.now(UTC) - timedelta(hours=events / (TURNS + NOTES))
    with Memory(settings(folder), clock=lambda: now) as memory:
        user, number, position = memory.space(SPACE), 0, 0
        while position < events:
            now += timedelta(hours=1)
            before, position, number = position, converse(user, number), number + 1
            if before < 0.9 * events <= position:
                memory.flush()
                user.search(QUESTION)
                user.build_context(f"chat-{number - 1}", message=QUESTION, budget=1000)
        memory.flush()


@contextmanager
def timed(what: str) -> Iterator[None]:
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"| {what} | {wall:.2f} | {cpu:.2f} |", flush=True)


def visit(memory: Memory, api: TestClient) -> None:
    def get(path: str, **params: Any) -> Any:
        params |= {} if "id" in params else {"space": SPACE}
        return api.get(f"/v1/{path}", params=params).raise_for_status().json()

    def tiers(**at: int) -> None:
        for name in ("short_term", "working", "long_term"):
            get("inspector/tier", name=name, **at)
        get("inspector/moment", **at)

    def undo(what: str, route: str, **body: Any) -> None:
        with timed(f"Preview {what}"):
            assert get("inspector/preview", **body)["changes"]
        with timed("Apply it, and search once every tier has followed"):
            api.post(f"/v1/{route}", params={"space": SPACE}, json=body).raise_for_status()
            memory.flush()
            assert get("inspector/search", query=QUESTION)["hits"]

    search, context = (query.id for _, query in memory.queries(SPACE))
    with timed("Timeline, the first view of the space"):
        assert get("inspector/timeline")["items"]
    with timed("The server reads the whole space, behind that view"):
        last = get("inspector/pulse")["last_save"]
    with timed("Timeline, filtered by a text that is not there"):
        get("inspector/timeline", text="zeppelin")
    with timed("Search, the first"):
        assert get("inspector/search", query=QUESTION)["hits"]
    with timed("A past search, with its hits and scores"):
        assert all(get("inspector/query", id=search)["writes"])
    with timed("A past context, with its prompt"):
        get("inspector/query", id=context)
        assert not get("inspector/prompt", id=context)["erased"]
    with timed("The same context today"):
        assert not get("inspector/today", id=context)["error"]
    with timed("An event"):
        get("inspector/event", item="note-7-0")
    with timed("Tiers, the first view"):
        stops = [position for position, *_ in get("inspector/stops")]
        tiers()
        get("inspector/tier", name="semantic")
    with timed("The slider moved a tenth back: three tiers"):
        tiers(at=last - last // 10)
    with timed("The semantic tier there, the first fold of the graph"):
        get("inspector/tier", name="semantic", at=last - last // 10)
    with timed("The slider moved half way back: all four"):
        tiers(at=last // 2)
        get("inspector/tier", name="semantic", at=last // 2)
    with timed("Compare, across a hundredth of the log"):
        assert get("inspector/diff", start=last - last // 100)["changes"]
    with timed("Graph"):
        assert get("inspector/graph")["facts"]
    with timed("Health"):
        api.get("/v1/status").raise_for_status()
    undo("the revert of a note", "revert", ids=["note-7-0"])
    undo("the revert of an early conversation with facts", "revert", conversation="chat-9")
    undo("a rollback of a hundredth of the log", "rollback", to=stops[-len(stops) // 100])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=100_000)
    parser.add_argument("--keep", type=Path, help="build the space here once, and use a copy")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        built = options.keep or Path(scratch, "built")
        if not built.exists():
            build(built, options.events)
        folder = shutil.copytree(built, Path(scratch, "copy"))
        with Memory(settings(folder)) as memory:
            print("| Request | Wall, s | CPU, s |\n|---|---|---|")
            with TestClient(create_app(memory.aio), base_url="http://127.0.0.1") as api:
                visit(memory, api)


if __name__ == "__main__":
    main()
