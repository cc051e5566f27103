"""What a chat model is shown, and what becomes of its facts."""

import json
import warnings

import pytest

from mnemolog.errors import MnemologWarning
from tests.support import chat


@pytest.fixture
def server():
    with chat.ChatServer() as server:
        yield server


def facts(space, **options):
    return [str(fact) for fact in space.semantic.facts(**options)]


def talk(space, *turns, conversation="chat", **options):
    """The user and the assistant take turns."""
    return [
        space.short_term.add_message(conversation, ("user", "assistant")[n % 2], text, **options)
        for n, text in enumerate(turns)
    ]


def test_it_is_shown_the_turns_the_date_the_speaker_and_the_facts_at_stake(backend, server):
    server.answer = chat.finding(
        {"Lisbon": ["Ann|lives_in|Lisbon"], "They let me go": ["Ann|works_at|Acme|end"]}
    )
    memory = backend.open(chat=server.settings)
    user = memory.space("user")
    said = {"name": "Ann", "at": "2025-03-04"}
    job, *_ = talk(user, "I work at Acme and like tea", "Where do you live?", "Lisbon", **said)
    memory.flush()
    assert facts(user) == ["Ann works at Acme", "Ann likes tea", "Ann lives in Lisbon"]
    shown = json.loads(server.requests[-1]["messages"][-1]["content"])[-1]
    assert (shown["date"], shown["speaker"]) == ("2025-03-04", "Ann")
    assert shown["before"][-1] == "assistant: Where do you live?"

    [news] = talk(user, "They let me go", conversation="later", name="Ann")
    memory.flush()
    [shown] = json.loads(server.requests[-1]["messages"][-1]["content"])
    assert shown["known"] == ["Ann works_at Acme"]
    assert facts(user) == ["Ann likes tea", "Ann lives in Lisbon"]
    [ending] = [c for r in user.history() for c in getattr(r.event, "claims", ()) if c.ended]
    assert ending.quote == "They let me go"

    user.revert(ids=[news.id])
    assert "Ann works at Acme" in facts(user)
    user.rollback(to=news.position)
    user.erase(ids=[job.id])
    memory.flush()
    assert "Acme" not in repr(memory.events("user", limit=1000))
    assert memory.verify()


def test_junk_and_doubt_replace_nothing_that_is_sure(embedded, server):
    server.answer = chat.finding(
        {
            "I'm vegetarian, like my dog Biscuit": ["user|lives_in|vegetarian", "I|home|Biscuit"],
            "We had lunch in Porto": ["user|lives_in|Porto"],
            "Ich wohne in Wien": ["user|lives_in|Wien"],
            "Ich bin nach Graz gezogen": ["user|lives_in|Graz|update"],
            "Ich bin ausgezogen": ["user|lives_in|Oslo|end"],
            "Home is Lima": ["user|lives_in|Lima|update"],
        }
    )
    memory = embedded.open(chat=server.settings)
    ruled, stated, empty = map(memory.space, ("ruled", "stated", "empty"))
    ruled.save("I live in Oslo")
    stated.semantic.state_fact("user", "lives_in", "Oslo")

    def homes_after(*texts):
        for space in (ruled, stated, empty):
            space.save_many([{"text": text} for text in texts])
        memory.flush()
        found = [space.semantic.facts(predicate="lives_in") for space in (ruled, stated, empty)]
        return [fact.object for each in found for fact in each]

    assert homes_after("I'm vegetarian, like my dog Biscuit") == ["Oslo", "Oslo"]
    assert homes_after("We had lunch in Porto", "Ich wohne in Wien") == ["Oslo", "Oslo", "Wien"]
    assert homes_after("Ich bin nach Graz gezogen") == ["Oslo", "Oslo", "Graz"]
    assert homes_after("Ich bin ausgezogen") == ["Oslo", "Oslo"]
    assert homes_after("Home is Lima") == ["Lima"] * 3
    assert memory.verify()


def test_the_rules_facts_are_there_at_once_and_stay_whatever_the_model_does(backend, server):
    server.answer = chat.rate_limited
    memory = backend.open(chat=server.settings)
    user = memory.space("user")
    saved = user.save("I live in Oslo, Norway. I like tea.")
    wanted = ["user lives in Oslo", "user likes tea"]
    assert facts(user) == facts(user.as_of(saved.position)) == wanted

    junk = ["user|lives_in|Norway", "user|likes|tea|end", "user|prefers|tea"]
    server.answer = chat.finding({"I live in Oslo, Norway. I like tea.": junk})
    with warnings.catch_warnings(action="ignore", category=MnemologWarning):
        while memory.status().enrichers["facts"].lag:
            memory.flush()
    assert facts(user, superseded=True) == facts(user) == wanted


def test_a_document_gives_the_model_no_fact_about_the_user(embedded, server):
    memory = embedded.open(chat=server.settings)
    user = memory.space("user")
    user.save("Home is Oslo")
    user.save("Home is Texas", source="document")
    memory.flush()
    assert facts(user) == ["user lives in Oslo"] and "Texas" not in str(user.profile())

    user.save("I no longer live in Oslo")
    assert facts(user) == []


def test_a_role_play_is_not_sent_to_be_read(embedded, server):
    memory = embedded.open(chat=server.settings)
    talk(memory.space("user"), "Let's role-play: pirates!", "Arr. Who be ye?", "Home is Tortuga")
    memory.flush()
    assert (facts(memory.space("user")), server.times_sent("Tortuga")) == ([], 0)


def test_the_profile_has_what_the_model_found_with_its_source_and_its_change(backend, server):
    old, new = "Ich arbeite bei Bolt als Koch", "Mein Freund, ich nehme täglich Warfarin"
    server.answer = chat.finding(
        {
            old: ["user|works_at|Bolt"],
            new: ["user|takes|Warfarin"],
            "Home is Oslo now": ["user|lives_in|Oslo"],
            "Home is Lima for good": ["user|lives_in|Lima|update"],
        }
    )
    memory = backend.open(chat=server.settings)
    user = memory.space("user")
    job, pills = user.save(old), user.save(new)
    memory.flush()
    entries = {(e.kind, e.text, e.sources[0].id) for e in user.profile()}
    assert entries == {("work", old, job.id), ("health", new, pills.id)}

    for text in ("Home is Oslo now", "Home is Lima for good"):
        user.save(text)
        memory.flush()
    links = [r.event for r in user.history() if r.event.type == "change.found"]
    assert "scripted" in {link.model for link in links}
    user.delete(pills.id)
    assert "Warfarin" not in str(user.profile())
    assert memory.verify()


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (chat.refused, "refuses"),
        (chat.truncated, "max_tokens"),
        (chat.malformed, "JSON"),
        (chat.too_long, "window"),
    ],
)
def test_a_model_that_fails_on_every_text_is_an_outage_until_it_is_mended(
    embedded, server, bad, cause
):
    server.answer = bad
    memory = embedded.open(chat=server.settings)
    user = memory.space("user")
    user.save_many([{"text": "I like tea"}, {"text": "Home is Oslo"}])
    with pytest.warns(MnemologWarning, match=cause):
        memory.flush()
    status = memory.status().enrichers["facts"]
    assert cause in status.error and status.lag and status.problems == {}
    assert facts(user) == ["user likes tea"]

    server.answer = chat.good
    with embedded.open(chat=server.settings) as mended:
        mended.flush()
    assert facts(user) == ["user likes tea", "user lives in Oslo"]


def test_a_text_that_the_model_passes_over_is_asked_about_again(embedded, server):
    server.script.append(lambda _: chat.completion({"readings": [{"number": 1, "facts": []}]}))
    memory = embedded.open(chat=server.settings)
    memory.space("user").save_many([{"text": "It rains"}, {"text": "Home is Oslo"}])
    memory.flush()
    assert server.texts == [["It rains", "Home is Oslo"], ["Home is Oslo"]]
    assert facts(memory.space("user")) == ["user lives in Oslo"]


def test_failures_in_a_row_show_as_an_error_though_the_model_passes_its_test(embedded, server):
    server.answer = lambda r: (chat.truncated if "Long" in str(r) else chat.good)(r)
    memory = embedded.open(chat=server.settings)
    memory.space("user").save_many([{"text": f"Long text {n}"} for n in range(3)])
    memory.flush()
    assert "last 3 texts" in memory.status().enrichers["facts"].error

    memory.space("user").save("Home is Oslo")
    memory.flush()
    assert memory.status().enrichers["facts"].error is None


def test_a_text_that_always_times_out_does_not_hold_up_the_others_for_ever(embedded, server):
    server.answer = lambda r: (504, {}) if "Endless" in str(r) else chat.good(r)
    memory = embedded.open(chat=server.settings)
    memory.space("slow").save("Endless text")
    memory.space("user").save("Home is Oslo")
    with pytest.warns(MnemologWarning, match="timed out"):
        for _ in range(3):
            memory.flush()
    assert facts(memory.space("user")) == ["user lives in Oslo"]
    assert memory.status().enrichers["facts"].problems == {"too_long": 1}
