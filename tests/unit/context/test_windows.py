import pytest

from mnemolog.context import (
    SlidingWindow,
    TokenAwareWindow,
    TokenLimitWindow,
    WholeWindow,
    count_tokens,
    fit,
    fit_context,
)
from mnemolog.errors import BudgetExceeded, InvalidInput
from tests.unit.context.chats import SYSTEM, assistant, shopping, small_talk, user


def test_the_whole_window_keeps_everything_or_raises():
    assert fit(shopping(30), window=WholeWindow()) == shopping(30)
    with pytest.raises(BudgetExceeded, match="WholeWindow keeps"):
        fit(shopping(30), window=WholeWindow(), budget=500)


def test_the_token_limit_window_drops_the_oldest():
    chat = small_talk(20)
    limit = count_tokens(chat[-5:]) - count_tokens([])
    window = TokenLimitWindow(max_token_limit=limit)
    assert fit([SYSTEM, *chat], window=window) == [SYSTEM, *chat[-5:]]
    assert fit(chat, window=window, budget=count_tokens(chat[-2:])) == chat[-2:]
    with pytest.raises(BudgetExceeded, match="nothing would be left"):
        fit(chat, window=TokenLimitWindow(max_token_limit=5))


def test_the_sliding_window_keeps_the_opening_and_the_latest_rounds():
    chat = small_talk(10)
    assert fit(chat, window=SlidingWindow()) == chat[-12:]
    window = SlidingWindow(max_round=3, retained_round=1)
    assert fit([SYSTEM, *chat], window=window) == [SYSTEM, *chat[:2], *chat[-4:]]
    assert fit(shopping(5), window=SlidingWindow(max_round=2)) == [SYSTEM, *shopping(5)[-5:]]
    with pytest.raises(BudgetExceeded):
        fit(chat, window=window, budget=50)


@pytest.mark.parametrize(
    ("window", "settings"),
    [
        (SlidingWindow, {"max_round": 0}),
        (SlidingWindow, {"max_round": 3, "retained_round": 3}),
        (SlidingWindow, {"retained_round": -1}),
        (TokenLimitWindow, {"max_token_limit": 0}),
        (TokenAwareWindow, {"keep_turns": 1.5}),
        (TokenAwareWindow, {"noise": "DEBUG"}),
        (TokenAwareWindow, {"noise": ["("]}),
    ],
)
def test_bad_settings_are_refused(window, settings):
    with pytest.raises(InvalidInput, match=list(settings)[-1]):
        window(**settings)


def test_a_users_window_is_reported_and_held_to_pairing():
    class LastThree:
        def select(self, history):
            return [assistant("Earlier: orders."), *history.messages[-3:]]

    context = fit_context(shopping(2), window=LastThree())
    assert context.messages == [
        SYSTEM,
        assistant("Earlier: orders."),
        assistant("Order 1 was on time."),
        user("Check the next one."),
    ]
    assert [entry.ref for entry in context.dropped] == list("1234567")
