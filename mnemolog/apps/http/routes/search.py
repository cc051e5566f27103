"""Search, over one space or several."""

from fastapi import Response
from pydantic import Field

from mnemolog.apps.http.access import ReadSpaces
from mnemolog.apps.http.routing import api_router
from mnemolog.apps.http.shapes import Body, Count, Found, Items, Name, Time, Where, pass_on_warnings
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
async def search(spaces: ReadSpaces, body: Search, response: Response) -> Found:
    """Find records by meaning and by keyword. From 0.6 up, a hit is likely to be related."""
    hits = await spaces.search(**body.arguments())
    pass_on_warnings(response, body.where)
    return Found.of(hits)


@router.post("/search/batch")
async def search_many(spaces: ReadSpaces, body: Searches, response: Response) -> Items[Found]:
    """A search for each query, with one call to the embedder."""
    results = await spaces.search_many(**body.arguments())
    pass_on_warnings(response, body.where if results else None)
    return Items(items=[Found.of(hits) for hits in results])
