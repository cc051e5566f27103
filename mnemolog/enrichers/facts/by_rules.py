"""The enricher that finds facts by rules. It runs whether or not a chat model is set."""

import asyncio
from collections.abc import Collection, Mapping, Sequence

from mnemolog.enrichers.facts.base import PAGE, FactReader
from mnemolog.enrichers.facts.texts import Findings, Text, texts_in
from mnemolog.enrichers.plays import is_in_a_play
from mnemolog.events.base import Entry, Logged
from mnemolog.history.undoing import Revisit


class RuleReader(FactReader):
    name = "facts"

    async def enrich(
        self, space: str, entries: Sequence[Entry], *, revisit: Revisit | None
    ) -> None:
        texts = texts_in(await revisit() if revisit else entries, by_model=False)
        for start in range(0, len(texts), PAGE):
            await self.read_texts(texts[start : start + PAGE])

    async def sift(self, work: Mapping[str, Sequence[Entry]]) -> Collection[str]:
        if texts := [text for each in work.values() for text in texts_in(each, by_model=False)]:
            await self.read_texts(texts)
        return ()

    def unlogged(self, history: Sequence[Entry]) -> list[Entry]:
        return [
            Logged(text.position, self.event(text, claims))
            for text in texts_in(history, by_model=False)
            if (claims := text.by_rules())
        ]

    async def read_texts(self, texts: Sequence[Text]) -> None:
        """The texts may be of any spaces in one partition."""

        def candidates() -> dict[int, Findings]:
            found = (Findings.of(text, text.by_rules()) for text in texts)
            return {f.text.position: f for f in found if f.claims or f.names}

        if not (found := await asyncio.to_thread(candidates)):
            return
        generation, unread = await self.unread([each.text for each in found.values()])
        stated = [found[text.position] for text in unread]
        events = await self.events(generation, await self.meant(stated))
        # What was said in a role-play is recorded as read too, so that no view of the past has it.
        if events := [e for e, f in zip(events, stated, strict=True) if f.claims or e.mentions]:
            async with self.locked(texts[0].event.space):
                await self.record(events, unread)

    async def meant(self, found: Sequence[Findings]) -> list[Findings]:
        """The same, less the claims that were made in a role-play."""
        turns = await self.earlier_turns([each.text for each in found if each.claims])

        def is_played(text: Text) -> bool:
            earlier = turns.get(text.position, ())
            return is_in_a_play(text.event.words, text.event.happened_at, earlier)

        return await asyncio.to_thread(
            lambda: [each._replace(claims=[]) if is_played(each.text) else each for each in found]
        )
