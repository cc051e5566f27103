"""One budget over the system prompt, the conversation and what was recalled."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from mnemolog.context.fitting import Budget, Composer, Placed, apply, prompt_length, unchanged
from mnemolog.context.messages import (
    INSTRUCTIONS,
    MESSAGE_OVERHEAD,
    RESULTS,
    Message,
    as_text,
    copies,
    read,
    text_of,
)
from mnemolog.context.recalled import CLOSING, OPENING, Recalled, is_recalled
from mnemolog.context.result import Context, Entry
from mnemolog.context.tokens import Counter
from mnemolog.context.windows import TokenAwareWindow, Window
from mnemolog.errors import BudgetExceeded, InvalidInput

CONVERSATION = "short_term"
"""The tier whose budget the conversation has."""

# These never take what the others leave: one is not ours, and the other displaces the turns.
_CAPPED = ("external", "summaries")

# The conversation's room moves in steps, or each change in what is recalled would move its cuts.
_ROOM_STEPS = 8


@dataclass(frozen=True)
class Conversation:
    """Chat messages, system prompt first, each with the id of its record or None."""

    messages: Sequence[Message]
    refs: Sequence[str | None]
    request: int | None = None
    """The index of the user's message, if it must appear whole."""
    importance: Sequence[float] | None = None

    @classmethod
    def of(
        cls,
        stored: Sequence[tuple[str, Message]],
        *,
        system: str | None = None,
        message: str | None = None,
    ) -> "Conversation":
        """Stored messages by id, between a system prompt and a message, neither of them twice."""
        entries: list[tuple[str | None, Message]] = []
        instructions = set()
        if system:
            entries.append((None, {"role": "system", "content": system}))
            instructions.add(system)
        for ref, each in stored:
            each = _sendable(each)
            text = text_of(each)
            if each["role"] in INSTRUCTIONS:
                if text in instructions:
                    continue
                instructions.add(text)
            if not is_recalled(text):
                entries.append((ref, each))
        request = None
        if message:
            # It may be stored already, perhaps with the tool calls that it has led to so far.
            asked = (at for at in reversed(range(len(entries))) if entries[at][1]["role"] == "user")
            request = next(asked, None)
            answered = bool(entries) and entries[-1][1]["role"] not in ("user", *RESULTS)
            if request is None or answered or text_of(entries[request][1]) != message:
                request = len(entries)
                entries.append((None, {"role": "user", "content": message}))
        return cls([each for _, each in entries], [ref for ref, _ in entries], request)

    def may_overflow(self, budget: Budget, tiers: Mapping[str, int]) -> bool:
        """Whether it would be cut if the other tiers used all of their budgets."""
        whole = max(1, sum(tiers.values()))
        room = budget.room(0, "an empty context")
        share = tiers[CONVERSATION] * min(whole, whole if room is None else room) // whole
        share += max(0, (room or 0) - whole)
        return sum(item.tokens for item in read(self.messages, budget.count)) > share


def _sendable(message: Message) -> Message:
    """A store takes shapes that a provider does not, and one must not block its conversation."""
    try:
        read([message], len)
    except InvalidInput:
        role = "assistant" if message["role"] == "assistant" else "user"
        return {"role": role, "content": as_text({k: v for k, v in message.items() if k != "role"})}
    return message


class _Line(NamedTuple):
    item: Recalled
    text: str  # empty if it is left out
    reason: str


def assemble(
    conversation: Conversation,
    recalled: Sequence[Recalled],
    budget: Budget,
    tiers: Mapping[str, int],
    window: Window | None = None,
    query: str = "",
) -> tuple[Context, list[Recalled]]:
    """Build a context, and say which of `recalled`, given best first, it holds.

    Each tier gets its budget, scaled down if the total is too small for all. What one does not
    need passes to the others, and room beyond all the tiers' budgets goes to the conversation.
    """
    return _Assembly(conversation, budget, window).run(recalled, tiers, query)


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


class _Assembly:
    def __init__(self, conversation: Conversation, budget: Budget, window: Window | None) -> None:
        self.conversation, self.budget, self.window = conversation, budget, window
        self.count = budget.count
        self.messages = copies(conversation.messages)
        self.items = read(self.messages, self.count)
        self.start = prompt_length(self.items)
        self.adaptive = window is None or isinstance(window, TokenAwareWindow)
        self.frame = MESSAGE_OVERHEAD + self.count(OPENING) + self.count(CLOSING)
        request = conversation.request
        self.asked = 0 if request is None else self.items[request].tokens

    def run(
        self, recalled: Sequence[Recalled], tiers: Mapping[str, int], query: str
    ) -> tuple[Context, list[Recalled]]:
        prompt = sum(item.tokens for item in self.items[: self.start])
        room = self.budget.room(prompt + self.asked, "the system prompt and the message")
        pool = sum(tiers.values()) if room is None else min(room, sum(tiers.values()))
        total = pool if room is None else room
        spoken = sum(item.tokens for item in self.items[self.start :]) - self.asked

        if self.adaptive:
            # Planned as if the conversation showed all that it has, which is the usual case.
            wanted = self._needs(self._fresh(recalled, range(len(self.items)), tiers), tiers)
            shares = share_by_weight(wanted | {CONVERSATION: spoken}, tiers, pool)
            aside = sum(shares.values()) - shares[CONVERSATION]
            if aside + spoken > total:
                step = max(1, (total + self.asked) // _ROOM_STEPS)
                aside = min(
                    -(-aside // step) * step, total - min(spoken, shares[CONVERSATION] // 2)
                )
            body = self._converse(total - aside, total)
        else:
            body = self._window(None if room is None else room + self.asked)
        used = sum(placed.tokens for placed in body) - self.asked
        left = min(pool, total - used) if self.adaptive or room is not None else pool
        shown = [p.index for p in body if p.index is not None and p.message is not None]
        lines = self._fresh(recalled, [*range(self.start), *shown], tiers)
        return self._finish(body, self._mount(lines, tiers, left, query))

    def _window(self, room: int | None, end: int | None = None) -> list[Placed]:
        refs = [ref or "" for ref in self.conversation.refs]
        return apply(
            self.window,
            self.messages[:end],
            self.items[:end],
            self.start,
            room,
            self.count,
            refs,
            self.conversation.importance,
        )

    def _converse(self, share: int, most: int) -> list[Placed]:
        """The default window in its share, or in all the room if the newest needs that."""
        request = self.conversation.request
        for room in dict.fromkeys((share, most)):
            try:
                body = self._window(room + self.asked)
            except BudgetExceeded:
                if request is None and room == most:
                    raise
                continue
            if request is None or any(p.index == request and p.action == "kept" for p in body):
                return body
            if request == len(self.items) - 1:
                break
        assert request is not None
        # The message is most of the room. It stays whole, and the past gets what is left.
        last = request == len(self.items) - 1
        whole = unchanged(request, self.messages[request], self.asked)
        try:
            return [*self._window(share, request), whole] if last else self._answer(whole, most)
        except BudgetExceeded:
            others = (i for i in range(self.start, len(self.items)) if i != request)
            return [*map(self._dropped, others), whole]

    def _answer(self, request: Placed, room: int) -> list[Placed]:
        """The message, and as much as fits of the tool calls that it has led to."""
        assert request.index is not None
        refs = [ref or "" for ref in self.conversation.refs]
        after = request.index + 1
        since = apply(self.window, self.messages, self.items, after, room, self.count, refs)
        return [*map(self._dropped, range(self.start, request.index)), request, *since]

    def _dropped(self, index: int) -> Placed:
        return Placed(index, None, "dropped", "no room in the window", 0, self.items[index].tokens)

    def _fresh(
        self, recalled: Sequence[Recalled], shown: Collection[int], tiers: Mapping[str, int]
    ) -> list[_Line]:
        """Each item with its line, or with the reason why it is not to appear."""
        seen = {_normal(self.items[index].text) for index in shown} if recalled else set()
        lines = []
        for item in recalled:
            text = _normal(item.text)
            if text in seen:
                lines.append(_Line(item, "", "already in the context"))
            elif not tiers.get(item.tier):
                lines.append(_Line(item, "", f"{item.tier} has no budget"))
            else:
                seen.add(text)
                lines.append(_Line(item, item.line(), ""))
        return lines

    def _needs(
        self, lines: Sequence[_Line], tiers: Mapping[str, int], framed: bool = True
    ) -> dict[str, int]:
        needs: dict[str, int] = {}
        for item, text, _ in lines:
            if text:
                frame = self.frame if framed and not needs else 0
                needs[item.tier] = needs.get(item.tier, 0) + frame + self.count(text)
        return {t: min(need, tiers[t]) if t in _CAPPED else need for t, need in needs.items()}

    def _mount(
        self, lines: list[_Line], tiers: Mapping[str, int], room: int, query: str
    ) -> list[_Line]:
        left = max(0, room - self.frame)
        shares = share_by_weight(self._needs(lines, tiers, framed=False), tiers, left)
        texts: dict[int, str] = {}
        # First each tier in its own share, and then all of them in what is left over.
        for tier in (*shares, None):
            waiting = {
                at: line
                for at, line in enumerate(lines)
                if line.text
                and at not in texts
                and (line.item.tier == tier if tier else line.item.tier not in _CAPPED)
            }
            limit = left if tier is None else shares[tier]
            fitted = _fill(waiting, limit, self.count, query)
            left -= sum(map(self.count, fitted.values()))
            texts |= fitted
        # The parts were counted one by one, and a counter need not be additive.
        while texts and self._size(_block([texts[at] for at in sorted(texts)])) > room:
            texts.popitem()
        return [
            _Line(item, texts.get(at, ""), why or ("" if texts.get(at) == text else "over budget"))
            for at, (item, text, why) in enumerate(lines)
        ]

    def _size(self, block: Message) -> int:
        return MESSAGE_OVERHEAD + self.count(block["content"])

    def _finish(self, body: list[Placed], lines: list[_Line]) -> tuple[Context, list[Recalled]]:
        composer, refs = Composer(self.budget), self.conversation.refs
        for index in range(self.start):
            placed = unchanged(index, self.messages[index], self.items[index].tokens)
            composer.add("system", refs[index], placed)
        # Memories change with every message, so they go as late as they can: just before it.
        users = (at for at, p in enumerate(body) if p.message and p.message["role"] == "user")
        before = max(users, default=0)
        for at, placed in enumerate(body):
            if at == before:
                self._add_block(composer, lines)
            asked = placed.index is not None and placed.index == self.conversation.request
            ref = None if placed.index is None else refs[placed.index]
            composer.add("message" if asked else "conversation", ref, placed)
        if not body:
            self._add_block(composer, lines)
        return composer.finish(), [line.item for line in lines if line.text]

    def _add_block(self, composer: Composer, lines: Sequence[_Line]) -> None:
        texts = [line.text for line in lines if line.text]
        frame = self._size(_block(texts)) - sum(map(self.count, texts))
        for item, text, reason in lines:
            size, full = self.count(text) if text else 0, self.count(item.line())
            entry = Entry(item.section, item.id, "dropped", reason, size, full, None)
            if text:
                entry = replace(
                    entry, action="condensed" if reason else "kept", index=len(composer.messages)
                )
                composer.sections[item.section] = (
                    composer.sections.get(item.section, 0) + size + frame
                )
                frame = 0
            composer.report.append(entry)
        if texts:
            composer.messages.append(_block(texts))


def _fill(lines: Mapping[int, _Line], room: int, count: Counter, query: str) -> dict[int, str]:
    """Best first. A long item is excerpted, and never takes the room of short ones after it."""
    sizes = {at: count(line.text) for at, line in lines.items()}
    crowded = sum(sizes.values()) > room and len(sizes) > 1
    cap = max(room // 3, min(room, 60)) if crowded else room
    texts: dict[int, str] = {}
    for at, line in lines.items():
        text = line.text if sizes[at] <= cap else cap > 60 and line.item.excerpt(cap, count, query)
        if text and count(text) <= room:
            texts[at] = text
            room -= count(text)
    for at, line in lines.items():
        if at not in texts or texts[at] != line.text:
            limit = room + (count(texts[at]) if at in texts else 0)
            text = (
                line.text
                if sizes[at] <= limit
                else room > 30 and line.item.excerpt(limit, count, query)
            )
            if text:
                texts[at], room = text, limit - count(text)
    return texts


def _block(lines: Sequence[str]) -> Message:
    # The user's role, not the system's: what was recalled must carry no authority.
    return {"role": "user", "content": OPENING + "".join(lines) + CLOSING}


def _normal(text: str) -> str:
    return " ".join(text.casefold().split())
