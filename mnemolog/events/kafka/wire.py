"""How events become Kafka records, and which records are events. Every reader uses these rules."""

import json
import os
import re
import zlib
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic.json_schema import models_json_schema

from mnemolog.drivers.kafka import Fetched, Record
from mnemolog.errors import CorruptData, FormatTooNew
from mnemolog.events.base import Logged, MemorySave
from mnemolog.events.codec import Unreadable, decode, decode_any, save_types
from mnemolog.events.log import Batch, Malformed
from mnemolog.events.values import MAX_EVENT_BYTES
from mnemolog.telemetry.messaging import remember
from mnemolog.telemetry.spans import is_tracing

MIN_KEY_BYTES = 16

# Tells a later release's event, which must be waited for, from another producer's mistake.
_OURS = re.compile(rb"mnemolog/[0-9a-f]{24}/[0-9a-f]+")
# An older event's trace is over, and a rebuild must not add to it.
_TRACED_FOR = timedelta(hours=1)
_TRACE_HEADERS = ("traceparent", "tracestate")
_MAX_HEADER_BYTES = 512


def partition_of(space: str, partitions: int) -> int:
    return zlib.crc32(space.encode()) % partitions


def fresh_keys(count: int) -> list[bytes]:
    """Compaction keeps one record a key, so a key is used once, and again only to erase."""
    stem = b"mnemolog/" + os.urandom(12).hex().encode()
    return [b"%b/%x" % (stem, number) for number in range(count)]


def parse(
    fetched: Fetched, partitions: int, *, unreadable: bool = False
) -> Iterator[tuple[Record, MemorySave | Malformed]]:
    """Each record but the tombstones, with what it holds.

    A later release's event raises FormatTooNew, or with `unreadable` is given as an `Unreadable`.
    While tracing, each event's trace is noted for the worker that will process it.
    """
    traced_since = datetime.now(UTC) - _TRACED_FOR if is_tracing() else None
    for record in fetched.records:
        if record.value is None:
            continue
        try:
            event = _event(record.key or b"", record.value, fetched.partition, partitions)
        except (CorruptData, FormatTooNew) as error:
            reason = str(error).encode("unicode_escape").decode()
            yield record, Malformed(fetched.partition, record.position, reason)
            continue
        if isinstance(event, Unreadable) and not unreadable:
            decode(record.value)  # Raises, and says which type or version it is.
        if traced_since and record.headers and event.recorded_at > traced_since:
            remember([event], _trace_headers(record))
        yield record, event


def batch_of(fetched: Fetched, partitions: int, *, unreadable: bool = False) -> Batch:
    entries = [
        Logged(record.position, event)
        for record, event in parse(fetched, partitions, unreadable=unreadable)
        if not isinstance(event, Malformed)
    ]
    return Batch(fetched.partition, fetched.start, fetched.end, entries)


def _event(key: bytes, value: bytes, partition: int, partitions: int) -> MemorySave:
    if len(value) > MAX_EVENT_BYTES:
        raise CorruptData(f"An event is over the limit of {MAX_EVENT_BYTES:,} bytes.")
    event = decode_any(value) if _OURS.fullmatch(key) else decode(value)
    if (right := partition_of(event.space, partitions)) != partition:
        raise CorruptData(f"The event's space belongs in partition {right}.")
    if len(key) < MIN_KEY_BYTES or key == event.space.encode():
        raise CorruptData(
            f"The record's key must be used only once, and have {MIN_KEY_BYTES} bytes or more."
        )
    return event


def _trace_headers(record: Record) -> tuple[tuple[str, str], ...]:
    return tuple(
        (name, value.decode("latin-1"))
        for name, value in record.headers
        if name in _TRACE_HEADERS and value and len(value) <= _MAX_HEADER_BYTES
    )


def json_schema() -> dict[str, Any]:
    """The JSON Schema of a record's value on the saves topic."""
    classes = [cls for _, cls in sorted(save_types().items())]
    references, schema = models_json_schema([(cls, "validation") for cls in classes])
    for cls in classes:
        definition = schema["$defs"][references[cls, "validation"]["$ref"].rpartition("/")[2]]
        # These have defaults in Python, but a stored event spells them out.
        named = [name for name in ("type", "version", "id", "item") if name in cls.model_fields]
        definition["required"] = list(dict.fromkeys([*named, *definition["required"]]))
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A mnemolog MemorySave event",
        "oneOf": list(references.values()),
        **schema,
    }


if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=2))
