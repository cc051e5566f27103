"""Reading the past under other settings, with nothing written to any store or cache."""

from copy import copy

from mnemolog.config.settings import MemoryConfig
from mnemolog.events.queries import MemoryQuery
from mnemolog.history.journal import read_journal
from mnemolog.projections.base import Projection, Store
from mnemolog.reads.past.scratch import Scratch
from mnemolog.reads.views import Loaded, Past, views_behind
from mnemolog.runtime.parts import Parts
from mnemolog.runtime.results import Results
from mnemolog.workers.projector import Projector

# Embedding a whole space may take any time, and a read must not give up on it.
_PATIENCE = 86_400.0
_BUDGET = "token_budget"
_TIERS = ("short_term", "working", "long_term", "semantic", "profile", "summaries", "external")


class Trial:
    """It takes the models and the token budgets of `config`, and all else from the memory."""

    def __init__(self, parts: Parts, config: MemoryConfig) -> None:
        self.is_present = config is parts.config
        self.parts, self._scratches = copy(parts), dict[tuple[str, str], Scratch]()
        self.parts.config = _with_budgets(parts.config, config)
        self.parts.results = Results(0)
        if not self.is_present:
            self.parts.models = parts.models.searching_with(config)
            self.parts.workers = parts.workers.reading_with(self.parts.models.embedder)

    def views(self, query: MemoryQuery) -> dict[str, Past]:
        """The spaces as a read saw them. Each tier moves there from the last read's."""
        views = views_behind(
            self.parts, query, query.details.get("reached", query.positions), _Tried
        )
        self._scratches = {key: each for key, each in self._scratches.items() if key[0] in views}
        for view in views.values():
            view.scratches = self._scratches
        return dict(views)

    async def close(self) -> None:
        if not self.is_present and self.parts.workers.embeddings:
            await self.parts.workers.embeddings.close()


class _Tried(Past):
    scratches: dict[tuple[str, str], Scratch]

    async def _store(self, projector: Projector, loaded: Loaded, timeout: float | None) -> Store:
        await read_journal(self.parts.history, self.space, keep=True)
        return await self._refolded(projector.projection, loaded, _PATIENCE)

    def _scratch(self, projection: Projection) -> Scratch:
        key = self.space, projection.name
        return self.scratches.get(key) or self.scratches.setdefault(
            key, super()._scratch(projection)
        )


def _with_budgets(own: MemoryConfig, other: MemoryConfig) -> MemoryConfig:
    """A budget that is set differs in effect from the default, so that is carried over too."""
    update = {}
    for name in _TIERS:
        mine, theirs = getattr(own, name), getattr(other, name)
        given = mine.model_fields_set - {_BUDGET} | theirs.model_fields_set & {_BUDGET}
        update[name] = mine.model_construct(given, **dict(mine) | {_BUDGET: theirs.token_budget})
    return own.model_copy(update=update)
