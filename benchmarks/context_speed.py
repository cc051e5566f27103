"""What a context and a profile cost beside a search, through the public API with default settings.

    python -m benchmarks.context_speed DATA [FOLDER_TO_KEEP_THE_IMPORTS_IN]

The memories are Memora's messages, which are short, so that a context holds many. The queries are
PrefEval's questions, each asked once of each call. Every vector is the default model's.
"""

import json
import sys
import tempfile
from pathlib import Path

from benchmarks.prompt_score import read
from benchmarks.speed import p50s, row
from mnemolog import Memory, MemoryConfig

SIZES = (1_000, 10_000)


def fill(memory, space, messages, folder):
    file = Path(folder, "messages.jsonl")
    file.write_text("".join(f"{json.dumps(message)}\n" for message in messages))
    memory.space(space).import_file(file)
    memory.flush()
    return memory.space(space)


def main(data, folder):
    messages = [
        message | {key: f"{history.name}/{message[key]}" for key in ("id", "conversation")}
        for history in read(data / "memora")
        for message in history.messages
    ]
    questions = [asked["question"] for h in read(data / "prefeval") for asked in h.questions]
    with Memory(MemoryConfig.load(data=folder, timeout=1800)) as memory:
        spaces = [fill(memory, f"speed-{n}", messages[:n], folder) for n in SIZES]
    print("| Measure | mnemolog | Beside | Ratio |\n|---|---|---|---|")
    with Memory(MemoryConfig.load(data=folder)) as memory:
        spaces = [memory.space(space.name) for space in spaces]
        for size, user in zip(SIZES, spaces, strict=True):
            user.build_context("new", message="What is there to warm up with?")
            calls = [lambda query, u=user: u.build_context("new", message=query), user.search]
            context, search = p50s(calls, questions, memory.flush)
            row(f"Context p50, {size:,} memories", context, "search", search)
        small, large = p50s([lambda _, u=user: u.profile() for user in spaces], questions)
        row(f"Profile p50, {SIZES[1]:,} messages", large, f"at {SIZES[0]:,}", small)
    with Memory(MemoryConfig.load(data=folder, cache_size=0)) as memory:
        spaces = [memory.space(space.name) for space in spaces]
        small, large = p50s([lambda _, u=user: u.profile() for user in spaces], questions)
        row(f"The same, not cached, {SIZES[1]:,} messages", large, f"at {SIZES[0]:,}", small)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(sys.argv[2] if sys.argv[2:] else scratch))
