"""Saving, updating, getting, listing and deleting a space's records."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from mnemolog.admin.updating import Changes, update
from mnemolog.client.handle import MAX_PAGE, Handle, Saved, SavedBatch
from mnemolog.errors import InvalidInput
from mnemolog.events.derived import FactRetracted
from mnemolog.events.saves import MemoryDeleted
from mnemolog.producers.drafts import (
    Draft,
    check_count,
    check_name,
    check_object,
    check_text,
    each,
)
from mnemolog.producers.writes import expiry, note, note_at
from mnemolog.projections.base import load
from mnemolog.projections.long_term.record import Record
from mnemolog.reads.browsing import Conversation, list_conversations, list_records
from mnemolog.reads.facts import claims_of_fact
from mnemolog.reads.hits import SearchOptions
from mnemolog.reads.pages import cursor_id
from mnemolog.runtime.loop import Blocking, blocking, on_core

Records = list[Record]
Conversations = list[Conversation]


class AsyncRecords(Handle):
    @on_core
    async def save(
        self,
        text: str,
        *,
        id: str | None = None,
        at: datetime | str | None = None,
        metadata: Mapping[str, Any] | None = None,
        source: str | None = None,
        pinned: bool = False,
        ttl: float | timedelta | None = None,
        expires_at: datetime | str | None = None,
    ) -> Saved:
        """Save a note, and return once it is durable.

        With an `id`, a retry changes nothing, and different content replaces the record.
        `at` is when it happened, by default now. A `pinned` note is in the profile, and so in every
        context, until it is deleted, reverted or saved again without the pin. After `ttl` seconds,
        or from `expires_at` on, no read has it or what was derived from it.
        """
        until = expiry(self._parts.clock(), ttl, expires_at)
        draft = note(
            text, id=id, at=at, metadata=metadata, source=source, pinned=pinned, expires_at=until
        )
        return await self._write("long_term", "save", draft)

    @on_core
    async def save_many(self, notes: Iterable[Mapping[str, Any]]) -> SavedBatch:
        """Save notes in order, each a dict of `save`'s arguments. One bad note refuses them all."""
        drafts = each("notes", notes, partial(note_at, self._parts.clock()))
        return await self._write_many("long_term", "save_many", drafts)

    @on_core
    async def update(
        self,
        id: str,
        text: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        pinned: bool | None = None,
        *,
        ttl: float | timedelta | None = None,
        expires_at: datetime | str | None = None,
    ) -> Saved:
        """Change a record's text, metadata, pin or expiry. What is not given stays.

        `metadata` replaces all of the record's own. Updates of different fields at the same time
        all hold. Raises NotFound if there is no such record.
        """
        self._writable("long_term")
        changes = Changes(
            None if text is None else check_text("text", text),
            None if metadata is None else check_object("metadata", metadata),
            pinned,
            expiry(self._parts.clock(), ttl, expires_at),
        )
        if changes == Changes(None, None, None, None):
            raise InvalidInput("Give text, metadata, pinned, ttl or expires_at to change.")
        if not isinstance(pinned, bool | None):
            raise InvalidInput("pinned must be True or False. Nothing was changed.")
        made = await update(self._parts, self._core, self._space, check_name("id", id), changes)
        return Saved(id, made[0].position, made.redacted[0])

    @on_core
    async def get(self, id: str) -> Record | None:
        """The note, message or decision with this id, or None."""
        async with self._reading("get", id=check_name("id", id)) as reading:
            opened = await reading.open(self._view, "long_term")
            found = await load(opened.store, opened.scope, Record, [id])
            reading.found(self._space, found)
            return found.get(id)

    @on_core
    async def list(
        self,
        *,
        limit: int = 100,
        after: str | Record | None = None,
        kinds: Sequence[str] | None = None,
        where: Mapping[str, Any] | None = None,
        conversation: str | None = None,
        since: datetime | str | None = None,
        until: datetime | str | None = None,
        newest_first: bool = False,
    ) -> Records:
        """Records in the order in which they were first saved, or its reverse, up to 1,000 a page.

        The filters are those of `search`, but every kind is listed unless `kinds` is given.
        For the next page, pass the last record, or its id, as `after`. It may have been deleted.
        """
        if not isinstance(newest_first, bool):
            raise InvalidInput("newest_first must be True or False.")
        options = SearchOptions.check(
            limit=limit,
            where=where,
            kinds=kinds,
            conversation=conversation,
            since=since,
            until=until,
        )
        if options.where:
            options = replace(options, where=(await self._parts.redacted(options.where))[0])
        asked = {"after": cursor_id("after", after), "newest_first": newest_first or None}
        async with self._reading("list", **vars(options), **asked) as reading:
            return await list_records(reading, self._view, options, after, newest_first)

    @on_core
    async def conversations(
        self, *, limit: int | None = None, after: str | Conversation | None = None
    ) -> Conversations:
        """The stored conversations, that with the latest message first.

        It gives them all, unless there is a `limit`. For the next page, pass the last as `after`.
        """
        if limit is not None:
            check_count("limit", limit, most=MAX_PAGE)
        if after is not None:
            after = check_text("after", after.cursor if isinstance(after, Conversation) else after)
        async with self._reading("conversations", limit=limit, after=after) as reading:
            return await list_conversations(reading, self._view, after, limit)

    @on_core
    async def delete(self, id: str, *, source: str | None = None) -> Saved:
        """Delete a record from every tier. A rollback brings it back; to destroy it, `erase`.

        Given a fact's id, it retracts that one fact, and keeps the records that state it.
        Deleting what is absent changes nothing, so a retry is safe.
        """
        fields = {"item": check_name("id", id), "source": source}
        drafts = [
            Draft(FactRetracted, fields | {"record": record, "claim": claim})
            for record, claim in await claims_of_fact(self._writable(), id)
        ]
        if drafts:
            return (await self._write_many("semantic", "delete", drafts))[-1]
        return await self._write("long_term", "delete", Draft(MemoryDeleted, fields))


class BlockingRecords(Blocking[AsyncRecords]):
    save = blocking(AsyncRecords.save)
    save_many = blocking(AsyncRecords.save_many)
    update = blocking(AsyncRecords.update)
    get = blocking(AsyncRecords.get)
    list = blocking(AsyncRecords.list)
    conversations = blocking(AsyncRecords.conversations)
    delete = blocking(AsyncRecords.delete)
