"""A dry run of a rollback or a revert. It folds from snapshots, and not from the log's start."""

from datetime import datetime

from mnemolog.apps.inspector.journal import Journal
from mnemolog.apps.inspector.tiers import Difference
from mnemolog.errors import NotFound
from mnemolog.events.base import Logged
from mnemolog.events.saves import Reverted, RolledBack
from mnemolog.events.survival import surviving
from mnemolog.producers.drafts import Draft, stamp
from mnemolog.producers.selection import Selector, in_parts, rollback_target, to_revert


def preview(journal: Journal, undone: int | Selector, now: datetime) -> Difference:
    """`undone` is the position to roll back to, or what to revert."""
    history = journal.entries
    if not history:
        raise NotFound("This space has no events.")
    if isinstance(undone, Selector):
        hidden = [event.id for _, event in to_revert(history, undone)]
        drafts = [Draft(Reverted, {"events": part}) for part in in_parts(hidden)]
    else:
        target = rollback_target(history, undone)
        drafts = [Draft(RolledBack, {"to": target.event.id if target else None})]
    position, last = history[-1]
    made = [Logged(position + 1, event) for event in stamp(drafts, last.space, now)]
    before = journal.folds.of(journal.surviving_at(None))
    after = journal.folds.of(surviving(history + made))
    return Difference.of(before.diff(after, then=now, now=now))
