"""What all API routes share: strict parameters, JSON bodies and idempotency keys."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Coroutine, Iterator
from typing import Annotated, Any, get_args, get_origin
from urllib.parse import parse_qsl

from fastapi import APIRouter, Depends, Header, Request, Response
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute

from mnemolog.apps.access.receipts import Receipts
from mnemolog.apps.http.errors import NotJson, Problem
from mnemolog.apps.http.guard import grant_of
from mnemolog.errors import InvalidInput
from mnemolog.events.values import digest

Handler = Callable[[Request], Coroutine[Any, Any, Response]]

_SEED = "mnemolog.seed"
_HEADER = "Idempotency-Key"


def api_router(tag: str) -> APIRouter:
    problems: dict[int | str, dict[str, Any]] = {
        "4XX": {"model": Problem, "description": "Refused. Nothing was written."},
        "5XX": {"model": Problem, "description": "Failed. After a 503, repeat the request."},
    }
    return APIRouter(prefix="/v1", tags=[tag], route_class=ApiRoute, responses=problems)


class ItemIds:
    """Generates ids for items that have none, the same on each try of one idempotency key.

    So even a server that dies between the append and the receipt leaves no duplicate.
    """

    def __init__(self, seed: str | None) -> None:
        self._seed = seed

    def __call__(self, given: str | None, index: int = 0) -> str | None:
        return digest(self._seed, index) if given is None and self._seed else given


async def idempotent(
    request: Request,
    _: Annotated[
        str | None,
        Header(
            alias=_HEADER,
            min_length=1,
            max_length=255,
            description="For 24 hours, a repeat gets the first answer and writes nothing.",
        ),
    ] = None,
) -> ItemIds:
    """A route that depends on this runs once for each Idempotency-Key."""
    return ItemIds(request.scope.get(_SEED))


Ids = Annotated[ItemIds, Depends(idempotent)]


class ApiRoute(APIRoute):
    def get_route_handler(self) -> Handler:
        handle = super().get_route_handler()
        parts = list(_dependants(self.dependant))
        known = {
            f.alias: _is_list(f.field_info.annotation) for part in parts for f in part.query_params
        }
        writes = any(part.call is idempotent for part in parts)

        async def checked(request: Request) -> Response:
            _check_query(request, known)
            media_type = request.headers.get("content-type", "").partition(";")[0]
            if media_type.strip().lower() != "application/json" and await request.body():
                raise NotJson("Send the body as JSON, with `Content-Type: application/json`.")
            if writes and _HEADER in request.headers:
                return await _once(request, handle)
            return await handle(request)

        return checked


def _dependants(root: Dependant) -> Iterator[Dependant]:
    yield root
    for child in root.dependencies:
        yield from _dependants(child)


def _is_list(annotation: object) -> bool:
    return get_origin(annotation) is list or any(map(_is_list, get_args(annotation)))


def _check_query(request: Request, known: dict[str, bool]) -> None:
    """A mistyped `as_of` must not read the present, nor a damaged name reach another space.

    `known` says for each parameter whether it may be repeated.
    """
    try:
        query = request.scope["query_string"].decode("ascii")
        pairs = parse_qsl(query, keep_blank_values=True, errors="strict")
    except ValueError:
        raise InvalidInput("The query string must be percent-encoded UTF-8.") from None
    for name, count in Counter(name for name, _ in pairs).items():
        if name not in known:
            raise InvalidInput(
                f"This route has no query parameter {name[:50]!r}. "
                f"It takes: {', '.join(sorted(known)) or 'none'}."
            )
        if count > 1 and not known[name]:
            raise InvalidInput(f"This route takes {name} only once.")


async def _once(request: Request, handle: Handler) -> Response:
    # A receipt is its caller's alone, and a key's scope never changes, so a replay is authorised.
    name = digest(grant_of(request).id, request.query_params.get("space"), request.headers[_HEADER])
    asked = digest(
        request.headers[_HEADER],
        request.method,
        request.scope["path"],
        sorted(request.query_params.multi_items()),
        hashlib.sha256(await request.body()).hexdigest(),
    )
    request.scope[_SEED] = digest(name, asked)

    first: Response | None = None

    async def write() -> str:
        nonlocal first
        first = await handle(request)
        answer = json.loads(bytes(first.body))
        # These quote the memory, and an erasure does not reach a receipt.
        return json.dumps(answer | {"changes": None} if "changes" in answer else answer)

    receipts: Receipts = request.app.state.receipts
    receipt = await receipts.once(name, asked, write)
    return first or Response(receipt, 200, {"Idempotent-Replayed": "true"}, "application/json")
