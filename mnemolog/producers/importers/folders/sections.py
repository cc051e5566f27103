"""Cuts a document into sections, each under all the headings that lead to it."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from mnemolog.producers.importers.items import Fault
from mnemolog.recall.chunks import split

MAX_BLOCKS = 50_000
# In bytes. A longer section is cut, so that a hit is small enough to show and to cite.
_LONGEST = 6_000
_LONGEST_HEADING = 200
_MARKDOWN = MarkdownIt("commonmark")


class Section(NamedTuple):
    text: str
    # All that lead to it, as in "Returns > Refunds".
    heading: str | None = None
    page: int | None = None


class Heading(NamedTuple):
    level: int
    words: str
    # The lines that it takes up.
    start: int
    end: int


class _Tokens(list[Token]):
    def append(self, token: Token) -> None:
        if len(self) > 3 * MAX_BLOCKS:
            raise too_many_blocks()
        super().append(token)


def too_many_blocks() -> Fault:
    return Fault(f"it is over the limit of {MAX_BLOCKS:,} paragraphs, items and cells. Split it.")


def markdown_sections(text: str, title: Any = None) -> Iterator[Section]:
    lines = re.split(r"\r\n?|\n", text)
    return sections_of(lines, _headings("\n".join(lines)), title)


def sections_of(lines: list[str], found: list[Heading], title: Any) -> Iterator[Section]:
    """A `title` is the heading above all others, unless the first one repeats it."""
    # A long one is a paragraph, in large type or with a rule under it.
    headings = [each for each in found if 0 < len(each.words) <= _LONGEST_HEADING]
    title = " ".join(title.split())[:_LONGEST_HEADING] if isinstance(title, str) else ""
    if title and not (headings and headings[0].words.casefold() in title.casefold()):
        headings.insert(0, Heading(0, title, 0, 0))
    yield from paragraphs("\n".join(lines[: headings[0].start if headings else None]))
    path: list[Heading] = []
    for heading, following in zip(headings, [*headings[1:], None], strict=False):
        path = [*(above for above in path if above.level < heading.level), heading]
        body = "\n".join(lines[heading.end : following.start if following else None])
        top = "\n".join(f"{'#' * max(1, each.level)} {each.words}" for each in path)
        name = " > ".join(each.words for each in path)
        yield from (Section(f"{top}\n\n{part}", name) for part in parts(body))
        if not body.strip() and not (following and following.level > heading.level):
            yield Section(top, name)


def paragraphs(text: str) -> Iterator[Section]:
    found = re.split(r"\n(?:[^\S\n]*+\n)++", re.sub(r"\r\n?", "\n", text))
    if len(found) > MAX_BLOCKS:
        raise too_many_blocks()
    return (Section(part) for paragraph in found for part in parts(paragraph))


def parts(text: str) -> list[str]:
    return split(text, _LONGEST)


def _headings(text: str) -> list[Heading]:
    tokens = _Tokens()
    _MARKDOWN.block.parse(text, _MARKDOWN, {}, tokens)
    return [
        Heading(int(token.tag[1]), " ".join(inline.content.split()), *token.map)
        for token, inline in pairwise(tokens)
        if token.type == "heading_open" and token.level == 0 and token.map
    ]
