"""`demo`."""

import logging
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from mnemolog import Memory, MemoryConfig
from mnemolog.apps.cli.options import with_config
from mnemolog.apps.cli.output import print_json, say, wants_json
from mnemolog.apps.cli.serve import port_option, require_extra, serve_api
from mnemolog.apps.demo.cluster import new_namespace
from mnemolog.apps.demo.tour import SPACE, tour
from mnemolog.apps.http.address import Address
from mnemolog.apps.inspector.puzzle import QUESTION, mislead
from mnemolog.client.deployment import Deployment
from mnemolog.errors import InvalidInput


@click.command()
@click.option("--serve", is_flag=True, help="Then open the web inspector on the demo's data.")
@click.option("--cluster", is_flag=True, help="Run it on the configured servers.")
@port_option("For --serve.")
@with_config
def demo(config: MemoryConfig, serve: bool, cluster: bool, port: int) -> None:
    """Take a tour on a bundled, fictional conversation.

    It runs in a temporary folder. To keep the result, name a new folder with --data.
    With --cluster it makes a new namespace, demo_..., which stays on those servers.
    """
    if serve:
        require_extra("server", "fastapi", "uvicorn")
    kept = config.data if click.get_current_context().params["data"] else None
    if kept and cluster:
        raise click.UsageError("--data names a folder, and --cluster uses none. Give one of them.")
    # Kafka's client logs each retry while its groups are being made.
    logging.getLogger("aiokafka").addHandler(logging.NullHandler())
    found: dict[str, Any] = {}
    with new_namespace(config) if cluster else _new_folder(config, kept) as own:
        for number, step in enumerate(tour(own), 1):
            found |= step.found
            if not wants_json():
                click.secho(f"{number}. {step.title}", bold=True)
                say("".join(f"   {line}\n" for line in step.lines))
        if serve:
            _serve(own, port, found)
        elif wants_json():
            print_json(found)
        elif cluster:
            say(
                f"Its data is in the {Deployment(own).place}, for as long as those servers keep it."
            )
        elif kept:
            say(f'Try your own: mnemolog search "Where do I live?" --space {SPACE} --data {kept}')
        else:
            say(
                "Try your own: mnemolog import FILE --space me, "
                "then mnemolog search QUERY --space me"
            )
    if not (found["same_answers"] and found["verified"]):
        raise click.exceptions.Exit(1)


def _serve(config: MemoryConfig, port: int, found: dict[str, Any]) -> None:
    def announce(url: str) -> None:
        if wants_json():
            print_json(found | {"url": url})
            return
        page = f"{url}/#/memories?space={SPACE}"
        say(f'Your turn. A memory is still wrong: on the Timeline, see what "{QUESTION}" recalled.')
        say(f"The inspector is at {page} (Ctrl+C stops it)")
        if sys.stdout.isatty():
            # A launcher may wait for the page, which is served only once this returns.
            threading.Thread(target=click.launch, args=[page], daemon=True).start()

    with Memory(config) as memory:
        mislead(memory.space(SPACE))
        serve_api(memory, Address(port=port), announce)


@contextmanager
def _new_folder(given: MemoryConfig, named: Path | None) -> Iterator[MemoryConfig]:
    """Of the user's settings only the embedder applies: the tour must not reach their servers."""
    if named is None:
        with tempfile.TemporaryDirectory(prefix="mnemolog-demo-") as folder:
            yield MemoryConfig(data=folder, embedder=given.embedder)
        return
    named = named.expanduser()
    if named.is_dir() and any(named.iterdir()):
        raise InvalidInput(f"{named} is not empty, and the demo deletes files. Name a new folder.")
    yield MemoryConfig(data=named, embedder=given.embedder)
