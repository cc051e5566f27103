"""The sections of an HTML page, and of a Word document by way of HTML."""

import io
import re
import zipfile
from collections.abc import Iterator
from itertools import count
from typing import Any

from lxml import etree

from mnemolog.extras import missing_extra
from mnemolog.producers.importers.folders.sections import Heading, Section, sections_of
from mnemolog.producers.importers.items import Fault

MAX_TAGS = 400_000
MAX_UNPACKED_BYTES = 30_000_000

_UNSEEN = {"title", "script", "style", "template", "noscript", "svg", "nav", "button", "select"}
_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_LINES = {"br", "li", "tr", "dt", "dd", "caption", "summary"}
_PARAGRAPHS = {
    *("p", "div", "pre", "ul", "ol", "dl", "table", "blockquote", "hr", "address", "figure"),
    *("section", "article", "aside", "header", "footer", "main", "details", "form", *_HEADINGS),
}
_WORD_STYLES = "p[style-name='Title'] => h1:fresh\np[style-name^='toc'] => !"
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


class _Page:
    """The lines that a browser would show. A table's row is one line, with bars between cells."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.headings: list[Heading] = []
        self._line: list[str] = []
        self._bullet, self._code = "", 0
        self._lists: list[Iterator[int] | None] = []
        # The heading or the cell that is being read, within which no line ends.
        self._whole: Any = None

    def start(self, element: Any) -> None:
        tag = element.tag
        self._part(tag)
        self._code += tag == "pre"
        if tag in ("ul", "ol"):
            first = element.get("start", "")
            first = int(first) if first.isdecimal() and len(first) < 10 else 1
            self._lists.append(count(first) if tag == "ol" else None)
        elif tag == "li":
            numbers = self._lists[-1] if self._lists else None
            self._bullet = f"{next(numbers)}. " if numbers else "- "
        elif tag in ("td", "th") and element.getprevious() is not None:
            self.write(" | ")
        elif tag == "sup":
            self.write("^")
        if self._whole is None and (tag in _HEADINGS or _is_a_plain_cell(element)):
            self._whole = element
        self.write(element.text)

    def end(self, element: Any) -> None:
        if element is self._whole:
            self._whole, before = None, len(self.lines)
            if element.tag in _HEADINGS and (words := self._end_line()):
                self.headings.append(Heading(_HEADINGS[element.tag], words, before, before + 1))
        if element.tag != "br":
            self._part(element.tag)
        self._code -= element.tag == "pre"
        if element.tag in ("ul", "ol"):
            self._lists.pop()

    def write(self, text: str | None) -> None:
        self._line.append(text or "")

    def _part(self, tag: str) -> None:
        if tag not in _LINES and tag not in _PARAGRAPHS:
            return
        if self._whole is not None or (self._code and tag != "pre"):
            self.write("\n" if tag != "div" or not self._code else "")
            return
        self._end_line()
        if tag in _PARAGRAPHS and not self._lists and self.lines and self.lines[-1]:
            self.lines.append("")

    def _end_line(self) -> str:
        line, self._line = "".join(self._line), []
        line = line.strip("\r\n") if self._code else " ".join(line.split())
        if line.strip():
            self.lines.append(self._bullet + line)
            self._bullet = ""
        return line


def html_sections(text: str) -> list[Section]:
    """What the page says, without its menus."""
    _check_tags(text.count("<"))
    parser = etree.HTMLParser(
        encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True
    )
    root = etree.fromstring(f"<html>{text}".encode(), parser)
    if any(re.search("(?i)depth", error.message) for error in parser.error_log):
        raise RecursionError  # The parser has left out the rest.
    page, walk = _Page(), etree.iterwalk(root, ("start", "end"))
    for event, element in walk:
        is_seen = element.tag not in _UNSEEN and element.get("class") != "headerlink"
        if event == "end":
            if is_seen:
                page.end(element)
            page.write(element.tail)
        elif is_seen:
            page.start(element)
        else:
            walk.skip_subtree()
    page.end(etree.Element("p"))
    return list(sections_of(page.lines, page.headings, root.findtext("head/title")))


def _is_a_plain_cell(element: Any) -> bool:
    """Not one that lays out a page."""
    inside = ("table", *_HEADINGS)
    return element.tag in ("td", "th") and next(element.iterdescendants(*inside), None) is None


def docx_sections(data: bytes) -> list[Section]:
    try:
        import mammoth
    except ImportError as error:
        raise Fault(str(missing_extra("a Word document", "documents"))) from error

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = [m for m in archive.infolist() if "/media/" not in m.filename]
        if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
            raise Fault(
                f"without its pictures, it unpacks to more than the limit of "
                f"{MAX_UNPACKED_BYTES:,} bytes. Split it."
            )
        if any(member.compress_type not in _METHODS for member in members):
            raise Fault("it is packed in an unusual way. Open it, and save it again.")
        # The reader is given only what has been measured.
        checked, tags = io.BytesIO(), 0
        with zipfile.ZipFile(checked, "w") as copy:
            for member in members:
                with archive.open(member) as file:
                    content = file.read(member.file_size)
                tags += content.count(b"<") * member.filename.endswith(".xml")
                copy.writestr(member.filename, content)
    _check_tags(tags)
    html = mammoth.convert_to_html(checked, style_map=_WORD_STYLES, convert_image=lambda _: [])
    return html_sections(html.value)


def _check_tags(count: int) -> None:
    if count > MAX_TAGS:
        raise Fault(f"it is over the limit of {MAX_TAGS:,} tags. Split it.")
