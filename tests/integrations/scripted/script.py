"""What every scripted model does, and the check that is made of every framework.

A module beside this one has `chat(memory, conversation, text)`, which runs one turn of a real agent
for the space "ada". Run as a program, this runs one such turn.
"""

import importlib
import os
import subprocess
import sys
from pathlib import Path

from mnemolog import Memory, MemoryConfig

FACT = "My kayak is stored in Lisbon"
QUESTION = "Where is my kayak stored?"
UNKNOWN = "I do not know"


def answer(prompt):
    """The model knows nothing but its prompt."""
    if QUESTION not in str(prompt):
        return "Noted"
    return "In Lisbon" if "Lisbon" in str(prompt) else UNKNOWN


def in_a_process(framework, folder, conversation, text):
    done = subprocess.run(
        [sys.executable, "-m", __name__, framework, str(folder), conversation, text],
        cwd=Path(__file__).parents[3],
        env=os.environ | {"OTEL_SDK_DISABLED": "true"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()[-1]


def check_recall_and_rollback(framework, embedded):
    before = embedded.open().space("ada").save("Drinks tea")
    embedded.close()

    assert in_a_process(framework, embedded.folder, "monday", FACT) == "Noted"
    assert in_a_process(framework, embedded.folder, "friday", QUESTION) == "In Lisbon"

    memory = embedded.open()
    assert any(FACT in hit.text for hit in memory.space("ada").search("kayak"))
    memory.space("ada").rollback(to=before.position)
    assert [record.text for record in memory.space("ada").list()] == ["Drinks tea"]
    assert _chat(framework)(memory, "sunday", QUESTION) == UNKNOWN


def _chat(framework):
    return importlib.import_module(f"tests.integrations.scripted.{framework}").chat


if __name__ == "__main__":
    framework, folder, conversation, text = sys.argv[1:]
    with Memory(MemoryConfig(data=folder, embedder=None)) as memory:
        print(_chat(framework)(memory, conversation, text))
