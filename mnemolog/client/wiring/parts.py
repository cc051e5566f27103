"""What a profile supplies, and what both profiles do with it."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING

from mnemolog.client.config import MemoryConfig
from mnemolog.client.wiring.erase_locks import EraseLocks
from mnemolog.events.log import History, Log, QueryLog
from mnemolog.models.embedder import Embedder
from mnemolog.projections.base import Projection, Store
from mnemolog.workers.projector import Projector
from mnemolog.workers.runtime import Job, Runtime, Worker

if TYPE_CHECKING:  # They load numpy, and a driver.
    from mnemolog.drivers.sqlite import Database
    from mnemolog.events.kafka.intents import Intents
    from mnemolog.projections.search.embeddings import Embeddings

# The tier that each projection belongs to, and is turned off with.
TIERS = {
    "short_term": "short_term",
    "working": "working",
    "long_term": "long_term",
    "semantic": "semantic",
    "keywords": "long_term",
    "vectors": "long_term",
}


@dataclass(frozen=True)
class Parts:
    log: Log
    history: History
    queries: QueryLog
    # One for each projection that is turned on.
    projectors: Mapping[str, Projector]
    # Makes the runtime. An embedded one runs the jobs that it is given.
    runtime: Callable[[Mapping[str, Job]], Runtime]
    # Makes an empty store in memory for a projection, to hold a view of the past.
    scratch: Callable[[str], Store]
    # Closes whatever the stores and logs share.
    closers: Sequence[Callable[[], Awaitable[None]]] = ()
    # Feeds the history index, where that is not the log itself.
    indexer: Worker | None = None
    embeddings: "Embeddings | None" = None
    # Where an erase is noted before it begins, if the log does not note it by itself.
    intents: "Intents | None" = None
    erase_locks: EraseLocks | None = None
    # The files that `verify` checks for damage: "log", each projection's, and the rest.
    files: Mapping[str, "Database"] = field(default_factory=dict)


def projectors(
    config: MemoryConfig,
    stores: Sequence[tuple[Projection, Store]],
    log: Log,
    history: History,
    embedder: Embedder | None,
    clock: Callable[[], datetime],
) -> dict[str, Projector]:
    return {
        projection.name: Projector(
            projection,
            store,
            log,
            history,
            clock=clock,
            model=embedder.name if embedder and projection.name == "vectors" else None,
        )
        for projection, store in stores
        if getattr(config, TIERS[projection.name]).enabled
    }
