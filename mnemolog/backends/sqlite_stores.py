"""Each projection's store on SQLite: in a folder's file, or in memory for a view of the past."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from mnemolog.projections.base import Projection
from mnemolog.projections.hot.sqlite import SqliteHotStore
from mnemolog.projections.long_term.fold import LONG_TERM
from mnemolog.projections.long_term.sqlite import SqliteRecordStore
from mnemolog.projections.search.embeddings import Embeddings
from mnemolog.projections.search.folds import KEYWORDS
from mnemolog.projections.search.sqlite import SqliteKeywords, SqliteVectors
from mnemolog.projections.semantic.fold import SEMANTIC
from mnemolog.projections.semantic.sqlite import SqliteGraphStore
from mnemolog.projections.short_term.fold import SHORT_TERM
from mnemolog.projections.sqlite import SqliteStore
from mnemolog.projections.working.fold import WORKING


def sqlite_store(
    projection: Projection, path: Path | None, embeddings: Embeddings | None
) -> SqliteStore:
    """One that needs no queries of its own takes the plain store."""
    if projection.embeds:
        assert embeddings is not None
        return SqliteVectors(path, embeddings)
    own: dict[str, Callable[[Path | None], SqliteStore]] = {
        SHORT_TERM.name: partial(SqliteHotStore, projection),
        WORKING.name: partial(SqliteHotStore, projection),
        LONG_TERM.name: SqliteRecordStore,
        SEMANTIC.name: SqliteGraphStore,
        KEYWORDS.name: SqliteKeywords,
    }
    return own.get(projection.stored_as, partial(SqliteStore, projection))(path)
