"""`rollback`, `revert`, `undo`, `fork` and `erase`."""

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
if_at_option = click.option(
    "--if-at", type=click.IntRange(0), metavar="POSITION", help="Refuse if the space has moved on."
)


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
@if_at_option
@with_memory()
def rollback(memory: Memory, space: str, **options: Any) -> None:
    """Return a space to how it was. `undo` takes that back."""
    _show_undone(memory, memory.space(space).rollback(**options))


@click.command()
@space_option
@selectors
@dry_run_option
@if_at_option
@with_memory()
def revert(memory: Memory, space: str, dry_run: bool, if_at: int | None, **given: Any) -> None:
    """Take back writes by id, conversation or source."""
    if len(chosen := _chosen(given)) != 1:
        raise click.UsageError("Give one of --id, --conversation and --source.")
    _show_undone(memory, memory.space(space).revert(**chosen, dry_run=dry_run, if_at=if_at))


@click.command()
@click.argument("positions", metavar="POSITION...", type=click.IntRange(0), nargs=-1, required=True)
@space_option
@dry_run_option
@if_at_option
@with_memory()
def undo(memory: Memory, space: str, positions: tuple[int, ...], **options: Any) -> None:
    """Take back one write, revert or rollback, and keep the rest.

    `mnemolog history` and `mnemolog blame` give the positions.
    """
    _show_undone(memory, memory.space(space).undo(positions, **options))


@click.command()
@click.argument("name")
@space_option
@click.option("--at", type=Point(), help="A position or a time. By default, now.")
@with_memory()
def fork(memory: Memory, name: str, space: str, at: int | datetime | None) -> None:
    """Copy a space into a new one called NAME, to try things on."""
    made = memory.space(space).fork(name, at)
    settle(memory)
    if wants_json():
        print_json({"space": name, "position": made.position()})
    else:
        say(f"Forked {space} into {name}. Use it with --space {shlex.quote(name)}.")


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


@click.command()
@click.option("--space", "-s", "spaces", multiple=True, help="By default, all. May be repeated.")
@click.option("--dry-run", is_flag=True, help="Show what it would erase.")
@with_memory()
def retention(memory: Memory, spaces: tuple[str, ...], dry_run: bool) -> None:
    """Erase the records that are past the retention setting."""
    reports = memory.apply_retention(spaces=spaces or None, dry_run=dry_run)
    if wants_json():
        print_json(reports)
        return
    for report in reports:
        say(f"{'Would erase' if dry_run else 'Erased'} {_extent(report)}.")
        for place, reason in report.pending.items():
            say(f"  {place}: {reason}")
    if not reports:
        say("No record is past its retention.")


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
        say(f"To do just this, repeat it with --if-at {undone.position} in place of --dry-run.")
    else:
        command = f"mnemolog undo --space {shlex.quote(undone.space)} {undone.position}"
        say(f"Made {count}, at position {undone.position}. To undo: {command}")


def _extent(report: Erasure) -> str:
    events, queries = sum(report.events.values()), report.queries
    forks = f", with the copies in {plural(len(report.forks), 'fork')}" if report.forks else ""
    whose = f"of {report.space!r}{forks}"
    return f"{plural(events, 'event')} and {plural(queries, 'query record')} {whose}"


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
