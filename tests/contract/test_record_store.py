"""What every store of long-term records promises."""

from datetime import datetime, timedelta, timezone

import pytest

from mnemolog.projections.base import Scope
from mnemolog.projections.long_term.browsing import NOTED
from mnemolog.projections.long_term.fold import Cleared
from mnemolog.projections.long_term.record import Record
from mnemolog.recall.filters import Filter
from tests.support.states import record
from tests.support.stores import BACK_ENDS, at, open_store, write

USER = Scope(1, "user")


@pytest.fixture(params=BACK_ENDS)
async def store(request, tmp_path):
    async with open_store(request.param, "long_term", tmp_path) as store:
        yield store


def message(id, position, conversation, kind="message"):
    envelope = {"role": "user", "content": ""}
    return record(
        id, id, position=position, kind=kind, conversation=conversation, envelope=envelope
    )


async def put(store, *records, space="user", generation=1):
    await write(store, {at(space, r.id, Record): r for r in records}, generation=generation)


def ids(records):
    return [each.id for each in records]


async def test_page_follows_positions_and_filters_before_its_limit(store):
    decision = record("decision", "x", position=2**40, kind="decision")
    await put(store, decision, message("z", 3, "chat"), record("note", "x", position=20))
    await write(store, {at("user", "chat", Cleared): Cleared(position=4)})
    await put(store, record("theirs", "x", position=5), space="other")
    await put(store, record("rebuilt", "x", position=5), generation=2)

    async def page(kinds=None, after=0, limit=10):
        return ids(await store.page(USER, kinds=kinds, after=after, limit=limit))

    assert await page() == ["z", "note", "decision"]
    assert await page(after=3, limit=1) == ["note"]
    assert await page(["decision"], limit=1) == ["decision"]
    assert await page(["decision", "message"]) == ["z", "decision"]
    assert await page([]) == await page(after=2**40) == []


async def test_transcript_is_the_last_messages_of_one_conversation(store):
    await put(
        store,
        *(message(f"m{position}", position, "chat") for position in (10, 2, 1)),
        message("tool", 11, "chat", kind="tool"),
        message("elsewhere", 12, "chat2"),
        record("decision", "x", position=13, kind="decision", conversation="chat"),
    )
    await put(store, message("theirs", 14, "chat"), space="other")
    assert ids(await store.transcript(USER, "chat", after=0, limit=3)) == ["m2", "m10", "tool"]
    assert ids(await store.transcript(USER, "chat", after=2, limit=9)) == ["m10", "tool"]

    await put(store, record("m10", "now a note", position=10))
    await write(store, {at("user", "tool", Record): None})
    assert ids(await store.transcript(USER, "chat", after=0, limit=9)) == ["m1", "m2"]


async def test_last_said_pages_through_the_conversations_with_each_last_time(store):
    times = [datetime(2026, 3, day, tzinfo=timezone(timedelta(hours=2))) for day in (9, 5, 7, 1)]
    said = [message(f"m{n}", n + 1, chat) for n, chat in enumerate(["a", "a", "b", "c"])]
    await put(store, *(m.model_copy(update={"at": at}) for m, at in zip(said, times, strict=True)))
    await put(store, record("decision", "x", position=9, kind="decision", conversation="d"))
    await put(store, message("theirs", 14, "bb"), space="other")
    first = await store.last_said(USER, after="", limit=2)
    assert list(first.items()) == [("a", times[1]), ("b", times[2])]
    assert await store.last_said(USER, after="b", limit=2) == {"c": times[3]}
    assert await store.last_said(USER, after="c", limit=2) == {}


async def test_any_time_that_an_event_may_hold_comes_back_with_its_offset(store):
    zone = timezone(timedelta(hours=23, minutes=59))
    times = [datetime(2, 1, 1, tzinfo=zone), datetime(9000, 12, 31, 1, 2, 3, 4, tzinfo=zone)]
    await put(store, *(record(str(n), "x", position=n, at=t) for n, t in enumerate(times, 1)))
    page = await store.page(USER, kinds=None, after=0, limit=9)
    assert [each.at.isoformat() for each in page] == [time.isoformat() for time in times]


POSITIVE = Filter.of(where={"n": {"$gt": 0}})


def numbered(id, n):
    return record(id, "x", position=n + 10, metadata={"n": n})


async def test_a_filter_sees_each_commit_of_its_own_space_and_generation(store):
    async def found():
        return ids(await store.matching(USER, POSITIVE, after=0, limit=9))

    assert await found() == []
    await put(store, numbered("a", 1), numbered("b", 2), numbered("zero", 0))
    await put(store, numbered("theirs", 3), space="other")
    await put(store, numbered("rebuilt", 3), generation=2)
    assert await found() == ["a", "b"]
    await write(store, {at("user", "a", Record): None})
    await put(store, numbered("zero", 5))
    assert await found() == sorted((await store.select(USER, POSITIVE)).ids()) == ["b", "zero"]

    await write(store, {at("user", "b", Record): None})
    await put(store, numbered("c", 6))
    await store.scrub(["user"])
    assert not any(note.ids for note in await store.notes(USER, 0))
    assert sorted((await store.select(USER, POSITIVE)).ids()) == ["c", "zero"]
    await store.drop(1)
    assert len(await store.select(USER, POSITIVE)) == 0


@pytest.mark.slow
async def test_a_reader_that_is_further_behind_than_the_notes_loads_afresh(store):
    await put(store, numbered("a", 1))
    assert len(await store.select(USER, POSITIVE)) == 1
    for n in range(NOTED + 1):
        await put(store, numbered(f"n{n}", n + 2))
    assert len(await store.notes(USER, 0)) == NOTED
    assert len(await store.select(USER, POSITIVE)) == NOTED + 2


async def test_a_page_is_filled_although_records_change_while_it_is_read(store, monkeypatch):
    await put(store, *(numbered(id, n) for n, id in enumerate("abcd", 1)))
    at_positions = store.at_positions

    async def after_a_commit(scope, positions):
        edited = numbered("b", 2).model_copy(update={"metadata": {}, "event_id": "later"})
        await write(store, {at("user", "a", Record): None, at("user", "b", Record): edited})
        return await at_positions(scope, positions)

    monkeypatch.setattr(store, "at_positions", after_a_commit)
    assert ids(await store.matching(USER, POSITIVE, after=0, limit=2)) == ["c", "d"]
