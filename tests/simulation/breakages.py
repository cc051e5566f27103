"""The product with one rule broken, to show that the simulation can fail."""

import dataclasses
import sys
from functools import partial
from itertools import takewhile

from mnemolog.errors import Unavailable
from mnemolog.events import survival
from mnemolog.events.base import Derived, Logged
from mnemolog.events.postgres import PostgresHistory
from mnemolog.events.saves import RolledBack
from mnemolog.events.sqlite import SqliteLog
from mnemolog.history.excerpt import Excerpt
from mnemolog.projections import sqlite
from mnemolog.reads.past.overlay import Since
from mnemolog.runtime.writer import Writer
from mnemolog.workers.cleaning import Cleaner
from tests.simulation import deployment
from tests.simulation.scheduler import replaced


def stale_workers_may_write():
    """A checkpoint moves whatever it held."""
    swap = sqlite._swap

    def regardless(db, change):
        if change.register.startswith("checkpoint"):
            sql = "SELECT max(value) FROM registers WHERE name = ?"
            change = change._replace(expected=db.execute(sql, [change.register]).fetchone()[0])
        return swap(db, change)

    return replaced((sqlite, "_swap", regardless))


def checkpoint_moves_before_its_data():
    """Two writes in place of one, which only a fault between them shows."""
    make = deployment._Backend.store

    def in_two_steps(store):
        commit, swap = store.commit, store.swap

        async def split(change):
            moved = change.checkpoint._replace(expected=change.checkpoint.value)
            return await swap(change.checkpoint) and await commit(
                dataclasses.replace(change, checkpoint=moved)
            )

        store.commit = split
        return store

    return replaced((deployment._Backend, "store", lambda *given: in_two_steps(make(*given))))


def rollbacks_cannot_be_undone():
    """Every rollback hides its range, even one that was itself rolled back."""
    surviving = survival.surviving

    def union_of_ranges(history):
        positions = {event.id: position for position, event in history}
        hidden = [
            range(positions.get(event.to, position) + 1, position)
            for position, event in history
            if isinstance(event, RolledBack)
        ]
        return [
            entry
            for entry in surviving(history)
            if isinstance(entry.event, Derived) or not any(entry.position in r for r in hidden)
        ]

    return _everywhere("surviving", union_of_ranges)


def erased_targets_are_lost():
    """A rollback to an erased event does not find where that stood."""
    target = survival._target
    return replaced(
        (
            survival,
            "_target",
            lambda back, places, _, otherwise: target(back, places, {}, otherwise),
        )
    )


def erased_events_are_replayed():
    """Nothing is dropped from a batch that the log still has."""

    async def whole(self, batch):
        return batch

    return replaced(
        (PostgresHistory, "without_erased", whole), (SqliteLog, "without_erased", whole)
    )


def old_generations_keep_what_is_erased():
    async def leave(*_):
        return True

    return replaced((Cleaner, "_remove_if_behind", leave))


def saves_are_acknowledged_in_an_outage():
    append = Writer.append

    async def hopeful(self, events):
        try:
            return await append(self, events)
        except Unavailable:
            return [Logged(0, event) for event in events]

    return replaced((Writer, "append", hopeful))


def a_time_ends_at_the_first_later_stamp():
    def prefix(history, moment, now=None):
        return list(takewhile(lambda entry: entry.event.recorded_at <= moment, history))

    return _everywhere("recorded_by", prefix)


def erasures_end_with_their_callers():
    async def at_once(self, work):
        return await work

    return replaced((deployment._Core, "see_through", at_once))


def undone_undos_still_count():
    """A rollback or a revert has its effect even after it is taken back."""
    return replaced((survival, "TakenBack", type("Never", (), {})))


def forks_keep_what_is_erased():
    async def none(self, space):
        return []

    return replaced((PostgresHistory, "forks", none), (SqliteLog, "forks", none))


def the_past_misses_a_strand():
    """A view of the past lays nothing over today's states for what was undone since."""

    async def nothing(self, points):
        return []

    async def upto(self, last):
        excerpt = await Excerpt.of(self.parts.history, self.space, last)
        excerpt._switched = partial(nothing, excerpt)
        return excerpt, await excerpt.differing(self.position, last, readings=True)

    return replaced((Since, "upto", upto))


def _everywhere(name, value):
    real = getattr(survival, name)
    modules = [m for path, m in sys.modules.items() if path.startswith("mnemolog.")]
    return replaced(*((m, name, value) for m in modules if vars(m).get(name) is real))


BREAKAGES = {
    breakage.__name__: breakage
    for breakage in (
        stale_workers_may_write,
        checkpoint_moves_before_its_data,
        rollbacks_cannot_be_undone,
        erased_targets_are_lost,
        erased_events_are_replayed,
        old_generations_keep_what_is_erased,
        saves_are_acknowledged_in_an_outage,
        a_time_ends_at_the_first_later_stamp,
        erasures_end_with_their_callers,
        undone_undos_still_count,
        forks_keep_what_is_erased,
        the_past_misses_a_strand,
    )
}
