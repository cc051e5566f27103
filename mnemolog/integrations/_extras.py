"""Turning a missing framework into advice."""

from collections.abc import Iterator
from contextlib import contextmanager

from mnemolog.extras import missing_extra


@contextmanager
def needs(extra: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise missing_extra(f"{error}. This integration", extra) from error
