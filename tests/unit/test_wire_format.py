"""What docs/wire-format.md tells other languages is what the readers do."""

import json
import re
from pathlib import Path

import jsonschema
import pytest

from mnemolog import MemoryConfig
from mnemolog.drivers.kafka import Fetched, Record
from mnemolog.errors import ConfigError, FormatTooNew
from mnemolog.events.codec import decode, encode
from mnemolog.events.kafka import wire
from tests.support.logs import erasure, note

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "wire-format.md").read_text(encoding="utf-8")
EXAMPLE = json.loads(re.search(r"```json\n(.*?)```", PAGE, re.S)[1])


def parsed(value, key=b"k" * 16):
    fetched = Fetched(0, 0, 1, [Record(1, key, json.dumps(value).encode())])
    return next(wire.parse(fetched, 1))[1]


def test_the_published_schema_is_current():
    published = json.loads((DOCS / "wire-format.schema.json").read_text(encoding="utf-8"))
    assert published == wire.json_schema(), (
        "Run: python -m mnemolog.events.kafka.wire > docs/wire-format.schema.json"
    )


def test_the_schema_accepts_the_example_and_what_mnemolog_writes():
    assert decode(json.dumps(EXAMPLE)).text == "Moved to Lisbon"
    for document in (EXAMPLE, json.loads(encode(note())), json.loads(encode(erasure(note())))):
        jsonschema.validate(document, wire.json_schema())


@pytest.mark.parametrize("field", ["type", "version", "id", "space", "recorded_at", "item", "text"])
def test_the_schema_and_the_readers_require_the_same_fields(field):
    lacking = {name: value for name, value in EXAMPLE.items() if name != field}
    assert isinstance(parsed(lacking), wire.Malformed)
    assert not jsonschema.Draft202012Validator(wire.json_schema()).is_valid(lacking)


def test_the_documented_partitions_are_right():
    rows = re.findall(r"^\| `(.+)` \| (\d+) \| (\d+) \|$", PAGE, re.M)
    assert len(rows) == 2
    for space, crc, partition in rows:
        assert wire.partition_of(space, 2**32) == int(crc)
        assert wire.partition_of(space, 12) == int(partition)


@pytest.mark.parametrize("change", [{"version": 99}, {"type": "memory.dreamt"}])
def test_a_later_releases_event_is_waited_for_and_a_strangers_is_skipped(change):
    assert isinstance(parsed(EXAMPLE | change), wire.Malformed)
    with pytest.raises(FormatTooNew):
        parsed(EXAMPLE | change, key=wire.fresh_keys(1)[0])


@pytest.mark.parametrize(
    ("kafka", "fault"),
    [
        ({"bootstrap_servers": "user:hunter2@broker:9092"}, "HOST:PORT"),
        ({"bootstrap_servers": "broker:99999"}, "HOST:PORT"),
        ({"bootstrap_servers": ""}, "HOST:PORT"),
        ({"username": "u", "password": "hunter2"}, "needs security_protocol"),
        ({"security_protocol": "SASL_SSL", "password": "hunter2"}, "needs a username"),
        ({"ca_file": "ca.pem"}, "needs security_protocol"),
    ],
)
def test_kafka_settings_that_cannot_be_meant_are_refused(kafka, fault):
    with pytest.raises(ConfigError, match=fault) as refused:
        MemoryConfig(cluster={"kafka": kafka})
    assert "hunter2" not in str(refused.value)
