"""Search understands the dates that a query names."""

from datetime import UTC, datetime, timedelta

import pytest

from mnemolog.recall import signals
from tests.support.fakes import Clock, WordEmbedder

FRIDAY = datetime(2026, 7, 17, 12, tzinfo=UTC)
FULL = signals.WEIGHTS[signals.date]


@pytest.fixture(params=["keywords", "vectors"])
def user(request, backend):
    embedder = WordEmbedder(dimensions=512) if request.param == "vectors" else None
    return backend.open(embedder=embedder, clock=Clock(FRIDAY)).space("user")


def save(user, notes):
    user.save_many(
        {"id": str(days), "text": text, "at": FRIDAY - timedelta(days)}
        for days, text in notes.items()
    )


def test_every_day_of_a_range_gets_the_full_signal_and_outranks_the_days_beside_it(user):
    ages = [0, 3, 4, 5, 6, 7, 8, 46, 47, 138, 139, 200, 365, 366, 4000]
    save(user, dict.fromkeys(ages, "Watered the plants"))
    for when, newest, oldest in [
        ("in the past 7 days", 0, 7),
        ("on 2026-07-12/13", 4, 5),
        ("since March", 0, 138),
        ("over the last year", 0, 365),
        ("before June", 47, 4000),
    ]:
        inside = [days for days in ages if newest <= days <= oldest]
        hits = user.search(f"what did we water {when}?", limit=len(ages))
        first, rest = hits[: len(inside)], hits[len(inside) :]
        assert [int(hit.id) for hit in first] == inside, when
        assert {hit.signals["date"] for hit in first} == {FULL}, when
        assert rest[0].score < first[-1].score, when


def test_a_bare_number_does_not_outrank_a_date(user):
    save(user, {4: "Repaired a boiler", 100: "Bought 7 lamps", 101: "Took 12 days, 13 people"})
    for query in ("what did we do in the past 7 days", "past 7 days", "2026-07-12/13"):
        hits = user.search(query)
        assert hits[0].id == "4", query
        assert not any("keywords" in hit.signals for hit in hits), query


def test_a_near_miss_comes_before_the_rest(user):
    save(user, {3: "Watered the plants", 20: "Watered the plants"})
    assert user.search("plants on 25 June")[0].id == "20"


def test_a_record_that_only_has_the_dates_name_is_still_found(user):
    save(user, {1: "The April budget is 40", 2: "The March budget is 50"})
    assert user.search("budget for March")[0].id == "2"


def test_an_identifier_that_looks_like_a_date_is_found(user):
    save(user, {1: "Paid INV-2024-08", 2: "Paid INV-2024-07", 730: "Paid the rent"})
    assert user.search("INV-2024-07")[0].id == "2"
    assert "2" in [hit.id for hit in user.search("2024-07", limit=2)]


def test_a_word_is_found_without_its_suffix(user):
    save(user, {1: "Ankara'da soğuk bir gün", 2: "İstanbul'da ılık bir gün"})
    for query in ("İstanbul", "istanbul'a", "ILIK"):
        assert user.search(query)[0].id == "2", query
