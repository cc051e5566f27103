"""crewAI: a storage backend for its `Memory`, in which each record is a note."""

import asyncio
import base64
from collections import Counter
from datetime import UTC, datetime
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from mnemolog import Record
from mnemolog.integrations._extras import needs
from mnemolog.integrations._spaces import AnySpace, blocking_face, records
from mnemolog.process import forks

with needs("crewai"):
    from crewai.memory.storage.backend import EmbeddingDimensionMismatchError
    from crewai.memory.types import MemoryRecord, ScopeInfo

SOURCE = "crewai"

_VECTOR = f"{SOURCE}.vector"


class _Row(NamedTuple):
    record: MemoryRecord
    vector: NDArray[np.float32]


class MnemologStorage:
    """Pass it as `crewai.Memory(storage=...)`.

    crewAI searches by a vector of its own and never by text, so each note holds that vector, and
    the search is exact, in this process. Scores are those of crewAI's default store.
    """

    def __init__(self, space: AnySpace) -> None:
        self._space = blocking_face(space)
        self._loading = forks.Lock()
        self._loaded_at = -1
        self._by_event: dict[str, _Row] = {}

    def __deepcopy__(self, memo: object) -> Self:
        """crewAI copies its memory with a crew. The copies share the space."""
        return self

    def save(self, records: list[MemoryRecord]) -> None:
        sizes = [len(record.embedding) for record in records if record.embedding]
        if sizes:
            self._check_sizes(self._rows(None), sizes)
        self._space.save_many(map(_note, records))

    def update(self, record: MemoryRecord) -> None:
        self.save([record])

    def get_record(self, record_id: str) -> MemoryRecord | None:
        note = self._space.get(f"{SOURCE}:{record_id}")
        return _whole(_row(note)) if note and _VECTOR in note.metadata else None

    def search(
        self,
        query_embedding: list[float],
        scope_prefix: str | None = None,
        categories: list[str] | None = None,
        metadata_filter: dict[str, Any] | None = None,
        limit: int = 10,
        min_score: float = 0.0,
    ) -> list[tuple[MemoryRecord, float]]:
        rows = [r for r in self._rows(scope_prefix, categories, metadata_filter) if r.vector.size]
        if not rows:
            return []
        self._check_sizes(rows, [len(query_embedding)])
        gaps = np.stack([row.vector for row in rows]) - np.array(query_embedding, np.float32)
        scores = 1 / (1 + np.einsum("ij,ij->i", gaps, gaps))
        best = np.argsort(-scores, kind="stable")[: max(limit, 0)]
        return [(_whole(rows[at]), float(scores[at])) for at in best if scores[at] >= min_score]

    def delete(
        self,
        scope_prefix: str | None = None,
        categories: list[str] | None = None,
        record_ids: list[str] | None = None,
        older_than: datetime | None = None,
        metadata_filter: dict[str, Any] | None = None,
    ) -> int:
        """Delete the records that meet every condition given. A rollback brings them back."""
        doomed = [
            record.id
            for record, _ in self._rows(scope_prefix, categories, metadata_filter)
            if (record_ids is None or record.id in record_ids)
            and (older_than is None or _aware(record.created_at) < _aware(older_than))
        ]
        for id in doomed:
            self._space.delete(f"{SOURCE}:{id}", source=SOURCE)
        return len(doomed)

    def reset(self, scope_prefix: str | None = None) -> None:
        self.delete(scope_prefix)

    def list_records(
        self, scope_prefix: str | None = None, limit: int = 200, offset: int = 0
    ) -> list[MemoryRecord]:
        rows = sorted(self._rows(scope_prefix), key=lambda row: _aware(row.record.created_at))
        return list(map(_whole, rows[::-1][offset:][: max(limit, 0)]))

    def get_scope_info(self, scope: str) -> ScopeInfo:
        times = sorted((record.created_at for record, _ in self._rows(scope)), key=_aware)
        return ScopeInfo(
            path=scope.rstrip("/") or "/",
            record_count=len(times),
            categories=sorted(self.list_categories(scope)),
            oldest_record=times[0] if times else None,
            newest_record=times[-1] if times else None,
            child_scopes=self.list_scopes(scope),
        )

    def list_scopes(self, parent: str = "/") -> list[str]:
        depth = len(_path(parent)) + 1
        paths = (_path(record.scope) for record, _ in self._rows(parent))
        return sorted({"/" + "/".join(path[:depth]) for path in paths if len(path) >= depth})

    def list_categories(self, scope_prefix: str | None = None) -> dict[str, int]:
        rows = self._rows(scope_prefix)
        return dict(Counter(name for record, _ in rows for name in record.categories))

    def count(self, scope_prefix: str | None = None) -> int:
        return len(self._rows(scope_prefix))

    async def asave(self, records: list[MemoryRecord]) -> None:
        await asyncio.to_thread(self.save, records)

    async def asearch(self, *args: Any, **kwargs: Any) -> list[tuple[MemoryRecord, float]]:
        return await asyncio.to_thread(self.search, *args, **kwargs)

    async def adelete(self, *args: Any, **kwargs: Any) -> int:
        return await asyncio.to_thread(self.delete, *args, **kwargs)

    def _rows(
        self,
        scope: str | None,
        categories: list[str] | None = None,
        metadata: dict[str, Any] | None = None,
    ) -> list[_Row]:
        path = _path(scope or "")
        return [
            row
            for row in self._load()
            if _path(row.record.scope)[: len(path)] == path
            and (not categories or any(name in row.record.categories for name in categories))
            and all(row.record.metadata.get(key) == v for key, v in (metadata or {}).items())
        ]

    def _load(self) -> list[_Row]:
        """Read the space again if anyone has written to it, rolled it back or erased from it."""
        with self._loading:
            head = self._space.position()
            if head != self._loaded_at:
                self._by_event = {
                    note.event_id: self._by_event.get(note.event_id) or _row(note)
                    for note in records(self._space.after(head), ["note"])
                    if _VECTOR in note.metadata
                }
                self._loaded_at = head
            return list(self._by_event.values())

    @staticmethod
    def _check_sizes(rows: list[_Row], sizes: list[int]) -> None:
        known = next((row.vector.size for row in rows if row.vector.size), sizes[0])
        for size in sizes:
            if size != known:
                raise EmbeddingDimensionMismatchError(known, size)


def _note(record: MemoryRecord) -> dict[str, Any]:
    vector = np.array(record.embedding or (), dtype="<f4")
    # A note needs some text, and crewAI's record does not.
    blank = not record.content.strip()
    fields = record.model_dump(mode="json", exclude=None if blank else {"content"})
    return {
        "text": "…" if blank else record.content,
        "id": f"{SOURCE}:{record.id}",
        "at": _aware(record.created_at),
        "metadata": {SOURCE: fields, _VECTOR: base64.b64encode(vector.tobytes()).decode()},
        "source": SOURCE,
    }


def _row(note: Record) -> _Row:
    vector = np.frombuffer(base64.b64decode(note.metadata[_VECTOR]), dtype="<f4")
    return _Row(MemoryRecord(**{"content": note.text} | note.metadata[SOURCE]), vector)


def _whole(row: _Row) -> MemoryRecord:
    return row.record.model_copy(update={"embedding": row.vector.tolist() or None}, deep=True)


def _path(scope: str) -> list[str]:
    return [label for label in scope.split("/") if label]


def _aware(moment: datetime) -> datetime:
    """crewAI's times are in UTC, without a zone."""
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
