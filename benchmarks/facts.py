"""What the built-in enrichers cost without a chat model: `python benchmarks/facts.py DATA`.

DATA holds folders of NAME.messages.jsonl.
"""

import argparse
import json
import tempfile
import time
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
    parser.add_argument("data", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    cost(given.data, given.rounds)


if __name__ == "__main__":
    main()
