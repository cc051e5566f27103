"""An export that is several files, zipped or unpacked. Nothing is extracted."""

import io
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple, TextIO

from mnemolog.producers.importers.chats.others import refusal
from mnemolog.producers.importers.chats.slack import DAY_FILE
from mnemolog.producers.importers.chats.whatsapp import CHAT_FILE, whatsapp_rows
from mnemolog.producers.importers.documents import Documents
from mnemolog.producers.importers.files import MAX_FILE_BYTES, SPREADSHEET
from mnemolog.producers.importers.items import Fault, Row
from mnemolog.producers.importers.json_values import document_values

Rows = Iterator[Row | Fault]

_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_CHATS = re.compile(r"(?:.*/)?(?:conversations(?:-\d+)?|result)\.json")
_USERS = re.compile(r"(?:[^/]*/)?users\.json")
_OTHERS = (
    ("Facebook Messenger or Instagram", r"inbox/[^/]+/message_\d+\.(?:json|html)$"),
    ("Google Chat", r"Google Chat/"),
    ("Discord", r"(?i)messages/c?\d+/messages\.(?:json|csv)$"),
    ("Snapchat", r"json/chat_history\.json$"),
    ("X", r"data/direct-messages\.js$"),
)


class _Member(NamedTuple):
    size: int
    open: Callable[[], IO[bytes]]


def is_slack_folder(path: Path) -> bool:
    return all((path / name).is_file() for name in ("users.json", "channels.json"))


def archive_rows(path: Path, documents: Documents) -> Rows:
    if path.is_dir():
        found = (file for file in path.glob("**/*.json") if file.is_file())
        members = {
            file.relative_to(path).as_posix(): _Member(
                file.stat().st_size, partial(io.FileIO, file)
            )
            for file in found
        }
        yield from _rows(members, documents)
        return
    with _zipped(path) as members:
        yield from _rows(members, documents)


@contextmanager
def _zipped(path: Path) -> Iterator[dict[str, _Member]]:
    def opened(member: zipfile.ZipInfo) -> IO[bytes]:
        # The other methods cannot be made to stop at the size that the archive states.
        if member.compress_type not in _METHODS:
            raise Fault("the archive is packed in an unusual way. Unpack it and import that.")
        return archive.open(member)

    try:
        with zipfile.ZipFile(path) as archive:
            yield {
                member.filename: _Member(member.file_size, partial(opened, member))
                for member in archive.infolist()
                if not member.filename.startswith("__MACOSX/")
            }
    except (zipfile.BadZipFile, RuntimeError, ValueError) as error:
        raise Fault(
            "the archive is damaged, cut short or locked. Download it again, or unpack it."
        ) from error


def _rows(members: Mapping[str, _Member], documents: Documents) -> Rows:
    readers = _readers(sorted(members), documents)
    if sum(members[name].size for name in readers) > MAX_FILE_BYTES:
        raise Fault(
            f"its conversations unpack to more than the limit of {MAX_FILE_BYTES:,} bytes. "
            "Unpack it and import its files one by one."
        )
    for name, reader in readers.items():
        try:
            with io.TextIOWrapper(members[name].open(), "utf-8-sig", newline="") as text:
                for row in reader(text):
                    where = f"{name}, {row.where}"
                    if isinstance(row, Fault):
                        yield Fault(row.cause, where)
                    else:
                        yield replace(row, where=where)
        except Fault as fault:
            raise Fault(fault.cause, ", ".join(filter(None, (name, fault.where)))) from fault


def _readers(names: list[str], documents: Documents) -> dict[str, Callable[[TextIO], Rows]]:
    """The members to read, in order."""

    def chats(channel: str | None, text: TextIO) -> Rows:
        return documents.rows(document_values(text), {"conversation": channel} if channel else {})

    def users(text: TextIO) -> Rows:
        for value in document_values(text):
            if isinstance(value, Fault):
                yield value
            else:
                documents.slack.learn(value[1])

    if "xl/workbook.xml" in names:
        raise Fault(SPREADSHEET)
    days = [day for name in names if (day := DAY_FILE.fullmatch(name))]
    if days and (people := list(filter(_USERS.fullmatch, names))):
        return {people[0]: users, **{day[0]: partial(chats, day[1]) for day in days}}
    if found := list(filter(_CHATS.fullmatch, names)):
        return dict.fromkeys(found, partial(chats, None))
    if found := list(filter(CHAT_FILE.fullmatch, names)):
        return {found[0]: whatsapp_rows}
    for messenger, pattern in _OTHERS:
        if any(re.search(pattern, name) for name in names):
            raise refusal(messenger)
    raise Fault(
        "the archive has no conversations.json, and is no export of ChatGPT, Claude, Slack, "
        "Telegram or WhatsApp. Unpack it, and import its files or its folder of documents."
    )
