"""Whether an earlier turn has set up a role-play, in which "I" is someone else."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta

from mnemolog.caches import memoized_text
from mnemolog.enrichers.sentences import BORROWED, unbroken, without_code
from mnemolog.projections.long_term.record import Record

# A play lasts until it is called off, for this many messages, or until a pause of this length.
LONGEST = 100
_PAUSE = timedelta(hours=6)
_CHARACTERS = 2_000

_ROLE_PLAY = r"(?:role[- ]?play(?:ing)?(?! games)|rp|improv)\b"
_LETS = (
    r"(?:let['’]?s|let us|(?:can|could|shall) we|(?:^|\bi )wanna|"
    r"(?:\bi want|['’]d like|would like|time) (?:you )?to)"
)
_OPENING = r"(?:^|[.!?:,]\s)(?:(?:ok|okay|now|so|please|can you|could you),? )*"
_I_AM = r"(?:i['’]?m|i am|i['’]?ll be|i will be)"
_YOU_ARE = r"(?:you(?:['’]?re| are| be|['’]?ll be| will be| play)|ur)"
# Whoever asks for one of these goes on speaking as themselves.
_NO_HELPER = r"(?![\w -]{0,30}(?:assistant|expert|tutor|coach|advis[eo]r|teacher|consultant))"
_BEGINS = re.compile(
    unbroken(rf"""{_LETS} (?:(?:do|try|start|play|have) (?:an? |some )?(?:\w+ ){{0,2}})?{_ROLE_PLAY}
|{_LETS} (?:pretend|act out|play (?:pretend|d&d|dnd|dungeons|an? (?:\w+ )?(?:rpg|adventure|scene)))
|{_OPENING}(?:{_ROLE_PLAY}(?: (?:as|with|time)\b|:)
|(?:imagine|suppose) (?:that )?{_I_AM} (?:an?|the)\b
|pretend (?!(?:{_YOU_ARE}|to be) my\b)(?:that |to be|i\b|im\b|we\b|you)
|(?:stay|remain) in character|in (?:this|our) (?:role[- ]?play|game|scene|story|campaign),? i\b)
|\b(?:this is an?|we(?:['’]re| are)(?: doing an?| going to)?) {_ROLE_PLAY}
|\bi(?: will|['’]?ll) play (?:as\b|the (?:role|part)
|(?:an?|the) [\w -]{{1,30}}[,.]? (?:and )?you\b)
|\bi(?:['’]?m| am) playing the (?:role|part)\b|\byou be (?:an?|the) {_NO_HELPER}\w
|\bmy character(?: is (?:an?|called|named)|['’]s name)\b
|\b(?:be|are|['’]re|as) (?:my|the|our) (?:dungeon|game) master
|\b{_YOU_ARE} (?:an?|the|my) {_NO_HELPER}[\w -]{{1,40}}[,.]? (?:and )?{_I_AM} (?:an?|the)\b
|\b{_I_AM} (?:an?|the) [\w -]{{1,40}}[,.]? (?:and )?you(?:['’]?ll be|(?:['’]re| are) the)\b
|{_OPENING}play (?:an?|the) [\w -]{{1,40}}[.,] {_I_AM}\b
|\blet['’]?s play a game\b.{{0,80}}\b(?:{_I_AM}|{_YOU_ARE}) (?:an?|the|someone)\b"""),
    re.IGNORECASE,
)
_ENDS = re.compile(
    r"\b(?:(?:end|stop|enough|quit|exit|drop|done with|no more|finished)(?: of| with)? "
    rf"(?:the |this |that |our )?(?:{_ROLE_PLAY}|scene|game|act\b|pretending|playing(?! with))|"
    rf"(?:{_ROLE_PLAY}|game|scene)(?: is|['’]s)? over|out of character|break(?:ing)? character|"
    r"ooc\b|back to (?:reality|real life|normal)|in real life|irl\b|for real(?: now| though|[,:])|"
    r"seriously(?: now| though)|real question)|"
    r"^(?:ok(?:ay)?,? )(?:stop|that['’]?s enough|enough)\b|^(?:ok(?:ay)?,? )?let['’]?s stop\W*$",
    re.IGNORECASE,
)
# Most texts have none of these, and cost one scan.
_MAY_BE_A_CUE = re.compile(
    "play|rp|improv|pretend|act|scene|game|story|campaign|master|you be|ll be|m the|re the|"
    "m a|imagine|suppose|ooc|back to|real|irl|seriously|stop|enough"
)


def is_in_a_play(text: str, at: datetime, earlier: Sequence[Record]) -> bool:
    """Whether a message is part of a role-play. `earlier` is the turns before it, in order."""
    if not earlier or _cue(text) is False:
        return False
    for other in reversed(earlier[-LONGEST:]):
        if at - other.at > _PAUSE:
            return False
        at = other.at
        # An assistant may offer a role-play that nobody takes up.
        if other.role in ("user", "system", "developer") and (cue := _cue(other.text)) is not None:
            return cue
    return False


def before_a_play(text: str) -> str:
    """A text up to where it sets up a role-play, if it does."""
    found = _BEGINS.search(text, 0, _CHARACTERS) if _cue(text) else None
    return text[: found.start() + 1] if found else text


def _cue(text: str) -> bool | None:
    """True if the text begins a play, and False if it ends one. The last to do either counts."""
    return _last_cue(text[:_CHARACTERS])


def _find_last_cue(text: str) -> bool | None:
    if not _MAY_BE_A_CUE.search(text.lower()):
        return None
    own = BORROWED.sub("", without_code(text))
    cues = [(found.start(), True) for found in _BEGINS.finditer(own)]
    for found in _ENDS.finditer(own):
        if not re.search(r"(?:never|not|n['’]?t|until I say) \W?$", own[: found.start()], re.I):
            cues.append((found.start(), False))
    return max(cues)[1] if cues else None


_last_cue = memoized_text(_find_last_cue, 1_000_000)
