"""One folder of SQLite files."""

import os
import warnings
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

from mnemolog.backends.base import Backend, File, Table
from mnemolog.backends.embedded.erase_locks import EraseLocks
from mnemolog.backends.embedded.tables import SqliteTable
from mnemolog.backends.sqlite_stores import sqlite_store
from mnemolog.config.settings import MemoryConfig
from mnemolog.drivers.sqlite import Database, Replaced, Worth
from mnemolog.errors import ConfigError, CorruptData, MnemologWarning
from mnemolog.events.sqlite import SqliteLog
from mnemolog.events.sqlite_queries import SqliteQueryLog
from mnemolog.projections.base import CUSTOM, Projection, Store
from mnemolog.projections.catalog import BUILT_IN
from mnemolog.projections.search.embeddings import Embeddings
from mnemolog.projections.search.sqlite import SqliteEmbeddingCache


class EmbeddedBackend(Backend):
    def __init__(self, config: MemoryConfig) -> None:
        self.place = f"folder {config.data}"
        self._folder = folder = config.data.expanduser().absolute()
        self._log = SqliteLog(folder / "log.db")
        self._queries = SqliteQueryLog(folder / "log.db.queries")
        self._files: dict[str, Database] = {
            "log": self._log.db,
            "queries": self._queries.db,
        }
        self._locks = EraseLocks(folder)

    @property
    def log(self) -> SqliteLog:
        return self._log

    history = log

    @property
    def queries(self) -> SqliteQueryLog:
        return self._queries

    def store(self, projection: Projection, embeddings: Embeddings | None) -> Store:
        store = sqlite_store(projection, self._folder / f"{projection.stored_as}.db", embeddings)
        self._files.setdefault(projection.name, store.db)
        return store

    def embedding_cache(self) -> SqliteEmbeddingCache:
        cache = SqliteEmbeddingCache(self._folder / "embeddings.db")
        self._files.setdefault("embeddings", cache.db)
        return cache

    async def stored(self, built_in: Collection[str]) -> Collection[str]:
        names = (file.stem for file in self._folder.glob("*.db"))
        return sorted(name for name in names if name in built_in or name.startswith(CUSTOM))

    def table(self, name: str, ddl: str, *, durable: bool) -> Table:
        self._make_folder()
        # The log cannot give these back, so they take the prefix of the files that must be kept.
        path = self._folder / f"log.db.{name}"
        return SqliteTable(path, ddl, Worth.TRUTH if durable else Worth.DERIVED)

    async def close(self) -> None:
        await self._queries.close()
        await self._log.close()

    def exists(self) -> bool:
        return any(self._folder.glob("log.db*"))

    def prepare(self) -> None:
        self._make_folder()
        _notice_a_lost_log(self._folder / "log.db")
        self._log.check()

    async def init(self, stores: Sequence[Store]) -> dict[str, Any]:
        return {}  # Opening has done it all.

    def erasing(self) -> AbstractContextManager[None]:
        return self._locks.holding()

    def is_erasing(self) -> bool:
        return self._locks.is_any_held()

    async def mend_index(self) -> None:
        if not await self._log.index.db.is_sound():
            with suppress(Replaced):
                await self._log.index.db.mend()

    def files(self) -> Mapping[str, File]:
        return self._files

    def _make_folder(self) -> None:
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except (OSError, ValueError) as error:
            reason = "it is a file" if isinstance(error, FileExistsError) else error
            raise ConfigError(f"Cannot use {self._folder} as the data folder: {reason}.") from error


open_backend = EmbeddedBackend


_SMALLEST_DATABASE = 512


def _notice_a_lost_log(log: Path) -> None:
    """SQLite takes an absent or empty file for a new one, but a log is made before its tiers."""
    if not any(os.path.exists(log.with_name(f"{name}.db")) for name in BUILT_IN):
        return
    remedy = "restore a backup into an empty folder with `mnemolog restore`"
    if not log.exists():
        message = f"{log} is gone, so the memory starts empty. If that is not meant, {remedy}."
        warnings.warn(message, MnemologWarning, stacklevel=1)
    elif log.stat().st_size < _SMALLEST_DATABASE:
        raise CorruptData(
            f"{log} has been emptied. Delete the folder to start afresh, or {remedy}."
        )
