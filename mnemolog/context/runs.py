"""A recorded prompt with runs of its conversation, in place of an entry for each message.

A message is named by its mark: a number that rises through the conversation.
"""

from collections.abc import Iterable, Mapping, Sequence
from hashlib import blake2b
from itertools import accumulate
from typing import Any, NamedTuple

from mnemolog.context.patch import Patch
from mnemolog.context.recording import ERASED, Key, source_row

_SECTION = "conversation"


class Said(NamedTuple):
    """A stored message. `text` is what patches are made over."""

    mark: int
    id: str
    role: str
    text: str


def runs_of(transcript: Sequence[Said], ids: Iterable[str]) -> list[list[int]]:
    """The first and last mark of each stretch of the transcript that has only these ids."""
    runs: list[list[int]] = []
    wanted, is_open = set(ids), False
    for said in transcript:
        if is_open and said.id in wanted:
            runs[-1][1] = said.mark
        elif is_open := said.id in wanted:
            runs.append([said.mark, said.mark])
    return runs


def within(transcript: Sequence[Said], runs: Sequence[Sequence[int]]) -> list[Said]:
    found, at = [], 0
    for said in transcript:
        while at < len(runs) and runs[at][1] < said.mark:
            at += 1
        if at < len(runs) and runs[at][0] <= said.mark:
            found.append(said)
    return found


def checksum(used: Sequence[Said]) -> str:
    texts = "\0".join(f"{said.id}\0{said.text}" for said in used)
    return blake2b(texts.encode(), digest_size=6).hexdigest()


def used_by(prompt: Mapping[str, Any]) -> list[str]:
    return [row[2] for row in prompt["sources"] if row[0] == _SECTION]


def folded(prompt: Mapping[str, Any], used: Sequence[Said]) -> dict[str, Any]:
    """Sources are numbered anew: `used`, which is not written down, and then the others.

    Messages that are shown as they were stored become [first number, how many].
    """
    places = {said.id: place for place, said in enumerate(used)}
    others: list[list[Any]] = []
    numbers = []
    for row in prompt["sources"]:
        numbers.append(places[row[2]] if row[0] == _SECTION else len(used) + len(others))
        others += [] if row[0] == _SECTION else [row]
    messages: list[Any] = []
    for written in prompt["messages"]:
        own = [numbers[number] for number in written["from"]]
        if written["patch"] is not None or len(own) != 1 or own[0] >= len(used):
            steps = [number - before for before, number in zip([0, *own], own, strict=False)]
            messages.append({**written, "from": steps, "patch": _relative(written["patch"])})
        elif messages and isinstance(messages[-1], list) and sum(messages[-1]) == own[0]:
            messages[-1][1] += 1
        else:
            messages.append([own[0], 1])
    return {**prompt, "sources": others, "messages": messages, "said": len(used)}


def unfolded(prompt: Mapping[str, Any], space: str, used: Sequence[Said] | None) -> dict[str, Any]:
    """What `folded` was given. Without `used`, its messages name a source that nothing has."""
    said = used or [Said(0, ERASED, "user", "")] * prompt["said"]
    rows = [source_row(Key(_SECTION, space, each.id), each.text) for each in said]
    messages: list[dict[str, Any]] = []
    for written in prompt["messages"]:
        if isinstance(written, list):
            run = range(written[0], sum(written))
            messages += [{"role": said[at].role, "from": [at], "patch": None} for at in run]
        else:
            own = list(accumulate(written["from"]))
            messages.append({**written, "from": own, "patch": _absolute(written["patch"])})
    rest = {name: value for name, value in prompt.items() if name != "said"}
    return {**rest, "sources": [*rows, *prompt["sources"]], "messages": messages}


def _relative(patch: Patch | None) -> Patch | None:
    """Each copy starts from the end of the one before, as small numbers take less room."""
    end = 0
    parts: Patch = []
    for part in patch or ():
        if isinstance(part, str):
            parts.append(part)
        else:
            parts.append([part[0] - end, part[1]])
            end = sum(part)
    return None if patch is None else parts


def _absolute(patch: Patch | None) -> Patch | None:
    end = 0
    parts: Patch = []
    for part in patch or ():
        if isinstance(part, str):
            parts.append(part)
        else:
            parts.append([end + part[0], part[1]])
            end += sum(part)
    return None if patch is None else parts
