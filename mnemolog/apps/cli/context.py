"""`mnemolog context`: what a model would be sent."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from mnemolog import Memory, MemoryConfig
from mnemolog.apps.cli.options import Point, existing, where_option, with_config
from mnemolog.apps.cli.output import brief, plural, print_json, say, table, wants_json
from mnemolog.context import (
    Context,
    Message,
    SlidingWindow,
    TokenAwareWindow,
    TokenLimitWindow,
    WholeWindow,
    Window,
    fit_context,
)
from mnemolog.context.messages import call_of, text_of
from mnemolog.context.profile_block import PROFILE
from mnemolog.context.result import SPOKEN
from mnemolog.errors import InvalidInput, NotFound

_WINDOWS: dict[str, type[Window]] = {
    "token-aware": TokenAwareWindow,
    "whole": WholeWindow,
    "token-limit": TokenLimitWindow,
    "sliding": SlidingWindow,
}
_SETTINGS = {"max_token_limit": "token-limit", "max_round": "sliding", "retained_round": "sliding"}
_FILE_BUDGET = 4_000


@click.command("context")
@click.argument("source", metavar="CONVERSATION|FILE")
@click.option("--space", "-s", help="The space of a stored conversation. Without it, read a file.")
@click.option("--message", "-m", help="The user's next message. It is not stored.")
@click.option("--system", help="The system prompt.")
@click.option("--budget", type=int, help="In tokens. Default: the model's, or 4,000 for a file.")
@click.option("--reserve", type=int, help="Tokens of the budget to keep for the reply.")
@click.option("--model", help="Chooses the tokeniser and the default budget.")
@click.option("--window", type=click.Choice(list(_WINDOWS)), help="Default: token-aware.")
@click.option("--max-token-limit", type=int, help="For the token-limit window.")
@click.option("--max-round", type=int, help="For the sliding window.")
@click.option("--retained-round", type=int, help="For the sliding window.")
@click.option("--shared", multiple=True, metavar="SPACE", help="Also recall from this space.")
@click.option("--task", help="Show this task, in place of the conversation's open one.")
@click.option("--score-threshold", type=float, help="Recall only what scores this or more.")
@where_option
@click.option("--as-of", type=Point(), help="Build it from the space as it was.")
@click.option("--conversation", help="Which one, if the file holds several.")
@click.option("--full", is_flag=True, help="Print each message whole.")
@with_config
def context(
    config: MemoryConfig,
    source: str,
    space: str | None,
    message: str | None,
    system: str | None,
    budget: int | None,
    reserve: int | None,
    model: str | None,
    window: str | None,
    shared: tuple[str, ...],
    task: str | None,
    score_threshold: float | None,
    where: dict[str, Any] | None,
    as_of: Any,
    conversation: str | None,
    full: bool,
    **settings: int | None,
) -> None:
    """Show a built context, with its tokens by section."""
    chosen = _window(window, {name: value for name, value in settings.items() if value is not None})
    limits: dict[str, Any] = {"model": model, "reserve": reserve, "window": chosen}
    recall: dict[str, Any] = {
        "shared": shared or None,
        "task": task,
        "score_threshold": score_threshold,
        "where": where,
    }
    recall = {name: value for name, value in recall.items() if value is not None}
    if space is None:
        if recall or as_of is not None or not Path(source).exists():
            raise click.UsageError(
                "Name a file that exists, or a stored conversation with --space, which "
                "--shared, --task, --score-threshold, --where and --as-of also need."
            )
        messages = [
            *([{"role": "system", "content": system}] if system else []),
            *_read(Path(source), conversation),
            *([{"role": "user", "content": message}] if message else []),
        ]
        if budget is None and model is None and isinstance(chosen, TokenAwareWindow):
            budget = _FILE_BUDGET
        built = fit_context(messages, budget=budget, **limits)
    elif conversation is not None:
        raise click.UsageError("--conversation is for a file. With --space, the argument names it.")
    else:
        with Memory(existing(config)) as memory:
            view = memory.space(space) if as_of is None else memory.space(space).as_of(as_of)
            built = view.build_context(
                source, message=message, system=system, budget=budget, **limits, **recall
            )
        if message is None and not any(e.ref for e in built.report if e.section != PROFILE):
            raise NotFound(f"The space {space!r} has no messages in the conversation {source!r}.")
    if wants_json():
        fields = ("messages", "tokens", "budget", "sections", "query_id", "degraded", "missing")
        report = [asdict(entry) for entry in built.report]
        print_json({name: getattr(built, name) for name in fields} | {"report": report})
    else:
        _show(built, full)


def _window(name: str | None, settings: dict[str, int]) -> Window:
    name = name or next((_SETTINGS[setting] for setting in settings), "token-aware")
    for setting in settings:
        if _SETTINGS[setting] != name:
            option = setting.replace("_", "-")
            raise click.UsageError(f"--{option} is for the {_SETTINGS[setting]} window.")
    return _WINDOWS[name](**settings)


def _read(file: Path, wanted: str | None) -> list[Message]:
    from mnemolog.producers.importers.reading import read_items

    found: dict[str | None, list[Message]] = {}
    for item in read_items(file):
        if item.message is not None:
            found.setdefault(item.conversation, []).append(item.message)
    if not found:
        raise InvalidInput(f"{file} holds no chat messages. Each needs a role and content.")
    if wanted is None and len(found) == 1:
        return next(iter(found.values()))
    if wanted not in found:
        names = brief(", ".join(map(str, found)))
        raise InvalidInput(f"Choose one of {file}'s conversations with --conversation: {names}")
    return found[wanted]


def _show(built: Context, full: bool) -> None:
    entries = {entry.index: entry for entry in built.report}
    profile = built.sections.get(PROFILE, 0)
    recalled = sum(n for section, n in built.sections.items() if section not in SPOKEN) - profile
    rows = []
    for index, message in enumerate(built.messages):
        calls = ["{}({})".format(*call_of(call)) for call in message.get("tool_calls") or ()]
        text = "\n".join(filter(None, [text_of(message), *calls]))
        entry = entries[index]
        spoken = entry.section in SPOKEN
        size, state = (entry.tokens, entry.action) if spoken else (recalled, "recalled")
        if entry.section == PROFILE:
            size, state = profile, PROFILE
        rows.append(
            (message["role"], size, state, text if full or not spoken else brief(text, 120))
        )
    table(("Role", "Tokens", "State", "Content"), rows)
    say()
    table(("Section", "Tokens"), ((name, f"{size:,}") for name, size in built.sections.items()))
    say()
    limit = "" if built.budget is None else f" of {built.budget:,}"
    say(
        f"{built.tokens:,}{limit} tokens: {len(built.kept)} kept, "
        f"{len(built.condensed)} condensed, {len(built.dropped)} dropped."
    )
    reasons = [entry.reason for entry in built.dropped]
    for reason in dict.fromkeys(reasons):
        say(f"Dropped {plural(reasons.count(reason), 'item')}: {reason}.")
    if built.missing:
        say(f"A server is down, so this lacks: {', '.join(built.missing)}.")
    if built.query_id:
        say(f"Query id: {built.query_id}")
