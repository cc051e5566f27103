"""Facts without a model: only what an English sentence states in so many words."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from mnemolog.enrichers import phrases, tenses
from mnemolog.enrichers.habits import habits_in, said_of_something
from mnemolog.enrichers.phrases import NAME
from mnemolog.enrichers.plays import before_a_play
from mnemolog.enrichers.predicates import is_single_valued
from mnemolog.enrichers.profile.texts import read
from mnemolog.enrichers.profile.vocabulary import LANGUAGE
from mnemolog.enrichers.profile.wording import MOST_CHARACTERS as PROFILED
from mnemolog.enrichers.sentences import GAP, MOST_CHARACTERS, NEW_CLAUSE, assertions
from mnemolog.enrichers.verbs import PETS, TRADES, Person, Said, said_by
from mnemolog.events.derived import ANY_VALUE, IS_CALLED, USER, Claim

RELATIVES = (
    "wife|husband|partner|girlfriend|boyfriend|fiancée?|sister|brother|mother|mom|mum|father|dad|"
    "son|daughter|aunt|uncle|cousin|niece|nephew|grandmother|grandfather|grandson|granddaughter|"
    "friend|colleague|boss|manager|roommate|neighbou?r"
)
# "My friend" may be another one each time.
_UNIQUE = ("wife", "husband", "mother", "father", "mom", "mum", "dad")
# How likely a sentence must be to last, for the looser rules to count.
_LIKELY = 0.7

# A statement opens a sentence or follows a conjunction. Any other place may be a subordinate one.
_OPENING = re.compile(
    r"^[-*•\s]*|[,;:] (?:(?:and|but|so) )?| (?:and|but|[-–—]|so(?= i\b)) |—", re.IGNORECASE
)
_ASIDE = re.compile(
    r"(?:(?:and|but|so|also|well|yes|no|yeah|yep|oh|ok|okay|hi|hey|hello|ugh|lol|omg|um|anyway|"
    r"actually|personally|honestly|now|currently|lately|btw|fyi|fwiw|tbh|ps|by the way|these days|"
    r"update|note|heads up|for (?:context|the record)|just so (?:you|u) know|turns out|"
    r"(?:big|good|great|exciting|some) news|(?:please )?(?:remember|note|keep in mind)(?: that)?|"
    r"(?:last|this) (?:week|month|weekend)|yesterday|today|finally|recently|"
    r"I(?:['’]ve| have)?(?: just| recently)? (?:noticed|reali[sz]ed|remembered|found|discovered)"
    r"(?: that| how much)?(?= I\b))[,:!]? )*",
    re.IGNORECASE,
)
_UNTRUE = re.compile(r"(?:it['’]?s|it is) not true that ", re.IGNORECASE)
# After one of these nothing in the sentence is taken.
_CONDITION = re.compile(
    r"\b(?:false|untrue|lie|doubt|when|whenever|once|until|before|should|will)\b|['’]ll\b",
    re.IGNORECASE,
)
# And after one of these, nothing that is joined on by "and".
_NEGATION = re.compile(
    r"\b(?:not|never|no(?!,)|nobody|used to|dont|cant|doesnt)\b|n['’]t\b", re.IGNORECASE
)
_SUBJECT = re.compile(
    rf"(?P<first>[Ii](?=\b|m\b|ve\b))|(?P<user>(?:[Tt]he )?[Uu]ser)\b"
    rf"|(?P<we>[Ww]e(?=\b|ve\b)|[Mm]y (?:{RELATIVES}|family) and [Ii]\b)"
    rf"|[Mm]y (?P<relative>{RELATIVES})\b(?:,? (?P<called>{NAME}),?)?|(?P<other>{NAME})"
)
# "We" may be a firm or all of mankind, so it counts only for what a household shares.
_SHARED = ("lives_in", "owns", "is_a", "is_from", "speaks", "does_not_eat", "follows", "drives")
_SOMEONE_ELSE = re.compile(rf"\b(?:he|she|they|his|her|their|{RELATIVES})\b", re.IGNORECASE)
_FAVOURITE = re.compile(r"[Mm]y (?:favou?rite|fave?) ([a-z]{2,20}(?: [a-z]{2,20})?) is ")
_NAMING = re.compile(
    r"(?:[Mm]y name is|[Mm]y name['’]?s|[Ii] go by|(?:[Pp]lease |[Yy]ou can )?[Cc]all me) "
)
# "I'm Ann, a nurse", but not "I'm Irish, so".
_INTRODUCTION = re.compile(
    r"(?:[Ii]['’]?m|[Ii] am) ([A-Z][a-z]+(?<!ish)(?<!ese)(?<!ian)(?<!can)(?<!ic)(?<!ist)(?<!ed)"
    r"(?<!ing)(?: [A-Z][a-z]+)?)(?:, (?:an? )?| and (?=I\b)|(?= from ))"
)
_NO_NAME = re.compile(
    f"{LANGUAGE}|muslim|hindu|sikh|black|white|latin[oa]|sorry|back", re.IGNORECASE
)
_KIN = re.compile(
    rf"(?:[Mm]y|[Oo]ur) ({RELATIVES}|{PETS})(?:['’]?s name is|(?: is|['’]s) (?:called|named)) "
    rf"|(?:[Ii]|[Ww]e)(?: have|(?: have|['’]?ve)?(?: just)? (?:got|adopted)) an? "
    rf"({RELATIVES}|{PETS}),? (?:named|called) "
)
_NAMED_KIN = re.compile(rf"\b(?:[Mm]y|[Oo]ur) ({RELATIVES}|{PETS})(?: ({NAME})|, ({NAME})[,.])")
_ONE_VALUE = (
    "liv(?:es?|ing) in|resides?|based in|moved|relocated|settled|emigrated|work(?:s|ing)?|employed|"
    rf"job|role|position|hired|joined|started|(?:{TRADES}) at|(?:am|i?m|is|s|re|are|comes?|\w+ly) "
    "from|born|married to|favou?rite|fave?|"
    r"(?:my|our)(?: [\w-]+){1,3}(?: is| are|['’]s)|(?:i['’]?m|am)(?: \w+)? \d\d"
)
_CUE_OF_ONE_VALUE = re.compile(rf"\b(?:{_ONE_VALUE})\b")
_WORDS_OF_ONE_VALUE = (
    "liv|resid|based in|moved|relocated|settled|emigrated|work|employed|job|role|position|hired|"
    "joined|started| at| from|born|married|fav| is | are |'s |’s |'m |’m |im |am "
)
# Most sentences have none of these, and cost one scan.
_CUE = re.compile(
    r"\b(?:liv|resid|based|moved|relocated|settled|emigrated|work|employed|job|hired|joined|started|"
    r"born|married|fav|stud|speak|allerg|like|dislike|love|enjoy|adore|fan of|hate|detest|prefer|"
    r"own|play|name|call|go by|quit|resigned|retired|fired|sacked|laid off|avoid|drive|went|is |"
    r"has |(?:i|im|ive|we|weve|my|our|user)\b)|"
    r"(?:^|[.!?] )(?:\w+s|got|being|m[uo]m|dad|hubby|wife|husband) "
)


def may_go_stale(text: str) -> bool:
    """False if `extract` could find no single-valued fact in it. It is much the quicker."""
    text = text[:MOST_CHARACTERS].lower()
    # Plain words are found many times sooner than the pattern, which is tried only around them.
    for word in _WORDS_OF_ONE_VALUE.split("|"):
        at = -1
        while (at := text.find(word, at + 1)) >= 0:
            if _CUE_OF_ONE_VALUE.search(text, max(0, at - 48), at + 16):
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
    writer = _Writer(speaker, note, is_careless(text), not _SOMEONE_ELSE.search(text, 0, 2000))
    claims: dict[tuple[str, str, str], Claim] = {}
    for sentence in assertions(before_a_play(text)):
        if not _CUE.search(sentence.lower()) or tenses.is_set_in_the_past(sentence, year):
            continue
        found = [*_statements(sentence, writer), *_kin(sentence, speaker)]
        if any(each.is_loose and not each.said.ended for each in found) and not _lasts(
            text, sentence
        ):
            found = [each for each in found if each.said.ended or not each.is_loose]
        for subject, said, start, _ in found:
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
                quote=_quote(sentence, start),
                ended=ended,
            )
            key = subject, predicate, target.lower()
            if key in claims and claims[key].ended != ended:
                del claims[key]
            claims.setdefault(key, claim)
    return endings_first(list(claims.values()))


def endings_first(claims: list[Claim]) -> list[Claim]:
    """So that "I work at Bolt now, I quit my job" does not end the new one."""
    return sorted(claims, key=lambda claim: claim.object != ANY_VALUE)


def is_careless(text: str) -> bool:
    """Whether it has no capital but those that a phone would put in."""
    return not re.search(r"(?<=[\w,] )(?!I\b)[A-Z]", text[:2000]) and (
        text[:1].islower() or not text.rstrip().endswith(".")
    )


class _Writer(NamedTuple):
    speaker: str
    note: bool
    careless: bool
    # The text speaks of nobody else, so news without a subject is the writer's own.
    alone: bool


class _Found(NamedTuple):
    subject: str
    said: Said
    start: int
    is_loose: bool = False


def _lasts(text: str, sentence: str) -> bool:
    at = text.find(sentence.partition(GAP)[0])
    parts = read(text[:PROFILED]).sentences
    return any(
        part.start <= at < part.end and part.topic and part.weight >= _LIKELY for part in parts
    )


def _loosely(clause: str, writer: _Writer, *, opens: bool) -> list[tuple[str, Said]]:
    found = _SUBJECT.match(clause)
    if found and (found["first"] or found["we"] or found["user"]):
        rest = tenses.spelled_out(clause[found.end() :], plural=bool(found["we"]))
        said = habits_in(rest, not found["user"])
        # "We are a bakery" does not say what the speaker is.
        return [
            (writer.speaker, s)
            for s in said
            if not (found["we"] and s.object.startswith(("a ", "an ")) and s.predicate == "is")
        ]
    if told := said_of_something(clause, writer.speaker):
        return told
    # A note says "Takes insulin", and quick typing "got two cats". "Take this" is an order.
    bare = f" {clause[:1].lower()}{clause[1:]}"
    is_typed = writer.alone and re.match(r" (?:got|live) ", bare)
    bare = re.sub("^ got ", " have ", bare)
    said = habits_in(bare, bool(is_typed)) if opens and (is_typed or writer.note) else []
    return [(writer.speaker, each) for each in said]


def _quote(sentence: str, start: int) -> str:
    return (sentence[start:].partition(GAP)[0] if GAP in sentence else sentence).strip()


def _statements(sentence: str, writer: _Writer) -> Iterator[_Found]:
    speaker, careless = writer.speaker, writer.careless
    # Who a clause without a subject is about.
    carried = (speaker, Person(careless=careless)) if writer.note else None
    since = 0
    for opening in _OPENING.finditer(sentence):
        aside = _ASIDE.match(sentence, opening.end())
        start = aside.end() if aside else opening.end()
        if _CONDITION.search(sentence, 0, opening.start()):
            return
        is_joined = "and" in opening[0]
        since = since if is_joined else opening.end()
        clause = sentence[start:]
        bare = tenses.spelled_out(f" {clause[:1].lower()}{clause[1:]}")
        if is_joined and not carried and _NEGATION.search(sentence, since, opening.start()):
            continue
        found = [(speaker, Said(*each)) for each in _about_speaker(clause, careless)]
        found += [(speaker, each) for each in _introduced(clause)]
        if carried and (opening.start() == 0 or is_joined) and (own := said_by(bare, carried[1])):
            found += [(carried[0], each) for each in own]
        elif told := _told(clause, writer):
            who, person, own = told
            # In "I don't live in Oslo and work at Acme", the "don't" may cover both.
            is_denied = any(said.ended and not said.change for said in own)
            carried = (who, person) if own and not is_denied else None
            found += [(who, each) for each in own]
        else:
            carried = None
            if opening.start() == 0 and writer.alone:
                terse = re.sub(r"^(?= (?:based in|allergic to|originally from) )", " am", bare)
                news = said_by(terse, Person(True, True, careless))
                found += [(speaker, each) for each in news if each.change or terse != bare]
        is_over = tenses.OVER.search(NEW_CLAUSE.split(clause)[0])
        loose = [] if found else _loosely(clause, writer, opens=opening.start() == 0)
        yield from (
            _Found(who, said, start, not found)
            for who, said in found or loose
            if said.ended or not is_over or said.predicate.startswith("does_not")
        )


def _told(clause: str, writer: _Writer) -> tuple[str, Person, list[Said]] | None:
    """A clause's subject, if it has one that can be named, and what it says of that."""
    if untrue := _UNTRUE.match(clause):
        told = _told(clause[untrue.end() :], writer)
        over = [Said(*s[:2], None, ended=True) for s in told[2] if not s.ended] if told else []
        return told and (told[0], told[1], over)
    if (found := _SUBJECT.match(clause)) is None:
        return None
    we, name = bool(found["we"]), found["called"] or found["other"]
    if found["first"] or found["user"] or we:
        who = USER if found["user"] else writer.speaker
    elif found["relative"] in _UNIQUE and not name:
        who = f"{writer.speaker}'s {found['relative']}"
    elif name and phrases.is_name(name):
        who = name
    else:
        return None
    person = Person(bool(found["first"]) or we, found[0].lower() == "we", writer.careless)
    rest = tenses.spelled_out(clause[found.end() :], plural=we)
    own = said_by(rest, person)
    if person.vague:
        own = [said for said in own if said.predicate in _SHARED and " based " not in rest]
    # "Just" and "Finally" look like names at the start of a sentence.
    return None if found["other"] and not own else (who, person, own)


def _about_speaker(clause: str, careless: bool) -> list[tuple[str, str, str | None]]:
    def names(rest: str) -> list[str]:
        return phrases.name(rest) or (phrases.careless_name(rest) if careless else [])

    if found := _NAMING.match(clause):
        # Without a capital, "call me back" would give a name.
        named = phrases.name if "all me" in found[0] else names
        return [(IS_CALLED, name, "Person") for name in named(clause[found.end() :])]
    if found := _KIN.match(clause):
        return [_relation(found[1] or found[2], name) for name in names(clause[found.end() :])]
    found = _FAVOURITE.match(clause)
    # "My favourite part" is of something that was just spoken of.
    if found and not re.search(r"\b(?:part|thing|one|bit|moment|memory|way)\b", found[1]):
        predicate = f"favorite_{found[1].replace(' ', '_').replace('colour', 'color')}"
        return [(predicate, thing, None) for thing in phrases.thing(clause[found.end() :])]
    return []


def _introduced(clause: str) -> list[Said]:
    found = _INTRODUCTION.match(clause)
    if not found or _NO_NAME.match(found[1]) or not phrases.is_name(found[1]):
        return []
    rest = clause[found.end() :]
    more = said_by(f" am{rest}" if rest.startswith(" from") else f" am a {rest}", Person(True))
    return [Said(IS_CALLED, found[1], "Person"), *more]


def _kin(sentence: str, speaker: str) -> Iterator[_Found]:
    """ "My daughter Ann" says who Ann is, wherever it stands."""
    for found in _NAMED_KIN.finditer(sentence):
        name = found[2] or found[3]
        if phrases.is_name(name) and not re.search(r"\b(?:died|passed|late|lost)\b", sentence):
            yield _Found(speaker, Said(*_relation(found[1], name)), found.start())


def _relation(kin: str, name: str) -> tuple[str, str, str]:
    return f"has_{kin.replace(' ', '_')}", name, "Animal" if re.fullmatch(PETS, kin) else "Person"
