"""`history`, `diff`, `replay` and `explain`."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from mnemolog import Explanation, Item, Memory, Step
from mnemolog.apps.cli.options import Point, space_option, with_memory
from mnemolog.apps.cli.output import brief, local, plural, print_json, say, table, wants_json
from mnemolog.apps.cli.reports import content, show_changes, what
from mnemolog.context.messages import text_of
from mnemolog.errors import NotFound
from mnemolog.events.base import Write
from mnemolog.events.saves import RolledBack

_SIGNS = {"added": "+", "removed": "-", "changed": "~"}


@click.command()
@click.argument("id", required=False)
@space_option
@click.option("--conversation")
@click.option("--source")
@with_memory()
def history(memory: Memory, id: str | None, space: str, **chosen: str | None) -> None:
    """Show each version of a record, or all of a space's events."""
    revisions = memory.space(space).history(id, **chosen)
    if not revisions:
        raise NotFound(f"No event of the space {space!r} matches.")
    if wants_json():
        print_json({"history": revisions})
        return
    positions = {revision.event.id: revision.position for revision in revisions}
    rows = []
    for revision in revisions:
        event, text = revision.event, content(revision.event)
        if isinstance(event, RolledBack) and event.to in positions:
            text = f"to position {positions[event.to]}"
        item = event.item if isinstance(event, Write) else ""
        stamp = [revision.position, local(revision.recorded_at), event.type, item]
        rows.append([*stamp, revision.source, "" if revision.counts else "undone", text])
    table(["Position", "Recorded", "Event", "Id", "Source", "State", "Content"], rows)


@click.command()
@click.argument("start", type=Point())
@click.argument("end", type=Point(), required=False)
@space_option
@with_memory()
def diff(memory: Memory, start: int | datetime, end: int | datetime | None, space: str) -> None:
    """Show what changed between two positions or times.

    Without END, up to now. A time is written as "2026-03-01 14:00" or "2h ago".
    """
    if not memory.events(space, limit=1):
        raise NotFound(f"There is no space called {space!r}.")
    changes = memory.space(space).diff(start, end)
    if wants_json():
        print_json({"changes": changes})
    elif changes:
        show_changes(changes)
    else:
        say("Nothing differs.")


@click.command()
@click.option("--space", "-s", help="By default, every space.")
@click.option("--conversation")
@click.option("--partition", type=click.IntRange(0), help="One partition of a cluster's topic.")
@click.option("--after", type=Point(), default="0", help="Start after this position or time.")
@click.option("--upto", type=Point(), help="Stop after this position or time.")
@click.option("--limit", "-n", type=click.IntRange(1), help="Show only the first N events.")
@click.option("--step", "pause", is_flag=True, help="Wait for a key after each event.")
@click.option("--into", type=Path, metavar="FOLDER", help="Copy the spaces to a new folder.")
@with_memory()
def replay(
    memory: Memory, space: str | None, pause: bool, into: Path | None, **options: Any
) -> None:
    """Step through events, showing what each changed in each tier."""
    steps = memory.replay(space, into=into, **options)
    if wants_json():
        print_json({"steps": steps, "into": into})
        return
    for step in steps:
        _show_step(step)
        if pause:
            click.pause("")
    say(f"Replayed {plural(len(steps), 'event')}. The live stores were not touched.")
    if into:
        say(f"The copy opens with --data {shlex.quote(str(into))}")


def _show_step(step: Step) -> None:
    event = step.event
    source = f" from {event.source}" if isinstance(event, Write) and event.source else ""
    stamp = f"{step.position}  {local(event.recorded_at)}  {event.space}  {event.type}{source}"
    say(brief(f"{stamp}  {content(event)}", 1000))
    for change in step.changes:
        sign, item = _SIGNS[change.action], brief(change.id, 80)
        say(f"    {sign} {change.tier} {change.kind} {item}  {what(change)}".rstrip())
    for tier in step.failed:
        say(f"    ! {tier} cannot apply this event")
    if not (step.changes or step.failed):
        say("    no change")


@click.command()
@click.argument("query_id")
@with_memory()
def explain(memory: Memory, query_id: str) -> None:
    """Show why a read gave what it gave, and what it gives today.

    A search prints its QUERY_ID, and `mnemolog log --queries` lists them all.
    """
    found = memory.explain(query_id)
    if wants_json():
        print_json(asdict(found))
        return
    query = found.query
    seen = ", ".join(f"{space} at {position}" for space, position in query.positions.items())
    when = f"{local(query.recorded_at)}, {query.duration_ms:.0f} ms"
    say(f"{query.operation} in {seen or query.space}, {when}")
    if query.erased:
        say("An erasure has emptied this query's record.")
        return
    say(f"Asked: {brief(json.dumps(query.asked, ensure_ascii=False), 500)}")
    if query.error:
        say(f"It failed: {query.error}")
    if query.degraded:
        say("It was degraded: a model was unavailable, and it did without.")
    say(f"\nReturned {plural(len(found.returned), 'item')}")
    _show_items(found.returned, several=len(query.spaces) > 1)
    if found.prompt:
        say(f"\nThe prompt, {query.details['tokens']:,} tokens")
        for message in found.prompt.messages:
            say(f"  {message['role']}: {brief(text_of(message), 400)}")
        for sentence in found.prompt.erased:
            say(f"  {sentence}")
        if found.prompt.omitted:
            say(f"  And {plural(found.prompt.omitted, 'message')} that the caller keeps.")
    if found.near_misses:
        say("\nNear misses")
        table(
            ["Score", "Id", "Why it was left out", "Text"],
            (
                ["" if m.score is None else f"{m.score:.2f}", m.id, m.reason, brief(m.text or "")]
                for m in found.near_misses
            ),
        )
    _show_reruns(found)


def _show_items(items: Sequence[Item], *, several: bool) -> None:
    for item in items:
        score = "" if item.score is None else f"{item.score:.2f}  "
        say(f"{item.rank:>3}. {score}{brief(item.text or item.id)}")
        if item.signals:
            say("     why: " + ", ".join(f"{name} {v:+.2f}" for name, v in item.signals.items()))
        facts = [
            f"id {item.id}",
            several and f"space {item.space}",
            item.source and f"source {item.source}",
            item.speaker and f"said by {item.speaker}",
            item.conversation and f"conversation {item.conversation}",
            item.recorded_at and f"written {local(item.recorded_at)} at position {item.position}",
        ]
        say("     " + ", ".join(fact for fact in facts if fact))


def _show_reruns(found: Explanation) -> None:
    then, now = found.then, found.now
    assert then and now
    if not then.ran:
        say(f"\n{then.error}")
        return
    if found.reproduced:
        say("\nOn the state that it saw, it gives the same again.")
    elif then.error:
        say(f"\nOn the state that it saw, it fails: {then.error}")
    elif found.prompt and found.prompt.omitted:
        say("\nOn the state that it saw, without its caller's history, it recalls the same again.")
    else:
        say("\nOn the state that it saw, with today's models and settings, it gives:")
        _show_items(then.items, several=len(found.query.spaces) > 1)
    if now.error:
        say(f"Today it fails: {now.error}")
    elif found.difference:
        say("Today it differs:")
        table(
            ["Change", "Rank then", "Rank now", "Id", "Text"],
            (
                [s.change, s.rank_then, s.rank_now, s.id, brief(s.text or "", 120)]
                for s in found.difference
            ),
        )
    elif found.prompt:
        say(
            "Today it gives the same items."
            if then.result != now.result
            else "Today it gives the same."
        )
    elif then.result != now.result:
        say("Today it differs:")
        for when, result in (("then", then.result), ("now", now.result)):
            say(f"  {when}: {brief(json.dumps(result, ensure_ascii=False), 1000)}")
    else:
        say("Today it gives the same.")
