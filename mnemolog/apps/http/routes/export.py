"""A complete export of one space, as a stream."""

import json
from collections.abc import AsyncIterator
from typing import Any

from fastapi.responses import StreamingResponse

from mnemolog.apps.http.access import ReadSpace
from mnemolog.apps.http.routing import api_router

router = api_router("records")

_LINES = "application/x-ndjson"


@router.get("/export", response_class=StreamingResponse, responses={200: {"content": {_LINES: {}}}})
async def export(
    space: ReadSpace, history: bool = False, queries: bool = False
) -> StreamingResponse:
    """All that the space holds, as JSON Lines. A whole export's last line has the kind `end`."""
    rows = space.export(history=history, queries=queries)
    first = await anext(rows)  # So that an unknown space is an error, and not an empty stream.
    return StreamingResponse(_lines(first, rows), media_type=_LINES)


async def _lines(first: dict[str, Any], rows: AsyncIterator[dict[str, Any]]) -> AsyncIterator[str]:
    yield f"{json.dumps(first)}\n"
    async for row in rows:
        yield f"{json.dumps(row)}\n"
