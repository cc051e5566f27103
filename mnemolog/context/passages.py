"""Choosing the contiguous part of a long text that is most relevant to a query."""

import re
from bisect import bisect_left, bisect_right

Span = tuple[int, int]

_BREAK = re.compile(r"(?<=[^\d\s][.!?])\s+|\n\s*|(?<=[。！？])")
# In a script without spaces, each pair of characters stands for a word.
_WORD = re.compile(r"[\u0e00-\u0eff\u3041-\ud7af]{1,2}|[^\W_]+")
_QUERY_WORDS = 40
# Words match by their first letters, which approximates stemming in most languages.
_STEM = 6
_MOST_MENTIONS = 20
# What it is worth to lie within the focus, beside a word that the text has just once.
_FOCUS = 1.5


def passage(text: str, size: int, query: str, focus: Span | None = None) -> Span:
    """About `size` characters, from the start of a sentence, with most of the query's words.

    `focus` is the part that is nearest to the query in meaning.
    """
    mentions = _mentions(text, query)
    starts = [0, *(match.end() for match in _BREAK.finditer(text))]
    best, start = -1.0, 0
    for place in sorted({0, *(focus or ())[:1], *(at for found in mentions for at in found)}):
        opening = starts[bisect_right(starts, place) - 1]
        if place - opening > size // 2:  # A very long sentence.
            opening = text.rfind(" ", opening, place - size // 4) + 1 or place - size // 4
        end = opening + size
        worth = sum(
            len(found) ** -0.5
            for found in mentions
            if bisect_left(found, opening) < bisect_left(found, end - _STEM)
        )
        if focus:
            inside = min(end, focus[1]) - max(opening, focus[0])
            worth += _FOCUS * max(0, inside) / max(1, min(size, focus[1] - focus[0]))
        if worth > best:
            best, start = worth, opening
    # At the end of the text, the room that is left goes to the sentences before.
    start = min([start, *starts[bisect_left(starts, len(text) - size) :][:1]])
    return start, _end(text, start, start + size, starts)


def _end(text: str, start: int, limit: int, starts: list[int]) -> int:
    """The end of a sentence, if one is near the limit, or else of a word."""
    if limit >= len(text):
        return len(text)
    end = starts[bisect_right(starts, limit) - 1]
    if end < limit - (limit - start) // 5:
        end = max(text.rfind(" ", (start + limit) // 2, limit), 0) or limit
    return start + len(text[start:end].rstrip())


def _mentions(text: str, query: str) -> list[list[int]]:
    """For each of the query's words that the text has, where."""
    lower = text.replace("İ", "I").lower()  # The one letter whose lower case is longer.
    mentions = []
    for stem in _stems(query):
        found: list[int] = []
        at = lower.find(stem)
        while at >= 0 and len(found) < _MOST_MENTIONS:
            found.append(at)
            at = lower.find(stem, at + len(stem))
        if found:
            mentions.append(found)
    return mentions


def _stems(query: str) -> list[str]:
    words = (word.lower().removesuffix("s")[:_STEM] for word in _WORD.findall(query))
    return list(filter(None, dict.fromkeys(words)))[:_QUERY_WORDS]
