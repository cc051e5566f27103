"""The embedded profile: one folder of SQLite files."""

import os
import warnings
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from mnemolog.client.config import MemoryConfig, make_folder
from mnemolog.client.wiring.erase_locks import EraseLocks
from mnemolog.client.wiring.parts import TIERS, Parts, projectors
from mnemolog.errors import CorruptData, MnemologWarning
from mnemolog.events.sqlite import SqliteLog
from mnemolog.events.sqlite_queries import SqliteQueryLog
from mnemolog.models.embedder import Embedder
from mnemolog.projections.base import Projection
from mnemolog.projections.hot.sqlite import SqliteHotStore
from mnemolog.projections.long_term.fold import LONG_TERM
from mnemolog.projections.long_term.sqlite import SqliteRecordStore
from mnemolog.projections.search.embeddings import Embeddings
from mnemolog.projections.search.folds import KEYWORDS, VECTORS
from mnemolog.projections.search.sqlite import SqliteEmbeddingCache, SqliteKeywords, SqliteVectors
from mnemolog.projections.semantic.fold import SEMANTIC
from mnemolog.projections.semantic.sqlite import SqliteGraphStore
from mnemolog.projections.short_term.fold import SHORT_TERM
from mnemolog.projections.sqlite import SqliteStore
from mnemolog.projections.working.fold import WORKING
from mnemolog.workers.runtime import EmbeddedRuntime

_SMALLEST_DATABASE = 512


def wire_embedded(
    config: MemoryConfig, embedder: Embedder | None, clock: Callable[[], datetime]
) -> Parts:
    folder = make_folder(config)
    _notice_a_lost_log(folder / "log.db")
    log = SqliteLog(folder / "log.db")
    log.check()
    queries = SqliteQueryLog(folder / "log.db.queries")
    files = {"log": log.db, "queries": queries.db}
    embeddings = None
    if embedder:
        cache = SqliteEmbeddingCache(folder / "embeddings.db")
        embeddings, files["embeddings"] = Embeddings(embedder, cache), cache.db
    makers = sqlite_stores(embeddings)
    stores = [(p, make(folder / f"{p.name}.db")) for p, make in makers.values()]
    return Parts(
        log=log,
        history=log,
        queries=queries,
        projectors=projectors(config, stores, log, log, embedder, clock),
        runtime=EmbeddedRuntime,
        scratch=lambda name: makers[name][1](None),
        closers=[embeddings.close] if embeddings else [],
        embeddings=embeddings,
        erase_locks=EraseLocks(folder),
        files=files | {projection.name: store.db for projection, store in stores},
    )


def sqlite_stores(
    embeddings: Embeddings | None,
) -> dict[str, tuple[Projection, Callable[[Path | None], SqliteStore]]]:
    """Each projection, with the way to make its store in a file or, given None, in memory."""
    makers: list[tuple[Projection, Callable[[Path | None], SqliteStore]]] = [
        (SHORT_TERM, lambda path: SqliteHotStore(SHORT_TERM, path)),
        (WORKING, lambda path: SqliteHotStore(WORKING, path)),
        (LONG_TERM, SqliteRecordStore),
        (SEMANTIC, SqliteGraphStore),
        (KEYWORDS, SqliteKeywords),
    ]
    if embeddings:
        makers.append((VECTORS, lambda path: SqliteVectors(path, embeddings)))
    return {projection.name: (projection, make) for projection, make in makers}


def _notice_a_lost_log(log: Path) -> None:
    """SQLite takes an absent or empty file for a new one, but a log is made before its tiers."""
    if not any(os.path.exists(log.with_name(f"{name}.db")) for name in TIERS):
        return
    remedy = "restore a backup into an empty folder with `mnemolog restore`"
    if not log.exists():
        message = f"{log} is gone, so the memory starts empty. If that is not meant, {remedy}."
        warnings.warn(message, MnemologWarning, stacklevel=1)
    elif log.stat().st_size < _SMALLEST_DATABASE:
        raise CorruptData(
            f"{log} has been emptied. Delete the folder to start afresh, or {remedy}."
        )
