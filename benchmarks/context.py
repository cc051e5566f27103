"""What `fit` keeps of real agent runs, and how long it takes, beside LangChain's trim_messages.

    python -m benchmarks.context DATA_FOLDER

The folder holds agent-runs.jsonl: a line a run, with `id`, `source` and OpenAI `messages`.
Each figure is the mean over the sources. The exit status is 1 if a target is missed.
"""

import argparse
import operator
import sys
import time
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from statistics import mean

import tiktoken
from langchain_core.messages import (
    BaseMessage,
    convert_to_messages,
    convert_to_openai_messages,
    trim_messages,
)

from benchmarks.retention import Message, Score, Strategy, count_tokens, evaluate, load
from mnemolog.caches import clear_shared
from mnemolog.context import fit, fit_context

# For each amount of room: retention, newest message whole, stable prefix.
TARGETS = {1_000: (92, 80, 65), 2_000: (97, 93, 65)}
MOST_TIME, MOST_GROWTH = 2.0, 12.0
REPEATS = 3


@lru_cache(maxsize=65_536)
def _tokens(text: str) -> int:
    return len(tiktoken.get_encoding("o200k_base").encode_ordinary(text))


def _trim(messages: list[Message], budget: int) -> list[BaseMessage]:
    """LangChain's best settings here, with a counter that remembers texts, as ours does."""

    def size(message: BaseMessage) -> int:
        calls = messages[int(str(message.id))].get("tool_calls") or ()
        functions = [call["function"] for call in calls]
        called = sum(3 + _tokens(f["name"]) + _tokens(f["arguments"]) for f in functions)
        return 4 + _tokens(_content(message)) + called

    return trim_messages(
        convert_to_messages([{**message, "id": str(n)} for n, message in enumerate(messages)]),
        max_tokens=budget,
        token_counter=lambda some: 3 + sum(map(size, some)),
        strategy="last",
        include_system=True,
        start_on=("human", "ai"),
        allow_partial=True,
    )


def _content(message: BaseMessage) -> str:
    content = message.content
    return content if isinstance(content, str) else "".join(map(str, content))


def langchain(messages: list[Message], budget: int) -> list[Message]:
    """Scored on the original dicts, so that it loses nothing by rewriting arguments."""
    kept = []
    for message in _trim(messages, budget):
        original, content = messages[int(str(message.id))], _content(message)
        kept.append({**original, "content": content} if content else original)
    return kept


def langchain_round_trip(messages: list[Message], budget: int) -> list[Message]:
    """Timed from OpenAI messages to OpenAI messages, which is the job that `fit` does."""
    return list(convert_to_openai_messages(_trim(messages, budget)))


def mnemolog(messages: list[Message], budget: int) -> list[Message]:
    return fit(messages, budget=budget)


def without_notes(messages: list[Message], budget: int) -> list[Message]:
    """What is left when the notes that stand for cut messages are struck out."""
    context = fit_context(messages, budget=budget)
    notes = {entry.index for entry in context.report if entry.action == "added"}
    return [message for index, message in enumerate(context.messages) if index not in notes]


def cpu_seconds(*jobs: Callable[[], object]) -> list[float]:
    """Each job's best of a few runs, taken in turns, each starting with empty caches."""
    best = [float("inf")] * len(jobs)
    for _ in range(REPEATS):
        for index, job in enumerate(jobs):
            clear_shared()
            _tokens.cache_clear()
            start = time.process_time()
            job()
            best[index] = min(best[index], time.process_time() - start)
    return best


def call_ms(runs: list[Message], extra: int) -> list[float]:
    """Our mean time for a call and LangChain's, over every model call of every run, in order."""
    calls = [
        (run["messages"][:index], count_tokens(run["messages"][:1]) + extra)
        for run in runs
        for index, message in enumerate(run["messages"])
        if message["role"] == "assistant"
    ]

    def replay(strategy: Strategy) -> None:
        for messages, budget in calls:
            strategy(messages, budget)

    times = cpu_seconds(partial(replay, mnemolog), partial(replay, langchain_round_trip))
    return [1000 * seconds / len(calls) for seconds in times]


def _shares(scores: list[Score]) -> tuple[float, float, float]:
    return (
        100 * mean(score.kept_valid / score.needed for score in scores),
        100 * mean(score.newest_whole / score.steps for score in scores),
        100 * mean(score.prefix / score.steps for score in scores),
    )


def compare(sources: dict[str, list[Message]], extra: int) -> bool:
    print(f"\nSystem prompt + {extra:,} tokens")
    print(f"{'':24}retention  newest whole  stable prefix  over budget  broken pairs")
    met = True
    for strategy in (mnemolog, without_notes, langchain):
        scores = [evaluate(runs, strategy, extra) for runs in sources.values()]
        over, broken = sum(s.over_budget for s in scores), sum(s.broken for s in scores)
        shares = _shares(scores)
        row = "{:24}{:9.1f}{:14.1f}{:15.1f}".format
        print(f"{row(strategy.__name__, *shares)}{over:13}{broken:14}")
        if strategy is mnemolog:
            met = not over + broken and all(map(operator.ge, shares, TARGETS[extra]))
            for name, score in zip(sources, scores, strict=True):
                print(row(f"  {name}", *_shares([score])))
    ours, theirs = map(mean, zip(*(call_ms(runs, extra) for runs in sources.values()), strict=True))
    print(f"CPU ms a call: mnemolog {ours:.2f}, langchain {theirs:.2f}, ratio {ours / theirs:.2f}")
    return met and ours <= MOST_TIME * theirs


def growth(runs: list[Message]) -> bool:
    """One call on a long history and on ten times as much, each copy's text made different."""
    body = [message for run in runs for message in run["messages"][1:]]
    histories = [
        [
            {**m, "content": f"{m.get('content') or ''}{' ' * n}"}
            for n in range(copies)
            for m in body
        ]
        for copies in (1, 10)
    ]
    times = cpu_seconds(*(partial(fit, history, budget=4_000) for history in histories))
    print("\nOne call with empty caches, at a budget of 4,000")
    for history, seconds in zip(histories, times, strict=True):
        print(f"{len(history):7,} messages: {1000 * seconds:7.0f} CPU ms")
    print(f"Ten times the history takes {times[1] / times[0]:.1f} times as long")
    return times[1] <= MOST_GROWTH * times[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    runs = load(parser.parse_args().data / "agent-runs.jsonl")
    sources: dict[str, list[Message]] = {}
    for run in runs:
        sources.setdefault(run["source"], []).append(run)
    met = [*(compare(sources, extra) for extra in TARGETS), growth(runs)]
    print("\nEvery target is met." if all(met) else "\nA target is missed.")
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
