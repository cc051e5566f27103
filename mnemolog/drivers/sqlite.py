"""One SQLite file, used from an event loop by any number of processes."""

import asyncio
import logging
import sqlite3
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from enum import Enum
from pathlib import Path
from typing import Any, TypeVar

from mnemolog.drivers.replaced import Replaced as Replaced
from mnemolog.errors import CorruptData, FormatTooNew, MnemologError, StoreUnavailable

T = TypeVar("T")
Row = tuple[Any, ...]

logger = logging.getLogger("mnemolog")

_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_LOCK_WAIT = 30.0


class Worth(Enum):
    """What the loss of a file would mean."""

    TRUTH = "truth"  # Each commit reaches the disk, and damage is an error.
    DERIVED = "derived"  # It can be made again, so a damaged file is replaced by an empty one.


class Database:
    """Reads run on the caller's thread, as WAL readers never wait. Writes have a thread.

    The file is opened at first use. With no path, the database lives in memory.
    """

    def __init__(
        self, path: Path | None, schema: str, *, worth: Worth = Worth.DERIVED, version: int = 1
    ) -> None:
        self.path = path
        self._schema = schema
        self._worth = worth
        self._version = version
        self._connections: tuple[sqlite3.Connection, sqlite3.Connection] | None = None
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="mnemolog-sqlite")

    def read(self, sql: str, parameters: Sequence[object] = ()) -> list[Row]:
        """Run one short query. Page anything long: this holds up the event loop."""
        try:
            return self._open()[0].execute(sql, parameters).fetchall()
        except sqlite3.Error as error:
            raise self._translate(error) from error

    async def write(self, change: Callable[[sqlite3.Connection], T]) -> T:
        """Run `change` in one transaction, alone among all threads and processes."""

        def transact(connection: sqlite3.Connection) -> T:
            with _transaction(connection):
                return change(connection)

        return await self._on_writer(transact)

    async def scrub(self) -> None:
        """Leave no byte of a deleted row in the file or its write-ahead log."""

        def rewrite(connection: sqlite3.Connection) -> bool:
            # secure_delete zeroes deleted rows, but not the copies that page splits left behind.
            connection.execute("VACUUM")
            return _patiently(
                lambda: not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
            )

        if self.path is not None and not await self._on_writer(rewrite):
            raise StoreUnavailable(
                f"{self.path} cannot be scrubbed while another program holds it open for reading."
            )

    def close(self) -> None:
        self._thread.shutdown()
        self._disconnect()

    async def _on_writer(self, work: Callable[[sqlite3.Connection], T]) -> T:
        try:
            writer = self._open()[1]
            if self.path is None:
                return work(writer)
            try:
                done = asyncio.get_running_loop().run_in_executor(self._thread, work, writer)
            except RuntimeError:  # The interpreter is exiting, and has ended its executors.
                return work(writer)
            return await done
        except sqlite3.Error as error:
            raise self._translate(error) from error

    def _open(self) -> tuple[sqlite3.Connection, sqlite3.Connection]:
        if self._connections is None:
            try:
                self._connections = self._connect_both()
            except sqlite3.Error as error:
                if not isinstance(self._translate(error), Replaced):
                    raise
                self._connections = self._connect_both()
        return self._connections

    def _connect_both(self) -> tuple[sqlite3.Connection, sqlite3.Connection]:
        writer = self._connect()
        if self.path is None:  # A view of the past is dropped and never closed.
            weakref.finalize(self, writer.close).atexit = False
        try:
            self._prepare(writer)
            return self._connect() if self.path else writer, writer
        except BaseException:
            writer.close()
            raise

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(
            self.path or ":memory:",
            timeout=_LOCK_WAIT,
            isolation_level=None,
            check_same_thread=False,
        )

    def _prepare(self, writer: sqlite3.Connection) -> None:
        _patiently(lambda: _use_wal(writer))
        writer.execute(f"PRAGMA synchronous={'FULL' if self._worth is Worth.TRUTH else 'NORMAL'}")
        writer.execute("PRAGMA secure_delete=ON")
        (found,) = writer.execute("PRAGMA user_version").fetchone()
        if found > self._version:
            raise FormatTooNew(
                f"{self.path} has format {found}, and this release reads up to {self._version}. "
                "Upgrade mnemolog. Nothing was changed."
            )
        if found < self._version:
            # Schemas say IF NOT EXISTS, so it does no harm if another process gets here first.
            writer.executescript(
                f"BEGIN IMMEDIATE; {self._schema}; PRAGMA user_version={self._version}; COMMIT"
            )

    def _disconnect(self) -> None:
        for connection in self._connections or ():
            connection.close()
        self._connections = None

    def _translate(self, error: sqlite3.Error) -> MnemologError:
        damage = _damage(error)
        if damage is None or self.path is None:
            return StoreUnavailable(
                f"SQLite cannot use {self.path or 'memory'}: {error}. Check that the folder can "
                "be written to and that the disk has room, then try again."
            )
        if self._worth is Worth.TRUTH:
            return CorruptData(
                f"{self.path} is damaged ({damage}). Keep a copy of it, then restore a backup "
                "into an empty folder with `mnemolog restore`."
            )
        logger.warning("%s is damaged (%s) and will be made again.", self.path, damage)
        self._thread.submit(self._disconnect).result()
        try:
            for suffix in ("", "-wal", "-shm"):
                Path(f"{self.path}{suffix}").unlink(missing_ok=True)
        except OSError as refusal:
            return StoreUnavailable(
                f"{self.path} is damaged, and cannot be replaced: {refusal.strerror}. Check that "
                "the folder can be written to, then try again."
            )
        return Replaced(f"{self.path} was damaged and is being made again. Repeat the call.")


def _damage(error: sqlite3.Error) -> str | None:
    """What is wrong with the file, if the error is about that. It quotes no stored text."""
    if str(error).startswith("Could not decode to UTF-8"):
        return "a text in it is not UTF-8"
    return str(error) if getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGED else None


@contextmanager
def _transaction(connection: sqlite3.Connection) -> Iterator[None]:
    connection.execute("BEGIN IMMEDIATE")
    try:
        yield
        connection.execute("COMMIT")
    except BaseException:
        connection.rollback()
        raise


def _use_wal(connection: sqlite3.Connection) -> bool:
    try:
        connection.execute("PRAGMA journal_mode=WAL")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
            raise
        return False
    return True


def _patiently(attempt: Callable[[], bool]) -> bool:
    """Repeat one of the few statements for which SQLite does not wait on a lock by itself."""
    deadline = time.monotonic() + _LOCK_WAIT
    while not attempt():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True
