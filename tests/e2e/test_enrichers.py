"""The chat-model path, through the real openai client."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import pytest

from mnemolog import MemoryConfig, UsageMetrics
from mnemolog.enrichers import lease
from mnemolog.errors import ConfigError, MnemologWarning
from mnemolog.projections.base import Swap
from tests.support import chat


@pytest.fixture
def server():
    with chat.ChatServer() as server:
        yield server


def objects(space):
    return [fact.object for fact in space.semantic.facts()]


def notes(*texts):
    return [{"text": text} for text in texts]


def held(server):
    """Make the next call wait. Returns the events for its arrival and its release."""
    arrived, release = threading.Event(), threading.Event()

    def answer(request):
        arrived.set()
        release.wait(30)
        return chat.good(request)

    server.script.append(answer)
    return arrived, release


def test_a_model_reads_each_source_once_whatever_is_rebuilt_or_lost(backend, server):
    memory = backend.open(chat=server.settings)
    user = memory.space("user")
    saved = user.save_many(notes("Home is Oslo", "Nothing to see", "thanks!", "Home is Lima"))
    memory.flush()

    [request] = server.requests
    assert request["response_format"]["json_schema"]["strict"]
    assert server.times_sent("thanks!") == 0
    [fact] = user.semantic.facts()
    assert (fact.object, fact.sources[0].model) == ("Lima", "scripted")
    spent = UsageMetrics(
        total_tokens=100,
        prompt_tokens=80,
        cached_prompt_tokens=30,
        completion_tokens=20,
        successful_requests=1,
    )
    status = memory.status().enrichers["facts"]
    assert (memory.usage, status.usage, status.lag, status.error) == (spent, spent, 0, None)

    user.rollback(to=saved[0].position)
    assert objects(user) == ["Oslo"]
    user.rollback(to=saved.position)
    memory.flush()
    graph, events = user.semantic.graph(), memory.events("user")
    assert [each.end.id for each in graph.relationships] == ["Lima"]
    memory.rebuild("semantic")
    assert user.semantic.graph() == graph
    assert memory.verify()

    backend.wipe()
    memory = backend.open(chat=server.settings)
    memory.flush()
    assert (memory.space("user").semantic.graph(), memory.events("user")) == (graph, events)
    assert memory.status().enrichers["facts"].usage == spent
    assert len(server.requests) == 1


def test_a_rate_limit_is_retried_and_an_outage_shows_and_loses_nothing(backend, server):
    memory = backend.open(chat=server.settings)
    user = memory.space("user")
    server.script.append(chat.rate_limited)
    user.save("Home is Oslo")
    memory.flush()
    assert (objects(user), len(server.requests)) == (["Oslo"], 2)

    server.answer = chat.rate_limited
    user.save("Home is Lima")
    with pytest.warns(MnemologWarning, match="HTTP 429"):
        memory.flush()
    status = memory.status().enrichers["facts"]
    assert status.lag and "HTTP 429" in status.error
    assert objects(user) == ["Oslo"]

    memory.close()
    server.answer = chat.good
    memory = backend.open(chat=server.settings)
    memory.flush()
    assert objects(memory.space("user")) == ["Lima"]
    assert memory.status().enrichers["facts"].error is None


@pytest.mark.parametrize("bad", [chat.refused, chat.truncated, chat.malformed, chat.too_long])
def test_an_unusable_reply_costs_only_its_own_text_and_the_rules_step_in(embedded, server, bad):
    server.answer = lambda r: (bad if "jazz" in r["messages"][-1]["content"] else chat.good)(r)
    memory = embedded.open(chat=server.settings)
    memory.space("user").save_many(notes("I like jazz", "Home is Oslo"))
    memory.flush()

    facts = memory.space("user").semantic.facts()
    assert [(f.object, f.sources[0].model) for f in facts] == [("jazz", None), ("Oslo", "scripted")]
    status = memory.status().enrichers["facts"]
    assert (status.problems, status.error) == ({bad.__name__: 1}, None)
    logged = [e.event.usage for e in memory.events() if e.event.type == "facts.extracted"]
    assert sum(logged, UsageMetrics()) == memory.usage


def test_a_malformed_reply_is_asked_for_again(embedded, server):
    server.script.append(chat.malformed)
    memory = embedded.open(chat=server.settings)
    memory.space("user").save("Home is Oslo")
    memory.flush()
    assert objects(memory.space("user")) == ["Oslo"]
    assert memory.status().enrichers["facts"].problems == {}


def test_a_fact_that_its_source_does_not_bear_out_is_dropped(embedded, server):
    facts = [
        chat.fact("user", "lives_in", "Paris", "I live in Paris"),
        chat.fact("user", "lives_in", "Paris", "Home is Oslo"),
        chat.fact("Napoleon", "likes", "Oslo", "Home is Oslo"),
        chat.fact("user", "likes", "Os", "Home is Os"),
        chat.fact("user", "lives_in", "Rome", "Rome was hot"),
        chat.fact("user", "Lives In", "oslo", "home  is oslo"),
    ]
    server.answer = lambda _: chat.completion({"readings": [{"number": 1, "facts": facts}]})
    memory = embedded.open(chat=server.settings)
    memory.space("user").save("Home is Oslo. Rome was hot")
    memory.flush()

    [fact] = memory.space("user").semantic.facts(superseded=True)
    assert (str(fact), fact.sources[0].quote) == ("user lives in Oslo", "Home is Oslo.")
    assert memory.status().enrichers["facts"].problems == {"unfounded": 5}


def test_the_daily_cap_holds_across_a_wipe_and_lifts_at_midnight(embedded, server, clock):
    settings = {"chat": server.settings, "daily_token_cap": 100, "clock": clock}
    memory = embedded.open(**settings)
    memory.space("user").save("Home is Oslo")
    memory.flush()
    embedded.wipe()

    memory = embedded.open(**settings)
    memory.space("user").save("Home is Lima")
    with pytest.warns(MnemologWarning, match="daily cap"):
        memory.flush()
    assert (memory.status().enrichers["facts"].tokens_today, len(server.requests)) == (100, 1)

    clock.advance(days=1)
    memory.flush()
    assert objects(memory.space("user")) == ["Lima"]


def test_a_slow_model_holds_up_nothing_and_its_late_answer_obeys_a_rollback(backend, server):
    memory = backend.open(chat=server.settings)
    user = memory.space("user")
    start = user.save("ok")
    arrived, release = held(server)
    oslo = user.save("Home is Oslo")
    assert arrived.wait(30)

    assert user.search("Oslo")[0].id == oslo.id
    user.rollback(to=start.position)
    release.set()
    memory.flush()
    assert memory.events("user")[-1].event.type == "facts.extracted"
    assert objects(user) == []
    assert memory.verify()

    user.rollback(to=oslo.position)
    memory.flush()
    assert (objects(user), len(server.requests)) == (["Oslo"], 1)


def test_what_is_erased_is_not_sent_and_an_answer_about_it_is_not_kept(backend, server):
    memory = backend.open(chat=server.settings)
    user = memory.space("user")
    arrived, release = held(server)
    reading = user.save("Home is Oslo")
    assert arrived.wait(30)
    waiting = user.save("Home is Lima")

    user.erase(ids=[reading.id, waiting.id])
    release.set()
    memory.flush()
    assert server.times_sent("Lima") == 0
    assert [event.type for _, event in memory.events("user")] == ["events.erased"]


def test_workers_that_race_ask_once(backend, server):
    memories = [backend.open(chat=server.settings) for _ in range(3)]
    memories[0].space("user").save_many(notes(*(f"Home is Town{n}x" for n in range(35))))
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda memory: memory.flush(), memories))
    assert list(chain(*server.texts)) == [f"Home is Town{n}x" for n in range(35)]
    events = [event for _, event in memories[0].events("user", limit=1000)]
    readings = [
        (event.type, event.origins[0].item) for event in events[35:] if event.type != "change.found"
    ]
    assert len(set(readings)) == len(readings)
    assert sum(type == "facts.extracted" for type, _ in readings) == 35


def test_the_lock_of_a_worker_that_died_lapses(embedded, monkeypatch):
    monkeypatch.setattr(lease, "_LAPSE", 0.05)
    memory = embedded.open()
    store, left = (
        memory._engine.parts.workers.projector("semantic").store,
        "enricher/facts/rules/0/lock",
    )
    assert memory._engine.core.run(store.swap(Swap(left, None, "dead")))
    memory.space("user").save("I live in Oslo")
    assert objects(memory.space("user")) == ["Oslo"]
    assert memory._engine.core.run(store.registers([left])) == [None]


def test_a_model_that_is_set_later_says_what_it_will_read_and_adds_to_the_rules(
    embedded, server, caplog
):
    plain = embedded.open()
    plain.space("user").save_many(notes("I like tea. Home is Oslo", "thanks!", "It rains"))
    assert objects(plain.space("user")) == ["tea"]
    embedded.open(chat=server.settings).flush()
    assert objects(plain.space("user")) == ["tea", "Oslo"]

    embedded.wipe()
    embedded.open(chat=server.settings).flush()
    [said] = caplog.messages
    assert re.search(r"scripted is about to read 2 earlier .* about [\d,]+ tokens", said)


def test_the_chat_model_is_set_by_name_by_variables_or_not_at_all(monkeypatch):
    assert MemoryConfig(chat="gpt-4.1-mini").chat.model == "gpt-4.1-mini"
    assert MemoryConfig(chat=None).chat.build() is None
    monkeypatch.setenv("MNEMOLOG_CHAT__MODEL", "local")
    assert MemoryConfig.load().chat.build().name == "local"
    with pytest.raises(ConfigError, match="needs `model`"):
        MemoryConfig(chat="openai")
