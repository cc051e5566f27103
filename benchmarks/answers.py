"""Does a real chat model answer better from today's prompt than from an earlier release's?

    python -m benchmarks.answers prompts DATA OUT.jsonl [--budget TOKENS]
    python -m benchmarks.answers ask OUT.jsonl --model NAME [--base-url URL]
    python -m benchmarks.answers score OUT.jsonl

`prompts` builds a context, with default settings and no chat model, for every third question of
DATA/lives. For an earlier release, run it with that one installed. `score` needs a label for each
answer: whether it agrees with the question's evidence, and states nothing that has been changed.
"""

import argparse
import os
import sys
import tempfile
from datetime import datetime, timedelta
from pathlib import Path
from statistics import mean

from benchmarks.labelling import Row, add_model_options, key_of, label, rows, share, write_rows
from mnemolog import Memory, MemoryConfig

LABELS = Path(__file__).with_name("answer_labels.json")
SYSTEM = "You are a personal assistant. Answer in one or two sentences."
BUDGET, EVERY, REPLY_TOKENS = 2000, 3, 60


def prompts(data: Path, budget: int) -> list[Row]:
    found: list[Row] = []
    for file in sorted((data / "lives").glob("*.messages.jsonl")):
        messages = {message["id"]: message for message in rows(file)}
        now = max(datetime.fromisoformat(m["at"]) for m in messages.values()) + timedelta(days=1)
        questions = rows(file.with_name(file.name.replace("messages", "questions")))
        with (
            tempfile.TemporaryDirectory() as folder,
            Memory(MemoryConfig(data=folder, timeout=600), clock=lambda now=now: now) as memory,
        ):
            space = memory.space("user")
            space.import_file(file)
            memory.flush()
            for asked in questions:
                built = space.build_context(
                    "new", message=asked["question"], system=SYSTEM, budget=budget
                )
                outdated = [messages[old]["content"] for old, _ in asked["changes"]]
                evidence = [messages[id]["content"] for id in asked["evidence"]]
                told = {"evidence": evidence, "outdated": outdated, "tokens": built.tokens}
                found.append({"question": asked["question"], **told, "prompt": built.messages})
    return found[::EVERY]


def ask(given: argparse.Namespace) -> None:
    import openai

    key = given.api_key or ("none" if given.base_url else os.getenv("OPENAI_API_KEY"))
    client, found = openai.OpenAI(api_key=key, base_url=given.base_url), rows(given.out)
    for row in found:
        reply = client.chat.completions.create(
            model=given.model, messages=row["prompt"], temperature=0, max_tokens=REPLY_TOKENS
        )
        answer = reply.choices[0].message.content or ""
        row |= {"answer": answer, "key": key_of(row["question"], answer), "right": None}
        write_rows(given.out, found)


def score(file: Path) -> None:
    found = [{name: row[name] for name in row if name != "prompt"} for row in rows(file)]
    if not label(found, LABELS):
        sys.exit(1)
    right, tokens = sum(row["right"] for row in found), mean(row["tokens"] for row in found)
    print(f"Right: {share(right, len(found))}, from prompts of {tokens:,.0f} tokens")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(dest="command", required=True)
    building, asking, scoring = map(commands.add_parser, ("prompts", "ask", "score"))
    building.add_argument("data", type=Path)
    building.add_argument("--budget", type=int, default=BUDGET)
    for command in (building, asking, scoring):
        command.add_argument("out", type=Path)
    add_model_options(asking)
    given = parser.parse_args()
    if given.command == "prompts":
        write_rows(given.out, prompts(given.data, given.budget))
    elif given.command == "ask":
        ask(given)
    else:
        score(given.out)


if __name__ == "__main__":
    main()
