"""Remembers a model's failure, so that callers do not each wait to find it again."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from mnemolog.errors import ModelUnavailable


class Cooldown:
    """After a failure, refuses attempts with the same message for some seconds."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._failure = ""
        self._until = 0.0

    @contextmanager
    def attempt(self) -> Iterator[None]:
        if self._failure and time.monotonic() < self._until:
            raise ModelUnavailable(self._failure)
        try:
            yield
        except ModelUnavailable as error:
            self._failure, self._until = str(error), time.monotonic() + self._seconds
            raise
