"""One document's sections, as rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mnemolog.events.derived import DOCUMENT
from mnemolog.producers.importers import files
from mnemolog.producers.importers.chats.others import refuse_by_header
from mnemolog.producers.importers.chats.whatsapp import is_whatsapp
from mnemolog.producers.importers.folders.kinds import FORMATTED, MARKDOWN, document_bytes
from mnemolog.producers.importers.folders.pdf import pdf_pages
from mnemolog.producers.importers.folders.sections import (
    Section,
    markdown_sections,
    paragraphs,
    parts,
)
from mnemolog.producers.importers.front_matter import front_matter
from mnemolog.producers.importers.items import Fault, Row

MAX_CHARACTERS = 20_000_000

_SCAN = "Run it through a program that recognises text (OCR)."


def document_rows(path: Path, name: str, encoding: str | None) -> Iterator[Row | Fault]:
    """`name` is how hits cite the file. Pages that are only pictures are yielded as one fault."""
    data, suffix = document_bytes(path), path.suffix.lower()
    text = _text(path, encoding) if data and suffix not in (".pdf", ".docx") else ""
    front, scanned = front_matter(text if suffix in MARKDOWN else "", path), list[int]()
    if suffix == ".pdf":
        with _damage("PDF"):
            sections, scanned = _pages(pdf_pages(data))
    elif suffix in FORMATTED:
        sections = _web_sections(data, suffix, text)
    else:
        _refuse_chats(text[:20_000], path.name)
        text, title = text[front.characters :], (front.metadata or {}).get("title")
        sections = list(markdown_sections(text, title) if suffix in MARKDOWN else paragraphs(text))
    if sum(len(section.text) for section in sections) > MAX_CHARACTERS:
        raise Fault(f"its text is over the limit of {MAX_CHARACTERS:,} characters. Split it.")
    for section in sections:
        place = {"heading": section.heading, "page": section.page}
        cited = {"file": name} | {key: value for key, value in place.items() if value}
        values = {"kind": "note", "source": DOCUMENT, "text": section.text}
        where = f"page {section.page}" if section.page else ""
        yield Row(where, values | {"metadata": (front.metadata or {}) | cited}, front.dated(path))
    if scanned:
        pages = ", ".join(map(str, scanned[:20])) + " and more" * (len(scanned) > 20)
        where = f"page{'s' * (len(scanned) > 1)} {pages}"
        yield Fault(f"there is only a picture, with no text. {_SCAN}", where)


def _text(path: Path, encoding: str | None) -> str:
    with files.open_text(path, files.codec_of(path, encoding)) as file:
        return "".join(piece for _, piece in files.pieces(file, MAX_CHARACTERS))


def _refuse_chats(start: str, name: str) -> None:
    if is_whatsapp([line for line in start.splitlines() if line.strip()], name):
        raise Fault("it is a WhatsApp chat, and no document. Import it by itself.")
    refuse_by_header(start)


def _web_sections(data: bytes, suffix: str, text: str) -> list[Section]:
    from mnemolog.producers.importers.folders.web import docx_sections, html_sections

    refuse_by_header(text[:200_000])
    with _damage(suffix[1:].upper()):
        sections = docx_sections(data) if suffix == ".docx" else html_sections(text)
    if not any(section.text.count("\n") or not section.heading for section in sections):
        raise Fault("it has no text, only pictures or scripts. Save what it shows as text.")
    return sections


@contextmanager
def _damage(kind: str) -> Iterator[None]:
    try:
        yield
    except Fault:
        raise
    except RecursionError as error:
        raise Fault("its parts nest too deeply. Save it as Markdown or text.") from error
    except Exception as error:  # The libraries raise all kinds for a damaged file.
        raise Fault(f"it is damaged, locked or not {kind}. Open it, and save it again.") from error


def _pages(texts: list[str | None]) -> tuple[list[Section], list[int]]:
    numbered = list(enumerate(texts, 1))
    sections = [Section(part, page=n) for n, text in numbered for part in parts(text or "")]
    if not sections:
        raise Fault(f"it has no text, so it may be a scan. {_SCAN}")
    return sections, [number for number, text in numbered if text is None]
