"""All that a space holds of a person, as rows that they can read and that an import restores."""

from collections.abc import AsyncGenerator, Iterator
from itertools import islice
from typing import Any

from pydantic_core import to_jsonable_python

from mnemolog.errors import NotFound
from mnemolog.events.base import Entry
from mnemolog.events.derived import FactsExtracted, SummaryMade
from mnemolog.events.values import digest
from mnemolog.producers.importers.own import VERSION
from mnemolog.projections.base import S, State, load
from mnemolog.projections.long_term.fold import Cleared
from mnemolog.projections.long_term.record import Record
from mnemolog.projections.long_term.summaries import Summary
from mnemolog.projections.semantic.facts import RecordClaims
from mnemolog.projections.semantic.graph import Edge, Node
from mnemolog.projections.semantic.readings import Source
from mnemolog.projections.short_term.fold import Conversation
from mnemolog.projections.working.fold import Task
from mnemolog.reads.facts import open_facts
from mnemolog.reads.profile import read_profile
from mnemolog.reads.reading import Reading
from mnemolog.reads.views import Opened, Past, View

Row = dict[str, Any]
Pages = AsyncGenerator[list[Row], None]

_PAGE = 200
_WHOLE_PROFILE = 1_000_000
_STAMP = ("type", "version", "id", "space", "recorded_at")
_STEP = {"fingerprint"}


def exported(record: Record) -> Row:
    """A record as one line of an export, which `import_file` reads back."""
    row: Row = {
        "id": record.id,
        "kind": record.kind,
        "text": record.text,
        "at": record.at.isoformat(),
        "metadata": record.metadata,
        "source": record.source,
        "conversation": record.conversation,
        "message": record.message,
        "mnemolog_pinned": record.pinned or None,
        "mnemolog_expires_at": record.expires_at and record.expires_at.isoformat(),
    }
    if record.kind == "decision":
        fields = {"context", "skills_used", "result", "decision_type", "metrics"}
        row["decision"] = record.model_dump(include=fields | {"feedback", "outcome"})
    return {name: value for name, value in row.items() if value is not None}


class Export:
    """Each page is read when it is asked for, so what has been erased by then is not in it."""

    def __init__(self, view: View) -> None:
        self._view, self._parts, self._space = view, view.parts, view.space

    async def pages(self, *, history: bool, queries: bool) -> Pages:
        await self._parts.log.open()
        if not (last := await self._parts.history.last_position(self._space)):
            raise NotFound(f"Nothing has been saved in the space {self._space!r}.")
        if isinstance(self._view, Past):
            last = await self._view.target()
        sections = [self._records(), self._readings(last), self._states(), self._profile()]
        sections += [self._history(last)] if history else []
        sections += [self._queries()] if queries else []
        head = {"kind": "export", "mnemolog_export": VERSION, "space": self._space}
        yield [head | {"at": self._view.now().isoformat()}]
        for section in sections:
            async for page in section:
                yield to_jsonable_python(page)
        yield [{"kind": "end"}]

    async def _records(self) -> Pages:
        """A clear stands where it did among its conversation's messages."""
        after, clears = 0, dict[str, Cleared | None]()
        while opened := await self._open("long_term"):
            page = await opened.store.page(opened.scope, kinds=None, after=after, limit=_PAGE)
            if not page:
                break
            new = {r.conversation for r in page if r.conversation and r.envelope} - clears.keys()
            clears |= dict.fromkeys(new) | await self._load("long_term", Cleared, new)
            sources = await self._load("semantic", Source, {record.id for record in page})
            rows = []
            for record in page:
                name = record.conversation or ""
                if (clear := clears.get(name)) and clear.position < record.position:
                    rows.append(_clear(name, clear))
                    clears[name] = None
                rows.append(exported(record))
                for claim in sources[record.id].retracted if record.id in sources else ():
                    rows.append({"kind": "retraction", "record": record.id, "claim": claim})
            yield rows
            after = page[-1].position
        yield [_clear(name, clear) for name, clear in clears.items() if clear]

    async def _readings(self, last: int) -> Pages:
        """What a chat model made of the records, so that an import need not ask it again."""
        async for page in self._events(last):
            made = [e for _, e in page if isinstance(e, FactsExtracted | SummaryMade) and e.model]
            items = {origin.item for event in made for origin in event.origins}
            records = await self._load("long_term", Record, items)
            sources = await self._load("semantic", Source, items)
            counting = {each.by_model.event for each in sources.values() if each.by_model}
            counting |= {*await self._load("long_term", Summary, {event.id for event in made})}
            yield [
                {
                    "kind": "summary" if isinstance(event, SummaryMade) else "reading",
                    "of": {o.item: digest(records[o.item].text) for o in event.origins},
                    **event.model_dump(exclude={*_STAMP, "origins", "usage", "reread"}),
                }
                for event in made
                if event.id in counting and all(o.item in records for o in event.origins)
            ]

    async def _states(self) -> Pages:
        for tier in ("short_term", "working", "semantic"):
            if opened := await self._open(tier):
                states, now = await opened.store.scan(opened.scope), self._view.now()
                live = (states[key] for key in sorted(states) if states[key].is_live(now))
                rows = (row for state in live for row in _state_rows(state))
                while page := list(islice(rows, _PAGE)):
                    yield page
        if "semantic" in self._parts.workers.projectors:
            facts = (await open_facts(self._reading(), self._view, patient=True)).book.facts
            for start in range(0, len(facts), _PAGE):
                yield [{"kind": "fact", **vars(fact)} for fact in facts[start : start + _PAGE]]

    async def _profile(self) -> Pages:
        if "profile" in self._parts.workers.enrichers:
            entries = await read_profile(self._reading(), self._view, _WHOLE_PROFILE)
            yield [vars(each) | {"kind": "profile", "topic": each.kind} for each in entries]

    async def _history(self, last: int) -> Pages:
        async for page in self._events(last):
            yield [{"kind": "event", "position": at, "event": event} for at, event in page]

    async def _queries(self) -> Pages:
        """A read over several spaces names the others' records, so only its own side is given."""
        await self._parts.recorder.flush()
        async for _, query in self._parts.backend.queries.scan([self._space]):
            own = [each.id for each in query.returned if each.space == self._space]
            row = {"kind": "query", "id": query.id, "at": query.recorded_at}
            asked = query.asked if query.space == self._space else None
            yield [row | {"operation": query.operation, "asked": asked, "returned": own}]

    async def _events(self, last: int) -> AsyncGenerator[list[Entry], None]:
        after, history = 0, self._parts.history
        while page := await history.events(self._space, after=after, upto=last, limit=_PAGE):
            yield page
            after = page[-1].position

    def _reading(self) -> Reading:
        """It is never entered, so an export is not among the queries."""
        return Reading(self._parts, [self._view], "export", {})

    async def _open(self, tier: str) -> Opened[Any] | None:
        is_on = tier in self._parts.workers.projectors
        return await self._reading().open(self._view, tier) if is_on else None

    async def _load(self, tier: str, cls: type[S], names: set[str]) -> dict[str, S]:
        opened = await self._open(tier) if names else None
        return await load(opened.store, opened.scope, cls, names) if opened else {}


def _clear(conversation: str, clear: Cleared) -> Row:
    return {"kind": "clear", "conversation": conversation, "id": clear.item}


def _state_rows(state: State) -> Iterator[Row]:
    match state:
        case Conversation() if state.context or state.preferences:
            yield {"kind": "conversation"} | state.model_dump(
                include={"id", "context", "preferences"}
            )
        case Task():
            steps = {"executed_skills": {"__all__": _STEP}, "errors": {"__all__": _STEP}}
            yield {"kind": "task"} | state.model_dump(exclude={"fingerprint": True, **steps})
        case Node() if state.declared is not None:
            yield {"kind": "entity", **state.ref._asdict(), "properties": state.declared}
        case Edge() if state.declared is not None:
            start, type, end = state.link
            ends = {"from": start._asdict(), "type": type, "to": end._asdict()}
            yield {"kind": "relationship", **ends, "properties": state.declared}
        case RecordClaims() if state.stated:
            yield {"kind": "statement", "id": state.item, "at": state.at, "claim": state.claims[0]}
