"""A namespace's topics: making them, and refusing settings under which events would be lost."""

import asyncio
import json
import logging
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from mnemolog.drivers.kafka import MAX_BATCH_BYTES, Kafka, Topic
from mnemolog.drivers.kafka_publisher import Outgoing, Publisher
from mnemolog.errors import ConfigError, FormatTooNew, MnemologWarning

logger = logging.getLogger("mnemolog")

_FORMAT = 1
_ALREADY_EXISTS, _REFUSED_SETTINGS = 36, (40, 44)
_POLICY = "cleanup.policy"
_LINGERS = "Until then, erased bytes may stay longer than compaction_lag."
_UNTIL_THEN = {
    "max.message.bytes": "Until then, the largest saves may be refused.",
    "compression.type": "Until then, every client needs that codec's library.",
    "retention.ms": "Until then, query records are kept for that time.",
    "message.timestamp.type": _LINGERS,
    "min.compaction.lag.ms": _LINGERS,
    "max.compaction.lag.ms": _LINGERS,
}


class Layout(NamedTuple):
    """The saves topic, and the partition count that it was made with."""

    topic: Topic
    partitions: int


class Topics:
    """Kafka keeps no memory of a topic's first partition count, so the layout topic does."""

    def __init__(self, kafka: Kafka, namespace: str) -> None:
        self.kafka = kafka
        self.namespace = namespace
        self.saves = f"{namespace}.saves"
        self.queries = f"{namespace}.queries"
        self.layout = f"{namespace}.layout"

    def group(self, worker: str) -> str:
        return f"{self.namespace}.{worker}"

    async def require(self, name: str) -> Topic:
        topic = await self.kafka.describe(name)
        if topic is None:
            raise self._not_made(name)
        return topic

    async def open(self) -> Layout:
        """Find the saves topic and check its settings."""
        topic = await self.require(self.saves)
        self._check(await self.kafka.topic_settings(self.saves))
        partitions = await self.recorded(topic)
        if partitions is None:
            raise self._not_made(self.layout)
        if partitions != topic.partitions:
            logger.warning("%s", self._repartitioned(topic, partitions))
        return Layout(topic, partitions)

    async def init(
        self,
        *,
        partitions: int,
        replication_factor: int | None,
        compaction_lag: float,
        query_retention: float,
    ) -> Layout:
        """Make what is missing, and update the settings that lose nothing by changing."""
        common = {
            "max.message.bytes": MAX_BATCH_BYTES,
            # Readers need no codec, and the broker's own clock times compaction.
            "compression.type": "uncompressed",
            "message.timestamp.type": "LogAppendTime",
            "min.compaction.lag.ms": 0,
            "max.compaction.lag.ms": int(compaction_lag * 1000),
        }
        kept = {"cleanup.policy": "compact", "unclean.leader.election.enable": "false"}
        retention = {
            "cleanup.policy": "compact,delete",
            "retention.ms": max(1, int(query_retention * 1000)),
        }
        adjustable: dict[str, Mapping[str, object]] = {
            self.saves: common,
            self.queries: common | retention,
            self.layout: kept,
        }
        wanted: dict[str, tuple[int, Mapping[str, object]]] = {
            self.saves: (partitions, common | kept),
            self.queries: (1, common | retention),
            self.layout: (1, kept),
        }
        missing = {name: v for name, v in wanted.items() if not await self.kafka.describe(name)}
        if self.saves not in missing:
            self._check(await self.kafka.topic_settings(self.saves))
        if missing:
            await self.kafka.administer(lambda admin: _create(admin, missing, replication_factor))
        for name, settings in adjustable.items():
            await self._visible(name)
            await self._adjust(name, _spelled(settings))

        topic = await self._visible(self.saves)
        self._check(await self.kafka.topic_settings(self.saves))
        recorded = await self.recorded(topic)
        if recorded is None:
            await self._record(topic)
        elif recorded != topic.partitions:
            raise ConfigError(self._repartitioned(topic, recorded))
        return Layout(topic, topic.partitions)

    async def workers(self, names: Sequence[str]) -> dict[str, int]:
        """How many processes are in each worker's consumer group."""
        groups = await self.kafka.administer(
            lambda admin: admin.describe_groups([self.group(name) for name in names])
        )
        return {name: len(groups[self.group(name)]["members"]) for name in names}

    async def roll_delay(self, name: str) -> float:
        """The seconds after which the next record closes the segment that is open now."""
        settings = await self.kafka.topic_settings(name)
        return min(int(settings["max.compaction.lag.ms"]), int(settings["segment.ms"])) / 1000 + 0.1

    async def _adjust(self, name: str, wanted: Mapping[str, str]) -> None:
        """Someone else may have made the topic, and the broker may not let us change it."""
        held = await self.kafka.topic_settings(name)
        changes = {key: value for key, value in wanted.items() if not _same(held.get(key), value)}
        refusals = (
            await self.kafka.administer(lambda a: _alter(a, name, changes)) if changes else {}
        )
        for key, reason in refusals.items():
            if (key, held.get(key)) == ("compression.type", "producer"):  # Ours do not compress.
                continue
            message = (
                f"The topic {name} has {key}={held.get(key)}, and Kafka refused to change that "
                f"({reason}). Have it set to {wanted[key]}."
            )
            if key == _POLICY:
                raise ConfigError(message)
            warnings.warn(f"{message} {_UNTIL_THEN.get(key, '')}", MnemologWarning, stacklevel=1)

    async def _visible(self, name: str) -> Topic:
        """A broker learns of a new topic a moment after the controller has made it."""
        for _ in range(int(self.kafka.timeout / 0.02)):
            if topic := await self.kafka.describe(name):
                return topic
            await asyncio.sleep(0.02)
        return await self.require(name)

    async def recorded(self, saves: Topic) -> int | None:
        topic, after = await self.require(self.layout), 0
        while (fetched := await self.kafka.fetch(topic, 0, after, 1000)).end > after:
            for record in fetched.records:
                if record.key == saves.id.hex.encode() and record.value:
                    layout = json.loads(record.value)
                    if layout["format"] > _FORMAT:
                        raise FormatTooNew(
                            f"{self.saves} is in format {layout['format']}, and this release "
                            f"reads {_FORMAT}. Upgrade mnemolog."
                        )
                    return int(layout["partitions"])
            after = fetched.end
        return None

    async def _record(self, saves: Topic) -> None:
        layout = json.dumps({"format": _FORMAT, "partitions": saves.partitions})
        publisher = Publisher(self.kafka, self.layout)
        try:
            await publisher.publish([Outgoing(0, saves.id.hex.encode(), layout.encode())])
        finally:
            await publisher.close()

    def _check(self, settings: Mapping[str, str]) -> None:
        needed = {
            "cleanup.policy": ("compact", "Kafka would delete old events"),
            "unclean.leader.election.enable": ("false", "a failover could lose saved events"),
        }
        for name, (value, danger) in needed.items():
            if settings.get(name, value) != value:
                raise ConfigError(
                    f"The topic {self.saves} has {name}={settings[name]}, so {danger}. Use "
                    "another namespace, or if the topic is mnemolog's, correct it: "
                    f"kafka-configs.sh --alter --topic {self.saves} --add-config {name}={value}"
                )

    def _not_made(self, name: str) -> ConfigError:
        return ConfigError(
            f"{self.kafka.server.label} has no topic {name} ready for use. Run `mnemolog init`, "
            "or correct cluster.namespace."
        )

    def _repartitioned(self, topic: Topic, partitions: int) -> str:
        return (
            f"The topic {topic.name} was made with {partitions} partitions and now has "
            f"{topic.partitions}. A space cannot move, so the added ones are never read. To change "
            "the count, `mnemolog backup` and restore into a new namespace."
        )


def _create(
    admin: Any, missing: Mapping[str, tuple[int, Mapping[str, object]]], replicas: int | None
) -> None:
    replicas = replicas or min(3, len(admin.describe_cluster()["brokers"]))
    durable = {"min.insync.replicas": min(2, max(1, replicas - 1))}
    for name, (partitions, settings) in missing.items():
        # A managed broker refuses a whole topic for one setting that it keeps to itself.
        for configs in (settings, {_POLICY: settings[_POLICY]}):
            shape = {"num_partitions": partitions, "replication_factor": replicas}
            topic = {name: shape | {"configs": _spelled({**configs, **durable})}}
            [made] = admin.create_topics(topic, raise_errors=False)["topics"]
            if made["error_code"] not in _REFUSED_SETTINGS:
                break
        if made["error_code"] not in (0, _ALREADY_EXISTS):
            raise ConfigError(
                f"Kafka refused to make the topic {name}: {made['error_message']} Correct that, or "
                f"have an administrator make it with {_POLICY}={settings[_POLICY]}."
            )


def _alter(admin: Any, name: str, changes: Mapping[str, str]) -> dict[str, str]:
    """One at a time. Return why each was refused, if it was."""
    from kafka.admin import ConfigResource

    results = {
        key: admin.alter_configs(
            [ConfigResource("topic", name, {key: value})], raise_on_unknown=False, incremental=True
        )["topic"][name]
        for key, value in changes.items()
    }
    return {key: result for key, result in results.items() if result != "OK"}


def _same(held: str | None, wanted: str) -> bool:
    return set((held or "").replace(" ", "").split(",")) == set(wanted.split(","))


def _spelled(settings: Mapping[str, object]) -> dict[str, str]:
    return {name: str(value) for name, value in settings.items()}
