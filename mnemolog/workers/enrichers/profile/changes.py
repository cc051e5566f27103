"""Whether one record changes what an earlier one says.

A wrong "updates" costs a line of a prompt, and a wrong "replaces" takes a true statement out of the
profile. So the first is given on a hint, and the second only for plain words.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from mnemolog.context.cache import remembered
from mnemolog.events.derived import Effect
from mnemolog.recall.words import telling_terms
from mnemolog.workers.enrichers.profile import lasting
from mnemolog.workers.enrichers.profile.instructions import MATTERS
from mnemolog.workers.enrichers.profile.reading import DISOWNED, Part, Reading
from mnemolog.workers.enrichers.profile.vocabulary import EVERYDAY, PEOPLE, PETS
from mnemolog.workers.enrichers.profile.wording import cue, spelled_plainly

# How rare a term is in its space, from near 0 to 1.
Rarity = Callable[[str], float]

_EVERYDAY = frozenset(telling_terms(EVERYDAY))
# The sum of the shared terms' rarities that ties a change to a statement, and to any other text.
_TO_A_STATEMENT, _TO_ANY = 0.6, 1.4
INSTRUCTION = "instruction"
# The least score of two instructions on one matter.
SAME_MATTER = 10
# From these likelihoods up, a judgement is acted on with some, and with little, else to go by.
LIKELY, SURE = 0.3, 0.5
# The weight from which two statements in like words are taken for two values of one thing.
_RESTATED = 0.65
_SHORT_CORRECTION = 5
_BARE_TERMS = 4

# What a person has one of. Those in `_STATED` say its value outright.
_STATED = {
    "home": cue(f"{lasting.LIVES}|{lasting.MOVED}"),
    "employer": cue(lasting.WORKS_AT),
    "trade": cue(lasting.WORKS_AS),
    "name": cue(lasting.CALLED),
}
_HINTED = {
    "employer": cue(lasting.NEW_WORK),
    "trade": cue(lasting.NEW_WORK),
    "diet": cue(lasting.DIET),
    "partner": cue(lasting.PARTNER),
    "vehicle": cue(lasting.DRIVES),
}
_MY_THING = cue(r"(?:my|our) (?:new |current )?(\w+(?: \w+){0,2}?) (?:is|are)")
_SOMEONE = cue(f"{PEOPLE}|{PETS}|^day$")
_DIGIT = re.compile(r"\d")
_A_PLACE = cue(r"(?:lives?|living|based|moved|relocated) (?:in|to) (?!(?:an?|the|my|our) )\w+")
_NOT_THE_WHOLE = cue(
    r"""(?:19|20)\d\d|ago|when|before|used to|also|too|as well|second|part time|weekends?|
    summers?|not"""
)
_ENDED = cue("no longer|any ?more|stopped|quit|gave up|sold")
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
    terms = frozenset(telling_terms(text)) - _EVERYDAY
    return frozenset(term for term in terms if len(term) > 2 or not term.isascii())


_terms = remembered(_find_terms, 1_000_000)


def matters_of(reading: Reading) -> frozenset[str]:
    """Two texts that have one of these in common may conflict, though they share no word."""
    stated = (_matters(part.plain) for part in reading.parts if part.topic)
    binds = any(part.binds for part in reading.parts)
    return frozenset[str]([INSTRUCTION] * binds).union(*stated)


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


def changes(old: Reading, new: Reading, rarity: Rarity) -> Iterator[Change]:
    """For each part of `old` that `new` changes, the strongest change."""
    for was in old.parts:
        found = (_change(was, now, rarity) for now in new.parts)
        if best := max(filter(None, found), key=lambda each: each.score, default=None):
            yield best


def is_news(part: Part) -> bool:
    """Whether it is sure enough to be a change that its meaning alone may tie it to a statement."""
    lasts = bool(part.topic) and part.weight >= SURE
    return (lasts and part.changes >= LIKELY) or part.surely_withdraws


def names_no_rule(part: Part) -> bool:
    """As "forget that rule" does, which is then about the last one."""
    return bool(part.withdraws and _THE_RULE.search(part.plain)) and not terms_of(part)


def _change(was: Part, now: Part, rarity: Rarity) -> Change | None:
    if was.plain == now.plain or not now.tells:
        return None
    before, after = terms_of(was), terms_of(now)
    shared, is_sure = before & after, bool(was.topic) and was.weight >= SURE
    score = sum(map(rarity, shared))
    if was.topic == "instruction" and (overruled := _overruled(was, now, len(shared))):
        return overruled
    if was.topic and now.topic and (matters := _matters(was.plain) & _matters(now.plain)):
        effect = "replaces" if not before <= after and _replaces(was, now, matters) else None
        is_other = not (before <= after or after <= before) or _DIGIT.search(now.plain)
        if effect or now.changes or is_other:
            return Change(was.start, "replaces" if effect else "updates", _TO_ANY + score)
    if now.changes and score >= _needed(was, now):
        ends = before <= after and _ENDED.search(now.plain) and not _ENDED.search(was.plain)
        ends = ends and was.topic != "instruction" and not now.plain.endswith("?")
        return Change(was.start, "replaces" if ends else "updates", score)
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


def _needed(was: Part, now: Part) -> float:
    """The less it sounds like a change, or the other like a statement, the more they must share."""
    if now.changes < LIKELY:
        return _TO_ANY if was.topic else 2 * _TO_ANY
    return _TO_A_STATEMENT if was.topic and now.topic else _TO_ANY


def _overruled(was: Part, now: Part, shared: int) -> Change | None:
    """What a later instruction, or a withdrawal, does to an instruction."""
    before, after = (
        {m for m, found in MATTERS.items() if found.search(p.plain)} for p in (was, now)
    )
    # "I don't want Celsius anymore" reads as a taste, and withdraws all the same.
    is_unwanted = bool(before & after and now.changes and _ENDED.search(now.plain))
    if not (is_unwanted or (now.binds and (shared or before & after))):
        return None
    if now.withdraws or is_unwanted:
        # Of "no emojis, and keep it short", one half may be withdrawn.
        is_whole = before <= after or (len(before) == 1 and not after)
        is_meant = is_unwanted or now.topic in (None, "instruction")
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


_matters = remembered(_find_matters, 1_000_000)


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
