"""What a page can open and put right: a record, a fact or a profile entry, with its sources."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal

from mnemolog.admin.pages.facts import FactRow, fact_row
from mnemolog.admin.pages.memories import RecordRow, entry_id, record_rows
from mnemolog.admin.pages.present import Stores
from mnemolog.errors import NotFound
from mnemolog.events.derived import DOCUMENT, PINNED_FROM, author_of, may_be_pinned
from mnemolog.events.names import source_name
from mnemolog.events.saves import MemorySaved
from mnemolog.events.values import digest
from mnemolog.history.excerpt import journal_naming
from mnemolog.projections.base import load
from mnemolog.projections.long_term.record import Record
from mnemolog.projections.semantic.fact_index import Fact

SubjectKind = Literal["record", "fact", "entry"]

# The source of what the inspector writes.
SOURCE = "inspector"

_GONE = {
    "record": "No memory has that id. It may have been deleted, undone or erased.",
    "fact": "No fact has that id. The words that it came from may have changed.",
    "entry": "The profile has no such entry. The words that it came from may have changed.",
}
_SOURCES = 50
# A note as short as this is pinned whole for any of its words.
_BRIEF = 240
_ATTRIBUTED = re.compile(r'[^"]+: "(.*)"', re.DOTALL)


@dataclass(frozen=True)
class Subject:
    kind: SubjectKind
    id: str
    text: str
    # By the id of each source, oldest first: its words. A fact that was stated directly has none.
    quotes: dict[str, str | None]
    # Those sources that are records, and the pinned notes that were made of any source.
    records: dict[str, Record]
    copies: dict[str, Record] = field(default_factory=dict)
    fact: Fact | None = None
    topic: str | None = None
    # As `quotes`, for the records that ended the fact. They are among `records` too.
    endings: dict[str, str | None] = field(default_factory=dict)

    @property
    def version(self) -> str:
        held = (self.records | self.copies).values()
        return digest(self.text, list(self.quotes), sorted(each.event_id for each in held))

    @staticmethod
    def origin_of(note: Record | MemorySaved) -> str | None:
        """The id of the record whose words it is a pinned copy of, if it is one."""
        origin = note.metadata.get(PINNED_FROM)
        return origin if note.source == SOURCE and isinstance(origin, str) else None

    @property
    def editable(self) -> str:
        return self.fact.object if self.fact else self.text

    @property
    def pins(self) -> list[Record]:
        """The pinned notes that hold it."""
        words = [self.text, *filter(None, self.quotes.values())]
        copies = {
            id: copy
            for id, copy in self.copies.items()
            if self.kind == "record" or any(each in copy.text for each in words)
        }
        return [record for record in (self.records | copies).values() if record.pinned]

    @property
    def pinnable(self) -> Record | None:
        """The note that can itself be pinned for it, if there is one."""
        last = self.records.get(next(reversed(self.quotes)))
        if last and last.kind == "note" and may_be_pinned(author_of(last.source, last.metadata)):
            return last if self.kind == "record" or len(last.text) <= _BRIEF else None
        return None

    @property
    def words_to_pin(self) -> str:
        """In a note, "I" is the user. So anyone else's words are put in quotation marks."""
        if self.pinnable:
            return self.pinnable.text
        id, quote = next(reversed(self.quotes.items()))
        record = self.records.get(id)
        if not (quote and record):
            return self.text
        is_document = author_of(record.source, record.metadata) == DOCUMENT
        who = DOCUMENT if is_document else record.name or record.role
        return quote if who in (None, "user", record.space) else f'{who}: "{quote}"'


@dataclass(frozen=True)
class Said:
    """One source. Without a `record`, it is a call of `state_fact`."""

    id: str
    quote: str | None
    record: RecordRow | None


@dataclass(frozen=True)
class SubjectPage:
    text: str
    editable: str
    version: str
    pinned: bool
    # The latest of them first, and how many there are.
    sources: list[Said]
    times_said: int
    record: Record | None
    fact: FactRow | None
    topic: str | None


async def find(stores: Stores, kind: SubjectKind, id: str) -> Subject:
    quotes, endings = dict[str, str | None](), dict[str, str | None]()
    text, fact, topic = "", None, None
    if kind == "fact":
        book = (await stores.facts()).book
        if fact := next((each for each in book.facts if each.id == id), None):
            text, endings = str(fact), book.endings(fact)
            quotes = {source.id: source.quote for source in fact.sources}
    elif kind == "entry":
        entries = await stores.profile()
        if entry := next((each for each in entries if entry_id(each) == id), None):
            text, topic = entry.text, entry.kind
            quotes = {source.id: source.quote for source in entry.sources}
    store, scope, *_ = await stores.records()
    records = await load(store, scope, Record, [id] if kind == "record" else quotes | endings)
    if kind == "record" and records:
        text = quotes[id] = records[id].text
    # An entry that a pinned copy gives stands for the original's words.
    for copy in [each for each in records.values() if kind == "entry" and Subject.origin_of(each)]:
        for original in (await load(store, scope, Record, [copy.metadata[PINNED_FROM]])).values():
            if (words := pinned_words(copy)) in original.text:
                del quotes[copy.id], records[copy.id]
                text, quotes[original.id], records[original.id] = words, words, original
    if not quotes:
        raise NotFound(_GONE[kind])
    copies = await load(store, scope, Record, await copies_of(stores, quotes))
    return Subject(kind, id, text, quotes, records, copies, fact, topic, endings)


def pinned_words(copy: Record) -> str:
    """Without the name of whoever said them."""
    return match[1] if (match := _ATTRIBUTED.fullmatch(copy.text)) else copy.text


async def copies_of(stores: Stores, ids: Collection[str]) -> list[str]:
    """The ids of the notes that were ever made to pin the words of these, deleted ones too."""
    journal = await journal_naming(stores.parts.history, stores.space, [source_name(SOURCE)])
    notes = (e for _, e in journal.entries if isinstance(e, MemorySaved))
    return list({note.item: None for note in notes if Subject.origin_of(note) in ids})


async def subject_page(stores: Stores, kind: SubjectKind, id: str) -> SubjectPage:
    subject = await find(stores, kind, id)
    latest = list(subject.quotes)[: -_SOURCES - 1 : -1]
    held = [subject.records[each] for each in latest if each in subject.records]
    rows = {row.id: row for row in await record_rows(await stores.records(), held)}
    known = await stores.facts() if subject.fact else None
    return SubjectPage(
        text=subject.text,
        editable=subject.editable,
        version=subject.version,
        pinned=bool(subject.pins),
        sources=[Said(each, subject.quotes[each], rows.get(each)) for each in latest],
        times_said=len(subject.quotes),
        record=subject.records[id] if kind == "record" else None,
        fact=fact_row(known, subject.fact) if known and subject.fact else None,
        topic=subject.topic,
    )
