"""Conditions on a record's metadata. This is all that a `where` means, whichever store is asked.

Each test looks at one aspect of the value at one path, as keys that can be put in order. So an
index of those keys answers it just as `holds` does.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from mnemolog.events.values import canonical

Aspect = Literal["presence", "number", "string", "other", "item"]

COMPARISONS: Mapping[str, Callable[[Any, Any], bool]] = {
    "$gt": operator.gt,
    "$gte": operator.ge,
    "$lt": operator.lt,
    "$lte": operator.le,
}

_ABSENT = object()


class Field(NamedTuple):
    path: str
    aspect: Aspect

    def keys(self, metadata: Mapping[str, object]) -> Sequence[Any]:
        if (value := _find(metadata, self.path)) is _ABSENT:
            return ()
        if self.aspect == "presence":
            return (True,)
        if self.aspect == "item":
            return list(map(canonical, value)) if isinstance(value, list) else ()
        return (_key(value),) if aspect_of(value) == self.aspect else ()


@dataclass(frozen=True)
class OneOf:
    field: Field
    keys: frozenset[Any]

    def holds(self, metadata: Mapping[str, object]) -> bool:
        return not self.keys.isdisjoint(self.field.keys(metadata))


@dataclass(frozen=True)
class Compared:
    field: Field
    operator: str
    bound: Any

    def holds(self, metadata: Mapping[str, object]) -> bool:
        return any(COMPARISONS[self.operator](k, self.bound) for k in self.field.keys(metadata))


@dataclass(frozen=True)
class AllOf:
    parts: tuple[Condition, ...]

    def holds(self, metadata: Mapping[str, object]) -> bool:
        return all(part.holds(metadata) for part in self.parts)


@dataclass(frozen=True)
class AnyOf:
    parts: tuple[Condition, ...]

    def holds(self, metadata: Mapping[str, object]) -> bool:
        return any(part.holds(metadata) for part in self.parts)


@dataclass(frozen=True)
class Not:
    part: Condition

    def holds(self, metadata: Mapping[str, object]) -> bool:
        return not self.part.holds(metadata)


Condition = OneOf | Compared | AllOf | AnyOf | Not


def equals_any(path: str, values: Iterable[object]) -> Condition:
    keys: dict[Aspect, set[object]] = defaultdict(set)
    for value in values:
        keys[aspect_of(value)].add(_key(value))
    return AnyOf(tuple(OneOf(Field(path, aspect), frozenset(keys[aspect])) for aspect in keys))


def contains(path: str, item: object) -> Condition:
    return OneOf(Field(path, "item"), frozenset([canonical(item)]))


def exists(path: str) -> Condition:
    return OneOf(Field(path, "presence"), frozenset([True]))


def fields_of(conditions: Iterable[Condition]) -> Iterator[Field]:
    for each in conditions:
        if isinstance(each, OneOf | Compared):
            yield each.field
        else:
            yield from fields_of([each.part] if isinstance(each, Not) else each.parts)


def verdict(condition: Condition, metadata: Mapping[str, object]) -> bool | None:
    """`holds`, with the tests of absent keys left out. None if that leaves no test."""
    if isinstance(condition, OneOf | Compared):
        is_absent = _find(metadata, condition.field.path) is _ABSENT
        return None if is_absent else condition.holds(metadata)
    parts = [condition.part] if isinstance(condition, Not) else condition.parts
    if not (known := [v for part in parts if (v := verdict(part, metadata)) is not None]):
        return None
    if isinstance(condition, Not):
        return not known[0]
    return all(known) if isinstance(condition, AllOf) else any(known)


def aspect_of(value: object) -> Aspect:
    if isinstance(value, str):
        return "string"
    return "number" if isinstance(value, (int, float)) and type(value) is not bool else "other"


def _key(value: object) -> object:
    return canonical(value) if aspect_of(value) == "other" else value


def _find(value: object, path: str) -> object:
    """At each level, a key that is the whole rest of the path wins."""
    while isinstance(value, dict):
        if path in value:
            return value[path]
        head, dot, path = path.partition(".")
        value = value.get(head) if dot else None
    return _ABSENT
