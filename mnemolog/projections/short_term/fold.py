"""A conversation lists its window, and each message has a slot of its own.

So an event writes one message and not fifty, and a delete can find its conversation by id alone.
"""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any, ClassVar

from mnemolog.events.base import Entry, MemorySave
from mnemolog.events.saves import (
    ContextSaved,
    ConversationCleared,
    ConversationRead,
    MemoryDeleted,
    MessageAdded,
    MessageEdited,
    RecordSaved,
)
from mnemolog.projections.base import Expiring, Key, Projection, State, States, TierWording

_RETRY_WITHIN = timedelta(days=1)


class Conversation(Expiring):
    KIND: ClassVar[str] = "conversation"

    id: str
    # The event that began it. After an expiry or a clear, the same name begins afresh.
    began: str
    window: tuple[str, ...] = ()
    overflowed: bool = False
    context: dict[str, Any] = {}
    preferences: dict[str, Any] = {}
    created_at: datetime
    last_accessed_at: datetime
    # The slots outlive the conversation, so that they are renewed once a TTL and not at each event.
    slots_expire_at: datetime


class Held(State):
    message: dict[str, Any]
    metadata: dict[str, Any]
    at: datetime
    fingerprint: str


class Slot(Expiring):
    """Holds nothing once its message has left the window, but still recognises a late retry."""

    KIND: ClassVar[str] = "message"

    conversation: str
    began: str
    held: Held | None


class Clearing(Expiring):
    """A conversation's last clear, so that a retry of it spares what has been said since."""

    KIND: ClassVar[str] = "clearing"

    item: str


def keys(event: MemorySave) -> Iterator[Key]:
    if isinstance(event, RecordSaved | MemoryDeleted):
        yield Slot.key(event.item)
    if isinstance(event, MessageAdded | ContextSaved | ConversationRead | ConversationCleared):
        yield Conversation.key(event.conversation)
    if isinstance(event, ConversationCleared):
        yield Clearing.key(event.conversation)


def fold(states: States, entry: Entry) -> None:
    event = entry.event
    match event:
        case MessageEdited():
            _edit(states, event)
        case MessageAdded():
            _add(states, event)
        case RecordSaved() | MemoryDeleted():
            _withdraw(states, event.item)
        case ContextSaved():
            old = _renewed(states, event)
            merged = {
                "context": old.context | event.context,
                "preferences": old.preferences | event.preferences,
            }
            states.put(old.id, old.model_copy(update=merged))
        case ConversationRead() if _live(states, event.conversation, event.recorded_at):
            states.put(event.conversation, _renewed(states, event))
        case ConversationCleared():
            _clear(states, event)


def _clear(states: States, event: ConversationCleared) -> None:
    now, last = event.recorded_at, states.get(Clearing, event.conversation)
    if last and last.is_live(now) and last.item == event.item:
        return
    states.put(event.conversation, Clearing(item=event.item, expires_at=now + _RETRY_WITHIN))
    if cleared := _live(states, event.conversation, now):
        for item in cleared.window:
            states.delete(Slot, item)
    # Expired by this writer's clock, it may be alive by a reader's. Its slots are then left to
    # expire: it may have been collected, and no live state may depend on whether it was.
    states.delete(Conversation, event.conversation)


def _held(event: MessageAdded) -> Held:
    return Held(
        message=event.message,
        metadata=event.metadata,
        at=event.happened_at,
        fingerprint=event.fingerprint(),
    )


def _edit(states: States, event: MessageEdited) -> None:
    """As `_withdraw` does, it ignores expiry: a reader's clock may be behind the writer's."""
    slot = states.get(Slot, event.item)
    if slot and slot.conversation != event.conversation:
        _withdraw(states, event.item)
    elif slot and slot.held:
        states.put(event.item, slot.model_copy(update={"held": _held(event)}))


def _add(states: States, event: MessageAdded) -> None:
    now, held = event.recorded_at, _held(event)
    slot, home = _find(states, event.item)
    if slot and home and home.id == event.conversation and slot.is_live(now) and home.is_live(now):
        if slot.held is None or slot.held.fingerprint == held.fingerprint:
            return
        conversation = _renewed(states, event)
    else:
        _withdraw(states, event.item)
        conversation = _renewed(states, event)
        window = (*conversation.window, event.item)
        for item in window[: -event.max_messages]:
            states.put(item, _slot(conversation, None))
        overflowed = conversation.overflowed or len(window) > event.max_messages
        conversation = conversation.model_copy(
            update={"window": window[-event.max_messages :], "overflowed": overflowed}
        )
    states.put(event.item, _slot(conversation, held))
    states.put(conversation.id, conversation)


def _withdraw(states: States, item: str) -> None:
    """It ignores expiry, so that a writer whose clock is ahead still removes the message."""
    slot, home = _find(states, item)
    if slot:
        states.delete(Slot, item)
    if home and item in home.window:
        window = tuple(other for other in home.window if other != item)
        states.put(home.id, home.model_copy(update={"window": window}))


def _find(states: States, item: str) -> tuple[Slot | None, Conversation | None]:
    """A message's slot, and the conversation that it was said in. Either may have expired."""
    slot = states.get(Slot, item)
    if slot is None:
        return None, None
    home = states.get(Conversation, slot.conversation)
    return slot, home if home and home.began == slot.began else None


def _live(states: States, name: str, now: datetime) -> Conversation | None:
    conversation = states.get(Conversation, name)
    return conversation if conversation and conversation.is_live(now) else None


def _renewed(states: States, event: MessageAdded | ContextSaved | ConversationRead) -> Conversation:
    now, ttl = event.recorded_at, timedelta(seconds=event.ttl)
    old = _live(states, event.conversation, now)
    if old is None:
        return Conversation(
            id=event.conversation,
            began=event.id,
            created_at=now,
            last_accessed_at=now,
            expires_at=now + ttl,
            slots_expire_at=now + 2 * ttl,
        )
    # A writer whose clock is behind must not shorten a conversation's life.
    now = max(now, old.last_accessed_at)
    new = old.model_copy(update={"last_accessed_at": now, "expires_at": now + ttl})
    if new.expires_at > new.slots_expire_at:
        new = new.model_copy(update={"slots_expire_at": new.expires_at + ttl})
        states.need(map(Slot.key, new.window))
        for item in new.window:
            if slot := states.get(Slot, item):
                states.put(item, _slot(new, slot.held))
    return new


def _slot(conversation: Conversation, held: Held | None) -> Slot:
    return Slot(
        conversation=conversation.id,
        began=conversation.began,
        held=held,
        expires_at=conversation.slots_expire_at,
    )


class _Wording(TierWording):
    def shows(self, state: State, states: Mapping[Key, State | None], at: datetime) -> bool:
        if isinstance(state, Slot):
            home = states.get(Conversation.key(state.conversation))
            return state.held is not None and (not home or home.is_live(at))
        return super().shows(state, states, at)

    def label(self, key: Key, state: State) -> tuple[str, str, str]:
        if isinstance(state, Slot):
            return *key, f"in the window of {state.conversation}"
        assert isinstance(state, Conversation)
        return *key, f"{len(state.window)} in the window"

    def fields(self, state: State) -> dict[str, Any]:
        if isinstance(state, Slot) and state.held:
            return {"conversation": state.conversation, **self.fields(state.held)}
        return super().fields(state)


SHORT_TERM = Projection(
    "short_term",
    (Conversation, Slot, Clearing),
    keys,
    fold,
    tier="short_term",
    by_item=True,
    forgets_notes=True,
    wording=_Wording(Conversation),
)
