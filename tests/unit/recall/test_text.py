from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mnemolog.recall.chunks import SHORT, split
from mnemolog.recall.dates import date_terms, query_dates
from mnemolog.recall.question import Question
from mnemolog.recall.words import query_terms, terms

MONDAY = date(2021, 3, 1)


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("paints", "She was painting"),
        ("What did I buy?", "Bought it"),
        ("cafe", "Un CAFÉ"),
        ("hotel", "à l’hôtel"),
        ("Anna", "Anna's bike"),
        ("ＡＢＣ", "abc"),
        ("казань", "Живу в Казани"),
        ("杭州", "我住在杭州西湖边"),
        ("猫", "私は猫が好きです"),
        ("iPhone", "我的iPhone坏了"),
        ("서울", "저는 서울에 살아요"),
        ("กรุงเทพ", "ฉันอยู่ที่กรุงเทพมหานคร"),
        ("दिल्ली", "मैं दिल्ली में रहता हूँ"),
        ("مدرسة", "ذهبت إلى المَدْرَسَة"),
        ("inv_2024_17", "Paid INV-2024-17."),
        ("user id", "the user_id column"),
        ("The Who", "saw the who live"),
        ("🛶", "new🛶!"),
    ],
)
def test_a_query_finds_its_words_however_they_are_written(query, text):
    assert set() < set(query_terms(query)) <= set(terms(text))


@given(st.text())
def test_any_text_gives_terms_that_a_store_can_hold(text):
    for term in terms(text):
        assert term.split() == [term]
        assert ":" not in term and "@" not in term and "\0" not in term


@given(st.lists(st.sampled_from(["word ", "End. ", "\n\n", "杭州", "🛶", "x" * 300]), max_size=400))
def test_chunks_are_within_the_limit_and_lose_nothing(parts):
    text = "".join(parts)
    chunks = split(text, SHORT)
    assert all(0 < len(chunk.encode()) <= SHORT for chunk in chunks)
    assert "".join("".join(chunks).split()) == "".join(text.split())


def test_chunks_end_where_sentences_do():
    assert {chunk[-4:] for chunk in split("This sentence has an end. " * 200, SHORT)} == {"end."}


@pytest.mark.parametrize(
    ("text", "term"),
    [
        ("nothing about time", "@2021-03-01"),
        ("yesterday", "@2021-02-28"),
        ("Tomorrow", "@2021-03-02"),
        ("three days ago", "@2021-02-26"),
        ("a week ago", "@2021-02-22"),
        ("last Friday", "@2021-02-26"),
        ("last Monday", "@2021-02-22"),
        ("next Friday", "@2021-03-05"),
        ("last weekend", "@2021-02-27"),
        ("4 months ago", "@2020-11"),
        ("last year", "@2020"),
        ("on June 3rd", "@2021-06-03"),
    ],
)
def test_a_memorys_dates_are_resolved_against_its_own_day(text, term):
    assert term in date_terms(text, MONDAY)


@pytest.mark.parametrize(
    "spelling",
    ["28 February 2021", "Feb. 28th, 2021", "the 28th of feb, 2021", "2021-02-28", "2021年2月28日"],
)
def test_every_spelling_of_a_day_gives_the_same_terms(spelling):
    assert query_dates(f"on {spelling}?", date(2030, 1, 1)) == ["@2021", "@2021-02", "@2021-02-28"]


@pytest.mark.parametrize("text", ["May I march?", "a friend of Jan", "31 February", "port 2021"])
def test_what_only_looks_like_a_date_is_none(text):
    assert query_dates(text, MONDAY) == []


def test_the_ends_of_the_calendar_are_no_error():
    assert "@2-01-01" in date_terms("99 years ago, 99 weeks ago", date(2, 1, 1))


def test_a_pasted_page_keeps_the_request_at_either_end():
    page = " ".join(f"filler{n}" for n in range(5000))
    words = Question.parse(f"kayak {page} paddle", MONDAY).words
    assert (words[0], words[-1], len(words)) == ("kayak", "paddl", 64)


def test_a_speakers_name_is_not_embedded_unless_it_is_the_whole_query():
    assert Question.parse("Where is Ana's kayak?", MONDAY).topic({"ana"}) == "Where is my kayak?"
    assert Question.parse("Ana", MONDAY).topic({"ana"}) == "Ana"
