"""What reaches the model: is the evidence for a question in the prompt? No chat model is used.

    python -m benchmarks.prompt_score DATA_FOLDER [--ablation] [--keep FOLDER] [--sets NAME ...]

The folder holds lives/, prefeval/, memora/, locomo/ and beam/. In each, NAME.messages.jsonl is one
user's history, and NAME.questions.jsonl has a line a question: `question`, the ids of its
`evidence`, and perhaps `changes`, pairs of an outdated message and the one that changed it.
Each question opens a new conversation, a day after the history ends, with default settings. Only
the prompt's text is read. The exit status is 1 if a target is missed.
"""

import argparse
import json
import re
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import cycle
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

from benchmarks.labelling import Row, rows
from mnemolog import Memory, MemoryConfig
from mnemolog.context import count_tokens, memory_block
from mnemolog.context.tokens import counter_for
from mnemolog.models.embedder import unit_vectors
from mnemolog.models.settings import EmbedderSettings
from mnemolog.reads import quoting
from mnemolog.reads.context import memories as context_memories

BUDGETS = (2000, 1000, 500)
SHOWN = {"lives": 96, "prefeval": 98, "memora": 94, "locomo": 93, "beam": 77}
MISLEADING, LEVEL = 4, 95
RUN = 4


@dataclass(frozen=True)
class History:
    name: str
    messages: list[Row]
    questions: list[Row]

    @property
    def now(self) -> datetime:
        return max(datetime.fromisoformat(m["at"]) for m in self.messages) + timedelta(days=1)


class Score(NamedTuple):
    shown: float
    misleading: float | None
    tokens: float

    def __str__(self) -> str:
        return f"{self.shown:.1f}" + (
            "" if self.misleading is None else f" ({self.misleading:.0f})"
        )


# For each of a history's questions: the text that the prompt adds to it, and the prompt's tokens.
Prompter = Callable[[History, int], Iterator[tuple[str, int]]]


def read(folder: Path) -> list[History]:
    names = sorted(file.name.split(".")[0] for file in folder.glob("*.messages.jsonl"))
    return [
        History(n, rows(folder / f"{n}.messages.jsonl"), rows(folder / f"{n}.questions.jsonl"))
        for n in names
    ]


def with_other_talk(history: History, name: str, others: Sequence[History]) -> History:
    """A life whose small talk is another set's user messages, but for that set's evidence."""
    told = {(h.name, id) for h in others for asked in h.questions for id in asked["evidence"]}
    talk = cycle(
        message["content"]
        for other in others
        for message in other.messages
        if message["role"] == "user" and (other.name, message["id"]) not in told
    )
    messages = [
        m
        if m["id"].startswith(history.name) or m["role"] != "user"
        else m | {"content": next(talk)}
        for m in history.messages
    ]
    return replace(history, name=f"{history.name}-{name}", messages=messages)


def words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"\\[nrt]", " ", text).casefold())


def is_shown(message: str, prompt: str) -> bool:
    """Whether 80% of a message's words, or 40 of them, stand in the prompt in runs of four."""
    own = words(message)
    size = min(RUN, len(own))
    covered: set[int] = set()
    for start in range(len(own) - size + 1):
        if f" {' '.join(own[start : start + size])} " in prompt:
            covered.update(range(start, start + size))
    return len(covered) >= min(0.8 * len(own), 40)


def score(histories: Sequence[History], prompter: Prompter, budget: int) -> Score:
    shown, misleading, sizes = [], [], []
    for history in histories:
        texts = {message["id"]: message["content"] for message in history.messages}
        for asked, (text, tokens) in zip(history.questions, prompter(history, budget), strict=True):
            assert tokens <= budget
            prompt = f" {' '.join(words(text))} "
            shown.append(mean(is_shown(texts[id], prompt) for id in asked["evidence"]))
            # The prompt has the outdated statement, and not the one that changed it.
            for old, new in asked.get("changes", ()):
                misleading.append(is_shown(texts[old], prompt) and not is_shown(texts[new], prompt))
            sizes.append(tokens)
    return Score(100 * mean(shown), 100 * mean(misleading) if misleading else None, mean(sizes))


class Ours:
    """Settings come from MNEMOLOG_CONFIG and MNEMOLOG_*, so it can measure a cluster too."""

    def __init__(self, data: Path, **settings: Any) -> None:
        self._config = MemoryConfig.load(data=data, timeout=1800, **settings)

    def __call__(self, history: History, budget: int) -> Iterator[tuple[str, int]]:
        now = history.now
        with Memory(self._config, clock=lambda: now) as memory:
            space = memory.space(history.name)
            if not space.position():
                print(f"Importing {history.name}", file=sys.stderr)
                with tempfile.TemporaryDirectory() as scratch:
                    file = Path(scratch, "messages.jsonl")
                    file.write_text("".join(f"{json.dumps(m)}\n" for m in history.messages))
                    space.import_file(file)
            memory.flush()
            for asked in history.questions:
                context = space.build_context("new", message=asked["question"], budget=budget)
                if context.degraded:
                    sys.exit("A context was degraded, so these would not be the product's figures.")
                yield " ".join(m["content"] for m in context.messages[:-1]), context.tokens


class Dense:
    """One vector a message. Whole messages fill the budget, best first, with no framing."""

    def __init__(self) -> None:
        self._embedder = EmbedderSettings().build()
        self._orders: dict[str, Any] = {}

    def __call__(self, history: History, budget: int) -> Iterator[tuple[str, int]]:
        texts = [": ".join(filter(None, (m.get("name"), m["content"]))) for m in history.messages]
        questions = [asked["question"] for asked in history.questions]
        if history.name not in self._orders:
            assert self._embedder is not None
            cosines = (
                unit_vectors(self._embedder, questions) @ unit_vectors(self._embedder, texts).T
            )
            self._orders[history.name] = np.argsort(-cosines, kind="stable")
        sizes = [counter_for()(f"{text}\n") for text in texts]
        for question, order in zip(questions, self._orders[history.name].tolist(), strict=True):
            used = count_tokens([{"role": "user", "content": text} for text in ("", question)])
            taken = []
            for place in order:
                if used + sizes[place] <= budget:
                    used += sizes[place]
                    taken.append(texts[place])
            yield "\n".join(taken), used


def ablations() -> dict[str, AbstractContextManager[object]]:
    def without(weight: str) -> AbstractContextManager[object]:
        return patch.dict(context_memories.WEIGHTS, {weight: 0})

    return {
        **{f"the signal `{name}`": without(name) for name in context_memories.WEIGHTS},
        "links between changes": patch.object(quoting.Quoter, "_later", lambda *_: []),
        "passages": patch.multiple(memory_block, _PASSAGE=10**6, _BEST_PASSAGES=()),
    }


def table(title: str, sets: Sequence[str], rows: dict[str, Sequence[object]]) -> None:
    print(f"\n| {title} | {' | '.join(sets)} |\n|---|{'---|' * len(sets)}")
    for name, values in rows.items():
        print(f"| {name} | {' | '.join(map(str, values))} |", flush=True)


def measure(sets: dict[str, list[History]], data: Path, *, ablation: bool) -> list[str]:
    """Print the tables, and return the targets that were missed."""
    ours, dense = Ours(data), Dense()

    def row(prompter: Prompter, budget: int) -> list[Score]:
        return [score(histories, prompter, budget) for histories in sets.values()]

    missed: list[str] = []
    rows: dict[str, Sequence[object]] = {}
    for budget in BUDGETS:
        mine, theirs = row(ours, budget), row(dense, budget)
        rows[f"mnemolog, {budget:,} tokens"], rows[f"Dense search, {budget:,}"] = mine, theirs
        rows[f"Tokens used of {budget:,}"] = [f"{each.tokens:,.0f}" for each in mine]
        for name, a, b in zip(sets, mine, theirs, strict=True):
            if a.shown <= b.shown and a.shown <= LEVEL:
                missed.append(f"{name} at {budget}: {a.shown:.1f}, and dense search {b.shown:.1f}")
            least = SHOWN.get(name.partition(",")[0], 0)
            if budget == BUDGETS[0] and (a.shown < least or (a.misleading or 0) > MISLEADING):
                missed.append(f"{name}: {a}, and the target is {least} ({MISLEADING})")
    table("Evidence shown (misleading), %", list(sets), rows)

    if ablation:
        rows = {"the profile's block": row(Ours(data, profile={"token_budget": 0}), BUDGETS[0])}
        for name, patched in ablations().items():
            with patched:
                rows[name] = row(ours, BUDGETS[0])
        table(f"At {BUDGETS[0]:,} tokens, without", list(sets), rows)
    return missed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds the sets")
    parser.add_argument("--sets", nargs="+", default=list(SHOWN), help="the folders to measure")
    parser.add_argument("--ablation", action="store_true", help="leave out each part in turn")
    parser.add_argument("--keep", type=Path, help="a data folder in which to keep the imports")
    arguments = parser.parse_args()
    sets = {name: read(arguments.data / name) for name in arguments.sets}
    if not all(sets.values()):
        parser.error(f"{arguments.data} needs {', '.join(sets)}, with *.messages.jsonl in each")
    for other in ("prefeval", "locomo", "beam") if "lives" in sets else ():
        if other in sets:
            lives = [with_other_talk(life, other, sets[other]) for life in sets["lives"]]
            sets[f"lives, among {other}"] = lives
    with tempfile.TemporaryDirectory() as scratch:
        missed = measure(sets, arguments.keep or Path(scratch), ablation=arguments.ablation)
    for target in missed:
        print(f"Missed: {target}")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
