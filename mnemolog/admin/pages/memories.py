"""A space's profile, notes and conversations, a page at a time and without its whole history."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from mnemolog.admin.pages.listing import Listing, page_of
from mnemolog.admin.pages.sought import ANYTHING, Sought, shortened
from mnemolog.admin.pages.wording import in_words
from mnemolog.context.recalled import normal
from mnemolog.errors import NotFound
from mnemolog.events.saves import Kind
from mnemolog.events.values import LAST_POSITION, digest
from mnemolog.process.turns import give_way
from mnemolog.projections.base import load
from mnemolog.projections.long_term.queries import RecordStore
from mnemolog.projections.long_term.record import Record
from mnemolog.projections.long_term.statements import SHELVES, Annotation
from mnemolog.reads.browsing import opening_of
from mnemolog.reads.profile import ProfileEntry
from mnemolog.reads.views import Opened

Records = Opened[RecordStore]

NOTES: tuple[Kind, ...] = ("note", "decision")
MESSAGES: tuple[Kind, ...] = ("message", "tool", "system", "noise")

# A search reads so many records at a time, so many times in one request.
_STEP, _STEPS = 250, 20
_CONVERSATIONS_AT_ONCE = 2000
# The user's first words are looked for among so many messages.
_OPENERS = 4
_TURNS, _TURNS_BEFORE, _LONGEST_TURN = 100, 20, 4000


@dataclass(frozen=True)
class EntryRow:
    id: str
    kind: str
    text: str
    at: datetime
    times_said: int


@dataclass(frozen=True)
class RecordRow:
    id: str
    kind: Kind
    text: str
    # When it was said, which for an import is not when it was saved.
    at: datetime
    position: int
    source: str | None
    conversation: str | None
    role: str | None
    name: str | None
    pinned: bool
    expires_at: datetime | None
    # A later record says otherwise.
    changed: bool


@dataclass(frozen=True)
class ConversationRow:
    id: str
    opening: str
    first_at: datetime
    last_at: datetime


@dataclass(frozen=True)
class Transcript:
    """`earlier` and `later` are the positions at which the pages beside this one begin."""

    items: list[RecordRow]
    earlier: int | None
    later: int | None


def entry_id(entry: ProfileEntry) -> str:
    """It goes in a link, which must not hold the words."""
    return digest(normal(entry.text))


def entry_rows(
    entries: Sequence[ProfileEntry], *, sought: Sought, source: str | None
) -> Listing[EntryRow]:
    """By kind, the weightiest first. Given a `source`, only those that this record says."""
    latest_first = sorted(entries, key=lambda entry: entry.at, reverse=True)
    rows = [
        EntryRow(entry_id(each), each.kind, sought.excerpt(each.text), each.at, len(each.sources))
        for each in sorted(latest_first, key=lambda entry: SHELVES.index(entry.kind))
        if sought.is_in(each.kind, each.text) and source in (None, *(s.id for s in each.sources))
    ]
    return Listing(rows, total=len(rows))


async def record_page(
    opened: Records, kinds: Collection[Kind], *, sought: Sought, before: int | None, limit: int
) -> Listing[RecordRow]:
    """The last saved first."""
    store, scope, *_ = opened
    step, found, before = _STEP if sought else limit + 1, list[Record](), before or LAST_POSITION
    for _ in range(_STEPS):
        page = await store.page(scope, kinds=kinds, after=before, limit=step, newest_first=True)
        found += (r for r in page if not sought or _is_found(r, sought))
        if len(found) > limit or len(page) < step:
            following = str(found[limit - 1].position) if len(found) > limit else None
            return Listing(await record_rows(opened, found[:limit], sought), following)
        before = page[-1].position
        await give_way()
    return Listing(await record_rows(opened, found, sought), str(before), unfinished=True)


async def record_rows(
    opened: Records, records: Sequence[Record], sought: Sought = ANYTHING, most: int | None = None
) -> list[RecordRow]:
    """`most` characters of each text, if it is given, and otherwise a short excerpt."""
    noted = await load(opened.store, opened.scope, Annotation, [each.id for each in records])
    changed = {id for id, a in noted.items() if any(e.effect == "replaces" for e in a.changed_by)}
    return [
        RecordRow(
            id=each.id,
            kind=each.kind,
            text=shortened(_words(each), most) if most else _excerpt(each, sought),
            at=each.at,
            position=each.position,
            source=each.source,
            conversation=each.conversation,
            role=each.role,
            name=each.name,
            pinned=each.pinned,
            expires_at=each.expires_at,
            changed=each.id in changed,
        )
        for each in records
    ]


async def conversation_page(opened: Records, start: int, limit: int) -> Listing[ConversationRow]:
    """That whose last message was said latest comes first."""
    store, scope, *_ = opened
    times: dict[str, datetime] = {}
    while True:
        after = next(reversed(times), "")
        times |= (found := await store.last_said(scope, after=after, limit=_CONVERSATIONS_AT_ONCE))
        if len(found) < _CONVERSATIONS_AT_ONCE:
            break
        await give_way()
    page = page_of(sorted(times, key=times.__getitem__, reverse=True), start, limit)
    starts = await asyncio.gather(
        *(store.transcript(scope, id, after=0, limit=_OPENERS, oldest=True) for id in page.items)
    )
    rows = [
        ConversationRow(id, opening_of(min(first, key=_as_an_opening)), first[0].at, times[id])
        for id, first in zip(page.items, starts, strict=True)
        if first
    ]
    return Listing(rows, page.next, total=page.total)


async def transcript(
    opened: Records, conversation: str, *, start: int | None, around: str | None
) -> Transcript:
    """From the position `start`, or from a little before the message `around`, or the first."""
    store, scope, *_ = opened

    async def before(position: int, limit: int) -> int | None:
        found = await store.transcript(scope, conversation, after=0, limit=limit, before=position)
        return found[0].position if found else None

    if start is None and around and (held := await load(store, scope, Record, [around])):
        start = await before(held[around].position, _TURNS_BEFORE)
    after = max(0, (start or 0) - 1)
    page = await store.transcript(scope, conversation, after=after, limit=_TURNS + 1, oldest=True)
    earlier = await before(after + 1, _TURNS)
    if not page and earlier is None:
        raise NotFound("This space has no such conversation. It may have been deleted or erased.")
    rows = await record_rows(opened, page[:_TURNS], most=_LONGEST_TURN)
    return Transcript(rows, earlier, page[-1].position if len(page) > _TURNS else None)


def _words(record: Record) -> str:
    """With what else a prompt may quote of it."""
    if record.kind == "decision":
        more = record.model_dump(include={"context", "result", "feedback", "outcome"})
    elif calls := record.envelope and record.envelope.get("tool_calls"):
        more = {"tool_calls": calls}
    else:
        return record.text
    return "\n".join(filter(None, [record.text, in_words(more)]))


def _is_found(record: Record, sought: Sought) -> bool:
    shown = record.name, _words(record), record.source, record.conversation
    return sought.is_in(*shown, in_words(record.metadata))


def _excerpt(record: Record, sought: Sought) -> str:
    words = _words(record)
    if not sought.is_in(record.name, words, record.source, record.conversation):
        words += f"\n{in_words(record.metadata)}"
    return sought.excerpt(words)


def _as_an_opening(message: Record) -> tuple[bool, bool]:
    return message.kind != "message", message.role != "user"
