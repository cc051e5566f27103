"""The events that enrichers publish, and a fact stated by a caller."""

import json
from collections.abc import Mapping
from typing import Annotated, Literal, TypeGuard

from pydantic import AfterValidator, Field

from mnemolog.events.base import Derived, MemorySave, Origin, Value, Write
from mnemolog.events.saves import MemorySaved, MessageAdded, is_pinned
from mnemolog.events.usage import UsageMetrics
from mnemolog.events.values import JsonObject, Name, Text

# The subject of what is said in the first person by someone who has no name.
USER = "user"
# A fact with this predicate makes its subject and its object names of one entity.
IS_CALLED = "is_called"
# The object of an ending that names no value, as "I quit my job" does. It ends the one that holds.
ANY_VALUE = "*"
# The source of a note whose "I" is some author, and not the user.
DOCUMENT = "document"
# The sources of notes that a model wrote: through MCP, a framework's store or another memory.
BY_A_MODEL = ("mcp", "langgraph", "crewai", "mem0")
# The key of the metadata that keeps a row's own source, when its import was given another.
ORIGINAL_SOURCE = "original_source"
# The key of the metadata by which a sync of a folder knows its sections.
SYNC_MARK = "mnemolog_sync"
# The key of the metadata of a note that only pins another record's words: the id of that record.
PINNED_FROM = "pinned_from"

# Why a chat model's reply was not used.
Problem = Literal["refused", "truncated", "malformed", "too_long"]


def _not_blank(name: str) -> str:
    if not name.strip():
        raise ValueError("must not be blank")
    return name


Word = Annotated[Name, AfterValidator(_not_blank)]


class Claim(Value):
    """One statement, with its names as they were written."""

    subject: Word
    predicate: Word
    object: Word
    subject_type: Name | None = None
    object_type: Name | None = None
    # Whether the predicate holds one value at a time. A change of settings changes no rebuild.
    single: bool = False
    quote: Text | None = None
    # It says that the fact has ceased to hold.
    ended: bool = False

    def __str__(self) -> str:
        return f"{'ended: ' * self.ended}{self.subject} {self.predicate} {self.object}"


class FactStated(Write):
    """It replaces any stated fact with the same `item`."""

    type: Literal["fact.stated"] = "fact.stated"
    version: Literal[1] = 1
    claim: Claim


class FactRetracted(Write):
    """The fact `item` no longer counts as said by a record, or by a call of `state_fact`."""

    type: Literal["fact.retracted"] = "fact.retracted"
    version: Literal[1] = 1
    record: Name
    # A digest of the claim's subject, predicate and object.
    claim: Name


# What a statement is about, in the order in which a profile makes room.
Topic = Literal["instruction", "health", "name", "home", "work", "people", "taste", "other"]


class Statement(Value):
    """Something lasting, said between two characters of a record's text."""

    start: int = Field(ge=0)
    end: int = Field(ge=0)
    topic: Topic
    # How likely it is to last. It is 1 for an instruction, and for what must never be missed.
    weight: float = Field(ge=0, le=1)


class Enriched(Derived):
    """`model` is None for the rules. With a `problem`, the model's reply could not be used."""

    model: Name | None = None
    # The cost of a call that read several sources is on the first of its events.
    usage: UsageMetrics = Field(default_factory=UsageMetrics)
    problem: Problem | None = None


class FactsExtracted(Enriched):
    """What the rules, or a model, found in one record. The two readings count side by side."""

    type: Literal["facts.extracted"] = "facts.extracted"
    version: Literal[2] = 2
    origins: list[Origin] = Field(min_length=1, max_length=1)
    claims: list[Claim] = Field(default_factory=list)
    # Names of entities that the record mentions.
    mentions: list[Word] = Field(default_factory=list)
    importance: float | None = Field(default=None, ge=0, le=1)
    # How many of the model's facts were dropped because the record does not bear them out.
    unfounded: int = Field(default=0, ge=0)
    # A model's claims that the checks could neither confirm nor refute.
    doubtful: list[Claim] = Field(default_factory=list)
    # The words in which a model found the facts, for the profile.
    statements: list[Statement] = Field(default_factory=list)
    # The id of the rereading that this is part of. It then replaces the earlier reading.
    reread: Name | None = None
    # A model's reading of version 1 stood in place of that of the rules.
    alone: bool = False


class SummaryMade(Enriched):
    """Stands for its origins: a run of one conversation's messages."""

    type: Literal["conversation.summarised"] = "conversation.summarised"
    version: Literal[1] = 1
    conversation: Name
    text: Text


class StatementsFound(Enriched):
    """What one record says that will still matter later."""

    type: Literal["statements.found"] = "statements.found"
    version: Literal[1] = 1
    origins: list[Origin] = Field(min_length=1, max_length=1)
    # Whose words they are: the space's own user or operator, a model, or another person.
    voice: Literal["user", "model", "other"]
    statements: list[Statement] = Field(default_factory=list)
    # Where it says that something has changed, if it does.
    change: tuple[int, int] | None = None

    def __str__(self) -> str:
        told = [
            *dict.fromkeys(each.topic for each in self.statements),
            *["a change"] * bool(self.change),
        ]
        return f"{self.origins[0].item}: {', '.join(told)}"


# A correction mends the turn before it. An update may outdate it, and a replacement surely does.
Effect = Literal["corrects", "updates", "replaces"]


class ChangeFound(Enriched):
    """The second origin changes what the first says at the character `where`."""

    type: Literal["change.found"] = "change.found"
    version: Literal[1] = 1
    origins: list[Origin] = Field(min_length=2, max_length=2)
    where: int = Field(ge=0)
    effect: Effect

    def __str__(self) -> str:
        return f"{self.origins[1].item} {self.effect} {self.origins[0].item}"


class RecordAnnotated(Derived):
    """What a user's own enricher made of one version of a record. Empty `data` means nothing."""

    type: Literal["record.annotated"] = "record.annotated"
    version: Literal[1] = 1
    origins: list[Origin] = Field(min_length=1, max_length=1)
    enricher: Name
    data: JsonObject = Field(default_factory=dict)

    @property
    def record(self) -> str:
        """The id of the record."""
        return self.origins[0].item

    def __str__(self) -> str:
        return f"{self.record}, by {self.enricher}: {json.dumps(self.data, ensure_ascii=False)}"


def bears_facts(event: MemorySave) -> TypeGuard[MemorySaved | MessageAdded]:
    """Notes and what users say. Tool output and the assistant's words are no source of facts."""
    if isinstance(event, MessageAdded):
        return bool(event.message["role"] == "user")
    return isinstance(event, MemorySaved)


def is_read_for_facts(event: MemorySave) -> TypeGuard[MemorySaved | MessageAdded]:
    """A pinned copy is not. It would say again what was retracted, or was never the user's."""
    return bears_facts(event) and not (is_pinned(event) and PINNED_FROM in event.metadata)


def author_of(source: str | None, metadata: Mapping[str, object]) -> str | None:
    """The source that says whose words a record holds. A new source gives them no authority."""
    original = metadata.get(ORIGINAL_SOURCE)
    return original if isinstance(original, str) and not may_be_pinned(original) else source


def may_be_pinned(source: str | None) -> bool:
    """A pin speaks with the user's authority, which no document and no model has."""
    return source != DOCUMENT and source not in BY_A_MODEL


def is_by_rules(event: MemorySave) -> bool:
    """A live read waits for such an event, so a view of the past counts it from its source on."""
    if isinstance(event, FactsExtracted):
        return event.model is None and event.reread is None
    return isinstance(event, StatementsFound | ChangeFound) and event.model is None
