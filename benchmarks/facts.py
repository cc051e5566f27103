"""The no-model extractor on real chats: its yield, a sample to label, and what enrichment costs.

python benchmarks/facts.py DATA sample --seed 1 > sample.jsonl
python benchmarks/facts.py DATA cost

DATA holds folders of NAME.messages.jsonl. Give each line of the sample a boolean "right", and
`python benchmarks/facts.py sample.jsonl precision` counts them.
"""

import argparse
import json
import math
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median

from mnemolog import Memory, MemoryConfig


def chats(data: Path) -> dict[str, list[dict]]:
    return {
        f"{file.parent.name}/{file.name}": list(map(json.loads, file.read_text().splitlines()))
        for file in sorted(data.glob("*/*.messages.jsonl"))
    }


def load(memory: Memory, name: str, messages: list[dict]) -> None:
    for conversation in dict.fromkeys(message["conversation"] for message in messages):
        own = [message for message in messages if message["conversation"] == conversation]
        memory.space(name).short_term.add_messages(conversation, own)


def sample(data: Path, seed: int, size: int) -> None:
    facts, counts = [], Counter[tuple[str, str]]()
    with tempfile.TemporaryDirectory() as folder:
        config = MemoryConfig(data=folder, embedder=None, summaries=False)
        with Memory(config) as memory:
            for name, messages in chats(data).items():
                load(memory, name, messages)
                found = memory.space(name).semantic.facts(superseded=True)
                facts += [
                    {"fact": str(f), "quote": f.sources[0].quote, "chat": name} for f in found
                ]
                corpus = name.partition("/")[0]
                counts[corpus, "facts"] += len(found)
                counts[corpus, "messages"] += len(messages)
                counts[corpus, "read"] += sum(message["role"] == "user" for message in messages)
    for corpus in dict.fromkeys(corpus for corpus, _ in counts):
        found, messages, read = (counts[corpus, what] for what in ("facts", "messages", "read"))
        print(
            f"{corpus}: {found} facts from {messages} messages ({read} by users), "
            f"{100 * found / messages:.1f} per 100 messages",
            file=sys.stderr,
        )
    for fact in random.Random(seed).sample(facts, min(size, len(facts))):
        print(json.dumps(fact, ensure_ascii=False))


def precision(labelled: Path) -> None:
    labels = [json.loads(line)["right"] for line in labelled.read_text().splitlines()]
    count, share, z = len(labels), sum(labels) / len(labels), 1.96
    centre = (share + z**2 / (2 * count)) / (1 + z**2 / count)
    margin = z * math.sqrt(share * (1 - share) / count + z**2 / (4 * count**2)) / (1 + z**2 / count)
    interval = f"{centre - margin:.1%} to {centre + margin:.1%}"
    print(f"{sum(labels)} of {count} right: {share:.1%} (95% Wilson interval {interval})")


def cost(data: Path, rounds: int) -> None:
    """CPU seconds to import every chat and flush, with the enrichers off and on in turn."""
    histories, seconds = chats(data), {False: [], True: []}
    for enriching in [False, True] * rounds:
        with tempfile.TemporaryDirectory() as folder:
            config = MemoryConfig(data=folder, embedder=None, facts=enriching, summaries=enriching)
            with Memory(config) as memory:
                began = time.process_time()
                for name, messages in histories.items():
                    load(memory, name, messages)
                memory.flush()
                seconds[enriching].append(time.process_time() - began)
    messages = sum(map(len, histories.values()))
    for enriching, taken in seconds.items():
        each = 1000 * median(taken) / messages
        print(f"enrichers {'on' if enriching else 'off'}: {each:.2f} ms of CPU a message")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, help="the data folder, or a labelled sample")
    parser.add_argument("measure", choices=["sample", "precision", "cost"])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--size", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    if given.measure == "sample":
        sample(given.path, given.seed, given.size)
    elif given.measure == "precision":
        precision(given.path)
    else:
        cost(given.path, given.rounds)


if __name__ == "__main__":
    main()
