"""A span and a duration for each request.

FastAPI's own would record the query string, which holds the names of spaces and entities.
"""

import time
from collections.abc import Container
from http import HTTPMethod

from opentelemetry import context, propagate
from opentelemetry.trace import SpanKind, StatusCode
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mnemolog.telemetry.metrics import REQUESTS
from mnemolog.telemetry.spans import NO_SPAN, Traced, is_tracing


class Observed:
    """ASGI middleware. It continues the caller's trace, and skips the `quiet` paths."""

    def __init__(self, app: ASGIApp, *, quiet: Container[str] = ()) -> None:
        self._app = app
        self._quiet = quiet

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in self._quiet:
            return await self._app(scope, receive, send)
        # Even with no tracer here, the workers can continue the caller's trace.
        if not is_tracing() and all(name != b"traceparent" for name, _ in scope["headers"]):
            return await self._observe(scope, receive, send)
        token = context.attach(propagate.extract(Headers(scope=scope)))
        try:
            return await self._observe(scope, receive, send)
        finally:
            context.detach(token)

    async def _observe(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, status = time.monotonic(), 500
        method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "_OTHER"

        async def noting(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
            await send(message)

        with Traced(method, SpanKind.SERVER) if is_tracing() else NO_SPAN as span:
            try:
                await self._app(scope, receive, noting)
            finally:
                # The route's pattern, never the path that was asked for.
                route = getattr(scope.get("route"), "path", "")
                REQUESTS.record(time.monotonic() - began, (method, route, status))
                if span.is_recording():
                    span.update_name(f"{method} {route}".strip())
                    span.set_attributes(
                        dict(zip(REQUESTS.labels, (method, route, status), strict=True))
                    )
                    if status >= 500:
                        span.set_status(StatusCode.ERROR)
