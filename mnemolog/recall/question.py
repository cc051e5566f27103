"""A query, as the index and the embedder see it."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import date

from mnemolog.process.forks import cached_property
from mnemolog.recall.dates import Asked, read_query
from mnemolog.recall.marks import MARKS, asked_about, spoken_by
from mnemolog.recall.words import query_terms, telling_terms, terms

_MAX_CHARACTERS = 1000
_MAX_TERMS = 64
# In a shorter query a date pulls the vector towards any text with numbers, by more than the date
# signal makes up for. In a longer one it cannot, and the sentence is better left whole.
_LONG_QUERY_WORDS = 8
_YOU_IN_THE_PAST = re.compile(
    r"(?i)\b(?:did|have|had) you\b"
    r"|\byou(?:'ve| have| had)? (?:\w{2,}[^\We]ed|said|told|gave|wrote)\b"
)
# What a query that is only a date asks.
_ANYTHING = "What happened?"
_NAME = re.compile(r"\b(\w+)(['’]s)?\b")


@dataclass(frozen=True)
class Question:
    text: str
    words: tuple[str, ...]
    periods: tuple[Asked, ...]
    # What to embed, before speakers' names are replaced.
    subject: str

    @classmethod
    def parse(cls, text: str, today: date) -> "Question":
        # Someone who pastes a page puts their request at one end of it or the other.
        if len(text) > _MAX_CHARACTERS:
            text = f"{text[: _MAX_CHARACTERS // 2]}\n{text[-_MAX_CHARACTERS // 2 :]}"
        periods, subject = read_query(text, today)
        words = telling_terms(subject) if periods else query_terms(text)
        if len(words) >= _LONG_QUERY_WORDS:
            subject = text
        elif periods and not terms(subject):
            subject = _ANYTHING
        if len(words) > _MAX_TERMS:
            words = words[: _MAX_TERMS // 2] + words[-_MAX_TERMS // 2 :]
        while len(periods) > 1 and len(_terms_of(periods)) > _MAX_TERMS:
            del periods[len(periods) // 2]
        return cls(text.strip(), tuple(words), tuple(periods), subject.strip())

    @cached_property
    def dates(self) -> tuple[str, ...]:
        """The terms of all of `periods`."""
        return _terms_of(self.periods)

    @cached_property
    def wanted(self) -> list[str]:
        """The terms that make a record a candidate. Any word may be a speaker's name."""
        return [*self.words, *map(spoken_by, self.words), *self.dates]

    @cached_property
    def terms(self) -> list[str]:
        """The terms that ranking needs to have counted in each candidate."""
        return [*self.wanted, *map(asked_about, self.words), *MARKS]

    @property
    def asks_what_you_said(self) -> bool:
        return bool(_YOU_IN_THE_PAST.search(self.text))

    def topic(self, speakers: Collection[str]) -> str:
        """The text to embed: the query as the speaker whom it names would put it.

        People seldom say their own name, so it would draw the vector towards the greetings
        that others address to them.
        """

        def in_first_person(match: re.Match[str]) -> str:
            named = match[1][0].isupper() and any(term in speakers for term in terms(match[1]))
            return ("my" if match[2] else "I") if named else match[0]

        if not speakers or (len(speakers) == len(self.words) and not self.periods):
            return self.subject
        return _NAME.sub(in_first_person, self.subject)


def _terms_of(periods: Iterable[Asked]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(term for each in periods for term in (*each.inside, *each.near)))
