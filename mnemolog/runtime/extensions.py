"""A user's own projections and enrichers, as given or as named in the settings."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from mnemolog.config.settings import MemoryConfig, imported
from mnemolog.enrichers.custom import Enricher
from mnemolog.errors import ConfigError
from mnemolog.projections.base import Projection
from mnemolog.projections.catalog import BUILT_IN
from mnemolog.projections.custom import guarded

T = TypeVar("T", Projection, Enricher)

# With a chat model set, the worker that finds facts by rules beside it.
FACT_RULES = "fact_rules"
# Workers, and the other places that an erase or `verify` reports on.
_TAKEN = (
    *BUILT_IN,
    *("facts", FACT_RULES, "summaries", "profile", "external", "history", "all", "erasures"),
    *("log", "queries", "embeddings", "caches", "unreadable", "projections"),
)


class Extensions(NamedTuple):
    projections: Sequence[Projection] = ()
    enrichers: Sequence[Enricher] = ()

    @classmethod
    def of(cls, config: MemoryConfig, projections: object, enrichers: object) -> "Extensions":
        folds = _gathered(Projection, config.projections, projections)
        readers = _gathered(Enricher, config.enrichers, enrichers)
        made = cls([guarded(projection) for projection in folds], readers)
        names = [each.name for each in folds] + [each.name for each in readers]
        if name := _repeated([*_TAKEN, *names]):
            raise ConfigError(
                f"The name {name!r} is taken. Give each projection and enricher its own."
            )
        if kind := _repeated([state.KIND for each in folds for state in each.states]):
            raise ConfigError(f"Two of your states have the KIND {kind!r}. Give each its own.")
        return made


def _gathered(kind: type[T], named: Sequence[str], given: object) -> list[T]:
    what = f"{kind.__name__.lower()}s"
    if not isinstance(given, list | tuple):
        raise ConfigError(f"{what} must be a list of mnemolog.{kind.__name__} objects.")
    found: list[T] = []
    for each in [imported(name) for name in named] + list(given):
        if not isinstance(each, kind):
            raise ConfigError(
                f"{what} has a {type(each).__name__}, not a mnemolog.{kind.__name__}."
            )
        found += [] if each in found else [each]
    return found


def _repeated(names: Sequence[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if count > 1), None)
