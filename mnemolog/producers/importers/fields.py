"""Makes an item of a row, whatever format the row came from."""

import warnings
from datetime import datetime
from typing import Any

from mnemolog.errors import MnemologWarning
from mnemolog.events.derived import DOCUMENT
from mnemolog.producers.importers.columns import Columns, is_blank, plain, role_of
from mnemolog.producers.importers.items import Expiring, Fault, Item, Kind, Pinned, Row, shown
from mnemolog.producers.importers.json_values import parse_json
from mnemolog.producers.importers.parts import with_plain_parts
from mnemolog.producers.importers.speakers import Users, hides_speaker, name_speaker
from mnemolog.producers.importers.times import Times, aware

_KINDS: dict[str, Kind] = {"note": "note", "decision": "decision"}
_KINDS |= dict.fromkeys(("message", "tool", "system", "noise"), "message")
_NOTE_COLUMNS = {"memory", "note", "notes"}
_MESSAGE_KEYS = {
    "tool_calls": list,
    "tool_call_id": str,
    "function_call": dict,
    "refusal": str,
}
# A table may use these names for something else, which is metadata.
_RARE_MESSAGE_KEYS = {"audio": dict, "annotations": list}
_DECISION_KEYS = (
    *("context", "skills_used", "result", "decision_type"),
    *("metrics", "feedback", "outcome"),
)
_DECISION_JSON = {"context", "skills_used", "metrics"}
_NO_TEXT = 'it has no text. Give it a "text", "content" or "message", or remove it.'


def item_of(row: Row, times: Times, default_conversation: str, users: Users) -> Item:
    """The row as it is written: its id is "" if it has none, and its time may be naive."""
    columns = Columns(row.values)
    whole = columns.take_named("message") if _has_whole_message(columns) else None
    text_key = columns.key("text")
    if text_key is None and isinstance(columns.rest.get("parts"), list):
        text_key = "parts"
    content = columns.rest.pop(text_key) if text_key else None
    # Only an export of ours has both, and its messages come back exactly.
    if not (whole and columns.key("kind")):
        content = with_plain_parts(content) if isinstance(content, list) else content
        if whole and isinstance(whole.get("content"), list):
            whole = whole | {"content": with_plain_parts(whole["content"])}
    column = plain(text_key or "")
    kind = _kind(columns, column, has_message=whole is not None)
    conversation = _label("conversation", columns.take("conversation"), row)
    source = _label("source", columns.take("source"), row)
    message = decision = None
    if kind == "message":
        if whole is None:
            name_speaker(columns, users)
            source = source or (DOCUMENT if hides_speaker(columns) else None)
        message = _message(columns, content) if whole is None else _with_role(whole)
        content = message.get("content") if content is None else content
        conversation = conversation or default_conversation
    elif is_blank(content):
        raise Fault(_NO_TEXT)
    elif whole is not None:
        raise Fault(f"it is a {kind}, but holds a chat message. Change its kind to message.")
    elif kind == "decision":
        decision = _decision(columns)
    elif column == "memory" and columns.rest.keys() & {"hash", "user_id", "agent_id", "run_id"}:
        source = source or "mem0"
        conversation = conversation or _label("run_id", columns.rest.get("run_id"), row)
    # Only an export of ours pins or expires. In other files "pinned" means something else.
    pinned = columns.take_named("mnemolog_pinned") is True
    until = columns.take_named("mnemolog_expires_at")
    at = columns.take_time()
    at = row.inherited.get("at") if at is None else at
    item = (Pinned if pinned else Item)(
        where=row.where,
        kind=kind,
        id=_label("id", columns.take("id"), row) or "",
        text=_text(content),
        at=None if at is None else _time(at, times, row),
        metadata=_metadata(columns, row),
        source=source,
        conversation=conversation,
        message=message,
        decision=decision,
    )
    if until is None:
        return item
    return Expiring(**vars(item), expires_at=aware(times.parse(until), None), is_pinned=pinned)


def _time(written: object, times: Times, row: Row) -> datetime | None:
    try:
        return times.parse(written)
    except Fault as fault:
        if (path := row.inherited.get("warn_of_time_in")) is None:
            raise
        warnings.warn(
            f"{path}: {fault.cause} For now it has no date.", MnemologWarning, stacklevel=1
        )
        return None


def _has_whole_message(columns: Columns) -> bool:
    key = columns.named("message")
    return key is not None and isinstance(columns.rest[key], dict)


def _kind(columns: Columns, text_column: str, *, has_message: bool) -> Kind:
    given = columns.take("kind")
    if given is None:
        spoken = columns.named("role") and text_column != "memory"
        return "note" if text_column in _NOTE_COLUMNS and not spoken else "message"
    kind = _KINDS.get(plain(str(given)))
    if kind is None:
        raise Fault(
            f"the kind {shown(given)} is unknown. Use note, message or decision, "
            "or rename the column to keep it as metadata."
        )
    if role_of(given) and not columns.named("role") and not has_message:
        columns.rest[columns.key("role") or "role"] = given
    return kind


def _message(columns: Columns, content: Any) -> dict[str, Any]:
    role, name = columns.take("role"), _name(columns.take("name"))
    if role is None and role_of(name):
        role, name = name, None
    elif role is None and role_of(columns.rest.get("type")):
        role = columns.rest.pop("type")
    if content is not None and not isinstance(content, list):
        content = _text(content)
    message = _with_role({"role": "user" if role is None else role, "content": content})
    if name is not None:
        message["name"] = name
    for key, shape in _MESSAGE_KEYS.items():
        if (value := columns.take_named(key)) is not None:
            message[key] = _string(key, value) if shape is str else _shaped(key, value, shape)
    for key, shape in _RARE_MESSAGE_KEYS.items():
        if isinstance(columns.rest.get(key), shape):
            message[key] = columns.rest.pop(key)
    says_more = any(message.get(key) for key in (*_MESSAGE_KEYS, "audio"))
    if (is_blank(content) or content == []) and not says_more:
        raise Fault(_NO_TEXT)
    return message


def _with_role(message: dict[str, Any]) -> dict[str, Any]:
    role = role_of(message.get("role"))
    if role is None:
        raise Fault(
            f"the role {shown(message.get('role'))} is unknown. Use user, assistant, system or "
            'tool. A column of people\'s names should be called "name" or "speaker".'
        )
    return {**message, "role": role}


def _decision(columns: Columns) -> dict[str, Any]:
    decision = _shaped("decision", columns.take_named("decision"), dict)
    if unknown := decision.keys() - set(_DECISION_KEYS):
        raise Fault(
            f"its decision has the unknown field {shown(min(unknown))}. Use "
            f"{', '.join(_DECISION_KEYS)}, or move it to the metadata."
        )
    for key in _DECISION_KEYS:
        if key not in decision and (value := columns.take_named(key)) is not None:
            is_json = isinstance(value, str) and key in _DECISION_JSON and value[0] in "[{"
            decision[key] = parse_json(value) if is_json else value
    return dict(decision)


def _text(content: Any) -> str:
    if content is None:
        return ""
    if isinstance(content, str):
        return content
    if isinstance(content, int | float) and not isinstance(content, bool):
        return str(content)
    if isinstance(content, list) and all(isinstance(p, dict) and "type" in p for p in content):
        return "\n".join(part["text"] for part in content if isinstance(part.get("text"), str))
    raise Fault("its text is neither a string nor a list of content parts. Make it a string.")


def _name(value: Any) -> str | None:
    return None if value is None else " ".join(_string("name", value).split())


def _label(field: str, value: Any, row: Row) -> str | None:
    value = row.inherited.get(field) if value is None else value
    return None if value is None else _string(field, value)


def _string(field: str, value: Any) -> str:
    if isinstance(value, bool | dict | list):
        raise Fault(f"its {field} is neither a string nor a number. Make it one, or rename it.")
    # Data frames write a column of integers as 1.0 and 2.0 once it has a gap.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _metadata(columns: Columns, row: Row) -> dict[str, Any]:
    shared = _shaped("metadata", row.inherited.get("metadata"), dict)
    own = _shaped("metadata", columns.take("metadata"), dict)
    loose = {**row.inherited.get("rest", {}), **columns.rest}
    return {**shared, **{k: v for k, v in loose.items() if not is_blank(v)}, **own}


def _shaped(field: str, value: Any, shape: type) -> Any:
    """An object or a list, which a table's cell holds as JSON."""
    if value is None:
        return shape()
    cause = f"its {field} is not a JSON {'list' if shape is list else 'object'}."
    try:
        value = parse_json(value) if isinstance(value, str) else value
    except Fault as fault:
        raise Fault(f"{cause} Make it one, or rename the column.") from fault
    if not isinstance(value, shape):
        raise Fault(f"{cause} Make it one, or rename it.")
    return value
