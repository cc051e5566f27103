"""The steps of the demo. Each one runs the real code, and yields what it saw."""

from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import as_file, files
from typing import Any

from mnemolog import Hit, Memory, MemoryConfig, Space
from mnemolog.client.deployment import Deployment

SPACE = "ines"
QUESTIONS = ["What am I allergic to?", "Which instrument do I play?", "What happened to the dog?"]
REQUEST = "Which evening could I have friends round, and what should I cook?"
CHANGES = [
    "Orchestra rehearsals have moved to Mondays.",
    "And you can stop giving me temperatures in Fahrenheit.",
]
# Small, so that a prompt fits on a screen.
_BUDGET = 520
MISLED = "What seats do I prefer on flights?"


@dataclass(frozen=True)
class TourStep:
    title: str
    lines: list[str]
    # The same, for a program.
    found: dict[str, Any]


def tour(config: MemoryConfig) -> Iterator[TourStep]:
    """`config` names an empty folder, or an empty namespace whose workers are running."""
    with Memory(config) as memory:
        user = memory.space(SPACE)
        with as_file(files(__package__) / "conversation.jsonl") as file:
            added = user.import_file(file).added
        memory.flush()
        yield TourStep(
            "Import a conversation",
            [f"{added} messages over six months, between a fictional user and her assistant."],
            {"imported": added},
        )
        yield from _change_of_mind(user)
        before = _answers(user)
        yield TourStep(
            "Search",
            [line for asked, hit in before.items() for line in (asked, _shown(hit))],
            {"answers": {asked: hit and hit.id for asked, hit in before.items()}},
        )
        facts = [f"{f.subject} {f.predicate} {f.object}" for f in user.semantic.facts()]
        yield TourStep("See the facts that were drawn from it", facts, {"facts": facts})
        yield from _bad_memory(memory, user)
        before = _answers(user)

    title, done = _start_over(config)
    with Memory(config) as memory:
        memory.flush()
        same, verified = _answers(memory.space(SPACE)) == before, memory.verify().ok
    yield TourStep(
        title,
        [
            done,
            f"The answers are {'the same' if same else 'DIFFERENT'}, and verify "
            f"{'passes' if verified else 'FAILS'}.",
        ],
        {"same_answers": same, "verified": verified},
    )


def _start_over(config: MemoryConfig) -> tuple[str, str]:
    if Deployment(config).has_worker_processes:
        with Memory(config) as memory:
            names = ", ".join(each.projection for each in memory.rebuild())
        return "Build every tier again from the log in Kafka", f"Rebuilt {names}."
    tiers = sorted(f for f in config.data.iterdir() if not f.name.startswith("log.db"))
    for tier in tiers:
        tier.unlink()
    names = ", ".join(tier.name for tier in tiers)
    return "Delete every tier, and get it back from the log", f"Deleted {names}."


def _change_of_mind(user: Space) -> Iterator[TourStep]:
    first = _prompt(user, "july")
    yield TourStep(
        "A new conversation: this is what the assistant's model is sent", first, {"prompt": first}
    )
    for words in CHANGES:
        user.short_term.add_message("july", "user", words, at="2026-07-06T18:30:00Z")
    second = _prompt(user, "august")
    yield TourStep(
        "She changes her mind, and in the next conversation the prompt knows",
        [*(f"Ines: {words}" for words in CHANGES), "", *second],
        {"later_prompt": second},
    )


def _prompt(user: Space, conversation: str) -> list[str]:
    context = user.build_context(conversation, message=REQUEST, budget=_BUDGET)
    return [line for message in context.messages for line in message["content"].splitlines()]


def _bad_memory(memory: Memory, user: Space) -> Iterator[TourStep]:
    user.save("Ines prefers aisle seats on flights.", id="seat", source="crm-sync")
    wrong = user.search(MISLED)
    yield TourStep(
        "A faulty sync saves a wrong memory",
        [MISLED, _shown(wrong[0])],
        {"wrong_answer": wrong[0].id},
    )

    culprit = memory.explain(wrong.query_id).returned[0]
    signals = ", ".join(f"{name} {value:+.2f}" for name, value in culprit.signals.items() if value)
    yield TourStep(
        "Explain that answer",
        [
            f"Written by {culprit.source} at position {culprit.position}.",
            f"It ranked first by: {signals}.",
        ],
        {"culprit": culprit.source},
    )

    undone = user.revert(source="crm-sync")
    right = user.search(MISLED)[0]
    yield TourStep(
        "Revert all that it wrote",
        [MISLED, _shown(right), f"`undo({undone.position})` would take the revert back."],
        {"right_answer": right.id},
    )


def _answers(user: Space) -> dict[str, Hit | None]:
    return {asked: next(iter(user.search(asked)), None) for asked in QUESTIONS}


def _shown(hit: Hit | None) -> str:
    return f"  {hit.score:.2f}  {hit.at:%Y-%m-%d}  {hit.text}" if hit else "  Nothing matches."
