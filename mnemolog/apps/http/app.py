"""The FastAPI app. To add routes, add their router to `ROUTERS`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from mnemolog import AsyncMemory
from mnemolog.apps.access.allowances import Allowances
from mnemolog.apps.access.keys import Keys
from mnemolog.apps.access.receipts import Receipts
from mnemolog.apps.http.address import Address
from mnemolog.apps.http.errors import problem, refusal
from mnemolog.apps.http.guard import MAX_BODY_BYTES, Guard
from mnemolog.apps.http.observing import Observed
from mnemolog.apps.http.routes import (
    context,
    export,
    health,
    inspector,
    log,
    long_term,
    metrics,
    operations,
    records,
    search,
    semantic,
    short_term,
    states,
    timeline,
    watch,
    working,
)
from mnemolog.apps.inspector import pages
from mnemolog.errors import InvalidInput, LimitExceeded, MnemologError

ROUTERS = [
    health.router,
    metrics.router,
    records.router,
    search.router,
    short_term.router,
    working.router,
    long_term.router,
    semantic.router,
    states.router,
    context.router,
    log.router,
    watch.router,
    export.router,
    timeline.router,
    operations.router,
    inspector.router,
    pages.router,
]
# The paths that need no key. They must tell nothing of what the memory holds.
PUBLIC = frozenset({"/health", "/ready", "/openapi.json", *pages.PATHS})

_DESCRIPTION = f"""Event-sourced memory for AI agents.

Spaces and ids are any strings, so they travel in the query string and never in the path.
A body is JSON of at most {MAX_BODY_BYTES:,} bytes."""


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        schema = super().openapi()
        schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        for path, operations_here in schema["paths"].items():
            for operation in operations_here.values():
                operation["security"] = [] if path in PUBLIC else [{"key": []}]
        return schema


def create_app(memory: AsyncMemory, *, address: Address | None = None) -> FastAPI:
    """The API over an open memory, which stays the caller's to close.

    `address` says where it will be served, by default on loopback.
    """
    keys, receipts = Keys(memory.config), Receipts(memory.config)
    allowances = Allowances(memory.config)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        try:
            yield
        finally:
            await keys.close()
            await receipts.close()
            await allowances.aclose()

    app = _Api(
        title="mnemolog",
        version=version("mnemolog"),
        description=_DESCRIPTION,
        lifespan=lifespan,
        # Those pages load their scripts from another host.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        # FastAPI's own would record query strings and error messages, so `Observed` is used
        # instead.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={
            MnemologError: _refused,
            RequestValidationError: _invalid,
            HTTPException: _unrouted,
            ClientDisconnect: _abandoned,
            Exception: _failed,
        },
    )
    app.state.memory, app.state.keys, app.state.receipts = memory, keys, receipts
    app.state.is_stopping = lambda: False
    app.add_middleware(
        Guard, keys=keys, address=address or Address(), public=PUBLIC, allowances=allowances
    )
    app.add_middleware(Observed, quiet={"/metrics", *PUBLIC})
    for router in ROUTERS:
        app.include_router(router)
    return app


async def _refused(_: Request, error: MnemologError) -> Response:
    return refusal(error)


async def _invalid(_: Request, error: RequestValidationError) -> Response:
    """Says where and why, and never quotes a value."""
    faults = [
        f"{'.'.join(str(step)[:50] for step in fault['loc'])}: {fault['msg']}"
        for fault in error.errors()[:5]
    ]
    past_a_limit = all(fault["type"] == "less_than_equal" for fault in error.errors())
    return refusal((LimitExceeded if past_a_limit else InvalidInput)(f"{'; '.join(faults)}."))


async def _unrouted(_: Request, error: HTTPException) -> Response:
    if error.status_code == HTTPStatus.BAD_REQUEST:
        return refusal(InvalidInput("The body is not UTF-8 JSON, or is nested too deeply."))
    name = "NoSuchRoute" if error.status_code in (404, 405) else "HttpError"
    message = f"{error.detail}. /openapi.json lists the routes."
    return problem(error.status_code, name, message, error.headers)


async def _abandoned(_: Request, __: ClientDisconnect) -> Response:
    """No one is there to read this. It keeps a caller's hang-up out of the server's log."""
    return refusal(InvalidInput("The connection closed before the body was complete."))


async def _failed(_: Request, error: Exception) -> Response:
    message = f"The server failed with {type(error).__name__}. Its log has the details."
    return problem(500, "InternalError", message)
