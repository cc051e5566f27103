"""The one error that `infra/servers` reports without a traceback."""

from pathlib import Path


class ServersError(Exception):
    """Something the user can put right; the message says how."""


def last_lines(log: Path) -> str:
    return "\n".join(log.read_text(errors="replace").splitlines()[-25:])
