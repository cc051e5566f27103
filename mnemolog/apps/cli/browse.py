"""`list` and `conversations`."""

import shlex
from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime
from typing import Any

import click

from mnemolog import Memory
from mnemolog.apps.cli.options import Point, filter_options, settle, space_option, with_memory
from mnemolog.apps.cli.output import (
    RECORD_COLUMNS,
    local,
    print_json,
    record_cells,
    record_fields,
    say,
    table,
    wants_json,
)

_limit = click.option("--limit", "-n", default=20, show_default=True)
_after = click.option("--after", help="Where the page before ended, as it printed.")
_as_of = click.option("--as-of", type=Point(), help="Show them as they were then.")


@click.command("list")
@space_option
@filter_options
@click.option("--newest-first", is_flag=True, help="Start with the one that was saved last.")
@_limit
@_after
@_as_of
@with_memory()
def list_records(
    memory: Memory,
    space: str,
    kinds: tuple[str, ...],
    limit: int,
    as_of: int | datetime | None,
    **options: Any,
) -> None:
    """List a space's notes, messages and decisions."""
    settle(memory)
    user = memory.space(space) if as_of is None else memory.space(space).as_of(as_of)
    page = user.list(kinds=kinds or None, limit=limit, **options)
    after = page[-1].id if len(page) == limit else None
    if wants_json():
        print_json({"records": list(map(record_fields, page)), "next": after})
    else:
        _show(memory, space, RECORD_COLUMNS, list(map(record_cells, page)), after)


@click.command()
@space_option
@_limit
@_after
@_as_of
@with_memory()
def conversations(
    memory: Memory, space: str, limit: int, after: str | None, as_of: int | datetime | None
) -> None:
    """List a space's conversations, the latest first."""
    settle(memory)
    user = memory.space(space) if as_of is None else memory.space(space).as_of(as_of)
    page = user.conversations(limit=limit, after=after)
    after = page[-1].cursor if len(page) == limit else None
    if wants_json():
        print_json({"conversations": list(map(asdict, page)), "next": after})
    else:
        rows = [[c.id, local(c.first_at), local(c.last_at), c.count, c.opening] for c in page]
        _show(memory, space, ["Id", "First", "Last", "Messages", "Opening"], rows, after)


def _show(
    memory: Memory,
    space: str,
    columns: Sequence[str],
    rows: Sequence[Sequence[object]],
    after: str | None,
) -> None:
    if rows:
        table(columns, rows)
    elif memory.events(space, limit=1):
        say("There are none.")
    else:
        say(f"Nothing has been saved in the space {space!r}.")
    if after is not None:
        say(f"\nFor the next page, add: --after {shlex.quote(after)}")
