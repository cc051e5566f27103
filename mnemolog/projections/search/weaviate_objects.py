"""Writing and listing an index's objects in Weaviate: one for a document, one for each passage.

An object holds a record's id and what a search needs, and none of its text.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from hashlib import blake2b
from typing import TYPE_CHECKING, Any, NamedTuple
from uuid import UUID

from mnemolog.drivers.weaviate import Weaviate
from mnemolog.errors import ModelUnavailable, StoreUnavailable
from mnemolog.events.values import digest
from mnemolog.projections.base import Address
from mnemolog.projections.search.folds import Indexed
from mnemolog.projections.search.ports import MIXED_SIZES
from mnemolog.recall.filters import Filter

if TYPE_CHECKING:
    from weaviate.collections import CollectionAsync
    from weaviate.collections.classes.filters import _FilterByProperty, _Filters

# Weaviate's default cap on the results of a query, and on a batch delete.
MAX_RESULTS = 10_000
_PAGE = 2000
_BATCH = 500
_BUCKETS = 4096


class Part(NamedTuple):
    """What one object holds beyond the properties that all have."""

    properties: Mapping[str, str] = {}
    vector: Sequence[float] | None = None


def schema(name: str, *properties: dict[str, Any], **settings: Any) -> dict[str, Any]:
    """A collection that all namespaces share. Each index costs files in every tenant."""
    stored = {"indexFilterable": False, "indexSearchable": False}
    matched = {"indexFilterable": True, "indexSearchable": False, "tokenization": "field"}
    return {
        "class": name,
        "vectorizer": "none",
        "multiTenancyConfig": {"enabled": True, "autoTenantActivation": True},
        "invertedIndexConfig": {"stopwords": {"preset": "none"}},
        "properties": [
            {"name": "record", "dataType": ["text"], **stored},
            {"name": "version", "dataType": ["text"], **stored},
            {"name": "marks", "dataType": ["text[]"], **matched},
            # The plain index would visit every time in a range, in every space.
            {
                "name": "at",
                "dataType": ["number"],
                "indexFilterable": False,
                "indexRangeFilters": True,
            },
            {"name": "bucket", "dataType": ["int"], "indexFilterable": True},
            *properties,
        ],
        **settings,
    }


def version(state: Indexed) -> str:
    return digest(state.model_dump_json())


class Objects:
    """The objects of one tenant."""

    def __init__(self, weaviate: Weaviate, collection: str, tenant: str) -> None:
        self._weaviate = weaviate
        self._collection = collection
        self.tenant = tenant

    @asynccontextmanager
    async def open(self) -> AsyncIterator[CollectionAsync[Any, Any]]:
        async with self._weaviate.client() as client:
            collection = client.collections.use(self._collection, skip_argument_validation=True)
            try:
                yield collection.with_tenant(self.tenant)
            except Exception as error:
                _check_sizes(str(error))
                raise

    async def put(self, records: Mapping[Address, tuple[Indexed, Sequence[Part]]]) -> None:
        """Write under ids that follow from the address, so that a repeat replaces."""
        objects = []
        for (space, key), (state, parts) in records.items():
            shared = {"record": key.name, "version": version(state), "at": state.at}
            marks = [
                _mark(space),
                _mark(space, "record", key.name),
                _mark(space, "kind", state.kind),
            ]
            marks += [_mark(space, "tag", tag) for tag in state.tags]
            for place, part in enumerate(parts):
                id = object_id(space, key.name, place)
                own = {"marks": [*marks, _count_mark(space, key.name, len(parts))]}
                properties = {**shared, **own, "bucket": id.int % _BUCKETS, **part.properties}
                objects.append((properties, id, part.vector))
        for start in range(0, len(objects), _BATCH):
            async with self.open() as collection:
                from weaviate.classes.data import DataObject

                batch = [DataObject(*each) for each in objects[start : start + _BATCH]]
                # It raises only if every object fails.
                for failure in (await collection.data.insert_many(batch)).errors.values():
                    raise self._refusal(failure.message)

    async def trim(self, counts: Mapping[Address, int]) -> None:
        """Delete what is left of records that now have this many objects, perhaps none."""
        addresses = list(counts)
        for start in range(0, len(addresses), _BATCH):
            page = [(a.space, a.key.name, counts[a]) for a in addresses[start : start + _BATCH]]
            matches = MAX_RESULTS
            while matches >= MAX_RESULTS:
                async with self.open() as collection:
                    stale = _marks().contains_any([_mark(s, "record", id) for s, id, _ in page])
                    if kept := [_count_mark(*each) for each in page if each[2]]:
                        stale &= _marks().contains_none(kept)
                    result = await collection.data.delete_many(stale)
                if result.failed:
                    raise self._refusal(f"{result.failed} objects could not be deleted")
                matches = result.matches

    async def versions(self, space: str, ids: Sequence[str] | None = None) -> dict[str, list[str]]:
        """For each record in the space, or just these, the version of each of its objects."""
        found: dict[str, list[str]] = defaultdict(list)
        # A cursor takes no filter, and an offset ends at 10,000. So a full page is split up.
        ranges = [range(_BUCKETS)]
        while ranges:
            buckets = ranges.pop()
            async with self.open() as collection:
                where = _marks().equal(_mark(space)) if ids is None else among(space, ids)
                if len(buckets) < _BUCKETS:
                    where &= _property("bucket").contains_any(list(buckets))
                page = await collection.query.fetch_objects(
                    filters=where, limit=_PAGE, return_properties=["record", "version"]
                )
            if len(page.objects) == _PAGE and len(buckets) >= 8:
                ranges += [buckets[start::8] for start in range(8)]
            else:
                for each in page.objects:
                    found[str(each.properties["record"])].append(str(each.properties["version"]))
        return found

    def _refusal(self, message: str) -> StoreUnavailable:
        _check_sizes(message)
        return self._weaviate.server.unavailable(message)


def object_id(space: str, record: str, place: int) -> UUID:
    return UUID(_mark(space, "object", record, place))


def passing(space: str, only: Filter) -> _Filters:
    where = _marks().contains_any([_mark(space, "kind", kind) for kind in only.kinds])
    if only.tags:
        where &= _marks().contains_all([_mark(space, "tag", tag) for tag in only.tags])
    if only.since is not None:
        where &= _property("at").greater_or_equal(float(only.since))
    if only.until is not None:
        where &= _property("at").less_than(float(only.until))
    return where


def among(space: str, ids: Sequence[str]) -> _Filters:
    return _marks().contains_any([_mark(space, "record", id) for id in ids])


def except_for(space: str, ids: Sequence[str]) -> _Filters:
    return _marks().contains_none([_mark(space, "record", id) for id in ids])


def _mark(space: str, *what: object) -> str:
    """A plain token that no other space has, since Weaviate trims and splits text."""
    joined = "\0".join([space, *map(str, what)])
    return blake2b(joined.encode(), digest_size=16).hexdigest()


def _count_mark(space: str, id: str, count: int) -> str:
    return _mark(space, "count", id, count)


def _marks() -> _FilterByProperty:
    return _property("marks")


def _property(name: str) -> _FilterByProperty:
    from weaviate.classes import query

    return query.Filter.by_property(name)


def _check_sizes(message: str) -> None:
    if "vector with length" in message or "vector lengths don't match" in message:
        raise ModelUnavailable(MIXED_SIZES)
