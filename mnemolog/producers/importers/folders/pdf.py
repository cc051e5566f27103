"""The text of a PDF's pages."""

import io
from itertools import count
from typing import TYPE_CHECKING

from mnemolog.extras import missing_extra
from mnemolog.producers.importers.items import Fault

if TYPE_CHECKING:
    from pypdf import PageObject

MAX_PAGES = 5_000
# Of the commands that draw the pages, which is what takes time to read. Pictures do not count.
MAX_PAGE_BYTES, MAX_UNPACKED_BYTES, MAX_COMMANDS = 5_000_000, 50_000_000, 5_000_000


def pdf_pages(data: bytes) -> list[str | None]:
    """Each page's text, or None for one that is only a picture."""
    try:
        import pypdf
    except ImportError as error:
        raise Fault(str(missing_extra("a PDF", "documents"))) from error

    commands = count()

    def count_command(*_: object) -> None:
        if next(commands) > MAX_COMMANDS:
            raise _too_large(f"{MAX_COMMANDS:,} drawing commands")

    try:
        reader = pypdf.PdfReader(io.BytesIO(data))
        if len(reader.pages) > MAX_PAGES:
            raise _too_large(f"{MAX_PAGES:,} pages")
        _check_sizes(list(reader.pages))
        texts = [page.extract_text(visitor_operand_before=count_command) for page in reader.pages]
    except pypdf.errors.FileNotDecryptedError as error:
        raise Fault("it needs a password. Save a copy without one.") from error
    except pypdf.errors.LimitReachedError as error:
        raise _too_large(f"{MAX_PAGE_BYTES:,} bytes a page, unpacked") from error
    return [
        text.replace("\0", "") if text.strip() or not page.images else None
        for page, text in zip(reader.pages, texts, strict=True)
    ]


def _check_sizes(pages: "list[PageObject]") -> None:
    total = 0
    for page in pages:
        contents = page.get_contents()
        size = 0 if contents is None else len(contents.get_data())
        if size > MAX_PAGE_BYTES:
            raise _too_large(f"{MAX_PAGE_BYTES:,} bytes a page, unpacked")
        if (total := total + size) > MAX_UNPACKED_BYTES:
            raise _too_large(f"{MAX_UNPACKED_BYTES:,} bytes, unpacked")


def _too_large(limit: str) -> Fault:
    return Fault(f"it is over the limit of {limit}. Split it, or save it as text.")
