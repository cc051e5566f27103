"""Summaries of runs of messages. A summary is valid only while all of its messages are."""

from datetime import datetime
from typing import ClassVar, NamedTuple

from mnemolog.projections.base import Scope, State, States, Store, load


class Span(NamedTuple):
    """A summary's id, with the positions of its first message, its last and its own event."""

    first: int
    last: int
    made: int
    id: str


class Summary(State):
    KIND: ClassVar[str] = "summary"

    id: str
    text: str
    # The ids of its messages, in order, and when the last of them was said.
    messages: list[str]
    at: datetime
    model: str | None


class Spans(State):
    """A conversation's summaries. A replaced one is kept, in case the longer one is dropped."""

    KIND: ClassVar[str] = "summaries"

    spans: list[Span]


def add(states: States, conversation: str, span: Span, summary: Summary) -> None:
    known = states.get(Spans, conversation)
    states.put(conversation, Spans.model_construct(spans=[*(known.spans if known else []), span]))
    states.put(summary.id, summary)


def retract(states: States, conversation: str, message: str, position: int, *, moved: bool) -> None:
    """Drop the summaries of a message that was deleted or replaced."""
    known = states.get(Spans, conversation)
    if known is None:
        return
    around = [
        span.id
        for span in known.spans
        if span.first <= position and (moved or position <= span.last)
    ]
    states.need(map(Summary.key, around))
    gone = {id for id in around if (s := states.get(Summary, id)) and message in s.messages}
    for id in gone:
        states.delete(Summary, id)
    if left := [span for span in known.spans if span.id not in gone]:
        states.put(conversation, Spans.model_construct(spans=left))
    else:
        states.delete(Spans, conversation)


async def covering(store: Store, scope: Scope, conversation: str, *, after: int) -> list[Span]:
    """The summaries past a position that no other one contains, oldest first."""
    known = (await load(store, scope, Spans, [conversation])).get(conversation)
    spans: list[Span] = []
    for span in sorted(known.spans if known else [], key=lambda s: (s.first, -s.last, -s.made)):
        if span.first > after and (not spans or span.last > spans[-1].last):
            spans.append(span)
    return spans
