"""What a backend supplies: a log, stores, and a way to run the workers."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from mnemolog.errors import ConfigError
from mnemolog.events.log import History, Log, Malformed, QueryLog
from mnemolog.projections.base import Projection, Store
from mnemolog.workers.follower import Worker

if TYPE_CHECKING:  # They load numpy.
    from mnemolog.projections.search.embeddings import Embeddings
    from mnemolog.projections.search.ports import EmbeddingCache

NO_WORKERS = (
    "Workers are for a cluster: an embedded memory runs its own. Name a file with a [cluster] "
    "section in --config or MNEMOLOG_CONFIG."
)


@dataclass(frozen=True)
class ClusterStatus:
    """A part that could not be read is left empty, and `errors` says why."""

    # The processes in each worker's consumer group, history's included.
    workers: dict[str, int] = field(default_factory=dict)
    history_lag: int | None = None
    # How many records of the log are no events, and the latest of them.
    malformed_count: int = 0
    malformed: list[Malformed] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


class Table(Protocol):
    """A small table that is no projection. Its SQL suits SQLite and Postgres, with $1 values."""

    async def read(self, sql: str, *values: Any) -> list[tuple[Any, ...]]: ...

    async def write(self, sql: str, *values: Any) -> list[tuple[Any, ...]]:
        """Run one statement, alone among all processes, and give what it returns."""

    async def close(self) -> None: ...


class File(Protocol):
    async def is_sound(self) -> bool: ...

    async def mend(self) -> None: ...


class Intent(NamedTuple):
    """An erase that has begun. Its events, if it got that far, come after `position`."""

    id: str
    space: str
    position: int


class Dispensable(NamedTuple):
    """A server that a context can do without, and the projections that it holds."""

    projections: tuple[str, ...]
    # Raises StoreUnavailable unless the server answers soon.
    ping: Callable[[], Awaitable[None]]


class Backend(Protocol):
    """Each folder here has one, as `backend.open_backend(config)`. Making it touches nothing.

    Subclass this: the methods with a body suit a backend whose workers run in each process.
    """

    # Where the memory is, for people: "folder ./memory".
    place: str
    # Whether the workers are processes of their own.
    has_worker_processes: bool = False
    # Seconds for which such a process may hang before it should be ended.
    stall_timeout: float = math.inf

    @property
    def log(self) -> Log: ...

    @property
    def history(self) -> History: ...

    @property
    def queries(self) -> QueryLog: ...

    def store(self, projection: Projection, embeddings: "Embeddings | None") -> Store:
        """A projection's store, which the caller closes. One that `embeds` gets `embeddings`."""

    def embedding_cache(self) -> "EmbeddingCache": ...

    async def stored(self, built_in: Collection[str]) -> Collection[str]:
        """The `stored_as` of each projection that may have states, users' own included."""

    def table(self, name: str, ddl: str, *, durable: bool) -> Table: ...

    async def close(self) -> None: ...

    # Setting up

    def exists(self) -> bool:
        """False if opening it would start a new memory."""
        return True

    def prepare(self) -> None:
        """Called as a memory opens. It must not wait, and raises what is plainly wrong."""

    async def init(self, stores: Sequence[Store]) -> dict[str, Any]:
        """Make or migrate all that it needs. Return some facts about that, for `mnemolog init`."""

    # Erasing

    # The places whose bytes go some time after an erase, each with the reason.
    lingering: Mapping[str, str] = {}

    def erasing(self) -> AbstractContextManager[None]:
        """Held during an erase, so that no other process takes it for abandoned."""
        return nullcontext()

    def is_erasing(self) -> bool:
        return False

    async def note_erase(self, space: str, position: int) -> Intent | None:
        """For a history that does not list its `unscrubbed` erasures."""
        return None

    async def settle_erase(self, intent: Intent) -> None:
        return

    async def abandoned_erases(self) -> Sequence[Intent]:
        return ()

    # Workers and their health

    # What keeps `history` up with the log, if it is not the log itself.
    indexer: Worker | None = None

    def dispensable(self) -> Sequence[Dispensable]:
        return ()

    async def mend_index(self) -> None:
        """Replace the history's index by name, if it is damaged."""

    def files(self) -> Mapping[str, File]:
        """What `verify` checks for damage: the log first, and each store under its own name."""
        return {}

    async def serve(
        self, workers: Sequence[Worker], chore: Callable[[], Awaitable[None]], stop: asyncio.Event
    ) -> None:
        """Run some workers until `stop` is set. `chore` is repeated beside the indexer."""
        raise ConfigError(NO_WORKERS)

    async def status(self, workers: Sequence[str]) -> ClusterStatus | None:
        return None

    async def processes(self, workers: Sequence[str]) -> Mapping[str, int]:
        """How many processes run each worker."""
        return {}

    async def index_progress(self) -> tuple[Sequence[int], int]:
        """The indexer's position in each partition, and how many malformed records it has met."""
        return (), 0
