"""Which entity a name stands for.

Every state here is a function of the declarations and facts that count now, and never of their
order of arrival. That is what lets a live fold take a fact out again and still equal a refold.
"""

import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping
from typing import Any, ClassVar, NamedTuple

from mnemolog.events.derived import USER
from mnemolog.events.values import digest
from mnemolog.projections.base import Scope, State, Store, load
from mnemolog.projections.semantic.graph import Ref

UNTYPED = "Entity"

_LONGEST_NAME = 200
_MOST_WORDS = 4
_WORD = re.compile(r"\w+(?:[-&.]\w+)*")


class Spelling(NamedTuple):
    """How facts have written a name. The least is the entity, so one with a type wins."""

    untyped: bool
    ref: Ref


class Naming(State):
    """All that is known of one name, under the key `name_key(name)`."""

    KIND: ClassVar[str] = "naming"

    # The entities declared under it, each with the position of that event, earliest first.
    declared: list[tuple[int, Ref]] = []
    # These two count the facts that say so, and are sorted.
    spellings: list[tuple[Spelling, int]] = []
    fuller_names: list[tuple[str, int]] = []
    # For each of its `Uses`, the first position at which it was a proper name, or 0.
    uses: list[tuple[int, int]] = []

    @property
    def ref(self) -> Ref | None:
        if self.declared:
            return self.declared[0][1]
        return self.spellings[0][0].ref if self.spellings else None

    @property
    def alias_of(self) -> str | None:
        """A name that could be short for two others stands for neither."""
        fuller = [name for name, _ in self.fuller_names]
        if self.declared or not fuller:
            return None
        return USER if USER in fuller else fuller[0] if len(fuller) == 1 else None

    def is_known_before(self, position: int) -> bool:
        firsts = [first for first, _ in self.declared] + [first for _, first in self.uses]
        return any(0 < first < position for first in firsts)


def fold_name(name: str) -> str:
    """Equal for two spellings of one name."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).removeprefix("the ")


def name_key(folded: str) -> str:
    return digest(folded)


def fullness(folded: str) -> tuple[bool, int, str]:
    """Of two names of one entity the fuller leads, so that aliases cannot form a circle."""
    return folded == USER, len(folded), folded


def declared_names(ref: Ref, properties: Mapping[str, Any]) -> set[str]:
    """An entity answers to its id, and to its `name` and `aliases` properties."""
    aliases = properties.get("aliases")
    names = [ref.id, properties.get("name"), *(aliases if isinstance(aliases, list) else [aliases])]
    return {fold_name(n) for n in names if isinstance(n, str) and len(n) <= _LONGEST_NAME} - {""}


def chain(namings: Mapping[str, Naming], folded: str) -> list[str]:
    """A name, and then each fuller one. The last one's `ref` is the entity."""
    names = [folded]
    while (naming := namings.get(names[-1])) and naming.alias_of:
        names.append(naming.alias_of)
    return names


async def load_namings(store: Store, scope: Scope, folded: Collection[str]) -> dict[str, Naming]:
    keys = {name_key(name): name for name in folded}
    return {keys[key]: naming for key, naming in (await load(store, scope, Naming, keys)).items()}


async def resolve(store: Store, scope: Scope, names: Collection[str]) -> dict[str, Ref]:
    """The entity of each name that has one."""
    folded = {name: fold_name(name) for name in names}
    namings: dict[str, Naming] = {}
    wanted = set(folded.values())
    while wanted:
        found = await load_namings(store, scope, wanted)
        namings |= found
        wanted = {n.alias_of for n in found.values() if n.alias_of} - namings.keys()
    ends = {name: namings.get(chain(namings, key)[-1]) for name, key in folded.items()}
    return {name: end.ref for name, end in ends.items() if end and end.ref}


def phrases(text: str, *, capitalised: bool) -> Iterator[str]:
    """The runs of a few words that could be a name, as written."""
    words = list(_WORD.finditer(text))
    for first, start in enumerate(words):
        if capitalised and not start[0][0].isupper():
            continue
        for last in range(first, min(first + _MOST_WORDS, len(words))):
            end = words[last]
            if last > first and text[words[last - 1].end() : end.start()] != " ":
                break
            if end.end() - start.start() > _LONGEST_NAME:
                break
            if not (capitalised and end[0][0].islower()):
                yield text[start.start() : end.end()]
            elif end[0] not in ("of", "the", "de"):
                break
