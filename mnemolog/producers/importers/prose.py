"""Cuts plain text into paragraphs and Markdown into sections, each a note."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TextIO

from mnemolog.events.derived import DOCUMENT
from mnemolog.producers.importers.files import lines
from mnemolog.producers.importers.front_matter import MAX_CHARS, FrontMatter, front_matter
from mnemolog.producers.importers.items import MAX_ROW_CHARS, ROW_TOO_LONG, Fault, Row

_HEADING = re.compile(r" {0,3}#{1,6}[ \t]+\S")
_FENCE = re.compile(r"\s*(`{3,}+(?!.*`)|~{3,})")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")


def prose_rows(text: TextIO, path: Path, *, markdown: bool) -> Iterator[Row]:
    """A heading starts a note that runs to the next heading. Before any, a blank line ends one.

    A heading with nothing under it stays with the section that follows.
    """
    block: list[str] = []
    start, size, fence = 0, 0, ""
    in_section = has_body = False
    source, front, passed = lines(text), FrontMatter(), 0
    if markdown:
        head = _first_lines(source)
        source, front = chain(head, source), front_matter("".join(line for _, line in head), path)
    for number, ended in source:
        if passed < front.characters:
            passed += len(ended)
            continue
        line = ended.rstrip("\r\n")
        if len(_CONTROL.findall(line[:1000])) > max(2, len(line[:1000]) // 20):
            raise Fault("it is binary, not text. Save it as plain text.", f"line {number}")
        heading = markdown and not fence and bool(_HEADING.match(line))
        blank = not line.strip()
        if has_body and (heading or (blank and not in_section and not fence)):
            yield _note(start, block, front, path)
            block, size, has_body = [], 0, False
        if markdown and (mark := _FENCE.match(line)):
            if not fence:
                fence = mark[1]
            elif mark[1].startswith(fence) and line.strip() == mark[1]:
                fence = ""
        if block or not blank:
            start = start if block else number
            block.append(line)
            size += len(ended)
            if size > MAX_ROW_CHARS:
                raise Fault(ROW_TOO_LONG, f"line {start}")
        in_section = in_section or heading
        has_body = has_body or not (blank or heading)
    if block:
        yield _note(start, block, front, path)


def _first_lines(source: Iterator[tuple[int, str]]) -> list[tuple[int, str]]:
    head, size = [], 0
    while size < MAX_CHARS and (line := next(source, None)):
        head.append(line)
        size += len(line[1])
    return head


def _note(start: int, block: list[str], front: FrontMatter, path: Path) -> Row:
    while not block[-1].strip():
        block.pop()
    values = {"kind": "note", "source": DOCUMENT, "text": "\n".join(block)}
    return Row(f"line {start}", values, {"metadata": front.metadata} | front.dated(path))
