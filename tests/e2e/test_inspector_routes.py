"""The inspector's own routes: under the API's keys, and true to the client's view of the log."""

import re
from dataclasses import asdict
from functools import partial
from pathlib import Path

import pytest

from mnemolog.admin.pages import memories, points, timeline
from mnemolog.apps.http.routes import inspector as routes
from mnemolog.apps.inspector import pages
from mnemolog.history import folding, journal
from mnemolog.reads import views as reading
from tests.support.serving import SpaceApi, api_of, bearer, new_key, ok, refused

OF_A_QUERY = {f"/v1/inspector/{name}" for name in ("query", "prompt", "today")}
LISTS = ("timeline", "graph", "profile", "facts", "records")
ARGUMENTS = {
    "preview": {"to": 0},
    "event": {"item": "note"},
    "tier": {"name": "long_term"},
    "diff": {"start": 0},
    "search": {"query": "lives"},
    "family": {"forks": True},
    "transcript": {"id": "chat"},
    "subject": {"kind": "record", "id": "note"},
    "plan": {"action": "edit", "kind": "record", "id": "note"},
    "mend": {"action": "edit", "kind": "record", "id": "note"},
}


def whole_list(space, route, cursor, **filters):
    page = space.get(f"inspector/{route}", **filters)
    rows = page["items"]
    while page["next"]:
        page = space.get(f"inspector/{route}", **filters, **{cursor: page["next"]})
        rows += page["items"]
    return rows


def whole_timeline(space, **filters):
    return whole_list(space, "timeline", "before", **filters)


def test_every_route_needs_a_key_for_its_space(embedded):
    memory = embedded.open()
    memory.space("ours").save("I live in Lisbon", id="note")
    memory.space("ours").short_term.add_message("chat", "user", "Hello")
    memory.space("ours").fork("Zanzibar")
    memory.space("theirs").save("I live in Zanzibar", id="note")
    own = memory.space("ours").build_context("chat", message="Where do I live?").query_id
    joint = memory.spaces(["ours", "theirs"]).search("Zanzibar").query_id
    key, reader = (bearer(new_key(memory.config, role, "ours")) for role in ("write", "read"))
    with api_of(memory) as api:
        edit = ARGUMENTS["plan"] | {"space": "ours"}
        plan = ok(api.get("/v1/inspector/plan", params=edit, headers=key))
        bodies = {"trial": {"message": "lives"}, "mend": {"version": plan["version"], "text": "a"}}
        for path in {route.path for route in routes.router.routes} - OF_A_QUERY:
            name = path.rpartition("/")[2]
            call = partial(
                api.request, "POST" if name in bodies else "GET", path, json=bodies.get(name)
            )
            ours, theirs = (ARGUMENTS.get(name, {}) | {"space": s} for s in ("ours", "theirs"))
            refused(call(params=ours), 401, "Unauthorized")
            refused(call(params=theirs, headers=key), 403, "Forbidden")
            if name in ("plan", "mend", "preview"):
                refused(call(params=ours, headers=reader), 403, "Forbidden")
            if name in ("plan", "mend"):
                refused(call(params=ours | {"action": "erase"}, headers=key), 403, "Forbidden")
            assert "Zanzibar" not in str(ok(call(params=ours, headers=key)))

        for path in OF_A_QUERY:
            refused(api.get(path, params={"id": own}), 401, "Unauthorized")
            assert ok(api.get(path, params={"id": own}, headers=key))
            refused(api.get(path, params={"id": joint}, headers=key), 404, "NotFound")


def test_the_files_need_no_key_and_name_no_other_host(embedded):
    memory = embedded.open()
    new_key(memory.config, "read")
    with api_of(memory) as api:
        for path in pages.PATHS:
            response = api.get(path)
            assert response.status_code == 200
            assert "default-src 'none'" in response.headers["content-security-policy"]
            assert not re.search(r"https?://(?!www\.w3\.org/2000/svg)", response.text)
        refused(api.get("/inspector/pages.py"), 401, "Unauthorized")
    assert len(pages.PATHS) == len(list(Path(pages.__file__).parent.glob("static/**/*.*")))


def test_the_timeline_has_each_save_and_query_once_and_looking_adds_none(backend, monkeypatch):
    # So that a request stops before its page is full, now in one stream and now in the other.
    monkeypatch.setattr(timeline, "_STEP", 7)
    monkeypatch.setattr(timeline, "_STEPS", 5)
    memory = backend.open()
    user = memory.space("user")
    for batch in range(3):
        user.save_many({"text": f"Parcel {batch}-{n}", "source": f"job-{batch}"} for n in range(40))
        for n in range(20):
            user.get(f"missing-{batch}-{n}")
    user.revert(source="job-1")
    with api_of(memory) as api:
        space = SpaceApi(api, "user")
        assert space.get("inspector/search", query="parcel")["hits"]
        space.get("inspector/graph")
        rows = whole_timeline(space)
        saves = [row for row in rows if row["stream"] == "save"]
        assert [row["text"] for row in saves] == [
            f"Parcel {batch}-{n}" for batch in (2, 1, 0) for n in reversed(range(40))
        ]
        assert [row["counts"] for row in saves] == [True] * 40 + [False] * 40 + [True] * 40
        asked = [query.id for _, query in memory.queries("user")]
        assert len(asked) == 60
        assert [row["id"] for row in rows if row["stream"] == "query"] == asked[::-1]
        assert rows[0]["text"] == "Reverted 40 events"
        assert whole_timeline(space, source="job-0") == saves[80:]
        assert [row["text"] for row in whole_timeline(space, text="PARCEL 2-39")] == ["Parcel 2-39"]


def test_a_diff_or_a_preview_from_snapshots_is_the_clients(embedded, clock, monkeypatch):
    monkeypatch.setattr(folding, "STRIDE", 2)
    memory = embedded.open(clock=clock)
    user = memory.space("user")
    first = user.short_term.add_message("chat", "user", "I live in Porto", id="home")
    user.working.create_task("move", id="task")
    user.save("Likes tea", id="drink")
    user.save("Likes coffee", id="drink", source="sync")
    clock.advance(hours=2)
    user.save("I live in Lisbon", id="moved")
    user.revert(source="sync")
    user.rollback(to=first.position)
    user.short_term.add_message("later", "user", "I live in Faro", id="faro", source="chat")
    memory.flush()
    positions = [0, *(position for position, _ in memory.events("user"))]

    def ordered(changes):
        return sorted(changes, key=lambda change: (change["tier"], change["kind"], change["id"]))

    with api_of(memory) as api:
        space = SpaceApi(api, "user")
        for start in positions:
            for end in positions[::2]:
                shown = space.get("inspector/diff", start=start, end=end)["changes"]
                assert ordered(shown) == ordered(map(asdict, user.diff(start, end)))
        previews = [(user.rollback, {"to": position}) for position in (0, first.position)]
        for selection in ({"ids": ["home"]}, {"conversation": "later"}, {"source": "chat"}):
            previews.append((user.revert, selection))
        for undo, arguments in previews:
            shown = space.get("inspector/preview", **arguments)["changes"]
            assert shown
            assert ordered(shown) == ordered(map(asdict, undo(**arguments, dry_run=True).changes))


def test_what_is_erased_is_shown_no_more(embedded):
    memory = embedded.open()
    user = memory.space("user")
    user.save("I live in Zanzibar", id="note")
    user.search("Zanzibar")
    with api_of(memory) as api:
        space = SpaceApi(api, "user")

        def shown():
            pages = [space.get(f"inspector/{path}") for path in LISTS]
            pages += [space.get("inspector/tier", name=name) for name in ("long_term", "semantic")]
            return list(map(str, pages))

        assert all("Zanzibar" in page for page in shown())
        user.erase(ids=["note"])
        assert not any("Zanzibar" in page for page in shown())
        refused(api.get("/v1/inspector/event?space=user&item=note"), 404, "NotFound")


def test_the_slider_has_the_facts_that_as_of_has(embedded):
    memory = embedded.open()
    user = memory.space("user")
    # The first version is replaced before the rules can read it.
    first, _ = user.save_many({"text": f"I live in {c}", "id": "home"} for c in ("Porto", "Faro"))
    gone = user.save("I work at Acme", id="job")
    user.erase(ids=["job"])
    with api_of(memory) as api:
        for saved, city in ((first, "Porto"), (gone, "Faro")):
            tier = SpaceApi(api, "user").get("inspector/tier", name="semantic", at=saved.position)
            facts = user.as_of(saved.position).semantic.facts()
            assert [item["text"] for item in tier["items"]] == [f"user lives in {city}"]
            assert list(map(str, facts)) == [f"user lives in {city}"]


def test_no_view_of_a_large_space_reads_its_whole_history(backend, as_if_large, monkeypatch):
    memory = backend.open()
    user = memory.space("user")
    for n, city in enumerate(("Porto", "Faro", "Lisbon")):
        user.short_term.add_message(f"chat-{n}", "user", f"I live in {city}", id=city)
        user.working.create_task(f"errand-{n}")
        memory.flush()
        early = user.save(f"Parcel {n}", id="parcel")
    user.revert(ids=["Faro"])
    user.rollback(to=user.save("Likes tea").position)
    asked = user.build_context("chat-0", message="Where do I live?").query_id
    user.delete("parcel")
    memory.flush()
    views = [(name, {}) for name in (*LISTS, "conversations", "pulse", "family", "moment")]
    views += [("event", {"at": position}) for position, _ in memory.events("user")]
    views += [("subject", {"kind": "record", "id": "Porto"}), ("transcript", {"id": "chat-0"})]
    views += [("preview", {"position": early.position}), ("diff", {"start": early.position})]
    for name in ("short_term", "working", "long_term", "semantic"):
        views += [("tier", {"name": name}), ("tier", {"name": name, "at": early.position})]

    with api_of(memory) as api:
        space = SpaceApi(api, "user")

        def shown():
            pages = [space.get(f"inspector/{name}", **params) for name, params in views]
            pages += [ok(api.get(path, params={"id": asked})) for path in sorted(OF_A_QUERY)]
            for page in pages:
                page.update(
                    more=None, is_large=None, changes=sorted(map(str, page.get("changes", ())))
                )
            return pages, {position for position, *_ in space.get("inspector/stops")}

        pages, stops = shown()
        monkeypatch.setattr(points, "_SMALL", 1)
        monkeypatch.setattr(journal, "_read_on", lambda *_: pytest.fail("It read the whole space."))
        large_pages, large_stops = shown()
    assert large_pages == pages
    assert large_stops >= stops


def test_a_search_that_stops_short_goes_on_to_every_match(embedded, monkeypatch):
    monkeypatch.setattr(memories, "_STEP", 3)
    monkeypatch.setattr(memories, "_STEPS", 2)
    monkeypatch.setattr(memories, "_CONVERSATIONS_AT_ONCE", 2)
    memory = embedded.open()
    user = memory.space("user")
    user.save_many(
        {"text": f"{'Crème (a+b)' if n in (0, 1, 2, 19) else 'Tea'} {n}"} for n in range(30)
    )
    for day in (3, 9, 1, 7, 5):
        user.short_term.add_message(f"chat-{day}", "user", "Hello", at=f"2026-01-0{day}")
    with api_of(memory) as api:
        space = SpaceApi(api, "user")
        found = whole_list(space, "records", "start", q="(A+B) CRÈME", limit=2)
        assert [row["text"].split()[-1] for row in found] == ["19", "2", "1", "0"]
        chats = whole_list(space, "conversations", "start", limit=2)
        assert [row["id"] for row in chats] == [each.id for each in user.conversations()]


def test_stated_facts_about_the_person_come_before_any_number_of_others(embedded):
    memory = embedded.open()
    state = memory.space("ines").semantic.state_fact
    state("Ines", "lives_in", "Porto")
    for n in range(12):
        state("Ines", "allergic_to", f"nut {n}")
        state(f"Friend {n}", "lives_in", f"Town {n}")
        state("Ines", "likes", f"band {n}")
    with api_of(memory) as api:
        first = SpaceApi(api, "ines").get("inspector/facts", limit=2)
    assert ([fact["object"] for fact in first["items"]], first["total"]) == (
        ["nut 11", "Porto"],
        37,
    )


def test_a_trial_does_not_keep_a_conversation_alive(embedded, clock):
    memory = embedded.open(clock=clock)
    user = memory.space("user")
    user.short_term.add_message("chat", "user", "Hello")
    clock.advance(minutes=20)
    with api_of(memory) as api:
        tried = SpaceApi(api, "user").post("inspector/trial", message="Hi", conversation="chat")
    assert [message["content"] for message in tried["prompt"]["messages"]] == ["Hello", "Hi"]
    clock.advance(minutes=20)
    assert user.short_term.get_context("chat") is None


def test_an_address_that_was_mistyped_is_refused_or_finds_nothing(memory, user):
    user.save("Likes tea", id="note")
    last, nul = 2**63 - 1, "a\0b"
    with api_of(memory) as api:
        for route, params, status in [
            ("transcript", {"id": nul}, 422),
            ("transcript", {"id": "chat", "start": last}, 404),
            ("subject", {"kind": "record", "id": nul}, 422),
            ("subject", {"kind": "fact", "id": "note"}, 404),
            ("plan", {"action": "pin", "kind": "space", "id": "user"}, 422),
            ("preview", {"position": last + 1}, 422),
            ("preview", {"position": last}, 404),
            ("event", {"at": last}, 404),
            ("event", {"item": nul}, 404),
            ("timeline", {"before": f"{'9' * 19}:0", "source": nul}, 200),
            ("records", {"q": nul, "start": last}, 200),
            ("moment", {"at": last}, 200),
            ("tier", {"name": "semantic", "at": last}, 200),
            ("graph", {"around": nul}, 404),
        ]:
            answer = api.get(f"/v1/inspector/{route}", params=params | {"space": "user"})
            assert answer.status_code == status, (route, answer.text)


def test_an_old_prompt_whose_task_has_expired_needs_no_past_of_the_records(
    embedded, clock, as_if_large, monkeypatch
):
    memory = embedded.open(clock=clock)
    user = memory.space("user")
    user.working.create_task("errand", conversation="chat")
    built = user.build_context("chat", message="How is it going?")
    assert built.sections["task"]
    clock.advance(hours=2)
    user.save("Likes tea")
    monkeypatch.setattr(reading, "Overlay", None)
    monkeypatch.setattr(reading.Past, "_refolded", lambda *_: pytest.fail("It was refolded."))
    with api_of(memory) as api:
        shown = ok(api.get("/v1/inspector/prompt", params={"id": built.query_id}))
    assert shown["messages"] == built.messages
