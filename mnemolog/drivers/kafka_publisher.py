"""kafka-python's producer behind a coroutine, with a deadline and our own errors."""

import asyncio
import contextlib
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mnemolog.drivers.kafka import MAX_BATCH_BYTES
from mnemolog.drivers.kafka_connection import Connection, bridged
from mnemolog.errors import SaveUncertain
from mnemolog.process.threads import in_thread


class Outgoing(NamedTuple):
    partition: int
    key: bytes
    value: bytes | None


@dataclass
class _Call:
    """One `publish`, as the loop and the sending thread share it."""

    producer: Any = None
    sent: list[Any] = field(default_factory=list)
    abandoned: bool = False


class Publisher:
    """An idempotent producer for one topic. Records keep the order of the calls."""

    def __init__(self, kafka: Connection, topic: str) -> None:
        self._kafka = kafka
        self._topic = topic
        # `send` can block, and one thread keeps the order.
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="mnemolog-kafka")
        self._producer: Any = None

    async def publish(
        self, records: Sequence[Outgoing], headers: Mapping[str, str] | None = None
    ) -> list[int]:
        """Return the positions once every in-sync replica has the records."""
        kafka = self._kafka
        packed = [(name, value.encode()) for name, value in (headers or {}).items()]
        call = _Call()
        try:
            async with asyncio.timeout(kafka.timeout):
                await in_thread(lambda: self._send(records, packed, call), self._thread)
                # A partition's records are confirmed in order, so its last one speaks for all.
                for last in dict(
                    zip((r.partition for r in records), call.sent, strict=True)
                ).values():
                    await bridged(last)
                return [(f.value or await bridged(f)).offset + 1 for f in call.sent]
        except asyncio.CancelledError:
            call.abandoned = True
            raise
        except Exception as error:
            call.abandoned = True
            # Records that it still holds must not land long after the caller has retried them.
            with contextlib.suppress(RuntimeError):  # The interpreter is exiting.
                self._thread.submit(self._discard, call.producer)
            silent = isinstance(error, TimeoutError)
            failure = kafka.server.silent(kafka.timeout) if silent else kafka.translated(error)
            if call.producer is None:
                raise failure from error
            reason = str(failure).partition(". Saved events")[0]
            raise SaveUncertain(
                f"{reason}. The write was not confirmed, and may still land. Repeat it with the "
                "same id."
            ) from error

    async def close(self) -> None:
        await in_thread(lambda: self._discard(self._producer), self._thread)
        self._thread.shutdown()

    def _send(
        self, records: Sequence[Outgoing], headers: list[tuple[str, bytes]], call: _Call
    ) -> None:
        if call.abandoned:
            return
        if self._producer is None:
            self._producer = self._start()
        call.producer = self._producer
        send, topic = self._producer.send, self._topic
        for partition, key, value in records:
            if call.abandoned:
                return
            call.sent.append(send(topic, value, key, headers, partition))

    def _start(self) -> Any:
        settings = self._kafka.settings()
        from kafka import KafkaProducer

        patience = settings["request_timeout_ms"]
        return KafkaProducer(
            **settings,
            enable_idempotence=True,
            acks="all",
            allow_auto_create_topics=False,
            batch_size=128 * 1024,
            max_request_size=MAX_BATCH_BYTES,
            max_block_ms=patience,
            delivery_timeout_ms=2 * patience,
            retry_backoff_ms=20,
            metrics_enabled=False,
        )

    def _discard(self, producer: Any) -> None:
        if producer is not None and producer is self._producer:
            self._producer = None
            # `close` alone flushes first, and gives up without closing if that takes too long.
            producer._sender.force_close()
            producer._sender.join(1)
            with contextlib.suppress(Exception):
                producer.close(timeout=0)
