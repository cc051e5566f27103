"""Reads CSV as spreadsheets save it: any separator, a title above the header, blank rows."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import TextIO

from mnemolog.producers.importers.chats.others import refuse_by_keys
from mnemolog.producers.importers.columns import field_of, plain
from mnemolog.producers.importers.files import lines
from mnemolog.producers.importers.items import MAX_ROW_CHARS, Fault, Row, shown

HEADER_WITHIN_LINES = 50
_MAX_HEADER_CHARS = 100_000
# A table of one column has no separator, so that its commas stay in the text.
_NO_SEPARATOR = "\x1f"
_UNSEEN = "\ufeff\u200b\u200e\u200f\x1a"
# As a data frame writes a column that has a gap, or as a spreadsheet is told to keep digits.
_WHOLE_NUMBER = re.compile(r"'?(-?\d+)(?:[.,]00?)?|=\"(\d+)\"")
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?[eE]\+\d\d")


@dataclass(frozen=True)
class Header:
    line: int
    separator: str
    names: list[str]
    padded: bool


def find_header(head: list[str]) -> Header | None:
    """The line and separator that name the most known fields, the text among them."""
    best, most = None, (0, 0)
    for number, line in enumerate(head, 1):
        if len(line) > _MAX_HEADER_CHARS:
            continue
        for separator in (_NO_SEPARATOR, ",", ";", "\t", "|"):
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            names = [cell.strip() for cell in cells]
            fields = {field_of(name) for name in names} - {None}
            # With one known field, a title such as "Notes" loses to a wider line straight after.
            width = sum(map(bool, names)) if best is None or _is_title(best, number, head) else 0
            if separator == _NO_SEPARATOR and re.search(r"[,;\t|]", line):
                continue
            if "text" in fields and (len(fields), width) > most:
                padded = line.count(f"{separator} ") >= len(names) - 1 > 0
                best, most = Header(number, separator, names, padded), (len(fields), width)
    return best


def table_rows(text: TextIO) -> Iterator[Row | Fault]:
    # The limit is the process's, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARS))
    source = (line for _, line in lines(text))
    head = list(islice(source, HEADER_WITHIN_LINES))
    header = find_header(head)
    for line in head[header.line - 1 : header.line] if header else head[:1]:
        refuse_by_keys(re.split(r"[,;\t|]", line[:_MAX_HEADER_CHARS]))
    if header is None:
        raise Fault(
            f"none of the first {HEADER_WITHIN_LINES} lines is a header with a column for the "
            'text. Name that column "text", "content" or "message".'
        )
    names = [name or f"column {number}" for number, name in enumerate(header.names, 1)]
    _check_distinct(names, header.line)
    reader = csv.reader(
        chain(head[header.line :], source),
        delimiter=header.separator,
        skipinitialspace=header.padded,
        strict=True,
    )
    width = max(number for number, name in enumerate(header.names, 1) if name)
    while True:
        first = header.line + reader.line_num + 1
        try:
            cells = next(reader, None)
        except csv.Error:
            last = header.line + reader.line_num
            yield Fault(
                "a quoted cell is not closed where it should be, or is past the limit of "
                f'{MAX_ROW_CHARS:,} characters. Write a quote inside a cell as "".',
                f"line {first}" if last <= first else f"lines {first} to {last}",
            )
            continue
        if cells is None:
            return
        bare = [cell.strip().strip("\ufeff\x1a") for cell in cells]
        if not any(bare) or (width > 1 and bare == header.names):
            continue
        if any(bare[width:]):
            yield Fault(
                f"it has {len(cells)} cells, but the header names {width}. Name every column, "
                f"and put quotes around text that contains {header.separator!r}.",
                f"line {first}",
            )
        else:
            if header.padded:
                cells = [cell.rstrip(" ") for cell in cells]
            yield _row(f"line {first}", dict(zip(names, cells, strict=False)))


def _row(where: str, cells: dict[str, str]) -> Row | Fault:
    """The text stays exact. Other cells lose what a spreadsheet or a typist adds to them."""
    for name, cell in cells.items():
        if (field := field_of(name)) != "text":
            cells[name] = cell = cell.strip().strip(_UNSEEN).strip()
        if field in ("id", "conversation", "name") or plain(name) == "toolcallid":
            if whole := _WHOLE_NUMBER.fullmatch(cell):
                cells[name] = whole[1] or whole[2]
            elif _ROUNDED.fullmatch(cell):
                return Fault(
                    f"a spreadsheet has rounded its {shown(name)} to {shown(cell)}. Format that "
                    "column as text, fill it in again and save the file.",
                    where,
                )
    return Row(where, cells)


def _is_title(header: Header, before: int, head: list[str]) -> bool:
    between = head[header.line : before - 1]
    return sum(map(bool, header.names)) == 1 and not any(map(plain, between))


def _check_distinct(names: list[str], line: int) -> None:
    seen = set()
    for name in names:
        key = plain(name) if field_of(name) else name
        if key in seen:
            raise Fault(f"two columns are named {shown(name)}. Rename one.", f"line {line}")
        seen.add(key)
