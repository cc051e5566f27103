from xml.etree import ElementTree

import pytest

from mnemolog.errors import InvalidInput, LimitExceeded, NotFound
from tests.support.cli import run, run_json

AWKWARD = 'a"] --> <b>&\x01\n%%{init}%%'


def fill(space):
    semantic = space.semantic
    semantic.create_entity("Company", "acme", {"name": "Acme Corp"})
    semantic.create_entity("Industry", "mining")
    semantic.create_entity("Metric", "copper")
    semantic.create_entity("Event", "alone")
    semantic.create_relationship("Company", "acme", "BELONGS_TO", "Industry", "mining")
    semantic.create_relationship("Metric", "copper", "IMPACTS", "Industry", "mining", {"by": 2})
    space.save("Ann works at Acme Corp")
    return semantic


def test_walks_paths_and_batches_cross_declared_and_extracted_edges(memory, user, monkeypatch):
    semantic = fill(user)

    far = semantic.find_related_entities("Person", "ann", depth=3, direction="both")
    assert [(e.id, e.depth) for e in far] == [("acme", 1), ("mining", 2), ("copper", 3)]
    path = semantic.find_path("Person", "Ann", "Metric", "copper")
    assert [step.type for step in path] == ["WORKS_AT", "BELONGS_TO", "IMPACTS"]
    assert semantic.find_path("Person", "Ann", "Metric", "copper", direction="out") is None
    assert semantic.find_path("Person", "Ann", "Metric", "copper", depth=2) is None
    assert semantic.find_path("Person", "Ann", "Event", "alone") is None
    batch = [("Industry", "mining"), ("Company", "nobody"), ("Company", "ACME CORP")]
    found = semantic.find_related_many(batch, direction="in")
    assert [[e.id for e in each] for each in found] == [["acme", "copper"], [], ["Ann"]]

    near = semantic.graph("Acme Corp", depth=1)
    assert ([e.id for e in near.entities], near.truncated) == (["acme", "mining", "Ann"], False)
    assert len(near.relationships) == 2
    assert semantic.graph(limit=4).truncated

    assert near.to_mermaid().count("-->") == 2

    # A repeat is answered from the cache, but not after a write.
    with monkeypatch.context() as patch:
        patch.setattr(memory._engine.parts.workers.projector("semantic").store, "edges", None)
        assert semantic.find_path("Person", "Ann", "Metric", "copper") == path
    user.save("Ann works at Globex")
    assert semantic.find_path("Person", "Ann", "Metric", "copper") is None


def test_bad_walks_are_refused(embedded):
    semantic = embedded.open().space("user").semantic
    with pytest.raises(InvalidInput, match="pairs"):
        semantic.find_related_many(["ab"])
    with pytest.raises(LimitExceeded):
        semantic.find_related_many([("a", "b")] * 1001)
    with pytest.raises(LimitExceeded):
        semantic.find_path("a", "b", "c", "d", depth=11)
    with pytest.raises(NotFound):
        semantic.graph("nobody")


def test_the_command_prints_a_neighbourhood_and_exports_names_as_text(embedded):
    memory = embedded.open()
    fill(memory.space("user")).state_fact("Ann", "likes", AWKWARD)
    memory.close()
    command = ["graph", "--space", "user", *embedded.arguments()]

    printed = run(*command, "mining", "--depth", "1").stdout
    assert "copper (Metric)" in printed and "Ann" not in printed
    assert printed.endswith("3 entities, 2 relationships.\n")
    assert len(run_json(*command)["entities"]) == 6
    assert "No entity" in run(*command, "nobody", exit_code=1).stderr

    mermaid = run(*command, "ann", "--depth", "1", "--format", "mermaid").stdout.splitlines()
    assert mermaid[:2] == ["flowchart LR", '    n0["Ann (Person)"]']
    assert [line.count('"') for line in mermaid[1:]] == [2] * 5
    assert not set("<&%\x01") & set("".join(mermaid))

    root = ElementTree.fromstring(run(*command, "--format", "graphml").stdout)
    names = [data.text for data in root.findall(".//{*}node/{*}data[@key='name']")]
    assert len(names) == 6 and AWKWARD.replace("\x01", "\ufffd") in names
    assert len(root.findall(".//{*}edge")) == 4
