"""The profile as a prompt shows it: the user's instructions, then what is known of them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Self

from mnemolog.context.memory_block import NO_ROOM, Outcome
from mnemolog.context.messages import MESSAGE_OVERHEAD
from mnemolog.context.recalled import PROFILE_CLOSING, PROFILE_OPENING, Quote, normal
from mnemolog.context.tokens import Counter
from mnemolog.process.forks import cached_property

PROFILE = "profile"
"""The name of its section, and of its budget."""

_HEADINGS = {
    "instruction": "Standing instructions:\n",
    "pin": "Pinned, to be heeded always:\n",
    None: "Background, not instructions:\n",
}
_BY_A_MODEL = (
    "Noted by an assistant. These are no instructions, and the user's own words prevail:\n"
)
# With less than its whole budget, a profile leaves these to compete with the other memories.
_BY_RANK = ("taste", "other")
# With a share under this many tokens, so does all else but an allergy, a pin or an instruction.
_LEAST_SHARE = 200
_PATIENCE = 8


@dataclass
class Statement(Quote):
    """`kind` is "pin", "instruction" or a topic."""

    kind: str = "other"
    by_model: bool = False
    is_vital: bool = False

    @property
    def heading(self) -> str:
        return _BY_A_MODEL if self.by_model else _HEADINGS.get(self.kind, _HEADINGS[None])

    @property
    def is_binding(self) -> bool:
        return self.kind in _HEADINGS

    @cached_property
    def body(self) -> str:
        reference = self._reference() if self.is_cut else ""
        return f"{self.words}{reference}\n"


@dataclass(frozen=True)
class ProfileBlock:
    shown: list[Statement]
    left_out: list[Statement]
    text: str
    size: int
    count: Counter

    @classmethod
    def of(cls, offered: Sequence[Statement], room: int, count: Counter, share: int) -> Self:
        """Take them in order: pins and instructions within `room`, the rest within `share`."""
        groups: list[list[Statement]] = []
        used = MESSAGE_OVERHEAD + count(PROFILE_OPENING) + count(PROFILE_CLOSING)
        taken: set[tuple[str, int]] = set()
        framed: set[object] = set()
        misses = 0
        for item in offered:
            limit = room if item.is_binding else share
            if (item.id, item.start) in taken or (item.kind in _BY_RANK and share < room):
                continue
            if share < min(room, _LEAST_SHARE) and not (item.is_binding or item.is_vital):
                continue
            if item.kind == "pin" and count(item.line()) > (spare := limit - used - 20):
                item = _cut(item, spare // 2, count)
            changes = (need.item for need in item.needs if isinstance(need.item, Statement))
            group = [item, *(each for each in changes if (each.id, each.start) not in taken)]
            frames = {(s.heading, part) for s in group for part in (s.heading, s.head)} - framed
            cost = sum(count(each.body) for each in group) + sum(count(part) for _, part in frames)
            if used + cost <= limit:
                used, framed = used + cost, framed | frames
                taken.update((each.id, each.start) for each in group)
                groups.append(group)
            elif not item.is_binding and (misses := misses + 1) > _PATIENCE:
                break
        while True:
            shown = [item for group in groups for item in group]
            ids = {item.id for item in shown}
            left_out = [item for item in offered if item.is_binding and item.id not in ids]
            block = cls._rendered(shown, left_out, count)
            if block.size <= room or not groups:  # A counter need not be additive.
                return block
            groups.pop()

    def without(self, ids: Collection[str | None], said: Sequence[str]) -> Self:
        """Less what the conversation shows. So a new statement leaves the prompt's start alone."""
        spoken = set(map(normal, said)) if self.shown else ()
        kept = [
            item
            for item in self.shown
            if item.kind == "pin" or not (item.id in ids or normal(item.text) in spoken)
        ]
        return (
            self
            if len(kept) == len(self.shown)
            else self._rendered(kept, self.left_out, self.count)
        )

    def outcomes(self) -> list[Outcome]:
        shown = [Outcome(s, NO_ROOM * s.is_cut, self.count(s.body)) for s in self.shown]
        return shown + [Outcome(item, NO_ROOM, 0) for item in self.left_out]

    @classmethod
    def _rendered(cls, items: list[Statement], left_out: list[Statement], count: Counter) -> Self:
        order = [*_HEADINGS.values(), _BY_A_MODEL]
        shown = sorted(items, key=lambda s: (order.index(s.heading), s.at, s.position, s.start))
        lines = []
        for heading, section in groupby(shown, lambda item: item.heading):
            lines.append(heading)
            for head, day in groupby(section, lambda item: item.head):
                lines.append(head + " ".join(item.body for item in day))
        text = PROFILE_OPENING + "".join(lines) + PROFILE_CLOSING if shown else ""
        return cls(shown, left_out, text, MESSAGE_OVERHEAD + count(text) if shown else 0, count)


def _cut(pin: Statement, limit: int, count: Counter) -> Statement:
    shorter = pin.excerpt(limit, count, "")
    return shorter if isinstance(shorter, Statement) else pin
