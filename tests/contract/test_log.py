"""What every Log promises."""

import asyncio

import pytest

from mnemolog.errors import LimitExceeded
from mnemolog.events.codec import encode
from mnemolog.events.sqlite import SqliteLog
from mnemolog.events.values import MAX_EVENT_BYTES
from tests.support.logs import BACKENDS, append, backend_of, note, read_all


@pytest.fixture(params=BACKENDS)
async def backend(request, tmp_path):
    async with backend_of(request.param, tmp_path) as backend:
        yield backend


@pytest.fixture
async def log(backend):
    return (await backend.open()).log


async def test_events_come_back_in_order_at_their_positions(log):
    partition = log.partition_of("user")
    assert await log.head(partition) == await log.head_of("user") == 0
    assert await log.read(partition, 0, 10) == (partition, 0, 0, [])
    assert await log.append([]) == []

    texts = ["plain", "NUL \0 and \\u0000", "我住在杭州", ""]
    entries = await append(log, *(note(text, metadata={"b": 1.0, "a": []}) for text in texts))

    assert [position for position, _ in entries] == [1, 2, 3, 4]
    assert await log.head(partition) == await log.head_of("user") == 4
    assert await log.read(partition, 0, 10) == (partition, 0, 4, entries)
    assert await log.read(partition, 1, 2) == (partition, 1, 3, entries[1:3])
    assert await log.read(partition, 4, 10) == (partition, 4, 4, [])
    assert await log.read(partition, 99, 10) == (partition, 99, 99, [])


async def test_concurrent_appends_keep_each_space_in_one_partition_and_in_order(log):
    spaces = ["a", "ab", "a_b", "a-b", "a:b", "%", "空间"]

    async def write(space):
        return [
            e for n in range(5) for e in await append(log, note(f"{n}", space), note("", space))
        ]

    written = dict(zip(spaces, await asyncio.gather(*map(write, spaces)), strict=True))

    for space, entries in written.items():
        found = await read_all(log, log.partition_of(space), limit=7)
        assert [entry for entry in found if entry.event.space == space] == entries
        assert entries[-1].position <= await log.head_of(space) <= found[-1].position


async def test_a_batch_over_several_spaces_gets_each_events_own_position(log):
    entries = await append(log, *(note(f"{n}", f"space-{n % 5}") for n in range(3000)))
    found = [e for p in range(log.partitions) for e in await read_all(log, p, limit=500)]
    assert sorted(found, key=lambda entry: int(entry.event.text)) == entries


async def test_the_largest_event_fits_and_a_larger_one_refuses_its_whole_batch(log):
    room = MAX_EVENT_BYTES - len(encode(note("")))
    with pytest.raises(LimitExceeded):
        await log.append([note("first"), note("x" * (room + 1))])
    assert await log.head_of("user") == 0

    entries = await append(log, note("before"), note("x" * room), note("y" * room), note("after"))
    assert await read_all(log, log.partition_of("user")) == entries


async def test_another_client_finds_the_same_log(backend, log):
    entries = await append(log, note())
    other = (await backend.open()).log
    assert (other.identity, other.partitions) == (log.identity, log.partitions)
    assert await read_all(other, other.partition_of("user")) == entries


@pytest.mark.parametrize("name", BACKENDS)
async def test_a_log_made_anew_has_another_identity(name, tmp_path_factory):
    identities = set()
    for _ in range(2):
        async with backend_of(name, tmp_path_factory.mktemp("log")) as backend:
            identities.add((await backend.open()).log.identity)
    assert len(identities) == 2


async def test_a_save_is_acknowledged_only_by_the_disk_or_by_every_replica(backend):
    """Killing a process cannot show this, as the system still writes out what it was handed."""
    log = (await backend.open()).log
    await append(log, note("durable"))
    if isinstance(log, SqliteLog):
        assert await log.db.write(lambda db: db.execute("PRAGMA synchronous").fetchone()) == (2,)
        # What macOS needs besides.
        assert await log.db.write(lambda db: db.execute("PRAGMA fullfsync").fetchone()) == (1,)
    else:
        settings = log._publisher._producer.config
        assert (settings["acks"], settings["enable_idempotence"]) == (-1, True)
