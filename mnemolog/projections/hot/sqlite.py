"""The HotStore port over SQLite."""

import json
import random

from mnemolog.process.turns import give_way
from mnemolog.projections.base import State
from mnemolog.projections.hot.store import Sample
from mnemolog.projections.sqlite import SqliteStore

_PAGE = 100
_CHOSEN = "SELECT state FROM states WHERE rowid IN (SELECT value FROM json_each(?)) AND kind = ?"


class SqliteHotStore(SqliteStore):
    async def sample(self, generation: int, kind: str, limit: int) -> Sample:
        if (rough := await self._sample(generation)) is None:
            found = self.db.read(
                "SELECT rowid FROM states WHERE generation = ? AND kind = ?", (generation, kind)
            )
            rowids, total = [rowid for (rowid,) in found], len(found)
        else:
            weights = {rowid: weight for rowid, its_kind, weight in rough if its_kind == kind}
            rowids, total = list(weights), round(sum(weights.values()))
        chosen = random.sample(rowids, min(limit, len(rowids)))
        states: list[State] = []
        for start in range(0, len(chosen), _PAGE):
            await give_way()
            rows = self.db.read(_CHOSEN, (json.dumps(chosen[start : start + _PAGE]), kind))
            states += (self.projection.decode(kind, data) for (data,) in rows)
        return Sample(states, total)

    async def size(self, generation: int) -> int:
        """The file's pages in use, which every generation shares."""
        [(size,)] = self.db.read(
            "SELECT (page_count - freelist_count) * page_size "
            "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        )
        return int(size)
