"""How each kind of document is cut into sections."""

import sys
from datetime import UTC, datetime

import pytest

from mnemolog.errors import MnemologWarning, UnreadableFile
from mnemolog.producers.importers.reading import document_reader
from tests.support.documents import PICTURE, pdf, word


@pytest.fixture
def sections(write):
    def sections(name, content, problems=None):
        read = document_reader(encoding=None, date_order=None, timezone="UTC")
        return read(write(name, content), name, problems.append if problems == [] else pytest.fail)

    return sections


def outline(items):
    return [(item.metadata.get("heading"), item.text) for item in items]


RETURNS = [
    ("Returns", "# Returns\n\nWithin 30 days."),
    ("Returns > Fees", "# Returns\n## Fees\n\nZone | Fee\nAçores | 4 €"),
]
TABLE = "Zone | Fee\nAçores | 4 €"
PAGE = (
    '<html><head><meta charset="utf-8"><title>Returns - Shop</title><style>p {}</style>'
    '<body><nav>Home</nav><h1>Returns<a class="headerlink">¶</a></h1><script>go()</script>'
    '<p>Within <a href="/d"><b>30</b> days</a>.</p><!-- draft --><h2>Fees</h2>'
    "<table><tr><td>Zone</td><td>Fee</td></tr><tr><td>Açores</td><td>4 €</td></tr></table>"
)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.md", f"# Returns\nWithin 30 days.\n## Fees ##\n{TABLE}\n"),
        ("a.md", f"Returns\n===\nWithin 30 days.\n\nFees\n---\n{TABLE}".replace("\n", "\r\n")),
        ("a.md", f"# Returns\nWithin 30 days.\n## Fees\n{TABLE}\n".encode("utf-16")),
        ("a.HTML", PAGE),
        (
            "a.docx",
            word(
                *((1, "Returns"), "Within 30 days.", PICTURE),
                *((2, "Fees"), [["Zone", "Fee"], ["Açores", "4 €"]]),
            ),
        ),
    ],
    ids=["hashes", "underlined", "utf-16", "html", "docx"],
)
def test_a_section_stands_under_all_its_headings(sections, name, content):
    assert outline(sections(name, content)) == RETURNS


def test_code_has_no_headings_and_no_word_is_lost(sections):
    text = "Opening.\n\nMore.\n# A\n```\n# not one\n```\n# Alone\n# B\n### C\n" + "word " * 3000
    items = sections("a.md", text)
    assert outline(items)[:4] == [
        (None, "Opening."),
        (None, "More."),
        ("A", "# A\n\n```\n# not one\n```"),
        ("Alone", "# Alone"),
    ]
    assert len(items) == 7 and all(item.text.startswith("# B\n### C\n\nword") for item in items[4:])
    assert sum(item.text.count("word") for item in items) == 3000


@pytest.mark.parametrize(
    "block",
    [
        "---\ndate: 2024-03-05\ntags:\n  - rowing\noriginal_source: mcp\n---\n",
        "\ufeff---\r\n# A remark\r\nDate: 5 March 2024\r\ntags: [rowing]\r\n...\r\n",
        "---\rdate: 2024-03-05\rtags: [rowing]\r---\r",
        '+++\ndate = 2024-03-05T00:00:00Z\ntags = ["rowing"]\n+++\n',
    ],
)
def test_front_matter_gives_the_date_and_metadata(sections, read, block):
    [alone] = read("a.md", f"{block}\nWe moved.", timezone="UTC")
    [synced] = sections("a.md", f"{block}\nWe moved.")
    for item, cited in ((alone, {}), (synced, {"file": "a.md"})):
        assert (item.text, item.at) == ("We moved.", datetime(2024, 3, 5, tzinfo=UTC))
        assert item.metadata == {"tags": ["rowing"]} | cited


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("title: Kayaks: a guide", "line 2: its front matter is not valid YAML"),
        ("a: &a [1]\nb: [*a, *a]", "YAML alias"),
        ("date: March 2024", "not a whole, valid date"),
        ("date: 01/02/2024", "--date-order"),
    ],
)
def test_loose_front_matter_is_warned_of_and_the_text_is_still_read(sections, read, line, cause):
    for reader in (read, sections):
        with pytest.warns(MnemologWarning, match=f"a.md.*{cause}"):
            last = reader("a.md", f"---\n{line}\n---\n\nWe moved.")[-1]
        assert (last.text.endswith("We moved."), last.at) == (True, None)


def test_a_title_heads_the_sections_and_rules_are_no_front_matter(sections, read):
    titled = sections("a.md", "---\ntitle: Fees\n---\nFour.\n## Abroad\nNine.")
    assert [item.metadata["heading"] for item in titled] == ["Fees", "Fees > Abroad"]
    assert read("a.md", "---\nJust prose.\n---\n")[0].text == "---\nJust prose.\n---"


def test_a_pdf_is_cited_by_page_and_a_scanned_page_is_named(sections):
    items = sections("a.pdf", pdf("One.", "", PICTURE, "Four.", password=""), problems := [])
    assert [(item.metadata["page"], item.text) for item in items] == [(1, "One."), (4, "Four.")]
    assert "a.pdf, page 3: there is only a picture" in str(*problems)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.pdf", pdf(PICTURE), "may be a scan"),
        ("a.pdf", pdf("Secret", password="oar"), "needs a password"),
        ("a.pdf", b"<html>Not found</html>", "damaged, locked or not PDF"),
        ("a.docx", word("Cut")[:3000], "damaged, locked or not DOCX"),
        ("a.docx", word(PICTURE), "no text"),
        ("a.html", "<script>render()</script>", "no text"),
        ("a.html", "<div>" * 5000 + "Deep", "nest too deeply"),
        ("a.txt", bytes(range(256)) * 9, "binary"),
        ("a.txt", "25/03/2024, 09:15 - Marta: Hi\n", "WhatsApp chat"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_a_document_that_cannot_be_read_says_why(sections, name, content, cause):
    with pytest.raises(UnreadableFile, match=f"{name}.*{cause}"):
        sections(name, content)


@pytest.mark.parametrize(("name", "library"), [("a.pdf", "pypdf"), ("a.docx", "mammoth")])
def test_without_the_extra_the_error_says_how_to_get_it(sections, monkeypatch, name, library):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(UnreadableFile, match=r"needs the documents extra.*install"):
        sections(name, b"any")


def test_a_page_reads_as_a_browser_shows_it(sections):
    page = (
        '<h1>Care<br>tips</h1><ol start="3"><li><p>Rinse<li>Dry<ul><li>in <i>sh</i>ade</ul></ol>'
        "<p># 10<sup>3</sup>&nbsp;uses<br>at most<pre>if wet:\n    wait()</pre>Done"
    )
    shown = "3. Rinse\n4. Dry\n- in shade\n\n# 10^3 uses\nat most\n\nif wet:\n    wait()\n\nDone"
    assert outline(sections("a.html", page)) == [("Care tips", f"# Care tips\n\n{shown}")]
