"""The names that files give to fields and roles."""

import re
import unicodedata
from collections.abc import Mapping
from typing import Any

from mnemolog.caches import memoized

# Where a row has two names for a field, the earlier one wins and the other is metadata.
_SYNONYMS = {
    "text": "text content message body memory note notes query utterance msg value messagetext",
    "id": "id messageid uuid",
    "kind": "kind",
    "role": "role",
    "name": "name speaker sender author from username",
    "conversation": "conversation conversationid chat chatid thread threadid session sessionid",
    "at": "at timestamp datetime createdat created createtime sentat date time ts when",
    "source": "source",
    "metadata": "metadata",
}
_FIELDS = {
    name: (field, rank)
    for field, names in _SYNONYMS.items()
    for rank, name in enumerate(names.split())
}
_SYNONYMS_OF = {field: frozenset(names.split()) for field, names in _SYNONYMS.items()}
_ROLES = {
    "user": "user human customer client me",
    "assistant": "assistant ai bot chatbot agent model gpt chatgpt claude",
    "system": "system",
    "developer": "developer",
    "tool": "tool",
    "function": "function",
}
_ROLE_OF = {name: role for role, names in _ROLES.items() for name in names.split()}
# No name that means something is longer, and normalising is quadratic in a run of accents.
_LONGEST = 100


def plain(name: str) -> str:
    """One spelling for "Created At", "created_at" and "createdAt"."""
    return _plain(name[:_LONGEST])


@memoized(4096)
def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def field_of(name: str) -> str | None:
    known = _FIELDS.get(plain(name))
    return known[0] if known else None


def role_of(value: object) -> str | None:
    return _ROLE_OF.get(plain(value)) if isinstance(value, str) else None


def is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


class Columns:
    """A row's values. Each is taken once, and what nobody takes is left in `rest`."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self.rest = dict(values)
        self._names = {key: plain(key) for key in values}

    def key(self, field: str) -> str | None:
        """The best of the row's names for a field, preferring one that has a value."""
        return min(
            (key for key in self.rest if self._plain(key) in _SYNONYMS_OF[field]),
            key=lambda key: (is_blank(self.rest[key]), _FIELDS[self._plain(key)][1]),
            default=None,
        )

    def take(self, field: str) -> Any:
        key = self.key(field)
        value = None if key is None else self.rest.pop(key)
        return None if is_blank(value) else value

    def named(self, name: str) -> str | None:
        """The row's own spelling of exactly this name, if it has a value."""
        wanted = plain(name)
        keys = (k for k, v in self.rest.items() if self._plain(k) == wanted and not is_blank(v))
        return next(keys, None)

    def take_named(self, name: str) -> Any:
        key = self.named(name)
        return None if key is None else self.rest.pop(key)

    def take_time(self) -> Any:
        """The row's time, joining a date column with a column for the time of day."""
        key, clock = self.key("at"), self.named("time")
        if key and clock and plain(key) == "date" and not is_blank(self.rest[key]):
            return f"{self.rest.pop(key)} {self.rest.pop(clock)}"
        return self.take("at")

    def _plain(self, key: str) -> str:
        return self._names[key] if key in self._names else plain(key)
