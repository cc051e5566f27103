"""The live fold takes facts out and links them anew. It must end where a refold does."""

import asyncio
from datetime import UTC, datetime, timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from mnemolog.events.base import Logged, Origin
from mnemolog.events.derived import (
    ANY_VALUE,
    Claim,
    FactRetracted,
    FactsExtracted,
    FactStated,
    Statement,
    SummaryMade,
)
from mnemolog.events.saves import EntityCreated, MemoryDeleted, MessageAdded
from mnemolog.history.folding import difference, refold
from mnemolog.projections.base import States
from mnemolog.projections.long_term.fold import LONG_TERM
from mnemolog.projections.semantic import facts
from mnemolog.projections.semantic.fact_index import FactIndex
from mnemolog.projections.semantic.fold import SEMANTIC
from mnemolog.projections.semantic.graph import Edge, Link
from mnemolog.projections.semantic.readings import claim_key

START = datetime(2025, 1, 1, tzinfo=UTC)
STAMP = {"space": "s", "recorded_at": START}

items = st.sampled_from("abcd")
times = st.integers(0, 3).map(lambda days: START + timedelta(days))
names = st.sampled_from(["user", "Bob", "bob", "Rob", "Robert", "Oslo", "OSLO", "Lima"])
kinds = st.sampled_from([None, "Person", "Place"])
claims = st.builds(
    lambda predicate, **rest: Claim(predicate=predicate, single=predicate == "lives_in", **rest),
    predicate=st.sampled_from(["lives_in", "lives_in", "likes", "dislikes", "is_called"]),
    subject=names,
    object=names,
    subject_type=kinds,
    object_type=kinds,
    ended=st.sampled_from([False, False, True]),
)
quitting = Claim(subject="user", predicate="lives_in", object=ANY_VALUE, single=True, ended=True)
readings = st.fixed_dictionaries(
    {
        "claims": st.lists(claims | st.just(quitting), max_size=3),
        "doubtful": st.lists(claims, max_size=2),
        "model": st.sampled_from([None, "m"]),
        "reread": st.sampled_from([None, None, "again"]),
        "statements": st.sampled_from([[], [Statement(start=0, end=5, topic="home", weight=0.9)]]),
    }
)
steps = st.one_of(
    st.tuples(st.just("say"), items, st.sampled_from(["user", "user", "assistant"]), times),
    st.tuples(st.just("read"), st.integers(0, 3), readings),
    st.tuples(st.just("retract"), st.integers(0, 3)),
    st.tuples(st.just("summarise"), st.integers(1, 3)),
    st.tuples(st.just("state"), items, claims, times),
    st.tuples(st.just("declare"), names, st.lists(names, max_size=2)),
    st.tuples(st.just("delete"), items),
)


def events_of(script):
    said, told = [], []
    for step in script:
        match step:
            case "say", item, role, at:
                message = {"role": role, "content": "words"}
                yield (
                    event := MessageAdded(
                        item=item, conversation="c", message=message, at=at, **STAMP
                    )
                )
                said.insert(0, Origin(item=item, event=event.id))
            case "read", back, reading if said:
                origin = said[back % len(said)]
                told += [(origin.item, claim) for claim in reading["claims"]]
                yield FactsExtracted(origins=[origin], **reading, **STAMP)
            case "retract", back if told:
                record, claim = told[back % len(told)]
                yield FactRetracted(record=record, claim=claim_key(claim), **STAMP)
            case "summarise", count if said:
                yield SummaryMade(origins=said[:count], conversation="c", text="gist", **STAMP)
            case "state", item, claim, at:
                told.append((item, claim))
                yield FactStated(item=item, claim=claim, at=at, **STAMP)
            case "declare", name, aliases:
                properties = {"aliases": aliases}
                yield EntityCreated(entity_type="T", entity_id=name, properties=properties, **STAMP)
            case "delete", item:
                yield MemoryDeleted(item=item, **STAMP)


def live(projection, history):
    known = {}
    for entry in history:
        states = States(known, complete=True)
        projection.fold(states, entry)
        known |= states.changes
    return {key: state for key, state in known.items() if state is not None}


@settings(max_examples=120)
@given(st.lists(steps, min_size=8, max_size=30))
def test_live_equals_refolded_and_the_edges_are_the_current_facts(script):
    history = [Logged(at, event) for at, event in enumerate(events_of(script), 1)]
    for projection in (LONG_TERM, SEMANTIC):
        states = live(projection, history)
        assert asyncio.run(difference(states, asyncio.run(refold(projection, history)))) == {}

    book = FactIndex(state for state in states.values() if isinstance(state, facts.RecordClaims))
    assert {state.link for state in states.values() if isinstance(state, Edge)} == {
        Link(fact.subject_ref, fact.predicate.upper(), fact.object_ref)
        for fact in book.facts
        if fact.valid_to is None and fact.subject_ref != fact.object_ref
    }


@settings(max_examples=40)
@given(st.lists(st.tuples(st.just("state"), items, claims, times), max_size=12))
def test_deleting_every_source_leaves_nothing(script):
    events = events_of([*script, *(("delete", item) for item in "abcd")])
    assert live(SEMANTIC, [Logged(at, event) for at, event in enumerate(events, 1)]) == {}
