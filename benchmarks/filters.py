"""What a filter adds to a search, and to a page of a list, in one large space.

    python -m benchmarks.filters FOLDER [--cluster] [--records 100000]

A cluster is that of MNEMOLOG_CONFIG. What is filled is kept, and used again by the next run. The
embedder costs next to nothing, so no model's time hides the filter's. Each figure is the median
wall time of calls that take turns with unfiltered ones, in a fresh process.
"""

import argparse
import json
import random
import resource
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.past import fresh, once, settings, timed, words
from benchmarks.past_fill import served
from benchmarks.scale_workload import text
from mnemolog import Memory, MemoryConfig

ROUNDS = 21
_START = datetime(2024, 1, 1, tzinfo=UTC)


def note(number: int, records: int) -> dict[str, Any]:
    chance = random.Random(number)
    metadata = {
        "n": number * 7919 % records,
        "team": f"t{chance.randrange(100)}",
        "tags": [f"tag{n}" for n in chance.sample(range(30), 3)],
        "customer": {"tier": chance.choice(["free", "free", "plus", "pro"])},
    }
    at = _START + timedelta(minutes=number)
    return {"id": f"note-{number}", "text": text(chance, 14), "metadata": metadata, "at": at}


def filters(records: int) -> dict[str, dict[str, Any]]:
    wheres = {
        "equality, 1%": {"team": "t7"},
        "range, 0.1%": {"n": {"$lt": records // 1000}},
        "range, 1%": {"n": {"$lt": records // 100}},
        "$in, 3%": {"team": {"$in": ["t1", "t2", "t3"]}},
        "range, 5%": {"n": {"$lt": records // 20}},
        "range, 7%": {"n": {"$lt": records * 7 // 100}},
        "$contains, 10%": {"tags": {"$contains": "tag3"}},
        "dotted path, 25%": {"customer.tier": "pro"},
        "$or, 55%": {"$or": [{"n": {"$gte": records // 2}}, {"tags": {"$contains": "tag3"}}]},
        "$not, 99%": {"$not": {"team": "t7"}},
        "none": {"team": {"$exists": False}},
    }
    last = {"since": _START + timedelta(minutes=records * 99 // 100)}
    return {name: {"where": where} for name, where in wheres.items()} | {"since, 1%": last}


def fill(memory: Memory, records: int) -> None:
    for start in range(0, records, 1000):
        numbers = range(start, min(start + 1000, records))
        memory.space("large").save_many(note(number, records) for number in numbers)
        memory.flush()


def measure(config: MemoryConfig, records: int) -> None:
    with Memory(config) as memory:
        user = memory.space("large")
        first = {"first search": timed(user.search, words()), "MB": _megabytes()}
        first["first filter"] = timed(partial(user.list, where={"n": {"$gt": 0}}))
        first["first on another key"] = timed(partial(user.list, where={"team": {"$gt": ""}}))
        print(json.dumps({k: round(v) for k, v in first.items()}), flush=True)
        reads = {"search": lambda **only: user.search(words(), **only), "list": user.list}
        for name, options in filters(records).items():
            row: dict[str, object] = {"filter": name}
            for operation, read in reads.items():
                pairs = [(timed(read), timed(partial(read, **options))) for _ in range(ROUNDS)]
                plain, filtered = map(median, zip(*pairs, strict=True))
                row[operation] = [round(n, 2) for n in (plain, filtered, filtered / plain)]
            print(json.dumps(row), flush=True)
        print(json.dumps({"MB with every filter": round(_megabytes())}))


def _megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cluster", action="store_true")
    parser.add_argument("--records", type=int, default=100_000)
    parser.add_argument("--fill", action="store_true", help="and measure nothing yet")
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    config = settings(given, f"filters_{given.records}")
    with served(config):
        once(given.folder / f"filters-{given.records}", fill, config, given.records)
        if not given.fill:
            with fresh() as pool:
                pool.submit(measure, config, given.records).result()


if __name__ == "__main__":
    main()
