"""The states and the pure folds of the `keywords` and `vectors` projections."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, ClassVar

from mnemolog.events.base import Entry, MemorySave
from mnemolog.events.saves import DecisionStored, Kind, MemoryDeleted, MessageAdded, RecordSaved
from mnemolog.events.values import digest
from mnemolog.projections.base import Key, Projection, State, States, Ties
from mnemolog.recall import marks
from mnemolog.recall.chunks import LONG, SHORT, split
from mnemolog.recall.dates import date_terms
from mnemolog.recall.filters import DEFAULT_KINDS, tags
from mnemolog.recall.reasoning import reply_span
from mnemolog.recall.words import both_terms, ends_asking, questions, telling_terms, terms

_RECENT_TURNS = 2
_RECENT_WORDS = 100


class Indexed(State):
    """A record as an index knows it, under the record's id. These are what a `Filter` tests."""

    kind: Kind
    tags: tuple[str, ...]
    at: float
    # The fingerprint of the write, by which a repeat is known and changes nothing.
    fingerprint: str


class Document(Indexed):
    """A record's terms with their counts: its words, dates and marks. None holds a space."""

    KIND: ClassVar[str] = "document"

    terms: dict[str, int]
    length: int
    # Consecutive turns of one conversation have consecutive slots. Other records have 0.
    slot: int = 0


class Thread(State):
    """How many turns a conversation has had, and the words of the last few."""

    KIND: ClassVar[str] = "thread"

    turns: int = 0
    recent: tuple[tuple[str, ...], ...] = ()


class Passages(Indexed):
    """The texts to embed for a record. The store holds one vector for each."""

    KIND: ClassVar[str] = "passages"

    texts: tuple[str, ...]


def _keyword_keys(event: MemorySave) -> Iterator[Key]:
    if isinstance(event, RecordSaved | MemoryDeleted):
        yield Document.key(event.item)
    if isinstance(event, MessageAdded):
        yield Thread.key(event.conversation)


def _fold_keywords(states: States, entry: Entry) -> None:
    event = entry.event
    if isinstance(event, MemoryDeleted):
        states.delete(Document, event.item)
    if not isinstance(event, RecordSaved):
        return
    known, fingerprint = states.get(Document, event.item), event.fingerprint()
    if known and known.fingerprint == fingerprint:
        return
    text = searchable_text(event)
    if isinstance(event, MessageAdded) and event.message["role"] == "assistant":
        text = text[slice(*reply_span(text))]
    words, telling = both_terms(text)
    counts = Counter([*words, *date_terms(text, event.happened_at.date()), *_speaker_marks(event)])
    slot = 0
    if isinstance(event, MessageAdded) and event.kind == "message":
        slot, news = _take_turn(states, event.conversation, telling, known)
        if news:
            counts[marks.NEWS] = min(news, marks.MOST_NEWS)
        if asked := questions(text):
            counts.update(map(marks.asked_about, telling_terms(asked)))
        if ends_asking(text):
            counts[marks.ASKS] = 1
    document = Document(
        kind=event.kind,
        tags=_tags(event),
        at=event.happened_at.timestamp(),
        fingerprint=fingerprint,
        terms=counts,
        length=len(words),
        slot=slot,
    )
    states.put(event.item, document)


def _take_turn(
    states: States, conversation: str, words: list[str], known: Document | None
) -> tuple[int, int]:
    """Return a message's slot, and how many of its words the turns before it lack."""
    # 52 bits, so that a slot survives a store that keeps numbers as doubles.
    start = int(digest(conversation)[:13], 16)
    thread = states.get(Thread, conversation) or Thread()
    if known and start < known.slot <= start + thread.turns:
        return known.slot, len(words)
    recent = (*thread.recent, tuple(words[:_RECENT_WORDS]))[-_RECENT_TURNS:]
    states.put(conversation, Thread(turns=thread.turns + 1, recent=recent))
    return start + thread.turns + 1, len(set(words).difference(*thread.recent))


def _vector_keys(event: MemorySave) -> Iterator[Key]:
    if isinstance(event, RecordSaved | MemoryDeleted):
        yield Passages.key(event.item)


def _fold_vectors(states: States, entry: Entry) -> None:
    event = entry.event
    if isinstance(event, MemoryDeleted):
        states.delete(Passages, event.item)
    if not isinstance(event, RecordSaved):
        return
    known, fingerprint = states.get(Passages, event.item), event.fingerprint()
    if known and known.fingerprint == fingerprint:
        return
    role = event.message["role"] if isinstance(event, MessageAdded) else None
    chunks = passages_of(searchable_text(event), role)
    if event.kind not in DEFAULT_KINDS:
        chunks = chunks[:1]  # Tool output is long and seldom searched. Keywords cover the rest.
    passages = Passages(
        kind=event.kind,
        tags=_tags(event),
        at=event.happened_at.timestamp(),
        fingerprint=fingerprint,
        texts=chunks,
    )
    states.put(event.item, passages)


def passages_of(text: str, role: str | None) -> tuple[str, ...]:
    return tuple(dict.fromkeys(split(text, SHORT if role in (None, "user") else LONG)))


def searchable_text(event: RecordSaved) -> str:
    """A record's text, with a decision's context or the tool calls of a wordless message."""
    if isinstance(event, DecisionStored):
        return "\n".join([event.query, *_lines(event.context)])
    if isinstance(event, MessageAdded) and not event.words:
        return "\n".join(_lines(event.message.get("tool_calls")))
    return event.words


def _lines(value: object, label: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for key, child in value.items():
            yield from _lines(child, f"{key[:100]}: ")
    elif isinstance(value, list):
        for place, child in enumerate(value):
            yield from _lines(child, "" if place else label)
    elif value is not None:
        yield f"{label}{value}"


def _tags(event: RecordSaved) -> tuple[str, ...]:
    conversation = event.conversation if isinstance(event, MessageAdded | DecisionStored) else None
    return tags(conversation, event.metadata)


def _speaker_marks(event: RecordSaved) -> Iterator[str]:
    if isinstance(event, MessageAdded):
        yield from map(marks.spoken_by, dict.fromkeys(terms(event.message.get("name") or "")))
        if event.message["role"] == "assistant":
            yield marks.ASSISTANT


_AN_INDEX: dict[str, Any] = {
    "tier": "long_term",
    "by_item": True,
    "forgets_notes": True,
    "wording": None,
}

KEYWORDS = Projection(
    "keywords",
    (Document, Thread),
    _keyword_keys,
    _fold_keywords,
    version=2,
    ties=Ties(conversation_kinds=frozenset({Thread.KIND})),
    **_AN_INDEX,
)
VECTORS = Projection(
    "vectors",
    (Passages,),
    _vector_keys,
    _fold_vectors,
    batch_size=128,
    embeds=True,
    ties=Ties(conversation=False),
    **_AN_INDEX,
)
