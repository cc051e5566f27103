"""The block of YAML or TOML that opens a Markdown file, and gives its date and metadata."""

import json
import re
import tomllib
import warnings
from datetime import date, time
from pathlib import Path
from typing import Any, NamedTuple

from mnemolog.errors import MnemologWarning
from mnemolog.events.derived import ORIGINAL_SOURCE
from mnemolog.producers.importers.columns import is_blank
from mnemolog.producers.importers.items import Fault

MAX_CHARS = 100_000

_OPENING = re.compile(r"(---|\+\+\+)[ \t]*\r?\n")
_CLOSING = {
    mark: re.compile(rf"^(?:{ends})[ \t]*(?:\r?\n|\Z)", re.MULTILINE)
    for mark, ends in (("---", r"---|\.\.\."), ("+++", r"\+\+\+"))
}
# Otherwise the dashes are a rule, above some prose.
_FIRST_KEY = re.compile(r"""(?:[ \t]*(?:#.*)?\r?\n)*+(?:[\w.-]+|"[^"\n]+")[ \t]*(?::\s|=)""")
_DATES = ("date", "updated", "lastmod", "modified", "created")


class FrontMatter(NamedTuple):
    characters: int = 0
    at: object = None
    metadata: dict[str, Any] | None = None

    def dated(self, path: Path) -> dict[str, Any]:
        """For a row to inherit. A date that cannot be read is no reason to leave a text out."""
        return {"at": self.at, "warn_of_time_in": path}


def front_matter(start: str, path: Path) -> FrontMatter:
    """`start` is the file's text, or its first `MAX_CHARS`."""
    start = re.sub(r"\r(?!\n)", "\n", start[:MAX_CHARS])
    opening = _OPENING.match(start)
    closing = opening and _CLOSING[opening[1]].search(start, opening.end())
    if not (opening and closing):
        return FrontMatter()
    block = start[opening.end() : closing.start()]
    if not _FIRST_KEY.match(block):
        return FrontMatter(0 if block.strip() else closing.end())
    try:
        values = _parsed(block, is_yaml=opening[1] == "---")
    except Fault as fault:
        message = f"{path}, {fault.where}: {fault.cause} For now it is read as text."
        warnings.warn(message, MnemologWarning, stacklevel=1)
        return FrontMatter()
    values.pop(ORIGINAL_SOURCE, None)  # No document may pass for another author's.
    dates = [key for name in _DATES for key in values if key.lower() == name]
    at = next((values.pop(key) for key in dates if not is_blank(values[key])), None)
    return FrontMatter(closing.end(), at, values)


def _parsed(block: str, *, is_yaml: bool) -> dict[str, Any]:
    import yaml

    try:
        # An alias can make a few lines stand for gigabytes.
        if is_yaml and "*" in block and yaml.AliasToken in map(type, yaml.scan(block)):
            raise Fault("its front matter has a YAML alias. Write the value out.", "line 1")
        values = yaml.safe_load(block) if is_yaml else tomllib.loads(block)
        return dict(json.loads(json.dumps(values, default=_spelled)))
    except (yaml.YAMLError, ValueError, TypeError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise Fault(
            f"its front matter is not valid {'YAML' if is_yaml else 'TOML'}. Put quotes around a "
            "value that has a colon, and check its dates.",
            f"line {mark.line + 2 if mark else 1}",
        ) from error


def _spelled(value: object) -> str:
    if not isinstance(value, date | time):
        raise TypeError(type(value))
    return value.isoformat()
