"""English cues for a statement that will still matter later, and for what it is about.

They ask only whether a sentence is of that kind. What it states is left in the user's own words.
"""

from typing import NamedTuple

from mnemolog.enrichers.phrases import NOT_PLACES
from mnemolog.enrichers.profile.vocabulary import (
    BODY,
    HEALTH,
    HOME,
    LANGUAGE,
    PEOPLE,
    PETS,
    TRADE,
    VEHICLE,
    WEEKDAY,
    WORK,
)
from mnemolog.enrichers.profile.wording import any_of, cue
from mnemolog.events.derived import Topic

_ADVERB = any_of(
    r"""\w+ly also still just now always never often only even both all do kind of kinda much
    absolutely quite very so pretty been not"""
)
_SOME = rf"(?:{_ADVERB} ){{0,3}}"
# Notes and quick typing leave the subject out.
_I = rf"(?:(?:i|we|user) |^(?:and |also |btw |oh |so |, )*){_SOME}"
_AM = rf"(?:(?:i am|we are|user is|^am|^is) {_SOME})"
_HAVE = rf"{_I}(?:have got|have|has|got|own|owns) "
_MY = r"(?:my|our|user s)"
# After one of these, a liking is for something in the conversation.
_NOT_POINTING = r"(?! (?:it|that|this|those|these|them|you|your|how|what|the (?:idea|sound|way))\b)"
_NOWHERE = any_of(" ".join(sorted(NOT_PLACES - {"town", "home"})))
_A_PLACE = rf"(?! {_NOWHERE}(?![^ ]))"

LIVES = rf"""{_I}(?:live|lives|reside|resides) (?:in|at|on|near|outside|by){_A_PLACE}|
    {_AM}(?:living|based|located|staying|settled) (?:in|at|near|outside)|
    {_MY} (?:new |home |current )?address is"""
MOVED = rf"""{_I}(?:have |has )?{_SOME}(?:moved|relocated)
    (?: (?:back |over |out )?(?:to|into|in|from|house|home|out|here){_A_PLACE}|
    (?= ,|$| last| yesterday))|
    since (?:the move|moving|(?:i|we) moved)|{_MY} new {HOME}"""
WORKS_AT = rf"{_I}(?:work|works) (?:at|for)|{_AM}(?:working|employed) (?:at|for|by)"
WORKS_AS = rf"{_I}(?:work|works) as|{_AM}working as|{_AM}an? (?:\w+ ){{0,2}}{TRADE}"
NEW_WORK = rf"""new (?:job|role|employer|position)|
    (?:got|was|been) (?:promoted|fired|sacked|laid off|let go|made redundant|hired)|
    (?:quit|left|lost|changed|switched) (?:my |the )?(?:jobs?|careers?)|
    {_I}(?:have )?(?:retired|resigned|graduated|started (?:at|as|working))|
    (?:handed|gave|given|put) (?:in )?(?:my )?notice|first (?:day|week|shift) at"""
CALLED = rf"{_MY} (?:\w+ )?name (?:is|s)|^name (?:is|s)|{_AM}called|i go by|changed my name"
DIET = "vegan|vegetarian|pesc[ae]tarian|(?:eat|eats|eating) (?:meat|fish|chicken)"
PARTNER = "married|divorced?|engaged|single|widow|widowed|broke up|split up|separated"
DRIVES = rf"{_I}drives? an?|{VEHICLE}"

# The sentence says it outright.
_SURE: dict[Topic, str] = {
    "health": rf"""(?:{_AM}|{_HAVE}|{_MY} |{_I}(?:take|takes|suffer|suffers|use|carry|went|was) )
        (?:\w+ ){{0,5}}{HEALTH}|allergic to|\w+ allergy|diagnosed with|^{HEALTH}|
        {_I}(?:can not|do not|does not|never) (?:eat|eats|drink|drinks|digest)|
        (?:bad|dodgy|injured|torn|weak) (?:left |right )?{BODY}|{BODY} (?:replacement|condition)|
        blood pressure|hearing aids?|hard of hearing|
        (?:doc|doctor|gp) (?:says|said|put me|told me)""",
    "name": rf"""{CALLED}|{_AM}\d\d(?= ,|$| years| and| now)|{_MY} (?:birthday|pronouns)|
        {_I}was born|{_AM}(?:from|a native)|{_I}(?:speak|speaks) {LANGUAGE}|
        {_AM}(?:an? )?(?:{LANGUAGE}|muslim|jewish|christian|catholic|hindu|buddhist|left handed)""",
    "home": rf"""{LIVES}|{MOVED}|{_I}(?:live|lives) (?:alone|with)|
        {_I}(?:rent|own|bought) (?:an?|the|our) (?:\w+ ){{0,3}}{HOME}""",
    "work": rf"""{WORKS_AT}|{WORKS_AS}|{NEW_WORK}|self employed|
        {_I}(?:work|works) (?:in|from|nights|shifts|remotely|part|full|on)|
        {_I}(?:teach|teaches|study|studies|freelance)|{_I}(?:run|runs|own|manage|lead) an?|
        {_AM}(?:retired|unemployed|studying|freelance|self employed)""",
    "people": rf"""{_MY} (?:\w+ ){{0,3}}(?:{PEOPLE}|{PETS}|best friend)|
        (?:{_HAVE}|adopted )(?:\w+ ){{0,4}}(?:{PEOPLE}|{PETS})|
        (?:{_AM}|{_I}(?:got )?)(?:{PARTNER})""",
    "taste": rf"""{_I}(?:love|like|enjoy|prefer|adore|hate|dislike|detest|despise|loathe|avoid)
        (?<!^like)(?<!^avoid)s?{_NOT_POINTING}(?= )|{_I}(?:can not stand|refuses? to|would rather)|
        (?:{_MY} (?:\w+ )?|^)favorite|{_AM}(?:an? )?(?:\w+ )?(?:fan of|obsessed with|keen on)|
        (?:{_AM}|i have {_SOME}(?:gotten |got )?)(?:into|drawn to)|i used to {_SOME}(?:like|love)|
        {_HAVE}(?:an?|no) (?:\w+ )?(?:aversion|preference|dislike|fear|interest|passion)""",
    "other": rf"""{_I}(?:drive|drives|own|owns|ride|rides) an?|
        (?:i|we|user) (?:always|never|usually|only|normally|exclusively) \w+(?<!ed)(?<!thought)
        (?<!knew)|^(?:always|never|usually|only) \w+s""",
}
# It has the word, and is about the writer or is terse enough to be.
_LIKELY: dict[Topic, str] = {
    "health": rf"{HEALTH}|{_MY} (?:\w+ )?{BODY}",
    "home": rf"{_MY} (?:\w+ ){{0,2}}(?:{HOME}|kitchen|garden|landlord|rent|town|city|village)",
    "work": rf"{_MY} (?:\w+ ){{0,2}}{WORK}",
    "people": rf"{PEOPLE}|(?:the|a|new) {PETS}|(?:his|her|their) names?",
    "other": rf"""(?:every|each) (?:other )?(?:day|morning|afternoon|evening|night|week|weekend|
        month|year|{WEEKDAY})|{WEEKDAY}s|weekends|weekdays|daily|weekly|(?:a|per) (?:week|month)|
        {_MY} (?:\w+ ){{1,3}}(?:is|are|s|has)|always|never|usually|these days|nowadays|
        {_HAVE}(?:an?|no|two|three|\d+) (?!(?:\w+ )?(?:question|idea|feeling|problem|request))\w+|
        (?:i|we) {_SOME}(?:use|run|play|keep|wear|take|go|buy|shop|pay|charge|earn|cook|sell|train|
        swim|cycle|walk|commute|support|follow|collect|grow|volunteer|sing|practi[sc]e|bank)|
        {_AM}(?:on|using|learning|training|saving|allergic)|we (?:are|have|do not|can not)|
        {_I}(?:have )?(?:bought|sold|joined|adopted|switched|started|signed up|took up|gave up|
        hired|renewed|upgraded|migrated)|{_MY} (?:goal|budget)""",
}
_SURE_CUES = {topic: cue(pattern) for topic, pattern in _SURE.items()}
_LIKELY_CUES = {topic: cue(pattern) for topic, pattern in _LIKELY.items()}

# From one of these to the end of its clause, nothing is asserted.
_UNASSERTED = cue(
    r"""(?:(?:what )?if|suppose|supposing|i wish|maybe|perhaps|might|someday|one day|
    thinking (?:of|about)|(?:i|we) (?:would(?! rather)|could|hope|wonder))(?: [^ ,?]+)*"""
)
_QUESTION = cue(
    r"""(?:^|(?<=, ))(?:(?:so|and|but|also) )?(?:(?:can|could|would|will|should|do|does|did|is|are|
    am|have|has) (?:you|i|we|it|there|my|the|that|this|an?)|what|how|which|where|why|who|
    when (?:is|was|do|does|did|should)|any)(?: [^ ,?]+)*"""
)
_PRESUPPOSED = cue(rf"{_MY} (?:\w+ ){{0,3}}(?:{PEOPLE}|{PETS}|{HEALTH})")
_PASSING = cue("today|tonight|right now|at the moment|this (?:morning|afternoon|evening)|just now")
_WRITER = cue("i|we|my|our|me|us|user")
_STRANGER = cue(
    r"""(?:(?:a|my|this|some|one) (?:\w+ )?(?:friend|mate|buddy|colleague|coworker|neighbou?r|
    customer|client|guy|woman|man|lady)|someone|somebody|people)(?: [^ ]+)*"""
)
_TO_THE_ASSISTANT = cue(r"you|your|(?:^|(?<=, ))that (?:is|sounds|makes|was)")


class Lasting(NamedTuple):
    """`topics` are in order of priority for space in the profile."""

    topics: list[Topic]
    sure: bool


def asserted(sentence: str) -> str:
    """The sentence without its questions and suppositions."""
    told = _UNASSERTED.sub("", _QUESTION.sub("", sentence))
    # "I live in Oslo?" has no clause that asks, so all of it does.
    return "" if told == sentence and told.endswith("?") and "," not in told else told.strip(" ,?")


def lasting(sentence: str) -> Lasting | None:
    told = _STRANGER.sub("", asserted(sentence))
    if topics := [topic for topic, found in _SURE_CUES.items() if found.search(told)]:
        return Lasting(topics, topics[0] == "health" or not _PASSING.search(told))
    if _PRESUPPOSED.search(sentence):
        return Lasting(["people"], False)
    if _PASSING.search(told) or (_TO_THE_ASSISTANT.search(told) and not _WRITER.search(told)):
        return None
    topics = [topic for topic, found in _LIKELY_CUES.items() if found.search(told)]
    return Lasting(topics, False) if topics else None
