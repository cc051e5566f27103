"""Memoising by text. An agent sends nearly the same history on every call."""

from collections.abc import Callable
from typing import Any, TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")

_ENTRY_OVERHEAD = 100


class _Cache(dict[str, T]):
    """Two generations: when the young one is full, it becomes the old one."""

    def __init__(self, function: Callable[[str], T], size: int) -> None:
        self.function, self.size, self.held = function, size, 0
        self.old: dict[str, T] = {}

    def __missing__(self, text: str) -> T:
        found = self.old.get(text)
        if found is None:
            found = self.function(text)
        if self.held > self.size:
            self.old, self.held = self.copy(), 0
            self.clear()
        self[text] = found
        self.held += len(text) + _ENTRY_OVERHEAD
        return found


_caches: WeakValueDictionary[int, _Cache[Any]] = WeakValueDictionary()


def remembered(function: Callable[[str], T], size: int) -> Callable[[str], T]:
    """`function`, with its results kept for about the last `size` characters that it has seen.

    The bound is on characters, not entries, because one tool result can be megabytes.
    """
    cache = _Cache(function, size)
    _caches[id(cache)] = cache
    return cache.__getitem__


def clear_text_caches() -> None:
    for cache in list(_caches.values()):
        cache.clear()
        cache.old, cache.held = {}, 0
