"""Copying the log to one file while it is in use, and filling an empty log from that file."""

import asyncio
import contextlib
import heapq
import logging
import os
import re
import sys
import tempfile
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from mnemolog.backends.base import Backend
from mnemolog.config.settings import MemoryConfig
from mnemolog.errors import InvalidInput, StoreUnavailable, Unavailable, UnreadableFile
from mnemolog.events.backup import BackupReader, BackupWriter, begins_as_a_backup
from mnemolog.events.base import MemorySave
from mnemolog.events.codec import Unreadable
from mnemolog.events.log import Log, heads_of
from mnemolog.events.saves import Erased
from mnemolog.runtime.parts import Parts
from mnemolog.workers.rebuild import Progress

logger = logging.getLogger("mnemolog")

_PAGE = 500
_ATTEMPTS = 5


@dataclass(frozen=True)
class Backup:
    """A backup file that was written or restored."""

    path: Path
    events: int
    spaces: int
    # Of the uncompressed lines before the last.
    sha256: str
    # How many events of a later release were left out, as this one could not restore them.
    unreadable: int = 0


def check_path(name: str, value: object) -> Path:
    if not isinstance(value, str | os.PathLike) or "\0" in os.fspath(value) or not value:
        raise InvalidInput(f"{name} must be a path.")
    return Path(value).expanduser()


def check_destination(config: MemoryConfig, path: Path, *, overwrite: bool) -> None:
    """Refuse a path that a backup or an export must not be written to."""
    folder = config.data.expanduser()
    is_inside = folder.is_dir() and path.parent.is_dir() and folder.samefile(path.parent)
    if is_inside and re.fullmatch(r"log\.db.*|\w+\.db(-wal|-shm)?", path.name, re.IGNORECASE):
        raise InvalidInput(f"{path} is a name of the memory's own files. Choose another.")
    if path.exists() and not path.is_file():
        raise InvalidInput(f"{path} is a folder or a device. Name a file.")
    if path.exists() and not overwrite:
        raise InvalidInput(
            f"{path} exists. Choose another name, or use --overwrite (overwrite=True)."
        )


async def backup(parts: Parts, path: Path, overwrite: bool, progress: Progress | None) -> Backup:
    try:
        check_destination(parts.config, path, overwrite=overwrite)
        if path.exists() and path.stat().st_size:
            with path.open("rb") as earlier:
                if not begins_as_a_backup(earlier):
                    raise InvalidInput(f"{path} is not a backup, so it stays. Choose another name.")
            if not any(await heads_of(parts.log)):
                raise InvalidInput(
                    f"This memory is empty, so {path} stays: it may be the last copy of a lost "
                    "log. Restore from it, or choose another name."
                )
        for _ in range(_ATTEMPTS):
            if made := await _write(parts.backend, parts.clock(), path, progress):
                return made
    except OSError as error:
        raise InvalidInput(f"Cannot write {path}: {error.strerror}. No backup was made.") from error
    raise StoreUnavailable("Erasures kept overtaking the backup, so none was made. Try again.")


async def restore(parts: Parts, path: Path, progress: Progress | None) -> Backup:
    try:
        with path.open("rb") as file:
            reader = BackupReader(file, str(path))
            count, spaces = await asyncio.to_thread(_survey, reader)
            if any(await heads_of(parts.log)):
                raise InvalidInput(
                    "This memory already has events, and a restore needs an empty one. Use a new "
                    "folder, or a new namespace on a cluster. Nothing was restored."
                )
            with parts.log.restoring():
                await _append_all(parts.log, iter(reader), count, progress)
            parts.writer.written.update(enumerate(await heads_of(parts.log)))
            parts.workers.runner.notify()
    except OSError as error:
        raise UnreadableFile(f"Cannot read {path}: {error.strerror}.") from error
    return Backup(path, count, spaces, reader.checksum)


def verified(path: Path) -> Backup:
    """Read a whole backup, and raise as `restore` would if it is not sound."""
    try:
        with path.open("rb") as file:
            reader = BackupReader(file, str(path))
            return Backup(path, *_survey(reader), reader.checksum)
    except OSError as error:
        raise UnreadableFile(f"Cannot read {path}: {error.strerror}.") from error


def for_another_log(event: MemorySave) -> MemorySave:
    """An erase event's positions are those of the log that it was written to."""
    if not isinstance(event, Erased):
        return event
    removed = [removal.model_copy(update={"position": 0}) for removal in event.removed]
    return event.model_copy(update={"removed": removed})


async def _write(
    backend: Backend, now: datetime, path: Path, progress: Progress | None
) -> Backup | None:
    """Return None, leaving nothing, if an erasure landed meanwhile: the file might hold it."""
    heads, unreadable = await heads_of(backend.log), 0
    handle, draft = tempfile.mkstemp(prefix=f".{path.name[:100]}.", dir=path.parent)
    try:
        with open(handle, "wb") as file:
            with contextlib.closing(BackupWriter(file, now)) as writer:
                page: list[MemorySave] = []
                async for event in _by_time(backend, heads):
                    if isinstance(event, Unreadable):
                        unreadable += 1
                        continue
                    page.append(event)
                    if len(page) == _PAGE:
                        await asyncio.to_thread(writer.write, page)
                        page = []
                        if progress:
                            progress("backup", writer.events, sum(heads))
                await asyncio.to_thread(writer.write, page)
                checksum = writer.finish()
            await asyncio.to_thread(_sync, file)
        for partition, head in enumerate(await heads_of(backend.log)):
            async for event in _between(backend, partition, heads[partition], head):
                if isinstance(event, Erased):
                    return None
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
    if unreadable:
        logger.warning(
            "The backup lacks %d events that this release cannot read. If a later release wrote "
            "them, upgrade and back up again.",
            unreadable,
        )
    return Backup(path, writer.events, len(writer.spaces), checksum, unreadable)


async def _by_time(backend: Backend, heads: Sequence[int]) -> AsyncIterator[MemorySave]:
    """Merge the partitions by recorded time. Each keeps its own order, and so does each space."""
    streams = [_between(backend, partition, 0, head) for partition, head in enumerate(heads)]
    heap = []
    for partition, stream in enumerate(streams):
        if first := await anext(stream, None):
            heap.append((first.recorded_at, partition, first))
    heapq.heapify(heap)
    while heap:
        _, partition, event = heapq.heappop(heap)
        yield event
        if following := await anext(streams[partition], None):
            heapq.heappush(heap, (following.recorded_at, partition, following))


async def _between(
    backend: Backend, partition: int, after: int, upto: int
) -> AsyncIterator[MemorySave]:
    while after < upto:
        batch = await backend.log.read(partition, after, _PAGE, unreadable=True)
        if batch.end == after:
            raise StoreUnavailable(f"The log cannot be read past {after}. No backup was made.")
        for position, event in (await backend.history.without_erased(batch)).entries:
            if position <= upto:
                yield event
        after = batch.end


async def _append_all(
    log: Log, events: Iterator[MemorySave], total: int, progress: Progress | None
) -> None:
    done = 0
    try:
        # The workers are not told until the end, or an enricher would redo what is still to come.
        while page := await asyncio.to_thread(lambda: list(islice(events, _PAGE))):
            await log.append([for_another_log(event) for event in page])
            done += len(page)
            if progress:
                progress("restore", done, total)
    except Unavailable as error:
        raise StoreUnavailable(
            f"The restore stopped after {done:,} of {total:,} events. Do not use this memory: "
            f"restore into a new one. {error}"
        ) from error


def _survey(reader: BackupReader) -> tuple[int, int]:
    count, spaces = 0, set()
    for event in reader:
        count += 1
        spaces.add(event.space)
    return count, len(spaces)


def _sync(file: BinaryIO) -> None:
    file.flush()
    if sys.platform == "darwin":  # There, fsync leaves the data in the drive's cache.
        import fcntl

        with contextlib.suppress(OSError):  # A network drive may not have it.
            fcntl.fcntl(file, fcntl.F_FULLFSYNC)
    os.fsync(file.fileno())
