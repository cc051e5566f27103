"""`save`, `update`, `search` and `profile`."""

import json
import sys
from collections.abc import Callable
from dataclasses import asdict
from datetime import datetime
from typing import Any

import click

from mnemolog import Memory, State
from mnemolog.apps.cli.options import (
    Point,
    Span,
    Time,
    filter_options,
    pairs,
    settle,
    space_option,
    with_memory,
)
from mnemolog.apps.cli.output import (
    RECORD_COLUMNS,
    brief,
    local,
    print_json,
    record_cells,
    record_fields,
    redactions,
    say,
    table,
    wants_json,
)
from mnemolog.errors import InvalidInput, LimitExceeded
from mnemolog.events.values import MAX_EVENT_BYTES


def _expiry_options(command: Callable[..., None]) -> Callable[..., None]:
    lasting = click.option("--ttl", type=Span(), help="How long the note lasts: 3600, 90m or 7d.")
    return lasting(click.option("--expires-at", type=Time(), help="Or when it expires.")(command))


@click.command()
@click.argument("text")
@space_option
@click.option("--id", help="Names the note. Saving under a known id replaces it.")
@click.option("--at", type=Time(), help="When it happened. By default, now.")
@click.option("--metadata", multiple=True, callback=pairs, metavar="KEY=VALUE")
@click.option("--source", help="Who or what wrote it, for revert and erase.")
@click.option("--pinned", is_flag=True, help="Keep it in the profile, and so in every context.")
@_expiry_options
@with_memory(create=True)
def save(memory: Memory, text: str, space: str, **options: Any) -> None:
    """Save a note.

    With - for TEXT, it is read from standard input.
    """
    saved = memory.space(space).save(_standard_input() if text == "-" else text, **options)
    if wants_json():
        print_json(saved)
    else:
        say(f"Saved {saved.id} at position {saved.position}.{redactions(saved.redacted)}")
    settle(memory)


@click.command()
@click.argument("id")
@space_option
@click.option("--text")
@click.option(
    "--metadata",
    multiple=True,
    callback=pairs,
    metavar="KEY=VALUE",
    help="Replaces all of its own.",
)
@click.option("--pinned/--unpinned", default=None)
@_expiry_options
@with_memory()
def update(memory: Memory, id: str, space: str, **changes: Any) -> None:
    """Change part of a record, and keep the rest."""
    saved = memory.space(space).update(id, **changes)
    if wants_json():
        print_json(saved)
    else:
        say(f"Updated {saved.id} at position {saved.position}.{redactions(saved.redacted)}")
    settle(memory)


def _standard_input() -> str:
    data = sys.stdin.buffer.read(MAX_EVENT_BYTES + 1)
    if len(data) > MAX_EVENT_BYTES:
        raise LimitExceeded(
            f"Standard input is over the limit of {MAX_EVENT_BYTES:,} bytes. Use `mnemolog import`."
        )
    try:
        return data.decode("utf-8-sig").removesuffix("\n").removesuffix("\r")
    except UnicodeDecodeError as error:
        raise InvalidInput("Standard input is not UTF-8. Use `mnemolog import`.") from error


@click.command()
@click.argument("query")
@click.option("--space", "-s", "spaces", required=True, multiple=True, help="May be repeated.")
@click.option("--limit", "-n", default=5, show_default=True)
@click.option("--score-threshold", type=float, help="Drop scores below, such as 0.6.")
@filter_options
@click.option("--as-of", type=Point(), help="Search one space as it was then.")
@with_memory()
def search(
    memory: Memory,
    query: str,
    spaces: tuple[str, ...],
    kinds: tuple[str, ...],
    as_of: int | datetime | None,
    **options: Any,
) -> None:
    """Find the memories that best answer a question."""
    if as_of is not None and len(spaces) > 1:
        raise click.UsageError("--as-of takes one --space.")
    settle(memory)
    view = memory.spaces(spaces) if as_of is None else memory.space(spaces[0]).as_of(as_of)
    hits = view.search(query, kinds=kinds or None, **options)
    if wants_json():
        rows = [record_fields(hit) | {"score": hit.score} for hit in hits]
        print_json({"hits": rows, "query_id": hits.query_id, "degraded": hits.degraded})
        return
    if not hits:
        empty = [name for name in spaces if not memory.events(name, limit=1)]
        say(f"Nothing has been saved in the space {empty[0]!r}." if empty else "Nothing matches.")
        return
    several = len(spaces) > 1
    table(
        ["Score", *["Space"] * several, *RECORD_COLUMNS],
        ([f"{hit.score:.2f}", *[hit.space] * several, *record_cells(hit)] for hit in hits),
    )
    say(f"\nQuery {hits.query_id}{', by keyword alone' if hits.degraded else ''}")


@click.command()
@space_option
@click.option("--budget", type=int, help="In tokens. By default, that of a prompt's profile.")
@click.option("--as-of", type=Point(), help="Show it as it was then.")
@click.option("--prompt", is_flag=True, help="Print it as a prompt shows it.")
@with_memory()
def profile(
    memory: Memory, space: str, budget: int | None, as_of: int | datetime | None, prompt: bool
) -> None:
    """Show what an assistant is told about a user, whatever is asked."""
    settle(memory)
    user = memory.space(space)
    found = (user if as_of is None else user.as_of(as_of)).profile(budget=budget)
    if wants_json():
        print_json(
            {"entries": list(map(asdict, found)), "text": str(found), "query_id": found.query_id}
        )
    elif not found:
        is_new = not memory.events(space, limit=1)
        say(
            f"Nothing has been saved in the space {space!r}." if is_new else "The profile is empty."
        )
    elif prompt:
        say(str(found))
    else:
        rows = ([e.kind, local(e.at), e.sources[-1].id, brief(e.text, 300)] for e in found)
        table(["Kind", "When", "Source", "Text"], rows)


@click.command()
@click.argument("kind")
@click.argument("names", nargs=-1)
@space_option
@click.option("--as-of", type=Point(), help="Show them as they were then.")
@with_memory()
def states(
    memory: Memory, kind: str, names: tuple[str, ...], space: str, as_of: int | datetime | None
) -> None:
    """Show what a projection of your own holds: its states of one KIND."""
    settle(memory)
    user = memory.space(space)
    found: dict[str, State] = (user if as_of is None else user.as_of(as_of)).states(
        kind, names or None
    )
    fields = {name: state.model_dump(mode="json") for name, state in found.items()}
    if wants_json():
        print_json({"states": fields})
    elif fields:
        table(
            ["Name", "State"], ([n, json.dumps(f, ensure_ascii=False)] for n, f in fields.items())
        )
    else:
        say("There are none.")
