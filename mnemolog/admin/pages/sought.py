"""What a filter or a search box looks for, and the part of a text that shows why it was found."""

import re
import unicodedata
from collections.abc import Iterable

_SHOWN = 400
# A match that begins later could be past the lines that a narrow page has room for.
_LEAD = 40


class Sought:
    """Phrases that must all be there, in any case."""

    def __init__(self, phrases: Iterable[str] = ()) -> None:
        self._patterns = [re.compile(re.escape(_composed(p)), re.IGNORECASE) for p in phrases if p]

    def __bool__(self) -> bool:
        return bool(self._patterns)

    def is_in(self, *texts: str | None) -> bool:
        whole = _composed(" ".join(filter(None, texts)))
        return all(pattern.search(whole) for pattern in self._patterns)

    def excerpt(self, text: str) -> str:
        text = _composed(text)
        matches = (pattern.search(text) for pattern in self._patterns)
        first = min((match.start() for match in matches if match), default=0)
        if first <= 2 * _LEAD:
            return shortened(text)
        start = max(text.find(" ", first - _LEAD, first) + 1, first - _LEAD)
        return shortened(f"…{text[start:]}")


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


ANYTHING = Sought()


def shortened(text: str, most: int = _SHOWN) -> str:
    return text if len(text) <= most else f"{text[:most]}…"
