"""Each note, message and decision is one record."""

from collections.abc import Iterator
from typing import Any, ClassVar

from mnemolog.events.base import Derived, Entry, MemorySave
from mnemolog.events.derived import (
    ChangeFound,
    FactsExtracted,
    StatementsFound,
    SummaryMade,
    may_be_pinned,
)
from mnemolog.events.saves import (
    ConversationCleared,
    DecisionStored,
    FeedbackGiven,
    MemoryDeleted,
    MessageAdded,
    RecordSaved,
    SavedUntil,
    is_pinned,
)
from mnemolog.events.values import digest
from mnemolog.projections.base import Key, Projection, State, States, TierWording, Ties
from mnemolog.projections.long_term import statements, summaries
from mnemolog.projections.long_term.record import Due, Record
from mnemolog.projections.long_term.statements import Annotation, Shelved
from mnemolog.projections.long_term.summaries import Span, Spans, Summary
from mnemolog.recall.reasoning import reply_span


def recallable(record: Record) -> tuple[int, int]:
    """The part of a record's text that may be recalled: not an assistant's inline reasoning."""
    return reply_span(record.text) if record.role == "assistant" else (0, len(record.text))


class Cleared(State):
    """A conversation was cleared here: it must not be resumed from its earlier transcript."""

    KIND: ClassVar[str] = "cleared"

    position: int
    # The id of the clear, by which its retry is known.
    item: str | None = None


def keys(event: MemorySave) -> Iterator[Key]:
    if isinstance(event, RecordSaved | MemoryDeleted):
        yield from (Record.key(event.item), Annotation.key(event.item))
        if isinstance(event, MessageAdded):
            yield Cleared.key(event.conversation)
    elif isinstance(event, SummaryMade):
        yield Spans.key(event.conversation)
        yield from (Record.key(origin.item) for origin in event.origins)
    elif isinstance(event, StatementsFound | ChangeFound) or (
        isinstance(event, FactsExtracted) and (event.statements or event.reread)
    ):
        for origin in event.origins:
            yield from (Record.key(origin.item), Annotation.key(origin.item))
    elif isinstance(event, FeedbackGiven):
        yield Record.key(event.decision)
    elif isinstance(event, ConversationCleared):
        yield Cleared.key(event.conversation)


def fold(states: States, entry: Entry) -> None:
    position, event = entry
    match event:
        case RecordSaved():
            known, fingerprint = states.get(Record, event.item), event.fingerprint()
            is_new = known is None or known.fingerprint != fingerprint
            if is_new:
                _retract_derived(states, known)
            if known and type(event) is MessageAdded and _is_said_anew(states, known, event):
                known = known.model_copy(update={"position": position})
                states.put(known.id, known)
            if is_new:
                record = Record(
                    space=event.space,
                    id=event.item,
                    kind=event.kind,
                    text=event.words,
                    metadata=event.metadata,
                    at=event.happened_at,
                    source=event.source,
                    created_at=known.created_at if known else event.recorded_at,
                    updated_at=event.recorded_at,
                    position=known.position if known else position,
                    event_id=event.id,
                    fingerprint=fingerprint,
                    **_particulars(event),
                )
                states.put(record.id, record)
                if record.pinned:
                    statements.pin(states, record)
            if isinstance(event, SavedUntil) or (known and known.expires_at):
                _schedule(states, known, event)
        case FeedbackGiven():
            _give_feedback(states, event)
        case SummaryMade():
            _summarise(states, position, event)
        case StatementsFound():
            if records := _origins(states, event):
                statements.annotate(states, records[0], event)
        case FactsExtracted() if event.statements or event.reread:
            if records := _origins(states, event):
                statements.add_extracted(states, records[0], event)
        case ChangeFound():
            if records := _origins(states, event):
                statements.link(states, records[0], records[1], event)
        case MemoryDeleted():
            _retract_derived(states, known := states.get(Record, event.item))
            _schedule(states, known, None)
            states.delete(Record, event.item)
        case ConversationCleared():
            last = states.get(Cleared, event.conversation)
            if last is None or last.item != event.item:
                states.put(event.conversation, Cleared(position=position, item=event.item))


def _schedule(states: States, known: Record | None, event: RecordSaved | None) -> None:
    """A note expires when its last save says, though that only repeats it."""
    if known and known.expires_at:
        states.delete(Due, Due(id=known.id, at=known.expires_at).name)
    if isinstance(event, SavedUntil) and (record := states.get(Record, event.item)):
        states.put(record.id, record.model_copy(update={"expires_at": event.expires_at}))
        states.put((due := Due(id=record.id, at=event.expires_at)).name, due)


def _is_said_anew(states: States, known: Record, event: MessageAdded) -> bool:
    """An id that is used again in another conversation, or after a clear, is a new turn there."""
    if known.conversation != event.conversation:
        return True
    cleared = states.get(Cleared, event.conversation)
    return cleared is not None and known.position < cleared.position


def _particulars(event: RecordSaved) -> dict[str, Any]:
    if isinstance(event, MessageAdded):
        blank = {"content": ""} if isinstance(event.message.get("content"), str) else {}
        return {"conversation": event.conversation, "envelope": event.message | blank}
    if isinstance(event, DecisionStored):
        fields = ("conversation", "context", "skills_used", "result", "decision_type", "metrics")
        return {field: getattr(event, field) for field in fields}
    return {"pinned": is_pinned(event) and may_be_pinned(event.source)}


def _give_feedback(states: States, event: FeedbackGiven) -> None:
    decision = states.get(Record, event.decision)
    if decision is None or decision.kind != "decision":
        return
    feedback = decision.feedback if event.feedback is None else event.feedback
    outcome = decision.outcome if event.outcome is None else event.outcome
    if digest(feedback, outcome) != digest(decision.feedback, decision.outcome):
        changes = {"feedback": feedback, "outcome": outcome, "updated_at": event.recorded_at}
        states.put(decision.id, decision.model_copy(update=changes))


def _origins(states: States, event: Derived) -> list[Record]:
    """The records that an event was derived from, or none if one has changed since."""
    states.need(keys(event))
    records = []
    for origin in event.origins:
        record = states.get(Record, origin.item)
        if not record or record.event_id != origin.event:
            return []
        records.append(record)
    return records


def _summarise(states: States, position: int, event: SummaryMade) -> None:
    messages = _origins(states, event)
    if {record.conversation for record in messages} != {event.conversation}:
        return
    messages.sort(key=lambda record: record.position)
    summary = Summary(
        id=event.id,
        text=event.text,
        messages=[record.id for record in messages],
        at=messages[-1].at,
        model=None if event.problem else event.model,
    )
    span = Span(messages[0].position, messages[-1].position, position, event.id)
    summaries.add(states, event.conversation, span, summary)


def _retract_derived(states: States, record: Record | None) -> None:
    if record is None:
        return
    statements.retract(states, record.id)
    if record.conversation is not None:
        # One that was said again after a clear has moved, and may be in a summary from before.
        cleared = states.get(Cleared, record.conversation)
        summaries.retract(
            states, record.conversation, record.id, record.position, moved=bool(cleared)
        )


class _Wording(TierWording):
    order = 0
    shows_links = False

    def label(self, key: Key, state: State) -> tuple[str, str, str]:
        assert isinstance(state, Record | Summary)
        return state.kind if isinstance(state, Record) else key.kind, key.name, state.text

    def fields(self, state: State) -> dict[str, Any]:
        return {k: v for k, v in super().fields(state).items() if (k, v) != ("pinned", False)}


LONG_TERM = Projection(
    "long_term",
    (Record, Cleared, Summary, Spans, Annotation, Shelved, Due),
    keys,
    fold,
    tier="long_term",
    by_item=True,
    ties=Ties(several_origins=True, conversation_kinds=frozenset({Cleared.KIND, Spans.KIND})),
    forgets_notes=True,
    wording=_Wording(Record, Summary),
    gauges={"record": "long_term.records"},
)
