"""Correcting a record, a fact or a profile entry.

The last two follow the words that they came from, and a prompt may quote those words. So it is the
words that must change.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

from mnemolog.admin.pages.consequences import Consequences
from mnemolog.admin.pages.present import Stores
from mnemolog.admin.pages.rewording import Rewording, claims_after, reword
from mnemolog.admin.pages.subjects import SOURCE, Subject
from mnemolog.client.handle import Saved
from mnemolog.client.space import AsyncSpace
from mnemolog.errors import InvalidInput
from mnemolog.events.base import Origin
from mnemolog.events.derived import FactRetracted, FactsExtracted
from mnemolog.events.saves import MemoryDeleted, RecordSaved
from mnemolog.events.values import new_id
from mnemolog.history.excerpt import journal_naming
from mnemolog.producers.drafts import Draft, check_name
from mnemolog.projections.base import load
from mnemolog.projections.semantic.fact_index import Fact
from mnemolog.projections.semantic.facts import RecordClaims, testimony_name


@dataclass(frozen=True)
class Edit:
    stores: Stores
    subject: Subject
    new: str
    rewording: Rewording

    @classmethod
    async def of(cls, stores: Stores, subject: Subject, new: str) -> Self:
        if not new.strip():
            raise InvalidInput("The new text is empty. To be rid of it, delete it instead.")
        if subject.kind == "record" and subject.origin_of(subject.records[subject.id]):
            raise InvalidInput("This is a pinned copy. Edit the original, which changes both.")
        beside = []
        if subject.fact:
            new, _ = await stores.parts.redacted(check_name("A fact's value", new.strip()))
            by_source = (await stores.facts()).book.by_source
            beside = [fact for id in subject.quotes for fact in by_source.get(id, ())]
        made = reword(subject, new, beside)
        if subject.kind == "record":  # It may have had no text to replace.
            made.texts[subject.id] = new
        return cls(stores, subject, new, made)

    async def consequences(self) -> Consequences:
        subject, made, told = self.subject, self.rewording, Consequences()
        held = subject.records | subject.copies
        told.add_records("reworded", (held[id] for id in made.texts))
        told.add_records("goes", (held[id] for id in made.orphans))
        told.add_records("stays", (held[id] for id in held.keys() - {*made.texts, *made.orphans}))
        if subject.fact is None:
            await told.add_rereading(self.stores, made.texts)
            return told
        told.add("reworded", "fact", [subject.text])
        told.add_records(
            "becomes", (held[i].model_copy(update={"text": t}) for i, t in made.texts.items())
        )
        kind = "fact" if made.texts.keys() & subject.quotes.keys() else "stated fact"
        told.add("becomes", kind, [made.swapped(subject.text)])
        return told

    async def carry_out(self, space: AsyncSpace) -> list[Saved]:
        made, fact, written = self.rewording, self.subject.fact, list[Saved]()
        said = await self._claims() if fact else {}
        if fact:
            written += await self._restate(space, fact)
        for id, text in made.texts.items():
            retracted = await self._retracted(id)
            written.append(saved := await space.update(id, text=text))
            # New words are read afresh, which would bring back the facts that had been deleted.
            written += (
                await space._write_many("long_term", "delete", retracted) if retracted else ()
            )
            if fact and id in said:
                await self._record_reading(saved, said[id], fact, text)
        return written + [await space.delete(id, source=SOURCE) for id in made.orphans]

    async def _restate(self, space: AsyncSpace, fact: Fact) -> list[Saved]:
        """For the sources in which no word changes."""
        stated = [source for source in fact.sources if source.quote is None]
        others = self.subject.quotes.keys() - self.rewording.texts.keys()
        written = await retract(self.stores, space, fact, others - {each.id for each in stated})
        places: list[tuple[str | None, datetime]] = [(each.id, each.at) for each in stated]
        if not stated and len(others) == len(fact.sources):
            places = [(None, fact.valid_from)]
        for id, at in places:
            claim = fact.subject, fact.predicate, self.new
            written.append(await space.semantic.state_fact(*claim, id=id, at=at, source=SOURCE))
        return written

    async def _claims(self) -> dict[str, RecordClaims]:
        store, scope, *_ = (await self.stores.facts()).opened
        names = (testimony_name(id, stated=False) for id in self.rewording.texts)
        return {
            each.item: each for each in (await load(store, scope, RecordClaims, names)).values()
        }

    async def _record_reading(
        self, saved: Saved, said: RecordClaims, fact: Fact, text: str
    ) -> None:
        """The rules may not find the new value. As a reading, it goes when its words do."""
        parts, space = self.stores.parts, self.stores.space
        [(_, version)] = await parts.history.latest(space, saved.position, 1)
        reading = {
            "origins": [Origin(item=saved.id, event=version.id)],
            "claims": list(claims_after(said, fact, self.new, self.rewording)),
            "mentions": [name for name in said.mentions if name in text],
            "reread": new_id(),
        }
        await parts.writer.publish(space, "update", [Draft(FactsExtracted, reading)])

    async def _retracted(self, id: str) -> list[Draft]:
        """The retractions that hold for a record's present words."""
        journal = await journal_naming(self.stores.parts.history, self.stores.space, [id])
        words, drafts = None, list[Draft]()
        for _, event in journal.at().events(journal.strands.naming([id])):
            if isinstance(event, FactRetracted):
                fields = event.model_dump(include={"item", "record", "claim", "source"})
                drafts.append(Draft(FactRetracted, fields))
            elif isinstance(event, MemoryDeleted):
                words = None
            elif isinstance(event, RecordSaved) and event.words != words:
                words, drafts = event.words, []
        return drafts


async def retract(stores: Stores, space: AsyncSpace, fact: Fact, sources: set[str]) -> list[Saved]:
    drafts = [
        Draft(FactRetracted, {"item": fact.id, "source": SOURCE, "record": id, "claim": claim})
        for id, claim in (await stores.facts()).book.claims_of(fact.id)
        if id in sources
    ]
    return list(await space._write_many("semantic", "delete", drafts)) if drafts else []
