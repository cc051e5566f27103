"""A text written as copies from its source, so that recording it does not store its content."""

from collections.abc import Sequence

Patch = list[str | list[int]]
"""Literal text, and [start, length] for a run of the source."""

_SEEDS = (24, 4)


def patch(text: str, source: str) -> Patch:
    """No run of four characters that is in `source` is written out."""
    parts: Patch = []
    at = resume = 0
    literal = ""
    while at < len(text):
        start = _find(text, at, source, resume)
        if start < 0:
            literal += text[at]
            at += 1
            continue
        length = 0
        for stride in (512, 32, 1):
            while (run := text[at + length : at + length + stride]) and source.startswith(
                run, start + length
            ):
                length += len(run)
        parts += [literal, [start, length]] if literal else [[start, length]]
        at, resume, literal = at + length, start + length, ""
    return [*parts, literal] if literal else parts


def patch_in_order(text: str, sources: Sequence[str]) -> Patch:
    """A quick `patch` over the sources joined, for a text that has most whole and in order.

    Each is a JSON string, and appears in the text without its quotation marks.
    """
    parts: Patch = []
    at = offset = searched = 0

    def fill_gap(end: int) -> None:
        """Up to `end`, the text may draw on the sources that were not found whole."""
        gap, skipped = text[at:end], joined[searched:offset]
        for part in patch(gap, skipped) if skipped else filter(None, [gap]):
            parts.append(part if isinstance(part, str) else [searched + part[0], part[1]])

    joined = "".join(sources)
    for source in sources:
        if (found := text.find(source[1:-1], at)) >= 0:
            fill_gap(found)
            parts.append([offset + 1, len(source) - 2])
            at, searched = found + len(source) - 2, offset + len(source)
        offset += len(source)
    fill_gap(len(text))
    return parts


def _find(text: str, at: int, source: str, resume: int) -> int:
    for size in _SEEDS:
        seed = text[at : at + size]
        if len(seed) == size:
            for start in (resume, 0):
                if (found := source.find(seed, start)) >= 0:
                    return found
    return -1


def unpatch(parts: Sequence[str | Sequence[int]], source: str) -> str:
    return "".join(p if isinstance(p, str) else source[p[0] : p[0] + p[1]] for p in parts)
