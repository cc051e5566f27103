"""Facts without a model: only what an English sentence states in so many words."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from mnemolog.enrichers import phrases, tenses
from mnemolog.enrichers.phrases import NAME
from mnemolog.enrichers.predicates import is_single_valued
from mnemolog.enrichers.sentences import GAP, MOST_CHARACTERS, NEW_CLAUSE, assertions
from mnemolog.events.derived import IS_CALLED, USER, Claim

_RELATIVES = (
    "wife|husband|partner|girlfriend|boyfriend|fiancée?|sister|brother|mother|mom|mum|father|dad|"
    "son|daughter|aunt|uncle|cousin|niece|nephew|grandmother|grandfather|friend|colleague|boss|"
    "manager|roommate|neighbou?r"
)
_PETS = "dog|puppy|puppies|cat|kitten|rabbit|hamster|parrot|turtle|horse|snake|guinea pig"
_BELONGINGS = f"{_PETS}|car|truck|bike|bicycle|motorcycle|boat|house|piano|guitar"
_TRADES = (
    "nurse|doctor|dentist|surgeon|teacher|professor|student|engineer|developer|programmer|designer|"
    "architect|scientist|researcher|analyst|lawyer|accountant|manager|consultant|writer|editor|"
    "journalist|artist|musician|photographer|chef|pilot|farmer|electrician|plumber|mechanic|"
    "therapist|pharmacist|librarian|freelancer|vegetarian|vegan|pescatarian"
)
_PLAYED = (
    "piano|guitar|violin|cello|drums|bass|flute|clarinet|saxophone|trumpet|chess|tennis|golf|"
    "football|soccer|basketball|baseball|volleyball|hockey|rugby|cricket|badminton"
)
_COUNT = "an?|one|two|three|four|five|[1-9]"
_NOUN_ENDS = r"(?=\s*(?:[.,!;:]|$)| (?:and|but|named|called|who|at|in|with|from|now|too|so)\b)"


def _matching(pattern: str) -> Callable[[str], list[str]]:
    return lambda rest: [found[1]] if (found := re.match(pattern + _NOUN_ENDS, rest)) else []


class _Rule(NamedTuple):
    """In `verb`, ~ is the third person's s. `_verb` spells out the words in capitals.

    The rule is tried only on words that hold one of its `cues`.
    """

    predicate: str
    cues: str
    verb: str
    read: Callable[[str], list[str]]
    type: str | None = None
    # It tells of a change, and one of long ago says nothing about today.
    change: bool = False


class _Said(NamedTuple):
    predicate: str
    object: str
    object_type: str | None
    change: bool = False
    ended: bool = False


_MODIFIER = r"(?!(?:no|not|former|ex|retired|aspiring|future|bad|terrible|toy|of|for|to)\b)[\w-]+ "
_TRADE = rf"(?:{_MODIFIER}){{0,2}}(?:{_TRADES})"
_BELONGING = rf"(?:an? |(?=(?:{_COUNT}) ))((?:{_MODIFIER}){{0,2}}(?:{_BELONGINGS})s?)"
_RULES = (
    _Rule(
        "lives_in",
        "liv|resid|based",
        "(?:live~|reside~|BE living|BE based) in",
        phrases.place,
        "Place",
    ),
    _Rule(
        "lives_in",
        "moved|relocated",
        "(?:HAVE )?(?:moved|relocated)FROM to",
        phrases.destination,
        "Place",
        True,
    ),
    _Rule(
        "works_at",
        "work|employed",
        "(?:work~|BE working|BE employed) (?:at|for)",
        phrases.name,
        "Company",
    ),
    _Rule("works_at", " at ", "(?:work~ as|BE) an? TRADE at", phrases.name, "Company"),
    _Rule(
        "works_at", "working at|job at", "(?:HAVE )?STARTED at", phrases.employer, "Company", True
    ),
    _Rule("works_as", "work", "(?:work~|BE working)(?: (?:at|for) PROPER)? as an?", phrases.role),
    _Rule("is_a", " a | an ", "BE an?", _matching(f"({_TRADE})")),
    _Rule(
        "is_a", "vegetarian|vegan|pescatarian", "BE", _matching("(vegetarian|vegan|pescatarian)")
    ),
    _Rule("is_from", " from ", "(?:BE(?: originally)?|come~) from", phrases.place, "Place"),
    _Rule("born_in", "born in", "was born in", phrases.place, "Place"),
    _Rule("studies_at", "stud", "(?:study|studies|BE studying) at", phrases.name),
    _Rule("married_to", "married to", "BE married to", phrases.name, "Person"),
    _Rule("speaks", "speak", "speak~(?: fluent)?", phrases.names),
    _Rule("allergic_to", "allergic to", "BE allergic to", phrases.things),
    _Rule(
        "likes",
        "like|love|enjoy|adore|fan of",
        "like~|love~|enjoy~|adore~|BE a (?:big |huge )?fan of",
        phrases.things,
    ),
    _Rule("dislikes", "dislike|hate|detest", r"dislike~|hate~(?! to\b)|detest~", phrases.things),
    _Rule("prefers", "prefer", "prefer~", phrases.things),
    _Rule("owns", "own", r"own~(?! up\b)", phrases.possession),
    _Rule("owns", "ve |has ", "HAVE(?: got)?", _matching(_BELONGING)),
    _Rule("plays", "play", "play~(?: the)?", _matching(f"({_PLAYED})")),
)

_ADVERBS = "(?: (?:also|really|still|now|currently|just|recently|absolutely|actually|finally|do))*"
_LEAD = re.compile(rf"{_ADVERBS} |['’]")
# A statement opens a sentence or follows a conjunction. Any other place may be a subordinate one.
_OPENING = re.compile(r"^[-*•\s]*|[,;] (?:(?:and|but|so) )?| (?:and|but|[-–—]) ", re.IGNORECASE)
_ASIDE = re.compile(
    r"(?:(?:and|but|so|also|well|yes|yeah|oh|actually|personally|honestly|now|currently|btw|fyi|"
    r"by the way|these days|update|note|(?:please )?(?:remember|note)(?: that)?)[,:]? )*",
    re.IGNORECASE,
)
_DENIAL = re.compile(
    r"\b(?:not|never|no(?!,)|nobody|false|untrue|lie|doubt|when|whenever|once|until|before|"
    r"should|will)\b|n['’]t\b|['’]ll\b",
    re.IGNORECASE,
)
_SUBJECT = re.compile(
    rf"(?P<first>[Ii])\b|(?P<user>(?:[Tt]he )?[Uu]ser)\b"
    rf"|[Mm]y (?P<relative>{_RELATIVES})\b(?:,? (?P<called>{NAME}),?)?|(?P<other>{NAME})"
)
_FAVOURITE = re.compile(r"[Mm]y favou?rite ([a-z]{2,20}(?: [a-z]{2,20})?) is ")
_NAMING = re.compile(
    r"(?:[Mm]y name is|[Mm]y name['’]s|I go by|(?:[Pp]lease |You can )?[Cc]all me) "
)
_KIN = re.compile(
    rf"[Mm]y ({_RELATIVES}|{_PETS})(?:['’]s name is| is called| is named) "
    rf"|I have an? ({_RELATIVES}|{_PETS}),? (?:named|called) "
)
_ONE_VALUE = (
    "liv(?:es?|ing) in|resides?|based in|moved|relocated|work(?:s|ing)? (?:at|for|as)|employed|"
    rf"(?:job|{_TRADES}) at|(?:am|m|is|s|comes?|\w+ly) from|born in|married to|favou?rite"
)
_CUE_OF_ONE_VALUE = re.compile(rf"\b(?:{_ONE_VALUE})\b")
_WORDS_OF_ONE_VALUE = "liv|resid|based in|moved|relocated|work|employed| at| from|born|married|favo"
# Most texts have none of these, and cost one scan.
_CUE = re.compile(
    rf"\b(?:{_ONE_VALUE}|stud(?:y|ies|ying) at|speaks?|allergic|(?:dis)?likes?|loves?|enjoys?|"
    r"adores?|fan of|hates?|detests?|prefers?|owns?|plays?|named?|call(?:ed)?|go by|"
    r"quit|resigned|retired|fired|laid off|"
    rf"(?:{_BELONGINGS}|{_TRADES})s?)\b"
)


def may_go_stale(text: str) -> bool:
    """False if `extract` could find no single-valued fact in it. It is much the quicker."""
    text = text[:MOST_CHARACTERS].lower()
    # Plain words are found many times sooner than the pattern, which is tried only around them.
    for word in _WORDS_OF_ONE_VALUE.split("|"):
        at = -1
        while (at := text.find(word, at + 1)) >= 0:
            if _CUE_OF_ONE_VALUE.search(text, max(0, at - 24), at + 16):
                return True
    return False


def extract(
    text: str, speaker: str = USER, *, note: bool = False, year: int | None = None
) -> list[Claim]:
    """What a text, written in `year`, states or ends.

    In a `note`, a sentence with no subject is about the speaker.
    """
    if not _CUE.search(text[:MOST_CHARACTERS].lower()):
        return []
    claims: dict[tuple[str, str, str], Claim] = {}
    for sentence in assertions(text):
        if not _CUE.search(sentence.lower()) or tenses.is_set_in_the_past(sentence, year):
            continue
        for subject, said, start in _statements(sentence, speaker, note, text.islower()):
            predicate, target, target_type, change, ended = said
            if change and tenses.tells_of_long_ago(sentence, year):
                continue
            if len(subject.encode()) > 200 or len(target.encode()) > 200:
                continue
            claim = Claim(
                subject=subject,
                predicate=predicate,
                object=target,
                subject_type="Person",
                object_type=target_type,
                single=is_single_valued(predicate),
                quote=(sentence[start:].partition(GAP)[0] if GAP in sentence else sentence).strip(),
                ended=ended,
            )
            key = subject, predicate, target.lower()
            if key in claims and claims[key].ended != ended:
                del claims[key]
            claims.setdefault(key, claim)
    return list(claims.values())


class _Found(NamedTuple):
    subject: str
    said: _Said
    start: int


def _statements(sentence: str, speaker: str, note: bool, careless: bool) -> Iterator[_Found]:
    # Who a clause without a subject is about, and whether it is in the first person.
    carried: tuple[str, bool] | None = (speaker, False) if note else None
    since, after_ending = 0, False
    for opening in _OPENING.finditer(sentence):
        aside = _ASIDE.match(sentence, opening.end())
        start = aside.end() if aside else opening.end()
        clause = sentence[start:]
        # The "no" of "I no longer live in Oslo, I live in Lima" does not reach the second "I".
        since = start if after_ending and re.match(r"I\b", clause) else since
        if _DENIAL.search(sentence, since, opening.start()):
            return
        found = [(speaker, _Said(*each)) for each in _about_speaker(clause)]
        continues = opening.start() == 0 or "and" in opening[0]
        bare = f" {clause[:1].lower()}{clause[1:]}"
        if carried and continues and (own := _predicates(bare, carried[1], careless)):
            found += [(carried[0], each) for each in own]
        elif subject := _subject(clause, speaker):
            who, first, rest, relative = subject
            own = _predicates(rest, first, careless)
            carried = (who, first) if own else None
            found += [(who, each) for each in own]
            found += (
                [(speaker, _Said(f"has_{relative}", who, "Person"))] if own and relative else []
            )
        else:
            carried = None
        after_ending = any(said.ended for _, said in found)
        is_over = tenses.OVER.search(NEW_CLAUSE.split(clause)[0])
        yield from (_Found(who, said, start) for who, said in found if said.ended or not is_over)


def _subject(clause: str, speaker: str) -> tuple[str, bool, str, str | None] | None:
    """Who, whether in the first person, the words that follow, and how a named one is related."""
    found = _SUBJECT.match(clause)
    if found is None:
        return None
    rest = clause[found.end() :]
    if found["first"] or found["user"]:
        return speaker if found["first"] else USER, bool(found["first"]), rest, None
    if found["relative"] and not found["called"]:
        # "My friend" may be another one each time.
        unique = found["relative"] in ("wife", "husband", "mother", "father", "mom", "mum", "dad")
        return (f"{speaker}'s {found['relative']}", False, rest, None) if unique else None
    name = found["called"] or found["other"]
    return (name, False, rest, found["relative"]) if phrases.is_name(name) else None


def _predicates(rest: str, first: bool, careless: bool) -> list[_Said]:
    # An ending has no type, so that it cannot change what kind of entity a name stands for.
    if left := tenses.departure(rest):
        return [_Said(*left, None, change=True, ended=True)]
    if ceased := tenses.ceased(rest, first):
        found = _affirmed(*ceased, careless)
        whole = found and tenses.is_unqualified(ceased[0].rpartition(found[-1].object)[2])
        return [_Said(*said[:2], None, ended=True) for said in found if whole]
    return _affirmed(rest, first, careless)


def _affirmed(rest: str, first: bool, careless: bool) -> list[_Said]:
    found: list[_Said] = []
    if (lead := _LEAD.match(rest)) is None:
        return found
    for rule in _RULES:
        # Most verbs are never met, and compiling them all costs more than reading a long chat.
        if not any(cue in rest for cue in rule.cues.split("|")):
            continue
        if matched := _verb(rule.verb, first).match(rest, lead.end()):
            words = rest[matched.end() :]
            lax = careless and rule.predicate in ("lives_in", "works_at") and "moved" not in rest
            objects = phrases.careless_place(words) if lax else rule.read(words)
            found += [_Said(rule.predicate, each, rule.type, rule.change) for each in objects]
    return found


def _about_speaker(clause: str) -> list[tuple[str, str, str | None]]:
    if found := _NAMING.match(clause):
        return [(IS_CALLED, name, "Person") for name in phrases.name(clause[found.end() :])]
    if found := _KIN.match(clause):
        kin = found[1] or found[2]
        kind = "Animal" if re.fullmatch(_PETS, kin) else "Person"
        names = phrases.name(clause[found.end() :])
        return [(f"has_{kin.replace(' ', '_')}", name, kind) for name in names]
    found = _FAVOURITE.match(clause)
    # "My favourite part" is of something that was just spoken of.
    if found and not re.search(r"\b(?:part|thing|one|bit|moment|memory|way)\b", found[1]):
        predicate = f"favorite_{found[1].replace(' ', '_').replace('colour', 'color')}"
        return [(predicate, thing, None) for thing in phrases.thing(clause[found.end() :])]
    return []


@cache
def _verb(verb: str, first: bool) -> re.Pattern[str]:
    forms = {
        "~": "" if first else "s",
        "BE": f"(?:{'am' if first else 'is'}|(?<=['’]){'m' if first else 's'}){_ADVERBS}",
        "HAVE": f"(?:have|(?<=['’])ve){_ADVERBS}" if first else f"has{_ADVERBS}",
        "PROPER": NAME,
        "FROM": f"(?: back)?(?: from {NAME})?",
        "STARTED": "(?:started|got) (?:working|a job|a new job)",
        "TRADE": _TRADE,
    }
    spelled = re.sub("|".join(forms), lambda form: forms[form[0]], verb)
    return re.compile(f"(?:{spelled}) ")
