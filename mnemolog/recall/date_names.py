"""Reads the plain names of dates: "13/07/2026", "12-14 July", "last summer", "3 days ago".

`date_phrases` reads what is built from them. Patterns are for text in lower case.
"""

import re
from calendar import isleap
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date
from functools import cache
from itertools import groupby
from typing import NamedTuple

from mnemolog.recall.periods import DAY, Period, around, containing, months, moved, one_day

MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
PLACES = {"first": 0, "second": 1, "third": 2, "fourth": 3, "1st": 0, "2nd": 1, "3rd": 2, "4th": 3}

_NUMBERS = (
    *("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven"),
    *("twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"),
)
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
# The least and the most that each may mean.
_AMOUNTS = (
    {word: (n, n) for n, word in enumerate(_NUMBERS, 1)}
    | {word: (10 * n, 10 * n) for n, word in enumerate(_TENS, 2)}
    | {"a": (1, 1), "an": (1, 1), "couple": (2, 3), "few": (2, 5), "several": (3, 7)}
)
_DAYS_AWAY = {"yesterday": -1, "last night": -1, "today": 0, "tonight": 0, "tomorrow": 1}
_WAYS = {"last": -1, "past": -1, "previous": -1, "this": 0, "next": 1, "coming": 1, "upcoming": 1}

AMOUNT = (
    r"(?:a )?(?:couple(?: of)?|few)|\d{1,3}"
    rf"|(?:{'|'.join(_TENS)})[- ](?:{'|'.join(_NUMBERS[:9])})|{'|'.join(_AMOUNTS)}"
)
UNIT = "hour|day|weekend|week|fortnight|month|quarter|year|decade"
WEEKDAY = "|".join(WEEKDAYS)
TO = r" ?(?:--?|[–—]|\.\.) ?| (?:to|until|till|through|thru) "
_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in MONTHS) + "|sept"
_WAY = rf"(?:this (?=past|coming))?(?P<way>{'|'.join(_WAYS)})"
_YEAR = r"(?:19|20)\d\d"
_OF_YEAR = rf"(?:(?:,? ?| of )(?P<year>{_YEAR}|(?:last|this|next) year))?"
_TH = "(?:st|nd|rd|th)"
_TIME_OF_DAY = "(?:morning|afternoon|evening|night)"
# After "July 12 to", these show that a number is not another day of July.
_NO_DAY = rf"(?![:/-]\d| ?[ap]m\b| (?:of )?(?:{_MONTH}|(?:{UNIT})s?)\b)"


class Name(NamedTuple):
    start: int
    end: int
    # More than one if the name is ambiguous.
    periods: list[Period]
    # Alone, it is as likely to be something else: "march", "2021", "3/4", "Black Friday".
    weak: bool


_Reader = Callable[[re.Match[str], date], list[Period]]
_RULES: list[tuple[str, _Reader, bool]] = []


def _rule(pattern: str, *, weak: bool = False) -> Callable[[_Reader], _Reader]:
    """Of the rules that match at one place, the first in this file is used."""

    def add(reader: _Reader) -> _Reader:
        _RULES.append((rf"(?:{pattern})(?![a-z\d])", reader, weak))
        return reader

    return add


def amount(text: str | None) -> tuple[int, int]:
    """The least and the most that a match of `AMOUNT` may mean."""
    words = re.split("[- ]", (text or "a").removeprefix("a ").removesuffix(" of"))
    least, most = zip(
        *(_AMOUNTS.get(word) or (int(word), int(word)) for word in words), strict=True
    )
    return sum(least), sum(most)


def _month(text: str) -> int:
    return int(text) if text.isdigit() else [name[:3] for name in MONTHS].index(text[:3]) + 1


def _year(text: str | None, today: date) -> int:
    if text is None:
        return today.year
    return int(text) if text.isdigit() else today.year + _WAYS[text.split()[0]]


def _turn(period: Period, way: str, today: date) -> Period:
    """The last, the present or the next time of a period that comes round."""
    begun = period.begun_by(today)
    if _WAYS[way] > 0:
        period = begun.again(1)
    elif _WAYS[way] < 0:
        period = begun if begun.last < today else begun.again(-1)
    elif today <= begun.last:
        period = begun
    return period._replace(every=None)


@_rule(
    rf"(?P<year>{_YEAR})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)"
    rf"(?:t\d\d[\d:.]*(?:z|[-+][\d:]+)?|(?:/|{TO})(?:(?P<to_month>\d\d)(?P=mark))?(?P<to>\d\d?){_NO_DAY})?"
)
@_rule(rf"(?P<year>{_YEAR})年(?P<month>\d\d?)(?:月(?:(?P<day>\d\d?)[日号]?)?)?")
@_rule(
    rf"(?P<day>\d\d?){_TH}?(?:(?:/|{TO}| (?P<both>and|&) )(?:the )?(?P<to>\d\d?){_TH}?)?"
    rf"(?: of | |-)?(?P<month>{_MONTH})(?:\.(?= \d))?(?:-(?={_YEAR}))?{_OF_YEAR}"
)
@_rule(
    rf"(?P<month>{_MONTH})\.? (?:the )?(?P<day>\d\d?){_TH}?(?!\d)"
    rf"(?:(?:/|{TO}| (?P<both>and|&) )(?:the )?(?P<to>\d\d?){_TH}?{_NO_DAY})?{_OF_YEAR}"
)
def _days(match: re.Match[str], today: date) -> list[Period]:
    found = match.groupdict()
    year, month = _year(found["year"], today), _month(found["month"])
    if not found["day"]:
        return [months(year, month)]
    day, to = int(found["day"]), int(found.get("to") or found["day"])
    while not found["year"] and month == 2 and 29 in (day, to) and not isleap(year):
        year -= 1
    first, last = date(year, month, day), date(year, int(found.get("to_month") or month), to)
    if last < first and match.start("day") < match.start("month"):
        first = moved(last, "month", -1).replace(day=day)
    elif last < first:
        last = moved(last, "year" if found.get("to_month") else "month", 1)
    apart = found.get("both") and not match.string.endswith(
        ("between ", "between the "), 0, match.start()
    )
    ends = [(first, first), (last, last)] if apart else [(first, last)]
    return [Period(*each, None if found["year"] else "year") for each in ends]


@_rule(rf"(?P<a>\d\d?)(?P<mark>[-/.])(?P<b>\d\d?)(?P=mark)(?P<year>{_YEAR}|(?<=/)\d\d)")
def _day_and_month(match: re.Match[str], today: date) -> list[Period]:
    """Both orders, because nothing says which the writer uses."""
    written = match.groupdict().get("year")
    year = _year(written, today)
    if written and len(written) == 2:
        year += 2000 if year < 70 else 1900
    found = []
    for month, day in dict.fromkeys([(match["b"], match["a"]), (match["a"], match["b"])]):
        with suppress(ValueError):
            one = date(year, int(month), int(day))
            found.append(Period(one, one, None if written else "year"))
    return found


@_rule(rf"(?P<year>{_YEAR})[-/](?P<month>\d\d?)(?![-/]\d)")
@_rule(rf"(?P<month>\d\d?)/(?P<year>{_YEAR})")
@_rule(rf"(?P<month>{_MONTH})\.?{_OF_YEAR.removesuffix('?')}")
@_rule(rf"(?P<month>{'|'.join(SEASONS)}){_OF_YEAR.removesuffix('?')}")
@_rule(rf"(?P<year>{_YEAR})[- ]?q(?P<quarter>[1-4])")
@_rule(rf"q(?P<quarter>[1-4]){_OF_YEAR}")
@_rule(rf"(?P<quarter>{'|'.join(PLACES)}) quarter{_OF_YEAR}")
# "This may" is seldom the month.
@_rule(rf"(?!this may \w){_WAY} (?P<month>{_MONTH}|{'|'.join(SEASONS)})(?! \d)")
def _months(match: re.Match[str], today: date) -> list[Period]:
    found = match.groupdict()
    year = _year(found.get("year"), today)
    if quarter := found.get("quarter"):
        period = months(
            year, 3 * (PLACES[quarter] if quarter in PLACES else int(quarter) - 1) + 1, 3
        )
    elif found["month"] in SEASONS:
        period = months(year, SEASONS[found["month"]], 3)
    else:
        period = months(year, _month(found["month"]))
    if found.get("year"):
        # A year has a winter at either end.
        return [period, months(year - 1, 12, 3)] if period.last.year > year else [period]
    period = period._replace(every="year")
    return [_turn(period, found["way"], today) if found.get("way") else period]


@_rule(rf"(?P<name>{'|'.join(_DAYS_AWAY)})(?: {_TIME_OF_DAY})?|this {_TIME_OF_DAY}")
def _near_day(match: re.Match[str], today: date) -> list[Period]:
    return [one_day(today + _DAYS_AWAY[match["name"] or "today"] * DAY)]


@_rule("the other (?:day|night)")
def _other_day(match: re.Match[str], today: date) -> list[Period]:
    return [Period(today - 7 * DAY, today - DAY)]


@_rule(rf"{_WAY} (?P<name>{WEEKDAY})(?: {_TIME_OF_DAY})?(?! of\b)")
def _weekday(match: re.Match[str], today: date) -> list[Period]:
    day = today + (WEEKDAYS.index(match["name"]) - today.weekday()) * DAY
    period, way = Period(day, day, "week"), match.groupdict().get("way")
    return [_turn(period, way, today) if way else period.begun_by(today)]


@_rule(rf"(?P<unit>{UNIT}) before last")
def _before_last(match: re.Match[str], today: date) -> list[Period]:
    return [containing(moved(today, match["unit"], -2), match["unit"])]


@_rule(r"(?<=of the )(?P<unit>week|month|quarter|year)(?![- ]to[- ]date)", weak=True)
def _present(match: re.Match[str], today: date) -> list[Period]:
    """For "the end of the month". Nothing makes "book of the month" a date."""
    return [containing(today, match["unit"])]


@_rule(r"(?P<unit>week|month|quarter|year)[- ]to[- ]date|ytd")
def _to_date(match: re.Match[str], today: date) -> list[Period]:
    return [Period(containing(today, match["unit"] or "year").first, today)]


@_rule(
    rf"(?P<the>the )?{_WAY} (?:(?P<count>{AMOUNT})[- ])?(?P<unit>{UNIT})(?P<many>s)?"
    r"(?! (?:of|before|after)\b)"
)
def _from_today(match: re.Match[str], today: date) -> list[Period]:
    """While "last week" is the calendar's, "the last week" and "past week" run up to today."""
    way, unit, count = _WAYS[match["way"]], match["unit"], match["count"]
    if count or match["many"]:
        steps = amount(count or "few")[1]
    elif unit in ("hour", "day") and match["way"] not in ("past", "this"):
        return []  # "The next day" counts from some other day.
    elif way and unit != "weekend" and (match["the"] or match["way"] == "past"):
        steps = 1
    else:
        return [containing(moved(today, unit, way), unit)]
    far = moved(today, unit, (way or -1) * steps)
    return [Period(min(far, today), max(far, today))]


@_rule(
    rf"(?:(?P<least>\d\d?|{'|'.join(_NUMBERS)})(?: or |{TO}))?"
    rf"(?P<count>{AMOUNT}) (?P<unit>{UNIT})s? (?:ago|back|(?P<ahead>from (?:now|today)))"
)
def _ago(match: re.Match[str], today: date) -> list[Period]:
    way, unit = 1 if match["ahead"] else -1, match["unit"]
    counts = amount(match["least"] or match["count"])[0], amount(match["count"])[1]
    early, late = sorted(moved(today, unit, way * count) for count in counts)
    return [Period(around(early, unit).first, around(late, unit).last)]


_rule(rf"(?P<name>{WEEKDAY})(?: {_TIME_OF_DAY})?", weak=True)(_weekday)
_rule(rf"(?P<month>{_MONTH}|{'|'.join(SEASONS)})", weak=True)(_months)
_rule(r"(?P<a>\d\d?)/(?P<b>\d\d?)(?![/.]\d)", weak=True)(_day_and_month)


@_rule(rf"{_YEAR}(?![-/.,]\d\d?\d?\b)", weak=True)
def _whole_year(match: re.Match[str], today: date) -> list[Period]:
    return [months(int(match[0]), 1, 12)]


# With a noun after it, as in "the 3rd floor", it is no day.
@_rule(rf"(?<=the )(?P<day>\d\d?){_TH}(?! (?!and\b|at\b|or\b|to\b)\w)", weak=True)
def _day_of_month(match: re.Match[str], today: date) -> list[Period]:
    day = int(match["day"])
    return [one_day(moved(today, "month", -(day > today.day)).replace(day=day))]


@_rule("weekend", weak=True)
def _weekend(match: re.Match[str], today: date) -> list[Period]:
    return [containing(today, "weekend")._replace(every="week").begun_by(today)]


# Every name starts with a digit or one of these, which is far quicker to find than a name.
_OPENERS = (
    *(*MONTHS, *(name[:3] for name in MONTHS), "sept", *WEEKDAYS, *SEASONS, *PLACES, *_WAYS),
    *(*UNIT.split("|"), *_DAYS_AWAY, "ytd", "q1", "q2", "q3", "q4"),
    *(f"the {word}" for word in (*_WAYS, "other")),
    *(rf"{word}(?=[- ][\w ]{{3,30}} (?:ago|back|from))" for word in _AMOUNTS),
)
# Grouped by first letter, or the regex engine would try them all at every word.
_START = re.compile(
    r"[^a-z\d](?=\d|(?:{})(?![a-z]))".format(
        "|".join(
            f"{letter}(?:{'|'.join(word[1:] for word in words)})"
            for letter, words in groupby(sorted(_OPENERS), key=lambda word: word[0])
        )
    )
)


@cache
def _compiled() -> list[tuple[re.Pattern[str], _Reader, bool]]:
    """Compiled on first use, because doing so at import would slow every command."""
    return [(re.compile(pattern), reader, weak) for pattern, reader, weak in _RULES]


def names(text: str, today: date) -> Iterator[Name]:
    """The names in a text, in order."""
    done = 0
    for opening in _START.finditer(f" {text}"):
        start = opening.start()
        if start < done:
            continue
        for rule, reader, weak in _compiled():
            if match := rule.match(text, start):
                done, periods = match.end(), []
                with suppress(ValueError, OverflowError):  # 31 February, or a day before year 1.
                    periods = reader(match, today)
                if periods:
                    yield Name(start, done, periods, weak)
                break
