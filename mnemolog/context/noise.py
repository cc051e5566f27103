"""Telling noise from errors that still matter."""

import re
from collections.abc import Callable, Sequence
from itertools import filterfalse

from mnemolog.caches import memoized, memoized_text
from mnemolog.context.messages import RESULTS, Item

NOISE = (
    r"^\W*+(?:\d[\d:.,TZ+/ -]{7,39}\W*+)?(?:DEBUG|TRACE)\b",
    r"(?i)^(?:\W*(?:retrieval|retriever|search)[ _-]debug\b|\[debug\])",
    r"(?i)^\W*(?:error\W+)?(?:search|retrieval) (?:failed|timed out)\b",
)
"""The default patterns. A line that matches one is noise."""

_FAILURE = re.compile(
    r'(?i)\s*(?:\{\s*"errors?"\s*:\s*(?!null|false|\[\]|"")\S'
    r"|\W{0,3}(?:\w*error\b|\w*exception\b|traceback|fatal\b|(?:\w+ ){0,3}(?:failed|timed out)\b))"
)


def open_errors(items: Sequence[Item]) -> list[int]:
    """The failed results that the agent has not dealt with, newest first, one for each tool.

    It has dealt with one once it has called that tool again, or has answered the user.
    """
    found = []
    called_again: set[str] = set()
    for index in reversed(range(len(items))):
        item = items[index]
        if item.role == "assistant":
            if not item.calls:
                break
            called_again.update(name for name, _ in item.calls)
        elif item.role in RESULTS and item.tool not in called_again and _FAILURE.match(item.text):
            found.append(index)
    return found


Pruner = Callable[[str], str]
"""Gives a text without its lines of noise."""


@memoized(16)
def pruner(patterns: tuple[str, ...]) -> Pruner:
    searches = [re.compile(pattern).search for pattern in patterns]

    def prune(text: str) -> str:
        kept = lines = text.split("\n")
        for search in searches:
            kept = list(filterfalse(search, kept))
        return "\n".join(kept).strip() if len(kept) < len(lines) else text

    return memoized_text(prune, 1_000_000)


def pruned(item: Item, prune: Pruner) -> str | None:
    """What is left of a message's text, or None if it has no noise. A user's words never are."""
    if item.role != "assistant" and item.role not in RESULTS:
        return None
    text = prune(item.text)
    return None if len(text) == len(item.text) else text
