"""`facts` and `reread`."""

import shlex
from datetime import datetime

import click

from mnemolog import Fact, Memory
from mnemolog.apps.cli.options import Time, settle, space_option, with_memory
from mnemolog.apps.cli.output import brief, local, plural, print_json, say, table, wants_json, warn
from mnemolog.errors import NotFound


@click.command()
@space_option
@click.option("--retract", "wrong", metavar="ID", help="Retract this fact, and keep its record.")
@with_memory()
def facts(memory: Memory, space: str, wrong: str | None) -> None:
    """List the facts that hold now, or retract one."""
    user = memory.space(space)
    if wrong is not None:
        if all(fact.id != wrong for fact in user.semantic.facts(superseded=True)):
            raise NotFound(f"No fact has the id {wrong!r}. `mnemolog facts` lists them.")
        user.delete(wrong)
    found = user.semantic.facts()
    if wants_json():
        print_json(found)
    elif found:
        rows = (
            [fact.id, brief(str(fact)), local(fact.valid_from), _finder(fact)] for fact in found
        )
        table(["Id", "Fact", "Since", "From"], rows)
    else:
        say("No fact holds.")


def _finder(fact: Fact) -> str:
    source = fact.sources[-1]
    return source.model or ("rules" if source.quote else "stated")


@click.command()
@space_option
@click.option("--since", type=Time(), help="Only what was said from this time on.")
@click.option("--dry-run", is_flag=True, help="Count the texts and tokens, and stop.")
@with_memory()
def reread(memory: Memory, space: str, since: datetime | None, dry_run: bool) -> None:
    """Extract facts again, with today's rules and model."""
    result = memory.space(space).semantic.reread(since, dry_run)
    if result.id:
        settle(memory)
    if wants_json():
        print_json(result)
        return
    if result.failed:
        warn(
            f"The model failed on {plural(result.failed, 'text')}, which kept the earlier reading."
        )
    texts, reader = plural(result.texts, "text"), result.model or "the rules"
    if dry_run:
        say(f"This would read {texts} with {reader}, for about {result.tokens:,} tokens.")
    elif result.id:
        command = f"mnemolog revert --space {shlex.quote(space)} --id {result.id}"
        say(f"Read {texts} with {reader}, for {result.tokens:,} tokens. To undo: {command}")
    else:
        say(f"Read {texts} with {reader}. Nothing changed.")
