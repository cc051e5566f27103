"""What the benchmarks with a real chat model share: its settings, and the labels of its output.

A file of labels holds only digests, and so none of the data's words.
"""

import argparse
import hashlib
import json
import math
from pathlib import Path
from typing import Any

Row = dict[str, Any]


def rows(file: Path) -> list[Row]:
    return [json.loads(line) for line in file.read_bytes().splitlines()]


def write_rows(file: Path, found: list[Row]) -> None:
    file.write_text("".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in found), "utf-8")


def add_model_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", help="its name at the server")
    parser.add_argument("--base-url", help="any OpenAI-compatible server")
    parser.add_argument("--api-key", help="for a server that wants one")


def key_of(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).casefold().encode()).hexdigest()[:16]


def label(found: list[Row], labels: Path) -> bool:
    """Give each row its "right". One that has it adds to the labels. False if any lack it."""
    known = json.loads(labels.read_text()) if labels.exists() else {}
    added = {row["key"]: row["right"] for row in found if row.get("right") is not None}
    if added.items() - known.items():
        labels.write_text(json.dumps(dict(sorted((known | added).items())), indent=0) + "\n")
    for row in found:
        row["right"] = (known | added).get(row["key"])
    missing = [row for row in found if row["right"] is None]
    for row in missing:
        print(json.dumps(row, ensure_ascii=False))
    if missing:
        print(f'These {len(missing)} have no label. Set "right" in the file, and score it again.')
    return not missing


def share(part: int, whole: int) -> str:
    """With its 95% Wilson interval."""
    if not whole:
        return "none of 0"
    p, z = part / whole, 1.96
    centre = (p + z**2 / (2 * whole)) / (1 + z**2 / whole)
    margin = z * math.sqrt(p * (1 - p) / whole + z**2 / (4 * whole**2)) / (1 + z**2 / whole)
    return f"{part} of {whole}, {p:.0%} ({centre - margin:.0%} to {centre + margin:.0%})"
