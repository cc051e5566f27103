"""`mnemolog graph`: print a neighbourhood, or export it."""

from datetime import datetime

import click

from mnemolog import Graph, Memory
from mnemolog.apps.cli.options import Point, space_option, with_memory
from mnemolog.apps.cli.output import plural, print_json, say, table, wants_json, warn
from mnemolog.projections.semantic.queries import Direction


@click.command()
@click.argument("entity", required=False)
@space_option
@click.option("--entity-type", help="The entity's type, if several share its name.")
@click.option("--relationship-type", "-r", "types", multiple=True, help="Follow only this type.")
@click.option("--depth", type=int, default=2, show_default=True, help="Hops from the entity.")
@click.option("--direction", type=click.Choice(["out", "in", "both"]), default="both")
@click.option("--limit", "-n", type=int, default=200, show_default=True, help="The most entities.")
@click.option("--as-of", type=Point(), help="Show the graph as it was.")
@click.option("--format", "form", type=click.Choice(["text", "mermaid", "graphml"]), default="text")
@with_memory()
def graph(
    memory: Memory,
    entity: str | None,
    space: str,
    entity_type: str | None,
    types: tuple[str, ...],
    depth: int,
    direction: Direction,
    limit: int,
    as_of: int | datetime | None,
    form: str,
) -> None:
    """Show the knowledge graph, or the part around ENTITY: an id, name or alias."""
    view = memory.space(space) if as_of is None else memory.space(space).as_of(as_of)
    found = view.semantic.graph(
        entity, types, entity_type=entity_type, limit=limit, depth=depth, direction=direction
    )
    if found.truncated:
        warn(f"There are more than {limit:,} entities. Raise --limit to see the rest.")
    if form != "text":
        drawn = found.to_mermaid() if form == "mermaid" else found.to_graphml()
        if wants_json():
            print_json({form: drawn})
        else:
            click.echo(drawn, nl=False)
    elif wants_json():
        print_json(found)
    else:
        _print(found)


def _print(found: Graph) -> None:
    rows = [
        (f"{each.start.id} ({each.start.type})", each.type, f"{each.end.id} ({each.end.type})")
        for each in found.relationships
    ]
    linked = {end for each in found.relationships for end in (each.start, each.end)}
    rows += [(f"{e.id} ({e.type})", "", "") for e in found.entities if (e.type, e.id) not in linked]
    if rows:
        table(("From", "Relationship", "To"), rows)
    entities = "1 entity" if len(found.entities) == 1 else f"{len(found.entities):,} entities"
    say(f"{entities}, {plural(len(found.relationships), 'relationship')}.")
