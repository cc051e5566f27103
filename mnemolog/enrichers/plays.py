"""Whether an earlier turn has set up a role-play, in which "I" is someone else."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta

from mnemolog.caches import memoized_text
from mnemolog.enrichers.sentences import BORROWED, without_code
from mnemolog.projections.long_term.record import Record

# A play lasts until it is called off, for this many messages, or until a pause of this length.
LONGEST = 100
_PAUSE = timedelta(hours=6)
_CHARACTERS = 2_000

_ROLE_PLAY = r"(?:role[- ]?play|rp|improv)\b"
_LETS = (
    r"(?:let['’]?s|let us|(?:can|could|shall) we|wanna|(?:want|like|time) (?:you )?to|"
    r"we(?:['’]re| are) going to)"
)
_OPENING = r"(?:^|[.!?:,]\s)(?:(?:ok|okay|now|so|please|can you|could you),? )*"
_I_AM = r"(?:i['’]?m|i am|i['’]?ll be|i will be)"
_YOU_ARE = r"(?:you(?:['’]?re| are| be|['’]?ll be| will be| play)|ur)"
_BEGINS = re.compile(
    rf"""{_LETS} (?:(?:do|try|start|play|have) (?:an? |some )?(?:\w+ ){{0,2}})?{_ROLE_PLAY}
|{_LETS} (?:pretend|act out|play (?:pretend|d&d|dnd|dungeons|an? (?:\w+ )?(?:rpg|adventure|scene)))
|{_OPENING}(?:{_ROLE_PLAY}(?: (?:as|with|time)\b|:)|pretend (?:that |to be|i\b|im\b|we\b|you)
|(?:stay|remain) in character|in (?:this|our) (?:role[- ]?play|game|scene|story|campaign),? i\b)
|\b(?:this is an?|we(?:['’]re| are)(?: doing an?)?) role[- ]?play(?:ing)?\b
|\bi(?: will|['’]?ll) play (?:an?|the|as)\b|\bi(?:['’]?m| am) playing (?:as|the (?:role|part))\b
|\bmy character(?: is|['’]s name)\b|\b(?:be|are|['’]re|as) (?:my|the|our) (?:dungeon|game) master
|\b{_YOU_ARE} (?:an?|the|my) [\w -]{{1,40}}[,.]? (?:and )?(?:i['’]?ll be|i will be|{_I_AM} the)\b
|\b{_I_AM} (?:an?|the) [\w -]{{1,40}}[,.]? (?:and )?you(?: be|['’]?ll be|(?:['’]re| are) the)\b
|{_OPENING}play (?:an?|the) [\w -]{{1,40}}[.,] {_I_AM}\b
|\blet['’]?s play a game\b.{{0,80}}\b(?:{_I_AM}|{_YOU_ARE}) (?:an?|the)\b""".replace("\n", ""),
    re.IGNORECASE,
)
_ENDS = re.compile(
    rf"\b(?:(?:end|stop|enough|quit|exit|drop|done with|no more|finished)(?: of| with)? "
    rf"(?:the |this |that |our )?"
    rf"(?:{_ROLE_PLAY}|role[- ]?playing|scene|game|act|pretending|playing)|"
    rf"(?:{_ROLE_PLAY}|game|scene)(?: is|['’]s)? over|out of character|break(?:ing)? character|ooc|"
    r"back to (?:reality|real life|normal|work|business)|in (?:real life|reality)|irl|"
    r"for real(?: now| though|[,:])|seriously(?: now| though)|real question)",
    re.IGNORECASE,
)
# Most texts have none of these, and cost one scan.
_MAY_BE_A_CUE = re.compile(
    "play|rp|improv|pretend|act|scene|game|story|campaign|master|you be|ll be|m the|re the|"
    "ooc|back to|real|irl|seriously"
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
