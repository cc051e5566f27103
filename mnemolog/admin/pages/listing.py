"""One page of a list."""

from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Listing(Generic[T]):
    items: list[T]
    # Where the next page begins, if there may be one.
    next: str | None = None
    # A search looks through only so much in one request. This one stopped before its page was full.
    unfinished: bool = False
    # The size of the whole list, where that is known.
    total: int | None = None
    # The tier has yet to apply some of the log.
    behind: bool = False


def page_of(items: list[T], start: int, limit: int) -> Listing[T]:
    end = start + limit
    return Listing(items[start:end], str(end) if end < len(items) else None, total=len(items))
