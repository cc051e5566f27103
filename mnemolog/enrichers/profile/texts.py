"""A note or a user's message, with who said it and what the rules make of it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Self

from mnemolog.caches import memoized_text
from mnemolog.enrichers.profile.reading import Reading, statements_in
from mnemolog.enrichers.profile.wording import MOST_CHARACTERS
from mnemolog.enrichers.speakers import is_anothers, speaker_of
from mnemolog.events.base import Origin
from mnemolog.events.derived import BY_A_MODEL, USER, Statement, author_of
from mnemolog.events.saves import MemorySaved, MessageAdded, MessageEdited
from mnemolog.projections.long_term.record import Record

read = memoized_text(Reading, 1_000_000)


@dataclass(frozen=True)
class Text:
    space: str
    origin: Origin
    at: datetime
    position: int
    conversation: str | None
    speaker: str
    voice: Literal["user", "model", "other"]
    reading: Reading
    is_an_edit: bool = False

    @classmethod
    def of_event(cls, position: int, event: MemorySaved | MessageAdded) -> Self | None:
        name = event.message.get("name") if isinstance(event, MessageAdded) else None
        origin = Origin(item=event.item, event=event.id)
        return cls._of(event, origin, event.happened_at, position, name, event.words)

    @classmethod
    def of_record(cls, record: Record) -> Self | None:
        if record.kind != "note" and record.role != "user":
            return None
        origin = Origin(item=record.id, event=record.event_id)
        return cls._of(record, origin, record.at, record.position, record.name, record.text)

    @classmethod
    def _of(
        cls,
        saved: Record | MemorySaved | MessageAdded,
        origin: Origin,
        at: datetime,
        position: int,
        name: str | None,
        words: str,
    ) -> Self | None:
        """None for a document, which neither speaks for the user nor changes what they said."""
        speaker = speaker_of(name)
        if is_anothers(saved.kind, saved.source, saved.metadata, speaker):
            return None
        if speaker.casefold() in (USER, saved.space.casefold()):
            speaker = USER
        voice: Literal["user", "model", "other"] = (
            "other"
            if speaker != USER
            else "model"
            if author_of(saved.source, saved.metadata) in BY_A_MODEL
            else "user"
        )
        conversation, reading = getattr(saved, "conversation", None), read(words[:MOST_CHARACTERS])
        is_an_edit = isinstance(saved, MessageEdited)
        place = (origin, at, position, conversation)
        return cls(saved.space, *place, speaker, voice, reading, is_an_edit)

    @property
    def id(self) -> str:
        return self.origin.item

    @property
    def order(self) -> tuple[datetime, int]:
        return self.at, self.position

    @property
    def is_heard(self) -> bool:
        """Whether the text counts. An instruction from someone who may not give one is ignored."""
        if self.voice != "user" and any(part.binds for part in self.reading.telling):
            return False
        return bool(self.reading.statements or self.reading.change)

    def statements(self, *, with_withdrawals: bool = False) -> list[Statement]:
        """`with_withdrawals` counts them as instructions, for the model to make sense of."""
        if self.voice == "model":  # Nothing else in a model's note may enter the profile.
            return statements_in(self.reading.sentences)
        return statements_in(
            [
                part._replace(topic="instruction", weight=1.0)
                if with_withdrawals and part.withdraws and (part.surely_withdraws or not part.topic)
                else part
                for part in self.reading.telling
            ]
        )
