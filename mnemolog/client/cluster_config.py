"""Where the cluster's servers are."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, SecretStr


class _Server(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    # For TLS with a private certificate authority.
    ca_file: Path | None = None


class KafkaConfig(_Server):
    bootstrap_servers: str = "127.0.0.1:9092"
    # Fixed by `mnemolog init`. It caps the workers of a tier.
    partitions: int = Field(default=12, ge=1)
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    username: str | None = None
    password: SecretStr | None = None


class RedisConfig(_Server):
    url: SecretStr = SecretStr("redis://127.0.0.1:6379/0")


class PostgresConfig(_Server):
    url: SecretStr = SecretStr("postgresql://mnemolog@127.0.0.1:5432/mnemolog")


class WeaviateConfig(_Server):
    url: str = "http://127.0.0.1:8080"
    grpc_port: int = 50051
    api_key: SecretStr | None = None


class Neo4jConfig(_Server):
    url: str = "bolt://127.0.0.1:7687"
    user: str = "neo4j"
    password: SecretStr | None = None


class ClusterConfig(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    # Prefixes topics, keys, schemas and collections, so that deployments can share servers.
    namespace: str = Field(default="mnemolog", pattern=r"^[a-z][a-z0-9_]{0,39}$")
    kafka: KafkaConfig = KafkaConfig()
    redis: RedisConfig = RedisConfig()
    postgres: PostgresConfig = PostgresConfig()
    weaviate: WeaviateConfig = WeaviateConfig()
    neo4j: Neo4jConfig = Neo4jConfig()
