"""Reads phrases built on the names of dates: "early March", "since Monday", "from May to July"."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from typing import NamedTuple

from mnemolog.recall.date_names import (
    AMOUNT,
    MONTHS,
    PLACES,
    SEASONS,
    TO,
    UNIT,
    WEEKDAY,
    WEEKDAYS,
    Name,
    amount,
    names,
)
from mnemolog.recall.periods import (
    DAY,
    EARLIEST,
    LATEST,
    Period,
    around,
    containing,
    moved,
    one_day,
    share,
    spanning,
)

_THIRDS = {"early": 0, "start": 0, "beginning": 0, "mid": 1, "middle": 1, "late": 2, "end": 2}
# These two are matched against the text that comes before a name.
_PART = re.compile(
    r"\b(?:(?P<third>early|mid|late|(?:start|beginning|middle|end)(?= of))(?: of| in)?"
    r"|(?P<side>earlier|later|rest of)(?: in)?"
    rf"|(?P<place>{'|'.join(PLACES)}|last|final) (?:(?P<count>{AMOUNT}) )?"
    rf"(?P<piece>half|day|weekend|week|month|{WEEKDAY})s? (?:of|in)"
    rf"|(?:(?P<steps>{AMOUNT}) |(?:last |next )?)(?P<unit>{UNIT}|night|{WEEKDAY})s?"
    r" (?P<way>before|after)"
    r"|(?P<whole>weekend|week|month|year) of"
    rf"|(?P<weekday>{WEEKDAY})(?:,| of)?)(?: the)?[- ]$"
)
_LEAD = re.compile(
    r"(?:\b(?P<lead>in|on|at|of|for|from|over|during|within|throughout|around|between|by|as of"
    r"|since|after|before|prior to|until|till|up to) )?(?:\bthe )?$"
)
_LOOK_BACK = 40
_TO = re.compile(rf"(?:{TO}|/|(?P<and> and ))(?:the )?")
_ALSO = re.compile(r"(?:,|,? and|,? or) ")
_ONWARDS = re.compile(rf"(?:(?:{TO}| and )now| onwards?)\b")
_PAST_TENSE = re.compile(r"\b(?:did|was|were|had|went|said|told|\w{2,}[^\We]ed)\b")

# The words after which a weak name is a date.
_OPEN = ("since", "after", "before", "prior to", "until", "till", "up to")
_DAY_LEADS = ("on", "from", "for", "by", *_OPEN)
_MONTH_LEADS = ("in", "of", "from", "for", "during", "throughout", "around", *_OPEN)
_SURE_LEADS = ("in", "during", "throughout", "since")


class Phrase(NamedTuple):
    start: int
    end: int
    # More than one if the phrase is ambiguous.
    periods: list[Period]
    # What it names outright: March for "since March", and both ends of a range.
    named: list[Period]
    # Its words may well be meant as words too, as in "the Q2 report" or "a bean in Spring".
    literal: bool = False


def phrases(text: str, today: date) -> Iterator[Phrase]:
    """The dates in a text, in order."""
    # Only this letter grows in lower case, which would shift the places after it.
    text = text.replace("İ", "I").lower()
    found: list[Name] = []
    for name in names(text, today):
        with suppress(ValueError, OverflowError):
            name = _with_parts(name, text, today)
            # The weekday of "Tuesday 14 July" was a name of its own until now.
            while found and found[-1].end > name.start:
                name = name._replace(start=min(name.start, found.pop().start))
            found.append(name)
    found.reverse()
    done = None
    while found:
        name = found.pop()
        # The "in" of "in March and May" holds for both.
        if done and name.periods[0].every and _ALSO.fullmatch(text, done, name.start):
            name = name._replace(weak=name.weak and text.startswith("may ", name.start))
        lead = _before(_LEAD, text, name.start)
        assert lead
        with suppress(ValueError, OverflowError):
            if found and (phrase := _range(lead, name, found[-1], text)):
                found.pop()
            else:
                phrase = _single(lead, name, text, today)
            if phrase:
                done = phrase.end
                yield phrase


def _before(pattern: re.Pattern[str], text: str, place: int) -> re.Match[str] | None:
    return pattern.search(text, max(place - _LOOK_BACK, 0), place)


def _with_parts(name: Name, text: str, today: date) -> Name:
    # Twice, for "the day before the end of March".
    for _ in range(2):
        match = _before(_PART, text, name.start)
        if not match or not all(parts := [_part(match, each, today) for each in name.periods]):
            break
        name = Name(match.start(), name.end, list(filter(None, parts)), weak=False)
    return name


def _part(match: re.Match[str], whole: Period, today: date) -> Period | None:
    first, last, every = whole
    if match["third"]:
        return share(whole, _THIRDS[match["third"]], 3)
    if match["side"]:
        if not first <= today <= last:
            return whole
        return Period(first, today) if match["side"] == "earlier" else Period(today, last)
    if match["whole"]:
        if whole.length > 3:
            return whole
        return containing(first, match["whole"])._replace(every=every)
    if match["weekday"]:
        if whole.length != 7:
            return whole if whole.length < 7 and every != "week" else None
        return one_day(first + (WEEKDAYS.index(match["weekday"]) - first.weekday()) % 7 * DAY)
    return _beside(match, whole) if match["way"] else _piece(match, whole)


def _beside(match: re.Match[str], period: Period) -> Period:
    """As in "the day before yesterday", or "two weeks after 3 March"."""
    way, edge = (-1, period.first) if match["way"] == "before" else (1, period.last)
    unit = "day" if match["unit"] == "night" else match["unit"]
    if unit in WEEKDAYS:
        return one_day(edge + way * (way * (WEEKDAYS.index(unit) - edge.weekday()) % 7 or 7) * DAY)
    if unit == "weekend":
        return containing(edge + (-7 if way < 0 else 2) * DAY, unit)
    if match["steps"]:
        early, late = sorted(moved(edge, unit, way * n) for n in amount(match["steps"]))
        return Period(around(early, unit).first, around(late, unit).last, period.every)
    early, late = sorted([edge + way * DAY, moved(edge, unit, way)])
    return Period(early, late, period.every)


def _piece(match: re.Match[str], whole: Period) -> Period | None:
    """As in "the first two weeks of May", or "the last Friday of June"."""
    piece, place = match["piece"], PLACES.get(match["place"], -1)
    if piece == "half":
        return share(whole, 1 if place else 0, 2)
    if piece in WEEKDAYS or piece == "weekend":
        weekday = WEEKDAYS.index("saturday" if piece == "weekend" else piece)
        days = [day for day in whole.days() if day.weekday() == weekday]
        if len(days) <= max(place, 0):
            return None
        return containing(days[place], "weekend" if piece == "weekend" else "day")
    count = amount(match["count"])[1]
    if place < 0:
        return whole._replace(first=moved(whole.last + DAY, piece, -count))
    first = moved(whole.first, piece, place * count)
    return Period(first, moved(first, piece, count) - DAY, whole.every)


def _range(lead: re.Match[str], start: Name, end: Name, text: str) -> Phrase | None:
    joint = _TO.fullmatch(text, start.end, end.start)
    if not joint or (joint["and"] and lead["lead"] != "between"):
        return None
    if start.weak and end.weak and not lead["lead"] and text[start.start].isdigit():
        return None
    spans = [spanning(a, b) for a in start.periods for b in end.periods]
    if not (spans := [span for span in spans if span.length > 0]):
        return None
    shortest = min(spans, key=lambda span: span.length)
    first, last = shortest.first, shortest.last
    named = [
        Period(first, min(first + (start.periods[0].length - 1) * DAY, last), shortest.every),
        Period(max(last - (end.periods[0].length - 1) * DAY, first), last, shortest.every),
    ]
    return Phrase(lead.start(), end.end, [shortest], named)


def _single(before: re.Match[str], name: Name, text: str, today: date) -> Phrase | None:
    lead, start, end, periods = before["lead"], before.start(), name.end, name.periods
    words = text[name.start : end]
    if name.weak and lead not in _leads(words) and not _is_whole_text(name, text):
        return None
    if onwards := _ONWARDS.match(text, end):
        lead, end = "since", onwards.end()
    past = any(each.every for each in periods) and _in_past_tense(text, name)
    weekly = periods[0].every == "week"
    if weekly and periods[0].first == today and (past or lead == "since"):
        # Said on a Friday, "on Friday" may be a week ago, and "since Friday" must be.
        periods = [periods[0].again(-1), *([] if lead in _OPEN else periods)]
    elif weekly and not past and lead != "since":
        coming = [each.again(1) for each in periods if each.last < today]
        periods = (coming or periods) if lead in _OPEN else periods + coming
    if lead not in _OPEN:
        literal = (weekly and not past) or words in SEASONS or (words[0] == "q" and not lead)
        return Phrase(start, end, periods, periods, literal)
    if past or lead == "since":
        periods = [each if each.every == "week" else each.begun_by(today) for each in periods]
    opened = [_opened(lead, each, today) for each in periods]
    return Phrase(start, end, [each for each in opened if each.length > 0] or periods, periods)


def _leads(words: str) -> tuple[str, ...]:
    if words in ("week", "month", "quarter", "year"):
        return ()
    if words == "weekend":
        return ("at", "over", "during", *_DAY_LEADS)
    if "/" in words:
        return ("on", "since")
    if words.startswith(WEEKDAYS) or (words[0].isdigit() and not words.isdigit()):
        return _DAY_LEADS
    if words in SEASONS:
        return ("over", *_SURE_LEADS)
    if words.isdigit():
        return ("of", "from", "before", "after", "until", *_SURE_LEADS)
    # "Jan" is a person too.
    return _MONTH_LEADS if words in MONTHS else _SURE_LEADS


def _is_whole_text(name: Name, text: str) -> bool:
    return name.periods[0].every == "week" and name.start == 0 and len(text) <= name.end + 1


def _in_past_tense(text: str, name: Name) -> bool:
    return bool(_PAST_TENSE.search(text, max(name.start - 100, 0), name.end + 50))


def _opened(lead: str, period: Period, today: date) -> Period:
    if lead == "since":
        return Period(period.first, today)
    if lead == "after":
        return Period(period.last + DAY, LATEST)
    return Period(EARLIEST, period.first - DAY if lead in ("before", "prior to") else period.last)
