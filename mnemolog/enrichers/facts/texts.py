"""A note or a user's message, and what was found in it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from mnemolog.enrichers import rules
from mnemolog.enrichers.sentences import holds_a_context, without_code
from mnemolog.enrichers.speakers import is_anothers, speaker_of
from mnemolog.events.base import Entry, Origin
from mnemolog.events.derived import Claim, FactsExtracted, is_read_for_facts
from mnemolog.events.saves import MemorySaved, MessageAdded
from mnemolog.events.values import MAX_NAME_BYTES
from mnemolog.projections.semantic.names import capitalised, fold_name

MOST_CLAIMS = 100
_MENTIONS_WITHIN = 8_000


class Text(NamedTuple):
    position: int
    event: MemorySaved | MessageAdded

    @property
    def record(self) -> tuple[str, str]:
        return self.event.space, self.event.item

    @property
    def origin(self) -> Origin:
        return Origin(item=self.event.item, event=self.event.id)

    @property
    def speaker(self) -> str:
        return speaker_of(
            self.event.message.get("name") if isinstance(self.event, MessageAdded) else None
        )

    def by_rules(self) -> list[Claim]:
        note, year = isinstance(self.event, MemorySaved), self.event.happened_at.year
        return self.credible(rules.extract(self.event.words, self.speaker, note=note, year=year))

    def credible(self, claims: list[Claim]) -> list[Claim]:
        """What someone else wrote says nothing about the user."""
        event = self.event
        if claims and is_anothers(event.kind, event.source, event.metadata, self.speaker):
            claims = [
                claim for claim in claims if claim.subject.partition("'s ")[0] != self.speaker
            ]
        return claims[:MOST_CLAIMS]


class Findings(NamedTuple):
    """`fields` are the further fields of its `FactsExtracted`."""

    text: Text
    claims: list[Claim]
    # The phrases that may be names, as written, by their folded form.
    names: dict[str, str]
    fields: dict[str, Any]

    @classmethod
    def of(cls, text: Text, claims: list[Claim], **fields: Any) -> "Findings":
        words = "" if holds_a_context(text.event.words) else without_code(text.event.words)
        written = dict.fromkeys(capitalised(words[:_MENTIONS_WITHIN]))
        names = {fold_name(p): p for p in written if 1 < len(p.encode()) <= MAX_NAME_BYTES}
        return cls(text, claims, names, fields)


def texts_in(entries: Sequence[Entry], *, by_model: bool) -> list[Text]:
    """Those that the entries hold no reading of. One that was reverted still counts as made."""
    made = {
        (event.space, event.origins[0].event)
        for _, event in entries
        if isinstance(event, FactsExtracted) and (bool(event.model) == by_model or event.alone)
    }
    return [
        Text(at, e) for at, e in entries if is_read_for_facts(e) and (e.space, e.id) not in made
    ]
