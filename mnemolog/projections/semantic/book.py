"""A space's facts in time, worked out from its testimonies."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import reduce
from operator import xor
from typing import NamedTuple

from mnemolog.events.derived import Claim
from mnemolog.events.values import digest
from mnemolog.projections.base import Scope, load
from mnemolog.projections.semantic.facts import TALLY, Line, Tally, Testimony, line_of
from mnemolog.projections.semantic.graph import Link, Ref
from mnemolog.projections.semantic.store import GraphStore


@dataclass(frozen=True)
class FactSource:
    """A record that states a fact. With no `quote`, `id` is that of a call of `state_fact`."""

    id: str
    at: datetime
    quote: str | None
    # The chat model that found it, if one did.
    model: str | None


@dataclass(frozen=True)
class Fact:
    """`subject` and `object` are names as first written. The refs are the entities behind them."""

    id: str
    subject: str
    predicate: str
    object: str
    valid_from: datetime
    valid_to: datetime | None
    sources: tuple[FactSource, ...]
    subject_ref: Ref
    object_ref: Ref

    def holds_at(self, moment: datetime) -> bool:
        return self.valid_from <= moment and (self.valid_to is None or moment < self.valid_to)

    def __str__(self) -> str:
        return f"{self.subject} {self.predicate.replace('_', ' ')} {self.object}"


class _Said(NamedTuple):
    claim: Claim
    link: Link
    testimony: Testimony


class Book:
    """Immutable, and the same for any store whose tally is `marks`."""

    def __init__(self, testimonies: Iterable[Testimony]) -> None:
        ordered = sorted(testimonies, key=lambda testimony: (testimony.at, testimony.position))
        self.marks = f"{reduce(xor, (testimony.mark for testimony in ordered), 0):x}"
        lines: dict[Line, list[_Said]] = defaultdict(list)
        for testimony in ordered:
            for claim, link in testimony.statements:
                lines[line_of(claim, link)].append(_Said(claim, link, testimony))
        self._single = {line for line in lines if not isinstance(line, Link)}
        self.facts = sorted(
            (fact for line in lines.values() for fact in _facts(line)),
            key=lambda fact: (fact.valid_from, fact.valid_to is None),
        )
        self.about: dict[Ref, list[Fact]] = defaultdict(list)
        self.by_source: dict[str, list[Fact]] = defaultdict(list)
        for fact in self.facts:
            for ref in {fact.subject_ref, fact.object_ref}:
                self.about[ref].append(fact)
            for source in fact.sources:
                self.by_source[source.id].append(fact)
        # The names in each record, oldest first.
        self.names = [(t.item, [*t.mentions, *_written(t)]) for t in ordered if not t.stated]

    def successor(self, fact: Fact, moment: datetime) -> Fact | None:
        """The value that has taken a fact's place at a moment, if it is another one."""
        if fact.valid_to is None or moment < fact.valid_to:
            return None
        if (fact.subject_ref, fact.predicate.upper()) not in self._single:
            return None
        for other in reversed(self.about[fact.subject_ref]):
            same = (other.subject_ref, other.predicate) == (fact.subject_ref, fact.predicate)
            if same and other.holds_at(moment):
                return None if other.object_ref == fact.object_ref else other
        return None


async def read_book(store: GraphStore, scope: Scope, known: Book | None) -> Book:
    """A space's book. If nothing was said since `known` was read, this costs one small load."""
    tally = (await load(store, scope, Tally, [TALLY])).get(TALLY)
    if tally is None:
        return Book([])
    if known and known.marks == tally.marks:
        return known
    return Book(s for s in await store.of_kind(scope, Testimony.KIND) if isinstance(s, Testimony))


def _written(testimony: Testimony) -> Iterator[str]:
    for claim in testimony.claims:
        yield from (name for name in (claim.subject, claim.object) if name in (claim.quote or ""))


def _runs(line: list[_Said]) -> Iterator[tuple[list[_Said], datetime | None]]:
    """Each run of one value, and when it was ended or another began."""
    run: list[_Said] = []
    for said in line:
        same = bool(run) and run[0].link == said.link
        if run and (same if said.claim.ended else not same):
            yield run, said.testimony.at
            run = []
        if not said.claim.ended:
            run.append(said)
    if run:
        yield run, None


def _facts(line: list[_Said]) -> Iterator[Fact]:
    for run, until in _runs(line):
        claim, link, first = run[0]
        sources = {
            t.item: FactSource(t.item, t.at, said.quote, t.model) for said, _, t in reversed(run)
        }
        yield Fact(
            id=digest(link, first.item),
            subject=claim.subject,
            predicate=claim.predicate,
            object=claim.object,
            valid_from=first.at,
            valid_to=until,
            sources=tuple(reversed(sources.values())),
            subject_ref=link.start,
            object_ref=link.end,
        )
