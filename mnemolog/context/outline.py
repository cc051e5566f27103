"""A text taken apart by its structure, into pieces that can each be kept or cut."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from json.encoder import encode_basestring as quote
from typing import Any, NamedTuple

from mnemolog.caches import memoized_text
from mnemolog.context.values import Number, mentions, words

GAP = "…"

Piece = tuple[str, float, Collection[str], tuple[int, ...]]
"""Its text; its merit, or how much it says of the whole; the values in it; the pieces it needs."""

_PIECE_CHARS = 120
_HEADER_PIECES = 20  # A longer line is not worth repeating for a row's sake.
_BREAK = re.compile(r"[.!?;](?<=[^\d\s].) |[。！？；]")
_NO_DIGITS = str.maketrans("", "", "0123456789")
_LINE = re.compile(
    r"(?P<fence>(?:```|~~~)[\w+-]*$)"
    r"|(?P<rule>\|? ?:?-{3,}:? ?\|[ |:-]*$)"
    r"|(?P<heading>#{1,6} \S)"
    r"|(?:\d+:? )?(?P<signature>(?:export |pub |async )*(?:def|class|function|func|fn) \w|@@ )"
)
_TROUBLE = ("Error", "Exception", "ERROR", "FAIL", "FATAL", "Traceback", "error:", "failed")
_TELLING_KEYS = frozenset(("name", "title", "status", "error", "message", "summary", "total"))


class Outline(ABC):
    pieces: list[Piece]

    @abstractmethod
    def render(self, chosen: Collection[int]) -> str:
        """The text with only these pieces, in their order."""


def _split(line: str) -> Iterator[str]:
    """A long line in sentences, and a long sentence in runs of words. Joined, they are the line."""
    start = 0
    for end in (*(found.end() for found in _BREAK.finditer(line)), len(line)):
        while end - start > 1.5 * _PIECE_CHARS:
            limit = start + _PIECE_CHARS
            cut = max(line.rfind(" ", start + 20, limit), line.rfind(",", start + 20, limit)) + 1
            # With no break in reach, run on a little, so that a URL or a path stays in one piece.
            cut = cut or line.find(" ", limit, min(end, limit + 200)) + 1
            cut = cut or (end if end - limit < 200 else limit)
            yield line[start:cut]
            start = cut
        if end > start:
            yield line[start:end]
        start = end


class TextOutline(Outline):
    """Prose, Markdown, tables, code and logs, line by line.

    The opening, the end, headings, signatures and errors have merit. A table's row needs its
    header, a line of fenced code its fences, and a line that repeats another has little merit.
    """

    def __init__(self, text: str, known: Mapping[str, float]) -> None:
        pieces: list[Piece] = []
        self.pieces = pieces
        is_known = known.__contains__
        lines = list(filter(str.strip, text.splitlines()))
        trouble = [word for word in _TROUBLE if word in text]
        shapes: set[str] = set()
        fence: int | None = None
        header: tuple[int, ...] = ()
        kind: str | None = None
        start = 0
        for remaining, raw in zip(range(len(lines), 0, -1), lines, strict=True):
            line = " ".join(raw.split())
            mark = _LINE.match(line)
            after = kind
            kind = mark.lastgroup if mark else None
            previous, start = start, len(pieces)
            merit = 0.1 + 1 / (1 + start) + 0.5 / remaining
            shape = line.translate(_NO_DIGITS)
            if shape in shapes:
                merit *= 0.5 if remaining == 1 else 0.1
            elif trouble and any(map(line.__contains__, trouble)):
                merit += 1.0
            elif kind == "signature" or (kind == "heading" and fence is None):
                merit += 0.5
            elif after == "heading":
                merit += 0.15
            shapes.add(shape)
            if header and "|" not in line:
                header = ()
            needs = header if fence is None else (fence,)
            if kind == "fence":
                if fence is not None:
                    pieces[fence] = (*pieces[fence][:3], (start,))
                fence, merit = (start if fence is None else None), 0.0
            elif kind == "rule" and start and start - previous <= _HEADER_PIECES:
                header, merit = tuple(range(previous, start + 1)), 0.0
            elif fence is not None:
                line = raw.rstrip()
            if len(line) <= _PIECE_CHARS * (4 if header else 1):
                pieces.append((line + "\n", merit, tuple(filter(is_known, words(line))), needs))
                continue
            for nth, part in enumerate(_split(line + "\n"), 1):
                pieces.append((part, merit / nth**0.5, tuple(filter(is_known, words(part))), needs))

    def render(self, chosen: Collection[int]) -> str:
        parts, previous = [], -1
        for index in sorted(chosen):
            if index > previous + 1:
                parts.append(f"{GAP}\n" if self.pieces[index - 1][0][-1] == "\n" else f"{GAP} ")
            parts.append(self.pieces[index][0])
            previous = index
        if previous < len(self.pieces) - 1:
            parts.append(GAP)
        return "".join(parts).rstrip()


class _Branch(NamedTuple):
    label: str  # '"key":', or nothing in an array
    brackets: str
    children: list[int]
    prose: TextOutline | None = None  # for a long string


class JsonOutline(Outline):
    """JSON, value by value. What is rendered is JSON still, and an array says how much it lost."""

    def __init__(self, root: Any, known: Mapping[str, float]) -> None:
        self.pieces = []
        self._branches: dict[int, _Branch] = {}
        self._known = known
        self._add(root, None, 1.0, ())

    def _add(self, node: Any, key: str | None, merit: float, needs: tuple[int, ...]) -> int:
        pieces, known = self.pieces, self._known
        at = len(pieces)
        label = "" if key is None else quote(key) + ":"
        values: tuple[str, ...] = (key,) if key is not None and key in known else ()
        if isinstance(node, str) and len(node) <= _PIECE_CHARS and "\n" not in node:
            if node in known:
                values += (node,)
            elif len(node) > 3:
                values += tuple(filter(known.__contains__, words(node)))
            text = node if isinstance(node, Number) else quote(node)
            pieces.append(
                (f"{label}{text},", merit * (1.5 if key in _TELLING_KEYS else 0.4), values, needs)
            )
        elif not node or node is True:
            pieces.append((f"{label}{json.dumps(node)},", merit * 0.4, values, needs))
        elif isinstance(node, dict):
            pieces.append((label + "{},", 0.0, values, needs))
            self._branches[at] = _Branch(label, "{}", self._add_fields(node, merit, at))
        elif isinstance(node, list):
            pieces.append((f'{label}["{GAP}+1"],', 0.0, values, needs))
            children = [self._add(c, None, merit / n, (at,)) for n, c in enumerate(node, 1)]
            self._branches[at] = _Branch(label, "[]", children)
        else:
            pieces.append((f'{label}"",', 0.0, values, needs))
            prose = TextOutline(node, known)
            for text, own, found, others in prose.pieces:
                shifted = (at, *[at + 1 + other for other in others]) if others else (at,)
                pieces.append((text, merit * own, found, shifted))
            self._branches[at] = _Branch(label, '""', list(range(at + 1, len(pieces))), prose)
        return at

    def _add_fields(self, node: dict[str, Any], merit: float, at: int) -> list[int]:
        # An object of objects is a collection, like an array: its first members stand for it.
        fading = 1.0 if set(map(type, node.values())) == {dict} else 0.05
        children: list[int] = []
        needs: tuple[int, ...] = (at,)
        for nth, (name, child) in enumerate(node.items()):
            children.append(self._add(child, name, 0.7 * merit / (1 + nth * fading), needs))
            # A record's other fields mean little without the first, which says which record it is.
            if not nth and children[0] not in self._branches:
                needs = (at, children[0])
        return children

    def render(self, chosen: Collection[int], at: int = 0) -> str:
        branch = self._branches.get(at)
        if branch is None:
            return self.pieces[at][0][:-1]
        label, brackets, children, prose = branch
        kept = [child for child in children if child in chosen]
        if prose:
            return label + quote(prose.render([child - at - 1 for child in kept]))
        parts = [self.render(chosen, child) for child in kept]
        if brackets == "[]" and len(kept) < len(children):
            parts.append(f'"{GAP}+{len(children) - len(kept)}"')
        return f"{label}{brackets[0]}{','.join(parts)}{brackets[1]}"


def _outline(text: str) -> Outline:
    known, _, root = mentions(text)
    return JsonOutline(root, known) if root else TextOutline(text, known)


outline = memoized_text(_outline, 500_000)
