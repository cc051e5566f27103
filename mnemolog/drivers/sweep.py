"""A program that zeroes the unused bytes of a SQLite file, while others go on writing to it.

`secure_delete` zeroes a deleted row, but not the copies that were left in the free part of a page
when rows were moved. VACUUM removes those by writing the whole file again, with every writer kept
out. This reads the file instead, and writes only over free bytes, which no reader looks at. See
"B-tree Pages" and "The Freelist" in SQLite's description of its file format.

It is a process of its own because closing any descriptor of a file drops all of a process's locks
on it. It holds its own locks, so it may be killed at any moment. It imports nothing of ours.
"""

import os
import sqlite3
import struct
import sys
from collections.abc import Iterable, Iterator
from typing import Any

# The size of the header of each kind of b-tree page, by its first byte.
_HEADERS = {2: 12, 5: 12, 10: 8, 13: 8}
_FILE_HEADER, _WAL_HEADER, _FRAME_HEADER = 100, 32, 24
# An overflow page starts with a page's number. Up to this one, its first byte is 0.
_MOST_PAGES = 2**24 - 1
_PAGES_A_READ = 256
_LOCK_WAIT = 2.0

_page_header = struct.Struct(">BHHH").unpack_from
_free_block = struct.Struct(">HH").unpack_from


class Sweeper:
    """Call `freeze`, `sweep` and `finish`. If one returns False, start again from `freeze`."""

    def __init__(self, path: str) -> None:
        self._file = open(path, "r+b", buffering=0)  # noqa: SIM115
        self._wal = f"{os.path.realpath(path)}-wal"
        self._writer, self._reader = (
            sqlite3.connect(path, timeout=_LOCK_WAIT, isolation_level=None) for _ in range(2)
        )
        self._size = self._pragma("page_size")
        self._zeros = memoryview(bytes(self._size))

    def check(self) -> bool:
        """Whether the file is laid out as this program expects."""
        is_plain = self._pragma("journal_mode") == "wal" and not self._pragma("auto_vacuum")
        return is_plain and self._pragma("page_count") < _MOST_PAGES // 2

    def freeze(self) -> bool:
        """Begin a read while the write-ahead log is empty, which keeps checkpoints out."""
        self._reader.rollback()
        if self._pragma("wal_checkpoint(TRUNCATE)"):
            return False
        self._reader.execute("BEGIN")
        self._reader.execute("SELECT count(*) FROM sqlite_master").fetchall()
        return not os.path.getsize(self._wal)

    def sweep(self) -> bool:
        pages = os.fstat(self._file.fileno()).st_size // self._size
        self._clean((first, _PAGES_A_READ) for first in range(1, pages + 1, _PAGES_A_READ))
        for page in self._free_pages(pages):
            start = (page - 1) * self._size
            self._zero(self._read(page, 1), 0, self._size, start)
        os.fsync(self._file.fileno())
        return True

    def finish(self) -> bool:
        """Writers have meanwhile logged pages that they read before the sweep. Clean those too."""
        self._writer.execute("BEGIN IMMEDIATE")
        version, pages = self._pragma("data_version"), self._logged_pages()
        self._reader.rollback()
        self._writer.rollback()
        self._pragma("wal_checkpoint(TRUNCATE)")
        self._writer.execute("BEGIN IMMEDIATE")
        if os.path.getsize(self._wal) or self._pragma("data_version") != version:
            self._writer.rollback()
            return False
        self._clean((page, 1) for page in pages)
        os.fsync(self._file.fileno())
        # Any commit makes the other connections drop the pages that they have cached.
        self._writer.execute(f"PRAGMA user_version={self._pragma('user_version')}")
        self._writer.commit()
        return True

    def close(self) -> None:
        self._reader.close()
        self._writer.close()
        self._file.close()

    def _clean(self, runs: Iterable[tuple[int, int]]) -> None:
        size = self._size
        for first, count in runs:
            data, base = self._read(first, count), (first - 1) * size
            for page in range(0, len(data), size):
                at = page if base + page else _FILE_HEADER
                kind, free, cells, content = _page_header(data, at)
                if (header := _HEADERS.get(kind)) is None:
                    continue
                used = content or 65536
                if used <= size:
                    self._zero(data, at + header + 2 * cells, page + used, base)
                while used <= free <= size - 4:
                    following, length = _free_block(data, page + free)
                    if free + length <= size:
                        self._zero(data, page + free + 4, page + free + length, base)
                    used, free = free + max(length, 4), following

    def _zero(self, data: bytes, start: int, end: int, base: int) -> None:
        if start < end and not data.startswith(zeros := self._zeros[: end - start], start):
            self._file.seek(base + start)
            self._file.write(zeros)

    def _free_pages(self, pages: int) -> Iterator[int]:
        """The leaves of the freelist. A program without `secure_delete` leaves rows there."""
        (trunk,), seen = struct.unpack_from(">I", self._read(1, 1), 32), set()
        while 1 < trunk <= pages and trunk not in seen:
            seen.add(trunk)
            data = self._read(trunk, 1)
            trunk, count = struct.unpack_from(">II", data)
            yield from (n for n in struct.unpack_from(f">{count}I", data, 8) if 1 < n <= pages)

    def _logged_pages(self) -> list[int]:
        with open(self._wal, "rb", buffering=0) as wal:
            pages = set()
            for at in range(_WAL_HEADER, os.path.getsize(self._wal), _FRAME_HEADER + self._size):
                wal.seek(at)
                pages.add(int.from_bytes(wal.read(4)))
        return sorted(pages - {0})

    def _read(self, page: int, count: int) -> bytes:
        self._file.seek((page - 1) * self._size)
        return self._file.read(count * self._size)

    def _pragma(self, name: str) -> Any:
        return self._writer.execute(f"PRAGMA {name}").fetchall()[0][0]


def main() -> None:
    """Each line of input names a step, and is answered with True or False."""
    sweeper = Sweeper(sys.argv[1])
    try:
        for line in sys.stdin:
            print(getattr(sweeper, line.strip())(), flush=True)
    finally:
        sweeper.close()


if __name__ == "__main__":
    main()
