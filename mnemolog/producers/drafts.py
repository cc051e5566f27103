"""Turning a caller's arguments into events, or into an error that says what to correct."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime, time
from functools import cache
from typing import Annotated, Any, NamedTuple, TypeVar, cast, get_args

from pydantic import Field, TypeAdapter, ValidationError

from mnemolog.errors import InvalidInput, LimitExceeded
from mnemolog.events.base import MemorySave
from mnemolog.events.codec import encode, problems
from mnemolog.events.saves import Kind
from mnemolog.events.values import JsonObject, Name, Text

T = TypeVar("T")

MAX_BATCH = 100_000
MAX_BATCH_BYTES = 256 * 1024 * 1024

_Names = Annotated[list[Name], Field(max_length=MAX_BATCH)]


MAX_PAGE = 1000


class Draft(NamedTuple):
    """An event without its stamp. A field that is None takes the event's default."""

    cls: type[MemorySave]
    fields: Mapping[str, Any]


def stamp(drafts: Sequence[Draft], space: str, now: datetime) -> list[MemorySave]:
    """Validate a whole batch. One bad item refuses it."""
    events, size = [], 0
    for index, (cls, fields) in enumerate(drafts):
        known = cls.model_fields
        given = {k: v for k, v in fields.items() if v is not None or known[k].is_required()}
        where = f"Item {index} was refused" if len(drafts) > 1 else "Refused"
        try:
            if "at" in given:
                given["at"] = moment("at", given["at"])
            events.append(cls(space=space, recorded_at=now, **given))
            size += len(encode(events[-1]))
        except LimitExceeded as error:
            raise LimitExceeded(f"{where}: {error}") from None
        except InvalidInput as error:
            raise InvalidInput(f"{where}: {error} Nothing was saved.") from None
        except ValidationError as error:
            problem = _problem(error)
            # Callers know an event's `item` as `id`.
            problem = f"id{problem[4:]}" if problem.startswith("item:") else problem
            raise _refusal(f"{where}: {problem}. Nothing was saved.") from None
        if size > MAX_BATCH_BYTES:
            raise LimitExceeded(
                f"The batch is over the limit of {MAX_BATCH_BYTES:,} bytes at item {index}. "
                "Nothing was saved. Split it."
            )
    return events


def batch(name: str, items: Any) -> list[Mapping[str, Any]]:
    """Check that an argument is a list of dicts, of no more than the limit."""
    if isinstance(items, str | bytes | Mapping) or not hasattr(items, "__iter__"):
        raise InvalidInput(f"{name} must be a list of dicts, not {type(items).__name__}.")
    checked = []
    for index, item in enumerate(items):
        if index == MAX_BATCH:
            raise LimitExceeded(f"A batch holds at most {MAX_BATCH:,} items. Split it.")
        if hasattr(item, "model_dump"):  # Such as a message that the openai client returned.
            item = item.model_dump(mode="json", exclude_unset=True)
        if not isinstance(item, Mapping):
            raise InvalidInput(f"{name}[{index}] must be a dict, not {type(item).__name__}.")
        checked.append(item)
    return checked


def each(name: str, items: Any, draft: Callable[..., Draft]) -> list[Draft]:
    """Call `draft` with each dict of a batch as its keyword arguments."""
    drafts = []
    for index, item in enumerate(batch(name, items)):
        try:
            drafts.append(draft(**item))
        except TypeError as error:
            reason = str(error).split("() ", 1)[-1].replace("keyword argument", "key")
            raise InvalidInput(f"{name}[{index}]: {reason}. Nothing was saved.") from None
    return drafts


def moment(name: str, value: object) -> datetime:
    """A datetime, a date or an ISO 8601 string. Without a zone it is local time, as in Python."""
    try:
        if isinstance(value, str):
            value = datetime.fromisoformat(value)
        if isinstance(value, date):
            when = value if isinstance(value, datetime) else datetime.combine(value, time())
            return when if when.utcoffset() is not None else when.astimezone()
    except (ValueError, OverflowError, OSError):
        pass
    raise InvalidInput(f"{name} must be a datetime, or a string such as 2026-03-01T14:00:00Z.")


def check_name(name: str, value: object) -> str:
    return str(_check(name, Name, value))


def check_names(name: str, values: object) -> list[str]:
    """A list of names. A lone string is a list of one, and never a list of letters."""
    return list(_check(name, _Names, [values] if isinstance(values, str) else values))


def check_text(name: str, value: object) -> str:
    return str(_check(name, Text, value))


def check_object(name: str, value: object) -> dict[str, Any]:
    return dict(_check(name, JsonObject, value))


def check_count(name: str, value: object, *, most: int, least: int = 1) -> int:
    if not isinstance(value, int) or isinstance(value, bool) or value < least:
        raise InvalidInput(f"{name} must be a whole number from {least} to {most:,}.")
    if value > most:
        raise LimitExceeded(f"{name} is over the limit of {most:,}. Ask for less at a time.")
    return value


def _check(name: str, annotation: Any, value: object) -> Any:
    try:
        return _adapter(annotation).validate_python(value)
    except ValidationError as error:
        raise _refusal(f"{name}: {_problem(error)}.") from None


@cache
def _adapter(annotation: Any) -> TypeAdapter[Any]:
    return TypeAdapter(annotation)


def _problem(error: ValidationError) -> str:
    first = error.errors(include_input=False, include_url=False)[0]
    if first["type"] != "too_long":
        return next(problems(error))
    field = "".join(f"{part}: " for part in first["loc"][:1])
    return f"{field}is over the limit of {first['ctx']['max_length']:,} entries; use fewer"


def _refusal(message: str) -> InvalidInput:
    return LimitExceeded(message) if "over the limit" in message else InvalidInput(message)


def check_kinds(kinds: object) -> list[Kind] | None:
    if kinds is None:
        return None
    names = check_names("kinds", kinds)
    if not set(names) <= set(get_args(Kind)):
        raise InvalidInput(f"kinds must be among: {', '.join(get_args(Kind))}.")
    return cast(list[Kind], names)
