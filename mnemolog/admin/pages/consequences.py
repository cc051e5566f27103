"""What goes, changes, returns and stays when records are edited, deleted or erased, in words."""

import asyncio
from collections.abc import Awaitable, Collection, Iterable
from dataclasses import dataclass, field
from typing import Literal

from mnemolog.admin.pages.present import Stores
from mnemolog.admin.pages.sought import shortened
from mnemolog.errors import ConfigError, MnemologError
from mnemolog.projections.base import load
from mnemolog.projections.long_term.record import Record
from mnemolog.projections.long_term.statements import Annotation
from mnemolog.projections.semantic.fact_index import Fact
from mnemolog.reads.profile import ProfileEntry

Outcome = Literal["goes", "returns", "reworded", "becomes", "reread", "pinned", "unpinned", "stays"]

_SHOWN = 20
_PATIENCE = 5.0


@dataclass
class Group:
    """The first of its lines, each a kind of thing and its words, and how many there are."""

    lines: list[tuple[str, str]] = field(default_factory=list)
    total: int = 0


@dataclass
class Consequences:
    groups: dict[Outcome, Group] = field(default_factory=dict)
    # What could not be read, and so is missing from the groups.
    unread: list[str] = field(default_factory=list)

    def add(self, outcome: Outcome, kind: str, texts: Iterable[str]) -> None:
        for text in texts:
            group = self.groups.setdefault(outcome, Group())
            group.total += 1
            if sum(its == kind for its, _ in group.lines) < _SHOWN:
                group.lines.append((kind, shortened(text)))

    def add_records(self, outcome: Outcome, records: Iterable[Record]) -> None:
        for record in records:
            self.add(outcome, "pinned note" if record.pinned else record.kind, [record.text])

    async def add_losses(self, stores: Stores, ids: Collection[str]) -> None:
        """Of losing these records. A tier that cannot be read stops no delete, and no erase."""
        await self._try("the records", self._lose_records(stores, ids))
        await self._try("the profile", self._add_entries(stores, "goes", ids))
        await self._try("the facts", self._lose_facts(stores, ids, None))

    async def add_retraction(self, stores: Stores, fact: Fact) -> None:
        ids = {source.id for source in fact.sources}
        await self._lose_facts(stores, ids, fact)
        await self._try("the profile", self._add_entries(stores, "stays", ids))

    async def add_rereading(self, stores: Stores, ids: Collection[str]) -> None:
        async def facts() -> None:
            by_source = (await stores.facts()).book.by_source
            self.add("reread", "fact", {str(f): None for id in ids for f in by_source.get(id, ())})

        await self._try("the profile", self._add_entries(stores, "reread", ids))
        await self._try("the facts", facts())

    async def _try(self, what: str, work: Awaitable[None]) -> None:
        try:
            async with asyncio.timeout(_PATIENCE):
                await work
        except ConfigError:  # It is turned off, so it holds nothing.
            pass
        except (TimeoutError, MnemologError):
            self.unread.append(what)

    async def _lose_records(self, stores: Stores, ids: Collection[str]) -> None:
        store, scope, *_ = await stores.records()
        records = (await load(store, scope, Record, ids)).values()
        self.add_records("goes", sorted(records, key=lambda record: record.position))
        noted = await load(store, scope, Annotation, ids)
        replaced = {e.id for each in noted.values() for e in each.changes if e.effect == "replaces"}
        freed = [
            id
            for id, each in (await load(store, scope, Annotation, replaced.difference(ids))).items()
            if all(link.id in ids for link in each.changed_by if link.effect == "replaces")
        ]
        self.add_records("returns", (await load(store, scope, Record, freed)).values())

    async def _add_entries(self, stores: Stores, outcome: Outcome, ids: Collection[str]) -> None:
        def is_theirs(entry: ProfileEntry) -> bool:
            return (all if outcome == "goes" else any)(s.id in ids for s in entry.sources)

        entries = filter(is_theirs, await stores.profile())
        self.add(outcome, "profile", (entry.text for entry in entries))

    async def _lose_facts(self, stores: Stores, ids: Collection[str], only: Fact | None) -> None:
        _, book, now = await stores.facts()
        before, after = book.without(ids, only.link if only else None)
        lost = [only] if only else [f for f in before if all(s.id in ids for s in f.sources)]
        self.add("goes", "fact", map(str, lost))
        held = {fact.link for fact in before if fact.holds_at(now)}
        self.add(
            "returns", "fact", (str(f) for f in after if f.holds_at(now) and f.link not in held)
        )
