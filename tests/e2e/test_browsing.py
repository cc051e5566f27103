"""Listing records by filter, and conversations."""

from datetime import UTC, datetime

import pytest

from mnemolog import Conversation
from mnemolog.errors import InvalidInput, NotFound


def day(number):
    return datetime(2024, 3, number, 12, 0, 0, 123456, tzinfo=UTC)


def ids(found):
    return [each.id for each in found]


def pages(read, **options):
    found, after = [], None
    while page := read(after=after, limit=2, **options):
        found.append(ids(page))
        after = page[-1]
    return found


@pytest.fixture
def talk(user):
    say = user.short_term.add_message
    say("boats", "system", "Be brief.", id="s", at=day(2))
    say("boats", "assistant", "How can I help?", id="b1", at=day(2))
    say("boats", "user", "  Which kayak\nis best? " + "Tell me. " * 50, id="b2", at=day(3))
    user.save("Likes kayaks", id="note", at=day(4), metadata={"n": 1})
    say("tax", "assistant", "<think>Hm.</think>Your form is due.", id="t1", at=day(9))
    user.long_term.store_decision("Pick a boat", {}, id="d", conversation="boats", at=day(5))
    return say("boats", "assistant", "The red one.", id="b3", at=day(6), metadata={"n": 2})


def test_a_list_is_filtered_and_paged_in_either_direction(user, talk):
    assert pages(user.list, newest_first=True) == [["b3", "d"], ["t1", "note"], ["b2", "b1"], ["s"]]
    assert pages(user.list, conversation="boats") == [["s", "b1"], ["b2", "d"], ["b3"]]
    window = {"since": day(3), "until": day(9), "newest_first": True}
    assert pages(user.list, **window) == [["b3", "d"], ["note", "b2"]]
    assert ids(user.list(where={"n": {"$exists": True}}, kinds=["message"])) == ["b3"]
    assert user.list(conversation="absent") == user.list(where={"n": 1}, kinds=[]) == []
    user.delete("d")
    assert ids(user.list(after="d", **window)) == ["note", "b2"]
    with pytest.raises(InvalidInput, match="Swap"):
        user.list(since=day(2), until=day(1))


def test_conversations_give_their_times_count_and_opening_words(memory, user, talk):
    tax, boats = user.conversations()
    assert tax == Conversation("tax", day(9), day(9), 1, "Your form is due.")
    assert (boats.first_at, boats.last_at, boats.count) == (day(2), day(6), 4)
    assert boats.opening.startswith("Which kayak is best? Tell") and len(boats.opening) <= 100
    assert memory.space("other").conversations() == []

    for name in "abc":
        user.short_term.add_message(name, "user", "Hello", at=day(7))
    assert pages(user.conversations) == [["tax", "a"], ["b", "c"], ["boats"]]
    assert ids(user.conversations(after="c")) == ["boats"]
    [a] = user.conversations(after=tax, limit=1)
    user.short_term.add_message("a", "user", "Again", at=day(20))
    assert ids(user.conversations(after=a)) == ids(user.conversations(after=a.cursor))
    assert ids(user.conversations(after=a)) == ["b", "c", "boats"]
    with pytest.raises(NotFound, match="absent"):
        user.conversations(after="absent")


def test_browsing_follows_changes_and_the_past(memory, user, talk, as_if_large):
    conversations, records = user.conversations(), user.list(since=day(3), newest_first=True)
    user.delete("b2")
    user.delete("t1")
    user.short_term.add_message("boats", "assistant", "Or the blue.", at=day(8))
    assert user.conversations() == [Conversation("boats", day(2), day(8), 4, "How can I help?")]
    then = user.as_of(talk.position)
    assert then.conversations() == conversations
    assert then.list(since=day(3), newest_first=True) == records
    assert then.list(newest_first=True, limit=3) == records[:3]
    user.rollback(to=talk.position)
    assert user.conversations() == conversations


def test_a_recorded_list_is_run_again_with_its_filter(memory, user, talk):
    user.list(where={"n": {"$gte": 1}}, since=day(1), newest_first=True, limit=1)
    user.conversations(limit=1)
    user.save("Later, and not in the list", metadata={"n": 0})
    listed, talked = (query.id for _, query in memory.queries("user")[-2:])
    assert memory.blame(listed) == memory.blame(talked) == []
    later = user.short_term.add_message("new", "user", "Hello", metadata={"n": 5})
    for id in (listed, talked):
        assert [each.position for each in memory.blame(id)] == [later.position]
