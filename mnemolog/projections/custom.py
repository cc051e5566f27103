"""A user's own projection, with what it takes for its fold to stay a plain function."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

from mnemolog.errors import ConfigError, InvalidInput
from mnemolog.events.base import Derived, Entry, MemorySave
from mnemolog.events.derived import RecordAnnotated
from mnemolog.events.saves import MemoryDeleted, RecordSaved
from mnemolog.projections.base import BOOKKEEPING, Key, Projection, State, States, is_storable

_NAME = re.compile(r"[a-z][a-z0-9_]{0,31}")


class Version(State):
    """A record's current version, and the enrichers that have read it."""

    KIND: ClassVar[str] = f"{BOOKKEEPING}version"

    event_id: str
    fingerprint: str
    read_by: tuple[str, ...] = ()
    is_annotated: bool = False


def check_name(what: str, name: object) -> str:
    if not (isinstance(name, str) and _NAME.fullmatch(name)):
        raise ConfigError(
            f"{name!r} cannot name {what}. Use up to 32 small letters, digits and underscores, "
            "starting with a letter."
        )
    return name


def guarded(projection: Projection) -> Projection:
    """The fold is spared retries, other enrichers' events, and annotations that do not count.

    When a record that was annotated is replaced or deleted, its space is folded again without
    those annotations. So a fold never has to take one back.
    """
    _check(projection)
    kinds = tuple(projection.states)

    def keys(event: MemorySave) -> Iterator[Key]:
        yield from (key for key in projection.keys(event) if is_storable(key.name))
        if item := _item(event):
            yield Version.key(item)

    def fold(states: States, entry: Entry) -> None:
        if _is_news(states, entry.event):
            projection.fold(states, entry)
            for key, state in states.changes.items():
                _check_change(key, state, (*kinds, Version))

    return replace(projection, states=(*kinds, Version), keys=keys, fold=fold, tier=None)


def versions(name: str) -> Projection:
    """What an enricher of a user's keeps: which records it has read."""
    return replace(guarded(Projection(name, [Version], fold=_nothing)), wording=None)


def unknown(name: str) -> Projection:
    """Stands for one that this process was not given. It is enough to remove a space's states."""
    return Projection(name, (), fold=_nothing, wording=None)


def _nothing(states: States, entry: Entry) -> None:
    pass


def _item(event: MemorySave) -> str | None:
    if isinstance(event, RecordAnnotated):
        return event.origins[0].item
    return event.item if isinstance(event, RecordSaved | MemoryDeleted) else None


def _is_news(states: States, event: MemorySave) -> bool:
    item = _item(event)
    if item is None:
        return not isinstance(event, Derived)
    known = states.get(Version, item)
    if isinstance(event, RecordAnnotated):
        if not known or known.event_id != event.origins[0].event or event.enricher in known.read_by:
            return False
        read_by, is_annotated = (*known.read_by, event.enricher), bool(event.data)
        update = {"read_by": read_by, "is_annotated": known.is_annotated or is_annotated}
        states.put(item, known.model_copy(update=update))
        return is_annotated
    if isinstance(event, RecordSaved) and known and known.fingerprint == event.fingerprint():
        return False
    if known and known.is_annotated:
        states.need_refold()
    if isinstance(event, RecordSaved):
        states.put(item, Version(event_id=event.id, fingerprint=event.fingerprint()))
        return True
    states.delete(Version, item)
    return known is not None


def _check(projection: Projection) -> None:
    name = check_name("a projection", projection.name)
    classes = projection.states if isinstance(projection.states, list | tuple) else ()
    if not classes or not all(isinstance(c, type) and issubclass(c, State) for c in classes):
        raise ConfigError(f"The projection {name} needs `states`: a list of subclasses of State.")
    for cls in classes:
        if not hasattr(cls, "KIND"):
            raise ConfigError(f'{cls.__name__} needs the name that it is stored by: KIND = "...".')
        if cls is not Version:
            check_name("a kind of state", cls.KIND)


def _check_change(key: Key, state: State | None, kinds: tuple[type[State], ...]) -> None:
    """What a store would refuse or misread parks the space, with the cause."""
    if state is not None and type(state) not in kinds:
        raise InvalidInput(f"{type(state).__name__} is not among the projection's `states`.")
    if not is_storable(key.name):
        raise InvalidInput("A state's name must be a string of at most 512 bytes, with no NUL.")
