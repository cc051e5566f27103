"""Building a model's context from a space's tiers, and reproducing one that was built."""

import asyncio
import collections
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from datetime import datetime
from typing import Any

from mnemolog.client.engine import Engine
from mnemolog.client.handle import Handle
from mnemolog.client.hits import Hit
from mnemolog.client.loop import Blocking, blocking, on_core
from mnemolog.client.reading import Reading
from mnemolog.client.search import retrieve
from mnemolog.client.short_term import renew
from mnemolog.client.views import Live, Past, View
from mnemolog.context import recording
from mnemolog.context.assembly import Conversation, assemble
from mnemolog.context.fitting import Budget
from mnemolog.context.messages import Message, text_of
from mnemolog.context.recalled import Recalled, is_recalled, quoted
from mnemolog.context.recording import Key, Reproduced
from mnemolog.context.result import Context
from mnemolog.context.tokens import Counter
from mnemolog.context.windows import TokenAwareWindow, Window
from mnemolog.errors import NotFound
from mnemolog.events.queries import MemoryQuery, Returned
from mnemolog.producers.drafts import check_name, check_names, check_text
from mnemolog.projections import message as stored
from mnemolog.projections.base import load
from mnemolog.projections.long_term.fold import Record
from mnemolog.projections.long_term.queries import resumable
from mnemolog.projections.semantic import queries as graph
from mnemolog.projections.semantic.fold import Node
from mnemolog.projections.short_term.queries import ConversationContext, get_context
from mnemolog.projections.working.queries import get_task, latest_task

OPERATION = "build_context"

_TIERS = ("short_term", "working", "long_term", "semantic")
# How far back a transcript is read, by the default window and by any other.
_RECENT_MESSAGES, _ALL_MESSAGES = 2_000, 1_000_000
_HITS, _SCORED_TURNS, _ENTITIES, _RELATIONS = 20, 50, 5, 10
_QUERY_CHARACTERS = 8_000
_CLOSED = ("completed", "complete", "done", "finished", "succeeded", "cancelled", "canceled")
# How many writes may land during a build before its reproduction stops looking among them.
_RACING_WRITES = 8


@dataclass
class Turn:
    """What a source is told. It opens stores through `reading`, which records their positions."""

    reading: Reading
    views: Sequence[View]
    """The space itself, then the shared ones."""
    conversation: str
    task: str | None
    query: str = ""
    hits: Sequence[Hit] = ()

    @property
    def view(self) -> View:
        return self.views[0]

    def has(self, tier: str) -> bool:
        return bool(getattr(self.view.engine.config, tier).enabled)

    def label(self, what: str, space: str) -> str:
        return what if space == self.view.space else f"{what} in {quoted(space)}"

    async def hot(self) -> ConversationContext | None:
        if not self.has("short_term"):
            return None
        opened = await self.reading.open(self.view, "short_term")
        return await get_context(opened.store, opened.scope, self.conversation, self.view.now())

    async def messages(self, limit: int) -> list[stored.Message]:
        """The transcript, which outlives the hot window and holds the task that opened it."""
        if not self.has("long_term"):
            return hot.messages if (hot := await self.hot()) else []
        opened = await self.reading.open(self.view, "long_term")
        records = await resumable(opened.store, opened.scope, self.conversation, limit=limit)
        return [message for record in records if (message := record.message) is not None]


class Source:
    """One section of a context. To add a section, add a source to `SOURCES`."""

    section: str

    async def find(self, turn: Turn) -> list[Recalled]:
        """What bears on this turn, best first."""
        raise NotImplementedError

    async def again(self, turn: Turn, keys: Sequence[Key]) -> list[Recalled]:
        """The items that `find` once gave, from views of that moment. No model may be called."""
        return await self.find(turn)


class Preferences(Source):
    section = "preferences"

    async def find(self, turn: Turn) -> list[Recalled]:
        hot, space = await turn.hot(), turn.view.space
        parts = {"preferences": hot.preferences, "context": hot.context} if hot else {}
        return [
            Recalled(self.section, "working", space, name, f"conversation {name}", _lines(values))
            for name, values in parts.items()
            if values
        ]


class OpenTask(Source):
    section = "task"

    async def find(self, turn: Turn) -> list[Recalled]:
        if not turn.has("working"):
            return []
        opened, now = await turn.reading.open(turn.view, "working"), turn.view.now()
        if turn.task is not None:
            task = await get_task(opened.store, opened.scope, turn.task, now)
        else:
            task = await latest_task(opened.store, opened.scope, turn.conversation, now)
        if task is None or (turn.task is None and task.status.lower() in _CLOSED):
            return []
        head = {"id": task.id, "type": task.task_type, "status": task.status}
        lines = [
            _lines(head | {"step": task.current_step}, "; "),
            *(f"error: {error.error}" for error in reversed(task.errors)),
            _lines(task.intermediate_results),
            *(f"ran {run.skill}: {_plain(run.result)}" for run in task.executed_skills),
        ]
        text, space = "\n".join(filter(None, lines)), turn.view.space
        return [Recalled(self.section, "working", space, task.id, "task", text, task.updated_at)]


@dataclass
class Records(Source):
    """Long-term records of some kinds, from the turn's search."""

    section: str
    kinds: tuple[str, ...]

    async def find(self, turn: Turn) -> list[Recalled]:
        hits = (hit for hit in turn.hits if hit.kind in self.kinds and not is_recalled(hit.text))
        return [replace(self._item(turn, hit), score=hit.score) for hit in hits]

    async def again(self, turn: Turn, keys: Sequence[Key]) -> list[Recalled]:
        found: list[Record] = []
        for view in turn.views:
            opened = await turn.reading.open(view, "long_term")
            ids = [key.id for key in keys if key.space == view.space]
            found += (await load(opened.store, opened.scope, Record, ids)).values()
        return [self._item(turn, record) for record in found]

    def _item(self, turn: Turn, record: Record) -> Recalled:
        what, text = str(record.kind), record.text
        if record.kind == "message":
            what = f"{quoted(record.name) if record.name else record.role} said"
        elif record.kind == "decision":
            fields = ("query", "result", "outcome", "feedback", "skills_used", "context")
            text = _lines({name: getattr(record, name) for name in fields})
        label = turn.label(what, record.space)
        return Recalled(
            self.section, "long_term", record.space, record.id, label, text, record.at, None, True
        )


class Knowledge(Source):
    """The entities that the message names, each with its nearest relationships."""

    section = "knowledge"

    async def find(self, turn: Turn) -> list[Recalled]:
        found = []
        for view in turn.views if turn.has("semantic") and turn.query else ():
            store, scope, *_ = await turn.reading.open(view, "semantic")
            label = turn.label("entity", view.space)
            nodes = await store.of_kind(scope, Node.KIND)
            described: dict[str, list[str]] = {}
            for node in _named(nodes, turn.query):
                related = await graph.related(
                    store, scope, node.ref, types=None, direction="both", depth=1, limit=_RELATIONS
                )
                lines = described.setdefault(node.ref.id, [])
                lines.append(_entity(*node.ref, node.properties))
                # A relationship between two named entities is told once.
                lines += [_relation(each) for each in related if each.id not in described]
            found += [
                Recalled(self.section, "semantic", view.space, id, label, "\n".join(lines))
                for id, lines in described.items()
            ]
        return found


SOURCES: list[Source] = [
    Preferences(),
    OpenTask(),
    Records("memories", ("note", "message")),
    Records("decisions", ("decision",)),
    Knowledge(),
]


def _plain(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _lines(values: Mapping[str, Any], between: str = "\n") -> str:
    return between.join(f"{k}: {_plain(v)}" for k, v in values.items() if v not in (None, [], {}))


def _entity(type: str, id: str, properties: Mapping[str, Any]) -> str:
    return f"{type} {id}" + (f" ({_lines(properties, '; ')})" if properties else "")


def _relation(other: graph.RelatedEntity) -> str:
    link, far = other.relationship, _entity(other.type, other.id, other.properties)
    verb = link.type + (f" ({_lines(link.properties, '; ')})" if link.properties else "")
    outgoing = link.end == (other.type, other.id)
    return f"{link.start.id} {verb} {far}" if outgoing else f"{far} {verb} {link.end.id}"


def _named(nodes: Iterable[Node], query: str) -> list[Node]:
    """The declared entities whose id or name is in the query, the longest name first."""
    folded, found = query.casefold(), []
    for node in nodes:
        for name in (node.ref.id, node.properties.get("name")) if node.declared is not None else ():
            if isinstance(name, str) and name.casefold() in folded:
                # A short name must match in case, or "IT" and "US" would be in every message.
                text, name = (query, name) if len(name) <= 3 else (folded, name.casefold())
                if len(name) > 1 and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text, re.ASCII):
                    found.append((-len(name), node.ref, node))
                    break
    return [node for *_, node in sorted(found, key=lambda each: each[:2])[:_ENTITIES]]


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
        score_threshold: float = 0.6,
        tools: Iterable[Mapping[str, Any]] | None = None,
        reserve: int | None = None,
        counter: Counter | None = None,
    ) -> Context:
        """Build a prompt: the system prompt, the conversation, what is recalled, the message.

        `message` is retrieved for and included, but not stored; without it, the conversation's
        last user message is retrieved for. Records that score `score_threshold` or more, and
        entities that it names, are recalled from this space and the `shared` ones. `task` names
        a task to show in place of the conversation's open one. The other options are `fit`'s.

        The result is never over `budget`, and never parts a tool call from its results. Raises
        `BudgetExceeded` if the system prompt and the message cannot fit, or if a window other
        than the default keeps more than the budget.
        """
        self._engine.require("short_term", "long_term")
        asked: dict[str, Any] = {
            "conversation": check_name("conversation", conversation),
            "message": None if message is None else check_text("message", message),
            "system": None if system is None else check_text("system", system),
            "task": None if task is None else check_name("task", task),
            "shared": [n for n in dict.fromkeys(check_names("shared", shared)) if n != self._space],
        }
        # The first count loads a vocabulary, which must not hold up the loop.
        limits = await asyncio.to_thread(
            Budget.of, budget, model=model, tools=tools, reserve=reserve, counter=counter
        )
        asked |= {"model": model, "budget": budget, "reserve": reserve, "tools": limits.tools}
        views = [self._view, *[await self._beside(name) for name in asked["shared"]]]
        async with Reading(self._engine, views, OPERATION, asked) as reading:
            turn = Turn(reading, views, conversation, task)
            adaptive = window is None or isinstance(window, TokenAwareWindow)
            history = await turn.messages(_RECENT_MESSAGES if adaptive else _ALL_MESSAGES)
            spoken = Conversation.of([(m.id, m) for m in history], system=system, message=message)
            turn.query = _last_request(spoken.messages)
            recalled = await self._recall(turn, score_threshold, len(history))
            if task is not None and not any(item.section == "task" for item in recalled):
                raise NotFound(f"Task {task!r} is unknown, cleared or expired.")
            tiers = {tier: getattr(self._engine.config, tier).token_budget for tier in _TIERS}
            if adaptive and await asyncio.to_thread(spoken.may_overflow, limits, tiers):
                spoken = await self._weighed(turn, spoken)
            built, shown = await asyncio.to_thread(
                assemble, spoken, recalled, limits, tiers, window, turn.query
            )
            await asyncio.to_thread(
                _record, turn, built, _texts(turn, asked, history, shown), shown
            )
            if hot := await turn.hot():
                await renew(self._view, hot)
            return replace(built, query_id=reading.id, degraded=reading.degraded)

    async def _beside(self, space: str) -> View:
        """Another space, at the same moment as this one."""
        if isinstance(self._view, Live):
            return Live(self._engine, space, self._view.stale)
        await self._view.target()
        # A position means the same moment in another space only within one partition.
        partition = self._engine.log.partition_of
        point = self._view.point if partition(space) == partition(self._space) else self._view.now()
        return Past(self._engine, space, point, self._view.now())

    async def _recall(self, turn: Turn, threshold: float, spoken: int) -> list[Recalled]:
        if turn.has("long_term"):
            # The conversation's own messages are hits too, and must not crowd out the rest.
            options = {"limit": _HITS + min(spoken, 3 * _HITS), "score_threshold": threshold}
            hits = await retrieve(self._engine, turn.reading, turn.views, turn.query, **options)
            own = [(h.space, h.conversation) == (self._space, turn.conversation) for h in hits]
            others = [hit for hit, is_own in zip(hits, own, strict=True) if not is_own]
            turn.hits = hits if len(others) <= _HITS else hits[: hits.index(others[_HITS])]
        return [item for source in SOURCES for item in await source.find(turn)]

    async def _weighed(self, turn: Turn, spoken: Conversation) -> Conversation:
        """Score the conversation's messages against the request, by meaning and by keyword."""
        if not turn.has("long_term"):
            return spoken
        options = {"conversation": turn.conversation, "limit": _SCORED_TURNS}
        hits = await retrieve(self._engine, turn.reading, [turn.view], turn.query, **options)
        scores = {hit.id: hit.score for hit in hits}
        return replace(spoken, importance=[scores.get(ref or "", 0.0) for ref in spoken.refs])


class Contexts(Blocking[AsyncContexts]):
    build_context = blocking(AsyncContexts.build_context)


def _last_request(messages: Sequence[Message]) -> str:
    text = next((text_of(m) for m in reversed(messages) if m["role"] == "user"), "")
    half = _QUERY_CHARACTERS // 2
    return text if len(text) <= _QUERY_CHARACTERS else f"{text[:half]}\n{text[-half:]}"


def _texts(
    turn: Turn,
    asked: Mapping[str, Any],
    history: Sequence[stored.Message],
    recalled: Sequence[Recalled],
) -> dict[Key, str]:
    """Everything that a prompt may be made of."""
    space = turn.view.space
    texts = {Key("conversation", space, m.id): recording.of_message(m) for m in history}
    for section, role in (("system", "system"), ("message", "user")):
        if asked.get(section):
            given = {"role": role, "content": asked[section]}
            texts[Key(section, space, "")] = recording.of_message(given)
    return texts | {Key(r.section, r.space, r.id): recording.of_line(r.line()) for r in recalled}


def _record(turn: Turn, built: Context, texts: dict[Key, str], shown: Sequence[Recalled]) -> None:
    """Fill in the query record. It names what the prompt was made of, and holds none of it."""
    reading = turn.reading
    prompt = recording.record(built, turn.view.space, texts, shown)
    scored = {(item.space, item.id): item for item in reversed(reading.returned)}
    reading.returned = [
        scored.get((space, id)) or Returned(space=space, id=id)
        for _, space, id, _ in prompt["sources"]
        if id
    ]
    reading.details |= {
        "tokens": built.tokens,
        "sections": built.sections,
        "report": [astuple(entry)[:5] for entry in built.report if entry.index is not None],
        "dropped": collections.Counter(entry.reason for entry in built.dropped),
        "now": turn.view.now(),
        "prompt": prompt,
    }


async def reproduce(engine: Engine, query: MemoryQuery) -> Reproduced:
    """The prompt that a `build_context` query built, exactly, less what has been erased since."""
    if query.erased:
        return Reproduced([], erased=await _erasures(engine, query))
    if "prompt" not in query.details:
        raise NotFound(f"The query {query.id} built no context.")
    prompt, now = query.details["prompt"], datetime.fromisoformat(query.details["now"])
    points = {query.space: 0} | query.positions
    # The stores may have applied a racing write by the time they were read.
    later = [
        {space: entry.position}
        for space, position in points.items()
        for entry in await engine.history.events(space, after=position, limit=_RACING_WRITES)
    ]
    texts: dict[Key, str] = {}
    for moved in ({}, *later):
        if not (wanted := recording.missing(prompt, texts)):
            break
        views = [Past(engine, space, point, now) for space, point in (points | moved).items()]
        reading = Reading(engine, views, OPERATION, {})
        turn = Turn(reading, views, query.asked["conversation"], query.asked.get("task"))
        history = await turn.messages(_ALL_MESSAGES)
        turn.query = _last_request(
            Conversation.of(
                [(m.id, m) for m in history], message=query.asked.get("message")
            ).messages
        )
        recalled = []
        for source in SOURCES:
            if keys := [key for key in wanted if key.section == source.section]:
                recalled += await source.again(turn, keys)
        found = _texts(turn, query.asked, history, recalled)
        texts |= {key: found[key] for key in wanted if key in found}
    return replace(recording.restore(prompt, texts), tools=query.asked.get("tools", []))


async def _erasures(engine: Engine, query: MemoryQuery) -> list[str]:
    """What can still be said of a query whose own record was emptied."""
    since = [
        f"at position {position} in the space {quoted(space)}"
        for space in sorted(query.spaces)
        for position, _ in await engine.history.erasures(space)
        if position > query.positions.get(space, 0)
    ]
    where = f" (by an erasure {', or '.join(since)})" if since else ""
    return [f"Something that this prompt held has been erased{where}, and its record with it."]
