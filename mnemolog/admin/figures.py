"""The figures in `status` that are not a worker's: the expiring tiers, and the latest reads."""

import asyncio
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from statistics import fmean
from typing import cast

from mnemolog.events.log import QueryLog
from mnemolog.events.queries import MemoryQuery
from mnemolog.producers.recorder import QueryRecorder
from mnemolog.projections.base import S
from mnemolog.projections.hot.store import HotStore
from mnemolog.projections.short_term.fold import Conversation
from mnemolog.projections.working.fold import Task
from mnemolog.telemetry.calls import tier_of
from mnemolog.workers.projector import Projector

# Past so many conversations or tasks, their figures are estimated from a sample of this size.
SAMPLE = 2000
LATEST_READS = 200

_EXPIRIES = {"1m": 60, "5m": 300, "15m": 900, "30m": 1800, "1h": 3600, "1d": 86_400}
_READS_SECONDS = 3.0


@dataclass(frozen=True)
class ShortTermFigures:
    conversations: int
    # How many expire within each time, but not within the one before it.
    expiring: dict[str, int]
    bytes: int


@dataclass(frozen=True)
class WorkingFigures:
    tasks: int
    # From a task's creation to its last write, over the tasks that are held.
    mean_seconds: float | None
    bytes: int


@dataclass(frozen=True)
class Latency:
    reads: int
    median_ms: float
    p95_ms: float


@dataclass(frozen=True)
class ReadFigures:
    """The latest reads of all processes. A figure that none of them bears on is None."""

    count: int
    # By tier. "all" is `build_context`.
    latency: dict[str, Latency]
    failed: int
    degraded: int
    cache_hit_rate: float | None
    short_term_hit_rate: float | None
    # The mean, over the reads that called the embedder.
    embedding_ms: float | None


async def short_term_figures(projector: Projector, now: datetime) -> ShortTermFigures:
    live, weight, size = await _survey(projector, Conversation, now)
    names, limits = [*_EXPIRIES, "later"], list(_EXPIRIES.values())
    found = Counter(bisect_left(limits, (each.expiry - now).total_seconds()) for each in live)
    expiring = {name: round(found[index] * weight) for index, name in enumerate(names)}
    return ShortTermFigures(round(len(live) * weight), expiring, size)


async def working_figures(projector: Projector, now: datetime) -> WorkingFigures:
    live, weight, size = await _survey(projector, Task, now)
    seconds = [(task.updated_at - task.created_at).total_seconds() for task in live]
    return WorkingFigures(round(len(live) * weight), fmean(seconds) if live else None, size)


async def read_figures(log: QueryLog, recorder: QueryRecorder) -> ReadFigures:
    """Raises TimeoutError if the query records are slow to come."""
    async with asyncio.timeout(_READS_SECONDS):
        await recorder.flush()
        after = max(0, await log.head() - LATEST_READS)
        queries = [query async for _, query in log.scan(after=after)]
    durations = defaultdict(list)
    for query in queries:
        durations[tier_of(query.operation)].append(query.duration_ms)
    embeddings = _measured(queries, "embedding_ms")
    return ReadFigures(
        count=len(queries),
        latency={tier: _latency(sorted(each)) for tier, each in sorted(durations.items())},
        failed=sum(query.error is not None for query in queries),
        degraded=sum(query.degraded for query in queries),
        cache_hit_rate=_hit_rate(queries, "cache"),
        short_term_hit_rate=_hit_rate(queries, "short_term"),
        embedding_ms=fmean(embeddings) if embeddings else None,
    )


async def _survey(projector: Projector, cls: type[S], now: datetime) -> tuple[list[S], float, int]:
    """The live states of a sample, how many each stands for, and the store's size."""
    store = cast(HotStore, projector.store)
    generation = (await projector.ledger.cursor(0)).generation
    sample, total = await store.sample(generation, cls.KIND, SAMPLE)
    live = [state for state in sample if isinstance(state, cls) and state.is_live(now)]
    return live, total / max(1, len(sample)), await store.size(generation)


def _latency(ordered: Sequence[float]) -> Latency:
    count = len(ordered)
    return Latency(count, ordered[count // 2], ordered[count * 95 // 100])


def _hit_rate(queries: Sequence[MemoryQuery], name: str) -> float | None:
    hits, misses = (sum(_measured(queries, f"{name}_{end}")) for end in ("hits", "misses"))
    return hits / (hits + misses) if hits + misses else None


def _measured(queries: Sequence[MemoryQuery], name: str) -> list[float]:
    figures = (query.details.get("measured", {}) for query in queries)
    return [each[name] for each in figures if name in each]
