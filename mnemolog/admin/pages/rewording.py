"""What an edit does to each record that has the words."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from mnemolog.admin.pages.subjects import Subject, pinned_words
from mnemolog.events.derived import Claim
from mnemolog.projections.semantic.fact_index import Fact
from mnemolog.projections.semantic.facts import RecordClaims


@dataclass
class Rewording:
    # By id: each record's new text.
    texts: dict[str, str] = field(default_factory=dict)
    # What takes the place of each quote, or of a fact's own wording.
    swaps: dict[str, str] = field(default_factory=dict)
    # The pinned copies of words that are then nowhere to be found.
    orphans: list[str] = field(default_factory=list)

    def swapped(self, words: str) -> str:
        return next((words.replace(a, b) for a, b in self.swaps.items() if a in words), words)


def reword(subject: Subject, new: str, beside: list[Fact]) -> Rewording:
    """`beside` are the other facts that its sources state, which must come through as they are."""
    made, fact = Rewording(), subject.fact
    for id, quote in (subject.quotes | subject.endings).items():
        if (record := subject.records.get(id)) is None or not quote or quote not in record.text:
            continue
        put = new if fact is None else _with_value(quote, fact, new, beside)
        if put is not None:
            made.swaps[quote], made.texts[id] = put, record.text.replace(quote, put)
    if fact:
        made.swaps[str(fact)] = str(fact).removesuffix(fact.object) + new
    for id, copy in subject.copies.items():
        origin = subject.origin_of(copy)
        if (text := made.swapped(copy.text)) != copy.text:
            made.texts[id] = text
        elif origin in made.texts and pinned_words(copy) not in made.texts[origin]:
            made.orphans.append(id)
    return made


def claims_after(said: RecordClaims, fact: Fact, new: str, made: Rewording) -> Iterator[Claim]:
    """What a record states once the value is corrected in it: all that it did, but for that."""
    for place, (claim, link) in enumerate(said.statements):
        changes = {"quote": claim.quote and made.swapped(claim.quote)}
        if link == fact.link:
            yield claim.model_copy(update=changes | {"object": new})
        elif place not in said.doubtful:
            yield claim.model_copy(update=changes)


def _with_value(quote: str, fact: Fact, new: str, beside: list[Fact]) -> str | None:
    """None if the quote lacks the value. In "York Hospital", York is part of another."""
    longer = [f.object for f in beside if len(f.object) > len(fact.object)]
    taken = [range(*match.span()) for other in longer for match in _places(other, quote)]
    own = [m for m in _places(fact.object, quote) if not any(m.start() in each for each in taken)]
    for match in reversed(own):
        quote = quote[: match.start()] + new + quote[match.end() :]
    return quote if own else None


def _places(value: str, text: str) -> Iterator[re.Match[str]]:
    return re.finditer(rf"(?<!\w){re.escape(value)}(?!\w)", text, re.IGNORECASE)
