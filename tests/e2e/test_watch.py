"""A feed of the log's changes: from any client, with no gap, and with nothing erased."""

import asyncio
import contextlib
import itertools
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from mnemolog.errors import InvalidInput, NotFound
from mnemolog.reads import feed
from tests.support.serving import api_of, refused


def words(entries):
    return [entry.event.words for entry in entries if entry.event.type == "memory.saved"]


def test_it_starts_at_the_call_and_resumes_with_no_gap_or_repeat(backend):
    memory, other = backend.open(), backend.open()
    other.space("a").save("before")
    one, every = memory.watch("a", timeout=0), memory.watch(timeout=0)
    for n, name in enumerate("abcda"):
        other.space(name).save(f"{name}{n}")

    first = next(one)
    assert words([first, *memory.watch("a", after=first.position, timeout=0)]) == ["a0", "a4"]
    begun = [next(every), next(every)]
    rest = memory.watch(after=every.positions, timeout=0)
    assert sorted(words([*begun, *rest])) == ["a0", "a4", "b1", "c2", "d3"]
    assert len(words(memory.watch(after=0, timeout=0))) == 6


def test_a_waiting_reader_is_given_what_comes_and_ends_when_the_memory_closes(backend):
    memory, other = backend.open(), backend.open()
    watched, arrived = memory.watch("a"), threading.Event()

    def read():
        return [arrived.set() or entry for entry in watched]

    with ThreadPoolExecutor() as pool:
        reading = pool.submit(read)
        other.space("a").save("news")
        assert arrived.wait(20)
        watched.close()
        assert words(reading.result(20)) == ["news"]
        watched = memory.watch("a")
        arrived.clear()
        reading = pool.submit(read)
        other.space("a").save("more")
        assert arrived.wait(20)
        memory.close()
        assert words(reading.result(20)) == ["more"]


@pytest.mark.parametrize("far", [0, 2000])
def test_it_gives_nothing_that_was_erased_after_it_was_read(memory, user, monkeypatch, far):
    monkeypatch.setattr(feed, "_FAR", far)
    user.save_many({"text": text, "id": text} for text in ("first", "secret", "last"))
    watched = memory.watch("user", after=0, timeout=0)
    assert words([next(watched)]) == ["first"]
    user.erase(ids=["secret"])
    rest = list(watched)
    assert (words(rest), rest[-1].event.type) == (["last"], "events.erased")
    assert words(memory.watch(after=0, timeout=0)) == ["first", "last"]


async def test_it_is_awaited_and_sees_a_save_made_right_after_the_call(memory):
    watched = memory.aio.watch("a", timeout=0)
    await memory.aio.space("a").save("at once")
    assert words([entry async for entry in watched]) == ["at once"]


def test_a_bad_start_is_refused_at_the_call(memory):
    with pytest.raises(NotFound, match="ends at"):
        memory.watch("a", after=99)
    for options in ({"after": -1}, {"after": "3"}, {"after": [0] * 99}, {"timeout": -1}):
        with pytest.raises(InvalidInput):
            memory.watch(**options)


def test_server_sent_events_resume_from_their_ids(embedded):
    memory = embedded.open()
    memory.space("a").save_many({"text": text} for text in ("one\n\ndata: forged", "two"))

    def messages(headers=None, **query):
        response = api.get(
            "/v1/watch", params={"space": "a", "timeout": 0} | query, headers=headers
        )
        assert response.headers["content-type"].startswith("text/event-stream")
        parts = [
            dict(x.split(": ", 1) for x in m.split("\n")) for m in response.text.split("\n\n")[:-1]
        ]
        return [(m["id"], json.loads(m["data"])["event"]["text"]) for m in parts if "data" in m]

    with api_of(memory) as api:
        assert messages() == []
        assert messages(after=0) == [("1", "one\n\ndata: forged"), ("2", "two")]
        assert messages({"Last-Event-ID": "1"}, after=0) == [("2", "two")]
        refused(api.get("/v1/watch", params={"after": "soon"}), 422, "InvalidInput")
        refused(api.get("/v1/watch", params={"after": 99}), 404, "NotFound")


async def test_a_reader_whose_waits_are_cancelled_loses_nothing(embedded):
    memory = embedded.open().aio
    await memory.space("a").save_many({"text": str(n)} for n in range(200))
    watched, got = memory.watch("a", after=0, timeout=0), []
    for turns in itertools.cycle(range(40)):
        waiting = asyncio.ensure_future(anext(watched, None))
        for _ in range(turns * turns):
            await asyncio.sleep(0)
        if turns < 39:
            waiting.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            if (entry := await waiting) is None:
                break
            got.append(entry)
    assert words(got) == [str(n) for n in range(200)]
