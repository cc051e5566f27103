"""Whether a name is that of a country, a US state or a town, where its capitals do not say."""

import re
import unicodedata
from functools import cache
from importlib.resources import files

MOST_WORDS = 4
# Names in everyday use that the list lacks.
_ALSO = """uk,us,usa,uae,nyc,la,sf,dc,england,scotland,wales,northern ireland,america,holland,
netherlands,korea,czech republic,bay area,cologne,quebec,frankfurt"""
_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae"})


def plain(name: str) -> str:
    """Without case, accents, punctuation or an article."""
    letters = re.sub("[\u0300-\u036f.'’]", "", unicodedata.normalize("NFKD", name.casefold()))
    letters = letters.translate(_LETTERS)
    return " ".join(re.findall(r"\w+", letters)).removeprefix("the ").replace("saint ", "st ")


def is_listed(name: str) -> bool:
    return plain(name) in _names()


@cache
def _names() -> frozenset[str]:
    _credit, *names = (files(__package__) / "places.txt").read_text("utf-8").splitlines()
    return frozenset(names).union(map(str.strip, _ALSO.split(",")))
