"""Opens a file as numbered lines of text."""

import codecs
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from mnemolog.errors import MnemologWarning
from mnemolog.producers.importers.items import MAX_ROW_CHARS, ROW_TOO_LONG, Fault

MAX_FILE_BYTES = 4_000_000_000

_DETECTED_BYTES = 32_000_000
_ASCII, _LEAD = bytes(range(128)), 200
_DETECTION: dict[str, Any] = {
    "max_bytes": _DETECTED_BYTES,
    "compat_names": False,
    # What editors and spreadsheets save in. Each further one makes short files easier to mistake.
    "include_encodings": (
        *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
        *("cp874", "cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "koi8-r"),
        *("big5hkscs", "cp932", "cp949", "euc_jis_2004", "gb18030"),
    ),
}
SPREADSHEET = 'it is a spreadsheet. Save the sheet as "CSV UTF-8" and import that.'


def check_file(path: Path) -> None:
    if path.is_dir():
        raise Fault("it is a folder. Name one file in it, such as conversations.json.")
    if not path.exists():
        raise Fault("there is no such file. Check the path.")
    if not path.is_file():
        raise Fault("it is a pipe or a device, which cannot be read twice. Save it as a file.")
    if not path.stat().st_size:
        raise Fault("the file is empty. Check that it was saved.")
    if path.stat().st_size > MAX_FILE_BYTES and not is_archive(path):
        raise Fault(f"it is over the limit of {MAX_FILE_BYTES:,} bytes. Split it.")
    if path.suffix.lower() in {".xlsx", ".xlsm", ".xls", ".ods", ".numbers"}:
        raise Fault(SPREADSHEET)
    if path.suffix.lower() in {".doc", ".odt", ".rtf"}:
        raise Fault("this kind of formatted document cannot be read. Save it as DOCX or PDF.")


def is_archive(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in {b"PK\x03\x04", b"PK\x05\x06"}


def codec_of(path: Path, encoding: str | None) -> str:
    """The codec to read with. A code page can only be guessed, so that is said."""
    if encoding is None:
        import chardet

        with path.open("rb") as file:
            data = file.read(_DETECTED_BYTES)
        # chardet weighs only the start of its sample, so that begins where the ASCII ends.
        first = len(data) - len(data.lstrip(_ASCII))
        start = max(0, data.rfind(b"\n", 0, first), first - _LEAD) // 4 * 4
        encoding = chardet.detect(data if data.isascii() else data[start:], **_DETECTION)[
            "encoding"
        ]
        if encoding is None:
            raise Fault("it is binary, not text. Save it as UTF-8 text, or give --encoding.")
        if not encoding.startswith(("utf", "ascii")):
            warnings.warn(
                f"{path} is not UTF-8, and is read as {encoding}. If its text looks wrong, undo "
                "the import and give --encoding.",
                MnemologWarning,
                stacklevel=1,
            )
    name = codecs.lookup(encoding).name
    return "utf-8-sig" if name in ("utf-8", "ascii") else name


def open_text(path: Path, codec: str) -> TextIO:
    return path.open(encoding=codec, newline="")


def pieces(text: TextIO, size: int) -> Iterator[tuple[int, str]]:
    """Each line with its number. A line longer than `size` comes in several pieces."""
    number, last = 1, ""
    try:
        while piece := text.readline(size):
            if last == "\n" or (last == "\r" and piece != "\n"):
                number += 1
            last = piece[-1]
            yield number, piece
    except UnicodeError as error:
        raise Fault(
            f"it is not {text.encoding.removesuffix('-sig')} text. Give the right --encoding.",
            f"line {number} or later",
        ) from error
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise Fault("the archive is damaged. Download it again.") from error


def lines(text: TextIO) -> Iterator[tuple[int, str]]:
    """Each whole line with its number and its line ending."""
    for number, line in pieces(text, MAX_ROW_CHARS + 1):
        if len(line) > MAX_ROW_CHARS:
            raise Fault(ROW_TOO_LONG, f"line {number}")
        yield number, line
