"""What a worker must do over when a rollback, revert or erasure changes which events count."""

from collections.abc import Awaitable, Callable

from mnemolog.errors import FormatTooNew
from mnemolog.events.base import Control, Entry
from mnemolog.events.log import Batch, History
from mnemolog.history.folding import Changes, Poisoned, difference
from mnemolog.history.journal import Journal, read_journal
from mnemolog.history.strands import names_of
from mnemolog.projections.base import Address, Projection, Scope, Store

Revisit = Callable[[], Awaitable[list[Entry]]]


async def refolded_changes(
    projection: Projection,
    store: Store,
    scope: Scope,
    history: History,
    batch: Batch,
    *,
    sound: bool,
) -> Changes:
    """Bring a space's stored states to a batch's end by a refold. Raises Poisoned.

    If they are `sound` as of its start, only the strands that the batch touches are refolded.
    """
    journal = await read_journal(history, scope.space, upto=batch.end)
    after, names = journal.at(batch.end), _touched(journal, batch) if sound else None
    if names is None:
        wanted = (await after.fold(projection)).whole()
        return difference(await store.scan(scope), wanted)

    old, new = await journal.at(batch.start).fold_beside(after, projection, names)
    held, wanted = old.states, new.whole()
    keys = {key for key in held.keys() | wanted.keys() if held.get(key) is not wanted.get(key)}
    keys.update(key for _, event in _within(journal, batch) for key in projection.keys(event))
    # Expired states may have been collected, and an event from a slow clock can revive them.
    keys.update(key for key, state in wanted.items() if state.expiry)
    addresses = [Address(scope.space, key) for key in keys]
    found = await store.load(scope.generation, addresses) if addresses else {}
    stored = {address.key: state for address, state in found.items()}
    return difference(stored, {key: state for key, state in wanted.items() if key in keys})


async def tainted(
    projection: Projection, store: Store, scope: Scope, history: History, position: int
) -> Changes | None:
    """Delete each state that a space's history, less what is erased, does not give at a position.

    The rest stay, and with them their embeddings. None if the history cannot be folded.
    """
    try:
        journal = await read_journal(history, scope.space, upto=position)
        wanted = (await journal.at(position).fold(projection)).whole()
    except (Poisoned, FormatTooNew):
        return None
    stored = await store.scan(scope)
    return dict.fromkeys(difference(stored, wanted).keys() & stored.keys())


async def to_revisit(history: History, space: str, batch: Batch | None) -> list[Entry]:
    """The history of each item and conversation that a batch may have changed, or of all."""
    journal = await read_journal(history, space)
    names = _touched(journal, batch) if batch else None
    return journal.entries if names is None else journal.among(journal.strands.tied_to(names))


def _touched(journal: Journal, batch: Batch) -> set[str] | None:
    """The names on a batch's events and on those that it undoes or restores, or None for all."""
    own = _within(journal, batch)
    # What an erased event touched can no longer be told. And a worker may have acted on one undo
    # before a crash, which a second in the same batch would hide.
    if any(position > batch.start for position, _ in journal.erasures):
        return None
    if sum(isinstance(event, Control) for _, event in own) > 1:
        return None
    names = journal.at(batch.start).apart_from(journal.at(batch.end))
    return names.union(*(names_of(event) for _, event in own))


def _within(journal: Journal, batch: Batch) -> list[Entry]:
    return journal.entries[journal.count_upto(batch.start) : journal.count_upto(batch.end)]
