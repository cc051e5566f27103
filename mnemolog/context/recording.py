"""A prompt written down without its memories' text, and put together again from them.

Each message is a patch over the texts that it was made of. So it comes back exactly, whichever
window, counter or release built it, and what has been erased cannot come back at all.
"""

import json
import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from itertools import accumulate
from json.encoder import encode_basestring
from typing import Any, NamedTuple

from mnemolog.context.messages import Message, text_of
from mnemolog.context.patch import patch, patch_in_order, unpatch
from mnemolog.context.profile_block import PROFILE
from mnemolog.context.recalled import Quote, Recalled, quoted
from mnemolog.context.result import SPOKEN, Context, Entry
from mnemolog.events.values import digest

ERASED = "[erased]"
# The characters by which a message in parts, or with a name, is longer than its text.
_FRAMING = 200
_WORD = re.compile(r"\w{4,}(?:[./@:-]\w+)*")


class Key(NamedTuple):
    """Names something that a prompt was made of."""

    section: str
    space: str
    id: str
    # Which characters of a record's text, if it is a quotation.
    span: tuple[int, int] | None = None

    @classmethod
    def of(cls, item: Recalled) -> "Key":
        return cls(
            item.section, item.space, item.id, item.span if isinstance(item, Quote) else None
        )


@dataclass(frozen=True)
class Reproduced:
    """A past prompt. A message that drew on something erased has "[erased]" for its content."""

    messages: list[Message]
    tools: list[dict[str, Any]] = field(default_factory=list)
    erased: list[str] = field(default_factory=list)
    """A sentence for each thing that is gone."""
    omitted: int = 0
    """How many messages of a `history` that the caller kept are missing. No log holds them."""

    @property
    def exact(self) -> bool:
        return not (self.erased or self.omitted)


def of_message(message: Mapping[str, Any]) -> str:
    """A stored message as a source for patches."""
    return json.dumps(message, ensure_ascii=False, default=str)


def of_item(item: Recalled) -> str:
    """A recalled item as a source for patches: escaped as it is inside a message.

    Recorded queries hold its checksum, so it must be the same in every release.
    """
    if isinstance(item, Quote):
        return of_quotation(item.text)
    return encode_basestring(item.line())


def of_quotation(text: str) -> str:
    return encode_basestring(quoted(text)[1:-1])


def _drawn_on(message: Message, texts: Mapping[Key, str]) -> list[Key]:
    """The sources of a message that a window wrote: for each of its words, the last that has it."""
    keys, joined = list(texts), "".join(texts.values())
    ends = list(accumulate(map(len, texts.values())))
    places = (joined.rfind(word) for word in set(_WORD.findall(str(message.get("content")))))
    return [keys[at] for at in sorted({bisect_right(ends, p) for p in places if p >= 0})]


def _made_of(
    built: Context, space: str, texts: Mapping[Key, str], recalled: Sequence[Recalled]
) -> list[list[Key]]:
    spoken = {key: text for key, text in texts.items() if key.section == "conversation"}
    made_of = {}
    for entry in built.report:
        if entry.index is None:
            continue
        if entry.section not in SPOKEN:
            if entry.index in made_of:
                continue
            is_profile = entry.section == PROFILE
            keys = [Key.of(item) for item in recalled if (item.section == PROFILE) == is_profile]
        elif entry.action == "added":
            keys = _drawn_on(built.messages[entry.index], spoken)
        elif entry.ref is None or (not spoken and _is_the_request(built, entry, space, texts)):
            keys = [Key(entry.section, space, "")]
        else:
            keys = [Key("conversation", space, entry.ref)]
        made_of[entry.index] = keys
    return [made_of[index] for index in range(len(built.messages))]


def _is_the_request(built: Context, entry: Entry, space: str, texts: Mapping[Key, str]) -> bool:
    """Of a history that the caller keeps, the query record has just what was searched for."""
    message = built.messages[entry.index or 0]
    plain = of_message({"role": "user", "content": text_of(message)})
    is_text = len(of_message(message)) < len(plain) + _FRAMING
    return entry.section == "message" and is_text and texts.get(Key("message", space, "")) == plain


def record(
    built: Context, space: str, texts: Mapping[Key, str], recalled: Sequence[Recalled]
) -> dict[str, Any]:
    """JSON from which `restore` gives the messages back, when it is given `texts` again."""
    numbers: dict[Key, int] = {}
    written, omitted = [], 0
    # A window's note on a history that is not stored would have to be written out.
    has_own_words = any(key.section == "conversation" for key in texts)
    for message, keys in zip(built.messages, _made_of(built, space, texts, recalled), strict=True):
        if not all(key in texts for key in keys) or not (keys or has_own_words):
            omitted += 1
            continue
        parts, text = [texts[key] for key in keys], of_message(message)
        is_block = bool(keys) and keys[0].section not in SPOKEN
        made = patch_in_order(text, parts) if is_block else None
        if made is None and text != (source := "".join(parts)):
            made = patch(text, source)
        written.append(
            {
                "role": message["role"],
                "from": [numbers.setdefault(key, len(numbers)) for key in keys],
                "patch": made,
            }
        )
    sources = [source_row(key, texts[key]) for key in numbers]
    return {"sources": sources, "messages": written} | ({"omitted": omitted} if omitted else {})


def missing(recorded: Mapping[str, Any], texts: Mapping[Key, str]) -> list[Key]:
    """The sources that `texts` lacks, or has in another version."""
    checks = {_key(row): row[3] for row in recorded["sources"]}
    return [key for key in checks if key not in texts or _check(key, texts[key]) != checks[key]]


def restore(recorded: Mapping[str, Any], texts: Mapping[Key, str]) -> Reproduced:
    keys, gone = [_key(row) for row in recorded["sources"]], missing(recorded, texts)
    messages = []
    for written in recorded["messages"]:
        own = [keys[number] for number in written["from"]]
        if set(own).isdisjoint(gone):
            source = "".join(texts[key] for key in own)
            parts = written["patch"]
            messages.append(json.loads(source if parts is None else unpatch(parts, source)))
        else:
            messages.append({"role": written["role"], "content": ERASED})
    erased = [
        f"{'A message' if key.id == ERASED else quoted(key.id)} "
        f"({key.section}, in the space {quoted(key.space)}) has been erased."
        for key in gone
    ]
    return Reproduced(messages, erased=[*dict.fromkeys(erased)], omitted=recorded.get("omitted", 0))


def source_row(key: Key, text: str) -> list[Any]:
    return [*key[:3], _check(key, text), *(key.span or ())]


def _key(row: Sequence[Any]) -> Key:
    return Key(row[0], row[1], row[2], (row[4], row[5]) if row[4:] else None)


def _check(key: Key, text: str) -> str:
    # Format 1 had no quotations, so theirs can be the quicker.
    return blake2b(text.encode(), digest_size=6).hexdigest() if key.span else digest(text)[:12]
