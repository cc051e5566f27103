"""The keyword and vector indexes in Weaviate. It proposes records; `recall` scores them."""

import asyncio
from collections.abc import Collection, Iterable, Mapping, Sequence
from hashlib import blake2b
from uuid import UUID

import numpy as np

from mnemolog.caches import memoized_call
from mnemolog.drivers.postgres import Postgres
from mnemolog.drivers.weaviate import Weaviate
from mnemolog.models.embedder import Vectors
from mnemolog.projections.base import Address, Commit, Scope, State, Swap
from mnemolog.projections.postgres import PostgresStore
from mnemolog.projections.search.embeddings import Embeddings
from mnemolog.projections.search.folds import VECTORS, Document, Passages
from mnemolog.projections.search.postgres import PostgresDocuments
from mnemolog.projections.search.table import candidates_of
from mnemolog.projections.search.weaviate_objects import (
    MAX_RESULTS,
    Part,
    among,
    except_for,
    object_id,
    passing,
    schema,
)
from mnemolog.projections.search.weaviate_selecting import best_selected
from mnemolog.projections.search.weaviate_store import Changes, Parts, WeaviateStore
from mnemolog.recall.candidates import REACH, Candidates, Scores, Statistics
from mnemolog.recall.filters import Filter
from mnemolog.recall.question import Question

_KEYWORDS = schema(
    "MnemologKeywords",
    {
        "name": "terms",
        "dataType": ["text"],
        "tokenization": "whitespace",
        "indexFilterable": False,
        "indexSearchable": True,
    },
    vectorIndexConfig={"skip": True},
    invertedIndexConfig={"stopwords": {"preset": "none"}, "bm25": {"k1": 1.2, "b": 0.4}},
)
# Vectors have length 1, so their dot product is their cosine.
# Weaviate searches a space of under 40,000 passages exactly, so only larger ones use the graph,
# while every insert pays for it. It is therefore half as dense as by default.
_VECTORS = schema(
    "MnemologVectors",
    vectorIndexType="hnsw",
    vectorIndexConfig={"distance": "dot", "efConstruction": 64, "maxConnections": 16},
)

# BM25 gives next to nothing for further mentions.
_MENTIONS = 16
_MOST_SPARE = 100


class WeaviateKeywords(WeaviateStore):
    INDEXED = Document

    def __init__(
        self, weaviate: Weaviate, postgres: Postgres, *, namespace: str, shards: int = 1
    ) -> None:
        self._documents = PostgresDocuments(postgres)
        super().__init__(weaviate, self._documents, _KEYWORDS, namespace, shards)

    def size(self, state: State | None) -> int:
        return int(isinstance(state, Document))

    def may_shrink(self, state: State | None) -> bool:
        return not self.size(state)

    async def parts(self, generation: int, changes: Changes) -> Parts:
        return {
            address: [Part({"terms": _text(address.space, state.terms.items())})]
            for address, state in changes.items()
            if isinstance(state, Document)
        }

    async def commit(self, commit: Commit) -> bool:
        return await self.write(commit, await self.parts(commit.generation, commit.changes))

    async def statistics(self, scope: Scope, terms: Sequence[str]) -> Statistics:
        records, length = await self._documents.totals(scope)
        holders = [0] * len(terms)
        if records and (objects := await self.objects(scope)):
            async with objects.open() as collection:
                from weaviate.classes.query import Filter as Where

                filters = (Where.by_property("terms").equal(_token(scope.space, t)) for t in terms)
                counts = await asyncio.gather(
                    *(collection.aggregate.over_all(filters=f, total_count=True) for f in filters)
                )
            # Objects run ahead of states while a commit is under way.
            holders = [min(count.total_count or 0, records) for count in counts]
        return Statistics(records, max(length, 1) / max(records, 1), np.array(holders, np.float32))

    async def candidates(
        self, scope: Scope, question: Question, only: Filter, ids: Collection[str]
    ) -> Candidates:
        documents = await self._documents.around(scope, ids, REACH)
        return candidates_of(documents, question, only)

    async def best(
        self,
        scope: Scope,
        terms: Sequence[str],
        only: Filter,
        limit: int,
        statistics: Statistics | None = None,
    ) -> list[str]:
        async def find(ids: Sequence[str] | None, most: int) -> list[str]:
            assert objects is not None
            async with objects.open() as collection:
                found = await collection.query.bm25(
                    _text(scope.space, ((term, 1) for term in terms)),
                    query_properties=["terms"],
                    filters=passing(scope.space, only) if ids is None else among(scope.space, ids),
                    limit=min(most, MAX_RESULTS),
                    return_properties=["record"],
                )
            return [str(each.properties["record"]) for each in found.objects]

        if not (terms and only.kinds and (objects := await self.objects(scope))):
            return []
        return await best_selected(find, only, limit)


class WeaviateVectors(WeaviateStore):
    INDEXED = Passages

    def __init__(
        self,
        weaviate: Weaviate,
        postgres: Postgres,
        embeddings: Embeddings,
        *,
        namespace: str,
        shards: int = 1,
    ) -> None:
        super().__init__(weaviate, PostgresStore(VECTORS, postgres), _VECTORS, namespace, shards)
        self._embeddings = embeddings
        self._widths: dict[str, int] = {}

    def size(self, state: State | None) -> int:
        return len(state.texts) if isinstance(state, Passages) else 0

    async def parts(self, generation: int, changes: Changes) -> Parts:
        async def keep(vectors: Mapping[Address, Vectors]) -> bool:
            made.update(vectors)
            return True

        made: dict[Address, Vectors] = {}
        commit = Commit(generation, 0, Swap("", None, None), changes)
        await self._embeddings.commit(self, commit, keep, remember=False)
        return _parts(made)

    async def commit(self, commit: Commit) -> bool:
        return await self._embeddings.commit(
            self, commit, lambda vectors: self.write(commit, _parts(vectors))
        )

    async def scrub(self, spaces: Collection[str]) -> None:
        generations = await self._tenants.generations()
        for space in spaces:
            await self._embeddings.prune(self._states.stream, generations, space)
        await super().scrub(spaces)

    async def width(self, generation: int) -> int | None:
        # A tenant keeps the size of its first vector for good.
        tenants = await self._tenants.of(generation)
        for tenant in sorted(tenants, key=lambda each: each not in self._widths):
            if tenant not in self._widths:
                async with self._objects(tenant).open() as collection:
                    page = await collection.query.fetch_objects(limit=1, include_vector=True)
                for each in page.objects:
                    self._widths[tenant] = len(each.vector["default"])
            if tenant in self._widths:
                return self._widths[tenant]
        return None

    async def nearest(self, scope: Scope, vector: Vectors, only: Filter, limit: int) -> list[str]:
        async def find(ids: Sequence[str] | None, most: int) -> list[str]:
            return list(await self._matches(scope, vector, only if ids is None else ids, most))

        await self._embeddings.note_width(self, len(vector))
        return await best_selected(find, only, limit) if only.kinds else []

    async def similarities(self, scope: Scope, vector: Vectors, ids: Sequence[str]) -> Scores:
        closest = await self._matches(scope, vector, ids, len(set(ids)))
        return np.array([closest[id][0] if id in closest else 0 for id in ids], np.float32)

    async def closest(
        self, scope: Scope, vector: Vectors, sizes: Mapping[str, int]
    ) -> dict[str, int]:
        matches = await self._matches(scope, vector, list(sizes), len(sizes))
        places = {
            id: next((n for n in range(sizes[id]) if object_id(scope.space, id, n) == uuid), None)
            for id, (_, uuid) in matches.items()
        }
        return {id: place for id, place in places.items() if place is not None}

    async def _matches(
        self, scope: Scope, vector: Vectors, which: Filter | Sequence[str], limit: int
    ) -> dict[str, tuple[float, UUID]]:
        """The most similar records, each with the cosine and the id of its best passage.

        One with many passages may fill a page, so ask again.
        """
        found: dict[str, tuple[float, UUID]] = {}
        objects = await self.objects(scope)
        while objects and len(found) < limit:
            # Most records have one passage, and each result costs the client time.
            wanted = limit - len(found)
            size = min(wanted + min(wanted // 2, _MOST_SPARE) + 1, MAX_RESULTS)
            async with objects.open() as collection:
                space = scope.space
                where = passing(space, which) if isinstance(which, Filter) else among(space, which)
                page = await collection.query.near_vector(
                    vector.tolist(),
                    filters=where & except_for(space, list(found)) if found else where,
                    limit=size,
                    return_properties=["record"],
                    return_metadata=["distance"],
                )
            for each in page.objects:
                if len(found) < limit:
                    match = -(each.metadata.distance or 0), each.uuid
                    found.setdefault(str(each.properties["record"]), match)
            if len(page.objects) < size:
                break
        return found


def _parts(vectors: Mapping[Address, Vectors]) -> Parts:
    return {a: [Part(vector=row) for row in rows.tolist()] for a, rows in vectors.items()}


@memoized_call(50_000)
def _token(space: str, term: str) -> str:
    """A token unique to one space, so that a term's document frequency is per space."""
    return blake2b(f"{space}\0{term}".encode(), digest_size=8).hexdigest()


def _text(space: str, counts: Iterable[tuple[str, int]]) -> str:
    return "".join(f"{_token(space, term)} " * min(count, _MENTIONS) for term, count in counts)
