"""Starting a search without loading numpy until one is made."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from mnemolog.reads.hits import Hit, SearchOptions
from mnemolog.reads.reading import Reading
from mnemolog.reads.views import View
from mnemolog.recall.filters import Filter
from mnemolog.runtime.parts import Parts

if TYPE_CHECKING:
    from mnemolog.reads.retrieval import Retrieval


async def retrieve(
    parts: Parts, reading: Reading, views: Sequence[View], query: str, **options: Any
) -> list[Hit]:
    """Search as one step of a larger read, with the options of `search`."""
    return await retrieval_of(parts, views, SearchOptions.check(**options)).run(reading, query)


def retrieval_of(
    parts: Parts, views: Sequence[View], options: SearchOptions, only: Filter | None = None
) -> "Retrieval":
    from mnemolog.reads.retrieval import Retrieval  # It loads numpy.

    return Retrieval(parts, views, options, only)
