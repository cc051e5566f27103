"""What every History promises."""

import asyncio
from datetime import timedelta

import pytest

from mnemolog.errors import ProjectionBehind, StoreUnavailable
from mnemolog.events.base import Origin
from mnemolog.events.derived import SummaryMade
from mnemolog.events.log import TooMany
from mnemolog.events.names import conversation_name, event_name, source_name
from mnemolog.events.postgres import TABLES
from mnemolog.events.saves import ForkBegun
from tests.support.logs import BACKENDS, NOW, append, backend_of, erasure, index, note, read_all


@pytest.fixture(params=BACKENDS)
async def backend(request, tmp_path):
    async with backend_of(request.param, tmp_path) as backend:
        yield backend


@pytest.fixture
async def kafka():
    async with backend_of("kafka", partitions=1) as backend:
        yield backend


def summary(*sources):
    origins = [Origin(item=source.item, event=source.id) for source in sources]
    return SummaryMade(space="user", conversation="c", text="s", origins=origins, recorded_at=NOW)


async def tombstoned(log):
    """The positions of the records that compaction will remove."""
    records = (await log.fetch(0, 0, 1000)).records
    keys = {record.key for record in records if record.value is None}
    return [record.position for record in records if record.value and record.key in keys]


async def test_a_space_has_its_own_events_and_no_others(backend):
    log, history, _ = await backend.open()
    assert await history.spaces() == await history.events("a") == []
    names = ["a", "ab", "a_b", "A", "%", "é", "z" * 512]
    entries = await append(log, *(note("NUL \0", name, id="same") for name in names * 2))

    assert await history.spaces() == sorted(names)
    for name in names:
        assert await history.events(name) == [e for e in entries if e.event.space == name]
        assert await history.last_position(name) == (await history.events(name))[-1].position
    assert await history.events("absent") == []
    assert await history.last_position("absent") == 0


async def test_a_long_history_is_read_whole_or_by_range(backend):
    log, history, _ = await backend.open()
    entries = await append(log, *(note(f"{n}") for n in range(1200)))
    at = [position for position, _ in entries]

    assert await history.events("user") == entries
    assert await history.events("user", after=at[9], upto=at[19]) == entries[10:20]
    assert await history.events("user", after=at[9], limit=500) == entries[10:510]
    assert await history.events("user", limit=700) == entries[:700]
    assert await history.events("user", upto=0) == []
    assert await history.events("user", after=at[-2], upto=10**30) == entries[-1:]


async def test_an_erasure_takes_its_events_and_what_came_of_them_even_later(backend):
    log, history, _ = await backend.open()
    secret, kept = note("secret"), note("kept")
    twin = note("secret", "other", id=secret.id)
    before = await append(log, secret, kept, summary(kept, secret), summary(kept))
    others = await append(log, twin)
    batch = await log.read(log.partition_of("user"), 0, 100)
    assert await history.events("user") == before

    erased = await append(log, erasure(secret))
    await log.append([summary(secret)])

    left = [before[1], before[3]]
    assert await history.events("user", upto=before[-1].position) == left
    assert await history.events("user") == left + erased
    assert await history.erasures("user") == erased
    assert await history.erasures("other") == []
    assert await history.events("other") == others
    cleaned = await history.without_erased(batch)
    assert [entry for entry in cleaned.entries if entry.event.space == "user"] == left
    assert cleaned[:3] == batch[:3]
    await history.scrub()
    assert await history.events("user") == left + erased


@pytest.mark.cluster
async def test_an_index_that_is_behind_says_so_and_serves_nothing_erased(kafka):
    from mnemolog.backends.cluster.history import HistoryWorker

    log, history, _ = await kafka.open(indexing=False, timeout=0.2)
    secret = note("secret")
    await log.append([secret, note()])
    await log.append([erasure(secret)])
    await HistoryWorker(history).deliver(await log.fetch(0, 0, 2))
    assert await history.positions() == [2]

    for read in (history.events("user", upto=1), history.spaces()):
        with pytest.raises(ProjectionBehind, match="history has only reached 2"):
            await read


@pytest.mark.cluster
@pytest.mark.parametrize("loss", ["DROP SCHEMA {} CASCADE", "DROP TABLE {}.history"])
async def test_a_wiped_index_is_rebuilt_from_the_log(kafka, loss):
    log, history, _ = await kafka.open(indexing=False)
    secret = note("secret")
    _, *left = await append(log, secret, note(), erasure(secret))
    await index(history, 0)

    await kafka.sql(loss.format(kafka.cluster.namespace))
    reading = asyncio.create_task(history.events("user"))
    await index(history, 0)
    assert await reading == left


@pytest.mark.cluster
async def test_tombstones_outlive_a_crash_and_reach_only_what_was_erased(kafka, monkeypatch):
    log, history, _ = await kafka.open(indexing=False)
    early, same_batch, kept = note("early"), note("same batch"), note("kept")
    await log.append([early, kept, summary(early)])
    await index(history, 0)
    await log.append([same_batch, erasure(early, same_batch)])

    async def crash(*_):
        raise StoreUnavailable("Kafka is down.")

    with monkeypatch.context() as patch, pytest.raises(StoreUnavailable):
        patch.setattr(log, "tombstone", crash)
        await index(history, 0)
    assert await history.positions() == [5]
    assert await tombstoned(log) == []

    retried, late = await log.append([early, summary(same_batch)])
    await index(history, 0)
    assert await tombstoned(log) == [1, 3, 4, retried, late]


@pytest.mark.cluster
async def test_rival_workers_and_redelivery_index_each_event_once(kafka):
    from mnemolog.backends.cluster.history import HistoryWorker

    log, history, _ = await kafka.open(indexing=False)
    entries = await append(log, *(note() for _ in range(50)))
    workers = [HistoryWorker((await kafka.open(indexing=False)).history) for _ in range(4)]
    overlapping = [await log.fetch(0, after, 30) for after in (20, 10, 0, 0)]

    await asyncio.gather(*map(HistoryWorker.deliver, workers, overlapping))
    await workers[0].deliver(await log.read(0, 0, 50))
    assert await history.events("user") == entries == await read_all(log, 0)


@pytest.mark.cluster
@pytest.mark.parametrize("padding", [0, 1500])
async def test_a_batch_is_cleaned_however_far_the_index_is_and_without_it(kafka, padding):
    log, history, _ = await kafka.open(indexing=False)
    early, late, kept = note("early"), note("late"), note("kept")
    await log.append([early, erasure(early), *(note() for _ in range(padding))])
    entries = await append(log, summary(early), late, kept)
    batch = await log.read(0, entries[0].position - 1, 10)
    assert (await history.without_erased(batch)).entries == entries[1:]

    await index(history, 0)
    await log.append([erasure(late)])
    for reader in (history, (await kafka.open(indexing=False)).history):
        assert (await reader.without_erased(batch)).entries == entries[2:]

    async def down(*_):
        raise StoreUnavailable("Postgres is down.")

    reader.postgres.fetch = down
    assert (await reader.without_erased(batch)).entries == entries[2:]


async def test_events_are_found_by_name_and_by_time_whether_or_not_they_are_indexed_yet(backend):
    log, history, _ = await backend.open()
    later = NOW + timedelta(hours=1)
    first = note("one", item="a", source="web")
    begun = ForkBegun(space="trial", origin="user", recorded_at=NOW)
    dated = note("two", item="b").model_copy(update={"recorded_at": later})
    entries = await append(log, first, dated, summary(first), note("x", "other", item="a"), begun)
    one, two, derived, _, fork = entries
    for _ in range(2):
        assert await history.named("user", ["a"], most=9) == [one, derived]
        assert await history.named("user", [source_name("web"), "b"], most=9) == [one, two]
        assert await history.named("user", [conversation_name("c"), "c"], most=9) == [derived]
        assert await history.recorded_after("user", NOW, most=9) == [two.position]
        assert await history.latest("user", two.position, 5) == [one, two]
        assert await history.count("user", after=one.position, upto=derived.position, most=9) == 2
        assert (await history.forks("user"), await history.forks("trial")) == ([fork], [])
        while await history.index_more():
            pass
    with pytest.raises(TooMany):
        await history.named("user", ["a"], most=1)

    await append(log, erasure(first))
    assert await history.named("user", ["a", event_name(first.id)], most=9) == []


@pytest.mark.cluster
async def test_a_history_that_an_earlier_release_indexed_gains_its_names(kafka):
    log, history, _ = await kafka.open()
    entries = await append(log, note("one", item="a"), note("two", item="b"))
    assert await history.events("user") == entries
    await history.postgres.fetch(TABLES, "ALTER TABLE history DROP names, DROP recorded")

    assert await history.named("user", ["a"], most=9) == entries[:1]
    while await history.index_more():
        pass
    assert await history.postgres.fetch(TABLES, "SELECT FROM history WHERE names IS NULL") == []
    assert await history.named("user", ["b"], most=9) == entries[1:]
