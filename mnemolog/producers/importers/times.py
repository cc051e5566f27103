"""Reads times as people and programs write them, and refuses to guess."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Literal

from dateutil import parser

from mnemolog.process.forks import cached_property
from mnemolog.producers.importers.items import Fault, shown

DateOrder = Literal["dmy", "mdy"]

_YEAR_LAST = re.compile(
    r"(?<![\d:./-])(\d\d?)(?:[./-] ?| )(\d\d?)(?:[./-] ?| )(\d{4}|\d\d)(?![\d:])"
)
_YEAR_FIRST = re.compile(r"\d{4}[./-](\d\d?)[./-]\d")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?(?:[eE]\+?\d+)?")
_COMPACT = re.compile(r"(?:19|20)\d\d(?:0\d|1[0-2])[0-3]\d(?:\d{4}|\d{6})?")
# dateutil reads "GMT+2" as POSIX does, two hours behind. People mean two hours ahead.
_NAMED_OFFSET = re.compile(r"(?:GMT|UTC) ?(?=[+-]\d)|\([A-Za-z ]+ Time\)$")
_CJK_DATE = re.compile(r"(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일]")
# CST, IST and BST are left out: each names several zones.
_ZONE_HOURS = {"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_ZONE_HOURS |= {"CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9}
_SPREADSHEET_EPOCH = datetime.fromisoformat("1899-12-30")
_PROBES = (datetime.fromisoformat("2000-01-01"), datetime.fromisoformat("2004-03-03"))


class Times:
    """Parses one file's times. `all_times` is read only if a date could be either order."""

    def __init__(self, order: DateOrder | None, all_times: Callable[[], Iterable[object]]) -> None:
        self._order = order
        self._all_times = all_times

    def parse(self, value: object) -> datetime:
        """The time as written, so naive if it names no zone."""
        try:
            return self._parse(_spelled(value))
        except (ValueError, ArithmeticError, OSError) as error:
            raise Fault(
                f"the time {shown(value)} is not a whole, valid date. "
                "Write it like 2024-03-01 or 2024-03-01T14:30:00+01:00."
            ) from error

    def _parse(self, text: str) -> datetime:
        if len(text) > 100:
            raise ValueError("too long for a time")
        if _NUMBER.fullmatch(text) and not _COMPACT.fullmatch(text):
            return _from_number(float(text.replace(",", ".")))
        if not text.isdigit():
            with suppress(ValueError):
                return datetime.fromisoformat(text)
        text = _CJK_DATE.sub(r"\1-\2-\3 ", text)
        if not _YEAR_FIRST.search(text):
            text = _YEAR_LAST.sub(self._year_first, text, count=1)
        if (date := _YEAR_FIRST.search(text)) and int(date[1]) > 12:
            raise ValueError("no such month, which dateutil would take for the day")
        # dateutil fills what is missing from its default, so two defaults show a partial date.
        one, other = (written_time(text, probe) for probe in _PROBES)
        if one != other:
            raise ValueError("the year, month or day is missing")
        return one

    def _year_first(self, date: re.Match[str]) -> str:
        first, second, year = map(int, date.groups())
        if min(first, second) > 12 or max(first, second) > 31:
            raise ValueError("no date in either order")
        order = self._order or _order_shown(date) or ("dmy" if first == second else self._agreed)
        if order is None:
            raise Fault(
                f"the date {date[0]} may be day first or month first, and the other rows do not "
                "settle it. Give --date-order dmy or --date-order mdy."
            )
        day, month = (first, second) if order == "dmy" else (second, first)
        if month > 12:
            raise Fault(f"the date {date[0]} does not fit --date-order {order}. Correct either.")
        if len(date[3]) == 2:
            year += 2000 if year < 69 else 1900
        return f"{year:04}-{month:02}-{day:02}"

    @cached_property
    def _agreed(self) -> DateOrder | None:
        texts = (_spelled(value)[:100] for value in self._all_times())
        dates = (_YEAR_LAST.search(text) for text in texts if not _YEAR_FIRST.search(text))
        orders = {_order_shown(date) for date in dates if date} - {None}
        return orders.pop() if len(orders) == 1 else None


def written_time(text: str, default: datetime, *, day_first: bool = False) -> datetime:
    """dateutil's reading, but with no zone ignored or turned round."""
    text = _NAMED_OFFSET.sub("", text)
    return parser.parse(text, default=default, dayfirst=day_first, tzinfos=_zone)


def aware(time: datetime, zone: tzinfo | None) -> datetime:
    """Places a naive time in `zone`, or in the machine's."""
    try:
        if time.tzinfo is None:
            time = time.replace(tzinfo=zone) if zone else time.astimezone()
        time.astimezone(UTC)
    except (ValueError, OverflowError, OSError) as error:
        raise Fault("the time is out of range. Correct it or leave it empty.") from error
    return time


def _spelled(value: object) -> str:
    # A leading apostrophe is how a spreadsheet is told to leave a cell alone.
    return " ".join(str(value).split()).removeprefix("'")


def _order_shown(date: re.Match[str]) -> DateOrder | None:
    first, second = int(date[1]), int(date[2])
    if second <= 12 < first <= 31:
        return "dmy"
    return "mdy" if first <= 12 < second <= 31 else None


def _from_number(number: float) -> datetime:
    """A spreadsheet's day count, or Unix time in any unit. Their ranges do not overlap."""
    if 20_000 <= number < 80_000:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    for per_second in (1, 1e3, 1e6, 1e9):
        if 1e8 <= number / per_second < 1e10:
            return datetime.fromtimestamp(number / per_second, UTC)
    raise ValueError("neither Unix time nor a spreadsheet's date")


def _zone(name: str | None, offset: int | None) -> tzinfo | None:
    if offset is not None:
        return timezone(timedelta(seconds=offset))
    if name is None:
        return None
    if name not in _ZONE_HOURS:
        raise Fault(f"the time zone {name} is unknown or names several. Write it like +01:00.")
    return timezone(timedelta(hours=_ZONE_HOURS[name]))
