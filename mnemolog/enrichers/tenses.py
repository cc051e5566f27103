"""Telling what holds today from what has ended, and from what happened long ago."""

import re

from mnemolog.enrichers import phrases
from mnemolog.events.derived import ANY_VALUE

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

ADVERBS = (
    "(?: (?:also|really|still|now|currently|just|recently|absolutely|actually|finally|strongly|"
    "strictly|generally|usually|always|definitely|totally|truly|much|vastly|particularly|honestly|"
    "personally|officially|originally|severely|very|super|quite|pretty|both|all|kinda|kind of))*"
)
_SHORT_FORMS = {"m": " am", "re": " am", "ve": " have", "s": " is"}
_CONTRACTED = re.compile(rf"({ADVERBS}) (do|does|is|are|have|has|ca|can)(?:n['’]?t|not)\b")
_DENIED = re.compile(
    rf"{ADVERBS}(?:(?P<be> am| is){ADVERBS}(?: not| no longer)|(?P<same> no longer)| do(?:es)? not|"
    r" used to(?!.*\b(?:back|still|again)\b))(?! (?:just|only)\b)(?P<rest> .*)"
)
_NEVER = re.compile(rf"(?: have| has)?{ADVERBS} never (live|like|work|own)e?d( .*)")
_LEFT = re.compile(
    rf"(?: have| has)?{ADVERBS} (?:"
    r"(?P<home>moved (?:out of|away from))|(?:quit|left|lost) my job at|"
    r"(?:quit|stopped) working (?:at|for)|"
    r"left(?= [\w ]+ (?:last (?:week|month)|(?:weeks?|months?) ago))|"
    r"(?P<quit>quit)|(?:resigned|retired) from|(?:was|got|been) (?:fired|laid off) (?:from|by)) "
)
_JOBLESS = re.compile(
    rf"(?:(?: have| has)?{ADVERBS} (?:(?:quit|left|lost) my job|"
    r"(?:was|got|been) (?:fired|sacked|laid off|made redundant))|"
    rf" (?:am|is){ADVERBS} (?:unemployed|retired))"
)
_UNQUALIFIED = re.compile(
    r"\s*(?:[^\w\s'’]|$)| (?:and|but|so|because|since|now|today|yesterday|recently|last|this|"
    r"lol|btw|at all|either|though|any ?more|any longer|"
    r"in (?:\d{4}|(?:Jan|Febr)uary|March|April|May|June|July|August|\w+ber)\b|"
    r"\w+ (?:days?|weeks?|months?) ago)"
)


def tells_of_long_ago(sentence: str, year: int | None) -> bool:
    """Whether it names a distant time, or a year other than the one in which it was written."""
    return any(found[0] != str(year) for found in _DATED.finditer(sentence))


def is_set_in_the_past(sentence: str, year: int | None) -> bool:
    """As "In 2005, I live in Lima" is, for all its present tense."""
    setting = _SETTING.match(sentence)
    return setting is not None and tells_of_long_ago(setting[0], year)


def spelled_out(rest: str, *, plural: bool = False) -> str:
    """The words after a subject, with its verb uncontracted, and in the form for "I" after "we"."""
    if short := re.match(r"['’]?(m|re|ve|s)\b", rest):
        rest = _SHORT_FORMS[short[1]] + rest[short.end() :]
    if found := _CONTRACTED.match(rest):
        rest = f"{found[1]} {'can' if found[2] == 'ca' else found[2]} not{rest[found.end() :]}"
    return re.sub(r"^ are\b", " am", rest) if plural else rest


def departures(rest: str, *, careless: bool) -> list[tuple[str, str]]:
    """The predicates and objects that " quit Acme" ends. A bare "left" may be for the day."""
    if left := _LEFT.match(rest):
        words = rest[left.end() :]
        names = phrases.destination(words) if left["home"] else phrases.employer(words)
        # Without a capital, what one quits is more often a habit.
        for name in names or (
            phrases.careless_name(words) if careless and not left["quit"] else []
        ):
            if is_unqualified(words.partition(name)[2]):
                return [("lives_in" if left["home"] else "works_at", name)]
    if (left := _JOBLESS.match(rest)) and is_unqualified(rest[left.end() :]):
        return [("works_at", ANY_VALUE), ("works_as", ANY_VALUE)]
    return []


def denied(rest: str, first: bool) -> tuple[str, bool] | None:
    """What " does not like tea" says is not so, and whether its verb has the form for "I"."""
    if found := _NEVER.match(rest):
        return f" {found[1]}{found[2]}", True
    if found := _DENIED.match(rest):
        return f"{found['be'] or ''}{found['rest']}", first or not (found["be"] or found["same"])
    return None


def is_unqualified(after: str) -> bool:
    """Not if the words after the object end only a part of the fact, as "on Fridays" does."""
    return _UNQUALIFIED.match(after) is not None
