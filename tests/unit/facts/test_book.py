"""A book that is brought up to date is the one that would be read afresh."""

import asyncio

from hypothesis import given, settings
from hypothesis import strategies as st

from mnemolog.events.base import Logged
from mnemolog.events.derived import Claim, FactStated
from mnemolog.history.folding import fold_onto
from mnemolog.projections.base import Address, Commit, Scope, Swap
from mnemolog.projections.semantic.fact_index import read_fact_index
from mnemolog.projections.semantic.fold import SEMANTIC
from mnemolog.projections.semantic.sqlite import SqliteGraphStore
from tests.unit.facts.test_fact_fold import STAMP, events_of, steps

SCOPE = Scope(1, "s")


class Counting(SqliteGraphStore):
    listed = 0

    async def of_kind(self, *arguments, **options):
        states = await super().of_kind(*arguments, **options)
        self.listed += len(states)
        return states


async def apply(store, entries):
    changes = await fold_onto(SEMANTIC, store, SCOPE, {}, entries)
    addressed = {Address("s", key): state for key, state in changes.items()}
    assert await store.commit(Commit(1, 0, Swap("unused", None, None), addressed))


def contents(book):
    return book.marks, book.facts, book.about, book.by_source, book.names


@given(st.lists(steps, min_size=5, max_size=25))
@settings(max_examples=40, deadline=None, derandomize=True)
def test_book_that_follows_every_change_equals_a_fresh_one(script):
    async def follow():
        store, book = SqliteGraphStore(None), None
        for entry in map(Logged._make, enumerate(events_of(script), 1)):
            await apply(store, [entry])
            book = await read_fact_index(store, SCOPE, book)
            assert contents(book) == contents(await read_fact_index(store, SCOPE, None))
        await store.close()

    asyncio.run(follow())


async def test_one_more_fact_loads_few_of_the_others():
    def stated(number):
        claim = Claim(subject=f"P{number}", predicate="likes", object="tea")
        return Logged(number + 1, FactStated(item=str(number), claim=claim, **STAMP))

    store = Counting(None)
    await apply(store, [stated(number) for number in range(300)])
    before = await read_fact_index(store, SCOPE, None)
    await apply(store, [stated(300)])
    store.listed = 0
    after = await read_fact_index(store, SCOPE, before)
    assert (len(before.facts), len(after.facts)) == (300, 301)
    assert 0 < store.listed < 10
    await store.close()
