"""What a space must save and delete, to hold a folder's documents as they are now.

The sections themselves are the only record of earlier syncs. Each one's id has its folder's key and
its file's, and its metadata has a *mark* from the sync that wrote it. So a revert, a delete or a
crash cannot leave a list of files that disagrees with the notes.
"""

import hashlib
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from mnemolog.errors import InvalidInput, UnreadableFile
from mnemolog.events.derived import SYNC_MARK
from mnemolog.events.values import digest
from mnemolog.producers.importers.folders.kinds import document_bytes, list_folder
from mnemolog.producers.importers.items import Fault, Item
from mnemolog.producers.importers.reading import cause_of, located, reporting
from mnemolog.projections.long_term.record import Record

_ID = re.compile(r"doc-([0-9a-f]{8})-([0-9a-f]{12})-[0-9a-f]{12}")
# Reads a file that hits cite by a name, and hands over the faults that it can go on after.
Reader = Callable[[Path, str, Callable[[UnreadableFile], None]], Iterable[Item]]


class _Mark(NamedTuple):
    """Digests of one file's bytes and of all its sections, and where its folder was."""

    file: str
    sections: str
    folder: str

    def __str__(self) -> str:
        return ".".join(self)


class _Held(NamedTuple):
    text: str
    fingerprint: str
    mark: _Mark
    source: str | None
    # As its metadata gives it, which redaction or an update may have changed.
    file: str


# A folder's sections, by their file's key and their id.
_Files = dict[str, dict[str, _Held]]


class Synced:
    """The sections that a space holds, by their folder's key."""

    def __init__(self) -> None:
        self.folders: dict[str, _Files] = defaultdict(lambda: defaultdict(dict))

    def add(self, record: Record) -> None:
        mark, file = str(record.metadata.get(SYNC_MARK)).split(".", 2), record.metadata.get("file")
        if (id := _ID.fullmatch(record.id)) and len(mark) == 3:
            held = _Held(record.text, record.fingerprint, _Mark(*mark), record.source, str(file))
            self.folders[id[1]][id[2]][record.id] = held


@dataclass
class Change:
    """To one file's sections. `replaced` counts those among `saves`."""

    saves: list[Item] = field(default_factory=list)
    deletes: list[str] = field(default_factory=list)
    replaced: int = 0
    unchanged: int = 0
    problems: list[str] = field(default_factory=list)


class Sync:
    """`fingerprint` is that of the record which an item would make, and raises if it makes none."""

    def __init__(
        self, folder: Path, read: Reader, fingerprint: Callable[[Item], str], options: object
    ) -> None:
        self._folder, self._read, self._fingerprint = folder, read, fingerprint
        with reporting(folder):
            self.listing = list_folder(folder)
        self._versions = {
            _key_of(name): _version(path, options) for name, path in self.listing.documents.items()
        }
        self._place = str(folder.resolve()).encode(errors="backslashreplace").decode()

    def changes(self, synced: Synced, source: str | None) -> Iterator[Change]:
        """One for each file, and one for all that has gone. An unreadable file loses nothing."""
        key = self._key(synced.folders, source)
        files, unread = synced.folders.get(key, {}), self.listing.unread
        problems = [str(located(self._folder / name, Fault(unread[name]))) for name in unread]
        if not (self.listing.documents or files):
            cause = "it has no documents: Markdown, text, HTML, PDF or DOCX."
            raise UnreadableFile(" ".join([f"{self._folder}: {cause}", *problems[:1]]))
        for name, path in self.listing.documents.items():
            held = files.get(_key_of(name), {})
            if self._is_current(_key_of(name), held):
                yield Change(unchanged=len(held))
                continue
            try:
                yield self._change(key, name, path, held)
            except UnreadableFile as error:
                yield Change(problems=[str(error)])
            except InvalidInput as error:
                yield Change(problems=[str(located(path, Fault(cause_of(error))))])
        closed = tuple(name for name in unread if name.endswith("/"))
        gone = sorted(files.keys() - self._versions.keys() - set(map(_key_of, unread)))
        deletes = [
            id for k in gone for id, old in files[k].items() if not old.file.startswith(closed)
        ]
        yield Change(deletes=deletes, problems=problems)

    def _key(self, folders: Mapping[str, _Files], source: str | None) -> str:
        """That of the folder which this one was, here or before it was moved, or else a new one."""
        likeness = {key: self._likeness(files, source) for key, files in folders.items()}
        if any(likeness.values()):
            return max(likeness, key=likeness.__getitem__)
        return next(
            k for n in range(len(folders) + 1) if (k := _short(self._place, n)) not in folders
        )

    def _likeness(self, files: _Files, source: str | None) -> float:
        """0 if these sections are another folder's, and otherwise more the surer it is."""
        held = [each for sections in files.values() for each in sections.values()]
        places = {each.mark.folder for each in held}
        has_its_name = Path(self._place).name in {Path(place).name for place in places}
        if has_its_name and source is not None and any(each.source == source for each in held):
            return 3
        same = sum(
            any(each.mark.file == self._versions.get(key) for each in sections.values())
            for key, sections in files.items()
        )
        if any(map(os.path.isdir, places - {self._place})):
            return same == len(files) == len(self._versions)  # A copy, which changes nothing.
        if self._place in places:
            return 2
        alike = len(files.keys() & self._versions.keys()) if has_its_name else same
        return alike / len(files) if 2 * alike > len(files) else 0

    def _is_current(self, key: str, held: Mapping[str, _Held]) -> bool:
        """Whether these are all the sections that the file's present bytes once gave."""
        marks = {
            each.mark.sections for each in held.values() if each.mark.file == self._versions[key]
        }
        return bool(marks) and _short(sorted((id, each.text) for id, each in held.items())) in marks

    def _change(self, key: str, name: str, path: Path, held: Mapping[str, _Held]) -> Change:
        change, places, items = Change(), Counter[str](), dict[str, Item]()
        for item in self._read(path, name, lambda error: change.problems.append(str(error))):
            # With no heading or page to be known by, a paragraph is known by its words.
            place = digest(
                name, item.metadata.get("page") or item.metadata.get("heading") or item.text
            )
            places[place] += 1
            items[f"doc-{key}-{_key_of(name)}-{digest(place, places[place])[:12]}"] = item
        whole = _short(sorted((id, item.text) for id, item in items.items()))
        # A file with a problem is read again each time, so that it is named each time.
        version = "" if change.problems else self._versions[_key_of(name)] or ""
        mark = _Mark(version, whole, self._place)
        for id, item in items.items():
            known = held.get(id)
            if known and self._fingerprint(_marked(item, id, known.mark)) == known.fingerprint:
                change.unchanged += 1
            else:
                change.saves.append(_marked(item, id, mark))
                self._fingerprint(change.saves[-1])
                change.replaced += known is not None
        change.deletes = [id for id in held if id not in items]
        return change


def _marked(item: Item, id: str, mark: _Mark) -> Item:
    return replace(item, id=id, metadata=item.metadata | {SYNC_MARK: str(mark)})


def _version(path: Path, options: object) -> str | None:
    try:
        return digest(hashlib.sha256(document_bytes(path)).hexdigest(), repr(options))[:16]
    except (Fault, OSError):  # Reading it says why.
        return None


def _key_of(file: str) -> str:
    return digest(file)[:12]


def _short(*parts: object) -> str:
    return digest(*parts)[:8]
