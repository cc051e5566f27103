"""The enricher that summarises a conversation before it outgrows its window.

Each summary rolls the one before it and the messages since into one text, and has all of their
messages as its origins. After `_CHAPTER` messages a new run begins, so that no event grows with
its conversation and one deletion does not undo everything.
"""

import asyncio
import json
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, cast

from mnemolog.enrichers import prompts
from mnemolog.enrichers.base import EnricherWorker, Host
from mnemolog.enrichers.extractive import SUMMARY_CHARACTERS, summarise
from mnemolog.enrichers.sentences import holds_a_context
from mnemolog.enrichers.spending import Metered
from mnemolog.events.base import Entry, Origin
from mnemolog.events.derived import SummaryMade
from mnemolog.events.saves import ConversationCleared, MessageAdded
from mnemolog.events.usage import UsageMetrics
from mnemolog.history.undoing import Revisit
from mnemolog.models.reply import TooSlow
from mnemolog.projections.base import Scope, load
from mnemolog.projections.long_term.fold import Cleared, recallable
from mnemolog.projections.long_term.queries import RecordStore
from mnemolog.projections.long_term.record import Record
from mnemolog.projections.long_term.summaries import Span, Summary, covering
from mnemolog.workers.projector import Projector

_CHAPTER = 200
# Older messages of an import are left to search.
_HORIZON = 1_000
# A summary is due when what it does not cover fills this share of the window.
_FULLNESS = 0.6
# The latest two turns are left for the next summary.
_FRESH = 4
_CHARACTERS_A_TOKEN = 4
# What one call reads of a message, and in all.
_MESSAGE_CHARACTERS, _CALL_CHARACTERS = 2_000, 16_000


class _Job(NamedTuple):
    """A summary to carry on, if any, with its messages, and the messages to add."""

    earlier: str
    covered: list[Record]
    added: list[Record]


class SummaryEnricher(EnricherWorker):
    name = "summaries"
    NEEDS = ("long_term",)
    MAKES = (SummaryMade,)

    def __init__(
        self, host: Host, tier: Projector, chat: Metered | None, *, messages: int, tokens: int
    ) -> None:
        """`messages` and `tokens` are the size of the window."""
        super().__init__(host, tier, chat)
        self._store = cast(RecordStore, tier.store)
        self._messages = min(max(2 * _FRESH, int(messages * _FULLNESS)), _CHAPTER)
        self._characters = tokens * _CHARACTERS_A_TOKEN * _FULLNESS

    async def enrich(
        self, space: str, entries: Sequence[Entry], *, revisit: Revisit | None
    ) -> None:
        if revisit:
            entries = await revisit()
        turns = (e for _, e in entries if isinstance(e, MessageAdded | ConversationCleared))
        touched = dict.fromkeys(event.conversation for event in turns)
        if not touched:
            return
        scope = await self.caught_up(space)
        for conversation in touched:
            if await self._is_due(scope, conversation, mending=revisit is not None):
                async with self.locked(space):
                    await self._catch_up(space, conversation)

    async def sift(self, work: Mapping[str, Sequence[Entry]]) -> Collection[str]:
        """The spaces with a conversation whose transcript is long enough to need a summary."""
        touched = dict.fromkeys(
            (space, event.conversation)
            for space, entries in work.items()
            for _, event in entries
            if isinstance(event, MessageAdded)
        )
        if not touched:
            return ()
        generation = await self.all_caught_up(dict.fromkeys(space for space, _ in touched))
        return {
            space
            for space, conversation in touched
            if self._fills(await self._tail(Scope(generation, space), conversation, after=0))
        }

    async def _catch_up(self, space: str, conversation: str) -> None:
        last, most = None, _CHAPTER
        while job := await self._next(await self.caught_up(space), conversation):
            job = job._replace(added=job.added[:most])
            if job == last:  # It was dropped, because one of its messages is being erased.
                return
            try:
                summary = await self._summary(space, conversation, job)
            except TooSlow:
                if len(job.added) == 1:
                    raise
                most = len(job.added) // 2
                continue
            await self.caught_up(space)
            await self.publish([summary])
            last = job

    async def _spans(self, scope: Scope, conversation: str) -> tuple[int, list[Span]]:
        cleared = (await load(self._store, scope, Cleared, [conversation])).get(conversation)
        after = cleared.position if cleared else 0
        return after, await covering(self._store, scope, conversation, after=after)

    async def _is_due(self, scope: Scope, conversation: str, *, mending: bool) -> bool:
        """Unless it is `mending` after an undo, this reads only the end of the conversation."""
        after, spans = await self._spans(scope, conversation)
        if mending and spans:
            return True
        start = spans[-1].last if spans else after
        return self._fills(await self._tail(scope, conversation, after=start))

    async def _tail(self, scope: Scope, conversation: str, *, after: int) -> list[Record]:
        return await self._store.transcript(scope, conversation, after=after, limit=self._messages)

    def _fills(self, tail: Sequence[Record]) -> bool:
        size = sum(len(record.text) for record in tail)
        full = len(tail) >= self._messages or size >= self._characters
        # Between long messages, a summary at every turn would cost more than it saves.
        return full and len(tail) >= 2 * _FRESH and any(map(_is_spoken, tail[:-_FRESH]))

    async def _next(self, scope: Scope, conversation: str) -> _Job | None:
        """The oldest run that lacks a summary: one whose summary was dropped, or else the last."""
        after, spans = await self._spans(scope, conversation)
        records = await self._store.transcript(scope, conversation, after=after, limit=_HORIZON)
        for before, following in zip([None, *spans], [*spans, None], strict=True):
            run = [
                record
                for record in records
                if (before is None or record.position > before.last)
                and (following is None or record.position < following.first)
            ]
            if following is None:
                run = run[:-_FRESH] if self._fills(run) else []
            if run := list(filter(_is_spoken, run)):
                return await self._job(scope, before, run)
        return None

    async def _job(self, scope: Scope, before: Span | None, run: list[Record]) -> _Job:
        found = await load(self._store, scope, Summary, [before.id] if before else [])
        earlier = next((s for s in found.values() if len(s.messages) < _CHAPTER), None)
        covered = await load(self._store, scope, Record, earlier.messages if earlier else [])
        if earlier and len(covered) < len(earlier.messages):
            earlier, covered = None, {}
        added, size = [], 0
        for record in run[: _CHAPTER - len(covered)]:
            size += min(len(record.text), _MESSAGE_CHARACTERS)
            if self.chat and size > _CALL_CHARACTERS:
                break
            added.append(record)
        ordered = sorted(covered.values(), key=lambda record: record.position)
        return _Job(earlier.text if earlier else "", ordered, added)

    async def _summary(self, space: str, conversation: str, job: _Job) -> SummaryMade:
        said = [
            (r.role or "", r.name or r.role or "", r.text[slice(*recallable(r))]) for r in job.added
        ]
        text, usage, problem = "", UsageMetrics(), None
        if self.chat:
            messages = [{"speaker": who, "text": t[:_MESSAGE_CHARACTERS]} for _, who, t in said]
            material = json.dumps(
                {"summary": job.earlier, "messages": messages}, ensure_ascii=False
            )
            answer = await self.ask(prompts.SUMMARY, material)
            text = answer.value.summary.strip()[: 2 * SUMMARY_CHARACTERS] if answer.value else ""
            usage, problem = answer.usage, answer.problem or (None if text else "malformed")
        return SummaryMade(
            space=space,
            recorded_at=self.host.clock(),
            origins=[Origin(item=r.id, event=r.event_id) for r in (*job.covered, *job.added)],
            model=self.model,
            conversation=conversation,
            text=text or await asyncio.to_thread(summarise, job.earlier, said),
            usage=usage,
            problem=problem,
        )


def _is_spoken(record: Record) -> bool:
    return record.kind == "message" and not holds_a_context(record.text)
