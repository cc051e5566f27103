"""Turns the dates of a record or a query into terms that an index can match.

A record from 28 February 2021 holds a term for that day (`@2021-02-28`), that third of the month
(`@2021-02c`), the month, the year and the decade (`@202x`), and for queries that name no year,
`@-02-28`, `@-02c` and `@-02`. A query asks for the fewest terms that cover its days exactly.
"""

import re
from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

from mnemolog.caches import memoized
from mnemolog.recall.date_names import MONTHS, SEASONS, WEEKDAYS
from mnemolog.recall.date_phrases import Phrase, phrases
from mnemolog.recall.periods import DAY, EARLIEST, LATEST, Period, month_end, one_day
from mnemolog.recall.words import telling_terms

_DECADE, _YEAR, _MONTH, _THIRD, _DAY = range(5)
# A record that speaks of a period up to this long speaks of each of its days.
_SHORT_DAYS = 16
_PROPER_NAME = re.compile(rf"(?i)\b(?:{'|'.join([*MONTHS, *WEEKDAYS, *SEASONS])}|q[1-4])\b")
# A date that is joined to more, as in INV-2024-07 or 2024-07-12.log, is part of an identifier.
_JOINED_BEFORE = re.compile(r"[A-Za-z\d][-_./:@\\#]\Z|_\Z")
_JOINED_AFTER = re.compile(r"[-_./@\\][A-Za-z\d]")


class Asked(NamedTuple):
    """A period that a query names."""

    # A record that holds any of these is from the period, or speaks of it.
    inside: tuple[str, ...]
    # One that holds any of these is a near miss: from the same month, or with the word "March".
    near: tuple[str, ...]


def date_terms(text: str, said_on: date) -> list[str]:
    """Return the terms for the day a memory is from, and for the dates that it mentions."""
    found = set(_held(one_day(said_on)))
    for phrase in phrases(text, said_on):
        short = all(period.length <= _SHORT_DAYS for period in phrase.periods)
        for period in phrase.periods if short else phrase.named:
            # "For the past few months" is about no time in particular.
            if short or said_on not in period[:2] or _is_whole_months(period):
                found.update(_held(period))
    return sorted(found)


def read_query(text: str, today: date) -> tuple[list[Asked], str]:
    """Return the periods that a query names, and its text without the words that name them."""
    asked: list[Asked] = []
    rest, done = "", 0
    for phrase in phrases(text, today):
        if _in_identifier(phrase, text):
            continue
        names: list[str] = []
        if not phrase.literal:
            names = telling_terms(" ".join(_proper_names(text[phrase.start : phrase.end])))
            between = text[done : phrase.start].rstrip(" ")
            if not (done and between.strip(", ") in ("", "and", "or")):
                rest += between
            done = phrase.end
            done += 2 * text.startswith(("'s", "’s"), done)
        asked += (_asked(period, names) for period in phrase.periods)
    return list(dict.fromkeys(asked)), rest + text[done:]


def query_dates(text: str, today: date) -> list[str]:
    """Return the terms that cover the dates that a query names."""
    return sorted({term for each in read_query(text, today)[0] for term in each.inside})


def _proper_names(phrase: str) -> list[str]:
    """The words by which a text may name the date without being read so: "the March budget"."""
    numbers = re.findall(r"\b\d+", phrase)
    if any(len(number) != 4 for number in numbers):
        return []
    return _PROPER_NAME.findall(phrase) or numbers


def _is_whole_months(period: Period) -> bool:
    return period.first.day == 1 and period.last == month_end(period.last)


def _in_identifier(phrase: Phrase, text: str) -> bool:
    before = _JOINED_BEFORE.search(text, max(phrase.start - 2, 0), phrase.start)
    return bool(before or _JOINED_AFTER.match(text, phrase.end))


def _asked(period: Period, names: list[str]) -> Asked:
    if period.length > 366 and period.first <= LATEST and period.last >= EARLIEST:
        period = Period(max(period.first, EARLIEST), min(period.last, LATEST))
    dated = period.every != "year"
    units = list(_cover(period, _DECADE if dated else _MONTH))
    inside = [_term(day, size, dated=dated) for day, size in units]
    near = []
    if all(size > _MONTH for _, size in units):
        near = [_term(day, _MONTH, dated=dated) for day, _ in units]
    return Asked(tuple(dict.fromkeys(inside)), tuple(dict.fromkeys(near + names)))


@memoized(1024)
def _held(period: Period) -> frozenset[str]:
    units = list(_cover(period, _YEAR))
    if period.length <= _SHORT_DAYS:
        units = [(day, _DAY) for day in period.days()]
    return frozenset(
        _term(day, size, dated=dated)
        for day, smallest in units
        for dated, largest in ((True, _DECADE), (False, _MONTH))
        for size in range(largest, smallest + 1)
    )


def _cover(period: Period, largest: int) -> Iterator[tuple[date, int]]:
    """The first day and the size of each of the fewest units that make up a period."""
    day = period.first
    while True:
        size, end = next(
            (size, end)
            for size in range(largest, _DAY + 1)
            if (end := _end(day, size)) and end <= period.last
        )
        yield day, size
        if end == period.last:
            return
        day = end + DAY


def _end(day: date, size: int) -> date | None:
    """The last day of the unit of this size that starts on this day, if one does."""
    if size == _DAY:
        return day
    if size == _THIRD:
        return day + 9 * DAY if day.day in (1, 11) else month_end(day) if day.day == 21 else None
    if day.day != 1:
        return None
    if size == _MONTH:
        return month_end(day)
    if day.month != 1 or (size == _DECADE and day.year % 10):
        return None
    return date(day.year + (9 if size == _DECADE else 0), 12, 31)


def _term(day: date, size: int, *, dated: bool) -> str:
    if size < _MONTH:
        return f"@{day.year}" if size == _YEAR else f"@{day.year // 10}x"
    month = f"@{day.year if dated else ''}-{day.month:02}"
    if size == _THIRD:
        return month + "abcc"[(day.day - 1) // 10]
    return month if size == _MONTH else f"{month}-{day.day:02}"
