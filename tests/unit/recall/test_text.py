from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mnemolog.recall.chunks import SHORT, split
from mnemolog.recall.date_phrases import phrases
from mnemolog.recall.dates import date_terms, query_dates
from mnemolog.recall.question import Question
from mnemolog.recall.words import query_terms, terms

MONDAY = date(2021, 3, 1)
FRIDAY = date(2026, 7, 17)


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
        ("İstanbul", "İstanbul'da ılık bir gün"),
        ("istanbul", "İSTANBUL’DAN"),
        ("ILIK", "ılık"),
        ("ışık", "IŞIK"),
        ("AB", "ABʼnin"),
        ("covid-19", "COVID-19'dan"),
        ("arte", "storia dell'arte"),
        ("été", "l'été"),
        ("O'Brien", "O´Brien’s"),
        ("Lodz", "Łódź"),
    ],
)
def test_a_query_finds_its_words_however_they_are_written(query, text):
    assert set() < set(query_terms(query)) <= set(terms(text))


@pytest.mark.parametrize("word", ["don't", "shouldn't've", "O'Brien", "l'été", "пам'ять"])
def test_an_apostrophe_does_not_make_two_words_of_one(word):
    assert len(terms(word)) == 1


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
        ("the day before yesterday", "@2021-02-27"),
        ("away 12-14 July", "@2021-07-13"),
        ("since March 2019", "@2019-03"),
        ("see log_2020-05-06.txt", "@2020-05-06"),
    ],
)
def test_a_memorys_dates_are_resolved_against_its_own_day(text, term):
    assert term in date_terms(text, MONDAY)


@pytest.mark.parametrize(
    "spelling",
    ["28 February 2021", "Feb. 28th, 2021", "the 28th of feb, 2021", "2021-02-28", "2021年2月28日"],
)
def test_every_spelling_of_a_day_gives_the_same_terms(spelling):
    assert query_dates(f"on {spelling}?", date(2030, 1, 1)) == ["@2021-02-28"]


READINGS = """
    in the past 7 days | 2026-07-10 2026-07-17
    in the last 24 hours | 2026-07-16 2026-07-17
    last 3 weeks | 2026-06-26 2026-07-17
    past couple of months | 2026-04-17 2026-07-17
    over the last year | 2025-07-17 2026-07-17
    last year | 2025-01-01 2025-12-31
    next 2 weeks | 2026-07-17 2026-07-31
    the week before last | 2026-06-29 2026-07-05
    on 2026-07-12/13 | 2026-07-12 2026-07-13
    2026-06-28/2026-07-02 | 2026-06-28 2026-07-02
    at 2026-07-12T10:00:00+02:00 | 2026-07-12
    12-14 July | 2026-07-12 2026-07-14
    July 12–14, 2025 | 2025-07-12 2025-07-14
    28 June - 3 July 2024 | 2024-06-28 2024-07-03
    between 3 and 9 March | 2026-03-03 2026-03-09
    on 3 and 9 March | 2026-03-03, 2026-03-09
    from March to May | 2026-03-01 2026-05-31
    from November to February 2024 | 2023-11-01 2024-02-29
    from Monday to Wednesday | 2026-07-13 2026-07-15
    in March and May | 2026-03-01 2026-03-31, 2026-05-01 2026-05-31
    since Monday | 2026-07-13 2026-07-17
    since Friday | 2026-07-10 2026-07-17
    since December | 2025-12-01 2026-07-17
    since the start of the year | 2026-01-01 2026-07-17
    from March until now | 2026-03-01 2026-07-17
    before June | 1900-01-01 2026-05-31
    after 3 July | 2026-07-04 2099-12-31
    the day before yesterday | 2026-07-15
    the Friday before 9 June 2023 | 2023-06-02
    on Tuesday | 2026-07-14
    Tuesday last week | 2026-07-07
    on Tuesday 14 July | 2026-07-14
    at the weekend | 2026-07-11 2026-07-12
    on the 20th | 2026-06-20
    a fortnight ago | 2026-06-30 2026-07-06
    a few days ago | 2026-07-12 2026-07-15
    twenty-one days ago | 2026-06-26
    this morning | 2026-07-17
    earlier this week | 2026-07-13 2026-07-17
    in Q2 | 2026-04-01 2026-06-30
    in the first half of 2025 | 2025-01-01 2025-06-30
    last summer | 2025-06-01 2025-08-31
    last winter | 2025-12-01 2026-02-28
    early March | 2026-03-01 2026-03-10
    in the last week of August 2023 | 2023-08-25 2023-08-31
    13/07/2026 | 2026-07-13
    03/04/2026 | 2026-04-03, 2026-03-04
    on 29 February | 2024-02-29
"""


@pytest.mark.parametrize("reading", READINGS.strip().splitlines(), ids=str.strip)
def test_a_date_is_read_as_people_type_it_and_gives_no_keyword(reading):
    words, expected = reading.strip().split(" | ")
    query = f"İ did what {words}?"
    found = [period for phrase in phrases(query, FRIDAY) for period in phrase.periods]
    assert ", ".join(" ".join(map(str, sorted({*each[:2]}))) for each in found) == expected
    assert Question.parse(query, FRIDAY).words == ()


def test_a_weekday_may_be_the_next_one_or_a_habit_unless_the_query_is_about_the_past():
    question = Question.parse("What do I have on Tuesday?", FRIDAY)
    assert {"@2026-07-14", "@2026-07-21"} <= set(question.dates)
    assert question.words == ("tuesday",)


@given(st.dates(date(1990, 1, 1), date(2040, 1, 1)), st.integers(0, 9000), st.integers(0, 9000))
def test_few_terms_cover_the_days_of_a_range_and_no_others(first, length, inner):
    asked = set(query_dates(f"from {first} to {first + timedelta(length)}", FRIDAY))
    assert len(asked) <= 64
    for offset in (-1, 0, min(inner, length), length, length + 1):
        held = date_terms("", first + timedelta(offset))
        assert len(asked.intersection(held)) == (0 <= offset <= length)


@given(
    st.lists(st.sampled_from(sorted({*READINGS.split(), "0", "999", "of", "to"})), max_size=8),
    st.sampled_from([date.min, date.max, date(2024, 2, 29), FRIDAY]),
)
def test_no_jumble_of_date_words_is_an_error(words, today):
    text = " ".join(words)
    assert date_terms(text, today)
    assert all(period.inside for period in Question.parse(text, today).periods)


def test_a_record_does_not_speak_of_every_day_of_a_long_stretch():
    assert date_terms("for the past 5 years", MONDAY) == date_terms("", MONDAY)


def test_only_a_long_query_is_embedded_with_its_date():
    def topic(text):
        return Question.parse(text, FRIDAY).topic(())

    assert topic("What did we buy in the past 7 days?") == "What did we buy?"
    assert topic("past 7 days") == "What happened?"
    long = "Which house, shed and garden repairs did we finish, check and pay in cash today?"
    assert topic(long) == long


@pytest.mark.parametrize(
    "text",
    [
        *("May I march?", "a friend of Jan", "31 February", "port 2021", "this may help"),
        *("INV-2024-07", "2024-07-12.log", "Black Friday", "on the 3rd floor", "3/4 cup"),
        *("the next day", "the last week of the trip", "book of the month", "took 12 days"),
    ],
)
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
