"""What the two enrichers of facts share: finding what is unread, and recording a reading."""

from collections.abc import Collection, Sequence
from typing import Any

from mnemolog.enrichers.base import EnricherWorker, Host
from mnemolog.enrichers.facts.texts import Findings, Text
from mnemolog.enrichers.predicates import is_single_valued
from mnemolog.enrichers.spending import Metered
from mnemolog.enrichers.turns import Place, turns_before
from mnemolog.events.base import Derived
from mnemolog.events.derived import Claim, FactsExtracted
from mnemolog.events.saves import MessageAdded, MessageEdited
from mnemolog.projections.base import load_across
from mnemolog.projections.long_term.record import Record
from mnemolog.projections.semantic.facts import proper_names
from mnemolog.projections.semantic.names import Naming, fold_name, name_key
from mnemolog.projections.semantic.readings import Source
from mnemolog.workers.projector import Projector

PAGE = 500
_MOST_MENTIONS = 100


class FactReader(EnricherWorker):
    NEEDS = ("semantic",)

    def __init__(
        self,
        host: Host,
        tier: Projector,
        chat: Metered | None = None,
        *,
        records: Projector | None,
        single_valued: Collection[str],
    ) -> None:
        """Without `records`, the long-term tier, each text is read without the turns before it."""
        super().__init__(host, tier, chat)
        self.records, self.single_valued = records, single_valued

    async def sources(self, texts: Sequence[Text]) -> tuple[int, dict[int, Source]]:
        """The tier's generation, and by position the texts that are their record's version."""
        generation = await self.all_caught_up(dict.fromkeys(text.event.space for text in texts))
        found = await load_across(self.tier.store, generation, Source, {t.record for t in texts})
        return generation, {
            text.position: source
            for text in texts
            if (source := found.get(text.record)) and source.event == text.event.id
        }

    async def unread(self, texts: Sequence[Text]) -> tuple[int, list[Text]]:
        generation, sources = await self.sources(texts)
        current = (text for text in texts if text.position in sources)
        return generation, [text for text in current if not self._has_read(sources[text.position])]

    async def earlier_turns(self, texts: Sequence[Text]) -> dict[int, list[Record]]:
        if self.records is None:
            return {}
        said = (
            Place(e.space, e.conversation, at, e.item if isinstance(e, MessageEdited) else None)
            for at, e in texts
            if isinstance(e, MessageAdded)
        )
        return await turns_before(self.host, self.records, said)

    async def record(self, events: Sequence[Derived], texts: Sequence[Text]) -> None:
        """Append all but what another worker has recorded, even if its source has just gone."""
        _, sources = await self.sources(texts)
        done = {source.event for source in sources.values() if self._has_read(source)}
        await self.publish([event for event in events if event.origins[-1].event not in done])

    async def events(self, generation: int, found: Sequence[Findings]) -> list[FactsExtracted]:
        """A name is linked if an earlier event made it known, so timing plays no part."""
        names = {(each.text.event.space, name_key(name)) for each in found for name in each.names}
        namings = await load_across(self.tier.store, generation, Naming, names)
        learned: set[tuple[str, str]] = set()
        events = []
        for text, claims, candidates, fields in found:
            space = text.event.space
            told = {fold_name(name) for claim in claims for name in (claim.subject, claim.object)}
            mentions = [
                written
                for name, written in candidates.items()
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
            events.append(self.event(text, claims, mentions=mentions[:_MOST_MENTIONS], **fields))
        return events

    def event(self, text: Text, claims: list[Claim], **fields: Any) -> FactsExtracted:
        return FactsExtracted(
            space=text.event.space,
            recorded_at=self.host.clock(),
            origins=[text.origin],
            model=self.model,
            claims=[self._counted(claim) for claim in claims],
            **fields,
        )

    def _has_read(self, source: Source) -> bool:
        return bool(source.by_model if self.chat else source.by_rules)

    def _counted(self, claim: Claim) -> Claim:
        single = is_single_valued(claim.predicate, self.single_valued)
        return claim.model_copy(update={"single": single})
