"""A key for one space cannot read, explain or change another, on any route."""

from types import SimpleNamespace

import pytest

from mnemolog.apps.access.keys import ROLES
from tests.e2e.test_extensions import WORDS
from tests.support.embedded import EmbeddedTestBackend
from tests.support.serving import api_of, bearer, new_key, ok, refused

SECRET = "zanzibar"
TASK = {"task_id": "task"}
CHAT = {"conversation": "chat"}
ENTITY = {"entity_type": "Person", "entity_id": "boss"}
LINK = {"from_type": "Person", "from_id": "boss", "to_type": "Person", "to_id": "boss"}
SAID = [{"role": "user", "content": "Hello"}]

# For each route: the least role that may call it, and a valid query string or body.
IN_A_SPACE = {
    "GET records": ("read", {}),
    "GET conversations": ("read", {}),
    "GET record": ("read", {"id": "note"}),
    "POST search": ("read", {"query": "lives"}),
    "POST search/batch": ("read", {"queries": ["lives"]}),
    "GET profile": ("read", {}),
    "GET states": ("read", {"kind": "word"}),
    "POST context": ("read", CHAT | {"message": "lives"}),
    "GET short-term/conversation": ("read", CHAT),
    "GET working/task": ("read", TASK),
    "POST long-term/decisions/search": ("read", {"query": "move"}),
    "GET long-term/transcript": ("read", CHAT),
    "GET semantic/entity": ("read", ENTITY),
    "GET semantic/related": ("read", ENTITY),
    "POST semantic/related/batch": ("read", {"entities": [["Person", "boss"]]}),
    "POST semantic/decision-patterns": ("read", {"decision_type": "move"}),
    "GET semantic/facts": ("read", {}),
    "GET semantic/mentions": ("read", {"name": "Ada"}),
    "GET semantic/path": ("read", LINK),
    "GET semantic/graph": ("read", {}),
    "GET export": ("read", {"history": True, "queries": True}),
    "GET events": ("read", {}),
    "GET watch": ("read", {"after": 0, "timeout": 0}),
    "GET queries": ("read", {}),
    "GET replay": ("read", {}),
    "GET history": ("read", {"id": "note"}),
    "GET diff": ("read", {"start": 0}),
    "POST records": ("write", {"text": "a", "id": "note"}),
    "PATCH record": ("write", {"id": "note", "text": "b"}),
    "POST records/batch": ("write", {"notes": [{"text": "a"}]}),
    "POST short-term/messages": ("write", CHAT | {"messages": SAID}),
    "POST short-term/context": ("write", CHAT | {"context": {"a": 1}}),
    "POST working/tasks": ("write", {"task_type": "a"}),
    "POST working/task/status": ("write", TASK | {"status": "a"}),
    "POST working/task/skills": ("write", TASK | {"skill": "a"}),
    "POST working/task/errors": ("write", TASK | {"error": "a"}),
    "POST long-term/decisions": ("write", {"query": "a"}),
    "POST long-term/decisions/batch": ("write", {"decisions": [{"query": "a"}]}),
    "POST long-term/decisions/feedback": ("write", {"decision_id": "decision", "outcome": "a"}),
    "POST semantic/facts": ("write", {"subject": "a", "predicate": "likes", "object": "b"}),
    "POST semantic/reread": ("admin", {"dry_run": True}),
    "POST semantic/entities": ("write", ENTITY),
    "POST semantic/relationships": ("write", LINK | {"relationship_type": "IS"}),
    "DELETE record": ("write", {"id": "note"}),
    "DELETE short-term/conversation": ("write", CHAT),
    "DELETE working/task": ("write", TASK),
    "POST revert": ("write", {"ids": ["decision"]}),
    "POST rollback": ("write", {"to": 0}),
    "POST erase": ("admin", {"ids": ["note"]}),
    "POST erase-all": ("admin", {}),
}
IN_ALL_SPACES = {
    "GET status": ("read", {}),
    "GET /metrics": ("read", {}),
    "POST compare": ("admin", {"space": "ours", "limit": 1}),
    "POST retention": ("admin", {"dry_run": True}),
    "POST flush": ("admin", {}),
    "POST rebuild": ("admin", {"name": "working"}),
    "POST switch-back": ("admin", {"name": "working"}),
    "POST verify": ("admin", {"spaces": ["ours"]}),
    "POST parked/retry": ("admin", {}),
}
FOR_ANY_KEY = {"GET spaces", "GET explain", "GET blame", "POST fit"}
# These need arguments that depend on the space, and have a test of their own.
APART = {"POST undo", "POST fork"}
PUBLIC = {"GET /health", "GET /ready"}


def fill(space, word):
    """Both spaces use the same ids, so only the space tells them apart."""
    space.save(f"Ada lives in {word.title()}", id="note")
    space.short_term.add_message("chat", "user", word)
    space.working.create_task(word, id="task")
    space.long_term.store_decision(
        f"move to {word}", None, [word], id="decision", decision_type="move", metrics=[word]
    )
    space.semantic.create_entity("Person", "boss", {"home": word})


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    backend = EmbeddedTestBackend(tmp_path_factory.mktemp("isolation"))
    with (
        backend.open(own={"projections": [WORDS]}, retention={"note": "9w"}) as memory,
        api_of(memory) as api,
    ):
        fill(memory.space("theirs"), SECRET)
        yield SimpleNamespace(
            api=api,
            memory=memory,
            ours={role: new_key(memory.config, role, "ours") for role in ROLES},
            all={role: new_key(memory.config, role) for role in ROLES},
        )


@pytest.fixture(autouse=True)
def theirs_is_untouched(served):
    fill(served.memory.space("ours"), "lisbon")
    served.memory.flush()
    before = served.memory.events("theirs")
    yield
    assert served.memory.events("theirs") == before


def call(served, key, route, arguments, **query):
    method, path = route.split()
    sent = {"json": arguments} if method in ("POST", "PATCH") else {}
    response = served.api.request(
        method,
        path if path.startswith("/") else f"/v1/{path}",
        params=query if sent else query | arguments,
        headers=bearer(key) if key else None,
        **sent,
    )
    assert SECRET not in response.text.lower()
    return response


def test_the_walk_knows_every_route(served):
    paths = ok(served.api.get("/openapi.json"))["paths"]
    routes = {f"{m.upper()} {path.removeprefix('/v1/')}" for path in paths for m in paths[path]}
    assert routes == {*IN_A_SPACE, *IN_ALL_SPACES, *FOR_ANY_KEY, *APART, *PUBLIC}
    for route in routes - PUBLIC:
        refused(call(served, None, route, {}, space="theirs"), 401, "Unauthorized")


def test_each_route_needs_its_space_and_its_role(served):
    admin = served.ours["admin"]
    for route, (role, arguments) in IN_A_SPACE.items():
        refused(call(served, admin, route, arguments, space="theirs"), 403, "Forbidden")
        for both in (["ours", "theirs"], ["theirs", "ours"]):
            assert call(served, admin, route, arguments, space=both).status_code in (403, 422)
        for lesser in ROLES[: ROLES.index(role)]:
            response = call(served, served.ours[lesser], route, arguments, space="ours")
            refused(response, 403, "Forbidden")
        assert call(served, served.ours[role], route, arguments, space="ours").status_code == 200


def test_the_whole_memory_needs_a_key_for_all_spaces(served):
    for route, (role, arguments) in IN_ALL_SPACES.items():
        lesser = [served.all[one] for one in ROLES[: ROLES.index(role)]]
        for key in (served.ours["admin"], *lesser):
            refused(call(served, key, route, arguments), 403, "Forbidden")
        assert call(served, served.all[role], route, arguments).status_code == 200


def test_no_side_door_shows_another_space(served):
    key, memory = served.ours["admin"], served.memory
    assert ok(call(served, key, "GET spaces", {}))["items"] == ["ours"]
    everywhere = ok(call(served, key, "POST search", {"query": "lives"}, all_spaces=True))
    assert {hit["space"] for hit in everywhere["hits"]} == {"ours"}
    sharing = call(served, key, "POST context", CHAT | {"shared": ["theirs"]}, space="ours")
    refused(sharing, 403, "Forbidden")

    foreign = [
        memory.space("theirs").search(SECRET).query_id,
        memory.spaces(["ours", "theirs"]).search(SECRET).query_id,
        memory.space("ours").build_context("chat", message=SECRET, shared=["theirs"]).query_id,
    ]
    absent = refused(call(served, key, "GET explain", {"query_id": "none"}), 404, "NotFound")
    listed = call(served, key, "GET queries", {"limit": 1000}, space="ours").text
    assert everywhere["query_id"] in listed
    ok(call(served, key, "GET explain", {"query_id": everywhere["query_id"]}))
    for query_id in foreign:
        assert query_id not in listed
        response = call(served, key, "GET explain", {"query_id": query_id})
        assert refused(response, 404, "NotFound") == absent
        allowed = served.api.get(
            "/v1/explain", params={"query_id": query_id}, headers=bearer(served.all["read"])
        )
        assert SECRET in str(ok(allowed))


def test_an_undo_a_fork_a_blame_and_a_watch_stay_within_the_key(served):
    key, theirs = served.ours["write"], served.memory.space("theirs")
    position = theirs.history("note")[0].position
    refused(
        call(served, key, "POST undo", {"position": position}, space="theirs"), 403, "Forbidden"
    )
    refused(call(served, key, "POST undo", {"position": position}, space="ours"), 404, "NotFound")
    own = {"position": served.memory.space("ours").save("a slip").position}
    refused(call(served, served.ours["read"], "POST undo", own, space="ours"), 403, "Forbidden")
    assert ok(call(served, key, "POST undo", own, space="ours"))["changes"]

    refused(call(served, key, "POST fork", {"name": "ours"}, space="theirs"), 403, "Forbidden")
    refused(call(served, key, "POST fork", {"name": "new"}, space="ours"), 403, "Forbidden")
    both = new_key(served.memory.config, "write", "ours", "new")
    assert ok(call(served, both, "POST fork", {"name": "new"}, space="ours"))["space"] == "new"
    served.memory.space("new").erase_all()

    asked = {"query_id": theirs.search("lives").query_id}
    refused(call(served, key, "GET blame", asked), 404, "NotFound")
    assert "Lisbon" in call(served, key, "GET watch", {"after": 0, "timeout": 0}).text
