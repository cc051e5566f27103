"""A user's own projection, with what it takes for its fold to stay a plain function."""

import inspect
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from typing import ClassVar

from mnemolog.errors import ConfigError, InvalidInput
from mnemolog.events.base import Derived, Entry, MemorySave
from mnemolog.events.derived import RecordAnnotated
from mnemolog.events.saves import MemoryDeleted, RecordSaved
from mnemolog.projections.base import (
    BOOKKEEPING,
    Key,
    NotLoaded,
    Projection,
    S,
    State,
    States,
    is_storable,
)

_NAME = re.compile(r"[a-z][a-z0-9_]{0,31}")


class Version(State):
    """A record's current version, and the enrichers that have read it."""

    KIND: ClassVar[str] = f"{BOOKKEEPING}version"

    event_id: str
    fingerprint: str
    read_by: tuple[str, ...] = ()
    is_annotated: bool = False


class _Guarded(States):
    """The states as a user's fold gets them. What a store would misread parks the space."""

    def __init__(self, states: States, kinds: tuple[type[State], ...], now: datetime) -> None:
        self._states, self._kinds, self._now = states, kinds, now
        self.changes = states.changes
        self.missed: NotLoaded | None = None

    def get(self, cls: type[S], name: str) -> S | None:
        """A copy, as the fold may be started again, and may have changed a list in place."""
        try:
            state = self._states.get(cls, name)
        except NotLoaded as missed:
            self.missed = missed
            raise
        return state.model_copy(deep=True) if state and state.is_live(self._now) else None

    def need(self, keys: Iterable[Key]) -> None:
        try:
            self._states.need(keys)
        except NotLoaded as missed:
            self.missed = missed
            raise

    def put(self, name: str, state: State) -> None:
        cls = type(state)
        if cls not in self._kinds:
            raise InvalidInput(
                f"put(name, state) was given a {cls.__name__}, which is not among the `states`."
            )
        if not is_storable(name):
            raise InvalidInput("A state's name must be a string of at most 512 bytes, with no NUL.")
        try:
            stored = cls.model_validate_json(state.model_dump_json())
        except ValueError:
            raise InvalidInput(f"A {cls.__name__} cannot be read back from its JSON.") from None
        if stored.expiry and stored.expiry.tzinfo is None:
            raise InvalidInput(f"The expiry of a {cls.__name__} needs a time zone.")
        self._states.put(name, stored)

    def delete(self, cls: type[State], name: str) -> None:
        if is_storable(name):
            self._states.delete(cls, name)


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
            own = _Guarded(states, kinds, entry.event.recorded_at)
            try:
                projection.fold(own, entry)
            finally:
                if own.missed:  # The fold may have caught it.
                    raise own.missed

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
    if inspect.iscoroutinefunction(projection.fold):
        raise ConfigError(f"The fold of {name} must be a plain function, not an async one.")
    classes = projection.states if isinstance(projection.states, list | tuple) else ()
    if not classes or not all(isinstance(c, type) and issubclass(c, State) for c in classes):
        raise ConfigError(f"The projection {name} needs `states`: a list of subclasses of State.")
    for cls in classes:
        if not hasattr(cls, "KIND"):
            raise ConfigError(f'{cls.__name__} needs the name that it is stored by: KIND = "...".')
        if cls is not Version:
            check_name("a kind of state", cls.KIND)
