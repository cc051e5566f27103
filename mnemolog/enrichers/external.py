"""The enricher that copies notes and users' messages to an external memory."""

import asyncio
import json
from collections.abc import Callable, Sequence
from functools import partial

from mnemolog.enrichers.base import EnricherWorker, Host
from mnemolog.enrichers.sentences import holds_a_context
from mnemolog.errors import ModelUnavailable
from mnemolog.events.base import Control, Entry, Logged
from mnemolog.events.derived import is_read_for_facts
from mnemolog.events.log import Batch
from mnemolog.events.saves import Erased
from mnemolog.events.survival import current_versions, surviving
from mnemolog.events.values import digest
from mnemolog.history.undoing import Revisit
from mnemolog.models.external import ExternalMemory, Forgetful, key_of
from mnemolog.projections.base import Swap, load
from mnemolog.projections.long_term.record import Record
from mnemolog.workers.projector import Projector

# How many of a space's versions that were replaced before their turn are remembered.
_PASSED_OVER = 1000


class ExternalEnricher(EnricherWorker):
    """Only the provider knows what it holds, so a key may be offered to it more than once."""

    name = "external"
    NEEDS = ("long_term",)

    def __init__(self, host: Host, tier: Projector, provider: ExternalMemory) -> None:
        super().__init__(host, tier)
        self._provider = provider

    @property
    def is_slow(self) -> bool:
        return True

    async def enrich(
        self, space: str, entries: Sequence[Entry], *, revisit: Revisit | None
    ) -> None:
        provider = self._provider
        erased = [r.event for _, e in entries if isinstance(e, Erased) for r in e.removed]
        if revisit:
            entries = await self._unsent(space, entries)
        texts = [
            (at, e) for at, e in entries if is_read_for_facts(e) and not holds_a_context(e.words)
        ]
        if not (texts or erased):
            return
        async with self.locked(space):
            if isinstance(provider, Forgetful):
                for event_id in erased:
                    await _call(partial(provider.forget, space, event_id))
            replaced = []
            for position, event in texts:
                scope = await self.caught_up(space)
                record = (await load(self.tier.store, scope, Record, [event.item])).get(event.item)
                if record and record.event_id == event.id and record.text.strip():
                    key = key_of(event.id, event.item)
                    await _call(partial(provider.save, space, record.text, key=key))
                    await self._take_back_if_erased(Logged(position, event))
                elif record and record.event_id != event.id:
                    replaced.append(event.id)
            if replaced:
                await self._passed_over(space, replaced)

    async def _passed_over(self, space: str, more: Sequence[str] = ()) -> list[str]:
        """Track skipped versions.

        If the write that replaced one is erased, the history shows it as current all along.
        """
        register = f"passed-over/{digest(space)}"
        while True:
            (stored,) = await self.tier.store.registers([register])
            ids = list(dict.fromkeys([*json.loads(stored or "[]"), *more]))[-_PASSED_OVER:]
            if not more or await self.tier.store.swap(Swap(register, stored, json.dumps(ids))):
                return ids

    async def _take_back_if_erased(self, entry: Entry) -> None:
        """If this worker stalled before it saved, another may be past the erasure already."""
        position, event = entry
        if isinstance(self._provider, Forgetful):
            alone = Batch(self.tier.log.partition_of(event.space), position - 1, position, [entry])
            if not (await self.tier.history.without_erased(alone)).entries:
                await _call(partial(self._provider.forget, event.space, event.id))

    async def _unsent(self, space: str, entries: Sequence[Entry]) -> list[Entry]:
        """Leave out the versions that were current before these entries, and stayed so.

        One that was undone and brought back may have been gone when its turn came.
        """
        history = await self.tier.history.events(space)
        undos = [position for position, event in entries if isinstance(event, Control)]
        sent: set[str] = set()
        for number, end in enumerate([entry.position for entry in entries[:1]] + undos):
            before = surviving([entry for entry in history if entry.position < end])
            current = {event.id for event in current_versions(before).values()}
            if not (sent := sent & current if number else current):
                break
        sent -= set(await self._passed_over(space))
        return [entry for entry in history if entry.event.id not in sent]


async def _call(call: Callable[[], None]) -> None:
    try:
        await asyncio.to_thread(call)
    except Exception as error:
        raise ModelUnavailable(
            f"The external memory failed with {type(error).__name__}. It will be tried again."
        ) from error
