import json
from datetime import UTC, datetime
from typing import Literal

import pytest

from mnemolog.errors import CorruptData, FormatTooNew
from mnemolog.events import codec
from mnemolog.events.saves import MemorySaved

EVENT = MemorySaved(space="u", recorded_at=datetime(2026, 1, 1, tzinfo=UTC), text="private")


def stored(**changes):
    document = json.loads(codec.encode(EVENT)) | changes
    return json.dumps({name: value for name, value in document.items() if value is not ...})


def test_an_event_comes_back_equal():
    assert codec.decode(codec.encode(EVENT)) == EVENT


def test_an_old_version_is_upcast_step_by_step(monkeypatch):
    class Third(MemorySaved):
        version: Literal[3] = 3
        steps: list[int]

    monkeypatch.setitem(codec.save_types(), "memory.saved", Third)
    monkeypatch.setitem(codec.UPCASTERS, ("memory.saved", 1), lambda d: d | {"steps": [1]})
    monkeypatch.setitem(
        codec.UPCASTERS, ("memory.saved", 2), lambda d: d | {"steps": [*d["steps"], 2]}
    )
    event = codec.decode(stored())
    assert (event.version, event.steps, event.text) == (3, [1, 2], "private")


def test_every_earlier_version_of_every_event_has_an_upcaster():
    needed = {
        (name, version)
        for name, cls in codec.save_types().items()
        for version in range(1, cls.model_fields["version"].default)
    }
    assert needed == set(codec.UPCASTERS)


@pytest.mark.parametrize(
    ("data", "error"),
    [
        (stored(version=2), FormatTooNew),
        (stored(type="memory.dreamt"), FormatTooNew),
        (stored(version=True), CorruptData),
        (stored(id=...), CorruptData),
        (stored(item=...), CorruptData),
        (stored(text=["private"]), CorruptData),
        (stored(recorded_at="2026-01-01T00:00:00"), CorruptData),
        (stored(metadata={"n": float("nan")}), CorruptData),
        (b"\xff", CorruptData),
        ("[]", CorruptData),
        ("[" * 100_000, CorruptData),
    ],
    ids=range(11),
)
def test_what_cannot_be_read_is_refused_without_quoting_it(data, error):
    with pytest.raises(error) as raised:
        codec.decode(data)
    assert "private" not in str(raised.value)
