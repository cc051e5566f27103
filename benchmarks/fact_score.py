"""Are the extracted facts right, and how many lasting statements give one?

    python -m benchmarks.fact_score run DATA OUT.jsonl [--model NAME --base-url URL]
    python -m benchmarks.fact_score survey DATA OUT.jsonl
    python -m benchmarks.fact_score score OUT.jsonl

DATA holds lives/, prefeval/ and memora/. `run` saves a sample of their messages turn by turn, and
writes each message with the facts that it gave or ended. Each space first gets a home, an employer
and a job, so that junk always has a true fact to supersede. `survey` draws from all that the
rules find in every set, for a closer figure of how many are right. `score` needs a label for each.
"""

import argparse
import json
import random
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.labelling import Row, add_model_options, key_of, label, rows, share, write_rows
from mnemolog import Memory, MemoryConfig, Space
from mnemolog.enrichers.predicates import is_single_valued
from mnemolog.enrichers.rules import extract

LABELS = Path(__file__).with_name("fact_labels.json")
# Digests of further messages that were tuned on.
TUNED_ON = Path(__file__).with_name("fact_tuned_on.json")
SEED = "I live in Oslo. I work at Norvale as a translator."
# The rules, the prompt and the checks were made on the first, and are measured on the second.
TUNING = ("lives/devon", "prefeval/user-0", "memora/academic_researcher")
HELD_OUT = (
    *("lives/marek", "lives/odile", "prefeval/user-2"),
    *("memora/financial_analyst", "memora/marketing_manager"),
)
LOOKED_AT = ("memora/content_writer", "beam/chat-2", "locomo/conv-26")
PREFERENCES, TASTES, SMALL_TALK, SURVEYED = 20, 8, 5, 120


def sample(data: Path, name: str) -> Iterator[Row]:
    """The messages to save. Those of the user say whether they are `lasting`."""
    messages, chance = rows(data / f"{name}.messages.jsonl"), random.Random(name)
    if name.startswith("lives"):
        lasting = {row["id"]: row["lasting"] for row in rows(data / f"{name}.statements.jsonl")}
    else:
        own = [message["id"] for message in messages if message["role"] == "user"]
        asked, is_memora = rows(data / f"{name}.questions.jsonl"), name.startswith("memora")
        told = {id for each in asked for id in each["evidence"]}
        tastes = {
            id
            for each in asked
            if each["category"] == "recommending" or not is_memora
            for id in each["evidence"]
        }
        stated = [id for id in own if id in tastes]
        chosen = chance.sample(stated, min(len(stated), TASTES if is_memora else PREFERENCES))
        talk = chance.sample([id for id in own if id not in told], SMALL_TALK * is_memora)
        lasting = dict.fromkeys(chosen, True) | dict.fromkeys(talk, False)
    for message, following in zip(messages, [*messages[1:], None], strict=True):
        if message["id"] in lasting:
            yield message | {"lasting": lasting[message["id"]]}
        elif message["role"] == "assistant" and following and following["id"] in lasting:
            yield message


def outcome(space: Space, message: Row, before: set[str]) -> Row:
    """`before` is the ids of the facts that held before the message."""
    facts = space.semantic.facts(superseded=True)
    given = [f for f in facts if any(source.id == message["id"] for source in f.sources)]
    gone = [f for f in facts if f.id in before and f.valid_to]
    replaced = {(f.subject_ref, f.predicate) for f in gone if is_single_valued(f.predicate)}
    found = [
        {
            "fact": str(fact),
            "by_model": any(s.model for s in fact.sources if s.id == message["id"]),
            "supersedes": (fact.subject_ref, fact.predicate) in replaced,
        }
        for fact in given
    ]
    found += [
        {"fact": f"no longer: {f}", "is_ending": True, "supersedes": is_single_valued(f.predicate)}
        for f in gone
        if not any((g.subject_ref, g.predicate) == (f.subject_ref, f.predicate) for g in given)
    ]
    for each in found:
        each |= {"key": key_of(space.name, message["id"], each["fact"]), "right": None}
    text, lasting = message["content"], message["lasting"]
    return {"chat": space.name, "text": text, "lasting": lasting, "facts": found}


def run(given: argparse.Namespace) -> None:
    chat = given.model and {
        "model": given.model,
        "base_url": given.base_url,
        "api_key": given.api_key,
    }
    found, began = [], time.monotonic()
    with (
        tempfile.TemporaryDirectory() as folder,
        Memory(MemoryConfig(data=folder, embedder=None, summaries=False, chat=chat)) as memory,
    ):
        for name in TUNING if given.tuning else HELD_OUT:
            space = memory.space(name)
            space.save(SEED, at="2000-01-01")
            memory.flush()
            for message in sample(given.data, name):
                before = {fact.id for fact in space.semantic.facts()}
                words = (message[field] for field in ("conversation", "role", "content"))
                space.short_term.add_message(*words, id=message["id"], at=message["at"])
                memory.flush()
                if error := memory.status().enrichers["facts"].error:
                    sys.exit(error)
                if "lasting" in message:
                    found.append(outcome(space, message, before))
                    write_rows(given.out, found)
        problems, usage = memory.status().enrichers["facts"].problems, memory.usage
    seconds = (time.monotonic() - began) / len(found)
    print(f"{len(found)} messages, {seconds:.1f} s each. {usage.total_tokens:,} tokens. {problems}")


def survey(data: Path, out: Path) -> None:
    found, tuned_on = {}, set(json.loads(TUNED_ON.read_text()))
    for file in sorted(data.glob("*/*.messages.jsonl")):
        name = f"{file.parent.name}/{file.name.split('.')[0]}"
        for message in rows(file) if name not in (*TUNING, *LOOKED_AT) else ():
            said = message["content"] if message["role"] == "user" else ""
            for claim in extract(said, year=int(message["at"][:4])):
                text = f"{claim.subject} {claim.predicate.replace('_', ' ')} {claim.object}"
                key = key_of(name, message["id"], text)
                fact = {"fact": text, "supersedes": claim.single, "key": key, "right": None}
                if not claim.ended and key_of(said) not in tuned_on:
                    found[text] = {"chat": name, "text": said, "lasting": False, "facts": [fact]}
    print(f"The rules find {len(found)} distinct facts.")
    write_rows(out, random.Random(1).sample(list(found.values()), min(len(found), SURVEYED)))


def score(file: Path) -> None:
    messages = rows(file)
    for message in messages:  # Whoever labels a fact needs its message.
        message["facts"] = [fact | {"text": message["text"]} for fact in message["facts"]]
    if not label([fact for message in messages for fact in message["facts"]], LABELS):
        sys.exit(1)
    sets = dict.fromkeys(message["chat"].partition("/")[0] for message in messages)
    print("| Set | Messages | Facts that are right | Lasting statements with a right fact |")
    for name in ("", *sets):
        own = [message for message in messages if message["chat"].startswith(name)]
        stated = [[f for f in m["facts"] if not f.get("is_ending")] for m in own]
        facts = [fact["right"] for each in stated for fact in each]
        lasting = [
            any(fact["right"] for fact in each)
            for message, each in zip(own, stated, strict=True)
            if message["lasting"]
        ]
        shares = (share(sum(each), len(each)) for each in (facts, lasting))
        print(f"| {name or 'all'} | {len(own)} | {' | '.join(shares)} |")
    found = [fact for message in messages for fact in message["facts"]]
    for title, kind in (("The model's own facts", "by_model"), ("Endings", "is_ending")):
        own = [fact["right"] for fact in found if fact.get(kind)]
        print(f"{title} that are right: {share(sum(own), len(own))}")
    junk = sum(fact["supersedes"] and not fact["right"] for fact in found)
    print(f"Single-valued facts superseded or ended by junk: {junk}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(dest="command", required=True)
    running, surveying, scoring = map(commands.add_parser, ("run", "survey", "score"))
    for command in (running, surveying):
        command.add_argument("data", type=Path)
    for command in (running, surveying, scoring):
        command.add_argument("out", type=Path)
    running.add_argument("--tuning", action="store_true", help="use the chats that were tuned on")
    add_model_options(running)
    given = parser.parse_args()
    if given.command == "run":
        run(given)
    elif given.command == "survey":
        survey(given.data, given.out)
    else:
        score(given.out)


if __name__ == "__main__":
    main()
