"""Search, over one space or several."""

from pydantic import Field

from mnemolog.apps.http.access import ReadSpaces
from mnemolog.apps.http.routing import api_router
from mnemolog.apps.http.shapes import Body, Count, Found, Items, Name, Time, Where
from mnemolog.events.saves import Kind

router = api_router("search")


class _Options(Body):
    limit: Count = 5
    score_threshold: float | None = Field(default=None, ge=0, le=1)
    where: Where = None
    kinds: list[Kind] | None = None
    conversation: Name | None = None
    since: Time | None = None
    until: Time | None = None
    timeout: float | None = Field(default=None, ge=0, description="Seconds to wait for vectors.")


class Search(_Options):
    query: str


class Searches(_Options):
    queries: list[str]


@router.post("/search")
async def search(spaces: ReadSpaces, body: Search) -> Found:
    """Find records by meaning and by keyword. From 0.6 up, a hit is likely to be related."""
    return Found.of(await spaces.search(**body.arguments()))


@router.post("/search/batch")
async def search_many(spaces: ReadSpaces, body: Searches) -> Items[Found]:
    """A search for each query, with one call to the embedder."""
    return Items(items=[Found.of(hits) for hits in await spaces.search_many(**body.arguments())])
