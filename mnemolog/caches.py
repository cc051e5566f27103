"""The one kind of cache. Each is registered, so that an erasure or a closing can empty it."""

import os
import threading
from collections.abc import Callable, Collection, Hashable, Iterator
from functools import partial
from typing import Any, Generic, ParamSpec, TypeVar, cast
from weakref import WeakValueDictionary

import cachetools

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")
P = ParamSpec("P")

# What an entry costs besides its text, in characters.
_ENTRY_OVERHEAD = 100

_registry: "WeakValueDictionary[int, Cache[Any, Any]]" = WeakValueDictionary()
_lock = threading.RLock()


class Cache(Generic[K, V]):
    """It drops the least recently used entries beyond `size`. Any thread may use it.

    Given `space_of`, an erasure takes only the entries of its own spaces. A cache that is `shared`
    belongs to no one memory, and is emptied when any of them closes.
    """

    def __init__(
        self,
        size: int,
        *,
        space_of: Callable[[K], str] | None = None,
        shared: bool = False,
        compute: Callable[[K], V] | None = None,
        weigh: Callable[[K], int] | None = None,
    ) -> None:
        self.size = size
        self._entries = _Entries[K, V](size, compute, weigh)
        self._space_of = space_of
        self._shared = shared
        with _lock:
            _registry[id(self)] = self

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[K]:
        with _lock:
            return iter(list(self._entries))

    def get(self, key: K) -> V | None:
        with _lock:
            return self._entries.get(key)

    def put(self, key: K, value: V, weight: int = 1) -> None:
        """One that outweighs the whole cache is kept, alone."""
        self._entries.put(key, value, weight)

    def pop(self, key: K) -> V | None:
        with _lock:
            return self._entries.pop(key, None)

    def discard(self, where: Callable[[K], bool]) -> None:
        with _lock:
            for key in list(filter(where, self._entries)):
                del self._entries[key]

    def clear(self) -> None:
        with _lock:
            self._entries.clear()


class _Entries(cachetools.LRUCache[K, V]):
    def __init__(
        self, size: int, compute: Callable[[K], V] | None, weigh: Callable[[K], int] | None
    ) -> None:
        # cachetools weighs a value, and only the caller knows what one stands for.
        weight = self._weight = [1]
        super().__init__(size, getsizeof=lambda _: weight[0])
        self._compute = compute
        self._weigh = weigh
        self._clearings = 0

    def __missing__(self, key: K) -> V:
        if self._compute is None:
            raise KeyError(key)
        clearings, value = self._clearings, self._compute(key)
        with _lock:
            if clearings == self._clearings:  # Or its text may have been erased meanwhile.
                self.put(key, value, self._weigh(key) if self._weigh else 1)
        return value

    def clear(self) -> None:
        self._clearings += 1
        super().clear()

    def put(self, key: K, value: V, weight: int) -> None:
        if size := int(self.maxsize):
            with _lock:
                self._weight[0] = min(weight, size)
                self[key] = value


def memoized(size: int) -> Callable[[Callable[[K], V]], Callable[[K], V]]:
    """Keep the last results of a pure function of one argument."""
    return lambda function: _lookup(Cache(size, shared=True, compute=function))


def memoized_call(size: int) -> Callable[[Callable[P, V]], Callable[P, V]]:
    """The same for a function of several positional arguments."""

    def decorate(function: Callable[..., V]) -> Callable[P, V]:
        lookup: Callable[[tuple[Any, ...]], V] = memoized(size)(lambda given: function(*given))
        return cast(Callable[P, V], lambda *arguments: lookup(arguments))

    return decorate


def memoized_text(function: Callable[[str], V], characters: int) -> Callable[[str], V]:
    """The same for a function of a text, bounded by length, as one text can be megabytes."""
    return _lookup(Cache(characters, shared=True, compute=function, weigh=_weight_of))


def forget_spaces(spaces: Collection[str]) -> None:
    """After an erasure, empty every cache in the process that may hold something of the spaces."""
    for cache in _caches():
        if space_of := cache._space_of:
            cache.discard(partial(_is_among, spaces, space_of))
        else:
            cache.clear()


def clear_shared() -> None:
    for cache in _caches():
        if cache._shared:
            cache.clear()


def _caches() -> list[Cache[Any, Any]]:
    with _lock:
        return list(_registry.values())


def _is_among(spaces: Collection[str], space_of: Callable[[K], str], key: K) -> bool:
    return space_of(key) in spaces


def _weight_of(text: str) -> int:
    return len(text) + _ENTRY_OVERHEAD


def _lookup(cache: Cache[K, V]) -> Callable[[K], V]:
    """This runs for every word. So a hit takes no lock, and does not count as a recent use."""
    cache._entries.owner = cache  # type: ignore[attr-defined]  # The registry does not hold it.
    return cachetools.Cache.__getitem__.__get__(cache._entries)  # type: ignore[no-any-return]


def _after_fork() -> None:
    """A thread that the child does not have may have been in the middle of a change."""
    global _lock
    if _lock.acquire(blocking=False):
        _lock.release()
        return
    _lock = threading.RLock()
    for cache in _caches():
        cache.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
