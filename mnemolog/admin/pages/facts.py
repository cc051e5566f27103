"""A space's facts as a person would look for them: what matters most about its user first."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from mnemolog.admin.pages.listing import Listing, page_of
from mnemolog.admin.pages.sought import ANYTHING, Sought
from mnemolog.events.derived import USER
from mnemolog.projections.semantic.fact_index import Fact, FactSource
from mnemolog.projections.semantic.graph import Ref
from mnemolog.projections.semantic.names import fold_name
from mnemolog.reads.facts import Known

Validity = Literal["holds", "future", "ended"]

# Health, home, name and work, in the spellings of the rules, a model or a caller.
_VITAL = [
    re.compile(pattern)
    for pattern in ("allerg", "condition|^is ", "^lives|address", "^is_called$|^name", "^works_")
]
_SOURCES = 3


@dataclass(frozen=True)
class Other:
    id: str
    text: str


@dataclass(frozen=True)
class FactRow:
    id: str
    subject: str
    predicate: str
    object: str
    subject_ref: Ref
    object_ref: Ref
    validity: Validity
    valid_from: datetime
    valid_to: datetime | None
    # The latest of them, and how many there are.
    sources: list[FactSource]
    times_said: int
    replaced: Other | None
    replaced_by: Other | None


def fact_page(
    known: Known, space: str, *, sought: Sought, source: str | None, start: int, limit: int
) -> Listing[FactRow]:
    """Given a `source`, only the facts that this record states."""
    facts = known.book.facts if source is None else known.book.by_source.get(source, [])
    if sought:
        facts = [f for f in facts if sought.is_in(str(f), *(each.quote for each in f.sources))]
    page = page_of(ranked(facts, space, known.now), start, limit)
    rows = [fact_row(known, fact, sought) for fact in page.items]
    return Listing(rows, page.next, total=page.total)


def ranked(facts: list[Fact], space: str, now: datetime) -> list[Fact]:
    """Those that hold, those to come and those that have ended, each the latest first.

    Before them all come the vital ones about the person. Their kinds take turns, so that many
    allergies do not hide a home.
    """
    person = person_among(Counter(fact.subject_ref for fact in facts), space)
    kinds = {sort: _vital_kind(sort) for sort in set(map(_sort_of, facts))}
    by_validity: dict[Validity, list[Fact]] = {"holds": [], "future": [], "ended": []}
    turns, vital = Counter[int](), {}
    for fact in reversed(facts):
        validity, kind = validity_of(fact, now), kinds[_sort_of(fact)]
        if validity == "holds" and fact.subject_ref == person and kind is not None:
            turns[kind] += 1
            vital[turns[kind], kind] = fact
        else:
            by_validity[validity].append(fact)
    return [vital[turn] for turn in sorted(vital)] + [f for fs in by_validity.values() for f in fs]


def person_among(weights: Counter[Ref], space: str) -> Ref | None:
    """Whom a space is about: its user by name, or else the person or thing with the most weight."""
    names = (USER, fold_name(space))
    return max(
        sorted(weights),
        key=lambda ref: (fold_name(ref.id) in names, ref.type == "Person", weights[ref]),
        default=None,
    )


def validity_of(fact: Fact, now: datetime) -> Validity:
    return "holds" if fact.holds_at(now) else "future" if now < fact.valid_from else "ended"


def fact_row(known: Known, fact: Fact, sought: Sought = ANYTHING) -> FactRow:
    before, after = (Other(f.id, str(f)) if f else None for f in known.book.neighbours(fact))
    sources = [each for each in fact.sources if sought.is_in(each.quote)] or fact.sources
    return FactRow(
        id=fact.id,
        subject=fact.subject,
        predicate=fact.predicate,
        object=fact.object,
        subject_ref=fact.subject_ref,
        object_ref=fact.object_ref,
        validity=validity_of(fact, known.now),
        valid_from=fact.valid_from,
        valid_to=fact.valid_to,
        sources=[
            replace(s, quote=s.quote and sought.excerpt(s.quote)) for s in sources[-_SOURCES:]
        ],
        times_said=len(fact.sources),
        replaced=before,
        replaced_by=after,
    )


def _sort_of(fact: Fact) -> str:
    """The rules give a bare "is" for a state of health, as in "is allergic to nuts"."""
    return f"is {fact.object}" if fact.predicate == "is" else fact.predicate


def _vital_kind(sort: str) -> int | None:
    return next((kind for kind, pattern in enumerate(_VITAL) if pattern.search(sort)), None)
