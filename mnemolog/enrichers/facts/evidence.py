"""For each well-known predicate: the English words that state it, and the values that suit it."""

import re
from collections.abc import Callable
from typing import NamedTuple

from mnemolog.enrichers import phrases, places
from mnemolog.enrichers.profile import vocabulary
from mnemolog.enrichers.rules import RELATIVES
from mnemolog.enrichers.sentences import unbroken
from mnemolog.enrichers.verbs import DIETS, PETS, TRADES
from mnemolog.events.derived import IS_CALLED


def words(pattern: str) -> re.Pattern[str]:
    """Whole words in any case. The pattern may be broken over lines after a bar."""
    return re.compile(rf"\b(?:{unbroken(pattern)})\b", re.IGNORECASE)


KIN = f"{RELATIVES}|{PETS}|{vocabulary.PEOPLE}|buddy|mate|coworker"
NOT = r"(?:not|never|no|cannot|\w+n['’]t|dont|doesnt|didnt|cant|wont|isnt)"
PASSING = words(r"today|tonight|right now|at the moment|this (?:morning|afternoon|evening|once)")
GONE = words(
    r"""died|passed away|(?:is|are) gone|(?:fired|sacked) me|(?:laid|let) me (?:off|go)|
    shut (?:down|off)"""
)
# None of these is a place or a firm.
_COMMON = words(
    f"{KIN}|{DIETS}|{TRADES}|{vocabulary.HEALTH}|{vocabulary.HOME}|{vocabulary.WEEKDAY}"
)
_ROLE = words(f"{TRADES}|{vocabulary.TRADE}s?|head|owner|\\w+(?:ary|ier)")
_KIND = words(f"{_ROLE.pattern}|{DIETS}|{vocabulary.HEALTH}|{KIN}|{vocabulary.LANGUAGE}|widow\\w*")


_ENGLISH = words(
    r"""the|and|of|to|my|is|it|for|with|at|have|are|this|that|we|you|not|just|on|from|(?-i:I)|
    i(?= )|im|our|be|has|about|what|how|she|they|her|his|ive|dont|got|was|been|their|your|
    [a-z]{3,}ed"""
)


def is_english(text: str) -> bool:
    """A word or two in plain letters passes for English, so that it gets no benefit of doubt."""
    return bool(_ENGLISH.search(text)) or (text.isascii() and len(text.split()) <= 2)


def is_a_name(value: str) -> bool:
    """It could be a proper name. Whether it is written as one is for the caller to see."""
    is_common = _COMMON.fullmatch(value) or not phrases.is_name(value.replace(" the ", " "))
    return not is_common and value.count(" ") < 6 and any(map(str.isalpha, value))


def is_a_place(value: str) -> bool:
    town = value.partition(",")[0]
    return (is_a_name(town) or places.is_listed(town)) and phrases.may_be_a_place(town)


def _is_a_firm(value: str) -> bool:
    return value.count(" ") < 6 and not _ROLE.fullmatch(value) and is_a_name(value.split()[-1])


def _is_a_role(value: str) -> bool:
    return value.count(" ") < 5 and bool(_ROLE.search(value))


def is_a_trade(value: str) -> bool:
    """Surely one. By its ending alone, "beginner" would be too."""
    return bool(re.search(rf"\b(?:{TRADES})$", value.lower()))


def _is_a_kind(value: str) -> bool:
    return value.count(" ") < 4 and bool(_KIND.fullmatch(value.split()[-1].split("-")[-1]))


def _is_a_language(value: str) -> bool:
    return bool(
        re.fullmatch(rf"{vocabulary.LANGUAGE}|\w+(?:ish|ese|ian|ic|i|an|u|o)", value.lower())
    )


class Evidence(NamedTuple):
    # One of these stands before the value, or in the question that it answers.
    cue: re.Pattern[str]
    suits: Callable[[str], bool] = phrases.stands_alone
    # If there is one, the value must directly follow such a word.
    joint: re.Pattern[str] | None = None
    type: str | None = None
    # These end the fact without naming its value.
    over: re.Pattern[str] | None = None
    # A value that may replace another needs more than a cue: these are all the words between the
    # subject and the value, and the question that it answers. Both are in plain spelling.
    frame: re.Pattern[str] | None = None
    asks: re.Pattern[str] | None = None


def _joint(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?:\b(?:{pattern})|['’][sm]|[:,])(?: (?:the|an?|now))? $", re.IGNORECASE)


def _frame(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"{FILLERS}(?:{unbroken(pattern)})(?: (?:the|an?))?")


FILLERS = (
    r"(?:(?:am|are|is|s|have|has|been|was|got|do|\w+ly|just|now|still|also|both|all|so|ok|oh|well|"
    r"yes|yeah|btw|and|but|then|today|yesterday|,) )*"
)
_SOME = r"(?: (?!not )\w+){1,3}"
_YOU = r"(?:you|your \w+)"
_JOBLESS = words(
    r"""(?:quit|left|lost|leaving)(?: (?:my|the|that|her|his))? (?:job|company|firm|position)|
    quit(?=\W*$| (?:today|yesterday|last)\b)|resigned|retired|unemployed|out of (?:work|a job)|
    (?:was|got|been) (?:fired|sacked|laid off|let go|made redundant)|(?:fired|sacked) me|
    (?:laid|let) me (?:off|go)|(?:handed|gave|put) in my (?:notice|resignation)|
    (?:no longer|do not|don['’]?t) work there"""
)
_LIKING = r"""(?<!feel )(?<!sounds )like[sd]?|love[sd]?|loving|enjoy\w*|adore\w*|fan|into|
    drawn|fond|keen|obsess\w+|passion\w*|favou?rites?|gravitat\w+|hooked|addicted|get enough|
    appreciate\w*|prefer\w*|interest(?:ed)? in|hobby|hobbies|rather|go-to"""
_DISLIKING = rf"""dislike\w*|hate\w*|detest\w*|despise\w*|loathe\w*|aversion|averse|disdain|
    distaste|avoid\w*|refuse\w*|uncomfortable|tired of|sick of|gone off|
    (?:stay|steer)\w* (?:away|clear)|
    {NOT} (?:\w+ ){{0,3}}(?:stand|bear|care|want|eat|drink|use|watch|buy|{_LIKING})|prefer not"""
_PLACE = _joint("in|to|is|near|outside|at|of|call|made|make")

EVIDENCE = {
    "lives_in": Evidence(
        words(r"live[sd]?|living|moved?|relocated|settled|based|home|resid\w+|address|located"),
        is_a_place,
        _PLACE,
        "Place",
        words(r"moved (?:out|away)|(?:no longer|do not|don['’]?t) live there"),
        _frame(
            rf"""(?:lives?|living|resides?|based|settled)(?: alone| with{_SOME})?
            (?: up| down| out| over| just)? (?:in|near|outside(?: of)?)|
            (?:moved|relocated|emigrated)(?: back| house| up| down| over)?(?: from{_SOME})? to|
            (?:(?:my|our) )?(?:new )?(?:home|address)(?: is| s)?(?: now)?(?: in| ,)?|
            (?:my|our) (?:new )?(?:flat|house|apartment) is in|calls?|
            (?:made|make) (?:my|our) home in"""
        ),
        words(
            rf"""(?:where|city|town|country)(?: \w+)? (?:do|does|are|is|did) {_YOU} {FILLERS}
            (?:live|living|based|move)|where is home|your (?:new )?address"""
        ),
    ),
    "is_from": Evidence(
        words(r"(?:(?<=['’])[ms]|im|am|is|are|comes?|originally) from|grew up|hometown"),
        is_a_place,
        _joint("from|in|is"),
        "Place",
        frame=_frame(r"(?:comes? )?from|grew up in|my hometown is"),
        asks=words(rf"where (?:are|is|do|did) {_YOU} {FILLERS}(?:(?:come )?from|grow up)"),
    ),
    "born_in": Evidence(
        words("born"),
        lambda value: is_a_place(value) or value.isdigit(),
        _joint("in"),
        frame=_frame("born(?: and raised)? in"),
        asks=words(rf"(?:were|was) {_YOU} born"),
    ),
    "works_at": Evidence(
        words(
            rf"""work\w*|job|employ\w+|hired|joined|started|role|position|gig|first (?:day|week)|
            teach\w*|{_ROLE.pattern}(?= at)"""
        ),
        _is_a_firm,
        _joint("at|for|by|joined"),
        "Company",
        _JOBLESS,
        _frame(
            rf"""(?:works?|working|employed|teach(?:es)?)(?: (?:full|part) time)?(?: as{_SOME})?
            (?: at| for| by)|hired (?:at|by)|joined|(?:left|quit){_SOME} for|
            started(?: work(?:ing)?)?(?: as{_SOME})? at|started working for|
            (?:(?:started|landed|took|accepted) )?(?:(?:an?|my) )?(?:new )?(?:job|role|position)
            (?: is)?(?: as{_SOME})? (?:at|with)|(?:my )?first (?:day|week|shift) at|
            my (?:new )?employer is|(?:an?|the)(?: \w+){{0,2}} (?:{TRADES}) (?:at|for)"""
        ),
        words(
            rf"""(?:where|who|company) (?:do|does|are|is) {_YOU} {FILLERS}work(?:ing)?(?! on| out)|
            your (?:new |current )?employer"""
        ),
    ),
    "works_as": Evidence(
        words(r"work\w*|job|(?<=['’])[ms]|im|am|is|promoted|became|role"),
        _is_a_role,
        _joint("as|am|im|is|to|became"),
        over=_JOBLESS,
        frame=_frame(
            rf"""(?:works?|working|started(?: working)?|(?:an? )?(?:new )?job)
            (?: (?:at|for){_SOME})? as|promoted to|my (?:job|role|title) is"""
        ),
        asks=words(rf"what (?:do|does) {_YOU} do(?= \?| for)|your (?:job|occupation|profession)"),
    ),
    "is_a": Evidence(
        words(r"(?<=['’])(?:[ms]|re)|im|am|is|are|as|became|went|gone|been|being|you do"),
        _is_a_kind,
        _joint("as|am|im|is|are|became|went|gone|been|being|and"),
    ),
    IS_CALLED: Evidence(
        words(r"names?|call(?:ed)?|go by|known as|(?<=['’])m|im|am|this is"),
        lambda value: is_a_name(value) and not _is_a_kind(value),
        _joint("is|me|by|as|am|im|called"),
        "Person",
    ),
    "married_to": Evidence(
        words("married|wife|husband|spouse"),
        is_a_name,
        _joint("to|married|wife|husband|spouse|is|called"),
        "Person",
        words("divorced"),
        _frame("married(?: to)?|my (?:wife|husband|spouse)(?: is(?: called)?| s name is| ,)?"),
        words("who are you married to|your (?:wife|husband|spouse)"),
    ),
    "studies_at": Evidence(words(r"stud\w+|enrolled|attend\w*"), _is_a_firm, _joint("at|in")),
    "speaks": Evidence(words(r"speak\w*|fluent|native|bilingual|languages?"), _is_a_language),
    "allergic_to": Evidence(words(r"allerg\w+|anaphyla\w+|epipen|hives|react\w*")),
    "has_condition": Evidence(
        words(r"have|has|(?<=['’])(?:m|ve)|im|am|is|got|diagnosed|suffer\w*|my"),
        lambda value: bool(words(f"{vocabulary.HEALTH}|{vocabulary.BODY}|pressure").search(value)),
    ),
    "owns": Evidence(
        words(r"own\w*|bought|adopted|drives?|(?:have|has|got)(?= (?:an?|two|three) )")
    ),
    "uses": Evidence(words(r"use[sd]?|using|runs?|running|(?:re|m|are|am) on|switched|migrated")),
    "likes": Evidence(words(_LIKING)),
    "prefers": Evidence(words(_LIKING)),
    "dislikes": Evidence(words(_DISLIKING)),
    "avoids": Evidence(words(_DISLIKING)),
}
NEGATIVE = ("dislikes", "avoids")
TASTES = ("likes", "prefers", *NEGATIVE)
# Other spellings that models use.
SYNONYMS = {
    **dict.fromkeys(("live_in", "lives_at", "lives", "based_in", "location", "city"), "lives_in"),
    **dict.fromkeys(("work_at", "works_in", "employed_by", "employed_at", "company"), "works_at"),
    **dict.fromkeys(("job", "job_title", "occupation", "profession", "role"), "works_as"),
    **dict.fromkeys(("name", "has_name", "is_named"), IS_CALLED),
    **dict.fromkeys(("is_allergic_to", "has_allergy", "allergy"), "allergic_to"),
    **dict.fromkeys(("like", "loves", "enjoys"), "likes"),
    **dict.fromkeys(("dislike", "hates"), "dislikes"),
}
