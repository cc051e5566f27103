"""Editing, pinning, deleting and erasing what a page has open, each after a plan of it."""

from dataclasses import dataclass, field
from typing import Literal, Self

from mnemolog.admin.erasure import Erasure
from mnemolog.admin.pages import subjects
from mnemolog.admin.pages.consequences import Consequences
from mnemolog.admin.pages.present import Stores
from mnemolog.admin.pages.subjects import SOURCE, Subject, SubjectKind
from mnemolog.admin.pages.timeline import events_of
from mnemolog.admin.undo import last_write
from mnemolog.client.handle import OnEngine, Saved
from mnemolog.client.inspection.editing import Edit, retract
from mnemolog.client.space import AsyncSpace
from mnemolog.errors import InvalidInput, SpaceMoved
from mnemolog.events.base import Write
from mnemolog.events.derived import PINNED_FROM
from mnemolog.events.saves import MemoryDeleted, RecordSaved
from mnemolog.events.values import LAST_POSITION, digest
from mnemolog.producers.drafts import Draft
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
class Erased:
    """Forks are only counted, as the caller's key may not cover them."""

    events: int
    queries: int
    forks: int
    pending: dict[str, str]

    @classmethod
    def of(cls, reports: list[Erasure]) -> Self:
        return cls(
            events=sum(sum(each.events.values()) for each in reports),
            queries=max(each.queries for each in reports),
            forks=len({fork for each in reports for fork in each.forks}),
            pending={place: why for each in reports for place, why in each.pending.items()},
        )


@dataclass(frozen=True)
class Plan:
    consequences: Consequences
    # It differs once the records that the plan is about have changed.
    version: str
    erased: Erased | None = None


@dataclass(frozen=True)
class Mended:
    """An undo of the writes at `positions` takes it back."""

    positions: list[int] = field(default_factory=list)
    erased: Erased | None = None


class Mending(OnEngine):
    @on_core
    async def plan(self, mend: Mend, text: str | None) -> Plan:
        """Only a fact's edit depends on its `text`."""
        stores, told = Stores(self._parts, mend.space), Consequences()
        if mend.action == "erase":
            ids, version = await self._to_erase(stores, mend)
            reports = await self._erase(mend, ids, dry_run=True)
            if mend.kind != "space":
                await told.add_losses(stores, {id for each in reports for id in each.ids})
            return Plan(told, version, Erased.of(reports))
        subject = await _open(stores, mend)
        if mend.action == "edit":
            told = await (await Edit.of(stores, subject, text or "…")).consequences()
        elif mend.action == "pin":
            told.add("pinned", "note" if subject.pinnable else "new note", [subject.words_to_pin])
        elif mend.action == "unpin":
            for pin in subject.pins:
                told.add_records("goes" if subject.origin_of(pin) else "unpinned", [pin])
        elif mend.action == "retract" and subject.fact:
            kept = (subject.records[id] for id in subject.quotes if id in subject.records)
            told.add_records("stays", [*kept, *subject.copies.values()])
            await told.add_retraction(stores, subject.fact)
        else:
            await told.add_losses(stores, {*subject.quotes, *subject.copies})
        return Plan(told, subject.version)

    @on_core
    async def mend(self, mend: Mend, version: str, text: str | None) -> Mended:
        """Raises SpaceMoved if it would no longer do what the plan of that `version` said."""
        stores, space = Stores(self._parts, mend.space), self._writing(mend.space)
        if mend.action == "erase":
            ids, current = await self._to_erase(stores, mend)
            _check(version, current)
            return Mended(erased=Erased.of(await self._erase(mend, ids, dry_run=False)))
        subject = await _open(stores, mend)
        _check(version, subject.version)
        if mend.action == "edit":
            edit = await Edit.of(stores, subject, text or "")
            made = await self._core.see_through(edit.carry_out(space))
        elif mend.action == "pin":
            made = [await _pin(space, subject)]
        elif mend.action == "unpin":
            made = [
                await space.delete(pin.id, source=SOURCE)
                if subject.origin_of(pin)
                else await space.update(pin.id, pinned=False)
                for pin in subject.pins
            ]
        elif mend.action == "retract" and subject.fact:
            made = await retract(stores, space, subject.fact, set(subject.quotes))
        else:
            gone = subject.quotes | subject.copies
            drafts = [Draft(MemoryDeleted, {"item": id, "source": SOURCE}) for id in gone]
            made = await space._write_many("long_term", "delete", drafts)
        return Mended([saved.position for saved in made])

    async def _to_erase(self, stores: Stores, mend: Mend) -> tuple[list[str], str]:
        """The ids that go, beside a conversation's or a space's own. A record needs no tier."""
        history = self._parts.history
        await self._parts.log.open()
        if mend.kind == "space":
            return [], str(await last_write(history, mend.space, LAST_POSITION))
        if mend.kind == "conversation":
            said = await self._writing(mend.space).history(conversation=mend.id)
            ids, records = [], [each.event for each in said if isinstance(each.event, RecordSaved)]
            copies = await subjects.copies_of(stores, {record.item for record in records})
        else:
            ids = [mend.id] if mend.kind == "record" else list((await _open(stores, mend)).quotes)
            records, copies = [], await subjects.copies_of(stores, ids)
        written = [e for _, e in await events_of(history, mend.space, ids + copies)]
        return ids + copies, digest([e.id for e in (*records, *written) if isinstance(e, Write)])

    async def _erase(self, mend: Mend, ids: list[str], *, dry_run: bool) -> list[Erasure]:
        space = self._writing(mend.space)
        # The ids first, as nothing leads to a conversation's pins once it is gone.
        reports = [await space.erase(ids=ids, dry_run=dry_run)] if ids else []
        if mend.kind == "conversation":
            reports.append(await space.erase(conversation=mend.id, dry_run=dry_run))
        elif mend.kind == "space":
            reports.append(await space.erase_all(dry_run=dry_run))
        return reports

    def _writing(self, space: str) -> AsyncSpace:
        return AsyncSpace(self._engine, Live(self._parts, space))


async def _open(stores: Stores, mend: Mend) -> Subject:
    if mend.kind == "conversation" or mend.kind == "space":
        raise InvalidInput(f"A {mend.kind} can only be erased here. Nothing was changed.")
    if mend.action == "retract" and mend.kind != "fact":
        raise InvalidInput("Only a fact can be retracted. Nothing was changed.")
    subject = await subjects.find(stores, mend.kind, mend.id)
    if mend.action == "pin" and not subject.text.strip():
        raise InvalidInput("It has no words to pin. Nothing was changed.")
    return subject


def _check(planned: str, current: str) -> None:
    if planned != current:
        raise SpaceMoved("It has changed since you looked. Nothing was changed.")


async def _pin(space: AsyncSpace, subject: Subject) -> Saved:
    if subject.pinnable:
        return await space.update(subject.pinnable.id, pinned=True)
    origin = next(reversed(subject.quotes))
    record = subject.records.get(origin)
    return await space.save(
        subject.words_to_pin,
        # It keeps the time of its words, or it would outdate all that was said since.
        at=subject.fact.sources[-1].at if subject.fact else subject.records[origin].at,
        expires_at=record.expires_at if record else None,
        metadata={PINNED_FROM: origin},
        source=SOURCE,
        pinned=True,
    )
