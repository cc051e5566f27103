from datetime import UTC, datetime

import pytest

from mnemolog.errors import UnreadableFile

TABLE = 'role,text,topic\nHuman,"Zoë paid £40, then left",café\nbot,"Say ""hi""\nto her",\n'


@pytest.mark.parametrize(
    "content",
    [
        TABLE,
        *(TABLE.replace(",", s).replace(f"£40{s}", "£40,") for s in (";", "\t", "|", ", ")),
        *(TABLE.encode(codec) for codec in ("utf-8-sig", "utf-16", "utf-32", "cp1252")),
        TABLE.replace("role,text", " ROLE ,Text"),
        "sep=,\n" + TABLE,
        "Notes,,\nExported on Monday\n,,\n" + TABLE + ",,\n\n",
        TABLE.replace("\nbot", "\nrole,text,topic\nbot"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, content):
    assert [(i.message["role"], i.text, i.metadata) for i in read("a.csv", content)] == [
        ("user", "Zoë paid £40, then left", {"topic": "café"}),
        ("assistant", 'Say "hi"\nto her', {}),
    ]


def test_a_table_named_txt_is_still_a_table(read):
    [item] = read("a.txt", "Speaker\tText\r\nAna\tHello\r\n".encode("utf-16"))
    assert item.message == {"role": "user", "content": "Hello", "name": "Ana"}


def test_one_column_keeps_its_commas(read):
    items = read("a.csv", 'text\nYes, please\n"No, thanks"\n007\n')
    assert [item.text for item in items] == ["Yes, please", "No, thanks", "007"]


def test_a_speaker_who_is_a_role_sets_the_role(read):
    [item] = read("a.csv", "speaker,text\nAssistant,Hi\n")
    assert item.message == {"role": "assistant", "content": "Hi"}


def test_date_and_time_columns_are_joined(read):
    [item] = read("a.csv", "Date,Time,Text\n15/03/2024,2:30 PM,Hi\n", timezone="UTC")
    assert (item.at, item.metadata) == (datetime(2024, 3, 15, 14, 30, tzinfo=UTC), {})


def test_cells_hold_json_where_a_field_needs_it(read):
    [item] = read("a.csv", 'kind,query,skills_used,metadata\nDecision,Buy?,"[""s""]","{""a"":1}"')
    assert (item.text, item.decision, item.metadata) == ("Buy?", {"skills_used": ["s"]}, {"a": 1})


def test_a_long_cell_is_read(read):
    assert read("a.csv", "id,text\n1," + "word " * 60_000)[0].text == "word " * 60_000


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('Title\nid,text\n1,"a\nb"\n2,Yes, please\n', "line 5: it has 3 cells"),
        ('id,text\n1,"open\n2,b\n', "lines 2 to 3: a quoted cell is not closed"),
        ("id,text,Text\n1,a,b\n", "line 1: two columns"),
        ("id,words\n1,a\n", 'Name that column "text"'),
        ("id,text\n", "no rows"),
    ],
)
def test_a_bad_table_names_the_line_and_the_cause(read, content, message):
    with pytest.raises(UnreadableFile, match=message):
        read("a.csv", content)


def test_a_row_that_may_be_someone_elses_is_not_taken_for_the_users(read):
    rows = "who_said,role,text\nBob Lee,,I live in Paris\nBob Lee,user,Me too\nnobody,,Hello\n"
    assert [item.source for item in read("a.csv", rows)] == ["document", None, None]


@pytest.mark.parametrize("id", ["7", "7.0", "7.00", '"7,0"', " 7 ", "7\xa0", "'7", '"=""7"""'])
def test_an_id_is_the_same_however_a_spreadsheet_wrote_it(read, id):
    [item] = read("a.csv", f"id,chat,text\n{id},{id},Hi\n")
    assert (item.id, item.conversation) == ("7", "7")


def test_ids_that_differ_stay_apart_and_a_rounded_one_is_refused(read):
    ids = ["007", "7", "7.1", "7.10", "7.000"]
    assert [i.id for i in read("a.csv", "id,text\n" + "".join(f"{i},Hi\n" for i in ids))] == ids
    with pytest.raises(UnreadableFile, match="line 2: a spreadsheet has rounded its 'id'"):
        read("a.csv", "id,text\n1.23457E+17,Hi\n")


def test_padding_makes_no_second_name(read):
    clean = read("a.csv", "speaker,chat,source,team,text\nAna Reis,c,crm,red, Hi \n")
    padded = read("a.csv", "speaker,chat,source,team,text\n Ana  Reis\u200b,c ,\xa0crm, red, Hi \n")
    assert padded == clean
    assert clean[0].text == " Hi "
