"""`fit`: a list of chat messages within a budget, through any window."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from mnemolog.context.messages import (
    CONTEXT_OVERHEAD,
    INSTRUCTIONS,
    Item,
    Message,
    as_text,
    copies,
    pair,
    read,
)
from mnemolog.context.result import Action, Context, Entry
from mnemolog.context.tokens import Counter, capacity, counter_for
from mnemolog.context.windows import Change, History, TokenAwareWindow, Window, whole_number
from mnemolog.errors import BudgetExceeded, InvalidInput

DEFAULT_WINDOW = TokenAwareWindow()
_REPLY_TOKENS = 4_096
_TOOL_OVERHEAD = 8


@dataclass(frozen=True)
class Budget:
    """A checked budget, with the counter that it is measured by."""

    total: int | None
    reserve: int
    tools: list[dict[str, Any]]
    tool_tokens: int
    count: Counter

    @classmethod
    def of(
        cls,
        total: int | None,
        *,
        model: str | None = None,
        tools: Iterable[Mapping[str, Any]] | None = None,
        reserve: int | None = None,
        counter: Counter | None = None,
    ) -> "Budget":
        """Without a total, it is the model's capacity, with room kept for a reply."""
        if reserve is not None:
            whole_number("reserve", reserve, 0)
        if total is not None:
            whole_number("budget", total, 1)
        elif model is not None and (total := capacity(model)) and reserve is None:
            reserve = min(_REPLY_TOKENS, total // 4)
        if counter is not None and not callable(counter):
            raise InvalidInput("counter must be a function from a text to its number of tokens.")
        schemas = list(tools) if isinstance(tools, Iterable) else [] if tools is None else [tools]
        if not all(isinstance(schema, Mapping) for schema in schemas):
            raise InvalidInput("tools must be a list of tool schemas, each a dict.")
        listed = [dict(schema) for schema in schemas]
        count = counter or counter_for(model)
        size = sum(_TOOL_OVERHEAD + count(as_text(schema)) for schema in listed)
        return cls(total, reserve or 0, listed, size, count)

    def room(self, fixed: int, what: str) -> int | None:
        """What is left beside `fixed` tokens of messages. Raises if those alone do not fit."""
        if self.total is None:
            return None
        needed = CONTEXT_OVERHEAD + fixed + self.tool_tokens + self.reserve
        if needed > self.total:
            extras = self.tool_tokens + self.reserve
            beside = f", {extras} of them for tools and the reply" if extras else ""
            raise BudgetExceeded(
                f"{needed} tokens are needed for {what}{beside}, and the budget is {self.total}. "
                "Raise the budget or shorten them."
            )
        return self.total - needed


@dataclass(slots=True)
class Placed:
    """A message as a window left it. `message` is None if dropped, and `index` if added."""

    index: int | None
    message: Message | None
    action: Action
    reason: str
    tokens: int
    full_tokens: int


def fit(
    messages: Iterable[Mapping[str, Any]],
    *,
    budget: int | None = None,
    model: str | None = None,
    window: Window | None = None,
    tools: Iterable[Mapping[str, Any]] | None = None,
    reserve: int | None = None,
    counter: Counter | None = None,
) -> list[Message]:
    """Return OpenAI chat messages that fit `budget` tokens, each tool call with its results.

    It is deterministic, calls no model and does not change its input. A well-formed history that
    fits comes back unchanged. Pass the whole history each time, so that cuts fall where they did.
    `tools` and `reserve` (room for the reply) count against the budget, which defaults to the
    capacity of `model`. Raises `BudgetExceeded` if the system prompt and some form of the newest
    message cannot fit, or if the window keeps more than the budget.
    """
    limits = Budget.of(budget, model=model, tools=tools, reserve=reserve, counter=counter)
    head, body = _fit(messages, limits, window, account=False)
    return [placed.message for placed in (*head, *body) if placed.message is not None]


def fit_context(
    messages: Iterable[Mapping[str, Any]],
    *,
    budget: int | None = None,
    model: str | None = None,
    window: Window | None = None,
    tools: Iterable[Mapping[str, Any]] | None = None,
    reserve: int | None = None,
    counter: Counter | None = None,
) -> Context:
    """`fit`, with a report of what was kept, condensed and dropped, and the providers' shapes."""
    limits = Budget.of(budget, model=model, tools=tools, reserve=reserve, counter=counter)
    head, body = _fit(messages, limits, window, account=True)
    composer = Composer(limits)
    for section, part in (("system", head), ("conversation", body)):
        for placed in part:
            composer.add(section, None if placed.index is None else str(placed.index), placed)
    return composer.finish()


def _fit(
    given: Iterable[Mapping[str, Any]], budget: Budget, window: Window | None, *, account: bool
) -> tuple[list[Placed], list[Placed]]:
    if budget.total is None and (window is None or isinstance(window, TokenAwareWindow)):
        raise InvalidInput("Pass budget=, or a model= whose capacity is known, such as 'gpt-4o'.")
    messages = copies(given)
    items = read(messages, budget.count)
    start = prompt_length(items)
    head = [unchanged(index, messages[index], items[index].tokens) for index in range(start)]
    room = budget.room(sum(placed.tokens for placed in head), "the system prompt")
    refs = list(map(str, range(len(messages))))
    return head, apply(window, messages, items, start, room, budget.count, refs, account=account)


def prompt_length(items: Sequence[Item]) -> int:
    """How many messages the system prompt has: the instructions that come first."""
    return next((i for i, item in enumerate(items) if item.role not in INSTRUCTIONS), len(items))


def unchanged(index: int | None, message: Message, tokens: int) -> Placed:
    return Placed(index, message, "kept", "", tokens, tokens)


def apply(
    window: Window | None,
    messages: Sequence[Message],
    items: Sequence[Item],
    start: int,
    room: int | None,
    count: Counter,
    refs: Sequence[str],
    importance: Sequence[float] | None = None,
    *,
    account: bool = True,
) -> list[Placed]:
    """Run a window over the messages from `start` on, and hold it to the room and to pairing.

    With `account`, the result starts with the messages that were dropped.
    """
    window = DEFAULT_WINDOW if window is None else window
    if isinstance(window, type) or not callable(getattr(window, "select", None)):
        raise InvalidInput("window must be an object with a select method: SlidingWindow(), say.")
    paired = pair(messages, start)
    indexes = [index for index, _ in paired]
    history = History(
        [message for _, message in paired],
        [items[i] if m is messages[i] else read([m], count)[0] for i, m in paired],
        room,
        count,
        [refs[index] for index in indexes],
        importance and [importance[index] for index in indexes],
    )
    own = {id(message): at for at, message in enumerate(history.messages)}
    sent: list[Placed] = []
    reasons = dict.fromkeys(range(start, len(messages)), "a call or result without its pair")
    reasons.update(dict.fromkeys(indexes, "no room in the window"))
    for choice in window.select(history):
        if not isinstance(choice, Change):
            at = own.get(id(choice))
            if at is not None and choice is messages[indexes[at]]:
                sent.append(unchanged(indexes[at], choice, items[indexes[at]].tokens))
                continue
            choice = Change(at, choice, "from the window" if at is None else "an unanswered call")
        if choice.index is None:
            if choice.message is not None:
                size = read(copies([choice.message]), count)[0].tokens
                sent.append(Placed(None, choice.message, "added", choice.reason, size, size))
        elif choice.message is None:
            reasons[indexes[choice.index]] = choice.reason
        else:
            index, size = indexes[choice.index], read([choice.message], count)[0].tokens
            full = items[index].tokens
            sent.append(Placed(index, choice.message, "condensed", choice.reason, size, full))
    if type(window) is not TokenAwareWindow:
        sent = _paired_again(sent, count)
    used = sum(placed.tokens for placed in sent)
    if room is not None and used > room:
        raise BudgetExceeded(
            f"{type(window).__name__} keeps {used} tokens of the conversation, and the budget "
            f"leaves {room}. Raise the budget, or use the default window."
        )
    if not account:
        return sent
    for placed in sent:
        if placed.index is not None:
            reasons.pop(placed.index, None)
    dropped = [Placed(i, None, "dropped", why, 0, items[i].tokens) for i, why in reasons.items()]
    return dropped + sent


def _paired_again(sent: list[Placed], count: Counter) -> list[Placed]:
    """A window may have kept half of a pair, or changed a message in place."""
    messages = [placed.message for placed in sent if placed.message is not None]
    paired = pair([*messages, {"role": "user"}])[:-1]
    checked = []
    for at, message in paired:
        placed = replace(sent[at], message=message, tokens=read([message], count)[0].tokens)
        if message is not messages[at]:
            placed = replace(placed, action="condensed", reason="an unanswered call")
        checked.append(placed)
    return checked


class Composer:
    """A context being put together, message by message."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self.messages: list[Message] = []
        self.report: list[Entry] = []
        self.sections = {"system": CONTEXT_OVERHEAD}
        if budget.tools:
            self.sections["tools"] = budget.tool_tokens

    def add(self, section: str, ref: str | None, placed: Placed) -> None:
        message, tokens = placed.message, placed.tokens
        index = None if message is None else len(self.messages)
        self.report.append(
            Entry(section, ref, placed.action, placed.reason, tokens, placed.full_tokens, index)
        )
        if message is not None:
            self.messages.append(message)
            self.sections[section] = self.sections.get(section, 0) + tokens

    def finish(self) -> Context:
        budget, tokens = self._budget, sum(self.sections.values())
        return Context(
            self.messages, tokens, budget.total, self.sections, self.report, budget.tools
        )
