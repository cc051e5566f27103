"""Searching Weaviate among a selection of records, which it knows nothing of."""

from collections.abc import Awaitable, Callable, Sequence

from mnemolog.projections.search.weaviate_objects import MAX_RESULTS
from mnemolog.recall.filters import Filter

# Given the ids to search among or None, and a limit: the best ids, in order.
Find = Callable[[Sequence[str] | None, int], Awaitable[list[str]]]

# How many ids can be named in a query, for what one more result costs.
_IDS_A_RESULT = 2
_MARGIN, _GROWTH = 1.3, 3


async def best_selected(find: Find, only: Filter, limit: int) -> list[str]:
    """Ask for more results and drop the others, for as long as that is cheaper than naming all."""
    if (selection := only.selection) is None:
        return await find(None, limit)
    if not (count := len(selection)):
        return []
    asked = int(_MARGIN * limit * max(1, selection.out_of / count))
    while asked * _IDS_A_RESULT < count and asked <= MAX_RESULTS:
        found = await find(None, asked)
        kept = [id for id in found if id in selection]
        if len(kept) >= limit or len(found) < asked:
            return kept[:limit]
        asked *= _GROWTH
    return await find(selection.ids(), min(limit, count))
