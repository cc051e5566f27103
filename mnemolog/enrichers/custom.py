"""A user's own enricher: a function that reads each record once."""

import asyncio
import inspect
import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, get_args

from pydantic import ValidationError

from mnemolog.enrichers.base import EnricherWorker, Host
from mnemolog.errors import ConfigError, LimitExceeded, ModelUnavailable
from mnemolog.events.base import Entry, Origin
from mnemolog.events.codec import encode, problems
from mnemolog.events.derived import RecordAnnotated
from mnemolog.events.saves import Kind, RecordSaved
from mnemolog.history.undoing import Revisit
from mnemolog.projections.base import load
from mnemolog.projections.custom import Version, check_name
from mnemolog.workers.projector import Projector

logger = logging.getLogger("mnemolog")


@dataclass(frozen=True)
class Enricher:
    """Work that a fold may not do, such as calling a model, with its result kept in the log.

    `read` is called in a thread, once for each version of a record of these `kinds`. It returns a
    dict of JSON values, or None. Your projections then get that as a `RecordAnnotated` event, which
    counts while that version is the record's current one. If `read` raises, it is retried.
    """

    name: str
    read: Callable[[RecordSaved], Mapping[str, Any] | None]
    kinds: Collection[Kind] = ("note", "message", "decision")

    def __post_init__(self) -> None:
        check_name("an enricher", self.name)
        if not callable(self.read) or inspect.iscoroutinefunction(self.read):
            raise ConfigError(f"The enricher {self.name} needs a plain function as its `read`.")
        if not set(self.kinds) <= set(get_args(Kind)):
            raise ConfigError(f"An enricher's kinds must be among: {', '.join(get_args(Kind))}.")


class CustomEnricher(EnricherWorker):
    """`versions` is its own record of what it has read. It has no worker, so this drives it."""

    def __init__(self, host: Host, versions: Projector, declared: Enricher) -> None:
        self.name = declared.name
        super().__init__(host, versions)
        self._declared = declared

    @property
    def is_slow(self) -> bool:
        return True

    async def all_caught_up(self, spaces: Collection[str]) -> int:
        log = self.tier.log
        partition = log.partition_of(next(iter(spaces)))
        await self.tier.catch_up(partition, await log.head(partition))
        return (await self.tier.checkpoint(partition)).generation

    async def enrich(
        self, space: str, entries: Sequence[Entry], *, revisit: Revisit | None
    ) -> None:
        events = [event for _, event in (await revisit() if revisit else entries)]
        saved = [e for e in events if isinstance(e, RecordSaved) and e.kind in self._declared.kinds]
        if saved := await self._unread(space, saved):
            async with self.locked(space):
                for event in saved:
                    # Asked again for each, as an erasure may have landed during the last call.
                    if await self._unread(space, [event]):
                        await self.publish([await self._annotation(event)])

    async def _unread(self, space: str, events: Sequence[RecordSaved]) -> list[RecordSaved]:
        scope = await self.caught_up(space)
        known = await load(self.tier.store, scope, Version, {event.item for event in events})
        unread = {each.event_id for each in known.values() if self.name not in each.read_by}
        return [event for event in events if event.id in unread]

    async def _annotation(self, event: RecordSaved) -> RecordAnnotated:
        try:
            data = await asyncio.to_thread(self._declared.read, deepcopy(event))
        except Exception as error:
            logger.debug("%s failed on the record %r:", self.name, event.item, exc_info=True)
            raise self._failed(f"raised {type(error).__name__}", event) from error
        try:
            made = RecordAnnotated(
                space=event.space,
                recorded_at=self.host.clock(),
                origins=[Origin(item=event.item, event=event.id)],
                enricher=self.name,
                data={} if data is None else data,  # type: ignore[arg-type]
            )
            encode(made)
        except ValidationError as error:
            raise self._failed(
                f"must return JSON in a dict ({next(problems(error))})", event
            ) from None
        except LimitExceeded:
            raise self._failed("returned more than an event can hold", event) from None
        return made

    def _failed(self, what: str, event: RecordSaved) -> ModelUnavailable:
        return ModelUnavailable(
            f"The enricher {self.name} {what} for the event {event.id}. It will be tried again."
        )
