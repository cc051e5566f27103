"""The JSON shapes that several routes share. Values are checked by the client, not here."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any, Generic, Protocol, TypeVar

from fastapi import Query, Response
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from pydantic_core import to_jsonable_python

from mnemolog import Hits, SavedBatch
from mnemolog.client.handle import MAX_PAGE
from mnemolog.errors import NotFound
from mnemolog.events.saves import Kind
from mnemolog.recall.where import parse

T = TypeVar("T")

Name = Annotated[str, Field(min_length=1)]
Time = Annotated[str, Field(json_schema_extra={"format": "date-time"})]
Count = Annotated[int, Field(ge=1, le=MAX_PAGE)]
Object = dict[str, Any]
ABOUT_WHERE = 'A filter on metadata, such as {"team": "b", "n": {"$gte": 3}}.'
Where = Annotated[Object | None, Field(description=ABOUT_WHERE)]

NameParam = Annotated[str, Query(min_length=1)]
Limit = Annotated[int, Query(ge=1, le=MAX_PAGE)]
After = Annotated[int, Query(ge=0, description="A position, such as the last page's `next`.")]


class Body(BaseModel):
    """A request. Its fields are the arguments of the client's method, under the same names."""

    model_config = ConfigDict(extra="forbid", strict=True)

    def arguments(self, **replaced: Any) -> dict[str, Any]:
        return dict(self) | replaced


class Answer(BaseModel):
    model_config = ConfigDict(
        from_attributes=True, json_schema_serialization_defaults_required=True
    )


class Items(Answer, Generic[T]):
    items: list[T]


class Page(Items[T], Generic[T]):
    next: str | None = Field(description="Pass it as `after` for the next page. Null at the end.")


class Batch(Answer):
    """The ids of a batch, in order, and the position of its last write."""

    ids: list[str]
    position: int
    redacted: tuple[str, ...] = ()

    @classmethod
    def of(cls, saved: SavedBatch) -> "Batch":
        return cls(ids=saved.ids, position=saved.position, redacted=saved.redacted)


class LoggedEvent(Answer):
    position: int
    event: Annotated[
        Object,
        BeforeValidator(to_jsonable_python),
        Field(description="Its `type`, `id` and `recorded_at`, and the type's own fields."),
    ]


class Record(Answer):
    """A note, message or decision. The fields of the other kinds are empty."""

    space: str
    id: str
    kind: Kind
    text: str
    metadata: Object
    at: datetime
    source: str | None
    conversation: str | None
    created_at: datetime
    updated_at: datetime
    position: int
    event_id: str
    pinned: bool
    expires_at: datetime | None
    citation: str | None
    role: str | None
    name: str | None
    message: Object | None
    context: Object
    skills_used: list[str]
    result: Any
    decision_type: str | None
    metrics: list[str]
    feedback: Any
    outcome: Any


class Hit(Record):
    score: float
    signals: dict[str, float]


class Found(Answer):
    """Best first. `degraded` means that a model was unavailable, and the search ran without it."""

    hits: list[Hit]
    query_id: str
    degraded: bool
    redacted: tuple[str, ...] = ()

    @classmethod
    def of(cls, hits: Hits) -> "Found":
        found = [Hit.model_validate(hit) for hit in hits]
        return cls(
            hits=found, query_id=hits.query_id, degraded=hits.degraded, redacted=hits.redacted
        )


class _Placed(Protocol):
    @property
    def position(self) -> int: ...


def next_after(page: Sequence[_Placed], limit: int) -> str | None:
    return str(page[-1].position) if len(page) == limit else None


def present(value: T | None, otherwise: str) -> T:
    if value is None:
        raise NotFound(otherwise)
    return value


def pass_on_warnings(response: Response, where: Object | None) -> None:
    """The client warns of a filter that looks mistyped, but only in the server's log."""
    if warnings := parse(where or {}).warnings:
        response.headers["Mnemolog-Warning"] = warnings[0]
