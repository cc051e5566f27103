"""Memoising by text. An agent sends nearly the same history on every call."""

from collections.abc import Callable
from typing import Generic, TypeVar
from weakref import WeakSet

T = TypeVar("T")

_ENTRY_OVERHEAD = 100
_caches: "WeakSet[TextCache[object]]" = WeakSet()


class TextCache(Generic[T]):
    """A function of one text, remembered for about the last `size` characters it has seen.

    The bound is on characters, not entries, because one tool result can be megabytes.
    """

    def __init__(self, function: Callable[[str], T], size: int) -> None:
        self._function, self._size = function, size
        self._young: dict[str, T] = {}
        self._old: dict[str, T] = {}
        self._held = 0
        _caches.add(self)  # type: ignore[arg-type]

    def __call__(self, text: str) -> T:
        found = self._young.get(text)
        if found is None:
            found = self._old.get(text)
            if found is None:
                found = self._function(text)
            if self._held > self._size:
                self._old, self._young, self._held = self._young, {}, 0
            self._young[text] = found
            self._held += len(text) + _ENTRY_OVERHEAD
        return found

    def clear(self) -> None:
        self._young, self._old, self._held = {}, {}, 0


def clear_text_caches() -> None:
    for cache in list(_caches):
        cache.clear()
