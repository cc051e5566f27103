"""How often the profile is right, through the public API with default settings.

    python -m benchmarks.profile_score FOLDER

The folder is a set of `prompt_score`, with NAME.statements.jsonl beside each history: a line for
each of the person's own messages, with its `id` and whether it is `lasting`. Others are small talk.
"""

import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.prompt_score import read
from mnemolog import Memory, MemoryConfig


def count(user, history, lasting):
    events = [revision.event for revision in user.history()]
    found = {e.origins[0].item for e in events if e.type == "statements.found" and e.statements}
    links = {
        tuple(origin.item for origin in event.origins): event.effect
        for event in events
        if event.type == "change.found"
    }
    replaced = {pair for pair, effect in links.items() if effect == "replaces"}
    changes = {tuple(pair) for asked in history.questions for pair in asked["changes"]}
    entries = {entry.sources[-1].id for entry in user.profile()}
    passing = {m["id"] for m in history.messages if m["role"] == "user"} - lasting
    return {
        "Lasting messages that are noted": (found & lasting, lasting),
        "Passing messages and small talk that are noted": (found & passing, passing),
        "The profile's messages that are lasting": (entries & lasting, entries),
        "Lasting messages that are in the profile": (entries & lasting, lasting),
        "Changes that are linked": (changes & links.keys(), changes),
        "Links that are among those changes": (changes & links.keys(), links),
        "Replacements that are not": (replaced - changes, replaced),
    }


def main(folder, data):
    parts, wholes = Counter(), Counter()
    with Memory(MemoryConfig.load(data=data, timeout=1800)) as memory:
        for history in read(folder):
            labels = (folder / f"{history.name}.statements.jsonl").read_bytes().splitlines()
            lasting = {row["id"] for row in map(json.loads, labels) if row["lasting"]}
            user = memory.space(history.name)
            user.import_file(folder / f"{history.name}.messages.jsonl")
            memory.flush()
            for measure, (part, whole) in count(user, history, lasting).items():
                parts[measure] += len(part)
                wholes[measure] += len(whole)
    print("| Measure | Count |\n|---|---|")
    for measure, whole in wholes.items():
        print(f"| {measure} | {parts[measure]} of {whole} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch))
