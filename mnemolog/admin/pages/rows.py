"""A save or a query as one line of the timeline, with what has become of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Self

from mnemolog.admin.pages.sought import ANYTHING, Sought
from mnemolog.admin.pages.wording import label_of, question_of, speaker_of, words_of
from mnemolog.events.base import Control, Derived, Entry, Logged, MemorySave, Write
from mnemolog.events.derived import ChangeFound, FactRetracted, FactStated
from mnemolog.events.log import History
from mnemolog.events.names import items_of
from mnemolog.events.queries import MemoryQuery
from mnemolog.events.saves import Expired, MemoryDeleted, RecordSaved, Reverted, RolledBack
from mnemolog.events.survival import in_effect
from mnemolog.history.excerpt import Excerpt, journal_with
from mnemolog.history.journal import Journal

Stream = Literal["save", "query", "derived", "undo"]
# "changed" is for words that stand, though a later record says otherwise.
Fate = Literal["deleted", "replaced", "changed", "expired"]


@dataclass(frozen=True, kw_only=True)
class Row:
    stream: Stream
    position: int
    # The event's id, and that of the record or task which it is about.
    id: str
    item: str | None = None
    type: str
    label: str
    text: str
    recorded_at: datetime
    source: str | None = None
    conversation: str | None = None
    speaker: str | None = None
    counts: bool = True
    fate: Fate | None = None
    returned: int | None = None
    duration_ms: float | None = None
    error: str | None = None


class Rows:
    """Makes the rows of the events that it was opened for."""

    def __init__(self, journal: Journal) -> None:
        self._journal, self._now = journal, journal.at()
        self._in_effect = in_effect(journal.entries)
        expiries = (e for _, e in journal.among(self._in_effect) if isinstance(e, Expired))
        self._expired = {id for expiry in expiries for id in expiry.events}

    @classmethod
    async def about(cls, history: History, space: str, entries: Sequence[Entry]) -> Self:
        async def read(excerpt: Excerpt) -> None:
            excerpt.add(entries)
            items = {item for _, event in entries for item in items_of(event)}
            links = (e for _, e in await excerpt.read(items) if _replaced_by_it(e) in items)
            await excerpt.read(item for link in links for item in items_of(link))

        return cls(await journal_with(history, space, await history.last_position(space), read))

    def of(self, entry: Entry, sought: Sought = ANYTHING) -> Row:
        position, event = entry
        text = words_of(event)
        if isinstance(event, RolledBack) and event.to:
            targets = (at for at, other in reversed(self._journal.entries) if other.id == event.to)
            text += next((f" to position {at}" for at in targets), " to an erased event")
        return Row(
            stream=stream_of(event),
            position=position,
            id=event.id,
            item=next(iter(items_of(event)), None),
            type=event.type,
            label=label_of(event.type),
            text=sought.excerpt(text),
            recorded_at=event.recorded_at,
            source=getattr(event, "source", None),
            conversation=getattr(event, "conversation", None),
            speaker=speaker_of(event),
            counts=self._counts(entry),
            fate=self._fate(entry),
        )

    def repeats(self, entry: Entry) -> list[int]:
        """The positions of a write and of the saves around it that only say the same again."""
        event, run = entry.event, list[int]()
        if not isinstance(event, RecordSaved | FactStated):
            return [entry.position]
        for at, other in self._versions(event):
            if other.fingerprint() == event.fingerprint():
                run.append(at)
            elif entry.position in run:
                break
            else:
                run = []
        return run if entry.position in run else [entry.position]

    def _counts(self, entry: Entry) -> bool:
        if isinstance(entry.event, RolledBack | Reverted):
            return entry.position in self._in_effect
        return isinstance(entry.event, Control) or entry.position in self._now.counting

    def _fate(self, entry: Entry) -> Fate | None:
        position, event = entry
        if position not in self._now.counting:
            return "expired" if event.id in self._expired else None
        if not isinstance(event, RecordSaved | FactStated):
            return None
        later = [other for at, other in self._versions(event) if at > position]
        if any(other.fingerprint() != event.fingerprint() for other in later):
            return "replaced" if isinstance(later[-1], RecordSaved | FactStated) else "deleted"
        if any(_replaced_by_it(other) == event.item for _, other in self._beside(event)):
            return "changed"
        return None

    def _versions(self, event: Write) -> list[Logged[Write]]:
        """The writes that count, and that give its item a content or take that away."""
        own = (FactStated, FactRetracted) if isinstance(event, FactStated) else (RecordSaved,)
        kinds: tuple[type[Write], ...] = (MemoryDeleted, *own)
        return [Logged(at, other) for at, other in self._beside(event) if isinstance(other, kinds)]

    def _beside(self, event: Write) -> list[Entry]:
        return self._now.events(self._journal.strands.naming([event.item]))


def _replaced_by_it(event: MemorySave) -> str | None:
    """The record that the event finds to be out of date, if it is such a finding."""
    is_finding = type(event) is ChangeFound and event.effect == "replaces"
    return items_of(event)[0] if is_finding else None


def stream_of(event: MemorySave) -> Stream:
    # By class, as `isinstance` on a model is several times slower, and this runs over a history.
    bases = type(event).__mro__
    return "derived" if Derived in bases else "undo" if Control in bases else "save"


def query_row(position: int, query: MemoryQuery, sought: Sought) -> Row:
    return Row(
        stream="query",
        position=position,
        id=query.id,
        type=query.operation,
        label=label_of(query.operation),
        text=sought.excerpt(question_of(query)),
        recorded_at=query.recorded_at,
        conversation=query.asked.get("conversation"),
        returned=query.count,
        duration_ms=query.duration_ms,
        error=query.error,
    )
