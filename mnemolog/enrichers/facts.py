"""The enricher that reads facts out of notes and users' messages."""

import asyncio
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from mnemolog.enrichers import prompts, rules
from mnemolog.enrichers.base import EnricherWorker, Host
from mnemolog.enrichers.predicates import is_single_valued
from mnemolog.enrichers.prompts import Passage, Readings
from mnemolog.enrichers.sentences import holds_a_context, without_code
from mnemolog.enrichers.speakers import is_anothers, speaker_of
from mnemolog.enrichers.spending import Metered
from mnemolog.events.base import Entry, Logged, Origin
from mnemolog.events.derived import Claim, FactsExtracted, Problem, bears_facts
from mnemolog.events.saves import MemorySaved, MessageAdded
from mnemolog.events.usage import UsageMetrics
from mnemolog.events.values import MAX_NAME_BYTES
from mnemolog.history.undoing import Revisit
from mnemolog.projections.base import load_across
from mnemolog.projections.semantic.facts import Source, proper_names
from mnemolog.projections.semantic.names import Naming, capitalised, fold_name, name_key
from mnemolog.workers.projector import Projector

_PAGE = 500
# The most that one call reads. The rules read what a longer record has past it.
_CALL_TEXTS, _CALL_CHARACTERS = 10, 8_000
_MOST_CLAIMS = _MOST_MENTIONS = 100
_PLEASANTRY = re.compile(
    r"(?:(?:ok(?:ay)?|thanks|thank you|thx|yes|yeah|no|sure|hi|hello|hey|bye|great|cool|nice|good|"
    r"got it|please|continue|go on|sounds)\b|\W)*",
    re.IGNORECASE,
)


class _Text(NamedTuple):
    position: int
    event: MemorySaved | MessageAdded

    @property
    def record(self) -> tuple[str, str]:
        return self.event.space, self.event.item

    @property
    def speaker(self) -> str:
        return speaker_of(
            self.event.message.get("name") if isinstance(self.event, MessageAdded) else None
        )

    def by_rules(self, start: int = 0) -> list[Claim]:
        note = isinstance(self.event, MemorySaved)
        words, year = self.event.words[start:], self.event.happened_at.year
        return self.credible(rules.extract(words, self.speaker, note=note, year=year))

    def credible(self, claims: list[Claim]) -> list[Claim]:
        """What someone else wrote says nothing about the user."""
        event = self.event
        if not claims or not is_anothers(event.kind, event.source, event.metadata, self.speaker):
            return claims
        return [claim for claim in claims if claim.subject.partition("'s ")[0] != self.speaker]


class _Read(NamedTuple):
    text: _Text
    claims: list[Claim]
    # Phrases that may be names, as written, by their folded form.
    phrases: dict[str, str]
    fields: dict[str, Any]


class FactEnricher(EnricherWorker):
    name = "facts"
    NEEDS = ("semantic",)
    MAKES = (FactsExtracted,)

    def __init__(
        self, host: Host, tier: Projector, chat: Metered | None, *, single_valued: Collection[str]
    ) -> None:
        super().__init__(host, tier, chat)
        self._single_valued = single_valued

    async def enrich(
        self, space: str, entries: Sequence[Entry], *, revisit: Revisit | None
    ) -> None:
        if revisit:
            entries = await revisit()
        texts = self._texts(entries)
        for start in range(0, len(texts), _PAGE):
            page = texts[start : start + _PAGE]
            await (self._with_model(space, page) if self.chat else self._with_rules(page))

    async def sift(self, work: Mapping[str, Sequence[Entry]]) -> Collection[str]:
        if self.chat:  # One call never holds the texts of two spaces.
            return work
        if texts := [text for entries in work.values() for text in self._texts(entries)]:
            await self._with_rules(texts)
        return ()

    def unlogged(self, history: Sequence[Entry]) -> list[Entry]:
        made = {e.origins[0].event for _, e in history if isinstance(e, FactsExtracted)}
        texts = [_Text(at, e) for at, e in history if bears_facts(e) and e.id not in made]
        return [
            Logged(text.position, self._event(text, claims[:_MOST_CLAIMS]))
            for text in ([] if self.chat else texts)
            if (claims := text.by_rules())
        ]

    def _texts(self, entries: Sequence[Entry]) -> list[_Text]:
        # A reverted extraction is not in the tier, but it still counts as done.
        made = {
            event.origins[0].event
            for _, event in entries
            if isinstance(event, FactsExtracted) and (event.model or not self.chat)
        }
        return [_Text(at, e) for at, e in entries if bears_facts(e) and e.id not in made]

    async def _with_rules(self, texts: list[_Text]) -> None:
        """The texts may be of any spaces in one partition."""
        reads = await asyncio.to_thread(lambda: [_read(text, text.by_rules()) for text in texts])
        reads = [read for read in reads if read.claims or read.phrases]
        if not reads:
            return
        generation, unread = await self._unread([read.text for read in reads])
        positions = {text.position for text in unread}
        events = await self._events(generation, [r for r in reads if r.text.position in positions])
        if found := [(text, event) for text, event in events if event.claims or event.mentions]:
            async with self.locked(texts[0].event.space):
                await self._append(found)

    async def _with_model(self, space: str, texts: list[_Text]) -> None:
        texts = [text for text in texts if _is_worth_a_call(text.event.words)]
        if texts and (texts := (await self._unread(texts))[1]):
            async with self.locked(space):
                for group in _groups(texts):
                    await self._ask_about(group, UsageMetrics())

    async def _ask_about(
        self, texts: list[_Text], usage: UsageMetrics, *, last_try: bool = False
    ) -> None:
        """Make one model call. `usage` is the cost of failed calls, which is recorded too."""
        generation, texts = await self._unread(texts)
        if not texts:
            return
        passages = [Passage(text.speaker, text.event.words[:_CALL_CHARACTERS]) for text in texts]
        answer = await self.ask(prompts.FACTS, prompts.numbered(passages), Readings)
        usage, problem = usage + answer.usage, answer.problem
        readings = answer.value.readings if answer.value else []
        if any(not 1 <= reading.number <= len(texts) for reading in readings):
            problem = "malformed"
        if problem and len(texts) > 1:
            # One bad text must not stop extraction from the others.
            for text in texts:
                await self._ask_about([text], usage)
                usage = UsageMetrics()
        elif problem == "malformed" and not last_try:
            await self._ask_about(texts, usage, last_try=True)
        else:
            reads = [
                _checked(text, passage, [r for r in readings if r.number == number], problem)
                for number, (text, passage) in enumerate(zip(texts, passages, strict=True), 1)
            ]
            reads[0].fields["usage"] = usage
            await self._append(await self._events(generation, reads))

    async def _sources(self, texts: Sequence[_Text]) -> tuple[int, dict[tuple[str, str], Source]]:
        """The tier's generation, and in it the texts' records as they are now."""
        generation = await self.all_caught_up(dict.fromkeys(text.event.space for text in texts))
        records = {text.record for text in texts}
        return generation, await load_across(self.tier.store, generation, Source, records)

    async def _unread(self, texts: Sequence[_Text]) -> tuple[int, list[_Text]]:
        """The generation, and the texts that are their record's version and have not been read."""
        generation, sources = await self._sources(texts)
        return generation, [
            text
            for text in texts
            if (source := sources.get(text.record))
            and source.event == text.event.id
            and source.read_by in ((None, "rules") if self.chat else (None,))
        ]

    async def _append(self, found: Sequence[tuple[_Text, FactsExtracted]]) -> None:
        """Append the extractions not yet recorded, even one whose source has just been removed."""
        _, sources = await self._sources([text for text, _ in found])
        taken = ("model",) if self.chat else ("model", "rules")
        done = {(space, s.event) for (space, _), s in sources.items() if s.read_by in taken}
        await self.publish([e for text, e in found if (e.space, text.event.id) not in done])

    async def _events(
        self, generation: int, reads: list[_Read]
    ) -> list[tuple[_Text, FactsExtracted]]:
        """A name is linked if an earlier event made it known, so timing plays no part."""
        names = {(r.text.event.space, name_key(name)) for r in reads for name in r.phrases}
        namings = await load_across(self.tier.store, generation, Naming, names)
        learned: set[tuple[str, str]] = set()
        events = []
        for text, claims, found, fields in reads:
            space = text.event.space
            told = {fold_name(name) for claim in claims for name in (claim.subject, claim.object)}
            mentions = [
                written
                for name, written in found.items()
                if name not in told
                and (
                    (space, name) in learned
                    or (
                        (naming := namings.get((space, name_key(name))))
                        and naming.is_known_before(text.position)
                    )
                )
            ]
            learned |= {(space, name) for name in proper_names(claims)}
            if claims or mentions or self.chat:
                event = self._event(text, claims, mentions=mentions[:_MOST_MENTIONS], **fields)
                events.append((text, event))
        return events

    def _event(self, text: _Text, claims: list[Claim], **fields: Any) -> FactsExtracted:
        return FactsExtracted(
            space=text.event.space,
            recorded_at=self.host.clock(),
            origins=[Origin(item=text.event.item, event=text.event.id)],
            model=self.model,
            claims=[self._counted(claim) for claim in claims],
            **fields,
        )

    def _counted(self, claim: Claim) -> Claim:
        single = is_single_valued(claim.predicate, self._single_valued)
        return claim.model_copy(update={"single": single})


def _read(text: _Text, claims: list[Claim], **fields: Any) -> _Read:
    words = "" if holds_a_context(text.event.words) else without_code(text.event.words)
    written = dict.fromkeys(capitalised(words[:_CALL_CHARACTERS]))
    found = {fold_name(p): p for p in written if 1 < len(p.encode()) <= MAX_NAME_BYTES}
    return _Read(text, claims[:_MOST_CLAIMS], found, fields)


def _checked(
    text: _Text, passage: Passage, readings: list[prompts.Reading], problem: Problem | None
) -> _Read:
    if problem:
        return _read(text, text.by_rules(), problem=problem)
    proposed = [fact for reading in readings for fact in reading.facts][:_MOST_CLAIMS]
    claims = [prompts.founded(fact, passage) for fact in proposed]
    scores = [r.importance for r in readings if r.importance is not None and 0 <= r.importance <= 1]
    # The model is told to ignore denials, so only the rules find facts that have ended.
    endings = [claim for claim in text.by_rules() if claim.ended]
    found = [*filter(None, claims), *endings, *text.by_rules(_CALL_CHARACTERS)]
    return _read(
        text,
        text.credible(list(dict.fromkeys(found))),
        importance=max(scores, default=None),
        unfounded=claims.count(None),
    )


def _is_worth_a_call(words: str) -> bool:
    return not (len(words) < 60 and _PLEASANTRY.fullmatch(words)) and not holds_a_context(words)


def _groups(texts: Sequence[_Text]) -> Iterator[list[_Text]]:
    group: list[_Text] = []
    size = 0
    for text in texts:
        length = len(text.event.words)
        if group and (len(group) == _CALL_TEXTS or size + length > _CALL_CHARACTERS):
            yield group
            group, size = [], 0
        group.append(text)
        size += length
    yield group
