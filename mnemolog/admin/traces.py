"""Telling which query records hold something of what is being erased."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from mnemolog.events.base import Control, Entry, MemorySave, Write
from mnemolog.events.queries import MemoryQuery
from mnemolog.events.saves import EntityCreated, MessageAdded, RecordSaved
from mnemolog.recall.words import query_terms, terms

_NOT_CONTENT = {"type", "version", "id", "space", "recorded_at", "at", "ttl", "max_messages"}
# Shorter numbers are limits and counts far more often than they are secrets.
_TELLING_NUMBER = 1000


class Traces:
    """A record holds a trace if it names an erased item or conversation, or if what it asked
    shares a word, or a pair of words, with the erased events and with none that are left."""

    def __init__(
        self, space: str, erased: Sequence[Entry], left: Sequence[Entry], conversation: str | None
    ) -> None:
        self._space = space
        self._erased = [event for _, event in erased]
        self._ids = {event.id for event in self._erased}
        self._ids.update(event.item for event in self._erased if isinstance(event, Write))
        self._ids.update(e.entity_id for e in self._erased if isinstance(e, EntityCreated))
        self._conversation = conversation
        writes: dict[str, list[Entry]] = defaultdict(list)
        for entry in (*erased, *left):
            if isinstance(entry.event, RecordSaved) and entry.event.item in self._ids:
                writes[entry.event.item].append(entry)
        # For each conversation, every version of those of its messages that lose one.
        self._said: dict[object, list[Entry]] = defaultdict(list)
        for versions in writes.values():
            for name in {e.conversation for _, e in versions if isinstance(e, MessageAdded)}:
                self._said[name] += versions

    def shared_with(self, queries: Sequence[MemoryQuery]) -> set[str]:
        """The phrases that both a query and an erased event have."""
        wanted, shared = set[str]().union(*map(_asked, queries)), set[str]()
        for event in self._erased if wanted else ():
            shared |= wanted & _phrases(_content(event))
        return shared

    @staticmethod
    def absent_from(left: Iterable[Entry], phrases: set[str]) -> set[str]:
        absent = set(phrases)
        for _, event in left:
            if absent and not isinstance(event, Control):
                absent -= _phrases(_content(event))
        return absent

    def found_in(self, queries: Sequence[MemoryQuery], telling: set[str]) -> list[MemoryQuery]:
        """`telling` are the shared phrases that are absent from all the events that are left."""
        return [
            query
            for query in queries
            if self._is_named_in(query) or (telling and not telling.isdisjoint(_asked(query)))
        ]

    def _is_named_in(self, query: MemoryQuery) -> bool:
        conversation = query.asked.get("conversation")
        return (
            any(item.space == self._space and item.id in self._ids for item in query.returned)
            or not self._ids.isdisjoint(_strings([query.asked, query.details]))
            or (bool(self._conversation) and conversation == self._conversation)
            or query.showed(self._said.get(conversation, ()))
        )


def _asked(query: MemoryQuery) -> set[str]:
    return _phrases(_strings(query.asked))


def _content(event: MemorySave) -> Iterator[str]:
    fields = event.model_dump(mode="json", exclude=_NOT_CONTENT)
    if isinstance(event, MessageAdded):
        del fields["message"]["role"]
    for name, value in fields.items():
        yield from _strings(value, keys=name != "message")


def _strings(value: object, *, keys: bool = False) -> Iterator[str]:
    """The texts in a JSON value. The keys of its outermost object count only if asked for."""
    if isinstance(value, dict):
        yield from value if keys else ()
        for child in value.values():
            yield from _strings(child, keys=True)
    elif isinstance(value, list):
        for child in value:
            yield from _strings(child, keys=keys)
    elif isinstance(value, str) or (isinstance(value, int) and abs(value) >= _TELLING_NUMBER):
        yield str(value)


def _phrases(texts: Iterable[str]) -> set[str]:
    phrases = set()
    for text in texts:
        telling = set(query_terms(text))
        pairs = (pair for pair in pairwise(terms(text)) if not telling.isdisjoint(pair))
        phrases |= {text, *telling, *map(" ".join, pairs)}
    return phrases - {""}
