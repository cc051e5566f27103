"""Which files in a folder are documents."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from mnemolog.producers.importers.items import Fault

MAX_FILES = 100_000
MAX_TEXT_BYTES, MAX_FORMATTED_BYTES = 10_000_000, 200_000_000

MARKDOWN = (".md", ".markdown", ".mdx")
FORMATTED = (".pdf", ".docx", ".html", ".htm", ".xhtml")
_DOCUMENTS = {*MARKDOWN, *FORMATTED, ".txt", ".text", ".rst", ".adoc"}
# These may well hold something to remember, so each is named.
_UNREAD = {
    **dict.fromkeys(
        (".doc", ".odt", ".rtf", ".pages", ".epub", ".ppt", ".pptx", ".odp", ".eml", ".msg"),
        "this kind of document cannot be read. Save it as PDF, DOCX or Markdown.",
    ),
    **dict.fromkeys(
        (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".zip", ".xls", ".xlsx", ".ods"),
        "it holds rows, and is no document. Import it by itself.",
    ),
}
_EXPORTS = {"conversations.json", "conversations-000.json", "result.json", "_chat.txt"}


@dataclass
class Listing:
    """By each one's path within the folder, with forward slashes."""

    documents: dict[str, Path] = field(default_factory=dict)
    # Files, and folders, that cannot be read, each with the cause.
    unread: dict[str, str] = field(default_factory=dict)
    ignored: list[str] = field(default_factory=list)


def list_folder(folder: Path) -> Listing:
    """It passes over hidden files, and follows no link out of the folder."""
    listing, root, waiting, count = Listing(), folder.resolve(), [""], 0
    while waiting:
        prefix = waiting.pop()
        try:
            entries = sorted(os.scandir(folder / prefix), key=lambda entry: entry.name)
        except OSError as error:
            if not prefix:
                raise
            listing.unread[prefix] = f"it cannot be read ({error.strerror})."
            continue
        if (count := count + len(entries)) > MAX_FILES:
            raise Fault(f"it is over the limit of {MAX_FILES:,} files. Import its parts.")
        for entry in entries:
            name, suffix = prefix + _printable(entry.name), os.path.splitext(entry.name)[1].lower()
            if name in _EXPORTS:
                raise Fault(f"it is an unpacked export of chats. Import {name} in it.")
            if entry.name.startswith((".", "~$")) or entry.name in ("node_modules", "__MACOSX"):
                continue
            if entry.is_dir(follow_symlinks=False):
                waiting.append(f"{prefix}{entry.name}/")
            elif suffix in _UNREAD:
                listing.unread[name] = _UNREAD[suffix]
            elif suffix not in _DOCUMENTS and not os.path.isdir(entry):
                listing.ignored.append(name)
            elif entry.is_symlink() and not _is_a_file_in(root, entry.path):
                listing.unread[name] = "it links to no file in the folder. Copy what it links to."
            else:
                listing.documents[name] = Path(entry.path)
    return listing


def document_bytes(path: Path) -> bytes:
    most = MAX_FORMATTED_BYTES if path.suffix.lower() in (".pdf", ".docx") else MAX_TEXT_BYTES
    if not path.is_file():
        raise Fault("it is a pipe or a device. Save it as a file.")
    if path.stat().st_size > most:
        raise Fault(f"it is over the limit of {most:,} bytes. Split it.")
    return path.read_bytes()


def _is_a_file_in(root: Path, link: str) -> bool:
    return os.path.isfile(link) and Path(link).resolve().is_relative_to(root)


def _printable(name: str) -> str:
    return name.encode(errors="backslashreplace").decode()
