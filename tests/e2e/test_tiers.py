"""Each tier's methods and defaults."""

from datetime import timedelta

import pytest

from mnemolog.errors import InvalidInput, NotFound, TierDisabled

CALL = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": "{}"}}
TURN = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": [{"type": "text", "text": "Weather?"}], "name": "Ana"},
    {"role": "assistant", "tool_calls": [CALL], "x-vendor": {"a": 1}},
    {"role": "tool", "tool_call_id": "c1", "content": ""},
    {"content": "Sunny.", "role": "assistant", "refusal": None},
]


def contents(user, conversation="chat"):
    context = user.short_term.get_context(conversation)
    return context and [message.content for message in context.messages]


def test_messages_come_back_as_given_from_the_window_and_the_transcript(user):
    ids = user.short_term.add_messages("chat", TURN).ids
    messages = user.short_term.get_context("chat").messages
    assert repr(messages) == repr(TURN)
    assert [message.id for message in messages] == ids
    assert (messages[1].role, messages[1].name, messages[1].text) == ("user", "Ana", "Weather?")

    records = user.long_term.transcript("chat")
    assert repr([record.message for record in records]) == repr(TURN)
    assert [record.kind for record in records] == ["system", "message", "tool", "tool", "message"]
    assert [r.text for r in user.long_term.transcript("chat", limit=1)] == ["Sunny."]
    for cursor in (records[2], records[2].id):
        assert user.long_term.transcript("chat", limit=1, before=cursor) == [records[1]]
    assert user.long_term.transcript("chat", before=records[0]) == []
    with pytest.raises(InvalidInput, match="needs a role"):
        user.short_term.add_message("chat", "robot", "Hello")


def test_the_window_keeps_the_last_fifty_and_follows_retries_replacements_and_deletes(user):
    messages = [{"role": "user", "content": f"m{n}"} for n in range(55)]
    ids = [f"m{n}" for n in range(55)]
    for _ in range(2):
        user.short_term.add_messages("chat", messages, ids=ids)
    assert contents(user) == ids[5:]
    assert len(user.list()) == 55

    user.short_term.add_message("chat", "user", "edited", id="m53")
    user.short_term.add_message("other", "user", "moved", id="m52")
    user.save("now a note", id="m51")
    user.delete("m54")
    assert contents(user) == [*ids[5:51], "edited"]
    assert contents(user, "other") == ["moved"]


def test_context_and_preferences_merge_until_the_conversation_is_cleared(user):
    user.short_term.add_message("chat", "user", "Hello", id="m")
    user.short_term.save_context("chat", {"topic": "trip", "step": 1}, preferences={"tone": "dry"})
    user.short_term.save_context("chat", {"step": 2})
    context = user.short_term.get_context("chat")
    assert (context.context, context.preferences) == ({"topic": "trip", "step": 2}, {"tone": "dry"})

    user.short_term.clear("chat")
    assert user.short_term.get_context("chat") is None
    assert user.get("m").text == "Hello"
    user.short_term.add_message("chat", "user", "Hello", id="m")
    assert contents(user) == ["Hello"]
    assert user.short_term.get_context("chat").context == {}

    # A late retry of a clear spares what has been said since.
    for text in ("Old", "New"):
        user.short_term.add_message("chat", "user", text)
        assert user.short_term.clear("chat", id="end", source="bot").id == "end"
    assert contents(user) == ["New"]
    assert user.build_context("chat", score_threshold=1).messages == [
        {"role": "user", "content": "New"}
    ]
    user.revert(source="bot")
    assert contents(user) == ["Hello", "Old", "New"]


def test_a_conversation_expires_thirty_minutes_after_its_last_read_or_write(backend, clock):
    memory = backend.open(clock=clock)
    user = memory.space("u")
    user.short_term.add_message("chat", "user", "Hello")
    began = clock.now
    for _ in range(6):
        clock.advance(minutes=29)
        for _ in range(3):
            assert contents(user) == ["Hello"]
    assert len(memory.events("u")) == 1 + 6
    context = user.short_term.get_context("chat")
    assert (context.created_at, context.last_accessed_at) == (began, clock.now)

    clock.advance(minutes=30)
    assert contents(user) is None
    user.short_term.add_message("chat", "user", "Again")
    assert contents(user) == ["Again"]
    assert [record.text for record in user.long_term.transcript("chat")] == ["Hello", "Again"]

    clock.advance(days=1)
    user.save("any later event collects what has expired")
    memory.flush()
    assert memory.status().projections["short_term"].counts == {}
    assert memory.verify().drift == []


def test_a_writer_whose_clock_is_far_behind_cannot_make_a_store_drift(backend, clock):
    memory = backend.open(clock=clock)
    memory.space("u").short_term.add_message("chat", "user", "Hello")
    clock.advance(hours=5)
    memory.space("u").save("collects the conversation")
    memory.flush()

    late = backend.open(clock=lambda: clock.now - timedelta(hours=4.9), short_term={"ttl": 86400})
    late.space("u").short_term.add_message("chat", "user", "Late")
    assert contents(memory.space("u")) == ["Hello", "Late"]
    assert memory.verify().drift == []


def test_changing_a_setting_does_not_change_a_rebuild(embedded):
    user = embedded.open(short_term={"max_messages": 2}).space("u")
    for text in "abc":
        user.short_term.add_message("chat", "user", text)
    embedded.wipe()
    assert contents(embedded.open().space("u")) == ["b", "c"]


def test_a_task_holds_enough_to_resume_and_expires_an_hour_after_its_last_write(backend, clock):
    working = backend.open(clock=clock).space("u").working
    working.create_task("report", id="t", conversation="chat")
    assert working.get_task("t").status == "pending"
    began = clock.now

    clock.advance(minutes=50)
    working.update_task_status("t", "running", current_step="fetch", intermediate_results={"a": 1})
    for _ in range(2):
        working.record_skill_execution("t", "sql", {"rows": []}, id="run-1")
        working.record_error("t", TimeoutError("slow"), id="error-1")
        working.create_task("report", id="t", conversation="chat")
    working.update_task_status("t", "retrying", intermediate_results={"b": 2})

    task = backend.open(clock=clock).space("u").working.get_task("t")
    assert (task.conversation, task.status, task.current_step) == ("chat", "retrying", "fetch")
    assert task.intermediate_results == {"a": 1, "b": 2}
    assert [(s.skill, s.result, s.at) for s in task.executed_skills] == [
        ("sql", {"rows": []}, clock.now)
    ]
    assert [(e.error, e.step) for e in task.errors] == [("TimeoutError: slow", "fetch")]
    assert (task.created_at, task.updated_at) == (began, clock.now)

    clock.advance(minutes=59)
    assert working.get_task("t")
    clock.advance(minutes=1)
    assert working.get_task("t") is None

    done = working.create_task("other").id
    assert working.clear(done, id="end").id == "end"
    assert working.get_task(done) is None


def test_each_step_of_a_task_can_be_reverted_by_its_source(embedded):
    user = embedded.open().space("u")
    user.working.create_task("report", id="t")
    before = user.working.get_task("t")
    user.working.update_task_status("t", "running", source="bot")
    user.working.record_skill_execution("t", "sql", source="bot")
    user.working.record_error("t", "slow", source="bot")
    user.working.clear("t", source="bot")
    user.revert(source="bot")
    assert user.working.get_task("t") == before


def test_a_write_to_something_absent_is_refused(embedded):
    memory = embedded.open()
    user = memory.space("u")
    user.save("a note, not a decision", id="n")
    with pytest.raises(NotFound, match="'t'"):
        user.working.update_task_status("t", "done")
    with pytest.raises(NotFound, match="'n'"):
        user.long_term.update_feedback("n", "good")
    assert len(memory.events("u")) == 1


def test_decisions_are_found_for_one_user_or_several_with_their_feedback(memory):
    ana, bo = memory.space("ana"), memory.space("bo")
    ana.save("A note about the price of kayaks")
    ana.long_term.store_decision("Raise the price?", {"region": "Iberia"}, ["forecast"], 5, id="d")
    ana.long_term.update_feedback("d", feedback="useful")
    ana.long_term.update_feedback("d", outcome={"revenue": 1.05})
    bo.long_term.store_decisions([{"query": "Cut the price?", "id": "e"}, {"query": "Hire?"}])

    (hit,) = ana.long_term.retrieve_similar_decisions("price")
    assert (hit.query, hit.skills_used, hit.result) == ("Raise the price?", ["forecast"], 5)
    assert (hit.feedback, hit.outcome) == ("useful", {"revenue": 1.05})
    assert [hit.id for hit in ana.long_term.retrieve_similar_decisions("Iberia")] == ["d"]
    both = memory.spaces(["ana", "bo"]).long_term.retrieve_similar_decisions("price")
    assert {(hit.space, hit.id) for hit in both} == {("ana", "d"), ("bo", "e")}


def test_the_graph_merges_properties_and_hides_a_relationship_until_both_ends_exist(user):
    graph = user.semantic
    graph.create_entity("Company", "acme", {"size": 10, "tags": {"a": []}})
    graph.create_entity("Company", "acme", {"size": 12})
    graph.create_relationship("Company", "acme", "BELONGS_TO", "Industry", "boats", {"since": 1})
    assert graph.find_related_entities("Company", "acme") == []
    assert graph.get_entity("Industry", "boats") is None

    graph.create_entity("Industry", "boats")
    graph.create_entity("Metric", "sales")
    graph.create_relationship("Company", "acme", "BELONGS_TO", "Industry", "boats", {"main": True})
    graph.create_relationship("Industry", "boats", "IMPACTS", "Metric", "sales")
    assert graph.get_entity("Company", "acme").properties == {"size": 12, "tags": {"a": []}}

    def related(*start, **walk):
        return [(e.id, e.depth) for e in graph.find_related_entities(*start, **walk)]

    (boats,) = graph.find_related_entities("Company", "acme", ["BELONGS_TO"])
    assert (boats.type, boats.relationship.properties) == ("Industry", {"since": 1, "main": True})
    assert related("Company", "acme", ["CAUSES"]) == []
    assert related("Company", "acme", depth=2) == [("boats", 1), ("sales", 2)]
    assert related("Company", "acme", depth=2, limit=1) == [("boats", 1)]
    assert related("Metric", "sales") == []
    assert related("Metric", "sales", direction="in") == [("boats", 1)]


def test_decision_patterns_count_skills_against_metrics(user):
    def decision(id, skills, metrics, region, kind="pricing"):
        return {
            "id": id,
            "query": "?",
            "context": {"region": region},
            "skills_used": skills,
            "metrics": metrics,
            "decision_type": kind,
        }

    def pairs(kind="pricing", context=None):
        return [
            (p.skill, p.metric, p.count)
            for p in user.semantic.infer_decision_pattern(kind, context)
        ]

    user.long_term.store_decisions(
        [
            decision("1", ["forecast", "survey"], ["revenue"], "EU"),
            decision("2", ["forecast"], ["revenue"], "US"),
            decision("3", [f"s{n}" for n in range(12)], ["cost"], "EU", kind="hiring"),
        ]
    )
    assert pairs() == [("forecast", "revenue", 2), ("survey", "revenue", 1)]
    assert pairs(context={"region": "US"}) == [("forecast", "revenue", 1)]
    assert len(pairs("hiring")) == 10

    user.delete("1")
    assert pairs() == [("forecast", "revenue", 1)]
    assert user.semantic.get_entity("Skill", "survey") is None


def test_a_tier_can_be_limited_and_one_that_is_off_says_how_to_turn_it_on(backend):
    off = dict.fromkeys(("working", "long_term", "semantic"), False)
    with backend.open(**off, short_term={"max_messages": 2}) as memory:
        user = memory.space("u")
        for text in "abc":
            user.short_term.add_message("chat", "user", text)
        assert contents(user) == ["b", "c"]
        assert len(user.build_context("chat").messages) == 2
        for tier, use in [
            ("working", lambda: user.working.create_task("report")),
            ("long_term", lambda: user.save("Hi")),
            ("long_term", lambda: user.search("Hi")),
            ("semantic", lambda: user.semantic.find_related_entities("Person", "p")),
        ]:
            with pytest.raises(TierDisabled, match=f"{tier}=True"):
                use()
    user = backend.open(short_term=False).space("u")
    assert len(user.list()) == 3
    for use in (lambda: user.short_term.add_message("chat", "user", "Hi"), lambda: contents(user)):
        with pytest.raises(TierDisabled, match="short_term=True"):
            use()


@pytest.mark.parametrize("again", ["Hello", "Something new"])
def test_an_id_used_again_after_a_clear_is_a_new_turn(embedded, again):
    user = embedded.open().space("u")
    user.short_term.add_message("chat", "user", "Hello", id="1")
    user.short_term.clear("chat")
    user.short_term.add_message("chat", "user", again, id="1")
    built = user.build_context("chat", message="Go on", budget=500)
    assert [message["content"] for message in built.messages] == [again, "Go on"]


def test_the_window_never_begins_with_a_result_whose_call_has_left_it(embedded):
    user = embedded.open(short_term={"max_messages": 2}).space("u")
    user.short_term.add_messages("chat", TURN)
    assert user.short_term.get_context("chat").messages == TURN[-1:]
