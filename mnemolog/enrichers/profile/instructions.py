"""English cues for a standing instruction to the assistant, and for taking one back."""

from mnemolog.enrichers.profile.vocabulary import LANGUAGE
from mnemolog.enrichers.profile.wording import any_of, cue

_FILLER = any_of(
    "and also but so oh ok okay now actually btw just please hey right then well seriously ,"
)
# The start of a clause, where a verb is a command.
_COMMAND = rf"(?:^|(?<=, )|(?<= and )|(?<= so )|(?<=please ))(?:{_FILLER} )*"
_ASK = r"(?:(?:can|could|would|will) you (?:please )?|you (?:should|must|need to|are to) )?"
_DO = any_of(
    """use give reply answer respond write speak talk keep show include add put list format start
    begin end finish sign ask check tell remind warn explain mention suggest recommend call address
    refer convert cite provide make be assume skip avoid leave stick state flag label mark number
    round quote send offer correct translate summari[sz]e spell run default prefer say apologi[sz]e
    treat confirm double lead link print return break point highlight bold note let try go get
    commit push delete touch change edit book schedule bring display guess lecture"""
)
_REPLIES = any_of("answers? replies reply responses? explanations? messages outputs? summaries")
_MANNER = any_of(
    """emojis? emoticons bullets? jargon markdown disclaimers? caveats apologi[sz]ing exclamation
    preambles? fluff waffle slang swearing pleasantries dashes spoilers"""
)

_LENGTH = any_of(
    "short(?:er)? brief(?:ly)? concise terse long(?:er)? detail(?:ed)? verbose thorough"
)

_FROM_NOW = cue(
    r"""from (?:now|here|today) on(?:wards?)?|from now|(?:going|moving) forwards?|henceforth|
    in future|(?:^|(?<=, ))in the future|for future reference|by default|
    (?:standing|new|general|ground|house|one|permanent) (?:rules?|instructions?)|
    as a (?:general )?rule|rule for you|in (?:all|every|any) (?:of )?(?:your|our) \w+|
    (?:in|with|of) (?:every|each) (?:answer|reply|response|message)"""
)
# With the writer as its subject, "from now on" tells of their own life.
_OWN_PLAN = cue(r"(?:i|we|he|she|they|my \w+) (?:will|am|are|is|work|start|shall|have)")
_TO_YOU = cue(rf"you|your|me|please|{_REPLIES}")
_STANDING = cue(
    rf"""{_COMMAND}{_ASK}(?:remember to |make sure (?:to|you) |be sure to )?
    (?:always|never|do not ever) (?:ever |just |only )?{_DO}|
    you to (?:always|never) \w+|(?<!you )(?<!they )(?<!people )(?:always|never) {_DO} me|
    {_COMMAND}{_ASK}(?:stop|quit) (?:\w+ing|with the|the)|
    {_COMMAND}(?:no more|no|enough with the|do not use|do not add|skip the|lose the|drop the)
    [ ](?:\w+ )?{_MANNER}|
    {_COMMAND}(?:do not )?(?:call me|address me|refer to me)(?! (?:back|at|when|tomorrow|later))|
    {_COMMAND}{_ASK}keep (?:your |all |the )*{_REPLIES}|
    {_COMMAND}{_ASK}(?:only )?(?:reply|answer|respond|(?:speak|talk|write) (?:to|with) me)
    [ ](?:to me |me |only |always )*in {LANGUAGE}|
    i (?:always )?(?:prefer|like|want|need) (?:all |my |your |the )*(?:\w+ ){{0,3}}
    (?:answers|replies|responses|explanations)|
    i (?:prefer|would prefer|hate|do not like) (?:it )?(?:when|if|that) you|
    {_COMMAND}{_DO} (?:\w+ ){{1,8}}(?:always|every time|each time)(?= ,|$| please)|
    {_COMMAND}(?:do not|never) {_DO} (?:\w+ ){{0,6}}(?:ever|again|anymore|any more)"""
)
_CONDITION = cue(
    r"""(?:whenever|(?:any|every|each) ?time) (?:i|you|we) (?!would|like|want|can)\w+|
    (?:when|if) (?:i (?:ask|say|send|paste|give you|mention|tell you|request)|
    you (?:give|write|suggest|recommend|show|answer|reply|list|quote|explain|make|draft|mention|
    are not sure|are unsure|do not know))"""
)
_ORDER = cue(rf"{_COMMAND}(?:do not )?{_DO}|always|never|i (?:want|need|mean)")
_OFF_A_LIST = cue(r"(?:from|off) (?:my|the|our) (?:\w+ ){0,2}(?:list|tasks|calendar|agenda)$")
_ONCE = cue(
    r"""this (?:time|once|one)|just (?:for )?(?:this|today|now)|for (?:now|today|this \w+)|
    in this \w+|right now|today only|tonight"""
)

_TAKEN_BACK = cue(
    rf"""{_COMMAND}(?:you can )?(?:forget|ignore|disregard|scrap|scratch|cancel|drop|ditch|undo|
    remove|lift|never ?mind) (?:about |all )?(?:that|the|what|my|it|everything)|
    you (?:can|may) (?:now )?(?:stop|drop|skip|go back|quit)|you (?:can|may) (?:\w+ ){{1,6}}again|
    (?:no need|(?:do not|no longer) (?:need|have|want)|need not|do not bother)
    [ ](?:to|for|the|with|you)|
    (?:go|switch|going|change) back to|{_COMMAND}(?:back|switch) to|knock it off|cut it out|
    back to (?:normal|usual)|i take (?:that |it )?back|
    changed my mind|(?:is|are) (?:fine|ok|okay|allowed) (?:now|again|after all)|
    (?:rule|instruction) (?:(?:is|s) (?:off|over|cancell?ed|lifted)|no longer|does not)|
    i (?:said|told you|asked you) (?:\w+ ){{1,10}}(?:, )?but|
    {_COMMAND}(?:stop|quit|enough|no more) (?:\w+ing|with|of|the)|
    {_COMMAND}(?:do not \w+|no need) (?:\w+ ){{0,8}}(?:anymore|any more|any longer)"""
)

_SOMEONE_ELSE = cue(
    r"""(?:he|she|they|people|(?:my|our|the|his|her) (?:\w+ ){0,2}?\w+|\w+(?<!^i)(?<!^we)(?<!^you))
    [ ](?:says?|said|thinks?|told|tells|wants|stopped|switched|went|uses|no longer|does not)"""
)
_ADDRESSED = cue(rf"you|your|please|rule|(?:so|,) (?:just )?(?:stop|quit|drop|no|do not|{_DO})")

# Subjects on which only one instruction applies at a time.
MATTERS = {
    "temperature": cue("celsius|fahrenheit|centigrade"),
    "measures": cue("metric|imperial"),
    "language": cue(rf"(?:in|back to|speak|speaking|use|using) {LANGUAGE}|{LANGUAGE} (?:is|only)"),
    "address": cue("(?:call|calling|address|refer to) me"),
    "currency": cue("euros?|dollars?|sterling|(?:in|to) pounds|usd|eur|gbp"),
    "layout": cue("bullets?|lists|prose|paragraphs"),
    "emoji": cue("emojis?|emoticons"),
    "length": cue(
        rf"""(?:{_REPLIES}|answer|be|being|keep it|keeping it|keep things) (?:\w+ ){{0,3}}{_LENGTH}|
        {_LENGTH} (?:\w+ ){{0,2}}(?:{_REPLIES}|rule|thing)|more (?:detail|depth)"""
    ),
}


def is_instruction(sentence: str) -> bool:
    if _ONCE.search(sentence):
        return False
    if _FROM_NOW.search(sentence):
        asks = sentence.endswith("?") and not _ORDER.search(sentence) and " you " not in sentence
        return not asks and (not _OWN_PLAN.search(sentence) or bool(_TO_YOU.search(sentence)))
    if _STANDING.search(sentence):
        return True
    # "If I ask my boss, will she mind?" has the same opening.
    return bool(_CONDITION.search(sentence) and _ORDER.search(sentence) and "?" not in sentence)


def takes_back(sentence: str) -> bool:
    """Whether it withdraws an instruction, if there is one that it is about."""
    return bool(_TAKEN_BACK.search(sentence) and not _ONCE.search(sentence))


def is_of_others(sentence: str) -> bool:
    """Whether it tells what someone else does or says, and asks nothing of the assistant."""
    return bool(_SOMEONE_ELSE.match(sentence) and not _ADDRESSED.search(sentence))


def is_a_chore(sentence: str) -> bool:
    """As "take that off my list" is, which withdraws no instruction."""
    return bool(_OFF_A_LIST.search(sentence))


def is_for_now(sentence: str) -> bool:
    return bool(_ONCE.search(sentence))
