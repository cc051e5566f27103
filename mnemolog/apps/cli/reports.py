"""How events and changes are shown by the commands that inspect and undo."""

import json
from collections.abc import Iterator, Sequence

from mnemolog import Change
from mnemolog.apps.cli.output import brief, say, table
from mnemolog.events.base import MemorySave
from mnemolog.events.derived import ChangeFound, FactsExtracted, StatementsFound, SummaryMade
from mnemolog.events.saves import (
    Erased,
    Expired,
    ForkBegun,
    ForkFinished,
    RecordSaved,
    Reverted,
    RolledBack,
)

_STAMP = {"type", "version", "id", "space", "recorded_at", "item", "source", "ttl", "origins"}
_TIMES = {"updated_at", "last_accessed_at", "expires_at", "at"}


def content(event: MemorySave) -> str:
    match event:
        case RecordSaved() if event.words:
            return brief(event.words, 120)
        case FactsExtracted():
            return brief("; ".join(map(str, event.claims + event.doubtful)))
        case StatementsFound() | ChangeFound():
            return brief(str(event), 120)
        case SummaryMade():
            return brief(event.text, 120)
        case RolledBack():
            return "to the empty space" if event.to is None else f"to event {event.to}"
        case Expired():
            return f"{len(event.events):,} expired"
        case Reverted():
            return f"{len(event.events):,} reverted"
        case ForkBegun():
            return f"copying {event.origin}"
        case ForkFinished():
            return "the copies count from here"
        case Erased():
            return f"{len(event.removed):,} erased"
    fields = event.model_dump(mode="json", exclude=_STAMP, exclude_defaults=True)
    return brief(_json(fields), 120) if fields else ""


def what(change: Change) -> str:
    """For an item that changed, the fields that did."""
    if change.before is None or change.after is None:
        return "" if change.summary == "{}" else brief(change.summary, 120)
    return "; ".join(_fields(change.before, change.after)) or "only its times"


def show_changes(changes: Sequence[Change], most: int | None = None) -> None:
    rows = ([c.action, c.tier, c.kind, brief(c.id, 80), what(c)] for c in changes[:most])
    table(["Change", "Tier", "Kind", "Id", "Content"], rows)
    if most is not None and len(changes) > most:
        say(f"… and {len(changes) - most:,} more. --json lists them all.")


def _fields(before: dict[str, object], after: dict[str, object]) -> Iterator[str]:
    for name in {**before, **after}:
        old, new = before.get(name), after.get(name)
        if name == "window":
            sizes = (len(ids) if isinstance(ids, list) else 0 for ids in (old, new))
            if old != new:
                yield "messages in the window: {} → {}".format(*sizes)
        elif name not in _TIMES and _json(old) != _json(new):
            yield f"{name}: {brief(_json(old), 60)} → {brief(_json(new), 60)}"


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
