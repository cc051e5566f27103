"""What the rules and a chat model each found in one record, and which of that counts."""

import re
from datetime import datetime
from typing import ClassVar, NamedTuple

from mnemolog.events.derived import Claim, FactsExtracted
from mnemolog.events.values import digest
from mnemolog.projections.base import State
from mnemolog.projections.semantic.names import fold_name


class Extraction(NamedTuple):
    """One `FactsExtracted` event, by its id."""

    event: str
    claims: list[Claim]
    doubtful: list[Claim]
    mentions: list[str]
    model: str | None


class Source(State):
    """The current version of a note or a user's message, under the record's id."""

    KIND: ClassVar[str] = "source"

    event: str
    fingerprint: str
    # A digest of its words. A version with the same ones keeps what was retracted.
    wording: str
    at: datetime
    position: int
    by_rules: Extraction | None = None
    by_model: Extraction | None = None
    importance: float | None = None
    # The `claim_key` of each fact that a caller has retracted.
    retracted: list[str] = []

    def after(self, event: FactsExtracted) -> "Source":
        """A first reading stands, unless the event is part of a rereading."""
        model = None if event.problem else event.model
        read = Extraction(event.id, event.claims, event.doubtful, event.mentions, model)
        if (self.by_model if event.model else self.by_rules) and not event.reread:
            return self
        if event.model is None:
            # A rereading has an event of the model's as well, if a model is still set.
            forgotten = {"by_model": None, "importance": None} if event.reread else {}
            return self.model_copy(update={"by_rules": read, **forgotten})
        rules = Extraction(event.id, [], [], [], None) if event.alone else self.by_rules
        update = {"by_rules": rules, "by_model": read, "importance": event.importance}
        return self.model_copy(update=update)

    def counting(self) -> tuple[list[Claim], list[Claim], list[Claim]]:
        """The rules' claims, the model's others, and its doubtful ones. None is retracted."""
        ruled = self.by_rules.claims if self.by_rules else []
        sure, doubtful = self.by_model[1:3] if self.by_model else ([], [])

        def is_retracted(claim: Claim) -> bool:
            return bool(self.retracted) and not claim.ended and claim_key(claim) in self.retracted

        def kept(claims: list[Claim], earlier: list[Claim]) -> list[Claim]:
            rivals = [claim for claim in earlier if not is_retracted(claim)]
            return [
                claim
                for claim in claims
                if not is_retracted(claim)
                and not any(_repeats(first, claim) for first in earlier)
                and not any(_settles(rival, claim) for rival in rivals)
            ]

        return kept(ruled, []), kept(sure, ruled), kept(doubtful, ruled + sure)


def claim_key(claim: Claim) -> str:
    """Names a claim without holding its words, which an erasure would then have to find."""
    return digest(fold_name(claim.subject), claim.predicate, fold_name(claim.object))


def _settles(first: Claim, other: Claim) -> bool:
    """One record gives one value to a predicate that holds only one."""
    is_one_line = first.single and first.predicate == other.predicate
    return is_one_line and not first.ended and fold_name(first.subject) == fold_name(other.subject)


def _repeats(first: Claim, other: Claim) -> bool:
    """Whether two claims of one record say the same, in more words or fewer."""
    if fold_name(first.subject) != fold_name(other.subject):
        return False
    if first.predicate != other.predicate and (first.ended or other.ended or other.single):
        return False
    mine, theirs = (set(re.findall(r"\w+", fold_name(each.object))) for each in (first, other))
    return mine == theirs or bool(mine and theirs and (mine < theirs or theirs < mine))
