"""Notes: saved, read back, replaced, listed and deleted."""

import asyncio
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta, timezone

import pytest

from mnemolog.errors import InvalidInput, LimitExceeded, NotFound, ReadOnlyView
from mnemolog.events.values import MAX_EVENT_BYTES

AWKWARD = [
    r"C:\tmp\a-b",
    "'",
    '"',
    "NOT (",
    "<|endoftext|>",
    "nul\0inside",
    " spaces and\r\nlines\u2028 ",
    "e\u0301 é 😀 我住在杭州",
]
METADATA = {"z": 1, "a": [1.0, True, None, [], {}], "big": 2**63, "tiny": 1e-300, "\0": "\0"}


def test_text_and_metadata_come_back_exactly(memory):
    user = memory.space(str(uuid.uuid4()))
    at = datetime(2021, 3, 1, 9, 30, 0, 123456, timezone(timedelta(hours=5, minutes=30)))
    user.save_many([{"text": text, "metadata": METADATA, "at": at} for text in AWKWARD])

    records = user.list()
    assert [record.text for record in records] == AWKWARD
    for record in records:
        assert repr(record.metadata) == repr(METADATA)
        assert record.at.isoformat() == at.isoformat()
    for text in AWKWARD:
        assert user.search(text).query_id
    assert memory.verify().drift == []


def cyclic():
    value = {}
    value["a"] = value["b"] = value
    return value


@pytest.mark.parametrize(
    ("note", "error", "cause"),
    [
        ({"text": "lone \ud800"}, InvalidInput, "surrogate"),
        ({"text": b"bytes"}, InvalidInput, "text"),
        ({"text": None}, InvalidInput, "text"),
        ({"text": "  "}, InvalidInput, "needs some text"),
        ({"txt": "typo"}, InvalidInput, "txt"),
        ({"text": "x", "id": ""}, InvalidInput, "id: must not be empty"),
        ({"text": "x", "id": "a\0"}, InvalidInput, "NUL"),
        ({"text": "x", "id": 7}, InvalidInput, "id"),
        ({"text": "x", "id": "é" * 257}, LimitExceeded, "512 bytes"),
        ({"text": "x", "at": "soon"}, InvalidInput, "datetime"),
        ({"text": "x", "metadata": {"n": float("nan")}}, InvalidInput, "NaN"),
        ({"text": "x", "metadata": {"k": {1: 2}}}, InvalidInput, "not a string"),
        ({"text": "x", "metadata": {"\udc00": 1}}, InvalidInput, "metadata"),
        ({"text": "x", "metadata": {"t": (1, 2)}}, InvalidInput, "tuple"),
        ({"text": "x", "metadata": {"n": 2**64}}, LimitExceeded, "64 bits"),
        ({"text": "x", "metadata": cyclic()}, LimitExceeded, "nested"),
        ({"text": "x" * MAX_EVENT_BYTES}, LimitExceeded, "Split"),
    ],
)
def test_one_bad_item_refuses_the_batch_before_the_append(embedded, note, error, cause):
    memory = embedded.open()
    with pytest.raises(error, match=cause):
        memory.space("u").save_many([{"text": "good"}, note])
    assert memory.events() == []


def test_a_retry_changes_nothing_and_new_content_replaces(backend, clock):
    user = backend.open(clock=clock).space("u")
    user.save("Lives in Oslo", id="home", metadata={"sure": 1})
    user.save("Likes tea")
    first = user.get("home")

    clock.advance(minutes=5)
    user.save("Lives in Oslo", id="home", metadata={"sure": 1})
    assert user.get("home") == first

    user.save("Lives in Oslo", id="home", metadata={"sure": True})
    assert user.get("home").metadata["sure"] is True
    user.save("Lives in Lima", id="home")
    assert [record.text for record in user.list()] == ["Lives in Lima", "Likes tea"]
    assert (user.get("home").created_at, user.get("home").at) == (first.created_at, clock.now)
    assert [user.delete(id="home").id for _ in range(2)] == ["home"] * 2
    assert [record.text for record in user.list()] == ["Likes tea"]


def test_twenty_concurrent_saves_with_one_id_make_one_memory(user):
    with ThreadPoolExecutor(20) as pool:
        saves = list(pool.map(lambda _: user.save("the red kayak", id="one"), range(20)))
    assert len({saved.position for saved in saves}) == 20
    assert [record.id for record in user.list()] == ["one"]
    assert [hit.id for hit in user.search("kayak")] == ["one"]


def test_paging_survives_deleting_as_it_goes(user):
    ids = user.save_many([{"text": f"note {n}"} for n in range(7)]).ids
    seen, last = [], None
    while page := user.list(limit=3, after=last):
        seen += [record.id for record in page]
        last = page[-1].id
        user.delete(last)
    assert seen == ids
    assert user.get(last) is None
    with pytest.raises(NotFound):
        user.list(after="never saved")
    with pytest.raises(LimitExceeded):
        user.list(limit=1001)


def test_spaces_with_like_names_never_see_each_other(memory):
    names = ["a", "ab", "a_b", "a-b", "a:b", "%", "A", "{a}", "a*"]

    def write(name):
        space = memory.space(name)
        space.save(f"secret of {name}", id="note")
        space.short_term.add_message("chat", "user", f"secret from {name}", id="message")
        space.working.create_task(name, id="task")
        space.semantic.create_entity("Person", "p")
        space.semantic.create_entity("Company", "c", {"owner": name})
        return space.semantic.create_relationship("Person", "p", "OWNS", "Company", "c").position

    with ThreadPoolExecutor(len(names)) as pool:
        positions = list(pool.map(write, names))

    for name, position in zip(names, positions, strict=True):
        texts = [f"secret of {name}", f"secret from {name}"]
        for space in (memory.space(name), memory.space(name).as_of(position)):
            assert [record.text for record in space.list()] == texts
            assert {hit.text for hit in space.search("secret", limit=50)} == set(texts)
            assert [m.content for m in space.short_term.get_context("chat").messages] == texts[1:]
            assert space.working.get_task("task").task_type == name
            related = space.semantic.find_related_entities("Person", "p")
            assert [entity.properties for entity in related] == [{"owner": name}]
        assert {event.space for _, event in memory.events(name)} == {name}
        # Not the last position of its partition, which may be another space's.
        assert memory.space(name).save_many([]).position == memory.events(name)[-1].position
    assert memory.space("unused").position() == 0
    assert memory.all_spaces().names() == sorted(names)


def test_a_naive_time_is_local_time(embedded):
    user = embedded.open().space("u")
    naive = datetime(2021, 3, 1, 12)  # noqa: DTZ001
    assert user.get(user.save("x", at=naive).id).at == naive.astimezone(UTC)


def test_the_past_cannot_be_written_to(embedded):
    user = embedded.open().space("u")
    past = user.as_of(user.save("x").position)
    with pytest.raises(ReadOnlyView):
        past.save("y")
    with pytest.raises(ReadOnlyView):
        past.short_term.add_message("chat", "user", "y")


def test_a_position_can_be_handed_to_another_client(backend):
    writer, reader = backend.open(), backend.open(reads="stale")
    saved = writer.space("u").save("handed over")
    assert reader.space("u").after(saved.position).get(saved.id).text == "handed over"
    for client in (writer, reader):
        with pytest.raises(NotFound, match="no position"):
            client.space("u").after(saved.position + 1000).list()


def test_the_async_api_serves_one_loop_after_another(memory):
    user = memory.aio.space("u")

    async def save_and_read(text):
        saved = await asyncio.gather(*(user.save(f"{text} {n}") for n in range(5)))
        return [(await user.get(one.id)).text for one in saved]

    assert asyncio.run(save_and_read("first")) == [f"first {n}" for n in range(5)]
    assert asyncio.run(save_and_read("second")) == [f"second {n}" for n in range(5)]
