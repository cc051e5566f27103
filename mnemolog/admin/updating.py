"""Changing part of a record, by logging a whole new version of it.

Updates of one record take turns, so each starts from the one before. No other write waits for
them: if one slips in, the update is taken back and made again.
"""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from mnemolog.admin.erasure import erase
from mnemolog.context.reasoning import ORIGINAL
from mnemolog.enrichers.lease import lease
from mnemolog.errors import InvalidInput, NotFound, ProjectionBehind, SpaceMoved, Unavailable
from mnemolog.events.base import MemorySave
from mnemolog.events.derived import ORIGINAL_SOURCE, SYNC_MARK, author_of, may_be_pinned
from mnemolog.events.saves import (
    DecisionStored,
    FeedbackGiven,
    MemorySaved,
    MessageAdded,
    MessageEdited,
    RecordSaved,
    Reverted,
    SavedUntil,
    is_pinned,
)
from mnemolog.events.survival import current_versions
from mnemolog.events.values import digest
from mnemolog.history.excerpt import journal_naming
from mnemolog.producers.drafts import Draft
from mnemolog.producers.selection import Selector
from mnemolog.producers.writes import note
from mnemolog.runtime.loop import CoreLoop
from mnemolog.runtime.parts import Parts
from mnemolog.runtime.writer import Published

_TRIES = 5


@dataclass(frozen=True)
class Changes:
    """None leaves a field as it is."""

    text: str | None
    metadata: dict[str, Any] | None
    pinned: bool | None
    expires_at: datetime | None


@dataclass(frozen=True)
class _Standing:
    """A record at one position."""

    version: RecordSaved | None
    # The writes about it that count, in order, and the ids of all that the log holds.
    writes: list[MemorySave]
    logged: set[str]


async def update(parts: Parts, core: CoreLoop, space: str, id: str, changes: Changes) -> Published:
    await parts.log.open()
    store, name = parts.workers.projector("long_term").store, f"update/{digest(space, id)}"
    async with parts.writer.turn(space, name), lease(store, name):
        for _ in range(_TRIES):
            last = await parts.history.last_position(space)
            before = await _standing(parts, space, id, last)
            if before.version is None or _has_expired(before, parts.clock()):
                raise NotFound(f"No record has the id {id!r}. Nothing was changed.")
            drafts = _drafts(before.version, before.writes, changes)
            made = await core.see_through(_publish(parts, core, last, before, drafts))
            if made is not None:
                return made
    raise SpaceMoved(f"The record {id!r} keeps being saved anew. Nothing was changed. Try again.")


async def _publish(
    parts: Parts, core: CoreLoop, last: int, before: _Standing, drafts: list[Draft]
) -> Published | None:
    """None if the record changed between `last` and the append, which is then taken back."""
    assert before.version
    space, id, history = before.version.space, before.version.item, parts.history
    made, then = await parts.writer.publish(space, "update", drafts), before
    start, ids = made[0].position - 1, [event.id for _, event in made]
    with suppress(Unavailable, ProjectionBehind):  # It is saved, and only the check is missing.
        if start > last and await history.count(space, after=last, upto=start, most=1):
            then = await _standing(parts, space, id, start)
    if then.writes == before.writes:
        return made
    await parts.writer.publish(space, "update", [Draft(Reverted, {"events": ids})])
    if not before.logged <= then.logged:  # It has copied what was being erased.
        with suppress(NotFound):
            await erase(parts, core, space, Selector(ids=frozenset(ids)), dry_run=False)
    return None


async def _standing(parts: Parts, space: str, id: str, position: int) -> _Standing:
    journal = await journal_naming(parts.history, space, [id], position)
    own = journal.strands.naming([id])
    counting = journal.at(position).events(own)
    writes = [event for _, event in counting if isinstance(event, RecordSaved | FeedbackGiven)]
    version = current_versions(counting).get(id)
    logged = {event.id for _, event in journal.among(own) if isinstance(event, RecordSaved)}
    return _Standing(version, [*writes] if version else [], logged)


def _has_expired(standing: _Standing, now: datetime) -> bool:
    expiry = _expiry(standing.writes)
    return expiry is not None and expiry <= now


def _expiry(writes: list[MemorySave]) -> datetime | None:
    """That of the last save, as one that repeats a note is no new version but does renew it."""
    last = next(event for event in reversed(writes) if isinstance(event, RecordSaved))
    return last.expires_at if isinstance(last, SavedUntil) else None


def _drafts(version: RecordSaved, writes: list[MemorySave], changes: Changes) -> list[Draft]:
    text = version.words if changes.text is None else changes.text
    metadata = version.metadata
    if changes.metadata is not None:
        own = {key: metadata[key] for key in (ORIGINAL_SOURCE, SYNC_MARK) if key in metadata}
        metadata = changes.metadata | own  # Leaving these out must not change whose it is.
    is_a_renewal = isinstance(version, SavedUntil) and changes == Changes(
        None, None, None, changes.expires_at
    )
    # With its own `at`, a renewal only repeats the note, and nothing is derived from it again.
    at = version.at if is_a_renewal else version.happened_at
    kept: dict[str, Any] = {"at": at, "metadata": metadata, "source": version.source}
    if isinstance(version, MemorySaved):
        if changes.pinned and not may_be_pinned(author_of(version.source, metadata)):
            raise InvalidInput(
                "A model's or a document's words cannot be pinned. To vouch for them, save them "
                "under another source. Nothing was changed."
            )
        pinned = is_pinned(version) if changes.pinned is None else changes.pinned
        expires_at = changes.expires_at or _expiry(writes)
        return [note(text, id=version.item, pinned=pinned, expires_at=expires_at, **kept)]
    if changes.pinned or changes.expires_at:
        raise InvalidInput("Only a note can be pinned, or expire. Nothing was changed.")
    fields = version.model_dump(exclude=set(MemorySave.model_fields)) | kept
    if isinstance(version, MessageAdded):
        message = version.message if changes.text is None else _saying(version.message, text)
        return [Draft(MessageEdited, fields | {"message": message})]
    drafts = [Draft(DecisionStored, fields | {"query": text})]
    # A new version of a decision starts with no feedback.
    given = [each for each in writes[writes.index(version) :] if isinstance(each, FeedbackGiven)]
    for each in (each for each in given if each.decision == version.item):
        names = {"decision", "feedback", "outcome", "source"}
        drafts.append(Draft(FeedbackGiven, each.model_dump(include=names)))
    return drafts


def _saying(message: dict[str, Any], text: str) -> dict[str, Any]:
    """The message with this text in place of all that it had. Its other parts stay."""
    message = {key: value for key, value in message.items() if key != ORIGINAL}  # It has the old.
    parts = message.get("content")
    if not isinstance(parts, list):
        return message | {"content": text}
    said = [n for n, p in enumerate(parts) if not isinstance(p, dict) or "text" in p]
    first = parts[said[0]] if said else None
    rest = [part for n, part in enumerate(parts) if n not in said]
    kind = first.get("type", "text") if isinstance(first, dict) else "text"
    rest.insert(said[0] if said else len(rest), {"type": kind, "text": text})
    return message | {"content": rest}
