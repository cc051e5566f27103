"""How far a chat model's fact is believed.

One whose words are not in the text, or that the text contradicts, is dropped. One that the text is
seen to state is sure. Any other is doubtful: it is kept, but never replaces or ends a sure one.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from pydantic import ValidationError

from mnemolog.enrichers import phrases, places, tenses
from mnemolog.enrichers.facts.endings import ends, ends_whatever_holds, unnamed_end
from mnemolog.enrichers.facts.evidence import (
    EVIDENCE,
    FILLERS,
    GONE,
    KIN,
    NEGATIVE,
    NOT,
    PASSING,
    SYNONYMS,
    TASTES,
    Evidence,
    is_a_name,
    is_a_trade,
    words,
)
from mnemolog.enrichers.facts.statements import Statement, Verdict, statement_of, subject_of
from mnemolog.enrichers.facts.texts import MOST_CLAIMS
from mnemolog.enrichers.predicates import is_single_valued, predicate_of
from mnemolog.enrichers.profile.wording import spelled_plainly
from mnemolog.enrichers.prompts import Passage, Proposed
from mnemolog.enrichers.rules import endings_first
from mnemolog.enrichers.verbs import PETS
from mnemolog.events.derived import ANY_VALUE, Claim
from mnemolog.recall.words import telling_terms

_NOT_NOW = words(
    r"""used to|no longer|formerly|former|ex|previously|once|was(?! born| \w+ed)|were|had|lived|
    worked|quit|left|sold|stopped|will|(?<=['’])ll|going to|gonna|plan\w*|want\w*|hop\w+|need\w*|
    considering|thinking|trying|looking|apply\w*|interview\w*|almost|nearly|moving|should|let['’]?s|
    miss|rejected|declined|turned down"""
)
_NEGATED = words(f"{NOT}|without|instead of|rather than|(?<!moved )over|than|except")
_ANOTHER_TIME = words(r"next (?:week|month|year)|tomorrow|soon|any ?more|for a (?:while|bit)")
_FOR_NOW = re.compile(
    r"^[^,.;]*\b(?:dreams?|trip|holiday|vacation|conference|sprint|for (?:the|a) (?:day|week)\w*)"
)
_FOREIGN_NOT = words("nicht|keine?|pas|no|non|não|niet|nie|inte|ikke|не")
_TRAVEL = words(
    r"""visit\w*|trip|travel\w*|holiday|vacation|went|go(?:ing)?|fl[iey]\w+|fly|from|about|weekend|
    conference|hotel|staying|been|born|love|like|meeting|office|until"""
)
_AFTER_A_VALUE = re.compile(
    r"\s*(?:[^\w\s'’-]|-\s|$)| (?:and|but|so|because|since|for|in|on|at|with|now|every|these|as|"
    r"btw|lol|too|by|to|from)\b"
)
# As in "My shell is fish" and "We deploy to Heroku".
_A_SETUP = re.compile(
    r"(?:\b(?:is|are|on|in|through|under|via)|\b(?:i|we) \w+ (?:to|with)) $", re.I
)
_FILLERS = {*telling_terms("always usually still really now currently actually mostly normally")}


class Checked(NamedTuple):
    sure: list[Claim]
    doubtful: list[Claim]
    unfounded: int


def check_all(facts: Sequence[Proposed], passage: Passage, single: Collection[str]) -> Checked:
    """`single` names further predicates that hold one value."""
    found = [check(fact, passage, single) for fact in facts[:MOST_CLAIMS]]

    def those(verdict: Verdict) -> list[Claim]:
        claims = (each[0] for each in found if each and each[1] == verdict)
        return endings_first(list({str(claim).casefold(): claim for claim in claims}.values()))

    return Checked(those("sure"), those("doubtful"), found.count(None))


def check(
    fact: Proposed, passage: Passage, single: Collection[str] = ()
) -> tuple[Claim, Verdict] | None:
    """The claim in the text's own words, and how far it is believed. None if it is not at all."""
    predicate = predicate_of(fact.predicate)
    predicate = SYNONYMS.get(predicate, predicate)
    subject = subject_of(fact.subject, passage)
    is_single, ended = is_single_valued(predicate, single), fact.action == "end"
    value = re.sub(r"^(?:an?|my|our) ", "", fact.object.strip(" .,!"), flags=re.IGNORECASE)
    said = statement_of(value, fact.quote, passage)
    if said is None and ended and is_single and (said := unnamed_end(predicate, fact, passage)):
        value = ANY_VALUE
    if subject is None or said is None:
        return None
    if value == ANY_VALUE:
        # In "They let me go", the one that it is about is not the subject.
        is_mine = subject == passage.speaker and " me" in said.value
        verdict = _least(
            said.stance if is_mine else said.verdict_on(subject),
            ends_whatever_holds(predicate, said),
        )
    elif ended:
        value, verdict = said.value, _least(said.verdict_on(subject), ends(predicate, said))
    else:
        value, verdict = _whole(predicate, said), _states(subject, predicate, said, passage)
    if verdict is None or value.casefold() == subject.casefold():
        return None
    known = EVIDENCE.get(predicate)
    is_person = subject.partition("'s ")[0] == passage.speaker
    kind = (known and known.type) or _type(fact.object_type)
    try:
        claim = Claim(
            subject=subject,
            predicate=predicate,
            object=value,
            subject_type="Person" if is_person else _type(fact.subject_type),
            object_type=None if ended else kind,
            single=is_single,
            quote=said.quote,
            ended=ended,
        )
    except ValidationError:
        return None
    return claim, verdict


def _states(subject: str, predicate: str, said: Statement, passage: Passage) -> Verdict:
    if kin := re.fullmatch(rf"has_({KIN})", predicate):
        return _names_kin(kin[1], subject, said)
    known = EVIDENCE.get(predicate)
    if not said.is_english:
        suits = known.suits(said.value) if known and known.type else True
        is_denied = _FOREIGN_NOT.search(said.before) and predicate not in NEGATIVE
        return _least(said.verdict_on(subject), "doubtful" if suits and not is_denied else None)
    if known and known.frame:
        return _least(said.verdict_on(subject), _by_frame(predicate, known, said, passage))
    if _is_not_so(predicate, said, passage):
        return None
    verdict = _by_evidence(predicate, known, said) if known else _by_its_words(predicate, said)
    return _least(said.verdict_on(subject), verdict)


def _by_frame(predicate: str, known: Evidence, said: Statement, passage: Passage) -> Verdict:
    """A value that may replace another is sure only in words that can mean little else."""
    assert known.frame and known.asks
    is_framed = any(map(known.frame.fullmatch, said.predications))
    is_a_job = predicate == "works_as" and is_framed and said.value.count(" ") < 4
    if not (is_a_job or known.suits(said.value)) or (known.type and not said.is_written_as_a_name):
        return None
    is_a_town = places.is_listed(said.value.partition(",")[0])
    if said.question:
        is_clear = known.type != "Place" or is_a_town or not said.value.islower()
        return "sure" if is_clear and known.asks.search(spelled_plainly(said.question)) else None
    # "I left Acme for Bolt" has a word of the past, and is news.
    is_news = is_framed and re.search(r"\b(?:left|quit) .* for $", said.before)
    if _is_not_so(predicate, replace(said, before="") if is_news else said, passage):
        return None
    if _FOR_NOW.search(said.rest) or ("moved" in said.clause and phrases.is_bygone(said.rest)):
        return None
    if is_framed and PASSING.search(said.rest) and re.search(r"ing \w+ $", said.before):
        return None
    # One joins a gym too.
    is_a_club = said.before.endswith("joined ") and not re.search(
        r"\b(?:as|quit|left|job)\b", said.sentence
    )
    if (is_framed and not is_a_club) or _is_said_otherwise(predicate, said, is_a_town):
        return "sure"
    if not (said.is_personal or said.is_of_a_name) or (
        known.joint and not known.joint.search(said.before)
    ):
        return None
    if predicate == "lives_in":
        return "doubtful" if is_a_town and not _TRAVEL.search(said.sentence) else None
    return "doubtful" if known.cue.search(said.clause) else None


def _is_said_otherwise(predicate: str, said: Statement, is_a_town: bool) -> bool:
    """As in "Bolt hired me", "I'm a nurse" and "We're up in Oslo now"."""
    told = said.predications[0]
    if predicate == "works_at":
        return not said.before.strip() and bool(re.match(r" (?:just )?hired me\b", said.rest))
    if predicate == "works_as":
        return is_a_trade(said.value) and bool(re.fullmatch(f"{FILLERS}an?", told))
    # One who is just "in Oslo now" may be on a trip.
    there = rf"{FILLERS}(?:(?:up|down) in\| now|(?:(?:up|down|back) )?in\| (?:for good|these days))"
    return predicate == "lives_in" and is_a_town and bool(re.match(there, f"{told}|{said.rest}"))


def _is_not_so(predicate: str, said: Statement, passage: Passage) -> bool:
    """Whether it is denied, or is said of another time."""
    clause = said.clause
    if predicate in NEGATIVE or re.search("not|never|no_", predicate):
        cues = list(EVIDENCE["dislikes"].cue.finditer(clause))
        clause = clause[cues[-1].end() :] if cues else clause
    is_dated = predicate != "born_in" and (
        tenses.is_set_in_the_past(said.sentence, passage.date.year)
        or (
            re.search(r"\b\w+ed\b", clause)
            and tenses.tells_of_long_ago(said.sentence, passage.date.year)
        )
    )
    return bool(
        is_dated
        or _NEGATED.search(clause)
        or _NOT_NOW.search(said.clause if "used to" in said.clause else clause)
        or _ANOTHER_TIME.search(said.rest)
        or GONE.search(said.rest)
    )


def _by_evidence(predicate: str, known: Evidence, said: Statement) -> Verdict:
    if not known.suits(said.value) or (known.type and not said.is_written_as_a_name):
        # No list has every illness or trade.
        is_direct = re.fullmatch(f"{FILLERS}(?:have|has|an?)", said.predications[0])
        is_open = predicate in ("has_condition", "is_a") and " " not in said.value
        return "doubtful" if is_open and is_direct and _is_whole(said) and said.lasts else None
    if said.question:
        return "sure" if known.cue.search(said.question) else None
    is_joined = known.joint is None or known.joint.search(said.before)
    # In "a nut allergy" the cue comes after.
    after = said.rest[:16] if predicate == "allergic_to" else ""
    is_cued = bool(known.cue.search(said.clause) or known.cue.search(after))
    if predicate in ("uses", "owns"):
        is_its_object = (
            not _terms(known.cue.split(said.clause)[-1].rpartition(" and ")[2]) - _FILLERS
        )
        if not (is_cued and is_its_object):
            is_stated = said.lasts and _A_SETUP.search(said.before) and _is_whole(said)
            return "doubtful" if is_stated and predicate == "uses" else None
    if predicate in TASTES:
        is_cued = _taste(said.clause) == ("dislikes" if predicate in NEGATIVE else "likes")
    return "sure" if is_cued and is_joined else None


def _taste(clause: str) -> str | None:
    """Whether the last word of liking or disliking is the one or the other."""
    found = [
        (match.end(), name == "dislikes", name)
        for name in ("likes", "dislikes")
        for match in EVIDENCE[name].cue.finditer(clause)
    ]
    return max(found)[2] if found else None


def _by_its_words(predicate: str, said: Statement) -> Verdict:
    """A predicate of the model's own is sure if the text says "I <predicate> <value>" in effect.

    If its words are in the text in some other way, it was put together from bits of the sentence.
    """
    own = set(telling_terms(predicate.replace("_", " ").replace("favorite", "favorite favourite")))
    if not (phrases.stands_alone(said.value) and _is_whole(said)) or own <= _terms(said.value):
        return None
    if said.question:
        return "sure" if own & _terms(said.question) else "doubtful"
    if PASSING.search(said.sentence) or not (said.is_personal or said.is_of_a_name):
        return None
    between = _terms(said.since_subject) - _FILLERS
    if between and between <= own:
        return "sure" if said.lasts or predicate.startswith("favorite_") else None
    return "doubtful" if said.lasts and own.isdisjoint(_terms(said.sentence)) else None


def _is_whole(said: Statement) -> bool:
    """Whether the value ends where its phrase does."""
    return _AFTER_A_VALUE.match(said.rest) is not None


def _terms(text: str) -> set[str]:
    return set(telling_terms(text))


def _names_kin(kin: str, subject: str, said: Statement) -> Verdict:
    """ "My dog Rex" says who Rex is, even in a question."""
    if not (is_a_name(said.value) and said.is_written_as_a_name) or GONE.search(said.sentence):
        return None
    kind = rf"(?:{PETS}|pup)" if re.fullmatch(f"{PETS}|pet", kin) else rf"(?:{kin}|{KIN})"
    named = rf"\b{kind}(?:['’]?s)?,?(?: (?:name|is|called|named))* $"
    if re.search(named, said.before, re.IGNORECASE) or re.match(
        rf",? (?:is )?(?:my|our) (?:\w+ )?{kind}\b", said.rest, re.IGNORECASE
    ):
        is_own = re.search(r"\b(?:my|our|i|we)\b", said.sentence, re.IGNORECASE)
        return "sure" if is_own and subject == said.speaker else said.verdict_on(subject)
    if said.question:
        return "sure" if re.search(rf"\b{kind}", said.question, re.IGNORECASE) else None
    is_near = re.search(rf"\b{kin}", said.sentence, re.IGNORECASE) or not said.is_english
    return _least(said.verdict_on(subject), "doubtful" if is_near else None)


def _whole(predicate: str, said: Statement) -> str:
    """Who dislikes "films with gore" does not dislike "films"."""
    longer = phrases.thing(said.value + said.rest) if predicate in TASTES else []
    goes_on = re.match(r" (?:with|without|that|which|who|in|on|of|from|\w+ing)\b", said.rest)
    return longer[0] if longer and goes_on and said.is_english else said.value


def _least(one: Verdict, other: Verdict) -> Verdict:
    return one and other and ("sure" if one == other == "sure" else "doubtful")


def _type(name: str) -> str | None:
    return "".join(word[0].upper() + word[1:] for word in re.findall(r"[^\W_]+", name[:40])) or None
