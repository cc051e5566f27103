"""The parts of a filter that need a space's records."""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from mnemolog.errors import InvalidInput
from mnemolog.events.saves import Kind
from mnemolog.projections.long_term.queries import RecordStore
from mnemolog.reads.reading import Reading
from mnemolog.reads.views import Opened, View
from mnemolog.recall.filters import Filter


async def with_selection(records: Opened[RecordStore], only: Filter) -> Filter:
    """The filter as a search index needs it."""
    if not only.conditions:
        return only
    return replace(only, selection=await records.store.select(records.scope, only))


async def refuse_mistakes(reading: Reading, views: Sequence[View], only: Filter) -> None:
    for equality, reason in only.doubts:
        holding = Filter(get_args(Kind), conditions=(equality,))
        for view in views:
            records: Opened[RecordStore] = await reading.open(view, "long_term")
            if await records.store.select(records.scope, holding):
                break
        else:
            raise InvalidInput(reason)
