"""What every store promises, whichever projection it holds."""

import asyncio
from datetime import timedelta

import pytest

from mnemolog.projections.base import Address, Scope, Swap
from mnemolog.projections.short_term.fold import Slot
from tests.support.states import AWKWARD_NAMES, AWKWARD_TEXT, NOW, SAMPLES, slot
from tests.support.stores import BACK_ENDS, at, dumped, open_store, planned, write

pytestmark = pytest.mark.parametrize("back_end", BACK_ENDS)
once_a_server = pytest.mark.parametrize("sample", ["message", "record", "relationship", "document"])
USER = Scope(1, "user")


@pytest.fixture(params=SAMPLES)
def sample(request):
    return request.param


@pytest.fixture
async def store(back_end, sample, tmp_path):
    async with open_store(back_end, SAMPLES[sample][0], tmp_path) as store:
        yield store


@pytest.fixture
def states(sample):
    """Makes changes from texts by name."""

    def make(texts, space="user"):
        made = (SAMPLES[sample][1](name, text) for name, text in texts.items())
        return {Address(space, state.key(name)): state for name, state in made}

    return make


async def assert_holds(store, changes, scope=USER):
    wanted = {a: state for a, state in changes.items() if state and a.space == scope.space}
    assert dumped(await store.scan(scope)) == dumped({a.key: s for a, s in wanted.items()})
    asked = [address for address in changes if address.space == scope.space]
    assert dumped(await store.load(scope.generation, asked)) == dumped(wanted)


@once_a_server
async def test_register_moves_only_from_the_expected_value(store):
    assert await store.registers(["a", "b"]) == [None, None]
    assert await store.swap(Swap("a", None, None))
    assert not await store.swap(Swap("a", "", "1"))
    assert await store.swap(Swap("a", None, ""))
    for wrong in (Swap("a", None, "1"), Swap("a", None, None), Swap("a", "0", None)):
        assert not await store.swap(wrong)
    assert await store.swap(Swap("a", "", '{"杭州": []}'))
    assert await store.registers(["b", "a", "a"]) == [None, '{"杭州": []}', '{"杭州": []}']
    assert await store.swap(Swap("a", '{"杭州": []}', None))
    assert await store.registers(["a"]) == [None]


async def test_states_come_back_exactly_until_replaced_or_deleted(store, states):
    assert await store.scan(USER) == await store.load(1, []) == await store.counts(1) == {}
    first = states(dict.fromkeys(AWKWARD_NAMES, AWKWARD_TEXT))
    await write(store, first)
    await assert_holds(store, first)

    second = states({"a": "other", "new": "new"}) | dict.fromkeys(states({"ab": "", "never": ""}))
    await write(store, second)
    await assert_holds(store, first | second)
    assert await store.counts(1) == {next(iter(first)).key.kind: len(AWKWARD_NAMES)}

    await write(store, dict.fromkeys(first | second))
    await store.scrub(["user"])
    assert (await store.scan(USER), await store.spaces(1), await store.counts(1)) == ({}, [], {})


async def test_refused_commit_changes_nothing(store, states):
    kept = states({"a": "kept", "b": "kept"})
    stale = await planned(store, states({"a": "stale", "c": "stale"}))
    await write(store, kept)
    late = await planned(store, states({"a": "late"}) | dict.fromkeys(states({"b": ""})))
    await write(store, {})
    checkpoint = await store.registers([late.checkpoint.register])

    assert not await store.commit(stale)
    assert not await store.commit(late)
    await assert_holds(store, kept)
    assert await store.registers([late.checkpoint.register]) == checkpoint


@once_a_server
async def test_one_of_several_racing_commits_wins_whole(store, states):
    held = {}
    for round in range(3):
        rivals = [states({"both": f"{round}, {n}", f"{round} {n}": "own"}) for n in range(4)]
        commits = [await planned(store, changes) for changes in rivals]
        won = await asyncio.gather(*map(store.commit, commits))
        assert sorted(won) == [False, False, False, True]
        held |= rivals[won.index(True)]
        await assert_holds(store, held)


async def test_spaces_and_generations_are_apart(store, states):
    everything = {}
    for space in AWKWARD_NAMES:
        everything |= states({"same": f"of {space}."}, space)
    await write(store, everything)
    tenth = states({"same": "tenth"}, "a")
    await write(store, tenth, generation=10)
    for space in AWKWARD_NAMES:
        await assert_holds(store, everything, Scope(1, space))
    assert sorted(await store.spaces(1)) == sorted(AWKWARD_NAMES)

    await store.drop(1)
    assert (await store.spaces(1), await store.scan(Scope(1, "a"))) == ([], {})
    await assert_holds(store, tenth, Scope(10, "a"))
    assert await store.registers(["checkpoint/10/0"]) != [None]


@once_a_server
async def test_space_larger_than_a_page_is_scanned_whole(store, states):
    # All from one sample, so that a graph gains only one label or type.
    many = {}
    for number in range(2100):
        ((address, state),) = states({"same": f"text {number}"}).items()
        if address.key.kind == "relationship":
            end = state.link.end._replace(id=str(number))
            state = state.model_copy(update={"link": state.link._replace(end=end)})
        many[Address("user", state.key(str(number)))] = state
    await write(store, many)
    assert (await store.scan(USER)).keys() == {address.key for address in many}


async def test_states_are_collected_by_the_time_that_a_commit_gives(back_end, tmp_path):
    hour = timedelta(hours=1)
    old, due, renewed = (at("user", name, Slot) for name in ("old", "due", "renewed"))
    async with open_store(back_end, "short_term", tmp_path) as store:
        ended = slot("x", NOW - hour)
        await write(
            store, {old: ended, at("gone", "x", Slot): ended, renewed: ended, due: slot("x", NOW)}
        )
        assert await store.counts(1) == {"message": 4}, "the wall clock collects nothing"
        await write(store, {renewed: slot("x", NOW + hour)}, collect_before=NOW)
        assert (await store.scan(USER)).keys() == {due.key, renewed.key}
        assert await store.spaces(1) == ["user"]
