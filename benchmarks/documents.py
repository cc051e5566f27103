"""What a sync of an unchanged folder costs, beside its first import.

    python -m benchmarks.documents [--documents 1000] [--no-embedder]

Each document has four sections of made-up words. Seven in ten are Markdown, and the rest are HTML
and text. Both times are wall time in a fresh process, until every tier has applied the writes.
"""

import argparse
import json
import random
import tempfile
import time
from pathlib import Path

from benchmarks.past import fresh
from benchmarks.scale_workload import text
from mnemolog import Memory, MemoryConfig

_FORMS = {".md": "## {}\n\n{}\n\n", ".html": "<h2>{}</h2><p>{}</p>", ".txt": "{} {}\n\n"}


def write(folder: Path, count: int) -> None:
    chance = random.Random(0)
    for number in range(count):
        suffix = ([".md"] * 7 + [".html"] * 2 + [".txt"])[number % 10]
        file = folder / f"part-{number % 20}" / f"page-{number}{suffix}"
        file.parent.mkdir(parents=True, exist_ok=True)
        sections = (_FORMS[suffix].format(text(chance, 3), text(chance, 30)) for _ in range(4))
        file.write_text("".join(sections))


def sync(config: MemoryConfig, folder: Path) -> dict[str, float]:
    with Memory(config) as memory:
        before, began = sum(memory.heads()), time.perf_counter()
        memory.space("handbook").import_file(folder)
        logged = time.perf_counter()
        memory.flush()
        return {
            "seconds until logged": round(logged - began, 3),
            "seconds": round(time.perf_counter() - began, 3),
            "events": sum(memory.heads()) - before,
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--documents", type=int, default=1000)
    parser.add_argument("--no-embedder", action="store_true")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        write(folder := Path(scratch, "handbook"), given.documents)
        settings = {"embedder": None} if given.no_embedder else {}
        config = MemoryConfig(data=Path(scratch, "memory"), timeout=600, **settings)
        for name in ("first import", "unchanged"):
            with fresh() as pool:
                print(name, json.dumps(pool.submit(sync, config, folder).result()), flush=True)


if __name__ == "__main__":
    main()
