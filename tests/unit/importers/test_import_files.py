import json
import random

import pytest

from mnemolog.errors import InvalidInput, MnemologWarning, UnreadableFile
from mnemolog.producers.importers import read_items


def test_plain_text_becomes_a_note_for_each_paragraph(read):
    items = read("a.txt", "\r\nOne,\r\n  two \r\n \r\n\r\n# Three")
    assert [(i.kind, i.where, i.text) for i in items] == [
        ("note", "line 2", "One,\n  two "),
        ("note", "line 6", "# Three"),
    ]


def test_markdown_becomes_a_note_for_each_section(read):
    notes = ["Intro", "# Trip\n\n## Plan\nGo\n\n```sh\n# no heading\n```", "## Cost\n\nLow"]
    assert [item.text for item in read("a.md", "\n\n".join(notes) + "\n\n")] == notes


@pytest.mark.parametrize("text", ["Rome 👨‍🔧 ✅", "Goë Bübâ", "¯\\_(ツ)_/¯", "½", "杭州", "Казань"])
def test_short_utf8_is_never_taken_for_another_encoding(read, text):
    assert read("a.jsonl", json.dumps({"text": text}, ensure_ascii=False))[0].text == text


def test_a_stray_nul_does_not_make_utf8_something_else(read):
    assert read("a.csv", "text\nI paid £40 at the café\0\n")[0].text == "I paid £40 at the café\0"


@pytest.mark.parametrize(
    ("text", "codec"),
    [
        ("Zoë paid £5 for a crème brûlée", "cp1252"),
        ("Mieszkam w Łodzi, blisko dworca, już pięć lat", "cp1250"),
        ("Живу в Казани уже пять лет", "cp1251"),
        ("Μένω στην Αθήνα εδώ και πέντε χρόνια", "cp1253"),
        ("Beş yıldır İstanbul'da yaşıyorum", "cp1254"),
        ("東京に五年間住んでいます", "cp932"),
        ("我住在杭州西湖边已经五年了", "gb18030"),
        ("저는 서울에서 오 년째 살고 있습니다", "cp949"),
    ],
)
def test_a_code_page_is_detected_however_late_it_shows_and_the_guess_is_told(read, text, codec):
    for opening in ("", "ok " * 70_000 + "\n"):
        with pytest.warns(MnemologWarning, match=f"read as {codec}"):
            items = read("a.txt", f"{opening}\n{text}".encode(codec))
        assert items[-1].text == text
    with pytest.raises(UnreadableFile, match="--encoding"):
        read("a.txt", text.encode(codec), encoding="utf-8")
    assert read("a.txt", text.encode(codec), encoding=codec)[0].text == text


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.jsonl", b"", "empty"),
        ("a.json", b" \n", "empty"),
        ("a.json", b"[]", "empty"),
        ("a.csv", b"\xef\xbb\xbf", "header"),
        ("a.xlsx", b"PK\x03\x04", "spreadsheet"),
        ("a.pdf", b"%PDF-1.7", "damaged"),
        ("a.docx", b"PK\x03\x04", "damaged"),
        ("a.odt", b"PK\x03\x04", "formatted document"),
        ("a.zip", b"PK\x03\x04cut", "damaged"),
        pytest.param("a.csv", random.Random(0).randbytes(4000), "binary", id="random"),
        pytest.param("a.db", b"SQLite format 3" + bytes(500), "binary", id="zeros"),
    ],
)
def test_what_is_no_import_file_is_named_for_what_it_is(read, name, content, cause):
    with pytest.raises(UnreadableFile, match=f"{name}.*: .*{cause}"):
        read(name, content, on_error=lambda error: None)


def test_a_folder_or_a_missing_file_is_refused(tmp_path):
    with pytest.raises(UnreadableFile, match="is a folder"):
        list(read_items(tmp_path))
    with pytest.raises(UnreadableFile, match="no such file"):
        list(read_items(tmp_path / "absent.csv"))


@pytest.mark.parametrize("option", ["format", "encoding", "date_order", "timezone"])
def test_a_bad_option_is_refused_before_the_file_is_opened(option):
    with pytest.raises(InvalidInput, match="'nonsense' is unknown"):
        read_items("absent.csv", **{option: "nonsense"})
