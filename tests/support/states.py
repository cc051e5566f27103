"""States of every projection, each made from a name and a text."""

from datetime import UTC, datetime

from mnemolog.events.values import digest
from mnemolog.projections.long_term.record import Record
from mnemolog.projections.search.folds import Document, Passages
from mnemolog.projections.semantic.fold import Implied
from mnemolog.projections.semantic.graph import Edge, Link, Node, Ref
from mnemolog.projections.short_term.fold import Slot
from mnemolog.projections.working.fold import Latest

NOW = datetime(2024, 5, 1, tzinfo=UTC)
LATER = datetime(2124, 5, 1, tzinfo=UTC)
AWKWARD_NAMES = [
    *("a", "A", "ab", "a_b", "a-b", "a:b", "a/b", "a b", " a", "%", "*", "{a}", "_Mnemolog"),
    *("'", '"', "`) DETACH DELETE n //", "\\u0060", "\\", "$x", "\n", "杭州", "é" * 256),
]
AWKWARD_TEXT = "nul \0, its spelling \\u0000, both \\\0, C:\\tmp, ' \" NOT ( 😀 \u2028"
AWKWARD_JSON = {
    "z": [1, 1.0, True, None, [], {}],
    "a": {"big": 2**64 - 1, "fine": 0.1234567890123456, "tiny": 5e-324},
    "": AWKWARD_TEXT,
    AWKWARD_TEXT: [2**63, 1],
    "_key": "theirs",
}


def record(id, text, *, position=1, kind="note", at=NOW, metadata=AWKWARD_JSON, **fields):
    return Record(
        space="any",
        id=id,
        kind=kind,
        text=text,
        metadata=metadata,
        at=at,
        source=None,
        created_at=NOW,
        updated_at=NOW,
        position=position,
        event_id=id,
        fingerprint=digest(text),
        **fields,
    )


def node(type, id, **declared):
    return Node(ref=Ref(type, id), declared=declared)


def edge(start, type, end, **declared):
    return Edge(link=Link(start.ref, type, end.ref), declared=declared)


def slot(text, expires_at=LATER):
    return Slot(conversation=text, began="event", held=None, expires_at=expires_at)


def _indexed(text):
    return {"kind": "note", "tags": (), "at": 1.5, "fingerprint": digest(text)}


def document(text):
    words = text.split()
    return Document(terms=dict.fromkeys(words, 1), length=len(words), **_indexed(text))


def passages(*texts):
    return Passages(texts=texts, **_indexed(texts))


def _entity(name, text):
    state = node(name, name, text=text, **AWKWARD_JSON)
    return state.ref.name, state


def _relationship(name, text):
    state = edge(node("From", name), name, node("To", "one"), text=text, **AWKWARD_JSON)
    return state.link.name, state


# For each way that a state is stored: its projection, and the maker of a key's name and a state.
SAMPLES = {
    "message": ("short_term", lambda name, text: (name, slot(text))),
    "task": ("working", lambda name, text: (name, Latest(task=text, expires_at=LATER))),
    "record": ("long_term", lambda name, text: (name, record(name, text))),
    "entity": ("semantic", _entity),
    "relationship": ("semantic", _relationship),
    "decision": ("semantic", lambda name, text: (name, _implied(text))),
    "document": ("keywords", lambda name, text: (name, document(text))),
    "passages": ("vectors", lambda name, text: (name, passages(*text.split(", ")))),
}


def _implied(text):
    return Implied(links=[Link(Ref("A", text), "B", Ref("C", "d"))])
