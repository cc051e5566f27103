"""Which events an erasure takes, and finding the erasures that the index has not reached."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Set
from dataclasses import dataclass, field

from mnemolog.errors import StoreUnavailable
from mnemolog.events.base import Derived, MemorySave
from mnemolog.events.codec import Unreadable
from mnemolog.events.kafka import wire
from mnemolog.events.kafka.log import KafkaLog
from mnemolog.events.saves import Erased

# A space, and the id of an event in it.
Name = tuple[str, str]

_PAGE = 2000


def origins_of(event: MemorySave) -> list[str]:
    return (
        [origin.event for origin in event.origins]
        if isinstance(event, Derived | Unreadable)
        else []
    )


def ids_of(events: Iterable[MemorySave]) -> list[str]:
    """The ids whose erasure would take one of these events."""
    return [id for event in events for id in (event.id, *origins_of(event))]


def erased_by(events: Iterable[MemorySave]) -> set[Name]:
    erasures = (event for event in events if isinstance(event, Erased))
    return {(erasure.space, each.event) for erasure in erasures for each in erasure.removed}


def is_erased(event: MemorySave, erased: Set[Name]) -> bool:
    if not erased or isinstance(event, Erased):
        return False
    return any((event.space, id) in erased for id in ids_of([event]))


@dataclass
class _Stretch:
    """What is erased by the records after the position `start`, up to `end`."""

    start: int = 0
    end: int = 0
    erased: set[Name] = field(default_factory=set)
    reading: asyncio.Lock = field(default_factory=asyncio.Lock)


class Tail:
    """Reads erasures from the log itself. It remembers, so a slow index costs one reading."""

    def __init__(self, log: KafkaLog) -> None:
        self._log = log
        self._stretches: dict[tuple[str, int], _Stretch] = defaultdict(_Stretch)

    async def erased(self, partition: int, after: int, upto: int) -> Set[Name]:
        """All that is erased between two positions, and perhaps more that is."""
        stretch = self._stretches[self._log.identity, partition]
        async with stretch.reading:
            if not stretch.start <= after < stretch.end:
                stretch.start, stretch.end, stretch.erased = after, after, set()
            while stretch.end < upto:
                fetched = await self._log.fetch(partition, stretch.end, _PAGE)
                if fetched.end == stretch.end:
                    raise StoreUnavailable(
                        f"Kafka gave no records after position {stretch.end} of partition "
                        f"{partition}, which ends at {upto}. Check the broker, then try again."
                    )
                likely = [r for r in fetched.records if r.value and _may_erase(r.value)]
                chosen = fetched._replace(records=likely)
                batch = wire.batch_of(chosen, self._log.partitions, unreadable=True)
                stretch.erased |= erased_by(event for _, event in batch.entries)
                stretch.end = fetched.end
            return stretch.erased


def _may_erase(value: bytes) -> bool:
    # JSON may spell any letter of the type as an escape.
    return b"events.erased" in value or b"\\u00" in value
