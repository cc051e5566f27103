"""Notes that expire, and records that are erased once they are old."""

from datetime import timedelta

import pytest

from mnemolog.errors import ConfigError, InvalidInput, NotFound
from mnemolog.reads import expiry
from mnemolog.runtime.writer import Writer

READS = {
    "get": lambda user: user.get("away"),
    "list": lambda user: user.list(),
    "search": lambda user: user.search("Where do I live?"),
    "facts": lambda user: user.semantic.facts(),
    "graph": lambda user: user.semantic.graph().entities,
    "profile": lambda user: str(user.profile()),
    "context": lambda user: user.build_context("chat", message="Where do I live?").messages,
    "stale": lambda user: user.stale().list(),
}


@pytest.fixture
def memory(backend, clock):
    return backend.open(clock=clock)


def away_for_an_hour(user, clock):
    user.save("I live in Lisbon", id="home")
    clock.advance(minutes=1)
    return user.save("I moved to Oslo", id="away", ttl=3600, pinned=True)


@pytest.mark.slow("cluster")
def test_whichever_read_comes_first_has_nothing_of_an_expired_note(memory, clock):
    for name, read in READS.items():
        user = memory.space(name)
        away_for_an_hour(user, clock)
        clock.advance(seconds=3599)
        memory.flush()
        assert "Oslo" in repr(read(user)), name
        clock.advance(seconds=1)
        after = repr(read(user))
        assert "Oslo" not in after and ("Lisbon" in after or name == "get"), name
    assert memory.verify().ok


@pytest.mark.parametrize("is_large", [False, True])
def test_a_past_view_has_it_until_it_expired_whether_or_not_that_was_logged(
    memory, user, clock, request, is_large
):
    if is_large:
        request.getfixturevalue("as_if_large")
    saved, start = away_for_an_hour(user, clock), clock()
    asked = user.search("Where do I live?")
    clock.advance(hours=2)
    later = user.save("Unrelated")
    for _ in range(2):
        for point in (saved.position, start + timedelta(minutes=59)):
            assert [fact.object for fact in user.as_of(point).semantic.facts()] == ["Oslo"]
        for point in (later.position, start + timedelta(minutes=60)):
            assert "Oslo" not in repr([read(user.as_of(point)) for read in [*READS.values()][:7]])
        assert user.get("away") is None
    assert "Oslo" in repr(memory.explain(asked.query_id).returned)


def test_no_rebuild_rollback_undo_or_fork_brings_it_back(memory, user, clock):
    user.save("I live in Bergen", id="away")
    saved = away_for_an_hour(user, clock)
    fork = user.fork("fork")
    clock.advance(hours=1)
    assert [(change.action, change.id) for change in user.diff(saved.position)].count(
        ("removed", "away")
    )
    [expired] = [each for each in user.history() if each.event.type == "notes.expired"]
    for step in (
        lambda: user.undo(expired),
        lambda: user.rollback(to=saved.position),
        memory.rebuild,
    ):
        step()
        assert user.get("away") is None
    assert [record.id for record in fork.list()] == ["home"] and memory.verify().ok


def test_a_note_is_renewed_or_made_to_last(memory, user, clock):
    user.save_many({"text": f"I own a {id}", "id": id, "ttl": 60} for id in ("car", "van", "bus"))
    first = user.get("car")
    clock.advance(seconds=50)
    user.update("car", ttl=timedelta(minutes=1))
    user.save("I own a van", id="van")
    user.update("bus", "I own a coach")
    assert user.get("car").event_id == first.event_id
    clock.advance(seconds=50)
    with pytest.raises(NotFound):
        user.update("bus", ttl=60)
    assert [(r.id, r.expires_at) for r in user.list()] == [
        ("car", clock() + timedelta(seconds=10)),
        ("van", None),
    ]
    clock.advance(seconds=10)
    assert [record.id for record in user.list()] == ["van"] and memory.verify().ok


def test_an_expiry_cannot_take_a_version_that_is_saved_at_that_moment(user, clock, monkeypatch):
    user.save("old", id="note", ttl=1)
    clock.advance(seconds=1)
    append = Writer.append

    async def late(self, events):
        if events[0].type == "notes.expired":
            await user.aio.save("new", id="note")
        return await append(self, events)

    monkeypatch.setattr(Writer, "append", late)
    assert user.get("note").text == "new"


def test_many_notes_expire_in_one_read(user, clock, monkeypatch):
    monkeypatch.setattr(expiry, "AT_ONCE", 4)
    user.save_many({"text": f"Bay {n}", "expires_at": clock() + timedelta(n)} for n in range(12))
    clock.advance(days=10)
    assert [record.text for record in user.list()] == ["Bay 11"]


@pytest.mark.parametrize(
    "given", [{"ttl": 0}, {"ttl": "soon"}, {"ttl": 1e99}, {"expires_at": "soon"}]
)
def test_a_bad_expiry_is_refused(embedded, given):
    with pytest.raises(InvalidInput, match=f"{next(iter(given))} must be"):
        embedded.open().space("ana").save("a", **given)


def test_retention_erases_by_kind_and_age_after_a_dry_run(backend, clock):
    ages = {"message": "30d", "tool": 86400, "note": timedelta(days=60)}
    memory = backend.open(clock=clock, retention=ages)
    user, say = memory.space("ana"), memory.space("ana").short_term.add_message
    say("chat", "user", "I live in Lisbon, OLD", id="said")
    say("chat", "system", "OLD prompt")
    user.delete(say("chat", "user", "OLD and deleted").id)
    user.save("OLD version", id="edited")
    user.save("OLD and expired", ttl=5)
    user.save("Allergic to nuts", id="pin", pinned=True)
    user.long_term.store_decision("Rent?", id="decision")
    memory.space("bob").save("Young", at=clock() + timedelta(days=9))
    clock.advance(days=59)
    say("chat", "tool", "OLD result")
    say("chat", "user", "Recent", id="recent")
    user.save("New version", id="edited")
    clock.advance(days=2)

    [planned] = memory.apply_retention(dry_run=True)
    assert planned.space == "ana" and user.get("said")
    assert memory.apply_retention(spaces=["bob"]) == []
    [done] = memory.apply_retention()
    assert sorted(done.ids) == sorted(planned.ids)
    assert [record.id for record in user.list()] == ["pin", "decision", "recent", "edited"]
    assert "OLD" not in repr(memory.events("ana")) and "Lisbon" not in repr(user.semantic.facts())
    assert memory.apply_retention() == [] and memory.verify().ok


def test_retention_needs_a_setting(embedded):
    with pytest.raises(ConfigError, match="No retention is set"):
        embedded.open().apply_retention()
    with pytest.raises(ConfigError, match=r"retention\.messages"):
        embedded.open(retention={"messages": "9d"})
