"""`rollback`, `revert` and `erase`."""

import shlex
from datetime import datetime
from functools import partial
from typing import Any

import click

from mnemolog import Erasure, Memory, Undone
from mnemolog.apps.cli.options import Callback, Point, settle, space_option, with_memory
from mnemolog.apps.cli.output import plural, print_json, safe, say, table, wants_json
from mnemolog.apps.cli.reports import show_changes
from mnemolog.errors import InvalidInput

_SHOWN = 30

dry_run_option = click.option("--dry-run", is_flag=True, help="Show what would change, and stop.")


def selectors(callback: Callback) -> Callback:
    for option in (
        click.option("--source", help="Everything written with this source."),
        click.option("--conversation", help="Its messages, context, tasks and decisions."),
        click.option("--id", "ids", multiple=True, help="A record or task. Repeatable."),
    ):
        callback = option(callback)
    return callback


@click.command()
@space_option
@click.option("--to", type=Point(), required=True, help='A position, "2h ago", "2026-03-01 14:00".')
@dry_run_option
@with_memory()
def rollback(memory: Memory, space: str, to: int | datetime, dry_run: bool) -> None:
    """Return a space to how it was. Another rollback undoes it."""
    _show_undone(memory, memory.space(space).rollback(to=to, dry_run=dry_run))


@click.command()
@space_option
@selectors
@dry_run_option
@with_memory()
def revert(memory: Memory, space: str, dry_run: bool, **given: Any) -> None:
    """Take back chosen writes and keep the rest. A rollback undoes it."""
    if len(chosen := _chosen(given)) != 1:
        raise click.UsageError("Give one of --id, --conversation and --source.")
    _show_undone(memory, memory.space(space).revert(**chosen, dry_run=dry_run))


@click.command()
@space_option
@selectors
@click.option("--all", "everything", is_flag=True, help="The whole space.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@dry_run_option
@with_memory()
def erase(
    memory: Memory, space: str, everything: bool, yes: bool, dry_run: bool, **given: Any
) -> None:
    """Destroy chosen writes everywhere, for good."""
    chosen, handle = _chosen(given), memory.space(space)
    if len(chosen) + everything != 1:
        raise click.UsageError("Give one of --id, --conversation, --source and --all.")
    run = handle.erase_all if everything else partial(handle.erase, **chosen)
    if not (yes or dry_run):
        question = f"This erases {_extent(run(dry_run=True))}, and cannot be undone. Go on?"
        try:
            click.confirm(safe(question), abort=True, err=True)
        except click.Abort:
            raise InvalidInput("Nothing was erased. To skip the question, add --yes.") from None
    report = run(dry_run=dry_run)
    if wants_json():
        print_json(report)
    else:
        _show_erasure(report)


def _chosen(given: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in given.items() if value not in (None, ())}


def _show_undone(memory: Memory, undone: Undone) -> None:
    if not undone.dry_run:
        settle(memory)
    if wants_json():
        print_json(undone)
        return
    if undone.changes:
        show_changes(undone.changes, _SHOWN)
        say()
    count = plural(len(undone.changes), "change")
    if undone.dry_run:
        say(f"This would make {count}. Nothing was written.")
    else:
        command = f"mnemolog rollback --space {shlex.quote(undone.space)} --to {undone.undo}"
        say(f"Made {count}, at position {undone.position}. To undo: {command}")


def _extent(report: Erasure) -> str:
    events, queries = sum(report.events.values()), report.queries
    return f"{plural(events, 'event')} and {plural(queries, 'query record')} of {report.space!r}"


def _show_erasure(report: Erasure) -> None:
    held = {"log": report.events, **report.tiers, "queries": {"records": report.queries}}
    places = dict.fromkeys([*held, *report.cleaned, *report.pending])
    state = "" if report.dry_run else "clean"
    table(
        ["Place", "State", "Would remove" if report.dry_run else "Removed"],
        (
            [
                place,
                "pending" if place in report.pending else state,
                ", ".join(f"{kind}: {count:,}" for kind, count in held.get(place, {}).items()),
            ]
            for place in places
        ),
    )
    say()
    for place, reason in report.pending.items():
        say(f"{place}: {reason}")
    if report.dry_run:
        say(f"This would erase {_extent(report)}. Nothing was written.")
    else:
        say(f"Erased {_extent(report)}. Earlier backups and exports still hold them.")
