"""Each error's status code, and the one shape in which errors are sent."""

import json
from collections.abc import Mapping

from pydantic import BaseModel, Field
from starlette.responses import Response

from mnemolog import errors
from mnemolog.apps.access.allowances import TooManyRequests
from mnemolog.apps.access.keys import Forbidden, Unauthorized
from mnemolog.apps.access.receipts import KeyReused


class BodyTooLarge(errors.LimitExceeded):
    """The request's body is past the server's limit. Send less at a time."""


class NotJson(errors.InvalidInput):
    """The request's body is not declared as JSON. Set its Content-Type."""


class Problem(BaseModel):
    """The body of every response that is not a success."""

    error: str = Field(description="The error's class, such as InvalidInput or ProjectionBehind.")
    message: str = Field(description="What happened, whether a write is safe, and what to do.")


# An error takes the code of its nearest class. Any other is a 500.
_CODES: dict[type, int] = {
    Unauthorized: 401,
    Forbidden: 403,
    errors.NotFound: 404,
    errors.ConfigError: 409,
    errors.ReadOnlyView: 409,
    errors.SpaceParked: 409,
    errors.SpaceMoved: 409,
    KeyReused: 409,
    BodyTooLarge: 413,
    NotJson: 415,
    errors.InvalidInput: 422,
    TooManyRequests: 429,
    errors.MemoryClosed: 503,
    errors.ProjectionBehind: 503,
    errors.Unavailable: 503,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


def refusal(error: errors.MnemologError) -> Response:
    code = next((_CODES[cls] for cls in type(error).__mro__ if cls in _CODES), 500)
    headers = _HEADERS.get(code)
    if isinstance(error, TooManyRequests):
        headers = {"Retry-After": str(error.retry_after)}
    return problem(code, type(error).__name__, str(error), headers)


def problem(
    code: int, error: str, message: str, headers: Mapping[str, str] | None = None
) -> Response:
    # In ASCII, because a message may quote a name that UTF-8 cannot hold.
    body = json.dumps({"error": error, "message": message})
    return Response(body, code, headers, "application/json")
