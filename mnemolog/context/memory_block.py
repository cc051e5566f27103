"""The block of memories: chosen best first, and shown in the order in which things were said."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from mnemolog.context.messages import MESSAGE_OVERHEAD
from mnemolog.context.recalled import CLOSING, OPENING, Quote, Recalled, normal, size_of
from mnemolog.context.tokens import Counter
from mnemolog.process.forks import cached_property

MEMORIES = "long_term"
"""The tier that has more to offer than fits."""
NO_ROOM, IN_THE_CONTEXT = "over budget", "already in the context"

# These never take what the others leave: one is not ours, and the other displaces the turns.
_CAPPED = ("external", "summaries")
# The tokens of a long memory's passage. The best few have more, if they are related.
_PASSAGE, _BEST_PASSAGES = 90, (300, 150, 150)
# A passage is not cut from a text that is only this much longer.
_SLACK = 1.2
_LEAST_PASSAGE, _LEAST_LINE = 60, 8
# How many in a row may not fit before the rest are passed over, and how many of those are reported.
_PATIENCE, _REPORTED = 12, 20
# A change is about the sentence that begins at its character, which may be this long.
_SENTENCE = 200


class Ceiling(NamedTuple):
    """How much is recalled, when there is more to offer than any budget holds."""

    tokens: int
    # Whether it bounds all that is recalled. If not, it bounds only the unrelated memories.
    is_overall: bool


class Outcome(NamedTuple):
    """What became of an item. With no tokens it was left out, and with a reason too it was cut."""

    item: Recalled
    reason: str
    tokens: int


class _Demand(NamedTuple):
    """In tokens: what each tier offers, the most that some may take, and the related memories."""

    wanted: dict[str, int]
    most: dict[str, int]
    related: int

    def capped(self) -> dict[str, int]:
        return {tier: min(size, self.most.get(tier, size)) for tier, size in self.wanted.items()}


def share_by_weight(
    needs: Mapping[str, int], weights: Mapping[str, int], total: int
) -> dict[str, int]:
    """Divide `total` by weight, passing on whatever exceeds a need."""
    shares = dict.fromkeys(needs, 0)
    waiting = sorted((t for t in needs if weights.get(t)), key=lambda t: needs[t] / weights[t])
    weight = sum(weights[tier] for tier in waiting)
    for tier in waiting:
        shares[tier] = min(needs[tier], total * weights[tier] // weight)
        total, weight = total - shares[tier], weight - weights[tier]
    return shares


class MemoryBlock:
    """`said` is what the conversation shows, in `normal` form, and `profiled` the profile."""

    def __init__(
        self,
        offered: Sequence[Recalled],
        tiers: Mapping[str, int],
        ceiling: Ceiling | None,
        said: Collection[str],
        profiled: Iterable[Quote],
        count: Counter,
        query: str,
        closing: str = CLOSING,
    ) -> None:
        self._closing = closing
        self.shown: list[Recalled] = []
        self.text, self.size = "", 0
        self._offered, self._tiers, self._ceiling = offered, tiers, ceiling
        self._said, self._count, self._query = said, count, query
        self._frame = MESSAGE_OVERHEAD + count(OPENING) + count(closing)
        self._profiled = _Spans(profiled)
        self._reasons: dict[int, str] = {}
        self._waiting = self._fresh()
        # What each offered item has brought into the block: itself first, then what it needs.
        self._taken: dict[int, list[Recalled]] = {}
        self._costs: dict[int, int] = {}
        self._spans = _Spans(())
        self._groups: set[object] = set()

    def needs(self) -> dict[str, int]:
        """About how many tokens each tier would take, if it had them. The first has the frame."""
        needs = self._demand.capped()
        return needs | {tier: needs[tier] + self._frame for tier in list(needs)[:1]}

    def fill(self, room: int) -> None:
        left, needs, most = max(0, room - self._frame), self._demand.capped(), self._demand.most
        # First each tier in its own share, and then in what is left over. Memories that are there
        # only to fill the room have no share against the other tiers.
        filling = max(0, needs.get(MEMORIES, 0) - self._demand.related)
        if filling:
            needs[MEMORIES] -= filling
        shares = share_by_weight(needs, self._tiers, left)
        if filling:
            shares[MEMORIES] += min(filling, left - sum(shares.values()))
        spent = {tier: self._fill(tier, share) for tier, share in shares.items()}
        for tier in spent:
            spare = min(left - sum(spent.values()), most.get(tier, left) - spent[tier])
            spent[tier] += self._widen(tier, spare)
        # The parts were counted one by one, and a counter need not be additive.
        while self._render() > room and self._taken:
            self._taken.popitem()

    def outcomes(self) -> list[Outcome]:
        """Best first. Of the items that did not fit, only the best are reported."""
        outcomes, misses = [], 0
        for at, item in enumerate(self._offered):
            if taken := self._taken.get(at):
                for each in taken:
                    size = self._count(each.body)
                    whole = item if each.id == item.id else each
                    outcomes.append(Outcome(whole, NO_ROOM * each.is_cut, size))
            if taken and any(each.id == item.id for each in taken):
                continue
            if not (isinstance(item, Quote) and self._spans.overlap(item)):
                reason = self._reasons.get(at, NO_ROOM)
                misses += not item.related
                if item.related or misses <= _REPORTED:
                    outcomes.append(Outcome(item, reason, 0))
        return outcomes

    @cached_property
    def _demand(self) -> _Demand:
        wanted: dict[str, int] = {}
        related = 0
        for item in self._waiting.values():
            if item.related or not self._ceiling or wanted.get(MEMORIES, 0) < self._ceiling.tokens:
                size = sum(size_of(i, self._count) for i in (item, *(n.item for n in item.needs)))
                wanted[item.tier] = wanted.get(item.tier, 0) + size
                related += size * (item.tier == MEMORIES and item.related)
        most = {tier: self._tiers[tier] for tier in wanted.keys() & _CAPPED}
        if self._ceiling and self._ceiling.is_overall:
            others = sum(min(n, most.get(t, n)) for t, n in wanted.items() if t != MEMORIES)
            most[MEMORIES] = max(self._ceiling.tokens - others - self._frame, self._tiers[MEMORIES])
        elif self._ceiling:
            most[MEMORIES] = max(self._ceiling.tokens - self._frame, related)
        return _Demand(wanted, most, related)

    def _fresh(self) -> dict[int, Recalled]:
        """The items that may appear. For each of the others, the reason is noted."""
        fresh, texts = {}, set()
        for at, item in enumerate(self._offered):
            # Repeated quotations have been folded already, and a long one takes time to compare.
            text = normal(item.text) if self._said or item.related else ""
            if text and (text in self._said or (text in texts and not isinstance(item, Quote))):
                self._reasons[at] = IN_THE_CONTEXT
            elif not self._tiers.get(item.tier):
                self._reasons[at] = f"{item.tier} has no budget"
            elif not item.related and self._profiled.cover(item):
                # A relevant one is repeated, so that it appears just before the message.
                self._reasons[at] = "already in the profile"
            else:
                texts.add(text)
                fresh[at] = item
        return fresh

    def _fill(self, tier: str, room: int) -> int:
        """Best first. A long item is excerpted, and never takes the room of short ones after it."""
        waiting = [(at, item) for at, item in self._waiting.items() if item.tier == tier]
        cap = max(room // 3, min(room, _LEAST_PASSAGE)) if len(waiting) > 1 else room
        left, misses = room, 0
        for rank, (at, item) in enumerate(waiting):
            if left < _LEAST_LINE or misses > _PATIENCE:
                break
            limit = cap
            if tier == MEMORIES and len(waiting) > 1:
                is_best = item.related and rank < len(_BEST_PASSAGES)
                limit = min(cap, _BEST_PASSAGES[rank] if is_best else _PASSAGE)
            spent = self._take(at, min(limit, left), left, _LEAST_PASSAGE)
            left, misses = left - spent, 0 if spent or self._spans.cover(item) else misses + 1
        return room - left

    def _widen(self, tier: str, room: int) -> int:
        """Give what is left to the best of those that were cut or left out."""
        left, misses = room, 0
        for at, item in self._waiting.items():
            if left < _LEAST_LINE or misses > _PATIENCE:
                break
            first = self._taken[at][0] if at in self._taken else None
            if item.tier == tier and (first is None or (first.is_cut and first.id == item.id)):
                limit = left + self._costs.get(at, 0)
                spent = self._take(at, limit, limit, 0)
                left, misses = left - spent, 0 if spent else misses + 1
        return room - left

    def _take(self, at: int, limit: int, room: int, least: int) -> int:
        """Show an item in `limit` tokens, and in `room` with what it needs. Return the cost."""
        item = self._waiting[at]
        if at not in self._taken and isinstance(item, Quote) and self._spans.cover(item):
            return 0
        shown = self._shortened(item, limit, room, least)
        if shown is None:
            return 0
        before = self._taken.get(at, [shown])[1:]
        needed = [self._shortened(each, _PASSAGE, room, 0) or each for each in self._unmet(shown)]
        group = [shown, *before, *needed]
        if self._cost(group, at) > room and needed and at not in self._taken:
            self._reasons[at] = "no room for what changed it"
            # The latest change may be shown instead of it, but the turn that it corrects may not.
            group = [each for each in needed[-1:] if _when(each) > _when(item)]
        if not group or (cost := self._cost(group, at)) > room:
            return 0
        spent = cost - self._costs.get(at, 0)
        self._taken[at], self._costs[at] = group, cost
        self._groups.update(each.group for each in group)
        self._spans.add(group)
        return spent

    def _shortened(self, item: Recalled, limit: int, room: int, least: int) -> Recalled | None:
        if (
            size_of(item, self._count) <= min(limit * _SLACK, room)
            or len(item.text) < _LEAST_PASSAGE
        ):
            return item
        return item.excerpt(limit, self._count, self._query) if limit > least else None

    def _unmet(self, item: Recalled) -> list[Recalled]:
        start, end = item.span if isinstance(item, Quote) else (0, 0)
        return [
            change
            for change, where, _ in item.needs
            if (where is None or start - _SENTENCE < where < end)
            and not self._spans.cover(change)
            and not (self._said and normal(change.text) in self._said)
        ]

    def _cost(self, group: Sequence[Recalled], at: int) -> int:
        heads = {each.group or id(each): each.head for each in group}
        opened = () if at in self._taken else self._groups
        return sum(self._count(each.body) for each in group) + sum(
            self._count(head) for key, head in heads.items() if key not in opened
        )

    def _render(self) -> int:
        taken = [item for at in sorted(self._taken) for item in self._taken[at]]
        self._spans = _Spans(taken)
        self.shown = _in_order(taken)
        lines, group = [], None
        for item in self.shown:
            continues = item.group is not None and item.group == group
            lines.append(f" {item.body}" if continues else item.line())
            group = item.group
        self.text = OPENING + "".join(lines) + self._closing if lines else ""
        self.size = MESSAGE_OVERHEAD + self._count(self.text) if lines else 0
        return self.size


def _when(item: Recalled) -> tuple[float, int]:
    return item.at.timestamp() if item.at else 0, item.position if isinstance(item, Quote) else 0


def _in_order(items: Sequence[Recalled]) -> list[Recalled]:
    """What has no date comes first. Then each day's conversations follow, oldest first."""
    dated = sorted((item for item in items if item.at), key=_when)
    runs: list[list[Recalled]] = [[item for item in items if not item.at]]
    places: dict[object, int] = {}
    # For each change, the last run that has something which it changes. It must not come before.
    changed: dict[str, int] = {}
    for item in dated:
        place = places.get(item.group, -1) if item.group else -1
        if place < changed.get(item.id, 0):
            place = places[item.group] = len(runs)
            runs.append([])
        runs[place].append(item)
        changed.update(
            (need.item.id, max(place, changed.get(need.item.id, 0))) for need in item.needs
        )
    return [item for run in runs for item in run]


class _Spans:
    """Which characters of which records are shown."""

    def __init__(self, items: Iterable[Recalled]) -> None:
        self._spans: dict[tuple[str, str], set[tuple[int, int]]] = {}
        self.add(items)

    def add(self, items: Iterable[Recalled]) -> None:
        for item in items:
            span = item.span if isinstance(item, Quote) else (0, len(item.text))
            self._spans.setdefault((item.space, item.id), set()).add(span)

    def overlap(self, item: Recalled) -> bool:
        return (item.space, item.id) in self._spans

    def cover(self, item: Recalled) -> bool:
        """Whether they hold its focus, or else all of it but for the spaces between sentences."""
        if not isinstance(item, Quote) or not self.overlap(item):
            return self.overlap(item)
        start, end = item.focus or item.span
        spans = self._spans[item.space, item.id]
        return sum(max(0, min(b, end) - max(a, start)) + 2 for a, b in spans) >= end - start
