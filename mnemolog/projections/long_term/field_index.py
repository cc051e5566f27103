"""What a filter can test of one space's records, in memory and without their text."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from mnemolog.events.saves import Kind
from mnemolog.projections.long_term.columns import Columns
from mnemolog.projections.long_term.record import Record, Tally
from mnemolog.recall.conditions import AllOf, Condition
from mnemolog.recall.filters import Filter
from mnemolog.recall.selection import Mask, Numbering, Selection

# A bit each. A record that is absent has none.
_KINDS = {kind: 1 << n for n, kind in enumerate(get_args(Kind))}
# Python's own cost of an id in a list and a dict, and a record's share of the arrays.
_BYTES_A_RECORD = 250
_POSITION_BITS = 60
_ARRAYS = ("_kind", "_position", "_at", "_conversation", "_version", "_place", "_rank")


class FieldIndex:
    """Each array is by the number of a record's id, and has room to spare, which is zero."""

    def __init__(self) -> None:
        self._ids, self._conversations, self._columns = Numbering(), Numbering(), Columns()
        self._columns.add({})
        self._conversations.number("")
        self._kind: NDArray[Any] = np.zeros(0, np.uint8)
        self._position: NDArray[Any] = np.zeros(0, np.int64)
        self._at: NDArray[Any] = np.zeros(0, np.float64)
        self._conversation: NDArray[Any] = np.zeros(0, np.int32)
        # The hash of the id of the event that gave it its content.
        self._version: NDArray[Any] = np.zeros(0, np.int64)
        # Where its metadata is among the columns.
        self._place: NDArray[Any] = np.zeros(0, np.int64)
        # For a message: how poorly it would stand for its conversation, from 1.
        self._rank: NDArray[Any] = np.zeros(0, np.int8)
        self._size = 0
        self.update({})

    @property
    def nbytes(self) -> int:
        return self._columns.nbytes + _BYTES_A_RECORD * (self._size + 20)

    @property
    def is_mostly_dead(self) -> bool:
        return len(self._columns) > 2 * int(np.count_nonzero(self._kind)) + 1000

    def update(self, changes: Mapping[str, Record | None]) -> None:
        numbers = self._ids.of(changes)
        self._size = len(self._ids.names) + 1
        arrays = vars(self)
        if self._size > len(self._kind):
            for name in _ARRAYS:
                arrays[name] = np.pad(arrays[name], (0, 2 * self._size - len(arrays[name])))
        rows = [self._row(each) if each else (0,) * len(_ARRAYS) for each in changes.values()]
        for name, values in zip(_ARRAYS, zip(*rows, strict=True), strict=False):
            arrays[name][numbers] = values

    async def select(self, only: Filter) -> Selection:
        """Nothing may be updated until it returns."""
        await self._columns.prepare(only.where)
        used = slice(self._size)
        mask = (self._kind[used] & sum(_KINDS[kind] for kind in only.kinds)) != 0
        if only.since is not None:
            mask &= self._at[used] >= only.since
        if only.until is not None:
            mask &= self._at[used] < only.until
        if only.conversation is not None:
            mask &= self._conversation[used] == self._conversations.known.get(only.conversation, -1)
        out_of = int(np.count_nonzero(self._narrow(mask, only.equalities)))
        return Selection(self._ids, self._narrow(mask, only.conditions), out_of)

    def first(
        self, selection: Selection, after: int, limit: int, newest_first: bool
    ) -> dict[int, int]:
        """The positions that come next in a list, in order, with the hash of each `event_id`."""
        positions = self._position[: len(selection.mask)]
        is_next = positions < after if newest_first else positions > after
        numbers = (selection.mask & is_next).nonzero()[0]
        found = -positions[numbers[::-1]] if newest_first else positions[numbers]
        # They are mostly in order, so this leaves few to sort.
        near = (found <= found[:limit].max(initial=np.iinfo(np.int64).min)).nonzero()[0]
        best = near[found[near].argsort()[:limit]]
        numbers = numbers[-1 - best if newest_first else best]
        return dict(zip(positions[numbers].tolist(), self._version[numbers].tolist(), strict=True))

    def tallies(self, without: Collection[str]) -> list[Tally]:
        is_counted = self._rank > 0
        is_counted[
            [n for id in without if (n := self._ids.known.get(id, self._size)) < self._size]
        ] = False
        numbers = is_counted.nonzero()[0]
        chats, at, size = (
            self._conversation[numbers],
            self._at[numbers],
            len(self._conversations.names),
        )
        order = self._rank[numbers].astype(np.int64) << _POSITION_BITS | self._position[numbers]
        first, last = np.full(size, np.inf), np.full(size, -np.inf)
        best = np.full(size, np.iinfo(np.int64).max)
        np.minimum.at(first, chats, at)
        np.maximum.at(last, chats, at)
        np.minimum.at(best, chats, order)
        opens = order == best[chats]
        counts, chats = np.bincount(chats), chats[opens]
        columns = (chats, counts[chats], first[chats], last[chats], order[opens], numbers[opens])
        return [
            Tally(
                self._conversations.names[chat], count, start, end, (rank, self._ids.names[number])
            )
            for chat, count, start, end, rank, number in zip(
                *(c.tolist() for c in columns), strict=True
            )
        ]

    def _narrow(self, mask: Mask, conditions: Sequence[Condition]) -> Mask:
        if conditions:
            mask &= self._columns.meeting(AllOf(tuple(conditions))).take(self._place[: len(mask)])
        return mask

    def _row(self, record: Record) -> tuple[float, ...]:
        rank = 3 if record.kind != "message" else 1 if record.role == "user" else 2
        return (
            _KINDS[record.kind],
            record.position,
            record.at.timestamp(),
            self._conversations.number(record.conversation or ""),
            hash(record.event_id),
            self._columns.add(record.metadata) if record.metadata else 0,
            rank if record.envelope else 0,
        )
