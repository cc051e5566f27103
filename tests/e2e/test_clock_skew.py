"""A removal or a rollback counts for every reader, whatever a writer's clock says."""

from datetime import timedelta

import pytest

from tests.support.fakes import Clock


def test_a_writer_whose_clock_is_ahead_still_deletes_and_clears(embedded, clock):
    user = embedded.open(clock=clock).space("user")
    gone = user.short_term.add_message("kept", "user", "Forget this")
    user.short_term.add_message("kept", "user", "Keep this")
    user.short_term.add_message("cleared", "user", "Hello")

    ahead = embedded.open(clock=Clock(clock.now + timedelta(minutes=70))).space("user")
    ahead.delete(gone.id)
    last = ahead.short_term.clear("cleared")

    seen = user.after(last.position).short_term
    assert [message.text for message in seen.get_context("kept").messages] == ["Keep this"]
    assert seen.get_context("cleared") is None


def test_a_rollback_by_time_does_not_stop_at_a_write_dated_in_the_future(embedded, clock):
    user = embedded.open(clock=clock).space("user")
    embedded.open(clock=Clock(clock.now + timedelta(days=400))).space("user").save("misdated")
    user.save("kept")
    good = clock.now + timedelta(seconds=1)
    clock.now += timedelta(minutes=5)
    user.save("undone")

    user.rollback(to=good)
    assert {record.text for record in user.list()} == {"misdated", "kept"}


def minutes(clock, user, *steps):
    """Save each text with the clock at its minute. Return a function from minutes to times."""
    start = clock.now
    for minute, text in steps:
        clock.now = start + timedelta(minutes=minute)
        user.save(text, id=text)
    return lambda minute: start + timedelta(minutes=minute)


def texts(space):
    return {record.text for record in space.list()}


@pytest.mark.parametrize("ahead", [10, 3 * 24 * 60])
def test_a_write_from_a_fast_clock_misplaces_only_itself_also_days_later(profile, clock, ahead):
    memory = profile.open(clock=clock)
    user = memory.space("user")
    at = minutes(clock, user, (0, "first"), (ahead, "fast"), (1, "good"), (2, "better"), (4, "bad"))
    clock.advance(days=9)
    then = {"first", "good", "better"}

    assert texts(user.as_of(at(3))) == then
    hits = user.as_of(at(3)).search("better fast")
    assert [hit.id for hit in hits] == ["better"] and memory.explain(hits.query_id).reproduced
    assert {change.summary for change in user.diff(at(3)) if change.tier == "long_term"} == {
        "fast",
        "bad",
    }
    assert texts(user.as_of(at(ahead))) == then | {"fast", "bad"}

    before = user.history()[-1].position
    user.rollback(to=at(3))
    assert texts(user) == then and memory.verify().ok
    user.rollback(to=before)
    assert texts(user) == then | {"fast", "bad"}


def test_a_write_from_a_slow_clock_brings_no_later_one_into_the_past(profile, clock):
    user = profile.open(clock=clock).space("user")
    at = minutes(clock, user, (0, "first"), (5, "bad"), (6, "worse"), (-30, "slow"), (7, "last"))
    assert texts(user.as_of(at(1))) == {"first", "slow"}
    user.rollback(to=at(1))
    assert texts(user) == {"first", "slow"}


def test_a_rollback_from_a_fast_clock_hides_none_of_the_writes_after_it(embedded, clock):
    user, start = embedded.open(clock=clock).space("user"), clock.now
    first = user.save("first")
    user.save("undone")
    clock.advance(minutes=30)
    user.rollback(to=first.position)
    clock.now = start
    at = minutes(clock, user, (1, "good"), (2, "better"), (40, "bad"))
    assert texts(user.as_of(at(3))) == {"first", "good", "better"}
