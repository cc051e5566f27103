"""Telling what holds today from what has ended, and from what happened long ago."""

import re

from mnemolog.enrichers import phrases

OVER = re.compile(r"\b(?:no longer|any ?more|any longer)\b", re.IGNORECASE)

_YEAR = r"(?:(?:19|20)\d\d(?:s)?|['’]\d\ds?|\d0s)\b"
_LONG_AGO = (
    r"(?:years|decades?|ages|long|long time) (?:ago|back|earlier)|back then|at (?:the )?age|"
    r"aged \d|as a (?:kid|child|teen\w*|student|baby)|when I was|in (?:my )?(?:childhood|youth)"
)
_DATED = re.compile(rf"(?<!\w)(?:{_YEAR}|{_LONG_AGO})", re.IGNORECASE)
_SETTING = re.compile(
    rf"(?:(?:back )?in|it['’]s|it is|the year is) (?:the )?{_YEAR}", re.IGNORECASE
)

_BE = r"( am| is|['’]m|['’]s)"
_NO_LONGER = re.compile(rf"{_BE}? no longer( .*)")
_NOT_ANY_MORE = re.compile(
    rf"(?: do(?:es)?(?: not|n['’]?t)|{_BE}(?: not|n['’]t))(?! (?:just|only)\b)"
    r"( .*?) (?:any ?more|any longer)\b"
)
_LEFT = re.compile(
    r"(?: have| has|['’]ve)?(?: just| recently| finally)? (?:"
    r"(?P<home>moved (?:out of|away from))|(?:quit|left) my job at|"
    r"(?:quit|stopped) working (?:at|for)|"
    r"quit|(?:resigned|retired) from|(?:was|got|been) (?:fired|laid off) (?:from|by)) "
)
_UNQUALIFIED = re.compile(
    r"\s*(?:[.,;!]|$)| (?:and|but|so|because|since|now|today|yesterday|recently|last|this|"
    r"any ?more|in (?:\d{4}|(?:Jan|Febr)uary|March|April|May|June|July|August|\w+ber)\b|"
    r"\w+ (?:days?|weeks?|months?) ago)"
)


def tells_of_long_ago(sentence: str, year: int | None) -> bool:
    """Whether it names a distant time, or a year other than the one in which it was written."""
    return any(found[0] != str(year) for found in _DATED.finditer(sentence))


def is_set_in_the_past(sentence: str, year: int | None) -> bool:
    """As "In 2005, I live in Lima" is, for all its present tense."""
    setting = _SETTING.match(sentence)
    return setting is not None and tells_of_long_ago(setting[0], year)


def departure(rest: str) -> tuple[str, str] | None:
    """The predicate and object that " quit Acme" ends. A bare "left" may be for the day."""
    if left := _LEFT.match(rest):
        words = rest[left.end() :]
        for name in phrases.employer(words):
            if is_unqualified(words.partition(name)[2]):
                return "lives_in" if left["home"] else "works_at", name
    return None


def ceased(rest: str, first: bool) -> tuple[str, bool] | None:
    """What " no longer likes tea" says was once so, and whether its verb has the form for "I"."""
    if found := _NO_LONGER.match(rest):
        return f"{found[1] or ''}{found[2]}", first
    if found := _NOT_ANY_MORE.match(rest):
        return f"{found[1] or ''}{found[2]}", first or not found[1]
    return None


def is_unqualified(after: str) -> bool:
    """Not if the words after the object end only a part of the fact, as "on Fridays" does."""
    return _UNQUALIFIED.match(after) is not None
