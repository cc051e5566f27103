"""What an event may hold. Whatever passes comes back from every store exactly as it was given."""

import hashlib
import json
import math
import os
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, AwareDatetime, BeforeValidator, Field, StrictStr

MAX_NAME_BYTES = 512
MAX_EVENT_BYTES = 4 * 1024 * 1024
MAX_NESTING = 64
# Of what is indexed one by one: metadata keys, a decision's skills or metrics, an entity's aliases.
MAX_INDEXED = 1000
# No store holds a larger integer.
LAST_POSITION = 2**63 - 1
MAX_TTL_SECONDS = 100 * 365 * 86400

_TOO_LARGE = f"is over the limit of {MAX_EVENT_BYTES:,} bytes; split it"
_spelled = json.JSONEncoder(sort_keys=True, default=str).encode


def _not_empty(path: object) -> object:
    if isinstance(path, str) and not path.strip():
        raise ValueError('is empty. Name a path, or write "." for the current folder')
    return path


GivenPath = Annotated[Path, BeforeValidator(_not_empty)]


def new_id() -> str:
    return os.urandom(16).hex()


def digest(*parts: object) -> str:
    """A short identity for JSON values. Unlike `==`, it tells 1, 1.0 and True apart."""
    return hashlib.blake2b(_spelled(parts).encode(), digest_size=16).hexdigest()


def canonical(value: object) -> str:
    """A JSON value spelled so that equal values match: 1 is 1.0, but it is not True."""
    if not isinstance(value, (float, list, dict)):
        return _spelled(value)
    spelled = json.loads(json.dumps(value), parse_float=_whole_if_possible)
    return json.dumps(spelled, sort_keys=True, separators=(",", ":"))


def _whole_if_possible(literal: str) -> float:
    number = float(literal)
    return int(number) if number.is_integer() else number


def _utf8(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        raise ValueError(
            f"has a lone surrogate at index {error.start}, which UTF-8 cannot hold; "
            "clean it with text.encode(errors='replace').decode()"
        ) from None


def _text(text: str) -> str:
    if len(text) > MAX_EVENT_BYTES:
        raise ValueError(_TOO_LARGE)
    if not text.isascii():
        _utf8(text)
    return text


def _name(name: str) -> str:
    if not name:
        raise ValueError("must not be empty")
    if "\0" in name:
        raise ValueError("must not hold a NUL character")
    if len(name) > MAX_NAME_BYTES or (not name.isascii() and len(_utf8(name)) > MAX_NAME_BYTES):
        raise ValueError(f"is over the limit of {MAX_NAME_BYTES} bytes; use a shorter name")
    return name


def check_json(root: Any) -> Any:
    _room_after((root,), MAX_EVENT_BYTES, MAX_NESTING)
    return root


def _room_after(values: Iterable[Any], room: int, levels: int) -> int:
    """Check values, and take from `room` the least that they need as JSON.

    So a small list that holds one long text a million times is refused without being spelled out.
    """
    for value in values:
        if isinstance(value, str):
            room -= len(value)
            if room >= 0 and not value.isascii():
                _utf8(value)
        elif isinstance(value, (dict, list)):
            if not levels:
                raise ValueError(f"is nested over the limit of {MAX_NESTING} levels; flatten it")
            room -= 2 * len(value)
            if isinstance(value, dict):
                room, value = _room_after_keys(value, room), value.values()
            room = _room_after(value, room, levels - 1)
        elif isinstance(value, float):
            if not math.isfinite(value):
                raise ValueError("holds NaN or infinity, which JSON cannot; use None or a string")
        elif isinstance(value, int):
            if not -(2**63) <= value < 2**64:
                raise ValueError("holds an integer over the limit of 64 bits; use a string")
        elif value is not None:
            raise ValueError(
                f"holds a {type(value).__name__}, which would not come back as it was given; "
                "use only dict, list, str, int, float, bool and None"
            )
        if room < 0:
            raise ValueError(_TOO_LARGE)
    return room


def _room_after_keys(keys: Iterable[Any], room: int) -> int:
    for key in keys:
        if not isinstance(key, str):
            raise ValueError("has a key that is not a string; convert it with str()")
        room -= len(key)
        if room < 0:
            raise ValueError(_TOO_LARGE)
        if not key.isascii():
            _utf8(key)
    return room


def _moment(moment: datetime) -> datetime:
    if not 2 <= moment.year <= 9000:
        raise ValueError("must be in a year from 2 to 9000")
    offset = moment.utcoffset()
    # RFC 3339 has no way to write the seconds of a historical zone's offset.
    return moment.astimezone(UTC) if offset and offset.total_seconds() % 60 else moment


Name = Annotated[StrictStr, AfterValidator(_name)]
Text = Annotated[StrictStr, AfterValidator(_text)]
Json = Annotated[Any, AfterValidator(check_json)]
JsonObject = Annotated[dict[StrictStr, Any], AfterValidator(check_json)]
Metadata = Annotated[
    dict[StrictStr, Any], Field(max_length=MAX_INDEXED), AfterValidator(check_json)
]
Names = Annotated[list[Name], Field(max_length=MAX_INDEXED)]
Moment = Annotated[AwareDatetime, AfterValidator(_moment)]
Seconds = Annotated[float, Field(gt=0, le=MAX_TTL_SECONDS)]
