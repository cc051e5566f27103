"""Editing, pinning, deleting and erasing what a page has open, each after a plan of it.

A fact and a profile entry follow the words that they came from, and a prompt may quote those words.
So to put one right, it is the words that must change.
"""

import re
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from mnemolog.admin.erasure import Erasure
from mnemolog.admin.pages import subjects
from mnemolog.admin.pages.consequences import Consequences
from mnemolog.admin.pages.present import Stores
from mnemolog.admin.pages.subjects import PINNED_FROM, SOURCE, Subject, SubjectKind
from mnemolog.client.handle import OnEngine, Saved
from mnemolog.client.space import AsyncSpace
from mnemolog.errors import InvalidInput, SpaceMoved
from mnemolog.events.derived import FactRetracted
from mnemolog.events.saves import MemoryDeleted
from mnemolog.events.values import digest
from mnemolog.producers.drafts import Draft, check_name
from mnemolog.projections.long_term.record import Record
from mnemolog.projections.semantic.fact_index import Fact
from mnemolog.projections.semantic.names import fold_name
from mnemolog.reads.views import Live
from mnemolog.runtime.loop import on_core

# "retract" takes a fact alone, and "delete" takes its sources.
Action = Literal["edit", "pin", "unpin", "retract", "delete", "erase"]
# The last two can only be erased.
Target = Literal[SubjectKind, "conversation", "space"]


@dataclass(frozen=True)
class Mend:
    space: str
    action: Action
    kind: Target
    id: str


@dataclass(frozen=True)
class Plan:
    consequences: Consequences
    # It differs once the records that the plan is about have changed.
    version: str
    erasure: Erasure | None = None


@dataclass(frozen=True)
class Mended:
    """An undo of the writes at `positions` takes it back."""

    positions: list[int] = field(default_factory=list)
    erasure: Erasure | None = None


class Mending(OnEngine):
    @on_core
    async def plan(self, mend: Mend) -> Plan:
        stores, told = Stores(self._parts, mend.space), Consequences()
        if mend.action == "erase":
            ids, version = await self._to_erase(stores, mend)
            report = await self._erase(mend, ids, dry_run=True)
            if mend.kind != "space":
                await told.add_losses(stores, {*report.ids, *ids})
            return Plan(told, version, report)
        subject = await _open(stores, mend)
        if mend.action == "edit":
            reworded = _reworded(subject, "")
            told.add_records("reworded", (_held(subject)[id] for id in reworded))
            told.add_records("stays", (r for id, r in _held(subject).items() if id not in reworded))
            await told.add_rereading(stores, reworded)
        elif mend.action == "pin":
            told.add("pinned", "note" if subject.pinnable else "new note", [subject.words_to_pin])
        elif mend.action == "unpin":
            for pin in subject.pins:
                told.add_records("goes" if PINNED_FROM in pin.metadata else "unpinned", [pin])
        elif mend.action == "retract" and subject.fact:
            told.add_records("stays", _held(subject).values())
            await told.add_retraction(stores, subject.fact)
        else:
            await told.add_losses(stores, {*subject.quotes, *subject.copies})
        return Plan(told, _version(subject))

    @on_core
    async def mend(self, mend: Mend, version: str, text: str | None) -> Mended:
        """Raises SpaceMoved if it would no longer do what the plan of that `version` said."""
        stores, space = Stores(self._parts, mend.space), self._writing(mend.space)
        if mend.action == "erase":
            ids, current = await self._to_erase(stores, mend)
            _check(version, current)
            return Mended(erasure=await self._erase(mend, ids, dry_run=False))
        subject = await _open(stores, mend)
        _check(version, _version(subject))
        if mend.action == "edit":
            made = await self._edit(stores, subject, text)
        elif mend.action == "pin":
            made = [await _pin(space, subject)]
        elif mend.action == "unpin":
            made = [
                await space.delete(pin.id, source=SOURCE)
                if PINNED_FROM in pin.metadata
                else await space.update(pin.id, pinned=False)
                for pin in subject.pins
            ]
        elif mend.action == "retract" and subject.fact:
            made = await self._retract(stores, subject.fact, set(subject.quotes))
        else:
            gone = subject.quotes | subject.copies
            drafts = [Draft(MemoryDeleted, {"item": id, "source": SOURCE}) for id in gone]
            made = await space._write_many("long_term", "delete", drafts)
        return Mended([saved.position for saved in made])

    async def _edit(self, stores: Stores, subject: Subject, text: str | None) -> list[Saved]:
        if not (text and text.strip()):
            raise InvalidInput("The new text is empty. To be rid of it, delete it instead.")
        space, fact = self._writing(stores.space), subject.fact
        text = check_name("A fact's value", text.strip()) if fact else text
        reworded = _reworded(subject, text)
        if fact is None:
            return [await space.update(id, text=new) for id, new in reworded.items()]
        stated = {source.id: source.at for source in fact.sources if source.quote is None}
        state = partial(
            space.semantic.state_fact, fact.subject, fact.predicate, text, source=SOURCE
        )
        # Where the value is not in so many words, the record can only cease to count for it.
        made = await self._retract(stores, fact, subject.quotes.keys() - {*reworded, *stated})
        made += [await space.update(id, text=new) for id, new in reworded.items()]
        made += [await state(id=id, at=at) for id, at in stated.items()]
        by_source = (await stores.facts()).book.by_source
        found = {
            (f.link[:2], fold_name(f.object)) for id in reworded for f in by_source.get(id, ())
        }
        if not stated and (fact.link[:2], fold_name(text)) not in found:
            made.append(await state(at=fact.sources[-1].at))
        return made

    async def _retract(self, stores: Stores, fact: Fact, sources: set[str]) -> list[Saved]:
        drafts = [
            Draft(FactRetracted, {"item": fact.id, "source": SOURCE, "record": id, "claim": claim})
            for id, claim in (await stores.facts()).book.claims_of(fact.id)
            if id in sources
        ]
        return list(await self._writing(stores.space)._write_many("semantic", "delete", drafts))

    async def _to_erase(self, stores: Stores, mend: Mend) -> tuple[list[str], str]:
        """The ids that go, beside a conversation's or a space's own. A record needs no tier."""
        await self._parts.log.open()
        if mend.kind in ("fact", "entry"):
            ids = list((await _open(stores, mend)).quotes)
        else:
            ids = [mend.id] if mend.kind == "record" else []
        sources = set(ids)
        if mend.kind == "conversation":
            said = await self._writing(mend.space).history(conversation=mend.id)
            sources = {vars(each.event).get("item", "") for each in said}
        ids = list(dict.fromkeys(ids + await subjects.copies_of(stores, sources)))
        return ids, digest(sorted(sources.union(ids)))

    async def _erase(self, mend: Mend, ids: list[str], *, dry_run: bool) -> Erasure:
        space = self._writing(mend.space)
        if mend.kind == "space":
            return await space.erase_all(dry_run=dry_run)
        if mend.kind != "conversation":
            return await space.erase(ids=ids, dry_run=dry_run)
        if ids and not dry_run:  # First, as nothing leads to the pins once their sources are gone.
            await space.erase(ids=ids)
        return await space.erase(conversation=mend.id, dry_run=dry_run)

    def _writing(self, space: str) -> AsyncSpace:
        return AsyncSpace(self._engine, Live(self._parts, space))


async def _open(stores: Stores, mend: Mend) -> Subject:
    if mend.kind == "conversation" or mend.kind == "space":
        raise InvalidInput(f"A {mend.kind} can only be erased here. Nothing was changed.")
    if mend.action == "retract" and mend.kind != "fact":
        raise InvalidInput("Only a fact can be retracted. Nothing was changed.")
    return await subjects.find(stores, mend.kind, mend.id)


def _held(subject: Subject) -> dict[str, Record]:
    return subject.records | subject.copies


def _version(subject: Subject) -> str:
    return digest(list(subject.quotes), sorted(each.event_id for each in _held(subject).values()))


def _check(planned: str, current: str) -> None:
    if planned != current:
        raise SpaceMoved("It has changed since you looked. Nothing was changed.")


def _reworded(subject: Subject, new: str) -> dict[str, str]:
    """The new text of each record that has the words, with only those replaced."""
    if subject.kind == "record":
        copies = {id: r.text for id, r in subject.copies.items() if subject.text in r.text}
        return {id: text.replace(subject.text, new) for id, text in copies.items()} | {
            subject.id: new
        }
    value = re.compile(rf"(?<!\w){re.escape(subject.editable)}(?!\w)", re.IGNORECASE)
    texts = {}
    for id, record in _held(subject).items():
        old = subject.quotes.get(id) or subject.text
        if old in record.text and (subject.fact is None or value.search(old)):
            put = value.sub(lambda _: new, old) if subject.fact else new
            texts[id] = record.text.replace(old, put)
    return texts


async def _pin(space: AsyncSpace, subject: Subject) -> Saved:
    if subject.pinnable:
        return await space.update(subject.pinnable.id, pinned=True)
    # It keeps the time of its words, or it would outdate all that was said since.
    origin = next(reversed(subject.quotes))
    at = subject.fact.sources[-1].at if subject.fact else subject.records[origin].at
    return await space.save(
        subject.words_to_pin, at=at, metadata={PINNED_FROM: origin}, source=SOURCE, pinned=True
    )
