"""How predicates are spelled, and which of them hold one value at a time."""

import re
import unicodedata
from collections.abc import Collection

_SINGLE_VALUED = ("lives_in", "works_at", "works_as", "is_from", "born_in", "married_to")
_SYNONYMS = {
    "home": "lives_in",
    "resides_in": "lives_in",
    "moved_to": "lives_in",
    "employer": "works_at",
    "works_for": "works_at",
    "alias": "is_called",
    "also_known_as": "is_called",
}


def predicate_of(words: str) -> str:
    """The one spelling of a predicate: "Lives in", livesIn and LIVES_IN are lives_in."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", unicodedata.normalize("NFC", words)).lower()
    spelled = re.sub(r"[\s_-]+", "_", spaced).strip("_").replace("favourite", "favorite")
    return _SYNONYMS.get(spelled, spelled)


def is_single_valued(predicate: str, others: Collection[str] = ()) -> bool:
    listed = predicate in _SINGLE_VALUED or predicate in map(predicate_of, others)
    return listed or predicate.startswith("favorite_") or predicate.endswith("_is")
