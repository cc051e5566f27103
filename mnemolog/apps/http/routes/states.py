"""The states of a user's own projections."""

from typing import Annotated

from fastapi import Query

from mnemolog import State
from mnemolog.apps.http.access import ReadSpace
from mnemolog.apps.http.routing import api_router
from mnemolog.apps.http.shapes import Answer, NameParam, Object

router = api_router("states")


class States(Answer):
    states: dict[str, Object]


@router.get("/states")
async def list_states(
    space: ReadSpace, kind: NameParam, names: Annotated[list[str] | None, Query()] = None
) -> States:
    """What a projection that the settings name holds: its states of one kind, by name."""
    found: dict[str, State] = await space.states(kind, names)
    return States(states={name: state.model_dump(mode="json") for name, state in found.items()})
