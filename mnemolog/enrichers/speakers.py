"""Whose words a note or a user's message holds."""

from collections.abc import Mapping

from mnemolog.enrichers import phrases
from mnemolog.events.derived import DOCUMENT, USER, author_of
from mnemolog.events.values import MAX_NAME_BYTES

_SIGNATURES = {"name", "speaker", "sender", "author", "from", "by", "person", "who", "participant"}


def speaker_of(name: str | None) -> str:
    """A message's name, or `USER` if it has none."""
    name = " ".join(name.replace("\0", " ").split()) if name else ""
    return name if name and len(name.encode()) <= MAX_NAME_BYTES else USER


def is_anothers(
    kind: str, source: str | None, metadata: Mapping[str, object], speaker: str
) -> bool:
    """Whether it is an imported or attached document, or its metadata names an author."""
    if kind == "note" and "file_name" in metadata:
        return True
    signed = any(
        key.strip().lower() in _SIGNATURES and _is_a_person(value)
        for key, value in metadata.items()
    )
    return author_of(source, metadata) == DOCUMENT or (signed and speaker == USER)


def _is_a_person(value: object) -> bool:
    if not isinstance(value, str) or value.lower() in (USER, "me", "human"):
        return False
    return phrases.name(value[:200]) == [value]
