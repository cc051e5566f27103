"""A removal or a rollback counts for every reader, whatever a writer's clock says."""

from datetime import timedelta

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
