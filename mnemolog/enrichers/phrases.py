"""Reading the object of a statement off the words that follow its verb.

Each reader returns the objects as they are written, or nothing if it is not sure of them.
"""

import re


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
    marketing sales engineering finance management support hr it home work night nights remote"""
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
    r"\s*(?:[.!;:…()–—](?!\w)|[(–—]|-\s|[^\w\s,'’&/+#.-]|$)|"
    r"\s+(?:but|because|cause|cuz|since|so|when|whenever|while|as|though|although|which|where|"
    r"too|now|nowadays|lately|these days|a lot|a bit|very much|the most|myself|over|rather|"
    r"instead|more than|for (?:fun|years|ages)|lol|haha)\b|"
    r"(?:,|,? (?:and|or)) (?=(?:i|it|we|he|she|they|you|my|that|this|there|am|is|are|have|had|do|"
    r"can|will|want|need|like|love|hate|enjoy|prefer|live|work|own|play|speak|go|get|try|find|"
    r"feel|make|use|keep|plan|look|not|no|but|so|which|especially|particularly|also|just|always|"
    r"often|usually|really|\w+n['’]t|\w{3,}ed)\b)",
    re.IGNORECASE,
)
_AFTER_NAME = re.compile(
    r"\s*(?:[^\w\s'’/-]|-\s|$)|\s+(?:and|but|with|since|as|now|in|on|at|near|for|from|so|because|"
    r"where|which|who|last|this|these|yesterday|today|recently|too|by|to|a|two|three)\b"
)
_BYGONE = re.compile(
    r"\b(?:then|before|until|when|later|back|briefly|temporarily|as a (?:kid|child|teen\w*)|"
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
    return [found for found in name(rest) if NOT_PLACES.isdisjoint(found.lower().split())]


def careless_place(rest: str) -> list[str]:
    """For a writer who uses no capitals: a word or two, and then the end of the clause."""
    return [
        found
        for found in thing(rest)
        if len(words := found.split()) <= 2
        and all(word.isalpha() for word in words)
        and not set(words) & (NOT_PLACES | NOT_NAMES | _DANGLING)
    ]


def destination(rest: str) -> list[str]:
    """Where someone has moved to, unless the sentence goes on to say that it did not last."""
    places = [] if _BYGONE.search(rest) else place(rest)
    return [found for found in places if not re.search(r"\d|[a-z][A-Z]", found)]


def thing(rest: str) -> list[str]:
    """A short phrase that can be understood by itself."""
    whole = _phrase(rest)
    phrase, _, after = whole.partition(", ")
    # In "short, direct answers" the comma ends nothing.
    if " " not in phrase and after and after.split()[0] not in {*_POINTERS, *_DANGLING, "like"}:
        phrase = whole
    return [phrase] if _stands_alone(phrase) else []


def things(rest: str) -> list[str]:
    """The same, or the items of a list."""
    phrase = _phrase(rest)
    items = re.split(r",? and |, ", phrase)
    # In "black and white films" the last words belong to every item.
    listed = " and " in phrase and (", " in phrase or " " not in items[-1])
    if listed and all(_stands_alone(item) and item.count(" ") < 2 for item in items):
        return items
    return thing(rest)


def employer(rest: str) -> list[str]:
    return [] if _BYGONE.search(rest) else name(rest)


def role(rest: str) -> list[str]:
    return thing(re.split(" (?:at|for|in) ", rest)[0])


def possession(rest: str) -> list[str]:
    return [re.sub(r"^(?:an?|my own) ", "", found) for found in thing(rest)]


def _phrase(rest: str) -> str:
    end = _BOUNDARY.search(rest)
    return rest[: end.start() if end else None].strip(" ,")


def _stands_alone(phrase: str) -> bool:
    words = phrase.lower().replace("’", "'").split()
    # "The plan" is one that was just spoken of. "The Beatles" are not.
    if not words or len(words) > 7 or re.match(r"(?:\w+ing |to \w+ )?the [a-z]", phrase):
        return False
    return _POINTERS.isdisjoint(words) and words[-1] not in _DANGLING and len(phrase) <= 80
