"""Reading a `where` into conditions, and telling an operator from data and from a mistake."""

from collections.abc import Mapping
from typing import NamedTuple

from mnemolog.errors import InvalidInput, LimitExceeded
from mnemolog.recall.conditions import (
    COMPARISONS,
    AllOf,
    AnyOf,
    Compared,
    Condition,
    Field,
    Not,
    aspect_of,
    contains,
    equals_any,
    exists,
)

MAX_CONDITIONS = 100
MAX_VALUES = 1000

_LOGIC = ("$and", "$or", "$not")
_OPERATORS = ("$eq", "$ne", *COMPARISONS, "$in", "$nin", "$contains", "$exists", *_LOGIC)
_HELP = f'The operators are {", ".join(_OPERATORS)}. To match a value as it is, put it under "$eq".'
# How other stores' filters spell their operators.
_FOREIGN = frozenset(
    {name[1:] for name in _OPERATORS}
    | {"nor", "all", "regex", "like", "icontains", "not_contains", "between"}
    | {"=", "==", "!=", ">", ">=", "<", "<="}
)
# These are data in JSON Schema, and in what MongoDB and .NET write.
_DATA = frozenset(
    {"$ref", "$id", "$schema", "$defs", "$comment", "$db", "$oid", "$date", "$type", "$values"}
)


class Doubt(NamedTuple):
    """A faulty use of an operator, which the first release read as a value to match.

    It is refused for this reason, unless some record does hold that value.
    """

    equality: Condition
    reason: str


class Where(NamedTuple):
    """All must hold. `equalities` are the values of plain keys, which a search index can test."""

    equalities: dict[str, object]
    others: list[Condition]
    doubts: list[Doubt]
    # About what is matched as a value, but looks like an operator.
    warnings: list[str]


def parse(where: Mapping[str, object]) -> Where:
    parser = _Parser()
    found = Where({}, [], [], parser.warnings)
    parser.count(len(where))
    for key, value in where.items():
        if isinstance(value, dict) and value.keys() == {"$eq"}:
            value = value["$eq"]
        elif key in _LOGIC or has_operator(value):
            try:
                found.others.append(parser.entry(key, value))
                continue
            except InvalidInput as error:
                if not _may_be_data(key, value):
                    raise
                found.doubts.append(Doubt(equals_any(key, [value]), str(error)))
        else:
            parser.warnings += _mistyped(key, value)
        if "." in key:
            found.others.append(equals_any(key, [value]))
        else:
            found.equalities[key] = value
    return found


class _Parser:
    def __init__(self) -> None:
        self._conditions = self._values = 0
        self.warnings: list[str] = []

    def count(self, conditions: int = 0, values: int = 0) -> None:
        self._conditions += conditions
        self._values += values
        if self._conditions > MAX_CONDITIONS:
            raise LimitExceeded(
                f"where is over the limit of {MAX_CONDITIONS} keys. Use fewer, or use $in."
            )
        if self._values > MAX_VALUES:
            raise LimitExceeded(
                f"where is over the limit of {MAX_VALUES:,} values for $in and $nin. Use fewer."
            )

    def entry(self, key: str, value: object) -> Condition:
        if key in _LOGIC:
            return self._logic(key, value, None)
        if has_operator(value):
            return self._operators(key, value)
        self.warnings += _mistyped(key, value)
        return equals_any(key, [value])

    def _logic(self, name: str, argument: object, path: str | None) -> Condition:
        """It joins whole filters or, under a path, that path's operators."""
        example = '{"team": "b"}' if path is None else '{"$gt": 3}'
        if name == "$not":
            if not isinstance(argument, dict):
                raise _wrong(name, f"a dict, such as {example}")
            return Not(self._part(argument, path))
        if not (
            isinstance(argument, list) and argument and all(isinstance(a, dict) for a in argument)
        ):
            raise _wrong(name, f"a list of one or more dicts, such as [{example}]")
        return (AllOf if name == "$and" else AnyOf)(tuple(self._part(a, path) for a in argument))

    def _part(self, given: dict[str, object], path: str | None) -> Condition:
        self.count(len(given) or 1)
        if path is not None:
            return self._operators(path, given)
        return AllOf(tuple(self.entry(key, value) for key, value in given.items()))

    def _operators(self, path: str, given: object) -> Condition:
        assert isinstance(given, dict)
        return AllOf(tuple(self._operator(path, name, each) for name, each in given.items()))

    def _operator(self, path: str, name: str, argument: object) -> Condition:
        if name in _LOGIC:
            return self._logic(name, argument, path)
        if name in COMPARISONS:
            if (aspect := aspect_of(argument)) == "other":
                raise _wrong(name, "a number or a string")
            return Compared(Field(path, aspect), name, argument)
        match name:
            case "$eq" | "$ne":
                found = equals_any(path, [argument])
            case "$in" | "$nin":
                if not isinstance(argument, list):
                    raise _wrong(name, "a list of values")
                self.count(values=len(argument))
                found = equals_any(path, argument)
            case "$contains":
                found = contains(path, argument)
            case "$exists":
                if not isinstance(argument, bool):
                    raise _wrong(name, "true or false")
                found = exists(path) if argument else Not(exists(path))
            case _:
                raise InvalidInput(f"In where, {name[:40]!r} is not an operator. {_HELP}")
        return Not(found) if name in ("$ne", "$nin") else found


def _wrong(name: str, wanted: str) -> InvalidInput:
    return InvalidInput(f"In where, {name} takes {wanted}.")


def has_operator(value: object) -> bool:
    return isinstance(value, dict) and any(name in value for name in _OPERATORS)


def _may_be_data(key: str, value: object) -> bool:
    if key in _LOGIC:
        return not isinstance(value, dict | list)
    return isinstance(value, dict) and not value.keys() <= set(_OPERATORS)


def _mistyped(key: str, value: object) -> list[str]:
    names = list(value) if isinstance(value, dict) else []
    odd = [name for name in names if _has_a_dollar(name)]
    if all(name.strip().lower() in _FOREIGN for name in names):
        odd = names
    is_joining = _has_a_dollar(key) or key.lower() in ("and", "or", "not", "nor")
    if key in _OPERATORS or (is_joining and isinstance(value, dict | list)):
        odd = [key]
    return [
        f"In where, {name[:40]!a} is read as part of a value to match, not as an operator. {_HELP}"
        for name in odd[:1]
    ]


def _has_a_dollar(name: str) -> bool:
    return name.lstrip().startswith("$") and name not in _DATA
