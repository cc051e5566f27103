"""What the words that follow a subject say of it: the rules' table of verbs."""

import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from mnemolog.enrichers import phrases, places, tenses
from mnemolog.enrichers.phrases import NAME
from mnemolog.enrichers.profile.vocabulary import LANGUAGE
from mnemolog.enrichers.sentences import NEW_CLAUSE
from mnemolog.enrichers.tenses import ADVERBS

PETS = "dog|puppy|puppies|cat|kitten|rabbit|hamster|parrot|turtle|horse|snake|guinea pig"
TRADES = (
    "nurse|doctor|dentist|surgeon|teacher|professor|student|engineer|developer|programmer|designer|"
    "architect|scientist|researcher|analyst|lawyer|accountant|manager|consultant|writer|editor|"
    "journalist|artist|musician|photographer|chef|pilot|farmer|electrician|plumber|mechanic|"
    "therapist|pharmacist|librarian|freelancer|paramedic|midwife|vet|translator|carpenter|baker|"
    "barista|cashier|driver|officer|firefighter|lecturer|tutor|illustrator|recruiter|apprentice|"
    "technician|receptionist|psychologist|physiotherapist|attorney|solicitor|director|founder|"
    "lead"
)
DIETS = "vegetarian|vegan|pescatarian|pescetarian"
_BELONGINGS = f"{PETS}|car|truck|bike|bicycle|motorcycle|boat|house|piano|guitar"
_PLAYED = (
    "piano|guitar|violin|cello|drums|bass|flute|clarinet|saxophone|trumpet|chess|tennis|golf|"
    "football|soccer|basketball|baseball|volleyball|hockey|rugby|cricket|badminton"
)
# Only those that last.
_ILLNESS = (
    "(?:type (?:[12]|one|two) )?diabetes|asthma|epilepsy|arthritis|adhd|ADHD|dyslexia|eczema|"
    r"psoriasis|migraines|hypertension|high (?:blood pressure|cholesterol)|ibs|IBS|gout|"
    r"co?eliac(?: disease)?|[Cc]rohn['’]?s(?: disease)?|osteoporosis|glaucoma|hypothyroidism|"
    r"(?:lactose|gluten) intolerance|sleep apno?ea"
)
_AFFLICTED = (
    r"(?:type (?:[12]|one|two) )?diabetic|asthmatic|epileptic|dyslexic|autistic|co?eliac|deaf|"
    r"(?:lactose|gluten)[ -]intolerant|(?:\w+-\w+ )?colou?r[ -]?blind|hard of hearing"
)
_COUNT = "an?|one|two|three|four|five|[1-9]"
_NOUN_ENDS = (
    r"(?=\s*(?:[.,!;:(]|$)| (?:and|but|named|called|who|at|in|with|from|now|too|so|due|"
    r"because|btw|lol|any ?more)\b)"
)
_MODIFIER = r"(?!(?:no|not|former|ex|retired|aspiring|future|bad|terrible|toy|of|for|to)\b)[\w-]+ "
_TRADE = rf"(?:{_MODIFIER}){{0,2}}(?:{TRADES})"
_BELONGING = rf"(?:an? |(?=(?:{_COUNT}) ))((?:{_MODIFIER}){{0,2}}(?:{_BELONGINGS})s?)"
_NEW_JOB = r"(?:an? |my )?(?:new )?(?:job|role|position)"
_GOT = "(?:HAVE )?(?:started|got|gotten|landed|accepted|took|taken|began)"
# With one of these, a move to a name that is no known town may be one between products.
_OF_WORK = re.compile(
    r"\b(?:repo|servers?|deploy\w*|host\w*|team|app|stack|code\w*|database|cloud|prod|api|site|"
    r"billing|plan|account|editor|software|tools?)\b",
    re.IGNORECASE,
)
_NOT_FOR_GOOD = re.compile(
    r"^[^,.;]* (?:today|tonight|this (?:morning|afternoon|week)|in my (?:dreams|head))\b"
)


class Person(NamedTuple):
    """The grammar of a subject. `careless` is for a writer who gives names no capitals."""

    first: bool = False
    # It is "we", or is left out, so a move may be a team's.
    vague: bool = False
    careless: bool = False


class Said(NamedTuple):
    predicate: str
    object: str
    object_type: str | None
    # It tells of a change, and one of long ago says nothing about today.
    change: bool = False
    ended: bool = False


class _Rule(NamedTuple):
    """In `verb`, ~ is the third person's s. `_verb` spells out the words in capitals.

    The rule is tried only on words that hold one of its `cues`.
    """

    predicate: str
    cues: str
    verb: str
    read: Callable[[str], list[str]]
    type: str | None = None
    change: bool = False


def _matching(pattern: str) -> Callable[[str], list[str]]:
    return lambda rest: [found[1]] if (found := re.match(pattern + _NOUN_ENDS, rest)) else []


def _place(predicate: str, cues: str, verb: str) -> _Rule:
    return _Rule(predicate, cues, verb, phrases.place, "Place")


def _taste(predicate: str, cues: str, verb: str) -> _Rule:
    return _Rule(predicate, cues, verb, phrases.things)


_RULES = (
    _place("lives_in", "liv|resid|based", "(?:live~|reside~|(?:BE|HAVE been) living|BE based) in"),
    _Rule(
        "lives_in",
        "moved|relocated|settled|emigrated",
        "(?:HAVE )?(?:(?:moved|relocated|emigrated)FROM to|settled in)",
        phrases.destination,
        "Place",
        True,
    ),
    _Rule(
        "works_at",
        "work|employed",
        "(?:work~|(?:BE|HAVE been) working|BE employed)(?: (?:full|part)[ -]time)? (?:at|for|by)",
        phrases.name,
        "Company",
    ),
    _Rule("works_at", " at ", "(?:work~ as|BE) (?:an?|the) TRADE at", phrases.name, "Company"),
    _Rule(
        "works_at",
        "start|job|role|position|hired",
        f"(?:{_GOT} {_NEW_JOB}(?: as an? ROLE)? (?:at|with)|(?:HAVE )?started(?: work(?:ing)?)?"
        "(?: as an? ROLE)? at|(?:HAVE )?started working for|(?:got|was|HAVE been) hired (?:at|by)|"
        "(?:HAVE (?:got )?a )?new job at)",
        phrases.employer,
        "Company",
        True,
    ),
    _Rule("works_at", "joined", "(?:HAVE )?joined", _matching(f"({NAME}) as .+"), "Company", True),
    _Rule("works_as", "work", "(?:work~|BE working)(?: (?:at|for) PROPER)? as an?", phrases.role),
    _Rule(
        "works_as",
        " as a",
        f"(?:{_GOT} {_NEW_JOB}|(?:HAVE )?started working)(?: at PROPER)? as an?",
        phrases.role,
        change=True,
    ),
    _Rule("is_a", " a | an ", "BE an?", _matching(f"({_TRADE}|(?:strict )?(?:{DIETS}))")),
    _Rule("is_a", DIETS, "BE", _matching(f"({DIETS})")),
    _Rule("is_a", DIETS, "(?:went|HAVE gone)", _matching(f"({DIETS})"), change=True),
    _place("is_from", " from ", "(?:BE|come~) from"),
    _place("born_in", "born", "was born(?: and raised)? in"),
    _Rule("studies_at", "stud", "(?:study|studies|BE studying) at", phrases.name),
    _Rule("married_to", "married to", "BE married to", phrases.name, "Person"),
    _Rule("speaks", "speak", "speak~(?: fluent)?", phrases.names),
    _taste("allergic_to", "allerg", "BE allergic to|HAVE an? (?:DEGREE )?allergy to"),
    _Rule("allergic_to", "allergy", "HAVE an?(?: DEGREE)?", _matching(r"(\w+(?: nut)?) allergy")),
    _Rule(
        "has_condition",
        "ha|diagnosed",
        "HAVE(?: got)?|was diagnosed with",
        _matching(f"({_ILLNESS})"),
    ),
    _Rule("is", "am |is ", "BE", _matching(f"({_AFFLICTED})(?! in )")),
    _Rule("follows", "diet", "(?:follow~|BE on) an?", _matching(r"((?:[\w-]+ ){1,5}diet)")),
    _taste(
        "likes",
        "like|love|enjoy|adore|fan of|into|drawn|fond|passion|gravit",
        "like~|love~|enjoy~|adore~|BE a (?:DEGREE )?fan of|BE (?:fond of|passionate about)|"
        "(?:BE|HAVE (?:been|gotten|got|found myself)ADVERBS)(?: more)? (?:into|drawn to)|"
        "HAVE a (?:DEGREE )?passion for|gravitate~ towards?|HAVE (?:liked|loved)",
    ),
    _taste(
        "dislikes",
        "dislike|hate|detest|despise|loathe|not |aversion|distaste|disdain",
        r"dislike~|hate~(?! to\b)|detest~|despise~|loathe~|can not stand|"
        "DO notADVERBS (?:like|enjoy|care for)|"
        "BE notADVERBS (?:(?:much of )?a (?:DEGREE )?fan of|into|keen on|fond of|interested in)|"
        "HAVE an? (?:DEGREE )?(?:aversion to|(?:dislike|distaste|disdain) (?:of|for))",
    ),
    _taste("prefers", "prefer", "prefer~|HAVE a (?:DEGREE )?preference for"),
    _taste("avoids", "avoid|clear|away", "(?:try to )?(?:avoid~|steer~ clear of|stay~ away from)"),
    _taste("refuses", "refuse", "refuse~(?= to (?!believe|accept|think|let|give))"),
    _taste("does_not_eat", "eat", "(?:DO not|can not|never) eat~?"),
    _taste("does_not_drink", "drink", "(?:DO not|can not|never) drink~?"),
    _taste(
        "fears", "afraid|terrified|fear", "BE (?:afraid|terrified) of|HAVE an? (?:DEGREE )?fear of"
    ),
    _Rule("owns", "own", r"own~(?! up\b)", phrases.possession),
    _Rule("owns", "have |has ", "HAVE(?: got)?", _matching(_BELONGING)),
    _Rule("drives", "drive", "drive~(?= an? )", phrases.possession),
    _Rule("plays", "play", "play~(?: the)?", _matching(f"({_PLAYED})")),
)
_LEAD = re.compile(rf"{ADVERBS}(?: do(?! not))? ")
# These are denials in form, and facts of their own.
_NEGATIVE = ("dislikes", "does_not_eat", "does_not_drink")


def said_by(rest: str, person: Person) -> list[Said]:
    """`rest` is what follows the subject, as `tenses.spelled_out` gives it."""
    # An ending has no type, so that it cannot change what kind of entity a name stands for.
    if left := tenses.departures(rest, careless=person.careless):
        return [Said(*each, None, change=True, ended=True) for each in left]
    stated = _affirmed(rest, person)
    if not (denied := tenses.denied(rest, person.first)):
        return stated
    words, first = denied
    found = _affirmed(words, person._replace(first=first))
    whole = found and tenses.is_unqualified(words.rpartition(found[-1].object)[2])
    over = [Said(*s[:2], None, ended=True) for s in found if whole and not s.change]
    negative = [said for said in stated if said.predicate in _NEGATIVE]
    return over if over and (tenses.OVER.search(rest) or not negative) else negative


def _affirmed(rest: str, person: Person) -> list[Said]:
    found: list[Said] = []
    if (lead := _LEAD.match(rest)) is None:
        return found
    for rule in _RULES:
        # Most verbs are never met, and compiling them all costs more than reading a long chat.
        if not any(cue in rest for cue in rule.cues.split("|")):
            continue
        if matched := _verb(rule.verb, person.first).match(rest, lead.end()):
            objects = _objects(rule, rest[matched.end() :], person)
            found += [Said(rule.predicate, each, rule.type, rule.change) for each in objects]
    return found


def _objects(rule: _Rule, words: str, person: Person) -> list[str]:
    if rule.type and not rule.change and _NOT_FOR_GOOD.search(NEW_CLAUSE.split(words)[0]):
        return []
    found = rule.read(words)
    if rule.predicate == "speaks" and person.careless:
        return found or [each for each in phrases.things(words) if re.fullmatch(LANGUAGE, each)]
    if rule.predicate == "lives_in" and rule.change:
        # Either sign alone leaves a known town, and both together leave nothing.
        origin = re.search(r" from (\w+)", words)
        is_from_a_tool = origin and origin[1].islower() and not places.is_listed(origin[1])
        doubts = person.vague + bool(is_from_a_tool or _OF_WORK.search(words))
        return [place for place in found if doubts <= places.is_listed(place)]
    is_lax = rule.read in (phrases.place, phrases.name, phrases.employer)
    if found or (person.vague and not rule.change) or not (person.careless and is_lax):
        return found
    names = [] if rule.change and phrases.is_bygone(words) else phrases.careless_name(words)
    if rule.predicate == "lives_in":  # One lives in spreadsheets too.
        return [name for name in names if not name.endswith("s")]
    return names if rule.predicate == "works_at" else []


@cache
def _verb(verb: str, first: bool) -> re.Pattern[str]:
    forms = {
        "~?": "s?",
        "~": "" if first else "s",
        "ADVERBS": ADVERBS,
        "BE": f"{'am' if first else 'is'}{ADVERBS}",
        "HAVE": f"{'have' if first else 'has'}{ADVERBS}",
        "DO": "do" if first else "does",
        "DEGREE": "(?:very )?(?:big|huge|strong|deep|real|intense|severe|serious|mild|bad|slight)",
        "PROPER": NAME,
        "FROM": rf"(?: back| house| over| out| up| down)?(?: from (?:{NAME}|\w+(?: \w+)?))?",
        "TRADE": _TRADE,
        "ROLE": r"[\w-]+(?: [\w-]+){0,2}",
    }
    spelled = re.sub("|".join(map(re.escape, forms)), lambda form: forms[form[0]], verb)
    return re.compile(f"(?:{spelled}) ")
