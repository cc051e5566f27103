"""A set of one space's records, which an index in memory can test all at once."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Numbers = NDArray[np.int64]


class Numbering:
    """Gives each name a number, for good. So others can keep the numbers of the names they hold."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.known: dict[str, int] = {}

    def of(self, names: Iterable[str]) -> Numbers:
        return np.array([self.number(name) for name in names], np.int64)

    def number(self, name: str) -> int:
        if name not in self.known:
            self.known[name] = len(self.names)
            self.names.append(name)
        return self.known[name]


@dataclass(frozen=True, eq=False)
class Selection:
    """`mask` is by the number of a record's id, and ends in a False that stands for later ones."""

    numbering: Numbering
    mask: Mask
    # How many records pass the part of the filter that a search index can test by itself.
    out_of: int

    def __len__(self) -> int:
        return int(np.count_nonzero(self.mask))

    def __contains__(self, id: str) -> bool:
        return bool(self.mask[min(self.numbering.known.get(id, -1), len(self.mask) - 1)])

    def ids(self) -> list[str]:
        return [self.numbering.names[number] for number in self.mask.nonzero()[0].tolist()]

    def among(self, numbers: Numbers) -> Mask:
        return self.mask.take(numbers, mode="clip")

    def changed(self, verdicts: Mapping[str, bool]) -> "Selection":
        numbers = self.numbering.of(verdicts)
        mask = np.pad(self.mask, (0, max(0, len(self.numbering.names) + 1 - len(self.mask))))
        mask[numbers] = list(verdicts.values())
        return Selection(self.numbering, mask, self.out_of)
