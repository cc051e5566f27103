"""Events as stored: UTF-8 JSON that names its type and version."""

import contextlib
import json
import zlib
from base64 import b85decode, b85encode
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from pydantic import Field, ValidationError
from pydantic_core import from_json

from mnemolog.errors import CorruptData, FormatTooNew, LimitExceeded
from mnemolog.events import derived, saves
from mnemolog.events.base import Event, MemorySave, Origin
from mnemolog.events.queries import MemoryQuery
from mnemolog.events.values import MAX_EVENT_BYTES

Document = dict[str, Any]

# The fields of a query record that are stored deflated, once they take this many bytes.
_PACKED, _WORTH_PACKING = {"returned", "details"}, 2_000

# To change an event, raise its version and add here the function that turns a document of the
# version before into one of the next. Stored events are never rewritten.
UPCASTERS: dict[tuple[str, int], Callable[[Document], Document]] = {
    ("facts.extracted", 1): lambda old: old | {"alone": old.get("model") is not None},
}


class Unreadable(MemorySave):
    """What is known of a later release's event: enough to index it, and to erase it."""

    origins: list[Origin] = Field(default_factory=list)


@cache
def save_types() -> dict[str, type[MemorySave]]:
    """Every MemorySave event class, by its stored name."""
    classes = (value for module in (saves, derived) for value in vars(module).values())
    return {
        cls.model_fields["type"].default: cls
        for cls in classes
        if isinstance(cls, type)
        and issubclass(cls, MemorySave)
        and not cls.model_fields["type"].is_required()
    }


def encode(event: Event) -> bytes:
    data = event.__pydantic_serializer__.to_json(event)
    if len(data) > MAX_EVENT_BYTES:
        raise LimitExceeded(
            f"The item takes {len(data):,} bytes, and the limit is {MAX_EVENT_BYTES:,}. "
            "Nothing was saved. Split it into smaller items."
        )
    return data


def decode(data: bytes | str) -> MemorySave:
    """Read a MemorySave event of any released version.

    Raises FormatTooNew for a later release's event, and CorruptData for anything else.
    """
    document = _document(data)
    cls = save_types().get(document["type"])
    if cls is None:
        raise FormatTooNew(
            f"This release knows no event of type {json.dumps(document['type'][:60])}. "
            "Upgrade mnemolog, or correct the producer."
        )
    if "id" not in document or ("item" in cls.model_fields and "item" not in document):
        # A default would be a new random id at every reading.
        raise CorruptData(f"A {document['type']} event lacks its id or item.")
    try:
        return cls.model_validate(_upcast(document, cls))
    except ValidationError as error:
        raise _malformed(document, error) from None


def decode_any(data: bytes | str) -> MemorySave:
    """As `decode`, but a later release's event is an `Unreadable`."""
    try:
        return decode(data)
    except FormatTooNew:
        document = _document(data)
    known = {name: document.get(name) for name in MemorySave.model_fields}
    with contextlib.suppress(ValidationError):
        return Unreadable.model_validate(known | {"origins": document.get("origins", [])})
    try:
        return Unreadable.model_validate(known)
    except ValidationError as error:
        raise _malformed(document, error) from None


def encode_query(query: MemoryQuery) -> str:
    bulk = query.model_dump_json(include=_PACKED, exclude_defaults=True).encode()
    if len(bulk) >= _WORTH_PACKING:
        packed = {"packed": b85encode(zlib.compress(bulk, 9)).decode()}
        query = query.model_copy(update={"returned": [], "details": packed})
    return query.model_dump_json()


def decode_query(data: bytes | str) -> MemoryQuery:
    document = _document(data)
    if isinstance(details := document.get("details"), dict) and "packed" in details:
        try:
            document |= {"details": {}} | from_json(zlib.decompress(b85decode(details["packed"])))
        except (ValueError, TypeError, zlib.error):
            raise CorruptData("A query record's packed part is damaged.") from None
    try:
        return MemoryQuery.model_validate(_upcast(document, MemoryQuery))
    except ValidationError as error:
        raise _malformed(document, error) from None


def problems(error: ValidationError) -> Iterator[str]:
    """Each fault as "field: reason", without the offending value, which may be private."""
    for fault in error.errors(include_input=False, include_url=False):
        field = ".".join(str(part)[:60] for part in fault["loc"])
        reason = fault["msg"].removeprefix("Value error, ")
        yield f"{field}: {reason}" if field else reason


def _document(data: bytes | str) -> Document:
    try:
        document = from_json(data)
    except ValueError as error:
        raise CorruptData(f"An event is not JSON: {error}.") from None
    if not (
        isinstance(document, dict)
        and isinstance(document.get("type"), str)
        and type(document.get("version")) is int
    ):
        raise CorruptData("An event is not a JSON object with a type and a version.")
    return document


def _upcast(document: Document, cls: type[Event]) -> Document:
    current = cls.model_fields["version"].default
    if document["version"] > current:
        raise FormatTooNew(
            f"A {document['type']} event has version {document['version']}, and this release "
            f"reads up to {current}. Upgrade mnemolog."
        )
    while upcaster := UPCASTERS.get((document["type"], document["version"])):
        document = {**upcaster(document), "version": document["version"] + 1}
    return document


def _malformed(document: Document, error: ValidationError) -> CorruptData:
    return CorruptData(f"A {document['type'][:60]} event is malformed: {next(problems(error))}.")
