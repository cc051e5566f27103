"""Chooses the reader for a file."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from mnemolog.producers.importers import files
from mnemolog.producers.importers.documents import Documents
from mnemolog.producers.importers.items import Fault, Row
from mnemolog.producers.importers.json_values import document_values, line_values, parse_json
from mnemolog.producers.importers.prose import prose_rows
from mnemolog.producers.importers.tables import HEADER_WITHIN_LINES, find_header, table_rows

FORMATS = ("jsonl", "json", "csv", "text", "markdown")
_BY_SUFFIX = {".csv": "csv", ".tsv": "csv", ".md": "markdown", ".markdown": "markdown"}
_SAMPLE_CHARS = 100_000


def file_rows(
    path: Path, *, format: str | None, encoding: str | None, name: str
) -> Iterator[Row | Fault]:
    """Every row of the file. `name` is for conversations that have none."""
    files.check_file(path)
    documents = Documents(name)
    if files.is_archive(path):
        yield from _archive_rows(path, documents)
        return
    codec = files.codec_of(path, encoding)
    format = format or _BY_SUFFIX.get(path.suffix.lower()) or _format_of(path, codec)
    with files.open_text(path, codec) as text:
        if format == "jsonl":
            yield from documents.rows(line_values(text))
        elif format == "json":
            yield from documents.rows(document_values(text))
        elif format == "csv":
            yield from table_rows(text)
        else:
            yield from prose_rows(text, markdown=format == "markdown")


def _archive_rows(path: Path, documents: Documents) -> Iterator[Row | Fault]:
    for member, text in files.export_members(path):
        try:
            for row in documents.rows(document_values(text)):
                where = f"{member}, {row.where}"
                yield (
                    Fault(row.cause, where) if isinstance(row, Fault) else replace(row, where=where)
                )
        except Fault as fault:
            raise Fault(fault.cause, ", ".join(filter(None, (member, fault.where)))) from fault


def _format_of(path: Path, codec: str) -> str:
    """Goes by the first lines, since .json, .jsonl and .txt are each used for the others."""
    with files.open_text(path, codec) as text:
        filled = (piece for _, piece in files.pieces(text, _SAMPLE_CHARS) if piece.strip())
        head = list(islice(filled, HEADER_WITHIN_LINES))
    if not head:
        return "text"
    first, suffix = head[0].strip(), path.suffix.lower()
    several_values = len(head) > 1 and _is_json(first)
    if suffix == ".json":
        return "jsonl" if several_values else "json"
    if suffix in {".jsonl", ".ndjson"}:
        spread = first in {"[", "{"} or (first.startswith("[") and first.endswith(","))
        return "json" if spread else "jsonl"
    if first in {"[", "{"} or "".join(first.split()).startswith(('{"', '[{"')):
        return "jsonl" if several_values else "json"
    header = find_header(head[:3])
    # Excel's "Unicode Text" is a table with tabs, named .txt.
    separators = "\t" if suffix == ".txt" else "\t,;"
    return "csv" if header and header.separator in separators else "text"


def _is_json(line: str) -> bool:
    with suppress(Fault):
        parse_json(line)
        return True
    return False
