"""One SQLite file, used from an event loop by any number of processes."""

import logging
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext, suppress
from enum import Enum
from pathlib import Path
from typing import Any, TypeVar

from mnemolog.drivers.replaced import Replaced as Replaced
from mnemolog.drivers.sweeping import swept
from mnemolog.errors import CorruptData, FormatTooNew, MnemologError, StoreUnavailable
from mnemolog.process.forks import Forkable, undisturbed
from mnemolog.process.locks import held
from mnemolog.process.threads import in_thread
from mnemolog.process.turns import writing

T = TypeVar("T")
Row = tuple[Any, ...]

logger = logging.getLogger("mnemolog")

_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_LOCK_WAIT = 30.0
SMALL_FILE = 1024 * 1024
_UNSOUND = "it fails SQLite's integrity check"


class Worth(Enum):
    """What the loss of a file would mean."""

    TRUTH = "truth"  # Each commit reaches the disk, and damage is an error.
    DERIVED = "derived"  # It can be made again, so a damaged file is replaced by an empty one.


class Database(Forkable):
    """Reads run on the caller's thread, as WAL readers never wait. Writes have a thread.

    The file is opened at first use. With no path, the database lives in memory.

    The file is closed for a fork. SQLite notes in memory which file locks it holds, so a child
    would take its parent's for its own, and the parent would then delete the child's commits.
    """

    def __init__(
        self,
        path: Path | None,
        schema: str,
        *,
        worth: Worth = Worth.DERIVED,
        version: int = 1,
        added: str = "",
    ) -> None:
        """`added` is schema that an earlier release lacks, and can ignore. Any file gains it."""
        self.path = path
        self._schema, self._added = schema, added
        self._worth = worth
        self._version = version
        self._connections: tuple[sqlite3.Connection, sqlite3.Connection] | None = None
        self._opening = threading.Lock()
        self._thread = _writer_thread()
        super().__init__()

    def read(self, sql: str, parameters: Sequence[object] = ()) -> list[Row]:
        """Run one short query. Page anything long: this holds up the event loop."""
        try:
            with undisturbed:
                return self._open()[0].execute(sql, parameters).fetchall()
        except sqlite3.Error as error:
            raise self._translate(error) from error

    async def write(self, change: Callable[[sqlite3.Connection], T]) -> T:
        """Run `change` in one transaction, alone among all threads and processes."""

        def transact(connection: sqlite3.Connection) -> T:
            with _transaction(connection):
                return change(connection)

        return await self._on_writer(transact)

    async def scrub(self, *, shrink: bool = False) -> None:
        """Leave no byte of a deleted row in the file or its write-ahead log.

        A small file is written again. A large one is swept, unless it is to `shrink` or that fails.
        """

        def rewrite(connection: sqlite3.Connection) -> bool:
            # secure_delete zeroes deleted rows, but not the copies that page splits left behind.
            connection.execute("VACUUM")
            return _patiently(
                lambda: not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
            )

        if self.path is None:
            return
        [(size,)] = self.read(
            "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        )
        # A sweep keeps a read open, which any other scrub of the file would wait for with its lock.
        turn = self.path.with_name(f"scrubbing-{self.path.name}.lock")
        async with held(turn) if size > SMALL_FILE or turn.exists() else nullcontext():
            is_swept = size > SMALL_FILE and not shrink and await swept(self.path, self._thread)
            is_clean = is_swept or await self._on_writer(rewrite)
        if not is_clean:
            raise StoreUnavailable(
                f"{self.path} cannot be scrubbed while another program holds it open for reading."
            )

    def check_header(self) -> None:
        """Raise if the file is no database, or a newer one. It takes no lock, so it never waits."""
        if self.path is None or not self.path.exists():
            return
        try:
            address = f"{self.path.absolute().as_uri()}?immutable=1"
            with undisturbed, closing(sqlite3.connect(address, uri=True)) as connection:
                self._check_format(connection.execute("PRAGMA user_version").fetchone()[0])
        except sqlite3.Error as error:
            # Any other fault may only be another process's checkpoint, seen half done.
            if error.sqlite_errorcode == sqlite3.SQLITE_NOTADB:
                raise self._translate(error) from error

    async def is_sound(self) -> bool:
        """Read the whole file, indexes included, while writes go on. Raises for a damaged truth."""

        def check() -> bool:
            with undisturbed, closing(self._connect()) as connection:
                return connection.execute("PRAGMA integrity_check(1)").fetchall() == [("ok",)]

        try:
            if self.path is None or not self.path.exists() or await in_thread(check):
                return True
        except sqlite3.Error as error:
            if _damage(error) is None:
                raise self._translate(error) from error
        if self._worth is Worth.TRUTH:
            raise self._give_up(_UNSOUND)
        return False

    async def mend(self) -> None:
        """Make the indexes again from the tables or, if that is not enough, replace the file."""
        with suppress(Replaced):
            # It fails if a damaged unique index has let a row in twice.
            with suppress(StoreUnavailable):
                await self.write(lambda db: db.execute("REINDEX"))
            if not await self.is_sound():
                raise self._give_up(_UNSOUND)

    def close(self) -> None:
        self._thread.shutdown()
        self._disconnect()

    def before_fork(self) -> None:
        if self.path is not None:
            self._disconnect()

    def in_child(self) -> None:
        self._thread = _writer_thread()

    async def _on_writer(self, work: Callable[[sqlite3.Connection], T]) -> T:
        def run() -> T:
            with undisturbed:
                return work(self._open()[1])

        try:
            if self.path is None:
                return run()
            with writing():
                return await in_thread(run, self._thread)
        except sqlite3.Error as error:
            raise self._translate(error) from error

    def _open(self) -> tuple[sqlite3.Connection, sqlite3.Connection]:
        with self._opening:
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
        # On macOS a plain fsync leaves the data in the drive's cache. Elsewhere this does nothing.
        writer.execute("PRAGMA fullfsync=ON")
        writer.execute("PRAGMA secure_delete=ON")
        (found,) = writer.execute("PRAGMA user_version").fetchone()
        self._check_format(found)
        if found < self._version:
            # Schemas say IF NOT EXISTS, so it does no harm if another process gets here first.
            writer.executescript(
                f"BEGIN IMMEDIATE; {self._schema}; PRAGMA user_version={self._version}; COMMIT"
            )
        writer.executescript(self._added)

    def _check_format(self, found: int) -> None:
        if found > self._version:
            raise FormatTooNew(
                f"{self.path} has format {found}, and this release reads up to {self._version}. "
                "Upgrade mnemolog. Nothing was changed."
            )

    def _disconnect(self) -> None:
        with undisturbed:
            # The writer is closed last, as the last one checkpoints, by its own settings.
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
        return self._give_up(damage)

    def _give_up(self, damage: str) -> MnemologError:
        if self._worth is Worth.TRUTH:
            return CorruptData(
                f"{self.path} is damaged ({damage}). Keep a copy of it, then restore a backup "
                "into an empty folder with `mnemolog restore`."
            )
        logger.warning("%s is damaged (%s) and will be made again.", self.path, damage)
        if self._connections is not None:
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


def _writer_thread() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1, thread_name_prefix="mnemolog-sqlite")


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
