"""What a space holds now: its profile, facts, notes, conversations and graph."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TypeVar

from mnemolog.admin.pages import facts, graph, memories, subjects
from mnemolog.admin.pages.listing import Listing
from mnemolog.admin.pages.present import Stores
from mnemolog.admin.pages.sought import Sought
from mnemolog.client.handle import OnEngine
from mnemolog.projections.semantic.queries import named
from mnemolog.runtime.loop import on_core

T = TypeVar("T")


class Holdings(OnEngine):
    @on_core
    async def profile(
        self, space: str, *, sought: Sought, source: str | None
    ) -> Listing[memories.EntryRow]:
        async def read(stores: Stores) -> Listing[memories.EntryRow]:
            return memories.entry_rows(await stores.profile(), sought=sought, source=source)

        return await self._listed(space, read)

    @on_core
    async def facts(
        self, space: str, *, sought: Sought, source: str | None, start: int, limit: int
    ) -> Listing[facts.FactRow]:
        async def read(stores: Stores) -> Listing[facts.FactRow]:
            known = await stores.facts()
            return facts.fact_page(
                known, space, sought=sought, source=source, start=start, limit=limit
            )

        return await self._listed(space, read)

    @on_core
    async def records(
        self, space: str, *, messages: bool, sought: Sought, before: int | None, limit: int
    ) -> Listing[memories.RecordRow]:
        """Notes and decisions, or else messages."""

        async def read(stores: Stores) -> Listing[memories.RecordRow]:
            kinds, held = memories.MESSAGES if messages else memories.NOTES, await stores.records()
            return await memories.record_page(
                held, kinds, sought=sought, before=before, limit=limit
            )

        return await self._listed(space, read)

    @on_core
    async def conversations(
        self, space: str, *, start: int, limit: int
    ) -> Listing[memories.ConversationRow]:
        async def read(stores: Stores) -> Listing[memories.ConversationRow]:
            return await memories.conversation_page(await stores.records(), start, limit)

        return await self._listed(space, read)

    @on_core
    async def transcript(
        self, space: str, conversation: str, *, start: int | None, around: str | None
    ) -> memories.Transcript:
        held = await Stores(self._parts, space).records()
        return await memories.transcript(held, conversation, start=start, around=around)

    @on_core
    async def subject(
        self, space: str, kind: subjects.SubjectKind, id: str
    ) -> subjects.SubjectPage:
        return await subjects.subject_page(Stores(self._parts, space), kind, id)

    @on_core
    async def graph(
        self, space: str, *, around: str | None, entity_type: str | None, start: int, past: bool
    ) -> graph.GraphPage:
        known = await Stores(self._parts, space).facts()
        store, scope, *_ = known.opened
        centre = await named(store, scope, around, entity_type) if around else None
        history = self._parts.history
        return await graph.graph_page(known, history, around=centre, start=start, past=past)

    async def _listed(
        self, space: str, read: Callable[[Stores], Awaitable[Listing[T]]]
    ) -> Listing[T]:
        stores = Stores(self._parts, space)
        return replace(await read(stores), behind=stores.behind)
