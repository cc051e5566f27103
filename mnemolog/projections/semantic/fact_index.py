"""An index of a space's facts over time, computed from each record's claims."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from operator import itemgetter
from typing import NamedTuple

from mnemolog.events.derived import Claim
from mnemolog.events.values import digest
from mnemolog.process.forks import cached_property
from mnemolog.projections.base import Scope, load
from mnemolog.projections.semantic.facts import (
    TALLY,
    RecordClaims,
    Tally,
    shelf_of,
    testimony_name,
)
from mnemolog.projections.semantic.graph import Link, Ref
from mnemolog.projections.semantic.lines import Line, line_of, runs
from mnemolog.projections.semantic.readings import claim_key
from mnemolog.projections.semantic.store import GraphStore

# If more shelves (buckets of claims, see `shelf_of`) than this have changed, it is quicker to list
# them all at once.
_FEW_SHELVES = 16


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

    @property
    def link(self) -> Link:
        """The relationship that the graph has for it while it holds."""
        return Link(self.subject_ref, self.predicate.upper(), self.object_ref)

    def holds_at(self, moment: datetime) -> bool:
        return self.valid_from <= moment and (self.valid_to is None or moment < self.valid_to)

    def __str__(self) -> str:
        return f"{self.subject} {self.predicate.replace('_', ' ')} {self.object}"


class _Said(NamedTuple):
    # When it was said, the position, and the claim's index.
    order: tuple[datetime, int, int]
    claim: Claim
    link: Link
    record_claims: RecordClaims
    shelf: str

    @property
    def source(self) -> FactSource:
        told = self.record_claims
        model = told.model if self.order[2] in told.by_model else None
        return FactSource(told.item, told.at, self.claim.quote, model)


class _Line(NamedTuple):
    said: list[_Said]
    # Each with the key by which the index sorts its facts.
    facts: list[tuple[tuple[object, ...], Fact]]


class FactIndex:
    """Immutable, and the same for any store whose tally is `marks`.

    Given an `earlier` index, it has that one's claims too, except on the `replaced` shelves.
    Only the lines (see `line_of`) that those affect are recomputed.
    """

    def __init__(
        self,
        testimonies: Iterable[RecordClaims],
        *,
        earlier: "FactIndex | None" = None,
        replaced: Collection[str] = (),
    ) -> None:
        self.marks: dict[str, int] = dict(earlier.marks) if earlier else {}
        self._shelves: dict[str, list[RecordClaims]] = dict(earlier._shelves) if earlier else {}
        self._lines: dict[Line, _Line] = dict(earlier._lines) if earlier else {}
        touched: dict[Line, list[_Said]] = defaultdict(list)
        for shelf in replaced:
            self.marks.pop(shelf, None)
            for old in self._shelves.pop(shelf, ()):
                touched |= {line_of(*statement): [] for statement in old.statements}
        for new in testimonies:
            shelf = shelf_of(testimony_name(new.item, stated=new.stated))
            self.marks[shelf] = self.marks.get(shelf, 0) ^ new.mark
            self._shelves.setdefault(shelf, []).append(new)
            for index, (claim, link) in enumerate(new.statements):
                order = new.at, new.position, index
                touched[line_of(claim, link)].append(_Said(order, claim, link, new, shelf))
        for line, said in touched.items():
            if known := self._lines.pop(line, None):
                said += [each for each in known.said if each.shelf not in replaced]
            if said:
                self._lines[line] = _line(sorted(said, key=itemgetter(0)))

    @cached_property
    def facts(self) -> list[Fact]:
        """Oldest first."""
        keyed = [each for line in self._lines.values() for each in line.facts]
        return [fact for _, fact in sorted(keyed, key=itemgetter(0))]

    @cached_property
    def about(self) -> dict[Ref, list[Fact]]:
        about = defaultdict(list)
        for fact in self.facts:
            about[fact.subject_ref].append(fact)
            if fact.object_ref != fact.subject_ref:
                about[fact.object_ref].append(fact)
        return dict(about)

    @cached_property
    def by_source(self) -> dict[str, list[Fact]]:
        by_source = defaultdict(list)
        for fact in self.facts:
            for source in fact.sources:
                by_source[source.id].append(fact)
        return dict(by_source)

    @cached_property
    def names(self) -> list[tuple[str, list[str]]]:
        """The names in each record, oldest first."""
        written = [t for shelf in self._shelves.values() for t in shelf if not t.stated]
        written.sort(key=lambda record_claims: (record_claims.at, record_claims.position))
        return [(t.item, [*t.mentions, *_written(t)]) for t in written]

    def claims_of(self, fact_id: str) -> list[tuple[str, str]]:
        """For each source of a fact, its id and the `claim_key` of its words. Empty if unknown."""
        for line in self._lines.values():
            for fact in (fact for _, fact in line.facts if fact.id == fact_id):
                sources = {source.id for source in fact.sources}
                return sorted(
                    {
                        (said.record_claims.item, claim_key(said.claim))
                        for said in line.said
                        if said.link == fact.link and said.record_claims.item in sources
                    }
                )
        return []

    def neighbours(self, fact: Fact) -> tuple[Fact | None, Fact | None]:
        """The fact that it replaced, and the one that replaced it."""
        for key in (fact.link[:2], fact.link, fact.link._replace(type="LIKES")):
            facts = [each for _, each in self._lines[key].facts] if key in self._lines else []
            for before, own, after in zip([None, *facts], facts, [*facts[1:], None], strict=False):
                if own is fact:
                    return (
                        before if before and before.valid_to == fact.valid_from else None,
                        after if after and after.valid_from == fact.valid_to else None,
                    )
        return None, None

    def endings(self, fact: Fact) -> dict[str, str | None]:
        """By its id, the words of each record that ended a fact by name."""
        return {
            said.record_claims.item: said.claim.quote
            for line in self._lines.values()
            for said in line.said
            if said.claim.ended and (said.link, said.record_claims.at) == (fact.link, fact.valid_to)
        }

    def without(
        self, sources: Collection[str], link: Link | None = None
    ) -> tuple[list[Fact], list[Fact]]:
        """The facts of the lines that these sources speak on: as they are, and as they would be.

        Given a `link`, only their claims of that one are left out.
        """
        before, after = list[Fact](), list[Fact]()
        for line in self._lines.values():
            kept = [
                said
                for said in line.said
                if said.record_claims.item not in sources or link not in (None, said.link)
            ]
            if len(kept) < len(line.said):
                before += (fact for _, fact in line.facts)
                after += _facts(kept)
        return before, after

    def successor(self, fact: Fact, moment: datetime) -> Fact | None:
        """The value that has taken a fact's place at a moment, if it is another one."""
        if fact.valid_to is None or moment < fact.valid_to:
            return None
        if (fact.subject_ref, fact.predicate.upper()) not in self._lines:
            return None
        for other in reversed(self.about[fact.subject_ref]):
            same = (other.subject_ref, other.predicate) == (fact.subject_ref, fact.predicate)
            if same and other.holds_at(moment):
                return None if other.object_ref == fact.object_ref else other
        return None


async def read_fact_index(store: GraphStore, scope: Scope, known: FactIndex | None) -> FactIndex:
    """A space's fact index. If nothing changed since `known`, this costs one small load."""
    tally = (await load(store, scope, Tally, [TALLY])).get(TALLY)
    if tally is None:
        return FactIndex([])
    marks = known.marks if known else {}
    changed = {shelf for shelf, _ in tally.marks.items() ^ marks.items()}
    if known and not changed:
        return known
    if known is None or len(changed) > _FEW_SHELVES:
        return FactIndex(await _load_shelf(store, scope, ""))
    shelves = await asyncio.gather(*(_load_shelf(store, scope, shelf) for shelf in changed))
    return FactIndex((each for shelf in shelves for each in shelf), earlier=known, replaced=changed)


async def _load_shelf(store: GraphStore, scope: Scope, prefix: str) -> list[RecordClaims]:
    states = await store.of_kind(scope, RecordClaims.KIND, prefix=prefix)
    return [state for state in states if isinstance(state, RecordClaims)]


def _written(record_claims: RecordClaims) -> Iterator[str]:
    for claim in record_claims.claims:
        yield from (name for name in (claim.subject, claim.object) if name in (claim.quote or ""))


def _runs(line: list[_Said]) -> Iterator[tuple[list[_Said], datetime | None]]:
    """Each run of one value, and when it was ended or another began."""
    for run, end in runs([said.record_claims.turn(said.order[2]) for said in line]):
        yield [line[place] for place in run], None if end is None else line[end].record_claims.at


def _line(said: list[_Said]) -> _Line:
    # Of two facts from one moment, that which has ended comes first, and then the older line.
    first = said[0].order
    return _Line(said, [((f.valid_from, f.valid_to is None, first), f) for f in _facts(said)])


def _facts(line: list[_Said]) -> Iterator[Fact]:
    for run, until in _runs(line):
        _, claim, link, first, _ = run[0]
        sources = {said.record_claims.item: said.source for said in reversed(run)}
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
