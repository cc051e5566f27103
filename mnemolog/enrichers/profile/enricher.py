"""The enricher that records which statements last, and which later records change them."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

from mnemolog.enrichers.base import EnricherWorker, Host
from mnemolog.enrichers.plays import is_in_a_play
from mnemolog.enrichers.profile.changes import FIRM
from mnemolog.enrichers.profile.linking import Linker
from mnemolog.enrichers.profile.meaning import Meanings
from mnemolog.enrichers.profile.texts import Text
from mnemolog.enrichers.turns import Place, turns_before
from mnemolog.events.base import Entry, Logged
from mnemolog.events.derived import ChangeFound, Enriched, StatementsFound, bears_facts
from mnemolog.history.undoing import Revisit
from mnemolog.projections.base import Scope, load_across
from mnemolog.projections.long_term.queries import RecordStore
from mnemolog.projections.long_term.record import Record
from mnemolog.projections.long_term.statements import Annotation
from mnemolog.projections.search.ports import KeywordIndex
from mnemolog.workers.projector import Projector

if TYPE_CHECKING:  # It loads numpy.
    from mnemolog.projections.search.embeddings import Embeddings

_PAGE = 500


class ProfileEnricher(EnricherWorker):
    name = "profile"
    NEEDS = ("long_term", "keywords")
    # So a deployment that names its workers one by one has a profile, whatever its release.
    RUNS_WITH_ITS_TIER = True

    def __init__(
        self, host: Host, tier: Projector, keywords: Projector, embeddings: "Embeddings | None"
    ) -> None:
        super().__init__(host, tier)
        self._keywords = keywords
        self._meanings = Meanings(embeddings) if embeddings else None

    async def enrich(
        self, space: str, entries: Sequence[Entry], *, revisit: Revisit | None
    ) -> None:
        texts = await asyncio.to_thread(_heard, await revisit() if revisit else entries)
        for start in range(0, len(texts), _PAGE):
            await self._record(texts[start : start + _PAGE])

    async def sift(self, work: Mapping[str, Sequence[Entry]]) -> Collection[str]:
        entries = [entry for each in work.values() for entry in each]
        if any(bears_facts(event) for _, event in entries):
            await self._record(await asyncio.to_thread(_heard, entries))
        return ()

    def unlogged(self, history: Sequence[Entry]) -> list[Entry]:
        return [Logged(text.position, self._found(text)) for text in _heard(history)]

    async def _record(self, texts: list[Text]) -> None:
        """The texts may be of any spaces in one partition."""
        if not (texts and (await self._unread(texts))[1]):
            return
        async with self.locked(texts[0].space):
            generation, texts = await self._unread(texts)
            played = await self._played(texts)
            events: list[Enriched] = [
                StatementsFound(origins=[text.origin], voice=text.voice, **self._stamp(text))
                for text in texts
                if text.position in played
            ]
            for space in dict.fromkeys(text.space for text in texts):
                if own := [t for t in texts if t.space == space and t.position not in played]:
                    events += await self._events(Scope(generation, space), own)
            if events:
                await self.all_caught_up(dict.fromkeys(text.space for text in texts))
                await self.publish(events)

    async def _unread(self, texts: Sequence[Text]) -> tuple[int, list[Text]]:
        """The generation, and the texts that are their record's version and have not been read."""
        generation = await self.all_caught_up(dict.fromkeys(text.space for text in texts))
        names = {(text.space, text.id) for text in texts}
        records = await load_across(self.tier.store, generation, Record, names)
        known = await load_across(self.tier.store, generation, Annotation, names)
        versions = {
            (space, r.event_id)
            for (space, id), r in records.items()
            if not ((a := known.get((space, id))) and a.read)
        }
        return generation, [text for text in texts if (text.space, text.origin.event) in versions]

    async def _played(self, texts: Sequence[Text]) -> set[int]:
        """The positions of those that are part of a role-play."""
        said = (
            Place(t.space, t.conversation, t.position, t.origin.item if t.is_an_edit else None)
            for t in texts
            if t.conversation
        )
        turns = await turns_before(self.host, self.tier, said)
        return await asyncio.to_thread(
            lambda: {
                text.position
                for text in texts
                if is_in_a_play(text.reading.text, text.at, turns.get(text.position, ()))
            }
        )

    async def _events(self, scope: Scope, texts: Sequence[Text]) -> list[Enriched]:
        cursor = await self.host.reach(self._keywords, scope.space, texts[-1].position)
        linker = Linker(
            cast(RecordStore, self.tier.store),
            scope,
            cast(KeywordIndex, self._keywords.store),
            Scope(cursor.generation, scope.space),
            self._meanings,
        )
        await linker.open()
        events: list[Enriched] = []
        for text in texts:
            could_withdraw = linker.has_instructions()
            links = await linker.links(text)
            for link in links:
                old, new, (where, effect, score) = link
                changed = [(old.origin, where, effect)]
                if effect != "updates" or score >= FIRM:
                    changed += [(*echo, "updates") for echo in await linker.echoes(link)]
                events += [
                    ChangeFound(origins=[o, new.origin], where=at, effect=how, **self._stamp(text))
                    for o, at, how in changed
                ]
            # Last, so that a crash in the middle of an append leaves the text to be read again.
            is_settled = any(
                c.effect == "replaces" or not old.reading.instructs for old, _, c in links
            )
            events.append(self._found(text, with_withdrawals=could_withdraw and not is_settled))
        return events

    def _found(self, text: Text, *, with_withdrawals: bool = False) -> StatementsFound:
        return StatementsFound(
            origins=[text.origin],
            voice=text.voice,
            statements=text.statements(with_withdrawals=with_withdrawals),
            change=text.reading.change,
            **self._stamp(text),
        )

    def _stamp(self, text: Text) -> dict[str, Any]:
        return {"space": text.space, "recorded_at": self.host.clock()}


def _heard(entries: Sequence[Entry]) -> list[Text]:
    # A reverted result is not in the tier, but the text still counts as read.
    made = {(e.space, e.origins[0].event) for _, e in entries if isinstance(e, StatementsFound)}
    unread = ((at, e) for at, e in entries if bears_facts(e) and (e.space, e.id) not in made)
    texts = (Text.of_event(position, event) for position, event in unread)
    return [text for text in texts if text and text.is_heard]
