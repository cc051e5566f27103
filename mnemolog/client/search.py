"""Search over one space or several."""

from collections.abc import Sequence

from mnemolog.client.engine import Engine
from mnemolog.client.loop import Blocking, CoreLoop
from mnemolog.client.views import View


class Searchable:
    _engine: Engine

    @property
    def _core(self) -> CoreLoop:
        return self._engine.core

    async def _views(self) -> Sequence[View]:
        raise NotImplementedError


class AsyncSearch(Searchable):
    pass


class Search(Blocking[AsyncSearch]):
    pass


class AsyncSimilarDecisions(Searchable):
    pass


class SimilarDecisions(Blocking[AsyncSimilarDecisions]):
    pass
