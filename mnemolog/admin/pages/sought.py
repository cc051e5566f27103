"""What a filter or a search box looks for, and the part of a text that shows why it was found."""

import re
from collections.abc import Iterable

_SHOWN = 400
# A match that begins later could be past the lines that a narrow page has room for.
_LEAD = 40


class Sought:
    """Phrases that must all be there, in any case."""

    def __init__(self, phrases: Iterable[str] = ()) -> None:
        self._patterns = [re.compile(re.escape(each), re.IGNORECASE) for each in phrases if each]

    def __bool__(self) -> bool:
        return bool(self._patterns)

    def is_in(self, *texts: str | None) -> bool:
        whole = " ".join(filter(None, texts))
        return all(pattern.search(whole) for pattern in self._patterns)

    def excerpt(self, text: str) -> str:
        matches = (pattern.search(text) for pattern in self._patterns)
        first = min((match.start() for match in matches if match), default=0)
        if first <= 2 * _LEAD:
            return shortened(text)
        start = max(text.find(" ", first - _LEAD, first) + 1, first - _LEAD)
        return shortened(f"…{text[start:]}")


ANYTHING = Sought()


def shortened(text: str, most: int = _SHOWN) -> str:
    return text if len(text) <= most else f"{text[:most]}…"
