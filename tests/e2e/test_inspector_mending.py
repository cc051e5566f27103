"""What the inspector's Edit, Pin, Delete and Erase do to a memory, through its own routes."""

import pytest

from tests.support.serving import SpaceApi, api_of, refused


@pytest.fixture
def space(memory):
    with api_of(memory) as api:
        yield SpaceApi(api, "user")


def mend(space, action, kind, id, text=None):
    """Plan it, and carry that out."""
    asked = {"action": action, "kind": kind, "id": id}
    version = space.get("inspector/plan", **asked)["version"]
    return space.post("inspector/mend", asked, version=version, text=text)


def facts(user):
    return sorted(map(str, user.semantic.facts()))


def fact_of(user, value):
    return next(f.id for f in user.semantic.facts(superseded=True) if f.object == value)


@pytest.mark.parametrize(
    ("said", "value", "reworded", "others"),
    [
        ("I live in York, near the Yorks.", "Porto", "I live in Porto, near the Yorks.", []),
        ("I live in York", r"flat \1, 東京", r"I live in flat \1, 東京", []),
        (
            "I live in York and I work at York Hospital.",
            "Leeds",
            "I live in Leeds and I work at York Hospital.",
            ["user works at York Hospital"],
        ),
        (None, "Porto", None, []),
    ],
)
def test_a_corrected_fact_keeps_its_time_changes_no_other_and_goes_with_its_words(
    memory, user, space, said, value, reworded, others
):
    if said:
        user.save(said, id="home", at="2024-01-05")
    else:
        user.semantic.state_fact("user", "lives_in", "York", id="home", at="2024-01-05")
    before = user.semantic.facts()
    made = mend(space, "edit", "fact", fact_of(user, "York"), value)
    memory.flush()
    assert facts(user) == [f"user lives in {value}", *others]
    assert {fact.valid_from for fact in user.semantic.facts()} == {before[0].valid_from}
    assert [record.text for record in user.list()] == ([reworded] if said else [])
    assert memory.verify().ok
    undone = user.undo(made["positions"])
    assert user.semantic.facts() == before
    user.undo(undone)
    user.erase(ids=["home"])
    assert not [
        each
        for each in user.history()
        if each.event.type != "events.erased" and "live" in str(each)
    ]


def test_an_edit_brings_back_no_fact_that_was_deleted_or_had_ended(user, space):
    user.short_term.add_message("chat", "user", "I own a castle. I live in Oslo.", id="said")
    user.save("I work at Acme.", at="2020-01-01")
    user.save("I no longer work at Acme.", at="2021-01-01")
    mend(space, "retract", "fact", fact_of(user, "castle"))
    mend(space, "edit", "fact", fact_of(user, "Oslo"), "Lima")
    mend(space, "edit", "record", "said", "I own a castle. I live in Quito.")
    mend(space, "pin", "record", "said")
    mend(space, "edit", "fact", fact_of(user, "Acme"), "Acme Corp")
    assert facts(user) == ["user lives in Quito"]
    assert fact_of(user, "Acme Corp")


def test_a_pin_states_no_fact_lasts_as_its_words_do_and_goes_with_its_conversation(user, space):
    say = user.short_term.add_message
    say("old", "user", "I live in Porto", id="own", at="2024-01-05")
    say("old", "assistant", "I work at Acme", id="reply", at="2024-01-05")
    say("new", "user", "I live in Faro", at="2025-01-05")
    user.save("I live in Cairo", id="page", source="document", ttl=3600)
    for id in ("own", "reply", "page"):
        mend(space, "pin", "record", id)
    pins = [record for record in user.list() if record.pinned]
    assert [(pin.text, pin.expires_at) for pin in pins] == [
        ("I live in Porto", None),
        ('assistant: "I work at Acme"', None),
        ('document: "I live in Cairo"', user.get("page").expires_at),
    ]
    assert facts(user) == ["user lives in Faro"]
    mend(space, "erase", "conversation", "old")
    assert not [each for each in user.history() if "Porto" in str(each) or "Acme" in str(each)]


def test_no_pin_keeps_words_that_were_corrected(user, space):
    def pins():
        return [entry.text for entry in user.profile() if entry.kind == "pin"]

    say = user.short_term.add_message
    say("chat", "user", "Hello there. I am allergic to peanuts. What's for dinner?", id="own")
    mend(space, "pin", "fact", fact_of(user, "peanuts"))
    assert pins() == ["I am allergic to peanuts."]
    mend(space, "edit", "record", "own", "Hello there. I am allergic to shrimp.")
    assert pins() == []

    user.short_term.add_messages(
        "chat", [{"role": "user", "name": "Ana", "content": "I live in Oslo"}]
    )
    mend(space, "pin", "fact", fact_of(user, "Oslo"))
    mend(space, "edit", "fact", fact_of(user, "Oslo"), "Lima")
    assert pins() == ['Ana: "I live in Lima"']
    entry = space.get("inspector/profile")["items"][0]
    mend(space, "edit", "entry", entry["id"], "I live in Quito")
    assert pins() == ['Ana: "I live in Quito"']
    assert facts(user) == ["Ana lives in Quito", "user allergic to shrimp"]


@pytest.mark.parametrize(
    ("kind", "id"), [("record", "said"), ("conversation", "chat"), ("space", "user")]
)
@pytest.mark.slow("cluster")
def test_an_erase_takes_no_words_that_its_plan_did_not_see(user, space, kind, id):
    user.short_term.add_message("chat", "user", "Junk", id="said")
    asked = {"space": "user", "action": "erase", "kind": kind, "id": id}
    version = space.get("inspector/plan", **asked)["version"]
    user.update("said", text="Allergic to penicillin")
    answer = space.api.post("/v1/inspector/mend", params=asked, json={"version": version})
    refused(answer, 409, "SpaceMoved")
    assert user.get("said").text == "Allergic to penicillin"


@pytest.mark.slow("cluster")
def test_a_search_finds_all_that_a_prompt_may_quote(user, space):
    call = {"id": "1", "type": "function", "function": {"name": "f", "arguments": '"Zürich"'}}
    user.short_term.add_messages(
        "chat", [{"role": "assistant", "content": "On it", "tool_calls": [call]}]
    )
    user.long_term.store_decision("Where to?", result="Zu\u0308rich")
    user.save("A trip", metadata={"to": "Zürich"})
    for of, size in (("notes", 2), ("messages", 1)):
        found = space.get("inspector/records", of=of, q="zürich")["items"]
        assert ["Zürich" in row["text"] for row in found] == [True] * size
