"""The token-aware cut: when a history is cut, and what each message then becomes.

A history is replayed by size alone to find the last point at which it overflowed. Everything up
to that point is cut to well under the room, and what came after is appended whole. So the cut
depends on nothing newer than that point, and the prompt's prefix holds until the next overflow.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from mnemolog.caches import memoized_call
from mnemolog.context.condense import Shortened, share_out, shorten, smallest
from mnemolog.context.messages import INSTRUCTIONS, MESSAGE_OVERHEAD, RESULTS, Item, units
from mnemolog.context.noise import Pruner, open_errors, pruned
from mnemolog.context.note import gap, recent, weigh, write_note
from mnemolog.context.tokens import Counter
from mnemolog.context.values import mentions, words
from mnemolog.errors import BudgetExceeded

# Shares of the room.
_AFTER_CUT = 0.55  # what a cut aims for; the rest fills up until the next one
_PAST = 0.44  # what it adds to the whole messages, for all that is older
_WHOLE_TURNS, _WHOLE_CHAT = 0.45, 0.8  # the most for the last turns, with tool output or without
_WHOLE_NEWEST = 0.85
_WHOLE_TASK, _LONG_TASK = 0.3, 0.2  # a task up to the first stays whole; a longer gets the second
_NOTE, _OLDER_REQUESTS = 0.3, 0.08
# Shares of what is left.
_NEWEST_RESULTS, _NEWEST_CALL, _NOTE_OF_LEFT = 0.45, 0.1, 0.6
_IMPORTANT = 6  # how many more shares of room a message gets if it is just what was asked about
# In tokens.
_LONGEST_NOTE = 400
_LEAST_TEXT = 50  # an older message is dropped rather than cut much below this


class CutPoint(NamedTuple):
    """Where a history last overflowed, and how it is cut there."""

    end: int  # the messages before this are cut
    whole_from: int  # but those from here on stay whole
    size: int  # to this many tokens in all


class Cut(NamedTuple):
    kept: dict[int, Shortened]
    notes: dict[int, str]  # each goes before the message with its index
    noise: frozenset[int]


def last_step(items: Sequence[Item], room: int, keep_turns: int) -> CutPoint | None:
    """None if the history fits."""
    total = [0, *accumulate(item.tokens for item in items)]
    step, used, last_result = None, 0, -1
    turns: list[int] = []
    for unit in units(items):
        if items[unit.start].role == "user":
            turns.append(unit.start)
        end = unit.stop
        if len(unit) > 1:
            last_result = end - 1
        used += total[end] - total[unit.start]
        if used <= room:
            continue
        whole_from = end - 1 if items[end - 1].tokens <= _WHOLE_NEWEST * room else end
        for start in (*turns[max(0, len(turns) - keep_turns) :], unit.start):
            share = _WHOLE_TURNS if last_result > start else _WHOLE_CHAT
            if total[end] - total[start] <= share * room:
                whole_from = start
                break
        whole = total[end] - total[whole_from] if whole_from < end else room
        used = min(room, int(max(_AFTER_CUT * room, whole + _PAST * room)))
        step = CutPoint(end, whole_from, used)
    return step


@memoized_call(16)
def cut(
    items: tuple[Item, ...],
    step: CutPoint,
    room: int,
    count: Counter,
    prune: Pruner,
    importance: tuple[float, ...] | None,
) -> Cut:
    """Cut `items`, which end at the step, to its size. Raises if the newest cannot fit at all."""
    return _Cutter(items, step, room, count, prune, importance).run()


@memoized_call(16)
def shorten_alone(item: Item, limit: int, count: Counter) -> Shortened:
    """Weighed by its own text, so that the task reads the same after every step."""
    return shorten(item, limit, count, None)


class _Cutter:
    """Spends a step's tokens in order of need: the newest, the task, older turns, the note."""

    def __init__(
        self,
        items: Sequence[Item],
        step: CutPoint,
        room: int,
        count: Counter,
        prune: Pruner,
        importance: Sequence[float] | None,
    ) -> None:
        self.items, self.step, self.room, self.count = items, step, room, count
        self.prune, self.importance = prune, importance
        self.units = units(items)
        self.task = next((i for i, item in enumerate(items) if item.role == "user"), None)
        self.errors = open_errors(items)
        self.worth = weigh(items, self.task)
        self.kept: dict[int, Shortened] = {}
        self.noise: set[int] = set()
        self.shown: list[str] = []
        self.note_limit = min(int(room * _NOTE), _LONGEST_NOTE)
        self.gap_tokens = MESSAGE_OVERHEAD + count(gap(10 ** len(str(len(items))) - 1))
        # The first gap's mark is paid for at the start, and each later one when it opens.
        self.left = step.size - self.gap_tokens

    def run(self) -> Cut:
        self._keep_newest()
        self._keep_anchors()
        self._keep_older()
        return Cut(self.kept, self._notes(), frozenset(self.noise))

    def _keep(self, index: int, form: Shortened) -> None:
        item = self.items[index]
        self.kept[index] = form
        self.left -= form.tokens
        texts = [item.text if form.text is None else form.text]
        texts += form.arguments or (arguments for _, arguments in item.calls)
        self.shown += texts
        for before, after in zip(item.texts(), texts, strict=True):
            for value in mentions(before).weights if before is after else words(after):
                self.worth.pop(value, None)

    def _least(self, unit: Sequence[int]) -> list[int]:
        return [smallest(self.items[index], self.count) for index in unit]

    def _keep_within(self, unit: Sequence[int], total: int) -> None:
        most = [self.items[index].tokens for index in unit]
        limits = share_out(self._least(unit), most, total)
        for index, limit in zip(unit, limits, strict=True):
            self._keep(index, shorten(self.items[index], limit, self.count, self.worth))

    def _keep_newest(self) -> None:
        newest, whole_from = self.units[-1], self.step.whole_from
        rest = range(newest.start, whole_from)
        whole = sum(item.tokens for item in self.items[whole_from:])
        if whole + sum(self._least(rest)) > self.left:
            whole_from, rest, whole = newest.stop, newest, 0
        for index in range(whole_from, newest.stop):
            self._keep(index, Shortened(None, None, self.items[index].tokens))
        least = sum(self._least(rest))
        if least > self.left + self.gap_tokens:
            raise BudgetExceeded(
                f"The newest message needs at least {least} tokens with its call or results, and "
                f"{self.room} are left after the system prompt. Raise the budget."
            )
        share = _NEWEST_CALL if whole and len(rest) == 1 else _NEWEST_RESULTS
        older = sum(item.tokens for item in self.items[: newest.start])
        legible = min(least + _LEAST_TEXT, self.left // 2)
        self._keep_within(rest, max(int(self.left * share), self.left - older, legible))

    def _keep_anchors(self) -> None:
        """The task, the latest request, later instructions and open errors, however old."""
        items = self.items
        if self.task is not None and self.task not in self.kept:
            item = items[self.task]
            limit = (
                item.tokens if item.tokens <= _WHOLE_TASK * self.room else _LONG_TASK * self.room
            )
            limit = min(int(limit), self.left * 2 // 3 if item.tokens > 60 else self.left)
            unit = range(self.task, self.task + 1)
            limit = min(limit, self.left - self._gap_cost(unit))
            if limit >= smallest(item, self.count):
                self.left -= self._gap_cost(unit)
                self._keep(self.task, shorten_alone(item, limit, self.count))
                self._keep_greeting(self.task)
        newest_first = range(len(items) - 1, -1, -1)
        request = next(([i] for i in newest_first if items[i].role == "user"), [])
        instructions = [i for i in newest_first if items[i].role in INSTRUCTIONS]
        starts = {index: unit for unit in self.units for index in unit} if self.errors else {}
        for index in (*request, *self.errors, *instructions):
            unit = starts.get(index, range(index, index + 1))
            total = self.left // 2 - self.gap_tokens
            if index not in self.kept and sum(self._least(unit)) <= total:
                self.left -= self._gap_cost(unit)
                self._keep_within(unit, total)

    def _keep_greeting(self, task: int) -> None:
        """What comes before the task stays if that costs little more than marking its absence."""
        size = sum(item.tokens for item in self.items[:task])
        if task and size <= min(3 * self.gap_tokens, self.left):
            self.left -= self._gap_cost(range(task))
            for index in range(task):
                self._keep(index, Shortened(None, None, self.items[index].tokens))

    def _gap_cost(self, unit: range) -> int:
        """Keeping a unit splits a gap in two, shortens one, or closes one."""
        sides = (unit.start > 0 and unit.start - 1 not in self.kept) + (unit.stop not in self.kept)
        return (sides - 1) * self.gap_tokens

    def _by_priority(self) -> list[range]:
        """Newest first. With importance, a turn relevant to the task goes before newer ones."""
        older = [unit for unit in reversed(self.units) if unit.start not in self.kept]
        if self.importance is None:
            return older
        turn_of = list(accumulate(item.role == "user" for item in self.items))
        weight: dict[int, float] = {}
        for turn, importance in zip(turn_of, self.importance, strict=True):
            recency = 0.5 / (1 + (turn_of[-1] - turn) / 4)
            weight[turn] = max(weight.get(turn, 0.0), importance + recency)
        return sorted(older, key=lambda unit: -weight[turn_of[unit.start]])

    def _wants(self, index: int, cap: int) -> int:
        item = self.items[index]
        # What a person wrote cannot be fetched again by calling a tool, so it gets more.
        share = 1 if item.role in RESULTS or item.role == "assistant" else 2
        if self.importance:
            share += int(_IMPORTANT * self.importance[index] ** 2)
        return min(item.tokens, item.frame + cap * share + 10 * len(item.calls))

    def _cap(self, older: Sequence[range], total: int) -> int:
        """The most tokens a message can have if all are to stay, but enough to say something."""
        low, high = _LEAST_TEXT, total
        indexes = [index for unit in older for index in unit]
        if any(size > total for size in accumulate(self._wants(i, low) for i in indexes)):
            return low
        while high - low > max(1, low // 20):
            middle = (low + high) // 2
            if sum(self._wants(index, middle) for index in indexes) <= total:
                low = middle
            else:
                high = middle
        return low

    def _keep_older(self) -> None:
        older = self._by_priority()
        values = 4 * len(self.worth)
        for_note = min(int(self.left * _NOTE_OF_LEFT), self.note_limit, values)
        said = [unit for unit in older if self.items[unit.start].role == "user"]
        for_user = min(int(self.room * _OLDER_REQUESTS), self.left // 4) if said else 0
        cap = self._cap(older, self.left - for_note - for_user)
        self._keep_units(older, cap, for_note + for_user)
        # What the user said outlives the replies and results around it.
        self._keep_units([u for u in said if u.start not in self.kept], _LEAST_TEXT, for_note)

    def _keep_units(self, older: Sequence[range], cap: int, aside: int) -> None:
        for unit in older:
            total = self.left - aside - self._gap_cost(unit)
            limits = [self._wants(index, cap) for index in unit]
            least = self._least(unit)
            limits = list(map(max, least, limits))
            if min(sum(limits), sum(least) + 15 * len(unit)) > total:
                break
            texts = [self._pruned(index) for index in unit]
            if all(text == "" for text in texts[len(unit) > 1 :]):
                self.noise.update(unit)
                continue
            self.left -= self._gap_cost(unit)
            limits = share_out(least, limits, total)
            for index, limit, text in reversed(list(zip(unit, limits, texts, strict=True))):
                if text is not None:
                    self.noise.add(index)
                self._keep(index, shorten(self.items[index], limit, self.count, self.worth, text))

    def _pruned(self, index: int) -> str | None:
        return None if index in self.errors else pruned(self.items[index], self.prune)

    def _notes(self) -> dict[int, str]:
        """A mark for each gap. The first also names the values that nothing else shows."""
        notes, previous = {}, -1
        for index in sorted(self.kept):
            if index > previous + 1:
                notes[index] = gap(index - previous - 1)
            previous = index
        left = self.step.size - sum(form.tokens for form in self.kept.values())
        left -= sum(MESSAGE_OVERHEAD + self.count(note) for note in notes.values())
        if left < 0:
            return {}
        starts = (unit.start for unit in self.units if unit.start in self.kept)
        first = next((start for start in starts if start > (self.task or 0)), None)
        if first is None:
            return notes
        opening = notes.get(first, "[Messages condensed]")
        left += self.count(opening) if first in notes else -MESSAGE_OVERHEAD
        limit = min(left, self.note_limit)
        items, shown = recent(self.items, self.task), "\n".join(self.shown)
        note = write_note(
            [self.items[i] for i in items],
            opening,
            self.worth,
            shown,
            limit,
            self.count,
            self.prune,
        )
        if note != opening:
            notes[first] = note
        return notes
