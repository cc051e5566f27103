"""The built-in projections. A new tier is declared in a folder of its own, and listed here."""

from mnemolog.projections.base import Projection
from mnemolog.projections.long_term.fold import LONG_TERM
from mnemolog.projections.search.folds import KEYWORDS, VECTORS
from mnemolog.projections.semantic.fold import SEMANTIC
from mnemolog.projections.short_term.fold import SHORT_TERM
from mnemolog.projections.working.fold import WORKING

BUILT_IN: dict[str, Projection] = {
    projection.name: projection
    for projection in (SHORT_TERM, WORKING, LONG_TERM, SEMANTIC, KEYWORDS, VECTORS)
}
