import pytest

from mnemolog.errors import UnreadableFile

TABLE = 'role,text\nuser,"Un café\nau lait"\nuser,ok\nuser,ok\n'


@pytest.fixture
def ids(read):
    return lambda *args, **options: [item.id for item in read(*args, **options)]


def test_identical_rows_stay_apart(ids):
    assert len(set(ids("chat.csv", TABLE))) == 3


def test_ids_survive_moving_saving_again_and_appending(ids):
    before = ids("chat.csv", TABLE)
    resaved = (TABLE + "user,ok\n").replace("\n", "\r\n").replace(",", ";").encode("utf-16")
    after = ids("elsewhere/chat.csv", resaved)
    assert after[:3] == before
    assert after[3] not in before


def test_mending_a_skipped_row_adds_only_that_row(ids):
    broken = ids("chat.csv", "role,text\nuser,a\nusr,b\nuser,c\n", on_error=lambda error: None)
    assert ids("chat.csv", "role,text\nuser,a\nuser,b\nuser,c\n")[::2] == broken


def test_different_files_of_one_name_share_no_id(ids):
    assert not set(ids("chat.csv", TABLE)) & set(ids("b/chat.csv", TABLE.replace("café", "thé")))


def test_correcting_the_time_zone_keeps_the_ids(ids):
    rows = [{"text": "a", "at": "2024-03-01 09:30"}]
    assert ids("a.jsonl", rows, timezone="UTC") == ids("a.jsonl", rows, timezone="Asia/Tokyo")


def test_a_given_id_may_repeat_only_with_the_same_content(ids):
    row = {"id": "D1:3", "text": "a"}
    assert ids("a.jsonl", [row, row]) == ["D1:3"]
    with pytest.raises(UnreadableFile, match=r"line 2: the id 'D1:3' .* at line 1"):
        ids("a.jsonl", [row, row | {"text": "b"}])
