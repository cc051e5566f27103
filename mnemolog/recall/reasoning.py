"""Telling a model's reply from the reasoning that it wrote inline before it."""

import re

_NAMES = r"think|thinking|thought|reasoning|scratchpad"
_OPENING = rf"<(?:{_NAMES})>|\[THINK\]|◁think▷|<\|begin_of_thought\|>|<\|channel\|>analysis"
_CLOSING = rf"</(?:{_NAMES})>|\[/THINK\]|◁/think▷|<\|end_of_thought\|>|final<\|message\|>"
_TAG = re.compile(rf"({_OPENING})|{_CLOSING}", re.IGNORECASE)


def _tags(text: str) -> list[re.Match[str]]:
    """A text that has one tag alone, in the middle of a line, speaks of that tag."""
    tags = [tag for tag in _TAG.finditer(text) if text[tag.start() - 1 : tag.start()] != "`"]
    if len(tags) == 1 and text[tags[0].start() - 1 : tags[0].start()] == " ":
        return tags if not tags[0][1] and text[tags[0].end() :].startswith("\n") else []
    return tags


def reply_span(text: str) -> tuple[int, int]:
    """The longest part of an assistant's text that is outside its reasoning.

    A chat template may leave out the opening tag, and a truncated reply the closing one.
    """
    parts: list[tuple[int, int]] = []
    start: int | None = 0
    for tag in _tags(text):
        if tag[1] and start is not None:
            parts.append((start, tag.start()))
        start = None if tag[1] else tag.end()
    if start is not None:
        parts.append((start, len(text)))
    first, end = max(parts, key=lambda part: len(text[part[0] : part[1]].strip()), default=(0, 0))
    reply = text[first:end]
    first += len(reply) - len(reply.lstrip())
    return first, first + len(reply.strip())
