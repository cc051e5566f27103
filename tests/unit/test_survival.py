"""The survival rule, on histories that are written out by hand."""

from datetime import UTC, datetime

from mnemolog.events.base import Logged, Origin
from mnemolog.events.derived import SummaryMade
from mnemolog.events.saves import (
    DecisionStored,
    Erased,
    FeedbackGiven,
    MemoryDeleted,
    MemorySaved,
    Removal,
    Reverted,
    RolledBack,
)
from mnemolog.events.survival import surviving
from mnemolog.events.values import MAX_EVENT_BYTES
from mnemolog.producers.selection import Selector, in_parts, removals, rollback_target, to_erase

STAMP = {"space": "u", "recorded_at": datetime(2026, 3, 1, tzinfo=UTC)}


def note(id, item=None, text=None, **fields):
    return MemorySaved(id=id, item=item or id, text=text or id, **fields, **STAMP)


def delete(id, item, **fields):
    return MemoryDeleted(id=id, item=item, **fields, **STAMP)


def back(id, to):
    return RolledBack(id=id, to=to, **STAMP)


def revert(id, *events):
    return Reverted(id=id, events=list(events), **STAMP)


def erase(id, **after):
    removed = [Removal(event=event, position=0, after=left) for event, left in after.items()]
    return Erased(id=id, removed=removed, **STAMP)


def derived(id, *origins):
    sources = [Origin(item=origin[0], event=origin) for origin in origins]
    return SummaryMade(id=id, origins=sources, conversation="c", text=id, **STAMP)


def log(*events):
    return [Logged(position, event) for position, event in enumerate(events, 1)]


def ids(entries):
    return " ".join(event.id for _, event in entries)


def counting(*events):
    return ids(surviving(log(*events)))


def test_a_rollback_keeps_its_target_and_what_follows_the_rollback():
    assert counting(note("a"), note("b"), back("r", "a"), note("c")) == "a c"
    assert counting(note("a"), back("r", None), note("b")) == "b"


def test_a_rollback_into_a_rolled_back_range_brings_that_range_back():
    history = [note("a"), note("b"), note("c"), back("r1", "a"), note("d"), back("r2", "b")]
    assert counting(*history) == "a b"
    assert counting(*history, back("r3", "d")) == "a d"
    assert counting(*history, back("r3", "r1")) == "a"


def test_a_rollback_undoes_a_revert_and_can_return_to_it():
    history = [note("a"), note("b"), revert("v", "a")]
    assert counting(*history) == "b"
    assert counting(*history, back("r", "b")) == "a b"
    assert counting(*history, back("r", "b"), back("s", "v")) == "b"


def test_an_erasure_counts_even_where_it_is_rolled_back():
    assert counting(note("a"), note("b"), erase("e", a=None), back("r", "b")) == "b"


def test_a_rollback_to_an_erased_event_lands_on_what_was_left_before_it():
    later = [note("d"), back("r", "c"), erase("e1", c="b"), erase("e2", b="a")]
    assert counting(note("a"), *later) == "a"
    assert counting(note("d"), back("r", "a"), erase("e", a=None)) == ""


def test_a_rollback_to_nothing_known_or_to_a_later_event_changes_nothing():
    assert counting(note("a"), back("r", "never")) == "a"
    assert counting(note("a"), back("r", "b"), note("b")) == "a b"
    assert counting(note("a"), back("r", "x"), erase("e", x="y", y="x")) == "a"


def test_a_derived_event_counts_exactly_while_all_of_its_origins_do():
    both = [note("a"), note("b"), derived("s", "a", "b")]
    assert counting(*both) == "a b s"
    assert counting(*both, delete("d", "b")) == "a b d"
    assert counting(*both, note("b2", "b")) == "a b b2"
    assert counting(*both, revert("v", "a")) == "b"
    assert counting(*both, note("b2", "b", text="b")) == "a b s b2"


def test_a_derived_event_outlives_a_rollback_over_it_and_a_late_one_needs_its_origin():
    assert counting(note("a"), note("b"), derived("s", "a"), back("r", "a")) == "a s"
    assert counting(note("a"), note("b"), back("r", "a"), derived("s", "b")) == "a"


def test_a_rollback_never_aims_at_a_derived_event_and_nor_does_a_removal():
    history = log(note("a"), derived("s", "a"), note("b"))
    assert rollback_target(history, 2).event.id == "a"
    assert [removal.after for removal in removals(history, history[2:])] == ["a"]


def test_an_erase_takes_a_delete_only_with_the_last_version():
    history = log(note("a1", "a", source="x"), note("a2", "a"), delete("d", "a", source="x"))
    assert ids(to_erase(history, Selector(source="x"))) == "a1"
    history = log(note("a1", "a", source="x"), delete("d", "a"), derived("s", "a1"))
    assert ids(to_erase(history, Selector(source="x"))) == "a1 d s"


def test_an_erase_takes_the_feedback_on_whichever_version_may_have_been_current():
    first, second = (DecisionStored(id=s, item="d", query=s, source=s, **STAMP) for s in "xy")
    feedback = FeedbackGiven(id="f", decision="d", feedback="good", **STAMP)
    assert ids(to_erase(log(first, feedback, second), Selector(source="x"))) == "x f"
    assert ids(to_erase(log(first, second, feedback), Selector(source="x"))) == "x"
    assert (
        ids(to_erase(log(first, second, back("r", "x"), feedback), Selector(source="x"))) == "x f"
    )


def test_a_long_list_is_split_into_events_under_the_size_limit():
    removed = [Removal(event=f"{n:512}", position=n, after="a" * 512) for n in range(5000)]
    parts = list(in_parts(removed))
    assert [removal for part in parts for removal in part] == removed
    assert len(Erased(removed=removed, **STAMP).model_dump_json()) > MAX_EVENT_BYTES
    assert max(len(Erased(removed=p, **STAMP).model_dump_json()) for p in parts) < MAX_EVENT_BYTES
