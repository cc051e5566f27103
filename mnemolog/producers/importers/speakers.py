"""Who says a row that has no role. Another's words must not be taken for the user's."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from mnemolog.process.forks import cached_property
from mnemolog.producers.importers.columns import Columns, is_blank, plain, role_of
from mnemolog.producers.importers.items import Fault, Row

# Names that mean the speaker only in a row that gives no other. A name is better than an id.
_SPEAKER = re.compile(
    r"(?:sender|author|speaker|from|creator|poster|user|display|nick|screen|contact)"
    r"(?:full|display|nick|user)?name|nick|user|creator|poster|(?:sent|posted)by"
    r"|(?P<id>(?:sender|author|speaker|from)(?:id|email|handle|number))"
)
_OWNERS = ("user", "creator")
_NAME_KEYS = ("nickname", "displayname", "realname", "fullname", "name", "username", "id")
_TIME = re.compile(
    r"(?:sent|send|posted|message|created|creation)(?:at|on|date|time|datetime|timestamp)"
    r"|(?:date|time)(?:sent|created)|(?:timestamp|time|date|datetime)(?:ms|utc)|unixtime|sent"
)
_DIRECTIONS = {"incoming", "outgoing", "received", "inbound", "outbound"}
_FLAGS = {"fromme", "issender", "isoutgoing", "isincoming", "outgoing", "incoming"}


class Users:
    """Whether a file's rows name several users. If they name one, it is the space's own."""

    def __init__(self, rows: Callable[[], Iterable[Row | Fault]]) -> None:
        self._rows = rows

    @cached_property
    def are_several(self) -> bool:
        seen: set[tuple[str, str]] = set()
        with suppress(Fault):  # The main reading reports it.
            for values in (row.values for row in self._rows() if isinstance(row, Row)):
                seen |= {(k, repr(v)) for k, v in values.items() if v and plain(k) in _OWNERS}
                if len(seen) > len(dict(seen)):
                    return True
        return False


def name_speaker(columns: Columns, users: Users) -> None:
    """Put the speaker under the row's name for one, and so too a time under a rarer name."""
    if _has(columns, "role") or role_of(columns.rest.get("type")):
        return
    cells = {key: cell for key, cell in columns.rest.items() if not is_blank(cell)}
    key = columns.key("name") or "name"
    if key not in cells:
        found = [
            (bool(named["id"]), each)
            for each, cell in cells.items()
            if (named := _SPEAKER.fullmatch(plain(each)))
            and (_name_in(cell) or not isinstance(cell, dict | list | bool))
            and (plain(each) not in _OWNERS or users.are_several)
        ]
        if not found:
            _refuse_if_two_sided(cells)
            return
        cells[key] = cells[min(found, key=lambda each: each[0])[1]]
    columns.rest[key] = _name_in(cells[key]) or cells[key]
    if not _has(columns, "at") and (rarer := next((k for k in cells if _is_time(k, cells[k])), "")):
        columns.rest[columns.key("at") or "at"] = columns.rest.pop(rarer)


def hides_speaker(columns: Columns) -> bool:
    """Whether a row says neither role nor speaker, but has a cell that could be someone's name."""
    if _has(columns, "role") or _has(columns, "name"):
        return False
    cells = (cell for cell in columns.rest.values() if isinstance(cell, str) and len(cell) < 100)
    return not role_of(columns.rest.get("type")) and any(
        cell.istitle() and len(cell.split()) <= 3 and not role_of(cell) and cell[0].isalpha()
        for cell in cells
    )


def _has(columns: Columns, field: str) -> bool:
    key = columns.key(field)
    return key is not None and not is_blank(columns.rest[key])


def _is_time(key: str, cell: object) -> bool:
    return bool(_TIME.fullmatch(plain(key)) and re.search(r"\d{4}|\d:\d", str(cell)[:100]))


def _name_in(speaker: Any) -> Any:
    if not isinstance(speaker, dict):
        return None
    known = {plain(key): value for key, value in speaker.items() if not is_blank(value)}
    return next((known[key] for key in ("role", *_NAME_KEYS) if key in known), None)


def _refuse_if_two_sided(cells: dict[str, Any]) -> None:
    for key, cell in cells.items():
        is_direction = plain(key) in ("type", "direction") and plain(str(cell)) in _DIRECTIONS
        if is_direction or plain(key) in _FLAGS:
            raise Fault(
                "it is a messenger's row, which says whether it was sent or received but not by "
                'whom. Add a "speaker" column, or a "role" if it is an assistant\'s chat.'
            )
