"""LangGraph's filters on values and on namespaces."""

import operator
from collections.abc import Mapping
from typing import Any

from langgraph.store.base import MatchCondition

from mnemolog.errors import InvalidInput

_EQUALITIES = {"$eq": operator.eq, "$ne": operator.ne}
_ORDERS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


def passes(value: Mapping[str, Any], conditions: Mapping[str, Any]) -> bool:
    return all(_meets(value.get(field), wanted) for field, wanted in conditions.items())


def _meets(value: Any, wanted: Any) -> bool:
    if isinstance(wanted, list | tuple):
        alike = isinstance(value, list) and len(value) == len(wanted)
        return alike and all(map(_meets, value, wanted))
    if not isinstance(wanted, dict):
        return bool(value == wanted)
    if any(name.startswith("$") for name in wanted):
        return all(_compare(name, value, operand) for name, operand in wanted.items())
    return isinstance(value, dict) and passes(value, wanted)


def _compare(name: str, value: Any, operand: Any) -> bool:
    if name in _EQUALITIES:
        return bool(_EQUALITIES[name](value, operand))
    if name not in _ORDERS:
        raise InvalidInput(f"A filter's operators are {', '.join(_EQUALITIES | _ORDERS)}: {name}?")
    try:
        return bool(_ORDERS[name](float(value), float(operand)))
    except (TypeError, ValueError):
        # Such as two ISO dates. A missing field passes no comparison.
        texts = isinstance(value, str) and isinstance(operand, str)
        return texts and bool(_ORDERS[name](value, operand))


def fits(namespace: tuple[str, ...], condition: MatchCondition) -> bool:
    """Whether a namespace starts or ends with a path, in which "*" is any label."""
    spare = len(namespace) - len(condition.path)
    labels = namespace[spare:] if condition.match_type == "suffix" else namespace
    pairs = zip(condition.path, labels, strict=False)
    return spare >= 0 and all(wanted in ("*", label) for wanted, label in pairs)
