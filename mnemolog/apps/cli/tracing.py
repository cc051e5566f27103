"""`blame` and `compare`."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from mnemolog import Blamed, ChangedRead, Memory, MemoryConfig, Shift
from mnemolog.apps.cli.options import Time, with_memory
from mnemolog.apps.cli.output import (
    brief,
    plural,
    print_json,
    progress_bars,
    say,
    table,
    wants_json,
)
from mnemolog.config.sources import read_file

_SHOWN, _SHIFTS = 10, 5


@click.command()
@click.argument("query_id")
@with_memory()
def blame(memory: Memory, query_id: str) -> None:
    """Show which writes have changed a read's result since.

    `mnemolog log --queries` lists the reads.
    """
    found = memory.blame(query_id)
    if wants_json():
        print_json({"writes": found})
    elif not found:
        say("No write has changed its result.")
    else:
        table(["Position", "Space", "Event", "Source", "Id", "Effect", "Text"], map(_row, found))
        first = f"--space {shlex.quote(found[0].space)} {found[0].position}"
        say(f"\nTo take back the first: mnemolog undo {first}")


@click.command()
@click.argument("other", type=Path, required=False)
@click.option("--budget", type=click.IntRange(1), help="The tokens of each context, in all.")
@click.option("--space", "-s", help="By default, every space.")
@click.option("--since", type=Time(), help="Only the reads made from then on.")
@click.option("--limit", "-n", type=click.IntRange(1), help="Only the latest N reads.")
@with_memory()
def compare(memory: Memory, other: Path | None, **options: Any) -> None:
    """Run the recorded reads again under the settings in OTHER.

    OTHER is a mnemolog.toml with another embedder, reranker or token budgets. Each read is run at
    its own point in the past, and nothing is written.
    """
    if other is None and options["budget"] is None:
        raise click.UsageError("Give a file of other settings, or --budget.")
    config = _settings(other) if other else memory.config
    with progress_bars() as progress:
        found = memory.compare(config, progress=progress, **options)
    if wants_json():
        print_json(found)
        return
    say(f"Of {plural(found.compared, 'read')}, {len(found.changed):,} would change.")
    for reason, count in found.skipped.items():
        say(f"{count:,} left out. {reason}")
    for read in found.changed[:_SHOWN]:
        _show(read)
    if len(found.changed) > _SHOWN:
        say(f"\n… and {len(found.changed) - _SHOWN:,} more. --json lists them all.")


def _settings(file: Path) -> MemoryConfig:
    """The file overrides MNEMOLOG_* variables here, or both sides would have the same settings."""
    return MemoryConfig.load(file, **read_file(file))


def _row(write: Blamed) -> list[object]:
    effects = ", ".join(_effect(shift) for shift in write.effects[:_SHIFTS])
    about = [write.position, write.space, write.type, write.source, write.id]
    return [*about, effects or "changed it", brief(write.text or "", 120)]


def _effect(shift: Shift) -> str:
    if shift.change == "moved":
        return f"moved from {shift.rank_then} to {shift.rank_now}"
    return f"{shift.change} at rank {shift.rank_now or shift.rank_then}"


def _show(read: ChangedRead) -> None:
    asked = read.asked.get("query") or read.asked.get("message") or ""
    say(f"\n{read.distance:.2f}  {read.operation} in {read.space}: {brief(asked, 100)}")
    say(f"      id {read.query_id}")
    if read.error:
        say(f"      It would fail: {read.error}")
    elif not read.difference:
        say("      The same items, but more or less of their text.")
    for shift in _first(read.difference):
        say(f"      {_effect(shift)}: {brief(shift.text or shift.id, 100)}")


def _first(shifts: Sequence[Shift]) -> list[Shift]:
    return sorted(shifts, key=lambda s: min(filter(None, (s.rank_then, s.rank_now))))[:_SHIFTS]
