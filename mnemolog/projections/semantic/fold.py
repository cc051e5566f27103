"""Entities and relationships: declared by a caller, or implied by a decision or a fact."""

import json
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any, ClassVar

from mnemolog.events.base import Entry, Logged, MemorySave
from mnemolog.events.derived import (
    ChangeFound,
    FactRetracted,
    FactsExtracted,
    FactStated,
    RecordAnnotated,
    StatementsFound,
    SummaryMade,
    bears_facts,
)
from mnemolog.events.names import items_of
from mnemolog.events.saves import (
    DecisionStored,
    EntityCreated,
    MemoryDeleted,
    MemoryPinned,
    MemorySaved,
    MessageAdded,
    MessageEdited,
    RecordSaved,
    RelationshipCreated,
    SavedUntil,
)
from mnemolog.events.values import digest
from mnemolog.projections.base import Key, Projection, Shared, State, States, TierWording
from mnemolog.projections.semantic import facts
from mnemolog.projections.semantic.facts import RecordClaims, testimony_name
from mnemolog.projections.semantic.graph import Edge, Link, Node, Part, Ref, edge_of, imply, node_of
from mnemolog.projections.semantic.names import Naming, declared_names, name_key
from mnemolog.projections.semantic.readings import Source, claim_key


class Implied(State):
    """What a decision put in the graph, so that its deletion can take it out."""

    KIND: ClassVar[str] = "decision"

    links: list[Link]


def keys(event: MemorySave) -> Iterator[Key]:
    match event:
        case RecordSaved():
            yield from (Implied.key(event.item), Source.key(event.item))
            if isinstance(event, DecisionStored):
                yield from _part_keys(event.item, _decision_links(event))
        case MemoryDeleted():
            yield from (Implied.key(event.item), Source.key(event.item))
            yield RecordClaims.key(testimony_name(event.item, stated=True))
        case EntityCreated():
            ref = Ref(event.entity_type, event.entity_id)
            yield Node.key(ref.name)
            yield from (Naming.key(name_key(n)) for n in declared_names(ref, event.properties))
        case RelationshipCreated():
            yield Edge.key(_link(event).name)
        case FactStated():
            yield from facts.likely_keys(testimony_name(event.item, stated=True), [event.claim])
        case FactsExtracted():
            item = event.origins[0].item
            yield Source.key(item)
            yield from facts.likely_keys(testimony_name(item, stated=False), event.claims)


def fold(states: States, entry: Entry) -> None:
    position, event = entry
    match event:
        case RecordSaved() | MemoryDeleted():
            _track_decision(states, event)
            _track_source(states, position, event)
            if isinstance(event, MemoryDeleted):
                facts.replace(states, testimony_name(event.item, stated=True), None)
        case EntityCreated():
            _declare_entity(states, position, event)
        case RelationshipCreated():
            link = _link(event)
            states.put(link.name, _declared(edge_of(states, link), event.properties))
        case FactStated():
            _state(states, position, event)
        case FactsExtracted():
            _extract(states, event)
        case FactRetracted():
            _retract(states, event)


def take_back(states: States, entry: Entry) -> None:
    position, event = entry
    if isinstance(event, EntityCreated):
        ref = Ref(event.entity_type, event.entity_id)
        if (node := node_of(states, ref)).declared is not None:
            imply(states, node.model_copy(update={"declared": None}), 0)
            facts.declare(states, ref, position, declared_names(ref, node.declared), set())
    elif isinstance(event, RelationshipCreated):
        imply(states, edge_of(states, _link(event)).model_copy(update={"declared": None}), 0)
    else:
        stamp: dict[str, Any] = {"space": event.space, "recorded_at": event.recorded_at}
        fold(states, Logged(position, MemoryDeleted(item=items_of(event)[0], **stamp)))


def _link(event: RelationshipCreated) -> Link:
    start, end = Ref(event.from_type, event.from_id), Ref(event.to_type, event.to_id)
    return Link(start, event.relationship_type, end)


def _declared(part: Part, properties: dict[str, Any]) -> Part:
    return part.model_copy(update={"declared": (part.declared or {}) | properties})


def _declare_entity(states: States, position: int, event: EntityCreated) -> None:
    ref = Ref(event.entity_type, event.entity_id)
    old = node_of(states, ref)
    states.put(ref.name, new := _declared(old, event.properties))
    names = set() if old.declared is None else declared_names(ref, old.declared)
    facts.declare(states, ref, position, names, declared_names(ref, new.declared or {}))


def _track_source(states: States, position: int, event: RecordSaved | MemoryDeleted) -> None:
    """A record's facts go with the version that they came from."""
    known = states.get(Source, event.item)
    fingerprint = event.fingerprint() if bears_facts(event) else None
    if fingerprint == (known and known.fingerprint):
        return
    if known and (known.by_rules or known.by_model):
        facts.replace(states, testimony_name(event.item, stated=False), None)
    if fingerprint is None or isinstance(event, MemoryDeleted):
        states.delete(Source, event.item)
        return
    wording = digest(event.words)
    source = Source(
        event=event.id,
        fingerprint=fingerprint,
        wording=wording,
        at=event.happened_at,
        position=position,
        retracted=known.retracted if known and known.wording == wording else [],
    )
    states.put(event.item, source)


def _state(states: States, position: int, event: FactStated) -> None:
    name, version = testimony_name(event.item, stated=True), event.fingerprint()
    known = states.get(RecordClaims, name)
    if known is None or known.version != version:
        record_claims = RecordClaims(
            item=event.item,
            at=event.happened_at,
            position=position,
            version=version,
            claims=[event.claim],
            stated=True,
        )
        facts.replace(states, name, record_claims)


def _extract(states: States, event: FactsExtracted) -> None:
    [origin] = event.origins
    source = states.get(Source, origin.item)
    if source and source.event == origin.event and (read := source.after(event)) is not source:
        _put_source(states, origin.item, read)


def _retract(states: States, event: FactRetracted) -> None:
    name = testimony_name(event.record, stated=True)
    stated = states.get(RecordClaims, name)
    if stated and claim_key(stated.claims[0]) == event.claim:
        facts.replace(states, name, None)
    source = states.get(Source, event.record)
    if source and event.claim not in source.retracted:
        retracted = [*source.retracted, event.claim]
        _put_source(states, event.record, source.model_copy(update={"retracted": retracted}))


def _put_source(states: States, item: str, source: Source) -> None:
    states.put(item, source)
    readings = [each for each in (source.by_rules, source.by_model) if each]
    ruled, sure, doubtful = source.counting()
    claims = [*ruled, *sure, *doubtful]
    record_claims = RecordClaims(
        item=item,
        at=source.at,
        position=source.position,
        version=digest([each.event for each in readings], source.retracted),
        claims=claims,
        mentions=list(dict.fromkeys(name for each in readings for name in each.mentions)),
        model=source.by_model.model if source.by_model and (sure or doubtful) else None,
        by_model=list(range(len(ruled), len(claims))),
        doubtful=list(range(len(claims) - len(doubtful), len(claims))),
    )
    name = testimony_name(item, stated=False)
    facts.replace(states, name, record_claims if claims or record_claims.mentions else None)


def _track_decision(states: States, event: RecordSaved | MemoryDeleted) -> None:
    if old := states.get(Implied, event.item):
        _imply_decision(states, event.item, old.links, {}, by=-1)
        states.delete(Implied, event.item)
    if isinstance(event, DecisionStored):
        links = _decision_links(event)
        _imply_decision(states, event.item, links, event.context, by=1)
        states.put(event.item, Implied(links=links))


def _decision_links(event: DecisionStored) -> list[Link]:
    decision = Ref("Decision", event.item)
    types = [event.decision_type] if event.decision_type else []
    links = [
        *(Link(decision, "HAS_TYPE", Ref("DecisionType", name)) for name in types),
        *(Link(decision, "USED_SKILL", Ref("Skill", name)) for name in event.skills_used),
        *(Link(decision, "IMPACTS", Ref("Metric", name)) for name in event.metrics),
    ]
    return list(dict.fromkeys(links))


def _part_keys(decision: str, links: list[Link]) -> Iterator[Key]:
    yield Node.key(Ref("Decision", decision).name)
    for link in links:
        yield from (Edge.key(link.name), Node.key(link.end.name))


def _imply_decision(
    states: States, decision: str, links: list[Link], context: dict[str, Any], *, by: int
) -> None:
    states.need(_part_keys(decision, links))
    node = node_of(states, Ref("Decision", decision))
    imply(states, node.model_copy(update={"context": context}), by)
    for link in links:
        imply(states, edge_of(states, link), by)
        imply(states, node_of(states, link.end), by)


class _Wording(TierWording):
    def shows(self, state: State, states: Mapping[Key, State | None], at: datetime) -> bool:
        if isinstance(state, facts.RecordClaims):
            return bool(state.claims)
        return super().shows(state, states, at)

    def label(self, key: Key, state: State) -> tuple[str, str, str]:
        if isinstance(state, facts.RecordClaims):
            return "facts", state.item, "; ".join(map(str, state.claims))
        if isinstance(state, Edge):
            name = f"{':'.join(state.link.start)} {state.link.type} {':'.join(state.link.end)}"
        else:
            assert isinstance(state, Node)
            name = ":".join(state.ref)
        return key.kind, name, json.dumps(state.properties, ensure_ascii=False)


SEMANTIC = Projection(
    "semantic",
    (Node, Edge, Implied, *facts.STATES),
    keys,
    fold,
    version=2,
    tier="semantic",
    shared=Shared(
        made_by=frozenset(
            {FactsExtracted, FactStated, DecisionStored, EntityCreated, RelationshipCreated}
        ),
        undone_by_a_delete=frozenset(
            (
                MemorySaved,
                MemoryPinned,
                SavedUntil,
                MessageAdded,
                MessageEdited,
                MemoryDeleted,
                FactsExtracted,
                FactRetracted,
            )
        ),
        ignored=frozenset({SummaryMade, StatementsFound, ChangeFound, RecordAnnotated}),
        take_back=take_back,
    ),
    forgets_notes=True,
    # An event of the graph takes far longer to fold than any other.
    snapshot_every=1,
    wording=_Wording(Node, Edge),
    enriched_by="facts",
    gauges={"entity": "semantic.entities", "relationship": "semantic.relationships"},
)
