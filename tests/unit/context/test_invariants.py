"""For any messages and any budget: never over it, and never half a pair."""

import copy
import json

from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import retention
from mnemolog.context import SlidingWindow, TokenLimitWindow, WholeWindow, count_tokens, fit_context
from mnemolog.context.assembly import Conversation, assemble
from mnemolog.context.fitting import Budget
from mnemolog.context.patch import patch, unpatch
from mnemolog.context.recalled import Recalled
from mnemolog.errors import BudgetExceeded
from tests.unit.context.chats import SYSTEM, call, order, user

FRAGMENTS = [
    *("order_881 ", "# Title\n", "```py\n", "```\n", "| a | b |\n|---|---|\n", "DEBUG x\n"),
    *("Search failed\n", "Error: no. ", "<|endoftext|>", "西湖边", "\ud800", "\0", " ", "A line. "),
]
prose = st.builds(
    lambda parts, times: "".join(parts) * times,
    st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=8), max_size=5),
    st.sampled_from([1, 1, 8, 60]),
)
documents = st.recursive(
    st.none() | st.floats() | prose | st.builds(order, st.integers(0, 99)),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3)
    ),
    max_leaves=4,
)
texts = prose | documents.map(json.dumps)
ids = st.sampled_from("abc")
contents = (
    texts
    | st.none()
    | st.builds(
        lambda words: [
            {"type": "text", "text": words},
            {"type": "image_url", "image_url": {"detail": "low"}},
        ],
        prose,
    )
)
plain = st.builds(
    lambda role, content: [{"role": role, "content": content}],
    st.sampled_from(["user", "user", "assistant", "developer"]),
    contents,
)


@st.composite
def tool_turns(draw):
    called = draw(st.lists(ids, min_size=1, max_size=3))
    answered = draw(st.permutations(called) | st.permutations(called) | st.lists(ids, max_size=2))
    calls = [call("tool", id, value=draw(documents)) for id in called]
    return [
        {"role": "assistant", "content": draw(st.none() | prose), "tool_calls": calls},
        *({"role": "tool", "tool_call_id": id, "content": draw(contents)} for id in answered),
    ]


def _flatten(groups):
    return [message for group in groups for message in group]


def _awaits_results(messages):
    last = next((m for m in reversed(messages) if m["role"] != "tool"), {})
    return bool(last.get("tool_calls"))


histories = st.lists(plain | tool_turns(), max_size=12).map(_flatten)
budgets = st.integers(1, 150) | st.integers(100, 2500)
windows = st.sampled_from(
    [*[None] * 5, WholeWindow(), TokenLimitWindow(), SlidingWindow(max_round=2)]
)
counters = st.sampled_from([None, None, len])


def _check(context, budget, counter, given):
    assert context.tokens == count_tokens(context.messages, counter=counter) <= budget
    assert context.messages[0] == SYSTEM
    if not (_awaits_results(given) and retention.breaks_pairing(given)):
        assert not retention.breaks_pairing(context.messages)


@settings(max_examples=300)
@given(histories, budgets, windows, counters)
def test_fit_holds_the_budget_and_the_pairs(history, budget, window, counter):
    messages = [SYSTEM, *history]
    before = copy.deepcopy(messages)
    try:
        context = fit_context(messages, budget=budget, window=window, counter=counter)
    except BudgetExceeded:
        instructions = [m for m in messages if m["role"] in ("system", "developer")]
        assert window or budget < count_tokens(instructions, counter=counter) + 250
        return
    _check(context, budget, counter, messages)
    assert messages == before
    refs = [int(entry.ref) for entry in context.report if entry.ref]
    assert sorted(refs) == list(range(len(messages)))


@settings(max_examples=150)
@given(histories, st.lists(prose, max_size=6), prose, budgets, counters)
def test_a_context_over_all_tiers_holds_them_too(history, memories, words, budget, counter):
    stored = [(f"m{n}", m) for n, m in enumerate([user("Hi"), *history])]
    message = f"Now: {words}"
    conversation = Conversation.of(stored, system=SYSTEM["content"], message=message)
    recalled = [
        Recalled("memories", ("long_term", "working")[n % 2], "s", f"r{n}", "note", text)
        for n, text in enumerate(memories)
    ]
    tiers = {"short_term": 4000, "long_term": 1000, "working": 500}
    try:
        context, _ = assemble(conversation, recalled, Budget.of(budget, counter=counter), tiers)
    except BudgetExceeded:
        assert count_tokens([SYSTEM, user(message)], counter=counter) > budget
        return
    _check(context, budget, counter, conversation.messages)
    assert context.messages[-1] == user(message)


@given(texts, texts, texts)
def test_a_patch_gives_its_text_back(before, shared, after):
    text, source = before + shared, shared + after
    assert unpatch(patch(text, source), source) == text
