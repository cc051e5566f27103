"""What a chat model is shown of a text: the text, the turns before it, and the facts at stake."""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime

from mnemolog.enrichers.facts.evidence import EVIDENCE, is_english, words
from mnemolog.enrichers.facts.texts import Text
from mnemolog.enrichers.predicates import is_single_valued
from mnemolog.enrichers.prompts import FACTS, Passage, Turn
from mnemolog.enrichers.sentences import holds_a_context
from mnemolog.enrichers.speakers import speaker_of
from mnemolog.projections.long_term.fold import recallable
from mnemolog.projections.long_term.record import Record
from mnemolog.projections.semantic.fact_index import Fact, FactIndex
from mnemolog.recall.words import telling_terms

# The most that one call reads. Only the rules read what a longer record has past it.
CALL_TEXTS, CALL_CHARACTERS = 10, 8_000
_TURNS, _SCENE_TURNS, _TURN_CHARACTERS = 2, 20, 200
_KNOWN, _LATEST = 8, 2_000
# Its turns, its facts and its part of the reply.
_TOKENS_BESIDE_A_TEXT = 200
_FEW_TERMS = 3
_SHORT = 8
# With these, a text may change a fact that it does not name.
_OF_WORK = words("quit|jobs?|work(?:ing)?|started|joined|hired|promoted|notice|boss|employer")
_MAY_CHANGE = {
    "lives_in": words(r"mov(?:ed|ing)|relocat\w+|settled|home|liv(?:e|ing)|flat|apartment|house"),
    "works_at": _OF_WORK,
    "works_as": _OF_WORK,
}
_AN_END = words("no longer|any ?more")
# With these, a text may lean on the turns before it, and a turn may have set a scene.
_LEANS = words("he|she|him|her|there now|same|me too|me neither")
_A_SCENE = words(r"role\w*|pretend\w*|play|character|imagine|suppose|story|scene|game|act as")
_PLEASANTRY = re.compile(
    r"(?:(?:ok(?:ay)?|thanks|thank you|thx|yes|yeah|no|sure|hi|hello|hey|bye|great|cool|nice|good|"
    r"got it|please|continue|go on|sounds)\b|\W)*",
    re.IGNORECASE,
)


def is_worth_a_call(text: Text) -> bool:
    said = text.event.words
    return not (len(said) < 60 and _PLEASANTRY.fullmatch(said)) and not holds_a_context(said)


def take(texts: Sequence[Text], most: int) -> list[Text]:
    """The first few, as many as one call reads."""
    size = 0
    for count, text in enumerate(texts[:most]):
        size += len(text.event.words)
        if count and size > CALL_CHARACTERS:
            return list(texts[:count])
    return list(texts[:most])


def tokens_for(sizes: Collection[int]) -> int:
    """About what it takes to read texts of so many characters, in full calls and with replies."""
    characters = sum(min(size, CALL_CHARACTERS) for size in sizes)
    calls = max(math.ceil(len(sizes) / CALL_TEXTS), math.ceil(characters / CALL_CHARACTERS))
    prompt = sum(len(message["content"]) for message in FACTS.messages(""))
    return (calls * prompt + characters) // 4 + len(sizes) * _TOKENS_BESIDE_A_TEXT


def passage(text: Text, turns: Sequence[Record], known: Sequence[Fact]) -> Passage:
    return Passage(
        speaker=text.speaker,
        text=text.event.words[:CALL_CHARACTERS],
        date=text.event.happened_at.date(),
        before=_needed(text.event.words[:CALL_CHARACTERS], turns),
        known=[f"{fact.subject} {fact.predicate} {fact.object}" for fact in known],
    )


def at_stake(text: Text, index: FactIndex, single_valued: Collection[str]) -> list[Fact]:
    """What held before the text and may be changed by it. A small model repeats any other fact."""
    said = text.event.words[:CALL_CHARACTERS]
    terms, is_unclear = set(telling_terms(said)), _AN_END.search(said) or not is_english(said)
    named, own = [], []
    for fact in _held(index, text.event.item, text.event.happened_at):
        is_own = fact.subject == text.speaker
        told = set(telling_terms(f"{'' if is_own else fact.subject} {fact.object}"))
        if len(terms & told) >= (1 if len(told) <= _FEW_TERMS else 2):
            named.append(fact)
        elif is_own and is_single_valued(fact.predicate, single_valued):
            own += [fact] if is_unclear or _touches(said, terms, fact.predicate) else []
    own.sort(key=lambda fact: fact.predicate.startswith("favorite_"))
    return [*named[: _KNOWN - min(len(own), _KNOWN // 2)], *own][:_KNOWN]


def _touches(said: str, terms: set[str], predicate: str) -> bool:
    known = EVIDENCE.get(predicate)
    cues = filter(None, [_MAY_CHANGE.get(predicate), known and known.over])
    is_named = not terms.isdisjoint(telling_terms(predicate.replace("_", " ")))
    return is_named or any(cue.search(said) for cue in cues)


def _needed(said: str, records: Sequence[Record]) -> list[Turn]:
    """The last turns, if the text may depend on them. A small model takes facts from any others."""
    spoken = [r for r in records[-_SCENE_TURNS:] if r.kind == "message"]
    turns = [_turn(record) for record in spoken if not holds_a_context(record.text)]
    scenes = [turn for turn in turns[:-_TURNS] if _A_SCENE.search(turn.text)][-1:]
    turns = [*scenes, *turns[-_TURNS:]]
    is_needed = (
        len(said.split()) <= _SHORT
        or _LEANS.search(said)
        or not is_english(said)
        or any(_A_SCENE.search(turn.text) for turn in turns)
        or any(turn.speaker == "assistant" and "?" in turn.text for turn in turns[-1:])
    )
    return turns if is_needed else []


def _held(index: FactIndex, item: str, at: datetime) -> Iterator[Fact]:
    """The latest first. One that the rules ended at this very moment is still among them."""
    for fact in reversed(index.facts[-_LATEST:]):
        is_over = fact.valid_to is not None and fact.valid_to < at
        if fact.valid_from <= at and not is_over and fact.sources[0].id != item:
            yield fact


def _turn(record: Record) -> Turn:
    """An assistant asks at the end of its turn, and a user sets the scene at the start."""
    said = record.text[slice(*recallable(record))]
    if record.role == "user":
        return Turn(speaker_of(record.name), said[:_TURN_CHARACTERS])
    return Turn("assistant", said[-_TURN_CHARACTERS:])
