"""Looking after the memory as a whole."""

from typing import Annotated

from fastapi import Query, Request
from pydantic import Field
from pydantic_core import to_jsonable_python

from mnemolog import (
    Drift,
    EnricherStatus,
    Erasure,
    ParkedSpace,
    ProjectionStatus,
    ReadFigures,
    Rebuilt,
    ShortTermFigures,
    WorkingFigures,
)
from mnemolog.apps.http.access import AdminMemory, ReadMemory, readable_spaces
from mnemolog.apps.http.routes.health import Health
from mnemolog.apps.http.routing import api_router
from mnemolog.apps.http.shapes import Answer, Body, Items, Limit, Name, Object, Page

router = api_router("operations")


class Rebuild(Body):
    name: Name | None = None


class SwitchBack(Body):
    name: Name


class Verify(Body):
    name: Name | None = None
    spaces: list[Name] | None = None
    repair: bool = False


class Retention(Body):
    spaces: list[Name] | None = None
    dry_run: bool = False


class Status(Answer, extra="allow"):
    """`heads` is the last position in each partition of the log."""

    backend: str
    profile: str = Field(description="The same as `backend`.")
    heads: list[int]
    projections: dict[str, ProjectionStatus]
    enrichers: dict[str, EnricherStatus]
    cluster: Object | None
    short_term: ShortTermFigures | None
    working: WorkingFigures | None
    reads: ReadFigures | None


class Verification(Answer):
    ok: bool
    spaces: int
    projections: list[str]
    drift: list[Drift]
    repaired: list[Drift]
    behind: dict[str, str]


@router.get("/spaces")
async def list_spaces(
    request: Request,
    limit: Limit = 100,
    after: Annotated[str, Query(description="The last page's `next`.")] = "",
) -> Page[str]:
    """The names of the spaces that have an event and that the key covers, sorted."""
    names = sorted(name for name in await readable_spaces(request) if name > after)
    return Page(items=names[:limit], next=names[limit - 1] if len(names) > limit else None)


@router.get("/status")
async def status(memory: ReadMemory, exact: bool = False) -> Status:
    """Each worker's lag, counts and errors, and the latest reads. It waits for no worker."""
    return Status.model_validate(to_jsonable_python(await memory.status(exact=exact)))


@router.post("/flush")
async def flush(memory: AdminMemory) -> Health:
    """Wait until every tier has applied every earlier write."""
    await memory.flush()
    return Health()


@router.post("/rebuild")
async def rebuild(memory: AdminMemory, body: Rebuild) -> Items[Rebuilt]:
    """Build a projection, by default all of them, anew from the log, while the old one serves."""
    return Items(items=await memory.rebuild(body.name))


@router.post("/switch-back")
async def switch_back(memory: AdminMemory, body: SwitchBack) -> Rebuilt:
    """Serve a projection's generation from before its last rebuild again."""
    return await memory.switch_back(body.name)


@router.post("/verify")
async def verify(memory: AdminMemory, body: Verify) -> Verification:
    """Refold spaces from the log and compare them with the stores. `repair` mends them."""
    return Verification.model_validate(await memory.verify(**body.arguments()))


@router.post("/retention")
async def apply_retention(memory: AdminMemory, body: Retention) -> Items[Erasure]:
    """Erase, for good, the records that are older than the `retention` setting allows."""
    return Items(items=await memory.apply_retention(**body.arguments()))


@router.post("/parked/retry")
async def retry_parked(memory: AdminMemory) -> Items[ParkedSpace]:
    """Try the parked spaces again, and list those that stay parked."""
    return Items(items=await memory.parked(retry=True))
