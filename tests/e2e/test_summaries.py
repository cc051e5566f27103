import pytest

from mnemolog.context import SlidingWindow
from mnemolog.reads.context.record import reproduce
from tests.support import chat

SMALL = {"short_term": {"max_messages": 20}}
FILLER = "It is so and so. " * 8


def turns(numbers):
    return [
        {"id": f"{role}{n}", "role": role, "content": f"{words} ticket T{n}00. {FILLER}"}
        for n in numbers
        for role, words in (("user", "Please look at"), ("assistant", "I have closed"))
    ]


def summaries(memory):
    events = memory.events("user", limit=1000)
    return [event for _, event in events if event.type == "conversation.summarised"]


def prompt(user, budget=600, **options):
    return user.build_context("chat", budget=budget, **options)


def shown(context):
    blocks = [line for m in context.messages for line in m["content"].splitlines()]
    return [line for line in blocks if line.startswith("summary of earlier messages")]


def test_a_summary_is_ready_before_the_window_fills_and_wipes_no_turn(backend):
    memory = backend.open(**SMALL)
    user = memory.space("user")
    user.short_term.add_messages("chat", turns(range(1, 6)))
    memory.flush()
    assert summaries(memory) == []
    user.short_term.add_messages("chat", turns([6]))
    memory.flush()

    [summary] = summaries(memory)
    assert [origin.item for origin in summary.origins] == [m["id"] for m in turns(range(1, 5))]
    assert len(user.short_term.get_context("chat").messages) == len(user.list()) == 12
    assert (
        shown(prompt(user, budget=4000))
        == shown(prompt(user, window=SlidingWindow(max_round=2)))
        == []
    )
    built = prompt(user)
    assert "Please look at ticket T100." in shown(built)[0]
    said = [m["content"] for m in built.messages]
    assert all(message["content"] in said for message in turns([5, 6]))

    memory.flush()
    query = memory.queries("user")[-1].event
    assert (
        memory._engine.core.run(reproduce(memory._engine.parts, query)).messages == built.messages
    )

    user.erase(ids=["user1", "assistant1"])
    user.short_term.add_messages("chat", turns([7]))
    memory.flush()
    assert [("T100" in each.text, "T200" in each.text) for each in summaries(memory)] == [
        (False, True)
    ]
    user.delete("user2")
    assert "T200" not in str(shown(prompt(user)))
    assert memory.verify()


def test_a_model_rolls_the_summary_on_and_is_never_asked_twice(backend):
    with chat.ChatServer() as server:
        settings = SMALL | {"chat": server.settings, "facts": False}
        memory = backend.open(**settings)
        user = memory.space("user")
        for numbers in (range(1, 7), range(7, 11)):
            user.short_term.add_messages("chat", turns(numbers))
            memory.flush()
        assert "Start, then 8 messages, then 8 messages" in shown(prompt(user))[0]
        assert server.times_sent("T100") == 1

        backend.wipe()
        memory = backend.open(**settings)
        memory.flush()
        assert (len(server.requests), len(summaries(memory))) == (2, 2)
        assert memory.status().enrichers["summaries"].usage.total_tokens == 200

        # The summary before it stands, when one loses a message.
        memory.space("user").delete("user6")
        assert shown(prompt(memory.space("user")))[0].endswith('"Start, then 8 messages"')


@pytest.mark.parametrize("bad", [chat.refused, chat.truncated, chat.malformed])
def test_an_unusable_summary_is_replaced_by_an_extractive_one(embedded, bad):
    with chat.ChatServer() as server:
        server.answer = bad
        memory = embedded.open(**SMALL, chat=server.settings, facts=False)
        memory.space("user").short_term.add_messages("chat", turns(range(1, 7)))
        memory.flush()
    assert "T100" in summaries(memory)[0].text
    assert memory.status().enrichers["summaries"].problems == {bad.__name__: 1}


def test_a_long_import_is_summarised_in_bounded_runs_and_a_clear_ends_them(embedded):
    memory = embedded.open()
    user = memory.space("user")
    user.short_term.add_messages("chat", turns(range(1, 251)))
    built = prompt(user, budget=1500)
    assert shown(built) and built.tokens <= 1500
    assert [len(each.origins) for each in summaries(memory)] == [200, 200, 96]

    user.short_term.clear("chat")
    user.short_term.add_messages("chat", turns(range(300, 305)))
    built = prompt(user, budget=400)
    assert built.dropped and shown(built) == []


def test_a_message_that_the_model_scores_as_important_outlasts_newer_ones(backend):
    def is_kept(**settings):
        with backend.open(summaries=False, **settings) as memory:
            memory.flush()
            built = memory.space("user").build_context("chat", message="Next?", budget=1500)
        return "user20" in [entry.ref for entry in built.kept if entry.section == "conversation"]

    messages = turns(range(1, 61))
    messages[38]["content"] = "It is vital to keep the old logo."
    with backend.open(summaries=False) as memory:
        memory.space("user").short_term.add_messages("chat", messages)
    assert not is_kept()
    with chat.ChatServer() as server:
        assert is_kept(chat=server.settings)


@pytest.mark.parametrize("text", ["Turn 0", "Something else"])
def test_a_summary_goes_with_a_message_that_was_said_again_after_a_clear(embedded, text):
    memory = embedded.open(short_term={"max_messages": 10})
    user = memory.space("user")
    turns = [{"role": "user", "content": f"Turn {n}", "id": f"m{n}"} for n in range(12)]
    user.short_term.add_messages("chat", turns)
    memory.flush()
    assert memory.status().projections["long_term"].counts["summary"]
    user.short_term.clear("chat")
    user.short_term.add_message("chat", "user", text, id="m0")
    user.delete("m0")
    assert memory.verify().drift == []
