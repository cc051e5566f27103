"""Turning a missing framework into advice."""

from collections.abc import Iterator
from contextlib import contextmanager

from mnemolog.errors import ConfigError


@contextmanager
def needs(extra: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise ConfigError(
            f"This integration needs an extra: pip install 'mnemolog[{extra}]' ({error})."
        ) from error
