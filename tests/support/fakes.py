"""Stand-ins for the clock and the embedder. Stores and servers are always real."""

import re
import zlib
from datetime import UTC, datetime, timedelta


class Clock:
    """Moves only when it is told to."""

    def __init__(self, now=None):
        self.now = now or datetime.now(UTC)

    def __call__(self):
        return self.now

    def advance(self, **delta):
        self.now += timedelta(**delta)


class WordEmbedder:
    """Hashes words into a vector: quick, deterministic, and similar where words are shared."""

    def __init__(self, name="words-64", dimensions=64):
        self.name = name
        self.dimensions = dimensions
        self.seen = []
        self.fail_on = None

    def embed(self, texts):
        if self.fail_on is not None and any(self.fail_on in text for text in texts):
            raise ConnectionError("the embedder is down")
        self.seen += texts
        return [self._vector(text) for text in texts]

    def _vector(self, text):
        vector = [0.001] * self.dimensions
        for word in re.findall(r"\w+", text.lower()):
            vector[zlib.crc32(word.encode()) % self.dimensions] += 1
        return vector
