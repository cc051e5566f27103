"""Finding the metadata that meets a condition, among a great deal of it."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import from_json, to_json

from mnemolog.process.turns import give_way
from mnemolog.recall.conditions import (
    AllOf,
    AnyOf,
    Compared,
    Condition,
    Field,
    Not,
    OneOf,
    fields_of,
)
from mnemolog.recall.selection import Mask, Numbers

_PAGE, _PAGE_BYTES = 1000, 200_000
# Merging a longer one would hold up the event loop.
_LONG_RUN = 10_000
_MOST_COLUMNS = 300
_BYTES_AN_ENTRY = 50


class _Run(NamedTuple):
    """Keys in order, each with the place of the metadata that has it. No number is rounded."""

    keys: list[Any]
    places: Numbers

    @classmethod
    def of(cls, keys: list[Any], places: Numbers) -> "_Run":
        order = sorted(range(len(keys)), key=keys.__getitem__)
        return cls([keys[n] for n in order], places[order])

    def meeting(self, test: OneOf | Compared) -> Iterator[Numbers]:
        keys = self.keys
        if isinstance(test, Compared):
            cut = (bisect_left if test.operator in ("$gte", "$lt") else bisect_right)(
                keys, test.bound
            )
            yield self.places[cut:] if test.operator in ("$gt", "$gte") else self.places[:cut]
            return
        for key in test.keys:
            if (start := bisect_left(keys, key)) < len(keys) and keys[start] == key:
                yield self.places[start : bisect_right(keys, key, start)]


class _Column:
    """One field's keys, up to the place `end`. A new run is merged with those of about its size."""

    def __init__(self) -> None:
        self.runs: list[_Run] = []
        self.end = self.nbytes = 0

    def extend(self, field: Field, page: list[dict[str, object]]) -> None:
        found = [field.keys(metadata) for metadata in page]
        keys = [key for each in found for key in each]
        places = np.arange(self.end, self.end + len(page)).repeat(list(map(len, found)))
        self.end += len(page)
        self.nbytes += _BYTES_AN_ENTRY * len(keys) + sum(len(k) for k in keys if type(k) is str)
        while self.runs and len(self.runs[-1].keys) <= min(2 * len(keys), _LONG_RUN):
            earlier = self.runs.pop()
            keys, places = earlier.keys + keys, np.concatenate([earlier.places, places])
        if keys:
            self.runs.append(_Run.of(keys, places))


class Columns:
    """Metadata is only ever added, each at the next place. A field is indexed at first use."""

    def __init__(self) -> None:
        self._metadata: list[bytes] = []
        self._columns: dict[Field, _Column] = {}
        self._nbytes = 0

    def __len__(self) -> int:
        return len(self._metadata)

    @property
    def nbytes(self) -> int:
        return self._nbytes + sum(column.nbytes for column in self._columns.values())

    def add(self, metadata: dict[str, object]) -> int:
        self._metadata.append(spelled := to_json(metadata))
        self._nbytes += len(spelled) + _BYTES_AN_ENTRY
        return len(self._metadata) - 1

    async def prepare(self, conditions: Iterable[Condition]) -> None:
        """Call it before `meeting`, and add nothing in between."""
        if len(self._columns) > _MOST_COLUMNS:
            self._columns.clear()
        asked = {each: self._columns.setdefault(each, _Column()) for each in fields_of(conditions)}
        while (start := min((c.end for c in asked.values()), default=len(self))) < len(self):
            page, size = [], 0
            for spelled in self._metadata[start : start + _PAGE // len(asked) + 1]:
                page.append(from_json(spelled))
                if (size := size + len(spelled)) > _PAGE_BYTES:
                    break
            for field, column in asked.items():
                if rest := page[column.end - start :]:
                    column.extend(field, rest)
            if start + len(page) < len(self):
                await give_way()

    def meeting(self, condition: Condition) -> Mask:
        """By place."""
        if isinstance(condition, Not):
            return ~self.meeting(condition.part)
        mask = np.full(len(self), isinstance(condition, AllOf))
        if isinstance(condition, AllOf | AnyOf):
            join = np.logical_and if isinstance(condition, AllOf) else np.logical_or
            for part in condition.parts:
                join(mask, self.meeting(part), out=mask)
            return mask
        for run in self._columns[condition.field].runs:
            for places in run.meeting(condition):
                mask[places] = True
        return mask
