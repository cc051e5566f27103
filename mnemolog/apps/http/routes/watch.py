"""The log's changes as server-sent events."""

import json
import re
import time
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Header, Query, Request
from fastapi.responses import StreamingResponse

from mnemolog import AsyncWatch
from mnemolog.apps.access.keys import Grant
from mnemolog.apps.http.access import Caller, memory_of
from mnemolog.apps.http.guard import check_again
from mnemolog.apps.http.routing import api_router
from mnemolog.apps.http.shapes import LoggedEvent
from mnemolog.errors import InvalidInput, MnemologError

router = api_router("log")

# Seconds between checks that the key still holds and the server is not stopping, and between the
# comments that keep a proxy from closing a quiet stream.
_CHECK_EVERY, _PING_EVERY = 1.0, 15.0
_AFTER = "A position, or the id of the last message that was received. By default, now."


@router.get(
    "/watch",
    response_class=StreamingResponse,
    responses={200: {"content": {"text/event-stream": {}}}},
)
async def watch(
    request: Request,
    caller: Caller,
    space: Annotated[
        str | None, Query(min_length=1, description="By default, all that the key covers.")
    ] = None,
    after: Annotated[str | None, Query(description=_AFTER)] = None,
    timeout: Annotated[
        float | None, Query(ge=0, description="End after so many seconds with no event.")
    ] = None,
    last_event_id: Annotated[str | None, Header(description="Takes the place of after.")] = None,
) -> StreamingResponse:
    """Each event as it is appended, by any client. A message's data is an item of /v1/events."""
    caller.require("read", [] if space is None else [space])
    quiet = _CHECK_EVERY if timeout is None else min(timeout, _CHECK_EVERY)
    feed = (
        await memory_of(request).watch(space, _positions(last_event_id or after), quiet).started()
    )
    return StreamingResponse(
        _messages(request, caller, feed, timeout),
        media_type="text/event-stream",
        headers={"X-Accel-Buffering": "no"},
    )


async def _messages(
    request: Request, caller: Grant, feed: AsyncWatch, timeout: float | None
) -> AsyncIterator[str]:
    # So that a client which is cut off before any event still resumes from where it began.
    yield f"id: {_id(feed)}\n\n"
    last_event = pinged = checked = time.monotonic()
    try:
        while not request.app.state.is_stopping():
            entry, now = await anext(feed, None), time.monotonic()
            if entry or now - checked >= _CHECK_EVERY:
                checked = now
                await check_again(request)
            if entry and caller.covers([entry.event.space]):
                last_event = pinged = now
                data = LoggedEvent.model_validate(entry).model_dump(mode="json")
                yield f"id: {_id(feed)}\ndata: {json.dumps(data)}\n\n"
            elif timeout is not None and now - last_event >= timeout and not entry:
                return
            elif now - pinged >= _PING_EVERY:
                pinged = now
                yield ": ping\n\n"
    except MnemologError as error:
        problem = {"error": type(error).__name__, "message": str(error)}
        yield f"event: error\ndata: {json.dumps(problem)}\n\n"


def _id(feed: AsyncWatch) -> str:
    return ",".join(map(str, feed.positions))


def _positions(text: str | None) -> list[int] | None:
    if text is not None and not re.fullmatch(r"[0-9]{1,19}(,[0-9]{1,19})*", text):
        raise InvalidInput("after must be a position, or the id of a message of this stream.")
    return None if text is None else [int(part) for part in text.split(",")]
