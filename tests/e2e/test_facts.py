from datetime import UTC, datetime

import pytest

from mnemolog.context.recalled import CLOSING, OPENING
from mnemolog.errors import InvalidInput


def month(number):
    return datetime(2025, number, 10, tzinfo=UTC)


def objects(space, *arguments, **options):
    return [fact.object for fact in space.semantic.facts(*arguments, **options)]


def homes(space):
    return [e.id for e in space.semantic.find_related_entities("Person", "user", ["LIVES_IN"])]


def test_a_fact_is_superseded_by_time_and_returns_when_its_successor_goes(memory, user):
    oslo = user.save("Lives in Oslo", at=month(1))
    lima = user.save("I live in Lima now.", at=month(6))
    rome = user.short_term.add_message("chat", "user", "I moved to Rome", at=month(3))

    [now] = user.semantic.facts()
    assert (now.subject, now.predicate, now.object) == ("user", "lives_in", "Lima")
    assert [(s.id, s.quote) for s in now.sources] == [(lima.id, "I live in Lima now.")]
    [then] = user.semantic.facts(valid_at=month(2))
    assert (then.object, then.valid_from, then.valid_to) == ("Oslo", month(1), month(3))
    assert objects(user, superseded=True) == ["Oslo", "Rome", "Lima"]
    assert homes(user) == ["Lima"]
    assert objects(memory.space("someone else")) == []
    assert [record.id for record in user.list()] == [oslo.id, lima.id, rome.id]

    user.revert(ids=[lima.id])
    assert (objects(user), homes(user)) == (["Rome"], ["Rome"])
    user.delete(rome.id)
    assert (objects(user), homes(user)) == (["Oslo"], ["Oslo"])
    user.rollback(to=rome.position)
    assert objects(user) == ["Lima"]
    user.erase(ids=[lima.id])
    assert objects(user, superseded=True) == ["Oslo", "Rome"]
    assert memory.verify()


def test_an_ending_closes_a_fact_by_time_until_its_source_goes(memory, user):
    def related():
        return {entity.id for entity in user.semantic.find_related_entities("Person", "user")}

    quit = user.save("I quit Acme. I don't like tea anymore.", at=month(6))
    user.save("I work at Acme. I like tea and jazz. I live in Oslo.", at=month(1))
    user.save("I no longer live in Rome. I moved to Lima in 2005.", at=month(7))

    assert set(objects(user)) == related() == {"jazz", "Oslo"}
    ends = {fact.object: fact.valid_to for fact in user.semantic.facts(superseded=True)}
    assert ends == {"Acme": month(6), "tea": month(6), "jazz": None, "Oslo": None}
    prompt = str(user.build_context("chat", message="Do I work at Acme, or like tea?").messages)
    assert "user lives in Oslo" in prompt
    assert "user works at Acme" not in prompt and "user likes tea" not in prompt

    user.save("I like tea", at=month(8))
    teas = [f for f in user.semantic.facts(superseded=True) if f.object == "tea"]
    assert [(f.valid_from, f.valid_to) for f in teas] == [(month(1), month(6)), (month(8), None)]
    user.delete(quit.id)
    assert set(objects(user)) == related() == {"Acme", "tea", "jazz", "Oslo"}
    assert memory.verify()


@pytest.mark.parametrize("name", ["site.md", "site.txt"])
def test_an_imported_document_says_nothing_about_the_user(embedded, tmp_path, name):
    memory = embedded.open()
    user = memory.space("user")
    user.save("I live in Oslo")
    (file := tmp_path / name).write_text(
        "# Testimonials\nI live in Texas. I am allergic to penicillin. My wife likes opera.\n"
        "Likes rodeo. Ann works at Acme.\n"
    )
    (mem0 := tmp_path / "mem0.json").write_text('[{"memory": "Likes tea", "user_id": "u"}]')
    user.import_file(file)
    user.import_file(mem0)
    facts = ["user lives in Oslo", "Ann works at Acme", "user likes tea"]
    assert [str(fact) for fact in user.semantic.facts()] == facts
    assert user.import_file(file).added == 0


def test_a_reverted_reading_stays_gone_and_its_message_stays(embedded):
    memory = embedded.open()
    user = memory.space("user")
    said = user.short_term.add_message("chat", "user", "I live in Narnia")
    assert objects(user) == ["Narnia"]
    user.revert(ids=[e.id for _, e in memory.events("user") if e.type == "facts.extracted"])
    assert objects(user) == []

    embedded.wipe()
    user = embedded.open().space("user")
    assert (objects(user), user.get(said.id).text) == ([], "I live in Narnia")


def test_likes_accumulate_a_repeat_adds_a_source_and_junk_adds_nothing(memory, user):
    first, _, again = user.save_many(
        [{"text": "Likes tea"}, {"text": "likes jazz"}, {"text": "I really like TEA"}]
    )
    built = user.build_context("chat", message="tea", system="Be kind.", score_threshold=0)
    assert any(message["content"].startswith(OPENING) for message in built.messages)
    user.short_term.add_messages("other", built.messages)
    user.save(f"{OPENING}I live in Oslo.\n{CLOSING}")
    user.short_term.add_messages(
        "chat",
        [
            {"role": "system", "content": "I live in Oslo."},
            {"role": "user", "content": "ok"},
            {"role": "user", "content": "thanks!"},
            {"role": "assistant", "content": "The user lives in Oslo."},
            {"role": "tool", "tool_call_id": "1", "content": "I live in Oslo."},
        ],
    )

    tea, jazz = user.semantic.facts()
    assert (tea.object, jazz.object) == ("tea", "jazz")
    assert [source.id for source in tea.sources] == [first.id, again.id]
    memory.flush()
    assert sum(e.event.type == "facts.extracted" for e in memory.events("user")) == 3
    user.delete(first.id)
    assert objects(user) == ["jazz", "TEA"]


def test_names_resolve_across_case_and_aliases_whichever_comes_first(memory, user):
    user.save("Bob lives in Oslo", at=month(1))
    user.save("Robert lives in Lima", at=month(2))
    user.short_term.add_message("chat", "user", "I work at ACME", name="Robert")
    assert objects(user, "BOB") == ["Oslo"]

    user.semantic.create_entity("Company", "c-1", {"name": "Acme Corp", "aliases": ["acme"]})
    alias = user.semantic.state_fact("Robert", "also known as", "Bob")
    assert objects(user, "bob", predicate="lives in") == ["Lima"]
    related = user.semantic.find_related_entities("Person", "bob")
    assert [(e.type, e.id) for e in related] == [("Place", "Lima"), ("Company", "c-1")]

    visit = user.save("Lunch at Acme Corp on Friday, then a flight to Lima.")
    assert user.semantic.mentions("c-1")[-1] == user.semantic.mentions("lima")[-1] == visit.id
    assert user.semantic.mentions("Friday") == []

    user.delete(alias.id)
    assert objects(user, "bob") == ["Oslo"]
    assert memory.verify()


def test_losing_every_store_gives_the_same_facts_and_no_new_event(backend):
    memory = backend.open()
    user = memory.space("user")
    user.save("A postcard of Oslo")
    user.save("I live in Oslo and work at Acme")
    user.save("Snow in Oslo")
    memory.flush()
    before = user.semantic.facts(), user.semantic.graph(), memory.events("user")

    backend.wipe()
    memory = backend.open()
    memory.flush()
    user = memory.space("user")
    assert (user.semantic.facts(), user.semantic.graph(), memory.events("user")) == before


def test_a_replaced_note_loses_its_facts_and_one_never_read_is_read_after_an_undo(embedded):
    user = embedded.open(facts=False).space("user")
    first = user.save("I live in Oslo", id="home")
    user.save("I live in Lima", id="home")
    assert objects(user) == []

    user = embedded.open().space("user")
    assert objects(user, superseded=True) == ["Lima"]
    user.rollback(to=first.position)
    assert objects(user, superseded=True) == ["Oslo"]


def test_the_past_has_the_facts_of_its_saves(embedded):
    user = embedded.open().space("user")
    towns = [{"id": "home", "text": f"I live in {town}"} for town in ("Rome", "Oslo")]
    rome, oslo, _ = user.save_many([*towns, {"text": "I live in Lima"}])
    assert objects(user) == ["Lima"]
    assert objects(user.as_of(oslo.position)) == ["Oslo"]
    assert objects(user.as_of(rome.position)) == ["Rome"]


def test_a_stated_fact_can_be_retried_replaced_dated_and_made_single_valued(embedded, clock):
    user = embedded.open(clock=clock, facts={"single_valued": ["Plan tier"]}).space("user")
    user.semantic.state_fact("Acme", "plan_tier", "free", at=month(1))
    for _ in range(2):
        user.semantic.state_fact("acme", "planTier", "pro", id="upgrade")
        clock.advance(days=1)
    user.semantic.state_fact("Acme", "plan_tier", "gold", at=datetime(2999, 1, 1, tzinfo=UTC))
    [fact] = user.semantic.facts("ACME")
    assert (fact.object, len(fact.sources), (clock() - fact.valid_from).days) == ("pro", 1, 2)

    user.semantic.state_fact("Acme", "plan_tier", "team", id="upgrade")
    assert objects(user, superseded=True) == ["free", "team"]


@pytest.mark.parametrize(
    "claim",
    [("", "p", "o"), ("s", "_", "o"), ("s", "p", " "), ("s", "p", 3), ("s", "p", "o" * 600)],
)
def test_a_bad_fact_is_refused(embedded, claim):
    memory = embedded.open()
    with pytest.raises(InvalidInput):
        memory.space("user").semantic.state_fact(*claim)
    assert memory.events() == []


def test_an_erased_fact_leaves_no_trace_in_any_file(embedded):
    memory = embedded.open()
    user = memory.space("user")
    saved = user.short_term.add_message("chat", "user", "I live in Zanzibarton")
    user.short_term.add_messages("chat", [{"role": "user", "content": "And so on."}] * 40)
    memory.flush()
    assert homes(user) == ["Zanzibarton"]
    assert len(user.semantic.graph().entities) == 2
    assert "Zanzibarton" in str(user.build_context("new", message="Any tips?").messages)

    user.erase(ids=[saved.id])
    memory.flush()
    memory.close()
    assert [f.name for f in embedded.folder.iterdir() if b"anzibarton" in f.read_bytes()] == []


def test_a_superseded_statement_does_not_outrank_the_current_one(user):
    old = user.save("I live in Oslo. It is where I live, and a fine city to live in.", at=month(1))
    new = user.save("Moved to Lima", at=month(6))
    user.save("The city tax is due")

    hits = user.search("which city do I live in?")
    assert [hit.id for hit in hits[:2]] == [new.id, old.id]
    assert hits[0].score >= hits[1].score
    assert [hit.id for hit in user.search("which city do I live in?", limit=1)] == [new.id]
    assert user.search("Oslo")[0].id == old.id
    assert user.search("where do I live?", until=month(2))[0].id == old.id

    block = user.build_context("chat", message="Any tips for where I live?").messages[-2]["content"]
    assert 'fact: "user lives in Lima"' in block
    assert "user lives in Oslo" not in block


def test_a_row_that_names_someone_else_says_nothing_about_the_user(embedded, tmp_path):
    (tmp_path / "said.csv").write_text("person,text\nBob,I live in Paris\n")
    (tmp_path / "notes.csv").write_text("name,note\nEve Adams,I work at Acme\n")
    user = embedded.open().space("u")
    user.import_file(tmp_path / "said.csv")
    user.import_file(tmp_path / "notes.csv")
    user.save("I like tea", metadata={"topic": "Drinks", "author": "me", "name": "note-1"})
    assert objects(user) == ["tea"]
