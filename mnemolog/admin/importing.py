"""Which of an import's items a space already has, and putting a model's findings back."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple, Self

from mnemolog.errors import ProjectionBehind, SpaceParked, TierDisabled, Unavailable
from mnemolog.events.base import Derived, MemorySave, Write
from mnemolog.events.names import event_name
from mnemolog.events.saves import FeedbackGiven, RecordSaved, SavedUntil
from mnemolog.events.values import digest
from mnemolog.history.excerpt import journal_naming, journal_with
from mnemolog.process.turns import give_way
from mnemolog.producers.drafts import Draft, stamp
from mnemolog.producers.importers.syncing import Synced
from mnemolog.projections.base import load
from mnemolog.projections.long_term.record import Record
from mnemolog.reads.views import Live, Opened

_LOOKUP_TIMEOUT = 3.0
_PAGE = 250


class Checked(NamedTuple):
    """One item of a file, and its bytes as events."""

    drafts: list[Draft]
    size: int
    # For what a model derived: a digest of the text of each record that it read, by id.
    read: Mapping[str, Any] | None = None


class Known:
    """`logged` gives the events that some drafts would become."""

    def __init__(
        self,
        view: Live,
        opened: Opened[Any] | None,
        logged: Callable[[list[Draft]], list[MemorySave]],
    ) -> None:
        self._parts, self._space, self._opened, self._logged = (
            view.parts,
            view.space,
            opened,
            logged,
        )

    @classmethod
    async def of(cls, view: Live, logged: Callable[[list[Draft]], list[MemorySave]]) -> Self:
        """Without the long-term tier it knows of no record, and a repeat then does no harm."""
        opened = None
        with suppress(TierDisabled, Unavailable, ProjectionBehind, SpaceParked):
            opened = await view.at_head("long_term", _LOOKUP_TIMEOUT)
        return cls(view, opened, logged)

    async def new_among(self, items: Sequence[Checked]) -> tuple[list[list[Draft]], int]:
        """The writes that are not saved yet, and how many of those replace a record."""
        now = self._parts.clock()
        writes = [i.drafts for i in items if i.read is None and not _has_expired(i.drafts[0], now)]
        if self._opened is None:
            return writes, 0
        ids = [each[0].fields["item"] for each in writes if _is_a_record(each)]
        records = await load(self._opened.store, self._opened.scope, Record, ids)
        others = [d.fields["item"] for each in writes if not _is_a_record(each) for d in each]
        written = await self._fingerprints(others) if others else set()

        def is_saved(drafts: list[Draft]) -> bool:
            if not _is_a_record(drafts):
                return all(
                    isinstance(e, Write) and e.fingerprint() in written
                    for e in self._logged(drafts)
                )
            record = records.get(drafts[0].fields["item"])
            return record is not None and all(_holds(record, e) for e in self._logged(drafts))

        new = await asyncio.to_thread(lambda: [each for each in writes if not is_saved(each)])
        return new, sum(_is_a_record(each) and each[0].fields["item"] in records for each in new)

    async def restore_derived(self, items: Sequence[Checked]) -> int:
        """Log those whose records say what the model read, and return how many were new."""
        parts, space = self._parts, self._space
        derived = [(item.drafts[0], item.read) for item in items if item.read is not None]
        if not derived or "long_term" not in parts.workers.projectors:
            return 0
        if (opened := await Live(parts, space).at_head("long_term")) is None:
            return 0
        store, scope, *_ = opened
        records = await load(store, scope, Record, {id for _, read in derived for id in read})
        drafts = {}
        for (cls, fields), read in derived:
            if all(id in records and digest(records[id].text) == read[id] for id in read):
                origins = [{"item": id, "event": records[id].event_id} for id in read]
                id = digest(space, fields, origins)
                drafts[id] = Draft(cls, {**fields, "id": id, "origins": origins})
        last = await parts.history.last_position(space)
        journal = await journal_with(
            parts.history, space, last, lambda e: e.read(map(event_name, drafts))
        )
        logged = {event.id for _, event in journal.entries if isinstance(event, Derived)}
        new = [draft for id, draft in drafts.items() if id not in logged]
        return len(await parts.writer.append(stamp(new, space, parts.clock())))

    async def _fingerprints(self, items: Sequence[str]) -> set[str]:
        history = self._parts.history
        last = await history.last_position(self._space)
        journal = await journal_naming(history, self._space, items, last)
        counting = (event for _, event in journal.at().counting.values())
        wanted = set(items)
        return {e.fingerprint() for e in counting if isinstance(e, Write) and e.item in wanted}


async def synced_in(view: Live) -> Synced:
    """Unlike a file's import, a sync cannot do without the tier, which says what to delete."""
    synced, after, opened = Synced(), 0, await view.at_head("long_term")
    while opened and (
        records := await opened.store.page(opened.scope, kinds=["note"], after=after, limit=_PAGE)
    ):
        for record in records:
            synced.add(record)
        after = records[-1].position
        await give_way()
    return synced


def _has_expired(draft: Draft, now: datetime) -> bool:
    """Such a note would only replace one of its id, and take that along."""
    return draft.cls is SavedUntil and draft.fields["expires_at"] <= now


def _is_a_record(drafts: list[Draft]) -> bool:
    return issubclass(drafts[0].cls, RecordSaved)


def _holds(record: Record, event: MemorySave) -> bool:
    if isinstance(event, FeedbackGiven):
        pairs = ((event.feedback, record.feedback), (event.outcome, record.outcome))
        return all(given is None or digest(given) == digest(held) for given, held in pairs)
    if isinstance(event, SavedUntil) and event.expires_at != record.expires_at:
        return False
    if not isinstance(event, RecordSaved):
        return False
    if record.fingerprint == event.fingerprint():
        return True
    # An export of this very record spells out its time, and does not say if it was edited.
    content, edited = event.content(), {"type": "message.edited"}
    forms = (edited, {"at": None}) if event.at == record.at else ()
    return any(record.fingerprint == digest(content | form) for form in forms)
