"""Whether one record changes what an earlier one says.

A wrong "updates" costs a line of a prompt, and a wrong "replaces" takes a true statement out of the
profile. So the first is given on a hint, and the second only for plain words.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from mnemolog.caches import memoized_text
from mnemolog.enrichers.profile import lasting
from mnemolog.enrichers.profile.instructions import MATTERS
from mnemolog.enrichers.profile.reading import DISOWNED, Part, Reading
from mnemolog.enrichers.profile.vocabulary import EVERYDAY, PEOPLE, PETS, TRADE
from mnemolog.enrichers.profile.wording import cue, spelled_plainly
from mnemolog.enrichers.sentences import SENTENCE_END
from mnemolog.events.derived import Effect
from mnemolog.recall.words import telling_terms

# How rare a term is in its space, from near 0 to 1.
Rarity = Callable[[str], float]

_EVERYDAY = frozenset(telling_terms(EVERYDAY))
# The sum of shared terms' rarities needed to link a change to a statement, and to other text.
_TO_A_STATEMENT, _TO_ANY = 0.6, 1.4
# From this score up, an update is followed to the assistant's reply as well.
FIRM = 0.9
INSTRUCTION = "instruction"
# The least score of two instructions on one matter.
SAME_MATTER = 10
# The probabilities at which the classifier is trusted with some, and little, other evidence.
LIKELY, SURE = 0.3, 0.5
# The weight from which two similarly worded statements count as two values of one attribute.
_RESTATED = 0.65
_SHORT_CORRECTION = 5
_BARE_TERMS = 4
# An assistant repeats what it was told within this many characters, if at all.
_REPLY = 400

# Attributes with one value per person. Those in `_STATED` give the value explicitly.
_STATED = {
    "home": cue(f"{lasting.LIVES}|{lasting.MOVED}"),
    "employer": cue(lasting.WORKS_AT),
    "trade": cue(lasting.WORKS_AS),
    "name": cue(lasting.CALLED),
}
_HINTED = {"diet": cue(lasting.DIET), "vehicle": cue(lasting.DRIVES)}
# Much may be said of these without conflict, until the second kind of words ends it.
_ENDING = {
    "job": (
        cue(f"{lasting.WORKS_AT}|{lasting.WORKS_AS}|{TRADE} at|my job|{lasting.NEW_WORK}"),
        cue(lasting.NEW_WORK),
    ),
    "partner": (
        cue(f"wife|husband|partner|(?:girl|boy)friend|fianc\\w+|{lasting.PARTNER}"),
        cue(lasting.PARTNER),
    ),
}
_MY_THING = cue(r"(?:my|our) (?:new |current )?(\w+(?: \w+){0,2}?) (?:is|are)")
_SOMEONE = cue(f"{PEOPLE}|{PETS}|^day$")
_INSIDE_A_WORD = re.compile(r"(?<=\w);(?=\w)")
_DIGIT = re.compile(r"\d")
_MOVED_IN = re.compile(r"(?:i|we) moved to [\w ]{1,30} in ((?:19|20)\d\d)")
_LEFT_PLACE = re.compile(r"(?:i|we) no longer live in (\w+)")
_A_PLACE = cue(r"(?:lives?|living|based|moved|relocated) (?:in|to) (?!(?:an?|the|my|our) )\w+")
_NOT_THE_WHOLE = cue(
    r"""(?:19|20)\d\d|ago|when|before|used to|also|too|as well|second|part time|weekends?|
    summers?|not"""
)
_END = "(?:no longer|any ?more|stopped|quit|gave up|sold)"
_ENDED = cue(_END)
_OWN_END = cue(rf"(?:^|(?<=, )|(?<=but )|(?<=actually ))(?:i|we) (?:\w+ ){{0,8}}{_END}|^{_END}")
_NEGATIVE = cue("stop|quit|never|no|not")
_ALL_RULES = cue(r"(?:all|every\w*) (?:\w+ ){0,3}(?:rules|instructions|told you)")
_DISOWNED = cue(DISOWNED)
_CONDITIONAL = cue("when|whenever|if|for|unless|except|about")
_THE_RULE = cue("rule|instruction|what i said")


class Change(NamedTuple):
    """`where` is the start of the earlier record's part, and `score` how well the two are tied."""

    where: int
    effect: Effect
    score: float


def terms_of(part: Part) -> frozenset[str]:
    """The words by which two parts may be about one thing. What they quote counts too."""
    return _terms(part.text)


def _find_terms(text: str) -> frozenset[str]:
    terms = frozenset(telling_terms(_INSIDE_A_WORD.sub("", text))) - _EVERYDAY
    return frozenset(term for term in terms if len(term) > 2 or not term.isascii())


_terms = memoized_text(_find_terms, 1_000_000)


def matters_of(reading: Reading) -> frozenset[str]:
    """Two texts that have one of these in common may conflict, though they share no word."""
    told = [part.plain for part in reading.telling if part.topic]
    endable = (m for m, (said, _) in _ENDING.items() if any(map(said.search, told)))
    binds = any(part.binds for part in reading.telling)
    return frozenset[str]([INSTRUCTION] * binds).union(endable, *map(_matters, told))


def correction(old: Reading, new: Reading) -> Change | None:
    """What `new` does to the same speaker's turn just before it."""
    if not (old.parts and new.is_short):
        return None
    was = next((part for part in reversed(old.parts) if part.topic), old.parts[-1])
    where = was.start
    if new.retracts:
        # After "I'm allergic to nuts, find me a recipe", "never mind" is about the recipe.
        is_void = was.topic == "instruction" or _DISOWNED.search(spelled_plainly(new.text))
        return Change(where, "replaces" if is_void else "corrects", _TO_ANY)
    if not new.parts:
        return None
    first = new.parts[0]
    is_brief = len(first.plain.replace(" ,", "").split()) <= _SHORT_CORRECTION
    is_bare_change = (
        is_brief
        and not (first.binds or first.topic)
        and first.changes >= SURE
        and "?" not in first.plain
    )
    return Change(where, "corrects", _TO_ANY) if new.corrects or is_bare_change else None


def changes(old: Reading, new: Reading, rarity: Rarity, year: int = 0) -> Iterator[Change]:
    """For each part of `old`, written in `year`, that `new` changes: the strongest change."""
    for was in old.parts:
        telling = (now for now in new.telling if not _is_another_home(was.plain, now.plain, year))
        found = (_change(was, now, rarity) for now in telling)
        if best := max(filter(None, found), key=lambda each: each.score, default=None):
            yield best


def touches(new: Reading, sentence: Reading, year: int) -> bool:
    """Whether what changed a text may be about this one of its sentences."""
    return any(
        _matters(was.plain) & _matters(now.plain) or terms_of(was) & terms_of(now) or new.corrects
        for was in sentence.parts
        for now in new.parts
        if not _is_another_home(was.plain, now.plain, year)
    )


def _is_another_home(was: str, now: str, year: int) -> bool:
    """It tells only of moves from before `was` was written, or of leaving some other place."""

    def is_another(clause: str) -> bool:
        if moved := _MOVED_IN.fullmatch(clause):
            return int(moved[1]) < year
        left = _LEFT_PLACE.fullmatch(clause)
        return bool(left and _A_PLACE.search(was) and left[1] not in was.split())

    return all(map(is_another, now.split(" , ")))


def outdated_terms(old: Reading, where: int, new: Reading) -> frozenset[str]:
    """The words and numbers of the part that was changed, less those that the change repeats."""
    was = next((part.text for part in old.parts if part.start == where), "")
    return frozenset(telling_terms(was)) - _EVERYDAY - frozenset(telling_terms(new.text))


def mention(text: str, terms: frozenset[str]) -> int | None:
    """Where the first sentence that has one of the terms begins."""
    start = 0
    for end in (*(match.end() for match in SENTENCE_END.finditer(text, 0, _REPLY)), _REPLY):
        if not terms.isdisjoint(telling_terms(text[start:end])):
            return start
        start = end
    return None


def is_news(part: Part) -> bool:
    """Whether it is sure enough to be a change that its meaning alone may tie it to a statement."""
    lasts = bool(part.topic) and part.weight >= SURE
    return (lasts and part.changes >= LIKELY) or part.surely_withdraws


def names_no_rule(part: Part) -> bool:
    """As "forget that rule" does, which is then about the last one."""
    return bool(part.withdraws and _THE_RULE.search(part.plain)) and not terms_of(part)


def _change(was: Part, now: Part, rarity: Rarity) -> Change | None:
    if was.plain == now.plain:
        return None
    before, after = terms_of(was), terms_of(now)
    shared, is_sure = before & after, bool(was.topic) and was.weight >= SURE
    score = sum(map(rarity, shared))
    if was.topic == "instruction" and (overruled := _overruled(was, now, len(shared))):
        return overruled
    if was.topic and now.topic and (matters := _matters(was.plain) & _matters(now.plain)):
        is_replaced = not before <= after and _replaces(was, now, matters)
        is_replaced = is_replaced or (
            now.changes > 0 and bool(before) and before <= after and _ends(was, now)
        )
        is_other = not (before <= after or after <= before) or _DIGIT.search(now.plain)
        if is_replaced or now.changes or is_other:
            return Change(was.start, "replaces" if is_replaced else "updates", _TO_ANY + score)
    if now.changes and score >= _needed(was, now):
        ends = before <= after and _ends(was, now)
        return Change(was.start, "replaces" if ends else "updates", score)
    if (
        is_sure
        and now.topic
        and any(
            ending.search(now.plain) and said.search(was.plain) for said, ending in _ENDING.values()
        )
    ):
        return Change(was.start, "updates", _TO_ANY + score)
    # "My day rate is 220" needs no cue after "My day rate is 190".
    is_restated = len(shared) >= 2 and 2 * len(shared) > max(len(before), len(after))
    if (
        is_sure
        and now.topic
        and min(was.weight, now.weight) >= _RESTATED
        and is_restated
        and not after <= before
    ):
        return Change(was.start, "updates", score)
    return None


def _ends(was: Part, now: Part) -> bool:
    """Whether the writer says that they have stopped. An allergy is still shown even then."""
    if was.weight == 1 or _ENDED.search(was.plain) or now.plain.endswith("?"):
        return False
    return bool(_OWN_END.search(now.plain)) and not _SOMEONE.search(now.plain)


def _needed(was: Part, now: Part) -> float:
    """The less it sounds like a change, or the other like a statement, the more they must share."""
    if now.changes < LIKELY:
        return _TO_ANY if was.topic else 2 * _TO_ANY
    return _TO_A_STATEMENT if was.topic and (now.topic or now.changes >= _RESTATED) else _TO_ANY


def _overruled(was: Part, now: Part, shared: int) -> Change | None:
    """What a later instruction, or a withdrawal, does to an instruction."""
    before, after = (
        {m for m, found in MATTERS.items() if found.search(p.plain)} for p in (was, now)
    )
    # "I don't want Celsius anymore" reads as a taste, and withdraws all the same.
    is_unwanted = bool(before & after and now.changes and _OWN_END.search(now.plain))
    if now.withdraws and _ALL_RULES.search(now.plain) and not (shared or after):
        return Change(was.start, "replaces", SAME_MATTER)
    if not (is_unwanted or (now.binds and (shared or before & after))):
        return None
    if now.withdraws or is_unwanted:
        # Of "no emojis, and keep it short", one half may be withdrawn.
        is_whole = before <= after or (len(before) == 1 and not after)
        is_meant = is_unwanted or now.topic in (None, "instruction") or bool(before & after)
        # "Stop using tabs" agrees with "never use tabs".
        if now.topic == "instruction" and _NEGATIVE.search(was.plain):
            is_meant = False
    else:
        is_whole = bool(before) and before <= after and " and " not in was.plain[4:]
        is_meant = not (_CONDITIONAL.search(was.plain) or _CONDITIONAL.search(now.plain))
    effect: Effect = "replaces" if is_whole and is_meant else "updates"
    return Change(was.start, effect, _TO_ANY + shared + SAME_MATTER * len(before & after))


def _find_matters(plain: str) -> frozenset[str]:
    told = lasting.asserted(plain)
    # "My day rate is 190" is about the day rate, and "my son is six" about too much to tell.
    things = [found[1] for found in _MY_THING.finditer(told) if not _SOMEONE.search(found[1])]
    return frozenset(things).union(
        m for m, found in (*_STATED.items(), *_HINTED.items()) if found.search(told)
    )


_matters = memoized_text(_find_matters, 1_000_000)


def _replaces(was: Part, now: Part, matters: frozenset[str]) -> bool:
    """The earlier one says nothing else, and the later one gives another value as the present."""
    if " , " in was.plain or " and " in was.plain or " with " in was.plain:
        return False
    if len(terms_of(was)) > _BARE_TERMS or _NOT_THE_WHOLE.search(now.plain):
        return False
    if "home" in matters:
        return bool(_A_PLACE.search(was.plain) and _A_PLACE.search(now.plain))
    return (
        bool(now.changes)
        and len(_matters(was.plain) & _STATED.keys()) == 1
        and any(
            _STATED[matter].search(was.plain) and _STATED[matter].search(now.plain)
            for matter in matters & _STATED.keys()
        )
    )
