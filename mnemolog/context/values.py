"""The values in a text that an agent may have to repeat exactly: ids, paths, names in code."""

import json
import re
import string
from collections import Counter
from typing import Any, NamedTuple

from mnemolog.caches import memoized, memoized_text

_IN_WORDS = (string.ascii_letters + string.digits + "_./@:#$-").encode()
_TO_SPACES = bytes(byte if byte in _IN_WORDS else 32 for byte in range(256))
_NAME_LIKE = re.compile(r"\d|\w[_./@]\w|[a-z][A-Z]")
# Prices, line numbers, times of day and shouted words are read more often than passed on.
_SELDOM_NEEDED = re.compile(r"[$-]?\d{1,4}(?:[.-]\d+|[a-z]{1,2})?|.*\d:\d\d.*|[A-Z]{5,8}")
_CODE_SPAN = re.compile(r"`(?<!``)([^`\n]{4,100})`(?!`)")
_SHORTEST, _LONGEST, _LONGEST_FIELD = 4, 120, 40
_DEEPEST = 40


class Mentions(NamedTuple):
    weights: dict[str, float]  # each value, and how much the text makes of it
    keys: dict[str, str]  # the JSON key that a value stood under
    json: Any  # the object or array that the text holds, or None


class Number(str):
    """A JSON number as it was written, so that no digit changes on the way through."""


_decode = json.JSONDecoder(parse_int=Number, parse_float=Number, parse_constant=Number).decode


def words(text: str) -> list[str]:
    """The words of `text` that could be values, and its spans of inline code."""
    spaced = text.encode("ascii", "replace").translate(_TO_SPACES).decode() + " "
    found = spaced.replace(". ", " ").replace(": ", " ").replace(" .", " ").split()
    return found + _CODE_SPAN.findall(text) if "`" in text else found


@memoized(32_768)
def likeness(word: str) -> float:
    """How much a word looks like something to pass on. An ordinary word gets 0."""
    if _SELDOM_NEEDED.fullmatch(word):
        return 0.3
    return 1.0 if _NAME_LIKE.search(word) else 0.0


def _in_text(text: str) -> dict[str, float]:
    found = {
        word: like * times**0.3
        for word, times in Counter(words(text)).items()
        if _SHORTEST <= len(word) <= _LONGEST and (like := likeness(word))
    }
    # One of a thousand names in a listing is less likely to matter than one of three.
    share = 2 / (3 + len(found)) ** 0.5
    return {word: share * weight for word, weight in found.items()}


def _gather(node: Any, key: str, fields: dict[str, dict[str, None]], depth: int) -> None:
    if depth > _DEEPEST:
        raise RecursionError
    named = isinstance(node, dict)
    for name, child in node.items() if named else ((key, child) for child in node):
        if named and len(name) > 8 and name[-1].isdigit():
            fields.setdefault(key, {})[name] = None  # an id used as a key
        if isinstance(child, str):
            if len(child) >= _SHORTEST:
                fields.setdefault(name, {})[child] = None
        elif child and child is not True:
            _gather(child, name, fields, depth + 1)


def _mentions(text: str) -> Mentions:
    fields: dict[str, dict[str, None]] = {}
    try:
        root = _decode(text) if text.lstrip()[:1] in ("{", "[") else None
        if root:
            _gather(root, "", fields, 0)
    except (ValueError, RecursionError):
        root = None
    if not root:
        return Mentions(_in_text(text), {}, None)
    weights, keys, prose = {}, {}, []
    for key, values in fields.items():
        share = len(values) ** -0.5
        for value in values:
            # A short string is one value, as a street or a name is, unless it is a command.
            command = " " in value and ("/" in value or "." in value)
            if len(value) > _LONGEST_FIELD or "\n" in value or command:
                prose.append(value)
            else:
                weights[value], keys[value] = share * (likeness(value) or 0.15), key
    return Mentions(_in_text("\n".join(prose)) | weights if prose else weights, keys, root)


mentions = memoized_text(_mentions, 1_000_000)


def occurs(value: str, text: str) -> bool:
    """Whether `value` is in `text`, other than as part of a longer word."""
    at = text.find(value)
    while at >= 0:
        before, after = text[at - 1 : at], text[at + len(value) : at + len(value) + 1]
        if not (before.isalnum() or after.isalnum() or "_" in (before, after)):
            return True
        at = text.find(value, at + 1)
    return False
