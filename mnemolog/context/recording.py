"""A prompt written down without its memories' text, and put together again from them.

Each message is a patch over the texts that it was made of. So it comes back exactly, whichever
window, counter or release built it, and what has been erased cannot come back at all.
"""

import json
import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, NamedTuple

from mnemolog.context.messages import Message
from mnemolog.context.patch import patch, unpatch
from mnemolog.context.recalled import Recalled, quoted
from mnemolog.context.result import SPOKEN, Context
from mnemolog.events.values import digest

ERASED = "[erased]"
_WORD = re.compile(r"\w{4,}(?:[./@:-]\w+)*")


class Key(NamedTuple):
    """Names something that a prompt was made of."""

    section: str
    space: str
    id: str


@dataclass(frozen=True)
class Reproduced:
    """A past prompt. A message that drew on something erased has "[erased]" for its content."""

    messages: list[Message]
    tools: list[dict[str, Any]] = field(default_factory=list)
    erased: list[str] = field(default_factory=list)
    """A sentence for each thing that is gone."""

    @property
    def exact(self) -> bool:
        return not self.erased


def of_message(message: Mapping[str, Any]) -> str:
    """A stored message as a source for patches."""
    return json.dumps(message, ensure_ascii=False, default=str)


def of_line(line: str) -> str:
    """A recalled line as a source for patches: escaped as it is inside a message."""
    return json.dumps(line, ensure_ascii=False)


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
            keys = [Key(item.section, item.space, item.id) for item in recalled]
        elif entry.action == "added":
            keys = _drawn_on(built.messages[entry.index], spoken)
        elif entry.ref is None:
            keys = [Key(entry.section, space, "")]
        else:
            keys = [Key("conversation", space, entry.ref)]
        made_of[entry.index] = keys
    return [made_of[index] for index in range(len(built.messages))]


def record(
    built: Context, space: str, texts: Mapping[Key, str], recalled: Sequence[Recalled]
) -> dict[str, Any]:
    """JSON from which `restore` gives the messages back, when it is given `texts` again."""
    numbers: dict[Key, int] = {}
    written = []
    for message, keys in zip(built.messages, _made_of(built, space, texts, recalled), strict=True):
        source, text = "".join(texts[key] for key in keys), of_message(message)
        written.append(
            {
                "role": message["role"],
                "from": [numbers.setdefault(key, len(numbers)) for key in keys],
                "patch": None if text == source else patch(text, source),
            }
        )
    return {"sources": [[*key, _check(texts[key])] for key in numbers], "messages": written}


def missing(recorded: Mapping[str, Any], texts: Mapping[Key, str]) -> list[Key]:
    """The sources that `texts` lacks, or has in another version."""
    checks = {Key(*row[:3]): row[3] for row in recorded["sources"]}
    return [key for key in checks if key not in texts or _check(texts[key]) != checks[key]]


def restore(recorded: Mapping[str, Any], texts: Mapping[Key, str]) -> Reproduced:
    keys, gone = [Key(*row[:3]) for row in recorded["sources"]], missing(recorded, texts)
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
        f"{quoted(key.id)} ({key.section}, in the space {quoted(key.space)}) has been erased."
        for key in gone
    ]
    return Reproduced(messages, erased=erased)


def _check(text: str) -> str:
    return digest(text)[:12]
