"""What lasts in a record, and which later records change it.

Every state belongs to one record, so a revert refolds no more than the records that are linked.
A statement is also listed on a *shelf*: the list for its topic, sorted by grade and time.
Reading the end of each shelf then costs the same however much has been said.
"""

from __future__ import annotations

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, ClassVar, NamedTuple, get_args

from mnemolog.events.derived import ChangeFound, Effect, FactsExtracted, StatementsFound, Topic
from mnemolog.events.values import digest
from mnemolog.projections.base import State, States
from mnemolog.projections.long_term.record import Record

PIN, CHANGE = "pin", "change"
SHELVES: tuple[str, ...] = (PIN, *get_args(Topic), CHANGE)
# A pin is cut here, so that reading a shelf stays cheap.
_LONGEST = 8_000
_GRADES = (0.55, 0.8, 0.95, 1.0)


class Link(NamedTuple):
    """The other record, and the character of the earlier one that the change is about."""

    id: str
    where: int
    effect: Effect


class Shelved(State):
    """A statement, a pin or a change in the words of the space's own user, or of a model."""

    KIND: ClassVar[str] = "statement"

    shelf: str
    weight: float
    id: str
    start: int
    quote: str
    at: datetime
    position: int
    by_model: bool = False
    changed_by: tuple[Link, ...] = ()

    @property
    def grade(self) -> int:
        """From 0, which is too doubtful for the profile, to 4."""
        return sum(self.weight >= least for least in _GRADES)

    def overlaps(self, other: Shelved) -> bool:
        return -len(self.quote) < self.start - other.start < len(other.quote)

    @property
    def name(self) -> str:
        when = self.at.astimezone(UTC).isoformat(timespec="microseconds")
        return f"{self.shelf}/{self.grade}/{when}/{self.position:019}/{digest(self.id, self.start)}"


class Annotation(State):
    """What is known of a record's present version, under the record's id."""

    KIND: ClassVar[str] = "annotation"

    read: bool = False
    # Whose words they are, once it has been read.
    voice: str = "user"
    statements: tuple[Shelved, ...] = ()
    # Where a chat model found facts.
    extracted: tuple[Shelved, ...] = ()
    changed_by: tuple[Link, ...] = ()
    changes: tuple[Link, ...] = ()

    @property
    def told(self) -> tuple[Shelved, ...]:
        """The rules' statements and, in place of their doubtful ones, those of the model."""
        if not self.extracted:
            return self.statements
        firm = [each for each in self.statements if each.grade]
        added = [new for new in self.extracted if not any(map(new.overlaps, firm))]
        kept = (s for s in self.statements if s.shelf == CHANGE or not any(map(s.overlaps, added)))
        return (*kept, *added)

    def on_shelves(self) -> Iterator[Shelved]:
        """Its statements, each with its changes. One that has been replaced is left out."""
        for each in self.told if self.voice != "other" else ():
            span = range(each.start, each.start + len(each.quote))
            links = tuple(link for link in self.changed_by if link.where in span or each.by_model)
            if each.shelf == PIN or all(link.effect != "replaces" for link in links):
                yield each.model_copy(update={"changed_by": links})


def pin(states: States, record: Record) -> None:
    _update(states, record.id, statements=(_quoted(record, PIN, 0, _LONGEST),))


def annotate(states: States, record: Record, event: StatementsFound) -> None:
    known = _annotation(states, record.id)
    if known.read:
        return
    spans = [(s.topic, s.start, s.end, s.weight) for s in event.statements if not record.pinned]
    found = [
        _quoted(record, *span, by_model=event.voice == "model")
        for span in (*spans, *([(CHANGE, *event.change, 0.0)] if event.change else ()))
        if span[0] != "instruction" or event.voice == "user"
    ]
    _update(states, record.id, read=True, voice=event.voice, statements=(*known.statements, *found))


def add_extracted(states: States, record: Record, event: FactsExtracted) -> None:
    """A rereading replaces what a model found before. No model can find an instruction."""
    if event.reread or not _annotation(states, record.id).extracted:
        lasting = (s for s in event.statements if s.topic != "instruction")
        found = tuple(_quoted(record, s.topic, s.start, s.end, s.weight) for s in lasting)
        _update(states, record.id, extracted=found)


def link(states: States, old: Record, new: Record, event: ChangeFound) -> None:
    changed_by, changes = (
        _annotation(states, old.id).changed_by,
        _annotation(states, new.id).changes,
    )
    if old.id != new.id and (made := Link(new.id, event.where, event.effect)) not in changed_by:
        _update(states, old.id, changed_by=(*changed_by, made))
        _update(states, new.id, changes=(*changes, made._replace(id=old.id)))


def retract(states: States, id: str) -> None:
    """Forget a record that was deleted or replaced. What it changed holds again."""
    known = states.get(Annotation, id)
    if known is None:
        return
    others = dict.fromkeys(link.id for link in (*known.changed_by, *known.changes))
    states.need(map(Annotation.key, others))
    for other in others:
        its = _annotation(states, other)
        _update(
            states,
            other,
            changed_by=tuple(link for link in its.changed_by if link.id != id),
            changes=tuple(link for link in its.changes if link.id != id),
        )
    _put(states, id, known, Annotation())


def _quoted(
    record: Record, shelf: str, start: int, end: int, weight: float = 1.0, *, by_model: bool = False
) -> Shelved:
    return Shelved(
        shelf=shelf,
        weight=weight,
        id=record.id,
        start=start,
        quote=record.text[start:end],
        at=record.at,
        position=record.position,
        by_model=by_model,
    )


def _annotation(states: States, id: str) -> Annotation:
    return states.get(Annotation, id) or Annotation()


def _update(states: States, id: str, **fields: Any) -> None:
    known = _annotation(states, id)
    _put(states, id, known, known.model_copy(update=fields))


def _put(states: States, id: str, old: Annotation, new: Annotation) -> None:
    for each in old.on_shelves():
        states.delete(Shelved, each.name)
    for each in new.on_shelves():
        states.put(each.name, each)
    if new.read or new.statements or new.extracted or new.changed_by or new.changes:
        states.put(id, new)
    else:
        states.delete(Annotation, id)
