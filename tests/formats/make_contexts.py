"""Make a whole folder with recorded contexts: `python tests/formats/make_contexts.py FOLDER`.

v1-contexts was made by the release of format 1. It has its tiers, so it is opened as an upgrade is.
"""

import json
import sys
from datetime import UTC, datetime
from pathlib import Path

from mnemolog import Memory, MemoryConfig

NOW = datetime(2026, 3, 1, 12, tzinfo=UTC)
LONG = " ".join(f"Shelf {n} holds {n * 7} jars." for n in range(150))


def make(folder):
    with Memory(MemoryConfig(data=folder / "memory", embedder=None), clock=lambda: NOW) as memory:
        user, say = memory.space("user"), memory.space("user").short_term.add_message
        user.save("I live in Oslo", id="home", at="2025-01-10T09:00Z")
        user.save(f"{LONG} The kayak is in the shed. {LONG}", id="long")
        user.save("İstanbul'da ılık bir gün", id="turkish")
        say("old", "user", "From now on, celsius only please", at="2025-02-01T09:00Z")
        say("old", "user", 'My kayak is "red" <and> fast', name="Ann Lee")
        say("old", "assistant", "<think>A kayak, then.</think>What a kayak!")
        say("chat", "user", "Good day")
        user.long_term.store_decision("Rent a kayak?", {"days": 2}, result="rent")
        memory.space("club").save("Kayak hire is 20 a day")
        built = [
            user.build_context(
                "chat", message="kayak", shared=["club"], budget=400, score_threshold=0
            ),
            user.build_context("new", message="Where do I live?", system="Be kind."),
        ]
        memory.flush()
    prompts = json.dumps({each.query_id: each.messages for each in built}, indent=1)
    (folder / "prompts.json").write_text(f"{prompts}\n")


if __name__ == "__main__":
    make(Path(sys.argv[1]))
