"""`status`, `rebuild`, `verify` and `parked`."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

import click

from mnemolog.apps.cli.options import with_memory
from mnemolog.apps.cli.output import (
    plural,
    print_json,
    progress_bars,
    say,
    table,
    wants_json,
    warn,
)
from mnemolog.client.memory import Memory
from mnemolog.workers.status import ParkedSpace, ProjectionStatus

_SHOWN = 20


@click.command()
@with_memory()
def status(memory: Memory) -> None:
    """Show each tier's lag, size and faults."""
    found = memory.status()
    if wants_json():
        print_json(found)
        return
    config = memory.config
    where = f"Cluster {config.cluster.namespace}" if config.cluster else f"Folder {config.data}"
    say(f"{where}: {plural(sum(found.heads), 'position')} in the log\n")
    table(
        ["Projection", "Lag", "Generation", "Holds"],
        ([p.name, p.lag, p.generation, _counts(p.counts)] for p in found.projections.values()),
    )
    if remarks := [remark for p in found.projections.values() for remark in _remarks(p)]:
        say("\n" + "\n".join(remarks))


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{kind}: {count:,}" for kind, count in sorted(counts.items())) or "nothing"


def _remarks(status: ProjectionStatus) -> list[str]:
    remarks = [
        status.model and f"made by {status.model}",
        status.error,
        status.rebuild_lag is not None and f"a rebuild has {status.rebuild_lag:,} positions to go",
        status.parked and f"{plural(len(status.parked), 'space')} parked; see `mnemolog parked`",
    ]
    return [f"{status.name}: {remark}" for remark in remarks if remark]


@click.command()
@click.argument("name", default="all")
@click.option("--back", is_flag=True, help="Switch back to the generation before the last rebuild.")
@with_memory()
def rebuild(memory: Memory, name: str, back: bool) -> None:
    """Build a projection anew from the log, while the old one serves.

    NAME is short_term, working, long_term, semantic, keywords, vectors or all. After changing the
    embedder, rebuild vectors. If it is interrupted, run it again and it resumes.
    """
    if back and name == "all":
        raise click.UsageError("--back needs the name of one projection.")
    with progress_bars() as progress:
        if back:
            built = [memory.switch_back(name, progress=progress)]
        else:
            built = memory.rebuild(name, progress=progress)
    if wants_json():
        print_json({"rebuilt": built})
    else:
        rows = ([one.projection, one.generation, _counts(one.counts)] for one in built)
        table(["Projection", "Now serving generation", "Holds"], rows)


@click.command()
@click.argument("name", default="all")
@click.option("--space", "-s", "spaces", multiple=True, help="By default, every space.")
@click.option("--repair", is_flag=True, help="Refold the spaces that differ.")
@with_memory()
def verify(memory: Memory, name: str, spaces: tuple[str, ...], repair: bool) -> None:
    """Compare the tiers with the log. Exits with 1 on a difference."""
    with progress_bars() as progress:
        found = memory.verify(name, spaces=spaces or None, repair=repair, progress=progress)
    for projection, reason in found.behind.items():
        warn(f"{projection} was compared only as far as it has got. {reason}")
    if wants_json():
        print_json({"ok": found.ok, **asdict(found)})
    elif found.ok:
        mended = f"Repaired {plural(len(found.repaired), 'difference')}. " if found.repaired else ""
        checked = f"{plural(found.spaces, 'space')} in {', '.join(found.projections)}"
        say(f"{mended}The tiers match the log: {checked}.")
    else:
        table(
            ["Projection", "Space", "Problem", "State"],
            (
                [d.projection, d.space, d.problem, f"{d.kind} {d.name}"]
                for d in found.drift[:_SHOWN]
            ),
        )
        advice = "Try `mnemolog rebuild`." if repair else "To mend them, add --repair."
        say(f"\n{plural(len(found.drift), 'difference')} from the log. {advice}")
    if not found.ok:
        raise click.exceptions.Exit(1)


@click.command()
@click.option("--retry", is_flag=True, help="Try them again. Exits with 1 if any stays parked.")
@with_memory()
def parked(memory: Memory, retry: bool) -> None:
    """List the spaces that a tier has stopped at a bad event."""
    found = memory.parked(retry=retry)
    if wants_json():
        print_json({"parked": found})
    else:
        _show_parked(found)
    if found and retry:
        raise click.exceptions.Exit(1)


def _show_parked(found: Sequence[ParkedSpace]) -> None:
    if not found:
        say("No space is parked.")
        return
    rows = ([one.projection, one.space, one.position, one.reason] for one in found)
    table(["Projection", "Space", "Position", "Reason"], rows)
    say("\nTheir writes are safe in the log. Use --retry, or revert or erase the event.")
