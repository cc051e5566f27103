"""What every enricher does: follow the log, and keep its checkpoint, its errors and its spending.

Its registers only save time. What is left to do is read from a tier that has caught up with the
log, so that losing them repeats no model call and no event.
"""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import ClassVar, NamedTuple

from pydantic import Field

from mnemolog.caches import memoized_call
from mnemolog.enrichers.lease import lease
from mnemolog.enrichers.spending import Answer, M, Metered, Prompt, Spent
from mnemolog.enrichers.stragglers import Stragglers
from mnemolog.errors import (
    CorruptData,
    MnemologError,
    ModelUnavailable,
    SpaceParked,
)
from mnemolog.events.base import Control, Derived, Entry, MemorySave, Value
from mnemolog.events.derived import Enriched
from mnemolog.events.log import Batch
from mnemolog.events.saves import Erased, ForkFinished
from mnemolog.events.usage import UsageMetrics
from mnemolog.history.undoing import Revisit, to_revisit
from mnemolog.projections.base import Scope, Swap
from mnemolog.telemetry.messaging import processing
from mnemolog.workers.aside import Aside
from mnemolog.workers.folding import has_effect
from mnemolog.workers.follower import Follower
from mnemolog.workers.ledger import Cursor
from mnemolog.workers.projector import Projector

# So many bad replies in a row are unlikely to be the fault of their texts.
_SUSPICIOUS = 3


class Host(NamedTuple):
    """What an enricher needs of the memory that it works for."""

    append: Callable[[Sequence[MemorySave]], Awaitable[object]]
    # Waits until a projection has applied a space's events up to a position.
    reach: Callable[[Projector, str, int], Awaitable[Cursor]]
    clock: Callable[[], datetime]

    async def catch_up(self, tier: Projector, spaces: Collection[str]) -> int:
        """Wait until a tier has all that the log holds of some spaces, and give its generation."""
        first, *others = spaces
        head = await tier.log.head(tier.log.partition_of(first))
        cursor = await self.reach(tier, first, head)
        for space in others:
            if space in cursor.checkpoint.dirty or space in cursor.checkpoint.parked:
                cursor = await self.reach(tier, space, head)
        return cursor.generation


class Checkpoint(Value):
    """How far an enricher has got in one partition of one log."""

    log: str
    position: int = 0
    # Spaces that were parked in the tier, and must be looked at again.
    waiting: frozenset[str] = frozenset()
    # Spaces that are being worked on beside the batches of the others, each with the position after
    # which its events are still to be done. None stands for its whole history.
    behind: dict[str, int | None] = Field(default_factory=dict)
    error: str | None = None
    failures: int = 0
    # What its own events up to here record.
    logged: Spent = Field(default_factory=Spent)
    problems: dict[str, int] = Field(default_factory=dict)
    # How many of its latest events in a row had a problem.
    failing: int = 0


class Stored(NamedTuple):
    """A checkpoint as it was read."""

    partition: int
    stored: str | None
    checkpoint: Checkpoint

    @property
    def position(self) -> int:
        return self.checkpoint.position

    @property
    def has_work(self) -> bool:
        return bool(self.checkpoint.waiting or self.checkpoint.behind)

    def has_reached(self, position: int, space: str | None = None) -> bool:
        behind = self.checkpoint.behind
        return self.position >= position and (space not in behind if space else not behind)


@dataclass(frozen=True)
class EnricherStatus:
    """`lag` is in log positions, and is None if the store cannot be read.

    `problems` counts, by cause, the model's replies and facts that could not be used.
    """

    name: str
    model: str | None = None
    lag: int | None = None
    usage: UsageMetrics = field(default_factory=UsageMetrics)
    tokens_today: int = 0
    problems: dict[str, int] = field(default_factory=dict)
    error: str | None = None


class EnricherWorker(Follower[Stored, Batch]):
    """A built-in one is turned off by the section of the settings that has its name."""

    # The projections that it reads. It keeps its registers in the first.
    NEEDS: ClassVar[tuple[str, ...]] = ()
    # The events of its own that record a model's usage.
    MAKES: ClassVar[tuple[type[Enriched], ...]] = ()
    # Whether it starts wherever its first projection's worker is asked for by name.
    RUNS_WITH_ITS_TIER: ClassVar[bool] = False
    # What to do about the texts that a model has failed on.
    REMEDY: ClassVar[str] = "The rules stood in for it."

    def __init__(self, host: Host, tier: Projector, chat: Metered | None = None) -> None:
        self.host = host
        self.tier = tier
        self.chat = chat
        self.model = chat.name if chat else None
        # For one that is slow, the enricher that does what rules can of its work.
        self.quick: EnricherWorker | None = None
        # A process without the model must not move the checkpoint of those that have it.
        self._register = f"enricher/{self.name}/{'model' if chat else 'rules'}"
        self._spending = f"enricher/{self.name}/spent"
        # The usage that the log records up to the end of the current batch, by partition.
        self._logged: dict[int, Spent] = {}
        self.aside = Aside(tier.aside.appended)
        self._stragglers = Stragglers(self.aside, self._enrich_range)
        if chat:
            chat.spenders.append(self._spent_today)

    @property
    def is_slow(self) -> bool:
        """Whether it depends on a model or a provider, which a read never waits for."""
        return self.chat is not None

    async def enrich(
        self, space: str, entries: Sequence[Entry], *, revisit: Revisit | None
    ) -> None:
        """Do what these entries call for. After an undo or a wait, `revisit` gives more."""
        raise NotImplementedError

    async def sift(self, work: Mapping[str, Sequence[Entry]]) -> Collection[str]:
        """Look at a batch's spaces together, and return those that `enrich` must still see.

        A batch may span hundreds of spaces, and a round trip for each would set the pace.
        """
        return work

    def unlogged(self, history: Sequence[Entry]) -> list[Entry]:
        """The events it would derive from past versions that were gone before it read them."""
        return []

    async def checkpoint(self, partition: int) -> Stored:
        await self.tier.log.open()
        (stored,) = await self.tier.store.registers([f"{self._register}/{partition}"])
        return Stored(partition, stored, _checkpoint(stored, self.tier.log.identity))

    async def read(self, partition: int, after: int) -> Batch:
        return await self.tier.log.read(partition, after, 100 if self.is_slow else 500)

    async def apply(self, checkpoint: Stored, batch: Batch) -> None:
        with processing(self.name, self.tier.log, batch.partition, [e for _, e in batch.entries]):
            await self._enrich_each_space(checkpoint.stored, checkpoint.checkpoint, batch)

    def goes_on(self, checkpoint: Stored) -> bool:
        return bool(checkpoint.checkpoint.behind)  # A parked space stays so until it is retried.

    def is_delayed_by(self, error: MnemologError) -> bool:
        return not isinstance(error, ModelUnavailable | CorruptData)

    async def pulse(self, partition: int) -> object:
        """A heartbeat: it changes every few seconds while any process works on the partition."""
        return await self.tier.store.registers([self._lock(partition)])

    async def restart_if_ahead(self) -> None:
        """Start again if an older copy has replaced the log."""
        for partition in range(self.tier.log.partitions):
            _, stored, checkpoint = await self.checkpoint(partition)
            if checkpoint.position > await self.tier.log.head(partition):
                await self.tier.store.swap(Swap(f"{self._register}/{partition}", stored, None))

    async def status(self, heads: Sequence[int], failure: MnemologError | None) -> EnricherStatus:
        try:
            checkpoints, _, spent = await self._accounts()
        except MnemologError as error:
            return EnricherStatus(self.name, self.model, error=str(error))
        errors = [str(failure)] if failure else [p.error for p in checkpoints if p.error]
        errors += [f"It waits for the parked space {s!r}." for p in checkpoints for s in p.waiting]
        errors += [
            f"The model failed on each of the last {p.failing} texts: see `problems`. {self.REMEDY}"
            for p in checkpoints
            if p.failing >= _SUSPICIOUS
        ]
        return EnricherStatus(
            name=self.name,
            model=self.model,
            lag=sum(max(0, head - p.position) for head, p in zip(heads, checkpoints, strict=True)),
            usage=spent.usage,
            tokens_today=spent.on(self.host.clock()),
            problems=dict(
                sum((Counter(checkpoint.problems) for checkpoint in checkpoints), Counter[str]())
            ),
            error=errors[0] if errors else None,
        )

    async def caught_up(self, space: str) -> Scope:
        """The space in the tier, with all that the log now holds, erasures included."""
        return Scope(await self.all_caught_up([space]), space)

    async def all_caught_up(self, spaces: Collection[str]) -> int:
        """As `caught_up`, for some spaces of one partition. Returns the tier's generation."""
        return await self.host.catch_up(self.tier, spaces)

    async def publish(self, events: Sequence[Derived]) -> None:
        """Append, after `caught_up`. What was erased while it was being read stays erased."""
        spaces = dict.fromkeys(event.space for event in events)
        erased = {
            (erasure.space, removal.event)
            for erasures in await asyncio.gather(*map(self.tier.history.erasures, spaces))
            for _, erasure in erasures
            if isinstance(erasure, Erased)
            for removal in erasure.removed
        }
        await self.host.append(
            [e for e in events if erased.isdisjoint((e.space, o.event) for o in e.origins)]
        )

    def locked(self, space: str) -> AbstractAsyncContextManager[None]:
        return lease(self.tier.store, self._lock(self.tier.log.partition_of(space)))

    async def ask(self, prompt: Prompt[M], material: str) -> Answer[M]:
        assert self.chat is not None
        answer, store = await self.chat.ask(prompt, material), self.tier.store
        while True:
            _, stored, spent = await self._accounts()
            spent = spent.plus(answer.usage, self.host.clock())
            if await store.swap(Swap(self._spending, stored, spent.model_dump_json())):
                return answer

    def _lock(self, partition: int) -> str:
        return f"{self._register}/{partition}/lock"

    async def _enrich_each_space(
        self, stored: str | None, checkpoint: Checkpoint, batch: Batch
    ) -> None:
        by_space: dict[str, list[Entry]] = defaultdict(
            list, {space: [] for space in sorted({*checkpoint.waiting, *checkpoint.behind})}
        )
        for entry in filter(self._concerns, batch.entries):
            by_space[entry.event.space].append(entry)
        logged, problems = checkpoint.logged, Counter(checkpoint.problems)
        failing = checkpoint.failing
        for _, event in filter(has_effect, batch.entries):
            if isinstance(event, self.MAKES) and event.model:
                logged = logged.plus(event.usage, event.recorded_at)
                problems.update([event.problem] if event.problem else [])
                failing = failing + 1 if event.problem else 0
                problems += Counter(unfounded=getattr(event, "unfounded", 0))
        self._logged[batch.partition] = logged
        # A rollback, revert or erasure can bring back a version that was never read.
        undone = {s for s, each in by_space.items() if any(isinstance(e, Control) for _, e in each)}
        whole = {*checkpoint.waiting, *checkpoint.behind, *undone}
        with suppress(SpaceParked):  # Fall back to handling each space separately.
            left = await self.sift({s: each for s, each in by_space.items() if s not in whole})
            by_space = {s: each for s, each in by_space.items() if s in whole or s in left}
        waiting, behind = set(), {}
        for space, entries in by_space.items():
            # The batches that a parked space missed are gone.
            start = (
                None if space in checkpoint.waiting else checkpoint.behind.get(space, batch.start)
            )
            try:
                if space not in whole:
                    await self.enrich(space, entries, revisit=None)
                elif self.is_slow:  # No read waits for it.
                    await self._enrich_range(space, start, batch.end)
                elif not await self._stragglers.bring(
                    space, start, batch.end, resume=space in checkpoint.behind
                ):
                    behind[space] = start
            except SpaceParked:
                waiting.add(space)
            except ModelUnavailable as error:
                failed = {"error": str(error), "failures": checkpoint.failures + 1}
                await self._move(batch.partition, stored, checkpoint.model_copy(update=failed))
                raise
        moved = Checkpoint(
            log=checkpoint.log,
            position=batch.end,
            waiting=frozenset(waiting),
            behind=behind,
            logged=logged,
            problems=problems,
            failing=failing,
        )
        if moved != checkpoint:
            await self._move(batch.partition, stored, moved)
        elif behind:
            await self.aside.pause()

    def _concerns(self, entry: Entry) -> bool:
        """A fork brings its own facts and summaries, so no model or provider is asked about it."""
        return has_effect(entry) and not (self.is_slow and isinstance(entry.event, ForkFinished))

    async def _enrich_range(self, space: str, start: int | None, end: int) -> None:
        """Do what a space's events after `start` call for, or with none its whole history."""
        history = self.tier.history
        await self.caught_up(space)
        entries = [*filter(self._concerns, await history.events(space, after=start or 0, upto=end))]
        revisit = None
        if start is None or any(isinstance(event, Control) for _, event in entries):
            revisit = partial(to_revisit, history, self.tier.store, space, start, end)
        await self.enrich(space, entries, revisit=revisit)

    async def _move(self, partition: int, stored: str | None, to: Checkpoint) -> None:
        # A refusal means that another process got there first.
        value = to.model_dump_json(exclude_defaults=True)
        await self.tier.store.swap(Swap(f"{self._register}/{partition}", stored, value))

    async def _accounts(self) -> tuple[list[Checkpoint], str | None, Spent]:
        """The register has every call at once. The log has those from before it was lost."""
        log, now = self.tier.log, self.host.clock()
        await log.open()
        names = [f"{self._register}/{partition}" for partition in range(log.partitions)]
        spending, *stored = await self.tier.store.registers([self._spending, *names])
        checkpoints = [_checkpoint(each, log.identity) for each in stored]
        logged = [
            Spent.greater(checkpoint.logged, self._logged.get(partition, checkpoint.logged), now)
            for partition, checkpoint in enumerate(checkpoints)
        ]
        counted = Spent.model_validate_json(spending) if spending else Spent()
        return checkpoints, spending, Spent.greater(counted, Spent.total(logged, now), now)

    async def _spent_today(self) -> int:
        return (await self._accounts())[2].on(self.host.clock())


@memoized_call(256)
def _checkpoint(stored: str | None, log: str) -> Checkpoint:
    checkpoint = Checkpoint.model_validate_json(stored) if stored else None
    return checkpoint if checkpoint and checkpoint.log == log else Checkpoint(log=log)
