"""The enricher that has a chat model read each text, after the rules have."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from typing import cast

from mnemolog.caches import Cache
from mnemolog.enrichers import prompts
from mnemolog.enrichers.base import Stored
from mnemolog.enrichers.facts import passages
from mnemolog.enrichers.facts.base import PAGE, FactReader
from mnemolog.enrichers.facts.by_rules import RuleReader
from mnemolog.enrichers.facts.checks import check_all
from mnemolog.enrichers.facts.passages import CALL_TEXTS, is_worth_a_call
from mnemolog.enrichers.facts.profiling import changed_by, statements
from mnemolog.enrichers.facts.texts import Findings, Text, texts_in
from mnemolog.enrichers.plays import is_in_a_play
from mnemolog.enrichers.prompts import Passage, Reading
from mnemolog.enrichers.spending import Metered
from mnemolog.errors import ModelUnavailable
from mnemolog.events.base import Derived, Entry, Origin
from mnemolog.events.copies import fork_of
from mnemolog.events.derived import ChangeFound, Claim, FactsExtracted, Problem
from mnemolog.events.log import Batch
from mnemolog.events.usage import UsageMetrics
from mnemolog.history.undoing import Revisit
from mnemolog.models.reply import TooSlow
from mnemolog.projections.base import Scope, load
from mnemolog.projections.long_term.record import Record
from mnemolog.projections.semantic.fact_index import Fact, FactIndex, read_fact_index
from mnemolog.projections.semantic.store import GraphStore

logger = logging.getLogger("mnemolog")

# Given some texts, the tier's generation and those of them that are still to be read.
Wanted = Callable[[Sequence[Text]], Awaitable[tuple[int, list[Text]]]]
# Is given what one call found, and the texts that it is about.
Keep = Callable[[list[Derived], list[Text]], Awaitable[None]]

# After a call has been split, calls grow back by one text for this many that succeed.
_REGROWTH = 20
_MOST_TIMEOUTS = 3
_CAUSES: dict[Problem, str] = {
    "refused": "it refuses to answer. Check the provider's content filter",
    "truncated": "its replies are cut short. Raise `max_tokens`",
    "malformed": "its replies are malformed. Use a model that can answer in JSON",
    "too_long": "the prompt is too long for its window. Give it one of 4,096 tokens or more",
}


class ModelReader(FactReader):
    name = "facts"
    MAKES = (FactsExtracted,)
    REMEDY = "Once that is mended, `mnemolog reread` reads them again."

    def __init__(self, rules: RuleReader, chat: Metered) -> None:
        super().__init__(
            rules.host, rules.tier, chat, records=rules.records, single_valued=rules.single_valued
        )
        self.rules = self.quick = rules
        self._indexes = Cache[str, FactIndex](8, space_of=str)
        self._call_size = float(CALL_TEXTS)
        self._is_suspect = False
        self._timeouts = Cache[int, int](256)
        self._began = self.host.clock()
        self._announced: set[int] = set()

    async def apply(self, checkpoint: Stored, batch: Batch) -> None:
        if checkpoint.stored is None and batch.partition not in self._announced:
            await self._announce(batch.partition)
        await super().apply(checkpoint, batch)

    async def enrich(
        self, space: str, entries: Sequence[Entry], *, revisit: Revisit | None
    ) -> None:
        texts = texts_in(await revisit() if revisit else entries, by_model=True)
        # A fork's copy that was unread stays so, until a rereading: a replay must call no model.
        texts = [text for text in texts if is_worth_a_call(text) and not fork_of(text.event)]
        for start in range(0, len(texts), PAGE):
            if unread := (await self.unread(texts[start : start + PAGE]))[1]:
                await self.rules.read_texts(unread)  # The model is shown what they find.
                async with self.locked(space):
                    await self.read_texts(unread, self.unread, self.record)

    async def read_texts(self, texts: Sequence[Text], wanted: Wanted, keep: Keep) -> None:
        """Read one space's texts in order. Raises ModelUnavailable, with the rest left unread."""
        pending, usage = list(texts), UsageMetrics()
        # After a bad reply, this many texts are asked about one by one.
        singly, has_failed = 0, False
        while pending:
            if self._is_suspect:
                usage += await self._probe()
            taken = passages.take(pending, 1 if singly else int(self._call_size))
            generation, group = await wanted(taken)
            shown = await self.passages(generation, group)
            try:
                readings, problem, cost = await self._ask([each for each, _ in shown.values()])
            except TooSlow:
                if len(shown) > 1:
                    self._call_size = len(shown) // 2
                    continue
                if not self._is_hopeless(*shown):
                    raise
                readings, problem, cost, has_failed = [[]], "too_long", await self._probe(), True
            usage += cost
            if problem and len(shown) > 1:
                self._is_suspect, singly = True, len(taken)
                continue
            if problem and not has_failed:
                self._is_suspect = has_failed = True
                singly = max(singly, len(taken))
                continue
            answered = {text: r for text, r in zip(shown, readings, strict=True) if r is not None}
            self._resize(len(shown), len(answered))
            done = [text for text in group if text.position in answered]
            if done:
                events = await self._events(generation, done, shown, answered, problem, usage)
                await keep(events, done)
                usage = UsageMetrics()
            left = [t for t in group if t.position in shown.keys() - answered.keys()]
            pending[: len(taken)] = left
            singly, has_failed = max(singly - 1, len(left)), False

    async def passages(
        self, generation: int, texts: Sequence[Text]
    ) -> dict[int, tuple[Passage, list[Fact]]]:
        """By position, what the model is shown and the facts in that. A role-play is left out."""
        if not texts:
            return {}
        turns, space = await self.earlier_turns(texts), texts[0].event.space
        store = cast(GraphStore, self.tier.store)
        index = await read_fact_index(store, Scope(generation, space), self._indexes.get(space))
        self._indexes.put(space, index)
        found = {}
        for text in texts:
            earlier = turns.get(text.position, [])
            if not is_in_a_play(text.event.words, text.event.happened_at, earlier):
                known = passages.at_stake(text, index, self.single_valued)
                found[text.position] = passages.passage(text, earlier, known), known
        return found

    async def _ask(
        self, shown: Sequence[Passage]
    ) -> tuple[list[list[Reading] | None], Problem | None, UsageMetrics]:
        """For each passage its readings, or None if the model passed it over among others."""
        if not shown:
            return [], None, UsageMetrics()
        answer = await self.ask(prompts.facts_prompt(shown), prompts.numbered(shown))
        readings = answer.value.readings if answer.value else []
        if len(shown) == 1:  # Whatever it has numbered them, they are of this text.
            return [readings], answer.problem, answer.usage
        numbers = range(1, len(shown) + 1)
        problem = "malformed" if any(r.number not in numbers for r in readings) else answer.problem
        own = [[r for r in readings if r.number == number] or None for number in numbers]
        return own, problem, answer.usage

    async def _probe(self) -> UsageMetrics:
        """Tell a bad text from a broken model, by a text that any model can read."""
        _, problem, usage = await self._ask([prompts.PROBE])
        if problem:
            raise ModelUnavailable(
                f"The chat model {self.model} fails on every text: {_CAUSES[problem]}."
            )
        self._is_suspect = False
        return usage

    def _is_hopeless(self, position: int) -> bool:
        """Count a timeout of one text. It must not hold up every later text for ever."""
        count = (self._timeouts.get(position) or 0) + 1
        self._timeouts.put(position, count)
        return count >= _MOST_TIMEOUTS

    def _resize(self, asked: int, answered: int) -> None:
        if answered < asked:
            self._call_size = max(1, asked // 2)
        elif asked:
            self._call_size = min(CALL_TEXTS, self._call_size + 1 / _REGROWTH)

    async def _events(
        self,
        generation: int,
        texts: Sequence[Text],
        shown: dict[int, tuple[Passage, list[Fact]]],
        answered: dict[int, list[Reading]],
        problem: Problem | None,
        usage: UsageMetrics,
    ) -> list[Derived]:
        found: list[Findings] = []
        links: list[Derived] = []
        for text in texts:
            (passage, known), readings = shown[text.position], answered[text.position]
            proposed = [fact for reading in readings for fact in reading.facts]
            checked = await asyncio.to_thread(check_all, proposed, passage, self.single_valued)
            claims, doubtful = text.credible(checked.sure), text.credible(checked.doubtful)
            scores = (r.importance for r in readings if r.importance is not None)
            fields = {
                "doubtful": doubtful,
                "unfounded": checked.unfounded,
                "statements": statements(text, claims, doubtful),
                "importance": max((score for score in scores if 0 <= score <= 1), default=None),
                "problem": problem,
                "usage": UsageMetrics() if found else usage,
            }
            found.append(Findings.of(text, claims, **fields))
            links += await self._links(text, claims, known)
        # Last, so that a crash in the middle of an append leaves the text to be read again.
        return [*links, *await self.events(generation, found)]

    async def _links(
        self, text: Text, claims: list[Claim], known: Sequence[Fact]
    ) -> list[ChangeFound]:
        """So that the profile and a prompt show an outdated statement only with its change."""
        changed = list(changed_by(text, claims, known))
        if not (changed and self.records):
            return []
        space = text.event.space
        scope = Scope(await self.host.catch_up(self.records, [space]), space)
        records = await load(self.records.store, scope, Record, [each.id for each in changed])
        return [
            ChangeFound(
                space=scope.space,
                recorded_at=self.host.clock(),
                origins=[Origin(item=old.id, event=records[old.id].event_id), text.origin],
                model=self.model,
                where=max(0, records[old.id].text.find(old.quote or "")),
                effect="updates",
            )
            for old in changed
            if old.id in records
        ]

    async def _announce(self, partition: int) -> None:
        """Say how much was saved before the model was set, as reading it may cost money."""
        log, after = self.tier.log, 0
        sizes: dict[tuple[str, str], int] = {}
        while (batch := await log.read(partition, after, 2_000)).end > after:
            for text in filter(is_worth_a_call, texts_in(batch.entries, by_model=True)):
                if text.event.recorded_at < self._began:
                    sizes[text.event.space, text.event.id] = len(text.event.words)
            for _, event in batch.entries:
                if isinstance(event, FactsExtracted) and event.model:
                    sizes.pop((event.space, event.origins[0].event), None)
            after = batch.end
        self._announced.add(partition)
        if sizes:
            logger.warning(
                "The chat model %s is about to read %s earlier notes and messages, which takes "
                "about %s tokens. `daily_token_cap` limits what it spends in a day.",
                self.model,
                f"{len(sizes):,}",
                f"{passages.tokens_for(sizes.values()):,}",
            )
