"""What a chat model's facts add to the profile: which words last, and which are outdated."""

from collections.abc import Iterator, Sequence

from mnemolog.enrichers.facts.texts import Text
from mnemolog.enrichers.profile import texts
from mnemolog.events.derived import ANY_VALUE, IS_CALLED, Claim, Statement, Topic
from mnemolog.projections.semantic.fact_index import Fact, FactSource
from mnemolog.projections.semantic.names import fold_name

_SURE, _DOUBTFUL = 0.85, 0.6
# A shorter text, such as the answer "Lisbon", would mean nothing in a profile.
_LEAST_CHARACTERS = 12
_LATEST_SOURCES = 3
# By how a predicate begins.
_TOPICS: dict[Topic, tuple[str, ...]] = {
    "health": ("allergic", "has_condition", "takes", "does_not"),
    "name": (IS_CALLED, "is_from", "born", "speaks"),
    "home": ("lives",),
    "work": ("works", "studies"),
    "people": ("has_", "married"),
    "taste": ("likes", "dislikes", "prefers", "avoids", "favorite"),
}


def statements(text: Text, sure: Sequence[Claim], doubtful: Sequence[Claim]) -> list[Statement]:
    """The sentences, in the space's own user's words, that hold a fact."""
    found: dict[int, Statement] = {}
    for claim in (*sure, *doubtful) if _is_the_users(text) else ():
        start = text.event.words.find(quote := claim.quote or "")
        if start >= 0 and len(quote) >= _LEAST_CHARACTERS and not claim.ended:
            topics = (t for t, starts in _TOPICS.items() if claim.predicate.startswith(starts))
            weight = _SURE if claim in sure else _DOUBTFUL
            made = Statement(
                start=start, end=start + len(quote), topic=next(topics, "other"), weight=weight
            )
            found.setdefault(start, made)
    return list(found.values())


def changed_by(text: Text, claims: Sequence[Claim], known: Sequence[Fact]) -> Iterator[FactSource]:
    """The records that state a fact which one of the claims ends or replaces."""
    for fact in known:
        if any(_changes(claim, fact) for claim in claims):
            quoted = (s for s in fact.sources if s.quote and s.at <= text.event.happened_at)
            yield from [s for s in quoted if s.id != text.event.item][-_LATEST_SOURCES:]


def _changes(claim: Claim, fact: Fact) -> bool:
    if (fold_name(claim.subject), claim.predicate) != (fold_name(fact.subject), fact.predicate):
        return False
    is_same = fold_name(claim.object) == fold_name(fact.object)
    return is_same or claim.object == ANY_VALUE if claim.ended else claim.single and not is_same


def _is_the_users(text: Text) -> bool:
    heard = texts.Text.of_event(*text)
    return heard is not None and heard.voice == "user"
