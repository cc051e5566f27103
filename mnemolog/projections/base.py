"""What a projection is, and the port of the store that holds its states."""

import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, ClassVar, NamedTuple, Protocol, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from mnemolog.errors import ConfigError, CorruptData
from mnemolog.events.base import Entry, MemorySave

# A kind of state that starts with this is mnemolog's own, and is not counted or shown.
BOOKKEEPING = "_"
# A user's projection is stored under its name, after this.
CUSTOM = "custom_"
COUNTED = 20_000


class State(BaseModel):
    """One small, immutable piece of a projection, stored as JSON under a key."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    KIND: ClassVar[str]

    @property
    def expiry(self) -> datetime | None:
        """From this recorded time on, folds and reads treat the state as absent."""
        return None

    def is_live(self, at: datetime) -> bool:
        return self.expiry is None or at < self.expiry

    @classmethod
    def key(cls, name: str) -> "Key":
        # A named tuple's own constructor takes twice as long, and an event needs a dozen keys.
        return tuple.__new__(Key, (cls.KIND, name))


class Expiring(State):
    """A state that is absent from `expires_at` on."""

    expires_at: datetime

    @property
    def expiry(self) -> datetime:
        return self.expires_at


class Damaged(State):
    """Stands for a stored state that cannot be read, so that a refold can still replace it."""

    KIND: ClassVar[str] = "damaged"


S = TypeVar("S", bound=State)


def intact(cls: type[S], state: State) -> S:
    if not isinstance(state, cls):
        raise CorruptData(
            f"A stored {cls.KIND} is damaged. The log is whole: run `mnemolog verify --repair`. "
            "If it is a state of your own that has changed, raise its projection's `version`."
        )
    return state


class Key(NamedTuple):
    """Names a state within a space. A name has no NUL, and at most 512 bytes."""

    kind: str
    name: str


def is_storable(name: object) -> bool:
    return isinstance(name, str) and "\0" not in name and len(name.encode()) <= 512


class Address(NamedTuple):
    space: str
    key: Key


class Scope(NamedTuple):
    """One space in one generation: all that a query may look at."""

    generation: int
    space: str


class NotLoaded(Exception):
    """A fold asked for states that are still in the store. The projector loads them and repeats."""

    def __init__(self, keys: Collection[Key]) -> None:
        self.keys = keys


class RefoldNeeded(Exception):
    """An event has ended another, which the states at hand include."""


class States:
    """A space's states as one event's fold sees them, with the changes that it makes."""

    def __init__(
        self, known: Mapping[Key, State | None], *, complete: bool, is_refold: bool = False
    ) -> None:
        self._known = known
        self._complete = complete
        self._is_refold = is_refold
        self.changes: dict[Key, State | None] = {}

    def get(self, cls: type[S], name: str) -> S | None:
        key = cls.key(name)
        if key in self.changes:
            state = self.changes[key]
        elif self._complete or key in self._known:
            state = self._known.get(key)
        elif is_storable(name):
            raise NotLoaded([key])
        else:
            return None
        return None if state is None else intact(cls, state)

    def need(self, keys: Iterable[Key]) -> None:
        """Say which states are about to be read, so that they are loaded in one round trip."""
        if not self._complete and (missing := [key for key in keys if key not in self._known]):
            raise NotLoaded(missing)

    def put(self, name: str, state: State) -> None:
        self.changes[state.key(name)] = state

    def delete(self, cls: type[State], name: str) -> None:
        self.changes[cls.key(name)] = None

    def need_refold(self) -> None:
        """Have the space folded again from the events that count, unless that is under way."""
        if not self._is_refold:
            raise RefoldNeeded


class Wording:
    """How a change to a state reads in a diff, a replay or the report of an undo."""

    # Where its changes stand among those of other projections.
    order = 2
    # Whether a link between two records can bear on anything that it shows.
    shows_links = True

    def shows(self, state: State, states: Mapping[Key, State | None], at: datetime) -> bool:
        return not state.KIND.startswith(BOOKKEEPING)

    def label(self, key: Key, state: State) -> tuple[str, str, str]:
        """The item's kind, its id and a line about it."""
        return *key, json.dumps(self.fields(state), ensure_ascii=False)

    def fields(self, state: State) -> dict[str, Any]:
        return state.model_dump(mode="json")


class TierWording(Wording):
    """A built-in tier shows only some kinds of state, and none of its own bookkeeping."""

    order = 1
    _HIDDEN = frozenset[str](
        {"space", "position", "event_id", "fingerprint", "began", "slots_expire_at"}
        | {"implied", "version", "links", "names", "by_model"}
    )

    def __init__(self, *items: type[State]) -> None:
        self._items = items

    def shows(self, state: State, states: Mapping[Key, State | None], at: datetime) -> bool:
        return type(state) in self._items

    def fields(self, state: State) -> dict[str, Any]:
        fields = state.model_dump(mode="json", exclude=set(self._HIDDEN))
        return {name: value for name, value in fields.items() if value not in (None, [], {})}


@dataclass(frozen=True)
class Shared:
    """Describes states that many items write together, as they do a graph's."""

    # The events that put their items among those.
    made_by: frozenset[type[MemorySave]]
    # The events whose whole effect a delete of their item takes back.
    undone_by_a_delete: frozenset[type[MemorySave]]
    # The events that name such items, and have no effect.
    ignored: frozenset[type[MemorySave]]
    # A fold that removes all that the event's subject (see `subjects_of`) has put in the states.
    # Folding that subject's events afterwards must give what folding them in their turn would.
    take_back: Callable[[States, Entry], None]


class Ties(NamedTuple):
    """What joins the events of several items into one strand."""

    conversation: bool = True
    # Whether the fold reads summaries and changes, which are derived from several records.
    several_origins: bool = False
    # The kinds of state that are made by a whole conversation, where the others are made by one
    # record and are not touched by later turns. None if that does not hold.
    conversation_kinds: frozenset[str] | None = None


def _no_keys(event: MemorySave) -> Iterable[Key]:
    return ()


def _no_fold(states: States, entry: Entry) -> None:
    raise NotImplementedError


@dataclass(frozen=True)
class Projection:
    """A view of a space that is worked out from its events: a fold, and the states that it keeps.

    `fold(states, entry)` is called for each event in order, and reads and changes `states`. It must
    depend on those two alone: no clock, randomness or model. An event about something absent
    changes nothing. It sees no rollback, revert or erasure: after one, the space is folded again.

    Raise `version` when the fold or a state changes. The states are then built anew from the log.
    Everything after `version` is optional, and is for speed or for the built-in tiers.
    """

    name: str
    states: Sequence[type[State]]
    # Which states an event is likely to read, so that a batch's are loaded at once. A fold may read
    # others, at the cost of a round trip.
    keys: Callable[[MemorySave], Iterable[Key]] = _no_keys
    fold: Callable[[States, Entry], None] = _no_fold
    version: int = 1
    batch_size: int = 500

    # The section of the settings that turns it off. A user's projection has none.
    tier: str | None = None
    # Whether its store needs the embedder.
    embeds: bool = False
    # Which events belong together, so that an undo need not fold the rest. With `by_item`, a state
    # depends only on the events of its own item or conversation. With neither, all are folded.
    by_item: bool = False
    ties: Ties = field(default_factory=Ties)
    shared: Shared | None = None
    # Whether the delete of a note leaves the states as if the note had never been saved.
    forgets_notes: bool = False
    # How many events are folded between two snapshots of a past, as a multiple of the least.
    snapshot_every: int = 20
    # None keeps it out of diffs and reports.
    wording: Wording | None = field(default_factory=Wording)
    # The enricher whose findings belong to a past from their source on, though logged later.
    enriched_by: str | None = None
    # For each kind of state whose count is monitored, the name of its gauge.
    gauges: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.fold is _no_fold or not callable(self.fold):
            raise ConfigError("A projection needs a function: Projection(name, states, fold=...).")

    @property
    def stored_as(self) -> str:
        return self.name if self.tier else CUSTOM + self.name

    @property
    def expires(self) -> bool:
        return any(cls.expiry is not State.expiry for cls in self.states)

    def decode(self, kind: str, data: str | bytes) -> State:
        for cls in self.states:
            if kind == cls.KIND:
                try:
                    return cls.model_validate_json(data)
                except ValidationError:
                    break
        return Damaged()


class Swap(NamedTuple):
    """Set a register to `value` if it still holds `expected`. None stands for absent."""

    register: str
    expected: str | None
    value: str | None


@dataclass(frozen=True)
class Commit:
    """Changes to one partition's spaces, to be made together with the move of its checkpoint."""

    generation: int
    partition: int
    checkpoint: Swap
    # A value of None deletes the state.
    changes: Mapping[Address, State | None] = field(default_factory=dict)
    # After the changes, remove the partition's states whose expiry is before this.
    collect_before: datetime | None = None


class Counts(NamedTuple):
    by_kind: dict[str, int]
    is_exact: bool = True


class Store(Protocol):
    """Holds every generation of one projection. It has no rules, and only a projector writes to it.

    Registers are small named texts, opaque to the store, which hold the checkpoints and the
    catalog of generations. They are lost if and only if the states are, so that a wiped store
    starts again by itself. An outage raises StoreUnavailable. A store connects at first use.
    """

    async def registers(self, names: Sequence[str]) -> list[str | None]: ...

    async def swap(self, swap: Swap) -> bool:
        """Return False, having changed nothing, if the register holds something else."""

    async def load(self, generation: int, addresses: Collection[Address]) -> dict[Address, State]:
        """The states that exist among those asked for."""

    async def commit(self, commit: Commit) -> bool:
        """Make all the changes and the swap, or return False and make none."""

    async def scan(self, scope: Scope) -> dict[Key, State]: ...

    async def spaces(self, generation: int) -> list[str]:
        """The spaces that have a state."""

    async def counts(self, generation: int) -> dict[str, int]:
        """How many states there are of each kind."""

    async def estimate(self, generation: int) -> Counts:
        """The same at a bounded cost. Past `COUNTED` states, it may go by a sample."""

    async def scrub(self, spaces: Collection[str]) -> None:
        """After an erasure in these spaces, remove what is left of deleted states, caches too."""

    async def drop(self, generation: int) -> None:
        """Remove a generation's states."""

    async def close(self) -> None: ...


async def load(store: Store, scope: Scope, cls: type[S], names: Iterable[str]) -> dict[str, S]:
    """Load the states of one kind in one space, by name."""
    found = await load_across(store, scope.generation, cls, ((scope.space, n) for n in names))
    return {name: state for (_, name), state in found.items()}


async def load_across(
    store: Store, generation: int, cls: type[S], names: Iterable[tuple[str, str]]
) -> dict[tuple[str, str], S]:
    """Load the states of one kind in one round trip, by space and name."""
    addresses = [Address(space, cls.key(name)) for space, name in names]
    found = await store.load(generation, addresses) if addresses else {}
    return {(space, key.name): intact(cls, state) for (space, key), state in found.items()}


def known(counts: Mapping[str, int]) -> dict[str, int]:
    """The counts of the kinds of state that a user knows."""
    return {kind: count for kind, count in counts.items() if not kind.startswith(BOOKKEEPING)}
