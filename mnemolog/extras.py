"""The command that adds an extra to this installation.

It never asks an index for mnemolog itself: whatever has that name there is not ours.
"""

import json
import os
import shlex
import sys
from importlib.metadata import Distribution, PackageNotFoundError, distribution
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

from mnemolog.errors import ConfigError


def missing_extra(what: str, extra: str) -> ConfigError:
    return ConfigError(f"{what} needs the {extra} extra. To install it: {install_command(extra)}")


def install_command(extra: str) -> str:
    try:
        wanted = _arguments(distribution("mnemolog"), extra)
    except PackageNotFoundError:  # It is run from a clone.
        wanted = [f"{Path(__file__).parents[1]}[{extra}]"]
    if find_spec("pip"):
        command = [sys.executable, "-m", "pip", "install", *wanted]
    elif Path(sys.prefix, "pipx_metadata.json").exists():
        command = ["pipx", "runpip", Path(sys.prefix).name, "install", *wanted]
    else:
        command = ["uv", "pip", "install", "--python", sys.executable, *wanted]
    if os.name == "nt":  # Neither of its shells takes < or [ as it is.
        return " ".join([command[0], *(f'"{word}"' for word in command[1:])])
    return shlex.join(command)


def _arguments(installed: Distribution, extra: str) -> list[str]:
    """The folder or file that it was installed from, or else the extra's own packages."""
    from urllib.request import url2pathname

    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    address = urlsplit(origin.get("url", ""))
    path = Path(url2pathname(address.path))
    if address.scheme == "file" and "vcs_info" not in origin and path.exists():
        editable = ["--editable"] if origin.get("dir_info", {}).get("editable") else []
        return [*editable, f"{path}[{extra}]"]
    requirements = (each.replace('"', "'").partition(";") for each in installed.requires or ())
    return [name.strip() for name, _, marker in requirements if f"extra == '{extra}'" in marker]
