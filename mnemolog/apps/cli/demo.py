"""`demo`."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from mnemolog.apps.cli.options import with_config
from mnemolog.apps.cli.output import print_json, say, wants_json
from mnemolog.apps.demo.tour import SPACE, tour
from mnemolog.client.config import MemoryConfig
from mnemolog.errors import InvalidInput


@click.command()
@with_config
def demo(config: MemoryConfig) -> None:
    """Take a tour on a bundled, fictional conversation.

    It runs in a temporary folder. To keep the result, name a new folder with --data.
    """
    kept = click.get_current_context().params["data"]
    found: dict[str, Any] = {}
    with _new_folder(kept) as folder:
        # Of the user's settings only the embedder applies: the tour must not reach their servers.
        for number, step in enumerate(tour(MemoryConfig(data=folder, embedder=config.embedder)), 1):
            found |= step.found
            if not wants_json():
                click.secho(f"{number}. {step.title}", bold=True)
                say("".join(f"   {line}\n" for line in step.lines))
    if wants_json():
        print_json(found)
    elif kept:
        say(f'Try your own: mnemolog search "Where do I live?" --space {SPACE} --data {kept}')
    else:
        say("Try your own: mnemolog import FILE --space me, then mnemolog search QUERY --space me")
    if not (found["same_answers"] and found["verified"]):
        raise click.exceptions.Exit(1)


@contextmanager
def _new_folder(named: Path | None) -> Iterator[Path]:
    if named is None:
        with tempfile.TemporaryDirectory(prefix="mnemolog-demo-") as folder:
            yield Path(folder)
        return
    named = named.expanduser()
    if named.is_dir() and any(named.iterdir()):
        raise InvalidInput(f"{named} is not empty, and the demo deletes files. Name a new folder.")
    yield named
