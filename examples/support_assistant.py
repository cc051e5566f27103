"""A support assistant: one shared handbook, a space for each customer, and their export.

The shop and its customers are fiction. It needs no chat model: `answer` shows where one would go.
"""

import json
import tempfile
from pathlib import Path

from mnemolog import Context, Memory, MemoryConfig, Space

SYSTEM = "You answer for Pier Outfitters. Cite the handbook."
HANDBOOK = {
    "returns.md": "# Returns\n## Kayaks\nA kayak can be returned within 30 days.\n"
    "## Tents\nA tent can be returned only if it is dry.\n",
    "shipping.html": "<h1>Shipping</h1><p>Parcels to the islands take five days.</p>",
}


def answer(context: Context, handbook: Space, question: str) -> str:
    """With a model, this is `client.chat.completions.create(model=..., **context.to_openai())`."""
    best = handbook.search(question)[0]
    return f"{best.text.splitlines()[-1]} ({best.citation})"


def turn(memory: Memory, customer: str, question: str) -> str:
    space = memory.space(customer)
    context = space.build_context("support", message=question, system=SYSTEM, shared=["handbook"])
    reply = answer(context, memory.space("handbook"), question)
    space.short_term.add_message("support", "user", question)
    space.short_term.add_message("support", "assistant", reply)
    return reply


def main(folder: Path) -> None:
    (pages := folder / "handbook").mkdir()
    for name, text in HANDBOOK.items():
        (pages / name).write_text(text)

    with Memory(MemoryConfig(data=folder / "memory", redact=True)) as memory:
        memory.space("handbook").import_file(pages)
        print(turn(memory, "ana", "I live in Porto. Can I return the kayak?"))
        print(turn(memory, "bo", "I paid with 4111 1111 1111 1111. How long is shipping?"))

        (pages / "returns.md").write_text(HANDBOOK["returns.md"].replace("30", "60"))
        print("Sections replaced:", memory.space("handbook").import_file(pages).replaced)
        print(turn(memory, "ana", "And today, can I return the kayak?"))

        for customer in ("ana", "bo"):
            rows = list(memory.space(customer).export())
            (folder / f"{customer}.jsonl").write_text("".join(f"{json.dumps(r)}\n" for r in rows))
            print(f"What we remember about {customer}:")
            for row in rows:
                if row["kind"] == "fact":
                    print(f"  {row['predicate']} {row['object']}: {row['sources'][0]['quote']}")
                elif row["kind"] == "message" and row["message"]["role"] == "user":
                    print(f"  said: {row['text']}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
