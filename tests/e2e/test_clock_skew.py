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
def test_a_write_from_a_fast_clock_misplaces_only_itself_also_days_later(backend, clock, ahead):
    memory = backend.open(clock=clock)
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


def test_a_write_from_a_slow_clock_brings_no_later_one_into_the_past(backend, clock):
    user = backend.open(clock=clock).space("user")
    at = minutes(clock, user, (0, "first"), (5, "bad"), (6, "worse"), (-30, "slow"), (7, "last"))
    assert texts(user.as_of(at(1))) == {"first", "slow"}
    user.rollback(to=at(1))
    assert texts(user) == {"first", "slow"}


@pytest.mark.parametrize(
    ("history", "expected"),
    [
        ("a@0 b@1 c@2 rollback:a@10 slow@-30", "a b c slow"),
        ("a@0 b@1 revert:b@10 slow@-30 slower@-40", "a b slow slower"),
        ("a@0 fast@30 revert:fast@31 good@2 bad@8", "a good"),
        ("a@0 b@0 revert:b@31 f1@32 g1@1 f2@33 g2@2 f3@34", "a b g1 g2"),
        ("a@0 b@0 rollback:a@30 good@1 gone@2 revert:gone@3 bad@40", "a b good"),
        ("a@0 fast@30 b@1 rollback:fast@2 c@3 bad@9", "a c"),
    ],
)
def test_a_rollback_or_revert_goes_by_its_own_clock_too(backend, clock, history, expected):
    memory, start, positions = backend.open(clock=clock), clock.now, {}
    user = memory.space("user")
    for step in history.split():
        name, minute = step.split("@")
        clock.now = start + timedelta(minutes=int(minute))
        if name.startswith("rollback:"):
            user.rollback(to=positions[name[9:]])
        elif name.startswith("revert:"):
            user.revert(ids=[name[7:]])
        else:
            positions[name] = user.save(name, id=name).position
    clock.now, moment, before = start + timedelta(days=1), start + timedelta(minutes=5), user.list()

    then = [(record.text, record.at) for record in user.as_of(moment).list()]
    assert [text for text, _ in then] == expected.split()
    foreseen, undone = (user.rollback(to=moment, dry_run=dry) for dry in (True, False))
    assert [(record.text, record.at) for record in user.list()] == then and memory.verify().ok
    assert {change.id for change in foreseen.changes} == {change.id for change in undone.changes}
    user.rollback(to=undone.undo)
    assert user.list() == before
