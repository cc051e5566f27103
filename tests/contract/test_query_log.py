"""What every QueryLog promises."""

from datetime import timedelta

import pytest

from mnemolog.events.queries import MemoryQuery
from tests.support.logs import BACKENDS, NOW, backend_of


@pytest.fixture(params=BACKENDS)
async def backend(request, tmp_path):
    async with backend_of(request.param, tmp_path) as backend:
        yield backend


def query(space="user", *, days_ago=0, **fields):
    recorded_at = NOW - timedelta(days=days_ago)
    return MemoryQuery(space=space, recorded_at=recorded_at, operation="search", **fields)


async def scanned(queries, *arguments, **options):
    return [found async for _, found in queries.scan(*arguments, **options)]


async def test_a_record_is_seen_at_once_by_any_client(backend):
    writer, reader = (await backend.open()).queries, (await backend.open()).queries
    assert await reader.get("absent") is None
    asked = query(asked={"query": "NUL \0, 杭州 and a ' quote"})
    await writer.append([asked])
    assert await reader.get(asked.id) == asked
    assert await scanned(reader) == [asked]


async def test_a_scan_keeps_to_its_spaces_and_resumes_after_a_position(backend):
    queries = (await backend.open()).queries
    many = [query("a") for _ in range(600)]
    other, both = query("ab"), query("%", positions={"%": 1, "a": 2})
    await queries.append([*many, other, both])

    assert await scanned(queries) == [*many, other, both]
    assert await scanned(queries, ["a"]) == [*many, both]
    assert await scanned(queries, ["a", "%"]) == [*many, both]
    assert await scanned(queries, ["%"]) == [both]
    assert await scanned(queries, []) == []
    [(position, _)] = [logged async for logged in queries.scan(["ab"])]
    assert await scanned(queries, after=position) == [both]


async def test_the_latest_records_of_a_space_come_a_page_at_a_time(backend):
    queries = (await backend.open()).queries
    own = [query("a"), query("a"), query("b", positions={"a": 1, "b": 1})]
    await queries.append([*own[:2], query("ab"), own[2], query("c")])
    page = await queries.latest("a", 2**63 - 1, 2)
    assert [found for _, found in page] == own[1:]
    assert [found for _, found in await queries.latest("a", page[0].position - 1, 2)] == own[:1]
    assert await queries.latest("d", 2**63 - 1, 2) == []


async def test_a_known_id_replaces_the_record_in_its_place(backend):
    queries = (await backend.open()).queries
    early, late, kept = (query(asked={"query": "secret"}) for _ in range(3))
    await queries.append([early])
    assert await queries.get(early.id) == early
    await queries.append([late, kept, late.redacted(), early.redacted()])
    await queries.scrub()
    assert await scanned(queries) == [early.redacted(), late.redacted(), kept]


async def test_expired_records_are_forgotten(backend):
    queries = (await backend.open()).queries
    old, new = query(days_ago=31), query(days_ago=29)
    await queries.append([old, new])
    await queries.expire(NOW - timedelta(days=30))
    assert await queries.get(old.id) is None
    assert await scanned((await backend.open()).queries, ["user"]) == [new]


@pytest.mark.cluster
@pytest.mark.parametrize("loss", ["DROP SCHEMA {} CASCADE", "DROP TABLE {}.queries"])
async def test_a_wiped_index_comes_back_without_what_was_replaced_or_expired(loss):
    async with backend_of("kafka") as backend:
        queries = (await backend.open(indexing=False)).queries
        old, secret, kept = query(days_ago=31), query(asked={"query": "secret"}), query()
        await queries.append([old, secret, kept, secret.redacted()])
        await queries.expire(NOW - timedelta(days=30))
        assert await scanned(queries) == [secret.redacted(), kept]

        await backend.sql(loss.format(backend.cluster.namespace))
        assert await scanned(queries) == [secret.redacted(), kept]


@pytest.mark.cluster
async def test_a_record_too_large_for_kafka_does_not_hold_up_the_rest():
    async with backend_of("kafka") as backend:
        queries = (await backend.open(indexing=False)).queries
        huge, small = query(asked={"query": "x" * 6_000_000}), query()
        await queries.append([huge, small])
        first, second = await scanned(queries)
        assert (first.id, first.asked, second) == (huge.id, {}, small)
        assert "too large" in first.error
