"""Reaching a cluster's topics, and making them."""

from mnemolog.config.cluster import ClusterConfig
from mnemolog.config.settings import MemoryConfig
from mnemolog.drivers.kafka import Access, Kafka
from mnemolog.errors import ConfigError
from mnemolog.events.kafka.topics import Layout, Topics


def kafka_topics(cluster: ClusterConfig, timeout: float) -> Topics:
    settings = cluster.kafka
    access = Access(
        bootstrap_servers=settings.bootstrap_servers,
        security_protocol=settings.security_protocol,
        sasl_mechanism=settings.sasl_mechanism,
        username=settings.username,
        password=settings.password.get_secret_value() if settings.password else None,
        ca_file=settings.ca_file,
        token_file=settings.token_file,
        cert_file=settings.cert_file,
        key_file=settings.key_file,
    )
    return Topics(Kafka(access, timeout=timeout), cluster.namespace)


async def init_topics(config: MemoryConfig, cluster: ClusterConfig) -> Layout:
    topics, wanted = kafka_topics(cluster, config.timeout), cluster.kafka
    try:
        made = await topics.kafka.describe(topics.saves)
        asked = "partitions" in wanted.model_fields_set
        if made and asked and (await topics.recorded(made) or made.partitions) != wanted.partitions:
            raise ConfigError(
                f"cluster.kafka.partitions is {wanted.partitions}, but {made.name} was made with "
                "another count, and changing it would move spaces away from their events. Remove "
                "the setting, or `mnemolog backup` and restore into a new namespace."
            )
        return await topics.init(
            partitions=wanted.partitions,
            replication_factor=wanted.replication_factor,
            compaction_lag=wanted.compaction_lag,
            query_retention=config.query_retention,
        )
    finally:
        await topics.kafka.close()
