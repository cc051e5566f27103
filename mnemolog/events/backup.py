"""The backup file: gzipped JSON lines, with a header, one event a line, and a checksum."""

import gzip
import hashlib
import json
import zlib
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any, BinaryIO

from mnemolog.errors import CorruptData, FormatTooNew, UnreadableFile
from mnemolog.events.base import MemorySave
from mnemolog.events.codec import decode, encode
from mnemolog.events.values import MAX_EVENT_BYTES

FORMAT = "mnemolog.backup"
VERSION = 1


class BackupWriter:
    """The file is valid only once `finish` has been called."""

    def __init__(self, file: BinaryIO, made_at: datetime) -> None:
        self._zipped = gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0)
        self._hash = hashlib.sha256()
        self.events = 0
        self.spaces: set[str] = set()
        header = {"format": FORMAT, "version": VERSION, "made_at": made_at.isoformat()}
        self._line(json.dumps(header).encode())

    def write(self, events: Iterable[MemorySave]) -> None:
        for event in events:
            self._line(encode(event))
            self.events += 1
            self.spaces.add(event.space)

    def finish(self) -> str:
        """Write the last line, and return the checksum of the lines before it."""
        checksum = self._hash.hexdigest()
        self._zipped.write(_trailer(checksum, self.events))
        return checksum

    def close(self) -> None:
        self._zipped.close()

    def _line(self, data: bytes) -> None:
        self._hash.update(data + b"\n")
        self._zipped.write(data + b"\n")


class BackupReader:
    """Yields the events from the file's start. It is known to be whole only after the last."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        self._file = file
        self._name = name
        self.checksum = ""

    def __iter__(self) -> Iterator[MemorySave]:
        self._file.seek(0)
        if self._file.read(2) != b"\x1f\x8b":
            raise self._refusal("is not a backup made by `mnemolog backup`")
        self._file.seek(0)
        try:
            with gzip.GzipFile(fileobj=self._file) as zipped:
                yield from self._events(iter(lambda: zipped.readline(MAX_EVENT_BYTES + 1), b""))
        except EOFError as error:
            raise self._refusal("is cut short") from error
        except (gzip.BadGzipFile, zlib.error) as error:
            raise self._refusal("is damaged") from error

    def _events(self, lines: Iterator[bytes]) -> Iterator[MemorySave]:
        first = next(lines, b"")
        self._check_header(first)
        digest = hashlib.sha256(first)
        for count, line in enumerate(lines):
            if line.startswith(b'{"sha256"'):
                if line != _trailer(digest.hexdigest(), count) or next(lines, None) is not None:
                    raise self._refusal("does not match its checksum")
                self.checksum = digest.hexdigest()
                return
            digest.update(line)
            try:
                yield decode(line)
            except CorruptData as error:
                raise self._refusal(f"is damaged at line {count + 2}") from error
        raise self._refusal("is cut short")

    def _check_header(self, line: bytes) -> None:
        if (version := _version(line)) is None:
            raise self._refusal("is not a backup made by `mnemolog backup`")
        if version > VERSION:
            raise FormatTooNew(
                f"{self._name} has backup format {version}, and this release reads up to "
                f"{VERSION}. Upgrade mnemolog. Nothing was restored."
            )

    def _refusal(self, fault: str) -> UnreadableFile:
        return UnreadableFile(f"{self._name} {fault}. Nothing was restored. Use another copy.")


def begins_as_a_backup(file: BinaryIO) -> bool:
    try:
        with gzip.GzipFile(fileobj=file) as zipped:
            return _version(zipped.readline(MAX_EVENT_BYTES)) is not None
    except (EOFError, gzip.BadGzipFile, zlib.error):
        return False


def _version(first_line: bytes) -> int | None:
    try:
        header: Any = json.loads(first_line)
        version = header["version"] if header["format"] == FORMAT else None
    except (ValueError, TypeError, KeyError, RecursionError):
        return None
    return version if isinstance(version, int) else None


def _trailer(checksum: str, events: int) -> bytes:
    return json.dumps({"sha256": checksum, "events": events}).encode() + b"\n"
