"""What the command line prints. Users' text is shown as text, never as markup or control codes."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any, NoReturn

import click
from pydantic_core import to_jsonable_python

from mnemolog import Progress, Record
from mnemolog.errors import MnemologError

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
JSON = "mnemolog.json"
_PIPE_WIDTH = 200
RECORD_COLUMNS = ("Id", "When", "From", "Text")


def use_json(wanted: bool) -> None:
    click.get_current_context().meta[JSON] = wanted


def wants_json() -> bool:
    return bool(click.get_current_context().meta.get(JSON))


def print_json(document: object) -> None:
    click.echo(json.dumps(to_jsonable_python(document)))


def safe(text: object) -> str:
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), str(text))


def say(text: str = "") -> None:
    click.echo(safe(text))


def warn(text: str) -> None:
    click.echo(f"Warning: {safe(text)}", err=True)


def report(error: MnemologError) -> None:
    """With --json, an error is the one document, in the shape that the HTTP API gives it."""
    if wants_json():
        print_json({"error": type(error).__name__, "message": str(error)})


def fail(error: MnemologError) -> NoReturn:
    click.echo(f"Error: {safe(error)}", err=True)
    report(error)
    raise click.exceptions.Exit(1)


def brief(text: str, length: int = 200) -> str:
    """One line, cut to a length."""
    line = " ".join(text[: 8 * length].split())
    return line if len(line) <= length else f"{line[: length - 1]}…"


def local(moment: datetime) -> str:
    return moment.astimezone().strftime("%Y-%m-%d %H:%M")


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def record_cells(record: Record) -> list[str]:
    who = brief(record.citation or "", 50) or brief(record.name or record.role or record.kind, 20)
    return [record.id, local(record.at), who, brief(record.text)]


def record_fields(record: Record) -> dict[str, Any]:
    fields = ("id", "text", "metadata", "at", "kind", "space", "source")
    fields_of_some = ("conversation", "role", "name", "citation")
    return {name: getattr(record, name) for name in (*fields, *fields_of_some)}


def table(headers: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """The last column wraps. The others are never cut, so that an id can be copied."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    cells = [[Text("" if cell is None else safe(cell)) for cell in row] for row in rows]
    grid = Table(box=None, pad_edge=False, header_style="bold")
    for header in headers:
        grid.add_column(header, overflow="fold", no_wrap=header != headers[-1])
    for row in cells:
        grid.add_row(*row)
    fixed = sum(
        max([len(header), *(row[column].cell_len for row in cells)]) + 2
        for column, header in enumerate(headers[:-1])
    )
    console = Console()
    console.width = max(console.width if console.is_terminal else _PIPE_WIDTH, fixed + 20)
    with console.capture() as captured:
        console.print(grid)
    click.echo("\n".join(line.rstrip() for line in captured.get().splitlines()))


@contextmanager
def progress_bars() -> Iterator[Progress | None]:
    """One bar for each named piece of work, on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress as Bars
    from rich.progress import TaskID

    with Bars(console=Console(stderr=True), transient=True) as bars:
        tasks: dict[str, TaskID] = {}

        def update(name: str, done: int, total: int) -> None:
            if name not in tasks:
                tasks[name] = bars.add_task(name)
            bars.update(tasks[name], completed=done, total=total, visible=done < total)

        yield update


def redactions(kinds: tuple[str, ...]) -> str:
    """A sentence to follow another, or nothing."""
    return f" Redacted: {', '.join(kinds)}." if kinds else ""
