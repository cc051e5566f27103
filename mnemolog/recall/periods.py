"""Runs of whole days, and the calendar arithmetic that gives them."""

from calendar import monthrange
from datetime import date, timedelta
from typing import Literal, NamedTuple

DAY = timedelta(days=1)
EARLIEST, LATEST = date(1900, 1, 1), date(2099, 12, 31)

_DAYS_IN = {"day": 1, "week": 7, "weekend": 7, "fortnight": 14}
_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12, "decade": 120}


class Period(NamedTuple):
    """The days from `first` to `last`, both included."""

    first: date
    last: date
    # "12 July" comes round every year, and "Tuesday" every week. These days are one such time.
    every: Literal["year", "week"] | None = None

    @property
    def length(self) -> int:
        return (self.last - self.first).days + 1

    def days(self) -> list[date]:
        return [self.first + n * DAY for n in range(self.length)]

    def again(self, times: int) -> "Period":
        """The same period, so many years or weeks later."""
        if self.every is None:
            return self
        first, last = (moved(day, self.every, times) for day in (self.first, self.last))
        if self.every == "year" and self.last == month_end(self.last):
            last = month_end(last)
        return Period(first, last, self.every)

    def begun_by(self, day: date) -> "Period":
        """The last time that the period began, on or before a day."""
        if self.every == "week":
            return self.again((day - self.first).days // 7)
        near = self.again(day.year - self.first.year)
        return near if near.first <= day else self.again(day.year - self.first.year - 1)


def one_day(day: date) -> Period:
    return Period(day, day)


def month_end(day: date) -> date:
    return day.replace(day=monthrange(day.year, day.month)[1])


def months(year: int, month: int, count: int = 1) -> Period:
    first = date(year, month, 1)
    return Period(first, month_end(moved(first, "month", count - 1)))


def moved(day: date, unit: str, steps: int) -> date:
    if unit == "hour":
        return day + (abs(steps) + 12) // 24 * (DAY if steps > 0 else -DAY)
    if unit in _DAYS_IN:
        return day + steps * _DAYS_IN[unit] * DAY
    year, month = divmod(day.year * 12 + day.month - 1 + steps * _MONTHS_IN[unit], 12)
    return date(year, month + 1, min(day.day, monthrange(year, month + 1)[1]))


def containing(day: date, unit: str) -> Period:
    """The calendar's week, month and so on that has this day. A week ends with its weekend."""
    if unit in _MONTHS_IN:
        size = _MONTHS_IN[unit]
        year, month = divmod((day.year * 12 + day.month - 1) // size * size, 12)
        return months(year, month + 1, size)
    if unit in ("hour", "day"):
        return one_day(day)
    sunday = day + (6 - day.weekday()) * DAY
    return Period(sunday - (1 if unit == "weekend" else _DAYS_IN[unit] - 1) * DAY, sunday)


def around(day: date, unit: str) -> Period:
    """The days that a rough count of weeks, months and so on, ending on this day, may mean."""
    if unit in ("week", "fortnight"):
        return Period(day - 3 * DAY, day + 3 * DAY)
    return containing(day, "year" if unit == "decade" else unit)


def share(whole: Period, place: int, parts: int) -> Period:
    """One of a period's equal parts, counted from 0, in whole months if it divides so."""
    count = round(whole.length / 30.4)
    if whole.first.day == 1 and count and count % parts == 0:
        first = moved(whole.first, "month", place * count // parts)
        return months(first.year, first.month, count // parts)._replace(every=whole.every)
    size = max(round(whole.length / parts - 0.01), 1)
    if parts == 3 and count == 1:
        size = 10
    first = min(whole.first + place * size * DAY, whole.last)
    last = whole.last if place == parts - 1 else min(first + (size - 1) * DAY, whole.last)
    return Period(first, last, whole.every)


def spanning(start: Period, end: Period) -> Period:
    """From the start of one to the end of the other. An end with no year takes the other's."""
    if start.every == "week" and end.every == "week":
        end = end.begun_by(start.first + 7 * DAY)
    elif start.every == "year" or (start.every and start.first > end.first):
        start = start.begun_by(end.last)
    elif end.every == "year" or (end.every and end.last < start.first):
        end = end.begun_by(start.first)
        end = end if end.last >= start.first else end.again(1)
    return Period(start.first, end.last, "year" if start.every == end.every == "year" else None)
