"""What the subcommands share: the options that open a memory, and the types of other options."""

import functools
import json
import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import click

from mnemolog import Memory, MemoryConfig
from mnemolog.apps.cli.output import progress_bars, use_json, warn
from mnemolog.client.deployment import Deployment
from mnemolog.config.settings import Settings, in_folder, seconds
from mnemolog.errors import NotFound
from mnemolog.producers.importers.items import Fault, shown
from mnemolog.producers.importers.times import aware, written_time
from mnemolog.recall.where import has_operator

Callback = Callable[..., Any]

space_option = click.option("--space", "-s", required=True, help="The user, agent or team.")


def with_config(callback: Callback) -> Callback:
    """Add --data, --config and --json. The callback gets the settings as its first argument."""

    @click.option("--data", metavar="FOLDER", help="The memory's folder.")
    @click.option("--config", type=Path, metavar="FILE", help="A mnemolog.toml.")
    @click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
    @functools.wraps(callback)
    def wrapped(data: str | None, config: Path | None, as_json: bool, **options: Any) -> Any:
        use_json(as_json)
        folder: Settings = {} if data is None else in_folder(data)
        return callback(MemoryConfig.load(config, **folder), **options)

    return wrapped


def with_memory(*, create: bool = False) -> Callable[[Callback], Callback]:
    """The same, but the callback gets the open memory. Only `create` may make a new folder."""

    def decorate(callback: Callback) -> Callback:
        @with_config
        @functools.wraps(callback)
        def wrapped(config: MemoryConfig, **options: Any) -> Any:
            with Memory(config if create else existing(config)) as memory:
                return callback(memory, **options)

        return wrapped

    return decorate


def existing(config: MemoryConfig) -> MemoryConfig:
    """The same settings, unless they name a folder with no memory, which opening would make."""
    if not Deployment(config).exists():
        raise NotFound(
            f"There is no memory in {config.data}. Name its folder with --data, or start one with "
            "`mnemolog save` or `mnemolog import`."
        )
    return config


def settle(memory: Memory) -> None:
    """Embedded, no worker outlives this process, so its work is finished here."""
    if not Deployment(memory.config).has_worker_processes:
        with progress_bars() as progress:
            memory.flush(progress=progress)


def pairs(_: click.Context, __: click.Parameter, values: Sequence[str]) -> dict[str, Any] | None:
    """Parse repeated KEY=VALUE options, or a JSON object. A value that is JSON is read as JSON."""
    found: dict[str, Any] = {}
    for value in values:
        key, equals, text = value.partition("=")
        if isinstance(whole := _json_or_text(value), dict):
            found |= whole
        elif equals and key:
            found[key] = _json_or_text(text)
        else:
            raise click.BadParameter("write it as KEY=VALUE, such as team=b")
    return found or None


def conditions(
    ctx: click.Context, _: click.Parameter, values: Sequence[str]
) -> dict[str, Any] | None:
    """`pairs`, for a filter. Where options give operators for the same key, all must hold."""
    found: dict[str, Any] = {}
    earlier = []
    for each in values:
        for key, value in (pairs(ctx, _, [each]) or {}).items():
            if key.endswith(("<", ">", "!")) or (isinstance(value, str) and value.startswith("{")):
                warn(f"""{each} is matched as a value. Write an operator as n='{{"$gte": 3}}'.""")
            if key in found and (
                has_operator({key: value}) or any(map(has_operator, (value, found[key])))
            ):
                earlier.append({key: found[key]})
            found[key] = value
    return {"$and": [*earlier, found]} if earlier else found or None


def _json_or_text(text: str) -> Any:
    try:
        return json.loads(text, parse_constant=str)
    except (ValueError, RecursionError):
        return text


_AGO = re.compile(
    r"(\d+(?:\.\d+)?|an?) ?(s|m|h|d|w)(?:ec(?:ond)?|in(?:ute)?|(?:ou)?r|ay|eek)?s? ago"
)
_LONGEST_TIME = 100
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


class Time(click.ParamType):
    """A time as people type it. Without a zone it is local."""

    name = "time"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return parse_time(value, datetime.now(UTC)) if isinstance(value, str) else value
        except (ValueError, ArithmeticError, Fault):
            self.fail(f'{shown(value)} is not a clear time. Write "2026-03-01 14:00" or "2h ago".')


class Span(click.ParamType):
    name = "duration"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return click.FLOAT.convert(seconds(value), param, ctx)


class Point(Time):
    """A position, or a time."""

    name = "position|time"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if isinstance(value, str) and re.fullmatch(r"[0-9]{1,18}", value):
            return int(value)
        return super().convert(value, param, ctx)


def parse_time(text: str, now: datetime) -> datetime:
    if len(text) > _LONGEST_TIME:
        raise ValueError("too long for a time")
    words = " ".join(text.lower().split())
    if words == "now":
        return now
    if ago := _AGO.fullmatch(words):
        amount = 1 if ago[1] in ("a", "an") else float(ago[1])
        return now - timedelta(**{_UNITS[ago[2]]: amount})
    day = now.astimezone().replace(hour=0, minute=0, second=0, microsecond=0, tzinfo=None)
    first, _, rest = words.partition(" ")
    if first in ("today", "yesterday"):
        day, text = day - timedelta(days=first == "yesterday"), rest or "00:00"
    if text.strip().isdigit() or " ago" in words:
        raise ValueError("not a time")
    when = written_time(text, day)
    year_first = re.match(r"\s*\d{4}", text)
    if not year_first and when != written_time(text, day, day_first=True):
        raise ValueError("the day and the month could be either way round")
    return aware(when, None)


where_option = click.option(
    "--where",
    multiple=True,
    callback=conditions,
    metavar="KEY=VALUE",
    help="""On metadata: team=b, n='{"$gte": 3}', or a whole filter as JSON.""",
)


def filter_options(callback: Callback) -> Callback:
    kinds = "note, message, decision, tool, system or noise."
    for option in (
        click.option("--until", type=Time(), help="Only what happened before this time."),
        click.option("--since", type=Time(), help="Only what happened from this time on."),
        click.option("--conversation"),
        click.option("--kind", "kinds", multiple=True, help=kinds),
        where_option,
    ):
        callback = option(callback)
    return callback
