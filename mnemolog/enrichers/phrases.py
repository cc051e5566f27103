"""Reading the object of a statement off the words that follow its verb.

Each reader returns the objects as they are written, or nothing if it is not sure of them.
"""

import re

from mnemolog.enrichers import places


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_CAPITAL = r"(?!I\b)[A-ZÀ-ÖØ-ÞĀ-ŽΑ-ΩА-Я][\w&]*(?:(?:-|\.|['’](?!s\b))\w+)*"
NAME = (
    rf"(?:(?:St|Dr|Mrs?|Ms|Mt)\. )?{_CAPITAL}"
    rf"(?: (?:(?:of|de|del|da|van|von|am|upon|&) )?{_CAPITAL}){{0,4}}"
)
NOT_NAMES = _words(
    """i he she it we they you this that these those there here who what which one someone everyone
    everybody nobody somebody anyone anybody none nothing everything something no yes not never
    also still just now then really always often sometimes usually the a an my our your his her
    their and but so or well oh ok okay hi hey hello thanks monday tuesday wednesday thursday
    friday saturday sunday today tomorrow tonight yesterday january february march april june july
    august september october november december christmas easter neither either both each all"""
)
# What one moves to, or lives in, without it being a place.
NOT_PLACES = _words(
    """fear hope denial peace harmony luxury poverty comfort sin pain terror chaos town college
    school reality constant plan step phase stage chapter section version level part option page
    production staging python java javascript typescript rust go react vue angular linux windows
    mac android postgres docker kubernetes azure aws slack teams notion excel vim emacs gmail
    marketing sales engineering finance management support hr it home work night nights remote
    neovim vscode xcode terminal github gitlab jira figma outlook chrome firefox safari discord zoom
    obsidian photoshop salesforce heroku vercel netlify cloudflare mysql mongodb ubuntu spotify
    noon midnight dawn zero scratch first once least last best random bed mobile
    free peanuts pace speed fun money cash tips"""
)
# With one of these, a phrase means nothing outside its conversation.
_POINTERS = _words(
    """it its it's that that's this these those them they their you your yours you're yourself he
    him his she her hers we us our me myself i i'm here there one ones such same other others
    another what how when where why who whoever whatever which all both everything anything
    something nothing everyone anyone someone nobody none no not neither nor never more most less
    some any is are was were be been em ya u so too much way idea ideas stuff thing things"""
)
_DANGLING = _words(
    """a an the to of in on at for from about with by into out up and or my being having getting
    doing seeing hearing making taking using going finding trying keeping very really"""
)
_BOUNDARY = re.compile(
    r"\s*(?:(?<!\.[A-Z])[.!;:…()–—](?!\w)|[(–—]|-\s|"
    r"(?!(?<=\w):\w)[^\w\s,'’&/+#.$£€%-]|$)|"
    r"\s+(?:but|because|cause|cuz|bc|since|so|as (?:i|it|they|much|well|an?)|though|although|"
    r"too(?! (?:much|many|long|short))|now|nowadays|lately|these days|a lot|a bit|very much|"
    r"the most|myself|over(?! \d)|rather|"
    r"instead|more than(?! \w+ \w+)|for (?:fun|years|ages)|lol|haha|btw|tbh|due to|such as|"
    r"entirely|altogether|completely|at all|any ?more|any longer|either|"
    r"last \w+|yesterday|today|again|whats|what (?:should|can|do|is)|can (?:u|you|i))\b|"
    r", (?:which|where|as|including|even|like|preferring)\b|"
    r"(?:,|,? (?:and|or)) (?=(?:i|it|we|he|she|they|you|my|that|this|there|am|is|are|have|had|do|"
    r"can|will|want|need|like|love|hate|enjoy|prefer|live|work|own|play|speak|go|get|try|find|"
    r"feel|make|use|keep|plan|look|not|no|but|so|which|especially|particularly|also|just|always|"
    r"often|usually|really|avoid|refuse|would|only|im|dont|cant|\w+n['’]t|strongly|vastly|"
    r"much|(?<=and )\w{3,}ed)(?![\w-]))",
    re.IGNORECASE,
)
_AFTER_NAME = re.compile(
    r"\s*(?:[^\w\s'’/-]|-\s|$)|\s+(?:and|but|with|since|as|now|in|on|at|near|for|from|so|because|"
    r"where|which|who|last|this|these|yesterday|today|recently|too|by|to|a|two|three|btw|lol|"
    r"any ?more|any longer|though|either)\b"
)
_RELATIVE = re.compile(
    r"(?<!\bof)(?<!\bto)(?<!\bin)(?<!ing)(?<!like)(?<!about) (?:that|who|which|where|when|while) "
)
_NEEDS_MORE = _words("playing working learning watching talking sharing helping")
_OF_A_CLAUSE = _words("is are be not no any more most less too much all other")
# "The plan" is one that was just spoken of. "The Beatles" and "the smell of tar" are not.
_JUST_SPOKEN_OF = re.compile(
    r"(?:\w+ing |to \w+ )?the "
    r"(?!(?:taste|smell|texture|use|movie|film|book|band|show|game) \w)[a-z]"
)
_MODIFIER = re.compile(r"(?:ed|al|ive|ous|ic|ful|-\w+)$")
_BYGONE = re.compile(
    r"\b(?:then|before|until|when|later|back|briefly|temporarily|as a (?:kid|child|teen\w*)|"
    r"dreams?|trip|holiday|vacation|sprint|"
    r"for (?:a|the) (?:\w+ )?(?:day|week|weekend|month|year|summer|winter|while|semester))\b"
)


def is_name(name: str) -> bool:
    return not NOT_NAMES & set(name.lower().split())


def name(rest: str) -> list[str]:
    """A proper name that is the whole object, unlike the first word of "Anna's flat"."""
    found = re.match(rf"(?:the )?({NAME})", rest)
    sure = found and is_name(found[1]) and _AFTER_NAME.match(rest, found.end())
    return [found[1]] if found and sure else []


def names(rest: str) -> list[str]:
    listed = re.match(rf"{NAME}(?:(?:, |,? and ){NAME})+(?=[.!;]|$)", rest)
    found = re.split(r",? and |, ", listed[0]) if listed else name(rest)
    return found if all(map(is_name, found)) else []


def place(rest: str) -> list[str]:
    """A name or, without capitals, the longest run of words that is a known place."""
    found = name(rest)
    if not found and (
        start := re.match(rf"(?:the )?((?:[\w.-]+ ?){{1,{places.MOST_WORDS}}})", rest)
    ):
        words = start[1].split()
        runs = (" ".join(words[:count]).rstrip(".") for count in range(len(words), 0, -1))
        ended = (run for run in runs if _AFTER_NAME.match(rest, start.start(1) + len(run)))
        found = [run for run in ended if is_name(run) and places.is_listed(run)][:1]
    return [each for each in found if may_be_a_place(each)]


def may_be_a_place(name: str) -> bool:
    words = name.lower().split()
    return NOT_PLACES.isdisjoint(words) or (len(words) > 1 and places.is_listed(name))


def careless_name(rest: str) -> list[str]:
    """For a writer who uses no capitals: a word or two, and then the end of the clause."""
    rest = re.sub(r"^the (?=[^\Waeiou]{2,4}\b)", "", rest)  # As in "the bbc".
    found = re.match(rf"([a-z]{{2,}}(?: [a-z]+)??)(?={_AFTER_NAME.pattern})", rest)
    words = found[1].split() if found else []
    is_common = set(words) & (NOT_PLACES | NOT_NAMES | _DANGLING | _POINTERS)
    return [found[1]] if found and not (is_common or found[1].endswith("ing")) else []


def is_bygone(rest: str) -> bool:
    """Whether the sentence goes on to say that a change did not last."""
    return _BYGONE.search(rest) is not None


def destination(rest: str) -> list[str]:
    found = [] if is_bygone(rest) else place(rest)
    return [
        each for each in found if places.is_listed(each) or not re.search(r"\d|[a-z][A-Z]", each)
    ]


def thing(rest: str) -> list[str]:
    """A short phrase that can be understood by itself."""
    whole = up_to_a_boundary(rest)
    phrase, _, after = whole.partition(", ")
    # In "short, direct answers" the comma ends nothing.
    goes_on = " " not in phrase or _MODIFIER.search(phrase) or re.search(r", (?:and|or) ", after)
    if goes_on and after and after.split()[0] not in {*_POINTERS, *_DANGLING, "like"}:
        phrase = whole
    return [phrase] if stands_alone(phrase) else []


def things(rest: str) -> list[str]:
    """The same, or the items of a list."""
    phrase = up_to_a_boundary(rest)
    items = re.split(r",? and |, ", phrase)
    # In "black and white films" the last words belong to every item.
    listed = " and " in phrase and (", " in phrase or " " not in items[-1])
    listed = listed and not re.search(r"ing |\b(?:to|of|with|in|about) ", items[0])
    if listed and all(stands_alone(item) and item.count(" ") < 2 for item in items):
        return items
    return thing(rest)


def employer(rest: str) -> list[str]:
    return [] if is_bygone(rest) else name(rest)


def role(rest: str) -> list[str]:
    return thing(re.split(" (?:at|for|in) ", rest)[0])


def possession(rest: str) -> list[str]:
    return [re.sub(r"^(?:an?|my own) ", "", found) for found in thing(rest)]


def stands_alone(phrase: str) -> bool:
    """Whether a phrase is whole, and can be understood outside its conversation."""
    words = phrase.lower().replace("’", "'").replace(",", "").split()
    if not words or len(words) > 18 or len(phrase) > 140 or _JUST_SPOKEN_OF.match(phrase):
        return False
    # In "films that are not too long" the small words point at nothing.
    head, *clause = _RELATIVE.split(" ".join(words), 1)
    pointers = _POINTERS & {*head.removeprefix("not to ").split()} - {"any", "most", "more", "all"}
    pointers |= (_POINTERS - _OF_A_CLAUSE) & {*"".join(clause).split()}
    return not (pointers or phrase in _NEEDS_MORE) and words[-1] not in _DANGLING | _OF_A_CLAUSE


def up_to_a_boundary(rest: str) -> str:
    end = _BOUNDARY.search(rest)
    phrase = rest[: end.start() if end else None].strip(" ,")
    # Cut at its "and", "films that are long and have no plot" would say too much.
    is_cut = (
        end
        and _RELATIVE.search(phrase)
        and re.match(r" and (?:are|is|have|do)\b", rest[end.start() :])
    )
    return "" if is_cut else phrase
