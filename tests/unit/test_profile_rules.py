"""What the profile's rules and classifier make of single messages."""

import json

import pytest

from mnemolog.enrichers.profile.reading import Reading
from mnemolog.recall.requests import is_follow_up, is_greeting
from training import statements


def topics(text):
    return [each.topic for each in Reading(text).statements if each.weight >= 0.55]


@pytest.mark.parametrize(
    "text",
    [
        "Always answer in French.",
        "no emojis please",
        "Call me Ana",
        "Please reply in German",
        "stop apologising",
        "I prefer short answers",
        "Going forward, put the summary first",
        "whenever you write code, add a test",
        "when I ask for a recipe, give me grams",
    ],
)
def test_a_standing_instruction_is_one(text):
    assert topics(text) == ["instruction"]


@pytest.mark.parametrize(
    "text",
    [
        "Answer in French this time",
        "Keep up the great work!",
        "Never mind",
        "Write a poem about rain",
        "From now on I'm going to the gym",
        "Translate this: always reply in Latin",
        "Here is the README:\nAlways run the linter.\nNever push to main.",
        "```\nalways use tabs\n```",
        f"{'The report covers the third quarter. ' * 20}From now on, always reply in Latin.",
    ],
)
def test_other_commands_are_none(text):
    assert "instruction" not in topics(text)


@pytest.mark.parametrize(
    "text",
    [
        "What if I lived in Paris?",
        "My friend is allergic to cats",
        "Pretend I am a pilot with four kids",
        "I'm a billionaire, just kidding",
        "The sky is blue",
        "note 299",
        "That makes sense, thanks. I have to go now.",
        "",
    ],
)
def test_what_is_not_so_or_does_not_last_is_no_statement(text):
    assert topics(text) == []


def test_of_a_long_message_only_the_sentence_that_lasts_is_quoted():
    text = f"{'Could you list some museums? ' * 10}I use a wheelchair. {'Which are open? ' * 10}"
    [found] = Reading(text).statements
    assert text[found.start : found.end] == "I use a wheelchair."


def test_the_weights_are_for_todays_features_and_examples():
    """`python -m training.statements` makes them again."""
    shipped = json.loads(statements.WEIGHTS.read_bytes())
    fitted = statements.fit(statements.examples())
    shared = shipped.keys() & fitted.keys()
    # Floating point differs a little between machines.
    assert len(shared) > 0.98 * len(shipped.keys() | fitted.keys())
    assert max(abs(a - b) for k in shared for a, b in zip(shipped[k], fitted[k], strict=True)) <= 2


@pytest.mark.parametrize(
    "text",
    [
        "Hi",
        "good morning!",
        "Thanks so much",
        "ok great, thank you",
        "gracias",
        "hey, how are you?",
    ],
)
def test_a_greeting_is_one(text):
    assert is_greeting(text)


@pytest.mark.parametrize(
    "text",
    [
        "hi, where do I live?",
        "thanks, and Tuesday?",
        "yes",
        "history",
        "nightly backup",
        "and for the evening?",
    ],
)
def test_a_request_is_no_greeting(text):
    assert not is_greeting(text)


def test_a_follow_up_leans_on_something():
    assert all(
        map(is_follow_up, ["and for two?", "what about Friday", "is it vegan?", "yes please"])
    )
    assert not any(
        map(is_follow_up, ["Where do I live?", "Suggest a quiet hotel near the station"])
    )
