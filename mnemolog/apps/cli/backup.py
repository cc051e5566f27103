"""`backup` and `restore`."""

from pathlib import Path

import click

from mnemolog import Backup, Memory, MemoryConfig
from mnemolog.apps.cli.options import settle, with_config, with_memory
from mnemolog.apps.cli.output import plural, print_json, progress_bars, say, wants_json
from mnemolog.client.archive import check_backup


@click.command()
@click.argument("file", type=Path)
@click.option("--overwrite", is_flag=True, help="Replace an earlier backup of that name.")
@with_memory()
def backup(memory: Memory, file: Path, overwrite: bool) -> None:
    """Write the log to one checksummed file, while it is in use."""
    with progress_bars() as progress:
        made = memory.backup(file, overwrite=overwrite, progress=progress)
    _report(made, "Backed up {} to {}.")


@click.command()
@click.argument("file", type=Path)
@click.option("--dry-run", is_flag=True, help="Only check that the file is whole.")
@with_config
def restore(config: MemoryConfig, file: Path, dry_run: bool) -> None:
    """Fill an empty folder or cluster from a backup."""
    # Before the memory is opened, so that a bad file leaves not even an empty folder.
    found = check_backup(file)
    if dry_run:
        _report(found, "Found {} in {}, which is whole. Nothing was restored.")
        return
    with Memory(config) as memory:
        with progress_bars() as progress:
            restored = memory.restore(file, progress=progress)
        settle(memory)
    _report(restored, "Restored {} from {}.")


def _report(backup: Backup, sentence: str) -> None:
    if wants_json():
        print_json(backup)
    else:
        held = f"{plural(backup.events, 'event')} of {plural(backup.spaces, 'space')}"
        say(sentence.format(held, backup.path))
        if backup.unreadable:
            lacking = plural(backup.unreadable, "event")
            say(f"It lacks {lacking} that this release cannot read. Upgrade and back up again.")
