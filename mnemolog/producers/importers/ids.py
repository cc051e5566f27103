"""Gives items ids that are the same on every import, and checks the ids that a file gives."""

import hashlib
import json
from collections import Counter
from datetime import UTC

from mnemolog.producers.importers.items import Fault, Item, shown


class Ids:
    """One file's ids. A made id depends on what the item says, not on the file's path or bytes."""

    def __init__(self) -> None:
        self._given: dict[str, tuple[bytes, str]] = {}
        self._repeats: Counter[bytes] = Counter()
        self._openings: dict[str | None, bytes] = {}

    def assign(self, item: Item) -> str | None:
        """The item's id, or None if it only repeats an earlier row, id and all."""
        digest = _digest(item)
        if item.id:
            if item.id not in self._given:
                self._given[item.id] = (digest, item.where)
                return item.id
            earlier, where = self._given[item.id]
            if earlier != digest:
                raise Fault(
                    f"the id {shown(item.id)} was given to something else at {where}. "
                    "Make the ids distinct, or remove them."
                )
            return None
        if item.message and item.at is None and item.message["role"] not in {"system", "developer"}:
            # Only how its conversation opens tells this "ok" from one in a file of the same name.
            digest += self._openings.setdefault(item.conversation, digest)
        self._repeats[digest] += 1
        return hashlib.sha256(digest + b"%d" % self._repeats[digest]).hexdigest()[:32]


def _digest(item: Item) -> bytes:
    # A naive time stays naive, so that importing again with another time zone corrects it.
    at = item.at.astimezone(UTC) if item.at and item.at.tzinfo else item.at
    said = [item.kind, item.text, item.message, item.decision, item.metadata]
    spelled = json.dumps([*said, item.conversation, item.source, str(at)], sort_keys=True)
    # An editor that saves a file again may change the line endings inside its cells.
    return hashlib.sha256(spelled.replace(r"\r\n", r"\n").encode()).digest()[:16]
