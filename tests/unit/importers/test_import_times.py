import time
from datetime import UTC, datetime

import pytest

from mnemolog.errors import UnreadableFile


@pytest.fixture
def times(read):
    def times(*values, timezone="UTC", **options):
        rows = [{"text": "a", "at": value} for value in values]
        return [item.at for item in read("a.jsonl", rows, timezone=timezone, **options)]

    return times


@pytest.mark.parametrize(
    "spelling",
    [
        *("2024-03-15T14:30:00Z", "2024/3/15 14:30", "20240315143000", "15.03.2024 14:30"),
        *("3/15/24 2:30 PM", "14:30 15-03-2024", "March 15th, 2024 at 2:30\u202fpm"),
        *("Fri, 15 Mar 2024 15:30:00 +0100", "15 Mar 2024 16:30 GMT+2", "2024-03-15 10:30 EDT"),
        *("2024年3月15日 14:30", 1710513000, "1710513000000", 1710513000.0, "45366,6041667"),
    ],
)
def test_every_spelling_gives_the_same_instant(times, spelling):
    assert times(spelling) == [datetime(2024, 3, 15, 14, 30, tzinfo=UTC)]


@pytest.mark.parametrize(
    "value",
    [
        *("yesterday", "14:30", "March 2024", "15 March", "31/02/2024", "13/13/2024", 12, True),
        *("2024-13-01", "20241301", "2024-03-15 10:30 CST", "0001-01-01T00:00+10:00", "1e999"),
        "15 March 2024 10:00 +99:00",
    ],
)
def test_a_partial_or_impossible_time_is_a_bad_row(times, value):
    with pytest.raises(UnreadableFile, match="line 1: the time"):
        times(value)


def test_a_later_row_settles_the_date_order(times):
    assert times("01/02/2024", "25/02/2024")[0].month == 2
    assert times("01/02/2024", "02/25/2024")[0].month == 1


@pytest.mark.parametrize("others", [[], ["03/03/2024"], ["25/02/2024", "02/25/2024"]])
def test_an_unsettled_date_is_never_guessed(times, others):
    with pytest.raises(UnreadableFile, match=r"line 1: the date 01/02/2024 .*--date-order"):
        times("01/02/2024", *others)


def test_the_date_order_option_binds_but_leaves_year_first_dates_alone(times):
    assert [at.month for at in times("01.02.2024", "2024/01/02", date_order="dmy")] == [2, 1]
    with pytest.raises(UnreadableFile, match="does not fit --date-order mdy"):
        times("25/02/2024", date_order="mdy")


def test_a_naive_time_is_local_unless_a_zone_is_given(times, monkeypatch):
    try:
        with monkeypatch.context() as patch:
            patch.setenv("TZ", "JST-9")
            time.tzset()
            assert times("2024-07-01 12:00", timezone=None)[0].astimezone(UTC).hour == 3
            assert times("2024-07-01 12:00", timezone="Europe/Lisbon")[0].astimezone(UTC).hour == 11
    finally:
        time.tzset()
