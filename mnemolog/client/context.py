"""Building a model's context from a space's tiers."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from mnemolog.client.context_derived import SOURCES, Summaries, importance
from mnemolog.client.context_memories import find_memories
from mnemolog.client.context_record import ALL_MESSAGES, OPERATION, record
from mnemolog.client.context_record import reproduce as reproduce  # Released under this path.
from mnemolog.client.context_sources import Turn
from mnemolog.client.external import Consultation
from mnemolog.client.handle import Handle
from mnemolog.client.hits import SearchOptions
from mnemolog.client.loop import Blocking, blocking, on_core
from mnemolog.client.profile import read_shelves
from mnemolog.client.quoting import Quoter, open_statements
from mnemolog.client.reading import Reading
from mnemolog.client.search import retrieve
from mnemolog.client.short_term import renew
from mnemolog.client.views import Live, Past, View
from mnemolog.context.assembly import CONVERSATION, Conversation, assemble
from mnemolog.context.fitting import Budget
from mnemolog.context.memory_block import Ceiling
from mnemolog.context.messages import copies
from mnemolog.context.recalled import Recalled
from mnemolog.context.result import Context
from mnemolog.context.tokens import Counter
from mnemolog.context.windows import OWN, TokenAwareWindow, Window, described
from mnemolog.errors import NotFound
from mnemolog.producers.drafts import check_name, check_names, check_text
from mnemolog.recall.requests import is_greeting, leaned_on

_TIERS = ("short_term", "working", "long_term", "semantic")
# How far back the default window reads a transcript.
_RECENT_MESSAGES = 2_000
_SCORED_TURNS = 50
# All that is recalled, the profile included, unless the long-term tier is given a budget.
_RECALLED_TOKENS = 2_000


class AsyncContexts(Handle):
    @on_core
    async def build_context(
        self,
        conversation: str,
        *,
        message: str | None = None,
        system: str | None = None,
        model: str | None = None,
        budget: int | None = None,
        window: Window | None = None,
        shared: Sequence[str] = (),
        task: str | None = None,
        score_threshold: float | None = None,
        tools: Iterable[Mapping[str, Any]] | None = None,
        reserve: int | None = None,
        counter: Counter | None = None,
        history: Iterable[Mapping[str, Any]] | None = None,
    ) -> Context:
        """Build a prompt: system prompt, profile, conversation, what is recalled, the message.

        `message` is retrieved for and included, but not stored; without it, the conversation's
        last user message is retrieved for. The best memories that fit are recalled, from this
        space and the `shared` ones, or with a `score_threshold` only those that score as much.
        `task` names a task to show in place of the conversation's open one. `history` takes the
        place of the stored messages, and is not stored either. The other options are `fit`'s.

        The result is never over `budget`, and never parts a tool call from its results. Raises
        `BudgetExceeded` if the system prompt and the message cannot fit, or if a window other
        than the default keeps more than the budget.
        """
        self._engine.require("short_term", "long_term")
        threshold = SearchOptions.check(score_threshold=score_threshold).score_threshold
        asked: dict[str, Any] = {
            "conversation": check_name("conversation", conversation),
            "message": None if message is None else check_text("message", message),
            "system": None if system is None else check_text("system", system),
            "task": None if task is None else check_name("task", task),
            "shared": [n for n in dict.fromkeys(check_names("shared", shared)) if n != self._space],
            "score_threshold": threshold,
        }
        # The first count loads a vocabulary, which must not hold up the loop.
        limits = await asyncio.to_thread(
            Budget.of, budget, model=model, tools=tools, reserve=reserve, counter=counter
        )
        asked |= {"model": model, "budget": budget, "reserve": reserve, "tools": limits.tools}
        asked |= {"window": None if window is None else described(window)}
        asked |= {"counter": None if counter is None else OWN}
        spoken = None
        if history is not None:
            spoken = Conversation.given(copies(history), system=system, message=message)
            asked |= _asked_of(spoken)
        views = [self._view, *[await self._beside(name) for name in asked["shared"]]]
        async with Reading(self._engine, views, OPERATION, asked) as reading:
            turn = Turn(reading, views, conversation, task, fills=threshold is None)
            adaptive = window is None or isinstance(window, TokenAwareWindow)
            stored = []
            if spoken is None:
                stored = await turn.messages(_RECENT_MESSAGES if adaptive else ALL_MESSAGES)
                spoken = Conversation.of(
                    [(m.id, m) for m in stored], system=system, message=message
                )
            ceiling = self._ceiling() if threshold is None else None
            room = min(ceiling.tokens, limits.total or ceiling.tokens) if ceiling else 0
            recalled = await self._recall(turn, spoken, threshold, room)
            if not adaptive:  # Filling must not bring back what the caller's window leaves out.
                own = (self._space, conversation)
                recalled = [each for each in recalled if each.related or each.thread != own]
            tiers = self._budgets(recalled)
            if history is not None and limits.total is None:
                tiers[CONVERSATION] += await asyncio.to_thread(spoken.size, limits.count)
            if adaptive and stored and await asyncio.to_thread(spoken.may_overflow, limits, tiers):
                spoken = await self._weighed(turn, spoken)
            rest = (limits, tiers, window, turn.full_query, ceiling)
            built, shown = await asyncio.to_thread(assemble, spoken, recalled, *rest)
            if adaptive and stored and (summaries := await _summaries(turn, built)):
                tiers["summaries"] = self._engine.config.summaries.token_budget
                recalled = summaries + recalled
                built, shown = await asyncio.to_thread(assemble, spoken, recalled, *rest)
            await asyncio.to_thread(record, turn, built, asked, stored, recalled, shown)
            if hot := await turn.hot():
                await renew(self._view, hot)
            return replace(built, query_id=reading.id, degraded=reading.degraded)

    async def _beside(self, space: str) -> View:
        """Another space, at the same moment as this one."""
        if isinstance(self._view, Live):
            return Live(self._engine, space, self._view.stale)
        if space in self._view.beside:
            return self._view.beside[space]
        await self._view.target()
        # A position means the same moment in another space only within one partition.
        partition = self._engine.log.partition_of
        point = self._view.point if partition(space) == partition(self._space) else self._view.now()
        return Past(self._engine, space, point, self._view.now())

    def _ceiling(self) -> Ceiling:
        settings = self._engine.config.long_term
        if "token_budget" in settings.model_fields_set:
            return Ceiling(settings.token_budget, is_overall=False)
        return Ceiling(_RECALLED_TOKENS, is_overall=True)

    def _shows_profile(self) -> bool:
        """Whoever keeps long-term memory out of prompts has not asked for its profile there."""
        config = self._engine.config
        is_asked_for = "token_budget" in config.profile.model_fields_set
        return config.profile.enabled and (is_asked_for or config.long_term.token_budget > 0)

    def _budgets(self, recalled: Sequence[Recalled]) -> dict[str, int]:
        offered = {item.tier for item in recalled}
        names = [*_TIERS, *(name for name in ("profile", "external") if name in offered)]
        return {name: getattr(self._engine.config, name).token_budget for name in names}

    async def _recall(
        self, turn: Turn, spoken: Conversation, threshold: float | None, room: int
    ) -> list[Recalled]:
        request = _storable(spoken.last_request)
        if request.strip() and not (threshold is None and is_greeting(request)):
            turn.query, turn.earlier = request, _leaned_on(spoken)
        users = (each for each in spoken.messages[::-1] if each.get("role") == "user")
        turn.speaker = next((name for each in users if (name := each.get("name"))), None)
        # A provider has no past to look at.
        if self._engine.external and turn.query and isinstance(self._view, Live):
            turn.consultation = Consultation(self._engine.external, self._view, turn.query)
        recalled: list[Recalled] = []
        if turn.has("long_term"):
            for view in turn.views if turn.query else [turn.view]:
                opened = await open_statements(turn.reading, view)
                turn.quoters[view.space] = Quoter(opened, turn.label("", view.space))
            if self._shows_profile():
                budget = self._engine.config.profile.token_budget
                turn.shelves = await read_shelves(turn.view, turn.quoters[self._space], budget)
                recalled += turn.shelves.statements
            if turn.query:
                turns = sum(each.get("role") in ("user", "assistant") for each in spoken.messages)
                recalled += await find_memories(turn, threshold, room, turns - 1)
        recalled += [item for source in SOURCES for item in await source.find(turn)]
        if turn.task is not None and not any(item.section == "task" for item in recalled):
            raise NotFound(f"Task {turn.task!r} is unknown, cleared or expired.")
        return recalled

    async def _weighed(self, turn: Turn, spoken: Conversation) -> Conversation:
        """Score the conversation's messages against the request, by search and by the model."""
        if not turn.has("long_term"):
            return spoken
        options = {"conversation": turn.conversation, "limit": _SCORED_TURNS}
        hits = await retrieve(
            self._engine, turn.reading, [turn.view], spoken.last_request, **options
        )
        scores = {hit.id: hit.score for hit in hits}
        for id, scored in (await importance(turn, spoken.refs)).items():
            scores[id] = max(scored, scores.get(id, 0.0))
        return replace(spoken, importance=[scores.get(ref or "", 0.0) for ref in spoken.refs])


class Contexts(Blocking[AsyncContexts]):
    build_context = blocking(AsyncContexts.build_context)


async def _summaries(turn: Turn, built: Context) -> list[Recalled]:
    spoken = [entry for entry in built.report if entry.section in ("conversation", "message")]
    if any(entry.action == "dropped" for entry in spoken):
        turn.kept = {entry.ref for entry in spoken if entry.action != "dropped"}
    return await Summaries().find(turn)


def _asked_of(given: Conversation) -> dict[str, Any]:
    """What the query record keeps of a caller's own history: no more than was searched for."""
    earlier = [{"role": role, "content": text} for role, text in _leaned_on(given)]
    return {"message": _storable(given.last_request) or None, "history": earlier}


def _leaned_on(spoken: Conversation) -> list[tuple[str, str]]:
    turns = leaned_on(spoken.last_request, spoken.turns_before)
    return [(role, _storable(text)) for role, text in turns]


def _storable(text: str) -> str:
    """A framework's history may hold half of a surrogate pair."""
    return text.encode(errors="replace").decode()
