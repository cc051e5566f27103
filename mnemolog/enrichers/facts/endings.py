"""Whether a text bears out a chat model's word that a fact has ended."""

import re

from mnemolog.enrichers import tenses
from mnemolog.enrichers.facts.evidence import EVIDENCE, FILLERS, GONE, NEGATIVE, NOT, PASSING, words
from mnemolog.enrichers.facts.statements import Statement, Verdict, find, statement_of
from mnemolog.enrichers.prompts import Passage, Proposed

_OVER = words(
    r"""no longer|any ?more|used to|stopped|quit|(?:gave|given) up|gone off|sold|got rid of|left|
    (?:broke|split) up with|divorced|moved (?:out of|away from)|outgr[eo]wn?|done with|lost|off"""
)
_LEFT_FOR_GOOD = re.compile(r" (?:for good|and (?:moved|joined))")
_UNDONE = words(
    rf"{NOT}|almost|nearly|want\w*|going to|gonna|will|should|plan\w*|thinking|about to"
)


def ends(predicate: str, said: Statement) -> Verdict:
    """The words that end it must be about this value, and about the whole of the fact."""
    if not said.is_english:
        return "doubtful"
    is_put_down = said.before.endswith("put ") and re.match(r" (?:down|to sleep)\b", said.rest)
    is_gone = GONE.match(re.sub(r"^(?:['’]s| has| have| just)* ", "", said.rest))
    if is_put_down or (is_gone and not re.search(r"\b(?:at|in|of|from) $", said.before)):
        return None if _UNDONE.search(said.clause) else "sure"
    known = EVIDENCE.get(predicate)
    cue = known.cue.pattern if known else "|".join(map(re.escape, predicate.split("_")))
    small = r"(?: (?:an?|the|my|our|in|at|for|to|of|with|from|really|actually))* $"
    # "I'm not in Oslo" does not say that I live elsewhere.
    maybe = "" if known and known.frame else "?"
    denied = re.search(
        rf"\b(?:{NOT}|no longer|used to|stopped)(?: really| actually)?(?: (?:{cue})){maybe}{small}",
        said.clause,
        re.IGNORECASE,
    )
    left = re.search(rf"{_OVER.pattern}(?: my job| \w+ing)?{small}", said.clause, re.IGNORECASE)
    if left and _UNDONE.search(said.clause[: left.start()]):
        return None
    is_whole = tenses.is_unqualified(said.rest) and not PASSING.search(said.rest)
    if left and left[0].lower().startswith("left"):
        is_whole = _LEFT_FOR_GOOD.match(said.rest) is not None or (
            is_whole and predicate != "lives_in"
        )
    return "sure" if (denied or left) and is_whole and predicate not in NEGATIVE else None


def unnamed_end(predicate: str, fact: Proposed, passage: Passage) -> Statement | None:
    """The words that end a fact without naming its value, as "I quit my job" does."""
    known = EVIDENCE.get(predicate)
    quote = find(fact.quote, passage.text)
    found = known and known.over and known.over.search(quote[0] if quote else passage.text)
    if not (found or quote):
        return None
    return statement_of(found[0] if found else fact.quote, fact.quote, passage)


def ends_whatever_holds(predicate: str, said: Statement) -> Verdict:
    known = EVIDENCE.get(predicate)
    if known and known.over and known.over.fullmatch(said.value):
        is_direct = " me" in said.value or any(
            re.fullmatch(FILLERS, f"{each} ".lstrip()) for each in said.predications
        )
        is_whole = tenses.is_unqualified(said.rest) or said.rest.startswith(" at ")
        is_undone = _UNDONE.search(said.clause) or tenses.tells_of_long_ago(said.sentence, None)
        return "sure" if is_direct and is_whole and not is_undone else None
    return None if said.is_english else "doubtful"
