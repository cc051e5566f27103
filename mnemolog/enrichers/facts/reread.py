"""Extracting a space's facts again, with today's rules, model and prompt."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from mnemolog.enrichers.facts.base import PAGE
from mnemolog.enrichers.facts.by_model import ModelReader
from mnemolog.enrichers.facts.by_rules import RuleReader
from mnemolog.enrichers.facts.passages import is_worth_a_call, tokens_for
from mnemolog.enrichers.facts.texts import Findings, Text
from mnemolog.errors import ModelUnavailable
from mnemolog.events.base import Derived
from mnemolog.events.derived import FactsExtracted, is_read_for_facts
from mnemolog.events.survival import current_versions
from mnemolog.events.values import new_id
from mnemolog.history.journal import read_journal


@dataclass(frozen=True)
class Reread:
    """What a rereading read. `revert(ids=[id])` takes it back.

    `id` is None if nothing was written: in a dry run, or if the rules found what they had before.
    `tokens` is what the chat model used, or in a dry run an estimate. `failed` counts the texts
    on which its reply could not be used. They keep their earlier reading.
    """

    space: str
    id: str | None
    texts: int
    tokens: int
    model: str | None
    dry_run: bool
    failed: int = 0


async def reread(
    reader: RuleReader | ModelReader, space: str, since: datetime | None, *, dry_run: bool
) -> Reread:
    await reader.tier.log.open()
    counting = (await read_journal(reader.tier.history, space)).at().counting.values()
    current = {event.id for event in current_versions(counting).values()}
    found = {e.id: Text(at, e) for at, e in reversed(counting) if is_read_for_facts(e)}
    texts = [
        text
        for id, text in reversed(found.items())
        if id in current and (since is None or text.event.happened_at >= since)
    ]
    result = Reread(space, None, len(texts), 0, reader.model, dry_run)
    if dry_run:
        sizes = [len(text.event.words) for text in texts if reader.model and is_worth_a_call(text)]
        return replace(result, tokens=tokens_for(sizes))
    run = _Rereading(reader)
    try:
        for start in range(0, len(texts), PAGE):
            await run.read(texts[start : start + PAGE])
    except ModelUnavailable as error:
        if not run.has_written:
            raise
        raise ModelUnavailable(
            f"{error} The rereading stopped part of the way. Run it again, or take back what it "
            f"did with revert(ids=[{run.id!r}])."
        ) from error
    return replace(
        result, id=run.id if run.has_written else None, tokens=run.tokens, failed=run.failed
    )


class _Rereading:
    def __init__(self, reader: RuleReader | ModelReader) -> None:
        self.id, self.tokens, self.failed, self.has_written = new_id(), 0, 0, False
        self._model = reader if isinstance(reader, ModelReader) else None
        self._rules = reader.rules if isinstance(reader, ModelReader) else reader
        self._by_rules: dict[str, FactsExtracted] = {}

    async def read(self, texts: Sequence[Text]) -> None:
        """A text's two readings are appended together, so that an outage leaves none half read."""
        self._by_rules = await self._changed_readings(texts)
        if self._model:
            await self._model.read_texts(
                list(filter(is_worth_a_call, texts)), self._current, self._keep
            )
        await self._publish(list(self._by_rules.values()))

    async def _changed_readings(self, texts: Sequence[Text]) -> dict[str, FactsExtracted]:
        """By source: what the rules find, unless that is all that the tier has already."""
        generation, sources = await self._rules.sources(texts)
        texts = [text for text in texts if text.position in sources]
        found = await asyncio.to_thread(lambda: [Findings.of(t, t.by_rules()) for t in texts])
        events = await self._rules.events(generation, await self._rules.meant(found))
        return {
            text.event.id: event
            for text, event in zip(texts, events, strict=True)
            if (known := sources[text.position]).by_model
            or event.claims != (known.by_rules.claims if known.by_rules else [])
        }

    async def _current(self, texts: Sequence[Text]) -> tuple[int, list[Text]]:
        generation, sources = await self._rules.sources(texts)
        return generation, [text for text in texts if text.position in sources]

    async def _keep(self, events: list[Derived], texts: list[Text]) -> None:
        # A link between records is left out, as a revert of the rereading would not take it.
        read = [event for event in events if isinstance(event, FactsExtracted)]
        self.tokens += sum(event.usage.total_tokens for event in read)
        ruled = [self._by_rules.pop(text.event.id, None) for text in texts]
        if any(event.problem for event in read):  # Such a call is about one text.
            self.failed += len(read)
        else:
            await self._publish([*filter(None, ruled), *read])

    async def _publish(self, events: Sequence[FactsExtracted]) -> None:
        if events:
            await self._rules.caught_up(events[0].space)
            await self._rules.publish([e.model_copy(update={"reread": self.id}) for e in events])
            self.has_written = True
