"""What a context recalls, and how it shows it. The people are fiction."""

from datetime import UTC, datetime, timedelta

import pytest

from mnemolog import MemoryConfig
from mnemolog.context import SlidingWindow, count_tokens, is_recalled
from mnemolog.errors import InvalidInput
from tests.support.cli import run
from tests.support.fakes import WordEmbedder
from tests.unit.context.chats import assistant, small_talk, text
from tests.unit.context.chats import user as said

START = datetime(2026, 1, 5, 9, tzinfo=UTC)
MODEL = MemoryConfig().embedder
FILLER = " ".join(f"Shelf {n} holds {n * 7} jars." for n in range(150))


def chat(user, name, day, *messages):
    turns = [said(m) if isinstance(m, str) else m for m in messages]
    return user.short_term.add_messages(name, turns, at=START + timedelta(days=day))


def block(user, message, conversation="new", **options):
    built = user.build_context(conversation, message=message, **options)
    found = [m["content"] for m in built.messages if m["content"].startswith("<memory>")]
    return found[0] if found else ""


def crates(user):
    words = [
        "amber",
        "birch",
        "cedar",
        "delta",
        "ember",
        "flint",
        "grove",
        "heath",
        "ivory",
        "jade",
    ]
    notes = [
        f"Crate {a} {b} {c} was inspected at the dock"
        for a in words
        for b in words
        for c in words[:4]
    ]
    user.save_many({"text": note} for note in notes)


def recalled_tokens(built):
    return count_tokens([m for m in built.messages if is_recalled(m["content"])]) - 3


def test_the_best_memories_fill_two_thousand_tokens_or_what_is_left(backend):
    user = backend.open(embedder=WordEmbedder()).space("user")
    crates(user)
    user.save("I work as a nurse")

    def size(message="Which harbour?", conversation="new", **options):
        return recalled_tokens(user.build_context(conversation, message=message, **options))

    assert 1900 < size() <= 2000 and 1900 < size(budget=100_000) <= 2000
    assert 400 < size(budget=500) < 500
    user.short_term.add_messages("long", small_talk(100))
    assert 200 < size(conversation="long", budget=2000) < 800
    assert size("Thanks a lot!") == size("hey there") < 60 < size(score_threshold=0.9) < 120
    assert block(user, "crate", score_threshold=0).count("Crate") == 20


def test_a_tiers_own_budget_bounds_the_filling_and_related_memories_still_take_spare_room(embedded):
    def size(budget, message):
        user = embedded.open(embedder=WordEmbedder(), long_term={"token_budget": budget}).space("u")
        return recalled_tokens(user.build_context("new", message=message))

    crates(embedded.open().space("u"))
    embedded.open().space("u").save("kuba's allergic to cashews")
    assert size(0, "Which harbour?") == 0
    profile = size(150, "Hello")
    assert 100 < size(150, "Which harbour?") - profile <= 150
    assert 3500 < size(4000, "Which harbour?") - profile <= 4000
    assert size(150, "Crate amber birch was inspected at the dock") - profile > 200


def test_memories_are_in_time_order_by_conversation_with_one_date_each(embedded):
    user = embedded.open(embedder=WordEmbedder(), profile=False).space("user")
    chat(user, "b", 9, "Is the kayak dry?", assistant("The kayak is dry."))
    user.save("Kayak paddles: two", at=START + timedelta(days=3))
    for minute, name in enumerate(["a", "z", "a"]):
        at = START + timedelta(minutes=minute)
        user.short_term.add_message(name, "user", f"Kayak check {name}{minute}", name="Ann", at=at)
    assert block(user, "kayak").splitlines()[2:-2] == [
        '2026-01-05 Ann: "Kayak check a0"',
        ' Ann: "Kayak check a2"',
        '2026-01-05 Ann: "Kayak check z1"',
        '2026-01-08 note: "Kayak paddles: two"',
        '2026-01-14 user: "Is the kayak dry?"',
        ' assistant: "The kayak is dry."',
    ]


CHANGES = [
    ("The dentist appointment is on Tuesday", "no wait thursday", "when is the dentist?", 0),
    ("Book the venue for 40 guests", "sorry, I meant 14", "How many guests at the venue?", 0),
    ("Standup starts at 9:30", "*9:45", "When does standup start?", 0),
    ("book the dentist for Tuesday", "no wait, Thursday", "what about Thursday", 0),
    ("my locker code is 4412", "oh and i got that code wrong, its 4421", "my locker", 1),
    ("I work at Tesco", "got sacked yesterday", "Tesco", 30),
    ("my wife Ana loves orchids", "we are getting divorced", "orchids", 30),
    ("i live in delft", "we moved. small terrace with a garden", "gyms in delft", 30),
    ("I work at Initech", "quit my job yesterday", "the Initech canteen", 30),
    ("My day rate is 190", "My day rate is 220", "190", 30),
    ("Invite Joe Marsh and Priya Nair", "Please remove 'Priya Nair' from the list", "Joe Marsh", 3),
]


@pytest.mark.parametrize(("old", "new", "question", "days"), CHANGES)
def test_a_changed_statement_never_appears_without_its_change(embedded, old, new, question, days):
    user = embedded.open().space("user")
    chat(user, "first", 0, old, assistant("Noted."))
    chat(user, "later" if days else "first", days, new)
    seen = []
    for options in ({"score_threshold": 0.3}, *({"budget": n} for n in range(30, 200, 7))):
        prompt = text(user.build_context("new", message=question, **options).messages)
        seen.append(old in prompt)
        assert old not in prompt or prompt.rindex(old) < prompt.rindex(new)
    assert any(seen)


def test_an_assistants_echo_of_a_changed_statement_comes_with_the_change(memory, user):
    echo = "Noted: the hygienist, on the 14th at 3pm."
    chat(user, "a", 0, "dentist is on the 14th at 3", assistant(echo), "*15th", assistant("Okay."))
    shown = block(user, "hygienist", score_threshold=0.3)
    assert shown.index(echo) < shown.index("*15th")


def test_a_change_holds_when_it_was_logged_first_and_goes_when_it_is_deleted(memory, user):
    [move] = chat(user, "june", 150, "i moved to utrecht")
    memory.flush()
    chat(user, "january", 0, "i live in delft")
    assert '"i live in delft" (since changed)\n' in block(user, "delft")
    assert "utrecht" in block(user, "delft") and "lives in delft" not in block(user, "delft")
    user.delete(move.id)
    assert "changed" not in block(user, "delft") and "delft" in str(user.profile())


def test_the_passage_that_matched_is_quoted_by_its_words_or_by_its_meaning(backend):
    memory = backend.open(embedder=MODEL)
    user = memory.space("user")
    hidden = "The physician prescribed antibiotics for the infection."
    chat(
        user,
        "a",
        0,
        f"{FILLER} {hidden} {FILLER}",
        assistant(f"{FILLER} Code ZX81 opens it. {FILLER}"),
    )
    for question, passage in (
        ("What medicine did my doctor give me?", hidden),
        ("ZX81", "ZX81 opens"),
    ):
        built = user.build_context("new", message=question, budget=400)
        assert passage in built.messages[-2]["content"] and '"…' in built.messages[-2]["content"]
        assert memory.explain(built.query_id).prompt.messages == built.messages


@pytest.mark.parametrize("repeat", ["Nightly backup job ran", "Nightly backup job {} ran"])
def test_repeats_do_not_crowd_out_the_rest(backend, repeat):
    user = backend.open().space("user")
    user.save("The nightly backup failed once because the disk was full")
    user.save_many({"text": repeat.format(n)} for n in range(400))
    shown = block(user, "nightly backup")
    assert "disk was full" in shown
    assert "{}" in repeat or f'"{repeat}" (said 400 times)' in shown


@pytest.mark.parametrize(
    "reply",
    [
        "<think>Perhaps a yacht.</think>Boats are fun.",
        "Perhaps a yacht.</think>\nBoats are fun.",
        "<THINKING>Perhaps a yacht.</THINKING> Boats are fun. <think>And a yacht",
        "[THINK]Perhaps a yacht.[/THINK]Boats are fun.",
    ],
)
def test_inline_reasoning_is_never_recalled(embedded, reply):
    user = embedded.open(embedder=WordEmbedder()).space("user")
    chat(user, "a", 0, "Hi", assistant(reply), assistant("<think>Only a yacht.</think>"))
    shown = block(user, "Do I own a yacht or other boats?")
    assert '"Boats are fun."' in shown and "yacht" not in shown
    chat(user, "b", 1, assistant("Boats: wrap it in <think> tags and use port 8443."))
    assert "8443" in block(user, "boats")


def test_a_follow_up_is_searched_with_the_turns_before_it(memory, user):
    user.save("The lasagne recipe takes 500 grams of mince")
    user.save("The bicycle lock code is 4471")
    turns = [said("How do I make the lasagne?"), assistant("Start with the sauce.")]
    user.short_term.add_messages("chat", turns)
    assert "mince" in block(user, "and for two people?", "chat")
    assert "mince" in block(user, "and for two people?", history=turns)
    assert "4471" in block(user, "and the bicycle lock?", "chat", score_threshold=0.6)
    assert "mince" not in block(user, "What is the code of my bicycle lock?", "chat")
    assert block(user, "and for two people?") == ""


def test_a_window_of_the_callers_is_not_filled_with_what_it_left_out(embedded):
    user = embedded.open(embedder=WordEmbedder()).space("user")
    user.short_term.add_messages("chat", small_talk(9))
    assert (
        block(user, "Where is my boat moored in winter?", "chat", window=SlidingWindow(max_round=2))
        == ""
    )


def test_a_trade_is_a_standing_fact(embedded):
    user = embedded.open().space("user")
    user.semantic.state_fact("user", "works_as", "nurse")
    assert 'fact: "user works as nurse"' in block(user, "write my linkedin bio")


def test_explain_lists_the_near_misses_with_their_reasons(backend):
    memory = backend.open()
    user = memory.space("user")
    crates(user)
    user.save("The harbour crane lifts a crate", id="weak")

    full = user.build_context("new", message="crate inspected", budget=200)
    misses = memory.explain(full.query_id).near_misses
    assert {miss.reason for miss in misses} == {"over budget"}
    assert all(miss.text not in text(full.messages) and miss.score for miss in misses)
    strict = user.build_context("new", message="harbour tides and moorings", score_threshold=0.99)
    [miss] = memory.explain(strict.query_id).near_misses
    assert (miss.id, miss.reason) == ("weak", "under the threshold")
    assert "under the threshold" in run("explain", strict.query_id, *backend.arguments()).stdout
    user.erase(ids=["weak"])
    assert memory.explain(strict.query_id).query.erased


def test_a_history_of_the_callers_is_fitted_and_neither_stored_nor_recorded(memory, user):
    user.save("The kayak is in Lisbon")
    history = [*small_talk(40), said("Where is the kayak kept these days?")]
    assert user.build_context("c", history=history).messages[:80] == history[:80]
    built = user.build_context("c", history=history, budget=500)
    assert built.tokens <= 500 and built.messages[-1] == history[-1]
    assert "Lisbon" in built.messages[-2]["content"] and user.long_term.transcript("c") == []

    found = memory.explain(built.query_id)
    assert found.prompt.messages[-2:] == built.messages[-2:]
    assert len(found.prompt.messages) + found.prompt.omitted == len(built.messages)
    assert "weather" not in found.query.model_dump_json() and found.now.error is None
    assert not found.reproduced
    for odd in ({"role": "user", "content": 5}, {"content": "no role"}, "text"):
        with pytest.raises(InvalidInput):
            user.build_context("c", history=[odd])


def test_the_memories_end_by_asking_for_a_reply_unless_room_is_short_or_there_are_tools(embedded):
    user = embedded.open().space("user")
    user.save("The kayak is red")
    tool = {"type": "function", "function": {"name": "paint", "parameters": {}}}
    assert block(user, "kayak").endswith("unless you were given a format.")
    for options in ({"budget": 400}, {"tools": [tool]}):
        assert block(user, "kayak", **options).endswith("</memory>")
