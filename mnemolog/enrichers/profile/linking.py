"""Finding, among a space's records, those that a text changes and those that change it."""

import asyncio
import math
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import takewhile
from typing import NamedTuple

from mnemolog.enrichers.profile import changes
from mnemolog.enrichers.profile.changes import Change, Rarity
from mnemolog.enrichers.profile.meaning import Meanings
from mnemolog.enrichers.profile.texts import Text, read
from mnemolog.events.base import Origin
from mnemolog.projections.base import Scope, load
from mnemolog.projections.long_term.queries import RecordStore
from mnemolog.projections.long_term.record import Record
from mnemolog.projections.long_term.statements import SHELVES, Annotation
from mnemolog.projections.search.ports import KeywordIndex
from mnemolog.recall.filters import Filter

# How many records keyword search proposes, and how many statements of each topic are compared.
_PROPOSED, _SHELVED = 20, 100
_MOST_TERMS = 24
_SAID = ("note", "message")
# How many statements a change is compared with by meaning, and the cosines from which the nearest
# may be about the same thing, and surely is.
_COMPARED, _COMPARED_CHARACTERS = 200, 400
_ALIKE, _SAME = 0.22, 0.4
_FEW, _BY_CHANCE = 25, 0.06
# The second nearest counts too if it is within this of the first.
_AS_NEAR = 0.05
# How many records one may update. It may replace any number.
_MOST_UPDATED = 2
# The turn before may have an assistant's reply and some tool calls after it.
_TURNS_BACK = _TURNS_AHEAD = 6
# A term is rare in up to this many records, as an assistant repeats what it is told.
_RARE = 5


class Link(NamedTuple):
    old: Text
    new: Text
    change: Change


class _Known(NamedTuple):
    """A statement that may be changed in other words than its own."""

    id: str
    at: datetime
    start: int
    quote: str
    weight: float
    matters: frozenset[str]


class Linker:
    """For one batch of one space, whose texts it is given in order."""

    def __init__(
        self,
        records: RecordStore,
        scope: Scope,
        keywords: KeywordIndex,
        indexed: Scope,
        meanings: Meanings | None,
    ) -> None:
        self._records, self._scope = records, scope
        self._keywords, self._indexed, self._meanings = keywords, indexed, meanings
        self._known: list[_Known] = []

    async def open(self) -> None:
        shelved = await self._records.shelved(self._scope, SHELVES, _SHELVED)
        self._known = await asyncio.to_thread(
            lambda: [_known(s.id, s.at, s.start, s.quote, s.weight) for s in shelved]
        )

    def has_instructions(self) -> bool:
        return any(changes.INSTRUCTION in each.matters for each in self._known)

    async def links(self, text: Text) -> list[Link]:
        matters = changes.matters_of(text.reading)
        told = {t for part in text.reading.telling for t in changes.terms_of(part)}
        terms = sorted(told, key=lambda term: (-len(term), term))[:_MOST_TERMS]
        alike = await self._alike(text)
        ids = {*alike, *(each.id for each in self._known if each.matters & matters)}
        until = text.at.timestamp() + 1
        ids.update(await self._proposed(terms, Filter(_SAID, until=until)))
        # It may have been logged after what changed it, as when an old chat is imported.
        if is_late := any(each.at > text.at for each in self._known):
            ids.update(await self._proposed(terms, Filter(_SAID, since=until)))
        # What those replaced is linked too, in case they are deleted.
        for known in (
            await load(self._records, self._scope, Annotation, ids if matters else ())
        ).values():
            ids.update(
                [link.id for link in known.changes if link.effect == "replaces"][-_MOST_UPDATED:]
            )
        found = await load(self._records, self._scope, Record, ids - {text.id})
        rarity = await self._rarity(terms if text.reading.change or is_late else [])
        before = await self._turn_before(text)
        for part in text.reading.telling if text.voice != "other" else ():
            weight = part.weight * bool(part.topic)
            self._known.append(_known(text.id, text.at, part.start, part.text, weight))
        return await asyncio.to_thread(
            lambda: list(_links(text, before, list(found.values()), rarity, alike))
        )

    async def echoes(self, link: Link) -> list[tuple[Origin, int]]:
        """Where an assistant repeated what was changed, as in "Noted: Tuesday at 3"."""
        old, new, change = link
        outdated = changes.outdated_terms(old.reading, change.where, new.reading)
        if old.conversation is None or not outdated:
            return []
        turns = await self._records.transcript(
            self._scope, old.conversation, after=old.position, limit=_TURNS_AHEAD, oldest=True
        )
        replies = takewhile(lambda turn: turn.role != "user", turns)
        return [
            (Origin(item=reply.id, event=reply.event_id), where)
            for reply in replies
            if reply.kind == "message"
            and (where := changes.mention(reply.text, outdated)) is not None
        ]

    async def _alike(self, text: Text) -> dict[str, Change]:
        """For a change, the earlier statements that are nearest to it in meaning, by their ids."""
        part = next(filter(changes.is_news, text.reading.telling), None)
        if part is None or self._meanings is None or text.voice == "other":
            return {}
        earlier = [
            each
            for each in sorted(self._known, key=lambda each: each.at, reverse=True)
            if each.at <= text.at and each.weight >= changes.SURE and each.quote != part.text
            if part.topic or changes.INSTRUCTION in each.matters
        ][:_COMPARED]
        quotes = [each.quote[:_COMPARED_CHARACTERS] for each in earlier]
        cosines = await self._meanings.cosines(text.space, part.text, quotes) if quotes else None
        # Among more statements, chance alone brings one nearer.
        least = _ALIKE + _BY_CHANCE * math.log2(max(1, len(earlier) / _FEW))
        found = sorted(zip(cosines, earlier, strict=True), reverse=True)[:2] if cosines else []
        return {
            each.id: Change(
                each.start, "replaces" if not part.topic and cosine >= _SAME else "updates", 0
            )
            for cosine, each in found
            if cosine >= max(least, found[0][0] - _AS_NEAR * bool(part.topic))
        }

    async def _proposed(self, terms: Sequence[str], only: Filter) -> list[str]:
        return await self._keywords.best(self._indexed, terms, only, _PROPOSED) if terms else []

    async def _rarity(self, terms: Sequence[str]) -> Rarity:
        rarities = {}
        if terms:
            statistics = await self._keywords.statistics(self._indexed, terms)
            usual = _RARE + math.sqrt(statistics.records) / 4
            holders = zip(terms, statistics.holders.tolist(), strict=True)
            rarities = {term: usual / (usual + max(0, held - _RARE)) for term, held in holders}
        return lambda term: rarities.get(term, 0.0)

    async def _turn_before(self, text: Text) -> Text | None:
        if text.conversation is None or not (text.reading.change and text.reading.is_short):
            return None
        turns = await self._records.transcript(
            self._scope, text.conversation, after=0, limit=_TURNS_BACK, before=text.position
        )
        said = filter(None, map(Text.of_record, reversed(turns)))
        return next((t for t in said if t.speaker == text.speaker and t.id != text.id), None)


def _known(id: str, at: datetime, start: int, quote: str, weight: float) -> _Known:
    return _Known(id, at, start, quote, weight, changes.matters_of(read(quote)))


def _links(
    text: Text, before: Text | None, found: list[Record], rarity: Rarity, alike: dict[str, Change]
) -> Iterator[Link]:
    others = [t for t in map(Text.of_record, found) if t and t.speaker == text.speaker]
    earlier = sorted((t for t in others if t.order < text.order), key=lambda t: t.order)[::-1]
    links = [link for old in earlier for link in _between(old, text, rarity)]
    links.sort(key=lambda link: -link.change.score)
    sure = _replaced(links)
    change = changes.correction(before.reading, text.reading) if before else None
    if before and change and all(link.old.id != before.id for link in sure):
        sure.append(_allowed(Link(before, text, change)))
    if not sure and any(map(changes.names_no_rule, text.reading.parts)):
        last = ((t, s) for t in earlier for s in t.statements() if s.topic == "instruction")
        for old, statement in last:
            sure.append(_allowed(Link(old, text, Change(statement.start, "replaces", 0))))
            break
    if not (sure and sure[0].change.effect == "corrects"):
        nearest = [_allowed(Link(old, text, alike[old.id])) for old in earlier if old.id in alike]
        if not (sure or links):
            sure = nearest
        links = [link for link in links if link.old.id not in alike][:_MOST_UPDATED] + nearest
    yield from sure
    linked = {link.old.id for link in sure}
    for link in links[: 2 * _MOST_UPDATED]:
        if link.old.id not in linked:
            yield link._replace(change=link.change._replace(effect="updates"))
    for later in others:
        if later.order > text.order and later.position < text.position and later.is_heard:
            yield from _between(text, later, rarity)


def _between(old: Text, new: Text, rarity: Rarity) -> Iterator[Link]:
    for change in changes.changes(old.reading, new.reading, rarity, old.at.year):
        yield _allowed(Link(old, new, change))


def _replaced(links: Sequence[Link]) -> list[Link]:
    """A withdrawal is about the instructions with which it has most in common."""
    found = [link for link in links if link.change.effect == "replaces"]
    if found and any(part.withdraws for part in found[0].new.reading.parts):
        best = found[0].change.score
        return [link for link in found if link.change.score >= min(best, changes.SAME_MATTER)]
    return found


def _allowed(link: Link) -> Link:
    """A model's note may be shown beside what the user said, but cannot replace it."""
    if link.new.voice == "model" and link.old.voice == "user":
        return link._replace(change=link.change._replace(effect="updates"))
    return link
