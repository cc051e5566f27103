"""The HTTP API gives what the client gives."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from mnemolog import errors
from mnemolog.apps.http.errors import refusal
from tests.support.fakes import WordEmbedder
from tests.support.serving import (
    SpaceApi,
    api_of,
    bearer,
    client,
    command,
    new_key,
    ok,
    refused,
    revoke,
)

JSON = {"Content-Type": "application/json"}
ODD_NAMES = ["a/b", "a%2Fb", ".", "..", "%", "a b", "a+b", " a", "a&space=b", "?#", "杭州", "a\nb"]


@pytest.fixture
def memory(embedded):
    return embedded.open()


@pytest.fixture
def api(memory):
    with api_of(memory) as api:
        yield api


@pytest.fixture
def ada(api):
    return SpaceApi(api, "ada")


def test_a_keyed_round_trip_works_on_each_backend(backend):
    memory = backend.open()
    key = new_key(memory.config, "admin", "ada")
    with api_of(memory, key) as api:
        assert ok(api.get("/ready")) == {"status": "ok"}
        ada = SpaceApi(api, "ada")
        note = {"text": "Owns a red kayak", "metadata": {"n": [1.5, None]}}
        first, again = (
            api.post("/v1/records?space=ada", json=note, headers={"Idempotency-Key": "k"})
            for _ in range(2)
        )
        saved = ok(first)
        assert (ok(again), again.headers["Idempotent-Replayed"]) == (saved, "true")
        ada.post("records", text="The kayak is sold", id="wrong")

        found = ada.post("search", query="red kayak")
        assert {key: found["hits"][0][key] for key in note} == note
        explained = ok(api.get("/v1/explain", params={"query_id": found["query_id"]}))
        assert explained["reproduced"]
        assert explained["returned"][0]["position"] == saved["position"]

        ada.post("rollback", to=saved["position"])
        assert ada.texts() == ["Owns a red kayak"]
        assert ada.post("erase", ids=[saved["id"]])["ids"] == [saved["id"]]
        assert ada.texts(as_of=saved["position"]) == []

        operator = bearer(new_key(memory.config, "read"))
        assert ok(api.get("/v1/status", headers=operator))["profile"] == backend.name
        refused(api.get("/v1/records?space=bob"), 403, "Forbidden")
        revoke(memory.config, key)
        refused(api.get("/v1/records?space=ada"), 401, "Unauthorized")


def test_any_name_survives_the_trip(api, memory):
    for name in ODD_NAMES:
        SpaceApi(api, name).post("records", text=f"<{name}>\0", id=name)
    for name in ODD_NAMES:
        space = SpaceApi(api, name)
        assert memory.space(name).get(name).text == f"<{name}>\0"
        assert space.get("record", id=name)["space"] == name
        page = space.get("records", limit=1)
        assert [record["id"] for record in page["items"]] == [name]
        assert space.texts(after=page["next"]) == []
        space.delete("record", id=name)
        assert memory.space(name).list() == []
    first = ok(api.get("/v1/spaces?limit=7"))
    rest = ok(api.get("/v1/spaces", params={"after": first["next"]}))
    assert (first["items"] + rest["items"], rest["next"]) == (sorted(ODD_NAMES), None)


def test_pages_hold_everything_once_even_if_the_last_record_is_erased(ada):
    texts = [f"note {n}" for n in range(5)]
    ids = ada.post("records/batch", notes=[{"text": text} for text in texts])["ids"]
    for route in ("records", "events", "history", "replay"):
        page = ada.get(route, limit=2)
        positions = [item["position"] for item in page["items"]]
        while page["next"]:
            page = ada.get(route, limit=2, after=page["next"])
            positions += [item["position"] for item in page["items"]]
        assert len(positions) == len(set(positions)) >= 5
        assert positions == sorted(positions)
    cursor = ada.get("records", limit=2)["next"]
    ada.post("erase", ids=[ids[1]])
    assert ada.texts(after=cursor) == texts[2:]


@pytest.mark.filterwarnings("ignore:In where")
def test_records_and_conversations_are_browsed(api, ada, memory):
    for n in range(4):
        said = {"id": f"m{n}", "at": f"2024-01-0{n + 1}T00:00:00.5Z", "metadata": {"n": n}}
        memory.space("ada").short_term.add_message(f"c{n % 3}", "user", f"kayak {n}", **said)
    asked = {"where": '{"n": {"$gt": 0}}', "newest_first": True, "limit": 2}
    assert ada.texts(**asked) == ["kayak 3", "kayak 2"]
    assert ada.texts(**asked, after=ada.get("records", **asked)["next"]) == ["kayak 1"]
    assert ada.texts(conversation="c0", since="2024-01-02T00:00:00Z") == ["kayak 3"]
    for bad in ("{n}", "[1]", '{"n": {"$in": 1}}'):
        refused(api.get("/v1/records", params={"space": "ada", "where": bad}), 422, "InvalidInput")
    mistyped = api.post("/v1/search?space=ada", json={"query": "a", "where": {"n": {"$gté": 1}}})
    assert "$gte" in mistyped.headers["Mnemolog-Warning"]
    built = ada.post("context", conversation="new", message="kayak?", where={"n": {"$lt": 1}})
    assert [n for n in range(4) if f"kayak {n}" in str(built["messages"])] == [0]

    first = ada.get("conversations", limit=2)
    assert [(c["id"], c["count"], c["opening"]) for c in first["items"]] == [
        ("c0", 2, "kayak 0"),
        ("c2", 1, "kayak 2"),
    ]
    ada.post("erase", ids=["m2"])
    assert [c["id"] for c in ada.get("conversations", after=first["next"])["items"]] == ["c1"]
    assert ada.get("conversations", after=f"{10**18 - 1}:x")["items"][0]["id"] == "c0"


def test_search_filters_and_reads_several_spaces(api, ada):
    ada.post("records", text="red kayak", metadata={"team": "a"}, at="2020-01-01T00:00:00Z")
    ada.post("records", text="blue kayak", metadata={"team": "b"})
    SpaceApi(api, "bob").post("records", text="green kayak")

    def found(params, **body):
        hits = ok(api.post(f"/v1/search?{params}", json={"query": "kayak"} | body))["hits"]
        return sorted(hit["text"].split()[0] for hit in hits)

    assert found("space=ada", where={"team": "b"}) == ["blue"]
    assert found("space=ada", until="2021-01-01T00:00:00Z") == ["red"]
    assert found("space=ada&as_of=1") == ["red"]
    assert found("space=ada&space=bob") == found("all_spaces=true") == ["blue", "green", "red"]
    results = ada.post("search/batch", queries=["red", "blue"])["items"]
    assert [result["hits"][0]["text"] for result in results] == ["red kayak", "blue kayak"]
    assert ada.get("queries")["items"][-1]["event"]["id"] == results[-1]["query_id"]


def test_a_conversation_comes_back_as_given_and_builds_a_context(api, ada):
    call = {"id": "c", "type": "function", "function": {"name": "f", "arguments": "{}"}}
    messages = [
        {"role": "user", "content": [{"type": "text", "text": "Hello"}]},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "42"},
    ]
    ids = ada.post("short-term/messages", conversation="chat", messages=messages)["ids"]
    ada.post("short-term/context", conversation="chat", preferences={"units": "metric"})
    window = ada.get("short-term/conversation", conversation="chat")
    assert {held["id"]: held["message"] for held in window["messages"]} == dict(
        zip(ids, messages, strict=True)
    )
    assert window["preferences"] == {"units": "metric"}

    SpaceApi(api, "team").post("records", text="The kayak is in the boathouse")
    turn = {"conversation": "chat", "message": "kayak boathouse?", "shared": ["team"]}
    built = ada.post("context", **turn, budget=500)
    assert messages[2] in built["messages"]
    assert "is in the boathouse" in str(built["messages"])
    explained = ok(api.get("/v1/explain", params={"query_id": built["query_id"]}))
    assert explained["prompt"]["messages"] == built["messages"]
    refused(api.post("/v1/context?space=ada", json=turn | {"budget": 1}), 422, "BudgetExceeded")

    turns = [{"role": "user", "content": str(n)} for n in range(4)]
    fitting = {"messages": turns, "window": {"type": "sliding", "max_round": 2}}
    assert ok(api.post("/v1/fit", json=fitting))["messages"] == turns[2:]

    ada.delete("short-term/conversation", conversation="chat")
    refused(api.get("/v1/short-term/conversation?space=ada&conversation=chat"), 404, "NotFound")
    transcript = ada.get("long-term/transcript", conversation="chat")["items"]
    assert [record["message"] for record in transcript] == messages


def test_a_task_keeps_its_progress(api, ada):
    task = ada.post("working/tasks", task_type="booking")["id"]
    ada.post("working/task/status", task_id=task, status="running", current_step=2)
    ada.post("working/task/skills", task_id=task, skill="find", result={"seats": 3})
    last = ada.post("working/task/errors", task_id=task, error="sold out")
    ada.delete("working/task", task_id=task)
    refused(api.get(f"/v1/working/task?space=ada&task_id={task}"), 404, "NotFound")
    was = ada.get("working/task", task_id=task, as_of=last["position"])
    assert (was["status"], was["executed_skills"][0]["result"]) == ("running", {"seats": 3})
    assert (was["errors"][0]["error"], was["errors"][0]["step"]) == ("sold out", 2)


def test_decisions_and_the_graph(ada):
    shared = {"decision_type": "price", "skills_used": ["forecast"], "metrics": ["margin"]}
    first = ada.post("long-term/decisions", query="Raise the fare?", **shared)["id"]
    ada.post("long-term/decisions/batch", decisions=[{"query": "Cut costs?"} | shared])
    ada.post("long-term/decisions/feedback", decision_id=first, outcome="good")
    hit = ada.post("long-term/decisions/search", query="fare")["hits"][0]
    assert (hit["id"], hit["outcome"]) == (first, "good")
    patterns = ada.post("semantic/decision-patterns", decision_type="price")["items"]
    assert patterns == [{"skill": "forecast", "metric": "margin", "count": 2}]

    acme = {"entity_type": "Company", "entity_id": "acme"}
    ada.post("semantic/entities", **acme, properties={"staff": 9})
    ada.post("semantic/entities", entity_type="Industry", entity_id="boats")
    ends = {"from_type": "Company", "from_id": "acme", "to_type": "Industry", "to_id": "boats"}
    ada.post("semantic/relationships", **ends, relationship_type="BELONGS_TO")
    assert ada.get("semantic/entity", **acme)["properties"] == {"staff": 9}
    (related,) = ada.get("semantic/related", **acme)["items"]
    assert related["id"] == "boats"
    assert related["path"][0]["start"] == {"type": "Company", "id": "acme"}
    assert ada.get("semantic/path", **ends)["items"] == related["path"]
    assert ada.get("semantic/graph", around="acme")["relationships"] == related["path"]


def test_facts_hold_for_a_time_and_name_their_sources(ada):
    ada.post("records", text="Ada lives in Oslo", id="then", at="2020-01-01T00:00:00Z")
    ada.post("semantic/facts", subject="Ada", predicate="lives_in", object="Lima")
    assert [fact["object"] for fact in ada.get("semantic/facts")["items"]] == ["Lima"]
    (was,) = ada.get("semantic/facts", subject="ada", valid_at="2021-01-01T00:00:00Z")["items"]
    assert (was["object"], was["sources"][0]["id"]) == ("Oslo", "then")
    first = ada.get("semantic/facts", superseded=True, limit=1)
    last = ada.get("semantic/facts", superseded=True, limit=1, after=first["next"])
    assert (first["items"], last["items"][0]["object"], last["next"]) == ([was], "Lima", None)
    assert ada.get("semantic/mentions", name="Oslo")["items"] == ["then"]


def test_the_past_can_be_read_compared_and_undone(ada):
    first = ada.post("records", text="tea", id="drink")["position"]
    ada.post("records", text="coffee", id="drink", source="bot")
    versions = ada.get("history", id="drink")["items"]
    assert [(one["text"], one["source"]) for one in versions] == [("tea", None), ("coffee", "bot")]
    assert ada.texts(as_of=versions[0]["recorded_at"]) == ada.texts(as_of=first) == ["tea"]
    (change,) = (c for c in ada.get("diff", start=first)["items"] if c["tier"] == "long_term")
    assert (change["before"]["text"], change["after"]["text"]) == ("tea", "coffee")

    assert ada.post("revert", source="bot", dry_run=True)["changes"][0]["after"]["text"] == "tea"
    assert ada.texts() == ["coffee"]
    undone = ada.post("revert", source="bot")
    assert ada.texts(min_position=undone["position"]) == ["tea"]
    ada.post("rollback", to=undone["undo"])
    assert ada.texts() == ["coffee"]
    ada.post("erase-all")
    assert "coffee" not in str(ada.get("events"))


def test_an_operator_can_look_after_the_tiers(api, ada):
    ada.post("records", text="tea")
    ok(api.post("/v1/flush"))
    ok(api.post("/v1/rebuild", json={"name": "long_term"}))
    tier = ok(api.get("/v1/status"))["projections"]["long_term"]
    assert (tier["generation"], tier["counts"]["record"]) == (2, 1)
    ok(api.post("/v1/switch-back", json={"name": "long_term"}))
    assert ok(api.get("/v1/status"))["projections"]["long_term"]["generation"] == 1
    assert ok(api.post("/v1/verify", json={}))["ok"]
    assert ok(api.post("/v1/parked/retry")) == {"items": []}


def test_bad_input_is_refused_in_one_shape_and_saves_nothing(api, memory):
    for body, hint in [
        (b"{", "JSON"),
        (b"\xff", "UTF-8"),
        (b"[" * 100_000, "nested"),
        (b'{"text": " "}', "some text"),
        (b'{"text": "\\ud800"}', "surrogate"),
        (b'{"text": "a", "\\ud800": 1}', "body"),
        (b'{"text": "a", "txet": 1}', "txet"),
        (b'{"text": "a", "at": "soon"}', "at must be"),
        (b'{"text": "a", "metadata": {"n": NaN}}', "NaN"),
    ]:
        response = api.post("/v1/records?space=ada", content=body, headers=JSON)
        assert hint in refused(response, 422, "InvalidInput")
    for query, hint in [
        ("", "space"),
        ("space=%ff", "UTF-8"),
        ("space=a%00", "NUL"),
        ("space=a&space=b", "once"),
        ("space=a&asof=1", "as_of"),
        ("space=a&as_of=soon", "time"),
    ]:
        assert hint in refused(api.get(f"/v1/records?{query}"), 422, "InvalidInput")
    refused(api.post("/v1/records?space=ada", data={"text": "a"}), 415, "NotJson")
    refused(api.get("/v1/records?space=ada&min_position=9"), 404, "NotFound")
    for field in (b'"model": "\\ud800"', b'"tools": [{"a": "\\ud800"}]'):
        turn = b'{"conversation": "c", %b}' % field
        refused(api.post("/v1/context?space=ada", content=turn, headers=JSON), 422, "InvalidInput")
    refused(api.get("/v1/nothing"), 404, "NoSuchRoute")
    refused(api.put("/v1/records"), 405, "NoSuchRoute")
    assert memory.events() == []


@pytest.mark.parametrize(
    ("error", "code"),
    [
        (errors.LimitExceeded, 422),
        (errors.TierDisabled, 409),
        (errors.SpaceParked, 409),
        (errors.ProjectionBehind, 503),
        (errors.SaveUncertain, 503),
        (errors.CorruptData, 500),
    ],
)
def test_an_error_has_its_code_and_only_an_outage_invites_a_retry(error, code):
    response = refusal(error("why"))
    assert (response.status_code, "Retry-After" in response.headers) == (code, code == 503)


def test_health_waits_for_neither_the_core_nor_a_model(backend):
    entered, release = threading.Event(), threading.Event()

    class Stuck(WordEmbedder):
        def embed(self, texts):
            entered.set()
            release.wait()
            return super().embed(texts)

    memory = backend.open(embedder=Stuck())
    with api_of(memory) as api, ThreadPoolExecutor(1) as pool:
        try:
            SpaceApi(api, "ada").post("records", text="red kayak")
            search = pool.submit(SpaceApi(api, "ada").post, "search", query="kayak")
            entered.wait()
            ok(api.get("/ready"))
            memory._engine.core._loop.call_soon_threadsafe(release.wait)
            ok(api.get("/health"))
            assert not search.done()
        finally:
            release.set()
        assert search.result()["hits"]
        memory.close()
        refused(api.get("/ready"), 503, "StoreUnavailable")
        ok(api.get("/health"))


def test_the_command_serves_64_clients_and_stops_cleanly(embedded):
    with command("serve", *embedded.arguments()) as (process, url), client(url) as api:
        assert url.startswith("http://127.0.0.1:")

        def turn(number):
            space = SpaceApi(api, f"user-{number % 8}")
            saved = space.post("records", text=f"word{number}")
            assert space.post("search", query=f"word{number}")["hits"][0]["id"] == saved["id"]

        with ThreadPoolExecutor(64) as pool:
            list(pool.map(turn, range(128)))
    assert process.returncode == 0
    memory = embedded.open()
    assert sum(len(memory.space(f"user-{n}").list()) for n in range(8)) == 128


def test_the_api_takes_what_the_python_methods_take(embedded):
    memory = embedded.open()
    user = memory.space("u")
    for name in "ab":
        user.semantic.create_entity("Place", name)
    user.semantic.create_relationship("Place", "a", "NEAR", "Place", "b")
    task = user.working.create_task("plan").id
    user.short_term.add_message("chat", "user", "Hello", name="Ada")
    with api_of(memory) as api:
        space = SpaceApi(api, "u")
        related = space.post("semantic/related/batch", entities=[["Place", "a"], ["Place", "b"]])
        assert [[each["id"] for each in found] for found in related["items"]] == [["b"], []]
        [record] = space.get("records")["items"]
        assert (record["role"], record["name"]) == ("user", "Ada")
        space.post("working/task/status", task_id=task, status="done", source="bot")
        assert space.delete("working/task", task_id=task, id="end", source="bot")["id"] == "end"
        space.delete("short-term/conversation", conversation="chat", source="bot")
        refused(api.get("/v1/records", params={"space": "u", "limit": 1001}), 422, "LimitExceeded")
    user.revert(source="bot")
    assert user.working.get_task(task).status == "pending"
    assert user.short_term.get_context("chat") is not None
