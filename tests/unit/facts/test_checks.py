"""How far a chat model's fact is believed. All the texts are fiction."""

from datetime import date

import pytest

from mnemolog.enrichers.facts.checks import check
from mnemolog.enrichers.prompts import Passage, Proposed, Turn


def verdict(text, fact):
    """`text` may begin with the assistant's turn and a bar."""
    *asked, text = text.split("|")
    passage = Passage("user", text, date(2025, 6, 1), [Turn("assistant", each) for each in asked])
    names = ("subject", "predicate", "object", "action")
    found = check(Proposed(**dict(zip(names, fact.split("|"), strict=False)), quote=text), passage)
    if found:
        assert found[0].quote in text
    return found and f"{found[1]}: {found[0]}"


@pytest.mark.parametrize(
    ("text", "fact", "kept"),
    [
        ("Home is Oslo", "user|Lives In|oslo", "user lives_in Oslo"),
        ("I live with my sister in Leeds", "I|lives_in|Leeds", "user lives_in Leeds"),
        ("first week at bolt went fine", "user|works_at|bolt", "user works_at bolt"),
        ("Where do you live?|Lisbon", "user|lives_in|Lisbon", "user lives_in Lisbon"),
        ("What do you do?|welder", "user|works_as|welder", "user works_as welder"),
        ("What's your dog called?|Rex", "user|has_dog|Rex", "user has_dog Rex"),
        ("my mum lives in Leeds", "user's mother|lives_in|Leeds", "user's mum lives_in Leeds"),
        ("Mum is allergic to cats", "mum|allergic_to|cats", "user's mum allergic_to cats"),
        ("Ann called. She works at Bolt now", "Ann|works_at|Bolt", "Ann works_at Bolt"),
        ("Can my dog Rex eat plums?", "user|has_dog|Rex", "user has_dog Rex"),
        ("I take warfarin every day", "user|takes|warfarin", "user takes warfarin"),
        ('My favourite book is "Dune".', "user|favorite_book|Dune", "user favorite_book Dune"),
        ("I hate films with gore", "user|dislikes|films", "user dislikes films with gore"),
        ("We're up in Tromso now.", "user|lives_in|Tromso", "user lives_in Tromso"),
        ("I left Oslo and moved to Lima", "user|lives_in|Lima", "user lives_in Lima"),
        ("I left Acme for Bolt", "user|works_at|Bolt", "user works_at Bolt"),
        ("I quit Acme and joined Bolt", "user|works_at|Bolt", "user works_at Bolt"),
        ("Bolt hired me last week", "user|works_at|Bolt", "user works_at Bolt"),
        ("I teach at Harvard", "user|works_at|Harvard", "user works_at Harvard"),
        ("I'm a nurse", "user|works_as|nurse", "user works_as nurse"),
        ("I work as a sommelier", "user|works_as|sommelier", "user works_as sommelier"),
        ("I left Oslo for good", "user|lives_in|Oslo|end", "ended: user lives_in Oslo"),
        ("I no longer work for Acme", "user|works_at|Acme|end", "ended: user works_at Acme"),
        ("I quit my job", "user|works_at|Acme|end", "ended: user works_at *"),
        ("They let me go today", "user|works_at|Acme|end", "ended: user works_at *"),
        ("I sold my kayak", "user|owns|kayak|end", "ended: user owns kayak"),
        ("Rex died on Sunday", "user|has_dog|Rex|end", "ended: user has_dog Rex"),
    ],
)
def test_what_the_text_states_is_sure(text, fact, kept):
    assert verdict(text, fact) == f"sure: {kept}"


@pytest.mark.parametrize(
    ("text", "fact"),
    [
        ("We unpacked the last box in Porto", "user|lives_in|Porto"),
        ("The doctor says I have gout", "user|has_condition|gout"),
        ("I'm an actuary", "user|works_as|actuary"),
        ("I watched Coldplay live in Paris", "user|lives_in|Paris"),
        ("I joined Reddit", "user|works_at|Reddit"),
        ("Ich wohne jetzt in Wien", "user|lives_in|Wien"),
        ("Ich habe gekündigt", "user|works_at|Acme|end"),
        ("I throw pottery every weekend", "user|has_hobby|pottery"),
    ],
)
def test_what_can_be_neither_confirmed_nor_refuted_is_doubtful(text, fact):
    assert verdict(text, fact).startswith("doubtful")


@pytest.mark.parametrize(
    ("text", "fact"),
    [
        # The value does not suit.
        ("I'm vegetarian", "user|lives_in|vegetarian"),
        ("I live with my dog Biscuit", "user|lives_in|Biscuit"),
        ("I live in fear", "user|lives_in|fear"),
        ("I work as a nurse", "user|works_at|nurse"),
        ("I work at Bolt", "user|works_as|Bolt"),
        ("I work at Bolt", "user|lives_in|Bolt"),
        ("Where do you live?|vegetarian", "user|lives_in|vegetarian"),
        ("I live with my dog, Biscuit", "user|lives_in|Biscuit"),
        ("I came home to Biscuit", "user|lives_in|Biscuit"),
        ("I work with Sarah", "user|works_at|Sarah"),
        ("Where do you live?|why do you ask", "user|lives_in|ask"),
        ("Does Friday work for you?|Perfect", "user|works_at|Perfect"),
        ("What are you working on?|Kubernetes", "user|works_at|Kubernetes"),
        # It is said of someone else.
        ("My landlord lives in Spain", "user|lives_in|Spain"),
        ("My landlord loves jazz", "user|likes|jazz"),
        ("This works for Firefox", "user|works_at|Firefox"),
        ("The server is located in Frankfurt", "user|lives_in|Frankfurt"),
        ("Cost of living in Zurich is insane", "user|lives_in|Zurich"),
        ("Where is your hotel located?|Rome", "user|lives_in|Rome"),
        ("My sister lives in Leeds", "user|lives_in|Leeds"),
        ("Ann moved to Leeds", "user|lives_in|Leeds"),
        ("I live in Leeds, unlike Ann", "Ann|lives_in|Leeds"),
        ("Where does your sister live?|Leeds", "user|lives_in|Leeds"),
        ("Ann owns the billing code", "user|has_son|Ann"),
        # It is not asserted, or not of now.
        ("I visited Rome", "user|lives_in|Rome"),
        ("I'm in Rome for a conference", "user|lives_in|Rome"),
        ("Where do you want to go?|Rome", "user|lives_in|Rome"),
        ("Do I live in Rome?", "user|lives_in|Rome"),
        ("If I lived in Rome I'd be fat", "user|lives_in|Rome"),
        ("I don't live in Rome", "user|lives_in|Rome"),
        ("I used to live in Rome", "user|lives_in|Rome"),
        ("I moved to Rome in 2005", "user|lives_in|Rome"),
        ("I moved from Rome to Lima", "user|lives_in|Rome"),
        ("I'm moving to Rome next year", "user|lives_in|Rome"),
        ('He wrote "I live in Rome" on it', "user|lives_in|Rome"),
        ("Let's pretend. I live in Rome", "user|lives_in|Rome"),
        ("I'm working at Bolt today", "user|works_at|Bolt"),
        ("I have an interview at Bolt", "user|works_at|Bolt"),
        ("I turned down a job at Bolt", "user|works_at|Bolt"),
        ("I miss living in Rome", "user|lives_in|Rome"),
        ("I moved the meeting to Paris", "user|lives_in|Paris"),
        ("Ich wohne nicht in Paris", "user|lives_in|Paris"),
        ("I hate olives", "user|likes|olives"),
        ("I prefer tea over coffee", "user|prefers|coffee"),
        ("Tell me about jazz", "user|likes|jazz"),
        ("Bump the limit to 500", "user|set_limit|500"),
        # It is not in the text.
        ("Hello there", "user|lives_in|Rome"),
        ("I like tea", "Napoleon|likes|tea"),
        # Nothing has ended.
        ("The prime minister resigned", "user|works_at|Acme|end"),
        ("The old API was retired", "user|works_at|Acme|end"),
        ("The wifi at Acme died", "user|works_at|Acme|end"),
        ("I'm not in Oslo", "user|lives_in|Oslo|end"),
        ("I left Oslo this morning", "user|lives_in|Oslo|end"),
        ("I moved out of the way", "user|lives_in|Oslo|end"),
        ("I drove through Oslo down to the coast", "user|lives_in|Oslo|end"),
        ("I love my job", "user|works_at|Acme|end"),
        ("I almost quit my job", "user|works_at|Acme|end"),
        ("Should I quit my job?", "user|works_at|Acme|end"),
        ("My brother quit his job", "user|works_at|Acme|end"),
        ("I quit smoking", "user|works_at|Acme|end"),
        ("I left Acme at five", "user|works_at|Acme|end"),
        ("I don't like Acme", "user|works_at|Acme|end"),
        ("I live in Oslo", "user|lives_in|Oslo|end"),
    ],
)
def test_nothing_else_is_kept(text, fact):
    assert verdict(text, fact) is None
