"""The fields that events share, and the families that the rules tell apart."""

from datetime import datetime
from typing import ClassVar, Generic, NamedTuple, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from mnemolog.events.values import Moment, Name, digest, new_id


class Value(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Event(Value):
    """One thing that happened in one space."""

    type: str
    version: int
    id: Name = Field(default_factory=new_id)
    space: Name
    recorded_at: Moment


class MemorySave(Event):
    """A change. These are kept for ever, and every tier is a fold over them."""


class Write(MemorySave):
    """A change that a caller made to one item, named by `item`."""

    # Settings that an event carries are not content: a retry after they change is still a retry.
    _NOT_CONTENT: ClassVar[set[str]] = {"id", "recorded_at", "version", "ttl", "max_messages"}

    # Each fold asks for it. Unlike a private attribute, a slot is neither copied nor compared.
    __slots__ = ("_fingerprint",)

    item: Name = Field(default_factory=new_id)
    at: Moment | None = None
    source: Name | None = None

    @property
    def happened_at(self) -> datetime:
        return self.at or self.recorded_at

    def content(self) -> dict[str, object]:
        return self.model_dump(mode="json", exclude=self._NOT_CONTENT)

    def fingerprint(self) -> str:
        """Equal for two writes when the second only repeats the first."""
        try:
            found: str = object.__getattribute__(self, "_fingerprint")
        except AttributeError:
            found = digest(self.content())
            object.__setattr__(self, "_fingerprint", found)
        return found


class Origin(Value):
    """The version of a record that something was derived from."""

    item: Name
    event: Name


class Derived(MemorySave):
    """An enricher's output. It counts exactly while all of its origins are current."""

    origins: list[Origin] = Field(min_length=1)


class Control(MemorySave):
    """A change to which events count. It holds no content, and is never removed."""


E_co = TypeVar("E_co", bound=Event, covariant=True)


class Logged(NamedTuple, Generic[E_co]):
    """An event at its position in the log. The first position is 1."""

    position: int
    event: E_co


Entry = Logged[MemorySave]
