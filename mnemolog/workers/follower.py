"""What every worker does: follow the log from a checkpoint, by reading it or being handed it."""

from abc import ABC, abstractmethod
from typing import Any, Generic, Protocol, Self, TypeVar

from mnemolog.errors import MnemologError, ProjectionBehind, Unavailable


class Checkpointed(Protocol):
    """A checkpoint as it was read. It can be moved only from this value."""

    @property
    def partition(self) -> int: ...

    @property
    def position(self) -> int: ...

    @property
    def has_work(self) -> bool:
        """Whether there is something to do even if the log has nothing new."""


class Batched(Protocol):
    """All that a partition has after the position `start`, up to and including `end`."""

    @property
    def partition(self) -> int: ...

    @property
    def start(self) -> int: ...

    @property
    def end(self) -> int: ...

    def since(self, position: int) -> Self: ...


C = TypeVar("C", bound=Checkpointed)
B = TypeVar("B", bound=Batched)


class Follower(ABC, Generic[C, B]):
    """Any number may run at once, anywhere: only one can move a checkpoint."""

    name: str

    @abstractmethod
    async def checkpoint(self, partition: int) -> C: ...

    @abstractmethod
    async def read(self, partition: int, after: int) -> B: ...

    @abstractmethod
    async def apply(self, checkpoint: C, batch: B) -> bool | None:
        """Try once. Return True if the checkpoint is then known to be at the batch's end."""

    async def position(self, partition: int) -> int:
        return (await self.checkpoint(partition)).position

    async def step(self, partition: int) -> bool:
        """Read one batch from the log and apply it. Return False if there is no more to do."""
        return await self.step_from(await self.checkpoint(partition))

    async def step_from(self, checkpoint: C) -> bool:
        batch = await self.read(checkpoint.partition, checkpoint.position)
        is_new = batch.end > checkpoint.position
        if is_new or checkpoint.has_work:
            await self.apply(checkpoint, batch)
        return is_new or self.goes_on(checkpoint)

    def goes_on(self, checkpoint: C) -> bool:
        """Whether it is worth stepping again at once, for work that the log did not bring."""
        return checkpoint.has_work

    async def deliver(self, batch: B) -> bool:
        """Bring the checkpoint to the end of a batch that a broker pushed. Return `goes_on`.

        What was applied before is skipped, and a gap before the batch is read from the log, so
        the broker's own offsets decide nothing. On an outage this raises: deliver it again.
        """
        while (checkpoint := await self.checkpoint(batch.partition)).position < batch.end:
            position = checkpoint.position
            if position >= batch.start:
                if await self.apply(checkpoint, batch.since(position)):
                    return False
            elif not await self.step(batch.partition):
                raise ProjectionBehind(f"{self.name} cannot yet read past position {position}.")
        return self.goes_on(checkpoint)

    async def pulse(self, partition: int) -> object:
        """Something that changes while any process is at work, though the checkpoint does not."""
        return None

    def is_delayed_by(self, error: MnemologError) -> bool:
        """Whether whoever waits for this worker should take its error to mean that it is behind."""
        return isinstance(error, Unavailable)


Worker = Follower[Any, Any]
